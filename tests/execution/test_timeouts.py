"""Which time counts against a timeout, and how an external kill is retried."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from autograder.execution.client import TICK_SECONDS, StudentClock
from autograder.execution.errors import ExternalKillError
from autograder.model.diagnostics import FailureReason

CPU_LOOP_SOURCE = """
import os, time
def compute(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        pass
"""


@pytest.fixture
def session(host):
    with host.open_session() as session:
        assert not session.run_cell(CPU_LOOP_SOURCE, 30).error
        yield session


@pytest.mark.slow
def test_waiting_for_a_cpu_does_not_count(session):
    cpu_index = min(os.sched_getaffinity(0))
    busy_loop = f"import os; os.sched_setaffinity(0, [{cpu_index}])\nwhile True: pass"
    with ExitStack() as load:
        for _ in range(5):
            # In sessions of their own, as the kernel is, or Linux would count them as one group.
            process = subprocess.Popen([sys.executable, "-c", busy_loop], start_new_session=True)
            load.enter_context(process)
            load.callback(process.kill)
        output = session.run_cell(f"os.sched_setaffinity(0, [{cpu_index}]); compute(0.25)", 0.7)
    assert not output.error


@pytest.mark.slow
def test_cpu_time_of_children_counts(session):
    source = "for _ in range(20):\n    if not os.fork(): compute(0.1); os._exit(0)\n    os.wait()"
    assert session.run_cell(source, 0.5).failure_reason is FailureReason.TIMEOUT


@pytest.mark.parametrize(
    "source",
    [
        "time.sleep(600)",
        "os.kill(os.getpid(), 19)",
        "while True: print('.', flush=True); time.sleep(0.01)",
    ],
)
@pytest.mark.slow
def test_sleep_counts(session, source):
    assert session.run_cell(source, 0.5).failure_reason is FailureReason.TIMEOUT


def test_suspended_grader_counts_two_ticks_at_most(monkeypatch):
    clock, later = StudentClock(), time.monotonic() + 40
    monkeypatch.setattr(time, "monotonic", lambda: later)
    clock.advance(0.01, is_asleep=True)
    assert clock.elapsed_seconds == 2 * TICK_SECONDS


def wait_for_sleep_ancestors(duration):
    """Wait for the kernel's child `sleep DURATION`, and return its ancestors, nearest first."""
    while True:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if process.cmdline() == ["sleep", duration]:
                    return process.parents()
        time.sleep(0.01)


def start_killer_thread(duration, select_process):
    def kill():
        ancestors = wait_for_sleep_ancestors(duration)
        below_fork_server = ancestors[: ancestors.index(psutil.Process()) - 1]
        select_process(below_fork_server).send_signal(signal.SIGKILL)

    thread = threading.Thread(target=kill, daemon=True)
    thread.start()
    return thread


@pytest.mark.parametrize(
    "select_process",
    [lambda processes: processes[0], lambda processes: processes[-1]],
    ids=["kernel", "supervisor"],
)
@pytest.mark.slow
def test_external_kill_is_retried(session, select_process):
    session.run_cell("import subprocess; before = 41", 30)
    killer = start_killer_thread("1.01", select_process)
    output = session.run_cell("subprocess.run(['sleep', '1.01']); print(before + 1)", 30)
    killer.join()
    assert (output.error, output.outputs[0]["text"]) == ("", "42\n")


@pytest.mark.slow
def test_second_external_kill_raises(session):
    with pytest.raises(ExternalKillError):
        session.run_cell("os.kill(os.getpid(), 9)", 30)
