find_package(Threads REQUIRED)

add_executable(unwind_time unwind_time.c)
target_link_libraries(unwind_time PRIVATE live_process)
jitbeacon_sanitize(unwind_time)

foreach(name library_time library_growth shapes)
    add_executable(bench_${name} ${name}.c)
    set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
    target_compile_options(bench_${name} PRIVATE -Wno-missing-field-initializers)
    target_link_libraries(bench_${name} PRIVATE jitbeacon_shared Threads::Threads)
    jitbeacon_sanitize(bench_${name})
endforeach()

# topics/calls.py builds the same source for the peers.
foreach(kind static shared)
    add_executable(calls_time_${kind} calls_time.c)
    target_compile_definitions(calls_time_${kind} PRIVATE WITH_JITBEACON)
    target_link_libraries(calls_time_${kind} PRIVATE jitbeacon_${kind} Threads::Threads)
    jitbeacon_sanitize(calls_time_${kind})
endforeach()

add_executable(instrumented_time instrumented_time.c)
target_compile_options(instrumented_time PRIVATE -finstrument-functions)

add_executable(large_profile large_profile.c)
target_link_libraries(large_profile PRIVATE jitbeacon_core)
jitbeacon_sanitize(large_profile)
