/* Passes V8's code events on to a jitdump. preload.cjs loads it once in each thread that runs
 * JavaScript. It declares the little it needs of Node and V8, so that one build serves every
 * version; a symbol that is missing leaves it idle. */
#include "own_dump.h"
#include "v8_dump.h"

#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>

enum v8_event_type { CODE_ADDED, CODE_MOVED };
enum v8_code_type { BYTE_CODE };
enum v8_event_options { NEW_CODE_ONLY, EXISTING_CODE_TOO };

/* v8::JitCodeEvent, as it has been since Node 14. */
struct v8_code_event {
    enum v8_event_type type;
    enum v8_code_type code_type;
    struct machine_code code;
    void *script, *user_data, *wasm_source_info;
    union {
        struct {
            const char *text;
            size_t length;
        } name;
        size_t line_info[3];
        void *new_start;
    };
    void *isolate;
};

#define IMPORT(symbol) __asm__(symbol) __attribute__((weak, visibility("default")))

void *v8_current_isolate(void) IMPORT("_ZN2v87Isolate10GetCurrentEv");
void v8_set_flags(const char *flags) IMPORT("_ZN2v82V818SetFlagsFromStringEPKc");
void v8_set_handler(void *isolate, enum v8_event_options options,
                    void (*handler)(const struct v8_code_event *))
    IMPORT("_ZN2v87Isolate22SetJitCodeEventHandlerENS_19JitCodeEventOptionsEPFvPKNS_"
           "12JitCodeEventEE");
void v8_request_interrupt(void *isolate, void (*callback)(void *isolate, void *data), void *data)
    IMPORT("_ZN2v87Isolate16RequestInterruptEPFvPS0_PvES2_");
int node_get_property(void *env, void *object, const char *name, void **value)
    IMPORT("napi_get_named_property");
int node_get_double(void *env, void *value, double *result) IMPORT("napi_get_value_double");
int node_get_string(void *env, void *value, char *buffer, size_t size, size_t *length)
    IMPORT("napi_get_value_string_utf8");

/* Set by the first thread. */
static FILE *v8_dump;
static bool has_own_dump;
static uint64_t process_start_ns;

static _Thread_local bool is_listing_existing_code, is_flush_due;
static _Thread_local bool layout_is_ours; /* Only the thread that lists the code can tell. */

static bool name_starts_with(const struct v8_code_event *event, const char *prefix)
{
    return event->name.length >= strlen(prefix) &&
           memcmp(event->name.text, prefix, strlen(prefix)) == 0;
}

static void write_existing_code(const struct v8_code_event *event)
{
    layout_is_ours = event->isolate == v8_current_isolate();
    if (!layout_is_ours)
        return;
    /* Builtins never move, and have been running since the start. */
    bool is_builtin =
        name_starts_with(event, "Builtin:") || name_starts_with(event, "BytecodeHandler:");
    own_dump_load(is_builtin ? process_start_ns : monotonic_ns(), event->code, event->name.text,
                  event->name.length);
}

static void write_event(const struct v8_code_event *event)
{
    if (event->type > CODE_MOVED || event->code_type == BYTE_CODE || event->code.size == 0)
        return;
    int saved_errno = errno;
    if (is_listing_existing_code) {
        if (event->type == CODE_ADDED)
            write_existing_code(event);
    } else {
        if (event->type == CODE_ADDED)
            own_dump_load(monotonic_ns(), event->code, event->name.text, event->name.length);
        else
            own_dump_move(monotonic_ns(), event->code, event->new_start);
        own_dump_flush();
    }
    errno = saved_errno;
}

static void write_own_dump(void *isolate)
{
    is_listing_existing_code = true;
    v8_set_handler(isolate, EXISTING_CODE_TOO, write_event);
    is_listing_existing_code = false;
    own_dump_flush();
    if (!layout_is_ours)
        v8_set_handler(isolate, NEW_CODE_ONLY, NULL);
}

static void flush_v8_dump(void *isolate, void *data)
{
    (void)isolate, (void)data;
    is_flush_due = false;
    fflush(v8_dump);
}

/* V8 may write its record after it has told us, so the flush waits for the next stack check. */
static void request_flush(const struct v8_code_event *event)
{
    if (event->type != CODE_ADDED || event->code_type == BYTE_CODE || is_flush_due)
        return;
    void *isolate = v8_current_isolate();
    is_flush_due = isolate != NULL;
    if (isolate)
        v8_request_interrupt(isolate, flush_v8_dump, NULL);
}

static void read_text(void *env, void *settings, const char *name, char text[static PATH_MAX])
{
    void *value = NULL;
    if (node_get_property(env, settings, name, &value) != 0 ||
        node_get_string(env, value, text, PATH_MAX, NULL) != 0)
        text[0] = '\0';
}

static void start_process(void *env, void *settings)
{
    void *value = NULL;
    double uptime = 0;
    if (node_get_property(env, settings, "uptime", &value) == 0)
        node_get_double(env, value, &uptime);
    process_start_ns = monotonic_ns() - (uint64_t)(uptime * 1e9);

    char text[PATH_MAX];
    v8_dump = v8_dump_find();
    read_text(env, settings, "directory", text);
    has_own_dump = !v8_dump && text[0] && own_dump_open(text);
    read_text(env, settings, "v8Flags", text);
    if ((v8_dump || has_own_dump) && text[0])
        v8_set_flags(text);
}

__attribute__((visibility("default"))) void *napi_register_module_v1(void *env, void *settings)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool has_started;
    if (!v8_current_isolate || !v8_set_flags || !v8_set_handler || !v8_request_interrupt ||
        !node_get_property || !node_get_double || !node_get_string)
        return settings;

    pthread_mutex_lock(&lock);
    if (!has_started)
        start_process(env, settings);
    has_started = true;
    pthread_mutex_unlock(&lock);

    if (has_own_dump) {
        write_own_dump(v8_current_isolate());
    } else if (v8_dump) {
        v8_set_handler(v8_current_isolate(), NEW_CODE_ONLY, request_flush);
        fflush(v8_dump);
    }
    return settings;
}
