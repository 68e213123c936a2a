# The library, the examples and the tests that need nothing else, for scripts/test-platforms.
cmake_minimum_required(VERSION 3.18)
project(platform_tests LANGUAGES C ASM)

set(JITBEACON_PLATFORM "" CACHE STRING "The name of the toolchain file")
set(CMOCKA_SOURCE "" CACHE PATH "The source of cmocka")

# The folders below count from the top of the repository.
get_filename_component(PROJECT_SOURCE_DIR ../.. ABSOLUTE)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
set(CMAKE_C_STANDARD 11)
string(JOIN " " emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
file(WRITE ${PROJECT_BINARY_DIR}/emulator "${emulator}")

# Its own CMake project takes longer to configure than this takes to compile.
add_library(cmocka STATIC ${CMOCKA_SOURCE}/src/cmocka.c)
target_include_directories(cmocka SYSTEM PUBLIC ${CMOCKA_SOURCE}/include)
target_compile_definitions(cmocka PRIVATE _GNU_SOURCE HAVE_SIGNAL_H HAVE_INTTYPES_H HAVE_STRINGS_H
    HAVE_SIGLONGJMP HAVE_STRSIGNAL HAVE_GCC_THREAD_LOCAL_STORAGE)
target_compile_options(cmocka PRIVATE -w -O0)
add_library(PkgConfig::CMOCKA ALIAS cmocka)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Werror)
add_subdirectory(../.. jitbeacon)

if(JITBEACON_PLATFORM STREQUAL musl)
    # The tests of seccomp need the kernel's headers, without glibc's that lie beside them.
    set(kernel_headers ${PROJECT_BINARY_DIR}/kernel-headers)
    file(MAKE_DIRECTORY ${kernel_headers})
    foreach(folder linux asm-generic ${CMAKE_SYSTEM_PROCESSOR}-linux-gnu/asm)
        get_filename_component(name ${folder} NAME)
        file(CREATE_LINK /usr/include/${folder} ${kernel_headers}/${name} SYMBOLIC)
    endforeach()
    include_directories(SYSTEM ${kernel_headers})
elseif(JITBEACON_PLATFORM STREQUAL aarch64)
    add_compile_options(-mbranch-protection=pac-ret)
    add_compile_definitions(IS_EMULATED)
else()
    find_library(ZYDIS_LIBRARY Zydis REQUIRED)
endif()

enable_testing()
add_subdirectory(../../examples examples)
add_subdirectory(../library tests/library)
add_subdirectory(../crash tests/crash)
find_package(Threads REQUIRED)

if(JITBEACON_PLATFORM STREQUAL musl)
    get_directory_property(tests DIRECTORY ../library TESTS)
    foreach(test ${tests})
        get_target_property(libraries ${test} LINK_LIBRARIES)
        add_executable(${test}_static $<TARGET_OBJECTS:${test}>)
        set_target_properties(${test}_static PROPERTIES LINKER_LANGUAGE C)
        target_link_libraries(${test}_static PRIVATE ${libraries} -static)
        add_test(NAME ${test}_static COMMAND ${test}_static)
    endforeach()
elseif(JITBEACON_PLATFORM STREQUAL aarch64)
    add_executable(aarch64_test aarch64_test.c aarch64_functions.S)
    target_include_directories(aarch64_test PRIVATE ../unit ../library ${PROJECT_SOURCE_DIR})
    target_compile_options(aarch64_test PRIVATE -fexceptions)
    target_link_libraries(aarch64_test PRIVATE jitbeacon_static cmocka)
    add_test(NAME aarch64_test COMMAND aarch64_test)
endif()
