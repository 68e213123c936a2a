/* Naming what an instruction calls, jumps to or points at. */
#include "base/span.h"
#include "formats/demangle.h"
#include "model/code_map.h"
#include "report/annotate/listing.h"

#include <inttypes.h>

/* Below this, a number is far more often a number than an address. */
enum { LOWEST_ADDRESS = 1 << 20 };

struct target_namer {
    struct annotator *annotator;
    struct listing *listing;
    const struct body *body;
    const struct code_image *image;
    uint64_t time_ns;
};

static const char *label(struct target_namer *namer, const char *name, uint64_t offset)
{
    AUTO(free) char *text = offset ? xformat("%s+0x%" PRIx64, name, offset) : xstrdup(name);
    return arena_string(&namer->listing->storage, text, strlen(text));
}

static const char *symbol_label(struct target_namer *namer, const char *symbol, uint64_t offset)
{
    AUTO(free) char *name = demangle_symbol(symbol);
    return label(namer, name ? name : symbol, offset);
}

static const char *name_in_module(struct target_namer *namer, uint32_t module, uint64_t address,
                                  bool is_target)
{
    struct profile *profile = namer->annotator->profile;
    uint32_t native = profile_find_native(profile, module, address);
    const struct code *code = native == NO_ID ? NULL : &profile->natives.items[native].code;
    if (code && *code->name)
        return is_target || address == code->address
                   ? symbol_label(namer, code->name, address - code->address)
                   : NULL;
    struct elf_file *elf = module_file_of(&namer->annotator->files, module)->elf;
    struct native_symbol symbol;
    if (elf && elf_file_find_symbol(elf, address, &symbol) &&
        (is_target || address == symbol.address))
        return symbol_label(namer, symbol.name, address - symbol.address);
    return is_target ? label(namer, file_name_of(profile->modules.items[module].path), address)
                     : NULL;
}

static const char *body_label(struct target_namer *namer, const struct code_place *place)
{
    struct bodies *bodies = &namer->annotator->bodies;
    const char *name = body_function(bodies, place->code)->name;
    const char *text = label(namer, name, place->offset);
    if (place->code == namer->listing->id ||
        name != body_function(bodies, namer->listing->id)->name)
        return text;
    AUTO(free) char *namesake = xformat("%s (body %u)", text, place->code);
    return label(namer, namesake, 0);
}

/* A JIT announces the functions of a batch one by one, so a callee can come after its caller. */
static struct code_place find_place(const struct target_namer *namer, uint64_t address)
{
    const struct code_map *map = namer->annotator->profile->code_map;
    struct code_place place = code_map_find(map, namer->body->process, address, namer->time_ns);
    if ((place.code != NO_ID && (!place.offset || namer->body->total)) ||
        place.until_ns >= body_end_ns(&namer->annotator->bodies, namer->listing->id))
        return place;
    struct code_place next = code_map_find(map, namer->body->process, address, place.until_ns);
    return next.code != NO_ID && !next.offset ? next : place;
}

static const char *name_address(struct target_namer *namer, uint64_t address, bool is_target)
{
    struct profile *profile = namer->annotator->profile;
    if (namer->body->kind == BODY_NATIVE)
        return name_in_module(namer, namer->body->module, address, is_target);
    struct code_place place = find_place(namer, address);
    if (place.code != NO_ID && (is_target || !place.offset)) {
        return body_label(namer, &place);
    }
    if (place.code != NO_ID || place.module == NO_ID ||
        profile->modules.items[place.module].kind == MODULE_MEMORY)
        return NULL;
    return name_in_module(namer, place.module, place.offset, is_target);
}

static const char *name_slot(struct target_namer *namer, uint64_t slot, bool is_target)
{
    const struct code_image *image = namer->image;
    if (namer->body->kind == BODY_NATIVE) {
        const char *import = module_file_import_at(
            module_file_of(&namer->annotator->files, namer->body->module), slot);
        return import ? symbol_label(namer, import, 0) : NULL;
    }
    uint64_t offset = slot - image->address, address;
    if (image->size < sizeof address || offset > image->size - sizeof address ||
        (image->is_unknown && memchr(image->is_unknown + offset, true, sizeof address)))
        return NULL;
    memcpy(&address, image->bytes + offset, sizeof address);
    return name_address(namer, address, is_target);
}

static const char *name_reference(struct target_namer *namer, const struct decoded *decoded)
{
    bool is_inside = decoded->reference - namer->image->address < namer->image->size;
    switch (decoded->kind) {
    case REFERS_TO_TARGET:
        if (is_inside && (decoded->flow != FLOW_CALL || namer->body->kind == BODY_REGION))
            return NULL;
        return name_address(namer, decoded->reference, true);
    case REFERS_TO_SLOT:
    case REFERS_TO_DATA:
        return name_slot(namer, decoded->reference, decoded->kind == REFERS_TO_SLOT);
    case REFERS_TO_ADDRESS:
        if (is_inside || (decoded->is_immediate && decoded->reference < LOWEST_ADDRESS))
            return NULL;
        return name_address(namer, decoded->reference, false);
    default:
        return NULL;
    }
}

void listing_name_targets(struct annotator *annotator, struct listing *listing,
                          const struct code_image *image, row_list *rows)
{
    struct target_namer namer = {annotator, listing, &annotator->bodies.all.items[listing->id],
                                 image, listing->shown.time_ns};
    if (namer.body->kind == BODY_GENERATED) {
        uint64_t loaded_ns = annotator->profile->codes.items[listing->id].time_ns;
        uint64_t last_ns = body_end_ns(&annotator->bodies, listing->id) - 1;
        namer.time_ns = MAX(loaded_ns, image == &listing->before ? 0 : MIN(namer.time_ns, last_ns));
    }
    VEC_FOR (row, *rows)
        row->target = name_reference(&namer, &row->decoded);
}
