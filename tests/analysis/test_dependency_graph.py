"""The queries of `DependencyGraph`."""

import sys

import pytest

from autograder.analysis.dependency_graph import DependencyGraph, find_reachable


def compute_after_substitution(cells, name):
    namespace = {}
    for cell in ["def helper(x): return 0", *cells]:
        exec(cell, namespace)
    namespace["helper"] = lambda x: 10 * x
    for source in DependencyGraph(cells).find_stale_sources([name], ["helper"]).values():
        exec(source, namespace)
    return namespace[name]


def test_list_that_a_stale_cell_extends_is_built_again():
    cells = ["results = []", "results.append(1)", "for x in (2, 3): results.append(helper(x))"]
    assert compute_after_substitution(cells, "results") == [1, 20, 30]


def test_update_in_a_stale_cell_is_not_applied_twice():
    assert compute_after_substitution(["x = 8", "x = x / 2\ny = helper(x)"], "y") == 40


def test_unrelated_cells_are_not_run_again():
    cells = ["data = load()", "show(data)\ndef score(): return helper(data)", "other = helper(1)"]
    sources = DependencyGraph(cells).find_stale_sources(["score"], ["helper"])
    assert sources == {1: "def score(): return helper(data)"}


def test_find_reachable_lists_each_node_of_a_cycle_once():
    edges = {"a": "bc", "b": "ad", "c": "d", "d": "", "e": "a"}
    assert find_reachable("aa", edges.get) == ["a", "b", "c", "d"]


def test_dependencies_ignore_order_and_include_mutations():
    cells = ["def f(): return g(w)", "def g(x): return x * k", "w.append(z)", "other = f() + y"]
    assert DependencyGraph(cells).find_dependencies(["f"]) == {"f", "g", "w", "k", "z"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["def f(): return 1", "def f(): return 2"], {1}),
        (["def f(): return 1", "if c: f = abs", "f.fit = 1"], {0, 1, 2}),
        (["k = 1", "f = k", "k = 2"], {0, 1}),
        (["k = 1", "def f(): return k", "k = 2"], {1, 2}),
        (["k = 1", "f = lambda: k", "k = 2"], {0, 1, 2}),
        (["g = 1"], set()),
    ],
)
def test_reaching_statements_follow_the_order_of_execution(cells, expected):
    graph = DependencyGraph(cells)
    assert set(graph.find_reaching_statements("f", range(len(cells)))) == expected


def test_reaching_statements_stop_at_a_cell_that_is_not_followed():
    cells = ["def inner(): pass", "def provided(): inner()", "def f(): provided()"]
    assert DependencyGraph(cells).find_reaching_statements("f", {0, 2}) == [2]


def test_a_cell_reads_the_names_in_a_function_only_when_it_calls_it():
    cells = ["def draw(): plot(mean)", "draw()", "def draw(): pass", "draw()"]
    expected = [set(), {"draw", "plot", "mean"}, set(), {"draw"}]
    assert DependencyGraph(cells).find_names_read_by_cells() == expected


def count_calls(cell_count):
    """Count the function calls that the linear queries make on two chains of `cell_count` cells."""
    cells = [f"x{n + 1} = helper(x{n}); total += x{n + 1}" for n in range(cell_count)]
    graph = DependencyGraph(cells)
    events = []
    previous_profiler = sys.getprofile()
    sys.setprofile(lambda frame, event, argument: events.append(event))
    try:
        results = (
            graph.find_dependencies(["total"]),
            graph.find_stale_sources(["total"], ["helper"]),
            graph.find_reaching_statements("total", range(cell_count)),
        )
    finally:
        sys.setprofile(previous_profiler)
    assert min(map(len, results)) >= cell_count
    return len(events)


def test_queries_take_a_linear_number_of_steps():
    assert count_calls(300) < 3.3 * count_calls(100)
