"""Changes to knobs, rules and sinks are events in the profile."""

import contextlib
import json
import sqlite3

CHANGES = [
    ("knob_set", "mode", "lazy", "environment"),
    ("knob_set", "threshold", "50", "host"),
    ("barred", "g*\033[2J", None, "host"),
    ("allowed", "good", None, "host"),
    ("enabled", "gdb", None, "host"),
    ("disabled", "gdb", None, "host"),
]


def test_each_change_is_in_the_timeline_the_overview_and_the_exports(box):
    box.record(box.stage.program("steered"), env={"JITBEACON_KNOBS": "mode=lazy"})
    rows = [(r["event"], r["subject"], r["value"], r["by"]) for r in box.json("code", "--timeline")]
    assert rows == [CHANGES[0], ("compiled", None, None, None), *CHANGES[1:]]
    assert [row["function"] for row in box.json("code", "--functions")] == ["f"]

    for flags in [], ["--timeline"]:
        text = box.jitbeacon("code", *flags).stdout
        assert "knob_set threshold to 50, by the program" in " ".join(text.split())
        assert "\033" not in text

    box.jitbeacon("export", "--format", "sqlite", "-o", "out.db")
    with contextlib.closing(sqlite3.connect(box.dir / "out.db")) as database:
        query = "SELECT kind, subject, value, made_by FROM jit_changes"
        assert database.execute(query).fetchall() == CHANGES
    box.jitbeacon("export", "--format", "chrome", "-o", "out.json")
    events = json.loads((box.dir / "out.json").read_text())["traceEvents"]
    assert [e["args"]["value"] for e in events if e["name"] == "knob_set"] == ["lazy", "50"]
