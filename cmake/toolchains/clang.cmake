# This machine with Clang, from Debian's clang-19.
set(CMAKE_C_COMPILER clang-19)
