# What the end-to-end tests and the benchmarks record: each C file is one program. They are built
# like a distribution's, optimised and without frame pointers, whatever the build type.
find_package(Threads REQUIRED)
file(GLOB programs CONFIGURE_DEPENDS *.c ../workloads/*.c)

foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(program_${name} ${source})
    set_target_properties(program_${name} PROPERTIES
        OUTPUT_NAME ${name}
        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
    target_compile_options(program_${name} PRIVATE
        -O2 -g -fomit-frame-pointer -fno-optimize-sibling-calls)
    target_link_libraries(program_${name} PRIVATE Threads::Threads)
endforeach()

pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
target_link_libraries(program_regex PRIVATE PkgConfig::PCRE2)

target_link_libraries(program_sink_host PRIVATE jitbeacon_static)
jitbeacon_sanitize(program_sink_host)
target_link_libraries(program_calling PRIVATE jitbeacon_static)
jitbeacon_sanitize(program_calling)
target_link_libraries(program_steered PRIVATE jitbeacon_static)
jitbeacon_sanitize(program_steered)
target_link_libraries(program_knobbed PRIVATE jitbeacon_static)
jitbeacon_sanitize(program_knobbed)
target_link_libraries(program_my_jit PRIVATE jitbeacon_static)
jitbeacon_sanitize(program_my_jit)
target_link_libraries(program_survivor PRIVATE jitbeacon_static)
jitbeacon_sanitize(program_survivor)

add_library(vtune_stand_in MODULE stand_ins/vtune.c)
add_library(opagent MODULE stand_ins/oprofile.c)
set_target_properties(opagent PROPERTIES SUFFIX .so.1)
set_target_properties(vtune_stand_in opagent PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

add_library(gdb_jit_library MODULE gdb_jit.c)
target_compile_options(gdb_jit_library PRIVATE -O2 -g -fno-optimize-sibling-calls)
set_target_properties(gdb_jit_library PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)

target_link_libraries(program_swapper PRIVATE ${CMAKE_DL_LIBS})
foreach(name a b)
    add_library(swapped_${name} MODULE swapper.c)
    target_compile_definitions(swapped_${name} PRIVATE LEAF=leaf_${name} MIDDLE=middle_${name})
    target_compile_options(swapped_${name} PRIVATE -O2 -g -fno-optimize-sibling-calls)
    set_target_properties(swapped_${name} PROPERTIES
        PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
endforeach()

# At a fixed address, so that a test can hand its addresses to another symbolizer.
enable_language(CXX)
add_executable(program_inlined inlined.cpp)
target_compile_options(program_inlined PRIVATE -O2 -g -fno-pie)
target_link_options(program_inlined PRIVATE -no-pie)
set_target_properties(program_inlined PROPERTIES
    OUTPUT_NAME inlined
    RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
