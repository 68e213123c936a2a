# They see only the public header, as any host does.
function(add_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE jitbeacon_static)
    jitbeacon_sanitize(${name})
endfunction()

add_example(tiny_jit tiny_jit.c)

file(GLOB duo_sources CONFIGURE_DEPENDS duo/*.c)
add_example(duo ${duo_sources} disassembler.c)
target_link_libraries(duo PRIVATE ${ZYDIS_LIBRARY})
set_target_properties(duo PROPERTIES ENABLE_EXPORTS ON)

if(NOT JITBEACON_PLATFORM)
    add_subdirectory(llvm)
endif()
