"""What a marker sees of images, figures and files, and of answers that need review."""

import io

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.markers import DeskServer, open_markers
from tests.courses import (
    IN_KERNEL_ANSWERS,
    IN_KERNEL_CELLS,
    SampleCourse,
    format_solution_function,
    make_cell,
    make_markdown_cell,
)
from tests.desk import support

pytestmark = pytest.mark.slow
CELLS = [
    *IN_KERNEL_CELLS,
    make_markdown_cell("Draw both functions."),
    make_cell(
        format_solution_function("draw()", "pass"),
        name="drawing",
        grade=True,
        solution=True,
        points=1,
    ),
]
LINKED = "![](https://example.org/proof.png) ![](C:/Users/me/proof.png) ![](absent.png)"
#: The output that Plotly's default renderer sends.
PLOTLY = """display({
    "application/vnd.plotly.v1+json": {"data": []},
    "text/html": "<div><div id='plot'></div><script>Plotly.newPlot('plot')</script></div>",
}, raw=True)"""
WRITES = """open("curve.svg", "w").write('<svg xmlns="http://www.w3.org/2000/svg" width="40"/>')
open("table.csv", "w").write("x,double");"""
WRONG = "def double(x):\n    return x"


def create_photo():
    buffer = io.BytesIO()
    Image.effect_noise((600, 800), 60).resize((2400, 3200)).save(buffer, "JPEG")
    return buffer.getvalue()


@pytest.fixture(scope="module")
def server(browser, tmp_path_factory):
    """s1 and s2 each fail a test, s3 and s4 need a missing module, and s5's time is ambiguous."""
    home = tmp_path_factory.mktemp("answers")
    course = SampleCourse.create(home / "course", CELLS)
    course.submit(
        s1=IN_KERNEL_ANSWERS | {"why": LINKED, "drawing": PLOTLY, "double": WRONG},
        s2=IN_KERNEL_ANSWERS
        | {"why": "See my photo.", "drawing": WRITES, "square": "square = abs"},
        s3=IN_KERNEL_ANSWERS | {"square": "import absent_module"},
        s4=IN_KERNEL_ANSWERS | {"square": "from absent_module import square"},
        s5=IN_KERNEL_ANSWERS,
    )
    course.write_file("submitted/s5/hw/timestamp.txt", "06/03/2027 10:00")
    course.write_file("submitted/s2/hw/photo.jpg", create_photo())
    course.grade(exit_code=1)
    with support.run_desk_server(course, home) as (_, url, token):
        yield DeskServer(course, url, token)


@pytest.fixture
def ta(browser, server):
    with open_markers(browser, server) as open_marker:
        yield open_marker()


def open_answer(ta, student, cell_name):
    ta.page.goto(f"{ta.url}/hw/student?id={student}")
    ta.page.locator(f"table a[href*='cell={cell_name}']").click()
    expect(ta.answer).to_be_visible()


def test_linked_images_and_interactive_figures_get_a_notice(ta):
    open_answer(ta, "s1", "why")
    expect(ta.answer.get_by_role("link")).to_have_attribute("href", "https://example.org/proof.png")
    expect(ta.answer).to_contain_text("not submitted, or cannot be read: absent.png")
    expect(ta.answer).to_contain_text("on the student's own computer")
    open_answer(ta, "s1", "drawing")
    expect(ta.answer).to_contain_text("as a Plotly figure does")
    with ta.page.expect_download() as download:
        ta.page.get_by_text("download it").click()
    assert download.value.suggested_filename == "hw.ipynb"


def test_files_that_the_answer_wrote_are_shown_to_the_marker_only(server, ta):
    open_answer(ta, "s2", "drawing")
    expect(ta.answer.locator("img").first).to_have_js_property("naturalWidth", 40)
    with ta.page.expect_popup() as popup:
        ta.page.get_by_role("link", name="table.csv").click()
    expect(popup.value.locator("body")).to_have_text("x,double")
    assert "data:image/svg" not in server.course.read_feedback("s2")


def test_a_large_photo_is_read_at_full_resolution_by_keyboard(ta):
    open_answer(ta, "s2", "why")
    expect(ta.answer.locator("img")).to_have_js_property("naturalHeight", 1400)
    ta.press("z")
    picture = ta.page.locator(".viewport img")
    expect(picture).to_have_js_property("naturalWidth", 2400)
    assert picture.bounding_box()["width"] > 1200
    ta.press("+", "ArrowDown")
    assert picture.bounding_box()["width"] > 1700
    expect(ta.page.locator(".viewport")).not_to_have_js_property("scrollTop", 0)
    ta.press("z")
    expect(picture).to_be_hidden()


def test_an_ambiguous_time_is_set_on_the_students_page(server, ta):
    ta.page.goto(f"{ta.url}/hw/student?id=s5")
    ta.page.get_by_label("Submitted at (UTC)").fill("2027-03-06 10:00")
    ta.page.get_by_text("Set the time").click()
    expect(ta.page.locator(".total")).to_have_text("5 / 8")
    timestamp_path = server.course.root / "submitted/s5/hw/timestamp.txt"
    assert timestamp_path.read_text() == "2027-03-06 10:00:00 UTC"


def test_manual_marking_from_the_queue_visits_only_answers_that_need_review(server, ta):
    ta.open_overview()
    ta.page.get_by_role("link", name="Mark manually").click()
    for _ in range(2):
        expect(ta.answer).to_contain_text("absent_module")
        ta.press_and_navigate("f", "Enter")
    assert server.read_scores("square-test") == {"s3": 3, "s4": 3}
    ta.page.get_by_text("Next under “Needs review”").click()
    expect(ta.page.locator("#queue")).not_to_contain_text("Needs a manual mark")


def test_a_correct_resubmission_gets_the_automatic_score_from_the_student_page(server, ta):
    page = ta.page
    open_answer(ta, "s1", "double-test")
    ta.press("1", "c")
    page.keyboard.type("Multiply by two.\n")
    page.wait_for_url("**cell=why*")
    server.course.submit(s1=IN_KERNEL_ANSWERS)
    page.goto(f"{ta.url}/hw/student?id=s1")
    page.get_by_role("button", name="Grade", exact=True).click()
    page.get_by_text("Read it").click()
    expect(page.locator(".choice")).to_contain_text("since it was given its mark and comment")
    ta.press("Enter")
    ta.expect_message("earlier answer")
    page.get_by_text("Use the grader's 2").click()
    expect(page.locator(".total")).to_have_text("5 / 8")
    assert server.read_scores("double-test") == {}
    expect(page.locator("table")).not_to_contain_text("Multiply")
