"""Limits on the CPU time and the memory of code that runs in the grader's own process."""

import contextlib
import ctypes
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import NoReturn
lazy import resource  # Windows lacks it

lazy import psutil

_POLL_SECONDS = 0.02
#: `setitimer` reads a delay of 0 as a request to disable the timer.
_MIN_DELAY_SECONDS = 1e-6


class CpuTimeoutError(BaseException):
    """A block has exceeded its `limit_cpu_time`.

    It is not an `Exception`, so that a library's own error handling cannot swallow it.
    """


def limit_cpu_time(seconds: float) -> contextlib.AbstractContextManager[None]:
    """Raise `CpuTimeoutError` in the block once the process has used `seconds` of CPU time.

    A nested limit never extends the enclosing one. In the main thread, the limit also interrupts
    a regular expression. In another thread, it takes effect when Python code next runs.
    """
    if threading.current_thread() is threading.main_thread() and hasattr(signal, "setitimer"):
        return _limit_with_signal(seconds)
    return _limit_with_watchdog(seconds)


@contextlib.contextmanager
def limit_memory(megabytes: int = 2000) -> Iterator[None]:
    """Raise `MemoryError` if the block allocates more than `megabytes`. Only Linux enforces it."""
    if sys.platform != "linux":
        yield
        return
    previous_limits = resource.getrlimit(resource.RLIMIT_AS)
    requested_bytes = psutil.Process().memory_info().vms + megabytes * 2**20
    finite_limits = [limit for limit in previous_limits if limit != resource.RLIM_INFINITY]
    soft_limit = min([requested_bytes, *finite_limits])
    resource.setrlimit(resource.RLIMIT_AS, (soft_limit, previous_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, previous_limits)


@contextlib.contextmanager
def _limit_with_signal(seconds: float) -> Iterator[None]:
    outer_seconds, _ = signal.getitimer(signal.ITIMER_VIRTUAL)
    seconds = max(min(seconds, outer_seconds or seconds), _MIN_DELAY_SECONDS)
    previous_handler = signal.signal(signal.SIGVTALRM, _raise_timeout)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        unused_seconds, _ = signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous_handler)
        if outer_seconds:
            remaining_seconds = outer_seconds - (seconds - unused_seconds)
            signal.setitimer(signal.ITIMER_VIRTUAL, max(remaining_seconds, _MIN_DELAY_SECONDS))


@contextlib.contextmanager
def _limit_with_watchdog(seconds: float) -> Iterator[None]:
    """Raise the error from a watchdog thread, since only the main thread runs signal handlers."""
    thread_id = ctypes.c_ulong(threading.get_ident())
    deadline = time.process_time() + seconds
    finished, lock = threading.Event(), threading.Lock()

    def watch_deadline() -> None:
        while not finished.wait(_POLL_SECONDS):
            with lock:
                if time.process_time() > deadline and not finished.is_set():
                    error_type = ctypes.py_object(CpuTimeoutError)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(thread_id, error_type)
                    return

    threading.Thread(target=watch_deadline, daemon=True).start()
    try:
        yield
    finally:
        with lock:
            finished.set()


def _raise_timeout(*_: object) -> NoReturn:
    raise CpuTimeoutError
