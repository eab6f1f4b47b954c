"""Build the CSV exports: one assignment by question, and a whole term by assignment."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from autograder.model.diagnostics import DiagnosticCode, SubmissionCode
from autograder.model.grades import StudentGrade
from autograder.model.result import SubmissionStatus
from autograder.reporting.messages import formatting
from autograder.reporting.plain_text import escape_control_characters

type ExportRow = Sequence[str | float]

COLUMNS = (
    "student_id",
    "status",
    "auto_score",
    "manual_score",
    "late_penalty",
    "total",
    "max_total",
    "notes",
)
_TERM_LEADING_COLUMNS = ("student_id", "name")
_TERM_TRAILING_COLUMNS = ("total", "max_total", "slip_days_used", "notes")
#: These diagnostics do not affect a total, so only the assignment's own export lists them.
_TERM_OMITTED_CODES = (
    SubmissionCode.UNEXPECTED_PATH,
    SubmissionCode.REPAIRED,
    SubmissionCode.LINE_SKIPPED,
    SubmissionCode.INPUT_ANSWERED,
    SubmissionCode.IN_GROUP,
)


def select_automatic_grades(grade: StudentGrade) -> StudentGrade:
    """Return `grade` with only its test cells, and their proportion of the late penalty."""
    total_score = grade.auto_score + grade.manual_score
    return replace(
        grade,
        cell_grades=tuple(
            cell_grade for cell_grade in grade.cell_grades if cell_grade.is_automatic
        ),
        late_penalty=grade.late_penalty * grade.auto_score / total_score
        if total_score > 0
        else 0.0,
    )


def format_csv_number(value: float) -> str:
    """Format `value` with at most four decimals and no trailing zeros."""
    rounded = round(value, 4) or 0.0  # never "-0"
    return f"{rounded:.4f}".rstrip("0").rstrip(".")


def escape_csv_text(value: str) -> str:
    """Escape `value` so that a spreadsheet cannot run it as a formula, and it is safe to print."""
    is_formula = value.lstrip().startswith(("=", "+", "-", "@"))
    return escape_control_characters(f"'{value}" if is_formula else value)


def render_assignment_csv(grades: Sequence[StudentGrade]) -> bytes:
    """Return the default export of one assignment's `grades`."""
    return format_csv(make_assignment_rows(grades))


def make_assignment_rows(grades: Sequence[StudentGrade]) -> list[ExportRow]:
    """Return the header and a row for each of `grades`."""
    columns = list(_sum_scores_by_column(grades[0])) if grades else []
    titles = [f"{column} (question)" if column in COLUMNS else column for column in columns]
    measured = list(map(_collect_measured_scores, grades))
    measured_titles = list(dict.fromkeys(title for scores in measured for title in scores))
    rows = [
        [*_make_assignment_row(grade), *(scores.get(title, "") for title in measured_titles)]
        for grade, scores in zip(grades, measured, strict=True)
    ]
    return [[*COLUMNS, *titles, *measured_titles], *rows]


def _collect_measured_scores(grade: StudentGrade) -> dict[str, Any]:
    """Return what each `check_score` measured, by a title such as "model: accuracy"."""
    scores = {}
    for cell_grade in grade.cell_grades if grade.has_total else ():
        for diagnostic in cell_grade.diagnostics:
            if diagnostic.code is DiagnosticCode.SCORE_MEASURED:
                column = cell_grade.question.get_column_name(cell_grade.cell)
                scores[f"{column}: {diagnostic.params['name']}"] = diagnostic.params["value"]
    return scores


def format_csv(rows: Iterable[ExportRow]) -> bytes:
    """Return `rows` as CSV, with numbers rounded and text kept from running as a formula."""
    return encode_csv(
        [
            escape_csv_text(cell) if isinstance(cell, str) else format_csv_number(cell)
            for cell in row
        ]
        for row in rows
    )


def format_status(grade: StudentGrade) -> str:
    """Return the status that tables show for `grade`, which is "excused" for an excused student."""
    return "excused" if grade.is_excused else grade.status.value


def encode_csv(rows: Iterable[Sequence[str]]) -> bytes:
    """Return `rows` as UTF-8 CSV, without escaping formulas."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(rows)
    return buffer.getvalue().encode(errors="replace")


def _sum_scores_by_column(grade: StudentGrade) -> dict[str, float | None]:
    """Return the score for each question column; None if one of its cells is pending."""
    sums: dict[str, float] = defaultdict(float)
    pending_columns = set()
    for cell_grade in grade.cell_grades:
        column = cell_grade.question.get_column_name(cell_grade.cell)
        sums[column] += cell_grade.score or 0.0
        if cell_grade.is_pending:
            pending_columns.add(column)
    return {column: None if column in pending_columns else value for column, value in sums.items()}


def _make_assignment_row(grade: StudentGrade) -> ExportRow:
    """Return the row for `grade`. Its scores are empty unless it has a total."""
    scores = _sum_scores_by_column(grade)
    notes = [
        formatting.format_submission_diagnostic(diagnostic) for diagnostic in grade.diagnostics
    ]
    totals: ExportRow = [""] * 4
    cells: ExportRow = [""] * len(scores)
    if grade.has_total:
        totals = grade.auto_score, grade.manual_score, grade.late_penalty, grade.total
        cells = ["" if value is None else value for value in scores.values()]
        if pending_columns := [column for column, value in scores.items() if value is None]:
            notes.append(formatting.format_message("not_final", columns=", ".join(pending_columns)))
    return [
        grade.student_id,
        format_status(grade),
        *totals,
        grade.max_total,
        " ".join(notes),
        *cells,
    ]


def make_term_rows(grades_by_assignment: Mapping[str, Sequence[StudentGrade]]) -> list[ExportRow]:
    """Return the header and a row for each student, with a total for each assignment."""
    by_student: dict[str, dict[str, StudentGrade]] = defaultdict(dict)
    for name, grades in grades_by_assignment.items():
        for grade in grades:
            by_student[grade.student_id][name] = grade
    max_totals = {
        name: grades[0].max_total if grades else 0.0
        for name, grades in grades_by_assignment.items()
    }
    titles = [
        f"{name} (assignment)"
        if name in (*_TERM_LEADING_COLUMNS, *_TERM_TRAILING_COLUMNS)
        else name
        for name in grades_by_assignment
    ]
    rows = [
        _make_term_row(student_id, by_student[student_id], max_totals)
        for student_id in sorted(by_student)
    ]
    return [[*_TERM_LEADING_COLUMNS, *titles, *_TERM_TRAILING_COLUMNS], *rows]


def _make_term_row(
    student_id: str, student_grades: Mapping[str, StudentGrade], max_totals: Mapping[str, float]
) -> ExportRow:
    """Return one student's row. Both mappings are by assignment name.

    A missing submission adds nothing to the total. An excused one is excluded from the maximum too.
    """
    excused_names = {name for name, grade in student_grades.items() if grade.is_excused}
    scored_grades = [grade for grade in student_grades.values() if grade.has_total]
    is_total_unknown = any(grade.needs_review for grade in student_grades.values())
    notes = [
        f"{name}: {text}"
        for name in max_totals
        if (text := " ".join(_format_term_notes(student_grades.get(name))))
    ]
    return [
        student_id,
        max(grade.name for grade in student_grades.values()),
        *(_get_term_cell(student_grades.get(name)) for name in max_totals),
        "" if is_total_unknown else sum(grade.total for grade in scored_grades),
        sum(points for name, points in max_totals.items() if name not in excused_names),
        sum(grade.slip_days for grade in student_grades.values()),
        " ".join(notes),
    ]


def _get_term_cell(grade: StudentGrade | None) -> str | float:
    """Return the total of `grade`, "EX" if it is excused, or "" if it has no score."""
    if grade and grade.is_excused:
        return "EX"
    return grade.total if grade and grade.status.is_scored else ""


def _format_term_notes(grade: StudentGrade | None) -> Iterator[str]:
    """Yield the sentences that explain the total of `grade`, or its absence."""
    if grade is None or (grade.status is SubmissionStatus.MISSING and not grade.is_excused):
        yield f"{SubmissionStatus.MISSING}."
        return
    if grade.needs_review:
        yield f"{grade.status}."
    yield from (
        formatting.format_submission_diagnostic(diagnostic)
        for diagnostic in grade.diagnostics
        if diagnostic.code not in _TERM_OMITTED_CODES
    )
    if grade.has_total and grade.pending_questions:
        labels = ", ".join(question.label for question in grade.pending_questions)
        yield formatting.format_message("not_final", columns=labels)
