"""The release of an assignment with variants, and the source notebooks that are refused."""

import ast
import json
from types import SimpleNamespace

import pytest
from IPython.core.events import EventManager, available_events

from autograder.authoring import release
from autograder.course import inlining, variant_file, variant_inlining
from autograder.course.spec import build_grading_spec
from autograder.course.variants import find_sets_cell
from autograder.errors import UserError
from autograder.instant_checks.variants import SHOWN_ID_KEY
from autograder.model.variants import SOLUTION_INDEX
from tests.variant_course import (
    IMPORT_CELL,
    SUM_HINT,
    create_variant_course,
    draw_variants,
    format_variant_test,
)


@pytest.fixture(scope="module")
def assignment(tmp_path_factory):
    course = create_variant_course(tmp_path_factory.mktemp("course"))
    draw_variants(course)
    return course.assignment


def run_released_cells(assignment, typed_id):
    """Run the cells that show the numbers in plain Python, and return their globals."""
    cells = {cell.name: cell.released_source for cell in assignment.source_notebooks[0].cells}
    namespace = {}
    for source in (cells["variants"], cells["student_id"], f"student_id = {typed_id!r}"):
        exec(source, namespace)
    exec(f"{cells['numbers']}\n{cells['options']}", namespace)
    return namespace


def test_release_has_the_students_sets_and_no_key(assignment):
    files = release.generate_release_files(assignment)
    assert list(files) == ["hw.ipynb"]
    text = "".join("".join(cell["source"]) for cell in json.loads(files["hw.ipynb"])["cells"])
    sets = assignment.variants.variants["gap"]
    assert all(literal in text for literal in sets.students)
    assert not any(secret in text for secret in (sets.solution, SUM_HINT, "import autograder"))


def test_inlined_code_has_old_syntax_and_is_restored_to_its_import(assignment):
    source = find_sets_cell(assignment.source_notebooks[0]).released_source
    ast.parse(source.split("'''")[1], feature_version=(3, 9))
    assert inlining.restore_authored_source(source).endswith(f"\n{IMPORT_CELL['source']}")


def test_quotes_and_backslashes_survive_inlining():
    literal = repr({"text": "'''\\\"\n# fmt: on", "σ": "\\'"})
    namespace = {}
    exec(variant_inlining.pin_sets(IMPORT_CELL["source"], {"q": literal}), namespace)
    assert repr(vars(namespace["get_variant"]("q"))) == literal


@pytest.mark.parametrize(("typed_id", "student_id"), [("s1", "s1"), (" S 2", "s2"), (42, "0042")])
def test_notebook_shows_the_sets_that_the_grader_selects(assignment, capsys, typed_id, student_id):
    table = assignment.variants
    gap, sign = (
        table.get_parameters(name, table.select_index(name, student_id)) for name in ("gap", "sign")
    )
    assert run_released_cells(assignment, typed_id)["given"] == gap
    assert table.select_index("gap", student_id) != SOLUTION_INDEX
    output = capsys.readouterr().out
    assert f"From {gap.a} to {gap.b}." in output
    assert f"**({sign.letters['b']})** >=0" in output


def test_outputs_record_the_id_whose_numbers_they_show(assignment, monkeypatch):
    recorded = []
    monkeypatch.setattr(
        "IPython.display.display", lambda _data, *, metadata, raw: recorded.append(metadata)
    )
    run_released_cells(assignment, " S1x")
    assert recorded == [{SHOWN_ID_KEY: "s1x"}] * 2


def test_blank_id_asks_for_one_and_shows_no_numbers(assignment, capsys):
    run_released_cells(assignment, "")
    output = capsys.readouterr().out
    assert "Type your id" in output
    assert "From" not in output


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ({"student_id": None}, "no answer cell above it has the grade id student_id"),
        ({"variants": IMPORT_CELL["source"] + "\nx = 1"}, "in a cell of its own"),
        ({"variants": IMPORT_CELL["source"] + " as show"}, "without `as`"),
        ({"numbers": "given = get_variant(NAME)"}, "one string literal"),
        ({"numbers": "given = get_variant('a b')"}, "may contain only"),
        ({"numbers": "x = 1"}, "students would not see"),
        ({"gap_test": format_variant_test("given.a")}, "reads `given` from the notebook"),
        (
            {"gap_test": format_variant_test("get_variant('gap'), get_variant('sign')")},
            "several variants",
        ),
    ],
)
def test_misuse_is_refused_with_its_cell(tmp_path, replacements, message):
    with pytest.raises(UserError, match=rf"hw\.ipynb, cell \d+ .*{message}"):
        draw_variants(create_variant_course(tmp_path, **replacements))


def test_grading_before_a_build_names_the_command(tmp_path):
    with pytest.raises(UserError, match="Run `autograder build hw`"):
        build_grading_spec(create_variant_course(tmp_path).assignment)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"format": 1', b'"format": 2'),
        (b'"students"', b'"other"'),
        (b"{'a'", b"{'a b'"),
        (b"{'a': ", b"{'a': open(1) or "),
        (b'"gap"', b'"g\xff"'),
        (b"]", b""),
    ],
)
def test_damaged_file_is_refused(assignment, tmp_path, old, new):
    contents = variant_file.encode_table(assignment.variants)
    (tmp_path / variant_file.FILE_NAME).write_bytes(contents.replace(old, new))
    with pytest.raises(UserError, match="Restore it from version control"):
        variant_file.read_table(tmp_path)


def test_changing_the_id_after_seeing_numbers_warns_once(assignment, capsys, monkeypatch):
    events = EventManager(None, available_events)
    monkeypatch.setattr("IPython.get_ipython", lambda: SimpleNamespace(events=events))
    namespace = run_released_cells(assignment, "s1x")
    for typed_id, warning_count in (("S1X ", 0), ("s1", 1), ("s1", 0)):
        namespace["student_id"] = typed_id
        events.trigger("post_run_cell", None)
        assert capsys.readouterr().out.count("type 's1x' again") == warning_count
