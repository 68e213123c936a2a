#include "formats/moarvm/tables.h"

#include "base/progress.h"

enum { BYTES_TO_JUDGE = 64 << 10, LEAST_TELLING_COLUMNS = 4 };

static const struct schema {
    const char *name;
    const char *columns[MOAR_MAX_COLUMNS]; /* As in union moar_row. */
    uint32_t text_columns;                 /* A bit for each. */
} schemas[MOAR_TABLE_COUNT] = {
    [MOAR_ROUTINES] = {"routines", {"id", "name", "line", "file"}, 1U << 1 | 1U << 3},
    [MOAR_TYPES] = {"types", {"id", "name", "extra_info", "type_links"}, 1U << 1 | 3U << 2},
    [MOAR_PROFILE] = {"profile",
                      {"total_time", "spesh_time", "thread_id", "parent_thread_id", "root_node",
                       "first_entry_time"},
                      0},
    [MOAR_GCS] = {"gcs",
                  {"time", "retained_bytes", "promoted_bytes", "gen2_roots", "stolen_gen2_roots",
                   "full", "responsible", "cleared_bytes", "start_time", "sequence_num",
                   "thread_id"},
                  0},
    [MOAR_DEALLOCATIONS] = {"deallocations",
                            {"gc_seq_num", "gc_thread_id", "type_id", "nursery_fresh",
                             "nursery_seen", "gen2"},
                            0},
    [MOAR_CALLS] = {"calls",
                    {"id", "parent_id", "routine_id", "osr", "spesh_entries", "jit_entries",
                     "inlined_entries", "inclusive_time", "exclusive_time", "entries", "deopt_one",
                     "deopt_all", "rec_depth", "first_entry_time", "highest_child_id"},
                    0},
    [MOAR_ALLOCATIONS] = {"allocations",
                          {"call_id", "type_id", "spesh", "jit", "count", "replaced"},
                          0},
};

static void note_skipped(struct moar_script *script, const char *at)
{
    size_t offset = (size_t)(at - script->text.text);
    if (!script->skipped_count++ || offset < script->first_skipped_offset)
        script->first_skipped_offset = offset;
}

/* MOAR_TABLE_COUNT if it is none of the seven. */
static enum moar_table take_table_name(struct sql *sql)
{
    struct span name = sql_take_name(sql);
    if (sql_take(sql, '.'))
        name = sql_take_name(sql);
    enum moar_table table = 0;
    while (table < MOAR_TABLE_COUNT && !sql_name_is(name, schemas[table].name))
        table++;
    return table;
}

static struct moar_layout usual_layout(enum moar_table table)
{
    struct moar_layout layout = {.is_usual = true};
    for (uint8_t i = 0; schemas[table].columns[i]; i++)
        layout.places[layout.count++] = i;
    layout.known_count = layout.count;
    return layout;
}

static bool is_constraint(struct span name)
{
    return sql_name_is(name, "PRIMARY") || sql_name_is(name, "FOREIGN") ||
           sql_name_is(name, "UNIQUE") || sql_name_is(name, "CHECK") ||
           sql_name_is(name, "CONSTRAINT");
}

/* The list of CREATE TABLE or of INSERT, after its '('. */
static bool take_layout(struct sql *sql, enum moar_table table, struct moar_layout *layout)
{
    const char *const *columns = schemas[table].columns;
    *layout = (struct moar_layout){.is_usual = true};
    do {
        struct span name = sql_take_name(sql);
        sql_skip_item(sql);
        if (is_constraint(name))
            continue;
        if (layout->count == MOAR_MAX_COLUMNS)
            return false;
        uint8_t place = 0;
        while (columns[place] && !sql_name_is(name, columns[place]))
            place++;
        layout->is_usual &= columns[place] && place == layout->count;
        layout->known_count += columns[place] != NULL;
        layout->places[layout->count++] = columns[place] ? place : MOAR_MAX_COLUMNS;
    } while (sql_take(sql, ','));
    layout->is_usual = layout->is_usual && !columns[layout->count];
    return sql_take(sql, ')');
}

static bool take_row(struct sql *sql, const struct schema *schema, const struct moar_layout *layout,
                     union moar_row *row)
{
    if (sql_take_row(sql, row->columns, layout->count) != layout->count)
        return false;
    if (!layout->is_usual) {
        union moar_row given = *row;
        for (size_t i = 0; i < MOAR_MAX_COLUMNS; i++)
            row->columns[i] = (struct sql_value){SQL_NULL, span_of("")};
        for (size_t i = 0; i < layout->count; i++)
            if (layout->places[i] < MOAR_MAX_COLUMNS)
                row->columns[layout->places[i]] = given.columns[i];
    }
    uint32_t texts = 0;
    for (size_t i = 0; schema->columns[i]; i++)
        texts |= (uint32_t)(row->columns[i].number == SQL_TEXT) << i;
    return !(texts & ~schema->text_columns);
}

/* Up to the end of the statement. */
static void read_rows(struct moar_script *script, struct sql *sql, enum moar_table table,
                      const struct moar_layout *layout)
{
    const char *file_end = script->text.text + script->text.length;
    union moar_row row;
    for (bool has_more = true; has_more; sql_release_pages(sql)) {
        const char *start = sql->at;
        progress_at((size_t)(start - script->text.text), script->text.length);
        if (take_row(sql, &schemas[table], layout, &row)) {
            script->has_sure_sign |= layout->is_usual;
            if (script->take_row)
                script->take_row(script, table, &row);
            if (sql_take(sql, ','))
                continue;
            if (sql_is_at_statement_end(sql))
                return;
            start = sql->at;
        }
        has_more = sql_find_next_row(sql);
        /* That the file is cut short is said apart. */
        if (sql->at != file_end)
            note_skipped(script, start);
    }
}

struct insert {
    enum moar_table table;
    struct moar_layout layout;
};

/* From after INSERT to the first row. The table is MOAR_TABLE_COUNT if it is someone else's. */
static bool take_insert(const struct moar_script *script, struct sql *sql, struct insert *insert)
{
    if (sql_take_keyword(sql, "OR"))
        sql_take_name(sql);
    if (!sql_take_keyword(sql, "INTO"))
        return false;
    insert->table = take_table_name(sql);
    if (insert->table == MOAR_TABLE_COUNT)
        return true;
    insert->layout = script->layouts[insert->table];
    return (!sql_take(sql, '(') || take_layout(sql, insert->table, &insert->layout)) &&
           sql_take_keyword(sql, "VALUES") && insert->layout.count;
}

/* `previous_end` is that of the statement before. */
static void postpone(struct moar_script *script, enum moar_table table, struct span statement,
                     const char *previous_end)
{
    struct moar_stretch *last =
        script->postponed.count ? &script->postponed.items[script->postponed.count - 1] : NULL;
    if (last && last->table == table && last->text.text + last->text.length == previous_end)
        last->text = span_between(last->text.text, statement.text + statement.length);
    else
        VEC_PUSH(script->postponed, (struct moar_stretch){table, statement});
}

struct survey {
    struct moar_script *script;
    struct sql sql;
    const char *start, *previous_end; /* Of this statement, and of the one before. */
    bool is_in_transaction, is_in_statement;
};

static bool survey_insert(struct survey *survey)
{
    struct sql *sql = &survey->sql;
    struct insert insert;
    if (!take_insert(survey->script, sql, &insert))
        return false;
    if (insert.table == MOAR_TABLE_COUNT) {
        sql_skip_statement(sql);
    } else if (insert.table < MOAR_CALLS || !survey->script->take_row) {
        read_rows(survey->script, sql, insert.table, &insert.layout);
    } else {
        sql_skip_numbers(sql);
        postpone(survey->script, insert.table, span_between(survey->start, sql->at),
                 survey->previous_end);
    }
    return true;
}

static void survey_create(struct survey *survey)
{
    struct moar_script *script = survey->script;
    struct sql *sql = &survey->sql;
    enum moar_table table = MOAR_TABLE_COUNT;
    struct moar_layout layout;
    if (sql_take_keyword(sql, "TABLE")) {
        if (sql_take_keyword(sql, "IF") && sql_take_keyword(sql, "NOT"))
            sql_take_keyword(sql, "EXISTS");
        table = take_table_name(sql);
    }
    if (table < MOAR_TABLE_COUNT && sql_take(sql, '(') && take_layout(sql, table, &layout)) {
        if (script->is_created[table]) {
            script->second_profile_offset = (size_t)(survey->start - script->text.text);
            return;
        }
        script->is_created[table] = true;
        script->layouts[table] = layout;
        script->has_sure_sign |= layout.known_count >= LEAST_TELLING_COLUMNS;
    }
    sql_skip_statement(sql);
}

/* Returns false if no statement that we know starts here. */
static bool survey_statement(struct survey *survey)
{
    struct sql *sql = &survey->sql;
    struct span verb = sql_take_name(sql);
    if (sql_name_is(verb, "INSERT"))
        return survey_insert(survey);
    if (sql_name_is(verb, "CREATE")) {
        survey_create(survey);
        return true;
    }
    bool begins = sql_name_is(verb, "BEGIN");
    if (begins || sql_name_is(verb, "END") || sql_name_is(verb, "COMMIT")) {
        survey->is_in_transaction = survey->is_in_statement = begins;
        sql_take_keyword(sql, "TRANSACTION");
        return true;
    }
    if (!sql_name_is(verb, "PRAGMA") && !sql_name_is(verb, "DROP") && !sql_name_is(verb, "ANALYZE"))
        return false;
    sql_skip_statement(sql);
    return true;
}

void moar_script_survey(struct moar_script *script)
{
    struct survey survey = {.script = script, .sql = sql_over(script->text)};
    struct sql *sql = &survey.sql;
    for (enum moar_table table = 0; table < MOAR_TABLE_COUNT; table++)
        script->layouts[table] = usual_layout(table);
    while (!script->second_profile_offset && !sql_is_at_end(sql)) {
        survey.is_in_statement = !sql_take(sql, ';');
        if (!survey.is_in_statement)
            continue;
        survey.start = sql->at;
        if (!survey_statement(&survey)) {
            sql_skip_line(sql);
            /* A title is no damage. */
            if (script->has_sure_sign && sql->at < sql->end)
                note_skipped(script, survey.start);
            survey.is_in_statement = survey.is_in_transaction;
        }
        survey.previous_end = sql->at;
        sql_release_pages(sql);
    }
    script->is_cut_short =
        !script->second_profile_offset && (survey.is_in_transaction || survey.is_in_statement);
}

void moar_script_read(struct moar_script *script, enum moar_table table)
{
    struct sql sql = sql_over(script->text);
    VEC_FOR (stretch, script->postponed) {
        if (stretch->table != table)
            continue;
        sql.at = stretch->text.text;
        sql.end = sql.at + stretch->text.length;
        struct insert insert = {0};
        while (sql_take_keyword(&sql, "INSERT") && take_insert(script, &sql, &insert) &&
               insert.table == table) {
            read_rows(script, &sql, table, &insert.layout);
            while (sql_take(&sql, ';'))
                continue;
        }
    }
}

void moar_script_free(struct moar_script *script)
{
    VEC_FREE(script->postponed);
}

bool moar_script_is_recognised(struct span text)
{
    CLEANUP(moar_script_free)
    struct moar_script script = {.text = {text.text, MIN(text.length, (size_t)BYTES_TO_JUDGE)}};
    moar_script_survey(&script);
    return script.has_sure_sign;
}
