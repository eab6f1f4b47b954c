"""Compute how likely it is by chance that wrong answers are right for somebody else's numbers.

A hash assigns the parameter sets, so an honest student's answers are independent of a classmate's
sets. Given those answers, the distribution of a classmate's match with them is therefore known
exactly, with no model of how students err. It accounts for keys that many sets share, for entries
of one answer that match together, and for the number of answers that could have matched.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class WrongEntry:
    """A wrong value or choice, with the parameter sets for which it would be right."""

    variant_name: str
    matching_indices: frozenset[int]
    #: Whether the author declared it as a mistake for the student's own set.
    is_known_mistake: bool = False


class MatchRarity:
    """Measures how well other parameter sets match one student's wrong `entries`.

    `indices_by_name` lists the equally likely set indices of each variant.
    """

    def __init__(
        self, entries: Sequence[WrongEntry], indices_by_name: Mapping[str, Sequence[int]]
    ) -> None:
        #: For each variant and set: how many sets match every entry that this set matches.
        self._rival_counts: dict[str, dict[int, int]] = {}
        for name in sorted({entry.variant_name for entry in entries}):
            indices = frozenset(indices_by_name[name])
            matches = [entry.matching_indices for entry in entries if entry.variant_name == name]
            self._rival_counts[name] = {
                index: len(indices.intersection(*(match for match in matches if index in match)))
                for index in indices
            }

    def count_rivals(self, set_indices: Mapping[str, int]) -> int:
        """Return how many combinations of sets match all that `set_indices` matches."""
        return math.prod(
            counts.get(set_indices[name], len(counts)) if name in set_indices else len(counts)
            for name, counts in self._rival_counts.items()
        )

    def compute_probability(self, rival_count: int) -> float:
        """Return the probability that random sets have at most `rival_count` rivals."""
        distribution = Counter({1: 1})
        for counts in self._rival_counts.values():
            combined: Counter[int] = Counter()
            for count, set_count in Counter(counts.values()).items():
                for product, combination_count in distribution.items():
                    if product * count <= rival_count:  # a product can only grow
                        combined[product * count] += combination_count * set_count
            distribution = combined
        total_count = math.prod(map(len, self._rival_counts.values()))
        return float(Fraction(distribution.total(), total_count))


def compute_any_probability(probability: float, trial_count: int) -> float:
    """Return the chance that an event of `probability` occurs in any of `trial_count` trials."""
    return 1.0 if probability >= 1 else -math.expm1(trial_count * math.log1p(-probability))


class KeyHitRates:
    """How often a class's unforeseen wrong answers to each variant are right for some set.

    A slip in a small whole number often gives another set's key, and a slip in a measured value
    almost never does. Copied answers raise the rates, which can only understate the evidence.
    """

    def __init__(self, entries_by_student: Sequence[Sequence[WrongEntry]]) -> None:
        self._wrong_counts: Counter[str] = Counter()
        self._hit_counts: Counter[str] = Counter()
        for entries in entries_by_student:
            wrong_names, hit_names = _classify_variants(entries)
            self._wrong_counts.update(wrong_names)
            self._hit_counts.update(hit_names)

    def estimate_hit_probability(
        self, entries: Sequence[WrongEntry], matched_entries: Sequence[WrongEntry]
    ) -> float:
        """Estimate the probability that one of a student's `entries` is the key of any set.

        This is the rate among the other students, by Laplace's rule of succession, for the variant
        of `matched_entries` where it is lowest, times the number of variants that could have hit.
        """
        wrong_names, _ = _classify_variants(entries)
        _, matched_names = _classify_variants(matched_entries)
        # The counts include this student, who supplies the rule's one assumed hit.
        rates = [self._hit_counts[name] / (self._wrong_counts[name] + 1) for name in matched_names]
        return min(1.0, min(rates) * len(wrong_names)) if rates else 1.0


def _classify_variants(entries: Sequence[WrongEntry]) -> tuple[set[str], set[str]]:
    """Return the variants with an unforeseen entry, and those where one is some set's key."""
    unforeseen = [entry for entry in entries if not entry.is_known_mistake]
    return (
        {entry.variant_name for entry in unforeseen},
        {entry.variant_name for entry in unforeseen if entry.matching_indices},
    )
