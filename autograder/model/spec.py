"""The inputs of a grading job: an assignment's spec, its solution's validation, a submission."""

from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path

from autograder.analysis import parsing
from autograder.model.diagnostics import SubmissionDiagnostic
from autograder.model.digest import compute_digest
from autograder.model.kernel_settings import KernelSettings
from autograder.model.modules import SourceModule
from autograder.model.source import Question, SourceCell, SourceNotebook
from autograder.model.types import CellKey, Files
from autograder.model.variants import SOLUTION_ID, VariantTable
from autograder.model.worked_answers import list_worked_answers

TIMESTAMP_FILENAME = "timestamp.txt"
#: Written by the exchange or by `import`, and carried along to `autograded/` and `feedback/`.
METADATA_FILENAMES = (TIMESTAMP_FILENAME, "submission_secret.txt")


@dataclass(frozen=True)
class Submission:
    """The contents of one student's directory in `submitted/`."""

    student_id: str
    files: Files = field(repr=False)
    #: A naive datetime in UTC, as nbgrader stores it.
    timestamp: datetime | None = None
    #: Why the directory could not be loaded, or None if it was.
    load_error: SubmissionDiagnostic | None = None
    #: The id that selects the student's own variants, if that is not `student_id`. "" if unknown.
    variant_id: str | None = None

    @cached_property
    def digest(self) -> str:
        """A digest of `files` and `load_error`. It is stored, so its value must not change."""
        return compute_digest(self.files, self.load_error.code.value if self.load_error else "")

    @property
    def metadata_files(self) -> Files:
        return {name: self.files[name] for name in METADATA_FILENAMES if name in self.files}


@dataclass(frozen=True)
class SolutionValidation:
    """Which tests the solution fails, and what the final values of its in-kernel tests mean."""

    #: The tests that the solution fails. A student who fails one of them needs review.
    failed_tests: frozenset[CellKey] = frozenset()
    #: The in-kernel tests whose final value is their full points, and those whose value is true.
    score_tests: frozenset[CellKey] = frozenset()
    boolean_tests: frozenset[CellKey] = frozenset()
    #: Staff only: the failed tests and the errors in other cells, in notebook order.
    diagnostics: tuple[SubmissionDiagnostic, ...] = ()
    #: False if no code can run on this machine, so that grading is pointless.
    can_run: bool = True
    #: The in-kernel tests whose final value is a number. Whether they pass depends on their points.
    numeric_tests: frozenset[CellKey] = frozenset()


#: The kernel imports these itself, since on import they may detect IPython or start threads.
_NEVER_PRELOADED = frozenset(
    {"altair", "bokeh", "holoviews", "ipywidgets", "matplotlib_inline", "panel", "plotly", "tqdm"}
    | {"jax", "keras", "polars", "tensorflow"}
)


@dataclass(frozen=True, eq=False)
class GradingSpec:
    """An assignment's notebooks, questions, files and settings. It is pickled for workers."""

    name: str
    source_notebooks: tuple[SourceNotebook, ...] = field(repr=False)
    questions: tuple[Question, ...] = field(repr=False)
    #: The assignment's files other than notebooks, and the names of those that students may edit.
    support_files: Files = field(repr=False)
    editable_files: tuple[str, ...]
    kernel_settings: KernelSettings
    seed: int = field(repr=False)
    #: The directory of the course's reference modules.
    reference_directory: Path
    #: Where nbgrader would run a submission: the path before the student's id, and after it.
    autograded_path_parts: tuple[str, str]
    #: A directory with the support files. It is the working directory of grader-side tests.
    support_directory: Path
    #: Empty until the solution has been validated.
    validation: SolutionValidation = field(default_factory=SolutionValidation)
    #: Whether to draw the discussed figures that a student did not save, for manual grading.
    should_render_figures: bool = True
    variants: VariantTable = field(default_factory=VariantTable, repr=False)

    @cached_property
    def support_modules(self) -> frozenset[str]:
        """The top-level names under which the support files could be imported."""
        return frozenset(name.partition("/")[0].removesuffix(".py") for name in self.support_files)

    @property
    def answer_modules(self) -> tuple[SourceModule, ...]:
        return self.source_notebooks[0].modules if self.source_notebooks else ()

    @cached_property
    def solved_files(self) -> Files:
        """The support files with the answer modules solved. No student's kernel may get them."""
        return self.support_files | {
            module.path: module.solution_source.encode() for module in self.answer_modules
        }

    @property
    def preload_modules(self) -> tuple[str, ...]:
        """Those of `imported_modules` that a kernel can inherit from the fork server."""
        modules = self.imported_modules
        return tuple(name for name in modules if name.partition(".")[0] not in _NEVER_PRELOADED)

    @property
    def imported_modules(self) -> tuple[str, ...]:
        """The installed modules that the released notebooks and the solutions import."""
        imported: list[str] = []
        for notebook in self.source_notebooks:
            for cell in notebook.cells:
                if (
                    notebook.is_python
                    and cell.is_code
                    and (cell.is_discussed or not cell.is_illustration)
                ):
                    imported += parsing.find_imported_modules(cell.solved_source)
        for module in self.answer_modules:
            imported += parsing.find_imported_modules(module.solution_source)
        excluded = self.support_modules
        return tuple(
            module for module in dict.fromkeys(imported) if module.partition(".")[0] not in excluded
        )

    def get_autograded_directory(self, student_id: str) -> Path:
        """Return the directory in which nbgrader would run the submission of `student_id`."""
        return Path(student_id.join(self.autograded_path_parts))

    def get_questions(self, notebook: SourceNotebook) -> list[Question]:
        return [question for question in self.questions if question.notebook == notebook.name]

    def find_question(self, cell: SourceCell | None) -> Question | None:
        """Return the question that `cell` belongs to, or None."""
        return self._questions_by_cell.get(cell)

    def get_cell_timeout(self, cell: SourceCell | None) -> float:
        """Return the timeout of `cell` in seconds. None stands for a cell that the student added.

        A timeout that is configured for the cell takes precedence over one for its question.
        """
        names = [cell.name, cell.short_name] if cell else []
        if question := self.find_question(cell):
            names.append(question.name)
        for name in names:
            for key in (f"{self.name}/{name}", name):
                if key in self.kernel_settings.question_timeouts:
                    return self.kernel_settings.question_timeouts[key]
        return self.kernel_settings.cell_timeout

    def make_solution_submission(self, student_id: str | None = None) -> Submission:
        """Return a submission that holds the solution, worked on the numbers of `student_id`.

        By default, those are the numbers of the published solution.
        """
        variant_id = SOLUTION_ID if student_id is None else student_id
        notebooks = {
            notebook.file_name: notebook.fill_answers(
                list_worked_answers(notebook, self.variants, variant_id)
            )
            for notebook in self.source_notebooks
        }
        files = self.solved_files | notebooks
        if student_id is None:
            return Submission("model", files, variant_id=SOLUTION_ID)
        return Submission(student_id, files)

    def make_blank_submission(self) -> Submission:
        """Return a submission that holds the unmodified release."""
        notebooks = {
            notebook.file_name: notebook.fill_answers({}) for notebook in self.source_notebooks
        }
        return Submission("blank", self.support_files | notebooks)

    @cached_property
    def _questions_by_cell(self) -> dict[SourceCell | None, Question]:
        return {cell: question for question in self.questions for cell in question.cells}
