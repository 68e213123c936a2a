"""What the tests run. An ordinary user may be unable to read the checkout, so it is copied out."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[3]
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"

# Below the tools directory, where scripts/test --all puts the environments of scripts/packages.
CONDA_PROGRAMS = {
    "dotnet": "dotnet/lib/dotnet/dotnet",
    "julia": "julia/bin/julia",
    "node26": "node26/bin/node",
    "python3.15": "python/bin/python3.15",
    "ruby": "ruby/bin/ruby",
}


def tool(name):
    """The path of a runtime or other program. A missing one fails the test."""
    if name in CONDA_PROGRAMS:
        tools = Path(os.environ.get("JITBEACON_TOOLS", REPOSITORY / "build/tools")).resolve()
        found = shutil.which(tools / CONDA_PROGRAMS[name])
    else:
        found = shutil.which(name, path=SYSTEM_PATH) or shutil.which(name)
    if not found:
        pytest.fail(f"{name} is not installed: scripts/test --all installs it", pytrace=False)
    return Path(found)


def is_sanitized(build):
    cache = build / "CMakeCache.txt"
    return cache.exists() and "SANITIZE:STRING=\n" not in cache.read_text()


class Stage:
    def __init__(self, build, directory, platform_build=None):
        """With a build of tests/platforms, the hosts and examples come from that."""
        if not (build / "tests/programs").is_dir():
            pytest.exit(f"{build} has no build of the tests: pass --build-dir", returncode=2)
        os.umask(0o022)
        directory.chmod(0o755)
        self.build = build
        self.dir = directory
        self.is_sanitized = is_sanitized(build)
        self.hosts_build = platform_build or build
        self.platform = platform_build.name if platform_build else None
        self.emulator = (platform_build / "emulator").read_text().split() if platform_build else []
        self.jitbeacon = directory / "prefix/bin/jitbeacon"
        subprocess.run(
            ["cmake", "--install", build, "--prefix", directory / "prefix"],
            check=True,
            stdout=subprocess.DEVNULL,
            timeout=60,
        )

    def workload(self, name):
        """A file of tests/workloads."""
        return self._copy(REPOSITORY / "tests/workloads", "workloads") / name

    def program(self, name):
        """minijit, or a program of tests/programs."""
        return self._copy(self.hosts_build / "tests/programs/bin", "programs") / name

    def example(self, name):
        """A program of examples/, or a source file of examples/duo/programs."""
        if name.endswith(".duo"):
            return self._copy(REPOSITORY / "examples/duo/programs", "duo") / name
        copy = self.dir / f"examples/{name}"
        if not copy.exists():
            copy.parent.mkdir(exist_ok=True)
            shutil.copy(self.hosts_build / "examples" / name, copy)
            copy.chmod(0o755)
        return copy

    def shared_library(self):
        """The libjitbeacon.so that goes with the programs."""
        if self.platform:
            return self.program("libjitbeacon.so")
        return next(self.dir.glob("prefix/**/libjitbeacon.so"))

    def command_for(self, argv):
        """Puts the emulator before a program that needs one."""
        is_host = Path(argv[0]).parent in (self.dir / "programs", self.dir / "examples")
        return [*self.emulator, *argv] if is_host else argv

    def npm_package(self, name):
        """The directory of a package that package.json lists."""
        return self._copy(REPOSITORY / "node_modules" / name, f"node_modules/{name}")

    def _copy(self, source, name):
        copy = self.dir / name
        if not copy.exists():
            if not source.is_dir():
                pytest.fail(f"{source} is missing: scripts/test --all makes it", pytrace=False)
            shutil.copytree(source, copy)
            subprocess.run(["chmod", "-R", "a+rX", copy], check=True, timeout=60)
        return copy
