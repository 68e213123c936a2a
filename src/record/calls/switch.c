#include "record/calls/switch.h"

#include "base/clock.h"
#include "lib/calls/file_format.h"

uint32_t calls_switch_request(uint32_t mode)
{
    uint32_t serial = (uint32_t)hash_u64(now_ns() + (uint64_t)getpid());
    return serial << JBI_SWITCH_SERIAL_SHIFT | JBI_SWITCH_FROM_OUTSIDE | mode;
}

static bool write_word(struct recorded_process *process, size_t offset, uint32_t old,
                       uint32_t wanted)
{
    return registry_set_word(process->live_tid, process->announcements.library.registry, offset,
                             old, wanted);
}

static bool write_switch(struct recorded_process *process, uint32_t old, uint32_t wanted)
{
    return write_word(process, offsetof(struct jbi_registry, calls_switch), old, wanted);
}

/* Then it traces, or will at its first call, or has stopped by its own choice. */
static bool is_told_by_environment(const struct recorded_process *process, uint32_t word)
{
    AUTO(free) char **environment = proc_read_strings(process->live_tid, "environ");
    const char *own = environment_value(environment, "JITBEACON");
    return (process->session->hints && environment_value(environment, JBI_TRACE_VARIABLE)) ||
           (word == JBI_SWITCH_UNREAD && own &&
            (strcasestr(own, "calls") || strcasestr(own, "time")));
}

uint32_t calls_switch_on(struct recorded_process *process, const struct jbi_registry *header)
{
    struct session *session = process->session;
    uint32_t word = header->calls_switch, request = session->calls.request;
    if (!process->calls.is_settled)
        process->calls.has_old_error = header->calls_error && process->is_adopted;
    if (session->calls.mode && header->calls_error && !process->calls.has_old_error) {
        session_note(session, NOTE_WARNING,
                     "%s could not make a file for its calls: %s; check its limits on descriptors, "
                     "file size and address space",
                     process->name, strerror(header->calls_error));
        session->calls.has_told_of_failure = true;
    }
    if (!session->calls.may_switch_on || process->calls.is_settled)
        return word;
    process->calls.is_settled = true;
    /* A recorder that is still there has the control word. One that was killed left its request. */
    bool is_abandoned = word & JBI_SWITCH_FROM_OUTSIDE && header->control == (uint32_t)getpid();
    if (word == request || is_told_by_environment(process, word))
        return word;
    if (word && word != JBI_SWITCH_UNREAD && !is_abandoned) {
        if ((word ^ request) & (JBI_SWITCH_CALLS | JBI_SWITCH_TIMED))
            session_note(session, NOTE_INFO,
                         "%s was tracing its calls already, so its mode stays '%s'", process->name,
                         word & JBI_SWITCH_TIMED ? "timed" : "calls");
        return word;
    }
    if (process->calls.has_old_error)
        process->calls.has_old_error = !write_word(
            process, offsetof(struct jbi_registry, calls_error), (uint32_t)header->calls_error, 0);
    struct jbi_registry now;
    if (write_switch(process, word, request))
        return request;
    if (!library_read_header(process, &now))
        return word;
    process->calls.is_settled = now.calls_switch == word; /* Or the host has just changed it. */
    if (process->calls.is_settled) {
        session_note(session, NOTE_WARNING,
                     "cannot switch call tracing on in %s, because /proc/%d/mem cannot be written; "
                     "start it with JITBEACON=calls or JITBEACON=timed",
                     process->name, process->pid);
        session->calls.has_told_of_failure = true;
    }
    return word;
}

void calls_switch_off(struct recorded_process *process)
{
    if (process->session->calls.mode && process->announcements.library.registry)
        write_switch(process, process->session->calls.request, 0);
}
