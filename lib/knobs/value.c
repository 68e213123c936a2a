#include "lib/knobs/value.h"

#include <errno.h>
#include <float.h>
#include <jitbeacon/jitbeacon.h>
#include <locale.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#define MAX_INTEGER 0x1p53

static const char *const boolean_words[] = {"false", "true", "off", "on", "no", "yes"};

const char *jbi_knob_type_name(uint32_t type)
{
    static const char *const names[] = {"integer", "real", "boolean", "choice"};
    return type < sizeof names / sizeof *names ? names[type] : NULL;
}

const char *jbi_knob_choice(const struct jbi_shown_knob *knob, size_t index)
{
    const char *word = knob->choices, *end = word + sizeof knob->choices, *word_end;
    for (size_t i = 0; i < knob->choice_count && (word_end = memchr(word, 0, (size_t)(end - word)));
         i++, word = word_end + 1)
        if (i == index)
            return word;
    return NULL;
}

static bool is_whole(double value)
{
    return value >= -MAX_INTEGER && value <= MAX_INTEGER && value == (double)(int64_t)value;
}

int jbi_knob_check(const struct jbi_shown_knob *knob, double value)
{
    if (isnan(value))
        return -EINVAL;
    if (value < knob->min || value > knob->max)
        return -ERANGE;
    return knob->type == JB_KNOB_REAL || is_whole(value) ? 0 : -EINVAL;
}

/* The host's locale may write numbers with a comma. libc has this one without allocating. */
static locale_t enter_c_locale(void)
{
    return uselocale(newlocale(LC_ALL_MASK, "C", (locale_t)0));
}

static void leave_c_locale(locale_t before)
{
    locale_t own = uselocale(before);
    if (own != before)
        freelocale(own);
}

static int parse_choice(const struct jbi_shown_knob *knob, const char *text, double *value)
{
    int rc = -EINVAL;
    const char *word;
    for (size_t index = 0; (word = jbi_knob_choice(knob, index)); index++)
        if (strcmp(word, text) == 0 || (rc < 0 && strcasecmp(word, text) == 0)) {
            *value = (double)index;
            rc = 0;
        }
    return rc;
}

int jbi_knob_parse(const struct jbi_shown_knob *knob, const char *text, double *value)
{
    if (knob->type == JB_KNOB_CHOICE)
        return parse_choice(knob, text, value);
    for (size_t i = 0; i < sizeof boolean_words / sizeof *boolean_words; i++)
        if (knob->type == JB_KNOB_BOOLEAN && strcasecmp(boolean_words[i], text) == 0) {
            *value = (double)(i % 2);
            return 0;
        }
    char *end;
    locale_t before = enter_c_locale();
    *value = strtod(text, &end);
    leave_c_locale(before);
    return end == text || *end ? -EINVAL : jbi_knob_check(knob, *value);
}

char *jbi_number_text(double value, char text[static JBI_VALUE_TEXT_BYTES])
{
    if (is_whole(value)) {
        snprintf(text, JBI_VALUE_TEXT_BYTES, "%lld", (long long)value);
        return text;
    }
    locale_t before = enter_c_locale();
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, JBI_VALUE_TEXT_BYTES, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    leave_c_locale(before);
    return text;
}

char *jbi_knob_text(const struct jbi_shown_knob *knob, double value,
                    char text[static JBI_VALUE_TEXT_BYTES])
{
    const char *word = NULL;
    if (knob->type == JB_KNOB_BOOLEAN)
        word = boolean_words[value != 0];
    else if (knob->type == JB_KNOB_CHOICE && value >= 0 && is_whole(value))
        word = jbi_knob_choice(knob, (size_t)value);
    if (!word)
        return jbi_number_text(value, text);
    snprintf(text, JBI_VALUE_TEXT_BYTES, "%s", word);
    return text;
}
