"""SBCL's functions are named from its memory, with nothing loaded into it."""

import re
import signal

import pytest

from harness.chains import (
    ANY,
    CHAIN_OUTPUT,
    GENERATED,
    Truth,
    assert_three_to_one,
    assert_true_stacks,
    libraries_of_code,
)
from harness.cores import allow_cores, dump_core
from harness.running import WITHOUT_LEAK_CHECK, attach
from harness.stage import tool

pytestmark = pytest.mark.extra

# (spin MS) keeps the function that it stands in busy for so much processor time.
SPIN = """
(defmacro spin (ms)
  `(let ((end (+ (get-internal-run-time) (* ,ms (/ internal-time-units-per-second 1000))))
         (x 1))
     (declare (type (unsigned-byte 24) x))
     (loop while (< (get-internal-run-time) end)
           do (dotimes (i 50000) (setf x (logand (logxor (* x 33) i) #xffffff))))
     x))
"""
FOREVER = """
(defun work () (print :ready) (finish-output) (spin 60000))
(defun start () (1+ (work)))
(start)
"""
CALLERS = re.compile(r"\bSTART\b.*\bSB-EXT::EVAL-TLF\b.*\bLOAD\b", re.DOTALL)


def script(box, text, *options):
    return [tool("sbcl"), *options, "--script", box.write("script.lisp", SPIN + text)]


@pytest.mark.parametrize(("sampler", "seconds"), [("auto", "1.5"), ("ptrace", "0.8")])
def test_the_chain_is_named_and_splits_three_to_one(box, sampler, seconds):
    command = [tool("sbcl"), "--script", box.stage.workload("chain.lisp"), seconds]
    result = box.record(*command, flags=["--sampler", sampler], env=WITHOUT_LEAK_CHECK)
    assert CHAIN_OUTPUT.fullmatch(result.stdout)
    stacks = box.stacks()
    hot = stacks.ending_in("HOT_[AB]")
    unnamed = stacks.ending_in(GENERATED)
    assert unnamed.total <= 1 + 0.01 * stacks.total  # One may fall in the exit.
    assert_three_to_one(hot, "HOT_A", "HOT_B")
    assert libraries_of_code(box) == {"SBCL"}
    assert box.json("code", "--findings") == []
    callers = f"call_into_lisp_?;SB-IMPL::%START-LISP;({ANY};)+LOAD;({ANY};)+MAIN;OUTER;MIDDLE;"
    assert_true_stacks(stacks, Truth("HOT_[AB]", callers))


@pytest.fixture(scope="module")
def kinds(module_box):
    box = module_box
    box.write("library.lisp", "(defun from-fasl () (spin 60))")
    program = """
        (load (compile-file "library.lisp" :verbose nil))
        (defpackage :shop (:use :cl))
        (defun shop::|größe λ| () (spin 60))
        (defun call (f) (funcall f 60))
        (defun host ()
          (flet ((helper () (spin 60)))
            (declare (notinline helper))
            (list (helper) (call (lambda (ms) (spin ms))))))
        (defmethod speak ((what (eql :loud)) (times integer)) (spin 60))
        (defun add (a b) (dotimes (i 20000000 a) (setf a (+ a b) b (- b))))
        (from-fasl)
        (shop::|größe λ|)
        (host)
        (speak :loud 1)
        (add 1 2)
        (sort (coerce (loop repeat 150000 collect (random 1.0)) 'vector) #'<)
        (sleep 0.3)
    """
    box.record(*script(box, program))
    return box


@pytest.mark.parametrize(
    "name",
    [
        "FROM-FASL",
        "SHOP::größe λ",
        "(FLET HELPER :IN HOST)",
        "(LAMBDA (MS) :IN HOST)",
        "(SB-PCL::FAST-METHOD SPEAK ((EQL :LOUD) INTEGER))",
        "SB-VM::GENERIC-+",
        "SORT",
    ],
)
def test_each_kind_of_function_has_the_name_that_a_backtrace_gives(kinds, name):
    assert kinds.stacks().ending_in(re.escape(name)).total >= 3


def test_functions_have_their_files_and_assembler_routines_are_stubs(kinds):
    codes = {code["name"]: code for code in kinds.json("code")}
    assert codes["FROM-FASL"]["file"].endswith("library.lisp")
    assert codes["SORT"]["file"] == "SYS:SRC;CODE;SORT.LISP"
    assert codes["SB-VM::GENERIC-+"]["tier"] == "stub"


def record_short_lived_work(box, space, rounds, **options):
    """Each WORK-n has a caller of its own, in code that stays. Returns the share that is named."""
    program = f"""
        (defmacro numbered (prefix n) `(intern (format nil "~a-~d" ,prefix ,n)))
        (dotimes (n 30) (eval `(defun ,(numbered "CALLER" n) (f) (1+ (funcall f)))))
        (defun make (name)
          (let ((sb-c::*compile-to-memory-space* {space}))
            (compile nil `(sb-int:named-lambda ,name () (spin 15)))))
        (defvar *survivor* (make 'survivor))
    """
    box.record(*script(box, program + rounds), **options)
    called = box.stacks().called_by(r"CALLER-\d+;")
    right = called.where(lambda stack: stack[-2] == stack[-1].replace("WORK", "CALLER"))
    assert not called.without(right).ending_in(r"WORK-\d+|SURVIVOR").total
    return right.share_of(called)


def test_freed_code_that_is_read_late_does_not_name_its_successor(box):
    """The collector leaves the bytes of WORK-1 as they were, until WORK-2 takes their place."""
    to_recorder = '(sb-unix:unix-kill (alien-funcall (extern-alien "getppid" (function int)))'
    rounds = f"""
        (dotimes (n 4)
          (when (= n 1) {to_recorder} sb-unix:sigstop))
          (funcall (numbered "CALLER" n) (make (numbered "WORK" n)))
          (when (= n 0) (funcall *survivor*))
          (sb-sys:scrub-control-stack)
          (when (= n 2) (sleep 0.1))
          (gc :gen 1)
          (when (= n 1) {to_recorder} sb-unix:sigcont) (sleep 0.1)))
    """
    assert record_short_lived_work(box, ":dynamic", rounds, flags=["--sampler", "perf"]) > 0


@pytest.mark.parametrize("space", [":immobile", ":dynamic"])
def test_code_that_is_freed_or_moved_never_lends_its_name(box, space):
    rounds = """
        (dotimes (n 30)
          (funcall (numbered "CALLER" n) (make (numbered "WORK" n)))
          (when (zerop (mod n 5)) (funcall *survivor*))
          (sleep 0.1) ; A recorder that is a collection behind names no new code.
          (sb-sys:scrub-control-stack)
          (gc :gen 1))
    """
    assert record_short_lived_work(box, space, rounds) > 0.5
    codes = box.json("code")
    addresses = [code["address"] for code in codes if code["name"].startswith("WORK-")]
    if space == ":immobile":
        assert len(set(addresses)) < len(addresses)
    else:
        assert len({code["address"] for code in codes if code["name"] == "SURVIVOR"}) > 1


def test_init_files_arguments_and_output_are_the_same(box):
    box.write(box.home / ".sbclrc", "(print :init)")
    program = box.write(
        "show.lisp", SPIN + "(defun work () (spin 200)) (work) (print *posix-argv*)"
    )
    command = ["sh", "-c", 'sbcl --noinform --non-interactive --load "$0" extra; echo $?', program]
    bare = box.run(*command)
    assert ":INIT" in bare.stdout
    assert box.record(*command).stdout == bare.stdout
    assert box.stacks().ending_in("WORK").total > 30


def test_an_executable_saved_under_the_recorder_is_clean_and_is_named(box):
    save = """(defun work () (spin 200))
              (save-lisp-and-die "app" :executable t :toplevel 'work)"""
    box.record(*script(box, save))
    assert b"JITBEACON" not in (box.dir / "app").read_bytes().upper()
    box.record("./app", status=None)
    assert box.stacks().through("SB-IMPL::%START-LISP").ending_in("WORK").total > 30


def test_a_running_process_is_named_by_record_and_by_stack(box):
    target = box.start(*script(box, FOREVER))
    target.wait_for_output("READY")
    summary = attach(box, target.pid, "--duration", "0.4").wait().stderr
    dump = box.jitbeacon("stack", "-p", target.pid, env=WITHOUT_LEAK_CHECK).stdout
    assert "announc" not in summary
    stacks = box.stacks()
    assert stacks.through("LOAD", "START", "WORK").share_of(stacks) > 0.9
    assert CALLERS.search(dump)


def test_a_core_dump_is_named(box):
    target = box.start(
        *script(box, FOREVER, "--dynamic-space-size", "80MB"), preexec_fn=allow_cores
    )
    target.wait_for_output("READY")
    core = dump_core(box, target, "gcore", signal.SIGKILL)
    assert CALLERS.search(box.jitbeacon("stack", core).stdout)
