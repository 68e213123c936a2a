/* A code object is a header, words that point to constants and debug information, instructions, and
 * a table of entry points at its end. See SBCL's src/runtime/code.h. */
#include "record/sbcl/lisp_code.h"

#include "record/sbcl/function_map.h"

enum { PAGE_BYTES = 4096, MAX_OBJECT_BYTES = 2 << 20 };

struct code_object {
    uint64_t address, header;
    uint64_t text, text_end, end;
    uint64_t entry_count;
    lisp_object debug_info;
};

static bool is_entry_of(const struct lisp_heap *heap, const struct code_object *object,
                        uint64_t address)
{
    uint64_t words_back = (address - object->address) / LISP_WORD;
    return (uint32_t)lisp_word(heap, address) == (words_back << 8 | WIDETAG_SIMPLE_FUNCTION);
}

/* Its place differs between versions. Tracing and coverage put it in a cons. */
static lisp_object debug_info_among(const struct lisp_heap *heap, const uint64_t words[2])
{
    for (size_t i = 0; i < 2; i++) {
        lisp_object object = words[i], unused;
        lisp_cons(heap, object, &object, &unused);
        if (lisp_is(object, LOWTAG_INSTANCE))
            return object;
    }
    return 0;
}

/* False for bytes that only look like a header. */
static bool open_object(const struct lisp_image *image, uint64_t address, uint64_t header,
                        struct code_object *object)
{
    enum { ENTRY_COUNT_SHIFT = 5 };
    struct {
        uint32_t first_entry;
        uint16_t entry_count, size;
    } trailer;
    uint64_t words[4], size = (header >> 32) * LISP_WORD;
    if ((uint8_t)header != WIDETAG_CODE || size > MAX_OBJECT_BYTES || size % LISP_ALIGNMENT ||
        !lisp_read(&image->heap, address, words, sizeof words))
        return false;
    uint32_t boxed_size = (uint32_t)words[1];
    if (boxed_size < sizeof words || boxed_size % LISP_WORD || boxed_size >= size ||
        !lisp_read(&image->heap, address + size - sizeof trailer, &trailer, sizeof trailer) ||
        trailer.size > size - boxed_size)
        return false;
    *object = (struct code_object){
        .address = address,
        .header = header,
        .text = address + boxed_size,
        .text_end = address + size - trailer.size,
        .end = address + size,
        .entry_count = trailer.size ? trailer.entry_count >> ENTRY_COUNT_SHIFT : 0,
        .debug_info = debug_info_among(&image->heap, words + 2),
    };
    return object->entry_count
               ? is_entry_of(&image->heap, object, object->text + trailer.first_entry)
               : object->debug_info && image->routines - address < size;
}

static bool find_object(const struct lisp_image *image, uint64_t address,
                        struct code_object *object)
{
    uint64_t words[PAGE_BYTES / LISP_WORD], end = lisp_address(address) + LISP_ALIGNMENT;
    while (end && address - MIN(address, end) < MAX_OBJECT_BYTES) {
        uint64_t page = (end - 1) / PAGE_BYTES * PAGE_BYTES;
        if (!lisp_read(&image->heap, page, words, end - page))
            return false;
        while (end > page) {
            end -= LISP_ALIGNMENT;
            if (open_object(image, end, words[(end - page) / LISP_WORD], object))
                return address >= object->text && address < object->text_end;
        }
    }
    return false;
}

/* A hash table's keys and values take turns, from index 2: each a name, and (FIRST LAST . N). */
enum { FIRST_KEY = 2, MAX_ROUTINES = 1000 };

static struct lisp_vector routine_table(const struct lisp_heap *heap,
                                        const struct code_object *object)
{
    enum { PAIRS_SLOT = 4 };
    return lisp_vector(heap, lisp_slot(heap, object->debug_info, PAIRS_SLOT));
}

static bool find_routine(const struct lisp_heap *heap, const struct code_object *object,
                         uint64_t address, struct lisp_code *code)
{
    struct lisp_vector table = routine_table(heap, object);
    lisp_object first, last, rest;
    for (uint64_t key = FIRST_KEY;
         key < 2 * (uint64_t)MAX_ROUTINES &&
         lisp_cons(heap, lisp_element(heap, table, key + 1), &first, &rest) &&
         lisp_cons(heap, rest, &last, &rest);
         key += 2) {
        code->address = object->text + first / 2;
        code->size = last / 2 + 1 - first / 2;
        if (first <= last && address - code->address < code->size &&
            last / 2 < object->end - object->text)
            return lisp_append_name(heap, lisp_element(heap, table, key), &code->name);
    }
    return false;
}

bool lisp_image_check(struct lisp_image *image)
{
    struct code_object object;
    if (!open_object(image, image->routines, lisp_word(&image->heap, image->routines), &object))
        return false;
    lisp_object name = lisp_element(&image->heap, routine_table(&image->heap, &object), FIRST_KEY);
    for (int place = 0; place < 2; place++) {
        AUTO(vec) text_buffer text = {0};
        image->heap.has_ids_in_headers = place;
        if (lisp_append_name(&image->heap, name, &text) && starts_with(text_end(&text), "SB-VM::"))
            return true;
    }
    return false;
}

/* Parts count through the bodies, and then through the error handling. */
static uint64_t start_of_part(const lisp_functions *functions, const struct code_object *object,
                              size_t part)
{
    size_t count = functions->count;
    return part < count       ? object->text + functions->items[part].start
           : part < 2 * count ? object->text + functions->items[part - count].elsewhere
                              : object->text_end;
}

/* An entry point's header is no code. */
static uint64_t skip_entry_header(const struct lisp_heap *heap, const struct code_object *object,
                                  uint64_t start)
{
    uint64_t entry = roundup(start, LISP_ALIGNMENT);
    return is_entry_of(heap, object, entry) ? entry + LISP_ALIGNMENT : start;
}

static bool find_function(const struct lisp_heap *heap, const struct code_object *object,
                          uint64_t address, struct lisp_code *code)
{
    enum { SOURCE_SLOT = 1, FILE_SLOT = 0 };
    AUTO(vec) lisp_functions functions = {0};
    if (!function_map_read(heap, object->debug_info, object->text_end - object->text, &functions) ||
        !functions.count)
        return false;
    size_t count = functions.count, first = 0;
    while (start_of_part(&functions, object, first + 1) <= address)
        first++;
    /* A function's entry point and its body are listed apart. */
    lisp_object name = functions.items[first % count].name;
    size_t end = first + 1;
    while (first % count && functions.items[first % count - 1].name == name)
        first--;
    while (end % count && functions.items[end % count].name == name)
        end++;
    code->address = skip_entry_header(heap, object, start_of_part(&functions, object, first));
    code->size = start_of_part(&functions, object, end) - code->address;
    lisp_object source = lisp_slot(heap, object->debug_info, SOURCE_SLOT);
    lisp_append_string(heap, lisp_slot(heap, source, FILE_SLOT), &code->file);
    return address >= code->address && lisp_append_name(heap, name, &code->name);
}

/* Up to SBCL 2.3, the cell that holds a function's definition ends with a jump to it. */
static bool is_definition_cell(const struct lisp_heap *heap, const uint64_t words[4])
{
    enum { JUMP_OPCODE = 0xe9 };
    AUTO(vec) text_buffer name = {0};
    return (uint8_t)words[0] == WIDETAG_FDEFN && lisp_is(words[2], LOWTAG_FUNCTION) &&
           (uint8_t)words[3] == JUMP_OPCODE && lisp_append_name(heap, words[1], &name);
}

/* Some calls pass through a few instructions that are in no code object. */
static bool find_trampoline(const struct lisp_image *image, uint64_t address,
                            struct lisp_code *code)
{
    enum { FOREIGN_CALLS_BYTES = 1 << 20 };
    uint64_t words[4], start = lisp_address(address), object = start - LISP_ALIGNMENT;
    if (!lisp_read(&image->heap, object, words, sizeof words))
        memset(words, 0, sizeof words);
    const char *name = NULL;
    if (image->foreign_calls && address - image->foreign_calls < FOREIGN_CALLS_BYTES)
        name = "(jump to a foreign function)";
    else if ((uint8_t)words[0] == WIDETAG_FUNCALLABLE_INSTANCE && words[1] == start)
        name = "(jump to a funcallable instance)";
    else if (is_definition_cell(&image->heap, words))
        name = "(jump to a named function)";
    else
        return false;
    text_append(&code->name, span_of(name));
    code->address = start;
    code->size = LISP_ALIGNMENT;
    code->is_stub = true;
    code->mark = (struct lisp_mark){object, (uint8_t)words[0]};
    return true;
}

/* The first word of the instructions holds a serial number. */
static struct lisp_mark mark_of(const struct lisp_heap *heap, const struct code_object *object)
{
    return (struct lisp_mark){object->address, lisp_word(heap, object->text)};
}

bool lisp_code_has_mark(const struct lisp_image *image, uint64_t address, struct lisp_mark mark)
{
    CLEANUP(lisp_code_free) struct lisp_code code = {0};
    struct code_object object;
    if (!find_trampoline(image, address, &code) && find_object(image, address, &object))
        code.mark = mark_of(&image->heap, &object);
    return code.mark.object == mark.object && code.mark.serial == mark.serial;
}

bool lisp_code_find(const struct lisp_image *image, uint64_t address, struct lisp_code *code)
{
    enum { GENERATION_SHIFT = 24, GENERATION_MASK = 15, PSEUDO_STATIC = 6 };
    if (find_trampoline(image, address, code))
        return true;
    struct code_object object;
    if (!find_object(image, address, &object))
        return false;
    code->mark = mark_of(&image->heap, &object);
    code->is_permanent = (object.header >> GENERATION_SHIFT & GENERATION_MASK) == PSEUDO_STATIC;
    code->is_stub = !object.entry_count;
    return (code->is_stub ? find_routine : find_function)(&image->heap, &object, address, code);
}

void lisp_code_free(struct lisp_code *code)
{
    VEC_FREE(code->name);
    VEC_FREE(code->file);
}
