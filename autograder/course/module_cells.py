"""Represent each answer in a module as an answer cell of the notebook that tests it.

`insert_module_cells` adds the cells before the notebooks are preprocessed, so that they are
labelled and grouped into questions as any other. `attach_modules` then removes them from the
release. They are never run, since the kernel imports the module.
"""

import ast
import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from autograder.analysis import imports, parsing
from autograder.analysis.dependency_graph import find_reachable
from autograder.course import modules as answer_modules
from autograder.course.markers import (
    RegionMarkers,
    find_directive_keywords,
    parse_directives,
    remove_directives,
)
from autograder.errors import UserError
from autograder.model.modules import MODULE_METADATA_KEY, ModuleAnswer, SourceModule
from autograder.model.source import SourceCell, SourceNotebook, strip_test_suffix

CellJson = dict[str, Any]
#: A notebook's name, and the index of a cell in it.
_CellPosition = tuple[str, int]


def insert_module_cells(
    notebooks: Mapping[str, Any],
    modules: Sequence[SourceModule],
    support_paths: Collection[str],
    markers: RegionMarkers,
) -> dict[str, Any]:
    """Return the JSON of `notebooks` with a cell for each answer in `modules`.

    The cell goes above the first test that is named after the answer, or else above the first that
    uses it. An answer that no test uses goes at the end. `support_paths` are the other files.
    """
    if not (modules and notebooks):
        return dict(notebooks)
    answers = [answer for module in modules for answer in _iter_answers(module)]
    packages = {imports.get_module_name(path).partition(".")[0] for path in support_paths}
    named: dict[ModuleAnswer, _CellPosition] = {}
    used: dict[ModuleAnswer, _CellPosition] = {}
    for name, notebook in notebooks.items():
        for index, test_name, used_names in _iter_tests(notebook["cells"], packages, markers):
            for answer in _select_answers(answers, used_names):
                used.setdefault(answer, (name, index))
            for answer in answers:
                if test_name == _get_grade_id(answer):
                    named.setdefault(answer, (name, index))
    positions = used | named
    cells = {name: [[cell] for cell in tree["cells"]] + [[]] for name, tree in notebooks.items()}
    for answer in reversed(answers):
        if answer in positions:
            name, index = positions[answer]
        elif answer_modules.find_binding_statements(answer.module.released_source, answer.name):
            siblings = (name for other, (name, _) in used.items() if other.module is answer.module)
            name, index = next(siblings, min(notebooks)), -1
        else:
            continue  # a helper of the solution
        cell = _make_answer_cell(answer, markers)
        if notebooks[name].get("nbformat_minor", 0) >= 5:
            cell["id"] = f"module-answer-{answers.index(answer)}"
        cells[name][index].insert(0, cell)
    return {
        name: notebook | {"cells": [cell for group in cells[name] for cell in group]}
        for name, notebook in notebooks.items()
    }


def _iter_answers(module: SourceModule) -> Iterator[ModuleAnswer]:
    """Yield each top-level name of `module` that the stub lacks or defines differently."""
    for name in answer_modules.list_top_level_names(module.source):
        if not answer_modules.is_same_definition(module.source, module.released_source, name):
            yield ModuleAnswer(module, name)


def _get_grade_id(answer: ModuleAnswer) -> str:
    return _read_name_directive(_extract_solution(answer)) or answer.name


def _extract_solution(answer: ModuleAnswer) -> str:
    return answer_modules.extract_definition(answer.module.source, answer.name)


def _read_name_directive(source: str) -> str:
    try:
        return parse_directives(source).name
    except ValueError:  # reported when the cell is labelled
        return ""


def _make_answer_cell(answer: ModuleAnswer, markers: RegionMarkers) -> CellJson:
    """Return an unlabelled cell with the solution of `answer`, which has a whole region."""
    begin, end = markers.solution
    source = _extract_solution(answer)
    if not 0 < source.count(begin) == source.count(end) or source.find(end) < source.find(begin):
        lines = [line for line in source.split("\n") if begin not in line and end not in line]
        source = "\n".join([f"### {begin}", *lines, f"### {end}"])
    if "NAME" not in find_directive_keywords(source):
        source = f"### NAME: {answer.name}\n{source}"
    path = answer.module.path
    line_number = answer_modules.find_binding_statements(answer.module.source, answer.name)[
        0
    ].lineno
    location = f"{path}, line {line_number} ({answer.name})"
    return {
        "cell_type": "code",
        "source": source,
        "metadata": {
            MODULE_METADATA_KEY: {"path": path, "name": answer.name, "location": location}
        },
        "outputs": [],
        "execution_count": None,
    }


def _iter_tests(
    cells: Sequence[CellJson], packages: Collection[str], markers: RegionMarkers
) -> Iterator[tuple[int, str, set[str]]]:
    """Yield the index, the name and the external names of each test among `cells`.

    An external name is the full name of an import from `packages`, or a name that the notebook
    never binds. A test of one of the notebook's own answers has none.
    """
    imported: dict[str, str] = {}
    variables: set[str] = set()
    answer_names: set[str] = set()
    follows_test = False
    for index, cell in enumerate(cells):
        source = "".join(cell.get("source", "")) if cell.get("cell_type") == "code" else ""
        statements = parsing.parse_python_statements(source)
        cell_imports = imports.resolve_imports(statements)
        imported |= cell_imports
        bound_names = parsing.find_defined_names(source) - cell_imports.keys()
        variables |= bound_names
        label = cell.get("metadata", {}).get("nbgrader", {})
        if source and (label.get("solution") or markers.solution[0] in source):
            answer_names = set(bound_names if follows_test else answer_names | bound_names)
            follows_test = False
        elif source and (
            label.get("grade")
            or markers.hidden_test[0] in source
            or "VISIBLE TEST" in find_directive_keywords(source)
        ):
            used_names = parsing.find_used_names(source)
            full_names = {
                imports.get_full_name(node, imported)
                for statement in statements
                for node in ast.walk(statement)
            }
            names = {name for name in full_names if name.partition(".")[0] in packages}
            names |= used_names - variables - imported.keys()
            name = strip_test_suffix(label.get("grade_id") or _read_name_directive(source))
            if not used_names & answer_names:
                yield index, name, names
                answer_names = set()
            follows_test = True


def _select_answers(answers: Sequence[ModuleAnswer], names: Collection[str]) -> list[ModuleAnswer]:
    """Return the `answers` that `names` refer to, directly or through another module."""
    selected = []
    for full_name in names:
        module_name, _, name = full_name.rpartition(".")
        matches = [answer for answer in answers if answer.name == name]
        selected += [answer for answer in matches if answer.module.name == module_name] or matches
    return selected


def attach_modules(notebook: SourceNotebook, modules: Sequence[SourceModule]) -> SourceNotebook:
    """Return the preprocessed `notebook` with its cells linked to `modules`.

    The cells of `insert_module_cells` are removed from its release.
    """
    if not modules:
        return notebook
    answers = {
        f"{module.name}.{answer.name}": answer
        for module in modules
        for answer in _iter_answers(module)
    }
    imported: dict[str, str] = {}
    cells = []
    for cell in notebook.cells:
        if metadata := cell.cell["metadata"].get(MODULE_METADATA_KEY):
            full_name = f"{imports.get_module_name(metadata['path'])}.{metadata['name']}"
            cells.append(_link_answer(cell, answers[full_name]))
            continue
        if cell.is_code:
            imported |= imports.resolve_imports(parsing.parse_python_statements(cell.solved_source))
        cells.append(_link_test(cell, imported, answers) if cell.is_grader_side else cell)
    released_cells = [
        cell for cell in notebook.release["cells"] if MODULE_METADATA_KEY not in cell["metadata"]
    ]
    return replace(
        notebook,
        cells=tuple(cells),
        release=notebook.release | {"cells": released_cells},
        modules=tuple(modules),
    )


def check_omitted_answers(
    notebooks: Sequence[SourceNotebook], omitted_names: Collection[str]
) -> None:
    """Raise `UserError` if a remaining answer needs a module's answer that is in `omitted_names`.

    Its stub stays in the module, so students would lose points for an exercise that was not set.
    """
    modules = notebooks[0].modules if notebooks and omitted_names else ()
    omitted = {
        answer.name
        for module in modules
        for answer in _iter_answers(module)
        if _get_grade_id(answer) in omitted_names
    }
    sources = [module.solution_source for module in modules]

    def list_used_names(source: str) -> set[str]:
        nodes = (node for top in parsing.parse_python_statements(source) for node in ast.walk(top))
        module_names = {module.name.rpartition(".")[2] for module in modules}
        dotted_names = (name for name in map(imports.split_dotted_name, nodes) if len(name) > 1)
        attributes = {name[-1] for name in dotted_names if name[-2] in module_names}
        return attributes | parsing.find_used_names(source)

    def list_dependencies(name: str) -> set[str]:
        definitions = (answer_modules.extract_definition(source, name) for source in sources)
        return set().union(*map(list_used_names, definitions))

    for cell in (cell for notebook in notebooks for cell in notebook.cells) if omitted else ():
        if cell.is_answer and cell.is_code:
            roots = list_used_names(cell.solution_source)
            if names := omitted.intersection(find_reachable(roots, list_dependencies)):
                raise UserError(
                    f"{cell.location} cannot be used: It needs `{min(names)}`, whose exercise is "
                    "left out. Keep that exercise, or leave this one out too."
                )


def _link_answer(cell: SourceCell, answer: ModuleAnswer) -> SourceCell:
    """Return `cell` with the stub that the released module has for `answer`."""
    stub = answer.format_cell(
        answer_modules.extract_definition(answer.module.released_source, answer.name)
    )
    metadata = {"nbgrader": cell.cell["metadata"]["nbgrader"]}
    return replace(
        cell,
        cell=cell.cell | {"source": stub, "metadata": metadata},
        released_source=stub,
        solution_source=remove_directives(cell.solution_source),
        module_answer=answer,
    )


def _link_test(
    cell: SourceCell, imported: Mapping[str, str], answers: Mapping[str, ModuleAnswer]
) -> SourceCell:
    """Return the grader-side test `cell` with a plain name for each of `answers` that it imports.

    `layers.relu` and `from layers import relu` become the free name `relu`, so that the checks
    treat it as they treat a notebook's answer. `imported` has the notebook's imports above `cell`.
    """
    tree = ast.Module(copy.deepcopy(list(parsing.parse_statements(cell.hidden_source))), [])
    rewriter = _AnswerNameRewriter(tree, {**imported, **imports.resolve_imports([tree])}, answers)
    source = ast.unparse(ast.fix_missing_locations(rewriter.visit(tree)))
    if not rewriter.module_imports:
        return cell
    return replace(cell, hidden_source=f"{source}\n", module_imports=rewriter.module_imports)


class _AnswerNameRewriter(ast.NodeTransformer):
    """Replaces references to modules' answers by plain names, unless `tree` uses those."""

    def __init__(
        self, tree: ast.Module, imported: Mapping[str, str], answers: Mapping[str, ModuleAnswer]
    ) -> None:
        self._imported, self._answers = imported, answers
        #: The module of each name that was introduced.
        self.module_imports: dict[str, str] = {}
        self._bound_names = set()
        for node in ast.walk(tree):
            match node:
                case (
                    ast.Name(id=name, ctx=ast.Store())
                    | ast.arg(arg=name)
                    | ast.FunctionDef(name=name)
                    | ast.ClassDef(name=name)
                ):
                    self._bound_names.add(name)
        self._read_names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}

    def _introduce_name(self, full_name: str) -> str:
        """Return the plain name for `full_name`, or "" if it is no answer or the name is taken."""
        answer = self._answers.get(full_name)
        if answer is None or answer.name in self._bound_names:
            return ""
        if answer.name in self._read_names and self._imported.get(answer.name) != full_name:
            return ""
        module_name = self.module_imports.setdefault(answer.name, answer.module.name)
        return answer.name if module_name == answer.module.name else ""

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        is_read = isinstance(node.ctx, ast.Load)
        if is_read and (name := self._introduce_name(imports.get_full_name(node, self._imported))):
            return ast.Name(name)
        return self.generic_visit(node)

    def visit_ImportFrom(self, node: ast.ImportFrom) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        for alias in node.names:
            if not self._introduce_name(f"{node.module}.{alias.name}"):
                statements.append(ast.ImportFrom(node.module, [alias], node.level))
            elif alias.asname:
                statements.append(
                    ast.Assign([ast.Name(alias.asname, ast.Store())], ast.Name(alias.name))
                )
        if all(isinstance(statement, ast.ImportFrom) for statement in statements) and len(
            statements
        ) == len(node.names):
            return [node]
        return statements or [ast.Pass()]
