/* Unwind rules for HotSpot's interpreter, whose code leads to no return that could be followed. */
#pragma once

#include "lib/buffer.h"

/* Appends an .eh_frame for the parts of it that run inside a whole frame; or nothing. */
void interpreter_describe_frames(struct jbi_buffer *eh_frame);
