#include "report/json.h"

#include <inttypes.h>

static int append_piece(const char *piece, size_t size, void *line)
{
    text_append(line, (struct span){piece, size});
    return 0;
}

static void write_value(struct json_rows *rows, json_t *value, size_t flags)
{
    rows->line.count = 0;
    json_dump_callback(must_allocate(value), append_piece, &rows->line, JSON_ENSURE_ASCII | flags);
    fwrite(rows->line.items, 1, rows->line.count, rows->stream);
    json_decref(value);
}

struct json_rows json_rows_begin(FILE *stream, json_t *header, const char *key)
{
    struct json_rows rows = {.stream = stream, .has_header = header != NULL};
    if (header) {
        fputc('{', stream);
        write_value(&rows, header, JSON_EMBED);
        fprintf(stream, ", \"%s\": ", key);
    }
    fputc('[', stream);
    return rows;
}

void json_rows_add(struct json_rows *rows, json_t *row)
{
    fputs(rows->has_rows ? ",\n" : "\n", rows->stream);
    write_value(rows, row, 0);
    rows->has_rows = true;
}

void json_rows_end(struct json_rows *rows)
{
    fprintf(rows->stream, "%s]%s\n", rows->has_rows ? "\n" : "", rows->has_header ? "}" : "");
    VEC_FREE(rows->line);
}

json_t *json_text(const char *text)
{
    if (!*text)
        return json_null();
    AUTO(free) char *valid = text_valid_utf8(text);
    return json_string_nocheck(valid);
}

json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}
