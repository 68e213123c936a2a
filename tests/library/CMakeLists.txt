# Tests of libjitbeacon's core, through its public header.
find_package(Threads REQUIRED)
get_target_property(library_sources jitbeacon_objects SOURCES)

# The library once more, with other flags than this build's sanitizers.
function(add_library_variant name)
    add_library(${name} STATIC ${library_sources})
    set_target_properties(${name} PROPERTIES
        POSITION_INDEPENDENT_CODE ON
        C_VISIBILITY_PRESET hidden
        ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR})
    target_compile_definitions(${name} PRIVATE
        $<TARGET_PROPERTY:jitbeacon_objects,COMPILE_DEFINITIONS>)
    target_compile_options(${name} PUBLIC ${ARGN})
    target_link_options(${name} PUBLIC ${ARGN})
endfunction()

function(add_library_test name source library)
    add_executable(${name} ${source} support.c ../unit/unit.c)
    target_include_directories(${name} PRIVATE ../unit ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PRIVATE ${library} PkgConfig::CMOCKA Threads::Threads)
    jitbeacon_sanitize(${name})
    add_test(NAME ${name} COMMAND ${name})
endfunction()

file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_library_test(library_${name} ${source} jitbeacon_static)
endforeach()

add_library(failing_allocations OBJECT failing.c)
target_link_options(failing_allocations INTERFACE
    LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup,--wrap=mmap)
target_link_libraries(library_allocation_test PRIVATE failing_allocations)
target_link_libraries(library_control_page_test PRIVATE failing_allocations)

if(JITBEACON_SANITIZE)
    add_library_variant(jitbeacon_plain)
else()
    add_library(jitbeacon_plain ALIAS jitbeacon_static)
endif()
if(NOT JITBEACON_SANITIZE AND NOT JITBEACON_PLATFORM)
    add_library_variant(jitbeacon_tsan -fsanitize=thread)
    add_library_test(library_threads_tsan_test threads_test.c jitbeacon_tsan)
endif()

# For tests/e2e/test_lib_guest.py. Each has its own copy of the library.
add_executable(guest_host hosts/guest_host.c)
add_executable(guest_host_static hosts/guest_host.c)
target_link_options(guest_host_static PRIVATE -static LINKER:--fatal-warnings)
add_executable(plugin_host hosts/plugin_host.c hosts/plugin.c)
add_executable(bare_plugin_host hosts/plugin_host.c)
add_library(first_plugin MODULE hosts/plugin.c)
add_library(second_plugin MODULE hosts/plugin.c)
foreach(plugin first_plugin second_plugin)
    target_link_options(${plugin} PRIVATE LINKER:--exclude-libs=ALL,--gc-sections,--strip-all)
endforeach()
set_target_properties(plugin_host PROPERTIES ENABLE_EXPORTS ON)
foreach(host guest_host guest_host_static plugin_host bare_plugin_host first_plugin second_plugin)
    target_link_libraries(${host} PRIVATE jitbeacon_plain)
    set_target_properties(${host} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin
        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
endforeach()
