"""Makes whole programs of the manual's fragments of C, C++ and Python."""

import re
from dataclasses import dataclass

DEFINITION = re.compile(r"(?ms)^#include.*?$|^static [^\n]*\)\n\{.*?^\}$|^struct \w+ :.*?^\};$")
HEADERS = ("assert", "jitbeacon/jitbeacon", "signal", "stdbool", "stdio", "string", "unistd")


@dataclass(frozen=True)
class Frame:
    """What a fragment takes for granted, and what shows that it did its job."""

    declarations: str = ""
    before: str = ""
    after: str = ""
    prints: str = ""


CODE = "static char start[64]; static size_t size = sizeof start;"
LOOKUP = (
    "struct jb_frame found[4]; char names[256]; int depth = jb_lookup({}, found, 4, names, 256);"
)
LLVM_HEADERS = """
#include <llvm/AsmParser/Parser.h>
#include <llvm/ExecutionEngine/JITEventListener.h>
#include <llvm/ExecutionEngine/MCJIT.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <map>
"""
RUN_MCJIT = """
llvm::InitializeNativeTarget();
llvm::InitializeNativeTargetAsmPrinter();
llvm::LLVMContext context;
llvm::SMDiagnostic problem;
Announcer announcer;
std::unique_ptr<llvm::ExecutionEngine> engine(llvm::EngineBuilder(
    llvm::parseAssemblyString("define i32 @seven() { ret i32 7 }", problem, context)).create());
engine->RegisterJITEventListener(&announcer);
void *seven = (void *)engine->getFunctionAddress("seven");
"""

# By a piece of the fragment's text. One that is not here must stand by itself inside main.
FRAMES = {
    'jb_function("parse"': Frame(
        "static struct { int64_t id; } function[1]; static void run(void *f) { (void)f; }",
        before='assert(jb_enable("calls") == 0);',
        after="assert(call != 0);",
    ),
    "jb_crash_handler_install(STDERR": Frame(
        after="struct sigaction now; sigaction(SIGSEGV, NULL, &now); assert(now.sa_sigaction);"
    ),
    "void on_signal": Frame(
        after="struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};"
        "sigaction(SIGUSR1, &action, NULL); raise(SIGUSR1);",
        prints="__libc_start_main",
    ),
    "compact_code_heap": Frame(
        'static void compact_code_heap(void) { assert(jb_sink_status("gdb") == 0); }',
        before='jb_enable("gdb");',
        after='assert(jb_sink_status("gdb") == 1);',
    ),
    "struct jb_unwind_step": Frame(
        "static char code[47];", after=LOOKUP.format("code") + "assert(depth == 1);"
    ),
    '"Parser.next"': Frame(CODE, after="assert(id > 0 && jb_code_unload(id) < 0);"),
    "struct jb_inline": Frame(
        CODE,
        after=LOOKUP.format("start + 7") + 'printf("%d %s:%u", depth, found->name, found->line);',
        prints="2 square:3",
    ),
    "JB_JIT_ABORTED": Frame(
        before='jb_enable("stats");',
        after="struct jb_snapshot *all; jb_snapshot_take(NULL, &all); assert(all->totals.aborts);",
    ),
    "jb_lookup(address": Frame(
        "static char address[8];", 'jb_code_load("parse", address, 8, NULL);', prints="parse at"
    ),
    "jb_listener_add": Frame(
        CODE, after='jb_code_load("parse", start, size, NULL);', prints="parse: 0 notes"
    ),
    "run_for_a_while": Frame(
        "static void run_for_a_while(void) { jb_jit_report(&(struct jb_jit_event){"
        '.size = sizeof(struct jb_jit_event), .kind = JB_JIT_ABORTED, .name = "f", .reason = "no"'
        "}); }",
        prints="f: no",
    ),
    "jb_knob_declare": Frame(
        'static struct { int calls; const char *name; } function[] = {{999, "f"}};'
        'static const char *file = "app.toy"; static int line = 1;'
        'static void compile(void *f) { (void)f; puts("compiled"); }',
        prints="compiled",
    ),
    "struct Announcer": Frame(
        LLVM_HEADERS,
        after=RUN_MCJIT + LOOKUP.format("seven") + 'printf("%d %s", depth, found->name);',
        prints="1 seven",
    ),
}

# A page's blocks of Python follow each other in one program. On PyPy they follow this.
PYPY_PRELUDE = """
import jitbeacon

def hot():
    total = 0
    for i in range(100_000):
        total ^= i

hot()
"""


def frame_of(fragment):
    return next((frame for text, frame in FRAMES.items() if text in fragment), Frame())


def whole_program(fragment):
    frame = frame_of(fragment)
    parts = [f"#include <{name}.h>" for name in HEADERS]
    parts += [frame.declarations, *DEFINITION.findall(fragment), "int main(void) {", frame.before]
    return "\n".join([*parts, DEFINITION.sub("", fragment), frame.after, "}\n"])
