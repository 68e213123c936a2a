#include "formats/object/object_code.h"

#include "formats/dwarf/rows.h"
#include "formats/object/function_bounds.h"
#include "formats/object/function_source.h"

#include <errno.h>

struct reader {
    struct placed_image image;
    struct debug_tables tables;
    struct function_rules rules;
    struct function_source source;
    struct jbi_buffer functions;
};

static int report(struct reader *reader, const struct object_code *object,
                  const struct function_bounds *bounds)
{
    struct object_function function = {.name = bounds->name,
                                       .address = bounds->start,
                                       .size = bounds->end - bounds->start,
                                       .opts.size = sizeof function.opts};
    if (function.size > UINT32_MAX)
        return 0;
    if (!function_source_fill(&reader->source, &reader->tables, &function) ||
        !function_rules_fill(&reader->rules, &function))
        return -ENOMEM;
    return object->on_function(object->context, &function);
}

/* So that a function has one name, whether it is inlined or called. */
static void name_calls_by_symbols(struct debug_tables *tables, const struct jbi_buffer *functions)
{
    for (size_t i = 0; i < ROW_COUNT(tables->copies, struct debug_copy); i++) {
        const struct debug_copy *call = &ROWS(tables->copies, struct debug_copy)[i];
        const struct function_bounds *own =
            rows_last_up_to(functions, sizeof *own, call->copy.address);
        if (own && own->start == call->copy.address && own->name &&
            dwarf_copy_fits(call->copy, own->name))
            ROWS(tables->scopes, struct dwarf_scope)[call->scope - 1].name = own->name;
    }
}

static int read_functions(struct reader *reader, const struct object_code *object)
{
    struct placed_image *image = &reader->image;
    if (object->eh_frame_size) {
        image->eh_frame = (struct jbi_table){.data = object->eh_frame,
                                             .size = object->eh_frame_size,
                                             .address = (uintptr_t)object->eh_frame};
        image->unresolved.size = 0;
    }
    if (!function_rules_index(&reader->rules, image) ||
        !debug_tables_read(&reader->tables, image) ||
        !function_bounds_find(image, &reader->tables, &reader->rules, &reader->functions))
        return -ENOMEM;
    name_calls_by_symbols(&reader->tables, &reader->functions);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < ROW_COUNT(reader->functions, struct function_bounds); i++)
        rc = report(reader, object, &ROWS(reader->functions, struct function_bounds)[i]);
    return rc;
}

int object_code_read(const struct object_code *object)
{
    struct reader reader = {0};
    int rc = placed_image_open(&reader.image, object);
    if (rc == 0)
        rc = read_functions(&reader, object);
    jbi_buffer_free(&reader.functions);
    function_source_free(&reader.source);
    function_rules_free(&reader.rules);
    debug_tables_free(&reader.tables);
    placed_image_close(&reader.image);
    return rc;
}
