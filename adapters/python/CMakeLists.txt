adapter_module(python_map_guard map_guard.so map_guard.c)
adapter_scripts(sitecustomize.py counts.py trampolines.py)
