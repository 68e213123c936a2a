# Tests of the call profiler: the library counts, and the command's own reader and model read back.
add_library(calls_support STATIC traced.c ledger.c random_program.c ../library/support.c)
set_target_properties(calls_support PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(calls_support PUBLIC ../unit ../library)
target_link_libraries(calls_support PUBLIC unit_support)
jitbeacon_sanitize(calls_support)

file(GLOB tests CONFIGURE_DEPENDS *_test.c)
foreach(source ${tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(calls_${name} ${source})
    target_link_libraries(calls_${name} PRIVATE calls_support)
    jitbeacon_sanitize(calls_${name})
    add_test(NAME calls_${name} COMMAND calls_${name})
endforeach()
target_link_libraries(calls_guest_test PRIVATE failing_allocations)
target_compile_definitions(calls_timeline_test PRIVATE
    COMMAND_PATH="$<TARGET_FILE:jitbeacon>" CALLING_PATH="$<TARGET_FILE:program_calling>")
add_dependencies(calls_timeline_test jitbeacon program_calling)

# For tests/e2e/test_lib_calls.py.
add_executable(calls_host hosts/calls_host.c)
add_library(first_calls_plugin MODULE hosts/plugin.c)
add_library(second_calls_plugin MODULE hosts/plugin.c)
foreach(plugin first_calls_plugin second_calls_plugin)
    target_link_libraries(${plugin} PRIVATE jitbeacon_plain)
    target_link_options(${plugin} PRIVATE LINKER:--exclude-libs=ALL,--gc-sections,--strip-all)
endforeach()
target_include_directories(calls_host PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(calls_host first_calls_plugin second_calls_plugin PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
