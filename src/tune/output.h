/* What a run printed, as hashes, and whether that is what the baseline prints. */
#pragma once

#include "base/vec.h"

/* A zeroed one is empty. */
struct output {
    bool ignores_numbers;
    uint64_t hash;       /* Of every byte. */
    VEC(uint32_t) words; /* A sign is a word too. Past a limit, the last stands for the rest. */
    uint32_t word;
    bool word_has_digit;
};

void output_add(struct output *output, const char *bytes, size_t size);
void output_end(struct output *output);
void output_free(struct output *output);

/* A zeroed one has learnt nothing. */
struct expected_output {
    struct output first; /* A word that varies by itself is 0 here. */
    bool is_known, varies;
    bool is_shapeless; /* Even the number of words varies, so anything fits. */
    size_t varying_words;
};

void expected_learn(struct expected_output *expected, const struct output *baseline);
bool expected_fits(const struct expected_output *expected, const struct output *output);
