"""A process pool whose workers exit with their parent, and a parallel `map` built on it."""

import gc
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from types import TracebackType
from typing import Any

import proclimits

from autograder.errors import UserError
from autograder.startup import configure_interpreter

#: A worker's startup costs about as much as it saves on this many feedback pages or cache checks.
_MIN_ITEMS_PER_WORKER = 15
_CAN_FORK = sys.platform == "linux"
_WATCHER_THREAD_NAME = "parent-watcher"
#: In a worker of `parallel_map`: its function and items, which need not be picklable.
_inherited_job: list[Any] = []


def get_cpu_count() -> int:
    """Return how many CPUs this process may use, given its affinity and its cgroup quota."""
    cpu_count = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    quota = proclimits.get_cpu_limit()
    return min(cpu_count, math.ceil(quota)) if quota else cpu_count


class ProcessPool(ProcessPoolExecutor):
    """An executor whose workers ignore Ctrl+C, and exit even if their parent is killed.

    As a context manager, it raises `UserError` in place of `BrokenProcessPool`.
    """

    def __init__(
        self,
        worker_count: int,
        initializer: Callable[[], object] | None = None,
        *,
        may_fork: bool = True,
    ) -> None:
        """Create a pool of `worker_count` workers, each of which calls `initializer` first.

        On Linux the workers are forked, which saves their imports. A process with other threads,
        such as a server, must pass `may_fork=False`.
        """
        should_fork = may_fork and _CAN_FORK
        if should_fork:
            gc.freeze()  # or a collection in a fork would touch, and so copy, every page
        context = multiprocessing.get_context("fork" if should_fork else "spawn")
        super().__init__(worker_count, context, _initialize_worker, (initializer,))

    def __exit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.shutdown()
        if isinstance(error, BrokenProcessPool):
            raise UserError(
                "A worker process was killed, perhaps for lack of memory. Finished work is kept, "
                "so run the command again."
            ) from None


def parallel_map[Item, Result](
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    min_items_per_worker: int = _MIN_ITEMS_PER_WORKER,
) -> Generator[Result]:
    """Yield `function(item)` for each of `items` in order, using forked workers where possible.

    The work stays in this process if there are too few items for two workers, on systems other
    than Linux, and if another thread is running, since it might hold a lock during the fork.
    """
    worker_count = min(get_cpu_count(), len(items) // min_items_per_worker)
    thread_count = sum(thread.name != _WATCHER_THREAD_NAME for thread in threading.enumerate())
    if worker_count < 2 or not _CAN_FORK or thread_count > 1:
        yield from map(function, items)
        return
    with ProcessPool(worker_count, partial(_inherited_job.extend, [function, items])) as pool:
        try:
            yield from pool.map(_process_item, range(len(items)), chunksize=min_items_per_worker)
        except UserError:
            pool.shutdown(cancel_futures=True)  # waits, so that no file is left half written
            raise


def _process_item(index: int) -> Any:
    function, items = _inherited_job
    return function(items[index])


def _initialize_worker(initializer: Callable[[], object] | None) -> None:
    configure_interpreter()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_after_parent, name=_WATCHER_THREAD_NAME, daemon=True).start()
    if initializer:
        initializer()


def _exit_after_parent() -> None:
    # A forked worker holds earlier workers' sentinels open, so the last one started exits first.
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)
