"""The dependencies among a notebook's cells and the answer modules that they import."""

import ast
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from autograder.analysis import imports, parsing
from autograder.analysis.dependency_graph import DependencyGraph, StatementSummary


class NotebookGraph(DependencyGraph):
    """A graph in which the modules and the notebook share one namespace.

    `layers.relu` reads `relu`, and so does `activate` after `from layers import relu as activate`.
    """

    def __init__(
        self, answer_modules: Mapping[str, Sequence[tuple[str, bool]]], cell_sources: Sequence[str]
    ) -> None:
        """Index `answer_modules`, as in `StudentCode`, followed by `cell_sources`."""
        self._module_names = answer_modules.keys()
        #: The module of each source; empty for a cell.
        self._source_modules = [name for name, code in answer_modules.items() for _ in code]
        self._source_modules += [""] * len(cell_sources)
        sources = [source for code in answer_modules.values() for source, _ in code]
        sources += cell_sources
        self._imports = imports.resolve_imports(
            node
            for source in (sources if answer_modules else ())
            for node in parsing.parse_python_statements(source)
        )
        super().__init__(sources, self._add_imported_reads if answer_modules else None)

    def _add_imported_reads(self, node: ast.stmt, summary: StatementSummary) -> StatementSummary:
        full_names = (imports.get_full_name(child, self._imports) for child in ast.walk(node))
        parts = (full_name.rpartition(".") for full_name in full_names)
        names = {name for module_name, _, name in parts if module_name in self._module_names}
        return replace(summary, read_names=summary.read_names | names)

    def list_stale_code(
        self, names: Collection[str], rebound_names: Collection[str]
    ) -> list[tuple[str, str]]:
        """Return each source of `find_stale_sources`, with its module's name or "" for a cell."""
        sources = self.find_stale_sources(names, rebound_names)
        return [(source, self._source_modules[index]) for index, source in sources.items()]
