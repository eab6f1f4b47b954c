"""Collect the documents to compare: the submissions, the solution and earlier terms' notebooks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from autograder.course.assignment import Assignment
from autograder.course.layout import Course
from autograder.course.markers import read_region_markers, strip_solution_markers
from autograder.errors import NeedsReviewError
from autograder.logs import log
from autograder.model.digest import compute_digest
from autograder.model.grades import StudentGrade
from autograder.model.source import Question
from autograder.model.types import Files
from autograder.parallel import parallel_map
from autograder.similarity.documents import (
    ComparedDocument,
    DocumentFragment,
    DocumentOrigin,
    FragmentExtractor,
)
from autograder.submission import archive, loading
from autograder.submission.loading import is_submission_filename, load_submission


def collect_documents(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> list[ComparedDocument]:
    """Return the documents to compare for `assignment`. `grades` must cover the whole class."""
    extractor = FragmentExtractor(assignment.source_notebooks, assignment.questions)
    return [
        *_read_submissions(assignment, grades, extractor),
        ComparedDocument(
            DocumentOrigin.SOLUTION,
            "",
            extractor.extract_from_files(_build_solution_files(assignment), {}),
        ),
        *_read_earlier_terms(assignment.course, extractor),
    ]


def _read_submissions(
    assignment: Assignment, grades: Sequence[StudentGrade], extractor: FragmentExtractor
) -> Iterator[ComparedDocument]:
    """Yield a document for each submission that is unchanged since grading, once for each group.

    Blank submissions are skipped, since they would make every feature seem rarer.
    """

    def extract_fragments(grade: StudentGrade) -> tuple[DocumentFragment, ...]:
        submission = load_submission(assignment.course, assignment.name, grade.student_id)
        try:
            files = loading.expand_zip_files(submission.files)
        except NeedsReviewError:  # grading has already reported this
            files = submission.files
        return extractor.extract_from_files(files, get_unknown_failure_signatures(grade))

    current_grades = [grade for grade in grades if grade.revision and grade.is_owner]
    for grade, submission_fragments in zip(
        current_grades, parallel_map(extract_fragments, current_grades), strict=True
    ):
        if submission_fragments:
            student_ids = grade.group.member_ids if grade.group else (grade.student_id,)
            yield ComparedDocument(
                DocumentOrigin.CLASS, grade.student_id, submission_fragments, student_ids
            )


def get_unknown_failure_signatures(grade: StudentGrade) -> dict[Question, str]:
    """Return a digest of each question's incorrect results, unless they match a known mistake."""
    signatures = {}
    for question_grade in grade.question_grades:
        checks = [check for cell_grade in question_grade.cell_grades for check in cell_grade.checks]
        digests = [check.failure_signature for check in checks if check.failure_signature]
        if digests and not any(cell_grade.mistakes for cell_grade in question_grade.cell_grades):
            signatures[question_grade.question] = compute_digest(
                {}, question_grade.question.key, digests
            )
    return signatures


def _build_solution_files(assignment: Assignment) -> Files:
    """Return the solved notebooks and modules, without markers or marking schemes."""
    markers = read_region_markers(assignment.course.config)
    files = {module.path: module.solution_source.encode() for module in assignment.answer_modules}
    for notebook in assignment.source_notebooks:
        answers = {
            name: strip_solution_markers(solution, markers)
            for name, solution in notebook.solutions.items()
        }
        files[notebook.file_name] = notebook.fill_answers(answers)
    return files


def list_earlier_term_files(course: Course) -> dict[str, Path]:
    """Return the notebooks, modules and zips under `c.Autograder.earlier_terms`, by name."""
    current_directories = _list_current_term_directories(course)
    paths = {}
    for configured_path, directory in _resolve_earlier_term_directories(course).items():
        entries = archive.iter_directory_entries(directory) if directory.is_dir() else ()
        for name in sorted(entry.name for entry in entries if not entry.rejection):
            is_compared = is_submission_filename(name) or name.endswith(".py")
            if is_compared and current_directories.isdisjoint((directory / name).parents):
                paths[Path(configured_path, name).as_posix()] = directory / name
    return paths


def _resolve_earlier_term_directories(course: Course) -> dict[str, Path]:
    configured_paths = course.settings.earlier_terms
    return {name: (course.root / Path(name).expanduser()).resolve() for name in configured_paths}


def _list_current_term_directories(course: Course) -> set[Path]:
    """Return the directories to skip if an earlier term's directory contains this course."""
    directories = [
        course.get_source_directory("."),
        course.get_release_directory("."),
        course.get_solution_directory("."),
    ]
    directories += [
        course.get_submitted_directory(".", "."),
        course.get_autograded_directory(".", "."),
    ]
    return {directory.resolve() for directory in directories}


def _read_earlier_terms(course: Course, extractor: FragmentExtractor) -> Iterator[ComparedDocument]:
    """Yield a document for each distinct notebook of earlier terms. Log those that are skipped."""
    for directory in _resolve_earlier_term_directories(course).values():
        if not directory.is_dir():
            log.warning("c.Autograder.earlier_terms names %s, which is not a directory.", directory)
    seen_hashes: set[int] = set()
    for name, path in list_earlier_term_files(course).items():
        for member_name, contents in _read_and_unzip(name, path).items():
            try:
                fragments = extractor.extract_from_file(member_name, contents, {})
            except NeedsReviewError:
                log.warning("%r was not compared: it is not a readable notebook.", member_name)
                continue
            text_hash = hash(tuple(fragment.text for fragment in fragments))
            if fragments and text_hash not in seen_hashes:
                seen_hashes.add(text_hash)
                yield ComparedDocument(DocumentOrigin.EARLIER_TERM, member_name, fragments)


def _read_and_unzip(name: str, path: Path) -> Files:
    """Return the file at `path`, or a zip's members. On failure, log it and return {}."""
    try:
        if path.stat().st_size <= loading.MAX_SUBMISSION_BYTES:
            return loading.expand_zip_files({name: path.read_bytes()})
    except OSError as error:
        log.warning("%s was not compared: %s.", path, error.strerror)
        return {}
    except NeedsReviewError:
        pass
    log.warning("%s was not compared: it is too large. If it is a zip, unpack it.", path)
    return {}
