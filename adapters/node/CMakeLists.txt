adapter_scripts(preload.cjs)
adapter_module(node_addon addon.node addon.c own_dump.c v8_dump.c)
