"""The fork server: it preloads an assignment's imports, then forks a supervisor for each kernel.

Every kernel inherits its memory, so it is a fresh interpreter and receives only module names.

Each request is one byte on the socket DESCRIPTOR. With a connection attached, it asks for a
supervisor. Only the fork reads that connection, and an empty message on it acknowledges the
request. A byte with no connection means that the sandbox has passed the probe, and starts the
preloading.

    python -m autograder.execution.fork_server DESCRIPTOR SANDBOX [MODULE ...]
"""

import contextlib
import gc
import inspect
import io
import os
import signal
import socket
import sys
import tempfile
from functools import partial
from importlib import import_module
from multiprocessing.connection import Connection

from autograder.execution import sandbox, supervisor
from autograder.execution.processes import run_in_child
from autograder.execution.sandbox.base import Sandbox

#: What a kernel would otherwise import each time it starts, shows a figure or prints a traceback.
KERNEL_MODULES = (
    "autograder.execution.agent.commands",
    *(f"ipykernel.{name}" for name in ("kernelapp", "debugger")),
    *(
        f"IPython.core.{name}"
        for name in ("completerlib", "debugger", "logger", "oinspect", "pylabtools")
    ),
    *(f"tornado.{name}" for name in ("platform.asyncio", "queues")),
    "IPython.extensions.storemagic",
    "encodings.idna",
    "importlib.readers",
    "pygments.formatters.terminal256",
    "pygments.lexers.python",
    "stack_data",
)


def main(descriptor: str, sandbox_name: str, *modules: str) -> None:
    """Serve requests until the launcher closes the socket `descriptor`."""
    control_socket = socket.socket(fileno=int(descriptor))
    del sys.path[0]  # the working directory; IPython adds the student's later
    try:
        sandbox_class = sandbox.load_sandbox_class(sandbox_name)
        sandbox_class.prepare_fork_server()
    except Exception as error:  # libseccomp is missing, or namespaces are not permitted
        return _report_setup_error(control_socket, error)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        request, descriptors, *_ = socket.recv_fds(control_socket, 1, 1)
        if not request:
            return
        if descriptors:
            with _accept_connection(descriptors[0]) as connection:
                run_in_child(partial(_run_supervisor, control_socket, connection, sandbox_class))
        elif sandbox_class.can_fork:
            _preload_modules(modules)


def _accept_connection(descriptor: int) -> Connection:
    """Return `descriptor` as a connection, and tell the launcher that it has arrived."""
    connection = Connection(descriptor)
    with contextlib.suppress(OSError):  # the launcher has closed its end
        connection.send_bytes(b"")
    return connection


def _report_setup_error(control_socket: socket.socket, error: Exception) -> None:
    """Answer the first kernel request with `error`, which made the sandbox unavailable."""
    [descriptor] = socket.recv_fds(control_socket, 1, 1)[1]
    with _accept_connection(descriptor) as connection:
        connection.recv_bytes()
        supervisor.send_message(connection, sandbox_error=str(error))


def _run_supervisor(
    control_socket: socket.socket, connection: Connection, sandbox_class: type[Sandbox]
) -> None:
    control_socket.close()
    supervisor.supervise_kernel(connection, sandbox_class)


def _preload_modules(modules: tuple[str, ...]) -> None:
    """Import `KERNEL_MODULES` and `modules`, and fill caches that each kernel would fill."""
    gc.disable()
    sys.modules["debugpy"] = None  # type: ignore[assignment]  # large, and nobody is debugging
    for module in (*KERNEL_MODULES, *modules):
        with contextlib.suppress(BaseException):  # the notebook's own import reports the error
            import_module(module)
    if "matplotlib.pyplot" in sys.modules:
        _preload_matplotlib()
    if "torch" in sys.modules:
        _preload_torch()
    if "sklearn.metrics" in sys.modules:
        _preload_sklearn()
    inspect.getmodule(main.__code__, "unknown")  # fills the table that a traceback needs
    gc.collect()
    gc.freeze()  # a collection in a fork would touch, and so copy, every page
    gc.enable()


def _preload_matplotlib() -> None:
    """Load the fonts, parsers and encoders behind a figure, without choosing a backend."""
    from matplotlib.figure import Figure

    figure = Figure()
    figure.subplots().plot([0, 1], label="$x_1$")
    figure.legend()
    figure.savefig(io.BytesIO(), format="png", bbox_inches="tight")


def _preload_torch() -> None:
    """Detect the CPU, and import what the first optimizer would, which takes seconds."""
    with contextlib.suppress(Exception):
        # In a sandbox without /proc, PyTorch would choose slower code that rounds differently.
        sys.modules["torch"].backends.cpu.get_cpu_capability()
    with contextlib.suppress(Exception), tempfile.TemporaryDirectory() as directory:
        # The import would otherwise create a cache that kernels inherit and may not write to.
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = directory
        import_module("torch._dynamo")
    os.environ.pop("TORCHINDUCTOR_CACHE_DIR", None)


def _preload_sklearn() -> None:
    """Trigger scikit-learn's one-time search for plug-ins and for loaded native libraries."""
    with contextlib.suppress(Exception):
        sys.modules["sklearn.metrics"].pairwise_distances_argmin([[0.0]], [[1.0]])


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)
