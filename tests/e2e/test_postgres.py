"""A real PostgreSQL server, on a Unix socket in the test's own directory."""

import re
import signal
from collections import Counter

import pytest

from harness.chains import ANY, GENERATED, Truth, assert_true_stacks
from harness.process import wait_until
from harness.running import WITHOUT_LEAK_CHECK, attach
from harness.sandbox import NOBODY

pytestmark = pytest.mark.extra

BINARIES = "/usr/lib/postgresql/15/bin"
START = "pg_ctl --silent --log log start"
STOP = "pg_ctl --silent --mode fast stop"
# Each call compiles a module of its own, which takes the place of the last.
SCHEMA = """
CREATE ROLE visitor LOGIN;
CREATE FUNCTION work(n int) RETURNS int8 LANGUAGE sql PARALLEL SAFE SET jit_above_cost = 0 AS $$
  SELECT bit_xor(((i * 33) # (i >> 3) # (i * i % 8191)) & 16777215)
  FROM (SELECT generate_series(1::int8, n) AS i) AS s $$;
CREATE FUNCTION take_turns(rounds int) RETURNS int8 LANGUAGE plpgsql PARALLEL SAFE AS $$
DECLARE x int8 := 0;
BEGIN
  FOR i IN 1..rounds LOOP x := x + work(1500000); x := x + work(500000); END LOOP;
  RETURN x;
END $$;
"""
WORK = "SELECT work(3000000)"
SWITCHES = (
    "SELECT current_setting('jit_profiling_support'), current_setting('jit_debugging_support')"
)
# On a busy machine, a client can be quicker than the recorder.
AWAIT_SWITCH = f'until psql -XAtc "{SWITCHES}" | grep -q on; do sleep 0.05; done'


def point_to_cluster(box):
    box.env["PATH"] = f"{BINARIES}:{box.env['PATH']}"
    box.env |= {"PGDATA": "data", "PGHOST": str(box.dir), "PGDATABASE": "postgres"}
    box.env |= {"PGUSER": "visitor", "PGPORT": "54329"}


def configure(box, *lines):
    with (box.dir / "data/postgresql.conf").open("a") as settings:
        settings.writelines(f"{line}\n" for line in lines)


@pytest.fixture(scope="module")
def template(module_box):
    point_to_cluster(module_box)
    module_box.run("initdb", "--no-sync", "--username", "owner")
    configure(module_box, "listen_addresses = ''", "fsync = off", "shared_buffers = 8MB")
    module_box.write("schema.sql", SCHEMA.replace("\n", " "))
    module_box.run("sh", "-c", "postgres --single postgres < schema.sql")
    return module_box.dir / "data"


@pytest.fixture
def cluster(box, template):
    point_to_cluster(box)
    box.run("cp", "-a", template, "data")
    configure(box, f"unix_socket_directories = '{box.dir}'")
    yield box
    if (box.dir / "data/postmaster.pid").exists():  # pg_ctl takes it out of the process group.
        pid = (box.dir / "data/postmaster.pid").read_text().split()[0]
        box.run("kill", "-QUIT", pid, status=None)
        wait_until(lambda: not (box.dir / "data/postmaster.pid").exists(), "the server to stop")


def ask(box, query):
    return box.run("psql", "-XAtc", query).stdout.strip()


def record_session(box, client, as_user=""):
    script = f"{as_user} {START}; {AWAIT_SWITCH}; {client}; {as_user} {STOP}"
    return box.record("sh", "-ec", script)


def assert_named(box, at_least=0.99):
    stacks = box.stacks()
    generated = stacks.ending_in(f"evalexpr|deform|{GENERATED}")
    assert generated.total > 10
    assert generated.named().share_of(generated) >= at_least


def assert_no_trace(box):
    assert not list(box.home.iterdir())
    assert not [name for name in box.files() if re.search(r"\.debug|\.dump", name)]
    assert "jit" not in (box.dir / "data/postmaster.opts").read_text()
    assert not box.left_in_tmp()


def test_the_chain_is_named_for_a_client_who_is_no_superuser(cluster):
    result = record_session(
        cluster, f"psql -XAt -v seconds=0.7 -f {cluster.stage.workload('chain.sql')}"
    )
    assert "checksum=" in result.stdout
    assert_named(cluster)
    truth = Truth("evalexpr", f"PostgresMain;.*standard_ExecutorRun;({ANY};)+")
    assert_true_stacks(cluster.stacks(), truth)
    assert cluster.json("code", "--findings") == []
    assert_no_trace(cluster)
    assert not re.search("jit|debug", (cluster.dir / "log").read_text(), re.IGNORECASE)


@pytest.mark.parametrize("in_worker", ["off", "on"])
def test_code_at_a_reused_address_gets_the_samples_of_its_own_time(cluster, in_worker):
    client = f"psql -XAt -c 'SET force_parallel_mode = {in_worker}' -c 'SELECT pg_backend_pid()'"
    result = record_session(cluster, f"{client} -c 'SELECT take_turns(4)'")
    backend = int(result.stdout.split()[1])
    codes = [code for code in cluster.json("code") if code["self_samples"]]
    (pid,) = {code["pid"] for code in codes}
    assert (pid != backend) == (in_worker == "on")
    assert len({code["address"] for code in codes}) < len(codes)

    by_module = Counter()
    for code in codes:
        by_module[int(code["name"].split("_")[1])] += code["self_samples"]
    total = sum(by_module.values())
    long_calls = sum(count for module, count in by_module.items() if module % 2 == 0)
    room = max(0.05, 4 * (0.75 * 0.25 / total) ** 0.5)
    assert long_calls / total == pytest.approx(0.75, abs=room)
    assert len(by_module) >= 7
    assert_named(cluster)


@pytest.mark.parametrize("sampler", ["auto", "ptrace"])
def test_the_server_can_be_the_command_and_its_client_a_stranger(cluster, sampler):
    command = cluster.record_argv("postgres", flags=["--sampler", sampler])
    recorder = cluster.start(*command, env=WITHOUT_LEAK_CHECK)
    wait_until(lambda: "ready to accept" in recorder.stderr, "the server")
    wait_until(lambda: ask(cluster, SWITCHES) == "on|off", "the recorder to notice the server")
    ask(cluster, WORK)
    recorder.signal(signal.SIGTERM)
    assert recorder.wait().status == 0
    assert_named(cluster)
    assert_no_trace(cluster)


def test_a_jit_that_is_off_stays_off(cluster):
    configure(cluster, "jit = off")
    assert (
        record_session(cluster, "psql -XAt -c 'SHOW jit' -c 'SELECT work(9)'").stdout[:3] == "off"
    )
    assert cluster.json("code") == []


def test_no_hints_leaves_the_settings_alone(cluster):
    script = f'{START}; psql -XAt -c "{WORK}" -c "{SWITCHES}"; {STOP}'
    result = cluster.record("sh", "-ec", script, flags=["--no-hints"])
    assert result.stdout.split()[1] == "off|off"
    assert "jit_profiling_support = on" in result.stderr


def test_a_dump_that_the_configuration_asks_for_is_kept(cluster):
    configure(cluster, "jit_profiling_support = on")
    record_session(cluster, f'psql -XAtc "{WORK}"')
    assert_named(cluster)
    assert len(list(cluster.home.glob(".debug/jit/*/jit-*.dump"))) == 1


def test_a_server_that_outlives_the_recording_is_switched_back(cluster):
    cluster.record("sh", "-ec", f"{START}; {AWAIT_SWITCH}")
    assert ask(cluster, SWITCHES) == "off|off"
    ask(cluster, "SELECT work(9)")
    assert_no_trace(cluster)


def test_attaching_to_a_postmaster_names_later_backends_and_workers(cluster):
    cluster.run(*START.split())
    postmaster = (cluster.dir / "data/postmaster.pid").read_text().split()[0]
    recorder = attach(cluster, postmaster)
    wait_until(lambda: ask(cluster, SWITCHES) == "off|on", "the recorder to notice the server")
    ask(cluster, WORK)
    ask(cluster, f"SET force_parallel_mode = on; {WORK}")
    recorder.signal(signal.SIGINT)
    assert "announce" not in recorder.wait().stderr
    assert_named(cluster, at_least=0.5)  # The list has no times, so the last moments are in doubt.
    assert len({code["pid"] for code in cluster.json("code") if code["self_samples"]}) == 2
    assert ask(cluster, SWITCHES) == "off|off"
    assert_no_trace(cluster)


@pytest.mark.root
def test_a_server_of_another_user_is_named_without_a_file(cluster):
    cluster.run("chown", "-R", NOBODY, cluster.dir.parent)
    as_nobody = f"setpriv --reuid={NOBODY} --regid={NOBODY} --clear-groups"
    record_session(cluster, f'psql -XAtc "{WORK}"', as_user=as_nobody)
    assert_named(cluster, at_least=0.5)
    assert_no_trace(cluster)
    assert not re.search("jit|debug", (cluster.dir / "log").read_text(), re.IGNORECASE)


def test_expressions_and_tuple_deforming_each_add_up(cluster):
    table = "CREATE TEMP TABLE t AS SELECT i, i::text AS s, i AS j FROM generate_series(1, 99) i"
    query = "-c 'SELECT sum(j) FROM t'"
    record_session(cluster, f"psql -X -c '{table}' -c 'SET jit_above_cost = 0' {query} {query}")
    codes = cluster.json("code")
    assert {code["function"] for code in codes} == {"evalexpr", "deform"}
    assert len({code["name"] for code in codes}) == len(codes) >= 4
