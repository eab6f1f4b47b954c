"""Pull and push from the desk's overview."""

import pytest
from playwright.sync_api import expect

from autograder.course.lms_token import TOKEN_VARIABLE
from tests.courses import SampleCourse
from tests.desk.support import run_desk_server
from tests.integrations.lms.api.fake_canvas import FakeCanvas
from tests.integrations.lms.helpers import store_scores

pytestmark = pytest.mark.slow
TIMEOUT_MS = 300_000


def test_the_desk_pulls_and_posts_after_a_preview(page, tmp_path, monkeypatch):
    with FakeCanvas() as site:
        site.title = "hw <b>1</b>"
        for login in ("s_a", "s_b"):
            site.add_student(login)
            site.submit(login, {"hw.ipynb": b"{}"})
        course = SampleCourse.create(tmp_path / "course", config=site.config)
        monkeypatch.setenv(TOKEN_VARIABLE, site.token)
        with run_desk_server(course, tmp_path) as (_, url, token):
            monkeypatch.delenv(TOKEN_VARIABLE)
            page.set_default_timeout(TIMEOUT_MS)
            page.goto(f"{url}/hw?token={token}")
            page.wait_for_selector("#class >> text=Computing", state="detached")
            page.get_by_role("button", name="Pull from Canvas").click()
            notice = page.locator("#job")
            expect(notice).to_contain_text("Pulled from Canvas: 2 new", timeout=TIMEOUT_MS)

            store_scores(course)
            site.set_grade("s_b", 3)
            page.get_by_role("button", name="Push to Canvas").click()
            expect(page.locator("#post")).to_be_enabled(timeout=TIMEOUT_MS)
            preview = page.locator("#push").inner_text()
            assert "'hw <b>1</b>' in Canvas, out of 7" in preview
            assert "Left out s_b: someone set the grade to 3 in Canvas" in preview
            assert site.count_requests(site.WRITE) == 0
            page.click("#post")
            expect(notice).to_contain_text("read back: 1 grade,", timeout=TIMEOUT_MS)
        assert (site.get_grade("s_a"), site.get_grade("s_b")) == (7, 3)
