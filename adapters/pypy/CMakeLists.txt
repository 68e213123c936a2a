adapter_module(pypy_adapter adapter.so
    adapter.c helpers.c location.c log.c loops.c machine_code.c section_list.c trace.c)
