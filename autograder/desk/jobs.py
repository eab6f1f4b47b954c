"""Work that runs outside the server's process: slow pages, and the tasks of `tasks.py`."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from pathlib import Path
from typing import Any, Concatenate

from autograder.course.lms_token import get_token_variables
from autograder.desk.workspace import LoadedAssignment, Workspace
from autograder.errors import UserError
from autograder.parallel import ProcessPool

_MAX_LOG_LINES = 40
#: Only these tasks receive the LMS's token.
LMS_TASKS = ("pull", "preview", "push")


class RenderWorker:
    """A one-worker `ProcessPool` for the pages that need every student's grade.

    In a thread of the server, those pages would hold the GIL for seconds and delay the markers.
    """

    def __init__(self, course_directory: Path) -> None:
        self._course_directory = course_directory
        self._pool: ProcessPool | None = None

    async def run[**P, T](
        self,
        assignment_name: str,
        function: Callable[Concatenate[LoadedAssignment, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Return `function(loaded_assignment, *args, **kwargs)`, called in the worker process.

        `function` must be picklable. Raise `UserError` if the worker is killed; the next call
        starts a new one.
        """
        if self._pool is None:
            self._pool = ProcessPool(1, may_fork=False)
        try:
            result: T = await asyncio.wrap_future(
                self._pool.submit(
                    _call_in_worker, self._course_directory, assignment_name, function, args, kwargs
                )
            )
        except BrokenProcessPool:
            self._pool = None
            raise UserError(
                "The process that computes the class's grades was killed. Reload the page."
            ) from None
        return result

    def stop(self) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)


#: The worker process keeps its workspace between calls.
_get_workspace = cache(Workspace)


def _call_in_worker(
    course_directory: Path,
    assignment_name: str,
    function: Callable[..., Any],
    args: Any,
    kwargs: Any,
) -> Any:
    return function(
        _get_workspace(course_directory).get_assignment(assignment_name), *args, **kwargs
    )


class BackgroundJob:
    """A subprocess that runs one task of `tasks.py`, with its latest progress and log."""

    def __init__(self, course_directory: Path, task: str, arguments: Sequence[str]) -> None:
        self._state: dict[str, Any] = {"task": task, "done": 0, "total": 0, "result": ""}
        self._log: deque[str] = deque(maxlen=_MAX_LOG_LINES)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "autograder.desk.tasks", task, *arguments],
            cwd=course_directory,
            env=os.environ | (get_token_variables() if task in LMS_TASKS else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        self._reader = threading.Thread(target=self._read_output, daemon=True)
        self._reader.start()

    @property
    def is_running(self) -> bool:
        return self._reader.is_alive()

    def get_state(self) -> dict[str, Any]:
        """Return the JSON object that the page polls: task, progress, log and result."""
        is_running = self.is_running
        has_failed = not is_running and self._process.returncode != 0
        log = "".join(self._log.copy()).strip()
        return self._state | {"is_running": is_running, "has_failed": has_failed, "log": log}

    def stop(self) -> None:
        """Interrupt the task with SIGINT. Submissions that it has already graded stay stored."""
        self._process.send_signal(signal.SIGINT)

    def _read_output(self) -> None:
        """Merge each JSON line of the output into the state, and log the other lines."""
        with self._process as process:
            for line in process.stdout or ():
                try:
                    self._state = self._state | json.loads(line)
                except ValueError, TypeError:
                    self._log.append(line)


class JobRegistry:
    """Starts background jobs, and tracks the latest one of each assignment."""

    def __init__(self, course_directory: Path, is_unconfined: bool) -> None:
        self._course_directory = course_directory
        self._options = ["--unconfined"] if is_unconfined else []
        self._jobs: list[BackgroundJob] = []
        self.latest: dict[str, BackgroundJob] = {}
        self._solution_runs: dict[Path, BackgroundJob] = {}

    def start_task(
        self, task: str, assignment_name: str, student_id: str = "", options: Sequence[str] = ()
    ) -> BackgroundJob:
        """Start `task` with `options` for `assignment_name`, limited to `student_id` if given.

        The course's locks make a second job on the same assignment wait for the first.
        """
        student_options = [f"--student={student_id}"] if student_id else []
        self.latest[assignment_name] = job = self._start_job(
            task, *student_options, *options, "--", assignment_name
        )
        return job

    def start_solution_run(self, assignment_name: str, destination: Path) -> None:
        """Start the solution run, unless `destination` exists or has been attempted before."""
        if destination not in self._solution_runs and not destination.exists():
            self._solution_runs[destination] = self._start_job("solution", "--", assignment_name)

    def stop(self) -> None:
        for job in self._jobs:
            job.stop()

    def _start_job(self, task: str, *arguments: str) -> BackgroundJob:
        job = BackgroundJob(self._course_directory, task, [*self._options, *arguments])
        self._jobs = [*(other for other in self._jobs if other.is_running), job]
        return job
