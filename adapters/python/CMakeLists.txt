adapter_scripts(sitecustomize.py)
