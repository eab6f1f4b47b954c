"""Grade every candidate answer with the real tests, in a real kernel, on several seeds."""

import bisect
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from autograder.authoring.audit.candidates import (
    CandidateAnswer,
    CandidateKind,
    generate_candidates,
    list_auditable_questions,
)
from autograder.authoring.audit.equivalence import EquivalenceCheck
from autograder.authoring.audit.harness import QuestionHarness
from autograder.authoring.variant_validation import find_set_problems
from autograder.batch import executors
from autograder.course.assignment import Assignment
from autograder.course.spec import build_grading_spec
from autograder.course.variants import find_question_variants
from autograder.errors import UserError
from autograder.execution.launcher import Launcher
from autograder.model.diagnostics import (
    DiagnosticCode,
    FailureReason,
    make_kernel_failure_diagnostic,
)
from autograder.model.result import CellResult, QuestionResult
from autograder.model.source import Question, SourceCell
from autograder.model.spec import GradingSpec
from autograder.reporting.messages import formatting

#: A test cell's grade id, and the number of a check in that cell, from 1.
CheckId = tuple[str, int]
_IN_KERNEL_FAILURE_CODES = (DiagnosticCode.TEST_RAISED, DiagnosticCode.TEST_FAILED)


@dataclass
class ToleranceMargin:
    """The numeric errors nearest to the tolerance, as multiples of it.

    An incorrect answer is represented by its largest error.
    """

    max_correct_error: float = 0.0
    min_incorrect_error: float = math.inf


@dataclass
class QuestionAudit:
    """The audit's results for one question."""

    question_index: int
    question_label: str
    candidate_counts: Counter[CandidateKind] = field(default_factory=Counter)
    verdict_count: int = 0
    #: For each fault's message, the number of seeds on which it occurred.
    fault_counts: Counter[str] = field(default_factory=Counter)
    #: None if the question compares no numbers.
    margin: ToleranceMargin | None = None
    #: For each `@mistake` function, by label, whether a visible check fails it.
    caught_by_visible_checks: dict[str, bool] = field(default_factory=dict)
    #: For each check, whether any candidate has failed it.
    check_has_failed: dict[CheckId, bool] = field(default_factory=dict)
    #: If the solution failed, the exceptions in the cells up to its tests.
    errors: list[str] = field(default_factory=list)
    #: For each variant that the question uses, its number of parameter sets with the solution's.
    set_counts: dict[str, int] = field(default_factory=dict)


def audit_assignment(
    assignment: Assignment,
    seed_count: int,
    jobs: int | None,
    progress: Callable[[Iterable[QuestionAudit], int], Iterable[QuestionAudit]],
    question_name: str | None = None,
) -> list[QuestionAudit]:
    """Audit each automatically graded question, or only `question_name`, in `jobs` processes.

    `progress` wraps the results as they arrive, and is given their count. Return the audits in
    question order. Raise `UserError` if there is no such question.
    """
    spec = replace(build_grading_spec(assignment), should_render_figures=False)
    questions = [question for question, _ in list_auditable_questions(spec)]
    if not questions or not all(notebook.is_python for notebook in spec.source_notebooks):
        raise UserError(
            f"{assignment.name} has nothing to audit. "
            "The audit needs a Python answer cell followed by a test with points."
        )
    selected_questions = (
        questions if question_name is None else _select_questions(spec, questions, question_name)
    )
    # The course's seed, which grading uses, followed by fixed seeds for reproducibility.
    task = partial(audit_question, seeds=[spec.seed, *range(1, seed_count)])
    with executors.create_local_executor(jobs)(spec, len(selected_questions)) as run_tasks:
        audits = progress(
            run_tasks(task, map(questions.index, selected_questions)), len(selected_questions)
        )
        audits = sorted(audits, key=lambda audit: audit.question_index)
        for audit in audits:
            audit.set_counts = _count_sets(spec, questions[audit.question_index])
        names = {name for audit in audits for name in audit.set_counts}
        if names:
            audit_sets = partial(_audit_sets, names=None if question_name is None else names)
            [faults] = run_tasks(audit_sets, [None])
            for question_index, fault in faults:
                audit = next((a for a in audits if a.question_index >= question_index), audits[-1])
                audit.fault_counts[fault] = seed_count
        return audits


def _count_sets(spec: GradingSpec, question: Question) -> dict[str, int]:
    [notebook] = [source for source in spec.source_notebooks if source.name == question.notebook]
    names = find_question_variants(notebook, question)
    return {name: len(spec.variants.list_indices(name)) for name in names}


def _audit_sets(
    spec: GradingSpec, launcher: Launcher, _: object, names: Collection[str] | None
) -> list[tuple[int, str]]:
    """Check every parameter set of the variants `names`, or of all. This runs in a worker process.

    Return each fault with the index of the auditable question that its cell is in, or precedes.
    """
    cells = [cell for notebook in spec.source_notebooks for cell in notebook.cells]
    last_indices = [
        max(map(cells.index, question.cells))
        for question, _answer in list_auditable_questions(spec)
    ]
    return [
        (bisect.bisect_left(last_indices, cells.index(cell)), f"{cell.location}: {message}")
        for cell, message in find_set_problems(spec, launcher, is_audit=True, names=names)
    ]


def _select_questions(
    spec: GradingSpec, questions: Sequence[Question], question_name: str
) -> list[Question]:
    """Return the `questions` whose number, title or grade id is `question_name`, ignoring case."""

    def is_match(question: Question) -> bool:
        names = [question.number.rstrip(".):"), question.title, question.heading, question.label]
        names += [cell.name for cell in question.cells]
        return question_name.casefold() in [name.casefold() for name in names if name]

    if matches := [question for question in questions if is_match(question)]:
        return matches
    if any(map(is_match, spec.questions)):
        raise UserError(
            f"{question_name} is not marked by tests, so there is nothing to audit. "
            "Name a question that has a test with points."
        )
    choices = ", ".join(
        f"{question.name} ({question.number})" if question.number else question.name
        for question in questions
    )
    raise UserError(
        f"{spec.name} has no question {question_name!r}. These can be audited: {choices}."
    )


def audit_question(
    spec: GradingSpec, launcher: Launcher, question_index: int, seeds: Sequence[int]
) -> QuestionAudit:
    """Grade all candidates of one question on `seeds`. This runs in a worker process."""
    question, answer = list_auditable_questions(spec)[question_index]
    audit = QuestionAudit(question_index, question.label)
    with QuestionHarness(spec, launcher, question, answer) as harness:
        equivalence = EquivalenceCheck(
            answer, lambda probe: _has_full_marks(question, harness.grade_candidate(probe, seeds))
        )
        for candidate in generate_candidates(spec, question, answer):
            is_solution = not audit.candidate_counts
            results = harness.grade_candidate(candidate, seeds)
            if _has_full_marks(question, results) and equivalence.is_equivalent(candidate):
                continue
            audit.candidate_counts[candidate.kind] += 1
            audit.verdict_count += len(results)
            faults = [list(_find_faults(question, candidate, result)) for result in results]
            for result, result_faults in zip(results, faults, strict=True):
                audit.fault_counts.update(result_faults)
                _record_check_results(audit, candidate, result)
            if candidate.is_mistake_function:
                audit.caught_by_visible_checks[candidate.label] = _is_caught_by_visible_check(
                    question, results[0]
                )
            if is_solution and all(faults):
                # The other candidates' results are meaningless while the solution fails.
                audit.errors = [
                    formatting.format_submission_diagnostic(diagnostic)
                    for diagnostic in harness.errors
                ]
                return audit
    for (grade_id, number), has_failed in audit.check_has_failed.items():
        if not has_failed:
            audit.fault_counts[f"No wrong answer fails check {number} of {grade_id}."] = len(seeds)
    return audit


def _has_full_marks(question: Question, results: Sequence[QuestionResult]) -> bool:
    """Return whether each of `results` has all the points of the tests that were run."""
    names = {test.name for test in question.tests if test.points}
    cells = (cell for result in results for cell in result.cells if cell.grade_id in names)
    return all(cell.score_fraction == 1 for cell in cells)


def _find_faults(
    question: Question, candidate: CandidateAnswer, result: QuestionResult
) -> Iterator[str]:
    """Yield a message for each way in which `result` is not what `candidate` should get."""
    subject = f"The {candidate.kind} {candidate.label!r}"
    locations = {test.name: test.location for test in question.tests}
    for cell_result in result.cells:
        test_location = f"{cell_result.grade_id}, in {locations[cell_result.grade_id]}"
        if cell_result.score_fraction is None:
            details = formatting.format_diagnostics(cell_result.staff_diagnostics).strip()[-300:]
            yield f"{subject} cannot be graded by {test_location}: {details}"
        elif candidate.kind is CandidateKind.CORRECT and cell_result.score_fraction < 1:
            feedback = formatting.format_diagnostics(cell_result.diagnostics)
            yield f"{subject} fails {test_location}: {feedback}"
        elif (
            candidate.kind is CandidateKind.MISTAKE
            and make_kernel_failure_diagnostic(FailureReason.TIMEOUT) in cell_result.diagnostics
        ):
            yield f"{subject} hangs in {test_location}. Use another input in that test."
    if candidate.kind is CandidateKind.CORRECT:
        return
    scored_test_names = {test.name for test in question.tests if test.points}
    scored_results = [
        cell_result for cell_result in result.cells if cell_result.grade_id in scored_test_names
    ]
    hints = [
        mistake.params["text"] for cell_result in scored_results for mistake in cell_result.mistakes
    ]
    if all(cell_result.score_fraction == 1 for cell_result in scored_results):
        advice = "Add a test case that it fails"
        if candidate.is_solution_mutant:
            advice += ", or if it is equivalent, end its line with `# pragma: no mutate`"
        yield f"{subject} gets full marks. {advice}."
    elif candidate.is_blank and any(cell_result.score_fraction for cell_result in scored_results):
        yield "A blank answer earns points. Make each test depend on the answer."
    elif candidate.hint and candidate.hint not in hints:
        feedback = formatting.format_diagnostics(
            diagnostic for cell_result in scored_results for diagnostic in cell_result.diagnostics
        )
        yield f"{subject} does not get its hint. It gets: {feedback}"


def _is_caught_by_visible_check(question: Question, result: QuestionResult) -> bool:
    """Return whether `result` has a failure in test code that a student can run."""
    for test in question.tests:
        cell_result = result.get_cell_result(test)
        is_visible = cell_result is not None and (
            not test.hidden_source or _has_visible_part_failed(test, cell_result)
        )
        if cell_result and is_visible and cell_result.score_fraction == 0:
            return True
    return False


def _has_visible_part_failed(test: SourceCell, cell_result: CellResult) -> bool:
    """Return whether a grader-side `test` failed in its visible lines, which run in the kernel."""
    return test.is_grader_side and any(
        diagnostic.code in _IN_KERNEL_FAILURE_CODES for diagnostic in cell_result.diagnostics
    )


def _record_check_results(
    audit: QuestionAudit, candidate: CandidateAnswer, result: QuestionResult
) -> None:
    """Record in `audit` which checks `candidate` failed, and its distance from the tolerance."""
    checks = {
        (cell_result.grade_id, number): check_result
        for cell_result in result.cells
        for number, check_result in enumerate(cell_result.checks, start=1)
    }
    if candidate.kind is not CandidateKind.SHORTCUT:
        for check_id, check_result in checks.items():
            audit.check_has_failed[check_id] = (
                audit.check_has_failed.get(check_id) or not check_result.passed
            )
    error_ratios = [
        check_result.error_ratio
        for check_result in checks.values()
        if check_result.error_ratio is not None
    ]
    if not error_ratios:
        return
    margin = audit.margin = audit.margin or ToleranceMargin()
    if candidate.kind is CandidateKind.CORRECT:
        margin.max_correct_error = max(margin.max_correct_error, *error_ratios)
    elif max(error_ratios) > 1:
        margin.min_incorrect_error = min(margin.min_incorrect_error, max(error_ratios))
