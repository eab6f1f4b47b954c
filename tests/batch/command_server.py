"""Run commands in forks of one process that has imported nbgrader.

Importing it is most of what a command costs. Run as a script, this file is that process.
"""

import atexit
import gc
import json
import os
import subprocess
import sys
import tempfile
from importlib.metadata import entry_points
from pathlib import Path

from autograder.startup import configure_interpreter

PACKAGE = Path(__file__).resolve().parents[2] / "autograder"


class CommandServer:
    """Runs installed commands in forks of a server process. Close it after use."""

    def __init__(self):
        self._server = subprocess.Popen(
            [sys.executable, "-P", __file__], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def run(self, program, course, *arguments, exit_code=0, path="/usr/bin:/bin"):
        """Run `program` in `course`, and return its output."""
        with tempfile.NamedTemporaryFile("r") as log:
            request = [str(course.root), path, log.name, [program, *arguments]]
            self._server.stdin.write(json.dumps(request).encode() + b"\n")
            self._server.stdin.flush()
            actual_exit_code, output = int(self._server.stdout.readline()), log.read()
        # Only the kit's tracebacks count: stock nbgrader's kernels may log one as they shut down.
        assert f'File "{PACKAGE}' not in output, output
        assert actual_exit_code == exit_code, output
        return output

    def close(self):
        self._server.communicate()


def serve():
    configure_interpreter()
    programs = entry_points(group="console_scripts")
    programs["nbgrader"].load()
    gc.freeze()  # or each fork's first collection would copy all of this
    for line in sys.stdin:
        directory, path, log, sys.argv = json.loads(line)
        if (child := os.fork()) == 0:
            os.chdir(directory)
            os.environ["PATH"] = path
            with Path(log).open("w") as file:
                os.dup2(file.fileno(), 1)
                os.dup2(file.fileno(), 2)
            run_and_exit(programs[sys.argv[0]].load())
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)


def run_and_exit(main):
    """Python's own exit would take longer than a short command, freeing what was imported."""
    try:
        sys.exit(main())
    except SystemExit as exit_request:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        os._exit(exit_request.code or 0)


if __name__ == "__main__":
    serve()
