adapter_scripts(sitecustomize.py counts.py trampolines.py)
