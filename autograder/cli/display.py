"""Print progress bars, grading summaries and audit results in the terminal."""

import io
import math
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from autograder import similarity
from autograder.batch.coordinator import BatchSummary
from autograder.course.assignment import Assignment
from autograder.grades.deadlines import lateness
from autograder.model.diagnostics import SubmissionCode
from autograder.model.grades import DeadlineTerms, StudentGrade, count_missing_dependencies
from autograder.model.result import SubmissionStatus
from autograder.reporting import csv_export
from autograder.reporting.messages import formatting
from autograder.reporting.plain_text import escape_control_characters
lazy from autograder.authoring.audit.candidates import CandidateKind
lazy from autograder.authoring.audit.runner import QuestionAudit, ToleranceMargin

#: In a larger class, the table lists only the students with a diagnostic or a special status.
MAX_FULL_TABLE_ROWS = 40
#: The audit reports an error within this factor of the tolerance as close.
MIN_TOLERANCE_MARGIN = 10
_STATUS_COLORS: dict[str, str] = {
    SubmissionStatus.REPAIRED: "cyan",
    SubmissionStatus.REVIEW: "yellow",
    SubmissionStatus.ERROR: "red",
}


def create_console(stderr: bool = False) -> Console:
    """Return a console for stdout or `stderr` that never interprets students' text as markup."""
    stream = sys.stderr if stderr else sys.stdout
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    return console


def track_progress[T](items: Iterable[T], total: int, label: str = "Grading") -> Iterator[T]:
    """Yield `items`, showing a progress bar out of `total` if stderr is a terminal."""
    console = create_console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # No refresh thread, because workers are forked while the bar is displayed.
    with Progress(
        *columns,
        console=console,
        auto_refresh=False,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(label, total=total)
        for item in items:
            yield item
            bar.update(task, advance=1, refresh=True)


def print_grading_summary(
    assignment: Assignment, summary: BatchSummary, student_ids: Collection[str] = ()
) -> int:
    """Print the results in `summary`. Return the exit code: 1 if any needs review, and otherwise 0.

    With `student_ids`, only those students count, and similarity is not computed.
    """
    console = create_console()
    if student_ids:
        grades = [grade for grade in summary.grades if grade.student_id in student_ids]
    else:
        grades = similarity.add_similarity_diagnostics(assignment, summary.grades)
    _print_grade_table(console, grades)
    if score_changes := list(_format_score_changes(summary)):
        console.print("Automatic scores that moved:", *score_changes, sep="\n")
    status_counts = Counter(map(csv_export.format_status, grades))
    status_summary = ", ".join(
        f"{status_counts[status_text]} {status_text}"
        for status_text in (*SubmissionStatus, "excused")
        if status_counts[status_text]
    )
    # A group has one submission.
    grades_by_owner = {
        grade.owner_id: grade for grade in grades if grade.status is not SubmissionStatus.MISSING
    }
    unchanged_count = len(
        grades_by_owner.keys() - summary.graded.keys() - summary.rerendered.keys()
    )
    console.print(
        f"{assignment.name}: {status_summary}. "
        f"Ran {len(summary.graded)}, {unchanged_count} unchanged."
    )
    if summary.rerendered:
        console.print(f"Brought {len(summary.rerendered)} up to date without running them.")
    if summary.sandbox_name is not None:
        sandbox_name = summary.sandbox_name
        console.print(
            formatting.format_message("sandboxed", sandbox_name=sandbox_name)
            if sandbox_name
            else formatting.format_message("unsandboxed")
        )
    for dependency, count in count_missing_dependencies(grades).most_common(MAX_FULL_TABLE_ROWS):
        console.print(
            escape_control_characters(formatting.format_missing_dependency(dependency, count))
        )
    for sentence in formatting.format_withdrawals(grades):
        console.print(sentence)
    if terms := lateness.get_deadline_terms(assignment):
        console.print(" ".join(_format_deadline_sentences(terms)))
    scored_grades = {grade.owner_id: grade for grade in grades if grade.has_total}
    if pending_count := sum(len(grade.pending_questions) for grade in scored_grades.values()):
        console.print(
            f"* Not final: {pending_count} written answers are waiting for `autograder mark`."
        )
    return 1 if any(grade.needs_review for grade in grades) else 0


def _format_deadline_sentences(terms: DeadlineTerms) -> Iterator[str]:
    yield formatting.format_deadline_terms(terms)
    if terms.cutoff:
        yield formatting.format_message("cutoff", cutoff=terms.cutoff)
    if terms.slip_days:
        yield formatting.format_message("slip_days", days=terms.slip_days)
    if terms.slip_days and terms.max_slip_days is not None:
        yield formatting.format_message("max_slip_days", days=terms.max_slip_days)


def _should_list_grade(grade: StudentGrade) -> bool:
    """Return whether `grade` gets a row in a class of more than `MAX_FULL_TABLE_ROWS`."""
    has_diagnostic = any(
        diagnostic.code is not SubmissionCode.IN_GROUP for diagnostic in grade.diagnostics
    )
    return has_diagnostic or grade.status is not SubmissionStatus.GRADED


def _print_grade_table(console: Console, grades: Sequence[StudentGrade]) -> None:
    """Print a row for each of `grades`, omitting those with nothing to report in a large class."""
    listed_grades = grades
    if len(grades) > MAX_FULL_TABLE_ROWS:
        listed_grades = [grade for grade in grades if _should_list_grade(grade)]
    table = Table(
        "Student", "Status", "Automatic", "Total", "Notes", box=box.SIMPLE_HEAD, pad_edge=False
    )
    for grade in listed_grades:
        status_text = csv_export.format_status(grade)
        status = console.render_str(status_text, style=_STATUS_COLORS.get(status_text, ""))
        diagnostics_text = formatting.format_submission_diagnostics(grade.diagnostics)
        table.add_row(
            escape_control_characters(grade.student_id),
            status,
            *_format_scores(grade),
            diagnostics_text,
        )
    if listed_grades:
        console.print(table)
    if len(listed_grades) < len(grades):
        console.print(f"{len(grades) - len(listed_grades)} more were graded with nothing to note.")


def _format_scores(grade: StudentGrade) -> tuple[str, str]:
    """Format the automatic score and the total, which has an asterisk until it is final."""
    if not grade.has_total:
        return "", ""
    automatic_points = sum(
        cell_grade.points for cell_grade in grade.cell_grades if cell_grade.is_automatic
    )
    pending_suffix = "*" if grade.pending_questions else ""
    return (
        f"{round(grade.auto_score, 2):g} / {automatic_points:g}",
        f"{round(grade.total, 2):g} / {grade.max_total:g}{pending_suffix}",
    )


def _format_score_changes(summary: BatchSummary) -> Iterator[str]:
    """Yield a line for each student in `summary` whose earlier automatic score has changed."""
    for student_id, (before, after) in sorted((summary.rerendered | summary.graded).items()):
        if before is not None and before != after:
            new_score = "no score" if after is None else f"{after:g}"
            yield f"  {escape_control_characters(student_id)}: {before:g} -> {new_score}"


def print_audit(assignment: str, audits: Sequence[QuestionAudit], seed_count: int) -> int:
    """Print the `audits` of the questions of `assignment`, and return the number of faults."""
    console = create_console()
    columns = {
        CandidateKind.CORRECT: "Correct",
        CandidateKind.MISTAKE: "Mistakes",
        CandidateKind.SHORTCUT: "Shortcuts",
        CandidateKind.MUTANT: "Mutants",
    }
    table = Table(title=assignment, title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    table.add_column("Question")
    for heading in (
        *columns.values(),
        "Largest correct error",
        "Smallest incorrect error",
        "",
    ):
        table.add_column(heading, justify="right")
    for audit in audits:
        first_columns = [
            audit.question_label,
            *(str(audit.candidate_counts[kind]) for kind in columns),
        ]
        table.add_row(*first_columns, *_format_margin(audit.margin))
    console.print(table)
    faults = [
        (audit.question_label, *fault) for audit in audits for fault in audit.fault_counts.items()
    ]
    for question, fault, count in faults:
        console.print(f"FAULT {question}: {fault} ({count} of {seed_count} seeds)", soft_wrap=True)
    for error in dict.fromkeys(error for audit in audits for error in audit.errors):
        console.print(f"ERROR {error}", soft_wrap=True)
    verdict_count = sum(audit.verdict_count for audit in audits)
    console.print(
        f"{assignment}: {verdict_count} verdicts on {seed_count} seeds, {len(faults)} faults. "
        "Errors are multiples of the tolerance, so an error above 1 fails."
    )
    if set_counts := {name: count for audit in audits for name, count in audit.set_counts.items()}:
        counts = ", ".join(f"{name} {count}" for name, count in set_counts.items())
        console.print(f"Parameter sets checked: {counts}.", soft_wrap=True)
    console.print(_format_visible_check_coverage(audits), soft_wrap=True)
    return len(faults)


def _format_margin(margin: ToleranceMargin | None) -> list[str]:
    """Return the last three columns of an audit row, or none if `margin` is None."""
    if margin is None:
        return []
    is_close = (
        margin.max_correct_error > 1 / MIN_TOLERANCE_MARGIN
        or margin.min_incorrect_error < MIN_TOLERANCE_MARGIN
    )
    incorrect_error = (
        f"{margin.min_incorrect_error:.3g}" if margin.min_incorrect_error < math.inf else ""
    )
    return [f"{margin.max_correct_error:.2g}", incorrect_error, "close" if is_close else ""]


def _format_visible_check_coverage(audits: Sequence[QuestionAudit]) -> str:
    """Describe how many known mistakes the visible checks catch, and list the others."""
    caught_flags = [flag for audit in audits for flag in audit.caught_by_visible_checks.values()]
    if not caught_flags:
        return ""
    lines = [
        f"The visible checks stop {sum(caught_flags)} of {len(caught_flags)} known mistakes "
        f"in functions ({100 * sum(caught_flags) // len(caught_flags)}%)."
    ]
    for audit in audits:
        if uncaught_names := [
            name for name, is_caught in audit.caught_by_visible_checks.items() if not is_caught
        ]:
            lines.append(f"  Not stopped in {audit.question_label}: {', '.join(uncaught_names)}")
    return "\n".join(lines) + "\n"
