"""LuaJIT's traces are named with no flags, and Lua programs behave as they do without us."""

import shutil

import pytest

from harness.chains import (
    ANY,
    GENERATED,
    HOT,
    Truth,
    assert_three_to_one,
    assert_true_stacks,
    libraries_of_code,
)
from harness.stage import tool
from harness.unchanged import assert_unchanged

extra = pytest.mark.extra
OFTEN = ["-F", "4999"]
SPIN = """
local function spin(n) local x = 0 for i = 1, n do x = (x * 3 + i) % 1001 end return x end
print(spin(1e6))
"""


def loader(stage):
    module = next(stage.dir.glob("prefix/**/luajit/jitbeacon.so"))
    return f"package.loadlib('{module}', 'luaopen_jitbeacon')()"


def compiled(box):
    return [code for code in box.json("code") if code["tier"] == "optimized"]


def names(box):
    return {code["name"] for code in compiled(box)}


def test_the_chain_is_named_and_split_under_its_true_callers(box):
    box.record(tool("luajit"), box.stage.workload("chain.lua"), "1.5", flags=OFTEN)
    stacks = box.stacks()
    hot = stacks.ending_in(HOT)
    assert stacks.ending_in(GENERATED).share_of(hot) <= 0.01
    assert_three_to_one(stacks)
    assert libraries_of_code(box) == {"LuaJIT"}
    assert_true_stacks(stacks, Truth(HOT, rf"main;lua_cpcall;(\[luajit{ANY};){{3}}lua_pcall;"))

    traces = compiled(box)
    first = next(code for code in traces if code["name"] == "hot_a")
    assert (first["file"], first["line"]) == (str(box.stage.workload("chain.lua")), 13)
    assert {entry["line"] for entry in first["lines"]} == {14}
    # The side trace from the end of hot_a's loop returns to its caller.
    side = {code["name"] for code in traces if "of trace 1" in code["notes"][0]["text"]}
    assert {"hot_a", "middle"} <= side


def test_inlined_calls_are_frames(box):
    script = """
        local points = {}
        for i = 1, 64 do points[i] = {x = i + 0.5} end
        local function slow(point, s)
            local a = math.sin(point.x + s)
            a = math.sin(a + s) + math.sin(a - s)
            if a > 100 then return 0 end
            return a
        end
        local function relay(point, ...) return (slow(point, ...)) end
        local function by_tail_call(point, s) return relay(point, s) end
        local function run()
            local s = 0
            for i = 1, 4e6 do s = by_tail_call(points[i % 64 + 1], s) * 0.1 end
        end
        run()"""
    box.record(tool("luajit"), box.write("inlined.lua", script))
    in_sine = box.stacks().through("run", r".*sin.*|\[libm.*")
    assert in_sine.total > 30
    assert in_sine.through("run", "relay", "slow").share_of(in_sine) >= 0.99
    assert in_sine.through("by_tail_call").total == 0


def test_each_way_to_define_a_function_gives_its_name(box):
    script = """
        local M, all = {inner = {}}, {}
        local function plain(n) LOOP end
        function M.inner.dotted(n, ...) LOOP end
        function M:method(n) LOOP end
        local assigned =
            function(n --[[ count ]], unused) LOOP end
        M["with space"] = function(n) LOOP end
        local t = {first = 1, field = function(n) LOOP end}
        local function maker(unused) return function(n) LOOP end end
        local one, other = function(n) LOOP end, 2
        local made = loadstring("return function(n) LOOP end", "@gone.lua")()
        package.loaded.built = {by_module = loadstring("return function(n) LOOP end", "=x")()}
        for _, f in ipairs{plain, M.inner.dotted, assigned, M["with space"], t.field, maker(),
                           one, made, package.loaded.built.by_module} do f(500) end
        M:method(500)
        local n = 500 LOOP""".replace("LOOP", "local x = 0 for i = 1, n do x = x + i end")
    box.record(tool("luajit"), box.write("names.lua", script.replace("\n", "\r\n")))
    assert {(code["name"], code["line"]) for code in compiled(box)} == {
        ("plain", 3),
        ("M.inner.dotted", 4),
        ("M:method", 5),
        ("assigned", 7),
        ("with space", 8),
        ("field", 9),
        ("(anonymous)", 10),
        ("(anonymous)", 11),
        ("gone.lua:1", 1),
        ("built.by_module", 1),
        ("(main chunk)", None),
    }


def test_a_flush_ends_the_traces(box):
    script = """
        local function before() for i = 1, 1000 do end end
        local function after() for i = 1, 1000 do end end
        before() jit.flush() after() os.exit(0)"""
    box.record(tool("luajit"), "-e", "loadstring(os.getenv('SCRIPT'))()", env={"SCRIPT": script})
    before, after = compiled(box)
    assert (before["name"], after["name"]) == ("before", "after")
    assert before["end_ns"] <= after["time_ns"]


def test_the_program_sees_nothing_new(box):
    script = """
        for _, t in ipairs{_G, package.loaded, package.preload, jit, arg} do
            local keys = {}
            for key in pairs(t) do keys[#keys + 1] = tostring(key) end
            table.sort(keys)
            print(table.concat(keys, " "))
        end
        print(package.path, package.cpath, jit.status())
        print(pcall(function() jit.attach(1) end))
        print(pcall(function() jit.attach(print, {}) end))
        local weak = setmetatable({}, {__mode = "k"})
        local f = loadstring("for i = 1, 1000 do end")
        weak[f] = true f() f = nil
        collectgarbage() collectgarbage()
        print(next(weak))
        local function forever(n) return 1 + forever(n + 1) end
        print((pcall(forever, 1)))
        error("the end")"""
    assert assert_unchanged(box, tool("luajit"), box.write("a.lua", script), "x").status == 1


def test_the_programs_own_handlers_run_beside_ours(box):
    script = """
        local steps = 0
        local function on_trace(what) print(what, debug.traceback("", 2)) end
        local function on_record() steps = steps + 1 end
        local function watched() for i = 1, 1000 do end end
        local function unwatched() for i = 1, 1000 do end end
        jit.attach(on_trace, "trace") jit.attach(on_record, "record")
        watched()
        jit.attach(on_trace) jit.attach(on_record)
        unwatched()
        print(steps)"""
    assert "stop" in assert_unchanged(box, tool("luajit"), box.write("a.lua", script)).stdout
    assert names(box) == {"watched", "unwatched"}


@pytest.mark.parametrize("flag", ["-jv", "-jdump=tbi", "-jp=i9999", "-joff", "-E"])
def test_luajits_own_tools_and_switches_keep_working(box, flag):
    assert assert_unchanged(box, tool("luajit"), flag, box.write("a.lua", SPIN)).status == 0
    if flag in ("-joff", "-E"):
        assert "no generated code" in box.jitbeacon("code", status=None).stderr
    else:
        assert "spin" in names(box)


def test_the_summary_says_why_nothing_was_named(box):
    result = box.record(tool("luajit"), "-E", box.stage.workload("chain.lua"), "0.3")
    assert "LUA_INIT" in result.stderr


@pytest.mark.parametrize(
    "lua", ["luajit", *(pytest.param(name, marks=extra) for name in ("lua5.1", "lua5.4"))]
)
def test_the_users_lua_init_still_runs(box, lua):
    box.write('odd "name\\.lua', "#!/bin/lua\nprint('from a file', select('#', ...))")
    script = box.write("a.lua", SPIN)
    for init in ["print('text') -- remark", '@odd "name\\.lua', "\n\nerror('bad')", "x = = 1"]:
        bare = assert_unchanged(box, tool(lua), script, env={"LUA_INIT": init})
        if lua == "luajit" and bare.status == 0:
            assert "spin" in names(box)
    assert_unchanged(box, tool(lua), script, env={"LUA_INIT_5_4": "print(54)"})


def test_luajit_runs_if_the_module_will_not_load(box):
    prefix = shutil.copytree(box.stage.dir / "prefix", box.dir / "prefix", symlinks=True)
    next(prefix.glob("**/luajit/jitbeacon.so")).write_text("not a library")
    script = box.write("a.lua", SPIN)
    result = box.run(prefix / "bin/jitbeacon", "record", "--", tool("luajit"), script)
    assert result.stdout == box.run(tool("luajit"), script).stdout


def test_loaded_by_hand_it_serves_other_tools_and_keeps_an_earlier_handler(box):
    line = loader(box.stage)
    script = box.write("a.lua", f"{line} {line}{SPIN}")
    result = box.run(tool("luajit"), "-jv", script, env={"JITBEACON": "jitdump"})
    assert result.stderr.count("[TRACE") == 1
    codes = box.json("code", file=next(box.dir.glob("jit-*.dump")))
    assert sum("spin" in code["name"] for code in codes) == 1


@extra
def test_one_line_names_each_state_of_a_program_that_embeds_luajit(box):
    box.write("bench.lua", f"{loader(box.stage)}{SPIN}function event() spin(1e4) end")
    box.record(tool("sysbench"), "bench.lua", "--threads=2", "--events=2000", "run")
    stacks = box.stacks()
    assert stacks.ending_in(GENERATED).share_of(stacks.ending_in("spin")) <= 0.01
    assert sum(code["name"] == "trace exit" for code in box.json("code")) >= 2


@pytest.mark.extra
def test_code_has_no_runtimes_name_beside_another_jit(box):
    """A graphics driver, say, loads LLVM, whose code reaches us in the same form."""
    box.record(tool("luajit"), "-e", 'require("ffi").load("libLLVM-14.so.1") for i = 1, 1e8 do end')
    assert libraries_of_code(box) == {"generated"}
