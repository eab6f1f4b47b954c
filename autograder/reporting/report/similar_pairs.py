"""Prepare similar pairs for the class report, with their evidence side by side."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from autograder.similarity import documents
from autograder.similarity.comparison import SimilarityMatch, SimilarPair
from autograder.similarity.documents import (
    ComparedDocument,
    DocumentFragment,
    DocumentOrigin,
    FeatureKind,
)

#: Bounds the size of the page for a class with many similar pairs.
MAX_PAIRS_WITH_EVIDENCE = 300
_MAX_FRAGMENT_LENGTH = 4000  # characters


@dataclass(frozen=True)
class FragmentComparison:
    """One fragment from each document of a pair, with the matches between them."""

    #: The question's label, or empty for an added cell.
    label: str
    is_code: bool
    matches: tuple[SimilarityMatch, ...]
    #: The two escaped texts, with shared shingles in `<mark>` elements.
    highlighted_texts: tuple[Markup, Markup]


@dataclass(frozen=True)
class PairView:
    """A similar pair as the report shows it."""

    pair: SimilarPair
    #: The strongest first. Empty if the evidence is omitted.
    comparisons: tuple[FragmentComparison, ...]

    @property
    def match_counts(self) -> list[tuple[FeatureKind, int]]:
        """Each kind of feature that matched, with its number of matches."""
        kinds = [match.feature_kind for match in self.pair.matches]
        return [(kind, kinds.count(kind)) for kind in FeatureKind if kind in kinds]


def build_pair_views(pairs: Sequence[SimilarPair]) -> list[PairView]:
    """Return a view of each of `pairs`, with evidence for at most `MAX_PAIRS_WITH_EVIDENCE`.

    A pair of classmates has evidence only if it adds a new student: ten students with the same text
    make 45 pairs, which would all show the same evidence.
    """
    shown_documents: set[ComparedDocument] = set()
    remaining_count = MAX_PAIRS_WITH_EVIDENCE
    views = []
    for pair in pairs:
        is_new = (
            pair.second.origin is not DocumentOrigin.CLASS
            or not {pair.first, pair.second} <= shown_documents
        )
        if is_new and remaining_count:
            remaining_count -= 1
            views.append(PairView(pair, tuple(_build_comparisons(pair))))
        else:
            views.append(PairView(pair, ()))
        if pair.second.origin is DocumentOrigin.CLASS:
            shown_documents |= {pair.first, pair.second}
    return views


def _build_comparisons(pair: SimilarPair) -> Iterator[FragmentComparison]:
    """Yield a comparison for each two fragments that match in `pair`, the strongest first."""
    matches_by_fragments: dict[tuple[DocumentFragment, DocumentFragment], list[SimilarityMatch]] = (
        defaultdict(list)
    )
    for match in pair.matches:
        matches_by_fragments[match.first, match.second].append(match)
    for (first, second), matches in matches_by_fragments.items():
        shingle_hashes = {
            feature
            for match in matches
            if match.feature_kind is FeatureKind.WORDING
            for feature in match.shared_features
        }
        texts = (
            _highlight_shingles(first, shingle_hashes),
            _highlight_shingles(second, shingle_hashes),
        )
        yield FragmentComparison(first.label, first.is_code, tuple(matches), texts)


def _highlight_shingles(fragment: DocumentFragment, shingle_hashes: set[int]) -> Markup:
    """Return the truncated text of `fragment` as HTML, with `shingle_hashes` highlighted."""
    text = (
        fragment.text
        if len(fragment.text) <= _MAX_FRAGMENT_LENGTH
        else f"{fragment.text[:_MAX_FRAGMENT_LENGTH]}…"
    )
    parts, offset = [], 0
    for start, end in documents.find_shingle_spans(text, shingle_hashes, is_code=fragment.is_code):
        parts += [escape(text[offset:start]), Markup("<mark>%s</mark>") % text[start:end]]
        offset = end
    return Markup().join([*parts, escape(text[offset:])])
