"""The digest that ties a manual grade or a comment to the answer that it was given for.

It has the form `WORDS.LAYOUT`. `WORDS` ignores white space, and `LAYOUT` covers the white space
that can change an answer's meaning, and the student's files that the answer names. Records of
earlier releases hold `WORDS` alone, so compare digests with `is_same_answer`, and never change how
either part is computed.
"""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath
from urllib.parse import unquote

from autograder.grading.runner import CellRun
from autograder.model.result import QuestionResult
from autograder.model.source import Question
from autograder.model.types import Files
from autograder.submission.notebook import collapse_whitespace


def compute_answer_digest(
    question: Question, runs: Sequence[CellRun], student_files: Files
) -> str | None:
    """Return the digest of the answer to `question`, or None if it has tests only.

    The answer to a task is everything that the student wrote in the notebook.
    """
    cells = [run.repaired for run in runs]
    if question.answer:
        parts, helpers = [cell for cell in cells if cell.answer_cell is question.answer], []
    elif question.task:
        parts = [cell for cell in cells if cell.answer_cell]
        helpers = [cell for cell in cells if not cell.source_cell]
    else:
        return None
    parts = [part for part in parts if not part.is_blank]
    words = [collapse_whitespace(part.cell.source) + repr(part.cell.attachments) for part in parts]
    words += [collapse_whitespace(helper.cell.source) for helper in helpers]
    layouts = [
        _extract_layout(repaired.cell.source, is_code=repaired.cell.is_code)
        for repaired in (*parts, *helpers)
    ]
    text = unquote("\n".join(repaired.cell.source for repaired in (*parts, *helpers)))
    # An answer in a module names its file, whose other answers must not affect it.
    own_answer = question.answer and question.answer.module_answer
    file_digests = [
        hashlib.sha256(contents).hexdigest()
        for name, contents in sorted(student_files.items())
        if (
            PurePosixPath(name).name in text and not (own_answer and own_answer.module.path == name)
        )
    ]
    return f"{_hash_texts(words)}.{_hash_texts(layouts + file_digests)}"


def is_same_answer(question: Question, stored: QuestionResult, current: QuestionResult) -> bool:
    """Return whether `stored` and `current` are results of the same answer to `question`.

    If `stored.digest` has no layout part, the layouts of the answers' texts are compared instead.
    Format 1 stored no text, and no format stores a task's.
    """
    if stored.digest == current.digest:
        return True
    if stored.digest != current.digest.partition(".")[0]:
        return False
    if not stored.answer:
        return True
    is_code = question.answer is not None and question.answer.is_code
    return _extract_layout(stored.answer, is_code=is_code) == _extract_layout(
        current.answer, is_code=is_code
    )


def _extract_layout(source: str, *, is_code: bool) -> str:
    """Return a text that differs between two sources if their significant white space does.

    Blank lines and trailing white space are never significant. In Markdown only indentation is,
    as in pseudocode or a nested list, so a paragraph can be wrapped differently.
    """
    lines = [line.rstrip() for line in source.splitlines() if line.strip()]
    if is_code:
        return "".join(f"{line}\n" for line in lines)
    indents, word_index = [], 0
    for line in lines:
        if indent := line.removesuffix(line.lstrip()):
            indents.append(f"{word_index}:{indent}\n")
        word_index += len(line.split())
    return "".join(indents)


def _hash_texts(texts: Iterable[str]) -> str:
    return hashlib.sha256("".join(texts).encode(errors="replace")).hexdigest()[:16]
