"""Find the pairs of documents that share more rare features than chance explains.

Evidence is measured in bits. A feature that two of 256 documents share is worth 8 bits, since a
given classmate had one chance in 2⁸ of having it. A feature in a quarter of the class is worth 2
bits, and one in over half of it is ignored. A pair is reported when its bits outweigh the number of
pairs compared.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from autograder.model.types import CellKey
from autograder.similarity.documents import (
    ComparedDocument,
    DocumentFragment,
    DocumentOrigin,
    FeatureKind,
)

#: A feature in more documents than this is ignored in any class. This also bounds the run time.
MAX_DOCUMENT_FREQUENCY = 50
#: Subtracted from each match, since it could have occurred in any of several answers.
_MATCH_PENALTY_BITS = 2
#: A text with this many shingles, and this fraction of them from the solution, is a copy of it.
_MIN_COPIED_SHINGLE_COUNT, _MIN_COPIED_FRACTION = 25, 0.8
#: See `_ScoringRule.min_class_size`.
_MIN_ASSUMED_CLASS_SIZE = 30
#: The bits that a pair needs beyond the correction for the number of pairs.
_THRESHOLD_MARGIN_BITS = 3
#: The lower bound of the threshold, for small classes.
_MIN_THRESHOLD_BITS = 15


@dataclass(frozen=True)
class _ScoringRule:
    """How the shared features of one kind are scored as a match between two fragments."""

    #: The minimum ratio of the shared bits to the smaller of the two fragments' bits.
    min_shared_fraction: float = 0
    #: The number of features that must be shared.
    min_shared_count: int = 1
    #: A multiplier on the match's bits.
    weight: float = 1
    #: Adjacent shingles or statements are correlated, so n of them count as n to this power.
    count_exponent: float = 0
    #: A smaller class is treated as this size, for features that are rare in any class.
    min_class_size: int = 0


_SCORING_RULES = {
    FeatureKind.WORDING: _ScoringRule(
        min_shared_fraction=0.15,
        min_shared_count=6,
        weight=0.37,
        count_exponent=0.5,
        min_class_size=_MIN_ASSUMED_CLASS_SIZE,
    ),
    FeatureKind.SENTENCES: _ScoringRule(min_shared_fraction=0.6, count_exponent=0.25),
    FeatureKind.STRUCTURE: _ScoringRule(min_shared_fraction=0.6, count_exponent=0.25),
    FeatureKind.FAILURE_SIGNATURE: _ScoringRule(),
    FeatureKind.CELL_ID: _ScoringRule(weight=4, min_class_size=_MIN_ASSUMED_CLASS_SIZE),
}
#: Identical code gives identical results, and identical sentences have identical shingles.
_CORRELATED_KINDS = {
    FeatureKind.FAILURE_SIGNATURE: FeatureKind.STRUCTURE,
    FeatureKind.SENTENCES: FeatureKind.WORDING,
}


@dataclass(frozen=True, slots=True)
class SimilarityMatch:
    """The rare features of one kind that two fragments share, and their evidence in bits."""

    feature_kind: FeatureKind
    first: DocumentFragment
    second: DocumentFragment
    shared_features: frozenset[int] = field(repr=False)
    #: The number of documents with the rarest shared feature, including these two.
    document_frequency: int
    bits: float


@dataclass(frozen=True)
class SimilarPair:
    """Two documents whose matches, worth `bits` in total, reach the reporting threshold."""

    #: Always a submission of the current class.
    first: ComparedDocument
    second: ComparedDocument
    #: Sorted by decreasing bits.
    matches: tuple[SimilarityMatch, ...]
    bits: float


def find_similar_pairs(documents: Sequence[ComparedDocument]) -> list[SimilarPair]:
    """Return the similar pairs in `documents`, by decreasing bits.

    Every pair includes at least one submission of the current class.
    """
    documents = sorted(documents, key=lambda document: document.origin is not DocumentOrigin.CLASS)
    threshold_bits = max(
        2 * math.log2(len(documents) or 1) + _THRESHOLD_MARGIN_BITS, _MIN_THRESHOLD_BITS
    )
    solution_copies = _find_solution_copies(documents)
    feature_indexes = [_FeatureIndex(kind, documents, solution_copies) for kind in FeatureKind]
    pairs = []
    for document_index, document in enumerate(documents):
        if document.origin is not DocumentOrigin.CLASS:
            break
        matches: dict[int, list[SimilarityMatch]] = defaultdict(list)
        for feature_index in feature_indexes:
            for other_index, match in feature_index.find_matches(document_index):
                matches[other_index].append(match)
        for other_index, pair_matches in sorted(matches.items()):
            strongest_matches = _select_strongest_matches(pair_matches)
            bits = _sum_match_bits(strongest_matches)
            if bits >= threshold_bits:
                pairs.append(SimilarPair(document, documents[other_index], strongest_matches, bits))
    return sorted(pairs, key=lambda pair: -round(pair.bits, 6))


def _find_solution_copies(documents: Sequence[ComparedDocument]) -> set[ComparedDocument]:
    """Return the `documents` that have a fragment copied, or nearly copied, from the solution."""
    solutions = [document for document in documents if document.origin is DocumentOrigin.SOLUTION]
    fragments = [fragment for document in solutions for fragment in document.fragments]
    solution_shingles = {
        shingle for fragment in fragments for shingle in fragment.features[FeatureKind.WORDING]
    }

    def is_copied(fragment: DocumentFragment) -> bool:
        shingles = fragment.features[FeatureKind.WORDING]
        copied_count = len(solution_shingles.intersection(shingles))
        is_long_enough = len(shingles) >= _MIN_COPIED_SHINGLE_COUNT
        return is_long_enough and copied_count >= _MIN_COPIED_FRACTION * len(shingles)

    return {
        document
        for document in documents
        if document not in solutions and any(map(is_copied, document.fragments))
    }


def _select_strongest_matches(matches: Sequence[SimilarityMatch]) -> tuple[SimilarityMatch, ...]:
    """Return the strongest of `matches` for each first fragment and feature kind."""
    best: dict[tuple[DocumentFragment, FeatureKind], SimilarityMatch] = {}
    for match in sorted(matches, key=lambda match: -match.bits):
        best.setdefault((match.first, match.feature_kind), match)
    return tuple(best.values())


def _sum_match_bits(matches: Sequence[SimilarityMatch]) -> float:
    """Sum the bits of `matches`. Of a fragment's correlated matches, only the best counts."""
    bits: dict[tuple[DocumentFragment, FeatureKind], float] = {}
    for match in matches:
        key = match.first, _CORRELATED_KINDS.get(match.feature_kind, match.feature_kind)
        bits[key] = max(match.bits, bits.get(key, 0))
    return sum(bits.values())


@dataclass(frozen=True, eq=False, slots=True)
class _IndexEntry:
    """A fragment in a `_FeatureIndex`."""

    document_index: int
    fragment: DocumentFragment
    #: The fragment's rare features that also occur in another document.
    rare_features: frozenset[int]
    #: The total for all its rare features, including unique ones.
    bits: float


class _FeatureIndex:
    """An inverted index from each rare feature of one kind to the fragments that have it."""

    def __init__(
        self,
        kind: FeatureKind,
        documents: Sequence[ComparedDocument],
        solution_copies: Collection[ComparedDocument],
    ) -> None:
        self._kind, self._rule = kind, _SCORING_RULES[kind]
        features = [_deduplicate_features(document, kind) for document in documents]
        self._solution_indexes = {
            index
            for index, document in enumerate(documents)
            if document.origin is DocumentOrigin.SOLUTION
        }
        self._solution_features = {
            feature
            for index in self._solution_indexes
            for feature in chain(*features[index].values())
        }
        self._document_frequencies = Counter(
            feature
            for document_features in features
            for fragment_features in document_features.values()
            for feature in fragment_features
        )
        #: The evidence of each feature. Common features are omitted.
        self._feature_bits = self._compute_feature_bits(documents, features, solution_copies)
        self._entries = [
            [
                self._build_entry(document_index, fragment, fragment_features)
                for fragment, fragment_features in document_features.items()
            ]
            for document_index, document_features in enumerate(features)
        ]
        self._entries_by_feature: dict[int, list[_IndexEntry]] = defaultdict(list)
        for entry in chain(*self._entries):
            for feature in self._get_indexed_features(entry):
                self._entries_by_feature[feature].append(entry)

    def _get_indexed_features(self, entry: _IndexEntry) -> frozenset[int]:
        """Return the features under which `entry` is indexed.

        A feature of the solution is no evidence between two students, so it matches only the
        solution.
        """
        return (
            entry.rare_features
            if entry.document_index in self._solution_indexes
            else entry.rare_features - self._solution_features
        )

    def _compute_feature_bits(
        self,
        documents: Sequence[ComparedDocument],
        features: Sequence[Mapping[DocumentFragment, Sequence[int]]],
        solution_copies: Collection[ComparedDocument],
    ) -> dict[int, float]:
        """Return the bits of each rare feature, among the documents that answered its question.

        The obvious answer to a question that few attempted is therefore not rare. `solution_copies`
        are not counted, so the solution stays rare even if half the class submits it.
        """
        answer_counts: Counter[CellKey | None] = Counter()
        frequencies = self._document_frequencies.copy()
        for document, document_features in zip(documents, features, strict=True):
            if document in solution_copies:
                frequencies.subtract(
                    self._solution_features.intersection(chain(*document_features.values()))
                )
            else:  # None stands for added cells, which any document may have
                answer_counts.update(
                    {None} | {fragment.question_key for fragment in document.fragments}
                )
        bits: dict[int, float] = {}
        for fragment, fragment_features in chain.from_iterable(
            document_features.items() for document_features in features
        ):
            class_size = max(answer_counts[fragment.question_key], self._rule.min_class_size, 2)
            for feature in fragment_features:
                if feature not in bits and frequencies[feature] <= min(
                    MAX_DOCUMENT_FREQUENCY, class_size / 2 + 1
                ):
                    bits[feature] = math.log2(class_size / max(frequencies[feature] - 1, 1))
        return bits

    def _build_entry(
        self, document_index: int, fragment: DocumentFragment, features: Sequence[int]
    ) -> _IndexEntry:
        rare_features = [feature for feature in features if feature in self._feature_bits]
        shared_features = frozenset(
            feature for feature in rare_features if self._document_frequencies[feature] > 1
        )
        return _IndexEntry(document_index, fragment, shared_features, self._sum_bits(rare_features))

    def _sum_bits(self, features: Iterable[int]) -> float:
        return math.fsum(map(self._feature_bits.__getitem__, features))

    def find_matches(self, document_index: int) -> Iterator[tuple[int, SimilarityMatch]]:
        """Yield each match between `document_index` and a later document, with that one's index."""
        for entry in self._entries[document_index]:
            shared_counts = Counter(
                chain.from_iterable(
                    self._entries_by_feature[feature] for feature in entry.rare_features
                )
            )
            for other, count in shared_counts.items():
                if count < self._rule.min_shared_count or other.document_index <= document_index:
                    continue
                if match := self._score_match(entry, other):
                    yield other.document_index, match

    def _score_match(self, entry: _IndexEntry, other: _IndexEntry) -> SimilarityMatch | None:
        """Return the match between `entry` and `other`, or None if their evidence is too weak."""
        rule = self._rule
        shared_features = entry.rare_features & self._get_indexed_features(other)
        shared_bits = self._sum_bits(shared_features)
        if shared_bits < rule.min_shared_fraction * min(entry.bits, other.bits):
            return None
        rarest_feature = max(shared_features, key=self._feature_bits.__getitem__)
        max_bits = self._feature_bits[rarest_feature]
        bits = (
            rule.weight * max_bits * math.pow(shared_bits / max_bits, rule.count_exponent)
            - _MATCH_PENALTY_BITS
        )
        if bits <= 0:
            return None
        return SimilarityMatch(
            self._kind,
            entry.fragment,
            other.fragment,
            shared_features,
            self._document_frequencies[rarest_feature],
            bits,
        )


def _deduplicate_features(
    document: ComparedDocument, kind: FeatureKind
) -> Mapping[DocumentFragment, Sequence[int]]:
    """Return each fragment's features of `kind`, without those of earlier fragments."""
    seen: set[int] = set()
    features_by_fragment = {}
    for fragment in document.fragments:
        if new_features := [
            feature for feature in fragment.features.get(kind, ()) if feature not in seen
        ]:
            features_by_fragment[fragment] = new_features
            seen.update(new_features)
    return features_by_fragment
