# The host of tests/e2e/test_lib_unwind.py and of bench/topics/exceptions.py, linked once with each
# unwinder. The two libunwinds' development packages conflict, so only their libraries are used.
enable_language(CXX)
find_package(Threads REQUIRED)

add_library(thrower_objects OBJECT thrower.cpp)
target_include_directories(thrower_objects PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_features(thrower_objects PRIVATE cxx_std_17)
jitbeacon_sanitize(thrower_objects)

function(thrower name)
    add_executable(thrower_${name})
    set_target_properties(thrower_${name} PROPERTIES
        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
    target_link_libraries(thrower_${name} PRIVATE
        thrower_objects jitbeacon_static Threads::Threads ${ARGN})
    jitbeacon_sanitize(thrower_${name})
endfunction()

thrower(libgcc)
thrower(llvm -Wl,--no-as-needed -l:libunwind.so.1)
thrower(nongnu -Wl,--no-as-needed -l:libunwind.so.8)
if(NOT JITBEACON_SANITIZE)
    thrower(static -static)
endif()

# The host of tests/e2e/test_lib_derived_rules.py.
add_executable(bare_thrower bare.cpp)
set_target_properties(bare_thrower PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
target_link_libraries(bare_thrower PRIVATE jitbeacon_static Threads::Threads)
jitbeacon_sanitize(bare_thrower)
