"""Add a staff-only diagnostic to the grade of each student in a similar pair."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from autograder import files
from autograder.cache import file_digests
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.errors import UserError
from autograder.model.diagnostics import (
    SubmissionCode,
    SubmissionDiagnostic,
    make_truncated_list_params,
)
from autograder.model.digest import compute_digest
from autograder.model.grades import StudentGrade
from autograder.similarity import corpus
from autograder.similarity.comparison import SimilarPair, find_similar_pairs
from autograder.similarity.documents import DocumentOrigin
from autograder.similarity.variant_matches import VariantMatch, find_variant_matches

_MAX_NAME_COUNT = 5  # in one diagnostic
#: The origins of a `VariantMatch`. Like those of `DocumentOrigin`, they are stored in the cache.
_CLASSMATE_VARIANT, _SOLUTION_VARIANT = "classmate_variant", "solution_variant"
_MISTYPED_VARIANT = "mistyped_variant"
#: For each student id, the origin and name of each similar document, the most similar first.
SimilarDocumentsByStudent = dict[str, list[tuple[str, str]]]


def add_similarity_diagnostics(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> list[StudentGrade]:
    """Return `grades`, which must cover the whole class, with similarity diagnostics added.

    The comparison is cached in the state directory, and repeated only when its inputs change.
    """
    cache_key = _compute_cache_key(assignment, grades)
    path = layout.ensure_state_directory(assignment.course) / f"{assignment.name}.alike.json"
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        return _attach_diagnostics(grades, json.loads(path.read_bytes())[cache_key])
    similar_documents = _group_by_student(
        find_similar_pairs(corpus.collect_documents(assignment, grades)),
        find_variant_matches(assignment, grades),
    )
    with contextlib.suppress(UserError):  # a read-only course is just not cached
        files.replace_file(path, json.dumps({cache_key: similar_documents}).encode())
        grant_group_access(assignment.course, path)
    return _attach_diagnostics(grades, similar_documents)


def add_pair_diagnostics(
    pairs: Sequence[SimilarPair], matches: Sequence[VariantMatch], grades: Sequence[StudentGrade]
) -> list[StudentGrade]:
    """Return `grades` with a diagnostic for each student in `pairs` or `matches`, uncached."""
    return _attach_diagnostics(grades, _group_by_student(pairs, matches))


def _compute_cache_key(assignment: Assignment, grades: Sequence[StudentGrade]) -> str:
    """Return a digest of all inputs of the comparison. Earlier terms count by size and mtime."""
    submission_keys = [
        (
            grade.student_id,
            grade.submission_digest,
            grade.group,
            grade.variants,
            list(corpus.get_unknown_failure_signatures(grade).values()),
        )
        for grade in grades
    ]
    earlier_file_stats = [
        (name, path.stat().st_size, path.stat().st_mtime_ns)
        for name, path in corpus.list_earlier_term_files(assignment.course).items()
    ]
    directories = assignment.course.settings.earlier_terms
    return compute_digest(
        {},
        file_digests.digest_kit(),
        assignment.digest if assignment.variants else assignment.source_digest,
        submission_keys,
        directories,
        earlier_file_stats,
    )


def _group_by_student(
    pairs: Sequence[SimilarPair], matches: Sequence[VariantMatch]
) -> SimilarDocumentsByStudent:
    similar_documents: SimilarDocumentsByStudent = defaultdict(list)
    for pair in pairs:
        for document, other in (pair.first, pair.second), (pair.second, pair.first):
            for student_id in document.students:
                similar_documents[student_id].append((other.origin, other.name))
    for match in matches:
        sources = [(_CLASSMATE_VARIANT, source_id) for source_id in match.source_ids]
        if match.mistyped_id:
            sources = [(_MISTYPED_VARIANT, match.mistyped_id)]
        for student_id in match.students if match.is_significant else ():
            similar_documents[student_id] += sources or [(_SOLUTION_VARIANT, "")]
    return similar_documents


def _attach_diagnostics(
    grades: Sequence[StudentGrade], similar_documents: SimilarDocumentsByStudent
) -> list[StudentGrade]:
    """Return `grades`, with diagnostics appended for each student in `similar_documents`."""
    return [
        replace(
            grade,
            diagnostics=(
                *grade.diagnostics,
                *_build_diagnostics(similar_documents[grade.student_id]),
            ),
        )
        if grade.student_id in similar_documents
        else grade
        for grade in grades
    ]


def _build_diagnostics(similar_documents: Sequence[tuple[str, str]]) -> list[SubmissionDiagnostic]:
    """Return a diagnostic for each origin among one student's `similar_documents`."""
    names: dict[str, list[str]] = defaultdict(list)
    for origin, name in similar_documents:
        names[origin].append(name)
    diagnostics = []
    if students := names[DocumentOrigin.CLASS]:
        params = make_truncated_list_params("students", students, _MAX_NAME_COUNT)
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.SIMILAR_TO_CLASSMATE, params))
    if names[DocumentOrigin.SOLUTION]:
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.SIMILAR_TO_SOLUTION))
    if paths := names[DocumentOrigin.EARLIER_TERM]:
        params = make_truncated_list_params("files", paths, _MAX_NAME_COUNT)
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.SIMILAR_TO_PAST_SUBMISSION, params))
    if students := names[_CLASSMATE_VARIANT]:
        params = make_truncated_list_params("students", students, _MAX_NAME_COUNT)
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.MATCHES_CLASSMATE_VARIANT, params))
    if names[_SOLUTION_VARIANT]:
        diagnostics.append(SubmissionDiagnostic(SubmissionCode.MATCHES_SOLUTION_VARIANT))
    diagnostics += [
        SubmissionDiagnostic(SubmissionCode.MATCHES_MISTYPED_VARIANT, {"typed": typed_id})
        for typed_id in names[_MISTYPED_VARIANT]
    ]
    return diagnostics
