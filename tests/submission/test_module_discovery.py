"""Finding and repairing a student's answer modules. No kernel is started."""

import io
import json
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.course.modules import find_syntax_error
from autograder.errors import NeedsReviewError
from autograder.model.diagnostics import SubmissionCode
from autograder.reporting.messages.formatting import format_submission_diagnostics
from autograder.similarity.documents import FeatureKind, FragmentExtractor
from autograder.submission.discovery import discover_notebooks
from autograder.submission.loading import expand_zip_files
from autograder.submission.module_repair import repair_module
from tests.courses import make_cell, make_notebook
from tests.ml_course import network
from tests.ml_course.network import ABSOLUTE_RELU, OTHER_STYLE, fill_layers

ANSWERED = fill_layers(relu=ABSOLUTE_RELU)


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    course = network.create_course(tmp_path_factory.mktemp("course"))
    course.write_file("source/hw/slow.py", "def relu(x): ...\naffine = softmax = 1\n")
    return course.assignment


@pytest.fixture(scope="module")
def discover(assignment):
    """A function that returns the discovered notebook, given the files to submit."""
    [notebook] = assignment.source_notebooks

    def discover_files(files):
        files = {"hw.ipynb": notebook.fill_answers({}), "nn/network.py": b""} | files
        files = expand_zip_files({path: data for path, data in files.items() if data is not None})
        return discover_notebooks([notebook], files)[0]

    return discover_files


def get_answers(discovered):
    cells = discovered.repaired.repaired_cells
    return {c.answer_cell.name: c.cell.source for c in cells if c.answer_cell and not c.is_blank}


def make_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def import_repaired(assignment, source):
    repaired = repair_module(assignment.answer_modules[0], source)
    namespace = {"__name__": "layers"}
    exec(repaired.source, namespace)
    return repaired, namespace


@pytest.mark.parametrize(
    "path",
    [
        *("layers.py", "code/nn/layers.py", "nn/Layers.PY", "layers (1).py", "layers-2.py"),
        *("smith_41_907_layers-1.py", "layers.py.txt", "layers copy.py", "final.py"),
    ],
)
def test_moved_or_renamed_file_wins_over_the_stub(assignment, discover, path):
    discovered = discover(
        {"nn/layers.py": assignment.support_files["nn/layers.py"], path: ANSWERED}
    )
    assert get_answers(discovered)["relu"] == f"# nn/layers.py\n{ABSOLUTE_RELU}"
    assert discovered.module_files["nn/layers.py"] == ANSWERED
    assert discovered.module_diagnostics[0].params == {"file": "nn/layers.py", "found": path}


def test_file_in_a_zip_brings_its_helpers_but_not_its_checkpoint(discover):
    files = {"a/layers.py": ANSWERED, "a/own.py": b"1", "a/.ipynb_checkpoints/layers.py": b"x = 1"}
    discovered = discover({"code.zip": make_zip(files)})
    student_files = discovered.add_modules({}, {})
    assert (student_files["nn/layers.py"], student_files["nn/own.py"]) == (ANSWERED, b"1")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_windows_file_is_read(discover, encoding):
    data = (ANSWERED.decode() + "# café\n").replace("\n", "\r\n").encode(encoding)
    assert ABSOLUTE_RELU in get_answers(discover({"nn/layers.py": data}))["relu"]


def test_missing_file_is_named_and_no_other_file_replaces_it(assignment, discover):
    files = {
        "hw/slow.py": assignment.support_files["slow.py"] + b"count_parameters = 1\n",
        "test_layers.py": b"from nn.layers import relu\nassert relu(1)",
    }
    discovered = discover(files)
    assert not get_answers(discovered)
    assert "nn/layers.py was not submitted" in format_submission_diagnostics(
        discovered.module_diagnostics
    )
    assert discovered.module_files["nn/layers.py"] == assignment.support_files["nn/layers.py"]


def test_backup_is_ignored_but_a_second_download_needs_review(discover):
    discovered = discover({"nn/layers.py": ANSWERED, "nn/layers_old.py": fill_layers()})
    assert discovered.module_files["nn/layers.py"] == ANSWERED
    with pytest.raises(NeedsReviewError) as error:
        discover({"nn/layers.py": ANSWERED, "layers (1).py": fill_layers()})
    assert error.value.diagnostics[0].code is SubmissionCode.SEVERAL_COPIES


@pytest.mark.parametrize(
    "data",
    [b"<!DOCTYPE html>", b"\x89PNG\0", b"See my e-mail.", ANSWERED + b"#" * 100_000],
    ids=range(4),
)
def test_file_that_is_not_python_or_is_too_long_needs_review(discover, data):
    with pytest.raises(NeedsReviewError) as error:
        discover({"nn/layers.py": data})
    assert format_submission_diagnostics(error.value.diagnostics).startswith("nn/layers.py ")


def test_answers_in_the_notebook_count_for_a_blank_module(assignment, discover):
    notebook = json.loads(assignment.source_notebooks[0].fill_answers({}))
    for source in (f"%%writefile nn/layers.py\n{ANSWERED.decode()}", ABSOLUTE_RELU):
        cells = [*notebook["cells"][:2], make_cell(source), *notebook["cells"][2:]]
        discovered = discover({"hw.ipynb": json.dumps(notebook | {"cells": cells}).encode()})
        assert ABSOLUTE_RELU in get_answers(discovered)["relu"]


def test_modules_alone_are_a_submission_only_if_the_notebook_has_no_answers(discover, tmp_path):
    with pytest.raises(NeedsReviewError):
        discover({"hw.ipynb": None, "layers.py": ANSWERED})
    course = network.create_course(tmp_path)
    course.write_source(network.CELLS[:-3])
    [discovered] = discover_notebooks(course.assignment.source_notebooks, {"layers.py": ANSWERED})
    assert discovered.path == "hw.ipynb"
    assert "relu" in get_answers(discovered)


@pytest.mark.parametrize(
    "relu",
    [
        *("def relu(x)\n    return x", "def relu(x):", "def relu(x):\n    return (x"),
        *('def relu(x):\n    """Unclosed\n    return x', "@cache\ndef relu(x):\n\tx = 1\n  y = 2"),
    ],
)
def test_syntax_error_costs_only_its_definition(assignment, relu):
    repaired, namespace = import_repaired(assignment, fill_layers(relu=relu).decode())
    assert repaired.extract_answer("relu") == relu
    with pytest.raises(SyntaxError, match=r"nn/layers\.py, line"):
        namespace["relu"](1)
    assert namespace["softmax"](namespace["np"].zeros((1, 2))).tolist() == [[0.5, 0.5]]


def test_failing_statement_and_deleted_definition_do_not_stop_the_import(assignment, capsys):
    source = fill_layers(affine="%matplotlib inline\nprint(relu(undefined))", count_parameters="")
    repaired, namespace = import_repaired(assignment, source.decode())
    assert "NameError" in capsys.readouterr().out
    assert repaired.restored_names == ("affine", "count_parameters")
    assert repaired.extract_answer("affine") == ""
    assert namespace["count_parameters"]([]) == 0
    assert "softmax" in namespace


def test_missing_library_still_stops_the_import(assignment):
    with pytest.raises(ModuleNotFoundError):
        import_repaired(assignment, "import os\nif os:\n    import absent_library")


@settings(max_examples=60)
@given(st.data())
def test_damage_to_one_definition_leaves_the_others(assignment, data):
    start = data.draw(st.integers(4, len(OTHER_STYLE["affine"])))
    noise = data.draw(st.text("()[]'\"\\:\n\t =@#", max_size=4))
    affine = OTHER_STYLE["affine"][:start] + noise + OTHER_STYLE["affine"][start + 2 :]
    source = fill_layers(relu=ABSOLUTE_RELU, affine=affine, softmax=OTHER_STYLE["softmax"])
    repaired = repair_module(assignment.answer_modules[0], source.decode())
    assert find_syntax_error(repaired.source) is None
    assert repaired.extract_answer("relu") == ABSOLUTE_RELU
    assert OTHER_STYLE["softmax"] in repaired.extract_answer("softmax")


def test_similarity_compares_each_answer_with_its_helpers(assignment):
    extractor = FragmentExtractor(assignment.source_notebooks, assignment.questions)
    assert not extractor.extract_from_files(assignment.support_files, {})
    original = fill_layers(**OTHER_STYLE)
    first, second = (
        extractor.extract_from_files({"layers.py": data}, {})[0]
        for data in (original, original.replace(b"_clip", b"_cut"))
    )
    assert (first.label, first.text.count("_clip")) == ("1 The activation", 2)
    assert set(first.features[FeatureKind.STRUCTURE]) == set(second.features[FeatureKind.STRUCTURE])
    assert first.features[FeatureKind.STRUCTURE]


def test_notebook_with_only_tests_is_graded_on_the_submitted_modules(tmp_path):
    course = network.create_course(tmp_path)
    course.write_source(network.CELLS[:-3])
    test = network.make_hidden_cell("1\n### NAME: again", "assert relu(-1) == 0")
    course.write_file("source/hw/more.ipynb", make_notebook([network.CELLS[1], test]))
    copies = discover_notebooks(course.assignment.source_notebooks, {"layers.py": ANSWERED})
    assert [copy.path for copy in copies] == ["hw.ipynb", "more.ipynb"]
