"""Builds the package for pip. It needs only a C compiler, so it also works offline."""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shlex
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

_ROOT = Path(__file__).resolve().parent.parent
_PACKAGE = _ROOT / "python" / "jitbeacon"
_VERSION = re.findall(r"project\(jitbeacon VERSION (\S+)", (_ROOT / "CMakeLists.txt").read_text())[
    0
]
_NAME = f"jitbeacon-{_VERSION}"
_METADATA = f"""\
Metadata-Version: 2.1
Name: jitbeacon
Version: {_VERSION}
Summary: Ask PyPy's JIT what it did, and steer it
Requires-Python: >=3.9
Classifier: Programming Language :: Python :: Implementation :: PyPy
Classifier: Typing :: Typed
""".encode()


def _compile_library() -> bytes:
    compiler = shlex.split(os.environ.get("CC", "cc"))
    with tempfile.TemporaryDirectory() as directory:
        library = Path(directory, "libjitbeacon.so")
        command = [
            *compiler,
            *["-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden", "-pthread"],
            *["-D_GNU_SOURCE", f'-DJBI_VERSION="{_VERSION}"', "-I.", "-Iinclude"],
            *shlex.split(os.environ.get("CFLAGS", "")),
            *sorted(str(source.relative_to(_ROOT)) for source in _ROOT.glob("lib/**/*.c")),
            *["-Wl,--version-script=lib/jitbeacon.map", "-o", str(library)],
        ]
        try:
            subprocess.run(command, cwd=_ROOT, check=True)
        except FileNotFoundError:
            raise SystemExit(f"cannot run {compiler[0]}: install a C compiler, or set CC") from None
        return library.read_bytes()


def _modules() -> list[Path]:
    return [*sorted(_PACKAGE.glob("*.py")), _PACKAGE / "py.typed"]


def _record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    tag = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
    info = f"{_NAME}.dist-info"
    files = {f"jitbeacon/{module.name}": module.read_bytes() for module in _modules()}
    files["jitbeacon/libjitbeacon.so"] = _compile_library()
    files[f"{info}/METADATA"] = _METADATA
    files[f"{info}/LICENSE"] = (_ROOT / "LICENSE").read_bytes()
    files[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    record = "".join(_record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()
    name = f"{_NAME}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            wheel.writestr(path, content)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    paths = ["CMakeLists.txt", "LICENSE", "pyproject.toml", "include", "lib"]
    paths += [str(file.relative_to(_ROOT)) for file in [Path(__file__).resolve(), *_modules()]]
    name = f"{_NAME}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive:
        for path in paths:
            archive.add(_ROOT / path, f"{_NAME}/{path}")
        metadata = tarfile.TarInfo(f"{_NAME}/PKG-INFO")
        metadata.size = len(_METADATA)
        archive.addfile(metadata, io.BytesIO(_METADATA))
    return name
