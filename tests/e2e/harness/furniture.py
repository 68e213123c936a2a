"""The files and processes that the manual's examples take for granted."""

import re
import shutil

from harness.stage import REPOSITORY, tool

SHORT_S = "0.2"
# Names that the manual uses for programs that Debian numbers, or that are not on the path.
ALIASES = {
    "clang": "clang-19",
    "lldb": "lldb-19",
    "lli": "lli-19",
    "llvm-config": "llvm-config-14",
    "python3.15": "python3.15",
    "ruby": "ruby",
}
POSTGRES = "/usr/lib/postgresql/15/bin"
# A file of the manual's: the workload that it is, and what is renamed in that.
WORKLOADS = {
    "App.java": ("Chain.java", {"Chain": "App"}),
    "app.js": ("chain.js", {"hot_a": "parse"}),
    "app.py": ("chain.py", {"hot_a": "hot"}),
    "app.raku": ("chain.raku", {}),
    "app.rb": ("chain.rb", {}),
    "prog.c": ("chain.c", {}),
    "program.lisp": ("chain.lisp", {}),
} | {name: (name, {}) for name in ("bridges.py", "chain.c", "chain.lua", "chain.py")}
SERVERS = {
    "server.js": "setTimeout(() => {}, 300);\n",
    "server.py": "import time\n\nwhile True:\n    time.sleep(0.01)\n",
}
MY_JIT = ("my-jit", "vm", "bin/myvm", "app", "host")
PROFILES = ("jitbeacon", "app", "a", "b", "old", "new", "run-1", "run-2", "server")

# What costs more is made only for a block that names it.
MADE_ON_DEMAND = {
    r" App\b": "javac App.java",
    "^cc mcjit": "cp examples/llvm/mcjit.c .; cc -c mcjit.c -o my_jit.o $(llvm-config --cflags)",
    # Unless the block records it itself.
    r"\A(?!(?s:.*)perf record)(?s:.*)(perf report|perf\.data)": "perf record ./my-jit",
    "jit-13747": "zstd -dc node26-excerpt.jitdump.zst > jit-13747.dump",
    "postgres -D": "initdb --no-sync data && printf '%s\\n' \"listen_addresses = ''\" "
    "\"unix_socket_directories = '$PWD'\" 'shared_buffers = 8MB' >> data/postgresql.conf",
}


class Furniture:
    """Makes one directory that has it all, and copies it for each page."""

    def __init__(self, box):
        self._box = box
        self.prefix = box.stage.jitbeacon.parents[1]
        self.libraries = next(self.prefix.glob("lib*/libjitbeacon.so")).parent
        self._set_environment(box)
        self._add_sources()
        self._add_checkout()
        box.run("cc", "-O1", "-g", "-c", "jit.c", "-o", "host.o")
        box.run("cc", "host.o", "-ljitbeacon", "-o", MY_JIT[0])
        for name in MY_JIT[1:]:
            shutil.copy(box.dir / MY_JIT[0], box.dir / name)
        self.recorded_pid = self._add_recording()

    def move_into(self, box):
        self._set_environment(box)
        box.run("cp", "-R", f"{self._box.dir}/.", ".")
        (box.home / ".local").symlink_to(self.prefix)

    def add_for(self, box, script):
        for pattern, command in MADE_ON_DEMAND.items():
            if re.search(pattern, script, re.MULTILINE):
                box.run("sh", "-ec", command)
        if re.search(r"\bcore\b", script):
            pid = self.start_my_jit(box, "stuck")
            box.run("sh", "-ec", f"gcore {pid} && mv core.{pid} core && kill {pid}")

    def start_my_jit(self, box, how="forever"):
        process = box.start("./my-jit", how)
        process.wait_for_output("ready")
        return process.pid

    def _set_environment(self, box):
        """As if the product were installed in a place that the system searches."""
        box.env |= {
            "PATH": f"{self.prefix}/bin:{box.dir}/bin:{POSTGRES}:{box.env['PATH']}",
            "CPATH": f"{self.prefix}/include",
            "LIBRARY_PATH": str(self.libraries),
            "LD_LIBRARY_PATH": str(self.libraries),
            "PKG_CONFIG_PATH": f"{self.libraries}/pkgconfig",
            "TMPDIR": str(box.home),
        }

    def _add_sources(self):
        box = self._box
        for name, (workload, renamed) in WORKLOADS.items():
            text = box.stage.workload(workload).read_text().replace("1.5", SHORT_S)
            for old, new in renamed.items():
                text = text.replace(old, new)
            box.write(name, text)
        for name, text in SERVERS.items():
            box.write(name, text)
        box.write("jit.c", (REPOSITORY / "tests/programs/my_jit.c").read_text())
        box.copy_in(REPOSITORY / "tests/data/node26-excerpt.jitdump.zst")
        (box.dir / "bin").mkdir()
        for alias, name in ALIASES.items():
            (box.dir / "bin" / alias).symlink_to(tool(name))

    def _add_checkout(self):
        """The parts of a clone and of its build that the manual names."""
        top, stage = self._box.dir, self._box.stage
        shutil.copytree(REPOSITORY / "examples", top / "examples")
        shutil.copytree(stage.build / "python", top / "build/python")
        (top / "build/examples").mkdir()
        links = {
            "include": self.prefix / "include",
            "libjitbeacon.a": self.libraries / "libjitbeacon.a",
            "build/libjitbeacon.a": self.libraries / "libjitbeacon.a",
            "build/jitbeacon": stage.jitbeacon,
        }
        for name in ("duo", "tiny_jit", "llvm-jitlink-19"):
            links[f"build/examples/{name}"] = stage.example(name)
        for name, target in links.items():
            (top / name).symlink_to(target)

    def _add_recording(self):
        """One run of my-jit leaves a file of each kind. Returns its pid."""
        box = self._box
        pid = box.record("./my-jit", env={"JITBEACON": "jitdump,perfmap,calls"}).stdout.split()[1]
        box.run("sh", "-ec", f"mv /tmp/perf-{pid}.map . && zstd -k perf-{pid}.map")
        for name in PROFILES[1:]:
            box.run("cp", box.profile, f"{name}.jbp")
        return pid
