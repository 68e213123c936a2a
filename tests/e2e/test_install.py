"""The installed tree, the Debian package, and each way in which a project takes the library."""

import json
import os
import re
import shlex
import signal
import subprocess
from collections import Counter

import pytest

from harness.chains import GENERATED, HOT
from harness.stage import REPOSITORY, tool

pytestmark = [pytest.mark.extra, pytest.mark.once]

CONSUMER = REPOSITORY / "tests/consumer"
STRICT = ["-Wall", "-Wextra", "-Werror"]
LIBRARY_SOURCES = ["CMakeLists.txt", "LICENSE", "cmake", "include", "lib"]


def build_step(*argv, env=None, **options):
    """Runs as whoever runs the tests, since it reads the checkout. Returns what it printed."""
    environment = os.environ | (env or {})
    result = subprocess.run(
        argv, capture_output=True, text=True, env=environment, timeout=600, check=False, **options
    )
    assert result.returncode == 0, f"{argv}:\n{result.stdout}\n{result.stderr}"
    return result.stdout


def cache_of(build):
    return dict(re.findall(r"(?m)^(\w+):\w+=(.*)", (build / "CMakeCache.txt").read_text()))


def files_in(directory):
    return sorted(str(p.relative_to(directory)) for p in directory.rglob("*") if not p.is_dir())


def assert_named_trace(box, program, **options):
    trace = box.run(program, status=-signal.SIGSEGV, **options).stderr
    assert re.search(r"#0 +0x\w+ generated_store\+0x0 \[jit\]\n +#1 +0x\w+ main\+", trace), trace


@pytest.fixture(scope="module")
def prefix(module_box):
    """Installed under DESTDIR for one prefix, and then moved to another."""
    install = ["cmake", "--install", module_box.stage.build, "--prefix", "/opt/first place"]
    build_step(*install, env={"DESTDIR": str(module_box.dir / "staged")})
    return (module_box.dir / "staged/opt/first place").rename(module_box.dir / "second place")


@pytest.mark.parametrize(("runtime", "script"), [("node", "chain.js"), ("pypy3", "chain.py")])
def test_a_moved_tree_names_generated_code(box, prefix, runtime, script):
    box.run(
        prefix / "bin/jitbeacon", "record", "--", tool(runtime), box.stage.workload(script), "1"
    )
    stacks = box.stacks()
    hot = stacks.ending_in(f"{HOT}|middle|outer")  # V8 may inline the chain.
    assert hot.total >= 20
    assert stacks.ending_in(GENERATED).share_of(hot) < 0.1


def test_a_moved_tree_counts_instrumented_calls(box, prefix):
    source = box.write("p.c", "void leaf(void) {} int main(void) { leaf(); leaf(); }")
    box.run("cc", "-finstrument-functions", source)
    box.run(prefix / "bin/jitbeacon", "record", "--trace", "calls", "--", "./a.out")
    assert box.stacks("--metric", "calls").ending_in("leaf").total == 2


def test_a_moved_tree_has_its_addr2line_and_python_package(box, prefix):
    assert "jitbeacon" in box.run(prefix / "lib/jitbeacon/drop-in/addr2line", "--version").stdout
    path = {"PYTHONPATH": str(prefix / "lib/python3/dist-packages")}
    found = box.run(tool("pypy3"), "-c", "import jitbeacon; print(jitbeacon.__file__)", env=path)
    assert found.stdout.startswith(str(prefix))


def test_nothing_installed_refers_to_where_it_was_built(stage, prefix):
    for path in (prefix / name for name in files_in(prefix)):
        assert path.resolve(strict=True).is_relative_to(prefix)
        text = path.read_bytes().decode(errors="replace")
        if text.startswith("\x7fELF"):
            text = build_step("readelf", "--dynamic", path)
        if path.suffix != ".a":
            for place in (stage.build, REPOSITORY, "first place"):
                assert f"{place}/" not in text and f"{place}]" not in text, path


def adapter_findings(box, jitbeacon):
    checks = json.loads(box.run(jitbeacon, "doctor", "--json").stdout)["checks"]
    return {check["value"]: check["status"] for check in checks if "adapter" in check["check"]}


def test_doctor_lists_the_adapters(box, prefix):
    (runtimes, status), (llvm, _) = adapter_findings(box, prefix / "bin/jitbeacon").items()
    assert status == "ok"
    assert {"CPython", "HotSpot", "LuaJIT", "Node", "PyPy", "Ruby"} < set(runtimes.split(", "))
    assert re.fullmatch(r"for LLVM .*14, .*19.*", llvm)


def test_a_command_without_its_adapters_says_so(box):
    alone = box.copy_in(box.stage.jitbeacon)
    findings = adapter_findings(box, alone)
    assert (findings["none for PyPy"], findings["left out"]) == ("warning", "info")
    result = box.run(alone, "record", "--", tool("pypy3"), box.stage.workload("chain.py"), "0.3")
    assert "lacks names: this jitbeacon cannot find its adapter" in result.stderr


def test_adapters_are_left_out_where_their_runtimes_are_absent(box):
    absent = ["-DJITBEACON_JDK_HEADERS=OFF", "-DCMAKE_CXX_COMPILER=NOTFOUND"]
    build_step("cmake", "-S", REPOSITORY, "-B", box.dir, "-G", "Unix Makefiles", *absent)
    targets = build_step("make", "help", cwd=box.dir)
    assert "pypy_adapter" in targets
    assert "jvm_agent" not in targets and "llvm-" not in targets


def test_find_package_gives_every_library(box, prefix):
    options = [f"-DCMAKE_PREFIX_PATH={prefix}", "-DVERSION=0.1", "-DCOMPONENTS=llvm-19"]
    build_step("cmake", "-S", CONSUMER, "-B", box.dir, *options)
    build_step("cmake", "--build", box.dir)
    for program in ("shared", "static", "instrumented", "adapters"):
        assert_named_trace(box, box.dir / program)
    for wanted, refusal in [("-DCOMPONENTS=llvm-9", "without llvm-9"), ("-DVERSION=99", '"99"')]:
        with pytest.raises(AssertionError, match=refusal):
            build_step("cmake", box.dir, wanted)


@pytest.mark.parametrize("kind", [[], ["--static"]])
def test_pkg_config_gives_the_library(box, prefix, kind):
    path = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = box.run("pkg-config", "--cflags", "--libs", *kind, "jitbeacon", env=path).stdout
    linking = ["-rdynamic", *(["-Wl,-Bstatic"] if kind else [])]
    box.run("cc", box.copy_in(CONSUMER / "crash.c"), *linking, *shlex.split(flags), "-Wl,-Bdynamic")
    libraries = {} if kind else {"LD_LIBRARY_PATH": str(prefix / "lib")}
    assert_named_trace(box, "./a.out", env=libraries)


@pytest.fixture(scope="module")
def fetched(module_box):
    """The consumer's build. Its repository has only the library, as it is in the working tree."""
    origin, build = module_box.dir / "origin", module_box.dir / "fetched"
    origin.mkdir()
    build_step("cp", "-r", *LIBRARY_SOURCES, origin, cwd=REPOSITORY)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email="]
    for command in ("init -b main", "add .", "commit --no-gpg-sign -m Start"):
        build_step(*git, *command.split())
    build_step("cmake", "-S", CONSUMER, "-B", build, f"-DURL={origin.as_uri()}")
    build_step("cmake", "--build", build, "--parallel", "2")
    return build


@pytest.mark.parametrize("program", ["shared", "static"])
def test_fetch_content_gives_the_library(box, fetched, program):
    assert_named_trace(box, fetched / program)


def test_fetch_content_leaves_the_parent_alone(box, fetched):
    cache = cache_of(fetched)
    assert cache["CMAKE_BUILD_TYPE"] == cache["CMAKE_C_FLAGS"] == ""
    assert not {"CMAKE_CXX_COMPILER", "PKG_CONFIG_EXECUTABLE", "CMAKE_INSTALL_LIBDIR"} & set(cache)
    assert not [*fetched.glob("libjitbeacon*"), *fetched.glob("CPack*"), *fetched.glob("*.json")]
    build_step("cmake", "--install", fetched, "--prefix", box.dir)
    assert files_in(box.dir) == ["bin/static"]


def test_the_library_alone_can_be_the_top_project(box, fetched):
    source = fetched.parent / "origin"
    build_step("cmake", "-S", source, "-B", box.dir, "-DJITBEACON_LIBRARY_ONLY=ON")
    assert not {"CMAKE_CXX_COMPILER", "PKG_CONFIG_EXECUTABLE"} & set(cache_of(box.dir))
    assert "jitbeacon.pc" in (box.dir / "cmake_install.cmake").read_text()


@pytest.fixture(scope="module")
def pair(module_box):
    build_step(REPOSITORY / "scripts/amalgamate", module_box.dir / "pair/jitbeacon")
    return module_box.dir / "pair/jitbeacon"


@pytest.fixture(scope="module", params=["gcc", "clang-14"])
def pair_object(request, pair):
    build_step(request.param, *STRICT, "-fPIC", "-c", "jitbeacon.c", cwd=pair)
    return pair / "jitbeacon.o"


def test_the_generated_pair_gives_the_library(box, pair, pair_object):
    box.run("cc", "-rdynamic", "-I", pair.parent, box.copy_in(CONSUMER / "crash.c"), pair_object)
    assert_named_trace(box, "./a.out")


def symbols(*arguments):
    """Type, name and size of each. A name loses what makes it unique in the pair."""
    rows = re.findall(r"(?m)^(\S+) (\w) \w+ (\w+)$", build_step("nm", "-P", *arguments))
    return [(kind, re.sub(r"(?<=\w)__.*|[.@].*", "", name), size) for name, kind, size in rows]


def test_the_pair_exports_what_the_library_does(box, stage, pair_object):
    box.run("cc", "-shared", pair_object, "-o", "plugin.so")
    ours, theirs = (
        {name for _, name, _ in symbols("-D", library)}
        for library in (box.dir / "plugin.so", stage.build / "libjitbeacon.so")
    )
    assert "jb_enter" in ours
    assert ours == theirs


def test_no_two_variables_become_one_in_the_pair(box, pair, fetched):
    """Two files' `static int count;` would, and no compiler says so. Neither build optimises."""
    build_step("cc", "-fPIC", "-c", pair / "jitbeacon.c", cwd=box.dir)
    joined, apart = (
        Counter(symbol for symbol in symbols(path) if symbol[0] in "bd")
        for path in (box.dir / "jitbeacon.o", next(fetched.rglob("libjitbeacon.a")))
    )
    assert max(apart.values()) > 1
    assert joined == apart


def test_the_debian_package(box):
    configuration = box.stage.build / "CPackConfig.cmake"
    build_step("cpack", "--config", configuration, "-B", box.dir)
    (package,) = box.dir.glob("jitbeacon_*.deb")
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", build_step("dpkg-deb", "-f", package, "Depends"))
    assert {"libc6", "libelf1", "libzstd1"} < set(depends)
    assert not [name for name in depends if re.search(r"llvm|c\+\+|capstone|^(?!z?lib)", name)]
    loaded = re.findall(rb"\0(lib[a-z]+)\.so\.(\d+)(?=\0)", box.stage.jitbeacon.read_bytes())
    linked = build_step("readelf", "--dynamic", box.stage.jitbeacon).encode()
    on_demand = {(name + major).decode() for name, major in loaded if name + b".so" not in linked}
    on_demand.discard("libopagent1")  # For a sink of the library, and not in Debian.
    assert on_demand == set(build_step("dpkg-deb", "-f", package, "Recommends").strip().split(", "))
    listing = build_step("dpkg-deb", "-c", package)
    assert set(re.findall(r"(?m)^\S+ (\S+)", listing)) == {"root/root"}
    assert "libjitbeacon-llvm" not in listing

    build_step("dpkg-deb", "-x", package, box.dir)
    usr = box.dir / "usr"
    assert {
        "include/jitbeacon/jitbeacon.h",
        "lib/cmake/jitbeacon/jitbeacon-config.cmake",
        "lib/libjitbeacon.so.0",
        "lib/pkgconfig/jitbeacon.pc",
        "lib/python3/dist-packages/jitbeacon/libjitbeacon.so",
        "share/bash-completion/completions/jitbeacon",
        "share/doc/jitbeacon/copyright",
        "share/fish/vendor_completions.d/jitbeacon.fish",
        "share/man/man1/jitbeacon-record.1.gz",
        "share/man/man3/libjitbeacon.3.gz",
        "share/zsh/vendor-completions/_jitbeacon",
    } < set(files_in(usr))
    assert files_in(usr / "lib/jitbeacon") == files_in(box.stage.dir / "prefix/lib/jitbeacon")
    assert ".debug_info" not in build_step("readelf", "--sections", usr / "bin/jitbeacon")
    assert "warning" not in adapter_findings(box, usr / "bin/jitbeacon").values()
