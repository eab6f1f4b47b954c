"""Charge a mistake once: an answer that depends on a failed one is tested with the reference's.

Neither form of carry-forward lets a wrong helper earn more in total than a right one would.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from autograder.analysis import parsing
from autograder.checks.context import CheckContext, Function, ReferenceHelper, StudentCode
from autograder.course.variants import find_variant_name
from autograder.grading.helper_proxies import HelperSubstitution
from autograder.grading.hidden_tests import (
    HiddenTest,
    HiddenTestResult,
    find_student_names,
    run_without_answers,
)
from autograder.grading.notebook_graph import NotebookGraph
from autograder.grading.optional_libraries import find_requested_libraries
from autograder.grading.plan import PlanStep
from autograder.grading.solution_reference import get_solution_loader
from autograder.model.diagnostics import DiagnosticCode
from autograder.model.source import SourceCell
from autograder.model.spec import GradingSpec

#: Points are rounded to six decimals, so a smaller difference is floating-point error.
_POINTS_EPSILON = 1e-9


class ErrorCarryForward:
    """Runs one notebook's hidden tests in order, and remembers which answers have failed."""

    def __init__(self, spec: GradingSpec) -> None:
        self._spec = spec
        self._libraries = find_requested_libraries(spec)
        cells = [cell for notebook in spec.source_notebooks for cell in notebook.cells]
        self._released_texts = (
            *(cell.released_source.encode(errors="replace") for cell in cells),
            *spec.support_files.values(),
        )
        #: The first hidden test of each name.
        self._tests_by_name: dict[str, PlanStep] = {}
        #: The names that failed, or that passed only by rounding or as a repeated mistake.
        self._failed_names: set[str] = set()
        #: The names that hung or crashed.
        self._fatal_names: set[str] = set()
        #: The known mistake that each answer showed, by the name of its reference function.
        self._matched_mistakes: dict[str, Function] = {}
        #: For each of those names, the lost points that no repeat of the mistake has regained.
        self._repeat_allowances: dict[str, float] = {}

    def run_test(
        self,
        step: PlanStep,
        steps_above: Sequence[PlanStep],
        test: HiddenTest,
        student_code: StudentCode,
        *,
        passed_visible: bool,
    ) -> HiddenTestResult | None:
        """Return the result of the hidden test of `step`.

        Return None if the cell's visible lines fail, with the reference's helpers too.
        """
        cell = step.repaired.test
        assert cell is not None
        names = find_student_names(cell, step.imports)
        context = CheckContext(
            self._spec.seed,
            self._spec.reference_directory,
            self._matched_mistakes,
            student_code,
            load_solution=get_solution_loader(self._spec, cell),
            libraries=self._libraries,
            released_texts=self._released_texts,
        )
        result = self._choose_result(step, steps_above, test, context, passed_visible)
        if result and (repeated_names := _get_repeated_names(result)):
            context = replace(context, should_accept_repeats=False)
            strict_result = self._choose_result(step, steps_above, test, context, passed_visible)
            gain = cell.points * (_get_score_fraction(result) - _get_score_fraction(strict_result))
            if not self._spend_allowances(repeated_names, gain):
                result = strict_result
        self._tests_by_name = dict.fromkeys(names, step) | self._tests_by_name
        self._record_result(cell, names, result)
        return result

    def _choose_result(
        self,
        step: PlanStep,
        steps_above: Sequence[PlanStep],
        test: HiddenTest,
        context: CheckContext,
        passed_visible: bool,
    ) -> HiddenTestResult | None:
        """Return the better of two results: as written, and with the helpers replaced.

        If no helper has failed, all are replaced, since their own cases may have missed a fault.
        """
        assert step.repaired.test is not None
        names = find_student_names(step.repaired.test, step.imports)
        graph = NotebookGraph(
            context.code.answer_modules, [above.code or "" for above in steps_above]
        )
        failed_helpers = self._find_helpers(graph, names, self._failed_names)
        failed_names = [helper.function.__name__ for helper in failed_helpers.values()]
        context = replace(context, failed_helper_names=failed_names)

        def run_as_written() -> HiddenTestResult | None:
            return test.run(context) if passed_visible else None

        def run_substituted() -> HiddenTestResult | None:
            helpers = failed_helpers or self._find_helpers(graph, names, self._tests_by_name)
            if not helpers:
                return None
            substitution = HelperSubstitution(
                helpers,
                graph.list_stale_code(names, helpers),
                frozenset(self._fatal_names),
                _find_helper_modules(steps_above, helpers),
            )
            if substitution.is_partial and _is_blank(names, steps_above):
                return None  # or a blank answer would be held for review
            solution_code = _add_solution_helpers(context.code, steps_above, failed_helpers, names)
            visible_source = "" if passed_visible else step.code or ""
            return test.run_substituted(
                substitution, replace(context, solution_code=solution_code), visible_source
            )

        # Full points from either run end the search, so the order affects only the running time.
        if self._fatal_names.isdisjoint(failed_helpers):
            written = run_as_written()
            substituted = None if _get_score_fraction(written) == 1 else run_substituted()
        else:
            substituted = run_substituted()
            written = None if _get_score_fraction(substituted) == 1 else run_as_written()
        is_preferred = substituted is not None and _prefers_substituted(
            substituted, written, has_failed_helper=bool(failed_helpers)
        )
        return substituted if is_preferred else written

    def _find_helpers(
        self, graph: NotebookGraph, names: frozenset[str], candidate_names: Collection[str]
    ) -> dict[str, ReferenceHelper]:
        """Return the reference's helper for each candidate on which `names` depend."""
        if not candidate_names:
            return {}
        helpers = {}
        for name in sorted((graph.find_dependencies(names) - names) & set(candidate_names)):
            step = self._tests_by_name[name]
            assert step.repaired.test is not None
            # The helpers of a test with a variant may depend on the student's parameters.
            is_cacheable = find_variant_name(step.repaired.test) is None
            available = (_list_helpers if is_cacheable else _list_helpers.__wrapped__)(
                step.repaired.test,
                tuple(step.imports.items()),
                self._spec.seed,
                self._spec.reference_directory,
                get_solution_loader(self._spec, step.repaired.test),
            )
            if name in available:
                helpers[name] = available[name]
        return helpers

    def _spend_allowances(self, repeated_names: Collection[str], points: float) -> bool:
        """Deduct `points` from every allowance, or from none and return False if one is short."""
        allowances = [self._repeat_allowances.get(name, 0) for name in repeated_names]
        if min(allowances) < points - _POINTS_EPSILON:
            return False
        for name, allowance in zip(repeated_names, allowances, strict=True):
            self._repeat_allowances[name] = allowance - points
        return True

    def _record_result(
        self, cell: SourceCell, names: frozenset[str], result: HiddenTestResult | None
    ) -> None:
        """Record for later tests whether `names`, which `cell` tests, failed, hung or crashed."""
        codes = {diagnostic.code for diagnostic in result.diagnostics} if result else set()
        if _get_score_fraction(result) != 1 or codes & {
            DiagnosticCode.ROUNDED,
            DiagnosticCode.CARRIED_FORWARD,
        }:
            self._failed_names |= names
        if DiagnosticCode.KERNEL_FAILURE in codes:
            self._fatal_names |= names
        lost_points = cell.points * (1 - _get_score_fraction(result))
        for name in self._matched_mistakes:
            self._repeat_allowances.setdefault(name, lost_points)


@lru_cache(maxsize=256)
def _list_helpers(
    cell: SourceCell,
    imports: tuple[tuple[str, str], ...],
    seed: int,
    reference_directory: Path,
    load_solution: Callable[[str], Any] | None,
) -> dict[str, ReferenceHelper]:
    """Return the reference's helper for each name that `cell` tests, where it has one."""
    context = CheckContext(seed, reference_directory, {}, load_solution=load_solution)
    return run_without_answers(cell, context, dict(imports)).helpers


def _is_blank(names: frozenset[str], steps_above: Sequence[PlanStep]) -> bool:
    """Return whether `names` include an answer, and each such answer is blank."""
    cells = [step.repaired for step in steps_above]
    answers = [c for c in cells if c.answer_cell and c.answer_cell.required_names & names]
    return bool(answers) and all(answer.is_blank for answer in answers)


def _find_helper_modules(
    steps_above: Sequence[PlanStep], helper_names: Collection[str]
) -> dict[str, str]:
    """Return the name of the answer module of each of `helper_names` that has one."""
    cells = [step.repaired.answer_cell for step in steps_above]
    answers = [cell.module_answer for cell in cells if cell and cell.module_answer]
    return {answer.name: answer.module.name for answer in answers if answer.name in helper_names}


def _add_solution_helpers(
    student_code: StudentCode,
    steps_above: Sequence[PlanStep],
    helper_names: Collection[str],
    tested_names: frozenset[str],
) -> StudentCode | None:
    """Return `student_code` with the solutions of `helper_names`; None if there are none.

    Source rules read this too, or a blank helper would pass a rule that a correct one breaks.
    """
    answer_cells = dict.fromkeys(step.repaired.answer_cell for step in steps_above)
    code = student_code
    for cell in answer_cells:
        if cell and not parsing.find_defined_names(cell.solution_source).isdisjoint(helper_names):
            statements = parsing.parse_python_statements(cell.solution_source)
            kept = [
                node
                for node in statements
                if tested_names.isdisjoint(parsing.find_bound_names(node))
            ]
            solution = (parsing.extract_source(cell.solution_source, kept), True)
            if cell.module_answer:
                name = cell.module_answer.module.name
                statements_by_module = {name: [*code.answer_modules[name], solution]}
                code = replace(code, answer_modules={**code.answer_modules, **statements_by_module})
            else:
                code = replace(code, cells=[*code.cells, solution])
    return None if code is student_code else code


def _get_score_fraction(result: HiddenTestResult | None) -> float:
    return (result.score_fraction or 0) if result else 0


def _get_repeated_names(result: HiddenTestResult) -> list[str]:
    """Return the reference functions whose known mistakes `result` accepted as repeats."""
    diagnostics = [
        diagnostic
        for diagnostic in result.diagnostics
        if diagnostic.code is DiagnosticCode.CARRIED_FORWARD
    ]
    return sorted({name for diagnostic in diagnostics for name in diagnostic.params["names"]})  # type: ignore[attr-defined]


def _prefers_substituted(
    substituted: HiddenTestResult, written: HiddenTestResult | None, *, has_failed_helper: bool
) -> bool:
    """Return whether `substituted` counts, given that `written` did not earn full points."""
    if substituted.score_fraction is None:
        return has_failed_helper  # needs review, so the helper's mistake is not charged here
    if written is None:
        return True
    if written.score_fraction is None:
        return substituted.score_fraction == 1
    return substituted.score_fraction > written.score_fraction or (
        has_failed_helper and substituted.score_fraction == written.score_fraction
    )
