"""Compute each student's late penalty and its diagnostics, and store them in nbgrader's tables."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import timedelta

import sqlalchemy as sa

from autograder.cache import invalidation
from autograder.course.assignment import Assignment
from autograder.errors import UserError
from autograder.grades.deadlines.allowances import (
    StudentLookup,
    read_allowances,
    warn_of_unused_files,
)
from autograder.grades.deadlines.extensions import resolve_due_date
from autograder.grades.deadlines.late_rules import (
    LateRule,
    SlipDayUsage,
    compute_slip_day_usage,
    select_late_rule,
    should_use_slip_days,
)
from autograder.grades.deadlines.lms_timestamps import save_lms_timestamps
from autograder.grades.deadlines.settings import DAY, Deadlines, load_deadline_settings
from autograder.grades.deadlines.timing import (
    LateSubmission,
    SubmissionTiming,
    compute_timing,
    get_cutoff,
)
from autograder.grades.groups import ResolvedGroups
from autograder.logs import log
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.grades import DeadlineTerms, compute_effective_score, get_withdrawn_scores
from autograder.storage import records, structure
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.schema import ASSIGNMENT, SUBMISSION, SUBMITTED_NOTEBOOK
from autograder.storage.withdrawn_grades import EARNED_GRADE

_NOTEBOOK_JOIN = SUBMITTED_NOTEBOOK.join(SUBMISSION).join(ASSIGNMENT)


@dataclass(frozen=True)
class Lateness:
    """The penalties, slip days and diagnostics of one assignment. Mappings are by student id."""

    timing: SubmissionTiming
    penalties: dict[str, float]
    slip_days: dict[str, int]
    diagnostics: dict[str, list[SubmissionDiagnostic]]
    #: For each student who owes a penalty, the diagnostic to show while their score is unknown.
    pending_diagnostics: dict[str, SubmissionDiagnostic]
    #: The SQL statements that store the due date, extensions, timestamps and penalties.
    statements: list[sa.Executable]


def compute_lateness(
    db: sa.Connection, assignment: Assignment, groups: ResolvedGroups | None = None
) -> Lateness:
    """Compute the lateness of every submission of `assignment`, without writing to `db`.

    Pass `groups` if they are already resolved. Raises `UserError` for an invalid setting or
    allowance.
    """
    settings = load_deadline_settings(assignment.course)
    students = StudentLookup(db, assignment.course)
    allowances = read_allowances(assignment.course, students)
    timing = compute_timing(db, assignment, students, allowances, groups)
    usages = compute_slip_day_usage(db, assignment, timing, students, allowances)
    late_submissions = {
        student_id: late
        for student_id, late in timing.late_submissions.items()
        if late.owner_id in timing.gradebook_ids
    }
    rule = select_late_rule(assignment) if late_submissions else None
    slip_days = {
        student_id: usage.used_days
        for student_id, usage in usages.items()
        if student_id in late_submissions
    }

    # A dispute with the LMS needs review only if its outcome changes the points or slip days.
    disputed_ids = {student_id for student_id, late in late_submissions.items() if late.is_disputed}
    if disputed_ids and not (rule or (settings.slip_days and should_use_slip_days(assignment))):
        disputed_ids = {
            student_id for student_id in disputed_ids if late_submissions[student_id].missed_cutoff
        }

    # The submissions that slip days do not fully cover, with the deadline moved by those days.
    chargeable = {}
    for student_id, late in late_submissions.items():
        used_days = slip_days.get(student_id, 0)
        if student_id not in disputed_ids and used_days < late.count_late_days(settings):
            deadline = settings.add_duration(late.deadline, used_days * DAY)
            chargeable[student_id] = replace(late, deadline=deadline)
    penalties, penalty_statements = _compute_penalties(db, assignment, rule, chargeable)

    diagnostics: dict[str, list[SubmissionDiagnostic]] = defaultdict(list)
    pending_diagnostics = {}
    for student_id, late in late_submissions.items():
        if student_id in disputed_ids:
            code = SubmissionCode.LATE_BUT_NOT_IN_LMS
            diagnostics[student_id].append(_make_late_diagnostic(code, settings, late))
            continue
        penalty, usage = penalties.get(student_id), usages.get(student_id)
        diagnostics[student_id] += _describe_lateness(settings, late, penalty, usage)
        if student_id in chargeable and (rule or late.missed_cutoff):
            percent = rule.compute_percent(chargeable[student_id]) if rule else None
            pending_diagnostics[student_id] = _describe_pending_penalty(settings, late, percent)
    for student_id in timing.excused_ids:
        diagnostics[student_id].append(SubmissionDiagnostic(SubmissionCode.EXCUSED))
    for student_id in (timing.gradebook_ids | timing.groups.by_student.keys()) - timing.excused_ids:
        owner_id = timing.groups.get_owner_id(student_id)
        diagnostics[student_id] += _describe_lms_status(assignment, timing, owner_id)
    statements = timing.statements + penalty_statements
    return Lateness(timing, penalties, slip_days, diagnostics, pending_diagnostics, statements)


def store_lateness(db: sa.Connection, assignment: Assignment, lateness: Lateness) -> None:
    """Write `lateness` to nbgrader's tables, and warn of extensions that were not applied."""
    for statement in lateness.statements:
        db.execute(statement)
    warn_of_unused_files(assignment.course)
    for message in lateness.timing.unmatched_errors:
        log.warning("%s", message)


def get_deadline_terms(assignment: Assignment) -> DeadlineTerms | None:
    """Return the due date and late policy of `assignment` for display; None without a due date."""
    course, name = assignment.course, assignment.name
    settings = load_deadline_settings(course)
    with open_read_only(course) as db:
        due_at, _ = resolve_due_date(db, assignment)
    if due_at is None:
        return None
    configured = settings.get_configured_due_date(course, name)
    cutoff = get_cutoff(assignment, due_at)
    return DeadlineTerms(
        due_at=settings.to_local(due_at),
        overridden_due_at=(
            settings.to_local(configured) if configured and configured != due_at else None
        ),
        grace_period=settings.grace_period,
        percent_per_day=settings.get_setting("percent_per_day", course, name) or 0.0,
        cutoff=settings.to_local(cutoff) if cutoff else None,
        slip_days=settings.slip_days,
        max_slip_days=settings.get_setting("max_slip_days", course, name),
    )


def count_as_on_time(assignment: Assignment, student_id: str) -> None:
    """Resolve a dispute with the LMS by extending the deadline to the minute of submission.

    Raises `UserError` if the lateness of `student_id` is not disputed.
    """
    with Gradebook(assignment.course) as gradebook, gradebook.transaction() as db:
        timing = _require_dispute(db, assignment, student_id)
        late = timing.late_submissions[student_id]
        assert timing.due_at is not None
        minute_count = math.ceil((late.submitted_at - timing.due_at) / timedelta(minutes=1))
        assignment_id = db.scalar(sa.select(ASSIGNMENT.c.id).filter_by(name=assignment.name))
        update = SUBMISSION.update().filter_by(
            assignment_id=assignment_id, student_id=late.owner_id
        )
        db.execute(update.values(extension=timedelta(minutes=minute_count)))
        store_lateness(db, assignment, compute_lateness(db, assignment, timing.groups))


def count_as_late(assignment: Assignment, student_id: str) -> None:
    """Resolve a dispute by overruling the LMS's "on time", for the student's whole group.

    Raises `UserError` if the lateness of `student_id` is not disputed.
    """
    with Gradebook(assignment.course) as gradebook, gradebook.transaction() as db:
        timing = _require_dispute(db, assignment, student_id)
        group = timing.groups.by_student.get(student_id)
        timestamps = dict(timing.lms_timestamps)
        for member_id in timestamps.keys() & (group.member_ids if group else {student_id}):
            timestamps[member_id] = replace(timestamps[member_id], is_late_confirmed=True)
        save_lms_timestamps(db, assignment.name, timestamps)
        store_lateness(db, assignment, compute_lateness(db, assignment, timing.groups))


def _require_dispute(
    db: sa.Connection, assignment: Assignment, student_id: str
) -> SubmissionTiming:
    """Return the timing of `assignment`. Raises `UserError` unless `student_id` has a dispute."""
    students = StudentLookup(db, assignment.course)
    timing = compute_timing(db, assignment, students, read_allowances(assignment.course, students))
    late = timing.late_submissions.get(student_id)
    if not (late and late.is_disputed):
        raise UserError(f"The lateness of {student_id} is not disputed. Nothing was changed.")
    return timing


def _compute_penalties(
    db: sa.Connection,
    assignment: Assignment,
    rule: LateRule | None,
    chargeable: Mapping[str, LateSubmission],
) -> tuple[dict[str, float], list[sa.Executable]]:
    """Return the penalty of each student in `chargeable`, and statements that store everyone's.

    As in nbgrader, each notebook has its own penalty, which never exceeds its score. A group's
    notebooks store the penalty of their owner.
    """
    columns = SUBMITTED_NOTEBOOK.c["id", "late_submission_penalty"]
    query = sa.select(SUBMISSION.c.student_id, *columns).select_from(_NOTEBOOK_JOIN)
    stored_penalties: dict[str, dict[str, float | None]] = defaultdict(dict)
    for row in db.execute(query.where(ASSIGNMENT.c.name == assignment.name)):
        stored_penalties[row.student_id][row.id] = row.late_submission_penalty

    owner_ids = {late.owner_id for late in chargeable.values()}
    scores = _load_notebook_scores(db, assignment, owner_ids) if chargeable else {}
    penalties: dict[tuple[str, str], float] = {}
    totals = dict.fromkeys(chargeable, 0.0)
    for student_id, late in chargeable.items():
        for notebook_id in stored_penalties[late.owner_id]:
            score = scores.get(notebook_id) or 0.0
            penalty = score if late.missed_cutoff else None
            if rule and penalty is None:
                penalty = rule.compute_penalty(student_id, score, late)
            if penalty is not None:
                penalties[student_id, notebook_id] = max(0.0, min(penalty, score))
                totals[student_id] += penalties[student_id, notebook_id]

    statements: list[sa.Executable] = []
    for student_id, by_notebook in stored_penalties.items():
        for notebook_id, stored_penalty in by_notebook.items():
            if (penalty := penalties.get((student_id, notebook_id))) != stored_penalty:
                update = SUBMITTED_NOTEBOOK.update().filter_by(id=notebook_id)
                statements.append(update.values(late_submission_penalty=penalty))
    return totals, statements


def _load_notebook_scores(
    db: sa.Connection, assignment: Assignment, student_ids: Collection[str]
) -> dict[str, float]:
    """Return the scores of `student_ids` under the current points, by submitted notebook id."""
    rescaled_scores = {
        stored.result.student_id: invalidation.rescale_scores(stored, assignment)
        for stored in records.load_results(db, assignment, student_ids)
    }
    cell_keys = {cell.id: cell.key for cell in structure.load_cell_rows(db, assignment.name)}
    columns = EARNED_GRADE.c["notebook_id", "cell_id", "auto_score", "manual_score", "extra_credit"]
    query = (
        sa.select(SUBMISSION.c.student_id, *columns)
        .select_from(_NOTEBOOK_JOIN.join(EARNED_GRADE))
        .where(ASSIGNMENT.c.name == assignment.name, SUBMISSION.c.student_id.in_(list(student_ids)))
    )
    scores: dict[str, float] = defaultdict(float)
    withdrawn_scores = get_withdrawn_scores(assignment.questions)
    rows = db.execute(query)
    for student_id, notebook_id, cell_id, stored_score, manual_score, extra_credit in rows:
        auto_score = rescaled_scores.get(student_id, {}).get(cell_keys[cell_id], stored_score)
        override = withdrawn_scores.get(cell_keys[cell_id], manual_score)
        scores[notebook_id] += compute_effective_score(auto_score, override, extra_credit) or 0
    return scores


def _make_late_diagnostic(
    code: SubmissionCode, settings: Deadlines, late: LateSubmission, **params: object
) -> SubmissionDiagnostic:
    """Return a diagnostic with `params`, the deadline of `late` and how far it was exceeded."""
    delay, deadline = late.submitted_at - late.deadline, settings.to_local(late.deadline)
    return SubmissionDiagnostic(code, {"by": delay, "due": deadline, **params})


def _describe_lateness(
    settings: Deadlines, late: LateSubmission, penalty: float | None, usage: SlipDayUsage | None
) -> Iterator[SubmissionDiagnostic]:
    """Yield the diagnostics on the `penalty`, the cut-off and the slip day `usage` of `late`."""
    if penalty:
        yield _make_late_diagnostic(SubmissionCode.LATE, settings, late, penalty=round(penalty, 2))
    else:
        yield _make_late_diagnostic(SubmissionCode.LATE_WITHOUT_PENALTY, settings, late)
    if late.missed_cutoff:
        cutoff = settings.to_local(late.missed_cutoff)
        yield SubmissionDiagnostic(SubmissionCode.PAST_CUTOFF, {"cutoff": cutoff})
    if usage:
        params = {"days": usage.used_days, "left": usage.remaining_days}
        yield SubmissionDiagnostic(SubmissionCode.SLIP_DAYS_SPENT, params)


def _describe_pending_penalty(
    settings: Deadlines, late: LateSubmission, percent: float | None
) -> SubmissionDiagnostic:
    """Return a diagnostic on the penalty for `late`, as `percent` if that is known."""
    if late.missed_cutoff:
        percent = 100
    if percent is None:
        return _make_late_diagnostic(SubmissionCode.LATE_PENALTY_PENDING, settings, late)
    code = SubmissionCode.LATE_PERCENTAGE_PENDING
    return _make_late_diagnostic(code, settings, late, percent=percent)


def _describe_lms_status(
    assignment: Assignment, timing: SubmissionTiming, owner_id: str
) -> Iterator[SubmissionDiagnostic]:
    """Yield diagnostics if an imported submission is a draft, or lacks a time or a due date.

    Raises `UserError` if its time cannot be compared with the due date for lack of a time zone.
    """
    timestamp, submitted_at = timing.lms_timestamps.get(owner_id), timing.submitted_at[owner_id]
    if timestamp is None or owner_id not in timing.gradebook_ids:
        return
    if timestamp.is_draft:
        yield SubmissionDiagnostic(SubmissionCode.LMS_DRAFT)
    if submitted_at and timing.due_at:
        return
    settings, lms_time = load_deadline_settings(assignment.course), timestamp.submitted_at
    if timing.due_at and lms_time and not settings.has_known_timezone(lms_time):
        raise UserError(
            f"{assignment.name} has a due date, but the LMS gave times without a zone. "
            'Set c.Deadlines.timezone = "Region/City" in nbgrader_config.py.'
        )
    if timestamp.is_late and submitted_at:
        yield SubmissionDiagnostic(SubmissionCode.LMS_LATE_NO_DUE_DATE)
    elif timestamp.is_late:
        yield SubmissionDiagnostic(SubmissionCode.LMS_LATE_NO_TIME)
    elif timing.due_at and timestamp.is_late is None:
        yield SubmissionDiagnostic(SubmissionCode.TIME_UNKNOWN)
