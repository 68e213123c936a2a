"""For PyPy: each kind of trace in turn. usage: traces.py SECONDS_EACH"""

import os
import re
import subprocess
import sys
import threading
import time

SECONDS = float(sys.argv[1])


def repeat(function):
    end = time.thread_time() + SECONDS
    while time.thread_time() < end:
        function()


def mix(x, i):
    if i % 5 == 0:
        return x * x * x % 1000003
    if i % 5 == 1:
        return (x + i) % 9973
    return x ^ i


def left(x, i):
    return mix(x, i)


def right(x, i):
    return mix(x, i + 1)


def branches():
    x = 1
    for i in range(100000):
        x = right(left(x, i), i) & 0xFFFF


def squares():
    for i in range(100000):
        yield i * i % 1009 * i % 1013


def generator():
    for _ in squares():
        pass


def expression(text="ab" * 150):
    re.search(r"[ab]*c|$", text)


def allocation():
    chain = None
    for i in range(100000):
        chain = (i, chain)


def spin_as(name):
    """A loop that has not been compiled before."""
    scope = {}
    exec(f"def {name}(x=1):\n for i in range(100000): x = (x * 33 ^ i) % 65521", scope)
    repeat(scope[name])


if len(sys.argv) > 2:
    spin_as(sys.argv[2])
    sys.exit()
for kind in (branches, generator, expression, allocation):
    repeat(kind)
threads = [threading.Thread(target=spin_as, args=[f"in_thread_{n}"]) for n in range(2)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
if os.fork() == 0:
    spin_as("in_fork")
    os._exit(0)
os.wait()
subprocess.run([sys.executable, __file__, sys.argv[1], "in_subprocess"], check=True)
