"""Structured diagnostics: why an answer earned its score, and what is notable about a submission.

A diagnostic is a code with parameters. Only `reporting/messages/` turns one into English. The enum
values and the parameter names in this module are stored in gradebooks, so they must not change.
"""

from dataclasses import dataclass, field
from enum import StrEnum

from autograder.model.types import DiagnosticParams


class FailureReason(StrEnum):
    """Why a student's kernel failed."""

    CRASHED = "crashed"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_DISK = "out_of_disk"
    TOO_MANY_PROCESSES = "too_many_processes"
    TIMEOUT = "out_of_time"
    TOO_MANY_CALLS = "too_many_calls"
    UNRESPONSIVE = "silent"
    BAD_MESSAGE = "bad_message"
    RESULT_TOO_LARGE = "result_too_large"
    RESULT_UNREADABLE = "result_unreadable"


class MissingDependencyKind(StrEnum):
    """What kind of resource the grading machine lacks."""

    MODULE = "module"
    #: Permission to write to a temporary directory or to use a socket, which some sandboxes cannot
    #: grant.
    PERMISSION = "permission"


@dataclass(frozen=True)
class MissingDependency:
    """A resource that a student's code needed and that the grading machine lacks."""

    kind: MissingDependencyKind
    #: Staff only: the student's code chose it, perhaps from a hidden input.
    name: str


class RepairKind(StrEnum):
    """The repairs that rebuilding a student's notebook can make."""

    RELABELLED = "relabelled"  #: a cell had lost its grade id, or had another's
    RESTORED = "restored"  #: a deleted cell was put back
    RESET = "reset"  #: a changed read-only cell was replaced by the instructor's
    ADDITIONS_KEPT = "additions_kept"  #: what had been added to a read-only cell follows it
    DUPLICATES_DROPPED = "copies_dropped"  #: a cell was there several times, and one counts
    PARTS_ORDERED = "parts_ordered"  #: an answer was in several cells, and all count
    CELL_TYPE_CHANGED = "retyped"  #: an answer was Markdown instead of code, or the reverse
    REORDERED = "moved_back"  #: a cell was out of order
    ANSWER_RELOCATED = "found_elsewhere"  #: an answer's cell was blank, and another held it
    HELPER_HOISTED = "helper_lifted"  #: an answer needed a cell from below its tests


class DiagnosticCode(StrEnum):
    """The codes of `Diagnostic`. The comment beside a code lists its parameters."""

    # The answer as a whole.
    UNANSWERED = "unanswered"
    NOT_IMPLEMENTED = "still_to_do"
    NOT_DEFINED = "not_defined"  #: name
    ANSWER_RAISED = "answer_raised"  #: error
    ANSWER_RAISED_CUSTOM_ERROR = "answer_raised_its_own"
    KERNEL_FAILURE = "kernel_lost"  #: fault, a `FailureReason`

    # A withdrawn question. These replace its diagnostics when grades are computed.
    WITHDRAWN_WITH_FULL_POINTS = "withdrawn_with_full_points"
    WITHDRAWN_AND_DROPPED = "withdrawn_and_dropped"

    # Lost points that may not be the student's fault, and need review.
    REVIEW_MISSING_DEPENDENCY = "held_for_gap"
    REVIEW_SOLUTION_FAILS = "held_for_test"

    # A test that ran in the student's kernel.
    TEST_RAISED = "test_raised"  #: error
    TEST_FAILED = "test_failed"
    TEST_FALSE = "test_false"
    TEST_PARTLY_PASSED = "test_partly_passed"
    TEST_WARNED = "test_warned"
    TEST_RETURNED_NAN = "test_gave_nan"
    TEST_OUT_OF_RANGE = "test_out_of_range"  #: points
    NOT_REACHED = "not_reached"

    # A grader-side test.
    CALL_RAISED = "call_raised"  #: name, error
    CALL_RAISED_CUSTOM_ERROR = "call_raised_its_own"  #: name
    CANNOT_BE_USED = "cannot_be_used"
    HIDDEN_ASSERT_FAILED = "hidden_assert_failed"
    CHECK_ERROR = "cannot_judge"
    CANNOT_SUBSTITUTE = "cannot_substitute"  #: names
    RESULT_NOT_USABLE = "result_not_usable"  #: parts: a `ValueCategory` or ndim for each
    CARRIED_FORWARD = "carried_forward"  #: names, of the reference functions; older records lack it
    HELPERS_REPLACED = "helpers_replaced"  #: names
    ROUNDED = "rounded"
    MUTATES_INPUT = "changes_input"  #: name
    CHECK_SKIPPED = "not_yet"

    # Comparison with the reference or the key. `got` and `expected` are each a `ValueCategory`.
    ANSWER_OF_WRONG_TYPE = "answer_of_wrong_type"  #: got, expected
    RESULT_OF_WRONG_TYPE = "result_of_wrong_type"  #: got, expected
    RESULT_IS_NONE = "result_is_none"  #: expected
    WRONG_KEYS = "wrong_keys"
    WRONG_COLUMNS = "wrong_columns"
    WRONG_ROWS = "wrong_rows"
    WRONG_SYMBOLS = "wrong_symbols"
    WRONG_FORMULA = "wrong_formula"
    WRONG_LENGTH = "wrong_length"
    WRONG_DIMENSIONS = "wrong_dimensions"  #: got, expected: numbers of dimensions
    TRANSPOSED = "transposed"
    WRONG_SHAPE = "wrong_shape"
    NOT_FINITE = "not_finite"
    WRONG_ON_EVERY_CASE = "wrong_on_every_case"
    WRONG_ON_SOME_CASES = "wrong_on_some_cases"
    WRONG_VALUE = "wrong_value"
    OPTIONS_NOT_TEXT = "options_not_text"  #: got
    NOT_AN_OPTION = "not_an_option"
    OPTION_MISSING = "option_left_out"
    WRONG_ORDER = "wrong_order"
    WRONG_FRAME_LIBRARY = "wrong_frame_library"  #: expected, the library's name
    SCORE_MEASURED = "score_measured"  #: name, value, zero_at, full_at

    # The labels by which two data frames differ. Each has `labels`, as text, and `more`.
    COLUMNS_MISSING = "columns_missing"
    COLUMNS_UNEXPECTED = "columns_unexpected"
    COLUMNS_WRONG = "columns_wrong"
    ROWS_MISSING = "rows_missing"
    ROWS_UNEXPECTED = "rows_unexpected"
    ROWS_WRONG = "rows_wrong"

    # What a counterexample shows.
    WRONG_SIGN = "wrong_sign"
    OFF_BY_FACTOR = "off_by_factor"  #: factor
    OFF_BY_OFFSET = "off_by_offset"  #: offset
    TOO_FEW_DECIMALS = "too_few_decimals"
    SQUARED = "squared"
    SQUARE_ROOTED = "rooted"
    CONSTANT_RESULT = "always_the_same"
    ONLY_SHAPE_DIFFERS = "only_the_shape"
    ONLY_ORDER_DIFFERS = "only_the_order"
    SOME_COLUMNS_CORRECT = "only_some_columns"  #: right, their indices as text
    SOME_ENTRIES_CORRECT = "only_some_entries"  #: right
    ARGUMENT_AFTER_CALL = "after_the_call"  #: name
    EXPECTED_NOT_UNIQUE = "one_of_many"
    RESULT_SHAPES = "result_shapes"  #: got, as text
    EXPECTED_SHAPES = "expected_shapes"  #: expected, as text
    EXAMPLE_USES_REFERENCE_HELPERS = "example_with_our_helpers"  #: names
    EXAMPLE_POSTPROCESSED = "example_postprocessed"
    EXAMPLE_VARIES = "example_varies"
    EXAMPLE_NOT_RUNNABLE = "example_not_runnable"
    EXAMPLE_TIMED_OUT = "example_stopped"  #: seconds

    # Rules on the source. `name` is the answer or the helper that breaks one.
    USES_LOOP = "uses_a_loop"  #: name, construct
    USES_FORBIDDEN = "uses_forbidden"  #: name, what
    USES_DYNAMIC_CODE = "hides_its_code"  #: name, what

    # Messages that the author wrote.
    KNOWN_MISTAKE = "known_mistake"  #: text; name, of the function or option, if it has one
    CUSTOM_RULE = "authors_rule"  #: text

    # Details for staff. `got` and `expected` are values here, shortened.
    CASE_DIFFERS = "case_differs"  #: case, got, expected
    SHAPE_DIFFERS = "shape_differs"  #: got, expected
    VALUE_DIFFERS = "value_differs"  #: got, expected
    VALUE_GIVEN = "value_given"  #: got
    HELPER_PROXY_TOO_SLOW = "helper_proxy_too_slow"
    HELPER_PROXY_UNSUPPORTED = "helper_proxy_unsupported"
    MISSING_DEPENDENCY = "lacks"  #: kind, a `MissingDependencyKind`; name

    #: text: a traceback, or a sentence that format 1 stored.
    VERBATIM_TEXT = "quoted"


class ValueCategory(StrEnum):
    """The type of a value, at the level of detail that a message to a student needs."""

    NONE = "none"
    TEXT = "text"
    DICT = "dict"
    SET = "set"
    LIST = "list"
    TUPLE = "tuple"
    SEQUENCE = "sequence"
    ARRAY = "array"
    NUMERIC_ARRAY = "numeric_array"
    BOOLEAN = "truth_value"
    NUMBER = "number"
    FUNCTION = "function"
    FRAME = "frame"
    SERIES = "series"
    FORMULA = "formula"
    OTHER = "other"


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One reason for a score, such as `DiagnosticCode.NOT_DEFINED` with `{"name": "total"}`."""

    code: DiagnosticCode
    params: DiagnosticParams = field(default_factory=dict, hash=False)
    #: If the answer is a dict, the keys that lead to the entry which the diagnostic concerns.
    key_path: tuple[str, ...] = ()


def make_kernel_failure_diagnostic(reason: FailureReason) -> Diagnostic:
    """Return a `KERNEL_FAILURE` diagnostic. `reason` is stored as the parameter `fault`."""
    return Diagnostic(DiagnosticCode.KERNEL_FAILURE, {"fault": reason.value})


def make_text_diagnostic(text: str) -> Diagnostic:
    """Return a diagnostic that is displayed as `text`, such as a traceback."""
    return Diagnostic(DiagnosticCode.VERBATIM_TEXT, {"text": text})


class SubmissionCode(StrEnum):
    """The codes of `SubmissionDiagnostic`. The comment beside a code lists its parameters."""

    # Why a submission cannot be graded.
    DIRECTORY_IS_SYMLINK = "folder_is_link"
    FILE_UNREADABLE = "file_unreadable"  #: error
    BAD_TIMESTAMP = "bad_timestamp"  #: and a cause, which quotes the parser
    TOO_LARGE = "too_large"  #: limit, in MB
    TOO_MANY_FILES = "too_many_files"  #: limit
    TOO_MANY_NOTEBOOKS = "too_many_notebooks"  #: limit
    ZIPS_TOO_DEEP = "zips_too_deep"  #: limit
    NO_FILE = "no_file"
    NO_NOTEBOOK = "no_notebook"  #: files; more, how many others there are
    SEVERAL_COPIES = "several_copies"  #: files; more, how many others there are
    CHOOSE_COPY = "choose_a_copy"
    GRADER_FAILED = "grader_failed"  #: error, function
    KILLED = "killed"

    # Why one file cannot be used as the notebook. Each has the parameter `file`.
    UNRELATED_NOTEBOOK = "foreign_notebook"
    EMPTY_FILE = "empty_file"
    PDF_FILE = "pdf_file"
    WEB_PAGE = "web_page"
    ZIP_FILE = "zip_file"
    NOT_UNICODE = "not_unicode"
    INVALID_JSON = "broken_json"
    NOT_A_NOTEBOOK = "not_a_notebook"
    OLD_NBFORMAT = "old_nbformat"
    NOT_PYTHON = "not_python"
    NO_CELLS = "no_cells"
    CELL_WITHOUT_TEXT = "cell_without_text"
    NOTEBOOK_TOO_LARGE = "notebook_too_large"  #: limit, in MB
    NESTED_TOO_DEEP = "nested_too_deep"  #: limit
    TOO_MANY_VALUES = "too_many_values"  #: limit
    TOO_MANY_CELLS = "too_many_cells"  #: limit
    TOO_MUCH_TEXT = "too_much_text"  #: limit

    # What grading did to a notebook, or found in it.
    UNEXPECTED_PATH = "found_as"  #: file
    REPAIRED = "repaired"  #: repair, a `RepairKind`; cells, as names or else as numbers
    LINE_SKIPPED = "line_skipped"  #: line
    INPUT_ANSWERED = "input_answered"
    NOT_SUBMITTED = "not_handed_in"
    FILE_NOT_SUBMITTED = "file_not_submitted"  #: file
    MODULE_FOUND_AS = "module_found_as"  #: file, as it was released; found
    MODULE_SYNTAX_ERROR = "module_syntax_error"  #: file, line
    DEFINITIONS_RESTORED = "definitions_restored"  #: file, names
    BLANK = "blank"
    LEGACY_MESSAGE = "earlier_note"  #: text, as format 1 stored it
    LEGACY_FAILURE = "earlier_failure"  #: the same, for a submission that the grader failed on

    # Why grades are out of date.
    NOT_GRADED = "not_graded"  #: assignment
    ASSIGNMENT_CHANGED = "assignment_changed"  #: assignment
    SUBMISSION_CHANGED = "submission_changed"  #: assignment
    SUBMISSION_REMOVED = "submission_gone"

    # Limits that cost points.
    LIMIT_EXCEEDED = "past_a_limit"  #: questions; and the cause

    # Manual grades.
    ANSWER_CHANGED = "answer_changed"  #: question
    COMMENT_OUTDATED = "comment_outdated"  #: question
    MANUAL_GRADE_TOO_HIGH = "mark_too_high"  #: question, points
    NEEDS_MANUAL_GRADE = "needs_mark"  #: question; and causes
    MANUALLY_GRADED = "marked_by_hand"

    # Lateness.
    LATE = "late"  #: by, due, penalty
    LATE_WITHOUT_PENALTY = "late_at_no_cost"  #: by, due
    # These two replace the two above while there is no score to take the penalty from.
    LATE_PERCENTAGE_PENDING = "late_percentage_pending"  #: by, due, percent
    LATE_PENALTY_PENDING = "late_penalty_pending"  #: by, due
    LMS_LATE_NO_DUE_DATE = "lms_late_no_due_date"
    LMS_LATE_NO_TIME = "lms_late_no_time"
    TIME_UNKNOWN = "time_unknown"
    LATE_BUT_NOT_IN_LMS = "late_but_not_in_lms"  #: by, due
    PAST_CUTOFF = "past_cutoff"  #: cutoff
    SLIP_DAYS_SPENT = "slip_days_spent"  #: days, left
    EXCUSED = "excused"
    LMS_DRAFT = "lms_draft"

    # Groups.
    IN_GROUP = "in_group"  #: name, members
    GROUP_SUBMISSION_CHOSEN = "group_work_chosen"  #: student, others
    GROUP_SUBMISSION_AMBIGUOUS = "group_work_unclear"  #: students

    # The id that selects a notebook's parameter sets, as grading found it.
    VARIANT_ID_BLANK = "variant_id_blank"
    VARIANT_ID_CHANGED = "variant_id_changed"  #: earlier
    VARIANT_ID_DIFFERS = "variant_id_differs"  #: typed, expected
    VARIANT_ID_OF_SOLUTION = "variant_id_of_solution"
    VARIANT_OUTDATED = "variant_outdated"
    # The same id, compared with the rest of the class when grades are computed.
    VARIANT_ID_OF_CLASSMATE = "variant_id_of_classmate"  #: typed, students
    VARIANT_ID_SHARED = "variant_id_shared"  #: typed, students; more, how many others there are
    VARIANT_NOT_MAKEUP = "variant_not_makeup"  #: expected
    VARIANT_ID_ACCEPTED = "variant_id_accepted"  #: typed

    # Similar submissions. `similarity` creates these for the table, the export and the report.
    SIMILAR_TO_CLASSMATE = "like_a_classmate"  #: students; more, how many others there are
    SIMILAR_TO_SOLUTION = "like_the_solution"
    MATCHES_CLASSMATE_VARIANT = "matches_classmate_variant"  #: students; more
    MATCHES_MISTYPED_VARIANT = "matches_mistyped_variant"  #: typed
    MATCHES_SOLUTION_VARIANT = "matches_solution_variant"
    SIMILAR_TO_PAST_SUBMISSION = "like_earlier_work"  #: files; more, how many others there are

    # Validation of the solution.
    SOLUTION_FAILS = "model_fails"  #: cell; and causes
    SOLUTION_CELL_RAISED = "model_cell_raised"  #: cell, error, message


#: These request an action from staff, or concern the grader itself. Students see all others.
_STAFF_ONLY_CODES = {
    SubmissionCode.CHOOSE_COPY,
    SubmissionCode.GRADER_FAILED,
    SubmissionCode.KILLED,
    SubmissionCode.LIMIT_EXCEEDED,
    SubmissionCode.LEGACY_FAILURE,
    SubmissionCode.NOT_GRADED,
    SubmissionCode.ASSIGNMENT_CHANGED,
    SubmissionCode.SUBMISSION_CHANGED,
    SubmissionCode.SUBMISSION_REMOVED,
    SubmissionCode.ANSWER_CHANGED,
    SubmissionCode.COMMENT_OUTDATED,
    SubmissionCode.MANUAL_GRADE_TOO_HIGH,
    SubmissionCode.NEEDS_MANUAL_GRADE,
    SubmissionCode.MANUALLY_GRADED,
    SubmissionCode.LMS_LATE_NO_DUE_DATE,
    SubmissionCode.LMS_LATE_NO_TIME,
    SubmissionCode.TIME_UNKNOWN,
    SubmissionCode.LATE_BUT_NOT_IN_LMS,
    SubmissionCode.LMS_DRAFT,
    SubmissionCode.GROUP_SUBMISSION_AMBIGUOUS,
    SubmissionCode.SIMILAR_TO_CLASSMATE,
    SubmissionCode.SIMILAR_TO_SOLUTION,
    SubmissionCode.MATCHES_CLASSMATE_VARIANT,
    SubmissionCode.MATCHES_MISTYPED_VARIANT,
    SubmissionCode.MATCHES_SOLUTION_VARIANT,
    SubmissionCode.VARIANT_ID_CHANGED,
    SubmissionCode.VARIANT_ID_OF_CLASSMATE,
    SubmissionCode.VARIANT_ID_OF_SOLUTION,
    SubmissionCode.VARIANT_ID_SHARED,
    SubmissionCode.VARIANT_NOT_MAKEUP,
    SubmissionCode.VARIANT_ID_ACCEPTED,
    SubmissionCode.SIMILAR_TO_PAST_SUBMISSION,
    SubmissionCode.SOLUTION_FAILS,
    SubmissionCode.SOLUTION_CELL_RAISED,
}


@dataclass(frozen=True, slots=True)
class SubmissionDiagnostic:
    """A finding about a whole submission, such as `EMPTY_FILE` with `{"file": "hw.ipynb"}`."""

    code: SubmissionCode
    params: DiagnosticParams = field(default_factory=dict, hash=False)
    #: The diagnostics of the test or the error that this one concerns, if any.
    causes: tuple[Diagnostic, ...] = ()
    #: Which notebook is meant, where the assignment has several.
    notebook: str = ""

    @property
    def is_for_student(self) -> bool:
        """Whether the student may see it. Staff see every diagnostic."""
        return self.code not in _STAFF_ONLY_CODES


def make_truncated_list_params(
    param_name: str, names: list[str], max_count: int
) -> DiagnosticParams:
    """Return the first `max_count` of `names` as `param_name`, and count the rest in `more`."""
    return {param_name: names[:max_count], "more": len(names[max_count:])}
