"""An assignment that is written for Polars, whose cases hold its frames."""

from tests.ml_course import classes
from tests.ml_course.classes import Exercise

TOTALS = "def totals(table):\n    return "
EXERCISE = Exercise(
    "totals",
    "Write `totals(table)`, the sum of `price` for each `town`.",
    TOTALS + 'table.group_by("town").agg(pl.col("price").sum())',
    "from autograder import check\n"
    "def generate_tables(rng):\n"
    "    towns = rng.choice(list('abc'), 20)\n"
    "    return [(pl.DataFrame({'town': towns, 'price': rng.uniform(1, 9, 20)}),)]\n"
    "check(totals, on=generate_tables)",
    (TOTALS + 'table.lazy().group_by("town").sum().sort("price")',),
    {TOTALS + 'table.group_by("town").mean()': "import polars as pl\nprint(totals("},
)


def test_answers_are_graded_as_labelled(tmp_path):
    setup = 'import polars as pl\npl.DataFrame({"a": [2, 1]}).group_by("a").len()'
    course = classes.create_course(tmp_path, setup, [EXERCISE])
    classes.submit_answers(course, [EXERCISE])
    course.grade()
    classes.assert_graded_as_labelled(classes.read_results(course), EXERCISE)
