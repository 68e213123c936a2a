#include "unwind/paths.h"

#include "unwind/callee.h"

enum {
    MAX_WAITING_PATHS = 1024,
    NEAR_BYTES = 4096, /* A branch over more than this may leave for a section of cold code. */
    FETCH_BYTES = 128,
};

static void copy_path(struct path *to, const struct path *from)
{
    memcpy(to, from, offsetof(struct path, state));
    state_copy(&to->state, &from->state);
}

static struct path *enqueue(struct paths *paths, const struct path *path)
{
    struct path_queue *queue = path->is_doubtful ? &paths->doubtful : &paths->likely;
    if (queue->paths.count == MAX_WAITING_PATHS)
        return NULL;
    VEC_RESERVE(queue->paths, 1);
    struct path *copy = &queue->paths.items[queue->paths.count++];
    copy_path(copy, path);
    return copy;
}

static void jump(struct path *path, uint64_t address)
{
    path->address = address;
    path->function_end = 0;
    path->is_after_call = false;
    path->is_at_block_start = path->has_jumped = true;
}

static struct path *add_path(struct paths *paths, const struct path *from, uint64_t address)
{
    struct path *path = u64map_get(&paths->visited, address) ? NULL : enqueue(paths, from);
    if (path)
        jump(path, address);
    return path;
}

void paths_add(struct paths *paths, const struct path *from, uint64_t address)
{
    add_path(paths, from, address);
}

static uint64_t native_function_end(const struct paths *paths, uint64_t address)
{
    const struct mapping *mapping = address_space_mapping_at(paths->code->space, address);
    if (!mapping || !mapping->binary->elf)
        return 0;
    uint64_t own_address = mapping_module_address(mapping, address);
    struct native_symbol symbol;
    return elf_file_find_symbol(mapping->binary->elf, own_address, &symbol)
               ? address + (symbol.address + symbol.size - own_address)
               : 0;
}

/* The path is at the call's return address. */
static void note_call(const struct paths *paths, struct path *path)
{
    struct value sp = path->state.registers[JBI_SP];
    if (sp.symbol == initial_value(JBI_SP).symbol &&
        (!path->call.exists || sp.offset > path->call.sp_offset))
        path->call = (struct shallowest_call){.sp_offset = sp.offset, .exists = true};
    path->function_end = native_function_end(paths, path->address - 1);
    path->is_after_call = true;
    path->is_at_block_start = false;
}

void paths_start(struct paths *paths, uint64_t address, bool is_after_call)
{
    struct path path = {
        .address = address, .sp_at_branch = initial_value(JBI_SP), .is_at_block_start = true};
    state_init(&path.state);
    if (is_after_call)
        note_call(paths, &path);
    enqueue(paths, &path);
}

struct fetched {
    uint64_t address;
    size_t size;
    uint8_t bytes[FETCH_BYTES];
};

static struct effect execute(struct paths *paths, struct path *path, struct fetched *code)
{
    uint64_t offset = path->address - code->address;
    if (offset > code->size || code->size - offset < MAX_INSTRUCTION_BYTES) {
        /* Not into the next page before we must, since each costs a system call. */
        size_t in_page = CODE_PAGE_BYTES - path->address % CODE_PAGE_BYTES;
        code->address = path->address;
        code->size = code_cache_read(paths->code, path->address, code->bytes,
                                     MAX(MIN(in_page, FETCH_BYTES), MAX_INSTRUCTION_BYTES));
        paths->met_unreadable_code |= !code->size;
        offset = 0;
    }
    return instruction_execute(code->bytes + offset, code->size - offset, path->address,
                               &path->state, &paths->symbols);
}

static void branch(struct paths *paths, struct path *path, uint64_t target)
{
    path->sp_at_branch = path->state.registers[JBI_SP];
    struct path *taken = add_path(paths, path, target);
    if (taken)
        taken->is_astray |= target - path->address > NEAR_BYTES;
}

/* Returns whether the path goes on at once. */
static bool advance(struct paths *paths, struct path *path, const struct effect *effect)
{
    path->address += effect->length;
    bool is_named = effect->target.symbol == SYMBOL_ZERO;
    switch (effect->flow) {
    case FLOW_NEXT:
        return true;
    case FLOW_BRANCH:
        branch(paths, path, (uint64_t)effect->target.offset);
        return true;
    case FLOW_CALL:
        note_call(paths, path);
        callee_step_over(paths->code, effect->target, path->address, &path->state, &paths->symbols);
        if (!path->is_astray || path->is_doubtful || path->function_end)
            return true;
        path->is_doubtful = true;
        enqueue(paths, path);
        return false;
    case FLOW_JUMP:
    case FLOW_RETURN:
        if (is_named)
            jump(path, (uint64_t)effect->target.offset);
        else
            paths->at_exit(paths, path, effect);
        return is_named;
    default:
        return false;
    }
}

static void follow(struct paths *paths, struct path *path)
{
    struct fetched code;
    code.address = code.size = 0;
    while (paths->budget) {
        if (path->function_end && path->address >= path->function_end &&
            path->address != paths->goal)
            return;
        if ((*u64map_slot(&paths->visited, path->address))++)
            return;
        paths->budget--;
        if ((path->is_at_block_start || path->address == paths->goal) &&
            !paths->at_block_start(paths, path))
            return;
        struct value sp = path->state.registers[JBI_SP];
        struct effect effect = execute(paths, path, &code);
        if (path->is_after_call && (effect.is_padding || effect.may_be_entry)) {
            path->call.looks_final |= sp.offset == path->call.sp_offset;
            path->has_crossed_final_call |= !path->function_end;
        }
        /* Not the return address itself, which may also be the next function's entry. */
        path->is_at_block_start = path->is_after_call;
        path->has_jumped = path->is_after_call = false;
        if (!advance(paths, path, &effect))
            return;
    }
}

void paths_run(struct paths *paths)
{
    while (paths->budget) {
        struct path_queue *queue =
            paths->likely.next < paths->likely.paths.count ? &paths->likely : &paths->doubtful;
        if (queue->next == queue->paths.count)
            return;
        struct path path;
        copy_path(&path, &queue->paths.items[queue->next++]);
        if (queue->next == queue->paths.count)
            queue->next = queue->paths.count = 0;
        follow(paths, &path);
    }
}

void paths_drop_waiting(struct paths *paths)
{
    paths->likely.next = paths->likely.paths.count = 0;
    paths->doubtful.next = paths->doubtful.paths.count = 0;
}

void paths_free(struct paths *paths)
{
    VEC_FREE(paths->symbols.derived);
    u64map_free(&paths->visited);
    VEC_FREE(paths->likely.paths);
    VEC_FREE(paths->doubtful.paths);
}
