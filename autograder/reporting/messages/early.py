"""The messages of feedback before the release, as `str.format` templates."""

# Shown to students, by the Gradescope autograder and by `watch`
NOTEBOOK_WAS_RUN = "Your notebook was read and run."
BLANK_ANSWERS = "No answer was found for: {questions}."
SCORES_AFTER_PUBLICATION = "Scores, hints and examples appear when grades are published."
TRY_USED = "This was try {try_number} of {max_tries}, so its scores, hints and examples are shown."
NO_TRIES_LEFT = (
    "You have used every try that shows scores at once ({max_tries} in all). You can still submit."
)
MANUALLY_GRADED = "Staff grade the written answers separately from these scores."
PENDING_POINTS = "Staff have to decide {points:g} points here. They are not in the total yet."

# Shown to students by `watch`
TRY_REPEATED = (
    "These are the same answers as in try {try_number}, so they used no try, and the scores are "
    "those of that try. Tries used: {tries_used} of {max_tries}."
)
GROUP_SHARES_TRIES = "Your group shares its tries: {members}."
UNREADABLE_TITLE = "Your submission could not be read"
UNREADABLE_ADVICE = "Fix this and submit again, or ask the course staff."
FAILED_TITLE = "The grader failed"
FAILED_ADVICE = "The fault lies with the grader. Submit again, and tell the staff if it recurs."
DELAYED_TITLE = "Your feedback is delayed"
DELAYED_ADVICE = (
    "Your submission was received, but the grader is unavailable. It will be graded when the "
    "grader is back, so do not submit the same work again. Look for new feedback later."
)
REJECTED_TITLE = "Your submission was not accepted"
WRONG_OWNER = "It names the student {student_id}, but another account submitted it."
NO_TRY_USED = "This is not a zero, and it used no try."
NOT_COLLECTED_UNREADABLE = "It was not handed on to the course staff."
NOT_COLLECTED_RELEASED = (
    "Your grade has been released, so your earlier submission still counts. "
    "Ask the course staff if this one should replace it."
)
NOT_COLLECTED_LATE = (
    "This submission is too late to replace your earlier one, which still counts. "
    "Ask the course staff if this one should replace it."
)
LMS_COMMENT = "Early feedback on this submission is attached. It is not your final grade."

# Shown to staff by `watch`
POSTED_MANUALLY = (
    "{title!r} has a manual posting policy, which hides comments, so students would use tries "
    "without seeing them. Set its grade posting policy to Automatically while `watch` runs."
)
LOG_SCORED = "try {try_number} of {max_tries}, {score:g} of {points:g} automatic points"
LOG_REPEATED = "the same answers as try {try_number}, no try used"
LOG_VISIBLE_ONLY = "read, visible checks only"
LOG_NOT_GRADED = "not graded, no try used. {reasons}"
LOG_ALREADY_RELEASED = "its final feedback is already released"
LOG_NOT_COLLECTED = "{submission} was not collected. Its page says: {reason}"
LOG_OWNER_ADVICE = (
    "If your student ids are not account names, set c.ExchangeCollect.check_owner = False, and run "
    "`nbgrader collect --update` for the submissions that were not collected."
)
LOG_NO_ADDRESS = "no page can be returned, because the submission has no secret from nbgrader"
LOG_WORKER_KILLED = "Its worker was killed twice."
