"""The messages of `autograder pull` and `autograder push`, as `str.format` templates."""

from autograder.reporting.messages import lms

# The settings and the token
_URL_EXAMPLES = (
    "such as https://canvas.example.edu/courses/123 or "
    "https://moodle.example.edu/course/view.php?id=123."
)
_TOKEN_ADVICE = "Set AUTOGRADER_LMS_TOKEN, or run `python -m keyring set autograder {url}`."
NO_SITE = (
    "Set c.LmsSite.course_url in nbgrader_config.py to the address of the course's home page, "
    + _URL_EXAMPLES
)
BAD_COURSE_URL = (
    "c.LmsSite.course_url must be the address of a course's home page, " + _URL_EXAMPLES
)
UNENCRYPTED_SITE = "c.LmsSite.course_url must start with https://, so that the token is encrypted."
NO_TOKEN = "There is no access token for {url}. " + _TOKEN_ADVICE
NO_KEYRING = (
    "There is no access token for {url}, and the keyring cannot be read ({error}). "
    "Set AUTOGRADER_LMS_TOKEN."
)
MALFORMED_TOKEN = (
    "The access token contains a space, a control character or a non-ASCII character. "
    "Copy it again. " + _TOKEN_ADVICE
)
TOKEN_REJECTED = (
    "{url} rejected the access token, which is wrong, expired or revoked. Create a new one. "
    + _TOKEN_ADVICE
)

# Requests
TIMED_OUT = "{host} did not answer within {seconds:g} seconds, which is c.LmsSite.timeout."
NETWORK_ERROR = "The connection to {host} failed: {error}."
THROTTLED = "{host} is limiting the rate of requests."
HTTP_STATUS = "{host} answered with HTTP status {status}{detail}."
RETRYING = "{error} Retrying in {seconds:g} s."
SITE_UNAVAILABLE = "Requests for several students in a row have failed. {error} Try again later."
REDIRECTED = (
    "{url} redirected an API request to {host}, and it was not followed. Check that "
    "c.LmsSite.course_url is the address that your browser shows after you log in."
)
TOO_MANY_REDIRECTS = "{host} redirected a request too many times."
UNENCRYPTED_LINK = "The LMS gave an unencrypted or empty link ({host}), which was not followed."
INVALID_LINK = "The LMS gave an invalid URL."
FOREIGN_PAGE = (
    "{url} gave a link to the next page on another site, which was not followed. Check that "
    "c.LmsSite.course_url is the address that your browser shows after you log in."
)
ENDLESS_PAGES = "{url} gave a list whose pages do not end. Try again later."
RESPONSE_TOO_LARGE = "The LMS's response is larger than {megabytes} MB."
UNEXPECTED_RESPONSE = (
    "{url} did not answer as {lms}'s API does ({error}). Check c.LmsSite.course_url, and that "
    "the site is not being maintained."
)
WRONG_SIZE = "The download of {file.path!r} has {size} bytes, but the LMS lists {file.size}."
MOODLE_ERROR = "Moodle answered: {detail}"
MOODLE_NO_UPLOAD = "The file was not received."
MOODLE_ACCESS_DENIED = (
    "{url} refused the request: {detail}. The token may have expired. Otherwise, ask the site's "
    "administrator to enable REST web services, and to allow the token's service the functions "
    "and file transfers in docs/pull-push.md."
)
MOODLE_NO_RIGHTS = (
    "{url} refused the request: {detail}. Check the course's number in c.LmsSite.course_url, and "
    "use the token of one of its teachers."
)
MOODLE_FILTER_ACTIVE = (
    "Moodle hides some students' due dates while your account filters the assignment's "
    "Submissions page. Clear every filter on that page, and run the command again."
)

# The assignment
_SELECT_ADVICE = 'Set c.LmsSite.assignments = {{"{name}": NUMBER}} to one of these: {titles}.'
NO_ASSIGNMENT = "No assignment in the LMS matches {selector!r}. " + _SELECT_ADVICE
SEVERAL_ASSIGNMENTS = "Several assignments in the LMS match {selector!r}. " + _SELECT_ADVICE
ANONYMOUS = (
    "{title!r} is graded anonymously in {lms}, which `pull` and `push` do not support. "
    "Turn that off, or use `import` and `export`."
)
MODERATED = (
    "{title!r} is moderated in {lms} (moderated grading or marking workflow), which `pull` and "
    "`push` do not support. Turn that off, or use `import` and `export`."
)
NO_STUDENTS = (
    "The LMS lists no students for {title!r}. Check that they are enrolled, and that the token's "
    "account can see all of their groups and sections."
)
NOT_POINTS = "{title!r} is not graded in points. Change its grade type in the LMS."
MOODLE_RUBRIC = (
    "{title!r} has a rubric or a marking guide, so Moodle would ignore a posted grade. "
    "Set its grading method to simple direct grading."
)
MOODLE_CANNOT_EDIT = (
    "Posting to {title!r} takes the token of a teacher who can edit it. Moodle tells nobody else "
    "whether it has a rubric, which a post would clear."
)
MOODLE_NO_FEEDBACK_FILES = (
    "Feedback pages cannot be attached to {title!r}. In its settings in Moodle, turn on "
    "Feedback files."
)
NOT_PULLED = "{student} has no user number in the LMS. Run `autograder pull` first."
NOTHING_GRADED = "{assignment} has no submissions. Run `autograder pull {assignment}`, then grade."

# The summary of a pull
EXCUSED_IN_LMS = "Excused in the LMS: {students}."
WITHDRAWN = "Removed from the LMS, but kept in submitted/: {students}."
NO_DUE_DATE = (
    "{assignment} has no due date here, so no late penalty applies. To use the LMS's, add "
    '"{assignment}": "{due_at:%Y-%m-%d %H:%M:%S %z}" to c.Deadlines.due.'
)
PULL_FAILED = "Could not pull {student}: {reason}"
PULL_SOURCE = "Pulled from {lms}"
PULL_STOPPED = "{reason} What was downloaded is imported, and the next pull fetches the rest."

# The preview of a push
PREVIEW_HEADING = "{title!r} in {lms}, out of {maximum}"
PREVIEW_COLUMNS = ("Student", "In {lms}", "New grade", "Feedback")
NO_GRADE = "none"
UNCHANGED = "unchanged"
NEW_PAGE = "new page"
UP_TO_DATE = "Already in {lms}: {grades}."
NOT_SUBMITTED = "No submission, so no grade is posted: {students}."
TO_EXCUSE = "Excused here, which you must record in {lms} yourself: {students}."
LMS_DEDUCTS = "Late, with no penalty here, so {lms}'s own late policy applies: {students}."
NOBODY_DEDUCTS = "Late in {lms}, but no penalty is deducted: {students}."
UNKNOWN_SUBMITTERS = "Submitted in {lms}, but not in this course yet; pull again: {students}."
POSTED_MANUALLY = "Students will see nothing until you post this assignment's grades in {lms}."
PAGES_WITHHELD = "Feedback is held back until their marks are ready: {students}."
NOTHING_TO_POST = "There is nothing to post."
MEMBER_UNREADABLE = "The deadline of another member of the group is unknown."
#: By the name of a `PostingStatus` that needs review.
UNPOSTED_REASONS = lms.UNPOSTED_REASONS | {
    "RESUBMITTED": "{lms} has a submission that has not been pulled. Pull, and grade again.",
    "AMBIGUOUS_NAME": "several students in {lms} have this name; the total is {total}.",
    "NO_ROW": "not a student of this course in {lms}; the total is {total}.",
    "NOT_ASSIGNED": "{lms} has not assigned this to them; the total is {total}.",
    "LOCKED": "the grade is locked or overridden in {lms}'s gradebook; the total is {total}.",
    "ABOVE_MAXIMUM": "{lms} accepts only 0 to the maximum; the total is {total}.",
    "CHANGED_IN_LMS": (
        "someone set the grade to {current} in {lms}; the total here is {total}. "
        "To replace theirs, clear it in {lms}."
    ),
    "DOUBLE_PENALTY": (
        "lateness is already charged here, and {lms}'s late policy would deduct again. "
        "Turn off one of the two."
    ),
    "GROUP_CONFLICT": (
        "{lms} would copy the grade to a group member whose grade is different or withheld; the "
        'total is {total}. Turn on "Assign grades to each student individually".'
    ),
    "UNREADABLE": "their state in {lms} could not be read. {error}",
}
POST_COUNTS = "{grades}, and feedback for {students}"
CONFIRM = "Post {counts}, to {lms}?"
NOT_CONFIRMED = "Nothing was posted. To post without being asked, add --yes."
PREVIEW_OUTDATED = "Something has changed since the preview, so nothing was posted. Push again."

# The summary of a push
FEEDBACK_COMMENT = "Your feedback on {title} is attached. Download it, and open it in a browser."
CHANGED_SINCE_PREVIEW = "A grade was changed to {current} in the LMS after the preview. It is kept."
GRADE_DIFFERS = "{posted} was posted, but the grade in the LMS is {current}."
DEDUCTED_AGAIN = "The LMS deducted {points} for lateness as well. Turn off one of the two policies."
PAGE_NOT_STORED = "The feedback page was sent, but the LMS does not list it."
PUSH_FAILED = "Not posted as planned for {student}: {reason}"
PUSH_AGAIN = "The next push posts only what is still missing."
PUSH_TOTALS = "Posted and read back: {counts}."
PUSH_STOPPED = "The push stopped with {count} left. {reason}"
