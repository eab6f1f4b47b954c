"""The marking desk in a real browser, served under a prefix as on a hub."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from tests.desk import support

pytestmark = pytest.mark.slow


def test_a_question_is_marked_by_keyboard_alone_with_no_scrolling(server, open_marker):
    ta = open_marker()
    page = ta.page
    ta.open_marking_page()
    expect(page.locator("#answer-group")).to_have_text("2 students wrote the same")
    expect(ta.answer.locator("math").first).to_be_visible()
    expect(page.locator(".figures img")).to_be_visible()
    expect(page.locator("#answer .name")).to_be_hidden()
    ta.press("n", "m", "Enter")
    expect(page.locator("#answer .name")).to_be_visible()
    expect(page.locator("[data-pane=solution]")).to_contain_text("large values count for more")
    expect(page.locator("#status-message")).to_contain_text("No item is selected")

    ta.press("m", "1", "c")
    page.keyboard.type("Say more, as in 1 to 3.")
    ta.press_and_navigate("Enter")
    for _ in range(2):
        containers = "html, .answer-body, #rubric, .pane:not([hidden])"
        assert page.locator(containers).evaluate_all(
            "all => all.every(e => e.scrollHeight <= e.clientHeight)"
        )
        if ta.student_id == "s3":
            ta.press_and_navigate("f", "3", "c", "ArrowDown", "Enter")
        else:
            expect(ta.answer.locator("img[alt=mine]")).to_have_js_property("naturalWidth", 9)
            ta.press_and_navigate("0", "+", "Enter")
    expect(page.locator("#finished h1")).to_have_text("All marked")
    assert server.read_scores() == {"s1": 2, "s2": 2, "s3": 2, "s4": 0.5}
    with server.course.open_gradebook() as gradebook:
        assert gradebook.find_comment("why", "hw", "hw", "s3").comment == "Say more, as in 1 to 3."
    assert page.evaluate("window.ran") is None

    ta.press("u")
    expect(page.locator("#status-message")).to_contain_text("Undone")
    assert ta.student_id not in server.read_scores()


def test_two_markers_get_different_answers_and_a_conflict_is_shown(server, open_marker):
    first, second = open_marker("ta1"), open_marker("ta2")
    first.open_marking_page()
    second.open_marking_page()
    assert first.student_id != second.student_id

    second.press("l")
    second.page.locator("[data-answer]", has_text="2 students").click()
    expect(second.page.locator("#answer")).to_contain_text("ta1 has this answer open too")
    first.press("1", "Enter")
    first.expect_saved()
    second.press("2", "Enter")
    expect(second.page.locator("#outbox")).to_contain_text("ta1 gave 2 while you had it open")
    assert server.read_scores() == {"s1": 2, "s2": 2}
    second.page.get_by_text("Use mine").click()
    second.expect_saved()
    assert server.read_scores() == {"s1": 1, "s2": 1}

    # The formgrader's own page makes these requests.
    with server.course.open_gradebook() as gradebook:
        s1, s3 = (gradebook.find_grade("why", "hw", "hw", student).id for student in ("s1", "s3"))
    api = server.url.removesuffix("desk") + "formgrader/api/grade"
    formgrader, headers = first.page.request, {"Authorization": f"token {server.token}"}
    assert formgrader.get(f"{api}/{s1}", headers=headers).json()["manual_score"] == 1
    assert formgrader.put(f"{api}/{s3}", data={"manual_score": 3}, headers=headers).ok
    first.open_overview()
    expect(first.page.locator("#written")).to_contain_text("ta2 2 (mean 1)")
    expect(first.page.locator("#written")).to_contain_text("in the formgrader 1 (mean 3)")


def test_saves_survive_a_dropped_connection_and_a_closed_page(server, open_marker):
    ta = open_marker()
    ta.open_marking_page()
    ta.page.context.set_offline(True)
    ta.press("1", "Enter")
    expect(ta.page.locator("#outbox")).to_contain_text("1 mark not saved yet")
    assert server.read_scores() == {}
    ta.page.context.set_offline(False)
    ta.expect_saved()
    assert server.read_scores() == {"s1": 2, "s2": 2}

    expect(ta.answer).to_be_visible()
    student = ta.student_id
    ta.page.route("**/save?*", lambda route: route.abort())
    ta.press("2", "Enter")
    expect(ta.page.locator("#save-status")).to_have_text("Not saved")
    # Later releases must read what this one stores, so these keys cannot change.
    [operation] = ta.page.evaluate("Object.values(localStorage).map((text) => JSON.parse(text))")
    assert operation.keys() == {"id", "kind", "address", "page", "label", "score", "body"}
    assert operation["body"].keys() == {
        "versions",
        "offered",
        "score",
        "ticks",
        "adjustment",
        "comment",
    }
    ta.page.goto("about:blank")
    ta.page.unroute_all()
    ta.open_overview()
    assert server.read_scores()[student] == 1


def test_a_rubric_edit_reaches_the_export_and_the_released_feedback(server, open_marker):
    ta = open_marker()
    page = ta.page
    ta.open_marking_page()
    ta.press("1", "a")
    page.keyboard.type("0,5 Gives an <b>example</b>\n")
    expect(page.locator("#score input")).to_have_value("2.5")
    ta.press_and_navigate("Enter")
    ta.press("e")
    page.locator("#editor [name=points]").first.fill("1")
    page.locator("#editor [name=visible]").first.check()
    page.get_by_text("Save the rubric").click()
    expect(page.locator("#status-message")).to_contain_text("2 marks changed")

    ta.open_overview()
    with page.expect_download() as download:
        page.get_by_text("Download marks").click()
    rows = csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig")))
    assert {row["student_id"]: row["why"] for row in rows}["s2"] == "1.5"

    with page.expect_popup() as popup:
        page.get_by_text("Class report").click()
    popup.value.locator("a[href*='feedback/s2/']").first.click()
    expect(popup.value.locator("main")).to_contain_text("✓ Signs cannot cancel. (1 point)")

    exchange = server.course.root.parent / "exchange"
    (exchange / "test").mkdir(parents=True)
    exchange.chmod(0o777)
    page.get_by_text("Release feedback", exact=True).click()
    expect(page.locator("#release")).to_contain_text(
        "2 students will see a total that is not final"
    )
    page.get_by_role("button", name="Release", exact=True).click()
    expect(page.locator("#job")).to_contain_text(re.compile("is released|did not finish"))
    released = [path.read_text() for path in exchange.glob("test/feedback/*.html")]
    assert sum("Signs cannot cancel." in text for text in released) == 2
    assert not any("Large values count" in text or "Accept any" in text for text in released)


def test_failed_code_is_marked_as_a_group_and_a_failed_plot_shows_the_solutions(
    server, open_marker
):
    ta = open_marker()
    page = ta.page
    ta.open_marking_page()  # this starts the solution run
    ta.open_overview()
    page.locator(".failure-group", has_text="The root is missing").click()
    expect(page.locator("#answer-group")).to_have_text("2 students get the same wrong results")
    expect(page.locator(".example")).to_contain_text("Expected")
    ta.press("x")
    expect(page.locator("#declaration")).to_contain_text("@mistake(length,")
    ta.press("2", "Enter")
    ta.expect_saved()
    assert server.read_scores("length-hidden") == {"s1": 2, "s2": 2}

    support.wait_until(lambda: any(server.course.root.glob(".autograder/model-runs/hw/[!.]*")))
    page.goto(f"{server.url}/hw/student?id=s3")
    page.locator("a[href*='cell=why']").click()
    expect(page.locator(".figures .from-solution")).to_contain_text("The solution's")
    expect(page.locator(".figures .from-solution img")).to_be_visible()


def test_reading_needs_authentication_and_a_post_needs_the_xsrf_token(browser, server, open_marker):
    save = f"{server.url}/hw/save?notebook=hw&cell=why"
    with browser.new_context() as anonymous:
        for page in ("", "/hw", "/hw/class", "/hw/export", "/hw/pages/reports/hw.html"):
            reply = anonymous.request.get(server.url + page, max_redirects=0)
            assert (reply.status, "/login" in reply.headers["location"]) == (302, True)
        assert anonymous.request.post(save, data={"versions": {}}).status == 403
    context = open_marker().page.context
    assert context.request.post(save, data={"versions": {}}).status == 403
    [token] = [cookie["value"] for cookie in context.cookies() if cookie["name"] == "_xsrf"]
    headers = {"X-XSRFToken": token}
    assert context.request.post(save, data={"id": "a", "versions": {}}, headers=headers).ok
    bad = context.request.post(save, data={"versions": {}, "adjustment": "2"}, headers=headers)
    assert (bad.status, bad.json()) == (400, {"message": "The adjustment must be a number."})


def test_review_cases_are_resolved_from_the_overview(server, open_marker, tmp_path):
    """This changes `submitted/`, and so comes last."""
    ta = open_marker()
    page = ta.page
    ta.open_overview()
    page.locator(".copy", has_text="final.ipynb").get_by_text("Grade this copy").click()
    expect(page.locator("#job")).to_contain_text("Graded 1 submission.")
    expect(page.locator(".case")).to_have_count(1)

    page.locator("input[type=file]").set_input_files(
        server.course.root / "submitted/s6/hw/hw.ipynb"
    )
    expect(page.locator("#job")).to_contain_text("broken JSON. Nothing was changed.")
    page.get_by_text("Mark manually").click()
    for cell in ("total-hidden", "length-hidden", "facts-hidden", "why"):
        page.wait_for_url(f"**cell={cell}*")
        expect(ta.answer).to_contain_text("could not be graded")
        ta.press("f", "Enter")
    expect(page.locator(".total")).to_have_text("13 / 13")
    ta.open_overview()
    expect(page.locator("#queue")).to_contain_text("Nobody")
