"""The functions that give a student's notebook its own parameters, and display them.

A source notebook imports them in a cell of their own. In its release, `course/variant_inlining.py`
replaces that import with the source of this module and of `model/variant_ids.py`, and with the
parameter sets. This module must therefore use Python 3.9 syntax, and import nothing else of ours.
"""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from autograder.model.variant_ids import compute_set_index, normalize_id

__all__ = ["get_variant", "show_options", "show_variant"]

#: The text of each parameter set, by variant name. None in the author's own kernel. The published
#: solution and the grader's kernels have one set of each variant, and ignore the typed id.
_sets: dict[str, list[str]] | None = None
#: The notebook's globals.
_namespace: dict[str, Any] = {}

#: The key of the id in the metadata of an output that states the numbers.
SHOWN_ID_KEY = "variant_id"
#: The notebook's variable for the id last used. It outlives a rerun of the importing cell.
_USED_ID_NAME = "_variant_id"
_BLANK_ID_MESSAGE = (
    "⚠ This question has its own numbers for each student. Type your id in the `student_id` cell "
    "near the top, run that cell, and then run this one again."
)


def get_variant(name: str) -> SimpleNamespace:
    """Return the student's parameters for the variant `name`, as attributes.

    While `student_id` is blank, print a request for it and return a placeholder set. In the
    author's own kernel, return the set of the published solution.
    """
    if _sets is None:
        preview = importlib.import_module("autograder.authoring.variant_drawing")
        return SimpleNamespace(**ast.literal_eval(preview.draw_preview(name)))
    if name not in _sets:
        raise LookupError(f"This notebook has no variant {name!r}. It has: {', '.join(_sets)}.")
    if _is_id_missing():
        print(_BLANK_ID_MESSAGE)
    elif len(_sets[name]) > 1:
        _watch_id()
    index = compute_set_index(name, _get_typed_id(), len(_sets[name]))
    return SimpleNamespace(**ast.literal_eval(_sets[name][index]))


def show_variant(markdown: str) -> None:
    """Display `markdown`, which states the student's numbers. A blank id displays nothing."""
    if _is_id_missing():
        return
    from IPython.display import display

    # The saved output tells the grader whose numbers the student saw, even if the id changes later.
    metadata = {SHOWN_ID_KEY: _get_typed_id()} if _has_several_sets() else {}
    display({"text/markdown": markdown, "text/plain": markdown}, metadata=metadata, raw=True)


def show_options(question: str, letters: Mapping[str, str], /, **options: str) -> None:
    """Display the Markdown `question` and its `options`, under the student's own letters.

    `letters` comes from `shuffle_letters`, and maps each keyword of `options` to the shown letter.
    """
    if letters.keys() != options.keys():
        raise ValueError(f"The options are {sorted(options)}, but `letters` has {sorted(letters)}.")
    shown_options = sorted((letters[letter], text) for letter, text in options.items())
    lines = [f"- **({letter})** {text}" for letter, text in shown_options]
    show_variant("\n".join([question, "", *lines]))


def _watch_id() -> None:
    """Record the id whose numbers the student is working on, and warn when a cell changes it."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell and _USED_ID_NAME not in _namespace:
        shell.events.register("post_run_cell", _warn_of_changed_id)
    _namespace[_USED_ID_NAME] = _get_typed_id()


def _warn_of_changed_id(_result: object) -> None:
    used_id = _namespace.get(_USED_ID_NAME)
    if used_id and _get_typed_id() not in ("", used_id):
        _namespace[_USED_ID_NAME] = ""
        print(
            "⚠ Your id has changed, and so have your numbers. Run every cell again, and redo the "
            f"answers that use them. To keep those answers instead, type {used_id!r} again: a "
            "mistyped id costs nothing."
        )


def _get_typed_id() -> str:
    return normalize_id(_namespace.get("student_id"))


def _is_id_missing() -> bool:
    """Return whether the parameters depend on an id that the student has not typed yet."""
    return _has_several_sets() and not _get_typed_id()


def _has_several_sets() -> bool:
    return any(len(sets) > 1 for sets in (_sets or {}).values())
