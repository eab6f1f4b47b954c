"""nbgrader's tables, and every table that the kit adds. `migrations` creates the missing ones.

Table and column names are stored, so some differ from the terms that the code uses.
"""

import sqlalchemy as sa
from nbgrader import api

from autograder.model.manual_grades import CellAddress

#: The version of the JSON in `RECORD.record`. A release refuses a gradebook with a higher one.
RECORD_FORMAT = 5


def create_address_columns() -> list[sa.Column[str]]:
    """Return the primary key columns that hold a `CellAddress`."""
    return [sa.Column(name, sa.String(128), primary_key=True) for name in CellAddress._fields]


KIT_METADATA = sa.MetaData()
#: The result and the cache key of each graded submission. See `serialization`.
RECORD = sa.Table(
    "autograder_record",
    KIT_METADATA,
    sa.Column("assignment", sa.String(128), primary_key=True),
    sa.Column("student", sa.String(128), primary_key=True),
    sa.Column("format", sa.Integer, nullable=False),
    sa.Column("submission", sa.String(64), nullable=False),
    sa.Column("source", sa.String(64), nullable=False),
    sa.Column("environment", sa.String(64), nullable=False),
    sa.Column("status", sa.String(16), nullable=False),
    sa.Column("record", sa.Text, nullable=False),
)
#: Manual grades and comments of removed cells and submissions. They are restored with the cell.
RETIRED = sa.Table(
    "autograder_retired",
    KIT_METADATA,
    sa.Column("assignment", sa.String(128), nullable=False),
    sa.Column("student", sa.String(128), nullable=False),
    sa.Column("notebook", sa.String(128), nullable=False),
    sa.Column("cell", sa.String(128), nullable=False),
    sa.Column("manual_score", sa.Float),
    sa.Column("extra_credit", sa.Float),
    sa.Column("manual_comment", sa.Text),
)
#: The earned scores of a withdrawn question, while `GRADE` has others. See `withdrawn_grades`.
WITHDRAWN_GRADE = sa.Table(
    "autograder_withdrawn_grade",
    KIT_METADATA,
    #: The id of a row of `GRADE`.
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("auto_score", sa.Float),
    sa.Column("manual_score", sa.Float),
    sa.Column("needs_manual_grade", sa.Boolean, nullable=False),
)
#: The problems with a submission's variant id that a marker has accepted.
ACCEPTED_VARIANT = sa.Table(
    "autograder_accepted_variant",
    KIT_METADATA,
    #: The id of a row of `SUBMISSION`, which survives a change of student id.
    sa.Column("submission", sa.String(32), primary_key=True),
    #: See `variant_ids.compute_acceptance_key`.
    sa.Column("problem", sa.String(64), primary_key=True),
)
#: The value that the deadline settings last wrote to an nbgrader row, to detect a manual edit.
APPLIED_DEADLINE = sa.Table(
    "autograder_deadline",
    KIT_METADATA,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("setting", sa.Text, nullable=False),
    #: JSON: the value written and the one that it replaced, in seconds.
    sa.Column("seconds", sa.Text, nullable=False),
)
#: The answer that a manual grade or a comment was given for, stored when that answer changes.
ORIGINAL_ANSWER = sa.Table(
    "autograder_original_answer",
    KIT_METADATA,
    #: The id of a row of `GRADE` or of `COMMENT`.
    sa.Column("id", sa.String(32), primary_key=True),
    #: Empty if it is unknown.
    sa.Column("digest", sa.String(64), nullable=False),
    #: The text of a comment, while it is outdated.
    sa.Column("comment", sa.Text),
)
#: The saves, undos and rubric changes that the marking desk has carried out.
OPERATION = sa.Table(
    "autograder_operation",
    KIT_METADATA,
    sa.Column("id", sa.String(64), primary_key=True),
    #: JSON.
    sa.Column("result", sa.Text, nullable=False),
)
#: The lease of each group of answers that a marker has open.
LEASE = sa.Table(
    "autograder_claim",
    KIT_METADATA,
    *create_address_columns(),
    #: The key of a group of answers that are marked together.
    sa.Column("likeness", sa.String(128), primary_key=True),
    #: The id of one browser tab.
    sa.Column("holder", sa.String(64), nullable=False),
    sa.Column("marker", sa.Text, nullable=False),
    #: The expiration time, as a Unix time.
    sa.Column("until", sa.BigInteger, nullable=False),
)
#: Each graded cell's rubric, once a marker has used or changed it.
RUBRIC = sa.Table(
    "autograder_rubric",
    KIT_METADATA,
    *create_address_columns(),
    #: JSON: a list of objects with id, points, words and visible.
    sa.Column("boxes", sa.Text, nullable=False),
    sa.Column("starts_full", sa.Boolean, nullable=False),
    sa.Column("scheme", sa.Text, nullable=False),
)
#: The rubric items that were selected for each manual grade, and that grade's undo history.
RUBRIC_SELECTION = sa.Table(
    "autograder_ticks",
    KIT_METADATA,
    *create_address_columns(),
    sa.Column("submission", sa.String(32), primary_key=True),
    #: JSON: the current selection.
    sa.Column("ticked", sa.Text, nullable=False),
    #: JSON: a list of the earlier manual grades, the latest last.
    sa.Column("earlier", sa.Text, nullable=False),
)
#: The group of each student who has one.
GROUP_MEMBER = sa.Table(
    "autograder_group",
    KIT_METADATA,
    sa.Column("assignment", sa.String(128), primary_key=True),
    sa.Column("student", sa.String(128), primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("from_download", sa.Boolean, nullable=False),
)
#: When an LMS received each submission. Times are ISO text, since `DateTime` drops the time zone.
LMS_TIMESTAMP = sa.Table(
    "autograder_lms_timestamp",
    KIT_METADATA,
    sa.Column("assignment", sa.String(128), primary_key=True),
    sa.Column("student", sa.String(128), primary_key=True),
    #: The time as the LMS displayed it.
    sa.Column("clock", sa.String(40)),
    #: The time that `import` wrote to `timestamp.txt`.
    sa.Column("stamp", sa.String(40)),
    sa.Column("late", sa.Boolean),
    sa.Column("extension", sa.String(40)),
    sa.Column("draft", sa.Boolean, nullable=False),
    #: Whether staff have confirmed that the submission counts as late.
    sa.Column("late_confirmed", sa.Boolean),
)
#: The students whom the LMS excuses from an assignment.
LMS_EXCUSAL = sa.Table(
    "autograder_lms_excusal",
    KIT_METADATA,
    sa.Column("assignment", sa.String(128), primary_key=True),
    sa.Column("student", sa.String(128), primary_key=True),
)

ASSIGNMENT: sa.Table = api.Assignment.__table__
NOTEBOOK: sa.Table = api.Notebook.__table__
CELL: sa.Table = api.BaseCell.__table__
STUDENT: sa.Table = api.Student.__table__
SUBMISSION: sa.Table = api.SubmittedAssignment.__table__
SUBMITTED_NOTEBOOK: sa.Table = api.SubmittedNotebook.__table__
GRADE: sa.Table = api.Grade.__table__
COMMENT: sa.Table = api.Comment.__table__
