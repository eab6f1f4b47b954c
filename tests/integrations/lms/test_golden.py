"""Each directory in `golden/` is one class, from its download to its filled sheet.

In:  `download.txt`, a file's name on each line, and after a tab its text if that matters;
     `roster.csv`.
Out: `import.txt`, the output of `import`; `submitted.json`, the files that it writes;
     `filled.csv` and `export.txt`, the output of `export` when all but s_c have 6.5 points.
"""

import json
from pathlib import Path

import pytest

from autograder.integrations.lms import systems
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    invoke_cli,
    read_submitted,
    store_scores,
    write_download_zip,
)

GOLDEN = Path(__file__).with_name("golden")
CASES = sorted(case.name for case in GOLDEN.iterdir())


def run_case(course, case):
    """Run the commands on `case`, and return the actual text of each golden file."""
    files = {}
    for line in (case / "download.txt").read_text("utf-8").splitlines():
        name, _, text = line.partition("\t")
        files[name] = text or name
    course.write_config(DEADLINE_CONFIG)
    course.write_file("roster.csv", (case / "roster.csv").read_bytes())
    imported = invoke_cli(
        course,
        "import",
        "hw",
        write_download_zip(course, files),
        "--roster",
        "roster.csv",
        exit_code=None,
    )
    submitted = json.dumps(read_submitted(course), indent=2, sort_keys=True, ensure_ascii=False)
    store_scores(course, why=1.5, s_c="review")
    exported = invoke_cli(course, "export", "hw", "--roster", "roster.csv", exit_code=None)
    return {
        "import.txt": f"{imported.output}[exit {imported.exit_code}]\n",
        "submitted.json": f"{submitted}\n",
        "filled.csv": exported.stdout,
        "export.txt": f"{exported.stderr}[exit {exported.exit_code}]\n",
    }


@pytest.mark.parametrize("case", CASES)
def test_import_and_export_match_golden_files(course, case):
    for name, text in run_case(course, GOLDEN / case).items():
        assert text == (GOLDEN / case / name).read_text("utf-8"), name


def test_every_lms_has_golden_case():
    assert {type(lms).__module__.rpartition(".")[2] for lms in systems.load_systems()} <= set(CASES)
