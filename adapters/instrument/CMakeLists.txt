# libjitbeacon-instrument. The shared one has its own copy of libjitbeacon, so it can be preloaded.
set(sources contexts.c frames.c hooks.c libraries.c threads.c)
add_library(instrument_shared SHARED ${sources})
add_library(instrument_static STATIC ${sources})
foreach(library instrument_shared instrument_static)
    set_target_properties(${library} PROPERTIES
        OUTPUT_NAME jitbeacon-instrument
        POSITION_INDEPENDENT_CODE ON
        C_VISIBILITY_PRESET hidden)
    target_include_directories(${library} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    # Other models of thread-local storage may allocate. Vectors only delay the loads that follow.
    target_compile_options(${library} PRIVATE -ftls-model=initial-exec -fno-tree-slp-vectorize)
endforeach()
target_compile_definitions(instrument_static PRIVATE INSTRUMENT_ARCHIVE)
set_target_properties(instrument_static PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
set_target_properties(instrument_shared PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_libraries(instrument_shared PRIVATE adapter_support ${CMAKE_DL_LIBS})
target_link_options(instrument_shared PRIVATE LINKER:--exclude-libs,ALL,-z,nodelete,-z,now)
target_link_libraries(instrument_static INTERFACE jitbeacon_static)
target_link_options(instrument_static INTERFACE LINKER:--wrap=pthread_create,--wrap=swapcontext)
set_target_properties(instrument_shared PROPERTIES EXPORT_NAME instrument)
install(TARGETS instrument_shared instrument_static EXPORT jitbeacon)
add_dependencies(jitbeacon instrument_shared instrument_static)

# `record --trace` preloads instrument/$PLATFORM/hooks.so. The loader expands that name for each
# program, so a 32-bit one gets an empty library, and has no wrong one to complain of.
function(link_platforms target)
    foreach(platform ${ARGN})
        set(folder ${built_adapters}/instrument/${platform})
        file(MAKE_DIRECTORY ${folder})
        file(CREATE_LINK ${target} ${folder}/hooks.so SYMBOLIC)
        install(DIRECTORY ${folder} DESTINATION ${installed_adapters}/instrument)
    endforeach()
endfunction()

set(soname libjitbeacon-instrument.so.${PROJECT_VERSION_MAJOR})
link_platforms(../../../${soname} ${CMAKE_SYSTEM_PROCESSOR})
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    link_platforms(../../../${soname} haswell xeon_phi)
    set(empty ${built_adapters}/instrument/empty32.so)
    add_custom_command(OUTPUT ${empty}
        COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -x c /dev/null -o ${empty})
    add_custom_target(instrument_empty32 DEPENDS ${empty})
    add_dependencies(instrument_shared instrument_empty32)
    install(FILES ${empty} DESTINATION ${installed_adapters}/instrument)
    link_platforms(../empty32.so i586 i686)
endif()
