find_package(PkgConfig REQUIRED)
pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
pkg_check_modules(LIBDW REQUIRED IMPORTED_TARGET libdw)

# Each unit/NAME_test.c is one program. The other C files there are shared by all of them.
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB unit_support CONFIGURE_DEPENDS unit/*.c)
list(REMOVE_ITEM unit_support ${unit_tests})

add_library(unit_support STATIC ${unit_support})
set_target_properties(unit_support PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(unit_support PUBLIC jitbeacon_core PkgConfig::CMOCKA)
target_compile_definitions(unit_support PUBLIC
    TESTS_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}"
    TESTS_BINARY_DIR="${CMAKE_CURRENT_BINARY_DIR}")
jitbeacon_sanitize(unit_support)

foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE unit_support)
    jitbeacon_sanitize(${name})
    add_test(NAME ${name} COMMAND ${name})
endforeach()
target_link_libraries(cfi_test PRIVATE PkgConfig::LIBDW)

add_subdirectory(programs)
add_subdirectory(fixtures)
add_subdirectory(fuzz)
add_subdirectory(stepping)
add_subdirectory(crash)
add_subdirectory(scripted)
add_subdirectory(debuggers)
add_subdirectory(library)
add_subdirectory(calls)
add_subdirectory(llvm)
add_subdirectory(unwinders)
