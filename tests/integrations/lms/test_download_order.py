"""A download without times of submission must not replace newer work."""

import os
import zipfile

import pytest

from tests.integrations.lms.helpers import (
    DOWNLOAD_NAMES,
    import_download,
    invoke_cli,
    read_submitted,
)


def write_download(course, kind, text, day):
    """Write a zip or a directory whose one notebook was modified on `day` of March 2027."""
    if kind == "zip":
        with zipfile.ZipFile(course.root / f"{text}.zip", "w") as archive:
            archive.writestr(zipfile.ZipInfo("s1.ipynb", (2027, 3, day, 12, 0, 0)), text)
        return f"{text}.zip"
    modified_at = 1_803_816_000 + day * 86_400
    os.utime(course.write_file(f"{text}/s1.ipynb", text), (modified_at, modified_at))
    return text


@pytest.mark.parametrize("kind", ["zip", "directory"])
def test_older_files_are_skipped_unless_forced(course, kind):
    older, newer = (write_download(course, kind, "old", 1), write_download(course, kind, "new", 4))
    invoke_cli(course, "import", "hw", newer)
    assert "--force" in invoke_cli(course, "import", "hw", older, exit_code=1).output
    assert read_submitted(course) == {"s1": {"s1.ipynb": "new"}}
    assert "1 replaced" in invoke_cli(course, "import", "hw", older, "--force").output
    assert read_submitted(course) == {"s1": {"s1.ipynb": "old"}}


@pytest.mark.parametrize("name", ["s1.ipynb", DOWNLOAD_NAMES["moodle"][0]])
def test_new_copy_of_replaced_files_is_skipped(course, name):
    import_download(course, {name: "old"})
    assert "1 replaced" in import_download(course, {name: "new"})
    assert "--force" in import_download(course, {name: "old"}, exit_code=1)
    assert [list(files.values()) for files in read_submitted(course).values()] == [["new"]]


def test_force_overrides_lms_order(course):
    import_download(course, {"a_1_20_hw.ipynb": "new"})
    assert "a later attempt" in import_download(course, {"a_1_10_hw.ipynb": "old"})
    invoke_cli(course, "import", "hw", "download.zip", "--force")
    assert read_submitted(course) == {"a_1": {"hw.ipynb": "old"}}
