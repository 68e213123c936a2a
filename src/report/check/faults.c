#include "report/check/faults.h"

#include "base/text.h"

#include <stdio.h>

/* The end of user space with five-level page tables, and the start of the kernel's. */
#define USER_SPACE_END (UINT64_C(1) << 56)
#define KERNEL_SPACE_START (-USER_SPACE_END)
#define MAX_CODE_SIZE (UINT64_C(1) << 40)
enum { FIRST_PAGE_END = 0x1000, MAX_FUNCTION_SIZE = 1 << 20 };

void faults_free(struct faults *faults)
{
    for (size_t i = 0; i < RULE_COUNT; i++) {
        VEC_FOR (place, faults->of[i].places)
            free(place->detail);
        VEC_FREE(faults->of[i].places);
    }
}

void faults_add_place(struct faults *faults, enum rule_id rule, uint64_t position,
                      const char *format, ...)
{
    char *detail = NULL;
    FORMAT_ARGUMENTS(detail, format);
    VEC_PUSH(faults->of[rule].places, {position, detail});
}

void faults_reclassify(struct faults *faults, enum rule_id from, enum rule_id to)
{
    struct fault *old = &faults->of[from], *new = &faults->of[to];
    new->count += old->count;
    VEC_FOR (place, old->places) {
        if (new->places.count < faults->place_limit)
            VEC_PUSH(new->places, *place);
        else
            free(place->detail);
    }
    old->count = old->places.count = 0;
}

size_t faults_kinds(const struct faults *faults, enum fault_level level)
{
    size_t count = 0;
    for (size_t i = 0; i < RULE_COUNT; i++)
        count += faults->of[i].count && check_rules[i].level == level;
    return count;
}

struct quoted quoted(struct span name)
{
    struct quoted result;
    size_t length = MIN(name.length, sizeof result.text - sizeof "'...'");
    /* Not in the middle of a character. */
    while (length && length < name.length && (name.text[length] & 0xc0) == 0x80)
        length--;
    snprintf(result.text, sizeof result.text, "'%.*s%s'", (int)length, name.text,
             length < name.length ? "..." : "");
    return result;
}

enum text_flaw text_flaw_of(struct span text)
{
    uint8_t has_control = 0, all_bits = 0;
    for (size_t i = 0; i < text.length; i++) {
        uint8_t byte = (uint8_t)text.text[i];
        has_control |= (byte < ' ') & (byte != '\t');
        all_bits |= byte;
    }
    if (has_control)
        return TEXT_HAS_CONTROL;
    if (all_bits < 0x80)
        return TEXT_SOUND;
    AUTO(free) char *copy = must_allocate(strndup(text.text, text.length));
    AUTO(free) char *valid = text_valid_utf8(copy);
    return strcmp(copy, valid) == 0 ? TEXT_SOUND : TEXT_NOT_UTF8;
}

static const char *why_impossible(uint64_t address, uint64_t size)
{
    if (size > UINT64_MAX - address)
        return "runs past the end of the address space";
    if (address < FIRST_PAGE_END)
        return "lies in the first page; is the address an offset?";
    if (address >= USER_SPACE_END && address < KERNEL_SPACE_START)
        return "lies above all user memory; is the address decimal, or tagged?";
    if (address > MAX_FUNCTION_SIZE && size > address && size - address < MAX_FUNCTION_SIZE)
        return "seems to have its end for a size";
    return size >= MAX_CODE_SIZE ? "is too large" : NULL;
}

bool faults_add_code(struct faults *faults, const struct announced_code *code)
{
    faults->load_count++;
    enum text_flaw flaw = text_flaw_of(code->name);
    if (flaw != TEXT_SOUND) {
        enum rule_id rule = flaw == TEXT_HAS_CONTROL ? RULE_NAME_CONTROL : RULE_NAME_ENCODING;
        FAULT(faults, rule, code->position, "%s", quoted(code->name).text);
    }
    if (!code->size) {
        FAULT(faults, RULE_ZERO_SIZE, code->position, "%s", quoted(code->name).text);
        return false;
    }
    const char *why = why_impossible(code->address, code->size);
    if (why)
        FAULT(faults, RULE_RANGE, code->position, "%s, 0x%" PRIx64 " bytes at 0x%" PRIx64 ", %s",
              quoted(code->name).text, code->size, code->address, why);
    return !why;
}
