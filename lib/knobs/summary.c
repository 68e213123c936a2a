#include "lib/knobs/summary.h"

#include "lib/buffer.h"
#include "lib/files.h"
#include "lib/knobs/knobs.h"
#include "lib/knobs/value.h"
#include "lib/lock.h"
#include "lib/registry/layout.h"
#include "lib/stats/layout.h"
#include "lib/stats/stats.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static char *directory;

void jbi_summary_start(void)
{
    const char *value = secure_getenv(JBI_SUMMARY_VARIABLE);
    if (!value || !*value)
        return;
    char *resolved = realpath(value, NULL); /* It may change its directory too. */
    JBI_STORE(directory, resolved ? resolved : strdup(value));
}

static void put_text(struct jbi_buffer *out, const char *text)
{
    jbi_buffer_put(out, text, strlen(text));
}

static void put_field(struct jbi_buffer *out, const char *text)
{
    put_text(out, "\t");
    put_text(out, text);
}

static void put_knob(struct jbi_buffer *out, const struct jbi_shown_knob *knob)
{
    const double numbers[] = {knob->flags, knob->min, knob->max, knob->default_value, knob->value};
    char text[JBI_VALUE_TEXT_BYTES];
    put_text(out, "knob");
    put_field(out, knob->name);
    put_field(out, jbi_knob_type_name(knob->type));
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
        put_field(out, jbi_number_text(numbers[i], text));
    for (size_t i = 0; i < knob->choice_count; i++)
        put_field(out, jbi_knob_choice(knob, i));
    put_text(out, "\n");
}

static void put_total(struct jbi_buffer *out, const char *name, uint64_t value)
{
    char line[80];
    snprintf(line, sizeof line, "total\t%s\t%" PRIu64 "\n", name, value);
    put_text(out, line);
}

/* Half of a summary would mislead. */
static void write_whole(const struct jbi_buffer *text)
{
    char name[32];
    snprintf(name, sizeof name, "%d.summary", getpid());
    jbi_file_remove(directory, name);
    struct jbi_file file;
    if (text->failed || !jbi_file_may_grow_to(text->size) ||
        jbi_file_create(&file, directory, name, 0) < 0)
        return;
    if (write(file.fd, text->data, text->size) != (ssize_t)text->size)
        jbi_file_remove(directory, name);
    jbi_file_close(&file);
}

/* After the host's own destructors, which may report the last counts. */
__attribute__((destructor(101))) static void write_summary(void)
{
    if (!JBI_LOAD(directory) || jbi_lock() < 0)
        return;
    struct jbi_buffer text = {0};
    for (uint32_t index = 0; index < jbi_knob_count(); index++)
        put_knob(&text, jbi_knob_at(index));
    struct jb_totals totals;
    if (jbi_stats_own_totals(&totals)) {
#define PUT_TOTAL(name) put_total(&text, #name, totals.name);
        JBI_FOR_EACH_TOTAL(PUT_TOTAL)
    }
    if (text.size)
        write_whole(&text);
    jbi_buffer_free(&text);
    jbi_unlock();
}
