"""No LMS: `<student>.ipynb`, `<student>.zip` or `<student>/…`, possibly in parent directories.

It has no pattern: a download is read this way when no LMS's pattern matches.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from autograder.errors import UserError
from autograder.integrations.lms.identity import Person, make_key
from autograder.integrations.lms.interface import DownloadContext, Lms, LmsAttempt, MatchedFile
from autograder.integrations.lms.module_files import is_module_file
from autograder.reporting.messages import lms as messages
from autograder.submission.loading import is_submission_filename

#: A date and time, two numbers and a name, or the number of a submission.
_LMS_LIKE_NAME = re.compile(r"\d{4}(?:\D\d\d){4}|^\d+-\d+ ?- |^submission_\d+$|assignsubmission_")


class PlainDirectory(Lms):
    title = "Plain folder"
    duplicate_name_advice = "Name each file after its student's id."

    def parse_attempts(
        self, files: Sequence[MatchedFile], context: DownloadContext
    ) -> Iterator[LmsAttempt]:
        submission_paths = [
            entry.parts for entry in context.entries if is_submission_filename(entry.name)
        ]
        module_directories = _find_module_directories(context)
        notebook_directories = {tuple(parts[:-1]) for parts in submission_paths}
        # A directory with only modules determines the root as if it had the notebook.
        submission_paths += [
            [*parts, f"{min(context.notebook_names)}.ipynb"]
            for parts in module_directories
            if notebook_directories.isdisjoint(parts[:end] for end in range(len(parts) + 1))
        ]
        if not submission_paths:
            return
        common_root = _find_common_root(submission_paths, context.notebook_names)
        depth = len(common_root)
        submitter_names = {parts[depth] for parts in submission_paths}
        submitter_names |= {parts[depth] for parts in module_directories if len(parts) > depth}
        if context.module_paths:  # `s1.py` beside `s1.ipynb`
            submitter_names |= {f"{PurePosixPath(name).stem}.py" for name in submitter_names}
        for entry in context.entries:
            outer_parts, inner_parts = entry.parts[:depth], entry.parts[depth:]
            if (
                outer_parts != common_root
                or not inner_parts
                or inner_parts[0] not in submitter_names
            ):
                continue
            name, path = _split_owner(inner_parts)
            if _LMS_LIKE_NAME.search(name) and not context.is_known_key(make_key("file", name)):
                is_from_gradescope = name.startswith("submission_")
                template = (
                    messages.NO_GRADESCOPE_INDEX if is_from_gradescope else messages.NOT_AN_ID
                )
                raise UserError(template.format(name=name))
            if name not in context.notebook_names:
                person = Person(
                    [make_key("file", name)], name, proposed_id=name, has_approximate_name=True
                )
                yield LmsAttempt(person, [(path, entry)])


def _find_module_directories(context: DownloadContext) -> set[tuple[str, ...]]:
    """Return each directory that has an answer module: `s1` for `s1/nn/a.py`, given `nn/a.py`."""
    directories = set()
    for entry in context.entries:
        if is_module_file(entry.name, context.module_paths):
            parts = tuple(entry.parts[:-1])
            packages = (PurePosixPath(path).parent.parts for path in context.module_paths)
            depth = max((len(p) for p in packages if parts[-len(p) :] == p), default=0)
            directories.add(parts[: len(parts) - depth])
    return directories


def _find_common_root(
    submission_paths: Sequence[list[str]], notebook_names: Collection[str]
) -> list[str]:
    """Return the directories above all students: `class` in `class/s1.ipynb`, `class/s2/a.ipynb`.

    A directory that holds only the assignment's notebooks, as in `s1/hw.ipynb`, is one student's.
    """
    shared = submission_paths[0][:-1]
    for parts in submission_paths:
        while parts[:-1][: len(shared)] != shared:
            shared.pop()
    child_names = [parts[-1] for parts in submission_paths if len(parts) == len(shared) + 1]
    has_assignment_notebook = any(
        PurePosixPath(name).stem in notebook_names for name in child_names
    )
    if has_assignment_notebook and len(submission_paths) <= len(notebook_names):
        return shared[:-1]
    return shared


def _split_owner(parts: list[str]) -> tuple[str, str]:
    """Return `s1` and `a/hw.ipynb` for `s1/a/hw.ipynb`; `s1` and `s1.ipynb` for `s1.ipynb`."""
    top, *inner_parts = parts
    if inner_parts:
        return top.strip(), "/".join(inner_parts)
    return PurePosixPath(top).stem.strip(), top


LMS = PlainDirectory()
