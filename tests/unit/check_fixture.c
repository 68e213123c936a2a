#include "check_fixture.h"

#include "base/text.h"

static void append(text_buffer *text, char *part)
{
    text_append(text, span_of(part));
    free(part);
}

char *faults_in(void (*check)(const struct source_file *, struct faults *), struct source_file file)
{
    /* Exactly as long as the file, so that a sanitizer sees any read past its end. */
    AUTO(free) uint8_t *copy = xmemdup(file.data, file.size);
    file.data = copy;
    CLEANUP(faults_free) struct faults faults = {.place_limit = 2};
    check(&file, &faults);
    text_buffer text = {0};
    for (size_t id = 0; id < RULE_COUNT; id++) {
        VEC_FOR (place, faults.of[id].places) {
            append(&text, xformat("%s%s", text.count ? " " : "", check_rules[id].name));
            if (place->position != WHOLE_FILE)
                append(&text, xformat("@%" PRIu64, place->position));
        }
        if (faults.of[id].lost_load_count)
            append(&text, xformat("-%" PRIu64, faults.of[id].lost_load_count));
    }
    return text_end(&text);
}
