"""The audit's candidate answers to the five assignments all get the right verdict.

Functions are audited in real kernels. Values and choices need none: their candidates are literals,
which are graded here, and `test_variants.py` covers every parameter set.
"""

import contextlib
from dataclasses import replace

import pytest

from autograder.analysis.parsing import find_used_names
from autograder.authoring.audit import runner
from autograder.authoring.audit.candidates import (
    CandidateKind,
    generate_candidates,
    list_auditable_questions,
)
from autograder.authoring.audit.harness import QuestionHarness
from autograder.checks.context import CheckContext
from autograder.checks.variants import select_sets
from autograder.cli.display import MIN_TOLERANCE_MARGIN
from autograder.course.spec import build_grading_spec
from autograder.course.template import copy_template_course
from autograder.execution.launcher import Launcher
from autograder.grading import pipeline
from autograder.model.diagnostics import DiagnosticCode
from autograder.model.spec import Submission
from autograder.model.worked_answers import list_worked_answers
from tests.assignments.notebooks import get_solved_namespace
from tests.courses import ASSIGNMENT_NAMES, SampleCourse

SEED = 2027
#: Known mistakes that pass the visible tests. Their results are right, but they break a rule.
NOT_STOPPED = {"ps5-real-data": ["WrapsScikitLearn", "loop_over_columns"]}
#: The mistakes that are right on typical input. Every other one is wrong on it.
EDGE_CASE_MISTAKES = {
    "squared_distances": {"subtract_in_place"},
    "nearest_label": {"break_tie_by_last_row", "break_tie_by_label"},
    "add_noise_features": {"use_global_rng", "use_fixed_seed"},
    "rule_labels": {"include_boundary", "compare_signs", "treat_zero_as_negative"},
    "mean_accuracy": {"pool_test_points"},
    "split_impurity": {"count_equal_as_above", "drop_equal_values", "score_empty_side_zero"},
    "best_question": {"break_tie_by_last_split", "break_tie_by_threshold", "swap_loops"},
    "diagonal_feature": {"centre_on_batch"},
    "bootstrap_indices": {"use_global_rng", "use_fixed_seed"},
    "degree_sweep": {"sort_degrees"},
    "ridge_predictions": {"replace_zero_alpha", "wrap_scikit_learn"},
    "alpha_sweep": {"sort_alphas", "skip_zero"},
    "choose_and_test": {"break_tie_by_last_degree", "break_tie_by_lowest_degree"},
    "RidgeRegressor": {
        "DividesByZero",
        "RemembersTheFirstFit",
        "ReturnsNothing",
        "AcceptsAnyAlpha",
        "AcceptsZero",
        "WrapsScikitLearn",
    },
    "make_folds": {
        "use_fixed_seed",
        "accept_one_fold",
        "accept_empty_folds",
        "refuse_leave_one_out",
    },
    "cross_validate": {"assume_equal_folds", "cast_to_label_dtype"},
    "choose_alpha": {"break_tie_by_first_alpha", "break_tie_by_last_alpha", "sort_alphas"},
    "plot_weights": {"use_linear_axis", "omit_axis_label", "omit_legend", "reorder_names"},
    "best_columns": {"loop_over_columns"},
}

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=ASSIGNMENT_NAMES)
def spec(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("course")
    copy_template_course(root, {})
    course = SampleCourse(root, request.param)
    course.write_file(".autograder/seed", str(SEED))
    return replace(build_grading_spec(course.assignment), should_render_figures=False)


@pytest.fixture(scope="module")
def launcher(spec):
    with contextlib.closing(Launcher(spec.kernel_settings, spec.preload_modules)) as started:
        yield started


def get_hidden_test(question):
    [test] = [test for test in question.tests if test.points]
    return test


def has_key(question):
    return "check_answer(" in get_hidden_test(question).hidden_source


def test_audit_of_functions_finds_no_fault_and_gives_the_stated_partial_credit(
    spec, launcher, monkeypatch
):
    grade_candidate, mistake_results = QuestionHarness.grade_candidate, {}

    def grade_and_record(harness, candidate, seeds):
        results = grade_candidate(harness, candidate, seeds)
        if candidate.is_mistake_function:
            [mistake_results[candidate.label]] = results
        return results

    monkeypatch.setattr(QuestionHarness, "grade_candidate", grade_and_record)
    not_stopped, function_count = [], 0
    for index, (question, answer) in enumerate(list_auditable_questions(spec)):
        if has_key(question):
            continue
        mistake_results.clear()
        audit = runner.audit_question(spec, launcher, index, [SEED])
        assert not audit.fault_counts, question.name
        if audit.margin:
            assert audit.margin.max_correct_error <= 1 / MIN_TOLERANCE_MARGIN, question.name
            assert audit.margin.min_incorrect_error >= MIN_TOLERANCE_MARGIN, question.name
        if f"def {question.name}(" in answer.solution_source:
            function_count += 1
            assert audit.candidate_counts[CandidateKind.CORRECT] > 3, question.name
            assert audit.candidate_counts[CandidateKind.MISTAKE] >= 3, question.name
        assert_partial_credit(question, mistake_results)
        caught = audit.caught_by_visible_checks
        not_stopped += [mistake for mistake in caught if not caught[mistake]]
    assert function_count >= 5
    assert not_stopped == NOT_STOPPED.get(spec.name, [])


def assert_partial_credit(question, mistake_results):
    """An edge case costs at most half of the points, and typical input at least three quarters."""
    test = get_hidden_test(question)
    fractions = {
        mistake: round(result.get_cell_result(test).score_fraction, 9)
        for mistake, result in mistake_results.items()
    }
    edge_case_mistakes = EDGE_CASE_MISTAKES.get(question.name, set())
    assert {name for name in fractions if fractions[name] > 0.25} == edge_case_mistakes, fractions
    assert all(0.5 <= fractions[name] < 1 for name in edge_case_mistakes), fractions


def test_values_and_choices_get_the_right_verdict_and_hint(spec):
    questions = [pair for pair in list_auditable_questions(spec) if has_key(pair[0])]
    assert len(questions) >= 4
    for question, answer in questions:
        candidates = list(generate_candidates(spec, question, answer))
        assert sum(bool(candidate.hint) for candidate in candidates) >= 2, question.name
        for candidate in candidates:
            results = grade_literal(spec, question, candidate)
            label = question.name, candidate.label
            verdicts = [result.passed for result in results]
            assert all(verdicts) == (candidate.kind is CandidateKind.CORRECT), label
            assert not (candidate.is_blank and any(verdicts)), label
            hints = [
                diagnostic.params["text"]
                for result in results
                for diagnostic in result.diagnostics
                if diagnostic.code is DiagnosticCode.KNOWN_MISTAKE
            ]
            assert not candidate.hint or candidate.hint in hints, label
            errors = [result.error_ratio for result in results if not result.passed]
            assert not candidate.hint or all(
                error is None or error >= MIN_TOLERANCE_MARGIN for error in errors
            ), label


def grade_literal(spec, question, candidate):
    """Return the results of the hidden test of `question` for `candidate`, without a kernel."""
    namespace = get_solved_namespace(spec.name) | {question.name: None}
    with contextlib.suppress(NotImplementedError):  # which a blank answer raises
        exec(candidate.source, namespace)
    context = CheckContext(SEED, spec.reference_directory, {})
    with select_sets(spec.variants.get_literals({})), context:
        exec(get_hidden_test(question).hidden_source, namespace)
    return context.results


def test_wrong_function_costs_nothing_in_a_measurement_that_calls_it(spec, launcher):
    [notebook], questions = spec.source_notebooks, list_auditable_questions(spec)
    answers = list_worked_answers(notebook, spec.variants, "s001")
    measurements, wrong_names = [], set()
    for question, answer in questions:
        called = [
            (other, cell)
            for other, cell in questions
            if not has_key(other) and other.name in find_used_names(answer.solution_source)
        ]
        if has_key(question) and called:
            measurements.append(question)
            helper, cell = called[0]
            candidates = generate_candidates(spec, helper, cell)
            answers[cell.name] = next(c.source for c in candidates if c.is_mistake_function)
            wrong_names.add(helper.name)
    assert measurements

    submission = Submission("s001", {notebook.file_name: notebook.fill_answers(answers)})
    results = pipeline.grade_submission(spec, launcher, submission).result.question_results
    lost_names = {
        question.name
        for question, result in zip(spec.questions, results, strict=True)
        if any(result.compute_points(test) != test.points for test in question.tests)
    }
    assert lost_names == wrong_names
