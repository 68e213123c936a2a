#include "cli/spelling.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST_WORD = 32 };

/* Counts letters added, dropped, changed or swapped with their neighbour. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t changed = cost[i - 1][j - 1] + (tolower((unsigned char)a[i - 1]) != b[j - 1]);
            cost[i][j] = MIN(changed, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a_length][b_length];
}

void spelling_consider(struct spelling *spelling, const char *word)
{
    size_t typed_length = strlen(spelling->typed), length = strlen(word);
    if (typed_length > LONGEST_WORD || length > LONGEST_WORD)
        return;
    size_t distance = edit_distance(spelling->typed, typed_length, word, length);
    size_t shared = MIN(typed_length, length);
    if (shared >= 3 && strncmp(spelling->typed, word, shared) == 0)
        distance = MIN(distance, 1);
    if (distance <= (length + 1) / 3 && (!spelling->nearest || distance < spelling->distance)) {
        spelling->nearest = word;
        spelling->distance = distance;
    }
}
