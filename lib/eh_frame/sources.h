/* The forms in which a JIT gives its rules. Each writes FDEs for the writer's code, and returns 0
 * or -EINVAL. */
#pragma once

#include "lib/eh_frame/writer.h"

#include <jitbeacon/jitbeacon.h>

int jbi_eh_from_steps(struct jbi_eh_writer *writer, const struct jb_unwind_step *steps,
                      size_t count);

int jbi_eh_from_section(struct jbi_eh_writer *writer, const void *section, size_t size);
