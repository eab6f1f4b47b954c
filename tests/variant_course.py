"""A small assignment with variants: a value, shuffled letters and a result on one's own data."""

from autograder.authoring import variant_drawing
from tests.courses import (
    SampleCourse,
    format_hidden_region,
    format_solution_function,
    make_answer_cell,
    make_locked_cell,
    make_markdown_cell,
    make_test_cell,
)

SUM_HINT = "This is the sum."
VARIANT_REFERENCE = f"""
from autograder import Choice, Value, shuffle_letters, variant_generator

def make_gap_key(given):
    mistakes = {{{SUM_HINT!r}: given.a + given.b}}
    return {{"square": Value((given.a - given.b) ** 2, mistakes=mistakes)}}

@variant_generator("gap", count=8, key=make_gap_key)
def draw_gap(rng):
    a, b = rng.integers(-50, 50, size=2)
    return None if a == b else {{"a": a, "b": b}}

SIGN = Choice("b", wrong={{"a": "Not a.", "c": "Not c.", "d": "Not d."}})

@variant_generator("sign", count=4)
def draw_sign(rng):
    return {{"letters": shuffle_letters(rng, "abcd")}}

def double(x):
    return 2 * x
"""
IMPORT_CELL = make_locked_cell(
    "variants",
    "from autograder.instant_checks.variants import get_variant, show_options, show_variant",
)
ID_CELL = make_answer_cell(
    "student_id", 'student_id = ""\n### BEGIN SOLUTION\nstudent_id = "x"\n### END SOLUTION'
)


def format_solution(source):
    return f"### BEGIN SOLUTION\n{source}\n### END SOLUTION"


def format_variant_test(line):
    return format_hidden_region(
        "from autograder import Value, check, check_answer, get_variant, reference",
        "ref = reference('gaps')",
        line,
    )


def make_variant_cells(**replacements):
    """Return the cells, worth 4 + 2 + 1 + 3 points. `replacements` has sources by grade id."""
    cells = [
        make_markdown_cell("# Gaps"),
        IMPORT_CELL,
        ID_CELL,
        make_markdown_cell("## 1 The squared gap"),
        make_locked_cell(
            "numbers", 'given = get_variant("gap")\nshow_variant(f"From {given.a} to {given.b}.")'
        ),
        make_answer_cell("gap", format_solution('gap = {"square": (given.a - given.b) ** 2}')),
        make_test_cell(
            "gap_test",
            4,
            format_variant_test("check_answer(gap, ref.make_gap_key(get_variant('gap')))"),
        ),
        make_markdown_cell("## 2 Its sign"),
        make_locked_cell(
            "options",
            'shuffled = get_variant("sign")\n'
            'show_options("A square is", shuffled.letters, a="<0", b=">=0", c="odd", d="even")',
        ),
        make_answer_cell("sign", format_solution('sign = shuffled.letters["b"]')),
        make_test_cell(
            "sign_test",
            2,
            format_variant_test(
                "check_answer(sign, ref.SIGN.relabel(get_variant('sign').letters))"
            ),
        ),
        make_markdown_cell("## 3 Doubling"),
        make_answer_cell("double", format_solution_function("double(x)", "return 2 * x")),
        make_test_cell(
            "double_test",
            1,
            format_variant_test("check(double, against=ref.double, on=lambda rng: [(3,), (8,)])"),
        ),
        make_markdown_cell("## 4 On your number"),
        make_answer_cell("doubled", format_solution("doubled = double(given.a)")),
        make_test_cell(
            "doubled_test",
            3,
            "assert doubled % 2 == 0 and abs(doubled) >= abs(given.a)\n"
            + format_variant_test("check_answer(doubled, Value(2 * get_variant('gap').a))"),
        ),
    ]
    names = [cell["metadata"].get("nbgrader", {}).get("grade_id") for cell in cells]
    return [
        cell | {"source": replacements.get(name, cell["source"])}
        for name, cell in zip(names, cells, strict=True)
        if replacements.get(name, "") is not None
    ]


def create_variant_course(root, reference=VARIANT_REFERENCE, config="", **replacements):
    """Write the course in `root`, without drawing its sets."""
    course = SampleCourse.create(root, make_variant_cells(**replacements), config)
    course.write_file("solutions/reference/gaps.py", reference)
    return course


def draw_variants(course, **options):
    """Draw and store the sets of `course` as a build does, and return them."""
    assignment = variant_drawing.update_variants(course.assignment, **options)
    variant_drawing.save_variants(assignment)
    return assignment.variants
