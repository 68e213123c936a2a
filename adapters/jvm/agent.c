/* A JVMTI agent that hands a JVM's generated code to libjitbeacon. It is loaded at the start, or
 * into a JVM that is running. It asks for no capability that changes what the compilers generate.
 */
#include "adapters/excuse.h"
#include "compiled.h"
#include "deoptimized.h"
#include "frames.h"

#include <jitbeacon/jitbeacon.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static struct debug_info debug_info;

/* A replay's events come on the thread that asked for it. */
static _Thread_local bool is_replaying_the_past;
static _Thread_local const char *only_wanted_stub;

static void JNICALL on_method_load(jvmtiEnv *jvmti, jmethodID method, jint size, const void *code,
                                   jint map_length, const jvmtiAddrLocationMap *map,
                                   const void *records)
{
    (void)map_length;
    (void)map;
    bool is_full =
        is_replaying_the_past ? debug_info.is_full_before_agent : debug_info.is_full_with_agent;
    deoptimized_report(false);
    if (size > 0)
        compiled_announce(jvmti,
                          &(struct compiled_method){method, code, (size_t)size, records, is_full});
}

static void JNICALL on_method_unload(jvmtiEnv *jvmti, jmethodID method, const void *code)
{
    (void)jvmti;
    (void)method;
    deoptimized_report(false);
    const void *start = NULL;
    int64_t id = announced_at(code, &start);
    if (start == code)
        jb_code_unload(id);
}

static bool holds_announced_code(const char *code, jint size)
{
    enum { SMALLEST_STUB = 16 };
    for (jint offset = 0; offset < size; offset += SMALLEST_STUB)
        if (announced_at(code + offset, NULL))
            return true;
    return false;
}

static void announce_interpreter(const char *name, const void *code, size_t size)
{
    struct jbi_buffer eh_frame = {0};
    frames_describe_interpreter(&eh_frame);
    struct jb_code_opts opts = {.size = sizeof opts,
                                .tier = "interpreted",
                                .eh_frame = eh_frame.data,
                                .eh_frame_size = eh_frame.failed ? 0 : eh_frame.size};
    jb_code_load(name, code, size, &opts);
    jbi_buffer_free(&eh_frame);
}

static void JNICALL on_stub(jvmtiEnv *jvmti, const char *name, const void *code, jint size)
{
    static const char adapters[] = "I2C/C2I adapters"; /* A signature and an address follow. */
    (void)jvmti;
    /* A replay lists each stub, and then the buffers that they lie in. */
    if (!name || size <= 0 || (is_replaying_the_past && holds_announced_code(code, size)))
        return;
    if (only_wanted_stub && strcmp(name, only_wanted_stub) != 0)
        return;
    if (strcmp(name, "Interpreter") == 0)
        announce_interpreter(name, code, (size_t)size);
    else
        jb_code_load(strncmp(name, adapters, strlen(adapters)) == 0 ? adapters : name, code,
                     (size_t)size,
                     &(struct jb_code_opts){.size = sizeof(struct jb_code_opts), .tier = "stub"});
}

static void replay(jvmtiEnv *jvmti, jvmtiEvent event)
{
    jb_batch_begin();
    (*jvmti)->GenerateEvents(jvmti, event);
    jb_batch_end();
}

/* What was compiled while the JVM started has not been posted, and one kind of stub never is. */
static void JNICALL on_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jni;
    (void)thread;
    only_wanted_stub = "InlineCacheBuffer";
    replay(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
    only_wanted_stub = NULL;
    replay(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
}

/* Loads wait in a queue for the service thread, and the JVM ends without emptying it. */
static void JNICALL on_end(jvmtiEnv *jvmti, JNIEnv *jni)
{
    (void)jni;
    if (jb_wanted())
        replay(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
    deoptimized_report(true);
}

static jvmtiError subscribe(jvmtiEnv *jvmti)
{
    static const jvmtiEvent events[] = {
        JVMTI_EVENT_COMPILED_METHOD_UNLOAD, JVMTI_EVENT_COMPILED_METHOD_LOAD,
        JVMTI_EVENT_DYNAMIC_CODE_GENERATED, JVMTI_EVENT_VM_INIT, JVMTI_EVENT_VM_DEATH};
    const jvmtiEventCallbacks callbacks = {.CompiledMethodLoad = on_method_load,
                                           .CompiledMethodUnload = on_method_unload,
                                           .DynamicCodeGenerated = on_stub,
                                           .VMInit = on_start,
                                           .VMDeath = on_end};
    /* Without these two, methods still have their names. */
    (*jvmti)->AddCapabilities(
        jvmti, &(jvmtiCapabilities){.can_get_source_file_name = 1, .can_get_line_numbers = 1});
    jvmtiError error = (*jvmti)->AddCapabilities(
        jvmti, &(jvmtiCapabilities){.can_generate_compiled_method_load_events = 1});
    if (!error)
        error = (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks);
    for (size_t i = 0; !error && i < sizeof events / sizeof *events; i++)
        error = (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, events[i], NULL);
    return error;
}

/* A tool may attach before the JVM is up, when it grants no capabilities. */
static void await_live_phase(jvmtiEnv *jvmti)
{
    enum { PAUSE_US = 10000, MAX_PAUSES = 1000 };
    jvmtiPhase phase;
    for (int i = 0; i < MAX_PAUSES && !(*jvmti)->GetPhase(jvmti, &phase) &&
                    phase != JVMTI_PHASE_LIVE && phase != JVMTI_PHASE_DEAD;
         i++)
        usleep(PAUSE_US);
}

/* `sinks` is the agent's option, as in -agentpath:FILE=jitdump,gdb. */
static bool start(JavaVM *vm, const char *sinks, bool is_running)
{
    static atomic_flag has_started = ATOMIC_FLAG_INIT;
    if (sinks && *sinks)
        jb_enable(sinks);
    if (atomic_flag_test_and_set(&has_started))
        return true;
    debug_info = internals_init(vm);
    jvmtiEnv *jvmti;
    int error = (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0);
    if (!error && is_running)
        await_live_phase(jvmti);
    if (error || (error = (int)subscribe(jvmti))) {
        adapter_excuse("this JVM does not report its compiled code to agents (JVMTI error %d)",
                       error);
        return false;
    }
    if (is_running) {
        is_replaying_the_past = true;
        replay(jvmti, JVMTI_EVENT_DYNAMIC_CODE_GENERATED);
        replay(jvmti, JVMTI_EVENT_COMPILED_METHOD_LOAD);
        is_replaying_the_past = false;
    }
    return true;
}

/* Any other result would keep the JVM from starting. */
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    start(vm, options, false);
    return JNI_OK;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    return start(vm, options, true) ? JNI_OK : JNI_ERR;
}
