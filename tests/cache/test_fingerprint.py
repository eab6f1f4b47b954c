"""Which changes to the source or the reference count as changes to the code."""

import pytest

from autograder.analysis.parsing import ANY_MODULE, scan_top_level_imports
from autograder.cache.fingerprint import compute_fingerprint
from tests.courses import (
    GRADER_SIDE_CELLS,
    REFERENCE,
    format_hidden_region,
    make_answer_cell,
    make_cell,
    make_markdown_cell,
    make_test_cell,
)

RULES = """
from autograder import Formula, require as need

SIZE = Value(3, mistakes={"Too small.": 2, "Too big.": 4})
SLOPE = Formula("2*x", mistakes={"Not derived.": "x**2"})
KIND = Choice("a", wrong={"b": "Not b."}, hint="Name one.")

def rule(f, rng):
    need(f(1) > 0, "Not positive.")
    need(f(2) > 0, sentence="Negative at two.")
    need(f(3) != "same", "same")
    print("Only printed.")
"""


@pytest.fixture
def course(grader_side_course):
    return grader_side_course


def requires_rerun(course, change):
    before = compute_fingerprint(course.assignment)
    change()
    return not before.has_same_behavior(compute_fingerprint(course.assignment))


@pytest.mark.parametrize(
    ("old", "new", "should_rerun"),
    [
        ("The root is missing.", "Take the root.", False),
        ("Too small.", "Think bigger.", False),
        ("Not derived.", "Derive it.", False),
        ("Not b.", "Never b.", False),
        ("Name one.", "Name any.", False),
        ("Not positive.", "Below zero.", False),
        ("Negative at two.", "Below zero.", False),
        ("Too small.", "Too big.", True),  # one entry of the dict is lost
        ("Negative at two.", "Not positive.", True),  # two rules become one
        ("The root is missing.", "", True),
        ('"b": "Not', '"c": "Not', True),
        ('"same")', '"other")', True),
        ("Only printed.", "Still printed.", True),
        ("values @ values", "values @ values + 1", True),
    ],
)
def test_only_what_is_certainly_a_hint_can_be_reworded_freely(course, old, new, should_rerun):
    path = course.write_file("solutions/reference/sums.py", REFERENCE + RULES)
    assert (
        requires_rerun(course, lambda: path.write_text(path.read_text().replace(old, new)))
        == should_rerun
    )


@pytest.mark.parametrize(
    "use",
    [
        "def need(a, b): return a == b",
        "LENGTH = len(KIND.hint)",
        "LENGTH = len(getattr(KIND, 'hint'))",
        "try: rule(abs, 0)\nexcept AssertionError as error: SAID = str(error)",
    ],
)
def test_a_hint_that_code_may_read_is_code(course, use):
    path = course.write_file("solutions/reference/sums.py", REFERENCE + RULES + use)
    assert requires_rerun(
        course, lambda: path.write_text(path.read_text().replace("Not pos", "Not  pos"))
    )


def make_solved_cell(body, above=""):
    return make_answer_cell("f", f"### BEGIN SOLUTION\n{above}\ndef f(): {body}\n### END SOLUTION")


READS_DOCSTRING = make_test_cell(
    "t", 1, format_hidden_region("import autograder", "assert getattr(f, '__doc__') == 'a'")
)


def make_tagged_cell(source, *tags):
    return make_cell(source) | {"metadata": {"tags": list(tags)}}


@pytest.mark.parametrize(
    ("old", "new", "should_rerun"),
    [
        ([make_cell("%time x = 1\ny = 'a'")], [make_cell('%time x = 1\n\ny = "a"  # why')], False),
        (
            [make_test_cell("t", 1, "assert 1")],
            [make_test_cell("t", 2, '"""Why."""\nassert 1')],
            False,
        ),
        (
            [make_cell("%run a.ipynb"), make_markdown_cell("A")],
            [make_cell("%run a.ipynb"), make_markdown_cell("B")],
            False,
        ),
        ([make_solved_cell("return 1")], [make_solved_cell("return 2")], False),
        (
            [make_solved_cell("return 1", "import a as b")],
            [make_solved_cell("return 1", "import c as b")],
            True,
        ),
        ([make_cell("%time x = 1")], [make_cell("%time x = 2")], True),
        ([make_cell("%%bash\n# a")], [make_cell("%%bash\n# b")], True),
        ([make_cell("x = 1"), make_cell("x = 2")], [make_cell("x = 2"), make_cell("x = 1")], True),
        ([make_cell("x = 1")], [make_tagged_cell("x = 1", "skip-execution")], True),
        ([make_test_cell("t", 1, "0.5")], [make_test_cell("t", 1, "0.5;")], True),
        (
            [make_test_cell("t", 1, "assert 1")],
            [make_test_cell("t", 1, format_hidden_region("assert 1"))],
            True,
        ),
        (
            [make_test_cell("t", 1, format_hidden_region("assert 1"))],
            [make_test_cell("t", 1, format_hidden_region("assert 2"))],
            True,
        ),
        ([make_test_cell("t", 1, "assert 1")], [make_test_cell("u", 1, "assert 1")], True),
        ([make_cell("def f(): 'a'\nf.__doc__")], [make_cell("def f(): 'b'\nf.__doc__")], True),
        (
            [make_cell("open('hw.ipynb')"), make_markdown_cell("A")],
            [make_cell("open('hw.ipynb')"), make_markdown_cell("B")],
            True,
        ),
        (
            [make_cell("!grep A hw.ipynb | wc"), make_markdown_cell("A")],
            [make_cell("!grep A hw.ipynb | wc"), make_markdown_cell("B")],
            True,
        ),
        (
            [make_cell("%%bash\ncat hw.ipynb"), make_markdown_cell("A")],
            [make_cell("%%bash\ncat hw.ipynb"), make_markdown_cell("B")],
            True,
        ),
        (
            [make_cell("def f(): 'a'"), READS_DOCSTRING],
            [make_cell("def f(): 'b'"), READS_DOCSTRING],
            True,
        ),
    ],
)
def test_cells_count_by_what_they_do(course, old, new, should_rerun):
    course.write_source([*GRADER_SIDE_CELLS, *old])
    assert (
        requires_rerun(course, lambda: course.write_source([*GRADER_SIDE_CELLS, *new]))
        == should_rerun
    )


def test_a_module_beside_the_notebook_may_read_its_docstrings(course):
    course.write_file("source/hw/examples.py", "import doctest")
    course.write_source([*GRADER_SIDE_CELLS, make_cell("def f(): '>>> 1'")])
    assert requires_rerun(
        course,
        lambda: course.write_source([*GRADER_SIDE_CELLS, make_cell("def f(): '>>> 2'")]),
    )


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("import a.b as c, d  # import e", {"a", "d"}),
        ("def f(:\n    from a.b import (c,\n d)", {"a"}),
        ("try: import a\nexcept E: x = 1; import b, \\\n c", {"a", "b", "c"}),
        ("m = importlib.import_module('a.b')", {"a"}),
        ("m = __import__('a' + name)", {ANY_MODULE}),
        ("%load_ext a", {"load_ext", "a"}),
    ],
)
def test_imports_are_found_in_any_text(text, names):
    assert scan_top_level_imports([text]) == names
