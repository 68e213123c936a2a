#include "cli/serve/server.h"

#include "base/clock.h"
#include "cli/messages.h"
#include "model/sampled_code.h"
#include "record/slices/orders.h"
#include "report/export/export.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <pthread.h>
#include <sys/mman.h>

/* It brings GnuTLS and six more libraries, so it is loaded only when it is needed. */
#define LIBRARY "libmicrohttpd.so.12"

#define PROFILE_PATH "/debug/pprof/profile"

enum {
    DEFAULT_SECONDS = 30,
    MAX_SECONDS = 300,
    MAX_SCRAPES = 8,
    MAX_CONNECTIONS = 64,
    IDLE_SECONDS = 10,
    CONNECTION_BYTES = 16 << 10, /* A request's head must fit. */
    PARTING_SECONDS = 5,
};

#define FOR_EACH_CALL(DO)                                                                          \
    DO(MHD_start_daemon)                                                                           \
    DO(MHD_stop_daemon)                                                                            \
    DO(MHD_lookup_connection_value)                                                                \
    DO(MHD_get_connection_info)                                                                    \
    DO(MHD_create_response_from_buffer)                                                            \
    DO(MHD_add_response_header) DO(MHD_queue_response) DO(MHD_destroy_response)
#define DECLARE(name) __typeof__(name) *(name);
#define BIND(name) &&(*(void **)&server->name = dlsym(library, #name))

struct server {
    FOR_EACH_CALL(DECLARE)
    struct listen_address address;
    struct listener listener;
    struct MHD_Daemon *daemon;
    struct orders *orders;
    pthread_mutex_t converting; /* One profile at a time is in memory. */
    pthread_mutex_t lock;
    pthread_cond_t has_fewer_scrapes;
    unsigned scrape_count; /* From the request until the answer is out. */
};

struct answer {
    unsigned status;
    char *body;
    size_t size; /* Of a profile; 0 for text. */
};

PRINTF_LIKE(2) static struct answer in_words(unsigned status, const char *format, ...)
{
    struct answer answer = {.status = status};
    FORMAT_ARGUMENTS(answer.body, format);
    return answer;
}

static struct error *write_pprof(int fd, FILE *out)
{
    AUTO(free) char *path = xformat("/proc/self/fd/%d", fd);
    AUTO(profile_close) struct profile *profile = NULL;
    AUTO(selection_free) struct selection *selection = NULL;
    TRY(profile_open_sampled_code(path, &profile));
    struct export_options options = {.warn = message_print, .profile = profile};
    TRY(selection_of_samples(profile, &options.filter, &selection));
    return export_pprof(selection, &options, out);
}

static struct answer convert(struct server *server, int fd)
{
    struct answer answer = {.status = MHD_HTTP_OK};
    FILE *out = must_allocate(open_memstream(&answer.body, &answer.size));
    pthread_mutex_lock(&server->converting);
    AUTO(error_free) struct error *error = write_pprof(fd, out);
    malloc_trim(0);
    pthread_mutex_unlock(&server->converting);
    if (fclose(out) != 0 && !error)
        error = error_os(errno, "cannot make the profile");
    if (!error)
        return answer;
    free(answer.body);
    AUTO(free) char *why = error_message(error);
    return in_words(MHD_HTTP_INTERNAL_SERVER_ERROR, "%s\n", why);
}

static struct answer scrape(struct server *server, struct MHD_Connection *connection,
                            unsigned long seconds)
{
    AUTO(close) int fd = memfd_create("jitbeacon-scrape", MFD_CLOEXEC);
    int client_fd =
        server->MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    switch (fd < 0 ? ORDER_FAILED
                   : orders_place(server->orders, seconds * NS_PER_S, fd, client_fd)) {
    case ORDER_FILLED:
        return convert(server, fd);
    case ORDER_CANCELLED:
        return in_words(MHD_HTTP_BAD_REQUEST, "the connection was closed before the time was up\n");
    case ORDER_TOO_LATE:
        return in_words(MHD_HTTP_SERVICE_UNAVAILABLE, "the recording has ended\n");
    default:
        return in_words(MHD_HTTP_SERVICE_UNAVAILABLE,
                        "the recorder is short of memory or descriptors\n");
    }
}

static bool admit_scrape(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    bool has_room = server->scrape_count < MAX_SCRAPES;
    server->scrape_count += has_room;
    pthread_mutex_unlock(&server->lock);
    return has_room;
}

/* A request's state is NULL at first, then its connection, and the server once it is a scrape. */
static void on_completion(void *context, struct MHD_Connection *connection, void **state,
                          enum MHD_RequestTerminationCode why)
{
    (void)connection, (void)why;
    struct server *server = context;
    if (*state != server)
        return;
    pthread_mutex_lock(&server->lock);
    server->scrape_count--;
    pthread_cond_signal(&server->has_fewer_scrapes);
    pthread_mutex_unlock(&server->lock);
}

static struct answer answer_profile(struct server *server, struct MHD_Connection *connection,
                                    bool is_head, void **state)
{
    const char *text =
        server->MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, "seconds");
    unsigned long seconds = text ? strtoul(text, NULL, 10) : 0;
    if (text && (text[strspn(text, "0123456789")] || seconds > MAX_SECONDS))
        return in_words(MHD_HTTP_BAD_REQUEST, "seconds must be a whole number from 1 to %d\n",
                        MAX_SECONDS);
    if (is_head)
        return in_words(MHD_HTTP_OK, "%s", "");
    if (!admit_scrape(server))
        return in_words(MHD_HTTP_SERVICE_UNAVAILABLE,
                        "%d profiles are being taken; try again later\n", MAX_SCRAPES);
    *state = server;
    return scrape(server, connection, seconds ? seconds : DEFAULT_SECONDS);
}

static struct answer answer_request(struct server *server, struct MHD_Connection *connection,
                                    const char *path, bool is_head, void **state)
{
    const char *host =
        server->MHD_lookup_connection_value(connection, MHD_HEADER_KIND, MHD_HTTP_HEADER_HOST);
    if (server->listener.is_loopback && host && !listener_is_local_name(&server->address, host))
        return in_words(MHD_HTTP_FORBIDDEN,
                        "ask for this server by its address, or as localhost\n");
    if (strcmp(path, PROFILE_PATH) == 0)
        return answer_profile(server, connection, is_head, state);
    bool is_index = strcmp(path, "/") == 0 || strcmp(path, "/debug/pprof") == 0 ||
                    strcmp(path, "/debug/pprof/") == 0;
    return in_words(is_index ? MHD_HTTP_OK : MHD_HTTP_NOT_FOUND,
                    "jitbeacon serves one profile, of processor time: " PROFILE_PATH
                    "?seconds=N\n");
}

static enum MHD_Result send_answer(struct server *server, struct MHD_Connection *connection,
                                   struct answer answer)
{
    struct MHD_Response *response = must_allocate(server->MHD_create_response_from_buffer(
        answer.size ? answer.size : strlen(answer.body), answer.body, MHD_RESPMEM_MUST_FREE));
    server->MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                    answer.size ? "application/octet-stream"
                                                : "text/plain; charset=utf-8");
    server->MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    server->MHD_add_response_header(response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    if (answer.size)
        server->MHD_add_response_header(response, "Content-Disposition",
                                        "attachment; filename=\"profile\"");
    else /* With this, pprof shows the text. */
        server->MHD_add_response_header(response, "X-Go-Pprof", "1");
    if (answer.status == MHD_HTTP_METHOD_NOT_ALLOWED)
        server->MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    enum MHD_Result result = server->MHD_queue_response(connection, answer.status, response);
    server->MHD_destroy_response(response);
    return result;
}

/* Each connection has a thread of its own, so this may wait. */
/* NOLINTBEGIN(readability-non-const-parameter): the library sets the type. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *body, size_t *body_size, void **state)
{
    (void)version, (void)body;
    struct server *server = context;
    bool is_head = strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    if (!is_head && strcmp(method, MHD_HTTP_METHOD_GET) != 0)
        return send_answer(
            server, connection,
            in_words(MHD_HTTP_METHOD_NOT_ALLOWED, "only GET and HEAD are allowed\n"));
    if (!*state) { /* An answer at the first call would close the connection. */
        *state = connection;
        return MHD_YES;
    }
    return *body_size ? MHD_NO
                      : send_answer(server, connection,
                                    answer_request(server, connection, path, is_head, state));
}
/* NOLINTEND(readability-non-const-parameter) */

static struct error *start(void *context)
{
    struct server *server = context;
    server->daemon = server->MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
        on_request, server, MHD_OPTION_LISTEN_SOCKET, server->listener.fd,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES,
        MHD_OPTION_NOTIFY_COMPLETED, on_completion, server, MHD_OPTION_END);
    server->listener.fd = -1; /* It is the daemon's now. */
    if (!server->daemon)
        return error_os(errno, "cannot start the server");
    message_print("serving http://%s" PROFILE_PATH "%s", server->listener.authority,
                  server->listener.is_loopback ? "" : " to anyone who can reach it");
    return NULL;
}

struct error *server_open(const struct listen_address *address, struct record_options *recording,
                          struct server **result)
{
    AUTO(free) struct server *server = xmalloc(sizeof *server);
    *server = (struct server){.address = *address,
                              .converting = PTHREAD_MUTEX_INITIALIZER,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .has_fewer_scrapes = PTHREAD_COND_INITIALIZER};
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!(library FOR_EACH_CALL(BIND)))
        return error_suggest(error_new("--serve needs libmicrohttpd: %s", dlerror()),
                             "install it; Debian's package is libmicrohttpd12");
    TRY(listener_open(address, &server->listener));
    recording->orders = server->orders = orders_new();
    recording->open_for_orders = start;
    recording->context = *result = TAKE(server);
    return NULL;
}

void server_close(struct server *server)
{
    struct timespec deadline = timespec_of_ns(now_ns() + PARTING_SECONDS * NS_PER_S);
    pthread_mutex_lock(&server->lock);
    while (server->scrape_count && pthread_cond_clockwait(&server->has_fewer_scrapes, &server->lock,
                                                          CLOCK_MONOTONIC, &deadline) == 0)
        continue;
    pthread_mutex_unlock(&server->lock);
    if (server->daemon)
        server->MHD_stop_daemon(server->daemon);
    auto_close(&server->listener.fd);
    free(server->listener.authority);
    orders_free(server->orders);
    free(server);
}
