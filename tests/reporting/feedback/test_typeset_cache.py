"""The cache of typeset cells saves work, and never changes a page."""

import base64
import io
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from autograder.reporting.feedback import cells, images, typeset_cache, typesetting
from autograder.reporting.feedback.page import render_feedback_page
from tests.builders import (
    create_empty_assignment,
    make_autograded_cell,
    make_student_grade,
    write_autograded_notebook,
)

SOURCES = st.sampled_from(["x = 1", "*x* = 1", "$x^2$", "<script>", "# x", "\ud800", ""])
CELLS = st.builds(make_autograded_cell, SOURCES, st.sampled_from(["code", "markdown", "raw"]))


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    return create_empty_assignment(tmp_path_factory.mktemp("course"))


def render_page(assignment, student_id):
    grade = make_student_grade(student_id)
    return render_feedback_page(assignment, grade, assignment.source_notebooks[0], "")


def get_cache_path(assignment, student_id):
    return assignment.course.root / f".autograder/typeset/ps1/p1/{student_id}.json"


def fail_if_called(*arguments):
    raise AssertionError(f"The cache was not used for {arguments!r:.100}.")


@settings(max_examples=20)
@given(st.lists(CELLS, max_size=4), st.lists(CELLS, max_size=4))
def test_page_is_the_same_after_any_earlier_notebook(assignment, earlier_cells, current_cells):
    for notebook_cells in (earlier_cells, current_cells):
        write_autograded_notebook(assignment, "s1", *notebook_cells)
        page = render_page(assignment, "s1")
    get_cache_path(assignment, "s1").unlink(missing_ok=True)
    assert render_page(assignment, "s1") == page


def test_entries_from_a_worker_spare_all_typesetting_and_scaling(assignment, monkeypatch):
    photo = io.BytesIO()
    noise = np.random.default_rng(0).integers(255, size=(400, 400, 3), dtype=np.uint8)
    Image.fromarray(noise).save(photo, "PNG")
    attachments = {"a": {"image/png": base64.b64encode(photo.getvalue()).decode()}}
    directory = write_autograded_notebook(
        assignment,
        "s2",
        make_autograded_cell("x = 1"),
        make_autograded_cell("$x$ ![](attachment:a)", "markdown", attachments=attachments),
    )
    expected = render_page(assignment, "s2")
    assert b"data:image/jpeg" in expected
    get_cache_path(assignment, "s2").unlink()

    monkeypatch.setattr(images, "_encode_thumbnail", fail_if_called)  # once for each process
    notebook = json.loads((directory / "p1.ipynb").read_bytes())
    typeset_cache.save_entries(assignment, "s2", "p1", cells.typeset_notebook(notebook, "python"))
    monkeypatch.setattr(typesetting, "render_rich_text", fail_if_called)
    monkeypatch.setattr(images, "downscale_image", fail_if_called)
    assert render_page(assignment, "s2") == expected


@pytest.mark.parametrize("contents", [b"", b"[1]", b"7", b"\xff", b'{"a": 1}'])
def test_damaged_cache_is_ignored(assignment, contents):
    write_autograded_notebook(assignment, "s3", make_autograded_cell("x = 1"))
    expected = render_page(assignment, "s3")
    get_cache_path(assignment, "s3").write_bytes(contents)
    assert render_page(assignment, "s3") == expected


def test_fallback_after_a_timeout_is_not_stored(assignment, monkeypatch):
    write_autograded_notebook(assignment, "s4", make_autograded_cell("*slow*", "markdown"))
    with monkeypatch.context() as patch:
        patch.setattr(
            typesetting, "render_rich_text", lambda text, _: typesetting.render_plain_text(text)
        )
        assert b"<pre>*slow*</pre>" in render_page(assignment, "s4")
    assert b"<em>slow</em>" in render_page(assignment, "s4")
