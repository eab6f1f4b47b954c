"""Run an assignment's source notebook in this process, to compare its prose with its results."""

import contextlib
from functools import cache
from types import SimpleNamespace

import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest

from autograder.instant_checks import variants as student_api
from autograder.model.variants import SOLUTION_INDEX
from tests.courses import ROOT, SampleCourse

U_EVAL = np.linspace(-1, 1, 150)


@cache
def load_assignment(name):
    """Return the kit's own assignment `name`, which is read only once for all tests."""
    return SampleCourse(ROOT, name).assignment


def list_parameter_sets(name, variant):
    """Return each stored parameter set of `variant` in assignment `name`, the solution's first."""
    table = load_assignment(name).variants
    return [table.get_parameters(variant, index) for index in table.list_indices(variant)]


@cache
def read_code_cells(name):
    """Return the authored code cells of assignment `name`, except the hidden tests."""
    cells = nbformat.read(ROOT / "source" / name / f"{name}.ipynb", as_version=4).cells
    return [cell for cell in cells if cell.cell_type == "code" and not cell.id.endswith("-hidden")]


@contextlib.contextmanager
def use_parameter_sets(name, index=SOLUTION_INDEX):
    """Make the notebook's `get_variant` return the set at `index`, if a variant has that many.

    Yield the list to which `show_variant` and `show_options` append their Markdown.
    """
    table = load_assignment(name).variants
    indices = {variant: index for variant in table.variants if index < table.count_sets(variant)}
    sets = {variant: [literal] for variant, literal in table.get_literals(indices).items()}
    displayed = []
    plt.switch_backend("agg")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plt, "show", lambda: None)
        patch.setattr(student_api, "_sets", sets)
        patch.setattr(
            "IPython.display.display",
            lambda data, **options: displayed.append(data["text/markdown"]),
        )
        yield displayed


def run_notebook(name, replacements=None, *, should_draw=True):
    """Run the code cells of assignment `name` on the solution's sets, except the hidden tests.

    Return its globals, with `axes` and `text` by cell id. `replacements` maps an exercise to a
    faster function, which replaces the solution once the exercise's visible test has passed.
    Without `should_draw`, figures are skipped, unless they bind a variant.
    """
    namespace, axes = {}, {}
    with use_parameter_sets(name):
        for cell in read_code_cells(name):
            if should_draw or not is_figure(cell) or "= get_variant(" in cell.source:
                exec(cell.source, namespace)
                axes[cell.id] = [ax for n in plt.get_fignums() for ax in plt.figure(n).axes]
                plt.close("all")
            for exercise, function in (replacements or {}).items():
                if cell.id == f"{exercise}-visible":
                    namespace[exercise] = function
    [notebook] = load_assignment(name).source_notebooks
    text = {cell.cell["id"]: cell.solution_source for cell in notebook.cells}
    return SimpleNamespace(**namespace | {"axes": axes, "text": text})


@cache
def get_solved_namespace(name):
    """Return the globals of assignment `name` without its figures. Copy them before any change."""
    return vars(run_notebook(name, should_draw=False))


def is_figure(cell):
    return not {"illustration", "discussed"}.isdisjoint(cell.metadata.get("tags", ()))


def get_curves(ax):
    """Return the y values of each line in `ax`, by label."""
    return {line.get_label(): np.asarray(line.get_ydata()) for line in ax.lines}


def list_cases(groups):
    return [case for group in groups for case in group.cases]


def compute_exact_terms(predict, n, *settings):
    """Return the bias² and variance of a linear `predict` on `n` points, from its hat matrix."""
    u = np.linspace(-1, 1, n)
    hat = predict(np.tile(u, (n, 1)), np.eye(n), U_EVAL, *settings).T
    residuals = hat @ np.sin(5 * u + 5) - np.sin(5 * U_EVAL + 5)
    return np.mean(residuals**2), 0.4**2 * np.mean(np.sum(hat**2, axis=1))
