file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

function(add_jitbeacon_library target kind)
    add_library(${target} ${kind} ${sources})
    set_target_properties(${target} PROPERTIES
        POSITION_INDEPENDENT_CODE ON
        C_VISIBILITY_PRESET hidden
        # The optimiser cannot see the names that top-level assembly defines and uses.
        INTERPROCEDURAL_OPTIMIZATION OFF)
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

foreach(kind STATIC SHARED)
    string(TOLOWER jitbeacon_${kind} library)
    add_library(${library} ${kind} $<TARGET_OBJECTS:jitbeacon_objects>)
    target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
    # For a glibc before 2.34.
    target_link_libraries(${library} PRIVATE -pthread)
    set_target_properties(${library} PROPERTIES OUTPUT_NAME jitbeacon)
    jitbeacon_sanitize(${library})
endforeach()
add_library(jitbeacon::jitbeacon ALIAS jitbeacon_shared)
add_library(jitbeacon::static ALIAS jitbeacon_static)

set(version_script ${CMAKE_CURRENT_SOURCE_DIR}/jitbeacon.map)
set_target_properties(jitbeacon_shared PROPERTIES
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}
    LINK_DEPENDS ${version_script})
target_link_options(jitbeacon_shared PRIVATE LINKER:--version-script=${version_script})

if(is_top_level)
    add_custom_target(amalgamation
        COMMAND ${PROJECT_SOURCE_DIR}/scripts/amalgamate ${PROJECT_BINARY_DIR}/amalgamation VERBATIM)
endif()
