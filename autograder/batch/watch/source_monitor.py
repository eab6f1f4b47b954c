"""Detect a change to an assignment's source, its reference, the settings or the seed."""

from collections.abc import Callable

from autograder import files
from autograder.course import layout
from autograder.course.assignment import Assignment, list_authored_paths


class SourceMonitor:
    """Holds the latest loadable version of the assignment that `load_assignment` returns."""

    def __init__(self, load_assignment: Callable[[], Assignment]) -> None:
        """Load the assignment. Raise UserError if it is invalid."""
        self._load_assignment = load_assignment
        self.assignment = load_assignment()
        course = self.assignment.course
        self._config_path = course.root / "nbgrader_config.py"
        self._seed_path = layout.ensure_state_directory(course) / "seed"
        layout.ensure_seed(course)
        self._signature = self._compute_signature()
        self._version = self._compute_version(self.assignment)

    def is_modified(self) -> bool:
        """Return whether a file was written since the last load, even with the same contents."""
        return self._compute_signature() != self._signature

    def reload_assignment(self) -> bool:
        """Load the assignment again, and return whether anything that affects grading differs.

        Saving a notebook with new outputs is no difference. If this raises, the next successful
        call reports a difference.
        """
        self._signature = self._compute_signature()
        previous_version, self._version = self._version, ()
        assignment = self._load_assignment()
        self._version = self._compute_version(assignment)
        if self._version == previous_version:
            return False
        self.assignment = assignment
        return True

    def _compute_signature(self) -> object:
        paths = list_authored_paths(self.assignment.course, self.assignment.name)
        return files.compute_stat_signature([*paths, self._config_path, self._seed_path])

    def _compute_version(self, assignment: Assignment) -> tuple[object, ...]:
        config_signature = files.compute_stat_signature([self._config_path])
        return assignment.digest, config_signature, layout.ensure_seed(assignment.course)
