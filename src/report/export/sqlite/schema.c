/* The database keeps these as they are written, comments too, and `.schema` shows them. */
#include "report/export/sqlite/tables.h"

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
const char *const sqlite_tables[] = {
    "CREATE TABLE profile (\n"
    "  command TEXT,\n"
    "  sampler TEXT,\n"
    "  format TEXT,\n"
    "  started_ns INTEGER,           -- Since 1970. Every other time counts from this moment.\n"
    "  duration_ns INTEGER NOT NULL,\n"
    "  period_ns INTEGER,            -- What one sample stands for.\n"
    "  samples INTEGER NOT NULL,\n"
    "  lost_samples INTEGER NOT NULL,\n"
    "  traced_calls INTEGER NOT NULL,\n"
    "  traced_ns INTEGER NOT NULL)",

    "CREATE TABLE notes (\n"
    "  is_warning INTEGER NOT NULL,\n"
    "  text TEXT)",

    "CREATE TABLE processes (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  pid INTEGER,\n"
    "  name TEXT,\n"
    "  forked_from INTEGER REFERENCES processes,\n"
    "  start_ns INTEGER)",

    "CREATE TABLE threads (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  process_id INTEGER NOT NULL REFERENCES processes,\n"
    "  tid INTEGER,\n"
    "  name TEXT,\n"
    "  samples INTEGER NOT NULL)",

    "CREATE TABLE modules (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  path TEXT,\n"
    "  build_id TEXT,\n"
    "  kind TEXT NOT NULL            -- native, kernel or memory.\n"
    ")",

    "CREATE TABLE functions (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  name TEXT,\n"
    "  file TEXT,\n"
    "  line INTEGER,\n"
    "  col INTEGER,\n"
    "  library TEXT,\n"
    "  is_named INTEGER NOT NULL,\n"
    "  is_generated INTEGER NOT NULL,\n"
    "  self_samples INTEGER NOT NULL,\n"
    "  total_samples INTEGER NOT NULL -- Recursion counts once.\n"
    ")",

    "CREATE TABLE frames (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  function_id INTEGER NOT NULL REFERENCES functions,\n"
    "  tier TEXT,\n"
    "  file TEXT,\n"
    "  line INTEGER,\n"
    "  is_inlined INTEGER NOT NULL,\n"
    "  code_id INTEGER REFERENCES code,\n"
    "  module_id INTEGER REFERENCES modules,\n"
    "  address INTEGER               -- An offset into the code, or else the module's own "
    "address.\n"
    ")",

    "CREATE TABLE stacks (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  parent_id INTEGER REFERENCES stacks,\n"
    "  frame_id INTEGER NOT NULL REFERENCES frames,\n"
    "  function_id INTEGER NOT NULL REFERENCES functions,\n"
    "  depth INTEGER NOT NULL,\n"
    "  is_cut INTEGER NOT NULL,\n"
    "  self_samples INTEGER NOT NULL,\n"
    "  total_samples INTEGER NOT NULL)",

    "CREATE TABLE samples (\n"
    "  time_ns INTEGER NOT NULL,\n"
    "  thread_id INTEGER NOT NULL REFERENCES threads,\n"
    "  stack_id INTEGER NOT NULL REFERENCES stacks,\n"
    "  is_waiting INTEGER NOT NULL,\n"
    "  inferred_frames INTEGER NOT NULL)",

    "CREATE TABLE edges (\n"
    "  caller_id INTEGER NOT NULL REFERENCES functions,\n"
    "  callee_id INTEGER NOT NULL REFERENCES functions,\n"
    "  samples INTEGER NOT NULL,     -- Those with this call anywhere in their stack.\n"
    "  traced_ns INTEGER NOT NULL,\n"
    "  calls INTEGER NOT NULL,\n"
    "  PRIMARY KEY (caller_id, callee_id)) WITHOUT ROWID",

    "CREATE TABLE code (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  function_id INTEGER NOT NULL REFERENCES functions,\n"
    "  process_id INTEGER NOT NULL REFERENCES processes,\n"
    "  name TEXT,                    -- As announced.\n"
    "  tier TEXT,\n"
    "  unit TEXT NOT NULL,\n"
    "  is_compile INTEGER NOT NULL,\n"
    "  is_osr INTEGER NOT NULL,\n"
    "  parent_id INTEGER REFERENCES code,\n"
    "  address INTEGER NOT NULL,\n"
    "  size INTEGER NOT NULL,\n"
    "  load_ns INTEGER,\n"
    "  end_ns INTEGER,\n"
    "  has_ended INTEGER NOT NULL,\n"
    "  self_samples INTEGER NOT NULL,\n"
    "  total_samples INTEGER NOT NULL)",

    "CREATE TABLE jit_events (\n"
    "  time_ns INTEGER,\n"
    "  kind TEXT NOT NULL,\n"
    "  process_id INTEGER NOT NULL REFERENCES processes,\n"
    "  function_id INTEGER REFERENCES functions,\n"
    "  code_id INTEGER REFERENCES code,\n"
    "  parent_code_id INTEGER REFERENCES code,\n"
    "  tier TEXT,\n"
    "  reason TEXT,\n"
    "  count INTEGER NOT NULL,\n"
    "  duration_ns INTEGER,\n"
    "  code_offset INTEGER,\n"
    "  guard INTEGER,\n"
    "  guards INTEGER,\n"
    "  operations INTEGER)",

    "CREATE TABLE jit_changes (\n"
    "  time_ns INTEGER,\n"
    "  kind TEXT NOT NULL,\n"
    "  process_id INTEGER NOT NULL REFERENCES processes,\n"
    "  subject TEXT,\n"
    "  value TEXT,\n"
    "  made_by TEXT NOT NULL)",

    "CREATE TABLE traced_threads (\n"
    "  thread_id INTEGER PRIMARY KEY REFERENCES threads,\n"
    "  started_by INTEGER REFERENCES threads,\n"
    "  started_at INTEGER REFERENCES stacks,\n"
    "  timing TEXT NOT NULL,         -- none, sampled or exact.\n"
    "  start_ns INTEGER,\n"
    "  end_ns INTEGER,\n"
    "  overhead_ns INTEGER NOT NULL)",

    "CREATE TABLE traced_paths (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  thread_id INTEGER NOT NULL REFERENCES threads,\n"
    "  stack_id INTEGER REFERENCES stacks, -- NULL outside any call.\n"
    "  calls INTEGER NOT NULL,\n"
    "  self_ns INTEGER NOT NULL,\n"
    "  interpreted INTEGER NOT NULL,\n"
    "  specialized INTEGER NOT NULL,\n"
    "  compiled INTEGER NOT NULL,\n"
    "  inlined INTEGER NOT NULL,\n"
    "  osr INTEGER NOT NULL,\n"
    "  deoptimizations INTEGER NOT NULL)",

    "CREATE TABLE traced_functions (\n"
    "  function_id INTEGER PRIMARY KEY REFERENCES functions,\n"
    "  calls INTEGER NOT NULL,\n"
    "  self_ns INTEGER,\n"
    "  total_ns INTEGER)",

    "CREATE TABLE types (\n"
    "  id INTEGER PRIMARY KEY,\n"
    "  name TEXT)",

    "CREATE TABLE allocations (\n"
    "  path_id INTEGER NOT NULL REFERENCES traced_paths,\n"
    "  type_id INTEGER NOT NULL REFERENCES types,\n"
    "  objects INTEGER NOT NULL,\n"
    "  bytes INTEGER NOT NULL,\n"
    "  avoided INTEGER NOT NULL)",

    "CREATE TABLE deallocations (\n"
    "  thread_id INTEGER NOT NULL REFERENCES threads,\n"
    "  type_id INTEGER NOT NULL REFERENCES types,\n"
    "  fresh INTEGER NOT NULL,\n"
    "  survivors INTEGER NOT NULL,\n"
    "  old INTEGER NOT NULL)",

    "CREATE TABLE gc_runs (\n"
    "  start_ns INTEGER,\n"
    "  thread_id INTEGER NOT NULL REFERENCES threads,\n"
    "  kind TEXT NOT NULL,\n"
    "  runs INTEGER NOT NULL,        -- Above 1 in a row that sums those which are not listed "
    "singly.\n"
    "  duration_ns INTEGER NOT NULL,\n"
    "  kept_bytes INTEGER NOT NULL,\n"
    "  promoted_bytes INTEGER NOT NULL,\n"
    "  freed_bytes INTEGER NOT NULL)",

    NULL,
};

const char *const sqlite_views[] = {
    "CREATE VIEW hot_functions AS\n"
    "  SELECT f.id AS function_id, name, self_samples, total_samples,\n"
    "    round(100.0 * self_samples / samples, 1) AS self_percent,\n"
    "    round(100.0 * total_samples / samples, 1) AS total_percent,\n"
    "    self_samples * period_ns AS self_ns, total_samples * period_ns AS total_ns,\n"
    "    file, line, library\n"
    "  FROM functions f, profile WHERE total_samples > 0\n"
    "  ORDER BY self_samples DESC, total_samples DESC",

    "CREATE VIEW hot_lines AS\n"
    "  SELECT f.id AS function_id, name, r.file, r.line, sum(s.self_samples) AS self_samples\n"
    "  FROM stacks s JOIN frames r ON r.id = frame_id JOIN functions f ON f.id = r.function_id\n"
    "  WHERE s.self_samples > 0 AND r.line IS NOT NULL\n"
    "  GROUP BY f.id, r.file, r.line ORDER BY 5 DESC",

    "CREATE VIEW hot_tiers AS\n"
    "  SELECT tier, sum(self_samples) AS self_samples\n"
    "  FROM stacks JOIN frames r ON r.id = frame_id WHERE self_samples > 0\n"
    "  GROUP BY tier ORDER BY 2 DESC",

    "CREATE VIEW hot_calls AS\n"
    "  SELECT function_id, name, calls, self_ns, total_ns, file, line\n"
    "  FROM traced_functions JOIN functions f ON f.id = function_id\n"
    "  ORDER BY self_ns DESC, calls DESC",

    "CREATE VIEW call_graph AS\n"
    "  SELECT a.name AS caller, b.name AS callee, samples, traced_ns, calls, caller_id, callee_id\n"
    "  FROM edges JOIN functions a ON a.id = caller_id JOIN functions b ON b.id = callee_id\n"
    "  ORDER BY samples DESC, traced_ns DESC, calls DESC",

    "CREATE VIEW named_samples AS\n"
    "  SELECT time_ns, pid, tid, t.name AS thread, f.name, tier, r.file, r.line, is_waiting,\n"
    "    f.id AS function_id, stack_id\n"
    "  FROM samples JOIN stacks s ON s.id = stack_id JOIN frames r ON r.id = frame_id\n"
    "    JOIN functions f ON f.id = s.function_id JOIN threads t ON t.id = thread_id\n"
    "    JOIN processes p ON p.id = process_id",

    "CREATE VIEW compiles AS\n"
    "  SELECT c.id AS code_id, function_id, f.name, tier, unit, size, load_ns, end_ns,\n"
    "    end_ns - load_ns AS lifetime_ns, c.self_samples, pid, printf('0x%x', address) AS address\n"
    "  FROM code c JOIN functions f ON f.id = function_id JOIN processes p ON p.id = process_id\n"
    "  WHERE is_compile",

    "CREATE VIEW allocation_sites AS\n"
    "  SELECT s.function_id, f.name, t.name AS type,\n"
    "    sum(objects) AS objects, sum(bytes) AS bytes, sum(avoided) AS avoided\n"
    "  FROM allocations JOIN types t ON t.id = type_id JOIN traced_paths p ON p.id = path_id\n"
    "    LEFT JOIN stacks s ON s.id = stack_id LEFT JOIN functions f ON f.id = s.function_id\n"
    "  GROUP BY s.function_id, type_id ORDER BY 5 DESC, 4 DESC",

    NULL,
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

const char *const sqlite_indexes[] = {
    "CREATE INDEX samples_by_time ON samples (time_ns)",
    "CREATE INDEX samples_by_stack ON samples (stack_id)",
    "CREATE INDEX stacks_by_parent ON stacks (parent_id)",
    "CREATE INDEX stacks_by_function ON stacks (function_id)",
    "CREATE INDEX frames_by_function ON frames (function_id)",
    "CREATE INDEX functions_by_name ON functions (name)",
    "CREATE INDEX edges_by_callee ON edges (callee_id)",
    "CREATE INDEX code_by_function ON code (function_id)",
    "CREATE INDEX jit_events_by_function ON jit_events (function_id)",
    "CREATE INDEX jit_events_by_code ON jit_events (code_id)",
    "CREATE INDEX traced_paths_by_stack ON traced_paths (stack_id)",
    "CREATE INDEX allocations_by_path ON allocations (path_id)",
    NULL,
};
