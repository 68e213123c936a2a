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
