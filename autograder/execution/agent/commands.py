"""The commands that the grader evaluates in a Python kernel.

Each reply is an encoded list whose first item is the status. `serve_connection` has no reply.
"""

import contextlib
import multiprocessing.context
import os
import sys
from typing import Any

from . import ALIAS, cells, codec, randomness, rpc_server, streams, syscall_retries

#: The process id of each fork, by its connection id.
_fork_pids: dict[int, int] = {}


class CommandReply:
    """An object whose `repr` is `text`, so that the text reaches the grader without quotes."""

    def __init__(self, text: str) -> None:
        self.text = text

    def __repr__(self) -> str:
        return self.text


def _build_reply(*contents: Any) -> CommandReply:
    return CommandReply(codec.dumps(list(contents)))


def prepare_kernel(max_output_characters: int) -> CommandReply:
    """Make the kernel deterministic and non-interactive, and limit its output."""
    sys.modules[f"{ALIAS}.commands"] = sys.modules[__name__]
    for name in list(sys.modules):
        if name.partition(".")[0] == "autograder":
            del sys.modules[name]
    shell = cells.get_shell()
    shell.ask_exit = sys.exit  # IPython's `exit()` would stop the kernel during some later cell
    shell.kernel.raw_input = shell.kernel.getpass = lambda *args, **kwargs: ""
    syscall_retries.install_retries()
    cells.install_cell_tracking()
    sys.path[:] = filter(_is_searchable, sys.path)
    streams.install_stream_patches(max_output_characters)
    randomness.install_fixed_entropy()
    _set_default_start_method()
    return _build_reply("ok")


def _is_searchable(entry: str) -> bool:
    """Return False for an entry of `sys.path` that the sandbox does not let the kernel list.

    No import succeeds from there, and `traceback` would raise as it looks there for a suggestion.
    """
    try:
        os.scandir(entry).close()
    except OSError as error:
        return not isinstance(error, PermissionError)
    return True


def _set_default_start_method() -> None:
    """Make `fork` the default start method of `multiprocessing` on Linux, as before Python 3.14.

    Under `forkserver`, a worker cannot unpickle a notebook's functions, and `Pool` hangs.
    `set_start_method` is not used, since the student's own call of it would then raise.
    """
    if sys.platform == "linux":
        context: Any = multiprocessing.context
        context._default_context._default_context = multiprocessing.get_context("fork")


def read_variables(names: list[str]) -> CommandReply:
    """Reply with the encoded values of those `names` that exist. An object's value is None."""
    namespace = cells.get_shell().user_ns
    encoded_values: dict[str, str | None] = dict.fromkeys(set(names) & namespace.keys())
    for name in encoded_values:
        with contextlib.suppress(Exception):
            encoded_values[name] = codec.dumps(namespace[name], should_copy=lambda *_: False)
    return _build_reply("ok", encoded_values)


def serve_connection(connection_id: int) -> None:
    """Serve one RPC connection in the kernel itself. The grader does not wait for a reply."""
    with rpc_server.open_listener(connection_id) as listener:
        rpc_server.accept_connection(listener).serve_requests()


def create_fork(connection_id: int) -> CommandReply:
    """Preserve the current state in a fork that listens as `connection_id`."""
    try:
        _fork_pids[connection_id] = rpc_server.fork_rpc_server(connection_id)
    except (OSError, MemoryError):
        return _build_reply("failed")
    return _build_reply("ok")


def terminate_fork(connection_id: int) -> CommandReply:
    """Kill the fork `connection_id`, and reply with its exit code."""
    return _build_reply("ok", rpc_server.kill_fork(_fork_pids.pop(connection_id)))
