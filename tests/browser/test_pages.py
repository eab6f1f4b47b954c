"""The feedback page and the class report in a real browser."""

import pytest

from autograder.model.result import SubmissionStatus
from autograder.reporting import feedback, report
from tests.builders import (
    PIXEL,
    create_empty_assignment,
    get_page_path,
    make_autograded_cell,
    make_cell_grade,
    make_display_output,
    make_student_grade,
    make_submission_diagnostic,
    write_autograded_notebook,
)

pytestmark = pytest.mark.slow

SCRIPT = "<script>window.ran = 1</script>"
HOSTILE = (
    f'{SCRIPT} <img src="beacon.png" onerror="window.ran = 1"> <iframe src="beacon.html"></iframe> '
    '<a href="javascript:window.ran = 1">link</a> <meta http-equiv="refresh" content="0;beacon"> '
    '</div></main><p style="position: fixed" class="total">100</p> <style>@import "beacon";</style>'
)


@pytest.fixture(scope="module")
def page_urls(tmp_path_factory):
    assignment = create_empty_assignment(tmp_path_factory.mktemp("course"))
    svg = f'<svg xmlns="http://www.w3.org/2000/svg">{SCRIPT}<image href="beacon.png"/></svg>'
    outputs = [
        {"output_type": "stream", "text": HOSTILE},
        {"output_type": "error", "traceback": [HOSTILE]},
        *(
            make_display_output({kind: HOSTILE})
            for kind in ("text/html", "text/markdown", "text/plain")
        ),
        make_display_output({"image/svg+xml": svg}),
        make_display_output({"image/png": PIXEL, "application/javascript": "window.ran = 1"}),
    ]
    write_autograded_notebook(
        assignment,
        "s #1",
        make_autograded_cell(HOSTILE, outputs=outputs, name=HOSTILE),
        make_autograded_cell(HOSTILE, "markdown"),
        make_autograded_cell(HOSTILE, "raw"),
        make_autograded_cell(rf"$\text{{{SCRIPT}}}$ $$\frac{{a}}{{b}} {'+ x' * 80}$$", "markdown"),
    )
    failed_grade = make_cell_grade(
        "a_long_name_" * 6, 9, 20, messages=(HOSTILE,), mistakes=(HOSTILE,)
    )
    hostile_fields = {
        "name": HOSTILE,
        "diagnostics": (make_submission_diagnostic(HOSTILE),),
        "comments": {("p1", HOSTILE): HOSTILE},
    }
    grades = [
        make_student_grade("s #1", failed_grade, **hostile_fields),
        make_student_grade("s2", failed_grade, status=SubmissionStatus.REVIEW, **hostile_fields),
        make_student_grade("s3", make_cell_grade("q", 10, 20)),
        make_student_grade("s4", make_cell_grade("q", 0.5, 20)),
    ]
    feedback.refresh_pages(assignment, grades)
    return {
        "feedback": get_page_path(assignment, "s #1").as_uri(),
        "review": get_page_path(assignment, "s2").as_uri(),
        "report": report.write_class_report(assignment, grades).as_uri(),
    }


@pytest.mark.parametrize("page_name", ["feedback", "review", "report"])
def test_hostile_text_is_inert_and_fits_a_phone(browser, page_urls, page_name):
    # Without the page's policy, which would otherwise hide a fault in the sanitising.
    with browser.new_context(bypass_csp=True, viewport={"width": 360, "height": 700}) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(page_urls[page_name])
        assert requests == [page_urls[page_name]]
        assert page.evaluate("window.ran") is None
        assert page.locator("script").count() == (page_name == "report")
        assert page.locator("iframe, [onerror], [href^=javascript], .cell .total").count() == 0
        assert SCRIPT in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("page_name", ["feedback", "report"])
def test_content_security_policy_blocks_an_injected_script(page, page_urls, page_name):
    page.goto(page_urls[page_name])
    page.evaluate(
        "html => document.body.append(document.createRange().createContextualFragment(html))",
        SCRIPT,
    )
    assert page.evaluate("window.ran") is None


def test_maths_and_images_are_drawn(page, page_urls):
    page.goto(page_urls["feedback"])
    above, below = (part.bounding_box() for part in page.locator("mfrac mi").all())
    assert above["y"] + above["height"] <= below["y"]
    assert page.locator("img[src^='data:image/png']").evaluate("img => img.naturalWidth") == 1


def test_report_notes_fill_the_width_of_a_phone(page, page_urls):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(page_urls["report"])
    notes = page.locator("#students .notes").first.bounding_box()
    assert notes["width"] > 320 and notes["x"] + notes["width"] <= 375


def test_report_table_sorts_numerically_and_links_to_feedback(page, page_urls):
    page.goto(page_urls["report"])
    for expected in (["s4", "s #1", "s3", "s2"], ["s3", "s #1", "s4", "s2"]):
        page.get_by_role("button", name="Total").click()
        assert page.locator("#students tbody th").all_inner_texts() == expected
    page.get_by_role("link", name="s #1").click()
    assert page.inner_text(".total") == "9 / 20"
