"""Manual scores and comments are flagged when their answer changes, and only then."""

import hashlib
from dataclasses import replace
from types import SimpleNamespace

import pytest

from autograder.grades.student_grades import compute_grades
from autograder.grading.answer_digest import compute_answer_digest
from autograder.model.diagnostics import SubmissionCode
from autograder.model.result import SubmissionStatus
from autograder.storage import records
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.writer import ResultWriter
from autograder.submission.notebook import StudentCell
from autograder.submission.repair import make_answer_cells
from tests.courses import SampleCourse

pytestmark = pytest.mark.slow
LOOP = "def double(x):\n    for _ in range(2):\n        x += 1\n    return x"
REINDENTED_LOOP = LOOP.replace("    return", "        return")


class GradedStudent:
    """One graded student, whose answers are replaced in the stored result without a kernel."""

    def __init__(self, course):
        self.course, self.assignment = course, course.assignment
        self.questions = {question.name: question for question in self.assignment.questions}

    def compute_digest(self, name, text):
        question = self.questions[name]
        [answer_cell] = make_answer_cells(
            question.answer, [StudentCell(question.answer.cell_type, text)]
        )
        return compute_answer_digest(question, [SimpleNamespace(repaired=answer_cell)], {})

    def resubmit(self, name, text, digest=None):
        with open_read_only(self.assignment.course) as db:
            [stored] = records.load_results(db, self.assignment, ["s1"])
        changes = {"answer": text, "digest": digest or self.compute_digest(name, text)}
        results = tuple(
            replace(result, **changes) if result.question == name else result
            for result in stored.result.question_results
        )
        with Gradebook(self.assignment.course) as gradebook:
            submission_result = replace(stored.result, question_results=results)
            ResultWriter(gradebook, self.assignment).save_result(
                submission_result, stored.cache_key, None
            )

    def set_comment(self, name, text):
        with self.course.open_gradebook() as gradebook:
            gradebook.find_comment(name, "hw", "hw", "s1").manual_comment = text
            gradebook.db.commit()

    def get_diagnostic_codes(self):
        [grade] = compute_grades(self.assignment)
        assert (grade.status is SubmissionStatus.REVIEW) == bool(grade.diagnostics)
        assert len(grade.review_questions) == len(grade.diagnostics)
        return [diagnostic.code for diagnostic in grade.diagnostics]


@pytest.fixture(scope="module")
def graded_student(tmp_path_factory):
    course = SampleCourse.create(tmp_path_factory.mktemp("changes") / "course")
    course.submit(s1={"double": LOOP, "why": "It grows."})
    course.grade()
    return GradedStudent(course), (course.root / "gradebook.db").read_bytes()


@pytest.fixture
def student(graded_student):
    student, gradebook_bytes = graded_student
    student.course.write_file("gradebook.db", gradebook_bytes)
    return student


@pytest.mark.parametrize(
    ("name", "before", "after", "is_flagged"),
    [
        ("double", LOOP, REINDENTED_LOOP, True),
        ("double", "x = 1\n-2", "x = 1 -2", True),
        ("double", "x = 'a b'", "x = 'a  b'", True),
        ("double", LOOP, LOOP.replace("\n", "  \r\n\n"), False),
        ("why", "Repeat:\n  step\nstop", "Repeat:\n  step\n  stop", True),
        ("why", "It grows\nfaster.", "It  grows faster. ", False),
    ],
)
@pytest.mark.parametrize("is_released_digest", [False, True])
def test_only_significant_white_space_flags_a_score(
    student, name, before, after, is_flagged, is_released_digest
):
    released_digest = hashlib.sha256(f"{' '.join(before.split())}{{}}".encode()).hexdigest()[:16]
    student.resubmit(name, before, released_digest if is_released_digest else None)
    student.course.set_manual_grade("s1", "why" if name == "why" else "double-test", 1)
    student.resubmit(name, after)
    assert student.get_diagnostic_codes() == [SubmissionCode.ANSWER_CHANGED] * is_flagged


def test_an_upgrade_flags_no_score_or_comment(student):
    student.resubmit("double", LOOP, student.compute_digest("double", LOOP).partition(".")[0])
    student.course.set_manual_grade("s1", "double-test", 1)
    student.set_comment("double", "Off by one.")
    student.course.grade("--force")
    assert student.get_diagnostic_codes() == []


def test_a_comment_is_flagged_until_it_is_edited(student):
    student.set_comment("double", "Off by one.")
    for _ in range(2):
        student.resubmit("double", REINDENTED_LOOP)
        assert student.get_diagnostic_codes() == [SubmissionCode.COMMENT_OUTDATED]
    student.set_comment("double", "The return is inside the loop.")
    assert student.get_diagnostic_codes() == []


def test_a_score_confirms_its_comment_and_removing_the_score_does_not(student):
    student.course.set_manual_grade("s1", "double-test", 1)
    student.set_comment("double", "Off by one.")
    student.resubmit("double", REINDENTED_LOOP)
    student.course.set_manual_grade("s1", "double-test", None)
    assert student.get_diagnostic_codes() == [SubmissionCode.COMMENT_OUTDATED]
    student.course.set_manual_grade("s1", "double-test", 1)
    assert student.get_diagnostic_codes() == []


def test_flags_are_cleared_when_the_marked_answer_is_submitted_again(student):
    student.course.set_manual_grade("s1", "why", 1, "Say why.")
    student.set_comment("double", "Off by one.")
    for text in ("second", "third"):
        student.resubmit("why", text)
        student.resubmit("double", text)
        assert student.get_diagnostic_codes() == [
            SubmissionCode.ANSWER_CHANGED,
            SubmissionCode.COMMENT_OUTDATED,
        ]
    student.resubmit("why", "It grows.")
    student.resubmit("double", LOOP)
    assert student.get_diagnostic_codes() == []


def test_a_confirmed_score_is_tied_to_the_new_answer(student):
    student.course.set_manual_grade("s1", "why", 1)
    student.resubmit("why", "Second thoughts.")
    student.course.set_manual_grade("s1", "why", 2)
    student.resubmit("why", "It grows.")
    assert student.get_diagnostic_codes() == [SubmissionCode.ANSWER_CHANGED]


def test_a_score_is_flagged_when_the_photo_that_the_answer_links_is_replaced(in_kernel_course):
    in_kernel_course.submit(s1={"why": "![My proof](my%20proof.png)"})
    in_kernel_course.write_file("submitted/s1/hw/my proof.png", b"first photo")
    in_kernel_course.grade()
    in_kernel_course.set_manual_grade("s1", "why", 2)
    for name, expected_status in [
        ("notes.txt", SubmissionStatus.GRADED),
        ("my proof.png", SubmissionStatus.REVIEW),
    ]:
        in_kernel_course.write_file(f"submitted/s1/hw/{name}", b"new contents")
        in_kernel_course.grade(exit_code=None)
        [grade] = compute_grades(in_kernel_course.assignment)
        assert grade.status is expected_status
