"""Tries, collection and delivery through nbgrader's exchange, without kernels."""

import json
import os
from types import SimpleNamespace

import pytest

from autograder.batch.watch import loop
from autograder.batch.watch.loop import Watcher, WatchOptions
from autograder.batch.watch.state import WatchState
from autograder.course import layout
from autograder.errors import UserError
from autograder.grades.groups import GroupMembership, save_memberships
from autograder.integrations.nbgrader import inbound
from autograder.integrations.nbgrader.exchange_transport import ExchangeTransport
from autograder.integrations.nbgrader.feedback_release import release_class_feedback
from autograder.model.diagnostics import SubmissionCode
from autograder.storage.database import Gradebook
from autograder.submission import archive, loading
from tests.builders import store_results
from tests.courses import IN_KERNEL_CELLS, SampleCourse, make_markdown_cell
from tests.watch.exchange import SampleExchange

pytestmark = pytest.mark.usefixtures("graded_submissions")

DEADLINES = """
c.Deadlines.timezone = "UTC"
c.Deadlines.due = {"hw": "2027-03-05 17:00"}
c.Deadlines.cutoff = "2 days"
c.Deadlines.extensions = {"hw": {"extended": "10 days"}}
"""


@pytest.fixture
def exchange(tmp_path):
    return SampleExchange(tmp_path, SampleCourse.create(tmp_path / "course"))


def make_answers(version):
    return {"double": f"def double(x):\n    return {version}"}


def make_timestamp(day):
    return f"2027-03-{day:02} 12:00:00.000000 UTC"


def create_watcher(exchange, max_tries=2, report=lambda line: None):
    options = WatchOptions(max_tries)
    return Watcher(lambda: exchange.course.assignment, ExchangeTransport, options, report)


def run_pass(exchange, max_tries=2):
    create_watcher(exchange, max_tries).run_once()


def read_collected_time(exchange, student_id):
    return (exchange.course.root / "submitted" / student_id / "hw/timestamp.txt").read_text()


def append_config(exchange, text):
    with (exchange.course.root / "nbgrader_config.py").open("a") as file:
        file.write(text)


def test_each_submission_between_passes_gets_its_own_page_and_try(exchange):
    times = [exchange.submit("s1", make_answers(version)) for version in range(3)]
    run_pass(exchange)

    first, second, third = (exchange.fetch_text("s1", time) for time in times)
    assert "try 1 of 2" in first and "SCORES of job 1" in first
    assert "try 2 of 2" in second and "SCORES of job 2" in second
    assert "used every try" in third and "CHECKS" in third and "SCORES" not in third
    assert read_collected_time(exchange, "s1") == times[2]
    assert {path.stat().st_mode & 0o777 for path in exchange.feedback.iterdir()} == {0o644}
    assert exchange.feedback.stat().st_mode & 0o777 == 0o711


def test_repeated_answers_show_the_stored_scores_and_use_no_try(exchange):
    saved_again = json.loads(exchange.notebook.fill_answers(make_answers(1)))
    saved_again["cells"][1]["execution_count"] = 7
    contents = [make_answers(1), make_answers(1), json.dumps(saved_again).encode()]
    times = [exchange.submit("s1", item) for item in [*contents, make_answers(2), make_answers(1)]]
    run_pass(exchange)

    texts = [exchange.fetch_text("s1", time) for time in times]
    assert "try 2 of 2" in texts[3]
    for text in (texts[1], texts[2], texts[4]):
        assert "same answers as in try 1" in text and "SCORES of job 1." in text


def test_repeated_file_gets_new_scores_once_after_the_source_changes(exchange):
    exchange.submit("s1", make_answers(1))
    run_pass(exchange, max_tries=1)
    exchange.course.write_source([*IN_KERNEL_CELLS, make_markdown_cell("An addition.")])
    times = [exchange.submit("s1", make_answers(1)) for _ in range(2)]
    run_pass(exchange, max_tries=1)

    assert all("SCORES of job 2." in exchange.fetch_text("s1", time) for time in times)


def test_unreadable_file_and_grader_failures_use_no_try(exchange):
    failures = [make_answers(name) for name in ("FAIL_GRADER", "RAISE_IN_WORKER", "KILL_WORKER")]
    times = [exchange.submit("s1", item) for item in (b"%PDF", *failures, make_answers(1))]
    run_pass(exchange, max_tries=1)

    unreadable, *failed, scored = (exchange.fetch_text("s1", time) for time in times)
    assert "could not be read" in unreadable and "used no try" in unreadable
    for text in failed:
        assert "The grader failed" in text and "used no try" in text and "7919" not in text
    assert "try 1 of 1" in scored


def test_receipt_shows_no_scores_and_leaves_every_try(exchange):
    receipt_time = exchange.submit("s1", make_answers(1), file_name="hw-Copy1.ipynb")
    run_pass(exchange, max_tries=0)
    try_time = exchange.submit("s1", make_answers(2))
    run_pass(exchange, max_tries=1)

    receipt = exchange.fetch_text("s1", receipt_time)
    assert "CHECKS" in receipt and "SCORES" not in receipt
    assert "try 1 of 1" in exchange.fetch_text("s1", try_time)


def test_group_shares_its_tries_and_leaving_it_refunds_none(exchange):
    def set_groups(**names):
        memberships = {student_id: GroupMembership(name) for student_id, name in names.items()}
        with (
            Gradebook(exchange.course.assignment.course) as gradebook,
            gradebook.transaction() as db,
        ):
            save_memberships(db, "hw", memberships)

    set_groups(s1="team", s2="team", s3="team")
    versions = [("s1", 1), ("s2", 1), ("s2", 2), ("s1", 3)]
    times = [(name, exchange.submit(name, make_answers(version))) for name, version in versions]
    run_pass(exchange)
    set_groups(s3="")
    times.append(("s3", exchange.submit("s3", make_answers(4))))
    run_pass(exchange)

    first, copy, second, third, alone = (exchange.fetch_text(*item) for item in times)
    assert "try 1 of 2" in first and "s1, s2, s3" in first
    assert "same answers as in try 1" in copy
    assert "try 2 of 2" in second
    assert "used every try" in third and "used every try" in alone


def test_repeated_submissions_delay_a_classmate_by_one_job(exchange, graded_submissions):
    for index, student_id in enumerate(["s1"] * 3 + ["s2", "s3"]):
        exchange.submit(student_id, make_answers(index))
    run_pass(exchange)

    assert [item.student_id for item in graded_submissions] == ["s1", "s2", "s3", "s1", "s1"]


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (WatchState, "save_answer"),
        (ExchangeTransport, "deliver_page"),
        (WatchState, "remove_page"),
        (WatchState, "save_collected"),
    ],
)
def test_interruption_at_any_step_keeps_the_count(exchange, monkeypatch, owner, method):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    times = [exchange.submit("s1", make_answers(version)) for version in range(2)]
    with monkeypatch.context() as patch:
        patch.setattr(owner, method, interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_pass(exchange)
    run_pass(exchange)

    for try_number, time in enumerate(times, start=1):
        assert f"This was try {try_number} of 2" in exchange.fetch_text("s1", time)
    assert read_collected_time(exchange, "s1") == times[1]


def test_final_page_replaces_the_early_one_and_is_never_replaced(exchange):
    time = exchange.submit("s1", make_answers(1))
    run_pass(exchange)
    (exchange.course.root / "submitted").copy(exchange.course.root / "autograded")
    store_results(exchange.course, manual_scores={"why": 2})
    assert not release_class_feedback(exchange.course.assignment).withheld
    final_page = exchange.fetch_html("s1", time)
    assert "7 / 7" in exchange.fetch_text("s1", time)

    [page_path] = exchange.feedback.iterdir()
    ExchangeTransport(exchange.course.assignment).deliver_page((page_path.name,), b"early")
    (exchange.course.root / ".autograder/hw.watch.db").unlink()
    later_time = exchange.submit("s1", make_answers(2))
    run_pass(exchange)

    assert exchange.fetch_html("s1", time) == final_page
    assert "earlier submission still counts" in exchange.fetch_text("s1", later_time)
    assert read_collected_time(exchange, "s1") == time


@pytest.mark.parametrize(("year", "is_collected"), [(2020, False), (2999, True)])
def test_backdated_submission_does_not_replace_released_work(exchange, year, is_collected):
    append_config(
        exchange,
        f'c.Deadlines.timezone = "UTC"\nc.Deadlines.due = {{"hw": "{year}-03-05 17:00"}}\n',
    )
    times = [f"2020-03-0{day} 12:00:00.000000 UTC" for day in (3, 4)]
    exchange.submit("s1", make_answers(1), timestamp=times[0])
    run_pass(exchange)
    (exchange.course.root / "submitted").copy(exchange.course.root / "autograded")
    store_results(exchange.course, manual_scores={"why": 2})
    assert not release_class_feedback(exchange.course.assignment).withheld
    exchange.submit("s1", make_answers(2), timestamp=times[1])
    run_pass(exchange)

    assert read_collected_time(exchange, "s1") == times[is_collected]


@pytest.mark.parametrize("before_duedate", [False, True])
def test_submission_past_the_cutoff_does_not_replace_earlier_work(exchange, before_duedate):
    append_config(exchange, f"{DEADLINES}c.ExchangeCollect.before_duedate = {before_duedate}\n")
    days = {"late": (4, 6), "past": (4, 9), "extended": (4, 9), "only": (9, 10)}
    for student_id, student_days in days.items():
        for day in student_days:
            exchange.submit(student_id, make_answers(day), timestamp=make_timestamp(day))
    run_pass(exchange)

    expected_days = {"late": 4 if before_duedate else 6, "past": 4, "extended": 9, "only": 10}
    for student_id, day in expected_days.items():
        assert read_collected_time(exchange, student_id) == make_timestamp(day)
        last_text = exchange.fetch_text(student_id, make_timestamp(days[student_id][-1]))
        assert ("too late to replace" in last_text) == (day == 4)


def test_unwritable_directory_blocks_no_classmate_and_is_retried(exchange):
    obstacle = exchange.course.write_file("submitted/s1", "a file in place of a directory")
    times = {name: exchange.submit(name, make_answers(1)) for name in ("s1", "s2")}
    with pytest.raises(UserError, match="pass is incomplete"):
        run_pass(exchange)
    assert read_collected_time(exchange, "s2") == times["s2"]

    obstacle.unlink()
    run_pass(exchange)
    assert read_collected_time(exchange, "s1") == times["s1"]


def test_change_by_staff_is_not_overwritten(exchange):
    exchange.submit("s1", make_answers(1))
    run_pass(exchange)
    exchange.course.write_file("submitted/s1/hw/timestamp.txt", "2020-01-01 00:00:00 UTC")
    (exchange.course.root / ".autograder/hw.watch.db").unlink()
    run_pass(exchange)

    assert read_collected_time(exchange, "s1") == "2020-01-01 00:00:00 UTC"


def test_page_is_delivered_while_another_command_holds_the_lock(exchange):
    time = exchange.submit("s1", make_answers(1))

    def stop_when_delivered(seconds):
        if exchange.fetch_text("s1", time):
            raise KeyboardInterrupt

    with (
        pytest.MonkeyPatch.context() as patch,
        layout.acquire_lock(exchange.course.assignment.course, "hw"),
        pytest.raises(KeyboardInterrupt),
    ):
        patch.setattr(loop, "time", SimpleNamespace(sleep=stop_when_delivered, monotonic=float))
        create_watcher(exchange).run_forever()

    assert not (exchange.course.root / "submitted").exists()
    run_pass(exchange)
    assert read_collected_time(exchange, "s1") == time


def test_submission_waits_with_a_notice_while_the_source_is_invalid(exchange, monkeypatch):
    source_path = exchange.course.root / "source/hw/hw.ipynb"
    valid_source, clock, times, texts = source_path.read_text(), [0], [], []

    def advance_scenario(seconds):
        clock[0] += 1
        if not times:
            source_path.write_text("{")
            times.append(exchange.submit("s1", make_answers(1)))
            return
        texts.append(exchange.fetch_text("s1", times[0]))
        if len(texts) == 2:
            raise KeyboardInterrupt
        source_path.write_text(valid_source)

    fake_time = SimpleNamespace(sleep=advance_scenario, monotonic=lambda: clock[0])
    monkeypatch.setattr(loop, "time", fake_time)
    with pytest.raises(KeyboardInterrupt):
        create_watcher(exchange).run_forever()

    assert "feedback is delayed" in texts[0]
    assert "try 1 of 2" in texts[1]


def test_incomplete_and_malformed_entries_are_skipped(exchange, graded_submissions):
    time = exchange.submit("s1", make_answers(1))
    [path] = exchange.inbound.iterdir()
    for name in ("..+hw+1", "+hw+1", "a\nb+hw+1", "s2+other+1"):
        path.copy(exchange.inbound / name, preserve_metadata=True)
    (exchange.inbound / "file+hw+1").write_text("")
    (exchange.inbound / "link+hw+1").symlink_to(path)
    path.chmod(0o755)  # as it is until `nbgrader submit` has finished
    run_pass(exchange)
    assert not graded_submissions

    path.chmod(0o777)
    run_pass(exchange)
    assert len(graded_submissions) == 1 and "try 1" in exchange.fetch_text("s1", time)


@pytest.mark.parametrize("timestamp", ["0001-01-01 00:00:00.000000 UTC", "yesterday"])
def test_invalid_timestamp_still_gets_a_page(exchange, timestamp):
    append_config(exchange, 'c.Deadlines.timezone = "America/New_York"\n')
    time = exchange.submit("s1", make_answers(1))
    [path] = exchange.inbound.iterdir()
    (path / "timestamp.txt").write_text(timestamp)
    run_pass(exchange)

    assert "Early feedback" in exchange.fetch_text("s1", time)


def test_oversized_submission_does_not_replace_a_readable_one(exchange, monkeypatch):
    monkeypatch.setattr(loading, "MAX_SUBMISSION_BYTES", 20_000)
    times = [exchange.submit("s1", item) for item in (make_answers(1), b" " * 20_001)]
    run_pass(exchange)

    assert "not handed on" in exchange.fetch_text("s1", times[1])
    assert read_collected_time(exchange, "s1") == times[0]


@pytest.mark.parametrize("check_owner", [True, False])
def test_submission_from_another_account_is_rejected(exchange, monkeypatch, check_owner):
    append_config(exchange, f"c.ExchangeCollect.check_owner = {check_owner}\n")
    time = exchange.submit("not-an-account", make_answers(1))
    if os.geteuid() == 0:
        for path in exchange.inbound.rglob("*"):
            os.chown(path, 1, 1)
    else:
        other_uid = os.geteuid() + 1
        monkeypatch.setattr(
            inbound, "os", SimpleNamespace(**vars(os) | {"geteuid": lambda: other_uid})
        )
    run_pass(exchange)

    text = exchange.fetch_text("not-an-account", time)
    assert ("another account" in text, "SCORES" in text) == (check_owner, not check_owner)
    assert (exchange.course.root / "submitted").exists() != check_owner


def test_file_replaced_by_a_link_after_listing_is_not_read(exchange, monkeypatch):
    def list_and_replace(root, ignore):
        entries = list(iter_entries(root, ignore))
        (root / "hw.ipynb").unlink()
        (root / "hw.ipynb").symlink_to(exchange.course.root / "source/hw/hw.ipynb")
        return entries

    exchange.submit("s1", make_answers(1))
    [path] = exchange.inbound.iterdir()
    iter_entries = archive.iter_directory_entries
    monkeypatch.setattr(archive, "iter_directory_entries", list_and_replace)
    course = exchange.course.assignment.course
    submission = inbound.InboundDirectory(path).load_submission(course, "s1")

    assert not submission.files and submission.load_error.code is SubmissionCode.FILE_UNREADABLE


def test_second_watcher_is_refused(exchange, monkeypatch):
    monkeypatch.setattr(loop, "_LOCK_TIMEOUT_SECONDS", 0)
    with (
        layout.acquire_lock(exchange.course.assignment.course, "hw.watch"),
        pytest.raises(UserError, match="Another `autograder watch hw` is running"),
    ):
        run_pass(exchange)


def test_damaged_state_and_missing_exchange_are_named(exchange):
    exchange.course.write_file(".autograder/hw.watch.db", "not a database" * 100)
    with pytest.raises(UserError, match=r"hw\.watch\.db, the record of tries"):
        run_pass(exchange)
    exchange.inbound.rmdir()
    with pytest.raises(UserError, match="nbgrader release_assignment hw"):
        run_pass(exchange)
