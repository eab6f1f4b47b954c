"""Split a notebook into the fragments that its author wrote, and extract their hashed features.

The features are word shingles, sentences and normalized syntax trees.
"""

import ast
import builtins
import contextlib
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from functools import lru_cache

from autograder.analysis import parsing
from autograder.errors import NeedsReviewError
from autograder.model.source import Question, SourceNotebook
from autograder.model.types import CellKey, Files
from autograder.model.worked_answers import find_answer_bindings
from autograder.submission.discovery import find_source_notebook, is_notebook_candidate
from autograder.submission.matching import match_cells
from autograder.submission.module_discovery import discover_modules
from autograder.submission.notebook import (
    StudentCell,
    StudentNotebook,
    matches_release,
    parse_notebook,
)

#: The fields of a statement that hold other statements.
_BLOCK_FIELDS = ("body", "orelse", "finalbody", "handlers", "cases")
_IGNORED_FIELDS = (*_BLOCK_FIELDS, "ctx", "kind", "type_comment", "annotation", "name")
_COMMUTATIVE_OPERATORS = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr)
#: The start and end offsets of a substring.
TextSpan = tuple[int, int]
SHINGLE_WORD_COUNT = 3
_MIN_SENTENCE_WORD_COUNT = 8
_HAN_AND_KANA = r"\u3040-\u30ff\u3400-\u9fff"  # no spaces, so each character is a word
#: Formulas, embedded images and URLs are the same whoever writes them.
_NOT_PROSE = r"\$\$[^$]{1,2000}\$\$|\$[^$\n]{1,300}\$|\\[a-zA-Z]+|(?:https?|data|attachment):\S+"
_WORD = re.compile(rf"{_NOT_PROSE}|([{_HAN_AND_KANA}]|[^\W\d_{_HAN_AND_KANA}]{{2,}})")
#: Jupyter, Colab and VS Code draw a new cell's id at random. Some tools number the cells instead.
_RANDOM_ID = re.compile(r"(?!cell[-_]?\d+$)[\w-]{8,}")
_SENTENCE_END = re.compile(r"[.!?]\s|[。！？]|\n\n")
_COMMENT_OR_DOCSTRING = re.compile(r"#.*|\"\"\"[\s\S]*?\"\"\"|'''[\s\S]*?'''")


class FeatureKind(StrEnum):
    """The ways in which two fragments can be similar."""

    WORDING = auto()
    SENTENCES = auto()
    STRUCTURE = auto()
    FAILURE_SIGNATURE = auto()  #: the same incorrect results
    CELL_ID = auto()


class DocumentOrigin(StrEnum):
    """Where a document comes from. The values are stored in the similarity cache."""

    CLASS = auto()
    SOLUTION = auto()
    EARLIER_TERM = auto()


@dataclass(frozen=True, eq=False, slots=True)
class DocumentFragment:
    """An answer, or a cell that the student added."""

    #: The key and label of the fragment's question: None and empty for an added cell.
    question_key: CellKey | None
    label: str
    text: str
    is_code: bool
    #: The fragment's feature hashes by kind, except those that occur in the release.
    features: Mapping[FeatureKind, tuple[int, ...]] = field(repr=False)


@dataclass(frozen=True, eq=False, slots=True)
class ComparedDocument:
    """One submission, the solution, or a notebook of an earlier term."""

    origin: DocumentOrigin
    #: A student's id, or the path of an earlier term's file.
    name: str
    fragments: tuple[DocumentFragment, ...] = field(repr=False)
    #: The student who submitted it, or the members of their group.
    students: tuple[str, ...] = ()


@lru_cache(maxsize=1024)
def hash_statements(source: str, known_functions: frozenset[str]) -> tuple[int, ...]:
    """Return a hash of each statement's structure, or nothing if `source` does not parse.

    Variable names, layout and the order of commutative operands are ignored, so `total = a + 2 * b`
    and `s = y * 2 + x` have the same hash. Constants, attributes and calls to `known_functions` are
    significant.
    """
    try:
        return tuple(
            _hash_block(
                parsing.parse_python_statements(source), _StructureHasher(known_functions, {})
            )
        )
    except RecursionError:
        return ()


def _hash_block(block: Collection[ast.AST], hasher: _StructureHasher) -> Iterator[int]:
    """Yield a hash for each statement. A compound statement's hash excludes its body."""
    for statement in block:
        if isinstance(statement, parsing.FUNCTION_NODES):
            parameters = {
                parameter.arg: index for index, parameter in enumerate(statement.args.args)
            }
            yield from _hash_block(
                statement.body, _StructureHasher(hasher.known_functions, parameters)
            )
        elif not _is_trivial_statement(statement):
            yield hasher.hash_node(statement)
            for field_name in _BLOCK_FIELDS:
                yield from _hash_block(getattr(statement, field_name, ()), hasher)


def _is_trivial_statement(statement: ast.AST) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, ast.Pass | ast.Import | ast.ImportFrom)


class _StructureHasher:
    """Hashes the syntax nodes in one function body, or at the top level."""

    def __init__(self, known_functions: frozenset[str], parameters: Mapping[str, int]) -> None:
        self.known_functions = known_functions
        #: The index of each parameter. Parameters are identified by index, and not by name.
        self.parameters = parameters

    def hash_node(self, node: object) -> int:
        """Return the structural hash of `node`: a syntax node, a list or a field's value."""
        match node:
            case ast.Name(name) | ast.arg(name):
                return hash(("variable", self.parameters.get(name)))
            case ast.Constant(value):
                return hash(("constant", value))
            case ast.Call(function, arguments, keywords):
                keyword_hashes = sorted(map(self.hash_node, keywords))
                return hash(
                    (
                        "call",
                        self._hash_callee(function),
                        self.hash_node(arguments),
                        *keyword_hashes,
                    )
                )
            case ast.BinOp(left, operator, right) if isinstance(operator, _COMMUTATIVE_OPERATORS):
                return hash(
                    (type(operator), *sorted([self.hash_node(left), self.hash_node(right)]))
                )
            case ast.Dict(keys, values):
                entries = zip(map(self.hash_node, keys), map(self.hash_node, values), strict=True)
                return hash(("dict", *sorted(entries)))
            case ast.IfExp() | ast.Lambda():  # their `body` is an expression, not a block
                return hash((type(node), *map(self.hash_node, ast.iter_child_nodes(node))))
            case ast.AST():
                fields = [
                    getattr(node, name) for name in node._fields if name not in _IGNORED_FIELDS
                ]
                return hash((type(node), *map(self.hash_node, fields)))
            case list():
                return hash(tuple(map(self.hash_node, node)))
        return hash(node)

    def _hash_callee(self, function: ast.expr) -> int:
        if isinstance(function, ast.Name) and function.id in self.known_functions:
            return hash(function.id)
        return self.hash_node(function)


def hash_shingles(text: str, *, is_code: bool) -> list[int]:
    """Return a hash of each run of `SHINGLE_WORD_COUNT` words in `text`, in order.

    Case and punctuation are ignored. With `is_code`, only comments and docstrings are read.
    """
    words = [word[1].casefold() for word in _iter_words(text, is_code)]
    shifted = [words[start:] for start in range(SHINGLE_WORD_COUNT)]
    return [hash(shingle) for shingle in zip(*shifted, strict=False)]


def hash_sentences(prose: str) -> list[int]:
    """Return a hash of each sentence in `prose` that is long enough to be distinctive.

    Among thousands of answers every shingle may be common, while a whole sentence is still rare.
    """
    sentences = [
        tuple(word[1].casefold() for word in _iter_words(sentence, is_code=False))
        for sentence in _SENTENCE_END.split(prose)
    ]
    return [hash(words) for words in sentences if len(words) >= _MIN_SENTENCE_WORD_COUNT]


def find_shingle_spans(
    text: str, shingle_hashes: Collection[int], *, is_code: bool
) -> list[TextSpan]:
    """Return the spans of `text` that `shingle_hashes` cover, in order.

    Adjacent spans are merged, but never across the code between two comments.
    """
    word_indexes = {
        start_index + offset
        for start_index, shingle in enumerate(hash_shingles(text, is_code=is_code))
        if shingle in shingle_hashes
        for offset in range(SHINGLE_WORD_COUNT)
    }
    words = list(_iter_words(text, is_code))
    spans: list[TextSpan] = []
    for index in sorted(word_indexes):
        start, end = words[index].span()
        # A match's `pos` is where its search began, which is the start of its comment.
        if index - 1 in word_indexes and words[index - 1].pos == words[index].pos:
            start, _ = spans.pop()
        spans.append((start, end))
    return spans


def _iter_words(text: str, is_code: bool) -> Iterator[re.Match[str]]:
    """Yield a match for each word of `text`, or of its comments and docstrings if `is_code`."""
    prose_spans = [(0, len(text))]
    if is_code:
        prose_spans = [comment.span() for comment in _COMMENT_OR_DOCSTRING.finditer(text)]
    for start, end in prose_spans:
        yield from (match for match in _WORD.finditer(text, start, end) if match[1])


class FragmentExtractor:
    """Extracts fragments from an assignment's notebooks, omitting the features of its release."""

    def __init__(self, notebooks: Sequence[SourceNotebook], questions: Sequence[Question]) -> None:
        self._notebooks = notebooks
        self._question_by_answer = {question.answer: question for question in questions}
        cells = [cell for notebook in notebooks for cell in notebook.cells]
        self._modules = notebooks[0].modules if notebooks else ()
        sources = [cell.released_source for cell in cells if cell.is_code]
        sources += [module.released_source for module in self._modules]
        functions = {
            name
            for source in sources
            for statement in parsing.parse_python_statements(source)
            if isinstance(statement, parsing.DEFINITION_NODES)
            for name in parsing.find_bound_names(statement)
        }
        self._known_functions = frozenset(functions | set(dir(builtins)))
        self._released_features = {hash(cell.cell.get("id")) for cell in cells}
        for cell in cells:
            self._released_features.update(
                hash_shingles(cell.released_source, is_code=cell.is_code)
            )
            self._released_features.update(hash_sentences(cell.released_source))
        for source in sources:
            self._released_features.update(hash_statements(source, self._known_functions))

    def extract_from_files(
        self, files: Files, failure_signatures: Mapping[Question, str]
    ) -> tuple[DocumentFragment, ...]:
        """Return the fragments of each readable copy of the assignment in `files`.

        `failure_signatures` has a digest for each question whose failure matches no known mistake.
        """
        fragments: list[DocumentFragment] = []
        for path, contents in sorted(files.items()):
            with contextlib.suppress(NeedsReviewError):  # already reported by grading
                fragments += self.extract_from_file(path, contents, failure_signatures)
        return tuple(fragments)

    def extract_from_file(
        self, path: str, contents: bytes, failure_signatures: Mapping[Question, str]
    ) -> tuple[DocumentFragment, ...]:
        """Return the fragments of one file, if it is a notebook or a module of the assignment.

        Raise `NeedsReviewError` if it is an unreadable notebook.
        """
        if not is_notebook_candidate(path, contents):
            return tuple(self._extract_from_module(path, contents, failure_signatures))
        notebook = parse_notebook(contents)
        source_notebook = find_source_notebook(self._notebooks, path, notebook)
        return (
            tuple(self._extract_from_notebook(source_notebook, notebook, failure_signatures))
            if source_notebook
            else ()
        )

    def _extract_from_module(
        self, path: str, contents: bytes, failure_signatures: Mapping[Question, str]
    ) -> Iterator[DocumentFragment]:
        """Yield each answer in the file `path`, if that is a copy of an answer module."""
        copies = discover_modules(self._modules, {path: contents})
        for notebook in self._notebooks if any(copy.path for copy in copies.values()) else ():
            for cell in notebook.cells:
                answer = cell.module_answer
                if answer and (text := copies[answer.module].repaired.extract_answer(answer.name)):
                    question = self._question_by_answer[cell]
                    signature = failure_signatures.get(question)
                    features = {
                        FeatureKind.FAILURE_SIGNATURE: [hash(signature)] if signature else []
                    }
                    yield self._build_fragment(
                        notebook, question, [StudentCell("code", text)], features
                    )

    def _extract_from_notebook(
        self,
        source_notebook: SourceNotebook,
        notebook: StudentNotebook,
        failure_signatures: Mapping[Question, str],
    ) -> Iterator[DocumentFragment]:
        """Yield added cells and answers. A changed provided cell may be from an earlier release."""
        answers: dict[Question, list[StudentCell]] = defaultdict(list)
        for cell, source_index in zip(
            notebook.cells, match_cells(source_notebook, notebook.cells), strict=True
        ):
            if cell.is_unmodified:
                continue
            if source_index is None:
                ids = [hash(cell.id)] if _RANDOM_ID.fullmatch(cell.id) else []
                yield self._build_fragment(
                    source_notebook, None, [cell], {FeatureKind.CELL_ID: ids}
                )
                continue
            source_cell = source_notebook.cells[source_index]
            if source_cell in self._question_by_answer and not matches_release(cell, source_cell):
                answers[self._question_by_answer[source_cell]].append(cell)
        for question, cells in answers.items():
            signatures = (
                [hash(failure_signatures[question])] if question in failure_signatures else []
            )
            yield self._build_fragment(
                source_notebook, question, cells, {FeatureKind.FAILURE_SIGNATURE: signatures}
            )

    def _build_fragment(
        self,
        source_notebook: SourceNotebook,
        question: Question | None,
        cells: Sequence[StudentCell],
        extra_features: Mapping[FeatureKind, Iterable[int]],
    ) -> DocumentFragment:
        """Join `cells` into one fragment, with the features of its text and `extra_features`."""
        text = "\n".join(cell.source for cell in cells)[: parsing.MAX_SOURCE_LENGTH]
        is_code = cells[0].is_code
        features_by_kind = {
            FeatureKind.WORDING: self._remove_released(hash_shingles(text, is_code=is_code))
        }
        features_by_kind |= {
            kind: self._remove_released(hashes) for kind, hashes in extra_features.items()
        }
        if not is_code:
            features_by_kind[FeatureKind.SENTENCES] = _add_combined_feature(
                self._remove_released(hash_sentences(text))
            )
        elif source_notebook.is_python and not _has_variant_answer(source_notebook, question):
            features_by_kind[FeatureKind.STRUCTURE] = _add_combined_feature(
                self._remove_released(hash_statements(text, self._known_functions))
            )
        key, label = (question.key, question.label) if question else (None, "")
        return DocumentFragment(key, label, text, is_code, features_by_kind)

    def _remove_released(self, features: Iterable[int]) -> tuple[int, ...]:
        return tuple(set(features) - self._released_features)


def _has_variant_answer(notebook: SourceNotebook, question: Question | None) -> bool:
    """Return whether the answer to `question` depends on parameters.

    Its right value is then rare in the class, yet shared by everyone who has the same set.
    """
    return question is not None and question.answer in find_answer_bindings(notebook)


def _add_combined_feature(features: tuple[int, ...]) -> tuple[int, ...]:
    """Append a hash of the set of `features`, since a combination of common ones can be rare."""
    return (*features, hash(frozenset(features))) if len(features) > 1 else features
