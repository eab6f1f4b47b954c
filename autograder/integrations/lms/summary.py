"""Turn the result of an import or an export into lines of text from the message catalogue."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from autograder.integrations.lms.identity import extract_key_value
from autograder.integrations.lms.interface import GradeColumn, Lms
from autograder.integrations.lms.results import (
    AmbiguousPerson,
    ExportedTable,
    FeedbackZip,
    FilledColumn,
    FilledSheet,
    ImportAction,
    ImportResult,
    MissingTimes,
    PostingStatus,
    SkippedFile,
    SkipReason,
    StudentImport,
)
from autograder.model.diagnostics import SubmissionCode
from autograder.model.grades import StudentGrade
from autograder.reporting import csv_export
from autograder.reporting.messages import formatting
from autograder.reporting.messages import lms as messages
from autograder.submission import loading
from autograder.submission.archive import EntryRejection


def format_import_summary(result: ImportResult) -> Iterator[str]:
    """Yield the lines that `import` prints, of which the last has the totals."""
    yield from describe_import(result)
    if lms := result.lms:
        yield format_import_totals(result, f"{lms.title} download" if lms.pattern else lms.title)
    else:
        yield messages.ROSTER_IMPORTED


def describe_import(result: ImportResult) -> Iterator[str]:
    """Yield the skipped files, the notes and the problems of an import or a pull."""
    if result.lms:
        yield from _describe_skipped_files(result.skipped_files, result.lms)
    yield from describe_students(messages.MATCHED_BY_NAME, result.matched_by_name)
    for student_import in result.student_imports:
        yield from _describe_student_import(student_import)
    if result.lms:
        yield from _describe_missing_times(result.missing_times, result.lms)
    yield from _describe_groups(result)
    yield from describe_students(messages.WITH_EXTENSION, result.with_extension)
    yield from describe_students(messages.WITH_DRAFT, result.with_draft)
    yield from describe_students(messages.WITHOUT_SUBMISSION, result.without_submission)
    yield from map(_describe_ambiguous_person, result.ambiguous_people)
    yield from describe_students(messages.NOT_ON_ROSTER, result.not_on_roster)


def format_not_imported_note(reason: SkipReason) -> str:
    """Return the contents of `not-imported.txt`, which replaces an attempt that was skipped."""
    return messages.NOT_IMPORTED.format(reason=_format_skip_reason(reason))


def format_unrecognized_download(
    path: Path, titles: Sequence[str], files: Sequence[SkippedFile], lms: Lms
) -> str:
    """Return the error for a download with no submissions. `titles` names the supported LMSs."""
    descriptions = [
        f"{file.name!r} ({_format_skip_reason(file.reason, lms.title, file.target)})"
        for file in files
    ]
    return messages.UNRECOGNIZED_DOWNLOAD.format(
        path=path,
        titles=", ".join(titles[:-1]),
        last_title=titles[-1],
        files=_format_names(descriptions, max_count=5) or "no files",
    )


def _format_skip_reason(
    reason: SkipReason | EntryRejection, lms_title: str = "", target: Path | None = None
) -> str:
    return messages.SKIP_REASONS[reason.name].format(
        lms=lms_title,
        target=target,
        max_megabytes=loading.MAX_SUBMISSION_BYTES // 10**6,
        max_file_count=loading.MAX_FILE_COUNT,
    )


def _describe_skipped_files(files: Sequence[SkippedFile], lms: Lms) -> Iterator[str]:
    names_by_reason = defaultdict(list)
    for file in files:
        names_by_reason[_format_skip_reason(file.reason, lms.title, file.target)].append(file.name)
    for reason, names in names_by_reason.items():
        yield messages.SKIPPED_FILES.format(reason=reason)
        for name in names:
            yield f"  {name}"


def _describe_student_import(result: StudentImport) -> Iterator[str]:
    params = {"student": result.student_id, "time": result.submitted_at}
    if result.action is ImportAction.KEPT_LATER:
        yield messages.KEPT_LATER.format(**params)
    if result.backup:
        yield messages.REPLACED.format(**params, backup=result.backup)
    if result.is_combined:
        yield messages.COMBINED.format(**params)
    elif result.attempt_count > 1:
        yield messages.TOOK_LATEST.format(**params, count=result.attempt_count)


def _describe_groups(result: ImportResult) -> Iterator[str]:
    if sizes := result.group_sizes:
        size_range = f"{min(sizes)} to {max(sizes)}" if min(sizes) < max(sizes) else min(sizes)
        yield messages.GROUP_SIZES.format(count=len(sizes), sizes=size_range)
    for student_id, group in result.group_aliases.items():
        yield messages.GROUP_ALIAS.format(student=student_id, group=group)
    if heading := result.unused_group_heading:
        yield messages.UNUSED_GROUP_COLUMN.format(
            heading=heading, quoted_heading=shlex.quote(heading)
        )


def _describe_missing_times(missing: MissingTimes, lms: Lms) -> Iterator[str]:
    if missing.is_timezone_missing:
        yield messages.NO_TIMEZONE
    if count := missing.late_without_time_count:
        yield messages.LATE_WITHOUT_TIME.format(count=count)
        if lms.late_advice:
            yield lms.late_advice
    if count := missing.unknown_count:
        yield messages.TIME_UNKNOWN.format(count=count, advice=lms.time_advice).strip()


def _describe_ambiguous_person(ambiguous: AmbiguousPerson) -> str:
    person = ambiguous.person
    return messages.AMBIGUOUS_PERSON.format(
        name=person.name or person.proposed_id,
        key=extract_key_value(person.keys[0]),
        candidates=" or ".join(ambiguous.candidates[:5]),
        advice=ambiguous.lms.duplicate_name_advice or messages.DUPLICATE_NAME_ADVICE,
    )


def format_import_totals(result: ImportResult, source: str, current_count: int = 0) -> str:
    """Return the totals. `current_count` more attempts were unchanged, and not downloaded."""
    actions = Counter(student_import.action for student_import in result.student_imports)
    counts = {
        "new": actions[ImportAction.NEW],
        "replaced": actions[ImportAction.REPLACED],
        "unchanged": actions[ImportAction.UNCHANGED]
        + actions[ImportAction.KEPT_LATER]
        + current_count,
    }
    count_list = ", ".join(f"{count} {label}" for label, count in counts.items() if count)
    return messages.IMPORT_TOTALS.format(
        source=source,
        counts=count_list or "nothing imported",
        assignment=result.assignment,
    )


def format_export_summary(
    result: FilledSheet | ExportedTable, *, is_term: bool = False
) -> list[str]:
    """Return the lines that `export` prints. With `is_term`, each starts with its assignment."""
    if isinstance(result, ExportedTable):
        lines_by_assignment = {
            name: [f"{grade.student_id}: {_describe_status(grade)}" for grade in unscored]
            for name, unscored in result.unscored.items()
        }
        advice = []
    else:
        lines_by_assignment = {
            column.assignment: [*_describe_postings(column), *_describe_column_totals(column)]
            for column in result.columns
        }
        advice = list(_describe_upload(result))
    assignment_lines = [
        f"{name}: {line}" if is_term else line
        for name, lines in lines_by_assignment.items()
        for line in lines
    ]
    return [*assignment_lines, *advice]


def describe_feedback_zip(result: FeedbackZip) -> Iterator[str]:
    """Yield the lines that `export --feedback` prints."""
    yield messages.FEEDBACK_ZIPPED.format(count=result.student_count, path=result.path)
    yield from describe_students(messages.FEEDBACK_UNADDRESSED, result.unaddressed)


def format_wrong_sheet_error(format_name: str, roster_path: Path | None, lms: Lms) -> str:
    """Return the error for a `--format` whose roster is absent, a class list or another LMS's."""
    template = messages.SHEET_OF_OTHER_LMS if lms.title else messages.SHEET_OF_NO_LMS
    detail = template.format(path=roster_path, lms=lms.title) if roster_path else ""
    return messages.WRONG_SHEET.format(
        format_name=format_name, lms=format_name.title(), detail=detail
    )


def format_column_error(
    path: Path, name: str, matching: Sequence[GradeColumn], headings: Sequence[str]
) -> str:
    """Return the error for a `name` with no or several `matching` columns; suggest `headings`."""
    suggestion = messages.CHOOSE_COLUMN.format(headings=", ".join(map(repr, headings)))
    template = messages.SEVERAL_COLUMNS if matching else messages.NO_COLUMN
    return template.format(
        path=path, name=name, advice=suggestion if headings else messages.CREATE_COLUMN
    )


def format_no_columns_error(path: Path, assignments: Sequence[str], headings: Sequence[str]) -> str:
    """Return the error for a sheet whose `headings` match none of `assignments` uniquely."""
    return messages.NO_TERM_COLUMNS.format(
        path=path,
        assignments=", ".join(assignments),
        headings=", ".join(map(repr, headings)) or "none",
    )


def _describe_status(grade: StudentGrade) -> str:
    return f"{grade.status}. {formatting.format_submission_diagnostics(grade.diagnostics)}"


def _describe_postings(column: FilledColumn) -> Iterator[str]:
    """Yield the notes on `column`, then a line for each student whose grade needs review."""
    for grade, posting in column.postings:
        if template := messages.POSTING_NOTES.get(posting.name):
            yield template.format(student=grade.student_id)
        if posting.is_posted and is_draft(grade):
            yield messages.POSTED_DRAFT.format(student=grade.student_id)
    if column.overwritten_count:
        yield messages.OVERWRITTEN.format(count=column.overwritten_count)
    if count := sum(posting is PostingStatus.NO_SUBMISSION for _, posting in column.postings):
        yield messages.CELLS_UNCHANGED.format(count=count)
    for grade, posting in column.postings:
        if posting.needs_review:
            yield describe_unposted(grade, messages.UNPOSTED_REASONS[posting.name])


def is_draft(grade: StudentGrade) -> bool:
    return any(diagnostic.code is SubmissionCode.LMS_DRAFT for diagnostic in grade.diagnostics)


def describe_unposted(grade: StudentGrade, template: str, **params: str) -> str:
    """Return the line on a withheld `grade`, whose reason is `template` with `params`."""
    reason = template.format(
        status=_describe_status(grade),
        questions="; ".join(question.label for question in grade.pending_questions),
        total=csv_export.format_csv_number(grade.total),
        **params,
    )
    return messages.UNPOSTED.format(student=grade.student_id, reason=reason)


def _describe_column_totals(column: FilledColumn) -> Iterator[str]:
    postings = [posting for _, posting in column.postings]
    posted_count = sum(posting.is_posted for posting in postings)
    yield messages.COLUMN_FILLED.format(count=posted_count, heading=column.heading)
    if PostingStatus.UNMARKED in postings:
        yield messages.UNMARKED_ADVICE


def _describe_upload(sheet: FilledSheet) -> Iterator[str]:
    """Yield what the user should know before they upload `sheet`."""
    lms = sheet.lms
    for name in sheet.without_column:
        yield messages.WITHOUT_COLUMN.format(name=name)
    penalised_ids = {
        grade.student_id
        for column in sheet.columns
        for grade, posting in column.postings
        if posting is PostingStatus.POSTED_WITH_PENALTY
    }
    yield from describe_students(messages.DOUBLE_PENALTY, sorted(penalised_ids), lms=lms.title)
    zero_grade_ids = [student_id for column in sheet.columns for student_id in column.zero_grades]
    if zero_grade_ids and lms.zero_grade_advice:
        yield lms.zero_grade_advice.format(students=", ".join(zero_grade_ids))
    if sheet.is_workbook:
        yield messages.WORKBOOK_ADVICE.format(lms=lms.title)
    if lms.upload_advice:
        yield lms.upload_advice


def describe_students(template: str, student_ids: Sequence[str], **params: str) -> Iterator[str]:
    """Yield `template` with `{students}` and `{count}` filled in, unless `student_ids` is empty."""
    if student_ids:
        yield template.format(students=_format_names(student_ids), count=len(student_ids), **params)


def _format_names(names: Sequence[str], max_count: int = 20) -> str:
    """Join the first `max_count` of `names`, and append the number of the rest."""
    shown = ", ".join(names[:max_count])
    return f"{shown} and {len(names) - max_count} more" if len(names) > max_count else shown
