"""Write the class report."""

import base64
import hashlib
import os
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from markupsafe import Markup

from autograder import files, similarity
from autograder.course import layout
from autograder.course.assignment import Assignment
from autograder.course.layout import grant_group_access
from autograder.model.diagnostics import SubmissionCode
from autograder.model.grades import StudentGrade, count_missing_dependencies, get_provisional_grade
from autograder.model.source import Question
from autograder.reporting.feedback import typesetting
from autograder.reporting.messages import formatting
from autograder.reporting.pages import templates
from autograder.reporting.report.common_mistakes import CommonMistake, find_common_mistakes
from autograder.reporting.report.score_statistics import (
    MIN_CORRELATION_SAMPLE_SIZE,
    compute_class_statistics,
)
from autograder.reporting.report.similar_pairs import build_pair_views
from autograder.similarity.documents import DocumentOrigin

#: The LMS flagged the submission as late, but no penalty could be computed.
_UNPENALIZED_LATE_CODES = (SubmissionCode.LMS_LATE_NO_DUE_DATE, SubmissionCode.LMS_LATE_NO_TIME)


def write_class_report(assignment: Assignment, grades: Sequence[StudentGrade]) -> Path:
    """Write the report on `assignment`, and return its path.

    `grades` must cover the whole class. A group's submission counts once in the statistics.
    """
    course = assignment.course
    path = course.get_report_path(assignment.name)
    script = Path(__file__).with_name("sort.js").read_text(encoding="utf-8")
    first_page_name = f"{assignment.notebook_names[0]}.html"

    def get_feedback_url(student_id: str) -> str:
        """Return a relative URL, so that the link survives a move of the course directory."""
        page = course.get_feedback_directory(assignment.name, student_id) / first_page_name
        return Path(os.path.relpath(page, path.parent)).as_posix()

    documents = similarity.collect_documents(assignment, grades)
    pairs = similarity.find_similar_pairs(documents)
    fragments_by_name = {
        document.name: document.fragments for document in documents if document.students
    }
    variant_matches = similarity.find_variant_matches(assignment, grades)
    annotated_grades = similarity.add_pair_diagnostics(pairs, variant_matches, grades)
    provisional_grades = {
        grade.student_id: get_provisional_grade(grade) for grade in annotated_grades
    }
    scored_grades = [
        grade for grade in provisional_grades.values() if grade.is_owner and grade.status.is_scored
    ]

    def get_sample_answer(mistake: CommonMistake) -> str:
        """Return the answer of the first student who made `mistake`, or an empty string."""
        fragments = fragments_by_name.get(mistake.students[0], ())
        return next(
            (
                fragment.text
                for fragment in fragments
                if fragment.question_key == mistake.question.key
            ),
            "",
        )

    page = templates.render_template(
        "report/page.html",
        assignment=assignment.name,
        grades=annotated_grades,
        provisional_grades=provisional_grades,
        statistics=compute_class_statistics(scored_grades),
        unit_noun="submission" if any(grade.group for grade in grades) else "student",
        mistakes=find_common_mistakes(scored_grades),
        get_sample_answer=get_sample_answer,
        render_prompt=_render_prompt,
        pair_views=build_pair_views(pairs),
        variant_table=assignment.variants,
        variant_matches=variant_matches,
        document_count=len(documents),
        earlier_term_count=sum(
            document.origin is DocumentOrigin.EARLIER_TERM for document in documents
        ),
        unpenalized_late_grades=[
            grade
            for grade in grades
            if any(diagnostic.code in _UNPENALIZED_LATE_CODES for diagnostic in grade.diagnostics)
        ],
        missing_dependency_messages=[
            formatting.format_missing_dependency(dependency, count)
            for dependency, count in count_missing_dependencies(grades).most_common()
        ],
        min_correlation_sample_size=MIN_CORRELATION_SAMPLE_SIZE,
        get_feedback_url=get_feedback_url,
        generated_at=datetime.now().astimezone(),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    path.parent.mkdir(exist_ok=True)
    with layout.acquire_lock(course, f"{assignment.name}.report"):
        files.replace_file(path, page)
        grant_group_access(course, path.parent)
    return path


def _render_prompt(question: Question) -> Markup:
    return typesetting.render_rich_text(question.prompt, "text/markdown")
