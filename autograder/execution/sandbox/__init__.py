"""The sandboxes that confine student code. docs/security.md lists what each guarantees.

A sandbox is a subclass of `base.Sandbox` with a row in `_SANDBOXES`. Only a fork server imports its
module, so a missing library rules out that sandbox alone.
"""

import sys
from importlib import import_module

lazy from autograder.execution.sandbox.base import Sandbox, UnconfinedSandbox

UNCONFINED = "unconfined"
#: Each sandbox's name, which is also its module's, its platform, and its display name.
#: The strongest comes first.
_SANDBOXES = (
    ("namespaces", "linux", "namespaces and seccomp"),
    ("landlock", "linux", "Landlock and seccomp"),
    ("other_user", "linux", "another user and seccomp"),
    ("seatbelt", "darwin", "Seatbelt"),
)
DISPLAY_NAMES = {name: display_name for name, _, display_name in _SANDBOXES} | {UNCONFINED: ""}


def list_candidates() -> list[str]:
    """Return the names of the sandboxes for this platform, strongest first."""
    return [name for name, platform, _ in _SANDBOXES if platform == sys.platform]


def load_sandbox_class(name: str) -> type[Sandbox]:
    """Import the sandbox `name`, and return the class that its module has as `SANDBOX_CLASS`."""
    if name == UNCONFINED:
        return UnconfinedSandbox
    sandbox_class: type[Sandbox] = import_module(f"{__name__}.{name}").SANDBOX_CLASS
    return sandbox_class
