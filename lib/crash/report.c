#include "lib/crash/report.h"

#include "lib/crash/outline.h"
#include "lib/crash/printer.h"
#include "lib/crash/signals.h"
#include "lib/crash/stacks.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STACK_BYTES = 128 << 10,
    MAX_INLINE_DEPTH = 64,
    TEXT_BYTES = 16 << 10,
    NEAR_SP_BYTES = 4096,
    LARGEST_GUARD_BYTES = 1 << 20,
};

static struct report {
    char stack[STACK_BYTES], second_stack[STACK_BYTES];
    char outer_stack[STACK_BYTES];  /* Outlives a fault on those. */
    char rescue_stack[STACK_BYTES]; /* That fault's handler must not overwrite the first one. */
    int number;
    const siginfo_t *info;
    const ucontext_t *context;
    uint64_t way_back;
    bool has_failed;
    struct jbi_printer printer;
    struct jbi_outline outline;
    struct jb_frame frames[MAX_INLINE_DEPTH];
    char text[TEXT_BYTES];
    struct jbi_sites sites;
} * report;

bool jbi_report_reserve(void)
{
    if (!report)
        report = jbi_stack_map(sizeof *report);
    return report;
}

/* The address is by the stack pointer, and just below what is left of a stack. */
static bool is_overflow(uint64_t address, uint64_t sp)
{
    struct jbi_memory *memory = &report->sites.memory;
    if (address - sp + NEAR_SP_BYTES >= 2 * NEAR_SP_BYTES ||
        jbi_memory_is_readable(memory, address))
        return false;
    for (uint64_t above = 0; above < LARGEST_GUARD_BYTES; above += JBI_PAGE_BYTES)
        if (jbi_memory_is_readable(memory, address + above))
            return true;
    return false;
}

static void print_cause(struct jbi_printer *printer, const siginfo_t *info, uint64_t sp)
{
    const struct jbi_crash_signal *kind =
        &jbi_crash_signals[jbi_crash_signal_index(report->number)];
    jbi_print(printer, kind->name);
    if (!info || info->si_code == SI_KERNEL)
        return;
    if (info->si_code <= 0) {
        if (info->si_pid != getpid()) {
            jbi_print(printer, " from process ");
            jbi_print_decimal(printer, (uint32_t)info->si_pid);
        }
        return;
    }
    uint64_t address = (uintptr_t)info->si_addr;
    bool is_listed = (size_t)info->si_code < sizeof kind->causes / sizeof *kind->causes;
    const char *cause = is_listed ? kind->causes[info->si_code] : NULL;
    if (kind->number == SIGSEGV && is_overflow(address, sp))
        cause = "stack overflow";
    if (cause) {
        jbi_print(printer, " (");
        jbi_print(printer, cause);
        jbi_print(printer, ")");
    }
    if (kind->number == SIGSYS) {
        jbi_print(printer, " for system call ");
        jbi_print_decimal(printer, (uint32_t)info->si_syscall);
    } else {
        jbi_print(printer, " at ");
        jbi_print_hex(printer, address);
    }
}

static void print_heading(struct jbi_printer *printer, uint64_t sp)
{
    char name[17] = "";
    syscall(SYS_prctl, PR_GET_NAME, name, 0, 0, 0);
    jbi_print(printer, "*** ");
    print_cause(printer, report->info, sp);
    jbi_print(printer, " in thread ");
    jbi_print_decimal(printer, (uint32_t)report->sites.memory.thread);
    jbi_print(printer, " \"");
    jbi_print_name(printer, name);
    jbi_print(printer, "\" of process ");
    jbi_print_decimal(printer, (uint32_t)getpid());
    jbi_print(printer, "\n");
}

static void print_row(struct jbi_printer *printer, const struct jbi_outline_row *row)
{
    if (row->period) {
        jbi_print(printer, "  ... the last ");
        if (row->period > 1)
            jbi_print_decimal(printer, row->period);
        jbi_print(printer, row->period > 1 ? " frames, " : "frame, ");
        jbi_print_decimal(printer, row->repeats);
        jbi_print(printer, row->repeats > 1 ? " more times\n" : " more time\n");
        return;
    }
    struct jbi_text text = {report->text, .left = sizeof report->text};
    size_t count =
        jbi_name_stop(&report->sites, row->stop, report->frames, MAX_INLINE_DEPTH, &text);
    for (size_t i = 0; i < count; i++)
        jbi_print_frame(printer, row->number, &report->frames[i]);
}

static void print_outline(struct jbi_printer *printer, const struct jbi_outline *outline)
{
    uint32_t next = 0;
    for (const struct jbi_outline_row *row = outline->rows;
         row < outline->rows + outline->row_count; row++) {
        if (row->number != next) {
            jbi_print(printer, "  ... ");
            jbi_print_decimal(printer, row->number - next);
            jbi_print(printer, " frames left out\n");
        }
        print_row(printer, row);
        next = row->number + (row->period ? row->period * row->repeats : 1);
    }
}

static void walk(void *unused)
{
    (void)unused;
    struct jbi_origin origin = jbi_origin_of(&report->context->uc_mcontext);
    /* A breakpoint instruction reports the address after itself. */
    origin.frame.is_at_return =
        report->number == SIGTRAP && report->info && report->info->si_code == SI_KERNEL;
    jbi_sites_open(&report->sites);
    print_heading(&report->printer, origin.frame.registers.value[JBI_SP]);
    struct jbi_walker walker = jbi_walker_start(&report->sites, &origin);
    struct jbi_stop stop;
    while (jbi_walker_next(&walker, &stop))
        jbi_outline_add(&report->outline, stop);
}

static void print_frames(void *unused)
{
    (void)unused;
    const struct jbi_outline *outline = &report->outline;
    print_outline(&report->printer, outline);
    if (!report->has_failed)
        jbi_print_ending(&report->printer, outline->rows[outline->row_count - 1].stop.flags);
}

static void trace_with_rescue(void *unused)
{
    stack_t hosts, ours = {.ss_sp = report->rescue_stack, .ss_size = STACK_BYTES};
    bool has_rescue = sigaltstack(&ours, &hosts) == 0;
    sigset_t mask;
    jbi_block_other_signals(has_rescue ? SIG_SETMASK : SIG_BLOCK, &mask);
    /* Apart, so that a fault in the walk leaves the frames before it. */
    jbi_arch_call_on_stack(unused, walk, report->stack + STACK_BYTES, &report->way_back);
    jbi_arch_call_on_stack(unused, print_frames, report->second_stack + STACK_BYTES,
                           &report->way_back);
    report->way_back = 0;
    jbi_sites_close(&report->sites);
    if (report->has_failed) {
        jbi_print(&report->printer, report->printer.used ? "\n" : "");
        jbi_print(&report->printer, "  [cut] tracing met a fault of its own\n");
    }
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (has_rescue)
        sigaltstack(&hosts, NULL);
}

void jbi_report_write(int fd, int number, const siginfo_t *info, const ucontext_t *context)
{
    report->number = number;
    report->info = info;
    report->context = context;
    report->has_failed = false;
    report->outline.row_count = report->outline.frame_count = 0;
    report->printer.fd = fd;
    report->printer.error = 0;
    report->printer.used = 0;
    uint64_t way_back;
    sigset_t mask; /* A host's handler that chains to ours may have left them open. */
    jbi_block_other_signals(SIG_BLOCK, &mask);
    jbi_arch_call_on_stack(NULL, trace_with_rescue, report->outer_stack + STACK_BYTES, &way_back);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

void jbi_report_rescue(int number, const siginfo_t *info, ucontext_t *context)
{
    if (info->si_code <= 0) /* It was sent, and one crash is enough. */
        return;
    if (number == SIGSYS) {
        jbi_arch_refuse_system_call(context);
    } else if (report->way_back) {
        report->has_failed = true;
        jbi_arch_abandon(context, report->way_back);
    } else {
        sigaddset(&context->uc_sigmask, number); /* When it comes again, the kernel ends us. */
    }
}
