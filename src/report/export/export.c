#include "report/export/export.h"

const struct export_format export_formats[] = {
    {"folded", "One line for each stack, for flame graph tools", .write = export_folded},
    {"pprof", "For go tool pprof and continuous profilers", .write = export_pprof,
     .is_binary = true},
    {"speedscope", "For speedscope", .write = export_speedscope},
    {"firefox", "For the Firefox Profiler, with tiers and the JIT's events",
     .write = export_firefox},
    {"chrome", "Trace events, for Perfetto and chrome://tracing", .write = export_chrome},
    {"callgrind", "For KCachegrind and callgrind_annotate", .write = export_callgrind},
    {"sqlite", "An indexed database, for queries in SQL", .write = export_sqlite,
     .is_binary = true},
    {"jbp", "One self-contained profile, from any files", .write_sources = export_jbp,
     .is_binary = true},
    {"svg", "A flame graph, coloured by tier, that zooms in a browser", .write = export_svg},
    {"elf", "The code live at the end, as a symbol file for a debugger", .write_code = export_elf,
     .is_binary = true},
    {0},
};
