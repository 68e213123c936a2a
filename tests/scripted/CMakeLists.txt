# One host in two builds: with the library linked in, and loading it when it is first needed.
foreach(name scripted_static scripted_shared)
    add_executable(${name} host.c)
    set_target_properties(${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
    target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    target_compile_options(${name} PRIVATE -O2 -g -fno-optimize-sibling-calls)
endforeach()
target_link_libraries(scripted_static PRIVATE jitbeacon_plain)
jitbeacon_sanitize(scripted_shared) # As the library that it loads is.
target_compile_definitions(scripted_shared PRIVATE LOADS_LIBRARY)
add_dependencies(scripted_shared jitbeacon_shared)
