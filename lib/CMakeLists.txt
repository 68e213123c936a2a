file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

function(add_jitbeacon_library target kind)
    add_library(${target} ${kind} ${sources})
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ON
        C_VISIBILITY_PRESET hidden)
    target_include_directories(${target}
        PUBLIC ${PROJECT_SOURCE_DIR}/include
        PRIVATE ${PROJECT_SOURCE_DIR})
    target_compile_definitions(${target} PRIVATE JBI_VERSION="${PROJECT_VERSION}")
endfunction()

add_jitbeacon_library(jitbeacon_objects OBJECT)
jitbeacon_sanitize(jitbeacon_objects)

# For what is loaded into a runtime.
if(JITBEACON_SANITIZE)
    add_jitbeacon_library(jitbeacon_unsanitized STATIC)
    set_target_properties(jitbeacon_unsanitized PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
else()
    add_library(jitbeacon_unsanitized INTERFACE)
    target_link_libraries(jitbeacon_unsanitized INTERFACE jitbeacon_static)
endif()

add_library(jitbeacon_static STATIC)
add_library(jitbeacon_shared SHARED)
foreach(library jitbeacon_static jitbeacon_shared)
    target_link_libraries(${library} PUBLIC jitbeacon_objects)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME jitbeacon)
endforeach()

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/jitbeacon.map)
set_target_properties(jitbeacon_shared PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LINK_DEPENDS ${version_script})
target_link_options(jitbeacon_shared PRIVATE LINKER:--version-script=${version_script})

install(TARGETS jitbeacon_static jitbeacon_shared)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/jitbeacon TYPE INCLUDE)
