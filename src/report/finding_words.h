/* A finding in words. The caller frees each string, which may hold any bytes. */
#pragma once

#include "model/findings.h"

/* As JSON calls its kind. */
const char *finding_key(const struct finding *finding);

/* "shifty keeps being deoptimized" */
char *finding_title(const struct profile *profile, const struct finding *finding);

char *finding_evidence(const struct compiles *compiles, const struct finding *finding);

/* The first finding's title and how many follow, or NULL. It is NULL too for a profile with so much
 * code that the search would be felt. */
char *findings_in_brief(struct profile *profile);
