"""The dependencies between a notebook's top-level statements, as far as their source shows."""

import ast
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from autograder.analysis import parsing

#: The name that `from module import *` binds.
_WILDCARD = "*"


def find_reachable[Node: Hashable](
    roots: Iterable[Node], get_successors: Callable[[Node], Iterable[Node]]
) -> list[Node]:
    """Return `roots` and every node reachable from them, once each, in breadth-first order."""
    nodes = list(dict.fromkeys(roots))
    visited = set(nodes)
    for node in nodes:  # the list grows during the iteration
        for successor in get_successors(node):
            if successor not in visited:
                visited.add(successor)
                nodes.append(successor)
    return nodes


@dataclass(frozen=True)
class StatementSummary:
    """The global names that a top-level statement reads and writes.

    It does not hold the syntax node, which would keep the cell's whole tree in the cache.
    """

    bound_names: frozenset[str]
    #: The names whose objects it changes in place.
    mutated_names: frozenset[str]
    read_names: frozenset[str]
    is_function: bool
    #: Whether it is an import, a function or a class.
    is_definition: bool
    #: Whether it always overwrites `bound_names`, as `def f` does and `if x: f = g` does not.
    is_unconditional: bool
    #: Whether it contains a function or a lambda, which reads its names when it is called.
    has_deferred_reads: bool

    @property
    def written_names(self) -> frozenset[str]:
        return self.bound_names | self.mutated_names


class DependencyGraph:
    """An index of which statements write each global name, for the cells of one notebook.

    A statement is identified by its index in `statements`, which lists those of
    `parsing.parse_python_statements` for each cell in turn. Building the graph takes time linear
    in the size of the notebook, and so does each query but `find_names_read_by_cells`, whose
    result can itself be quadratic.
    """

    def __init__(
        self,
        cell_sources: Sequence[str],
        adjust_summary: Callable[[ast.stmt, StatementSummary], StatementSummary] | None = None,
    ) -> None:
        """Index `cell_sources`. `adjust_summary` adds what a statement's syntax does not show."""
        self._cell_sources = cell_sources
        self.statements: list[StatementSummary] = []
        #: For each statement, the index of its cell in `cell_sources`.
        self.cell_indices: list[int] = []
        #: For each cell, the indices of its statements.
        self._cell_ranges: list[range] = []
        #: For each name, the ascending indices of the statements that bind or mutate it.
        self._writers: dict[str, list[int]] = defaultdict(list)
        for cell_index, source in enumerate(cell_sources):
            start = len(self.statements)
            summaries: Iterable[StatementSummary] = _summarize_cell(source)
            if adjust_summary:
                nodes = parsing.parse_python_statements(source)
                summaries = map(adjust_summary, nodes, summaries, strict=True)
            for statement in summaries:
                for name in statement.written_names:
                    self._writers[name].append(len(self.statements))
                self.statements.append(statement)
                self.cell_indices.append(cell_index)
            self._cell_ranges.append(range(start, len(self.statements)))

    # Queries that ignore the order of statements, since a function may call one defined below it

    def find_dependencies(self, names: Collection[str]) -> set[str]:
        """Return `names` and every name that they depend on, directly or indirectly."""
        return self._collect_read_names(self._find_required_statements(names)) | set(names)

    def find_stale_sources(
        self, names: Collection[str], rebound_names: Collection[str]
    ) -> dict[int, str]:
        """Return the code that updates `names` once `rebound_names` have been given new values.

        A stale function is only defined again. For any other stale statement its whole cell is
        run, and so is each cell that builds a value which that cell updates, as
        `results.append(x)` does. The keys are the cells' indices, in ascending order.
        """
        required = self._find_required_statements(names, excluded_names=rebound_names)
        stale = self._find_stale_statements(required, rebound_names)
        whole_cells = self._add_initializing_cells(
            (self.cell_indices[index] for index in stale if not self.statements[index].is_function),
            self._collect_read_names(required) | set(names),
        )
        sources = {}
        for cell_index, source in enumerate(self._cell_sources):
            indices = self._cell_ranges[cell_index]
            if cell_index in whole_cells:
                sources[cell_index] = source
            elif not stale.isdisjoint(indices):
                nodes = zip(indices, parsing.parse_python_statements(source), strict=True)
                stale_nodes = [node for index, node in nodes if index in stale]
                sources[cell_index] = parsing.extract_source(source, stale_nodes)
        return sources

    def _find_required_statements(
        self, names: Collection[str], excluded_names: Container[str] = ()
    ) -> list[int]:
        """Return the statements that `names` depend on other than through `excluded_names`."""

        def get_writers(name: str) -> Sequence[int]:
            return () if name in excluded_names else self._writers.get(name, ())

        return self._traverse([_WILDCARD, *names], get_writers, lambda s: s.read_names)

    def _find_stale_statements(
        self, candidates: Iterable[int], rebound_names: Collection[str]
    ) -> set[int]:
        """Return the statements in `candidates` that depend on `rebound_names`."""
        readers = defaultdict(list)
        for index in candidates:
            for name in self.statements[index].read_names:
                readers[name].append(index)
        return set(self._traverse(rebound_names, readers.__getitem__, lambda s: s.written_names))

    def _traverse(
        self,
        names: Iterable[str],
        get_statements: Callable[[str], Iterable[int]],
        get_names: Callable[[StatementSummary], Iterable[str]],
    ) -> list[int]:
        """Return the statements reached by going from names to statements and back, in turn."""

        def get_successors(node: str | int) -> Iterable[str | int]:
            if isinstance(node, str):
                return get_statements(node)
            return get_names(self.statements[node])

        nodes: list[str | int] = find_reachable(names, get_successors)
        return [node for node in nodes if isinstance(node, int)]

    def _add_initializing_cells(self, cell_indices: Iterable[int], names: set[str]) -> set[int]:
        """Return `cell_indices` and each cell that writes one of `names` that they update."""

        def get_successors(node: str | int) -> Iterable[str | int]:
            if isinstance(node, str):
                return (self.cell_indices[index] for index in self._writers.get(node, ()))
            statements = (self.statements[index] for index in self._cell_ranges[node])
            return _find_updated_names(statements) & names

        nodes: list[str | int] = find_reachable(cell_indices, get_successors)
        return {node for node in nodes if isinstance(node, int)}

    def _collect_read_names(self, indices: Iterable[int]) -> set[str]:
        return {name for index in indices for name in self.statements[index].read_names}

    # Queries in which a later definition of a name replaces an earlier one

    def find_last_writer(self, name: str, before: int | None = None) -> int | None:
        """Return the last statement above index `before` that binds or mutates `name`, or None.

        By default the whole notebook is searched.
        """
        writers = self._writers.get(name, ())
        count = len(writers) if before is None else bisect_left(writers, before)
        return writers[count - 1] if count else None

    def find_reaching_statements(self, name: str, followed_cells: Container[int]) -> list[int]:
        """Return the statements that determine the final value of `name`, nearest first.

        Statements outside the cells with indices in `followed_cells` are left out, and the names
        that they read are not followed.
        """

        def find_writes(names: Iterable[str], before: int | None) -> Iterator[tuple[str, int]]:
            for written_name in sorted(names):
                if (index := self.find_last_writer(written_name, before)) is not None:
                    yield written_name, index

        def get_successors(node: tuple[str, int] | int) -> Iterator[tuple[str, int] | int]:
            if isinstance(node, int):
                statement = self.statements[node]
                if not statement.is_function:
                    yield from find_writes(statement.read_names, node)
                if statement.has_deferred_reads:
                    yield from find_writes(statement.read_names, None)
                return
            written_name, index = node
            statement = self.statements[index]
            if self.cell_indices[index] in followed_cells:
                yield index
            if not (statement.is_unconditional and written_name in statement.bound_names):
                yield from find_writes([written_name], index)

        nodes: list[tuple[str, int] | int] = find_reachable(
            find_writes([name], None), get_successors
        )
        return [node for node in nodes if isinstance(node, int)]

    def find_names_read_by_cells(self) -> list[set[str]]:
        """Return for each cell the names that running it reads, directly or indirectly.

        `def draw(): plot(mean(x))` reads nothing, and a later `draw()` reads `mean`.
        """
        dependencies: dict[str, Collection[str]] = {}
        names_by_cell: list[set[str]] = [set() for _ in self._cell_sources]
        for statement, cell_index in zip(self.statements, self.cell_indices, strict=True):
            names: Collection[str] = statement.read_names
            if not statement.is_definition:
                names = find_reachable(names, lambda name: dependencies.get(name, ()))
                names_by_cell[cell_index].update(names)
            dependencies.update(dict.fromkeys(statement.bound_names, names))
        return names_by_cell


def _find_updated_names(statements: Iterable[StatementSummary]) -> set[str]:
    """Return the names from earlier cells that `statements` update, as `x += 1` does."""
    updated_names: set[str] = set()
    bound_names: set[str] = set()
    for statement in statements:
        if not statement.is_function:
            reassigned_names = statement.bound_names & statement.read_names
            updated_names |= (statement.mutated_names | reassigned_names) - bound_names
        bound_names |= statement.bound_names
    return updated_names


@lru_cache(maxsize=2048)
def _summarize_cell(source: str) -> tuple[StatementSummary, ...]:
    return tuple(map(_summarize_statement, parsing.parse_python_statements(source)))


def _summarize_statement(node: ast.stmt) -> StatementSummary:
    is_definition = isinstance(node, parsing.DEFINITION_NODES)
    return StatementSummary(
        bound_names=frozenset(parsing.find_bound_names(node)),
        mutated_names=frozenset(parsing.find_mutated_names(node)),
        read_names=parsing.find_read_names(node),
        is_function=isinstance(node, parsing.FUNCTION_NODES),
        is_definition=is_definition,
        is_unconditional=is_definition or isinstance(node, ast.Assign),
        has_deferred_reads=any(
            isinstance(child, (*parsing.FUNCTION_NODES, ast.Lambda)) for child in ast.walk(node)
        ),
    )
