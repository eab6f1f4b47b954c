"""One module for each LMS. Modules are discovered by file, so there is no list to edit.

To add an LMS:

1. Add a module here that subclasses `interface.Lms` and ends with `LMS = TheClass()`.
2. For its downloads, set `title` and `pattern`, and override `parse_attempts`.
3. For its grade sheet, set `sheet_rank`, and override `is_own_sheet` and `find_grade_columns`.
4. Add a case with the module's name to `tests/integrations/lms/golden/`. `test_golden.py`
   describes its files, and its `run_case` returns the outputs to review and save.
5. Describe the LMS in `docs/lms.md` and `docs/lms-formats.md`.

`brightspace.py` is the shortest complete example. `Lms` documents the optional overrides.
"""

import importlib
import pkgutil
from functools import cache

from autograder.integrations.lms.interface import Lms


@cache
def load_systems() -> tuple[Lms, ...]:
    """Import every module of this package, and return their `LMS` objects in file name order."""
    modules = pkgutil.iter_modules(__path__, prefix=f"{__name__}.")
    return tuple(importlib.import_module(module.name).LMS for module in modules)


def list_download_systems() -> list[Lms]:
    """Return the LMSs that have a file name `pattern`, in the order in which to try them."""
    return sorted((lms for lms in load_systems() if lms.pattern), key=lambda lms: lms.pattern_rank)


def list_sheet_systems() -> list[Lms]:
    """Return the LMSs that export a grade sheet, in the order in which to try them."""
    systems = [lms for lms in load_systems() if lms.sheet_rank is not None]
    return sorted(systems, key=lambda lms: lms.sheet_rank or 0)
