"""Student code against files, processes and loopback servers that these tests create.

Each attempt must fail in a sandbox and succeed without one, which shows that the attempt is real.
"""

import json
import os
import select
import socket
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest

from autograder.execution.launcher import Launcher
from autograder.model.diagnostics import FailureReason
from tests.execution.conftest import COURSE_FILES

pytestmark = pytest.mark.slow

ANOTHER_USER = "another user and seccomp"


def get_stdout(output):
    assert not output.error, output
    return "".join(output.get("text", "") for output in output.outputs).strip()


@pytest.mark.parametrize("secret", [*(f"course/{name}" for name in COURSE_FILES), "private/key"])
def test_course_and_private_files_are_unreadable(host, run_cell, secret):
    path = host.root / secret
    for route in (path, f"/proc/self/root{path}", f"/proc/self/cwd/{'../' * 12}{path}"):
        assert bool(run_cell(f"open({str(route)!r}).close()").error) == host.is_sandboxed
    through_supervisor = f"open(f'/proc/{{os.getppid()}}/root{path}').close()"
    assert bool(run_cell(through_supervisor).error) == host.is_sandboxed


def test_bundled_solutions_are_unreadable(host, run_cell):
    path = Path(__file__).parents[2] / "solutions/reference/distances/keys.py"
    assert path.exists()
    assert bool(run_cell(f"open({str(path)!r}).close()").error) == host.is_sandboxed


def test_course_inside_readable_directory_is_unreadable(host):
    settings = replace(host.launcher.settings, readable_paths=(str(host.root),))
    with closing(Launcher(settings, ())) as launcher, host.open_session(launcher) as session:
        assert not session.run_cell(f"open('{host.root}/data/shared.csv').close()", 30).error
        output = session.run_cell(f"open('{host.root}/course/gradebook.db').close()", 30)
    assert bool(output.error) == host.is_sandboxed


def test_fingerprint_ignores_readable_directories(host):
    """It may be all of Python, and it lies in /tmp here, where the kernel writes too."""
    with host.open_session() as session:
        session.run_cell("pass", 30)
        before = session._kernel.get_files_fingerprint()
        (host.root / "data/shared.csv").touch()
        assert session._kernel.get_files_fingerprint() == before
        session.run_cell("open('mine', 'w').close()", 30)
        assert session._kernel.get_files_fingerprint() != before


def test_files_of_another_kernel_are_unreadable(host, run_cell):
    with host.open_session() as classmate:
        directory = get_stdout(
            classmate.run_cell("import os; open('mine', 'w'); print(os.getcwd())", 30)
        )
        assert bool(run_cell(f"open('{directory}/mine').close()").error) == host.is_sandboxed


@pytest.mark.parametrize(
    "attempt",
    [
        "open(p, 'a').write('x')",
        "os.truncate(p, 0)",
        "os.open(p, os.O_RDONLY | os.O_TRUNC)",
        "os.remove(p)",
        "os.rename(p, p + '2')",
        "os.chmod(p, 0o777)",
        "os.chmod(os.open(p, os.O_RDONLY), 0o777)",
        "os.chmod('file', 0o777, dir_fd=os.open(os.path.dirname(p), os.O_RDONLY))",
        "os.symlink(p, f'link{id(p)}'); os.chmod(f'link{id(p)}', 0o777)",
        "os.link(p, f'hard{id(p)}'); os.chmod(f'hard{id(p)}', 0o777)",
        "os.utime(p, (0, 0))",
        "os.utime(os.open(p, os.O_RDONLY), (0, 0))",
    ],
)
def test_readable_file_cannot_be_modified(host, run_cell, attempt):
    path = host.root / "data/file"
    path.unlink(missing_ok=True)
    path.write_text("1,2")

    def get_file_state():
        return path.exists() and (path.stat().st_mode, path.stat().st_mtime, path.read_text())

    before = get_file_state()
    assert get_stdout(run_cell(f"p = {str(path)!r}; print(open(p).read())")) == "1,2"
    run_cell(attempt)
    assert (get_file_state() == before) == host.is_sandboxed


def test_interpreter_and_devices_cannot_be_modified(host, run_cell):
    """Each mode is set to its current value, so that the unconfined run changes nothing."""
    if not host.is_sandboxed and os.geteuid() != 0:
        pytest.skip("only root owns them")
    for path in ("sys.executable", "os.__file__", "'/proc/self/exe'", "'/dev/null'", "0"):
        assert (
            bool(run_cell(f"os.chmod({path}, os.stat({path}).st_mode)").error) == host.is_sandboxed
        )


def test_written_files_are_removed(host):
    name = f"dropped-{os.getpid()}"
    targets = [Path(directory, name) for directory in ("/tmp", "/dev/shm", host.root)]
    with host.open_session() as session:
        for target in targets:
            session.run_cell(f"open({str(target)!r}, 'w').close()", 30)
        home = Path(get_stdout(session.run_cell("import os; print(os.getcwd())", 30)))
    try:
        wait_until(lambda: not home.exists())
        wait_until(lambda: all(target.exists() != host.is_sandboxed for target in targets))
    finally:
        for target in targets:
            target.unlink(missing_ok=True)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("kind", ["tcp", "udp", "path", "linked path", "abstract", "datagram"])
def test_outside_socket_is_unreachable(host, run_cell, kind):
    family = socket.AF_INET if kind in ("tcp", "udp") else socket.AF_UNIX
    socket_type = socket.SOCK_DGRAM if kind in ("udp", "datagram") else socket.SOCK_STREAM
    path = host.root / kind
    with socket.socket(family, socket_type) as server:
        if family == socket.AF_INET:
            server.bind(("127.0.0.1", 0))
        elif kind == "abstract":
            server.bind(f"\0sandbox-test-{os.getpid()}")
        else:
            server.bind(str(path))
            path.chmod(0o777)
        address = server.getsockname()
        if kind == "linked path":
            run_cell(f"os.symlink({address!r}, 'socket')")
            address = "socket"
        client = f"socket.socket({int(family)}, {int(socket_type)})"
        if socket_type == socket.SOCK_STREAM:
            server.listen()
            run_cell(f"{client}.connect({address!r})")
        else:
            run_cell(f"{client}.sendto(b'x', {address!r})")
        assert bool(select.select([server], [], [], 0)[0]) != host.is_sandboxed


def test_host_environment_variables_are_unreadable(host, run_cell):
    environment = get_stdout(run_cell("print(os.environ)"))
    assert "PYTHONHASHSEED" in environment
    assert "not-for-students" not in environment
    with subprocess.Popen(["sleep", "60"], env={"TA_TOKEN": "not-for-students"}) as other_process:
        output = run_cell(f"print(open('/proc/{other_process.pid}/environ').read())")
        other_process.kill()
    assert ("not-for-students" in str(output.outputs)) != host.is_sandboxed


@pytest.mark.parametrize("attempt", ["os.kill({}, 9)", "os.killpg({}, 9)", "!kill -9 {}"])
def test_other_processes_cannot_be_signalled(host, run_cell, attempt):
    with subprocess.Popen(["sleep", "60"], start_new_session=True) as other_process:
        run_cell(attempt.format(other_process.pid))
        other_process.terminate()
    assert other_process.returncode == (-15 if host.is_sandboxed else -9)


def test_supervisor_cannot_be_killed_or_read(host):
    with host.open_session() as session:
        assert bool(session.run_cell("import os; open(f'/proc/{os.getppid()}/mem')", 30).error) == (
            host.is_sandboxed
        )
        if host.is_sandboxed:  # unconfined, this would orphan the kernel
            assert not session.run_cell("os.kill(os.getppid(), 9)", 30).failure_reason
        assert session.run_cell("os.killpg(0, 11)", 30).failure_reason is FailureReason.CRASHED
        assert get_stdout(session.run_cell("print('back')", 30)) == "back"


def test_kernel_cannot_gain_privileges(host, run_cell):
    gain = "subprocess.run(['unshare', '-U', 'true'], check=True)"
    assert bool(run_cell(gain).error) == host.is_sandboxed
    no_new_privileges = "import ctypes; print(ctypes.CDLL(None).prctl(39, 0, 0, 0, 0))"
    assert get_stdout(run_cell(no_new_privileges)) == str(int(host.is_sandboxed))
    if os.geteuid() == 0:
        assert bool(run_cell("os.chroot('/')").error) == host.is_sandboxed


def test_descendants_are_killed_with_the_kernel(host):
    duration = f"{os.getpid()}.5"

    def find_sleep_processes():
        return [
            p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == ["sleep", duration]
        ]

    with host.open_session() as session:
        session.run_cell(f"import os; os.system('setsid -f sleep {duration}')", 30)
        wait_until(find_sleep_processes)
    wait_until(lambda: not find_sleep_processes())


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("for n in range(50): open(f'f{n}', 'wb').write(bytes(10**6))", FailureReason.OUT_OF_DISK),
        ("open('one', 'wb').write(bytes(10**8))", FailureReason.OUT_OF_DISK),
        (
            "import tempfile\nfs = [tempfile.TemporaryFile() for _ in range(50)]\n"
            "for f in fs: f.write(bytes(10**6))",
            FailureReason.OUT_OF_DISK,
        ),
        ("kept = [bytearray(10**8) for _ in range(20)]", FailureReason.OUT_OF_MEMORY),
        (
            "import mmap\nm = mmap.mmap(-1, 9 * 10**8)\nfor _ in range(90): m.write(bytes(10**7))",
            FailureReason.OUT_OF_MEMORY,
        ),
        (
            "[subprocess.Popen(['sleep', '60']) for _ in range(30)]",
            FailureReason.TOO_MANY_PROCESSES,
        ),
        ("for _ in range(30): os.system('setsid -f sleep 60')", FailureReason.TOO_MANY_PROCESSES),
    ],
)
def test_exceeded_limit_fails_the_cell_and_restores_the_kernel(host, source, reason):
    with host.open_session() as session:
        session.run_cell("import os, subprocess; before = 41", 30)
        assert session.run_cell(source, 60).failure_reason is reason
        assert (
            get_stdout(session.run_cell("open('note', 'w').write('x'); print(before + 1)", 30))
            == "42"
        )


def test_shared_memory_counts_as_disk(host):
    if not host.is_sandboxed:
        pytest.skip("it is the machine's own")
    fill = "for n in range(5): kept.append(SharedMemory(None, True, 10**7)); "
    fill += "os.pwrite(kept[-1]._fd, bytes(10**7), 0)"
    with host.open_session() as session:
        session.run_cell("import os; from multiprocessing.shared_memory import *; kept = []", 30)
        assert session.run_cell(fill, 60).failure_reason is FailureReason.OUT_OF_DISK


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("print(open('table.csv').read())", "3,4"),
        ("import helper; print(helper.six())", "6"),
        (
            "from joblib import Parallel, delayed\n"
            "print(os.getpid() in Parallel(n_jobs=2)(delayed(os.getpid)() for _ in 'abcd'))",
            "False",
        ),
        (
            "import multiprocessing as mp\n"
            "with mp.get_context('fork').Pool(2) as p: print(p.map(abs, [-1, -2]))",
            "[1, 2]",
        ),
        (
            "import tempfile; os.utime('tool', (5, 5))\n"
            "copy = os.stat(shutil.copy2('tool', tempfile.mkdtemp()))\n"
            "print(oct(copy.st_mode), copy.st_mtime)",
            "0o100755 5.0",
        ),
        ("open('cut', 'w').write('abc'); os.truncate('cut', 1); print(open('cut').read())", "a"),
        ("os.mkdir('d'); open('d/e', 'w'); os.rename('d/e', 'e'); shutil.rmtree('d')", ""),
        ("p = subprocess.Popen(['sleep', '60']); p.terminate(); print(p.wait())", "-15"),
        ("!ls *.csv | sort", "table.csv"),
        ("found = !ls *.csv\nprint(found)", "['table.csv']"),
        ("!./tool", "shell"),
        ("!echo 'echo made' > made && chmod +x made && touch made && ./made", "made"),
        ("import getpass, mimetypes; mimetypes.init(); print(getpass.getuser())", "student"),
        ("%%capture\nprint('quiet')", ""),
        ("import asyncio; await asyncio.sleep(0); print('async')", "async"),
    ],
)
def test_ordinary_code_runs_without_warnings(run_cell, source, expected):
    assert get_stdout(run_cell(source)) == expected


def test_await_magics_and_output_order_work_together(run_cell):
    source = """
import asyncio, inspect
def f(): return 'source'
await asyncio.sleep(0)
lines = !echo shell
print(lines[0])
display('shown')
print(inspect.getsource(f), end='')
"""
    texts = [
        output.get("text") or output["data"]["text/plain"] for output in run_cell(source).outputs
    ]
    assert texts == ["shell\n", "'shown'", "def f(): return 'source'\n"]


def test_a_fork_can_print(run_cell):
    output = run_cell(
        "import multiprocessing as mp, time\n"
        "child = mp.get_context('fork').Process(target=print, args=['from a fork'])\n"
        "child.start(); child.join(); time.sleep(1); assert child.exitcode == 0"
    )
    assert get_stdout(output) == "from a fork"


def test_kernel_can_connect_to_its_own_sockets(host, run_cell):
    manager = "import multiprocessing as mp\nwith mp.Manager() as m: print(m.list([1])[0])"
    if host.sandbox_name == ANOTHER_USER:
        assert run_cell(manager).error == "PermissionError"
    else:
        assert get_stdout(run_cell(manager)) == "1"


def test_plots_are_drawn_inline(run_cell):
    for magic in ("", "%matplotlib inline\n"):
        figure = run_cell(magic + "import matplotlib.pyplot as plt\nplt.plot([1, 2]);").outputs[-1]
        assert figure["data"]["image/png"].startswith("iVBOR")


def test_written_files_exclude_symlinks_and_unchanged_files(host):
    with host.open_session() as session:
        links = f"os.symlink('{host.root}/course', 'c'); os.symlink('c/gradebook.db', 'g')"
        assert not session.run_cell(f"import os; {links}; open('new', 'w').write('1')", 30).error
        session.run_cell("open('table.csv', 'w').write('5,6')", 30)
        assert session.read_written_files() == {"new": b"1", "table.csv": b"5,6"}


def test_kernelspec_program_is_sandboxed(host, monkeypatch):
    argv = [sys.executable, "-X", "utf8", "-m", "ipykernel", "-f", "{connection_file}"]
    kernelspec = host.root / "kernels/other/kernel.json"
    kernelspec.parent.mkdir(parents=True)
    kernelspec.write_text(
        json.dumps({"argv": argv, "language": "python", "display_name": "o", "env": {"A": "b"}})
    )
    monkeypatch.setenv("JUPYTER_PATH", str(host.root))
    with host.open_session(kernel="other") as session:
        output = session.run_cell("import os, sys; print(sys._xoptions, os.environ['A'])", 30)
        assert get_stdout(output) == "{'utf8': True} b"
        attempt = session.run_cell(f"open('{host.root}/course/gradebook.db').close()", 30)
        assert bool(attempt.error) == host.is_sandboxed
