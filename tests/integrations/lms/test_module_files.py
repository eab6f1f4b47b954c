"""Importing submissions that have loose answer modules."""

import pytest

from autograder.integrations.lms.download import parse_download
from autograder.submission.archive import ArchiveEntry
from tests.integrations.lms.helpers import import_download
from tests.ml_course import network


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["c/s1/nn/layers.py", "c/s1/own.py"], {"s1": ["nn/layers.py", "own.py"]}),
        (["s1/mine.ipynb", "s2/layers (1).py"], {"s1": ["mine.ipynb"], "s2": ["layers (1).py"]}),
        (["s1/hw.ipynb", "s1/code/layers.py"], {"s1": ["hw.ipynb", "code/layers.py"]}),
        (
            ["s1.ipynb", "s1.py", "s2/layers.py", "layers.py", "nn/layers.py", "script.py"],
            {"s1": ["s1.ipynb", "s1.py"], "s2": ["layers.py"]},
        ),
    ],
)
def test_plain_directory_assigns_modules_to_students(names, expected):
    entries = [ArchiveEntry(name, 0, bytes) for name in names]
    download = parse_download(entries, "hw", ["hw"], lambda key: False, ["nn/layers.py"])
    assert {
        attempt.person.proposed_id: [path for path, _ in attempt.files]
        for [attempt] in download.attempts_by_submitter
    } == expected


@pytest.mark.parametrize("is_one_download", [True, False])
def test_module_remains_until_a_later_attempt_has_a_copy(tmp_path, is_one_download):
    course = network.create_course(tmp_path)
    attempts = [["hw.ipynb", "layers.py", "network.py"], ["hw-1.ipynb"], ["layers-1.py"]]
    downloads = [
        [f"hw_s1_attempt_2027-03-0{day}-16-00-00_{name}" for name in names]
        for day, names in enumerate(attempts, start=1)
    ]
    if is_one_download:
        downloads = [[name for names in downloads for name in names]]
    for names in downloads:
        import_download(course, names)
    names = {path.name for path in (tmp_path / "submitted/s1/hw").iterdir()}
    assert names - {"timestamp.txt"} == {"hw-1.ipynb", "layers-1.py", "network.py"}
