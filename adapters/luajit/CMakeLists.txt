adapter_module(luajit_adapter jitbeacon.so
    events.c ir.c layout.c module.c names.c recording.c source.c traces.c)
