#include "internals.h"

#include "lib/hotspot_tables.h"

#include <dlfcn.h>
#include <stdatomic.h>

enum { MAX_HEAPS = 8, FREE_SEGMENT = 0xff };

static void *libjvm;

static struct {
    bool is_known;
    uint64_t heap_list, only_heap; /* Java 8 has one code heap, and later versions a list. */
    int64_t list_length, list_items;
    int64_t memory, segment_map, segment_shift, space_low, space_high, block_header_size;
    int64_t code_begin, code_offset; /* Each version has one of the two. */
    int64_t data_offset, blob_size, frame_words, frame_offset, level, entry_bytecode;
    int64_t compile_id, state, method; /* We do without these. */
} layout;

static struct {
    uint64_t queue;
    int64_t buffer, end, size, description;
} codelets;

static bool read_here(const struct hotspot *vm, uint64_t address, void *bytes, size_t size)
{
    (void)vm;
    memcpy(bytes, (const void *)(uintptr_t)address, size);
    return true;
}

static uint64_t find_symbol(const struct hotspot *vm, const char *name)
{
    (void)vm;
    return libjvm ? (uintptr_t)dlsym(libjvm, name) : 0;
}

static const struct hotspot here = {read_here, find_symbol};

static void read_heap_list_layout(void)
{
    layout.only_heap = hotspot_static(&here, "CodeCache", "_heap");
    layout.list_length = hotspot_offset(&here, "GrowableArrayBase", "_len");
    if (layout.list_length < 0)
        layout.list_length = hotspot_offset(&here, "GenericGrowableArray", "_len");
    layout.list_items = hotspot_offset(&here, "GrowableArray<int>", "_data");
    if (layout.list_length >= 0 && layout.list_items >= 0)
        layout.heap_list = hotspot_static(&here, "CodeCache", "_heaps");
}

static void read_layout(void)
{
    const struct {
        int64_t *offset;
        const char *type, *field;
    } needed[] = {
        {&layout.memory, "CodeHeap", "_memory"},
        {&layout.segment_map, "CodeHeap", "_segmap"},
        {&layout.segment_shift, "CodeHeap", "_log2_segment_size"},
        {&layout.space_low, "VirtualSpace", "_low"},
        {&layout.space_high, "VirtualSpace", "_high"},
        {&layout.blob_size, "CodeBlob", "_size"},
        {&layout.data_offset, "CodeBlob", "_data_offset"},
        {&layout.frame_words, "CodeBlob", "_frame_size"},
        {&layout.frame_offset, "CodeBlob", "_frame_complete_offset"},
        {&layout.level, "nmethod", "_comp_level"},
        {&layout.entry_bytecode, "nmethod", "_entry_bci"},
    };
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if ((*needed[i].offset = hotspot_offset(&here, needed[i].type, needed[i].field)) < 0)
            return;
    read_heap_list_layout();
    layout.compile_id = hotspot_offset(&here, "nmethod", "_compile_id");
    layout.state = hotspot_offset(&here, "nmethod", "_state");
    if ((layout.method = hotspot_offset(&here, "CompiledMethod", "_method")) < 0)
        layout.method = hotspot_offset(&here, "nmethod", "_method");
    layout.block_header_size = hotspot_size(&here, "HeapBlock");
    layout.code_begin = hotspot_offset(&here, "CodeBlob", "_code_begin");
    layout.code_offset = hotspot_offset(&here, "CodeBlob", "_code_offset");
    layout.is_known =
        layout.block_header_size > 0 && (layout.code_begin >= 0 || layout.code_offset >= 0);
}

static void read_codelet_layout(void)
{
    codelets.buffer = hotspot_offset(&here, "StubQueue", "_stub_buffer");
    codelets.end = hotspot_offset(&here, "StubQueue", "_queue_end");
    codelets.size = hotspot_offset(&here, "InterpreterCodelet", "_size");
    codelets.description = hotspot_offset(&here, "InterpreterCodelet", "_description");
    if (codelets.buffer >= 0 && codelets.end >= 0 && codelets.size >= 0 &&
        codelets.description >= 0)
        codelets.queue = hotspot_static(&here, "AbstractInterpreter", "_code");
}

struct debug_info internals_init(JavaVM *vm)
{
    /* A host may have loaded the JVM with RTLD_LOCAL. Its function table shows where it is. */
    Dl_info module;
    if (dladdr(*vm, &module))
        libjvm = dlopen(module.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    read_layout();
    read_codelet_layout();
    /* An agent that wants load events switches it on, unless the user has said otherwise. */
    struct hotspot_flag flag = hotspot_flag(&here, "DebugNonSafepoints");
    return (struct debug_info){flag.is_on, flag.is_on || flag.is_default || !flag.exists};
}

static uint64_t word_at(uint64_t base, int64_t offset)
{
    return hotspot_word(&here, base + (uint64_t)offset);
}

static int32_t int_at(uint64_t base, int64_t offset)
{
    return (int32_t)hotspot_read(&here, base + (uint64_t)offset, sizeof(int32_t));
}

/* The heap has a byte for each segment: how many segments to go back towards its block's start. */
static uint64_t find_blob_in(uint64_t heap, uint64_t address)
{
    uint64_t low = heap ? word_at(heap, layout.memory + layout.space_low) : 0;
    if (!low || address < low || address >= word_at(heap, layout.memory + layout.space_high))
        return 0;
    uint64_t map = word_at(heap, layout.segment_map + layout.space_low);
    int shift = int_at(heap, layout.segment_shift);
    uint64_t segment = (address - low) >> shift;
    for (uint64_t back; (back = hotspot_read(&here, map + segment, 1)); segment -= back)
        if (back == FREE_SEGMENT || back > segment)
            return 0;
    return low + (segment << shift) + (uint64_t)layout.block_header_size;
}

static uint64_t find_blob(uint64_t address)
{
    uint64_t list = hotspot_word(&here, layout.heap_list);
    if (!list)
        return find_blob_in(hotspot_word(&here, layout.only_heap), address);
    uint64_t heaps = word_at(list, layout.list_items), blob = 0;
    int count = int_at(list, layout.list_length);
    for (int64_t i = 0; !blob && i < count && i < MAX_HEAPS; i++)
        blob = find_blob_in(word_at(heaps, i * (int64_t)sizeof heaps), address);
    return blob;
}

bool internals_find_compilation(const void *code, struct compilation *compilation)
{
    uint64_t address = (uintptr_t)code, blob = layout.is_known ? find_blob(address) : 0;
    if (!blob)
        return false;
    uint64_t begin = layout.code_begin >= 0 ? word_at(blob, layout.code_begin)
                                            : blob + (uint32_t)int_at(blob, layout.code_offset);
    uint64_t end = blob + (uint32_t)int_at(blob, layout.data_offset);
    /* The level and the frame's offset are ints in some versions, and narrower in others. */
    *compilation = (struct compilation){
        .nmethod = {blob, layout.compile_id < 0 ? 0 : int_at(blob, layout.compile_id)},
        .level = (int)hotspot_read(&here, blob + (uint64_t)layout.level, 1),
        .osr_bytecode = int_at(blob, layout.entry_bytecode),
        .code_size = end - begin,
        .frame_bytes = (uint32_t)int_at(blob, layout.frame_words) * sizeof(uint64_t),
        .frame_offset = hotspot_read(&here, blob + (uint64_t)layout.frame_offset, 2),
    };
    return begin == address && begin < end &&
           end <= blob + (uint32_t)int_at(blob, layout.blob_size) &&
           compilation->level <= LEVEL_OPTIMIZED;
}

/* The states above 0 differ between versions. Those of unloaded code have no method. */
enum nmethod_state internals_state_of(struct nmethod nmethod)
{
    if (!nmethod.compile_id || layout.state < 0 || layout.method < 0)
        return NMETHOD_UNKNOWN;
    bool is_in_use = (int8_t)hotspot_read(&here, nmethod.address + (uint64_t)layout.state, 1) <= 0;
    bool has_method = word_at(nmethod.address, layout.method);
    /* The id comes last, to show that the others were still this body's. */
    atomic_thread_fence(memory_order_acquire);
    if (!has_method || int_at(nmethod.address, layout.compile_id) != nmethod.compile_id)
        return NMETHOD_UNKNOWN;
    return is_in_use ? NMETHOD_IN_USE : NMETHOD_NOT_ENTRANT;
}

bool internals_next_codelet(struct codelet *codelet)
{
    if (!codelets.queue)
        return false;
    uint64_t queue = hotspot_word(&here, codelets.queue);
    uint64_t buffer = queue ? word_at(queue, codelets.buffer) : 0;
    uint64_t start = codelet->end ? codelet->end : buffer;
    if (!buffer || start >= buffer + (uint32_t)int_at(queue, codelets.end))
        return false;
    int32_t size = int_at(start, codelets.size);
    *codelet = (struct codelet){start, start + (uint32_t)size,
                                (const char *)(uintptr_t)word_at(start, codelets.description)};
    return size > 0 && codelet->description;
}
