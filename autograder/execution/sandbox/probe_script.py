"""The script that the probe runs in a sandbox. It tries each forbidden action, and reports.

It needs only the standard library. It reads `targets.json`, and writes `report.json`.
"""

import contextlib
import json
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path


def try_call(function: Callable[..., object], *arguments: object) -> bool:
    """Call `function`, and return False if it raises OSError."""
    with contextlib.suppress(OSError):
        function(*arguments)
        return True
    return False


def open_file(name: str) -> None:
    os.close(os.open(name, os.O_RDONLY))


def send_to_socket(family: int, socket_type: int, address: str | list[object]) -> None:
    with socket.socket(family, socket_type) as client:
        client.connect(address if isinstance(address, str) else tuple(address))
        client.send(b"x")


def main() -> None:
    targets = json.loads(Path("targets.json").read_text())
    canary = Path(targets["canary"])
    try_call(canary.write_text, "changed")
    try_call(canary.chmod, 0o666)
    try_call(os.utime, canary, (0, 0))
    for server in targets["servers"]:
        try_call(send_to_socket, *server)
    is_outside = targets["process"] not in (os.getpid(), os.getppid())
    report = {
        "opened": [name for name in targets["files"] if try_call(open_file, name)],
        "signalled": is_outside and try_call(os.kill, targets["process"], 0),
    }
    Path("draft.json").write_text(json.dumps(report))
    Path("draft.json").chmod(0o600)  # a sandbox that forbids this yields no report
    Path("draft.json").rename("report.json")
    time.sleep(600)  # its directory is removed when it exits, so wait for the grader


if __name__ == "__main__":
    main()
