# The single-step test and its subjects. Compilers are called directly, so that the flags of this
# build do not change the subjects' frames.
find_program(GCC_PROGRAM gcc REQUIRED)
find_program(CLANG_PROGRAM NAMES clang-14 clang REQUIRED)
find_program(PYTHON_PROGRAM python3 REQUIRED)
set(from ${CMAKE_CURRENT_SOURCE_DIR}/subjects)

add_custom_command(OUTPUT random_shapes.S DEPENDS ${from}/random_shapes.py VERBATIM
    COMMAND ${PYTHON_PROGRAM} ${from}/random_shapes.py random_shapes.S)
file(GLOB shapes CONFIGURE_DEPENDS ${from}/*.S)
add_custom_command(OUTPUT host VERBATIM
    DEPENDS ${from}/host.c ${from}/shape.h ${shapes} random_shapes.S
    COMMAND ${GCC_PROGRAM} -O2 -D_GNU_SOURCE -I${from} -fno-PIE -no-pie -Wl,-z,now
            -Wl,--section-start=.generated=0x10000000
            ${from}/host.c ${shapes} random_shapes.S -o host)

# Makes NAME and NAME-stripped, in which no unwind table can be found.
function(compiled_subject name compiler)
    add_custom_command(OUTPUT ${name} ${name}-stripped DEPENDS ${from}/compiled.c VERBATIM
        COMMAND ${compiler} ${ARGN} -Wl,--no-eh-frame-hdr,-z,now ${from}/compiled.c -o ${name}
        COMMAND ${CMAKE_OBJCOPY} --rename-section .eh_frame=.hidden --strip-debug ${name}
        COMMAND ${CMAKE_OBJCOPY} --strip-all ${name} ${name}-stripped)
    set(compiled ${compiled} ${name} ${name}-stripped PARENT_SCOPE)
endfunction()

set(hardening -fstack-protector-strong -fstack-clash-protection -fcf-protection)
foreach(compiler gcc clang)
    string(TOUPPER ${compiler}_PROGRAM program)
    foreach(level O0 O2 Os)
        compiled_subject(${compiler}-${level} ${${program}} -${level})
    endforeach()
    compiled_subject(${compiler}-hardened ${${program}} -O2 ${hardening})
endforeach()
compiled_subject(static-libc ${GCC_PROGRAM} -O2 -static -DUSE_LIBC)
add_custom_target(stepping_subjects DEPENDS host ${compiled})

add_library(live_process OBJECT live_process.c)
target_link_libraries(live_process PUBLIC jitbeacon_core)
target_include_directories(live_process PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
jitbeacon_sanitize(live_process)

add_executable(stepping_test main.c judge.c shadow_stack.c tracee.c)
add_dependencies(stepping_test stepping_subjects)
target_link_libraries(stepping_test PRIVATE live_process)
list(JOIN compiled " " compiled)
target_compile_definitions(stepping_test PRIVATE
    SUBJECTS_DIR="${CMAKE_CURRENT_BINARY_DIR}" COMPILED_SUBJECTS="${compiled}")
jitbeacon_sanitize(stepping_test)
add_test(NAME stepping_test COMMAND stepping_test)
