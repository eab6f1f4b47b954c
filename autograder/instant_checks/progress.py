"""Track the state of each exercise as the student runs cells."""

from __future__ import annotations

import ast
import json
import operator
from collections.abc import Iterable
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from . import kernel, parsing
from .notebook import (
    OutlineCell,
    OutlineExercise,
    SavedNotebook,
    compute_signature,
    get_modification_times,
    read_saved_notebook,
)


class _ExecutedDefinition(NamedTuple):
    """A definition, and the state of its cell and of the notebook's file when it ran."""

    definition: parsing.NameDefinition
    #: `ast.dump` of the whole cell.
    cell_syntax: str
    #: The modification times of the notebook's file when the cell ran.
    modification_times: list[int]


class DefinitionHistory:
    """The latest definition of each name that the student's own cells have bound."""

    def __init__(self) -> None:
        self._executions: dict[str, _ExecutedDefinition] = {}
        #: The names whose cell had a syntax error when it last ran.
        self.unparsable_names: set[str] = set()

    def record_cell(self, source: str, file_name: str) -> set[str]:
        """Record that `source` has run, and return the names whose definition it changed."""
        tree = parsing.parse_cell(source)
        definitions = parsing.find_definitions(tree) if tree else {}
        # A syntax error or a cell magic hides these from the parser.
        changed_names = parsing.guess_defined_names(source) - definitions.keys()
        for name in changed_names:
            self._executions.pop(name, None)
        if tree is None:
            self.unparsable_names |= changed_names
            return changed_names
        self.unparsable_names -= changed_names | definitions.keys()
        cell_syntax, modification_times = ast.dump(tree), get_modification_times(file_name)
        for name, definition in definitions.items():
            if name not in self._executions or self._executions[name].definition != definition:
                changed_names.add(name)
            self._executions[name] = _ExecutedDefinition(
                definition, cell_syntax, modification_times
            )
        return changed_names

    def find_dependencies(self, names: Iterable[str]) -> set[str]:
        """Return `names` and the names that their definitions use, directly or not.

        A value does not depend on another value, since it was computed when its cell ran.
        """
        namespace = kernel.get_shell().user_ns
        dependencies, pending = set(names), list(names)
        while pending:
            name = pending.pop()
            execution = self._executions.get(name)
            for used_name in execution.definition.used_names - dependencies if execution else ():
                if callable(namespace.get(name)) or callable(namespace.get(used_name)):
                    dependencies.add(used_name)
                    pending.append(used_name)
        return dependencies

    def is_edited_since_run(self, names: Iterable[str], notebook: SavedNotebook) -> bool:
        """Return whether a cell that `names` depend on was edited or deleted, saved and not run."""
        executions = map(self._executions.get, self.find_dependencies(names))
        return any(
            execution.modification_times != notebook.modification_times
            and execution.cell_syntax not in notebook.code_syntax
            for execution in executions
            if execution
        )


class AnswerState(Enum):
    """The state of a code answer. Each value completes the sentence "Your answer ..."."""

    TO_DO = "is still to do"
    SYNTAX_ERROR = "has a syntax error"
    FAILED = "does not pass its check yet"
    UNCHECKED = "has not been checked yet"
    CHANGED = "has changed since it was checked"
    NO_CHECK = "has no visible check"
    PASSED = "passes its visible check"


class ProgressTracker:
    """Records cell executions through IPython's events.

    It has no exercises in the author's own kernel or during grading.
    """

    def __init__(self) -> None:
        self.file_name = ""
        self.exercises: list[OutlineExercise] = []
        self.cells: list[OutlineCell] = []
        #: The running cell; None for an answer cell or a cell that the student added.
        self.running_cell: OutlineCell | None = None
        #: The signatures of the cells whose latest run succeeded.
        self.finished_signatures: set[str] = set()
        #: The exercises whose latest definition has raised `NotImplementedError`.
        self.unfinished_indices: set[int] = set()
        #: By a check's signature: whether it passed, and whether its answer has changed since.
        self._check_results: dict[str, bool] = {}
        self._outdated_signatures: set[str] = set()
        #: By a check's signature: the modification times of its answer's module when it ran.
        self._module_times: dict[str, list[int]] = {}
        self._answers_before: list[list[Any]] = []
        self._running_source = ""
        self.history = DefinitionHistory()

    def follow(self, outline: str) -> None:
        """Start tracking, given the notebook's `outline` as JSON. Released notebooks call this."""
        shell = kernel.get_shell()
        if shell is None or kernel.is_grading():
            return
        if not self.file_name:  # the calling cell may run many times
            shell.events.register("pre_run_cell", self._on_pre_run_cell)
            shell.events.register("post_run_cell", self._on_post_run_cell)
        fields = json.loads(outline)
        self.file_name = fields["file"]
        self.exercises = [OutlineExercise(*row) for row in fields["exercises"]]
        self.cells = [OutlineCell(*row) for row in fields["cells"]]
        self._answers_before = []  # they belong to the previous outline

    def get_checked_exercise(self) -> OutlineExercise | None:
        """Return the exercise whose visible check is running, if any."""
        if self.running_cell is None or self.running_cell.checked_exercise is None:
            return None
        return self.exercises[self.running_cell.checked_exercise]

    def list_checks(self, index: int) -> list[OutlineCell]:
        """Return the visible checks of the exercise at `index`."""
        return [cell for cell in self.cells if cell.checked_exercise == index]

    def get_state(self, index: int) -> AnswerState:
        """Return the state of the answer to the exercise at `index`."""
        signatures = [cell.signature for cell in self.list_checks(index)]
        is_missing = any(value is None for value in self._get_answer_values(self.exercises[index]))
        if self.history.unparsable_names.intersection(self.exercises[index].names):
            return AnswerState.SYNTAX_ERROR
        module_times = self._get_module_times(index)
        if any(self._module_times.get(key, module_times) != module_times for key in signatures):
            return AnswerState.CHANGED
        if index in self.unfinished_indices:
            return AnswerState.TO_DO
        if not signatures:
            return AnswerState.UNCHECKED if is_missing else AnswerState.NO_CHECK
        if self._outdated_signatures.intersection(signatures):
            return AnswerState.CHANGED
        if any(self._check_results.get(signature) is False for signature in signatures):
            return AnswerState.FAILED
        has_run_all = all(signature in self._check_results for signature in signatures)
        return AnswerState.PASSED if has_run_all else AnswerState.UNCHECKED

    def list_unverified_dependencies(self) -> list[int]:
        """Return the indices of the exercises that the running cell uses and that may be wrong."""
        if self.running_cell is None or self.running_cell.checked_exercise is not None:
            return []
        verified_states = (AnswerState.PASSED, AnswerState.NO_CHECK)
        return [
            index
            for index in self.running_cell.required_exercises
            if self.get_state(index) not in verified_states
        ]

    def describe_answer(self, index: int) -> str:
        """Return a phrase such as "your answer to 1.2 Distances, which is still to do"."""
        heading = self.exercises[index].heading
        return f"your answer to {heading}, which {self.get_state(index).value}"

    def _get_module_times(self, index: int) -> list[int]:
        path = Path(self.exercises[index].module_path)
        return [path.stat().st_mtime_ns] if path.is_file() else []

    def _get_answer_values(self, exercise: OutlineExercise) -> list[Any]:
        return [kernel.get_shell().user_ns.get(name) for name in exercise.names]

    def _on_pre_run_cell(self, info: Any) -> None:
        self._running_source = info.raw_cell
        signature = compute_signature(info.raw_cell)
        self.running_cell = next((cell for cell in self.cells if cell.signature == signature), None)
        self._answers_before = [self._get_answer_values(exercise) for exercise in self.exercises]

    def _on_post_run_cell(self, result: Any) -> None:
        """Record the `result` of the cell that has just run."""
        cell, has_succeeded = self.running_cell, result is not None and result.success
        if cell is None:
            self._record_changes(has_succeeded)
            return
        if has_succeeded:
            self.finished_signatures.add(cell.signature)
        else:
            self.finished_signatures.discard(cell.signature)
        if cell.checked_exercise is not None:
            self._record_check(cell.signature, cell.checked_exercise, has_succeeded)
        elif has_succeeded:
            self._warn_of_wrong_answers()
        self.running_cell = None

    def _record_changes(self, has_succeeded: bool) -> None:
        """After a student's cell, invalidate the checks of each answer that it changed."""
        changed_names = self.history.record_cell(self._running_source, self.file_name)
        for index, before in enumerate(self._answers_before):
            after = self._get_answer_values(self.exercises[index])
            if has_succeeded and any(map(operator.is_not, before, after)):
                self.unfinished_indices.discard(index)
            dependencies = self.history.find_dependencies(self.exercises[index].names)
            if changed_names & dependencies or not all(map(_is_same_value, before, after)):
                signatures = {cell.signature for cell in self.list_checks(index)}
                self._outdated_signatures |= signatures.intersection(self._check_results)

    def _record_check(self, signature: str, index: int, has_succeeded: bool) -> None:
        """Store the result of a visible check, and warn if its exercise has a copied cell."""
        self._check_results[signature] = has_succeeded
        self._module_times[signature] = self._get_module_times(index)
        self._outdated_signatures.discard(signature)
        if has_succeeded:
            self.unfinished_indices.discard(index)
        if not kernel.is_headless():
            notebook = read_saved_notebook(self.file_name, self.exercises)
            exercise = self.exercises[index]
            for line in notebook.list_duplicate_warnings([exercise]) if notebook else []:
                print(line)

    def _warn_of_wrong_answers(self) -> None:
        """Print a warning if the running cell uses an answer that has failed its check."""
        for index in self.list_unverified_dependencies():
            if self.get_state(index) is AnswerState.FAILED:
                print(f"⚠ Do not trust this yet: it uses {self.describe_answer(index)}.")
                return


def _is_same_value(before: Any, after: Any) -> bool:
    """Return whether an answer is unchanged. A function is compared by its code object."""
    if before is after:
        return True
    if hasattr(before, "__code__") and hasattr(after, "__code__"):
        return bool(before.__code__ == after.__code__)
    is_builtin = isinstance(after, (int, float, str, list, tuple, set, dict))
    return is_builtin and repr(before) == repr(after)


progress = ProgressTracker()
