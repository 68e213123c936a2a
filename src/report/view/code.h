/* The sections about machine code. web/details/code_data.js and listing_data.js read them. */
#pragma once

#include "report/annotate/annotator.h"
#include "report/view/page.h"

/* Writes the listings that fit the budget, as sections "listings-0" and on. Returns for each body
 * the number of the one that has it, or NO_ID; the caller frees that. */
uint32_t *view_write_listings(const struct view_source *source, struct annotator *annotator,
                              FILE *stream);

/* What the JIT compiled, and every body that ran. */
void view_write_bodies(const struct view_source *source, struct bodies *bodies,
                       const uint32_t *listed_in, struct view_section *section);

/* The stack of each sample by instruction, so that listings can follow the page's filter. */
void view_write_sites(const struct bodies *bodies, struct view_section *section);
