"""Stacks through real JITs are whole and true, with no flags.

test_runtimes.py and test_record_scale.py ask the same of the recordings that they make.
"""

import pytest

from harness.chains import ANY, GENERATED, TRUTHS, Truth, assert_true_stacks, assert_whole
from harness.stage import tool

extra = pytest.mark.extra
HEAVY = ["java", "java without inlining", "python3.15 with its JIT", "pypy3", "ruby", "sbcl"]
HEAVY += ["guile", "orc", "mcjit", "qemu"]


@pytest.mark.parametrize(
    "runtime", ["node", "luajit", "pcre2", *(pytest.param(name, marks=extra) for name in HEAVY)]
)
def test_the_chain_has_its_true_callers(box, chain, runtime):
    assert "checksum=" in box.record(*chain(runtime)).stdout
    assert_true_stacks(box.stacks(), TRUTHS[runtime])


@extra
def test_expressions_in_a_postgresql_server_have_their_true_callers(box):
    box.env["PATH"] += ":/usr/lib/postgresql/15/bin"
    box.env |= {"PGDATA": "data", "PGHOST": str(box.dir), "PGDATABASE": "postgres"}
    box.run("initdb", "--no-sync")
    script = """postgres -c listen_addresses= -k "$PGHOST" &
                until pg_isready --quiet; do sleep 0.1; done
                psql -XAt -v seconds=1 -f "$0"
                kill -INT $!; wait"""
    assert "checksum=" in box.record("sh", "-c", script, box.stage.workload("chain.sql")).stdout
    assert_true_stacks(box.stacks(), TRUTHS["postgres"])


@extra
def test_javac_enters_java_code_only_through_the_call_helper(box):
    method = "int m{0}(java.util.List<T> l) {{ return l.stream().mapToInt(x -> {0}).sum(); }}\n"
    box.write("Big.java", f"class Big<T> {{ {''.join(map(method.format, range(600)))} }}")
    box.record(tool("javac"), "Big.java")
    # The VM also calls generated stubs itself: to flush the code that it patches, and to copy.
    patchers = "CodeBuffer|AbstractICache|Compiled|InlineCacheBuffer|Native|nmethod|Runtime1"
    stub_callers = f"({patchers}|Unsafe_Copy)[^;]*;"
    truth = Truth(GENERATED, f"({TRUTHS['java'].callers}|{stub_callers})")
    assert_true_stacks(box.stacks(), truth, at_least=0.99)


@extra
def test_the_standard_library_on_pypy_is_unwound(box):
    box.record(tool("pypy3"), box.stage.workload("stdlib.py"), "3")
    stacks = box.stacks()
    assert_whole(stacks)
    jitted = stacks.whole().through(GENERATED)
    assert jitted.share_of(stacks) > 0.1
    # The interpreter that first enters generated code is dozens of frames deep.
    start = jitted.through("__libc_start_main", "pypy_main_startup", *[r"\[libpypy.*"] * 40)
    assert start.share_of(jitted) >= 0.99


@extra
def test_perl_under_qemu_has_one_generated_frame_below_the_cpu_loop(box):
    program = 'for (1..60000) { $h{$_ % 999} .= join ",", sort split //, $_ * $_ } print "done"'
    assert box.record(tool("qemu-x86_64"), tool("perl"), "-e", program).stdout == "done"
    stacks = box.stacks()
    assert_true_stacks(stacks, TRUTHS["qemu"], at_least=0.99)
    in_helpers = Truth(ANY, f"cpu_loop;cpu_exec;{ANY};{GENERATED};((?!{GENERATED}){ANY};)*")
    jitted = stacks.through(GENERATED)
    assert_true_stacks(jitted.without(jitted.ending_in(GENERATED)), in_helpers, at_least=0.99)
