file(GLOB log_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/formats/pypy/*.c)
adapter_module(pypy_adapter adapter.so
    adapter.c counters.c early_helpers.c output.c section_list.c ${log_sources})
target_include_directories(pypy_adapter PRIVATE ${PROJECT_SOURCE_DIR}/src)
