"""The code paths that macOS depends on, exercised on any platform."""

import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from autograder.execution import rpc, supervisor
from autograder.execution.launcher import Launcher
from tests.execution.test_sandbox import get_stdout, wait_until
from tests.execution.test_snapshots import define_function

pytestmark = pytest.mark.slow


@pytest.fixture
def unconfined_launcher(host):
    """A launcher that starts a new Python for each kernel, as under Seatbelt."""
    with closing(Launcher(replace(host.launcher.settings, unconfined=True), ())) as launcher:
        yield launcher


@pytest.mark.parametrize("next_signal", [signal.SIGCONT, signal.SIGKILL])
def test_a_sent_socket_stays_open_until_the_receiver_accepts_it_or_dies(
    host, unconfined_launcher, monkeypatch, next_signal
):
    sent_sockets = []
    send_fds = socket.send_fds

    def record_and_send(channel, buffers, descriptors):
        send_fds(channel, buffers, descriptors)
        sent_sockets.append((descriptors[0], os.fstat(descriptors[0]).st_ino))

    monkeypatch.setattr(socket, "send_fds", record_and_send)
    receiver_pid = unconfined_launcher._server.pid
    os.kill(receiver_pid, signal.SIGSTOP)
    with host.open_session(unconfined_launcher) as session, ThreadPoolExecutor(1) as pool:
        output = pool.submit(session.run_cell, "print(1)", 30)
        try:
            wait_until(lambda: sent_sockets)
            with pytest.raises(TimeoutError):
                output.result(0.1)
            descriptor, inode = sent_sockets[0]
            assert os.fstat(descriptor).st_ino == inode
        finally:
            os.kill(receiver_pid, next_signal)
        assert get_stdout(output.result()) == "1"


def test_a_new_python_finds_the_font_cache_and_cannot_change_the_original(
    host, unconfined_launcher
):
    source = (
        "import logging, pathlib, sys, matplotlib\n"
        "logging.basicConfig(level=logging.DEBUG, stream=sys.stdout)\n"
        "import matplotlib.font_manager\n"
        "for path in pathlib.Path(matplotlib.get_cachedir()).iterdir(): path.write_text('')"
    )
    for _ in range(2):
        with host.open_session(unconfined_launcher) as session:
            assert "Using fontManager instance from" in get_stdout(session.run_cell(source, 60))


def test_where_forking_is_unsafe_an_earlier_state_is_replayed(host, monkeypatch):
    monkeypatch.setattr(rpc, "IS_FORK_SAFE", False)
    with host.open_session() as session:
        session.run_cell("import os; os.fork = lambda: os._exit(1)", 30)
        first_kernel = session._kernel
        functions = [define_function(session, f"f = lambda: {number}") for number in range(3)]
        session.run_cell("del f", 30)
        assert session._kernel is first_kernel
        assert [call() for call in functions] == [0, 1, 2]


@pytest.mark.parametrize(
    ("source", "expected"), [("while True: pass", True), ("input()", False)], ids=["busy", "idle"]
)
def test_runnable_state_is_detected_without_proc(monkeypatch, source, expected):
    monkeypatch.setattr(supervisor, "_HAS_PROC_FILESYSTEM", False)
    command = [sys.executable, "-S", "-c", f"print(flush=True)\n{source}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            wait_until(lambda: supervisor.is_any_runnable([process.pid]) == expected)
            assert supervisor.measure_total_usage([process.pid]).thread_count == 1
        finally:
            process.kill()
