"""Which files of `solutions/reference/` belong to an assignment."""

import pytest

from tests.courses import GRADER_SIDE_CELLS, ROOT, SampleCourse, make_markdown_cell


@pytest.mark.parametrize(
    ("source", "expected_extra_files"),
    [
        ("# other, and tools", set()),
        ("from . import other", {"other.py"}),
        ("from autograder import reference\nreference('other')", {"other.py"}),
        ("from .tools.fit import f", {"tools/fit.py", "tools/w.npy", "other.py"}),
        ("open(FOLDER + '/table.csv')", {"table.csv"}),
        ("open(Path(__file__).with_name(f'{name}.csv'))", {"table.csv"}),
        (
            "from autograder import reference\nreference(name)",
            {"other.py", "tools/fit.py", "tools/w.npy", "table.csv"},
        ),
    ],
)
def test_imported_and_opened_files_are_resolved(grader_side_course, source, expected_extra_files):
    files = {"sums.py": source, "other.py": "", "table.csv": "", "tools/w.npy": ""}
    for name, text in (files | {"tools/fit.py": "from ..other import g"}).items():
        grader_side_course.write_file(f"solutions/reference/{name}", text)
    assert set(grader_side_course.assignment.reference_files) == {"sums.py", *expected_extra_files}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected_packages"),
    [("ps1-distances", {"distances"}), ("ps4-regularisation", {"regularisation", "bias_variance"})],
)
def test_bundled_assignment_resolves_only_packages_it_imports(name, expected_packages):
    files = SampleCourse(ROOT, name).assignment.reference_files
    assert {path.split("/")[0] for path in files} == expected_packages


def test_module_named_only_in_markdown_affects_only_format1_digest(grader_side_course):
    grader_side_course.write_source([*GRADER_SIDE_CELLS, make_markdown_cell("Compare the other.")])
    before = grader_side_course.assignment
    digest, format1_digest = before.digest, before.format1_digest
    grader_side_course.write_file("solutions/reference/other.py", "")
    after = grader_side_course.assignment
    assert after.format1_digest != format1_digest
    assert after.digest == digest
