/* One listing, as web/details/listing_data.js describes it. */
#pragma once

#include "report/annotate/listing.h"
#include "report/annotate/source_text.h"
#include "report/json.h"

/* Without `sources`, it has no source text. */
json_t *view_listing_json(const struct annotator *annotator, const struct listing *listing,
                          struct source_texts *sources);
