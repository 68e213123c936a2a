"""scripts/check-layers refuses what it is there to refuse."""

import subprocess

import pytest

from harness.stage import REPOSITORY


def check(root, source, include):
    for header in ("src/base/a.h", "src/cli/a.h", "src/report/a.h", "src/runtimes/a.h", source):
        (root / header).parent.mkdir(parents=True, exist_ok=True)
        (root / header).touch()
    (root / source).write_text(f"#include <stdio.h>\n#include {include}\n")
    argv = [REPOSITORY / "scripts/check-layers", root]
    return subprocess.run(argv, capture_output=True, text=True, timeout=60, check=False)


def test_an_include_that_points_down_passes(tmp_path):
    assert check(tmp_path, "src/record/b.c", '"base/a.h"').returncode == 0


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("src/model/b.c", '"cli/a.h"'),
        ("src/model/b.h", "<cli/a.h>"),
        ("src/record/b.c", '"report/a.h"'),
        ("src/record/b.c", '"../report/a.h"'),
        ("src/formats/b.c", '"runtimes/a.h"'),
        ("lib/sinks/b.c", '"src/base/a.h"'),
    ],
)
def test_an_include_that_points_up_or_across_fails(tmp_path, source, include):
    result = check(tmp_path, source, include)
    assert result.returncode == 1
    assert result.stderr.startswith(f"{source}:2: ")


def test_a_new_folder_must_be_given_its_place(tmp_path):
    result = check(tmp_path, "src/new/b.c", '"base/a.h"')
    assert result.returncode == 1
    assert "has no row" in result.stderr
