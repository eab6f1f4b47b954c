"""The worker's side of the Dask executor. It needs no file system in common with the course."""

import os
import pickle
import threading
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import get_worker

from autograder import files
from autograder.batch import executors, jobs
from autograder.cache import environment, read_tracing
from autograder.course.template import REFERENCE_PATH
from autograder.errors import UserError
from autograder.execution.launcher import NoSandboxError
from autograder.model.cache_key import Dependencies
from autograder.model.spec import GradingSpec, SolutionValidation
from autograder.model.types import Files
from autograder.reporting.messages import formatting


@dataclass(frozen=True)
class BatchPayload:
    """All that a worker needs to set itself up for a batch."""

    spec: GradingSpec
    #: The reference and its data, by path relative to the course.
    files: Files = field(repr=False)
    #: The version that the worker must have of each distribution.
    versions: dict[str, str]
    course_root: Path


@dataclass(frozen=True)
class WorkerRejection:
    """A worker's response to a task that it must not run, with the reason."""

    address: str
    name: str
    reason: str


@dataclass(frozen=True)
class _WorkerState:
    """A worker that is set up for a batch, with its own validation of the solution."""

    run: executors.TaskRunner
    validation_job: jobs.ValidationJobResult
    #: The course's path for each directory that this worker made a copy of, deepest first.
    course_paths: dict[Path, Path]

    @property
    def validation(self) -> SolutionValidation:
        return self.validation_job.validation


#: By token: this worker's state or the reason for its rejection, and its cleanup.
_batches: dict[str, tuple[_WorkerState | str, ExitStack]] = {}
_task_lock = threading.Lock()  # grader-side tests modify the reference's globals


def run_task(token: str, payload: bytes, request: bytes) -> Any:
    """Run the task in `request` on its item, after setting up from `payload` if `token` is new.

    Return a `WorkerRejection` if the setup failed, or if the solution fails a test here that it
    passes on another worker. If the task is None, return this worker's validation. Both pickles
    come from the coordinator, never from a student.
    """
    with _task_lock:
        if token not in _batches:
            cleanup = ExitStack()
            _batches[token] = _set_up_worker(pickle.loads(payload), cleanup), cleanup
        state = _batches[token][0]
        task, item, best_validation = pickle.loads(request)
        if isinstance(state, str):
            return _make_rejection(state)
        if task is None:
            return state.validation
        if best_validation and not state.validation.failed_tests <= best_validation.failed_tests:
            return _make_rejection(
                f"the solution fails there. {_format_failures(state.validation)}"
            )
        result = (
            state.validation_job
            if task is jobs.run_validation_job
            else next(state.run(task, [item]))
        )
        if isinstance(result, jobs.JobResult | jobs.ValidationJobResult):
            return replace(result, dependencies=_map_paths(result.dependencies, state.course_paths))
        return result


def _map_paths(dependencies: Dependencies, course_paths: dict[Path, Path]) -> Dependencies:
    """Return `dependencies` with the course's paths in place of this worker's copies."""

    def map_path(path: Path) -> str:
        for copy, original in course_paths.items():
            if path.is_relative_to(copy):
                return str(original / path.relative_to(copy))
        return str(path)

    return frozenset(
        dependency._replace(name=map_path(Path(dependency.name))) for dependency in dependencies
    )


def _make_rejection(reason: str) -> WorkerRejection:
    return WorkerRejection(get_worker().address, str(get_worker().name), reason)


def _format_failures(validation: SolutionValidation) -> str:
    return formatting.format_submission_diagnostics(validation.diagnostics[:3])


def close_batches(tokens: list[str]) -> None:
    """Stop the kernels and delete the files of the batches `tokens`."""
    for token in tokens:
        if batch := _batches.pop(token, None):
            _, cleanup = batch
            cleanup.close()


def _set_up_worker(payload: BatchPayload, cleanup: ExitStack) -> _WorkerState | str:
    """Write the files of `payload` and validate the solution. On failure, return the reason.

    `cleanup` receives everything that must be closed at the end of the batch.
    """
    installed_versions = environment.get_installed_versions()
    if differences := [
        f"{name} is {installed_versions.get(name, 'missing')}, not {version}"
        for name, version in payload.versions.items()
        if installed_versions.get(name) != version
    ]:
        return f"its versions differ ({'; '.join(differences)})."
    directory = cleanup.enter_context(TemporaryDirectory(dir=get_worker().local_directory))
    directory = os.path.realpath(directory)  # as `os.getcwd` reports it
    reference_directory = Path(directory, REFERENCE_PATH)
    source_directory = payload.spec.support_directory
    is_in_course = source_directory.is_relative_to(payload.course_root)
    support_directory = Path(
        directory, source_directory.relative_to(payload.course_root) if is_in_course else "source"
    )
    course_paths = {support_directory: source_directory, Path(directory): payload.course_root}
    cleanup.callback(read_tracing.discard_tracer, reference_directory)
    files.write_files(reference_directory, {})  # creates it, even if there is no reference
    files.write_files(Path(directory), payload.files)
    files.write_files(support_directory, payload.spec.support_files)
    kernel_settings = replace(
        payload.spec.kernel_settings,
        secret_paths=(*payload.spec.kernel_settings.secret_paths, directory),
    )
    spec = replace(
        payload.spec,
        reference_directory=reference_directory,
        support_directory=support_directory,
        kernel_settings=kernel_settings,
    )
    run = cleanup.enter_context(executors.create_local_executor(1)(spec, 1))
    try:
        [validation_job] = run(jobs.run_validation_job, [None])
    except NoSandboxError as error:
        return f"it cannot run student code in a sandbox.\n{error.probe_failures}"
    except UserError as error:
        return str(error)
    validation = validation_job.validation
    if not validation.can_run:
        return f"no code runs there. {_format_failures(validation)}"
    return _WorkerState(run, validation_job, course_paths)
