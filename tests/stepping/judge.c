#include "judge.h"

#include "base/span.h"

#include <inttypes.h>
#include <stdio.h>

/* From best to worst. */
enum verdict { EXACT, CUT, MISINFERRED, WRONG };

typedef VEC(uint64_t) addresses; /* Innermost first. */

struct miss {
    addresses expected, found;
    size_t inferred_count;
    enum stack_root root;
};

static size_t common_frames(const struct miss *miss)
{
    size_t count = 0;
    while (count < MIN(miss->found.count, miss->expected.count) &&
           miss->found.items[count] == miss->expected.items[count])
        count++;
    return count;
}

static enum verdict verdict_of(const struct miss *miss)
{
    size_t common = common_frames(miss);
    if (common < miss->found.count)
        return common < miss->found.count - miss->inferred_count ? WRONG : MISINFERRED;
    if (miss->root == ROOT_CUT)
        return CUT;
    if (common == miss->expected.count && miss->root == ROOT_THREAD)
        return EXACT;
    return miss->inferred_count ? MISINFERRED : WRONG;
}

static void append_callers(addresses *to, const struct shadow_stack *truth)
{
    for (size_t i = truth->callers.count; i--;)
        VEC_PUSH(*to, truth->callers.items[i].address);
}

static void free_miss(struct miss *miss)
{
    VEC_FREE(miss->expected);
    VEC_FREE(miss->found);
}

void judge_stack(struct judge *judge, const struct shadow_stack *truth,
                 const struct unwound_stack *found)
{
    struct miss miss = {.inferred_count = found->inferred_count, .root = found->root};
    VEC_PUSH(miss.expected, judge->tracee->registers.rip);
    append_callers(&miss.expected, truth);
    for (size_t i = found->count; i--;)
        VEC_PUSH(miss.found, unwound_frame_at(found, i)->address);
    judge->score.stacks++;
    judge->score.inferred += found->inferred_count > 0;
    if (verdict_of(&miss) == EXACT) {
        judge->score.exact++;
        free_miss(&miss);
    } else {
        VEC_PUSH(judge->misses, miss);
    }
}

/* As the file's own address, which objdump shows. */
static void print_address(const struct tracee *tracee, uint64_t address)
{
    const struct mapping *mapping = address_space_mapping_at(&tracee->process.space, address);
    if (!mapping || !mapping->binary->elf) {
        printf(" %" PRIx64, address);
        return;
    }
    address = mapping_module_address(mapping, address);
    struct native_symbol symbol;
    bool is_named = elf_file_find_symbol(mapping->binary->elf, address, &symbol);
    printf(" %s@%" PRIx64, is_named ? symbol.name : file_name_of(mapping->binary->path), address);
}

static void print_frames(const struct tracee *tracee, const char *title, addresses frames,
                         size_t from)
{
    printf("    %-8s %3zu frames:", title, frames.count);
    for (size_t i = from; i < MIN(frames.count, from + 4); i++)
        print_address(tracee, frames.items[i]);
    putchar('\n');
}

/* Once for each frame whose caller was missed. */
static void show(struct judge *judge, const struct miss *miss, enum verdict verdict)
{
    static const char *const verdicts[] = {"exact", "cut", "misinferred", "WRONG"};
    static const char *const roots[] = {"whole", "cut", "own stack"};
    size_t last_right = MAX(common_frames(miss), 1) - 1;
    uint64_t address = miss->expected.items[last_right];
    if ((*u64map_slot(&judge->shown, address << 2 | verdict))++)
        return;
    printf("  %s: %s after frame %zu (%s, %zu inferred), pc", judge->label, verdicts[verdict],
           last_right, roots[miss->root], miss->inferred_count);
    print_address(judge->tracee, miss->expected.items[0]);
    uint8_t code[24];
    size_t size = tracee_read(judge->tracee, address - 8, code, sizeof code);
    printf("\n    code    ");
    for (size_t i = 0; i < size; i++)
        printf(i == 8 ? " [%02x]" : " %02x", code[i]);
    putchar('\n');
    print_frames(judge->tracee, "expected", miss->expected, last_right);
    print_frames(judge->tracee, "found", miss->found, last_right);
}

/* While longjmp loads its registers, the frame that it goes to is as true a caller as the one that
 * it leaves. glibc's own tables say so. */
static enum verdict verdict_after_long_jump(const struct miss *miss, uint64_t destination,
                                            const struct shadow_stack *truth)
{
    struct miss other = {{0}, miss->found, miss->inferred_count, miss->root};
    VEC_PUSH(other.expected, miss->expected.items[0]);
    VEC_PUSH(other.expected, destination - 1);
    append_callers(&other.expected, truth);
    enum verdict verdict = verdict_of(&other);
    VEC_FREE(other.expected);
    return verdict;
}

void judge_transfer(struct judge *judge, const struct shadow_stack *truth, enum transfer transfer)
{
    if (transfer == TRANSFER_NONE)
        return;
    VEC_FOR (miss, judge->misses) {
        enum verdict verdict = verdict_of(miss);
        if (transfer == TRANSFER_LONG_JUMP)
            verdict =
                MIN(verdict, verdict_after_long_jump(miss, judge->tracee->registers.rip, truth));
        judge->score.exact += verdict == EXACT;
        judge->score.cut += verdict == CUT;
        judge->score.wrong += verdict == WRONG;
        if (verdict != EXACT && judge->is_verbose)
            show(judge, miss, verdict);
        free_miss(miss);
    }
    judge->misses.count = 0;
}

void judge_free(struct judge *judge)
{
    VEC_FREE(judge->misses);
    u64map_free(&judge->shown);
}
