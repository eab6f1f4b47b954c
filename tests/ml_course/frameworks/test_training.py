"""A PyTorch model in a module, which the notebook trains for a held-out score."""

import pytest

from tests.courses import SampleCourse, format_hidden_region, make_cell, make_test_cell
from tests.ml_course import classes
from tests.ml_course.classes import Exercise

MODULE = """\
from torch import nn


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(2, 6), nn.Linear(6, 2)

    def forward(self, x):
        ### BEGIN SOLUTION
        return self.second(self.first(x).relu())
        ### END SOLUTION
"""
FORWARD_TEST = """
from autograder import check

def run_forward(Model, x):
    torch.manual_seed(0)
    return Model()(x)

check(Net, on=lambda rng: [(torch.randn(5, 2),)], using=run_forward)
"""
TRAIN = """
def train(x, labels):
    model = Net()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(40):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(x), labels).backward()
        optimizer.step()
    return model
"""
TRAINING = Exercise(
    "train",
    "Write `train(x, labels)`, which returns a trained `Net`.",
    TRAIN,
    "from autograder import check_score\n"
    "x = torch.randn(400, 2)\n"
    "labels = (x.sum(1) > 0).long()\n"
    "predictions = train(x[:200], labels[:200])(x[200:]).argmax(1)\n"
    "accuracy = (predictions == labels[200:]).float().mean()\n"
    'check_score(accuracy, zero_at=0.7, full_at=0.9, name="accuracy")',
)


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    cells = [
        make_cell("import torch\nfrom net import Net"),
        make_test_cell("Net-hidden", 1, format_hidden_region(FORWARD_TEST)),
        *TRAINING.cells,
    ]
    course = SampleCourse.create(tmp_path_factory.mktemp("training"), cells)
    course.write_file(".autograder/seed", "12345")
    course.write_file("source/hw/net.py", MODULE)
    course.run_cli("build", course.name)
    solved = "".join(line for line in MODULE.splitlines(keepends=True) if "###" not in line)
    students = {
        "right": (solved, TRAIN.replace("Adam", "AdamW")),
        "untrained": (
            solved,
            TRAIN.replace("cross_entropy(model(x), ", "cross_entropy(-model(x), "),
        ),
        "constant": (solved.replace(".relu()", " * 0"), TRAIN),
    }
    for student_id, (module, answer) in students.items():
        course.submit(**{student_id: {"train": answer}})
        course.write_file(f"submitted/{student_id}/hw/net.py", module)
    course.grade(exit_code=None)
    return course


def test_training_earns_points_and_a_wrong_model_never_costs_them_twice(course):
    results = classes.read_results(course)
    assert {key: result.score for key, result in results.items()} == {
        ("right", "Net"): 1,
        ("right", "train"): 1,
        ("untrained", "Net"): 1,
        ("untrained", "train"): 0,
        ("constant", "Net"): 0,
        ("constant", "train"): 1,
    }
    assert "torch.manual_seed(0)\ntried = Net()" in classes.format_feedback(
        results["constant", "Net"]
    )
    assert float(course.export_grades()["right"]["train: accuracy"]) >= 0.9


def test_results_are_reused(course):
    notebook = course.root / "autograded/right/hw/hw.ipynb"
    modified_ns = notebook.stat().st_mtime_ns
    course.grade(exit_code=None)
    assert notebook.stat().st_mtime_ns == modified_ns
