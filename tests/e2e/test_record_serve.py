"""record --serve, on loopback."""

import gzip
import http.client
import os
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.process import TIMEOUT_S, wait_until
from harness.running import attach, start_running, stop_recorder
from harness.stage import tool

PROFILE = "/debug/pprof/profile"
MAX_SCRAPES = 8


def address_of(recorder):
    found = wait_until(lambda: re.search(r"serving http://(\S+?)/", recorder.stderr), "the port")
    return found[1]


def start_server(box, *flags, at="0"):
    argv = box.record_argv(box.stage.program("lasting"), "serve", flags=["--serve", at, *flags])
    recorder = box.start(*argv)
    recorder.wait_for_output("ready")
    return recorder, address_of(recorder)


def stop(box, recorder):
    box.write("stop", "")
    assert recorder.wait().status == 0


def send(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(address, timeout=TIMEOUT_S)
    connection.request(method, path, headers=headers)
    return connection


def receive(connection):
    response = connection.getresponse()
    body = response.read()
    connection.close()
    return response.status, body


def ask(*request, **headers):
    return receive(send(*request, **headers))


def assert_is_named_profile(answer):
    status, body = answer
    assert status == 200, body
    assert all(name in gzip.decompress(body) for name in (b"spin", b"serve_requests", b"cpu"))


def scrapes_under_way(recorder):
    """Each has a file in memory, which the server and the recorder both hold."""
    links = map(os.path.realpath, Path(f"/proc/{recorder.pid}/fd").iterdir())
    return sum("jitbeacon-scrape" in link for link in links) / 2


@pytest.mark.extra
@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_go_tool_pprof_gets_names_lines_and_times(box, sampler):
    recorder, address = start_server(box, "--sampler", sampler)
    url = f"http://{address}{PROFILE}?seconds=1"
    raw = box.run(tool("go"), "tool", "pprof", "-raw", url).stdout
    assert re.search(r"PeriodType: cpu nanoseconds\nPeriod: 1001001\n", raw)
    assert re.search(r"samples/count\S* cpu/nanoseconds", raw)
    assert float(re.search(r"Duration: ([\d.]+)", raw)[1]) >= 1
    assert re.search(r"M=\d+ spin ", raw)
    assert re.search(r"serve_requests \S*lasting.c:\d+", raw)
    assert "[FN][FL][LN][IN]" in raw
    refused = box.run(tool("go"), "tool", "pprof", "-raw", f"{url}000", status=None)
    assert "seconds must be" in refused.stderr
    stop(box, recorder)
    assert box.files() == ["stop"]


def test_scrapes_overlap_beside_rotation_and_idle_clients(box):
    recorder, address = start_server(box, "--every", "500ms", "--keep", "2")
    host, port = address.split(":")
    with socket.create_connection((host, int(port))) as idle, ThreadPoolExecutor() as pool:
        idle.sendall(b"GET /deb")
        for answer in pool.map(lambda n: ask(address, f"{PROFILE}?seconds={n}"), (1, 2, 1)):
            assert_is_named_profile(answer)
        stop(box, recorder)
    assert len(box.files()) == 3
    assert box.stacks(file=box.files()[0]).through("main", "spin").total > 0


def test_a_running_process_is_served_and_recorded_whole(box):
    target = start_running(box, "serve", program=box.stage.program("lasting"))
    recorder = attach(box, target.pid, "--serve", "localhost:0", "-o", "jitbeacon.jbp")
    assert_is_named_profile(ask(address_of(recorder), f"{PROFILE}?seconds=1"))
    stop_recorder(recorder)
    assert box.stacks().through("serve_requests", "work").total > 0


def test_requests_are_bounded_and_those_that_wait_are_answered_at_the_end(box):
    recorder, address = start_server(box)
    assert address.startswith("127.0.0.1:")
    for seconds in ("301", "-1", "1.5", "x", "9" * 30):
        assert ask(address, f"{PROFILE}?seconds={seconds}")[0] == 400
    assert ask(address, "/debug/pprof/allocs")[0] == 404
    assert ask(address, "/debug/pprof/")[0] == 200
    assert ask(address, PROFILE, "HEAD") == (200, b"")
    assert ask(address, PROFILE, "POST")[0] == 405
    assert ask(address, PROFILE, Host="localhost.example.org")[0] == 403
    assert ask(address, "/", Padding="x" * 20000)[0] in (413, 431)

    impatient = [send(address, f"{PROFILE}?seconds=300") for _ in range(MAX_SCRAPES)]
    wait_until(lambda: scrapes_under_way(recorder) == MAX_SCRAPES, "the scrapes to begin")
    assert ask(address, PROFILE)[0] == 503
    for client in impatient:
        client.close()
    wait_until(lambda: not scrapes_under_way(recorder), "the scrapes to be dropped")
    waiting = send(address, PROFILE)
    assert_is_named_profile(ask(address, f"{PROFILE}?seconds=1"))
    stop(box, recorder)
    assert_is_named_profile(receive(waiting))


def test_the_command_gets_no_socket_and_the_library_is_loaded_only_to_serve(box):
    script = "ls -l /proc/$$/fd; cat /proc/$PPID/maps"
    served = box.record("sh", "-c", script, flags=["--serve", "0"]).stdout
    assert "libmicrohttpd" in served
    assert "socket:" not in served
    assert "libmicrohttpd" not in box.record("sh", "-c", script).stdout


def test_ipv6_loopback(box):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        assert "cannot listen" in box.record("true", flags=["--serve", "[::1]:0"], status=1).stderr
        return
    recorder, address = start_server(box, at="[::1]:0")
    assert address.startswith("[::1]:")
    assert ask(address, "/")[0] == 200
    stop(box, recorder)


def test_a_bad_or_busy_port_is_refused_before_the_command_runs(box):
    for text in ("65536", "web", "::1:80", "[::1", "localhost:"):
        box.record("touch", "ran", flags=["--serve", text], status=2)
    with socket.create_server(("127.0.0.1", 0)) as other:
        flags = ["--serve", str(other.getsockname()[1])]
        assert "already in use" in box.record("touch", "ran", flags=flags, status=1).stderr
    assert box.files() == []
