/* The surest evidence claims its bytes first: samples and the targets of jumps from settled code;
 * then what follows a call, which may not return; and last the gaps, if they read as code. */
#include "report/annotate/layout.h"

enum { CONVINCING_RUN = 8, POINTER_BYTES = 8, SHORT_BYTES = 64, NEAR_BYTES = 32 << 20 };

typedef VEC(size_t) offsets;

struct step {
    size_t offset;
    struct decoded decoded;
};

struct survey {
    struct disassembler *disassembler;
    struct machine_code code;
    uint8_t *roles;
    offsets sure, likely;
    VEC(struct step) run;
    VEC(struct decoded) readers; /* Instructions that read a constant in the body. */
};

static bool is_settled(const struct survey *survey, size_t offset)
{
    return survey->roles[offset] & BYTE_ROLE;
}

static bool is_free(const struct survey *survey, size_t offset, size_t size)
{
    if (size > survey->code.size - offset || is_settled(survey, offset))
        return false;
    for (size_t i = 1; i < size; i++)
        if (survey->roles[offset + i] & (BYTE_ROLE | BYTE_IS_START))
            return false;
    return true;
}

static void claim(struct survey *survey, size_t offset, size_t size, enum byte_role role)
{
    survey->roles[offset] |= role;
    for (size_t i = 1; i < size; i++)
        survey->roles[offset + i] |= BYTE_WITHIN;
}

static void add_start(struct survey *survey, uint64_t offset, uint8_t flags)
{
    if (offset >= survey->code.size || offset % survey->disassembler->alignment)
        return;
    survey->roles[offset] |= BYTE_IS_START | flags;
    if (!is_settled(survey, offset))
        VEC_PUSH(survey->sure, offset);
}

static bool claim_pointer(struct survey *survey, size_t offset)
{
    uint64_t address;
    if (!is_free(survey, offset, sizeof address))
        return false;
    memcpy(&address, survey->code.bytes + offset, sizeof address);
    uint64_t target = address - survey->code.address;
    if (!address || target >= survey->code.size)
        return false;
    claim(survey, offset, sizeof address, BYTE_POINTER);
    survey->roles[target] |= BYTE_IS_TARGET;
    VEC_PUSH(survey->likely, target);
    return true;
}

static void follow_reference(struct survey *survey, const struct decoded *decoded)
{
    uint64_t offset = decoded->reference - survey->code.address;
    if (!decoded->kind || offset >= survey->code.size)
        return;
    if (decoded->kind == REFERS_TO_TARGET) {
        add_start(survey, offset, BYTE_IS_TARGET);
    } else if (decoded->kind == REFERS_TO_ADDRESS) {
        while (offset < survey->code.size && claim_pointer(survey, offset))
            offset += POINTER_BYTES;
    } else if (decoded->data_size) {
        VEC_PUSH(survey->readers, *decoded);
    }
}

/* These wait for the code, since V8 shares a constant by reading it out of another instruction. */
static void claim_constants(struct survey *survey)
{
    VEC_FOR (reader, survey->readers) {
        size_t offset = reader->reference - survey->code.address;
        if (is_free(survey, offset, reader->data_size))
            claim(survey, offset, reader->data_size, BYTE_DATA);
    }
    survey->readers.count = 0;
}

/* Decodes up to a call, a jump or settled bytes. Returns whether it got there, and sets `end`. */
static bool read_run(struct survey *survey, size_t offset, bool is_sure, size_t *end)
{
    struct machine_code code = survey->code;
    survey->run.count = 0;
    for (*end = offset; *end < code.size && !is_settled(survey, *end);) {
        struct machine_code rest = {code.bytes + *end, code.size - *end, code.address + *end};
        struct step step = {.offset = *end};
        if (!survey->disassembler->decode(survey->disassembler, rest, &step.decoded) ||
            !is_free(survey, *end, step.decoded.length) || (step.decoded.is_odd && !is_sure))
            return false;
        VEC_PUSH(survey->run, step);
        *end += step.decoded.length;
        enum flow flow = step.decoded.flow;
        if (flow != FLOW_NEXT && (flow != FLOW_BRANCH || is_sure))
            break;
    }
    return true;
}

static void claim_run(struct survey *survey)
{
    VEC_FOR (step, survey->run)
        claim(survey, step->offset, step->decoded.length, BYTE_INSTRUCTION);
    VEC_FOR (step, survey->run)
        follow_reference(survey, &step->decoded);
    if (!survey->run.count)
        return;
    const struct step *last = &survey->run.items[survey->run.count - 1];
    size_t next = last->offset + last->decoded.length;
    if (last->decoded.flow == FLOW_BRANCH)
        add_start(survey, next, 0);
    else if (last->decoded.flow == FLOW_CALL)
        VEC_PUSH(survey->likely, next);
}

/* After data, chance makes a few instructions of anything. Code there is long, or it starts on a
 * boundary and ends by going somewhere near. */
static bool is_convincing(const struct survey *survey)
{
    VEC_FOR (step, survey->run)
        if (step->decoded.is_rare)
            return false;
    if (survey->run.count >= CONVINCING_RUN)
        return true;
    if (!survey->run.items || !survey->run.count)
        return false;
    const struct decoded *last = &survey->run.items[survey->run.count - 1].decoded;
    uint64_t start = survey->code.address + survey->run.items[0].offset;
    return start % POINTER_BYTES == 0 && last->is_direct && last->flow != FLOW_BRANCH &&
           last->reference - start + NEAR_BYTES < 2ULL * NEAR_BYTES;
}

static void follow_flow(struct survey *survey)
{
    while (survey->sure.count || survey->likely.count) {
        bool is_sure = survey->sure.count;
        offsets *queue = is_sure ? &survey->sure : &survey->likely;
        size_t offset = queue->items[--queue->count], end;
        if (offset % survey->disassembler->alignment == 0 &&
            (read_run(survey, offset, is_sure, &end) || is_sure ||
             (survey->run.count >= CONVINCING_RUN && is_convincing(survey))))
            claim_run(survey);
    }
    claim_constants(survey);
}

/* Returns where to try again. A pointer ends the data, so that a table keeps its entries. */
static size_t pass_data(struct survey *survey, size_t offset, size_t end)
{
    bool is_short = end - offset < SHORT_BYTES;
    do
        offset++;
    while (offset < end && !(is_short && (survey->code.address + offset) % POINTER_BYTES == 0) &&
           !claim_pointer(survey, offset));
    return offset;
}

static void fill_gaps(struct survey *survey)
{
    bool follows_data = false;
    for (size_t offset = 0; offset < survey->code.size; follow_flow(survey)) {
        for (uint8_t role; (role = survey->roles[offset] & BYTE_ROLE); offset++)
            follows_data = role == BYTE_WITHIN ? follows_data : role != BYTE_INSTRUCTION;
        if (offset == survey->code.size || claim_pointer(survey, offset))
            continue;
        size_t end = offset;
        bool is_whole =
            offset % survey->disassembler->alignment == 0 && read_run(survey, offset, false, &end);
        if (is_whole && (!follows_data || is_convincing(survey))) {
            claim_run(survey);
        } else {
            offset = pass_data(survey, offset, end);
            follows_data = true;
        }
    }
}

static void call_the_rest_data(struct survey *survey)
{
    bool continues = false;
    for (size_t offset = 0; offset < survey->code.size; offset++) {
        bool is_data = !is_settled(survey, offset);
        if (is_data)
            survey->roles[offset] |= continues && !survey->roles[offset] ? BYTE_WITHIN : BYTE_DATA;
        continues = is_data;
    }
}

uint8_t *layout_find(struct disassembler *disassembler, struct machine_code code,
                     const struct layout_hints *hints)
{
    struct survey survey = {disassembler, code, .roles = xcalloc(code.size + 1, 1)};
    VEC_FOR (offset, hints->sure)
        add_start(&survey, *offset, 0);
    /* Not even the first byte is sure: a body can start with a header. */
    for (size_t i = hints->likely.count; i-- > 0;)
        VEC_PUSH(survey.likely, hints->likely.items[i]);
    VEC_PUSH(survey.likely, 0);
    follow_flow(&survey);
    fill_gaps(&survey);
    call_the_rest_data(&survey);
    VEC_FREE(survey.sure);
    VEC_FREE(survey.likely);
    VEC_FREE(survey.run);
    VEC_FREE(survey.readers);
    return survey.roles;
}
