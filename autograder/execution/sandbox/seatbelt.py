"""The macOS sandbox, in which `sandbox-exec` starts each kernel under a profile.

It has never been run on a Mac. If the profile is wrong there, the probe rejects it.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import psutil

from autograder.execution.sandbox.base import Sandbox

PROGRAM = "/usr/bin/sandbox-exec"
_PROFILE = Path(__file__).with_name("seatbelt.sb")
#: Apple's rules for the dynamic loader. Older versions of macOS lack this file.
_LOADER_RULES = Path("/System/Library/Sandbox/Profiles/dyld-support.sb")
#: Homebrew's Python keeps its libraries outside its own installation.
_EXTRA_READABLE_PATHS = (
    "/System/Library",
    "/Library/Fonts",
    "/opt/homebrew/Cellar",
    "/opt/homebrew/opt",
)


class SeatbeltSandbox(Sandbox):
    """Confines a kernel with the profile `seatbelt.sb` and rules for the readable paths."""

    def create(self) -> None:
        super().create()
        self._known_processes: set[psutil.Process] = set()
        self.cleanup.callback(self._kill_known_processes)

    def wrap_command(self, argv: list[str]) -> list[str]:
        """Return the `sandbox-exec` command. Paths are parameters, so they cannot inject rules."""
        rules = ["(version 1)"]
        if _LOADER_RULES.exists():
            rules.append(f'(import "{_LOADER_RULES.name}")')
        rules.append(_PROFILE.read_text())
        parameters = ["-D", f"HOME={self.home}"]
        for index, (path, action) in enumerate(self._list_read_rules()):
            parameters += ["-D", f"PATH_{index}={path}"]
            path_filter = f'(subpath (param "PATH_{index}"))'
            rules.append(f"({action} file-read-data file-map-executable {path_filter})")
        return [PROGRAM, "-p", "\n".join(rules), *parameters, *argv]

    def list_processes(self) -> list[int]:
        """Include every live process seen before, since macOS reparents orphans to launchd."""
        for pid in super().list_processes():
            with contextlib.suppress(psutil.Error):
                self._known_processes.add(psutil.Process(pid))
        self._known_processes = {
            process for process in self._known_processes if process.is_running()
        }
        return [process.pid for process in self._known_processes]

    def _list_read_rules(self) -> Iterator[tuple[Path, str]]:
        """Yield each path with "allow" or "deny", outermost first, since the last match applies."""
        view = self.request.view
        actions = dict.fromkeys(
            [*map(Path, _EXTRA_READABLE_PATHS), *view.readable_paths.values(), self.home], "allow"
        )
        actions |= dict.fromkeys([*view.secret_directories, self.scratch_directory.parent], "deny")
        for path in sorted(actions, key=lambda path: len(path.parts)):
            yield path, actions[path]

    def _kill_known_processes(self) -> None:
        for process in self._known_processes:
            with contextlib.suppress(psutil.Error):
                process.kill()


SANDBOX_CLASS = SeatbeltSandbox
