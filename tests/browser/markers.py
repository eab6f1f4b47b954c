"""A marker's browser and the desk that it talks to, for the desk's browser tests."""

from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.desk import support

expect.set_options(timeout=support.TIMEOUT_SECONDS * 1000)


class MarkerBrowser:
    """One marker's browser context, with a page that is logged in to the desk."""

    def __init__(self, context, server, name):
        self.url, self.external_urls, self.errors = server.url, [], []
        self.page = page = context.new_page()
        page.set_default_timeout(support.TIMEOUT_SECONDS * 1000)
        context.on("request", lambda request: self._record_request(request.url))
        page.on("pageerror", lambda error: self.errors.append(error))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{self.url}?token={server.token}")
        page.get_by_label("Marking as").fill(name)
        self.answer = page.locator("#answer-column[aria-busy=false] .answer-body")

    def _record_request(self, url):
        if urlsplit(url).netloc not in ("", urlsplit(self.url).netloc):
            self.external_urls.append(url)

    def open_overview(self):
        self.page.goto(f"{self.url}/hw")
        expect(self.page.locator("#students")).to_be_visible()

    def open_marking_page(self, cell="why"):
        self.page.goto(f"{self.url}/hw/mark?notebook=hw&cell={cell}")
        expect(self.answer).to_be_visible()

    def wait_until_ready(self):
        """Wait for the page's current action to end, since it ignores input until then."""
        self.page.wait_for_selector("body:not(.busy)")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.wait_until_ready()

    def press_and_navigate(self, *keys):
        """Press `keys`, and wait for another answer or for the final message."""
        self.page.evaluate("document.querySelector('#answer').dataset.old = 1")
        self.press(*keys)
        self.page.wait_for_selector("#answer:not([data-old]), #finished:not([hidden])")

    @property
    def student_id(self):
        return self.page.locator("#answer header .name").text_content().strip()

    @property
    def score_input(self):
        return self.page.locator("#score input")

    def expect_message(self, text):
        expect(self.page.locator("#status-message")).to_contain_text(text)

    def choose_answer(self, text):
        """Open the answer whose row in "All answers" holds `text`."""
        self.wait_until_ready()
        self.page.locator("footer [data-action=listAnswers]").click()
        self.page.locator("dialog[open] [data-answer]", has_text=text).first.click()
        self.wait_until_ready()

    def expect_saved(self):
        expect(self.page.locator("#save-status")).to_have_text("All saved")


class DeskServer:
    def __init__(self, course, url, token):
        self.course, self.url, self.token = course, url, token

    def read_scores(self, cell="why"):
        with self.course.open_gradebook() as gradebook:
            students = [item.student_id for item in gradebook.assignment_submissions("hw")]
            grades = {
                student: gradebook.find_grade(cell, "hw", "hw", student) for student in students
            }
            return {
                student: grade.manual_score
                for student, grade in grades.items()
                if grade.manual_score is not None
            }


@contextmanager
def open_markers(browser, server):
    """Yield a function that opens a `MarkerBrowser`. Fail on script errors or external URLs."""
    markers = []

    def open_marker(name="ta1"):
        context = stack.enter_context(browser.new_context(viewport={"width": 1366, "height": 768}))
        markers.append(MarkerBrowser(context, server, name))
        return markers[-1]

    with ExitStack() as stack:
        yield open_marker
    assert [(item.external_urls, item.errors) for item in markers] == [([], [])] * len(markers)
