"""Adding an LMS takes one new module."""

import json
import shutil
import zipfile
from pathlib import Path

import pytest

from autograder.integrations.lms import systems
from tests.courses import IN_KERNEL_ANSWERS
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    import_download,
    invoke_cli,
    read_submitted,
)

pytestmark = pytest.mark.slow

SHEET = "Chalk number,Username,HW out of 7,Quiz out of 5\n101,s_a,{},4\n102,s_b,{},\n"


@pytest.fixture
def add_chalk(tmp_path, monkeypatch):
    """A function that adds `example_lms.py` to the search path of `systems`."""

    def add():
        (tmp_path / "more").mkdir()
        shutil.copy(Path(__file__).with_name("example_lms.py"), tmp_path / "more/chalk.py")
        monkeypatch.setattr(systems, "__path__", [*systems.__path__, str(tmp_path / "more")])
        systems.load_systems.cache_clear()

    yield add
    systems.load_systems.cache_clear()


def test_one_new_module_adds_import_export_and_feedback(course, add_chalk):
    assert (
        "is not one of"
        in invoke_cli(course, "export", "hw", "--format", "chalk", exit_code=2).stderr
    )
    add_chalk()
    assert "|chalk|" in invoke_cli(course, "export", "--help").stdout

    course.write_config(DEADLINE_CONFIG)
    notebook_json = json.dumps(course.fill_notebook(IN_KERNEL_ANSWERS))
    names = ["chalk~101~20270305T1600~hw.ipynb", "chalk~102~20270306T0900~hw.ipynb"]
    assert "Chalk download: 2 new" in import_download(
        course, dict.fromkeys(names, notebook_json), SHEET.format("", "")
    )
    assert read_submitted(course)["s_a"] == {
        "hw.ipynb": notebook_json,
        "timestamp.txt": "2027-03-05 21:00:00 UTC",
    }

    course.grade()
    options = ["--format", "Chalk", "--roster", "roster.csv", "--feedback", "pages.zip"]
    assert invoke_cli(course, "export", "hw", "--auto-only", *options).stdout == SHEET.format(
        5, 4.5
    )
    with zipfile.ZipFile(course.root / "pages.zip") as pages:
        assert pages.namelist() == ["return~101~hw-feedback.html", "return~102~hw-feedback.html"]
