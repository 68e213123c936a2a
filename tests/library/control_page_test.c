#include "failing.h"
#include "knobs_support.h"

#include <pthread.h>
#include <sys/stat.h>

enum { CLIENTS = 4, REQUESTS_EACH = 200, NOTHING_FAILED = 77 };

static struct client client;
static const struct jbi_slot *watched;
static int hook_calls;

static int refuse_seven(int64_t knob, double value, void *context)
{
    (void)knob, (void)context;
    CHECK(!watched || watched->state == JBI_SLOT_RUNNING);
    hook_calls++;
    return value == 7 ? -ERANGE : 0;
}

static void declare_and_connect(void)
{
    CHECK(jb_knob_declare(KNOB(.name = "n", .max = 99, .on_change = refuse_seven)) == 1);
    client = connect_to_self();
    CHECK(client.page->magic == JBI_CONTROL_MAGIC && !*jb_requests);
}

static int result_of(enum jbi_request_kind kind, const char *text, double value)
{
    watched = submit(client, kind, text, value);
    CHECK(*jb_requests && watched->state == JBI_SLOT_WAITING && jb_poll_wait(0) == 1);
    CHECK(jb_poll() == 1 && !*jb_requests && watched->state == JBI_SLOT_DONE);
    return watched->result;
}

static int shown_status(const char *name)
{
    const struct jbi_shown_switch *row = client.page->shown.switches;
    while (*row->name && strcmp(row->name, name) != 0)
        row++;
    return *row->name ? row->status : -ENOENT;
}

CHILD_TEST(the_page_comes_with_the_first_poll_and_is_the_owners_alone)
{
    CHECK(jb_code_load("f", at(0x1000), 16, NULL) > 0 && open_own_page() < 0);
    CHECK(jb_poll() == 0 && !*jb_requests && jb_poll_wait(1000) == 0);
    struct stat status;
    client = connect_to_self();
    CHECK(fstat(client.fd, &status) == 0 && (status.st_mode & 0777) == 0600);
    CHECK(ftruncate(client.fd, 0) < 0);
}

CHILD_TEST(a_request_has_its_result_once_it_has_taken_effect)
{
    declare_and_connect();
    CHECK(result_of(JBI_REQUEST_SET, "n", 5) == 0 && jb_knob_get(1) == 5);
    CHECK(client.page->shown.knobs[0].value == 5);
    CHECK(result_of(JBI_REQUEST_SET, "n", 7) == -ERANGE && watched->is_from_hook);
    CHECK(result_of(JBI_REQUEST_BAR, "f", 0) == 0 && !jb_may_compile("f", NULL, 0));
    CHECK(result_of(JBI_REQUEST_ALLOW, "f", 0) == 0 && jb_may_compile("f", NULL, 0));
    CHECK(shown_status("gdb") == 0 && shown_status("calls") == 0 && shown_status("stats") == 1);
    CHECK(result_of(JBI_REQUEST_ENABLE, "gdb", 0) == 0 && shown_status("gdb") == 1);
    CHECK(result_of(JBI_REQUEST_DISABLE, "gdb", 0) == 0 && shown_status("gdb") == 0);
}

CHILD_TEST(nothing_on_the_page_is_trusted)
{
    static char unended[JBI_REQUEST_TEXT_BYTES + 1];
    memset(unended, 'x', JBI_REQUEST_TEXT_BYTES);
    declare_and_connect();
    memset(&client.page->shown, 0x7f, sizeof client.page->shown);
    CHECK(result_of(JBI_REQUEST_SET, "n", 100) == -ERANGE && !watched->is_from_hook);
    CHECK(result_of(JBI_REQUEST_SET, "n", 0.5) == -EINVAL);
    CHECK(result_of(JBI_REQUEST_SET, "m", 1) == -ENOENT);
    CHECK(result_of(JBI_REQUEST_BAR, unended, 0) == -E2BIG);
    CHECK(result_of(JBI_REQUEST_ENABLE, "nothing", 0) == -EINVAL);
    CHECK(result_of(0, "n", 1) == -ENOSYS && jb_knob_get(1) == 0 && !hook_calls);
}

CHILD_TEST(a_client_that_goes_away_leaves_its_slot_and_requests_keep_their_order)
{
    declare_and_connect();
    struct client dying = connect_to_self();
    CHECK(jbi_control_claim(dying.page, dying.fd) == &dying.page->slots[0]);
    for (int i = 1; i < JBI_SLOT_COUNT; i++)
        submit(client, JBI_REQUEST_SET, "n", 1);
    CHECK(!jbi_control_claim(client.page, client.fd));
    CHECK(munmap(dying.page, sizeof *dying.page) == 0 && close(dying.fd) == 0);
    CHECK(submit(client, JBI_REQUEST_SET, "n", 2) == &client.page->slots[0]);
    CHECK(jb_poll() == JBI_SLOT_COUNT && jb_knob_get(1) == 2);
}

static void *make_requests(void *own)
{
    for (int i = 0; i < REQUESTS_EACH; i++) {
        const struct jbi_slot *slot =
            submit(*(struct client *)own, JBI_REQUEST_SET, "n", i % 2 ? 7 : 8);
        for (uint32_t state;
             (state = __atomic_load_n(&slot->state, __ATOMIC_ACQUIRE)) != JBI_SLOT_DONE;)
            jbi_futex_wait(&slot->state, state, UINT64_MAX);
        CHECK(slot->result == (i % 2 ? -ERANGE : 0));
    }
    return NULL;
}

static void *serve_for_ever(void *unused)
{
    while (jb_poll_wait(UINT64_MAX) == 1)
        jb_poll();
    return unused;
}

CHILD_TEST(each_of_many_clients_gets_its_own_answers)
{
    declare_and_connect();
    pthread_t threads[CLIENTS], server;
    struct client clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        clients[i] = connect_to_self();
        CHECK(pthread_create(&server, NULL, serve_for_ever, NULL) == 0);
        CHECK(pthread_create(&threads[i], NULL, make_requests, &clients[i]) == 0);
    }
    for (int i = 0; i < CLIENTS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    CHECK(hook_calls == CLIENTS * REQUESTS_EACH);
}

static const uint32_t *parents_word;

static void steer_the_child(void)
{
    CHECK(close(client.fd) == 0);
    client = connect_to_self();
    CHECK(client.page->pid == (uint32_t)getpid());
    CHECK(client.page->shown.knobs[0].value == 4 && client.page->shown.rule_count == 1);
    CHECK(jb_requests == parents_word && !*jb_requests);
    CHECK(result_of(JBI_REQUEST_SET, "n", 6) == 0 && jb_knob_get(1) == 6);
}

CHILD_TEST(a_forked_child_has_its_own_page_at_the_same_address)
{
    declare_and_connect();
    CHECK(jb_knob_set(1, 4) == 0 && jb_bar("f") == 0);
    parents_word = jb_requests;
    submit(client, JBI_REQUEST_SET, "n", 5);
    CHECK(run_in_child(steer_the_child) == 0 && client.page->shown.knobs[0].value == 4);
    CHECK(jb_poll() == 1 && jb_knob_get(1) == 5);
}

static bool has_worked(int64_t rc)
{
    CHECK(errno == EDOM && (rc >= 0 || (rc == -ENOMEM && has_failed)));
    return rc >= 0;
}

static void steer_while_allocations_fail(void)
{
    is_armed = true;
    errno = EDOM;
    bool is_declared = has_worked(jb_knob_declare(KNOB(.name = "n", .max = 9)));
    CHECK(jb_knob_set(1, 2) == (is_declared ? 0 : -ENOENT) && jb_poll() == 0);
    bool is_barred = has_worked(jb_bar("f"));
    CHECK(jb_may_compile("f", NULL, 0) == !is_barred);
    is_armed = false;
    CHECK(jb_knob_declare(KNOB(.name = "m")) == 1 + is_declared && !*jb_requests);
    _exit(has_failed ? 0 : NOTHING_FAILED);
}

TEST(a_failed_allocation_gives_an_error_and_changes_nothing)
{
    for (int is_for_good = 0; is_for_good < 2; is_for_good++) {
        keeps_failing = is_for_good;
        int status = 0;
        for (allocations_left = 0; (status = run_in_child(steer_while_allocations_fail)) == 0;)
            allocations_left++;
        assert_int_equal(status, NOTHING_FAILED);
        assert_true(allocations_left >= 4);
    }
}

TEST_MAIN(cmocka_unit_test(the_page_comes_with_the_first_poll_and_is_the_owners_alone),
          cmocka_unit_test(a_request_has_its_result_once_it_has_taken_effect),
          cmocka_unit_test(nothing_on_the_page_is_trusted),
          cmocka_unit_test(a_client_that_goes_away_leaves_its_slot_and_requests_keep_their_order),
          cmocka_unit_test(each_of_many_clients_gets_its_own_answers),
          cmocka_unit_test(a_forked_child_has_its_own_page_at_the_same_address),
          cmocka_unit_test(a_failed_allocation_gives_an_error_and_changes_nothing))
