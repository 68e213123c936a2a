find_package(Threads REQUIRED)

add_executable(unwind_time unwind_time.c)
target_link_libraries(unwind_time PRIVATE live_process)
jitbeacon_sanitize(unwind_time)

add_executable(library_time library_time.c)
target_link_libraries(library_time PRIVATE jitbeacon_shared)
jitbeacon_sanitize(library_time)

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
