"""The messages of `autograder import` and `autograder export`, as `str.format` templates.

A message that applies to only one LMS is defined in that LMS's module.
"""

# A download
ZIP_TOO_LARGE = "{path} is larger than {gigabytes} GB. Import it in parts."
NOT_A_ZIP = "{path} is neither a directory nor a complete zip ({error}). Download it again."
TOO_MANY_FILES = "{path} holds more than {limit:,} files. Import it in parts."
EXPANDS_TOO_FAR = (
    "{path} unpacks to more than {gigabytes:.3g} GB, the limit for a download of its size. "
    "Import it in parts."
)
ONE_NUMBER_TWO_NAMES = (
    "The download gives the number {number} to both {one!r} and {other!r}. "
    "Give --roster, or rename the files of one of them."
)
NOT_AN_ID = (
    "{name!r} looks like an LMS's file name in an unknown format, and would permanently become a "
    "student id. Rename each file or directory to its student's id."
)
NO_GRADESCOPE_INDEX = (
    "{name!r} is from Gradescope, but submission_metadata.yml, which lists the submitters, is "
    "missing. Import the whole export."
)
UNRECOGNIZED_DOWNLOAD = (
    "{path} is not a {titles} or {last_title} download, nor a directory of <student>.ipynb. "
    "It holds {files}."
)
BAD_LOCALE = "This locale cannot write the name {name!r}. Set PYTHONUTF8=1 and try again."

# A roster
NO_STUDENTS = "{path} lists no students."
NO_ID_COLUMN = "{path} has names but no ids. Add a column headed id or email."
NAME_WITHOUT_ID = "Line {line} of {path} has a name but no id. Give it one."
ONE_ID_TWO_NAMES = (
    "Lines {first_line} and {line} of {path} give one id, {id!r}, to two names. "
    "Correct one of them."
)
ROUNDED_ID = (
    "Line {line} of {path} has the id {id}: a spreadsheet has rounded it. "
    "Download the sheet again, or save that column as text."
)
FORMULA_ERROR = (
    "Line {line} of {path} has {cell} in place of a formula's result. "
    "Open the file in a spreadsheet, correct or recalculate the formula, and save it."
)
TWO_GROUPS = "The roster has {student} in both {one!r} and {other!r}. Keep one of the rows."
NO_GROUP_COLUMN = "{path} has no column {title!r} for --groups. Its columns are: {headings}."

# Filling in a sheet
OPTIONS_NEED_SHEET = "--column and --scale are for an LMS's sheet, given as --roster."
WORKBOOK_NEEDS_OUTPUT = (
    "{path} is a workbook. Add --output FILE.xlsx to fill it in, or --output FILE.csv for upload."
)
NOTHING_TO_SCALE_TO = "--scale needs the points possible, which {title!r} does not give."
AMBIGUOUS_MAXIMUM = (
    "{column.title!r} is out of {column.maximum}, in which the point may separate decimals or "
    "thousands. For --scale, write the points possible without three digits after a point."
)
OTHER_MAXIMUM = (
    "{title!r} is out of {maximum:g} in the LMS, but the assignment has {points:g} points. "
    "Add --scale to convert the totals, or --no-scale to post them as they are."
)
SHEET_OF_ONE_ASSIGNMENT = "{path} is the sheet of one assignment. Name it: export ASSIGNMENT."
NO_SUBMISSIONS = "There are no submissions. Run `autograder import` or `nbgrader collect`."
COLUMN_NEEDS_ASSIGNMENT = (
    "With no assignment, --column takes ASSIGNMENT=TITLE, once for each; not {value!r}."
)
ONE_COLUMN_ONLY = "One assignment has one column. Give --column once."
FEEDBACK_NEEDS_ASSIGNMENT = "An LMS takes feedback for one assignment at a time. Name it."
GROUPS_NOT_IMPORTED = (
    "The groups of {assignment} were imported as students, so their members are not known. "
    "Run `autograder import {assignment} --roster {path}` first."
)
NOBODY_LISTED = (
    "{path} has no row for anyone who submitted {assignment}. Download the sheet of this course "
    "and assignment, with the students' names and ids."
)
WRONG_SHEET = (
    "--format {format_name} fills in the grade sheet that {lms} exports. {detail}"
    "Download it, with this assignment's column, and give it as --roster."
)
SHEET_OF_OTHER_LMS = "{path} is from {lms}. "
SHEET_OF_NO_LMS = "{path} is not one. "
NO_COLUMN = "{path} has no column for the points of {name!r}. {advice}"
SEVERAL_COLUMNS = "{path} has several columns for the points of {name!r}. {advice}"
CHOOSE_COLUMN = "Choose one with --column: {headings}."
CREATE_COLUMN = "Create the assignment in the LMS, and export the sheet again."
NO_TERM_COLUMNS = (
    "{path} has no unique column for any of {assignments}. Name each with "
    "--column ASSIGNMENT=TITLE. Its columns are: {headings}."
)

# Stored files
LATER_FORMAT = "A later release of the kit wrote {path}. Upgrade the kit."
CORRUPT_FILE = "{path} is corrupt ({error!r}). Restore it from a backup."

# The summary of an import
#: By the name of a `SkipReason` or an `EntryRejection`.
SKIP_REASONS = {
    "IGNORED": "left by an operating system or by Jupyter",
    "PATH_TRAVERSAL": "the path leads out of the download",
    "LINK_OR_DEVICE": "a link or a device, which is not followed",
    "UNSUPPORTED_COMPRESSION": "unsupported compression; unpack the zip and import the directory",
    "NAME_TOO_LONG": "the name is too long",
    "LMS_METADATA": "the LMS's own receipt or index",
    "EARLIER_ATTEMPT": "from an earlier attempt",
    "OLDER_FILES": "older than the imported files; add --force to replace those",
    "NOT_NAMED_BY_LMS": "not named as {lms} names a submission",
    "NOT_NAMED_FOR_STUDENT": "not named for a student",
    "AMBIGUOUS_OWNER": "the submitter is ambiguous",
    "TARGET_IS_LINK": "{target} is a link, which is not followed",
    "ORDER_UNKNOWN": "the attempts' dates cannot be read, so the latest is not known",
    "TOO_LARGE": "the attempt is larger than {max_megabytes} MB",
    "TOO_MANY_FILES": "the attempt has more than {max_file_count} files",
    "INVALID_FILE_NAME": "a name in this attempt is not a valid file name",
    "ENCRYPTED": "a file of this attempt cannot be read: it has a password",
    "CORRUPT": "a file of this attempt cannot be read: it is damaged or locked",
    "NOT_DOWNLOADED": "the download failed; pull again",
}
SKIPPED_FILES = "Skipped ({reason}):"
NOT_IMPORTED = "Not imported: {reason}.\n"
MATCHED_BY_NAME = "Matched by name: {students}."
KEPT_LATER = "{student}: a later attempt was imported before, and is kept."
REPLACED = "{student}: replaced; the previous attempt is saved in {backup}."
COMBINED = "{student}: combined the files of several attempts; the submission time is {time}."
TOOK_LATEST = "{student}: took the latest of {count} attempts, {time}."
NO_TIMEZONE = "The LMS's times will count once c.Deadlines.timezone is set."
LATE_WITHOUT_TIME = "{count} marked late by the LMS, with no time; `export` names them."
TIME_UNKNOWN = "No time of submission is known for {count}. {advice}"
GROUP_SIZES = "Groups: {count}, of {sizes} students. Each is graded and marked once."
GROUP_ALIAS = "{student} is not a student but the group {group!r}, and now counts for its members."
UNUSED_GROUP_COLUMN = (
    "Everyone is graded alone. If the column {heading!r} says who submits together, "
    "import again with --groups {quoted_heading}."
)
WITH_EXTENSION = "Extensions granted in the LMS count for: {students}."
WITH_DRAFT = "Drafts that were never submitted, and will be graded: {students}."
WITHOUT_SUBMISSION = "Nothing from {count} on the roster: {students}."
AMBIGUOUS_PERSON = (
    "{name} ({key}) could be {candidates}, or someone else, and was skipped. {advice}"
)
DUPLICATE_NAME_ADVICE = "Import again with a --roster that has the columns id and lms_user_id."
NOT_ON_ROSTER = "Imported, but not on the roster: {students}."
ROSTER_IMPORTED = "The roster is in the gradebook."
IMPORT_TOTALS = "{source}: {counts}. Next: autograder grade {assignment}"

# The summary of an export
#: By the name of a `PostingStatus` that needs no review.
POSTING_NOTES = {
    "EXCUSED": "{student} is already excused in the sheet.",
    "POSTED_EXCUSED": "{student} is excused, and the sheet now says so.",
    "TO_EXCUSE": "{student} is excused, which the sheet cannot say. Do that in the LMS.",
    "POSTED_LATE": "{student} is marked late by the LMS; no penalty is deducted.",
}
#: By the name of a `PostingStatus` that needs review.
UNPOSTED_REASONS = {
    "NO_SCORE": "{status}",
    "UNMARKED": "no mark yet for {questions}.",
    "RESUBMITTED": "the sheet shows a later submission. Import a new download, and grade again.",
    "AMBIGUOUS_NAME": "several rows have this name; the total is {total}.",
    "NO_ROW": "not in the sheet; the total is {total}.",
    "NOT_ASSIGNED": (
        "the sheet says N/A, so the LMS has not assigned this to them; the total is {total}."
    ),
    "LOCKED": (
        "the grade is locked or overridden, so the LMS would skip the row; the total is {total}."
    ),
    "ABOVE_MAXIMUM": "the LMS would skip a grade above its maximum; the total is {total}.",
}
UNPOSTED = "Left out {student}: {reason}"
POSTED_DRAFT = "{student}'s grade is for a draft that was never submitted."
OVERWRITTEN = "{count} of the grades replace a different one in the sheet."
CELLS_UNCHANGED = "{count} submitted nothing; their cells are unchanged."
COLUMN_FILLED = "Filled in {count} in the column {heading!r}."
UNMARKED_ADVICE = "Mark the written answers, or add --auto-only to post the automatic part."
WITHOUT_COLUMN = "Left out {name}: no unique column matches it. Add --column '{name}=TITLE'."
DOUBLE_PENALTY = (
    "A late penalty is already deducted for {students}. If the course has a late policy in {lms} "
    "too, they would be penalised twice: keep one of the two."
)
WORKBOOK_ADVICE = "To upload the grades to {lms}, export them with --output FILE.csv."
FEEDBACK_ZIPPED = "Zipped the feedback of {count} in {path}."
FEEDBACK_UNADDRESSED = (
    "The zip has no file name by which an LMS reaches {students}. "
    "Their pages are in directories named for their ids; attach those one by one."
)
