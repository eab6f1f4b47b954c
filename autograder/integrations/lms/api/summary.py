"""Turn the results of a pull or a push into text, for both the command line and the desk."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autograder.integrations.lms import summary
from autograder.integrations.lms.api.planning import PlannedPost, PushPlan
from autograder.integrations.lms.api.posting import PushResult, format_grade_value
from autograder.integrations.lms.api.pulling import PullResult
from autograder.integrations.lms.results import PostingStatus
from autograder.integrations.lms.summary import describe_students
from autograder.reporting.messages import lms as sheet_messages
from autograder.reporting.messages import lms_api as messages
from autograder.reporting.pages.templates import format_count


@dataclass(frozen=True)
class PushPreview:
    """What a push would change, as text. The desk receives it as JSON."""

    heading: str
    column_titles: Sequence[str]
    #: One for each student whose grade or feedback would change.
    rows: Sequence[Sequence[str]]
    notes: Sequence[str]
    #: The request for confirmation; empty if there are no `rows`.
    question: str
    #: `PushPlan.digest`.
    digest: str


def format_pull_summary(result: PullResult) -> Iterator[str]:
    """Yield the lines that `pull` prints. The last has the totals, unless nothing was imported."""
    if result.imported is None:
        return
    yield from summary.describe_import(result.imported)
    yield from describe_students(messages.EXCUSED_IN_LMS, result.excused)
    yield from describe_students(messages.WITHDRAWN, result.withdrawn)
    if result.unused_due_at:
        yield messages.NO_DUE_DATE.format(
            due_at=result.unused_due_at, assignment=result.imported.assignment
        )
    for name, reason in result.failures.items():
        yield messages.PULL_FAILED.format(student=name, reason=reason)
    assert result.imported.lms is not None
    source = messages.PULL_SOURCE.format(lms=result.imported.lms.title)
    yield summary.format_import_totals(result.imported, source, result.current_count)


def make_push_preview(plan: PushPlan) -> PushPreview:
    changes = plan.changes
    counts = _format_counts(
        sum(post.changes_grade for post in changes), sum(bool(post.pages) for post in changes)
    )
    return PushPreview(
        heading=messages.PREVIEW_HEADING.format(
            title=plan.remote.title,
            lms=plan.lms_title,
            maximum=format_grade_value(plan.remote.max_points),
        ),
        column_titles=[title.format(lms=plan.lms_title) for title in messages.PREVIEW_COLUMNS],
        rows=list(map(_make_preview_row, changes)),
        notes=list(_describe_plan(plan)),
        question=messages.CONFIRM.format(counts=counts, lms=plan.lms_title) if changes else "",
        digest=plan.digest,
    )


def format_push_summary(result: PushResult) -> Iterator[str]:
    """Yield a line for each student who was not posted as planned, then the totals."""
    for student_id, reason in result.failures.items():
        yield messages.PUSH_FAILED.format(student=student_id, reason=reason)
    if result.failures or result.stop_reason:
        yield messages.PUSH_AGAIN
    yield messages.PUSH_TOTALS.format(counts=_format_counts(result.grade_count, result.page_count))


def _format_counts(grade_count: int, page_count: int) -> str:
    return messages.POST_COUNTS.format(
        grades=format_count(grade_count, "grade"), students=format_count(page_count, "student")
    )


def _make_preview_row(post: PlannedPost) -> list[str]:
    return [
        post.grade.student_id,
        format_grade_value(post.current_value),
        format_grade_value(post.value) if post.changes_grade else messages.UNCHANGED,
        messages.NEW_PAGE if post.pages else messages.UNCHANGED,
    ]


def _describe_plan(plan: PushPlan) -> Iterator[str]:
    """Yield the notes on `plan`: who is left out and why, and what the LMS will do."""
    lms, remote = plan.lms_title, plan.remote

    def list_student_ids(status: PostingStatus) -> list[str]:
        return [post.grade.student_id for post in plan.posts if post.status is status]

    if count := sum(post.value is not None and not post.changes_grade for post in plan.posts):
        yield messages.UP_TO_DATE.format(lms=lms, grades=format_count(count, "grade"))
    yield from describe_students(
        messages.NOT_SUBMITTED, list_student_ids(PostingStatus.NO_SUBMISSION)
    )
    yield from describe_students(messages.EXCUSED_IN_LMS, list_student_ids(PostingStatus.EXCUSED))
    yield from describe_students(
        messages.TO_EXCUSE, list_student_ids(PostingStatus.TO_EXCUSE), lms=lms
    )
    late_template = messages.LMS_DEDUCTS if remote.has_late_policy else messages.NOBODY_DEDUCTS
    yield from describe_students(
        late_template, list_student_ids(PostingStatus.POSTED_LATE), lms=lms
    )
    for post in plan.posts:
        if post.changes_grade and summary.is_draft(post.grade):
            yield sheet_messages.POSTED_DRAFT.format(student=post.grade.student_id)
        if post.status.needs_review:
            yield summary.describe_unposted(
                post.grade,
                messages.UNPOSTED_REASONS[post.status.name],
                lms=lms,
                current=format_grade_value(post.current_value),
                error=plan.failures.get(post.grade.student_id, messages.MEMBER_UNREADABLE),
            )
    if list_student_ids(PostingStatus.UNMARKED):
        yield sheet_messages.UNMARKED_ADVICE
    yield from describe_students(messages.UNKNOWN_SUBMITTERS, plan.unknown_submitters, lms=lms)
    withheld_ids = [grade.student_id for grade in plan.selection.withheld]
    yield from describe_students(messages.PAGES_WITHHELD, withheld_ids)
    if remote.feedback_problem:
        yield remote.feedback_problem
    if not plan.changes:
        yield messages.NOTHING_TO_POST
    elif remote.is_posted_manually:
        yield messages.POSTED_MANUALLY.format(lms=lms)
