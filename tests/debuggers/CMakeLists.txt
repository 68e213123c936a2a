# test_lib_gdb.py links these in many ways. Here they get the project's warnings and its linter.
add_library(debugged_hosts OBJECT host.c llvm_jit.c other_jit.c)
target_include_directories(debugged_hosts PRIVATE ${PROJECT_SOURCE_DIR}/include)
