"""One assignment through real JupyterLab, as the instructor, a student and a TA."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    SCRIPTS,
    SampleCourse,
    make_locked_cell,
)

pytestmark = pytest.mark.slow

ASSIGNMENT_NAME = "ps3-bias-variance"
TIMEOUT_SECONDS = 120  # only a failing run waits this long
OFFLINE_OPTIONS = [
    "--no-browser",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Otherwise only the cells on the screen are in the page.
    "notebook-extension/tracker": {"windowingMode": "none"},
}
FIT_PREDICTIONS = """def fit_predictions(u_sets, y_sets, u_eval, degree):
    return np.array([np.polyval(np.polyfit(u, y, degree), u_eval) for u, y in zip(u_sets, y_sets)])
"""
DECOMPOSE = """def decompose(predictions, truth, noise_var):
    terms = np.mean((np.mean(predictions, 0) - truth) ** 2), np.mean(np.var(predictions, 0))
    return *terms, sum(terms) + noise_var
"""
WRITTEN_ANSWER = "The fits huddle together. <script>window.ran = 1</script>"
COMMENT = "Now say why they huddle."


@pytest.fixture
def course(tmp_path):
    """The kit's own course, with a real exchange that must stay empty."""
    course = SampleCourse(tmp_path / "course", ASSIGNMENT_NAME)
    course.run_cli("init", course.root, cwd=tmp_path)
    config = course.root / "nbgrader_config.py"
    exchange_setting = f"c.Exchange.root = {str(tmp_path / 'real-exchange')!r}\n"
    # `init` writes a random seed, which would give each run other numbers.
    settings = f"{exchange_setting}c.Autograder.variant_seed = 1\n"
    config.write_text(config.read_text().replace("plug_in(c)\n", settings + "plug_in(c)\n"))
    (tmp_path / "real-exchange").mkdir()
    return course


@contextmanager
def serve_lab(course, home):
    """Run `autograder lab` without activating the venv, and yield its URL."""
    for plugin, values in SETTINGS.items():
        path = home / f".jupyter/lab/user-settings/@jupyterlab/{plugin}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("JUPYTER", "IPYTHON", "XDG"))
    }
    env = inherited | {"HOME": str(home), "PATH": "/usr/bin:/bin", "JUPYTER_RUNTIME_DIR": str(home)}
    command = [SCRIPTS / "autograder", "lab", *OFFLINE_OPTIONS]
    server = subprocess.Popen(command, cwd=course.root, env=env, stdin=subprocess.DEVNULL)
    try:
        # The server writes this page after its details, once it is listening.
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not (home / f"jpserver-{server.pid}-open.html").exists():
            assert server.poll() is None and time.monotonic() < deadline, "no server started"
            time.sleep(0.05)
        details = json.loads((home / f"jpserver-{server.pid}.json").read_text())
        yield f"{details['url']}lab?token={details['token']}"
    finally:
        server.terminate()
        try:
            server.wait(TIMEOUT_SECONDS)
        finally:
            server.kill()


class LabPage:
    """User actions in JupyterLab."""

    def __init__(self, page):
        self.page = page
        self.formgrader = page.frame_locator(".jp-MainAreaWidget iframe")
        self.notebook = page.locator(".jp-NotebookPanel:visible")

    def click_menu_item(self, title, item):
        self.page.get_by_role("menuitem", name=title, exact=True).click()
        self.page.locator(".lm-Menu").get_by_text(item, exact=True).click()

    def open_file(self, path):
        self.click_menu_item("File", "Open from Path…")
        self.page.locator(".jp-Dialog input").fill(path)
        self.page.get_by_role("button", name="Open", exact=True).click()

    def save(self):
        with self.page.expect_response(
            lambda response: response.request.method == "PUT" and "/contents/" in response.url
        ):
            self.page.keyboard.press("Control+s")

    def click_action(self, column):
        """Click the formgrader's button in `column` of the assignment's row, and expect success."""
        self.formgrader.locator("tr", has_text=ASSIGNMENT_NAME).locator(f"td.{column} a").click()
        self.confirm_success()

    def confirm_success(self):
        dialog = self.formgrader.locator(".modal.in")
        expect(dialog.locator(".modal-title")).to_have_text("Success")
        dialog.get_by_role("button", name="OK").click()
        expect(self.formgrader.locator(".modal-backdrop")).to_have_count(0)

    def run_all(self):
        """Run every cell of the visible notebook, and return the text of its errors."""
        expect(self.page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
        self.click_menu_item("Run", "Run All Cells")
        last_cell = self.notebook.locator(".jp-CodeCell .jp-InputPrompt").last
        expect(last_cell).to_have_text(re.compile(r"\[\d+\]"))
        errors = self.notebook.locator("[data-mime-type='application/vnd.jupyter.stderr']")
        return [text.strip() for text in errors.all_text_contents()]

    def run_from(self, cell, cell_count):
        """Run `cell_count` cells, starting at `cell`."""
        cell.locator(".jp-Cell-inputWrapper").click(position={"x": 30, "y": 10})  # its prompt
        for _ in range(cell_count - 1):
            self.page.keyboard.press("Shift+Enter")
        self.page.keyboard.press("Control+Enter")

    def type_into(self, cell, text):
        cell.locator(".cm-content").click()
        self.page.keyboard.press("Control+a")
        self.page.keyboard.insert_text(text)


@contextmanager
def open_lab(course, page, tmp_path):
    page.set_default_timeout(TIMEOUT_SECONDS * 1000)
    expect.set_options(timeout=TIMEOUT_SECONDS * 1000)
    # The formgrader's manual grading page asks a CDN for MathJax.
    page.context.route(re.compile(r"^https?://(?!127\.0\.0\.1:)"), lambda route: route.abort())
    try:
        with serve_lab(course, tmp_path / "home") as url:
            page.goto(url)
            yield LabPage(page)
    finally:
        expect.set_options(timeout=None)


@pytest.fixture
def lab(course, page, tmp_path):
    with open_lab(course, page, tmp_path) as lab_page:
        yield lab_page


def test_all_three_roles(course, lab, tmp_path):
    page, formgrader = lab.page, lab.formgrader

    # The instructor releases.
    lab.click_menu_item("Nbgrader", "Formgrader")
    lab.click_action("assign")
    lab.click_action("release")

    # A student fetches, and runs the notebook untouched.
    lab.click_menu_item("Nbgrader", "Assignment List")
    page.get_by_role("button", name="Fetch", exact=True).click()
    links = page.locator("#fetched_assignments_list").get_by_text(ASSIGNMENT_NAME)
    links.nth(0).click()  # the assignment, which unfolds
    links.nth(1).click()  # its notebook
    errors = lab.run_all()
    assert errors
    expected_pattern = (
        r"(✗ .+\n)?Still to do: .+|This cell needs your answer to .+, which is still to do\."
    )
    assert [error for error in errors if not re.fullmatch(expected_pattern, error)] == []

    # They answer three questions, and move a picture's slider.
    lab.type_into(
        lab.notebook.locator(".jp-CodeCell", has_text="def fit_predictions"), FIT_PREDICTIONS
    )
    lab.type_into(lab.notebook.locator(".jp-CodeCell", has_text="def decompose"), DECOMPOSE)
    written = lab.notebook.locator(".jp-MarkdownCell", has_text="YOUR ANSWER HERE").last
    written.locator(".jp-RenderedMarkdown").dblclick()
    lab.type_into(written, WRITTEN_ANSWER)
    lab.save()
    figure_cell = lab.notebook.locator(".jp-CodeCell", has_text="# @title Live figure")
    for name in ("fit_predictions", "decompose"):
        lab.run_from(lab.notebook.locator(".jp-CodeCell", has_text=f"def {name}"), cell_count=2)
    lab.run_from(figure_cell, cell_count=1)
    first_picture = figure_cell.locator("img").get_attribute("src")
    figure_cell.locator(".noUi-handle").first.press("ArrowLeft")
    expect(figure_cell.locator("img")).not_to_have_attribute("src", first_picture)

    # They read the summary, validate and submit.
    last_cell = lab.notebook.locator(".jp-CodeCell").last
    lab.run_from(last_cell, cell_count=1)
    expect(last_cell).to_contain_text(re.compile(r"✓ 1\.1 [^✓✗]+ passes its visible check"))
    expect(last_cell).to_contain_text("written; a person marks it")
    lab.notebook.get_by_text("Validate", exact=True).click()
    dialog = page.locator(".jp-Dialog")
    expect(dialog).to_contain_text(re.compile(r"Still to do: 3\.1 \w+"))
    expect(dialog).not_to_contain_text(re.compile("Traceback|Still to do: 1\\.1"))
    dialog.get_by_role("button", name="OK").click()
    lab.click_menu_item("Nbgrader", "Assignment List")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(page.locator("#submitted_assignments_list")).to_contain_text(ASSIGNMENT_NAME)

    # The TA collects, autogrades and grades manually.
    lab.click_menu_item("Nbgrader", "Formgrader")
    lab.click_action("collect")
    formgrader.locator("tr", has_text=ASSIGNMENT_NAME).locator("td.num-submissions a").click()
    formgrader.locator("td.autograde a").click()
    lab.confirm_success()
    formgrader.get_by_role("link", name="Manual Grading").click()
    formgrader.get_by_role("link", name=ASSIGNMENT_NAME).click()
    formgrader.locator("td.name").get_by_role("link", name=ASSIGNMENT_NAME).click()
    formgrader.get_by_role("link", name="Submission #1").click()
    score, comment = (formgrader.locator(f"#size_reading{suffix}") for suffix in ("", "-comment"))
    # The fields are inactive until the page has fetched their values and set placeholders.
    expect(comment).to_have_attribute("placeholder", re.compile("."))
    expect(formgrader.locator("#fit_predictions-hidden")).to_have_attribute("placeholder", "9")
    expect(formgrader.get_by_text("The fits huddle together.")).to_be_visible()
    staff_only = [
        "With 15 points the fits scatter widely",
        "Says that the change is greatest near the ends",
    ]
    for text in staff_only:
        expect(formgrader.get_by_text(text)).to_be_visible()
    assert score.evaluate("window.ran") is None
    for field, text in [(score, "3"), (comment, COMMENT)]:
        with page.expect_response(
            lambda response: response.request.method == "PUT" and "/formgrader/" in response.url
        ):
            field.fill(text)
            field.blur()
    formgrader.get_by_role("link", name="Manual Grading").click()
    formgrader.get_by_role("link", name="Manage Assignments").click()
    lab.click_action("release-feedback")  # which brings the pages up to date by itself

    with course.open_gradebook() as gradebook:
        [submission] = gradebook.assignment_submissions(ASSIGNMENT_NAME)
        scores = {
            grade.name: grade.score for grade in submission.notebooks[0].grades if grade.score
        }
    assert scores == {"fit_predictions-hidden": 9, "decompose-hidden": 9, "size_reading": 3}

    # The student reads the feedback.
    lab.click_menu_item("Nbgrader", "Assignment List")
    page.get_by_role("button", name="Fetch Feedback").click()
    page.get_by_text("view feedback").click()
    page.locator(".jp-DirListing-item", has_text=f"{ASSIGNMENT_NAME}.html").dblclick()
    feedback = page.frame_locator(".jp-HTMLViewer iframe")
    expect(feedback.locator(".total")).to_have_text(re.compile(r"21\s*/ 100"))
    expect(feedback.locator("#cell-explore-plot img")).to_be_visible()
    expect(feedback.get_by_text(COMMENT).first).to_be_visible()
    [fetched] = (course.root / "tryout" / ASSIGNMENT_NAME / "feedback").glob("*/*.html")
    assert not [text for text in [*staff_only, "<script"] if text in fetched.read_text()]
    assert not any((tmp_path / "real-exchange").iterdir())


def test_notebook_validation_and_html_viewer(in_kernel_course, page, tmp_path):
    """Both scenarios share one server and one page, since loading JupyterLab is slow."""
    course = in_kernel_course
    tools = make_locked_cell("tools", "from autograder.instant_checks import explore")
    figure = make_locked_cell("figure", "explore(lambda n: print(n), n=range(3))")
    course.write_source([tools, *IN_KERNEL_CELLS, figure])
    course.write_file("work.ipynb", course.fill_notebook(IN_KERNEL_ANSWERS | {"why": "It grows."}))
    course.submit(s1=IN_KERNEL_ANSWERS | {"square": "def square(x):\n    return 9"})
    course.grade()
    course.run_cli("report", "hw")
    with open_lab(course, page, tmp_path) as lab:
        assert_copied_cell_validates_and_widget_reopens(lab)
        assert_feedback_and_report_work_in_html_viewer(lab)


def assert_copied_cell_validates_and_widget_reopens(lab):
    page = lab.page
    lab.open_file("work.ipynb")
    assert lab.run_all() == []
    expect(lab.notebook.locator(".noUi-handle")).to_be_visible()

    lab.notebook.locator(".jp-CodeCell", has_text="def double").click()
    page.keyboard.press("Escape")
    for key in "cv":
        page.keyboard.press(key)
    expect(lab.notebook.locator(".jp-CodeCell", has_text="def double")).to_have_count(2)
    lab.run_all()  # JupyterLab shows widgets only in a notebook whose cells have all run
    lab.save()
    lab.notebook.get_by_text("Validate", exact=True).click()
    expect(page.locator(".jp-Dialog")).to_contain_text("Success")
    page.locator(".jp-Dialog").get_by_role("button", name="OK").click()

    lab.click_menu_item("Kernel", "Restart Kernel…")
    with page.expect_response(lambda response: "/restart" in response.url):
        page.get_by_role("button", name="Confirm Kernel Restart").click()
    lab.save()
    page.reload()
    lab.open_file("work.ipynb")
    error = lab.notebook.get_by_text("model not found")
    expect(error).to_be_attached()
    expect(error).to_be_hidden()
    expect(lab.notebook.get_by_text("Drawn with n = 0")).to_be_visible()
    expect(lab.notebook.get_by_text("run the cells again").last).to_be_visible()


def assert_feedback_and_report_work_in_html_viewer(lab):
    lab.page.set_viewport_size({"width": 1280, "height": 500})
    viewer = lab.page.frame_locator(".jp-HTMLViewer:visible iframe")
    lab.open_file("feedback/s1/hw/hw.html")
    expect(viewer.locator("#cell-square")).not_to_be_in_viewport()
    viewer.locator("#fix").get_by_role("link", name="square").click()
    expect(viewer.locator("#cell-square")).to_be_in_viewport()
    expect(viewer.locator(".total")).to_contain_text("2 / 7")

    lab.open_file("reports/hw.html")
    expect(viewer.locator("#students tbody th")).to_have_text("s1", use_inner_text=True)
    expect(viewer.get_by_role("link")).to_have_count(0)
    expect(viewer.get_by_text("from the marking desk")).to_be_visible()
    expect(viewer.get_by_text("Click a heading to sort")).to_be_hidden()


@pytest.mark.parametrize(
    ("setting", "value"),
    [
        ("c.Exchange.root", "real-exchange"),
        ("c.ExchangeSubmit.root", "real-exchange"),
        ("c.ExchangeFactory.submit", "campus.Submit"),
    ],
)
def test_lab_refuses_settings_that_would_reach_the_real_exchange(in_kernel_course, setting, value):
    in_kernel_course.write_config(f"{setting} = {value!r}")
    # With --version, a missing refusal ends at once and leaves no server running.
    process = in_kernel_course.run_cli("lab", "--version", exit_code=None)
    assert process.returncode and setting in process.stderr
