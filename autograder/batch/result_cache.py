"""The stored results of one assignment: plan a batch from them, and save that batch's results.

`cache.invalidation` makes the decisions. This module gathers their inputs and carries them out.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import batched, compress

from autograder import files
from autograder.batch.jobs import JobResult, MachineInfo, ValidationJobResult
from autograder.cache import invalidation
from autograder.cache.environment import LibrarySnapshot, digest_environment
from autograder.cache.fingerprint import compute_fingerprint, find_assignment_imports
from autograder.cache.inputs import CurrentInputs
from autograder.cache.invalidation import CacheAction, GradingState, decide_cache_action
from autograder.cache.plan_digest import digest_plan
from autograder.cache.read_tracing import DependencyConverter
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access, load_course
from autograder.course.spec import build_grading_spec
from autograder.logs import log
from autograder.model.cache_key import CacheKey, Dependencies, StoredValidation
from autograder.model.diagnostics import DiagnosticCode, MissingDependencyKind
from autograder.model.digest import compute_digest
from autograder.model.result import SubmissionResult
from autograder.model.spec import Submission
from autograder.parallel import parallel_map
from autograder.reporting.autograded_notebook import rerender_notebook
from autograder.reporting.feedback import typeset_cache
from autograder.storage import records, structure
from autograder.storage.database import Gradebook, open_read_only
from autograder.storage.serialization import StoredResult
from autograder.storage.writer import ResultWriter, ScoreChange
from autograder.submission.loading import load_submission

#: How many stored results are in memory at once.
_RESULTS_PER_CHUNK = 500


@dataclass
class CachePlan:
    """The stored results that a batch can reuse. A student not in `valid` must be graded."""

    #: The validation of each result that needs no run, by student id.
    valid: dict[str, StoredValidation] = field(default_factory=dict)
    #: Those of `valid` that must be re-rendered.
    rerender_ids: list[str] = field(default_factory=list)
    #: The stored validations whose traced reads are unchanged.
    validations: set[StoredValidation] = field(default_factory=set)

    def find_validation(self, conditions: str) -> StoredValidation | None:
        """Return the validation under `conditions`, if it is unique and has no failed test."""
        matches = [item for item in self.validations if item.conditions == conditions]
        if conditions and len(matches) == 1 and not matches[0].result.failed_tests:
            return matches[0]
        return None


class ResultCache:
    """The stored results of `assignment`. Use it while holding the assignment's lock.

    Only `rerender_results`, `revalidate_results` and `save_result` write anything.
    """

    def __init__(self, assignment: Assignment, gradebook: Gradebook) -> None:
        self.assignment = assignment
        self.fingerprint = compute_fingerprint(assignment)
        self.spec = build_grading_spec(assignment)  # creates the seed, which `_inputs` then reads
        self._course = assignment.course
        self._gradebook = gradebook
        self._inputs = CurrentInputs(assignment, include_variables=True)
        self._environment = digest_environment(assignment, self._inputs)
        self._libraries = LibrarySnapshot(self._course.root)
        self._converter = DependencyConverter(assignment)
        self._reported_changes: set[str] = set()
        self._writer: ResultWriter | None = None

    def plan_batch(self, student_ids: Collection[str]) -> CachePlan:
        """Decide on every stored result, assuming that the solution validates as it did before.

        The whole class is included, since nbgrader stores each cell's points once for all students.
        Only the submissions of `student_ids` are checked for changes.
        """
        with open_read_only(self._course) as db:
            # A submission that was removed with nbgrader's tools has no entry.
            grade_row_counts = records.count_grade_rows(db, self.assignment.name)
        plan, selected_ids = CachePlan(), set(student_ids)
        for chunk in self._load_chunks(grade_row_counts):
            rerender_candidates = []
            for stored in chunk:
                student_id = stored.result.student_id
                key = self._build_current_key(stored.cache_key)
                if key.validation is None:  # from format 1, or a file that it read has changed
                    continue
                plan.validations.add(key.validation)
                key = replace(
                    key, validation=replace(key.validation, solution=self.fingerprint.solution)
                )
                if student_id in selected_ids:
                    key = replace(key, submission=self.load_submission(student_id).digest)
                state = self._inspect_outputs(student_id, grade_row_counts[student_id])
                match decide_cache_action(stored.result, stored.cache_key, key, state):
                    case CacheAction.REUSE:
                        plan.valid[student_id] = _get_validation(stored)
                    case CacheAction.RERENDER:
                        rerender_candidates.append((stored, key, state))
            # New prose can change how a submission is repaired, which is slow to compute.
            candidate_results = [stored for stored, _, _ in rerender_candidates]
            plan_digests = list(parallel_map(self._digest_plan, candidate_results))
            for (stored, key, state), plan_digest in zip(
                rerender_candidates, plan_digests, strict=True
            ):
                key = replace(key, plan_digest=plan_digest)
                action = decide_cache_action(stored.result, stored.cache_key, key, state)
                if action is CacheAction.RERENDER:
                    plan.valid[stored.result.student_id] = _get_validation(stored)
                    plan.rerender_ids.append(stored.result.student_id)
        return plan

    def should_revalidate(self, validation: StoredValidation) -> bool:
        """Return whether `validation` was of another solution, or of one that failed a test."""
        is_other_solution = validation.solution != self.fingerprint.solution
        return is_other_solution or bool(validation.result.failed_tests)

    def digest_conditions(self, machine: MachineInfo) -> str:
        """Return a digest of the inputs of a validation on `machine`, or "" if they are unknown.

        They are unknown where code can read what no digest covers. On a cluster, that includes the
        workers' copies of `readable` directories and of other kernels.
        """
        is_isolated = machine.sandbox_name and not self._course.settings.readable
        if not is_isolated or not machine.uses_grader_python:
            return ""
        source = self.fingerprint.code, self.fingerprint.solution, self.fingerprint.points
        libraries = self._libraries.compute_digest(self._assignment_imports)
        return compute_digest({}, source, self._environment, libraries, machine)

    def digest_grader(self, validation: StoredValidation) -> str:
        """Return a digest of what, besides a submission, determines its scores and hints."""
        libraries = self._libraries.compute_digest(self._assignment_imports)
        dependencies = sorted(validation.dependencies)
        withdrawals = [question.withdrawal for question in self.assignment.questions]
        source = self.assignment.digest, withdrawals
        return compute_digest({}, source, self._environment, libraries, dependencies)

    def convert_validation(self, job: ValidationJobResult, conditions: str) -> StoredValidation:
        """Return the stored form of the validation that `job` ran under `conditions`."""
        result = replace(job.validation, diagnostics=())
        dependencies = self._converter.convert(job.dependencies)
        return StoredValidation(result, self.fingerprint.solution, conditions, dependencies)

    def load_submission(self, student_id: str) -> Submission:
        return load_submission(self._course, self.assignment.name, student_id)

    def has_result(self, student_id: str, submission_digest: str) -> bool:
        """Return whether the student's stored result is for the files with `submission_digest`."""
        return any(
            stored.cache_key.submission == submission_digest
            for chunk in self._load_chunks([student_id])
            for stored in chunk
        )

    def discard_writer(self) -> None:
        """Forget the gradebook's cells, which others may have changed while the lock was free."""
        self._writer = None

    def rerender_results(self, plan: CachePlan) -> dict[str, ScoreChange]:
        """Apply the current prose, hints and points to the gradebook and to `plan.rerender_ids`.

        Return each one's change of score. A student whose notebook in `autograded/` cannot be
        re-rendered is left out, and must be graded again.
        """
        if not plan.valid:
            return {}
        writer, score_changes = self._ensure_writer(), {}
        for chunk in self._load_chunks(plan.rerender_ids):
            reworded = [invalidation.reword_result(stored, self.assignment) for stored in chunk]
            for stored in compress(reworded, list(parallel_map(self._rewrite_notebooks, reworded))):
                score_changes[stored.result.student_id] = writer.update_result(stored)
        return score_changes

    def revalidate_results(
        self, validation: StoredValidation, previous: dict[str, StoredValidation]
    ) -> list[str]:
        """Store `validation` in each result that it does not affect, and return the others' ids.

        `previous` holds the stored validation of each student to consider.
        """
        self._warn_about_changed_inputs(validation.dependencies)
        outdated_ids = [
            student_id
            for student_id, stored_validation in sorted(previous.items())
            if replace(stored_validation, conditions=validation.conditions) != validation
        ]
        affected_ids = []
        for chunk in self._load_chunks(outdated_ids):
            for stored in chunk:
                key = replace(stored.cache_key, fingerprint=self.fingerprint, validation=validation)
                if decide_cache_action(stored.result, stored.cache_key, key) is CacheAction.RERUN:
                    affected_ids.append(stored.result.student_id)
                else:
                    key = replace(stored.cache_key, validation=validation)
                    self._ensure_writer().update_result(replace(stored, cache_key=key))
        return affected_ids

    def save_result(self, job: JobResult, validation: StoredValidation) -> ScoreChange:
        """Store the files and the result of `job`, which was graded under `validation`."""
        result = job.result
        imports = self._assignment_imports | job.imports | _find_missing_modules(result)
        cache_key = CacheKey(
            submission=job.submission_digest,
            assignment=self.assignment.digest,
            environment=self._environment,
            fingerprint=invalidation.keep_given_hints(result, self.fingerprint),
            validation=validation,
            imports=imports,
            libraries=self._libraries.compute_digest(imports),
            dependencies=self._converter.convert(job.dependencies),
            settings=self._accepted_settings,
            plan_digest=job.plan_digest,
        )
        self._warn_about_changed_inputs(cache_key.dependencies)
        # The files come first: after a crash between the two, the stored key is still the old one.
        directory = self._course.get_autograded_directory(self.assignment.name, result.student_id)
        files.replace_directory(directory, job.files)
        grant_group_access(self._course, directory)
        for notebook_name, entries in job.typeset_entries.items():
            typeset_cache.save_entries(self.assignment, result.student_id, notebook_name, entries)
        return self._ensure_writer().save_result(result, cache_key, job.submitted_at)

    def _load_chunks(self, student_ids: Iterable[str]) -> Iterator[Sequence[StoredResult]]:
        """Yield the stored results of `student_ids`. No connection is open between chunks."""
        for chunk_ids in batched(student_ids, _RESULTS_PER_CHUNK, strict=False):
            with open_read_only(self._course) as db:
                chunk = list(records.load_results(db, self.assignment, chunk_ids))
            yield chunk

    def _build_current_key(self, stored_key: CacheKey) -> CacheKey:
        """Return `stored_key` with the current state of the course and of this machine."""
        return replace(
            self._inputs.build_current_key(stored_key),
            environment=self._environment,
            libraries=self._libraries.compute_digest(stored_key.imports),
        )

    def _inspect_outputs(self, student_id: str, grade_row_count: int) -> GradingState:
        """Return whether the student's autograded notebooks and grade rows all exist."""
        directory = self._course.get_autograded_directory(self.assignment.name, student_id)
        notebooks = self.assignment.source_notebooks
        return GradingState(
            has_notebooks=all((directory / notebook.file_name).exists() for notebook in notebooks),
            has_grade_rows=grade_row_count >= len(self.fingerprint.points),
            has_generated_tests=self.assignment.has_generated_tests,
        )

    def _digest_plan(self, stored: StoredResult) -> str:
        """Return the current plan digest, which is the stored one if no text has changed."""
        key = stored.cache_key
        if key.fingerprint and key.fingerprint.text == self.fingerprint.text:
            return key.plan_digest
        return digest_plan(self.spec, self.load_submission(stored.result.student_id))

    def _rewrite_notebooks(self, stored: StoredResult) -> bool:
        """Re-render a student's notebooks in `autograded/`, and return whether that succeeded."""
        student_id = stored.result.student_id
        directory = self._course.get_autograded_directory(self.assignment.name, student_id)
        for source in self.assignment.source_notebooks:
            path = directory / source.file_name
            notebook = rerender_notebook(path.read_bytes(), source, stored.result)
            if notebook is None:
                return False
            files.replace_file(path, notebook)
        grant_group_access(self._course, directory)
        return True

    def _ensure_writer(self) -> ResultWriter:
        """Return the writer. The first call makes the gradebook's cells match the source."""
        if self._writer is None:
            notebooks = self.assignment.source_notebooks
            structure.sync_assignment(self._gradebook, self.assignment.name, notebooks)
            self._writer = ResultWriter(self._gradebook, self.assignment)
        return self._writer

    def _warn_about_changed_inputs(self, dependencies: Dependencies) -> None:
        """Warn once of each of `dependencies` that has already changed."""
        changed_names = {dependency.name for dependency in self._inputs.find_changed(dependencies)}
        for name in sorted(changed_names - self._reported_changes):
            log.warning(
                "The reference read %s, which changed during grading or differs on a worker. "
                "Results that depend on it stay in review until they are graded again.",
                name,
            )
        self._reported_changes |= changed_names

    @cached_property
    def _accepted_settings(self) -> dict[str, frozenset[str]]:
        """The digests of this run's settings, and of those in the configuration files.

        They differ after `nbgrader autograde --Execute.timeout=60`, whose results must export.
        """
        configured = self._inputs.read_settings(load_course(self._course.root))
        return {
            name: frozenset({value, configured.get(name, value)})
            for name, value in self._inputs.settings.items()
        }

    @cached_property
    def _assignment_imports(self) -> frozenset[str]:
        return find_assignment_imports(self.assignment)


def _get_validation(stored: StoredResult) -> StoredValidation:
    assert stored.cache_key.validation is not None
    return stored.cache_key.validation


def _find_missing_modules(result: SubmissionResult) -> set[str]:
    """Return the top-level modules whose absence sent a question of `result` to review."""
    return {
        str(diagnostic.params["name"]).partition(".")[0]
        for _, cell in invalidation.iter_cell_results(result)
        for diagnostic in cell.staff_diagnostics
        if diagnostic.code is DiagnosticCode.MISSING_DEPENDENCY
        and diagnostic.params["kind"] == MissingDependencyKind.MODULE
    }
