"""Drawing parameter sets, keeping them stable, and checking every one of them."""

from contextlib import closing

import pytest

from autograder.authoring import release, variant_drawing
from autograder.authoring.variant_validation import find_set_problems
from autograder.checks.variants import VariantGenerator
from autograder.course.spec import build_grading_spec
from autograder.errors import UserError
from autograder.execution.launcher import Launcher
from autograder.instant_checks.variants import get_variant
from autograder.model.variants import SOLUTION_INDEX, parse_parameters
from tests.variant_course import (
    VARIANT_REFERENCE,
    create_variant_course,
    draw_variants,
    format_solution,
    make_variant_cells,
)
lazy from autograder import Value

NEW_SEED = "c.Autograder.variant_seed = 'spring'"


def draw_sets(draw, count=32, key_functions=(), seed="0"):
    return variant_drawing.draw_sets(VariantGenerator("q", draw, count, key_functions), seed)


def draw_digit(rng):
    return {"n": rng.integers(10)}


@pytest.mark.parametrize("seed", "012")
def test_small_space_gives_students_every_set_but_the_solutions(seed):
    sets = draw_sets(draw_digit, seed=seed)
    assert sets.solution == draw_sets(draw_digit, seed="another term").solution
    assert sorted([sets.solution, *sets.students]) == [f"{{'n': {n}}}" for n in range(10)]


def test_key_rejects_draws_whose_mistakes_collide():
    def make_key(given):
        return Value(given.n**2, mistakes={"doubled": 2 * given.n, "constant": 10})

    sets = draw_sets(draw_digit, key_functions=(make_key,))
    numbers = {parse_parameters(literal).n for literal in (sets.solution, *sets.students)}
    assert numbers == set(range(10)) - {0, 2, 5}


@pytest.mark.parametrize(
    ("draw", "count", "message"),
    [
        (lambda rng: None, 8, "no usable set"),
        (lambda rng: {"n": rng.integers(3)}, 8, "only 3 distinct sets"),
        (lambda rng: [1], 8, "is not a dict"),
        (lambda rng: {"n": float("nan")}, 8, "finite numbers"),
        (lambda rng: {"a b": 1}, 8, "not a Python identifier"),
        (lambda rng: 1 / 0, 8, r"raised ZeroDivisionError.* line \d+"),
        (draw_digit, 10**9, "from 3 to 1000"),
    ],
)
def test_unusable_generator_is_refused(draw, count, message):
    with pytest.raises(UserError, match=message):
        draw_sets(draw, count)


def test_missing_generator_is_refused(tmp_path):
    course = create_variant_course(tmp_path, VARIANT_REFERENCE.replace('"sign"', '"sing"'))
    with pytest.raises(UserError, match=r"'sign'.* 0 generators"):
        draw_variants(course)


def test_edits_keep_the_stored_sets_until_they_are_redrawn(tmp_path, caplog):
    course = create_variant_course(tmp_path)
    table = draw_variants(course)
    edited = VARIANT_REFERENCE.replace("draw_sign", "renamed").replace("-50, 50", "-99, 99")
    course.write_file("solutions/reference/gaps.py", edited)
    course.write_source(make_variant_cells(options=None, sign=None, sign_test=None))
    assert draw_variants(course).variants == {"gap": table.variants["gap"]}
    course.write_source(make_variant_cells())
    assert draw_variants(course) == table

    variant_drawing.warn_about_changed_generators(course.assignment)
    [warning] = caplog.messages
    assert "'gap' now draws other sets" in warning
    redrawn = draw_variants(course, should_redraw=True)
    assert redrawn.variants["gap"] != table.variants["gap"]
    assert redrawn.variants["sign"] == table.variants["sign"]


def test_new_seed_redraws_only_until_work_arrives(tmp_path, caplog):
    course = create_variant_course(tmp_path)
    first = draw_variants(course).variants["gap"]
    digest = course.assignment.digest
    course.write_config(NEW_SEED)
    assert course.assignment.digest == digest
    table = draw_variants(course)
    assert table.variants["gap"].students != first.students
    assert table.variants["gap"].solution == first.solution
    assert course.assignment.digest != digest

    course.submit(s1={})
    course.write_config()
    assert draw_variants(course) == table
    assert "keeps its parameter sets" in caplog.text
    with pytest.raises(UserError, match="was not redrawn"):
        draw_variants(course, should_redraw=True)


def test_released_sets_are_replaced_only_by_a_redraw(tmp_path):
    course = create_variant_course(tmp_path)
    table = draw_variants(course)
    release_files = release.generate_release_files(course.assignment)
    release.write_release(course.assignment, release_files, should_register=False)
    sets_path = course.root / "source/hw/.variants.json"
    sets_path.unlink()
    assert draw_variants(course) == table

    course.write_config(NEW_SEED)
    with pytest.raises(UserError, match=r"variant_seed back to 0.*build hw --redraw"):
        draw_variants(course)
    assert course.assignment.variants == table
    sets_path.unlink()
    with pytest.raises(UserError, match=r"restore .*\.variants\.json"):
        draw_variants(course)
    assert draw_variants(course, should_redraw=True).variants != table.variants

    sets_path.unlink()
    course.submit(s1={})
    with pytest.raises(UserError, match="was not redrawn"):
        draw_variants(course, should_redraw=True)


def test_authors_kernel_gets_the_solutions_set_before_any_build(tmp_path, monkeypatch):
    course = create_variant_course(tmp_path)
    monkeypatch.chdir(course.root / "source/hw")
    assert get_variant("gap") == draw_variants(course).get_parameters("gap", SOLUTION_INDEX)


@pytest.mark.slow
def test_fault_in_a_single_set_is_found(tmp_path):
    table = draw_variants(create_variant_course(tmp_path / "original"))
    last_gap, last_sign = table.get_parameters("gap", 7), table.get_parameters("sign", 3)
    course = create_variant_course(
        tmp_path / "original",
        VARIANT_REFERENCE.replace(
            "given.a + given.b}",
            f"(given.a - given.b) ** 2 + (given != type(given)(**{vars(last_gap)}))}}",
        ),
        sign=format_solution(
            f'sign = "e" if shuffled.letters == {last_sign.letters} else shuffled.letters["b"]'
        ),
        doubled=format_solution('doubled = double(vars(given)["a"])'),
    )
    spec = build_grading_spec(course.assignment)
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        problems = {cell.name: message for cell, message in find_set_problems(spec, launcher)}

    assert problems.keys() == {"gap_test", "sign_test", "doubled"}
    assert f"{vars(last_gap)}: The known mistake" in problems["gap_test"]
    assert "of 'square' equals the key" in problems["gap_test"]
    assert f"{vars(last_sign)}: The solution fails" in problems["sign_test"]
    assert "would be right for every student" in problems["doubled"]
