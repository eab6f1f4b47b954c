import shutil
import stat
import sys
import zipfile

import pytest

from autograder.integrations.lms import download
from autograder.integrations.lms.results import PostingStatus, SkipReason
from autograder.reporting.messages import lms as messages
from autograder.reporting.messages import lms_api
from autograder.submission import loading
from autograder.submission.archive import EntryRejection
from tests.integrations.lms.helpers import (
    DEADLINE_CONFIG,
    DOWNLOAD_NAMES,
    export_table,
    import_download,
    invoke_cli,
    make_sheet,
    read_submitted,
    write_download_zip,
)

pytestmark = pytest.mark.slow


def snapshot_files(course):
    paths = (
        path
        for path in course.root.rglob("*")
        if path.is_file() and path.suffix not in (".db", ".lock")
    )
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


@pytest.mark.parametrize("lms", DOWNLOAD_NAMES)
def test_zip_and_unpacked_download_import_identically(course, lms):
    assert f"{lms.title()} download: 3 new" in import_download(course, DOWNLOAD_NAMES[lms])
    assert (
        sorted(text for files in read_submitted(course).values() for text in files.values())
        == DOWNLOAD_NAMES[lms]
    )
    before = snapshot_files(course)
    unpacked = course.root.parent / "unpacked"
    shutil.unpack_archive(course.root / "download.zip", unpacked / "wrapper")
    assert "3 unchanged" in invoke_cli(course, "import", "hw", unpacked).output
    assert snapshot_files(course) == before


@pytest.mark.parametrize("lms", DOWNLOAD_NAMES)
@pytest.mark.parametrize("roster_first", [True, False])
def test_roster_reports_missing_students_without_duplicating_ids(course, lms, roster_first):
    if not roster_first:
        receipt = {"Home_work 1_s_a_attempt_2027-03-05-16-00-00.txt": "Name: Student A (s_a)\n"}
        import_download(
            course,
            dict.fromkeys(DOWNLOAD_NAMES[lms], "") | (receipt if lms == "blackboard" else {}),
        )
    assert "Nothing from 1 on the roster: s_d" in import_download(
        course, DOWNLOAD_NAMES[lms], make_sheet(lms)
    )
    rows = export_table(course)
    assert len(rows) == 4 and rows["s_d"]["status"] == "missing"
    with course.open_gradebook() as gradebook:
        assert "Student" in gradebook.find_student("s_d").first_name


def test_plain_directory_keeps_unicode_ids_and_lists_skipped_files(course):
    names = ["class/学生一.ipynb", "class/छात्र.ipynb", "class/s 3.zip", "class/s4/a/hw.ipynb"]
    output = import_download(
        course, [*names, "class/hw.ipynb", "class/s5.pdf", "__MACOSX/._x.ipynb"], exit_code=1
    )
    assert read_submitted(course).keys() == {"学生一", "छात्र", "s_3", "s4"}
    assert all(name in output for name in ("class/hw.ipynb", "class/s5.pdf", "__MACOSX/._x.ipynb"))


def test_single_student_directory_is_not_a_common_root(course):
    import_download(course, ["s1/hw.ipynb", "s1/data.csv"])
    assert read_submitted(course)["s1"].keys() == {"hw.ipynb", "data.csv"}


def test_latest_attempt_replaces_earlier_one(course):
    course.write_config(DEADLINE_CONFIG)
    old, new = (f"7-5 - Student A - Mar 5, 2027 {time}/" for time in ("1130 AM", "105 PM"))
    output = import_download(
        course, [old + "hw.ipynb", old + "old.py", new + "hw.ipynb", "index.html"]
    )
    assert read_submitted(course) == {
        "student_a_7": {"hw.ipynb": new + "hw.ipynb", "timestamp.txt": "2027-03-05 18:05:00 UTC"}
    }
    assert "latest of 2 attempts, 2027-03-05 13:05" in output and old + "old.py" in output


@pytest.mark.parametrize("in_one_download", [True, False])
def test_later_pdf_is_added_without_changing_time(course, in_one_download):
    course.write_config(DEADLINE_CONFIG)
    notebook = "7-5 - Student A - Mar 5, 2027 459 PM/hw.ipynb"
    report = "7-5 - Student A - Mar 5, 2027 501 PM/hw.pdf"
    last = [notebook, report] if in_one_download else [report]
    import_download(course, [notebook])
    import_download(course, last)
    assert "1 unchanged" in import_download(course, last)
    assert read_submitted(course)["student_a_7"] == {
        "hw.ipynb": notebook,
        "hw.pdf": report,
        "timestamp.txt": "2027-03-05 21:59:00 UTC",
    }


def test_later_code_file_is_added_with_its_time(course):
    course.write_config(DEADLINE_CONFIG)
    import_download(
        course, [f"HW_s1_poging_2027-03-05-{end}" for end in ("16-00-00_hw.ipynb", "18-00-00_a.py")]
    )
    assert read_submitted(course)["s1"].keys() == {"hw.ipynb", "a.py", "timestamp.txt"}
    assert read_submitted(course)["s1"]["timestamp.txt"] == "2027-03-05 23:00:00 UTC"


def test_attempts_in_unknown_order_are_skipped(course):
    names = [f"7-5 - Student A - {day}2027 1130/hw.ipynb" for day in ("30.02.", "31.02.")]
    assert "latest is not known" in import_download(course, names, exit_code=1)
    assert read_submitted(course)["student_a_7"].keys() == {"not-imported.txt"}


def test_replaced_attempt_is_backed_up_and_not_restored(course):
    first, second = {"a_1_10_hw.ipynb": "one", "a_1_11_x.py": "x"}, {"a_1_20_hw.ipynb": "two"}
    import_download(course, first)
    assert "1 replaced" in import_download(course, second)
    assert "a later attempt was imported before" in import_download(course, first)
    assert read_submitted(course) == {"a_1": {"hw.ipynb": "two"}}
    assert (course.root / ".autograder/imports/hw/replaced/a_1/1/hw.ipynb").read_text() == "one"


def test_reimport_keeps_manual_corrections(course):
    import_download(course, ["s1.ipynb"])
    course.write_file("submitted/s1/hw/s1.ipynb", "corrected")
    import_download(course, ["s1.ipynb"])
    assert read_submitted(course)["s1"] == {"s1.ipynb": "corrected"}


def test_reserved_and_duplicate_names_are_renamed(course):
    import_download(course, ["a_1_1_Timestamp.txt", "a_1_2_hw.ipynb", "a_1_3_hw.ipynb"])
    assert read_submitted(course)["a_1"].keys() == {
        "student-Timestamp.txt",
        "hw.ipynb",
        "copy-2/hw.ipynb",
    }


def test_symlinks_and_path_traversal_are_skipped(course):
    link = zipfile.ZipInfo("s2.ipynb")
    link.external_attr = stat.S_IFLNK << 16
    output = import_download(
        course, {"s1.ipynb": "", link: "nbgrader_config.py", "../s3\x1b.ipynb": ""}, exit_code=1
    )
    assert "s2.ipynb" in output and "../s3\\x1b.ipynb" in output
    course.write_file("folder/s4.ipynb", "").with_name("s5.ipynb").symlink_to(
        course.root / "download.zip"
    )
    invoke_cli(course, "import", "hw", "folder", exit_code=1)
    assert read_submitted(course).keys() == {"s1", "s4"}


def test_invalid_attempt_does_not_stop_import(course, monkeypatch):
    monkeypatch.setattr(loading, "MAX_SUBMISSION_BYTES", 100)
    files = {"s1.ipynb": "", "s2.ipynb": "x" * 101, "s3/a.ipynb": "", "s3/a.ipynb/b": ""}
    import_download(course, files, exit_code=1)
    names_by_student = {
        student_id: set(files) for student_id, files in read_submitted(course).items()
    }
    assert names_by_student == {
        "s1": {"s1.ipynb"},
        "s2": {"not-imported.txt"},
        "s3": {"not-imported.txt"},
    }


def test_invalid_download_is_rejected_with_reason(course, monkeypatch):
    assert "'notes.pdf'" in import_download(course, ["notes.pdf"], exit_code=2)
    truncated = course.write_file(
        "cut.zip", write_download_zip(course, ["s1.ipynb"]).read_bytes()[:-30]
    )
    assert "complete zip" in invoke_cli(course, "import", "hw", truncated, exit_code=2).output
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 1000)
    assert "unpacks to more" in import_download(course, {"s1.ipynb": "x" * 2000}, exit_code=2)
    monkeypatch.setattr(download, "MAX_DOWNLOAD_FILES", 1)
    assert "more than 1 files" in import_download(course, ["s1.ipynb", "s2.ipynb"], exit_code=2)
    assert not read_submitted(course)


def test_later_students_file_format_is_rejected(course):
    course.write_file(".autograder/students.json", {"format": 99})
    assert "Upgrade" in import_download(course, ["s1.ipynb"], exit_code=2)


@pytest.mark.skipif(sys.platform != "linux", reason="Elsewhere file names are always Unicode.")
def test_non_unicode_locale_error_names_the_fix(course):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = course.run_cli(
        "import", "hw", write_download_zip(course, ["学生.ipynb"]), exit_code=2, env=env
    )
    assert "PYTHONUTF8=1" in result.stderr


def test_exit_code_is_independent_of_messages(course, monkeypatch):
    monkeypatch.setattr(messages, "SKIP_REASONS", dict.fromkeys(messages.SKIP_REASONS, "reworded"))
    assert "(reworded)" in import_download(course, ["s1.ipynb", ".DS_Store"], exit_code=0)
    assert "(reworded)" in import_download(course, ["s1.ipynb", "s2.pdf"], exit_code=1)


@pytest.mark.parametrize(("offset", "cause"), [(8, "has a password"), (16, "is damaged")])
def test_unreadable_file_leaves_not_imported_note(course, offset, cause):
    data = bytearray(write_download_zip(course, ["s1.ipynb", "s2.ipynb"]).read_bytes())
    data[data.index(b"PK\1\2") + offset] ^= 1  # in the first file's flags, or its checksum
    assert (
        cause
        in invoke_cli(
            course, "import", "hw", course.write_file("bad.zip", bytes(data)), exit_code=1
        ).output
    )
    assert cause in read_submitted(course)["s1"]["not-imported.txt"]
    assert read_submitted(course)["s2"] == {"s2.ipynb": "s2.ipynb"}


def test_unflagged_utf8_names_decode_in_download_and_student_zip(course):
    data = write_download_zip(course, {"XX.ipynb": ""}).read_bytes().replace(b"XX", "é".encode())
    invoke_cli(course, "import", "hw", course.write_file("names.zip", data))
    assert read_submitted(course) == {"é": {"é.ipynb": ""}}
    assert loading.expand_zip_files({"a.zip": data}).keys() == {"a.zip", "a.zip/é.ipynb"}


def test_every_skip_reason_and_unposted_status_has_a_message():
    reasons = {*SkipReason, *EntryRejection} - {EntryRejection.DIRECTORY}
    assert {reason.name for reason in reasons} == messages.SKIP_REASONS.keys()
    statuses = {status.name for status in PostingStatus if status.needs_review}
    assert statuses == lms_api.UNPOSTED_REASONS.keys() > messages.UNPOSTED_REASONS.keys()
    assert messages.POSTING_NOTES.keys() <= PostingStatus.__members__.keys()
