"""The inputs of a result besides the source and the submission: settings, the seed and files.

These belong to the course, so every command compares them. `cache/environment.py` adds those that
belong to a machine or a shell, which only `grade` compares.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autograder.cache.file_digests import PERMISSION_DENIED, digest_dependency, digest_tree
from autograder.cache.fingerprint import compute_fingerprint
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.layout import Course
from autograder.course.spec import build_kernel_settings
from autograder.model.cache_key import CacheKey, Dependency, DependencyKind
from autograder.model.digest import compute_digest
from autograder.model.source import strip_test_suffix

_NBGRADER_SECTIONS = (
    "ClearSolutions",
    "ClearHiddenTests",
    "ClearMarkScheme",
    "InstantiateTests",
    "LockCells",
)
#: The stored name of each field of `KernelSettings` that can change a score and that is the same
#: for every command and location of the course. `read_settings` covers some others in another form.
_STORED_SETTING_NAMES = {
    "cell_timeout": "cell_timeout",
    "notebook_timeout": "notebook_timeout",
    "memory_mb": "memory_mb",
    "disk_mb": "disk_mb",
    "max_processes": "processes",
    "kernel_name": "kernel_name",
    "kernel_arguments": "kernel_arguments",
    "ignored_stderr_pattern": "ignored_stderr_pattern",
}


class CurrentInputs:
    """A snapshot of `assignment`'s inputs. Each is read once, on first use.

    Environment variables belong to a shell, and count as unchanged unless `include_variables`.
    """

    def __init__(self, assignment: Assignment, *, include_variables: bool = False) -> None:
        self._include_variables = include_variables
        self._assignment = assignment
        self._course = assignment.course
        self._digests: dict[tuple[DependencyKind, str], str] = {}

    @cached_property
    def settings(self) -> dict[str, str]:
        """The digest of each setting that can change a score, by its stored name."""
        readable_files = _digest_setting(self.digest_readable(in_course=True))
        return self.read_settings(self._course) | {"readable_files": readable_files}

    def read_settings(self, course: Course) -> dict[str, str]:
        """Return the digests that `course`'s configuration and seed give for this assignment."""
        kernel_settings = build_kernel_settings(course)
        values = {
            stored_name: getattr(kernel_settings, field_name)
            for field_name, stored_name in _STORED_SETTING_NAMES.items()
        }
        values |= {
            "question_timeouts": self._select_question_timeouts(course),
            "readable": sorted(course.settings.readable),
            "environment": sorted(course.settings.environment),
            "editable": self._assignment.editable_file_names,
            "seed": layout.read_seed(course),
        }
        values |= {
            section: sorted(course.config[section].items()) for section in _NBGRADER_SECTIONS
        }
        return {name: _digest_setting(value) for name, value in values.items()}

    def digest_readable(self, *, in_course: bool) -> list[str]:
        """Return a digest of each path of `c.Autograder.readable` in the course, or outside it."""
        kernel_settings, root = build_kernel_settings(self._course), self._course.root.resolve()
        hidden_directories = {
            Path(name).resolve()
            for name in (*kernel_settings.secret_paths, kernel_settings.exchange_directory)
        }
        paths = [Path(name).resolve() for name in sorted(kernel_settings.readable_paths)]
        return [
            digest_tree(path, hidden_directories)
            for path in paths
            if path.is_relative_to(root) == in_course
        ]

    def build_current_key(self, stored_key: CacheKey) -> CacheKey:
        """Return `stored_key` with the course's inputs as they are now.

        The submission, the plan digest and the machine's parts are copied from `stored_key`.
        """
        validation = stored_key.validation
        if validation and self.find_changed(validation.dependencies):
            validation = None
        changed = self.find_changed(stored_key.dependencies)
        current = {item._replace(digest=self._get_digest(item)) for item in changed}
        return replace(
            stored_key,
            assignment=self._assignment.digest,
            fingerprint=compute_fingerprint(self._assignment),
            validation=validation,
            dependencies=stored_key.dependencies.difference(changed) | current,
            settings={name: frozenset({digest}) for name, digest in self.settings.items()},
        )

    def find_changed(self, dependencies: Iterable[Dependency]) -> list[Dependency]:
        """Return the stored `dependencies` that differ now.

        A file that this user may not read cannot be compared, and counts as unchanged.
        """
        return [
            dependency
            for dependency in dependencies
            if (self._include_variables or dependency.kind is not DependencyKind.VARIABLE)
            and self._get_digest(dependency) not in (dependency.digest, PERMISSION_DENIED)
        ]

    def _get_digest(self, dependency: Dependency) -> str:
        kind, name, _ = dependency
        if (kind, name) not in self._digests:
            location = name if kind is DependencyKind.VARIABLE else self._course.root / name
            self._digests[kind, name] = digest_dependency(kind, location)
        return self._digests[kind, name]

    def _select_question_timeouts(self, course: Course) -> list[tuple[str, float]]:
        """Return the entries of `c.Autograder.question_timeouts` that apply to this assignment."""
        assignment = self._assignment
        names = {cell.name for notebook in assignment.source_notebooks for cell in notebook.cells}
        names |= {
            *map(strip_test_suffix, names),
            *(question.name for question in assignment.questions),
        }
        return sorted(
            (key, timeout_seconds)
            for key, timeout_seconds in course.settings.question_timeouts.items()
            if key.removeprefix(f"{assignment.name}/") in names
        )


def _digest_setting(value: object) -> str:
    return compute_digest({}, value)[:12]
