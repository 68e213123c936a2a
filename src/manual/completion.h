/* What any shell is to offer, worked out from the command's tables. */
#pragma once

#include "base/span.h"
#include "base/vec.h"
#include "manual/manual.h"

enum offer_kind {
    OFFER_NOTHING,
    OFFER_WORDS,
    OFFER_FILES,
    OFFER_DIRECTORIES,
    OFFER_PIDS,
    OFFER_PROGRAM
};

struct word {
    struct span text;
    const char *meaning; /* May be NULL. */
};

struct offer {
    enum offer_kind kind;
    VEC(struct word) words;
};

static inline void offer_free(struct offer *offer)
{
    VEC_FREE(offer->words);
}

typedef VEC(const struct option_spec *) option_list;

/* Those that the help shows. The caller frees the list. */
option_list offered_options(const struct subcommand *command);

struct offer offer_of_commands(void);
struct offer offer_for_value(const struct subcommand *command, const struct option_spec *option);
/* Words are offered only for the first operand. */
struct offer offer_for_operands(const struct subcommand *command);

/* Writes `text` with a backslash before each of the `special` characters. */
void write_escaped(FILE *out, const char *text, const char *special);
