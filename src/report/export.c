#include "report/export.h"

const struct export_format export_formats[] = {
    {"folded", "One line for each stack, for flame graph tools", export_folded},
    {0},
};
