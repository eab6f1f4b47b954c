"""The message templates, which `formatting` fills in. No code parses a formatted message.

Each is a `str.format` template over the parameters of its diagnostic. `formatting` defines extra
format specs, such as `:list`. Backticks mark code.
"""

from autograder.model.diagnostics import (
    DiagnosticCode,
    FailureReason,
    MissingDependencyKind,
    RepairKind,
    SubmissionCode,
    ValueCategory,
)

SUBMISSION_MESSAGES = {
    SubmissionCode.DIRECTORY_IS_SYMLINK: (
        "The submission's directory is a link, which is not followed."
    ),
    SubmissionCode.FILE_UNREADABLE: "A file cannot be read: {error}.",
    SubmissionCode.BAD_TIMESTAMP: "timestamp.txt does not hold a date and time that is certain.",
    SubmissionCode.TOO_LARGE: "The submission is larger than {limit} MB once unpacked.",
    SubmissionCode.TOO_MANY_FILES: "The submission holds more than {limit} files.",
    SubmissionCode.TOO_MANY_NOTEBOOKS: "The submission holds more than {limit} notebooks.",
    SubmissionCode.ZIPS_TOO_DEEP: "Zips are nested more than {limit} deep.",
    SubmissionCode.NO_FILE: "No file was submitted.",
    SubmissionCode.NO_NOTEBOOK: "No notebook was submitted, only: {files:list}{more:more}.",
    SubmissionCode.SEVERAL_COPIES: "There are different worked copies: {files:list}{more:more}.",
    SubmissionCode.CHOOSE_COPY: "Ask which one counts, and remove the others.",
    SubmissionCode.GRADER_FAILED: "The grader failed ({error} in {function}).",
    SubmissionCode.KILLED: (
        "The kernel was killed twice, as when the machine runs out of memory. Run `grade` again."
    ),
    SubmissionCode.UNRELATED_NOTEBOOK: "{file} is not a notebook of this assignment.",
    SubmissionCode.EMPTY_FILE: "{file} is empty.",
    SubmissionCode.PDF_FILE: "{file} is a PDF file, not a notebook.",
    SubmissionCode.WEB_PAGE: "{file} is a web page, not a notebook.",
    SubmissionCode.ZIP_FILE: "{file} is a zip or Office file, not a notebook.",
    SubmissionCode.NOT_UNICODE: "{file} is not Unicode text.",
    SubmissionCode.INVALID_JSON: "{file} is cut short or has broken JSON.",
    SubmissionCode.NOT_PYTHON: "{file} is not Python source code.",
    SubmissionCode.NOT_A_NOTEBOOK: "{file} is not a notebook.",
    SubmissionCode.OLD_NBFORMAT: "{file} is in a format older than nbformat 4.",
    SubmissionCode.NO_CELLS: "{file} has no cells.",
    SubmissionCode.CELL_WITHOUT_TEXT: "{file} has a cell without any text field.",
    SubmissionCode.NOTEBOOK_TOO_LARGE: "{file} is larger than {limit} MB.",
    SubmissionCode.NESTED_TOO_DEEP: "{file} is nested more than {limit} deep.",
    SubmissionCode.TOO_MANY_VALUES: "{file} holds more than {limit:,} values.",
    SubmissionCode.TOO_MANY_CELLS: "{file} has more than {limit} cells.",
    SubmissionCode.TOO_MUCH_TEXT: "{file} has more than {limit:,} characters in its cells.",
    SubmissionCode.UNEXPECTED_PATH: "The notebook was found as {file}.",
    SubmissionCode.REPAIRED: "{repair:repair}{cells:cells}.",
    SubmissionCode.LINE_SKIPPED: "`{line}` was skipped.",
    SubmissionCode.INPUT_ANSWERED: "`input()` was given an empty string.",
    SubmissionCode.NOT_SUBMITTED: "This notebook was not submitted.",
    SubmissionCode.FILE_NOT_SUBMITTED: "{file} was not submitted, so the released file was used.",
    SubmissionCode.MODULE_FOUND_AS: "{file} was found as {found}.",
    SubmissionCode.MODULE_SYNTAX_ERROR: (
        "{file} has a syntax error on line {line}. The rest of the file was graded."
    ),
    SubmissionCode.DEFINITIONS_RESTORED: (
        "Missing definitions in {file} were restored from the released file: {names:list}."
    ),
    SubmissionCode.BLANK: "Blank: no answer was changed.",
    SubmissionCode.LEGACY_MESSAGE: "{text}",
    SubmissionCode.LEGACY_FAILURE: "{text}",
    SubmissionCode.NOT_GRADED: "Not graded yet. Run `autograder grade {assignment}`.",
    SubmissionCode.ASSIGNMENT_CHANGED: (
        "The assignment has changed since this was graded, or its data, limits or seed have. "
        "Run `autograder grade {assignment}`."
    ),
    SubmissionCode.SUBMISSION_CHANGED: (
        "The submission has changed since it was graded. Run `autograder grade {assignment}`."
    ),
    SubmissionCode.SUBMISSION_REMOVED: (
        "The gradebook has an entry, but there is no submission to grade."
    ),
    SubmissionCode.LIMIT_EXCEEDED: "{questions:list}:",
    SubmissionCode.ANSWER_CHANGED: "The answer to {question} has changed since it was marked.",
    SubmissionCode.COMMENT_OUTDATED: (
        "The answer to {question} has changed since it was commented on."
    ),
    SubmissionCode.MANUAL_GRADE_TOO_HIGH: (
        "The manual mark for {question} is above its {points:g} points."
    ),
    SubmissionCode.NEEDS_MANUAL_GRADE: "{question} needs a manual score.",
    SubmissionCode.MANUALLY_GRADED: "Every question was marked manually.",
    SubmissionCode.LATE: "Late by {by:duration} (due {due:time}); {penalty:g} taken off.",
    SubmissionCode.LATE_WITHOUT_PENALTY: (
        "Late by {by:duration} (due {due:time}); nothing is taken off."
    ),
    SubmissionCode.LATE_PERCENTAGE_PENDING: (
        "Late by {by:duration} (due {due:time}); {percent:g}% of the score will be taken off."
    ),
    SubmissionCode.LATE_PENALTY_PENDING: (
        "Late by {by:duration} (due {due:time}); the late penalty will be applied to the score."
    ),
    SubmissionCode.LMS_LATE_NO_DUE_DATE: (
        "The LMS marks this as late; no due date is set, so nothing is taken off."
    ),
    SubmissionCode.LMS_LATE_NO_TIME: (
        "The LMS marks this as late; it gave no time, so nothing is taken off."
    ),
    SubmissionCode.TIME_UNKNOWN: "The time of submission is not known, so lateness is not counted.",
    SubmissionCode.LATE_BUT_NOT_IN_LMS: (
        "Late by {by:duration} (due {due:time}), but on time in the LMS. Correct the due date or "
        "give an extension; or set c.Deadlines.overrule_lms = True to count it as late."
    ),
    SubmissionCode.PAST_CUTOFF: "It came after the cut-off, {cutoff:time}, so it earns nothing.",
    SubmissionCode.SLIP_DAYS_SPENT: "Slip days used: {days}, which leaves {left}.",
    SubmissionCode.EXCUSED: "Excused: this assignment does not count.",
    SubmissionCode.LMS_DRAFT: "The LMS has this as a draft that was never submitted.",
    SubmissionCode.IN_GROUP: "Group work ({name}): {members:list}.",
    SubmissionCode.GROUP_SUBMISSION_CHOSEN: (
        "The latest notebook counts, which {student} submitted, and not the files of {others:list}."
    ),
    SubmissionCode.GROUP_SUBMISSION_AMBIGUOUS: (
        "{students:list} submitted different answers, and no time shows which is the latest. "
        "Ask which counts, and remove the others' directories from submitted/."
    ),
    SubmissionCode.VARIANT_ID_BLANK: "The `student_id` cell has no id. That costs nothing.",
    SubmissionCode.VARIANT_ID_CHANGED: (
        "The saved outputs show the numbers of “{earlier}”, so the id was changed after work "
        "began. The notebook was graded on the numbers that pass the most checks. If its answers "
        "are for both ids, correct the other scores."
    ),
    SubmissionCode.VARIANT_ID_DIFFERS: (
        "The notebook has the id “{typed}” in place of “{expected}”. A typing error costs nothing."
    ),
    SubmissionCode.VARIANT_OUTDATED: (
        "The notebook holds other numbers than the current release, so its answers may be right "
        "for those. It comes from another release, or from the published solution."
    ),
    SubmissionCode.VARIANT_ID_OF_CLASSMATE: (
        "The notebook has the id “{typed}”, which gives the numbers of {students:list}."
    ),
    SubmissionCode.VARIANT_ID_OF_SOLUTION: (
        "The notebook has the published solution's id. It was graded on the student's own numbers."
    ),
    SubmissionCode.VARIANT_ID_SHARED: (
        "The notebook has the id “{typed}”, and so has that of {students:list}{more:more}."
    ),
    SubmissionCode.VARIANT_NOT_MAKEUP: (
        "The notebook was not done on the numbers of “{expected}”, the id of the student's make-up."
    ),
    SubmissionCode.VARIANT_ID_ACCEPTED: "The id “{typed}” was accepted by a marker.",
    SubmissionCode.MATCHES_CLASSMATE_VARIANT: (
        "Worth a look: has wrong answers that are right for the numbers of "
        "{students:list}{more:more}. See the class report."
    ),
    SubmissionCode.MATCHES_MISTYPED_VARIANT: (
        "Check the scores: has wrong answers that are right for the id “{typed}”, which the "
        "student may have typed and then corrected. To use those numbers, put that id in their "
        "notebook in submitted/, and grade again."
    ),
    SubmissionCode.MATCHES_SOLUTION_VARIANT: (
        "Worth a look: has wrong answers that are right for the numbers of the published "
        "solution. See the class report."
    ),
    SubmissionCode.SIMILAR_TO_CLASSMATE: (
        "Worth a look: has unusual work in common with {students:list}{more:more}. "
        "See the class report."
    ),
    SubmissionCode.SIMILAR_TO_SOLUTION: (
        "Worth a look: has unusual work in common with the solution. See the class report."
    ),
    SubmissionCode.SIMILAR_TO_PAST_SUBMISSION: (
        "Worth a look: has unusual work in common with {files:list}{more:more}, of an earlier "
        "term. See the class report."
    ),
    SubmissionCode.SOLUTION_FAILS: "{cell:cell}:",
    SubmissionCode.SOLUTION_CELL_RAISED: "{cell:cell}: {error}: {message}",
}

REPAIR_MESSAGES = {
    RepairKind.RELABELLED: (
        "The cells' grading labels were missing or changed, so they were matched by content"
    ),
    RepairKind.RESTORED: "Missing cells were put back",
    RepairKind.RESET: "Read-only cells had been changed, and the instructor's were used",
    RepairKind.ADDITIONS_KEPT: "Code added to a read-only cell was kept",
    RepairKind.DUPLICATES_DROPPED: "Extra copies were left out",
    RepairKind.PARTS_ORDERED: "Answers in several cells were taken in order",
    RepairKind.CELL_TYPE_CHANGED: "Cells of the wrong type were changed back",
    RepairKind.REORDERED: "Cells were moved back to their place",
    RepairKind.ANSWER_RELOCATED: "Answers were found outside their cell",
    RepairKind.HELPER_HOISTED: "Helper code was moved above the answer that needs it",
}

#: Messages and fragments that belong to no diagnostic code, for `format_message`.
MESSAGES = {
    # These six are stored as text in results, so a change to one shows only after regrading.
    "unchanged_inputs": "inputs left unchanged",
    "unnamed_argument": "argument {number}",
    "one_shape": "shape {shape}",
    "several_shapes": "shapes {shapes:list} and {last}",
    "no_shape": "none",
    "remote_object": "<a {class_name} object>",
    "sandboxed": "Student code runs in a sandbox: {sandbox_name}.",
    "unsandboxed": "Notebooks run without a sandbox, with your own permissions.",
    "missing_dependency": (
        "{diagnostic} Submissions in review for that: {count}. "
        "Provide it and run `grade` again, or grade those questions manually."
    ),
    "single_number": "a single number",
    "array": "a {dimensions}-dimensional array",
    "and_more": " and {count} more",
    "numbered_cell": "cell {number}",
    "due": "Due {due:time}",
    "due_overridden": "(changed in the gradebook; the settings say {due:time})",
    "grace": "{grace:duration} of grace",
    "daily_cost": "{percent:g}% off for each day begun",
    "cutoff": "Work earns nothing after {cutoff:time}.",
    "slip_days": "Slip days for the term: {days}.",
    "max_slip_days": "This assignment takes at most {days}.",
    "not_final": "The total is not final: no mark yet for {columns}.",
    "graders_notes": "**Grader's notes.** {notes}",
    "earned": "{earned:g} of {points:g} points.",
    "undecided": "Undecided.",
    "part_passed": "✓ {name}: {earned:.3g} of {points:.3g}",
    "part_failed": "✗ {name}: {earned:.3g} of {points:.3g}",
    "part_skipped": "– {name}: {earned:.3g} of {points:.3g}, until typical input is right",
    "unnamed_part": "other checks",
    "example": "The student's example for {part}",
    "tried": "Tried:\n{text}",
    "expected": "Expected: {text}",
    "got": "Got:      {text}",
    "error_line": "Line:     {text}",
    "staff_only": "Staff only",
    "not_graded": (
        "# Not graded: this submission needs review\n\n"
        "**It is not a blank.** The cells below are the released notebook, and are here only to "
        "hold scores. The student's files are in their directory in submitted/."
    ),
    "answer_not_read": "The student's answer could not be read. See the top of this page.",
    "solution": "**Staff only: solution**",
    "marking_scheme": "**Marking scheme**",
    "output_withheld": (
        "(Your notebook held no output here. "
        "The grader's is not shown, as it follows a hidden test.)"
    ),
}


DIAGNOSTIC_MESSAGES = {
    DiagnosticCode.UNANSWERED: "No answer was given.",
    DiagnosticCode.NOT_IMPLEMENTED: "This answer, or one that it calls, is still to do.",
    DiagnosticCode.NOT_DEFINED: "`{name}` is not defined.",
    DiagnosticCode.ANSWER_RAISED: "The answer's cell stopped with `{error}`.",
    DiagnosticCode.ANSWER_RAISED_CUSTOM_ERROR: "The answer's cell stopped with an exception.",
    DiagnosticCode.KERNEL_FAILURE: "{fault:kernel_failure}",
    DiagnosticCode.REVIEW_MISSING_DEPENDENCY: (
        "The code needs something that the grading machine lacks."
    ),
    DiagnosticCode.REVIEW_SOLUTION_FAILS: (
        "The solution fails this test too, so its result does not count."
    ),
    DiagnosticCode.TEST_RAISED: "A test failed with `{error}`.",
    DiagnosticCode.TEST_FAILED: "A test failed.",
    DiagnosticCode.TEST_FALSE: "A test came out false.",
    DiagnosticCode.TEST_PARTLY_PASSED: "Some tests failed.",
    DiagnosticCode.TEST_WARNED: (
        "The test raised no error but wrote to stderr, which may be only a warning."
    ),
    DiagnosticCode.TEST_RETURNED_NAN: "The test ended with NaN, which is no score.",
    DiagnosticCode.TEST_OUT_OF_RANGE: (
        "The test ended with a number outside 0 to {points:g}, which is no score."
    ),
    DiagnosticCode.NOT_REACHED: "The notebook as a whole ran out of time before this test.",
    DiagnosticCode.CALL_RAISED: "`{name}` raised {error} on a hidden case.",
    DiagnosticCode.CALL_RAISED_CUSTOM_ERROR: "`{name}` raised an exception on a hidden case.",
    DiagnosticCode.CANNOT_BE_USED: (
        "The answer cannot be used as the exercise describes. Check what each part of it returns."
    ),
    DiagnosticCode.HIDDEN_ASSERT_FAILED: "A hidden test failed.",
    DiagnosticCode.CHECK_ERROR: "The hidden check could not judge this answer.",
    DiagnosticCode.CANNOT_SUBSTITUTE: (
        "This answer depends on your {names:code}, and could not be tested with our version."
    ),
    DiagnosticCode.RESULT_NOT_USABLE: (
        "The check could not use the result, which is {parts:parts}. Compare the order and the "
        "shapes of what you return with the exercise."
    ),
    DiagnosticCode.CARRIED_FORWARD: (
        "Right, given the mistake in an earlier answer, which costs you only once."
    ),
    DiagnosticCode.HELPERS_REPLACED: (
        "This was tested with our {names:code} in place of yours, so that a mistake there is not "
        "charged here."
    ),
    DiagnosticCode.WITHDRAWN_WITH_FULL_POINTS: (
        "This question was withdrawn, and everyone gets its full marks."
    ),
    DiagnosticCode.WITHDRAWN_AND_DROPPED: (
        "This question was withdrawn, and counts towards neither the score nor the maximum."
    ),
    DiagnosticCode.ROUNDED: "The result is rounded. That costs nothing, but round only to print.",
    DiagnosticCode.MUTATES_INPUT: "The call changes `{name}`, which belongs to the caller.",
    DiagnosticCode.CHECK_SKIPPED: "This part counts once the answer is right on typical input.",
    DiagnosticCode.ANSWER_OF_WRONG_TYPE: (
        "The answer is {got:category}, where {expected:category} is expected."
    ),
    DiagnosticCode.RESULT_OF_WRONG_TYPE: (
        "The result is {got:category}, where {expected:category} is expected."
    ),
    DiagnosticCode.RESULT_IS_NONE: (
        "The result is None, where {expected:category} is expected. Is a `return` missing?"
    ),
    DiagnosticCode.WRONG_KEYS: "The dict does not have the keys that the exercise asks for.",
    DiagnosticCode.WRONG_COLUMNS: "The frame does not have the columns that the exercise asks for.",
    DiagnosticCode.WRONG_ROWS: "The rows do not have the labels that the exercise asks for.",
    DiagnosticCode.WRONG_SYMBOLS: "The formula holds a symbol that the exercise does not give.",
    DiagnosticCode.WRONG_FORMULA: "The formula is not equal to the right one.",
    DiagnosticCode.WRONG_LENGTH: "The result has the wrong number of entries.",
    DiagnosticCode.WRONG_DIMENSIONS: (
        "The result is {got:dimensions}, where {expected:dimensions} is expected."
    ),
    DiagnosticCode.TRANSPOSED: "The result has its rows and columns swapped.",
    DiagnosticCode.WRONG_SHAPE: (
        "The result has the right number of dimensions but the wrong shape."
    ),
    DiagnosticCode.NOT_FINITE: "The result holds NaN or infinity.",
    DiagnosticCode.WRONG_ON_EVERY_CASE: "The result has the right form but wrong values.",
    DiagnosticCode.WRONG_ON_SOME_CASES: (
        "The result has the right form but wrong values on some hidden cases, though not on all."
    ),
    DiagnosticCode.WRONG_VALUE: "The value is not right.",
    DiagnosticCode.OPTIONS_NOT_TEXT: (
        "The answer is {got:category}, where options are expected as text."
    ),
    DiagnosticCode.NOT_AN_OPTION: "The answer names something that is not one of the options.",
    DiagnosticCode.OPTION_MISSING: "Something is left out.",
    DiagnosticCode.WRONG_ORDER: (
        "The rows or the columns are not in the order that the exercise asks for."
    ),
    DiagnosticCode.WRONG_FRAME_LIBRARY: "The exercise asks for a result from {expected}.",
    DiagnosticCode.SCORE_MEASURED: (
        "Measured {name}: {value:.4g}. Points start at {zero_at:g} and are full at {full_at:g}."
    ),
    DiagnosticCode.COLUMNS_MISSING: "Missing columns: {labels:list}{more:more}.",
    DiagnosticCode.COLUMNS_UNEXPECTED: "Unexpected columns: {labels:list}{more:more}.",
    DiagnosticCode.COLUMNS_WRONG: "Columns with wrong values: {labels:list}{more:more}.",
    DiagnosticCode.ROWS_MISSING: "Missing rows: {labels:list}{more:more}.",
    DiagnosticCode.ROWS_UNEXPECTED: "Unexpected rows: {labels:list}{more:more}.",
    DiagnosticCode.ROWS_WRONG: "Rows with wrong values: {labels:list}{more:more}.",
    DiagnosticCode.WRONG_SIGN: "Each value has the wrong sign.",
    DiagnosticCode.OFF_BY_FACTOR: "Each value is {factor:.4g} times the right one.",
    DiagnosticCode.OFF_BY_OFFSET: "Each value is off by {offset:+.4g}.",
    DiagnosticCode.TOO_FEW_DECIMALS: "The values are rounded too far. Keep at least four decimals.",
    DiagnosticCode.SQUARED: "Each value is the square of the right one.",
    DiagnosticCode.SQUARE_ROOTED: "Each value is the square root of the right one.",
    DiagnosticCode.CONSTANT_RESULT: "The result was the same on every input that we tried.",
    DiagnosticCode.ONLY_SHAPE_DIFFERS: "The values are right, but not the shape.",
    DiagnosticCode.ONLY_ORDER_DIFFERS: "The values are right, but not their order.",
    DiagnosticCode.SOME_COLUMNS_CORRECT: (
        "Counting from 0, only these columns are right: {right:list}."
    ),
    DiagnosticCode.SOME_ENTRIES_CORRECT: (
        "Counting from 0, only these entries are right: {right:list}."
    ),
    DiagnosticCode.ARGUMENT_AFTER_CALL: "This is `{name}` after the call.",
    DiagnosticCode.EXPECTED_NOT_UNIQUE: "Expected is one of many right results.",
    DiagnosticCode.RESULT_SHAPES: "Your result has {got}.",
    DiagnosticCode.EXPECTED_SHAPES: "The expected result has {expected}.",
    DiagnosticCode.EXAMPLE_USES_REFERENCE_HELPERS: (
        "Got was printed with our {names:code} in place of yours. Your notebook may print "
        "something else until yours is right."
    ),
    DiagnosticCode.EXAMPLE_POSTPROCESSED: (
        "The check processes these results before it compares them, so a right answer may print "
        "something other than Expected."
    ),
    DiagnosticCode.EXAMPLE_VARIES: (
        "Your code printed something else when it was run again: it draws random numbers, or keeps "
        "state between calls."
    ),
    DiagnosticCode.EXAMPLE_NOT_RUNNABLE: (
        "`...` stands for an argument that cannot be shown, so this code cannot be run as it is."
    ),
    DiagnosticCode.EXAMPLE_TIMED_OUT: (
        "Your code had not finished on this input after {seconds:g} s."
    ),
    DiagnosticCode.USES_LOOP: (
        "`{name}` loops, with `{construct}`, and this exercise allows no loop."
    ),
    DiagnosticCode.USES_FORBIDDEN: "`{name}` uses `{what}`, which this exercise does not allow.",
    DiagnosticCode.USES_DYNAMIC_CODE: (
        "`{name}` uses `{what}`, so this exercise's rules cannot be checked on it."
    ),
    DiagnosticCode.KNOWN_MISTAKE: "{text}",
    DiagnosticCode.CUSTOM_RULE: "{text}",
    DiagnosticCode.HELPER_PROXY_TOO_SLOW: (
        "A limit was exceeded after many calls to the reference's helper, which are slow."
    ),
    DiagnosticCode.HELPER_PROXY_UNSUPPORTED: (
        "The answer uses a function or class of the grader's in a way that its proxy does not "
        "support: in another process, with other parameters, or through a private attribute."
    ),
    DiagnosticCode.CASE_DIFFERS: "Case {case}: got {got}, expected {expected}.",
    DiagnosticCode.SHAPE_DIFFERS: "Shape {got}, expected {expected}.",
    DiagnosticCode.VALUE_DIFFERS: "Got {got}, expected {expected}.",
    DiagnosticCode.VALUE_GIVEN: "Got {got}.",
    DiagnosticCode.MISSING_DEPENDENCY: "{kind:dependency} `{name}`.",
    DiagnosticCode.VERBATIM_TEXT: "{text}",
}

VALUE_CATEGORY_NAMES = {
    ValueCategory.NONE: "None",
    ValueCategory.TEXT: "text",
    ValueCategory.DICT: "a dict",
    ValueCategory.SET: "a set",
    ValueCategory.LIST: "a list",
    ValueCategory.TUPLE: "a tuple",
    ValueCategory.SEQUENCE: "a sequence",
    ValueCategory.ARRAY: "an array",
    ValueCategory.NUMERIC_ARRAY: "a rectangular array of numbers",
    ValueCategory.BOOLEAN: "a truth value",
    ValueCategory.NUMBER: "a number",
    ValueCategory.FUNCTION: "a function",
    ValueCategory.FRAME: "a data frame",
    ValueCategory.SERIES: "a series",
    ValueCategory.FORMULA: "a sympy expression",
    ValueCategory.OTHER: "an object that is not plain data",
}

KERNEL_FAILURE_MESSAGES = {
    FailureReason.CRASHED: "The kernel crashed or exited.",
    FailureReason.OUT_OF_MEMORY: "The code used more memory than is allowed.",
    FailureReason.OUT_OF_DISK: "The code filled the disk space that is allowed.",
    FailureReason.TOO_MANY_PROCESSES: "The code started more processes than are allowed.",
    FailureReason.TIMEOUT: "The code ran out of time.",
    FailureReason.TOO_MANY_CALLS: (
        "The check and the code called each other more often than is allowed."
    ),
    FailureReason.UNRESPONSIVE: "The kernel could no longer answer the grader.",
    FailureReason.BAD_MESSAGE: "The kernel sent a message that could not be read.",
    FailureReason.RESULT_TOO_LARGE: "The result is far larger than expected.",
    FailureReason.RESULT_UNREADABLE: "The result could not be read as plain data.",
}

MISSING_DEPENDENCY_MESSAGES = {
    MissingDependencyKind.MODULE: "The grading machine lacks the module",
    MissingDependencyKind.PERMISSION: "The sandbox on this machine does not allow this use of",
}
