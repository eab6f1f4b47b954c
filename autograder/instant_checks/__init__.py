"""The checks that give students immediate feedback in their own notebook.

A source notebook imports them from here. In its release, `course/inlining.py` replaces that import
with the source of these modules. They must therefore import one another relatively, depend only on
NumPy and IPython, and use Python 3.9 syntax. A new module must be added to `_MODULES` there.
"""

from .assertions import NotYet, expect, expect_call, expect_form, expect_unchanged, passed
from .controls import explore
from .summary import where_you_stand
from .tracebacks import install_exception_handler

__all__ = [
    "NotYet",
    "expect",
    "expect_call",
    "expect_form",
    "expect_unchanged",
    "explore",
    "passed",
    "where_you_stand",
]

install_exception_handler()
