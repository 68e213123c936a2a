/* Nothing is kept from one method to the next: classes are unloaded and redefined, and asking again
 * costs little beside the compilation itself. */
#include "compiled.h"

#include "deoptimized.h"
#include "frames.h"
#include "loops.h"
#include "names.h"

#include <jitbeacon/jitbeacon.h>
#include <jvmticmlr.h>
#include <stdlib.h>
#include <sys/param.h>

enum { MAX_DEPTH = 256, BUCKETS = 256 };

#define ITEMS(buffer, type) ((type *)(void *)(buffer).data)
#define COUNT(buffer, type) ((buffer).size / sizeof(type))

struct method {
    jmethodID id;
    uint32_t next; /* In its bucket, counted from 1. */
    uint32_t line;
    size_t name, file; /* In the text. */
    jvmtiLineNumberEntry *lines;
    jint line_count;
};

/* The announced method, or a call inlined in it. Their indexes are libjitbeacon's numbers. */
struct scope {
    uint32_t method, caller, call_line;
    uint32_t last_callee, previous_sibling;
};

/* The scopes at one instruction, the outermost first. */
struct chain {
    uint32_t scopes[MAX_DEPTH];
    int depth;
};

struct builder {
    jvmtiEnv *jvmti;
    struct jbi_buffer text, methods, scopes, lines, eh_frame;
    uint32_t buckets[BUCKETS];
};

static void release(jvmtiEnv *jvmti, void *memory)
{
    if (memory)
        (*jvmti)->Deallocate(jvmti, memory);
}

/* The table need not be in order. A negative index stands for the method's entry. */
static uint32_t line_of(const struct method *method, jint bytecode)
{
    const jvmtiLineNumberEntry *best = NULL;
    for (const jvmtiLineNumberEntry *entry = method->lines;
         entry && entry < method->lines + method->line_count; entry++)
        if (entry->start_location <= (bytecode < 0 ? 0 : bytecode) &&
            (!best || entry->start_location > best->start_location))
            best = entry;
    return best ? (uint32_t)best->line_number : 0;
}

static bool describe_method(struct builder *builder, struct method *method)
{
    jvmtiEnv *jvmti = builder->jvmti;
    jclass holder;
    char *class_signature = NULL, *name = NULL, *signature = NULL, *file = NULL;
    bool is_known = method->id && !(*jvmti)->GetMethodDeclaringClass(jvmti, method->id, &holder) &&
                    !(*jvmti)->GetClassSignature(jvmti, holder, &class_signature, NULL) &&
                    !(*jvmti)->GetMethodName(jvmti, method->id, &name, &signature, NULL);
    if (is_known) {
        if ((*jvmti)->GetSourceFileName(jvmti, holder, &file))
            file = NULL;
        if ((*jvmti)->GetLineNumberTable(jvmti, method->id, &method->line_count, &method->lines))
            method->lines = NULL;
        method->line = line_of(method, 0);
        method->name = builder->text.size;
        names_put_method(&builder->text, class_signature, name, signature);
        method->file = builder->text.size;
        names_put_file(&builder->text, class_signature, file);
    }
    release(jvmti, class_signature);
    release(jvmti, name);
    release(jvmti, signature);
    release(jvmti, file);
    return is_known;
}

/* Its index, or -1 if the JVM cannot say what it is. */
static int64_t find_method(struct builder *builder, jmethodID id)
{
    uint32_t *bucket = &builder->buckets[((uintptr_t)id * 0x9e3779b97f4a7c15 >> 32) % BUCKETS];
    const struct method *known = ITEMS(builder->methods, struct method);
    for (uint32_t number = *bucket; number; number = known[number - 1].next)
        if (known[number - 1].id == id)
            return number - 1;
    struct method method = {.id = id, .next = *bucket};
    if (!describe_method(builder, &method))
        return -1;
    jbi_buffer_put(&builder->methods, &method, sizeof method);
    if (builder->methods.failed) {
        release(builder->jvmti, method.lines);
        return -1;
    }
    *bucket = (uint32_t)COUNT(builder->methods, struct method);
    return *bucket - 1;
}

static const struct method *method_of(const struct builder *builder, uint32_t scope)
{
    return &ITEMS(builder->methods,
                  struct method)[ITEMS(builder->scopes, struct scope)[scope].method];
}

/* 0 if it cannot be described. */
static uint32_t find_callee(struct builder *builder, uint32_t caller, uint32_t line, jmethodID id)
{
    const struct scope *scopes = ITEMS(builder->scopes, struct scope);
    for (uint32_t at = scopes[caller].last_callee; at; at = scopes[at].previous_sibling)
        if (scopes[at].call_line == line && method_of(builder, at)->id == id)
            return at;
    int64_t method = find_method(builder, id);
    if (method < 0)
        return 0;
    uint32_t index = (uint32_t)COUNT(builder->scopes, struct scope);
    struct scope callee = {(uint32_t)method, caller, line, 0, scopes[caller].last_callee};
    jbi_buffer_put(&builder->scopes, &callee, sizeof callee);
    if (builder->scopes.failed)
        return 0;
    ITEMS(builder->scopes, struct scope)[caller].last_callee = index;
    return index;
}

/* Returns the line in the innermost scope. JVMTI lists that one first. */
static uint32_t find_chain(struct builder *builder, const PCStackInfo *point, struct chain *chain)
{
    uint32_t scope = 0, line = 0;
    chain->scopes[0] = 0;
    chain->depth = 1;
    for (jint frame = point->numstackframes - 1; frame >= 0; frame--) {
        line = line_of(method_of(builder, scope), point->bcis[frame]);
        if (frame == 0 || chain->depth == MAX_DEPTH ||
            !(scope = find_callee(builder, scope, line, point->methods[frame - 1])))
            break;
        chain->scopes[chain->depth++] = scope;
    }
    return line;
}

static void add_line(struct builder *builder, size_t offset, uint32_t scope, uint32_t line)
{
    size_t count = COUNT(builder->lines, struct jb_line);
    const struct jb_line *last = count ? &ITEMS(builder->lines, struct jb_line)[count - 1] : NULL;
    struct jb_line entry = {(uint32_t)offset, line, NULL, scope};
    if (!last || last->line != line || last->inlined != scope)
        jbi_buffer_put(&builder->lines, &entry, sizeof entry);
}

static uint32_t common_scope(const struct chain *a, const struct chain *b)
{
    int depth = 1;
    while (depth < a->depth && depth < b->depth && a->scopes[depth] == b->scopes[depth])
        depth++;
    return a->scopes[depth - 1];
}

/* Each point describes the code that ends at it. Where only calls and safepoints have one, that is
 * true of its last byte alone, and of the function of a loop that it closes. Other code belongs to
 * what both its ends lie in. */
static void add_lines(struct builder *builder, const struct compiled_method *compiled,
                      const jvmtiCompiledMethodLoadInlineRecord *record)
{
    struct chain chains[2] = {{.depth = 1}, {.depth = 1}}, *chain = chains, *previous = chains + 1;
    size_t start = 0;
    for (const PCStackInfo *point = record->pcinfo; point < record->pcinfo + record->numpcs;
         point++) {
        size_t end = (uintptr_t)point->pc - (uintptr_t)compiled->code;
        if (end <= start || end > compiled->size)
            continue;
        struct chain *spare = previous;
        previous = chain;
        chain = spare;
        uint32_t line = find_chain(builder, point, chain);
        if (!compiled->has_full_debug_info && start < end - 1) {
            size_t loop = loop_start_before(compiled->code, compiled->size, end);
            if (loop > start)
                add_line(builder, start, common_scope(previous, chain), 0);
            if (loop < end - 1)
                add_line(builder, MAX(loop, start), chain->scopes[chain->depth - 1], 0);
            start = end - 1;
        }
        add_line(builder, start, chain->scopes[chain->depth - 1], line);
        start = end;
    }
    add_line(builder, start, 0, 0);
}

static const jvmtiCompiledMethodLoadInlineRecord *find_inline_record(const void *records)
{
    const jvmtiCompiledMethodLoadRecordHeader *record = records;
    while (record && record->kind != JVMTI_CMLR_INLINE_INFO)
        record = record->next;
    return (const void *)record;
}

static void describe_compilation(const struct compilation *compilation, struct jb_code_opts *opts,
                                 char *note, size_t note_size)
{
    static const struct {
        const char *tier, *compiler;
    } levels[] = {{"stub", "wrapper of a native method"},
                  {"baseline", "C1 without profiling"},
                  {"baseline", "C1 with counters"},
                  {"baseline", "C1 with profiling"},
                  {"optimized", "C2 or Graal"}};
    opts->tier = levels[compilation->level].tier;
    opts->note_count = 1;
    snprintf(note, note_size,
             compilation->osr_bytecode < 0 ? "level %d: %s"
                                           : "level %d: %s, on-stack replacement at bytecode %d",
             compilation->level, levels[compilation->level].compiler, compilation->osr_bytecode);
}

/* What was inlined is in the load itself. */
static void report_compilation(int64_t id, const struct compilation *compilation)
{
    struct jb_jit_event event = {.size = sizeof event,
                                 .kind = JB_JIT_COMPILED,
                                 .code = id,
                                 .number = (uint32_t)compilation->nmethod.compile_id};
    jb_jit_report(&event);
    if (compilation->osr_bytecode >= 0)
        jb_jit_report(&(struct jb_jit_event){.size = sizeof event, .kind = JB_JIT_OSR, .code = id});
    if (compilation->level == LEVEL_OPTIMIZED)
        deoptimized_watch(id, compilation);
}

static void load(const struct builder *builder, const struct compiled_method *compiled,
                 const struct compilation *compilation)
{
    const char *text = (const char *)builder->text.data;
    size_t count = COUNT(builder->scopes, struct scope);
    struct jb_inline *calls = malloc(count * sizeof *calls);
    if (!calls)
        return;
    for (uint32_t i = 0; i < count; i++) {
        const struct scope *scope = &ITEMS(builder->scopes, struct scope)[i];
        const struct method *method = method_of(builder, i);
        calls[i] = (struct jb_inline){text + method->name, text + method->file, method->line,
                                      scope->caller, scope->call_line};
    }
    char note[128];
    struct jb_code_opts opts = {
        .size = sizeof opts,
        .file = calls[0].file,
        .line = calls[0].line,
        .lines = ITEMS(builder->lines, struct jb_line),
        .line_count = COUNT(builder->lines, struct jb_line),
        .inlines = calls + 1,
        .inline_count = count - 1,
        .eh_frame = builder->eh_frame.data,
        .eh_frame_size = builder->eh_frame.failed ? 0 : builder->eh_frame.size,
        .notes = &(struct jb_note){.text = note},
    };
    if (compilation)
        describe_compilation(compilation, &opts, note, sizeof note);
    int64_t id = jb_code_load(calls[0].name, compiled->code, compiled->size, &opts);
    if (id > 0 && compilation && compilation->level > 0 && jb_wanted() & JB_WANT_EVENTS)
        report_compilation(id, compilation);
    free(calls);
}

int64_t announced_at(const void *address, const void **start)
{
    struct jb_frame frame;
    char no_text[1];
    if (jb_lookup(address, &frame, 1, no_text, sizeof no_text) < 1)
        return 0;
    if (start)
        *start = frame.start;
    return frame.code;
}

/* A replay may overtake the unload of what was here before, so the address alone proves nothing. */
static bool is_announced(const struct builder *builder, const struct compiled_method *compiled)
{
    struct jb_frame frame;
    char text[1024];
    const char *last = (const char *)compiled->code + compiled->size - 1;
    return jb_lookup(last, &frame, 1, text, sizeof text) == 1 && frame.start == compiled->code &&
           announced_at(last + 1, NULL) != frame.code &&
           strcmp(frame.name, (const char *)builder->text.data) == 0;
}

void compiled_announce(jvmtiEnv *jvmti, const struct compiled_method *given)
{
    struct compiled_method compiled = *given;
    struct compilation compilation;
    bool is_known = internals_find_compilation(compiled.code, &compilation) &&
                    compilation.code_size >= compiled.size;
    compiled.size = is_known ? compilation.code_size : compiled.size;

    struct builder builder = {.jvmti = jvmti};
    jbi_buffer_put(&builder.scopes, &(struct scope){0}, sizeof(struct scope));
    if (find_method(&builder, compiled.method) == 0 && !builder.scopes.failed &&
        !builder.text.failed && !is_announced(&builder, &compiled)) {
        const jvmtiCompiledMethodLoadInlineRecord *record = find_inline_record(compiled.records);
        if (record)
            add_lines(&builder, &compiled, record);
        if (is_known)
            frames_describe_method(&builder.eh_frame, given->code, given->size, &compilation);
        if (!builder.text.failed && !builder.lines.failed)
            load(&builder, &compiled, is_known ? &compilation : NULL);
    }
    for (size_t i = 0; i < COUNT(builder.methods, struct method); i++)
        release(jvmti, ITEMS(builder.methods, struct method)[i].lines);
    jbi_buffer_free(&builder.text);
    jbi_buffer_free(&builder.methods);
    jbi_buffer_free(&builder.scopes);
    jbi_buffer_free(&builder.lines);
    jbi_buffer_free(&builder.eh_frame);
}
