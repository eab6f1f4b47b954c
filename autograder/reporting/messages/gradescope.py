"""The messages of the Gradescope autograder, as `str.format` templates."""

# Building the zip
PACKAGE_NOT_INSTALLED = (
    "--with names {name!r}, which is not installed here. Install it first, so that Gradescope gets "
    "the same version."
)
OUTPUT_REACHES_STUDENTS = (
    "The zip contains the solutions and the seed, and files in {directory} can reach students. "
    "Choose another --output."
)
NOT_PYTHON = "{file_name} is in {language}, but the zip installs only Python."
OTHER_PYTHON = (
    "c.Autograder.python names {python}, but the zip installs only the kit's Python, so scores on "
    "Gradescope could differ. Remove the setting and run `autograder build`, or grade with "
    "`autograder grade`."
)
NO_AUTOMATIC_POINTS = "{assignment} has no test with points, so there is nothing to grade."
READABLE_TOO_LARGE = (
    "The files in c.Autograder.readable exceed {megabytes} MB, the limit for the zip. "
    "List only the directories that this assignment reads."
)

# Shown to students
VISIBLE_CHECK = "Visible check: {question}"
NEEDS_REVIEW = "NEEDS REVIEW, no score yet: {question}"
OTHER_TESTS = "The total includes {earned:g} of {points:g} for this question's other tests."
NOT_GRADED = "NOT GRADED"
ZERO_IS_PLACEHOLDER = (
    "This submission was not graded, so the score of 0 is only a placeholder. "
    "Fix the problem described here and submit again, or ask the course staff."
)
TIMED_OUT = (
    "The notebook did not finish within {minutes} minutes. Look for an infinite loop: restart your "
    "kernel and run all cells."
)

# Shown to staff, in the container's output
SOLUTION_PASSED = "The solution of {assignment} earns full points here. Sandbox: {sandbox_name}."
SOLUTION_FAILED = "The solution does not earn full points in this image.\n{diagnostics}"
KERNEL_UNUSABLE = "No code can run in this container.\n{diagnostics}"
NO_SANDBOX = "NOT GRADED: this container has no sandbox for student code.\n{probe_failures}"
TRIES_UNKNOWN = "{path} does not say how many tries were used, so no score is shown at once."
TIMEOUT_LOG = "NOT GRADED: grading exceeded the timeout of {minutes} minutes."
GRADER_FAILED = "The grader failed, through no fault of the student."
MEMORY_ADVICE = " Give the autograder more memory in Gradescope's settings."
