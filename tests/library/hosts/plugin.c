#include "plugin.h"

const struct plugin plugin = {jb_code_load, jb_code_unload, jb_lookup};
