"""Each directory in `golden/` holds a small submission and its expected repaired notebook.

`golden/README.md` describes the files. No kernel is started.
"""

import io
import json
import re
import zipfile
from pathlib import Path

import pytest

from autograder.model.diagnostics import RepairKind
from autograder.submission import loading
from autograder.submission.discovery import discover_notebooks
from tests.courses import SampleCourse, make_cell, make_notebook

GOLDEN = Path(__file__).parent / "golden"
CASES = sorted(path.name for path in GOLDEN.iterdir() if path.is_dir())
NBGRADER_METADATA = {
    "locked": {"locked": True},
    "answer": {"solution": True},
    "test": {"grade": True, "locked": True, "points": 1},
    "written": {"grade": True, "solution": True, "points": 1},
}


def split_sections(marker, text):
    """Return each line of `text` that starts with `marker`, paired with the text below it."""
    _, *parts = re.split(rf"^{marker} (.*)\n", text, flags=re.MULTILINE)
    return zip(parts[::2], parts[1::2], strict=True)


def parse_cell(heading, body):
    cell_type, *options = heading.split()
    cell = make_cell("", cell_type) | {"source": body.rstrip("\n")}
    for key, value in (option.split("=") for option in options):
        if key == "id":
            cell["id"] = value
        elif key == "tag":
            cell["metadata"]["tags"] = [value]
        else:
            cell["metadata"] |= make_cell("", cell_type, value, **NBGRADER_METADATA[key])[
                "metadata"
            ]
    return cell


def read_notebooks(path):
    """Return the notebooks that the text file `path` describes, as JSON by path."""
    notebooks = {}
    for name, body in split_sections("===", path.read_text()):
        cells = [parse_cell(*section) for section in split_sections("---", body)]
        notebooks[name] = json.dumps(make_notebook([]) | {"cells": cells}).encode()
    return notebooks


def write_file(path, data):
    """Write a file, into a zip if its path goes through one."""
    archive, separator, member = path.as_posix().partition(".zip/")
    if separator:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as zip_file:
            zip_file.writestr(member, data)
        path, data = Path(f"{archive}.zip"), buffer.getvalue()
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)


def describe_role(repaired):
    if repaired.source_cell:
        name = repaired.source_cell.name or "provided"
        return f"{name}, blank" if repaired.is_blank else name
    return f"more of {repaired.answer_cell.name}" if repaired.answer_cell else "helper"


def describe_notebook(name, discovered):
    lines = [f"=== {name}: {discovered.path or 'not submitted'}"]
    for kind, affected_cells in discovered.repaired.repairs.items():
        lines.append(
            f"{kind.name}: {', '.join(item.name or 'provided' for item in affected_cells)}"
        )
    for repaired in discovered.repaired.repaired_cells:
        lines += [f"--- {repaired.cell.cell_type}: {describe_role(repaired)}", repaired.cell.source]
    return "\n".join(lines) + "\n"


def run_case(case, tmp_path):
    course = SampleCourse(tmp_path / "course")
    course.write_config()
    own_source = GOLDEN / case / "source.txt"
    source = own_source if own_source.exists() else GOLDEN / "source.txt"
    for path, data in read_notebooks(source).items():
        course.write_file(f"source/hw/{path}", data)
    for path, data in read_notebooks(GOLDEN / case / "submitted.txt").items():
        write_file(tmp_path / "student" / path, data)
    source_notebooks = course.assignment.source_notebooks
    discovered = discover_notebooks(
        source_notebooks, loading.expand_zip_files(loading.read_directory(tmp_path / "student", ()))
    )
    return "".join(
        map(describe_notebook, [item.name for item in source_notebooks], discovered, strict=True)
    )


@pytest.mark.parametrize("case", CASES)
def test_a_submission_is_repaired_as_expected(case, tmp_path):
    assert run_case(case, tmp_path) == (GOLDEN / case / "expected.txt").read_text()


@pytest.mark.parametrize("kind", RepairKind)
def test_each_kind_of_repair_has_a_case(kind):
    assert any(f"\n{kind.name}: " in path.read_text() for path in GOLDEN.glob("*/expected.txt"))
