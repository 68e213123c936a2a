# What `record` has runtimes load. The command finds these files relative to its own path.
set(built_adapters ${PROJECT_BINARY_DIR}/adapters)
set(installed_adapters ${CMAKE_INSTALL_LIBDIR}/jitbeacon)

file(RELATIVE_PATH adapters_from_bindir
    ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/jitbeacon)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/runtimes/adapters.c
    TARGET_DIRECTORY jitbeacon_core
    PROPERTIES COMPILE_DEFINITIONS INSTALLED_ADAPTERS="${adapters_from_bindir}")

foreach(script node/preload.cjs python/sitecustomize.py)
    get_filename_component(runtime ${script} DIRECTORY)
    configure_file(${script} ${built_adapters}/${script} COPYONLY)
    install(FILES ${script} DESTINATION ${installed_adapters}/${runtime})
endforeach()

find_package(Threads REQUIRED)
add_library(node_addon MODULE node/addon.c node/own_dump.c node/v8_dump.c)
set_target_properties(node_addon PROPERTIES
    PREFIX ""
    OUTPUT_NAME addon
    SUFFIX .node
    C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${built_adapters}/node)
target_link_libraries(node_addon PRIVATE Threads::Threads)
# Node unloads an addon when the last worker that used it ends, but V8 may still call it.
target_link_options(node_addon PRIVATE LINKER:-z,nodelete)
install(TARGETS node_addon DESTINATION ${installed_adapters}/node)
add_dependencies(jitbeacon node_addon)
