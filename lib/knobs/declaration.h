#pragma once

#include "lib/knobs/page_format.h"

#include <jitbeacon/jitbeacon.h>

/* Checks a declaration, and fills in `knob`, which must be zeroed, with its first value too.
 * Returns: 0, -EINVAL or -E2BIG. */
int jbi_declaration_read(const struct jb_knob *declared, struct jbi_shown_knob *knob);
