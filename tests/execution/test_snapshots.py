"""A function is called in the state after its own cell, whatever later cells do."""

from contextlib import closing, suppress
from dataclasses import replace

import pytest

from autograder.checks.errors import CheckAborted
from autograder.execution.errors import KernelFailure
from autograder.execution.launcher import Launcher
from autograder.grading.remote import RemoteKernel
from autograder.model.diagnostics import FailureReason

pytestmark = pytest.mark.slow


@pytest.fixture
def session(host, monkeypatch):
    with host.open_session() as session:
        session.start_count = 0
        start_kernel = host.launcher.start_kernel

        def count_and_start(*arguments):
            session.start_count += 1
            return start_kernel(*arguments)

        monkeypatch.setattr(host.launcher, "start_kernel", count_and_start)
        yield session


def define_function(session, source):
    """Run `source`, and return a function that calls its `f` in a snapshot of that state."""
    assert not session.run_cell(source, 30).error
    snapshot, _ = session.capture_variables(["f"], 30)
    session.retain_snapshot(snapshot)

    def call(connection):
        remote = RemoteKernel(connection, 30, shares_randomness=False)
        with suppress(CheckAborted):
            return remote.request("f", "name", "f")()
        raise remote.failure

    return lambda timeout_seconds=30: session.run_rpc(snapshot, timeout_seconds, call)


@pytest.mark.parametrize(
    ("before", "after", "start_count"),
    [
        ("box = [1]; f = box.copy", "box.clear()", 1),
        ("import math; math.one = 1; f = lambda: [math.one]", "del math.one", 1),
        ("g = open('table.csv', 'rb', 0); f = lambda: [g.read().count(b',')]", "g.read()", 1),
        ("import matplotlib.pyplot as plt; plt.title('x'); f = lambda: [1]", "del f", 1),
        ("display({'image/png': 'A' * 200_000}, raw=True); f = lambda: [1]", "del f", 1),
        ("f = lambda: [len(open('table.csv').readlines())]", "!rm table.csv", 2),
        ("import os; f = lambda: [1 - os.path.exists('late')]", "open('late', 'w').close()", 2),
        (
            "from concurrent.futures import ThreadPoolExecutor as P; pool = P(1); x = 1\n"
            "f = lambda: [pool.submit(lambda: x).result()]; f()",
            "x = 2",
            2,
        ),
        (
            "from joblib import Parallel, delayed; x = -1\n"
            "f = lambda: Parallel(2)([delayed(abs)(x)]); f()",
            "x = 2",
            2,
        ),
    ],
)
def test_fork_is_used_unless_files_or_threads_require_a_replay(session, before, after, start_count):
    f = define_function(session, before)
    assert not session.run_cell(after, 30).error
    assert f() == [1]
    assert session.start_count == start_count


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("[0 for _ in iter(int, 1) if 0]", FailureReason.TIMEOUT),
        ("__import__('os')._exit(1)", FailureReason.CRASHED),
    ],
)
def test_failure_in_a_fork_needs_no_new_kernel(session, body, reason):
    first, second = (
        define_function(session, f"f = lambda: {body}"),
        define_function(session, "f = lambda: 2"),
    )
    session.run_cell("del f", 30)
    with pytest.raises(KernelFailure) as exception_info:
        first(0.5)
    assert (exception_info.value.reason, second(), session.start_count) == (reason, 2, 1)


def test_snapshots_survive_a_crash_and_the_fork_limit(session):
    functions = [define_function(session, f"f = lambda: {number}") for number in range(20)]
    assert session.run_cell("import os; os._exit(1)", 30).failure_reason is FailureReason.CRASHED
    assert [f() for f in functions] == list(range(20))


def test_isolated_rpc_leaves_state_and_files_unchanged(session):
    source = "box = []\ndef f(path): box.append(path and open(path, 'w')); return len(box)"
    session.run_cell(source, 30)
    for path, start_count in (("", 1), ("", 1), ("new", 1), ("", 2)):

        def call_function(connection, path=path):
            remote = RemoteKernel(connection, 30, shares_randomness=False)
            return remote.request("f", "name", "f")(path)

        assert session.run_isolated_rpc(30, call_function, 30) == 1
        assert session.start_count == start_count
    assert session.read_written_files() == {}


def test_forks_do_not_count_towards_the_students_limits(host):
    settings = replace(host.launcher.settings, max_processes=3, memory_mb=700)
    with closing(Launcher(settings, ())) as launcher, host.open_session(launcher) as session:
        source = "big = None; big = b'{0}' * 300_000_000; f = lambda: big[:1].decode()"
        functions = [define_function(session, source.format(number)) for number in range(4)]
        assert [f() for f in functions] == list("0123")


def test_completed_statements_of_a_failed_cell_are_kept(session):
    source = "early = dict(a=1)\nearly['b'] = 2\nwhile True: pass\nlate = 3\nnever = dict()"
    assert session.run_cell(source, 0.5).failure_reason is FailureReason.TIMEOUT
    _, values = session.capture_variables(["early", "late", "never"], 30)
    assert values == {"early": {"a": 1, "b": 2}, "late": 3}


def test_child_processes_draw_distinct_reproducible_numbers(host):
    source = (
        "import multiprocessing as mp, numpy as np, random\n"
        "fork = mp.get_context('fork'); queue = fork.SimpleQueue(); draws = []\n"
        "for _ in range(3):\n"
        "    draw = lambda: queue.put([np.random.default_rng().random(), random.random()])\n"
        "    child = fork.Process(target=draw); child.start(); child.join(); draws += queue.get()"
    )
    runs = []
    for should_fork in (False, True):
        with host.open_session() as session:
            if should_fork:
                define_function(session, "f = abs")
            assert not session.run_cell(source, 30).error
            runs.append(session.capture_variables(["draws"], 30)[1]["draws"])
    assert len(set(runs[0])) == 6
    assert runs[0] == runs[1]
