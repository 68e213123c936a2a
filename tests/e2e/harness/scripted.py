"""tests/scripted/host.c, a host of the library that takes the steps in its arguments."""

import json

from harness.process import wait_until
from harness.running import WITHOUT_LEAK_CHECK


def host(box, *steps, linking="static"):
    """The command that runs it."""
    box.env |= WITHOUT_LEAK_CHECK if linking == "shared" else {}
    box.env["LIBRARY"] = str(next(box.stage.dir.glob("prefix/lib*/**/libjitbeacon.so")))
    return [box.stage.program(f"scripted_{linking}"), *steps]


def reach(target, word):
    wait_until(lambda: word in target.stdout.split(), f"the host to reach {word}")


def names(loads):
    return [load["name"] for load in loads]


def live_code(box, pid):
    return json.loads(box.jitbeacon("code", "-p", pid, "--json").stdout)


def assert_ran(box, *functions, may_end_unnamed=False):
    """All the work was done below these, in whole stacks with their inlined calls."""
    busy = box.stacks().through("busy_frame")
    shares = [
        busy.whole().through("run_code", name, "middle", "inner", "busy_frame").total
        for name in functions
    ]
    assert min(shares) > 10, busy
    unnamed = busy.through(r"\[generated code.*").total if may_end_unnamed else 0
    assert sum(shares) + unnamed == busy.total and unnamed < shares[-1], busy


def assert_described(load):
    assert (load["tier"], load["file"], load["line"]) == ("hot", "main.src", 10)
    assert [tuple(line.values()) for line in load["lines"]] == [
        (0, "main.src", 11, 0),
        (3, "lib.src", 33, 2),
        (5, "main.src", 13, 0),
    ]
    assert [tuple(call.values()) for call in load["inlines"]] == [
        ("middle", "lib.src", 20, 0, 12),
        ("inner", "lib.src", 30, 1, 22),
    ]
    assert load["notes"] == [{"offset": 3, "text": "v1 = call v0"}]
