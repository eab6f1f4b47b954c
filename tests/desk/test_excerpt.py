"""Which cells of a graded notebook a marker is shown."""

from types import SimpleNamespace

from autograder.desk import excerpt

PLOT = {"output_type": "display_data", "data": {"image/png": "AAAA"}}
PRINTED = {"output_type": "stream", "text": "0.9"}
ERROR = {"output_type": "error", "ename": "NameError"}
WHY = SimpleNamespace(name="why")


def make_source_cell(position, *outputs, text=None, tags=(), **nbgrader_metadata):
    """Return an autograded cell that corresponds to the source cell at `position`."""
    kit_metadata = {"place": position, "as_released": not nbgrader_metadata.get("solution")}
    metadata = {"autograder": kit_metadata, "tags": list(tags), "nbgrader": nbgrader_metadata}
    cell_type = "code" if text is None else "markdown"
    return {
        "cell_type": cell_type,
        "source": text or "",
        "metadata": metadata,
        "outputs": list(outputs),
    }


def make_added_cell(text, **kit_metadata):
    return {"cell_type": "markdown", "source": text, "metadata": {"autograder": kit_metadata}}


ANSWER = make_source_cell("9", text="Because.", grade_id="why", grade=True, solution=True)


def select_positions(cells, solution_cells=()):
    selected = excerpt.select_discussed_cells([*cells, ANSWER], solution_cells, WHY)
    return [
        (item.cell["metadata"]["autograder"]["place"], item.is_from_solution) for item in selected
    ]


def test_the_nearest_plot_is_shown_with_what_was_printed_after_it():
    cells = [
        make_source_cell("1", PLOT),
        make_source_cell("2", PLOT),
        make_source_cell("3", PRINTED),
        make_source_cell("4", PRINTED),
    ]
    cells += [
        make_source_cell("5", PRINTED, grade=True),
        make_source_cell("6", PLOT, tags=["illustration"]),
    ]
    assert select_positions(cells) == [("2", False), ("4", False)]


def test_a_failed_plot_is_replaced_by_the_solutions_and_not_by_an_earlier_one():
    solution_cells = [make_source_cell("1", PLOT), make_source_cell("2", PLOT)]
    assert select_positions(
        [make_source_cell("1", PLOT), make_source_cell("2", ERROR)], solution_cells
    ) == [("2", True)]
    assert select_positions(
        [make_source_cell("1", PLOT), make_source_cell("2")], solution_cells
    ) == [("2", True)]
    assert select_positions([make_source_cell("1", PLOT), make_source_cell("2", ERROR)]) == [
        ("2", False)
    ]


def test_an_interactive_figure_counts_as_the_students_plot():
    solution_cells = [make_source_cell("1", PLOT), make_source_cell("2", PLOT)]
    for data in ({}, {"text/html": "<div> <div></div></div>", "text/plain": "Figure()"}):
        figure = make_source_cell("2", {"output_type": "display_data", "data": data})
        assert select_positions([make_source_cell("1", PLOT), figure], solution_cells) == [
            ("2", False)
        ]
    table = make_source_cell(
        "2", {"output_type": "display_data", "data": {"text/html": "<td>1</td>"}}
    )
    assert not excerpt.has_interactive_output(table)


def test_a_plot_of_another_section_is_omitted():
    section, question = (
        make_source_cell("1.1", text="## Part 2"),
        make_source_cell("1.2", text="### 2.1 Why"),
    )
    assert select_positions([make_source_cell("1", PLOT), section, question]) == []
    assert select_positions([section, make_source_cell("2", PLOT), question]) == [("2", False)]


def test_discussed_tags_override_the_nearest_plot():
    earlier = make_source_cell("2", text="An answer.", grade_id="how", grade=True, solution=True)
    cells = [
        make_source_cell("1", PLOT, tags=["discussed"]),
        earlier,
        make_source_cell("3", PLOT, tags=["discussed"]),
    ]
    assert select_positions([*cells, make_source_cell("4", PLOT)]) == [("3", False)]


def test_an_answer_includes_the_added_cells_that_continue_it():
    cells = [
        make_added_cell("A note."),
        make_added_cell("First,"),
        ANSWER,
        make_added_cell("Guide", staff=True),
        make_added_cell("More."),
    ]
    selected = excerpt.select_answer_cells(
        [*cells, make_source_cell("10"), make_added_cell("Later.")], WHY, "First,\n\nBecause."
    )
    assert [cell["source"] for cell in selected] == ["First,", "Because.", "More."]


def test_a_task_is_the_students_cells_up_to_the_next_task():
    task, other = (
        make_source_cell(name, text="Do it.", grade_id=name, task=True) for name in ("why", "how")
    )
    selected = excerpt.select_task_cells(
        [
            make_added_cell("Before."),
            task,
            make_source_cell("2"),
            make_added_cell("Mine."),
            other,
            make_added_cell("No."),
        ],
        WHY,
    )
    assert [cell["source"] for cell in selected] == ["Mine."]
