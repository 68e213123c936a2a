# What `record` has runtimes load. The command finds these files relative to its own path.
set(built_adapters ${PROJECT_BINARY_DIR}/adapters)
set(installed_adapters ${CMAKE_INSTALL_LIBDIR}/jitbeacon)

file(RELATIVE_PATH adapters_from_bindir
    ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/jitbeacon)
set_source_files_properties(${PROJECT_SOURCE_DIR}/src/runtimes/adapters.c
    TARGET_DIRECTORY jitbeacon_core
    PROPERTIES COMPILE_DEFINITIONS INSTALLED_ADAPTERS="${adapters_from_bindir}")

find_package(Threads REQUIRED)

# libjitbeacon, adapter_excuse() and imports_replace(), for code that is loaded into a runtime.
add_library(adapter_support STATIC excuse.c imports.c)
set_target_properties(adapter_support PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    C_VISIBILITY_PRESET hidden
    ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(adapter_support PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(adapter_support PUBLIC jitbeacon_unsanitized Threads::Threads)

# adapter_scripts(FILE...) copies files of the calling folder to where the command finds them.
function(adapter_scripts)
    get_filename_component(runtime ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    foreach(script ${ARGN})
        configure_file(${script} ${built_adapters}/${runtime}/${script} COPYONLY)
        install(FILES ${script} DESTINATION ${installed_adapters}/${runtime})
    endforeach()
endfunction()

# adapter_module(TARGET FILE_NAME SOURCE...) builds a module beside them. It is never unloaded, since
# a runtime may call it after it has closed it.
function(adapter_module target file_name)
    get_filename_component(runtime ${CMAKE_CURRENT_SOURCE_DIR} NAME)
    add_library(${target} MODULE ${ARGN})
    set_target_properties(${target} PROPERTIES
        PREFIX ""
        OUTPUT_NAME ${file_name}
        SUFFIX ""
        C_VISIBILITY_PRESET hidden
        LIBRARY_OUTPUT_DIRECTORY ${built_adapters}/${runtime})
    target_link_libraries(${target} PRIVATE adapter_support)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
    install(TARGETS ${target} DESTINATION ${installed_adapters}/${runtime})
    add_dependencies(jitbeacon ${target})
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
    get_filename_component(folder ${folder} DIRECTORY)
    add_subdirectory(${folder})
endforeach()
