# They see only the public header, as any host does.
function(add_example name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE jitbeacon_static)
    jitbeacon_sanitize(${name})
endfunction()

add_example(tiny_jit tiny_jit.c)
