"""The manual's links resolve, and its tutorial works as written."""

import csv
import re
import zipfile

import pytest

from tests.courses import ROOT, SCRIPTS, SampleCourse

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def read_prose(page):
    """Return the text of `page` without its code blocks."""
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def list_anchors(page):
    headings = re.findall(r"^#+ (.*)", read_prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    for target in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', read_prose(page)):
        path, _, anchor = target.partition("#")
        destination = page.parent / path if path else page
        assert destination.exists(), target
        assert not anchor or anchor in list_anchors(destination), target


def test_readme_links_to_every_page():
    linked_names = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked_names == {page.name for page in (ROOT / "docs").glob("*.md")}


@pytest.mark.slow
def test_tutorial_commands_give_the_stated_results(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    script = "".join(blocks)
    SampleCourse(tmp_path).run_program(
        "/bin/sh", "-e", "-c", script, env={"PATH": f"{SCRIPTS}:/usr/bin:/bin"}
    )

    course = SampleCourse(tmp_path / "my-course", "warmup")
    with (course.root / "scores.csv").open(encoding="utf-8-sig") as file:
        first, second = csv.DictReader(file)
    assert (first["status"], float(first["auto_score"])) == ("repaired", 8)
    assert float(second["auto_score"]) < 8
    assert "take absolute values before averaging" in course.read_feedback("s002")
    with zipfile.ZipFile(course.root / "feedback.zip") as archive:
        assert len(archive.namelist()) == 2
    assert (course.root / "reports/warmup.html").is_file()
