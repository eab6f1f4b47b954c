"""The coordinator's side of the Dask executor. `dask_worker` is the other side."""

import os
import pickle
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.metadata import packages_distributions
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast
from uuid import uuid4

from distributed import Client

from autograder.batch import dask_worker, jobs
from autograder.batch.executors import Executor, TaskRunner, WorkerTask, map_unordered
from autograder.cache import environment
from autograder.cache.file_digests import MISSING, digest_dependency
from autograder.course.assignment import Assignment
from autograder.course.template import REFERENCE_PATH, is_generated_file
from autograder.errors import UserError
from autograder.logs import log
from autograder.model.cache_key import Dependencies, Dependency, DependencyKind
from autograder.model.spec import GradingSpec, SolutionValidation
from autograder.model.types import Files

#: How long the cluster may have no worker.
WORKER_TIMEOUT_SECONDS = 120
#: A reference that stops at a missing file reveals the files that it needs one at a time.
_MAX_PAYLOADS = 20
#: Workers must have the coordinator's version of these, whatever the notebooks import.
_CORE_DISTRIBUTIONS = ("python", "autograder", "ipykernel", "ipython", "nbgrader", "numpy", "scipy")


class ClusterFiles:
    """The course's files that Dask workers receive, since they need no shared file system."""

    def __init__(self, assignment: Assignment) -> None:
        course = assignment.course
        self._root = course.root
        #: By path relative to the course. It grows as workers report files that they lack.
        self.contents: Files = {
            str(REFERENCE_PATH / name): data for name, data in assignment.reference_files.items()
        }
        for link in filter(Path.is_symlink, course.reference_directory.glob("*/")):
            if (link / "__init__.py").is_file():
                self.add(list(link.rglob("*.py")))
        self._local_digests: dict[Dependency, str] = {}

    def add(self, paths: list[Path]) -> bool:
        """Add the files at `paths` to `contents`, and return whether any is new."""
        by_name = {os.path.relpath(path, self._root): path for path in paths}
        new_names = by_name.keys() - self.contents.keys()
        self.contents = self.contents | {name: by_name[name].read_bytes() for name in new_names}
        return bool(new_names)

    def find_missing(self, dependencies: Dependencies) -> list[Path]:
        """Return the course's files that a worker looked for and did not have."""
        return [path for dependency in dependencies for path in self._list_missing(dependency)]

    def digest_locally(self, dependencies: Dependencies) -> Dependencies:
        """Return a worker's `dependencies` with the digests that later commands compare with.

        A worker has its own variables and disk, and only a part of each directory of the course.
        A file that it lacked stays `MISSING`, which invalidates the result.
        """
        for dependency in dependencies - self._local_digests.keys():
            kind, name, _ = dependency
            is_missing = dependency.digest == MISSING and bool(self._list_missing(dependency))
            self._local_digests[dependency] = (
                MISSING if is_missing else digest_dependency(kind, name)
            )
        return frozenset(
            dependency._replace(digest=self._local_digests[dependency])
            for dependency in dependencies
        )

    def _list_missing(self, dependency: Dependency) -> list[Path]:
        """Return the course's files that a worker needs to read `dependency` as it is here."""
        path = Path(os.path.normpath(dependency.name))
        if not path.is_relative_to(self._root) or path == self._root:
            return []
        if dependency.kind is DependencyKind.LISTING:
            if dependency.digest == digest_dependency(dependency.kind, path):
                return []
            return [
                child
                for child in path.rglob("*")
                if child.is_file() and not is_generated_file(child)
            ]
        if dependency.digest != MISSING:
            return []
        # Any one file makes a directory exist.
        return list(islice(filter(Path.is_file, chain([path], path.rglob("*"))), 1))


def create_dask_executor(address: str, assignment: Assignment) -> Executor:
    """Return an executor that runs tasks on the Dask scheduler at `address`.

    Starting it raises UserError if the scheduler does not answer, or if no worker joins in time.
    """

    @contextmanager
    def start(spec: GradingSpec, _item_count: int) -> Iterator[TaskRunner]:
        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UserError(
                f"No Dask scheduler answers at {address}: {error}. Check --scheduler."
            ) from error
        batch = _ClusterBatch(client, spec, assignment)
        max_in_flight = max(32, 2 * len(client.nthreads()))
        # Closing the client first releases the threads that wait on it.
        with ThreadPoolExecutor(max_in_flight) as threads, client:

            def run[Item, Result](
                task: WorkerTask[Item, Result], items: Iterable[Item]
            ) -> Iterator[Result]:
                return map_unordered(
                    lambda item: threads.submit(batch.run_task, task, item), items, max_in_flight
                )

            try:
                batch.validate_workers()
                yield run
            finally:
                with suppress(OSError):
                    client.run(dask_worker.close_batches, batch.tokens, on_error="ignore")

    return start


class _ClusterBatch:
    """One batch on a cluster: the payload for its workers, and the workers that were rejected."""

    def __init__(self, client: Client, spec: GradingSpec, assignment: Assignment) -> None:
        self.client = client
        self._files = ClusterFiles(assignment)
        self._payload = dask_worker.BatchPayload(
            spec, {}, _get_required_versions(spec), assignment.course.root
        )
        #: The id of each payload that was sent. A worker sets itself up anew for each.
        self.tokens: list[str] = []
        self._send_payload()
        self._payload_lock = threading.Lock()
        self._rejected_addresses: set[str] = set()
        #: Of the workers' validations, the one with the fewest failed tests.
        self._best_validation: SolutionValidation | None = None
        self._rejection_lock = threading.Lock()

    def validate_workers(self) -> None:
        """Validate the solution on every worker. One that joins later does so on its first task."""
        self._wait_for_worker()
        futures = {
            address: self._submit(None, None, [address]) for address in self.client.nthreads()
        }
        for address, future in futures.items():
            try:
                response = self._wait_for_result(future)
            except UserError as error:
                response = dask_worker.WorkerRejection(address, address, str(error))
            if isinstance(response, dask_worker.WorkerRejection):
                self._reject_worker(response)
            elif self._best_validation is None or len(response.failed_tests) < len(
                self._best_validation.failed_tests
            ):
                self._best_validation = response

    def run_task[Item, Result](self, task: WorkerTask[Item, Result], item: Item) -> Result:
        """Return the result of `task` for `item`, retrying after a rejection or a missing file."""
        while True:
            with self._payload_lock:
                payload_count = len(self.tokens)
            result: Result = self._wait_for_result(
                self._submit(task, item, self._list_accepted_workers())
            )
            if isinstance(result, dask_worker.WorkerRejection):
                self._reject_worker(result)
            elif not isinstance(result, jobs.JobResult | jobs.ValidationJobResult):
                return result
            elif not self._send_missing_files(result.dependencies, payload_count):
                dependencies = self._files.digest_locally(result.dependencies)
                return cast(Result, replace(result, dependencies=dependencies))

    def _send_missing_files(self, dependencies: Dependencies, payload_count: int) -> bool:
        """Send the files that a job lacked, and return whether to run it again.

        `payload_count` is the number of payloads that had been sent when the job started.
        """
        missing_paths = self._files.find_missing(dependencies)
        with self._payload_lock:
            if len(self.tokens) < _MAX_PAYLOADS and self._files.add(missing_paths):
                self._send_payload()
                self.validate_workers()
            return bool(missing_paths) and len(self.tokens) > payload_count

    def _send_payload(self) -> None:
        """Send the payload with the current files, under a new token that later tasks use."""
        token, data = uuid4().hex, pickle.dumps(replace(self._payload, files=self._files.contents))
        # A task, not scattered data, so that the scheduler can recompute it when a worker is lost.
        self._sent_payload = token, self.client.submit(bytes, data, key=f"spec-{token}")
        self.tokens.append(token)

    def _submit(self, task: Any, item: Any, preferred_workers: list[str] | None) -> Any:
        # Pickled here, or Dask would search it for objects of its own.
        request = pickle.dumps((task, item, self._best_validation))
        options = {
            "workers": preferred_workers,
            "allow_other_workers": bool(preferred_workers),
            "pure": False,
        }
        return self.client.submit(dask_worker.run_task, *self._sent_payload, request, **options)

    def _wait_for_result(self, future: Any) -> Any:
        """Return the result of `future`. Raise UserError if it fails or no worker remains."""
        while True:
            try:
                return future.result(timeout=WORKER_TIMEOUT_SECONDS)
            except TimeoutError:
                self._wait_for_worker()
            except UserError:
                raise
            except Exception as error:
                raise UserError(
                    f"The cluster failed: {error!r}. Run the command again to grade the rest."
                ) from error

    def _list_accepted_workers(self) -> list[str] | None:
        """Return the addresses of the workers that were not rejected, or None to accept any."""
        if not self._rejected_addresses:
            return None
        self._wait_for_worker()
        if accepted := [
            address for address in self.client.nthreads() if address not in self._rejected_addresses
        ]:
            return accepted
        raise UserError("Every worker of the cluster was rejected. See the warnings above.")

    def _reject_worker(self, rejection: dask_worker.WorkerRejection) -> None:
        with self._rejection_lock:
            is_new = rejection.address not in self._rejected_addresses
            self._rejected_addresses.add(rejection.address)
        if is_new:
            log.warning("Worker %s is rejected: %s", rejection.name, rejection.reason)

    def _wait_for_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        except TimeoutError:
            raise UserError(
                f"The cluster has had no worker for {WORKER_TIMEOUT_SECONDS} seconds. "
                "Start one with `dask worker`, and run the command again."
            ) from None


def _get_required_versions(spec: GradingSpec) -> dict[str, str]:
    """Return this machine's version of each distribution that the notebooks of `spec` run on."""
    distributions_by_module = packages_distributions()
    imported = (
        distribution
        for module in spec.preload_modules
        for distribution in distributions_by_module.get(module.partition(".")[0], ())
    )
    names = {*_CORE_DISTRIBUTIONS, *(name.lower().replace("-", "_") for name in imported)}
    return {
        name: version
        for name, version in environment.get_installed_versions().items()
        if name in names
    }
