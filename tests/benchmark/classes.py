"""The synthetic classes that the benchmarks grade."""

import json
import random

from autograder.authoring.audit.candidates import (
    CandidateKind,
    list_auditable_questions,
)
from autograder.authoring.demo import SubmissionSampler
from autograder.course.template import copy_template_course
from tests.courses import (
    SampleCourse,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_cell,
    make_markdown_cell,
    make_test_cell,
    make_written_cell,
)

SETUP = """
import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import make_moons
from sklearn.neighbors import KNeighborsClassifier

X, y = make_moons(200, noise=0.25, random_state=0)
"""
#: A plain nbgrader notebook that fits twelve small models and draws one figure.
LIGHT = [
    make_markdown_cell("# Neighbours\n\nHow many should vote?"),
    make_cell(SETUP),
    make_markdown_cell("Write `accuracy(truth, guess)`."),
    make_answer_cell(
        "accuracy",
        format_solution_function("accuracy(truth, guess)", "return np.mean(truth == guess)"),
    ),
    make_test_cell(
        "accuracy-test",
        2,
        "assert accuracy(y, y) == 1\n" + format_hidden_region("assert accuracy(y, 0 * y) == 0.5"),
    ),
    make_markdown_cell(
        "Write `fitted(k)`, a classifier with `k` neighbours fitted to the first half."
    ),
    make_answer_cell(
        "fitted",
        format_solution_function(
            "fitted(k)", "return KNeighborsClassifier(k).fit(X[:100], y[:100])"
        ),
    ),
    make_test_cell(
        "fitted-test",
        3,
        "assert fitted(1).n_neighbors == 1\n"
        + format_hidden_region("assert fitted(7).n_samples_fit_ == 100"),
    ),
    make_cell("""
        scores = [accuracy(y[100:], fitted(k).predict(X[100:])) for k in range(1, 11)]
        plt.plot(range(1, 11), scores)
        plt.xlabel("neighbours")
        plt.ylabel("accuracy")
        plt.show()
    """),
    make_markdown_cell("Which `k` would you choose, and why?"),
    make_written_cell("why", 2, "A middling one."),
]
STYLES = {
    "accuracy": [
        "def accuracy(truth, guess):\n    return (truth == guess).mean()",
        "def accuracy(truth, guess):\n"
        "    return sum(t == g for t, g in zip(truth, guess)) / len(truth)",
        "def accuracy(truth, guess):\n    return 1 - np.count_nonzero(truth - guess) / truth.size",
    ],
    "fitted": [
        "def fitted(k):\n    return KNeighborsClassifier(n_neighbors=k).fit(X[:100], y[:100])",
        "def fitted(k):\n"
        "    model = KNeighborsClassifier(k, algorithm='brute')\n"
        "    return model.fit(X[:100], y[:100])",
    ],
    "why": ["About five: fewer follow the noise."],
}


def create_course(root, name):
    """Create the light course, or the kit's own course with assignment `name` selected."""
    if name == "light":
        return SampleCourse.create(root, LIGHT)
    copy_template_course(root, {})
    return SampleCourse(root, name)


def submit_correct_answers(course, students):
    assignment = course.assignment
    [source_notebook] = assignment.source_notebooks
    sampler = SubmissionSampler(assignment)
    for student in students:
        rng = random.Random(student)
        if course.name == "hw":
            answers = {name: rng.choice(styles) for name, styles in STYLES.items()}
        else:
            answers = sampler.sample_answers(source_notebook, student, rng, mistake_rate=0)
        distinct_answers = {name: f"{source}\n# {student}" for name, source in answers.items()}
        course.write_file(
            f"submitted/{student}/{course.name}/{source_notebook.name}.ipynb",
            source_notebook.fill_answers(distinct_answers),
        )


def submit_realistic_answers(course, students, loop_count):
    """Submit notebooks with saved plots. A third are correct, and the rest have one or two
    mistakes.

    A third of the mistakes in functions are mutants, which have no hint. `loop_count` students have
    an endless loop. Return the ids of the correct students and of the looping students.
    """
    assignment = course.assignment
    [source] = assignment.source_notebooks
    sampler = SubmissionSampler(assignment)
    first_function = next(
        cell
        for cell in source.cells
        if cell.is_answer and f"def {cell.name}(" in cell.solution_source
    )
    solution = json.loads(
        (assignment.course.get_solution_directory(course.name) / source.file_name).read_bytes()
    )
    outputs = {cell["id"]: cell["outputs"] for cell in solution["cells"] if "outputs" in cell}
    looping_students = random.Random(0).sample(students, loop_count)
    correct_students = [student for student in students[::3] if student not in looping_students]
    for student in students:
        rng = random.Random(student)
        answers = sampler.sample_answers(source, student, rng, mistake_rate=0)
        wrong_answers = _collect_wrong_answers(sampler, source, student)
        for cell in rng.sample(
            list(wrong_answers), 0 if student in correct_students else rng.choice([1, 2])
        ):
            mistakes, mutants = wrong_answers[cell]
            pool = mutants if mutants and rng.random() < 1 / 3 else mistakes or mutants
            answers[cell.name] = rng.choice(pool)
        if student in looping_students:
            answers[first_function.name] = (
                f"def {first_function.name}(*args):\n    while True: pass"
            )
        notebook = json.loads(
            source.fill_answers({n: f"{text}\n# {student}" for n, text in answers.items()})
        )
        for cell in notebook["cells"]:
            if cell["id"] in outputs:
                cell["outputs"] = outputs[cell["id"]]
        course.write_file(f"submitted/{student}/{course.name}/{source.file_name}", notebook)
    return correct_students, looping_students


def _collect_wrong_answers(sampler, source, student):
    """Return the sources of the known mistakes and of the mutants, by answer cell."""
    wrong_answers = {}
    for _, cell in list_auditable_questions(sampler.spec):
        candidates = sampler.list_candidates(source, cell, student)
        kinds = CandidateKind.MISTAKE, CandidateKind.MUTANT
        wrong_answers[cell] = [
            [candidate.source for candidate in candidates if candidate.kind is kind]
            for kind in kinds
        ]
    return wrong_answers


def make_student_ids(count, first=0):
    return [f"s{number:05}" for number in range(first, first + count)]
