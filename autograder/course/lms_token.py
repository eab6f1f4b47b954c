"""Move the LMS's access token from the environment to memory.

A variable in `os.environ` would be inherited by workers and by Jupyter's kernels, could be listed
in `c.Autograder.environment`, and could become part of a cache key.
"""

import os

TOKEN_VARIABLE = "AUTOGRADER_LMS_TOKEN"

_removed_variables: dict[str, str] = {}


def remove_token_from_environment() -> None:
    """Remove `TOKEN_VARIABLE` from `os.environ`. `get_token_variables` still returns it."""
    if (token := os.environ.pop(TOKEN_VARIABLE, None)) is not None:
        _removed_variables[TOKEN_VARIABLE] = token


def get_token_variables() -> dict[str, str]:
    """Return `TOKEN_VARIABLE` with its value, or nothing if this process was not given it."""
    remove_token_from_environment()
    return dict(_removed_variables)
