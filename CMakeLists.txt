cmake_minimum_required(VERSION 3.18)
project(jitbeacon VERSION 0.1.0 DESCRIPTION "See inside any JIT" LANGUAGES C)

option(JITBEACON_TESTS "Build the tests" OFF)
option(JITBEACON_WERROR "Treat warnings as errors" OFF)
set(JITBEACON_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(GNUInstallDirs)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${JITBEACON_WERROR}>:-Werror>)

# For our own programs. What gets loaded into a runtime cannot bring a sanitizer with it.
function(jitbeacon_sanitize target)
    if(JITBEACON_SANITIZE)
        set(flags -fsanitize=${JITBEACON_SANITIZE} -fno-sanitize-recover=all)
        target_compile_options(${target} PRIVATE ${flags} -fno-omit-frame-pointer)
        target_link_options(${target} PUBLIC ${flags})
    endif()
endfunction()

add_subdirectory(lib)
add_subdirectory(python)
add_subdirectory(src)
add_subdirectory(adapters)
add_subdirectory(examples)

if(JITBEACON_TESTS)
    enable_testing()
    add_subdirectory(tests)
    add_subdirectory(bench)
endif()
