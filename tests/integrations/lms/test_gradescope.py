"""Gradescope's export of submissions."""

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from autograder.grades.student_grades import compute_grades
from autograder.integrations.lms.systems import gradescope
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    export_table,
    import_download,
    read_submitted,
    store_scores,
)

SUBMITTER_A = "  - :name: Student A\n    :sid: 007\n    :email: a@example.edu\n"
SUBMITTER_B = "  - :name: Student B\n    :sid:\n    :email: b@example.edu\n"
HISTORY = """\
  :score: 5.0
  :results: !ruby/hash:ActiveSupport::HashWithIndifferentAccess
    output: "a: b"
  :history:
  - :created_at: &{number} 2027-03-01 10:00:00.000000000 Z
    :submitters:
    - :name: Student Z
      :email: z@example.edu
"""


def make_export(**submissions):
    """Each argument maps a directory name to its submitters and its time."""
    index, files = "---\n", {}
    for directory, (submitters, time) in submissions.items():
        index += f"{directory}:\n  :submitters:\n{submitters}  :created_at: {time}\n"
        index += HISTORY.format(number=directory)
        files[f"assignment_1_export/{directory}/hw.ipynb"] = directory
    return files | {"assignment_1_export/submission_metadata.yml": index}


def test_later_export_updates_submitters_groups_and_times(course):
    course.write_config(DEADLINE_CONFIG)
    import_download(
        course,
        make_export(
            submission_11=(SUBMITTER_A + SUBMITTER_B, "2027-03-05 14:30:00.123456000 -08:00")
        ),
    )
    store_scores(course)
    rows = export_table(course)
    assert {student_id: row["total"] for student_id, row in rows.items()} == {
        "007": "6.3",
        "b@example.edu": "6.3",
    }
    assert "Group work" in rows["007"]["notes"]

    later = "2027-03-06 10:00:00.000000000 Z"
    assert "2 replaced" in import_download(
        course, make_export(submission_12=(SUBMITTER_A, later), submission_13=(SUBMITTER_B, later))
    )
    assert [grade.group for grade in compute_grades(course.assignment)] == [None, None]


@given(
    st.recursive(
        st.text("07a: \n", max_size=3),
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
        max_leaves=8,
    )
)
def test_filtered_yaml_equals_yaml_without_other_keys(tree):
    def prune(node):
        if isinstance(node, dict):
            return {key: prune(value) for key, value in node.items() if key == "a"}
        return list(map(prune, node)) if isinstance(node, list) else node

    text = yaml.safe_dump({"b": tree, "c": tree})  # the second is an alias of the first
    assert gradescope.load_filtered_yaml(text.encode(), ["a"]) == [
        {"b": prune(tree), "c": prune(tree)}
    ]


@pytest.mark.parametrize("separator", ["...\n", "...\r\n", "---\n", "...\n---\n"])
def test_every_index_document_is_read(course, separator):
    time = "2027-03-05 14:30:00 Z"
    files = make_export(submission_1=(SUBMITTER_A, time), submission_2=(SUBMITTER_B, time))
    name = "assignment_1_export/submission_metadata.yml"
    files[name] = files[name].replace("\nsubmission_2:", f"\n{separator}submission_2:") + separator
    import_download(course, files)
    assert read_submitted(course).keys() == {"007", "b@example.edu"}


def test_directory_missing_from_index_is_skipped(course):
    files = make_export(submission_11=(SUBMITTER_A, "2027-03-05 10:00:00 Z"))
    files["assignment_1_export/submission_11/submission_metadata.yml"] = "a student's own"
    assert "submission_99" in import_download(
        course, files | {"x/submission_99/hw.ipynb": ""}, exit_code=1
    )
    assert read_submitted(course).keys() == {"007"}


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (None, "Import the whole export"),
        ("", "does not list the submitters"),
        ("submission_11: text", "does not list the submitters"),
        ("submission_11: [", "cannot be read"),
        (
            f"submission_11:\n  :submitters:\n{SUBMITTER_A}  :created_at: 3/4/2027 10:00",
            "day and month",
        ),
    ],
)
def test_unusable_index_is_rejected(course, index, cause):
    files = {"submission_11/hw.ipynb": "", "submission_12/hw.ipynb": ""}
    if index is not None:
        files["submission_metadata.yml"] = index
    assert cause in import_download(course, files, exit_code=2)
    assert not read_submitted(course)
