#include "tune/output.h"

#include <ctype.h>

enum { MAX_WORDS = 4 << 20, A_NUMBER = 1 };

static uint32_t mix(uint32_t hash, uint32_t value)
{
    hash = (hash ^ value) * 0x9e3779b1;
    hash ^= hash >> 15;
    return hash ? hash : 2;
}

void output_end(struct output *output)
{
    uint32_t word = output->ignores_numbers && output->word_has_digit ? A_NUMBER : output->word;
    if (word && output->words.count < MAX_WORDS)
        VEC_PUSH(output->words, word);
    else if (word)
        output->words.items[MAX_WORDS - 1] = mix(output->words.items[MAX_WORDS - 1], word);
    output->word = 0;
    output->word_has_digit = false;
}

void output_add(struct output *output, const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned char byte = (unsigned char)bytes[i];
        output->hash = (output->hash ^ byte) * 0x100000001b3 + 1;
        bool joins = isalnum(byte) || byte >= 0x80 || byte == '.' || byte == '-' || byte == '_';
        if (!joins)
            output_end(output);
        if (!isspace(byte))
            output->word = mix(output->word, byte);
        output->word_has_digit |= isdigit(byte) != 0;
        if (!joins)
            output_end(output);
    }
}

void output_free(struct output *output)
{
    VEC_FREE(output->words);
}

void expected_learn(struct expected_output *expected, const struct output *baseline)
{
    struct output *first = &expected->first;
    if (!expected->is_known) {
        first->hash = baseline->hash;
        VEC_FOR (word, baseline->words)
            VEC_PUSH(first->words, *word);
        expected->is_known = true;
    }
    expected->varies |= first->hash != baseline->hash;
    expected->is_shapeless |= first->words.count != baseline->words.count;
    for (size_t i = 0; !expected->is_shapeless && i < first->words.count; i++) {
        if (first->words.items[i] && first->words.items[i] != baseline->words.items[i]) {
            first->words.items[i] = 0;
            expected->varying_words++;
        }
    }
}

bool expected_fits(const struct expected_output *expected, const struct output *output)
{
    const struct output *first = &expected->first;
    if (expected->is_shapeless)
        return true;
    if (!expected->varies && !output->ignores_numbers)
        return first->hash == output->hash;
    if (first->words.count != output->words.count)
        return false;
    for (size_t i = 0; i < first->words.count; i++)
        if (first->words.items[i] && first->words.items[i] != output->words.items[i])
            return false;
    return true;
}
