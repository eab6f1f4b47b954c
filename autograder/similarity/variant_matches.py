"""Find wrong answers that are right for a classmate's id, the solution's or a mistyped one."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from autograder.course.assignment import Assignment
from autograder.course.variants import find_variant_name
from autograder.model.diagnostics import DiagnosticCode
from autograder.model.grades import StudentGrade
from autograder.model.result import CellResult, CheckResult
from autograder.model.source import Question
from autograder.model.variants import SOLUTION_INDEX, VariantTable, get_base_id
from autograder.similarity.mistyped_ids import list_mistyped_ids
from autograder.similarity.variant_chance import (
    KeyHitRates,
    MatchRarity,
    WrongEntry,
    compute_any_probability,
)
lazy from autograder.checks import references
lazy from autograder.course.spec import build_grading_spec
lazy from autograder.grading.variant_keys import find_matching_sets

#: A match gets a note if fewer than this many as unlikely are expected in an honest class.
MAX_EXPECTED_FALSE_COUNT = 0.05
#: The note on a mistyped id is in the student's favour, so its limit is for one student.
_MAX_MISTYPED_PROBABILITY = 0.01
#: An id has hundreds of typing errors, so one of them matches in fewer variants by chance.
_MIN_MISTYPED_VARIANT_COUNT = 3


@dataclass(frozen=True, kw_only=True)
class WrongAnswer(WrongEntry):
    """A `WrongEntry` with what the report says about it."""

    question: Question
    #: If the answer is a dict, the keys that lead to the entry.
    key_path: tuple[str, ...]
    literal: str


@dataclass(frozen=True)
class VariantMatch:
    """The wrong answers of one submission that are right for one other selection of sets."""

    #: The student who submitted them, or the members of their group.
    students: tuple[str, ...]
    #: The classmates whose sets match best. Empty for the published solution and a mistyped id.
    source_ids: tuple[str, ...]
    answers: tuple[WrongAnswer, ...]
    #: The probability that a student who worked alone has a match that is at least as good.
    probability: float
    #: Whether that is rare enough to be unexpected anywhere in this class.
    is_significant: bool
    #: The typing error in the student's id whose sets match, if that is the source.
    mistyped_id: str = ""


def find_variant_matches(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> list[VariantMatch]:
    """Return the best matches of each submission in `grades`, the least likely first.

    `grades` must cover the whole class. A submission has at most one match with classmates and one
    with the solution, or else one with a mistyped id. Computing the keys runs the reference, but
    no kernel.
    """
    table = assignment.variants
    if not table:
        return []
    current_grades = [grade for grade in grades if grade.is_owner and grade.variants]
    answers_by_id = _collect_wrong_answers(assignment, current_grades)
    hit_rates = KeyHitRates(list(answers_by_id.values()))
    indices_by_id = _collect_set_indices(table, grades)
    student_indices = {name: range(table.count_sets(name)) for name in table.variants}
    all_indices = {name: table.list_indices(name) for name in table.variants}
    solution = {"": dict.fromkeys(table.variants, SOLUTION_INDEX)}
    matches = []
    for grade in current_grades:
        answers = answers_by_id.get(grade.student_id, ())
        if not any(answer.matching_indices for answer in answers):
            continue
        classmates = dict(indices_by_id)
        del classmates[grade.student_id]
        if mistyped_match := _match_mistyped_id(table, grade, answers, classmates, hit_rates):
            matches.append(mistyped_match)
            continue
        for sources, indices_by_name in (classmates, student_indices), (solution, all_indices):
            if not sources:
                continue
            rarity = MatchRarity(answers, indices_by_name)
            rival_count, source_ids = _find_best_sources(rarity, sources)
            source_indices = sources[source_ids[0]]
            matched = _select_matched(answers, source_indices)
            if not matched or (len(matched) == 1 and matched[0].is_known_mistake):
                continue
            probability = compute_any_probability(
                rarity.compute_probability(rival_count), len(sources)
            ) * hit_rates.estimate_hit_probability(answers, matched)
            equal_ids = [
                source_id
                for source_id in source_ids
                if source_id and _select_matched(answers, sources[source_id]) == matched
            ]
            matches.append(
                VariantMatch(
                    students=grade.group.member_ids if grade.group else (grade.student_id,),
                    source_ids=tuple(equal_ids),
                    answers=matched,
                    probability=probability,
                    # Each submission has two chances: the classmates and the solution.
                    is_significant=2 * len(answers_by_id) * probability < MAX_EXPECTED_FALSE_COUNT,
                )
            )
    return sorted(matches, key=lambda match: match.probability)


def _match_mistyped_id(
    table: VariantTable,
    grade: StudentGrade,
    answers: Sequence[WrongAnswer],
    classmates: Mapping[str, Mapping[str, int]],
    hit_rates: KeyHitRates,
) -> VariantMatch | None:
    """Return the match with a typing error in the graded id, if it beats chance and `classmates`.

    A student who corrects their id and reruns the notebook leaves no other trace of the first id.
    """
    graded_id = grade.variants[0].graded_id
    matched_names = {
        answer.variant_name for answer in answers if answer.matching_indices - {SOLUTION_INDEX}
    }
    if len(matched_names) < _MIN_MISTYPED_VARIANT_COUNT or get_base_id(graded_id) != graded_id:
        return None
    sources = {
        typed_id: table.select_indices(typed_id) for typed_id in list_mistyped_ids(graded_id)
    }
    rarity = MatchRarity(answers, {name: range(table.count_sets(name)) for name in table.variants})
    rival_count, [mistyped_id, *_] = _find_best_sources(rarity, sources)
    if classmates and _find_best_sources(rarity, classmates)[0] <= rival_count:
        return None
    matched = _select_matched(answers, sources[mistyped_id])
    if len(matched) <= sum(SOLUTION_INDEX in answer.matching_indices for answer in answers):
        return None
    probability = compute_any_probability(
        rarity.compute_probability(rival_count), len(sources)
    ) * hit_rates.estimate_hit_probability(answers, matched)
    if probability >= _MAX_MISTYPED_PROBABILITY:
        return None
    students = grade.group.member_ids if grade.group else (grade.student_id,)
    return VariantMatch(
        students, (), matched, probability, is_significant=True, mistyped_id=mistyped_id
    )


def _find_best_sources(
    rarity: MatchRarity, sources: Mapping[str, Mapping[str, int]]
) -> tuple[int, list[str]]:
    """Return the lowest rival count among the sets in `sources`, and the ids that have it."""
    ids_by_count = defaultdict(list)
    for source_id, set_indices in sources.items():
        ids_by_count[rarity.count_rivals(set_indices)].append(source_id)
    return min(ids_by_count.items())


def _select_matched(
    answers: Sequence[WrongAnswer], set_indices: Mapping[str, int]
) -> tuple[WrongAnswer, ...]:
    return tuple(
        answer for answer in answers if set_indices[answer.variant_name] in answer.matching_indices
    )


def _collect_set_indices(
    table: VariantTable, grades: Sequence[StudentGrade]
) -> dict[str, dict[str, int]]:
    """Return the sets of each group and of each other student, with or without a submission."""
    return {
        grade.student_id: table.select_indices(grade.student_id)
        | {
            name: index
            for selection in grade.variants
            for name, index in selection.set_indices.items()
        }
        for grade in grades
        if grade.is_owner
    }


def _collect_wrong_answers(
    assignment: Assignment, grades: Sequence[StudentGrade]
) -> dict[str, list[WrongAnswer]]:
    """Return the wrong values and choices in the questions with variants, by student id."""
    answers_by_id: dict[str, list[WrongAnswer]] = defaultdict(list)
    spec = build_grading_spec(assignment)
    references.clear_package_cache()  # a desk server outlives edits of the reference
    for grade in grades:
        for cell_grade in grade.cell_grades:
            if not any(map(_is_wrong_answer, cell_grade.checks)):
                continue
            test = cell_grade.cell
            cell_result = CellResult(test.name, None, checks=cell_grade.checks)
            answers_by_id[grade.student_id] += _iter_wrong_answers(
                cell_grade.question,
                find_variant_name(test) or "",
                find_matching_sets(spec, test, cell_result),
            )
    return dict(answers_by_id)


def _iter_wrong_answers(
    question: Question, variant_name: str, matches: Sequence[tuple[CheckResult, frozenset[int]]]
) -> Iterator[WrongAnswer]:
    for check, indices in matches:
        if _is_wrong_answer(check):
            codes = {diagnostic.code for diagnostic in check.diagnostics}
            yield WrongAnswer(
                variant_name,
                indices,
                is_known_mistake=DiagnosticCode.KNOWN_MISTAKE in codes,
                question=question,
                key_path=check.diagnostics[0].key_path if check.diagnostics else (),
                literal=check.answer,
            )


def _is_wrong_answer(check: CheckResult) -> bool:
    """Return whether `check` failed on a value or choice that was given for a variant."""
    is_blank = any(diagnostic.code is DiagnosticCode.UNANSWERED for diagnostic in check.diagnostics)
    return bool(check.answer) and not check.passed and not is_blank
