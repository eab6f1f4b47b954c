"""The marking page and the gradebook agree, whatever the marker and the network do."""

import random
import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.browser.markers import DeskServer, open_markers
from tests.courses import SampleCourse
from tests.desk import support

pytestmark = pytest.mark.slow


def drop_reply(route):
    route.fetch()
    route.abort()


def test_a_save_whose_reply_was_lost_is_undone_in_the_gradebook(server, open_marker):
    ta = open_marker()
    ta.open_marking_page()
    ta.page.route("**/save?*", drop_reply)
    ta.page.route("**/undo?*", lambda route: route.abort())
    ta.press_and_navigate("1", "Enter")
    expect(ta.page.locator("#save-status")).to_have_text("Not saved")
    assert server.read_scores() == {"s1": 2, "s2": 2}
    ta.press("u")
    expect(ta.page.locator("#outbox")).to_contain_text("2 answers: undo")
    ta.expect_message("Undoing")
    ta.page.unroute_all(behavior="wait")
    ta.expect_message("Undone")
    ta.expect_saved()
    assert server.read_scores() == {}


def test_the_displayed_score_is_the_one_that_is_stored(server, open_marker):
    ta = open_marker()
    ta.open_marking_page()
    ta.press("s", "3")
    ta.page.locator("[data-action=setZeroScore]").click()
    expect(ta.score_input).to_have_value("0")
    ta.press("s", "9", "Enter")
    ta.expect_message("from 0 to 3")
    ta.page.locator("[data-action=setFullScore]").click()
    expect(ta.score_input).to_have_value("3")
    ta.press("Enter")
    ta.expect_saved()
    assert server.read_scores() == {"s1": 3, "s2": 3}


def test_undo_keeps_a_save_for_one_member_to_that_member(server, open_marker):
    ta = open_marker()
    ta.open_marking_page()
    student = ta.student_id
    ta.press_and_navigate("o", "1", "Enter")
    ta.press_and_navigate("u")
    ta.press("s", "1", "Enter")
    ta.expect_saved()
    assert server.read_scores() == {student: 1}


def test_undoing_a_new_item_leaves_no_score_to_save(server, open_marker):
    ta = open_marker()
    page = ta.page
    ta.open_marking_page()
    ta.press("a")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#new-item")).to_be_hidden()
    ta.press("a")
    page.keyboard.type("1 Gives an example")
    page.route("**/rubric?*", drop_reply, times=1)
    page.get_by_role("button", name="Add and select").click()
    ta.expect_message("cannot be reached")
    page.get_by_role("button", name="Add and select").click()
    expect(ta.score_input).to_have_value("1")
    expect(page.locator(".item")).to_have_count(4)
    ta.press("u")
    ta.expect_message("change is undone")
    expect(page.locator(".item")).to_have_count(3)
    ta.press("Enter")
    ta.expect_message("No item is selected")
    assert server.read_scores() == {}


def test_a_double_click_saves_once(server, open_marker):
    ta = open_marker()
    ta.open_marking_page("length-hidden")
    for click_count in (1, 2):
        ta.page.locator("#save").dispatch_event("click", {"detail": click_count})
        expect(ta.answer).to_contain_text("values[99]")
    ta.expect_saved()
    ta.page.reload()
    expect(ta.page.locator("#progress")).to_have_text("2 of 3")


def test_use_mine_is_shown_on_the_card_and_can_be_undone(server, open_marker):
    first, second = open_marker("ta1"), open_marker("ta2")
    first.open_marking_page()
    second.open_marking_page()
    second.choose_answer("2 students")
    first.press("1", "Enter")
    first.expect_saved()
    second.press_and_navigate("2", "Enter")
    expect(second.page.locator("#outbox")).to_contain_text("ta1 gave 2")
    second.choose_answer("2 students")
    expect(second.score_input).to_have_value("2")
    second.page.get_by_text("Use mine").click()
    expect(second.page.locator("#saved-score")).to_have_text("1 by ta2")
    expect(second.score_input).to_have_value("1")
    second.press("u")
    expect(second.page.locator("#saved-score")).to_have_text("2 by ta1")
    assert server.read_scores() == {"s1": 2, "s2": 2}


def test_another_markers_new_order_moves_no_key(server, open_marker):
    first, second = open_marker("ta1"), open_marker("ta2")
    first.open_marking_page()
    second.open_marking_page()
    second.press("e")
    second.page.get_by_label("Move up").nth(1).click()
    second.page.get_by_text("Save the rubric").click()
    expect(second.page.locator(".item").first).to_contain_text("Large values")
    first.choose_answer("2 students")
    expect(first.page.locator("#rubric-changed")).to_be_visible()
    first.press("1")
    expect(first.score_input).to_have_value("2")
    first.page.get_by_text("Use the new order").click()
    first.press("1")
    expect(first.score_input).to_have_value("3")


def test_a_skipped_draft_is_kept_and_unloading_asks_for_confirmation(server, open_marker):
    ta = open_marker()
    ta.open_marking_page()
    ta.press_and_navigate("1", "ArrowRight")
    with ta.page.expect_event("dialog") as prompt:
        ta.page.reload()
    assert prompt.value.type == "beforeunload"
    expect(ta.answer).to_be_visible()
    ta.press_and_navigate("2", "ArrowRight")
    expect(ta.score_input).to_have_value("")
    ta.page.get_by_text("1 answer left unsaved").click()
    expect(ta.score_input).to_have_value("1")


def test_the_list_names_its_answers_and_keeps_the_markers_position(server, open_marker):
    ta = open_marker()
    ta.open_marking_page()
    ta.press_and_navigate("1", "Enter")
    student, answer_id = ta.student_id, ta.page.locator("#answer .anonymous").first.text_content()
    ta.press("l")
    focused_row = ta.page.locator("[data-answer]:focus")
    expect(focused_row.locator(".student-names")).to_have_text(answer_id, use_inner_text=True)
    ta.press("n")
    expect(focused_row.locator(".student-names")).to_have_text(student, use_inner_text=True)
    ta.press("Escape")
    ta.choose_answer("2 students")
    ta.press_and_navigate("2", "Enter")
    assert ta.student_id == student


def test_unsent_saves_survive_a_restart_on_another_port(browser, graded_course, tmp_path):
    course = SampleCourse(shutil.copytree(graded_course.root, tmp_path / "course"))
    with (
        support.run_desk_server(course, tmp_path) as (process, url, token),
        open_markers(browser, DeskServer(course, url, token)) as open_marker,
    ):
        ta, port = open_marker(), urlsplit(url).port
        page, server = ta.page, DeskServer(course, url, token)
        ta.open_marking_page()
        process.terminate()
        process.wait()
        ta.press_and_navigate("1", "Enter")
        if page.locator("#answer").is_visible():  # it had been prefetched
            ta.press_and_navigate("ArrowRight")
        expect(page.locator("#finished h1")).to_have_text("Waiting for the server")
        ta.press("ArrowLeft")
        ta.expect_message("cannot be reached")
        expect(page.locator("#outbox li")).to_contain_text("2 answers: 2")
        expect(page.locator("#outbox")).to_contain_text(f"autograder mark --port={port}")
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()

        with support.run_desk_server(course, tmp_path) as (_, other_url, other_token):
            other_page = page.context.new_page()
            other_page.goto(f"{other_url}?token={other_token}")
            banner = other_page.locator("#outbox")
            expect(banner).to_contain_text(f"1 unsent mark from the desk on port {port}")
            chooser = other_page.locator("main .send-marks")
            chooser.set_input_files(course.root / "nbgrader_config.py")
            expect(banner).to_contain_text("Nothing was sent")
            chooser.set_input_files(download.value.path())
            expect(banner).to_be_empty()
            expect(other_page.locator("#save-status")).to_have_text("All saved")
            other_page.close()
            ta.external_urls.clear()
        assert server.read_scores() == {"s1": 2, "s2": 2}

        with support.run_desk_server(course, tmp_path, port=port):
            ta.expect_saved()  # sent again, and no conflict with itself
            expect(ta.answer).to_be_visible()


class UnreliableNetwork:
    """Loses the requests or the replies of saves and undos, and keeps the lost requests."""

    def __init__(self, page, seed):
        self.page, self.rng = page, random.Random(seed)
        self.failure_rate, self.lost_requests, self.lost_reply_count = 0.5, [], 0
        for name in ("save", "undo"):
            page.route(f"**/{name}?*", self.handle)

    def handle(self, route):
        if self.rng.random() >= self.failure_rate:
            route.continue_()
        elif self.rng.random() < 0.5:
            self.lost_reply_count += 1
            drop_reply(route)
        else:
            self.lost_requests.append(route.request)
            route.abort()

    def drain_outbox(self):
        rate, self.failure_rate = self.failure_rate, 0
        self.page.evaluate("dispatchEvent(new Event('online'))")
        expect(self.page.locator("#save-status")).to_have_text("All saved")
        self.failure_rate = rate


def test_page_and_gradebook_agree_after_a_random_session(server, open_marker):
    seed = 1
    ta, rng = open_marker(), random.Random(seed)
    page, network = ta.page, UnreliableNetwork(ta.page, seed)
    row_texts = ["Otherwise", "Squaring", "script"]
    expected_history = [{}]  # the scores after each save that has not been undone
    ta.open_marking_page()

    def save():
        is_for_group = "for all" in page.locator("#save").text_content()
        students = ["s1", "s2"] if is_for_group else [ta.student_id]
        scores = dict.fromkeys(students, float(ta.score_input.input_value()))
        ta.press("Enter")
        page.wait_for_selector("#answer-column[aria-busy=false]")
        return expected_history[-1] | scores

    for _ in range(70):
        action = rng.choices(["edit", "type", "save", "undo", "open"], [4, 2, 5, 2, 1])[0]
        if action == "undo" and len(expected_history) > 1:
            ta.press("u")
            expected_history.pop()
        elif action == "open" or not ta.answer.is_visible():
            network.drain_outbox()
            assert server.read_scores() == expected_history[-1]
            ta.choose_answer(rng.choice(row_texts))
        elif action == "edit":
            ta.press("Escape", rng.choice(["1", "2", "3", "0", "f", "+", "-", "o"]))
        elif action == "type":
            ta.press("Escape", "s", *rng.choice(["1", "2.5", "0"]))
            if rng.random() < 0.3:
                page.locator(
                    f"[data-action={rng.choice(['setZeroScore', 'setFullScore'])}]"
                ).click()
        elif action == "save" and ta.score_input.input_value():
            # A new comment makes it a change, and so a step of Undo, whatever the score is.
            page.get_by_label("Comment for the student").fill(str(rng.random()))
            expected_history.append(save())

    network.drain_outbox()
    assert network.lost_requests and network.lost_reply_count
    for request in reversed(network.lost_requests):  # they arrive after all, out of order
        assert page.request.fetch(request).ok
    expected = expected_history[-1]
    assert server.read_scores() == expected
    page.reload()
    page.wait_for_selector("#answer-column[aria-busy=false]")
    for text in row_texts:
        ta.choose_answer(text)
        shown_score = ta.score_input.input_value()
        assert (float(shown_score) if shown_score else None) == expected.get(ta.student_id)
