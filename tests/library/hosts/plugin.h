/* What a module with its own copy of the library offers, under the name "plugin". */
#pragma once

#include <jitbeacon/jitbeacon.h>

struct plugin {
    __typeof__(jb_code_load) *load;
    __typeof__(jb_code_unload) *unload;
    __typeof__(jb_lookup) *lookup;
};
