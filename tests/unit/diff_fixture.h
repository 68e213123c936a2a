/* Compares two scenes. */
#pragma once

#include "scene.h"

#include "report/diff/print.h"

struct judged {
    struct comparison comparison;
    struct judgement judgement;
    text_buffer words;
};

#define JUDGED(name, old, new) CLEANUP(judged_free) struct judged name = judged_of(old, new)

/* With the command's defaults. */
struct judged judged_of(struct scene *old, struct scene *new);
void judged_free(struct judged *judged);

/* "name verdict" for each change, separated by ", ". It is valid until the next call. */
const char *judged_changes(struct judged *judged);

bool judged_fails_above(const struct judged *judged, double percent);
