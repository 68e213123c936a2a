# The hosts of tests/e2e/test_llvm.py, which fails where one is missing.
enable_language(CXX)
find_package(Threads REQUIRED)
get_property(versions GLOBAL PROPERTY LLVM_VERSIONS)
list(FILTER versions INCLUDE REGEX "^(14|19)$")

foreach(version ${versions})
    add_library(llvm_engine_${version} OBJECT engine.c lljit.cpp)
    add_executable(llvm_adapter_${version} adapter_test.c)
    add_executable(llvm_reuse_${version} reuse.c)
    add_executable(llvm_lisp_${version} lisp.cpp)
    add_executable(llvm_counted_${version} counted.cpp)
    foreach(name engine adapter reuse lisp counted)
        set(target llvm_${name}_${version})
        llvm_user(${target} ${version})
        target_link_libraries(${target} PRIVATE jitbeacon-llvm-${version} Threads::Threads)
        target_compile_options(${target} PRIVATE -O0)
        if(NOT name STREQUAL engine)
            target_link_libraries(${target} PRIVATE llvm_engine_${version})
            set_target_properties(${target} PROPERTIES
                ENABLE_EXPORTS ON
                RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs/bin)
        endif()
    endforeach()
    target_link_libraries(llvm_adapter_${version} PRIVATE PkgConfig::CMOCKA)
endforeach()
# A source file's options come after those that llvm_user gives.
set_source_files_properties(lisp.cpp PROPERTIES COMPILE_OPTIONS "-O1;-fexceptions;-frtti")
set_source_files_properties(counted.cpp PROPERTIES COMPILE_OPTIONS -fexceptions)
