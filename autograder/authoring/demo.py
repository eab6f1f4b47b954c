"""Generate a synthetic class from the course's known correct and incorrect answers."""

import json
import random
import re
from collections.abc import Iterator, Sequence

from autograder.authoring.audit.candidates import (
    CandidateAnswer,
    CandidateKind,
    generate_candidates,
    list_auditable_questions,
)
from autograder.course.assignment import Assignment
from autograder.course.markers import read_region_markers, strip_solution_markers
from autograder.course.spec import build_grading_spec
from autograder.course.variants import find_question_variants
from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.model.types import Files
from autograder.model.worked_answers import list_worked_answers

#: For each synthetic student, the probability of a known mistake in each question.
MISTAKE_RATES = (0, 0, 0, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7)
NON_ANSWERS = ("I ran out of time for this one.", "The results above show it.")
FILLER_SENTENCES = (
    "I am not sure about the rest.",
    "The rest is probably down to randomness in the data.",
    "With more data I think the effect would go away.",
)
_SENTENCE_BOUNDARY = re.compile(r"(?<=[a-z)$][.?])(\s+)(?=[A-Z])")


class SubmissionSampler:
    """Draws submissions for an assignment from the candidate answers of its audit."""

    def __init__(self, assignment: Assignment) -> None:
        self.spec = build_grading_spec(assignment)
        self._markers = read_region_markers(assignment.course.config)
        self._questions = {
            answer: question for question, answer in list_auditable_questions(self.spec)
        }
        #: By answer cell, and by the index of each parameter set that its question depends on.
        self._candidates: dict[tuple[SourceCell, tuple[int, ...]], list[CandidateAnswer]] = {}

    def sample_answers(
        self, notebook: SourceNotebook, student_id: str, rng: random.Random, mistake_rate: float
    ) -> dict[str, str]:
        """Return the answers by grade id, each incorrect with probability `mistake_rate`.

        They are worked on the numbers of `student_id`, which is typed in the id cell.
        """
        solutions = list_worked_answers(notebook, self.spec.variants, student_id)
        return {
            cell.name: self._sample_answer(
                cell,
                solutions[cell.name],
                self.list_candidates(notebook, cell, student_id),
                rng,
                mistake_rate,
            )
            for cell in notebook.cells
            if cell.is_answer
        }

    def sample_class(self) -> Iterator[tuple[str, Files]]:
        """Yield student ids and files: one for each of `MISTAKE_RATES`, then three edge cases.

        Those are a renamed notebook without metadata, a blank notebook and a truncated file. The
        assignment must have exactly one notebook.
        """
        [notebook] = self.spec.source_notebooks
        rng, file_name = random.Random(notebook.name), notebook.file_name
        student_ids = [f"student-{number:02}" for number in range(1, len(MISTAKE_RATES) + 4)]
        notebook_files = [
            notebook.fill_answers(self.sample_answers(notebook, student_id, rng, rate))
            for student_id, rate in zip(student_ids, (*MISTAKE_RATES, 0.1), strict=False)
        ]
        stripped_notebook = json.loads(notebook_files.pop())
        stripped_notebook["cells"] = [
            cell | {"metadata": {}} for cell in stripped_notebook["cells"]
        ]
        submissions = [{file_name: contents} for contents in notebook_files]
        submissions.append({f"{notebook.name} (1).ipynb": json.dumps(stripped_notebook).encode()})
        submissions.append({file_name: notebook.fill_answers({})})
        submissions.append({file_name: notebook.fill_answers({})[:2000]})
        yield from zip(student_ids, submissions, strict=True)

    def list_candidates(
        self, notebook: SourceNotebook, cell: SourceCell, student_id: str
    ) -> list[CandidateAnswer]:
        """Return the audit's candidates for `cell`, on the numbers of `student_id`."""
        question = self._questions.get(cell)
        if question is None:
            return []
        names = find_question_variants(notebook, question)
        key = cell, tuple(self.spec.variants.select_index(name, student_id) for name in names)
        if key not in self._candidates:
            self._candidates[key] = list(generate_candidates(self.spec, question, cell, student_id))
        return self._candidates[key]

    def _sample_answer(
        self,
        cell: SourceCell,
        solution: str,
        candidates: Sequence[CandidateAnswer],
        rng: random.Random,
        mistake_rate: float,
    ) -> str:
        """Return one of `candidates` for `cell`, incorrect with probability `mistake_rate`."""
        if cell.role is CellRole.WRITTEN and not cell.is_code:
            return _sample_written_answer(
                strip_solution_markers(solution, self._markers), rng, mistake_rate
            )
        kind = CandidateKind.MISTAKE if rng.random() < mistake_rate else CandidateKind.CORRECT
        known_sources = [candidate.source for candidate in candidates if candidate.kind is kind]
        sources = known_sources or [solution]
        # In a real class, a few mistakes are much more frequent than the others.
        weights = [
            1 / rank**2 if kind is CandidateKind.MISTAKE else 1
            for rank in range(1, len(sources) + 1)
        ]
        [source] = rng.choices(sources, weights)
        return strip_solution_markers(source, self._markers)


def _sample_written_answer(solution: str, rng: random.Random, mistake_rate: float) -> str:
    """Return a random subset of the sentences of `solution`, which meets part of the rubric."""
    if rng.random() < mistake_rate**2:
        return rng.choice(NON_ANSWERS)
    parts = _SENTENCE_BOUNDARY.split(solution)
    # Each sentence keeps its trailing whitespace, which preserves the paragraphs.
    sentences = [
        text + separator for text, separator in zip(parts[::2], [*parts[1::2], ""], strict=True)
    ]
    keep_probability = 0.9 - 0.8 * mistake_rate
    kept_sentences = [sentence for sentence in sentences if rng.random() < keep_probability]
    text = "".join(kept_sentences or sentences[:1]).strip()
    return f"{text}\n\n{rng.choice(FILLER_SENTENCES)}" if rng.random() < mistake_rate else text
