"""A lower bound on grading time: `exec` each submission in a fork, with no sandbox or storage.

Run `python -m tests.benchmark.lower_bound ASSIGNMENT JOBS` in the course directory. It runs the
cells that grading runs, hidden tests included, and renders each figure as a kernel would.
"""

import contextlib
import gc
import io
import json
import multiprocessing
import sys
from pathlib import Path
from unittest.mock import Mock

import matplotlib.pyplot as plt

#: The cells that have run, where `check_source` looks for them in a kernel.
In = []


def render_figures(*_):
    for number in plt.get_fignums():
        plt.figure(number).savefig(io.BytesIO(), format="png", bbox_inches="tight")
    plt.close("all")


def should_run(cell):
    """Return whether grading runs `cell`, given that the submission has no saved outputs."""
    tags = cell["metadata"].get("tags", [])
    return "illustration" not in tags or "discussed" in tags


def run_notebook(path):
    student_cells = json.loads(path.read_bytes())["cells"]
    In.clear()
    namespace = {"get_ipython": Mock(), "display": Mock()}
    with contextlib.redirect_stdout(io.StringIO()):
        for cell, source_cell in zip(student_cells, SOURCE, strict=True):
            if cell["cell_type"] == "code" and should_run(source_cell):
                is_test = source_cell["metadata"].get("nbgrader", {}).get("locked")
                In.append("".join((source_cell if is_test else cell)["source"]))
                exec(In[-1], namespace)
                render_figures()


if __name__ == "__main__":
    name, jobs = sys.argv[1], int(sys.argv[2])
    plt.switch_backend("agg")
    plt.show = render_figures
    source = next(Path("source", name).glob("*.ipynb"))
    SOURCE = json.loads(source.read_bytes())["cells"]
    run_notebook(source)  # imports everything, and computes the reference once
    gc.freeze()
    with multiprocessing.get_context("fork").Pool(jobs, maxtasksperchild=1) as pool:
        pool.map(run_notebook, sorted(Path().glob(f"submitted/*/{name}/*.ipynb")), chunksize=1)
