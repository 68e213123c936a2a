#include "names.h"

#include <ctype.h>

static void put_text(struct jbi_buffer *text, const char *string)
{
    jbi_buffer_put(text, string, strlen(string));
}

static bool is_surrogate(const uint8_t *at, unsigned high_bits)
{
    return at[0] == 0xed && (at[1] & 0xf0) == high_bits;
}

/* Java spells a character beyond U+FFFF as two surrogates of three bytes each. */
static void put_name(struct jbi_buffer *text, const char *start, const char *end, char separator)
{
    for (const uint8_t *at = (const uint8_t *)start; at < (const uint8_t *)end;) {
        if ((const uint8_t *)end - at < 6 || !is_surrogate(at, 0xa0) ||
            !is_surrogate(at + 3, 0xb0)) {
            jbi_buffer_put_byte(text, *at == '/' ? (uint8_t)separator : *at);
            at++;
            continue;
        }
        unsigned code = 0x10000 + ((at[1] & 0xfU) << 16 | (at[2] & 0x3fU) << 10 |
                                   (at[4] & 0xfU) << 6 | (at[5] & 0x3fU));
        jbi_buffer_put_byte(text, 0xf0 | code >> 18);
        for (int shift = 12; shift >= 0; shift -= 6)
            jbi_buffer_put_byte(text, 0x80 | (code >> shift & 0x3f));
        at += 6;
    }
}

/* What follows the last slash, or `start`. */
static const char *last_part(const char *start, const char *end)
{
    const char *slash = memrchr(start, '/', (size_t)(end - start));
    return slash ? slash + 1 : start;
}

/* A hidden class has its address after a dot, or until Java 14 a number after a slash, and a lambda
 * had a serial number before that. All of these differ from run to run. */
static const char *end_of_lasting_name(const char *start)
{
    static const char lambda[] = "$$Lambda";
    const char *end = start + strcspn(start, ".;"), *last = last_part(start, end);
    if (*end != '.' && last > start && isdigit((uint8_t)*last))
        end = last - 1;
    const char *serial = end;
    while (serial > start && isdigit((uint8_t)serial[-1]))
        serial--;
    size_t length = strlen(lambda);
    bool has_serial = serial < end && (size_t)(serial - start) > length && serial[-1] == '$' &&
                      memcmp(serial - 1 - length, lambda, length) == 0;
    return has_serial ? serial - 1 : end;
}

/* Returns where the next type starts. */
static const char *put_type(struct jbi_buffer *text, const char *type)
{
    static const char letters[] = "BCDFIJSZ";
    static const char *const primitives[] = {"byte", "char", "double", "float",
                                             "int",  "long", "short",  "boolean"};
    size_t dimensions = strspn(type, "[");
    type += dimensions;
    const char *end = *type == 'L' ? strchrnul(type, ';') : type;
    const char *letter = *type ? strchr(letters, *type) : NULL;
    if (letter)
        put_text(text, primitives[letter - letters]);
    else if (*type == 'L')
        put_name(text, last_part(type + 1, end), end, '.');
    while (dimensions--)
        put_text(text, "[]");
    return *end ? end + 1 : end;
}

void names_put_method(struct jbi_buffer *text, const char *class_signature, const char *name,
                      const char *signature)
{
    const char *class_name = class_signature + (*class_signature == 'L');
    put_name(text, class_name, end_of_lasting_name(class_name), '.');
    put_text(text, ".");
    put_name(text, name, name + strlen(name), '/');
    put_text(text, "(");
    const char *first = signature + (*signature == '(');
    for (const char *type = first; *type && *type != ')'; type = put_type(text, type))
        put_text(text, type == first ? "" : ", ");
    jbi_buffer_put(text, ")", sizeof ")");
}

void names_put_file(struct jbi_buffer *text, const char *class_signature, const char *file)
{
    const char *class_name = class_signature + (*class_signature == 'L');
    if (file && !strchr(file, '/'))
        put_name(text, class_name, last_part(class_name, end_of_lasting_name(class_name)), '/');
    if (file)
        put_name(text, file, file + strlen(file), '/');
    jbi_buffer_put_byte(text, '\0');
}
