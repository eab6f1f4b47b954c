"""The process pool and `parallel_map`. Each case has its own interpreter, with known threads."""

import subprocess
import sys

import psutil
import pytest

from autograder import parallel

pytestmark = pytest.mark.slow

PRELUDE = """
import os, threading
from autograder.parallel import ProcessPool, parallel_map
def report():
    results = list(parallel_map(lambda n: (n * n, os.getpid()), range(40), min_items_per_worker=10))
    is_ordered = [square for square, _ in results] == [n * n for n in range(40)]
    print(is_ordered, results[0][1] != os.getpid(), flush=True)
"""


@pytest.mark.skipif(
    sys.platform != "linux" or parallel.get_cpu_count() < 2, reason="needs Linux and two CPUs"
)
@pytest.mark.parametrize(
    ("source", "is_forked"),
    [
        ("report()", True),
        ("with ProcessPool(1) as pool: pool.submit(report).result()", True),
        ("threading.Thread(target=threading.Event().wait, daemon=True).start(); report()", False),
    ],
)
def test_parallel_map_keeps_order_and_forks_only_without_other_threads(source, is_forked):
    stdout = subprocess.check_output([sys.executable, "-c", PRELUDE + source], text=True)
    assert stdout.split() == ["True", str(is_forked)]


def test_killed_worker_raises_user_error():
    source = PRELUDE + "with ProcessPool(1) as pool: pool.submit(os._exit, 1).result()"
    process = subprocess.run([sys.executable, "-c", source], capture_output=True, text=True)
    assert "UserError: A worker process was killed" in process.stderr


@pytest.mark.parametrize("may_fork", [True, False])
def test_workers_exit_when_their_parent_is_killed(may_fork):
    source = f"pool = ProcessPool(3, may_fork={may_fork})\npool.submit(abs, 1).result()\n"
    command = [sys.executable, "-c", f"{PRELUDE}{source}print(flush=True); input()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        assert psutil.Process(parent.pid).children()
        parent.kill()
        parent.communicate(timeout=60)  # returns once every worker has closed its stdout
