adapter_module(luajit_adapter jitbeacon.so
    aborts.c events.c exits.c internals.c ir.c layout.c listing.c loaded.c module.c names.c
    recording.c source.c traces.c vmdef.c)
