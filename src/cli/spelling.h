/* Finds the word that the user probably meant. */
#pragma once

#include <stddef.h>

struct spelling {
    const char *typed;
    const char *nearest; /* NULL until a word is near enough. */
    size_t distance;
};

void spelling_consider(struct spelling *spelling, const char *word);
