"""A sandbox's effects on ordinary code are compensated for, or reported as missing dependencies.

test_each_sandbox.py runs these tests in each sandbox.
"""

import errno
import socket
import urllib.error

import pytest

from autograder.execution.agent import missing_dependencies, syscall_retries
from autograder.model.diagnostics import MissingDependency, MissingDependencyKind
from tests.execution.test_sandbox import ANOTHER_USER, get_stdout

TIMER_LOOP = """
import multiprocessing, signal, tempfile
signal.signal(signal.SIGALRM, lambda number, frame: None)
signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
try:
    for index in range(150):
        open('file', 'w').close()
        {statement}
finally:
    signal.setitimer(signal.ITIMER_REAL, 0)
"""


@pytest.mark.parametrize(
    "statement",
    [
        "os.remove('file')",
        "os.chmod('file', 0o600); os.utime('file'); os.truncate('file', 0)",
        "os.link('file', 'link'); pathlib.Path('link').unlink()",
        "os.mkdir('tree'); shutil.copy2('file', 'tree'); shutil.rmtree('tree')",
        "tempfile.NamedTemporaryFile().close()",
        "os.kill(os.getpid(), 0)",
        "multiprocessing.get_context('fork').Lock()",
    ],
)
@pytest.mark.slow
def test_a_timer_signal_interrupts_no_call(run_cell, statement):
    assert get_stdout(run_cell(TIMER_LOOP.format(statement=statement))) == ""


@pytest.mark.slow
def test_a_timer_signal_leaves_no_socket_unconnected(host, run_cell):
    if host.sandbox_name == ANOTHER_USER:
        pytest.skip("this sandbox refuses connect")
    run_cell("server = socket.socket(socket.AF_UNIX); server.bind('server'); server.listen(200)")
    statement = "with socket.socket(socket.AF_UNIX) as s: s.connect('server'); s.send(b'x')"
    assert get_stdout(run_cell(TIMER_LOOP.format(statement=statement))) == ""


@pytest.mark.slow
def test_an_alarm_still_interrupts_a_blocking_read(run_cell):
    output = run_cell(
        "import signal\n"
        "signal.signal(signal.SIGALRM, lambda number, frame: 1 / 0)\n"
        "signal.setitimer(signal.ITIMER_REAL, 0.05); os.read(os.pipe()[0], 1)"
    )
    assert output.error == "ZeroDivisionError"


@pytest.mark.slow
def test_patched_functions_pickle_and_do_not_bind(run_cell):
    source = (
        "import pickle\n"
        "class Cleaner: remove = os.remove\n"
        "open('file', 'w').close(); Cleaner().remove('file')\n"
        "print([pickle.loads(pickle.dumps(f)) is f for f in (os.remove, os.system)],"
        " os.unlink in os.supports_dir_fd)"
    )
    assert get_stdout(run_cell(source)) == "[True, True] True"


@pytest.mark.slow
def test_denied_internet_socket_is_a_missing_dependency(host, run_cell):
    is_refused = host.sandbox_name in (ANOTHER_USER, "Landlock and seccomp")
    expected = (
        MissingDependency(MissingDependencyKind.PERMISSION, "network") if is_refused else None
    )
    assert run_cell("socket.socket().close()").missing_dependency == expected


def wrap_in_url_error(cause):
    error = urllib.error.URLError(cause)
    error.__context__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (wrap_in_url_error(socket.gaierror(socket.EAI_AGAIN, "")), "network"),
        (OSError(errno.ENETUNREACH, ""), "network"),
        (OSError(errno.EXDEV, ""), "os.rename"),
        (OSError(errno.EINTR, ""), "signal"),
        (OSError(errno.ENOENT, "", "data.csv"), None),
        (OSError(errno.ENOENT, "", "/proc/absent"), None),
        (ValueError(), None),
    ],
)
def test_only_errors_that_a_sandbox_causes_are_restrictions(monkeypatch, error, expected):
    monkeypatch.setenv(syscall_retries.SUPERVISED_VARIABLE, "1")
    assert missing_dependencies.find_restriction(error) == expected
