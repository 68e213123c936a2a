/* Opens a profile without the code that is in no stack, of which a busy JIT has far more. */
#pragma once

#include "model/profile.h"

struct error *profile_open_sampled_code(const char *path, struct profile **profile);
