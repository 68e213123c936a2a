#include "cli/doctor_checks.h"

#include "base/file.h"
#include "base/text.h"
#include "record/command.h"
#include "record/proc.h"
#include "record/record.h"
#include "report/figure.h"
#include "runtimes/adapters.h"
#include "runtimes/files.h"
#include "runtimes/runtime.h"

#include <limits.h>
#include <sys/utsname.h>

enum { ROOMY_STACK_BYTES = 32 << 10 };

struct examination {
    struct perf_support perf;
    struct error *ptrace_refusal;
    const struct check *check; /* The one that is running. */
    finding_list findings;
};

struct check {
    const char *name, *title;
    void (*run)(struct examination *exam);
};

/* The result is valid until the next call. */
PRINTF_LIKE(3)
static struct finding *find(struct examination *exam, enum verdict verdict, const char *format, ...)
{
    struct finding finding = {exam->check->name, exam->check->title, .verdict = verdict};
    FORMAT_ARGUMENTS(finding.value, format);
    VEC_PUSH(exam->findings, finding);
    return &exam->findings.items[exam->findings.count - 1];
}

static void check_kernel(struct examination *exam)
{
    struct utsname system = {0};
    uname(&system);
    find(exam, VERDICT_INFO, "%s %s on %s", system.sysname, system.release, system.machine);
}

static void check_proc(struct examination *exam)
{
    AUTO(error_free) struct error *error = proc_check();
    if (!error)
        return;
    struct finding *finding = find(exam, VERDICT_PROBLEM, "not usable");
    finding->detail = error_message(error);
    finding->fix = xstrdup(error_next_step(error));
}

static void check_paranoia(struct examination *exam)
{
    long level = file_read_number("/proc/sys/kernel/perf_event_paranoid", LONG_MIN);
    if (level == LONG_MIN) {
        find(exam, VERDICT_INFO, "not readable");
        return;
    }
    find(exam, VERDICT_INFO, "%ld", level)->detail = xformat(
        "ordinary users may %s", level > 2 ? "not use perf events, on Debian's and Ubuntu's kernels"
                                 : level == 2 ? "sample their own programs, outside the kernel"
                                 : level == 1 ? "sample their own programs, in the kernel too"
                                              : "sample the whole machine");
}

static bool has_sampler(const struct examination *exam)
{
    return !exam->perf.refusal || !exam->ptrace_refusal;
}

static void report_availability(struct examination *exam, const struct error *refusal,
                                const char *system_call)
{
    if (!refusal) {
        find(exam, VERDICT_OK, "available");
        return;
    }
    struct finding *finding =
        find(exam, has_sampler(exam) ? VERDICT_WARNING : VERDICT_PROBLEM, "not available");
    finding->detail = error_message(refusal);
    /* A refusal with no known cause sends the user here. */
    const char *step = error_next_step(refusal);
    finding->fix = step && !strstr(step, "jitbeacon doctor")
                       ? xstrdup(step)
                       : xformat("check that no security policy or limit forbids %s", system_call);
}

static void check_perf_events(struct examination *exam)
{
    report_availability(exam, exam->perf.refusal, "perf_event_open");
}

static void check_ptrace_scope(struct examination *exam)
{
    long scope = file_read_number(PTRACE_SCOPE_PATH, 0);
    find(exam, VERDICT_INFO, "%ld", scope)->detail =
        xstrdup(scope > 2    ? "Yama lets nobody trace a program or read its memory"
                : scope == 2 ? "Yama lets only root trace a program or read its memory"
                : scope == 1 ? "Yama lets ordinary users trace the programs that they start, but "
                               "not attach to running ones"
                             : "ordinary users may trace their own programs, and attach to them");
}

static void check_ptrace(struct examination *exam)
{
    report_availability(exam, exam->ptrace_refusal, "ptrace");
}

static void check_sampler(struct examination *exam)
{
    if (!has_sampler(exam))
        find(exam, VERDICT_PROBLEM, "none")->detail = xstrdup("record needs perf events or ptrace");
    else if (exam->perf.refusal)
        find(exam, VERDICT_OK, "ptrace")->detail = xstrdup("perf events are not available");
    else
        find(exam, VERDICT_OK, "perf")->detail =
            xformat("it disturbs a program least; --wall %s",
                    exam->ptrace_refusal ? "does not work, since it needs ptrace" : "uses ptrace");
}

static void check_kernel_frames(struct examination *exam)
{
    if (exam->perf.refusal)
        return;
    if (exam->perf.has_kernel_frames) {
        find(exam, VERDICT_OK, "sampled");
        return;
    }
    struct finding *finding = find(exam, VERDICT_INFO, "not sampled");
    finding->detail = xstrdup("time in the kernel is left out of profiles");
    finding->fix =
        xstrdup("to see it, record as root or set 'sysctl kernel.perf_event_paranoid=1'");
}

static void check_buffers(struct examination *exam)
{
    if (exam->perf.refusal)
        return;
    bool is_roomy = exam->perf.stack_bytes >= ROOMY_STACK_BYTES;
    struct finding *finding =
        find(exam, is_roomy ? VERDICT_OK : VERDICT_WARNING,
             "a ring of %s per processor, %s of stack per sample",
             figure_bytes(exam->perf.ring_bytes).text, figure_bytes(exam->perf.stack_bytes).text);
    if (!is_roomy) {
        finding->detail = xstrdup("little memory can be locked, so deep stacks may be cut");
        finding->fix = xstrdup("raise 'ulimit -l' or the sysctl kernel.perf_event_mlock_kb");
    }
}

static void check_temporary_directory(struct examination *exam)
{
    AUTO(hints_free) struct hints *hints = hints_new("", (char *const[]){NULL}, environ);
    const char *private = hints_directory(hints);
    if (private) {
        find(exam, VERDICT_OK, "%.*s", MAX((int)(file_name_of(private) - private) - 1, 1), private);
        return;
    }
    struct finding *finding = find(exam, VERDICT_WARNING, "none is usable");
    finding->detail = xstrdup("runtimes have nowhere to announce their code, so it gets no names");
    finding->fix = xstrdup("set TMPDIR to a writable directory that is not mounted noexec");
}

static void check_shared_directory(struct examination *exam)
{
    if (directory_is_writable(SHARED_TMP))
        return;
    struct finding *finding = find(exam, VERDICT_WARNING, SHARED_TMP " is not writable");
    finding->detail = xstrdup("some runtimes announce their code only there");
    finding->fix = xstrdup("make it writable; in Docker, add '--tmpfs " SHARED_TMP ":exec'");
}

static void check_adapters(struct examination *exam)
{
    AUTO(vec) text_buffer present = {0};
    for (const struct adapter *adapter = adapters; adapter->runtime; adapter++) {
        const char *obstacle = adapter_obstacle(adapter->runtime);
        if (obstacle) {
            find(exam, VERDICT_WARNING, "none for %s", adapter->runtime)->detail =
                xstrdup(obstacle);
            continue;
        }
        text_append(&present, span_of(present.count ? ", " : ""));
        text_append(&present, span_of(adapter->runtime));
    }
    if (present.count)
        find(exam, VERDICT_OK, "%s", text_end(&present));
}

static void check_llvm_adapter(struct examination *exam)
{
    AUTO(free) char *versions = adapter_llvm_versions();
    if (versions) {
        find(exam, VERDICT_OK, "for LLVM %s", versions);
        return;
    }
    struct finding *finding = find(exam, VERDICT_INFO, "left out");
    finding->detail = xstrdup("only a JIT's author needs it; record does not");
    finding->fix =
        xstrdup("compile share/jitbeacon/llvm/shim.cpp with your JIT, or build jitbeacon "
                "with a C++ compiler and llvm-config on PATH");
}

static void check_runtime(struct examination *exam, const struct runtime *runtime)
{
    AUTO(free) char *program = NULL;
    AUTO(error_free) struct error *missing = command_find(runtime->command, &program);
    bool is_named = runtime->add_hints || runtime->is_named_without_hints;
    struct finding *finding =
        missing ? find(exam, VERDICT_INFO, "no %s on PATH", runtime->command)
                : find(exam, is_named ? VERDICT_OK : VERDICT_WARNING, "%s", program);
    finding->title = runtime->name;
    if (missing)
        return;
    const char *obstacle = runtime_obstacle(runtime, NULL);
    if (obstacle) {
        finding->verdict = VERDICT_WARNING;
        finding->detail = xstrdup(obstacle);
    } else if (is_named) {
        finding->detail =
            xformat("record sets it up by itself%s%s", runtime->side_effect ? "; " : "",
                    runtime->side_effect ? runtime->side_effect : "");
    } else {
        finding->detail = xstrdup("its code gets names only if you ask for them");
        finding->fix = runtime->how_to_get_names ? xstrdup(runtime->how_to_get_names) : NULL;
    }
}

static void check_runtimes(struct examination *exam)
{
    for (const struct runtime *const *runtime = runtimes; *runtime; runtime++) {
        if ((*runtime)->command)
            check_runtime(exam, *runtime);
    }
}

static const struct check checks[] = {
    {"kernel", "Kernel", check_kernel},
    {"proc", "/proc", check_proc},
    {"perf_event_paranoid", "perf_event_paranoid", check_paranoia},
    {"perf_events", "Perf events", check_perf_events},
    {"ptrace_scope", "ptrace_scope", check_ptrace_scope},
    {"ptrace", "Ptrace", check_ptrace},
    {"sampler", "Sampler", check_sampler},
    {"kernel_frames", "Kernel frames", check_kernel_frames},
    {"buffers", "Buffers", check_buffers},
    {"temporary_directory", "Temporary directory", check_temporary_directory},
    {"shared_directory", "Perf maps", check_shared_directory},
    {"adapters", "Adapters", check_adapters},
    {"llvm_adapter", "LLVM adapter", check_llvm_adapter},
    {"runtime", "Runtime", check_runtimes},
};

finding_list doctor_checks_run(void)
{
    struct examination exam = {.perf = perf_probe(), .ptrace_refusal = ptrace_probe()};
    for (exam.check = checks; exam.check < checks + COUNT_OF(checks); exam.check++)
        exam.check->run(&exam);
    error_free(exam.perf.refusal);
    error_free(exam.ptrace_refusal);
    return exam.findings;
}

void findings_free(finding_list *findings)
{
    VEC_FOR (finding, *findings) {
        free(finding->value);
        free(finding->detail);
        free(finding->fix);
    }
    VEC_FREE(*findings);
}
