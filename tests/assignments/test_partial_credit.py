"""Partial credit for a wrong answer that is not a known mistake. `test_audit.py` has the others."""

import pytest
from matplotlib.figure import Figure

from autograder.checks.context import CheckContext
from tests.assignments.notebooks import load_assignment
from tests.courses import ROOT

pytestmark = pytest.mark.slow


def plot_weights(alphas, weights, names):
    """Plot the weights' magnitudes instead of the weights, with correct axes and labels."""
    ax = Figure().add_subplot(xscale="log", xlabel="alpha", ylabel="weight")
    ax.plot(alphas, abs(weights), label=names)
    ax.legend()
    return ax


def test_wrong_lines_keep_the_marks_for_a_plots_labels():
    [notebook] = load_assignment("ps5-real-data").source_notebooks
    [test] = [cell for cell in notebook.cells if cell.name == "plot_weights-hidden"]
    context = CheckContext(2027, ROOT / "solutions/reference", {})
    with context:
        exec(test.hidden_source, {"plot_weights": plot_weights})
    earned = sum(result.weight for result in context.results if result.passed)
    assert earned / sum(result.weight for result in context.results) == pytest.approx(0.25)
