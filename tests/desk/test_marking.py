"""Manual grades, rubrics and leases, on a real gradebook with no server."""

import json

import pytest

from autograder.desk import card, overview, pages, submission_view
from autograder.desk.overview import render_export
from autograder.desk.review_queue import ReviewAction
from autograder.grades import groups
from autograder.grades.student_grades import compute_grades
from autograder.model.manual_grades import MarkerDecision, RubricItem
from autograder.reporting.failure_groups import group_failures
from autograder.storage import concurrency
from tests.courses import GRADER_SIDE_ANSWERS
from tests.desk import support
from tests.desk.driver import DeskDriver

pytestmark = pytest.mark.slow


@pytest.fixture
def desk(tmp_path_factory, tmp_path):
    return DeskDriver(support.copy_graded_course(tmp_path_factory, tmp_path / "course"))


def test_viewing_progress_and_the_queue_does_not_change_the_gradebook(desk):
    before = (desk.course.root / "gradebook.db").read_bytes()
    [progress] = overview.compute_progress(desk.loaded)
    assert (progress.done_count, progress.total_count) == (1, 5)  # the blank answer has 0
    assert desk.list_cases() == [
        (ReviewAction.SELECT_COPY, ["s7"]),
        (ReviewAction.REPLACE_NOTEBOOK, ["s6"]),
    ]
    assert (desk.course.root / "gradebook.db").read_bytes() == before


def test_the_download_equals_the_export_and_does_not_change_the_gradebook(desk):
    desk.course.write_config("c.Deadlines.due = {'hw': '2027-03-05 17:00 UTC'}")
    before = (desk.course.root / "gradebook.db").read_bytes()
    downloaded = render_export(desk.loaded)
    assert (desk.course.root / "gradebook.db").read_bytes() == before
    assert downloaded.decode() == desk.course.run_cli("export", "hw", exit_code=1).stdout


def test_identical_answers_are_one_group_until_their_grades_differ(desk):
    assert desk.list_groups() == [["s1", "s2"], ["s3"], ["s4"], ["s5"]]
    desk.save(desk.get_versions("s1"), 1)
    assert ["s2"] in desk.list_groups()


def test_equal_text_with_an_attached_file_is_not_grouped(desk):
    desk.course.write_file("autograded/s2/hw/proof.pdf", b"%PDF")
    assert ["s2"] in desk.list_groups()


def test_equal_text_with_an_added_cell_is_not_grouped(desk):
    path = desk.course.root / "autograded/s2/hw/hw.ipynb"
    notebook = json.loads(path.read_text())
    notebook["cells"].append({"cell_type": "markdown", "source": "Also this.", "metadata": {}})
    path.write_text(json.dumps(notebook))
    assert ["s2"] in desk.list_groups()


def test_failed_code_is_grouped_by_its_results(desk):
    assert desk.list_groups("length-hidden") == [["s1", "s2"], ["s3"]]
    largest, other = group_failures(compute_grades(desk.loaded.assignment))
    assert (largest.student_ids, other.student_ids) == (("s1", "s2"), ("s3",))
    assert [hint.params["text"] for hint in largest.hints] == ["The root is missing."]
    assert any(check.counterexample for check in largest.cell_grade.checks) and not other.hints


def test_a_comment_on_failed_code_keeps_the_automatic_score(desk):
    cell = "length-hidden"
    desk.save(desk.get_versions("s1", "s2", cell=cell), adjustment=None, comment="Root!", cell=cell)
    assert desk.read_grade("s2", cell, "length") == (None, "Root!")
    assert desk.load_state(cell).progress == (2, 3)


@pytest.mark.parametrize(
    ("cell", "student_id", "expected_text"),
    [
        ("why", "s1", "2 students wrote the same"),
        ("why", "s5", "No answer."),
        ("why", "s6", "could not be graded"),
        ("length-hidden", "s1", "The root is missing."),
    ],
)
def test_a_card_describes_each_kind_of_answer(desk, cell, student_id, expected_text):
    state = desk.load_state(cell)
    [submission_id] = desk.get_versions(student_id, cell=cell)
    with desk.open_transaction() as db:
        view = submission_view.load_submission_view(db, state.target, submission_id)
    assert expected_text in card.build_card(state, view, [], {}, pages.DeskUrls("/", "hw"))["html"]


def test_wrong_code_can_be_declared_as_a_mistake(desk):
    question = desk.loaded.get_target("hw", "length-hidden").question
    declared = card.format_mistake_declaration(question, f"{support.NO_ROOT}\nprint(length(x))")
    assert declared == (
        f"@mistake(length, {card._HINT_PLACEHOLDER!r})\n"
        "def length_mistake(values):\n    return total(values)\n"
    )


def test_rubric_items_are_private_until_they_are_made_visible(desk):
    desk.save(desk.get_versions("s1"), 1, 3, comment="Nearly.")
    assert desk.read_grade("s1") == (1, "Nearly.")
    desk.edit_item(2, is_visible=True)
    assert desk.read_grade("s1")[1] == "Nearly.\n\n✗ Large values count for more. (0 of 1 point)"
    desk.edit_item(2, is_visible=False)
    assert desk.read_grade("s1") == (1, "Nearly.")


def test_changing_an_items_points_rescores_only_grades_that_depend_on_it(desk):
    desk.save(desk.get_versions("s1", "s2"), 1)
    desk.save(desk.get_versions("s3"), 2)
    desk.save(desk.get_versions("s4"), adjustment=0)
    desk.course.set_manual_grade("s2", "why", 2.5)
    assert desk.edit_item(1, points=1.5) == 1
    assert [desk.read_grade(student)[0] for student in ("s1", "s2", "s3")] == [1.5, 2.5, 1]
    desk.change_rubric(starts_at_full_points=True)
    assert desk.read_grade("s4")[0] == 0


def test_a_restored_item_is_selected_again(desk):
    desk.save(desk.get_versions("s1"), 1, 2)
    items = desk.load_state().rubric.items
    desk.change_rubric(items=items[1:])
    assert desk.read_grade("s1")[0] == 1
    desk.change_rubric(items=items)
    assert desk.read_grade("s1")[0] == 3


def test_a_grade_from_the_formgrader_is_shown_in_the_desk(desk):
    desk.edit_item(1, is_visible=True)
    desk.save(desk.get_versions("s3"), 1, comment="Good.")
    desk.course.set_manual_grade(
        "s3", "why", 2.5, desk.read_grade("s3")[1].replace("Good.", "Very good.")
    )
    state = desk.load_state()
    [row] = [item for item in state.rows.values() if item.student_id == "s3"]
    item_ids = state.rubric.item_ids
    assert state.get_decision(row) == MarkerDecision(item_ids[:1], 0.5, "Very good.", item_ids)
    assert row.manual.marker == ""


def test_a_conflict_is_reported_and_the_rest_of_the_group_is_saved(desk):
    versions = desk.get_versions("s1", "s2")
    desk.save(desk.get_versions("s1"), 2, marker="ta2", comment="Theirs.")
    [conflict] = desk.save(versions, 1)["conflicts"]
    assert (conflict["marker"], conflict["score"], conflict["comment"]) == ("ta2", 1, "Theirs.")
    assert (desk.read_grade("s1")[0], desk.read_grade("s2")[0]) == (1, 2)


def test_a_save_conflicts_if_the_automatic_score_has_changed(desk):
    versions = desk.get_versions("s3", cell="length-hidden")
    with desk.course.open_gradebook() as gradebook:
        gradebook.find_grade("length-hidden", "hw", "hw", "s3").auto_score = 2
        gradebook.db.commit()
    [conflict] = desk.save(versions, adjustment=1, cell="length-hidden")["conflicts"]
    assert conflict["version"] is None


def test_a_repeated_save_returns_its_first_result_and_overwrites_nothing(desk):
    versions = desk.get_versions("s3")
    result = desk.save(versions, 1, operation_id="save")
    desk.save(desk.get_versions("s3"), 2, marker="ta2")
    assert desk.save(versions, 1, operation_id="save") == result
    assert desk.read_grade("s3")[0] == 1


def test_a_repeated_undo_does_not_undo_a_later_save(desk):
    versions = desk.get_versions("s3")
    desk.save(versions, 1, operation_id="save")
    result = desk.undo("save", "undo")
    desk.save(versions, 2)
    assert desk.undo("save", "undo") == result
    assert desk.read_grade("s3")[0] == 1


def test_a_save_that_arrives_after_its_undo_changes_nothing(desk):
    assert not desk.undo("save")["conflicts"]
    desk.save(desk.get_versions("s3"), 1, operation_id="save")
    assert desk.read_grade("s3") == (None, None)


def test_a_typed_score_is_stored_although_the_base_score_has_changed(desk):
    desk.change_rubric(starts_at_full_points=True)
    desk.save(desk.get_versions("s3"), adjustment=1, shown_score=1)
    assert desk.read_grade("s3")[0] == 1


@pytest.mark.parametrize("is_stored_by_earlier_release", [False, True])
def test_an_item_is_missed_only_if_the_marker_was_shown_it(desk, is_stored_by_earlier_release):
    desk.edit_item(2, is_visible=True)
    desk.save(desk.get_versions("s3"), 1)
    if is_stored_by_earlier_release:
        with desk.open_transaction() as db:
            db.exec_driver_sql("UPDATE autograder_ticks SET ticked=json_remove(ticked,'$.offered')")
    rubric, before = desk.load_state().rubric, desk.read_grade("s3")
    assert "✗ Large values" in before[1]
    assert (
        desk.change_rubric(items=(*rubric.items, RubricItem("new", 1, "Gives an example.", True)))
        == 0
    )
    desk.edit_item(1, description="Signs do not cancel.")
    desk.save(desk.get_versions("s1"), 1, offered_ids=rubric.item_ids)
    assert desk.read_grade("s3") == desk.read_grade("s1") == before
    desk.save(desk.get_versions("s3"), 1)
    assert "✗ Gives an example. (0 of 1 point)" in desk.read_grade("s3")[1]


def test_undo_restores_the_previous_grade_under_the_current_rubric(desk):
    first = desk.save(desk.get_versions("s3"), 1, marker="ta2", operation_id="first")["versions"]
    desk.save(first, 2, comment="No.", operation_id="second")
    desk.edit_item(1, points=1.5)
    assert desk.undo("second")["versions"] == first
    assert desk.read_grade("s3") == (1.5, None)
    assert overview.compute_progress(desk.loaded)[0].marker_statistics == {"ta2": (1, 1.5)}
    assert desk.undo("second")["conflicts"]
    desk.undo("first")
    assert desk.read_grade("s3") == (None, None)
    with desk.course.open_gradebook() as gradebook:
        assert gradebook.find_grade("why", "hw", "hw", "s3").needs_manual_grade


def test_two_markers_never_get_the_same_answer(desk, monkeypatch):
    first, second = desk.lease_answers("ta1", new_count=2), desk.lease_answers("ta2", new_count=2)
    assert (len(first), len(second), len({*first, *second})) == (2, 1, 3)
    desk.lease_answers("ta1", renewed_ids=first[:1])
    assert desk.lease_answers("ta2", renewed_ids=second, new_count=2) == first[1:]
    monkeypatch.setattr(concurrency, "LEASE_SECONDS", 0)
    desk.lease_answers("ta1", renewed_ids=first[:1])
    assert desk.lease_answers("ta3", new_count=2) == first[:1]


def test_selections_survive_regrading_and_a_changed_answer_needs_review(desk):
    desk.save(desk.get_versions("s3"), 1)
    desk.save(desk.get_versions("s3", cell="length-hidden"), adjustment=1, cell="length-hidden")
    versions = desk.get_versions("s3")
    desk.course.submit(s3=GRADER_SIDE_ANSWERS | {"why": "Second thoughts."})
    assert (ReviewAction.GRADE, ["s3"]) in desk.list_cases()
    desk.grade("s3")
    assert [action for action, student_ids in desk.list_cases() if student_ids == ["s3"]] == [
        ReviewAction.RECHECK_GRADE
    ] * 2
    [conflict] = desk.save(versions, 2)["conflicts"]
    assert conflict["version"] is None
    desk.edit_item(1, points=1.5)
    assert desk.read_grade("s3")[0] == 1.5
    assert "s3" in [group.first_row.student_id for group in desk.load_state().pending_groups]
    desk.save(desk.get_versions("s3"), 1)
    desk.save(desk.get_versions("s3", cell="length-hidden"), adjustment=None, cell="length-hidden")
    assert all(student_ids != ["s3"] for _, student_ids in desk.list_cases())


def test_an_automatic_score_that_changes_under_an_override_is_queued(desk):
    desk.save(desk.get_versions("s3", cell="length-hidden"), adjustment=1, cell="length-hidden")
    with desk.course.open_gradebook() as gradebook:
        gradebook.find_grade("length-hidden", "hw", "hw", "s3").auto_score = 2
        gradebook.db.commit()
    assert (ReviewAction.CONFIRM_OVERRIDE, ["s3"]) in desk.list_cases()
    assert [
        group.first_row.student_id for group in desk.load_state("length-hidden").review_groups
    ] == ["s3"]


def test_selections_survive_a_change_of_student_id(desk):
    desk.save(desk.get_versions("s3"), 1)
    with desk.open_transaction() as db:
        db.exec_driver_sql("UPDATE submitted_assignment SET student_id='s0' WHERE student_id='s3'")
        db.exec_driver_sql("UPDATE autograder_record SET student='s0' WHERE student='s3'")
    [row] = [item for item in desk.load_state().rows.values() if item.student_id == "s0"]
    assert (row.manual.marker, len(row.manual.selection.selected_ids)) == ("ta1", 1)


def test_a_group_is_marked_once_though_two_members_were_graded(desk):
    assert desk.get_versions("s2")
    desk.course.write_file(
        "submitted/s2/hw/hw.ipynb", (desk.course.root / "submitted/s1/hw/hw.ipynb").read_bytes()
    )
    with desk.open_transaction() as db:
        groups.save_memberships(
            db, "hw", dict.fromkeys(("s1", "s2"), groups.GroupMembership("Pair"))
        )
    assert desk.list_groups() == [["s1"], ["s3"], ["s4"], ["s5"]]
    desk.save(desk.get_versions("s1", "s2"), 1)
    assert overview.compute_progress(desk.loaded)[0].total_count == 4
    view = overview.build_student_view(desk.loaded, "s2")
    assert (view.grade.manual_score, view.markers) == (2, {("hw", "why"): "ta1"})
