#include "report/export/export.h"

const struct export_format export_formats[] = {
    {"folded", "One line for each stack, for flame graph tools", .write = export_folded},
    {"elf", "The code live at the end, as a symbol file for a debugger", .write_code = export_elf},
    {0},
};
