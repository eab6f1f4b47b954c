"""Detect submissions that share features which are rare in the class.

The results are shown only to staff, and never change a grade. `corpus` collects the documents,
`documents` splits them into fragments and hashes their features, `comparison` finds similar
pairs, and `diagnostics` attaches those to students' grades. `variant_matches` finds wrong answers
that are right for other numbers, and `variant_chance` computes how likely those are.
"""

from autograder.similarity.comparison import find_similar_pairs
from autograder.similarity.corpus import collect_documents
from autograder.similarity.diagnostics import add_pair_diagnostics, add_similarity_diagnostics
from autograder.similarity.variant_matches import find_variant_matches

__all__ = [
    "add_pair_diagnostics",
    "add_similarity_diagnostics",
    "collect_documents",
    "find_similar_pairs",
    "find_variant_matches",
]
