"""An assignment's source directory: its notebooks, questions, support files and reference."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from nbgrader.converters import Autograde
from nbgrader.preprocessors import InstantiateTests

from autograder.analysis import imports, parsing
from autograder.course import module_cells, modules, omission, source, variant_file, variants
from autograder.course.layout import Course
from autograder.course.markers import RegionMarkers, read_region_markers
from autograder.course.questions import find_questions
from autograder.course.reference import resolve_reference_files
from autograder.course.template import is_generated_file
from autograder.course.withdrawals import apply_withdrawals
from autograder.errors import UserError
from autograder.model.digest import compute_digest
from autograder.model.modules import SourceModule
from autograder.model.source import Question, SourceNotebook
from autograder.model.types import Files
from autograder.model.variants import VariantTable

_PAIRED_FILE_SUFFIXES = (
    ".py",
    ".md",
    ".markdown",
    ".qmd",
    ".rmd",
    ".myst",
    ".mystnb",
    ".mnb",
    ".r",
    ".jl",
)
_MIN_SHARED_LINE_COUNT = 4  # with fewer, a file and a notebook may match by chance


class Assignment:
    """One directory of `source/`. Files are read on first use and then cached."""

    def __init__(
        self, course: Course, name: str, stored_variants: VariantTable | None = None
    ) -> None:
        """Look up `name` in `course`. Raise `UserError` if there is no such assignment.

        `stored_variants` are parameter sets that replace those in the source directory.
        """
        self._new_variants = stored_variants
        self.course = course
        self.name = course.resolve_assignment_name(name)
        self.source_directory = course.get_source_directory(self.name)

    @cached_property
    def source_notebooks(self) -> tuple[SourceNotebook, ...]:
        """The preprocessed notebooks, sorted by name. An invalid notebook raises `UserError`."""
        if self.course.settings.omitted_exercises:
            omission.validate_setting(self.course, self.name, self.grade_ids)
        notebooks = []
        for name, notebook_json in self._notebook_json_with_modules.items():
            notebook = source.load_source_notebook(self.course, self.name, name, notebook_json)
            notebook = variants.embed_variants(notebook, self.stored_variants, self.course.config)
            notebooks.append(module_cells.attach_modules(notebook, self.answer_modules))
        omitted_names = self.course.settings.omitted_exercises.get(self.name, ())
        module_cells.check_omitted_answers(notebooks, omitted_names)
        return tuple(notebooks)

    @cached_property
    def stored_variants(self) -> VariantTable:
        """The parameter sets in the source directory, even of variants that are left out."""
        if self._new_variants is not None:
            return self._new_variants
        return variant_file.read_table(self.source_directory)

    @cached_property
    def variants(self) -> VariantTable:
        """The parameter sets of the variants that the notebooks use."""
        names = map(variants.list_variant_names, self.source_notebooks)
        return self.stored_variants.restrict_to(set().union(*names))

    @cached_property
    def questions(self) -> tuple[Question, ...]:
        return apply_withdrawals(self.course, self.name, find_questions(self.source_notebooks))

    @property
    def notebook_names(self) -> list[str]:
        return list(self._notebook_json)

    @cached_property
    def grade_ids(self) -> set[str]:
        """The grade ids in all notebooks, read without running nbgrader's preprocessors."""
        notebooks = self._notebook_json_with_modules.values()
        return {
            name for notebook in notebooks for name in source.read_grade_ids(self.course, notebook)
        }

    @cached_property
    def support_files(self) -> Files:
        """The non-notebook files that are released to students and copied into their kernels.

        An answer module is its stub here.
        """
        stubs = {module.path: module.released_source.encode() for module in self.answer_modules}
        return {
            name: stubs.get(name, data)
            for name, data in self._non_notebook_files.items()
            if name not in self.paired_file_names
            # Bytecode has a module's solution, and `CourseDirectory.ignore` may not exclude it.
            and not (stubs and is_generated_file(Path(name)))
        }

    @cached_property
    def answer_modules(self) -> tuple[SourceModule, ...]:
        """The Python files with solution regions, by path. An invalid one raises `UserError`."""
        config = self.course.config
        markers = read_region_markers(config)
        provided_names = frozenset(PurePosixPath(path).name for path in self._non_notebook_files)
        return tuple(
            replace(
                modules.load_source_module(name, data, config, str(self.source_directory / name)),
                provided_names=provided_names,
            )
            for name, data in sorted(self._non_notebook_files.items())
            if modules.has_solution_marker(name, data, markers)
            and name not in self.paired_file_names
            and not is_generated_file(Path(name))
        )

    @property
    def module_paths(self) -> list[str]:
        return [module.path for module in self.answer_modules]

    @cached_property
    def paired_file_names(self) -> list[str]:
        """The notebooks' text exports. They contain the solutions, so they are not released."""
        markers = read_region_markers(self.course.config)
        return [
            name
            for name, data in sorted(self._non_notebook_files.items())
            if is_paired_file(name, data, self._notebook_json, markers)
            and not (modules.has_solution_marker(name, data, markers) and self._is_imported(name))
        ]

    def _is_imported(self, path: str) -> bool:
        """Return whether a notebook imports the file `path`, which no export of it would be."""
        return b"jupytext:" not in self._non_notebook_files[path] and any(
            imports.get_module_name(path)
            in parsing.find_imported_modules("".join(cell.get("source", "")))
            for notebook in self._notebook_json.values()
            for cell in notebook["cells"]
            if cell.get("cell_type") == "code"
        )

    @cached_property
    def editable_file_names(self) -> tuple[str, ...]:
        """The support files for which grading uses the student's version."""
        names = Autograde(config=self.course.config).exclude_overwriting.get(self.name, ())
        return tuple(dict.fromkeys([*names, *self.module_paths]))

    @cached_property
    def has_generated_tests(self) -> bool:
        """Whether a notebook uses nbgrader's autotests, which get a new salt on each load."""
        return (
            InstantiateTests(config=self.course.config).autotest_delimiter in self._serialized_cells
        )

    @cached_property
    def reference_files(self) -> Files:
        """The files of `solutions/reference/` that the grader-side tests may use."""
        cells = [cell for notebook in self.source_notebooks for cell in notebook.cells]
        test_sources = [cell.hidden_source for cell in cells if cell.is_grader_side]
        return resolve_reference_files(self.course.reference_directory, test_sources)

    @cached_property
    def digest(self) -> str:
        """A digest of the source and `reference_files`. Cell outputs do not affect it."""
        return self._compute_digest(self.reference_files)

    @cached_property
    def format1_digest(self) -> str:
        """The digest that formats 1 to 4 stored, for migrations. Its value must never change.

        It covers each reference file whose first word occurs in a notebook or in a covered file.
        """
        directory = self.course.reference_directory
        remaining_paths = {
            path.relative_to(directory).as_posix(): path
            for path in directory.rglob("*")
            if path.is_file() and not is_generated_file(path)
        }
        files: Files = {}
        text = json.dumps(self._notebook_json)
        while remaining_paths and text:
            words = set(re.findall(r"\w+", text))
            names = [name for name in remaining_paths if re.split(r"\W", name)[0] in words]
            files |= {name: remaining_paths.pop(name).read_bytes() for name in names}
            text = " ".join(files[name].decode("latin-1") for name in names)
        return self._compute_digest(files)

    @cached_property
    def source_digest(self) -> str:
        """A digest of the source directory and the shared files. Cell outputs do not affect it."""
        return compute_digest(
            self._non_notebook_files, self._serialized_cells, self._read_shared_files()
        )

    @cached_property
    def _serialized_cells(self) -> str:
        """Each cell's type, source, label and tags, the kernel names and any sets, as JSON."""
        cells, kernels = [], []
        for name, notebook in self._notebook_json.items():
            cells += [(name, *_get_authored_fields(cell)) for cell in notebook["cells"]]
            kernels.append(notebook.get("metadata", {}).get("kernelspec", {}).get("name"))
        sets = (
            [variant_file.encode_table(table).decode()] if (table := self.stored_variants) else []
        )
        return json.dumps([cells, kernels, *sets], sort_keys=True)

    @cached_property
    def _notebook_json(self) -> dict[str, Any]:
        """Each notebook's JSON without its outputs, by notebook name."""
        notebooks = {}
        for path in sorted(self.source_directory.glob("[!.]*.ipynb")):
            try:
                notebooks[path.stem] = notebook = json.loads(path.read_bytes())
                notebook["cells"] = [
                    {**cell, "outputs": []} if "outputs" in cell else cell
                    for cell in notebook["cells"]
                ]
            except (ValueError, LookupError, TypeError) as error:
                raise UserError(
                    f"{path} is not a readable notebook: {error!r}. "
                    "Repair its JSON, or restore it from version control."
                ) from error
        return notebooks

    @cached_property
    def _notebook_json_with_modules(self) -> dict[str, Any]:
        """`_notebook_json` with a cell for each answer in `answer_modules`."""
        return module_cells.insert_module_cells(
            self._notebook_json,
            self.answer_modules,
            self._non_notebook_files.keys(),
            read_region_markers(self.course.config),
        )

    @cached_property
    def _non_notebook_files(self) -> Files:
        paths = self.course.list_support_files(self.name)
        return {
            path.relative_to(self.source_directory).as_posix(): path.read_bytes()
            for path in paths
            if path != self.source_directory / variant_file.FILE_NAME
        }

    def _compute_digest(self, reference_files: Files) -> str:
        return compute_digest(
            self._non_notebook_files,
            self._serialized_cells,
            compute_digest(reference_files),
            self._read_shared_files(),
        )

    def _read_shared_files(self) -> list[bytes]:
        """Read the header, footer and test templates, and the names of any omitted exercises."""
        paths = [path for path in _list_shared_paths(self.course) if path.is_file()]
        omitted_names = sorted(self.course.settings.omitted_exercises.get(self.name, ()))
        return [*map(Path.read_bytes, paths), *map(str.encode, omitted_names)]


def list_authored_paths(course: Course, name: str) -> list[Path]:
    """Return every path that the `Assignment` called `name` may read and cache."""
    paths = [*course.get_source_directory(name).rglob("*"), *course.reference_directory.rglob("*")]
    return [path for path in paths if not is_generated_file(path)] + _list_shared_paths(course)


def _list_shared_paths(course: Course) -> list[Path]:
    """Return the paths of the header, the footer and `autotests.yml`, which may not exist."""
    names = [*course.config.IncludeHeaderFooter.values(), "autotests.yml"]
    return [course.root / name for name in names if isinstance(name, str)]


def _get_authored_fields(cell: dict[str, Any]) -> tuple[object, ...]:
    """Return the fields of `cell` that executing the notebook does not change."""
    metadata = cell.get("metadata", {})
    text = "".join(cell.get("source", ""))
    return cell.get("cell_type"), text, metadata.get("nbgrader"), metadata.get("tags")


def is_paired_file(
    name: str, data: bytes, notebooks: Mapping[str, Any], markers: RegionMarkers
) -> bool:
    """Return whether the file `name`, with contents `data`, is a text export of a notebook.

    `notebooks` maps each notebook's name to its JSON. The file name is not enough, because
    `softmax.ipynb` may come with an unrelated module `softmax.py`. A file is paired if it has a
    notebook's name and contains a jupytext header, a grade id or one of `markers`, or if it repeats
    at least half of a notebook's code.
    """
    path = PurePosixPath(name)
    if path.suffix.lower() not in _PAIRED_FILE_SUFFIXES:
        return False
    text = data.decode(errors="replace")
    indicators = ["jupytext:", "grade_id", *(begin for begin, _ in markers)]
    file_lines = _extract_distinctive_lines(text)
    for notebook_name, notebook in notebooks.items():
        if path.name.startswith(f"{notebook_name}.") and any(
            indicator in text for indicator in indicators
        ):
            return True
        code_cells = [cell for cell in notebook["cells"] if cell.get("cell_type") == "code"]
        notebook_lines = _extract_distinctive_lines(
            "\n".join("".join(cell.get("source", "")) for cell in code_cells)
        )
        if len(notebook_lines & file_lines) >= max(_MIN_SHARED_LINE_COUNT, len(notebook_lines) / 2):
            return True
    return False


def _extract_distinctive_lines(text: str) -> set[str]:
    """Return the stripped lines of `text`, except blank lines, comments and imports."""
    lines = (line.strip() for line in text.splitlines())
    return {line for line in lines if line and not re.match(r"#|import |from ", line)}
