# One program holds every target. libFuzzer drives it where the sanitizers include its coverage, as
# in scripts/fuzz; in any other build seeded.c does, as a test.
file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
file(GLOB harness CONFIGURE_DEPENDS harness/*.c)
add_executable(fuzz ${targets} ${harness})
target_include_directories(fuzz PRIVATE .)
target_link_libraries(fuzz PRIVATE unit_support)
add_dependencies(fuzz fixtures)
jitbeacon_sanitize(fuzz)

# See harness/confinement.c.
foreach(function open fopen opendir stat statx access readlink process_vm_readv running_process_open)
    target_link_options(fuzz PRIVATE LINKER:--wrap=${function})
endforeach()

if(JITBEACON_SANITIZE MATCHES fuzzer)
    target_sources(fuzz PRIVATE guided.c)
    target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
else()
    target_sources(fuzz PRIVATE seeded.c)
    foreach(source ${targets})
        get_filename_component(name ${source} NAME_WE)
        add_test(NAME fuzz_${name} COMMAND fuzz ${name})
    endforeach()
endif()
