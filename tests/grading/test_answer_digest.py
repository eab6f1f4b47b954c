"""A change to the answer digest would flag every manual grade that a course has stored."""

from autograder.course.spec import build_grading_spec
from autograder.grading.answer_digest import compute_answer_digest
from autograder.grading.runner import CellRun
from autograder.submission.discovery import discover_notebooks


def test_answer_digests_equal_the_released_ones(in_kernel_course):
    spec = build_grading_spec(in_kernel_course.assignment)
    answers = {"double": "def double(x):\n    return x + x", "why": "See\n  ![](my%20plot.png)"}
    files = {"hw.ipynb": spec.source_notebooks[0].fill_answers(answers)}
    [discovered] = discover_notebooks(spec.source_notebooks, files)
    runs = [CellRun(cell) for cell in discovered.repaired.repaired_cells]
    student_files = {"my plot.png": b"1", "other.png": b"2"}

    digests = [compute_answer_digest(question, runs, student_files) for question in spec.questions]

    assert digests == [
        "a9dad9fbe6ef57d5.9404b654a1d5e173",
        "e3b0c44298fc1c14.e3b0c44298fc1c14",
        "f58a7284a8f0a361.d4c8cee0d0f00eca",
    ]
