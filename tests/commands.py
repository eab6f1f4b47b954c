"""Run `autograder` in a process of its own, which is forked from one that has made the imports.

Those take longer than most of the tests' commands do. The installed program is tested too: see
`SampleCourse.run_program`.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from autograder.cli import main

TIMEOUT_SECONDS = 1500  # only a failing run waits this long
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "tests.preloads"], on_error="fail")


def run_forked_cli(arguments, cwd, env):
    """Run `autograder` with `arguments`, and return a `subprocess.CompletedProcess`."""
    with tempfile.TemporaryDirectory() as directory:
        streams = Path(directory, "stdout"), Path(directory, "stderr")
        process = _FORKS.Process(target=_run_cli, args=(arguments, cwd, env, streams))
        process.start()
        process.join(TIMEOUT_SECONDS)
        if process.is_alive():
            process.kill()
            raise subprocess.TimeoutExpired(arguments, TIMEOUT_SECONDS)
        outputs = [stream.read_text() for stream in streams]
    return subprocess.CompletedProcess(arguments, process.exitcode, *outputs)


def _run_cli(arguments, cwd, env, streams):
    for descriptor, path in enumerate(streams, start=1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    sys.argv = [str(Path(sys.executable).with_name("autograder")), *arguments]
    main(prog_name="autograder")
