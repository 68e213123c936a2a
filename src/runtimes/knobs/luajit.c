/* LuaJIT's -O parameters. A hook in LUA_INIT counts what its compiler does. */
#include "runtimes/luajit.h"
#include "runtimes/knobs/tunable.h"
#include "runtimes/row.h"

static const struct knob knobs[] = {
    {"hotloop", 56, .min = 1, .max = 30000}, /* Its counters have 16 bits, and count in twos. */
    {"hotexit", 10, .min = 1, .max = 250},   /* These have 8. */
    {"maxside", 100, .max = 5000},
    {"loopunroll", 15, .min = 1, .max = 500},
    {"callunroll", 3, .max = 60},
    {"recunroll", 2, .max = 20},
    {"instunroll", 4, .min = 1, .max = 100},
    {"maxtrace", 1000, .min = 250, .max = 65000},
    {"maxmcode", 512, .min = 256, .max = 262144},
    {"maxrecord", 4000, .min = 500, .max = 32000},
    {"maxsnap", 500, .min = 100, .max = 10000},
    {"maxirconst", 500, .min = 100, .max = 10000},
    {"tryside", 4, .max = 60},
    {"minstitch", 0, .max = 1000},
    {"sizemcode", 32, .min = 16, .max = 1024},
    {0},
};

static const struct suggestion suggestions[] = {
    {"flushes", 1, {{"maxtrace", 32}, {"maxmcode", 128}}},
    {"aborts_mcode", 1, {{"maxmcode", 128}, {"sizemcode", 16}}},
    {"aborts_too_long", 1, {{"maxrecord", 8}, {"maxirconst", 16}, {"maxsnap", 16}}},
    {"aborts_snapshots", 1, {{"maxsnap", 16}, {"maxrecord", 8}}},
    {"aborts_loop_unroll", 1, {{"loopunroll", 8}}},
    {"aborts_call_unroll", 1, {{"callunroll", 8}}},
    {"aborts_unstable", 1, {{"instunroll", 8}}},
    {"bridges", 90, {{"maxside", 20}, {"maxtrace", 32}, {"maxmcode", 128}}},
    {"stitches", 1, {{"minstitch", 1000}}},
    {"bridges", 50, {{"hotexit", 20}}},
    {"bridges", 50, {{"maxside", 0.03}}},
    {"compiles", 200, {{"hotloop", 30}}},
    {"aborts", 20, {{"hotloop", 30}, {"hotexit", 10}}},
    {.moves = {{"hotloop", 0.1}, {"hotexit", 0.3}}},
    {0},
};

/* For a LuaJIT that a script starts. Its -O options come later, and are calls from C. */
#define SET_KNOBS                                                                                  \
    "local opt = require 'jit.opt' local start = opt.start "                                       \
    "local function set() for s in ('%s'):gmatch '[^,]+' do start(s) end end set() "               \
    "function opt.start(...) start(...) "                                                          \
    "  local caller = debug.getinfo(3, 'S') "                                                      \
    "  if not caller then set() end end "                                                          \
    "local from, to = io.open '/proc/self/cmdline', io.open('%s/" ARGUMENTS_FILE "', 'w') "        \
    "to:write(from:read '*a') from:close() to:close() "

/* The reasons for aborts are put into words only at the exit, to keep the hook cheap. */
#define COUNT_EVENTS                                                                               \
    "local file = io.open('%s/totals.luajit', 'a') "                                               \
    "local n = {compiles = 0, bridges = 0, stitches = 0, aborts = 0, flushes = 0} "                \
    "local reasons, kind, pairs, pcall, require = {}, nil, pairs, pcall, require "                 \
    "jit.attach(function(what, _, _, _, a, b) "                                                    \
    "  if what == 'start' then kind = a and (b == -1 and 'stitches' or 'bridges') "                \
    "  elseif what == 'stop' then n.compiles = n.compiles + 1 "                                    \
    "    if kind then n[kind] = n[kind] + 1 end "                                                  \
    "  elseif what == 'abort' then n.aborts = n.aborts + 1 reasons[a] = (reasons[a] or 0) + 1 "    \
    "  elseif what == 'flush' then n.flushes = n.flushes + 1 end end, 'trace') "                   \
    "local function report() "                                                                     \
    "  local known, vm = pcall(require, 'jit.vmdef') "                                             \
    "  for code, count in pairs(known and reasons or {}) do "                                      \
    "    for name, words in pairs {too_long = '^trace too long', snapshots = 'snapshots', "        \
    "      loop_unroll = 'loop unroll', call_unroll = 'call unroll', mcode = 'm%%a* ?code', "      \
    "      unstable = 'instability', unsupported = 'NYI', blacklisted = 'blacklisted'} do "        \
    "      if (vm.traceerr[code] or ''):find(words) then "                                         \
    "        n['aborts_' .. name] = (n['aborts_' .. name] or 0) + count end end end "              \
    "  for name, count in pairs(n) do file:write('total\\t', name, '\\t', count, '\\n') end "      \
    "  file:close() end "                                                                          \
    "local exit, last = os.exit, newproxy(true) "                                                  \
    "getmetatable(last).__gc = function() pcall(report) end "                                      \
    "debug.getregistry()[last] = true "                                                            \
    "function os.exit(...) pcall(report) return exit(...) end "

static void prepare(struct hints *hints, const struct run_wishes *wishes)
{
    if (wishes->is_direct && !wishes->wants_statistics)
        return;
    const char *directory = hints_directory(hints);
    AUTO(free) char *set = xformat(SET_KNOBS, wishes->settings, directory);
    AUTO(free) char *count = xformat(COUNT_EVENTS, directory);
    AUTO(free)
    char *code = xformat("if jit then pcall(function() %s%s end) end ",
                         wishes->is_direct ? "" : set, wishes->wants_statistics ? count : "");
    luajit_run_first(hints, code);
}

static bool collect(const char *directory, struct statistics *statistics, struct knob_space *space)
{
    (void)space;
    return read_each_file(directory, ".luajit", take_totals, statistics);
}

const struct tunable luajit_tunable = {
    .name = "LuaJIT",
    .runtime = &luajit_runtime,
    .option = "-O",
    .hook_variable = "LUA_INIT",
    .valued_letters = "lj",
    .last_letters = "eb",
    .knobs = knobs,
    .suggestions = suggestions,
    .prepare = prepare,
    .collect = collect,
};
