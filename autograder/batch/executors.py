"""The executor interface, and its implementation on this machine's cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import AbstractContextManager, closing, contextmanager
from functools import lru_cache, partial
from itertools import islice
from typing import Any, Protocol

import proclimits

from autograder import parallel
from autograder.cache import read_tracing
from autograder.checks import references
from autograder.execution.launcher import Launcher
from autograder.model.kernel_settings import KernelSettings
from autograder.model.spec import GradingSpec
from autograder.parallel import get_cpu_count

#: The memory that a job needs besides its kernel: a worker and a fork server.
WORKER_OVERHEAD_MB = 300


def get_default_worker_count(kernel_settings: KernelSettings) -> int:
    """Return one worker per core, or fewer if a memory quota cannot hold that many full kernels."""
    budget = proclimits.get_memory_budget()
    if budget is None:
        return get_cpu_count()
    bytes_per_worker = (kernel_settings.memory_mb + WORKER_OVERHEAD_MB) * 2**20
    return max(1, min(get_cpu_count(), budget.available // bytes_per_worker))


type WorkerTask[Item, Result] = Callable[[GradingSpec, Launcher, Item], Result]


class TaskRunner(Protocol):
    """Runs tasks on the workers that an `Executor` has started."""

    def __call__[Item, Result](
        self, task: WorkerTask[Item, Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """Yield the result of `task` for each of `items`, in any order, reading them lazily."""


#: Takes a spec and the number of items, and starts the workers.
Executor = Callable[[GradingSpec, int], AbstractContextManager[TaskRunner]]


def create_local_executor(max_workers: int | None = None) -> Executor:
    """Return an executor with up to `max_workers` processes. One worker runs in this process."""

    def start(spec: GradingSpec, item_count: int) -> AbstractContextManager[TaskRunner]:
        _reset_reference_state(spec)
        worker_count = max(
            1, min(max_workers or get_default_worker_count(spec.kernel_settings), item_count)
        )
        if worker_count == 1:
            return _start_in_process(spec)
        return _start_process_pool(spec, worker_count)

    return start


@lru_cache(maxsize=1)
def _reset_reference_state(spec: GradingSpec) -> None:
    """Discard what an earlier batch imported and read.

    The cache makes this run once for each `spec`, since a batch may start its workers twice.
    """
    references.clear_package_cache()
    read_tracing.discard_tracer(spec.reference_directory)


def map_unordered[Item, Result](
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], max_in_flight: int
) -> Iterator[Result]:
    """Yield the result of `submit` for each of `items`, with at most `max_in_flight` pending.

    Memory use therefore does not grow with the number of items.
    """
    items = iter(items)
    running = set(map(submit, islice(items, max_in_flight)))
    while running:
        done, running = wait(running, return_when=FIRST_COMPLETED)
        running |= set(map(submit, islice(items, len(done))))
        for future in done:
            yield future.result()


@contextmanager
def _start_in_process(spec: GradingSpec) -> Iterator[TaskRunner]:
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:

        def run[Item, Result](
            task: WorkerTask[Item, Result], items: Iterable[Item]
        ) -> Iterator[Result]:
            return (task(spec, launcher, item) for item in items)

        yield run


@contextmanager
def _start_process_pool(spec: GradingSpec, worker_count: int) -> Iterator[TaskRunner]:
    with WorkerPool(spec, worker_count) as pool:
        yield pool.run_tasks


class WorkerPool(parallel.ProcessPool):
    """Local workers for `spec`. A worker never holds a student's code: see `fork_server`."""

    def __init__(self, spec: GradingSpec, worker_count: int) -> None:
        _reset_reference_state(spec)
        super().__init__(worker_count, partial(_initialize_worker, spec))
        self._worker_count = worker_count

    def submit_task[Item, Result](
        self, task: WorkerTask[Item, Result], item: Item
    ) -> Future[Result]:
        return self.submit(_run_task, task, item)

    def run_tasks[Item, Result](
        self, task: WorkerTask[Item, Result], items: Iterable[Item]
    ) -> Iterator[Result]:
        """The pool's `TaskRunner`."""
        return map_unordered(partial(self.submit_task, task), items, 2 * self._worker_count)

    def stop_workers(self) -> None:
        """Kill the workers, and wait for the pool's thread, so that this process can fork again."""
        # `kill_workers` shuts the pool down without waiting, and a later `shutdown` cannot wait.
        for process in list((self._processes or {}).values()):
            process.kill()
        if self._result_queue:  # or the thread would wait forever for a partly written result
            self._result_queue._writer.close()  # type: ignore[attr-defined]
        self.shutdown(cancel_futures=True)


#: In a pool process, the batch's spec and that process's launcher.
_worker_state: dict[str, Any] = {}


def _initialize_worker(spec: GradingSpec) -> None:
    _worker_state.update(spec=spec, launcher=Launcher(spec.kernel_settings, spec.preload_modules))


def _run_task[Item, Result](task: WorkerTask[Item, Result], item: Item) -> Result:
    return task(_worker_state["spec"], _worker_state["launcher"], item)
