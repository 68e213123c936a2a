#include "unit.h"

#include "base/text.h"
#include "collect.h"
#include "formats/moarvm.h"

#include <ctype.h>
#include <jitbeacon/calls.h>

#define ROUTINES "INSERT INTO routines VALUES ('0','','-1',''), ('1','it''s','7','a.raku');\n"
#define TYPES                                                                                      \
    "INSERT INTO types VALUES ('2','Int',json_object('type', null,'managed_size', '40'),"          \
    "json_object());\n"
#define GCS "INSERT INTO gcs VALUES (7,1,2,4,0,1,0,3,50,9,1), (8,0,0,0,0,1,1,0,51,9,4);\n"
#define DEALLOCATIONS "INSERT INTO deallocations VALUES (9,1,2,1,2,3), (10,1,2,10,20,30);\n"
#define CALLS                                                                                      \
    "INSERT INTO calls VALUES (0,0,0,0,0,0,0,30,10,1,0,0,0,0,1), "                                 \
    "(1,0,1,1,2,8,3,20,20,14,1,2,0,5,1);\n"                                                        \
    "INSERT INTO calls VALUES (2,2,1,0,0,0,0,5,5,1,0,0,0,40,2);\n"
#define ALLOCATIONS "INSERT INTO allocations VALUES (1,2,1,2,6,5);\n"
#define PROFILE "INSERT INTO profile VALUES (99,3,1,0,0,0), (20,0,4,1,2,40), (9,0,3,0,NULL,1);\n"
#define WHOLE "BEGIN;\n" ROUTINES TYPES GCS DEALLOCATIONS CALLS ALLOCATIONS PROFILE "END;\n"

#define SEEN CLEANUP(collector_free) struct collector

/* From a copy with no NUL after it, so that a sanitizer sees a read past the end. */
static struct error *try_reading(struct span text, struct collector *seen)
{
    AUTO(free) uint8_t *copy = xmemdup(text.text, text.length);
    if (!moarvm_format.recognises(copy, text.length))
        return error_new("not recognised");
    return moarvm_format.read(&(struct source_file){"p.sql", copy, text.length}, &seen->sink);
}

static struct collector read_sql(const char *text)
{
    struct collector seen = collector_new();
    assert_null(try_reading(span_of(text), &seen));
    return seen;
}

static const struct call_name_event *name_of(const struct collector *seen, uint32_t id)
{
    return &collector_get(seen, EVENT_CALL_NAME, id - 1)->call_name;
}

static const struct call_path_event *path_of(const struct collector *seen, uint32_t id)
{
    return &collector_get(seen, EVENT_CALL_PATH, id - 1)->call_path;
}

static uint32_t tid_of(const struct collector *seen, uint32_t thread)
{
    return collector_get(seen, EVENT_THREAD, thread)->thread.tid;
}

static const struct call_counts_event *counts_at(const struct collector *seen, size_t index)
{
    return &collector_get(seen, EVENT_CALL_COUNTS, index)->call_counts;
}

static uint64_t start_of(const struct collector *seen)
{
    return collector_get(seen, EVENT_RECORDING, 0)->time_ns;
}

static uint64_t call_count(const struct collector *seen)
{
    uint64_t sum = 0;
    VEC_FOR (event, seen->events)
        for (size_t how = 0; event->kind == EVENT_CALL_COUNTS && how < CALL_HOW_COUNT; how++)
            sum += event->call_counts.entries[how];
    return sum;
}

static void assert_warns(const struct collector *seen, const char *text)
{
    assert_int_equal(collector_count_notes(seen, NOTE_WARNING, text), 1);
}

static void assert_has_calls(const struct collector *seen)
{
    const struct call_counts_event *hot = counts_at(seen, 1);
    const uint64_t entries[] = {
        [JB_INTERPRETED] = 5, [JB_SPECIALIZED] = 2, [JB_COMPILED] = 4, [JB_INLINED] = 3};
    assert_memory_equal(hot->entries, entries, sizeof entries);
    assert_true(hot->self_ns == 20000 && hot->osr_count == 1 && hot->deoptimization_count == 3);
    const struct call_path_event *path = path_of(seen, hot->path);
    assert_int_equal(name_of(seen, path->name)->line, 7);
    assert_string_equal(name_of(seen, path_of(seen, path->parent)->name)->name, "(anonymous)");
    assert_int_equal(tid_of(seen, path->thread), 1);
    assert_int_equal(tid_of(seen, path_of(seen, counts_at(seen, 2)->path)->thread), 4);
    assert_int_equal(call_count(seen), 16);
}

static void assert_has_memory(const struct collector *seen)
{
    const struct allocations_event *made = &collector_get(seen, EVENT_ALLOCATIONS, 0)->allocations;
    assert_int_equal(made->path, counts_at(seen, 1)->path);
    assert_true(made->count == 6 && made->bytes == 240 && made->avoided_count == 5);
    assert_true(made->specialized_count == 1 && made->compiled_count == 2);
    const struct event *freed = collector_get(seen, EVENT_DEALLOCATIONS, 0);
    assert_int_equal(freed->deallocations.type, made->type);
    assert_memory_equal(freed->deallocations.counts, ((uint64_t[]){11, 22, 33}), 24);
    const struct event *helper = collector_get(seen, EVENT_GC, 0);
    assert_true(helper->time_ns == start_of(seen) + 50000 && helper->gc.duration_ns == 7000);
    assert_true(helper->gc.kept_bytes == 1 && helper->gc.promoted_bytes == 2);
    assert_true(helper->gc.freed_bytes == 3 && helper->gc.old_root_count == 4);
    assert_int_equal(helper->gc.kind, JB_GC_ASSIST);
    assert_int_equal(collector_get(seen, EVENT_GC, 1)->gc.kind, JB_GC_MAJOR);
}

static void assert_is_whole(const char *text)
{
    SEEN seen = read_sql(text);
    assert_int_equal(collector_count(&seen, EVENT_NOTE), 0);
    assert_has_calls(&seen);
    assert_has_memory(&seen);
    const struct call_thread_event *second =
        &collector_get(&seen, EVENT_CALL_THREAD, 1)->call_thread;
    assert_true(second->start_ns == start_of(&seen) + 40000);
    assert_int_equal(second->end_ns - second->start_ns, 20000);
    assert_int_equal(tid_of(&seen, path_of(&seen, second->origin)->thread), 1);
    assert_int_equal(collector_count(&seen, EVENT_CALL_THREAD), 3);
}

TEST(tables_may_come_in_any_order)
{
    const char *tables[] = {ROUTINES, TYPES, GCS, DEALLOCATIONS, CALLS, ALLOCATIONS, PROFILE};
    uint64_t seed = 1;
    for (int round = 0; round < 200; round++) {
        AUTO(vec) text_buffer text = {0};
        for (size_t left = COUNT_OF(tables); left; left--) {
            size_t chosen = random_below(&seed, left);
            const char *table = tables[chosen];
            tables[chosen] = tables[left - 1];
            tables[left - 1] = table;
            text_append(&text, span_of(table));
        }
        assert_is_whole(text_end(&text));
    }
}

TEST(line_ends_comments_titles_and_case_change_nothing)
{
    const char *gaps[] = {"\r\n", "\r", "\n\n \t", " -- it's (1,2);\n", "/* ; INSERT ' */",
                          "\n#\n"};
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        AUTO(vec) text_buffer text = {0};
        text_append(&text, span_of("\xef\xbb\xbfMonday's profile\n"));
        for (const char *at = WHOLE; *at; at++) {
            if (*at == '\n' || (*at == ' ' && at[-1] == ',' && at[-2] == ')'))
                text_append(&text, span_of(gaps[i]));
            else
                VEC_PUSH(text, (char)(i % 2 ? tolower(*at) : *at));
        }
        assert_is_whole(text_end(&text));
    }
}

TEST(names_survive_each_way_of_quoting)
{
    SEEN seen =
        read_sql("INSERT INTO routines VALUES ('0','a'',''b);\xff\\','1','/o'brien/x.raku'),"
                 "(1,replace(replace('a\\rb\\n','\\r',char(13)),'\\n',char(10)),2,NULL),"
                 "(2,unistr('\\u001b\\\\'),3,''), (3,'12',4,'');"
                 "INSERT INTO types VALUES ('4','T''',json_object('typename', 'T\\');\\\\',"
                 "'managed_size', 8),json_object()), (5,'U','{\"managed_size\":24}','{}');" CALLS
                 "INSERT INTO allocations VALUES (1,4,0,0,1,0), (1,5,0,0,1,0);");
    const char *names[] = {"a','b);\xff\\", "a\rb\n", "\033\\", "12", "T'", "U"};
    for (uint32_t i = 0; i < COUNT_OF(names); i++)
        assert_string_equal(name_of(&seen, i + 1)->name, names[i]);
    assert_string_equal(name_of(&seen, 1)->file, "/o'brien/x.raku");
    assert_string_equal(name_of(&seen, 2)->file, "");
    assert_int_equal(collector_get(&seen, EVENT_ALLOCATIONS, 0)->allocations.bytes, 8);
    assert_int_equal(collector_get(&seen, EVENT_ALLOCATIONS, 1)->allocations.bytes, 24);
    assert_int_equal(collector_count(&seen, EVENT_NOTE), 0);
}

TEST(columns_are_found_by_name)
{
    SEEN seen = read_sql(
        ROUTINES
        "CREATE TABLE IF NOT EXISTS \"calls\"(entries INT, id INT, novel DECIMAL(1,2), "
        "parent_id INT, routine_id INT, FOREIGN KEY(routine_id) REFERENCES routines(id));"
        "INSERT INTO main.[calls] VALUES ('5',0,'9',NULL,1);"
        "INSERT OR IGNORE INTO calls(id,parent_id,routine_id,`entries`) VALUES (1,0,1,1e2);");
    assert_int_equal(call_count(&seen), 105);
    assert_int_equal(collector_count(&seen, EVENT_NOTE), 0);
}

TEST(an_exclusive_time_that_underflowed_counts_as_zero)
{
    SEEN seen = read_sql(ROUTINES "INSERT INTO calls VALUES (0,0,0,0,0,0,0,1,-3,1,0,0,0,0,3),"
                                  "(1,0,1,0,0,0,0,4,18446744073709548,1,0,0,0,0,3),"
                                  "(2,1,1,0,0,0,0,7,1.8446744073709552e+19,1,0,0,0,0,3),"
                                  "(3,2,1,0,0,0,0,9,9,1,0,0,0,0,3);");
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(counts_at(&seen, i)->self_ns, i < 3 ? 0 : 9000);
    assert_warns(&seen, "underflowed in MoarVM, and count as 0: 3");
}

TEST(a_call_may_precede_its_caller_or_have_lost_it)
{
    SEEN seen = read_sql(ROUTINES PROFILE "INSERT INTO calls VALUES "
                                          "(9000000000,3,1,0,0,0,0,1,1,1,0,0,0,0,0),"
                                          "(9000000001,9000000000,1,0,0,0,0,1,1,1,0,0,0,0,0),"
                                          "(3,2,1,0,0,0,0,1,1,1,0,0,0,0,0),"
                                          "(9000000003,77,8,0,0,0,0,1,1,1,0,0,0,0,0);" CALLS);
    assert_int_equal(call_count(&seen), 20);
    for (size_t i = 3; i < 6; i++)
        assert_int_equal(path_of(&seen, counts_at(&seen, i)->path)->parent,
                         counts_at(&seen, i - 1)->path);
    const struct call_path_event *orphan = path_of(&seen, counts_at(&seen, 6)->path);
    assert_true(orphan->parent == NO_ID && tid_of(&seen, orphan->thread) == 4);
    assert_string_equal(name_of(&seen, orphan->name)->name, "[routine 8]");
    assert_warns(&seen, "callers are missing: 1");
}

TEST(a_bad_row_costs_only_itself)
{
    SEEN seen = read_sql(ROUTINES CALLS
                         "INSERT INTO calls VALUES (3,2,1), (4,2,1,0,0,0,0,1,x,50,0,0,0,0,4), "
                         "(5,2,1,0,0,0,0,1,1,100,0,0,0,0,5), (6,2,1,0\n" PROFILE
                         "UPDATE calls SET entries = 0;\n");
    assert_int_equal(call_count(&seen), 116);
    assert_int_equal(collector_count(&seen, EVENT_THREAD), 3);
    assert_warns(&seen, "skipped 4 unreadable");
}

TEST(a_cut_file_keeps_its_whole_rows_and_says_so)
{
    const char *whole = WHOLE;
    const char *row_ends[] = {strstr(whole, "0,0,1), ") + 6, strstr(whole, "5,1);") + 4,
                              strstr(whole, "40,2);") + 5};
    for (const char *end = row_ends[0]; end < strstr(whole, "END;") + 3; end++) {
        SEEN seen = collector_new();
        assert_null(try_reading(span_between(whole, end), &seen));
        assert_int_equal(call_count(&seen), end < row_ends[1] ? 1 : 15 + (end >= row_ends[2]));
        assert_warns(&seen, "cut short");
        assert_int_equal(collector_count(&seen, EVENT_NOTE), 1);
    }
}

TEST(a_second_profile_in_the_file_is_not_mixed_in)
{
#define CREATE "CREATE TABLE routines(id INT, name TEXT, line INT, file TEXT);"
    SEEN seen = read_sql(CREATE WHOLE CREATE WHOLE);
    assert_has_calls(&seen);
    assert_warns(&seen, "second profile");
}

TEST(other_sql_is_not_taken_for_a_profile)
{
    const char *others[] = {
        "CREATE TABLE profile(id INT, name TEXT); INSERT INTO profile VALUES (1,'Ada');",
        "CREATE TABLE users(id INT); INSERT INTO calls VALUES (1,2);",
        "[{\"name\": 1, \"file\": 2, \"line\": 3}]",
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_false(moarvm_format.recognises((const uint8_t *)others[i], strlen(others[i])));
}

TEST(whatever_the_damage_events_refer_to_what_is_defined)
{
    static const char alphabet[] = "0123456789(),;'\"\\-/*e \n";
    uint64_t seed = 1, calls = 0;
    for (int round = 0; round < 5000; round++) {
        char text[] = WHOLE;
        for (int i = 0; i < 4; i++)
            text[random_below(&seed, sizeof text)] = alphabet[random_below(&seed, sizeof alphabet)];
        SEEN seen = collector_new();
        error_free(try_reading((struct span){text, sizeof text - random_below(&seed, 300)}, &seen));
        calls += collector_count(&seen, EVENT_CALL_COUNTS);
        VEC_FOR (event, seen.events) {
            if (event->kind == EVENT_CALL_COUNTS)
                name_of(&seen, path_of(&seen, event->call_counts.path)->name);
            if (event->kind == EVENT_CALL_PATH)
                tid_of(&seen, event->call_path.thread);
            if (event->kind == EVENT_ALLOCATIONS)
                assert_int_equal(name_of(&seen, event->allocations.type)->kind, CALL_NAME_TYPE);
        }
    }
    assert_true(calls > 5000);
}

TEST_MAIN(cmocka_unit_test(tables_may_come_in_any_order),
          cmocka_unit_test(line_ends_comments_titles_and_case_change_nothing),
          cmocka_unit_test(names_survive_each_way_of_quoting),
          cmocka_unit_test(columns_are_found_by_name),
          cmocka_unit_test(an_exclusive_time_that_underflowed_counts_as_zero),
          cmocka_unit_test(a_call_may_precede_its_caller_or_have_lost_it),
          cmocka_unit_test(a_bad_row_costs_only_itself),
          cmocka_unit_test(a_cut_file_keeps_its_whole_rows_and_says_so),
          cmocka_unit_test(a_second_profile_in_the_file_is_not_mixed_in),
          cmocka_unit_test(other_sql_is_not_taken_for_a_profile),
          cmocka_unit_test(whatever_the_damage_events_refer_to_what_is_defined))
