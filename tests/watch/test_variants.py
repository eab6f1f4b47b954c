"""What a submission with variants reveals without using a try."""

from contextlib import closing

import pytest

from autograder.course.spec import build_grading_spec
from autograder.execution.launcher import Launcher
from autograder.grading import pipeline
from autograder.model.spec import Submission
from autograder.reporting.early.page import render_sections
from tests.variant_course import create_variant_course, draw_variants


@pytest.mark.slow
def test_visible_checks_do_not_reveal_which_numbers_scored_higher(tmp_path):
    course = create_variant_course(tmp_path)
    table = draw_variants(course)
    spec = build_grading_spec(course.assignment)
    [notebook] = spec.source_notebooks
    graded_ids, public_sections = [], set()
    with closing(Launcher(spec.kernel_settings, spec.preload_modules)) as launcher:
        for answers_id in ("s1", "s1x"):
            given = table.get_parameters("gap", table.select_index("gap", answers_id))
            answers = {
                "student_id": "student_id = 's1x'",
                "gap": f"gap = {{'square': {(given.a - given.b) ** 2}}}",
                "doubled": "raise ValueError((given.a, given.b))",
            }
            submission = Submission("s1", {"hw.ipynb": notebook.fill_answers(answers)})
            pipeline_result = pipeline.grade_submission(spec, launcher, submission)
            sections = render_sections(spec, pipeline_result)
            graded_ids.append(pipeline_result.result.variants[0].graded_id)
            public_sections.add((sections.receipt_lines, sections.visible_checks_html))

    assert graded_ids == ["s1", "s1x"]
    [(_, visible_checks_html)] = public_sections
    assert f"({given.a}, {given.b})" in visible_checks_html
