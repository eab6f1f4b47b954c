"""The contents of a feedback page, rendered from constructed grades."""

import base64
import io
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from bs4 import BeautifulSoup
from PIL import Image
lazy from sklearn.linear_model import Ridge
lazy from sklearn.utils import estimator_html_repr

from autograder.course.assignment import Assignment
from autograder.grades.deadlines.settings import load_deadline_settings
from autograder.model.diagnostics import (
    Diagnostic,
    DiagnosticCode,
    SubmissionCode,
    SubmissionDiagnostic,
)
from autograder.model.result import CheckResult, Counterexample, SubmissionStatus
from autograder.reporting.feedback import cells, refresh_pages, typesetting
from tests import courses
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


@pytest.fixture
def assignment(tmp_path):
    return create_empty_assignment(tmp_path)


def render_page(assignment, grade=None, *notebook, name="p1"):
    write_autograded_notebook(assignment, "s1", *notebook)
    refresh_pages(assignment, [grade or make_student_grade()])
    return BeautifulSoup(get_page_path(assignment, notebook=name).read_bytes(), "html.parser").main


def get_text(node):
    return " ".join(node.text.split())


def test_failed_question_shows_diagnostic_hint_and_comment(assignment):
    failed_grade = make_cell_grade(
        "gap-hidden", 0.5, messages=("`gap` is off.", "Use abs."), mistakes=("Use abs.",)
    )
    cell_grades = make_cell_grade("gap-visible", 0, 0), failed_grade, make_cell_grade("fine", 2)
    grade = make_student_grade(
        "s1", *cell_grades, comments={("p1", "gap"): "Close.", ("p1", "fine"): "Neat."}
    )
    page = render_page(assignment, grade, make_autograded_cell("def gap(): ...", name="gap"))
    assert get_text(page.select_one(".total")) == "2.5 / 4"
    [card] = page.select("#fix .card")
    assert get_text(card) == "gap 0.5 / 2 gap is off. Use abs. Marker’s comment: Close."
    assert card.code.text == "gap"
    assert "def gap" in page.select_one(card.a["href"]).text
    assert "Neat." in page.text


def test_named_checks_show_points_and_counterexample(assignment):
    example_source = "x = np.array([1 < 2,\n              3])\ngap(x)"
    example = Counterexample(
        example_source, "2", "-2", "return -x", Diagnostic(DiagnosticCode.WRONG_SIGN)
    )
    checks = (
        CheckResult(4, True, name="typical input"),
        CheckResult(2, True, name="typical input"),
        CheckResult(3, False, name="ties", counterexample=example),
        CheckResult(
            1,
            False,
            counterexample=example,
            failure_signature="SECRET",
            staff_diagnostics=(Diagnostic(DiagnosticCode.ROUNDED),),
        ),
    )
    page = render_page(
        assignment, make_student_grade("s1", replace(make_cell_grade("gap", 3, 5), checks=checks))
    )
    assert [get_text(row) for row in page.select("#fix .parts tr")] == [
        "✓ typical input 3 / 3",
        "✗ ties 0 / 1.5",
        "✗ other checks 0 / 0.5",
    ]
    [rendered] = page.select("#fix .example")
    assert [pre.text for pre in rendered("pre")] == [example_source, "2", "-2", "return -x"]
    assert "wrong sign" in rendered.text
    assert "SECRET" not in str(page) and "rounded" not in page.text


def test_replaced_helper_is_shown_with_a_full_score(assignment):
    replaced = Diagnostic(DiagnosticCode.HELPERS_REPLACED, {"names": ["mean"]})
    page = render_page(
        assignment,
        make_student_grade(
            "s1",
            replace(make_cell_grade("gap", 2), diagnostics=(replaced,)),
            make_cell_grade("fine", 2),
        ),
    )
    [card] = page.select(".remarked")
    assert card.code.text == "mean"


def test_comment_renders_markdown_and_maths_but_escapes_html(assignment):
    comment = "**Close**: $x^2$ is not 2*a*b.\n✓ Uses `mean` <b>twice</b>"
    [rendered] = render_page(
        assignment, make_student_grade(comments={("p1", "q1"): comment})
    ).select("#fix .comment")
    assert (
        rendered.strong.text == "Close"
        and rendered.msup
        and rendered.br
        and rendered.code.text == "mean"
    )
    assert "2*a*b" in rendered.text and "<b>twice</b>" in rendered.text


@pytest.mark.parametrize("formula", ["2*a*b", "x**2 + y**2", "(a+b)*(c+d)*e", "2*σ*μ", "a * b * c"])
def test_multiplication_is_not_emphasis(formula):
    html = typesetting.render_rich_text(f"*So* {formula} is **all**.", "text/markdown")
    assert html.strip() == f"<p><em>So</em> {formula} is <strong>all</strong>.</p>"


def test_empty_cells_and_comments_are_omitted(assignment):
    blank_output = [
        {"output_type": "stream", "text": "\n"},
        make_display_output({"text/html": "<div></div>"}),
    ]
    widget = make_display_output(
        {"text/plain": "HBox()", "application/vnd.jupyter.widget-view+json": {}}
    )
    grade = make_student_grade(
        "s1", make_cell_grade("q1", 0, is_automatic=False), comments={("p1", "other"): " \n"}
    )
    page = render_page(assignment, grade, make_autograded_cell("", outputs=[*blank_output, widget]))
    assert not page.select(".cell, .note")
    assert page.select_one("#fix .card p").text


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        (SubmissionCode.PDF_FILE, "submit that one"),
        (SubmissionCode.SEVERAL_COPIES, "which copy"),
        (SubmissionCode.KILLED, "nothing yet"),
    ],
)
def test_review_page_gives_advice(assignment, code, advice):
    diagnostics = (SubmissionDiagnostic(code, {"file": "a.pdf", "files": ["a", "b"], "more": 0}),)
    page = render_page(
        assignment, make_student_grade(status=SubmissionStatus.REVIEW, diagnostics=diagnostics)
    )
    assert advice in get_text(page.select_one("#advice"))


def test_identical_diagnostics_are_shown_once(assignment):
    failed = [
        make_cell_grade(f"gap-{suffix}", 0, messages=("Blank.",))
        for suffix in ("visible", "hidden")
    ]
    [card] = render_page(assignment, make_student_grade("s1", *failed)).select("#fix .card")
    assert get_text(card) == "gap 0 / 4 Blank."


def test_manual_full_score_hides_diagnostics(assignment):
    grade = make_student_grade(
        "s1", make_cell_grade("q1", 0, manual_score=2, messages=("Wrong value.",))
    )
    page = render_page(assignment, grade, make_autograded_cell("check()", name="q1"))
    assert "Nothing to fix" in page.text
    assert "Wrong value" not in page.text


def test_pending_answer_makes_the_total_provisional(assignment):
    cell_grades = make_cell_grade("q1", 2), make_cell_grade("essay", None, 3, is_automatic=False)
    page = render_page(assignment, make_student_grade("s1", *cell_grades, late_penalty=0.2))
    assert get_text(page.select_one(".total")) == "1.8 / 5 so far"
    assert "You earned 2 points, less a late penalty of 0.2" in page.text
    assert not page.select("#fix .bad")


def test_review_hides_only_its_questions_scores_and_comments(assignment):
    undecided = replace(
        make_cell_grade("q2", None, 3),
        diagnostics=(Diagnostic(DiagnosticCode.REVIEW_SOLUTION_FAILS),),
    )
    outdated = make_cell_grade("essay", None, 20, is_automatic=False, manual_score=17)
    due = datetime(2027, 3, 5, 17, tzinfo=UTC)
    grade_in_review = make_student_grade(
        "s1",
        *(make_cell_grade("q1", 1, messages=("Off by one.",)), undecided, outdated),
        status=SubmissionStatus.REVIEW,
        review_questions=(undecided.question, outdated.question),
        comments={("p1", "essay"): "On the old answer", ("p1", "q1"): "Close"},
        late_penalty=1.8,
        diagnostics=(
            SubmissionDiagnostic(
                SubmissionCode.LATE, {"by": timedelta(hours=1), "due": due, "penalty": 1.8}
            ),
        ),
    )
    page = render_page(assignment, grade_in_review, make_autograded_cell("my_work"))
    assert get_text(page.select_one(".total")) == "1 / 25 so far"
    assert [get_text(title) for title in page.select(".held h3")] == ["q2 – / 3", "essay – / 20"]
    for expected in ("Off by one.", "Close", "my_work", "penalty will be applied"):
        assert expected in page.text
    for withheld in ("17 /", "old answer", "1.8"):
        assert withheld not in page.text


def test_submission_time_uses_the_course_timezone(tmp_path):
    submitted = make_student_grade(submitted_at=datetime(2027, 3, 6, 1, 30))
    assignment = create_empty_assignment(tmp_path)
    assert "submitted Sat 6 Mar 2027 01:30 UTC" in render_page(assignment, submitted).text
    assignment.course.config.Deadlines.timezone = "America/New_York"
    load_deadline_settings.cache_clear()
    assert (
        "submitted Fri 5 Mar 2027 20:30 America/New_York" in render_page(assignment, submitted).text
    )


@pytest.mark.parametrize("status", [SubmissionStatus.REVIEW, SubmissionStatus.ERROR])
def test_unscored_page_shows_no_old_score(assignment, status):
    grade = make_student_grade(
        "s1",
        make_cell_grade("q1", 17, 19),
        status=status,
        diagnostics=(make_submission_diagnostic("Two copies."),),
    )
    text = render_page(assignment, grade, make_autograded_cell("old_work")).text
    assert "will review your submission" in text
    assert "Two copies." in text
    assert "17" not in text


@pytest.mark.parametrize("status", [SubmissionStatus.GRADED, SubmissionStatus.REVIEW])
def test_staff_diagnostics_are_omitted(assignment, status):
    diagnostics = (
        SubmissionDiagnostic(
            SubmissionCode.SEVERAL_COPIES, {"files": ["a.ipynb", "b.ipynb"], "more": 0}
        ),
        SubmissionDiagnostic(SubmissionCode.CHOOSE_COPY),
        SubmissionDiagnostic(SubmissionCode.SUBMISSION_CHANGED, {"assignment": "ps1"}),
    )
    page = render_page(assignment, make_student_grade(status=status, diagnostics=diagnostics))
    assert [get_text(item) for item in page("li")] == [
        "There are different worked copies: a.ipynb, b.ipynb."
    ]


def test_outdated_notebook_is_omitted(assignment):
    assert (
        "old_work"
        not in render_page(
            assignment, make_student_grade(revision=""), make_autograded_cell("old_work")
        ).text
    )


def test_each_notebook_page_has_the_assignment_total(tmp_path):
    assignment = create_empty_assignment(tmp_path, ("p1", "p2"))
    write_autograded_notebook(assignment, "s1", make_autograded_cell("second"), notebook="p2")
    grade = make_student_grade(
        "s1", make_cell_grade("a", 1), make_cell_grade("b", 2, notebook="p2")
    )
    page = render_page(assignment, grade, make_autograded_cell("first"), name="p2")
    assert get_text(page.select_one(".total")) == "3 / 4"
    assert [get_text(code) for code in page.select(".code")] == ["second"]


def test_only_the_student_view_is_rendered(assignment):
    leak = [{"output_type": "stream", "name": "stdout", "text": "SECRET"}]
    view = {"autograder": {"source": "shown", "outputs": []}}
    page = render_page(
        assignment,
        None,
        make_autograded_cell("SECRET", metadata=view, outputs=leak),
        make_autograded_cell("SECRET", metadata={"autograder": {"staff": True}}),
        make_autograded_cell("setup", metadata={"jupyter": {"source_hidden": True}}),
    )
    assert "SECRET" not in str(page)
    assert [get_text(code) for code in page.select(".code")] == ["shown", "setup"]
    assert get_text(page.select_one("details .code")) == "setup"


def test_hidden_test_shows_only_its_score_and_skipped_illustration_is_explained(assignment):
    page = render_page(
        assignment,
        None,
        make_autograded_cell(
            "# Hidden checks go here.", metadata={"nbgrader": {"grade": True, "grade_id": "q1"}}
        ),
        make_autograded_cell("plot()", metadata={"tags": ["illustration"]}),
    )
    assert get_text(page).endswith(
        "q1 1 / 2 plot() Grading skips this illustration. Run it in your own copy to see it."
    )


def test_images_are_embedded_or_omitted(assignment):
    (assignment.source_directory / "a b.png").write_bytes(base64.b64decode(PIXEL))
    prose = '![](attachment:x.png) <img src="./a%20b.png"> ![far](https://example.invalid/x.png)'
    page = render_page(
        assignment,
        None,
        make_autograded_cell(prose, "markdown", attachments={"x.png": {"image/png": PIXEL}}),
        make_autograded_cell("plot()", outputs=[make_display_output({"image/png": [PIXEL]})]),
    )
    embedded = f"data:image/png;base64,{PIXEL}"
    assert [img.get("src") for img in page("img")] == [embedded, embedded, None, embedded]


@pytest.mark.slow
def test_photos_are_rotated_and_downscaled_from_every_source(assignment):
    noise = np.random.default_rng(0).integers(255, size=(600, 2000, 3), dtype=np.uint8)
    photo_buffer, exif = io.BytesIO(), Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(noise).save(photo_buffer, "JPEG", exif=exif, quality=90)
    encoded = base64.b64encode(photo_buffer.getvalue()).decode()
    directory = write_autograded_notebook(assignment, "s1")
    for path in (
        directory / "my sum.jpg",
        directory / "unnamed #2.jpg",
        directory.parent / "outside.jpg",
    ):
        path.write_bytes(photo_buffer.getvalue())
    (directory / "broken.png").write_bytes(photo_buffer.getvalue()[::-1])
    prose = f"![](attachment:a) ![](my%20sum.jpg) ![](data:image/jpeg;base64,{encoded})"
    page = render_page(
        assignment,
        None,
        make_autograded_cell(prose, "markdown", attachments={"a": {"image/jpeg": encoded}}),
        make_autograded_cell("![](../outside.jpg)", "markdown"),
    )
    rendered = [base64.b64decode(img["src"].partition(",")[2]) for img in page.select("img[src]")]
    assert [Image.open(io.BytesIO(item)).size for item in rendered] == [(420, 1400)] * 4
    assert [caption.text for caption in page("figcaption")] == ["unnamed #2.jpg"]


def test_missing_figure_uses_the_solution_unless_it_reveals_a_value(assignment):
    provided_sources = {"fixed": "draw()", "uses_function": "draw(f)", "uses_value": "draw(best)"}
    source = courses.make_notebook(
        [
            courses.make_answer_cell("f", courses.format_solution_function("f()", "return 1")),
            courses.make_answer_cell("best", "### BEGIN SOLUTION\nbest = f()\n### END SOLUTION"),
            *(courses.make_locked_cell(name, text) for name, text in provided_sources.items()),
            courses.make_locked_cell("drawn", "draw(2)"),
            courses.make_cell("print(best)") | {"metadata": {"tags": ["discussed"]}},
        ]
    )
    (assignment.source_directory / "p1.ipynb").write_text(json.dumps(source))
    figure = make_display_output({"image/png": PIXEL})
    for solved in source["cells"]:
        solved["outputs"] = [figure, {"output_type": "stream", "text": "SECRET"}]
    source["cells"][-1]["outputs"] = [{"output_type": "stream", "text": "a table"}]
    assignment.course.get_solution_directory("ps1").mkdir(parents=True)
    (assignment.course.get_solution_directory("ps1") / "p1.ipynb").write_text(json.dumps(source))
    student_cells = [
        make_autograded_cell(text, name=name) for name, text in provided_sources.items()
    ]
    student_cells += [
        make_autograded_cell("draw(2)", outputs=[figure]),
        make_autograded_cell("print(best)", outputs=[]),
    ]
    page = render_page(Assignment(assignment.course, "ps1"), None, *student_cells)
    rendered = [(len(item("img")), "worked solution" in item.text) for item in page.select(".cell")]
    assert rendered == [(1, True), (1, True), (0, False), (1, False), (0, True)]
    assert "a table" in page.text
    assert "SECRET" not in page.text


def test_library_frames_and_server_paths_are_omitted(assignment):
    library = "/srv/course/.venv/lib/python3.11/site-packages/numpy/core.py"
    traceback = [
        "\x1b[31m" + "-" * 75 + "\x1b[39m",
        "\x1b[31mValueError\x1b[39m                  Traceback (most recent call last)",
        "\x1b[36mCell\x1b[39m In[3], line 1\n----> 1 mean(x)",
        f"\x1b[36mFile \x1b[39m{library}:8, in mean(a)\n----> 8 inner(a)",
        "    [... skipping hidden 1 frame]",
        "ValueError: no file /srv/course/data/x.csv",
    ]
    warned = f"{library}:9: Warning\n/tmp/x/ipykernel_7/123.py:2: a/b/c/d https://x.org/a/b/c"
    outputs = [
        {"output_type": "error", "traceback": traceback},
        {"output_type": "stream", "text": warned},
    ]
    assert [
        output.text
        for output in render_page(
            assignment, None, make_autograded_cell("", outputs=outputs)
        ).select(".output")
    ] == [
        "Cell In[3], line 1\n----> 1 mean(x)\nValueError: no file …/x.csv",
        "…/core.py:9: Warning\nline 2: a/b/c/d https://x.org/a/b/c",
    ]


def test_repeated_image_cannot_exceed_the_size_budget(assignment, monkeypatch):
    monkeypatch.setattr(cells, "MAX_IMAGE_CHARACTERS", 1000)
    repeating_cell = make_autograded_cell(
        "![](attachment:x) " * 100, "markdown", attachments={"x": {"image/png": PIXEL}}
    )
    assert 0 < len(render_page(assignment, None, repeating_cell).select("img[src]")) < 10


@pytest.mark.slow
def test_outputs_render_as_in_jupyter(assignment):
    outputs = [
        {"output_type": "stream", "text": ["10%\r", "100%\r\n", "done"]},
        {"output_type": "error", "traceback": ["\x1b[31mKeyError\x1b[0m", "'k'"]},
        make_display_output({"text/html": "<style scoped>td {}</style><table><tr><td>7</table>"}),
        make_display_output({"text/html": estimator_html_repr(Ridge()), "text/plain": "Ridge()"}),
    ]
    page = render_page(assignment, None, make_autograded_cell("", outputs=outputs))
    assert [output.text for output in page.select(".output")] == [
        "100%\ndone",
        "KeyError\n'k'",
        "7",
        "Ridge()",
    ]


@pytest.mark.parametrize(
    ("source", "tag"),
    [
        ("$a_1 * b_2 * c$", "msub"),
        ("$$\\frac{a}{b}\n+ c$$", "mfrac"),
        (r"$$\begin{aligned} a &= b \\ c &= d \end{aligned}$$", "mtable"),
        (r"\begin{equation} x^2 \end{equation}", "msup"),
        (r"**kept** beside $\left( x$", "strong"),
    ],
)
def test_latex_renders_as_mathml(source, tag):
    assert f"<{tag}" in typesetting.render_rich_text(source, "text/markdown")


@pytest.mark.parametrize(
    "source",
    [
        "[" * 40_000,
        "> " * 5000,
        "$" + "{" * 5000 + "$",
        r"$\newcommand{\a}{\a\a}\a$",
        "\\begin{a}" * 9000,
        "<div>" * 19_000,
        "<p>" + "".join(f"<b id={n}>" for n in range(3000)) + "<p>x" * 3000,
        "half a pair \ud83d",
        "x" * 1_000_000,
    ],
    ids=lambda source: ascii(source[:12]),
)
@pytest.mark.slow
def test_pathological_markdown_gives_a_small_page(assignment, source, monkeypatch):
    monkeypatch.setattr(typesetting, "CPU_TIMEOUT_SECONDS", 0.2)
    page = render_page(
        assignment, None, make_autograded_cell(source, "markdown"), make_autograded_cell("after")
    )
    assert get_text(page.select(".cell")[-1]) == "after"
    assert get_page_path(assignment).stat().st_size < 600_000


def test_typesetting_timeout_falls_back_to_plain_text(monkeypatch):
    def loop_forever(*_, **__):
        while True:
            pass

    monkeypatch.setattr(typesetting, "CPU_TIMEOUT_SECONDS", 0.05)
    monkeypatch.setattr(typesetting, "convert", loop_forever)
    assert typesetting.render_rich_text("$endless$", "text/markdown") == "<pre>$endless$</pre>"


def test_exhausted_cpu_budget_falls_back_to_plain_text(assignment, monkeypatch):
    monkeypatch.setattr(cells, "NOTEBOOK_CPU_SECONDS", -1)
    assert (
        render_page(assignment, None, make_autograded_cell("**bold**", "markdown")).pre.text
        == "**bold**"
    )


def test_malformed_cell_does_not_hide_later_cells(assignment):
    malformed_cell = make_autograded_cell(
        None,
        "markdown",
        metadata={"jupyter": 1},
        outputs=[3, make_display_output([])],
        attachments=[],
    )
    assert (
        "after" in render_page(assignment, None, malformed_cell, make_autograded_cell("after")).text
    )
