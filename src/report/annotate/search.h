/* Finding the bodies that fit a name, an id, an address or a line. */
#pragma once

#include "report/annotate/choice.h"

/* Adds the closest matches only. Returns whether `text` was taken as a name. */
bool search_bodies(struct annotator *annotator, const char *text, matches *found);

/* All generated code, and the native functions that were sampled outside the kernel. */
void search_everything(struct annotator *annotator, matches *found);
