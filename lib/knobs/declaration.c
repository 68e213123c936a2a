#include "lib/knobs/declaration.h"

#include "lib/knobs/value.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

static const char name_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.";
static const char blanks[] = " \t\r\n";

/* Cuts it short between characters. Returns whether all of it fitted. */
static bool copy_text(char *to, size_t capacity, const char *text, size_t length)
{
    size_t kept = length < capacity ? length : capacity - 1;
    while (kept && kept < length && (text[kept] & 0xc0) == 0x80)
        kept--;
    memcpy(to, text, kept);
    to[kept] = 0;
    return kept == length;
}

/* It has to survive in $JITBEACON_KNOBS and in the summary. */
static bool is_word(const char *word)
{
    for (const char *at = word; *at; at++)
        if ((unsigned char)*at <= ' ' || *at == ',' || *at == 0x7f)
            return false;
    return *word;
}

static int read_choices(const char *const *choices, struct jbi_shown_knob *knob)
{
    size_t used = 0;
    for (; choices && choices[knob->choice_count]; knob->choice_count++) {
        const char *word = choices[knob->choice_count];
        size_t size = strlen(word) + 1;
        if (size > sizeof knob->choices - used)
            return -E2BIG;
        if (!is_word(word))
            return -EINVAL;
        for (size_t i = 0; i < knob->choice_count; i++)
            if (strcmp(choices[i], word) == 0)
                return -EINVAL;
        memcpy(knob->choices + used, word, size);
        used += size;
    }
    knob->max = (double)knob->choice_count - 1;
    return 0;
}

/* The last value that $JITBEACON_KNOBS has for the name, or NULL. It ends at a comma. */
static const char *find_setting(const char *name)
{
    const char *found = NULL;
    size_t length = strlen(name);
    for (const char *at = secure_getenv(JBI_KNOBS_VARIABLE); at; at = strchr(at, ',')) {
        at += *at == ',';
        at += strspn(at, blanks);
        if (strncmp(at, name, length) != 0)
            continue;
        const char *after = at + length + strspn(at + length, blanks);
        if (*after == '=')
            found = after + 1 + strspn(after + 1, blanks);
        else if (!*after || *after == ',')
            found = after;
    }
    return found;
}

static void read_first_value(struct jbi_shown_knob *knob)
{
    knob->value = knob->default_value;
    const char *setting = find_setting(knob->name);
    if (!setting)
        return;
    size_t length = strcspn(setting, ",");
    while (length && strchr(blanks, setting[length - 1]))
        length--;
    char text[JBI_VALUE_TEXT_BYTES];
    double value = 0;
    knob->refusal = copy_text(text, sizeof text, setting, length)
                        ? jbi_knob_parse(knob, text, &value)
                        : -EINVAL;
    if (knob->refusal)
        copy_text(knob->refused_text, sizeof knob->refused_text, setting, length);
    else
        knob->value = value;
}

int jbi_declaration_read(const struct jb_knob *declared, struct jbi_shown_knob *knob)
{
    const char *name = declared->name, *help = declared->help ? declared->help : "";
    if (!name || !*name || name[strspn(name, name_characters)] ||
        !jbi_knob_type_name(declared->type) ||
        declared->flags & ~(JB_KNOB_AT_START | JB_KNOB_NOT_TUNED))
        return -EINVAL;
    if (!copy_text(knob->name, sizeof knob->name, name, strlen(name)))
        return -E2BIG;
    copy_text(knob->help, sizeof knob->help, help, strlen(help));
    knob->type = declared->type;
    knob->flags = declared->flags;
    knob->default_value = declared->default_value;
    bool is_number = knob->type == JB_KNOB_INTEGER || knob->type == JB_KNOB_REAL;
    knob->min = is_number ? declared->min : 0;
    knob->max = is_number ? declared->max : 1;
    int rc = knob->type == JB_KNOB_CHOICE ? read_choices(declared->choices, knob) : 0;
    if (rc < 0)
        return rc;
    if (!isfinite(knob->min) || !isfinite(knob->max) || jbi_knob_check(knob, knob->min) < 0 ||
        jbi_knob_check(knob, knob->max) < 0 || jbi_knob_check(knob, knob->default_value) < 0)
        return -EINVAL;
    read_first_value(knob);
    return 0;
}
