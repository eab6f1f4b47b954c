"""From a submission's files to the notebook to grade, or to a diagnostic."""

import io
import json
import stat
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from autograder.errors import NeedsReviewError
from autograder.model.diagnostics import SubmissionCode, SubmissionDiagnostic
from autograder.model.result import SubmissionStatus
from autograder.submission import loading, notebook
from tests.courses import (
    GRADER_SIDE_CELLS,
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    make_cell,
    make_notebook,
)


@pytest.fixture(scope="module")
def correct_notebook(grader):
    return json.dumps(grader.fill_notebook(IN_KERNEL_ANSWERS), indent=1).encode()


def make_zip(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def get_total_score(result):
    return sum(cell_result.score or 0 for cell_result in result.cells)


@pytest.mark.parametrize("name", ["Final (2).IPYNB", "a/b/hw.ipynb", "hw.ipynb.txt", "hw"])
def test_a_notebook_is_found_under_any_name(grader, correct_notebook, name):
    result = grader.grade_files({name: correct_notebook, "hw.ipynb": grader.fill_notebook({})})
    assert (get_total_score(result), result.status) == (5, SubmissionStatus.REPAIRED)
    assert name in result.notes[0]


@pytest.mark.slow
def test_a_module_beside_a_zipped_notebook_can_be_imported(start_grader, grader):
    notebook_json = json.dumps(
        grader.fill_notebook(IN_KERNEL_ANSWERS | {"double": "from mine import double"})
    )
    inner = {
        "w/hw.ipynb": notebook_json,
        "w/mine.py": "double = lambda x: 2 * x",
        "__MACOSX/w/._hw.ipynb": "x",
    }
    inner["w/.ipynb_checkpoints/hw-checkpoint.ipynb"] = json.dumps(
        grader.fill_notebook({"double": "1"})
    )
    files = {"all.ZIP": make_zip({"in.zip": make_zip(inner)})}
    with start_grader(IN_KERNEL_CELLS) as kernel_grader:
        assert get_total_score(kernel_grader.grade_files(files)) == 5


@pytest.mark.parametrize(
    "save",
    [
        lambda text: b"\xef\xbb\xbf" + text.encode(),
        lambda text: text.replace("\n", "\r\n").replace("\\n", "\\r\\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace('"python3"', '"conda-env-mine"').encode(),
        lambda text: (
            text.replace('"nbformat_minor": 5', '"nbformat_minor": 0')
            .replace('"id":', '"_":')
            .encode()
        ),
    ],
)
def test_encoding_line_endings_and_kernel_name_need_no_repair(grader, correct_notebook, save):
    result = grader.grade_files({"hw.ipynb": save(correct_notebook.decode())})
    assert (get_total_score(result), result.status, result.notes) == (
        5,
        SubmissionStatus.GRADED,
        (),
    )


def test_two_copies_need_review_only_if_their_answers_differ(grader, correct_notebook):
    assert (
        get_total_score(
            grader.grade_files({"hw.ipynb": correct_notebook, "copy.ipynb": correct_notebook})
        )
        == 5
    )
    result = grader.grade_files(
        {
            "hw.ipynb": correct_notebook,
            "copy.ipynb": grader.fill_notebook({"double": "double = abs"}),
        }
    )
    assert result.status is SubmissionStatus.REVIEW
    assert "hw.ipynb, copy.ipynb" in result.notes[0]


FILES_BY_MESSAGE = {
    "is empty": {"hw.ipynb": b" \n"},
    "cut short": {"hw.ipynb": b'{"cells": [{"sour'},
    "web page": {"hw.ipynb": b"<!DOCTYPE html>"},
    "PDF": {"hw.ipynb": b"%PDF-1.7"},
    "has no cells": {"hw.ipynb": b"[1]"},
    "hw.ipynb is not a notebook of this": {"hw.ipynb": make_notebook(GRADER_SIDE_CELLS)},
    "only: hw.py, hw.zip": {"hw.py": b"x = 1", "hw.zip": b"PK broken"},
    "No file": {},
    "more than 2000 cells": {"hw.ipynb": make_notebook([make_cell("1")] * 2001)},
    "nested more than 100": {"hw.ipynb": b'{"cells": ' + b"[" * 200 + b"]" * 200 + b"}"},
    "nested more than": {"hw.ipynb": b'{"cells": ' + b"[" * 100_000},
    "2,000,000 values": {"hw.ipynb": b'{"cells": [' + b"[]," * 1_000_001},
    "20000 files": {"a.zip": make_zip({f"{n}": b"" for n in range(20_001)})},
    "nested more than 3": {
        "a.zip": make_zip({"b.zip": make_zip({"c.zip": make_zip({"d.zip": b""})})})
    },
}


@pytest.mark.parametrize("message", FILES_BY_MESSAGE)
def test_an_unusable_submission_needs_review_and_has_no_score(grader, message):
    result = grader.grade_files(FILES_BY_MESSAGE[message])
    assert result.status is SubmissionStatus.REVIEW
    assert message in result.notes[0]
    assert all(cell_result.score is None for cell_result in result.cells)


def test_an_unreadable_file_beside_the_release_is_not_a_blank(grader):
    assert (
        grader.grade_files({"hw.ipynb": grader.fill_notebook({}), "mine.ipynb": b"{"}).status
        is SubmissionStatus.REVIEW
    )


def test_size_limits_are_checked_before_anything_is_expanded(monkeypatch, tmp_path):
    monkeypatch.setattr(loading, "MAX_SUBMISSION_BYTES", 10**6)
    monkeypatch.setattr(notebook, "MAX_NOTEBOOK_BYTES", 10**6)
    (tmp_path / "big").write_bytes(bytes(10**6 + 1))
    for attempt in (
        lambda: loading.expand_zip_files({"a.zip": make_zip({"b": bytes(10**7)})}),
        lambda: loading.read_directory(tmp_path, ()),
        lambda: notebook.parse_notebook(bytes(10**6 + 1)),
    ):
        with pytest.raises(NeedsReviewError) as error_info:
            attempt()
        [diagnostic] = error_info.value.diagnostics
        assert diagnostic.code in (SubmissionCode.TOO_LARGE, SubmissionCode.NOTEBOOK_TOO_LARGE)
        assert diagnostic.params == {"limit": 1}


def test_symlinks_and_path_traversal_are_ignored(tmp_path):
    (tmp_path / "secret").write_text("x")
    (tmp_path / "s/kept").mkdir(parents=True)
    (tmp_path / "s/kept/file").write_text("y")
    (tmp_path / "s/link").symlink_to(tmp_path / "secret")
    (tmp_path / "s/up").symlink_to(tmp_path)
    assert loading.read_directory(tmp_path / "s", ()) == {"kept/file": b"y"}
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    archive = make_zip(
        {"../up": "x", "/abs": "x", "a\\..\\..\\up": "x", link: "secret", "fine": "z"}
    )
    assert set(loading.expand_zip_files({"a.zip": archive})) == {"a.zip", "a.zip/fine"}


JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(
            st.sampled_from(["nbgrader", "grade_id", "tags", "data", "checksum"]), inner
        )
    ),
    max_leaves=5,
)


@pytest.mark.slow
@given(
    st.integers(0, 9),
    st.sampled_from(["source", "metadata", "outputs", "id", "cell_type", "attachments"]),
    JSON_VALUES,
)
def test_any_value_in_a_cell_field_is_parsed_or_rejected_with_a_diagnostic(
    grader, index, field, value
):
    tree = grader.fill_notebook(IN_KERNEL_ANSWERS)
    tree["cells"][index][field] = value
    try:
        assert len(notebook.parse_notebook(json.dumps(tree).encode()).cells) == 10
    except NeedsReviewError as error:
        assert (field, error.diagnostics) == (
            "source",
            (SubmissionDiagnostic(SubmissionCode.CELL_WITHOUT_TEXT),),
        )
