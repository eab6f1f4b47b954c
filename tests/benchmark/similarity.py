"""Measure the similarity report: `python -m tests.benchmark.similarity [SIZE...]`.

Without sizes, it counts the copies found in synthetic classes of 300. With sizes, it times classes
of those sizes, whose notebooks are padded to the length of the five assignments.
"""

import random
import resource
import sys
import tempfile
import time
from collections import Counter, defaultdict
from itertools import combinations
from pathlib import Path
from statistics import fmean

from autograder import similarity
from autograder.similarity.documents import FeatureKind
from tests.courses import SampleCourse, make_locked_cell, make_markdown_cell
from tests.similarity import synthetic

#: The rules were developed on seeds below these. Whoever tunes them on these must take new ones.
SEEDS = range(3000, 3020)
PADDING = [
    document
    for number in range(24)
    for document in (
        make_markdown_cell(f"Paragraph {number}. " + "Some words of the lesson. " * 35),
        make_locked_cell(
            f"given-cell-{number}", f"shown_{number} = [\n" + "    np.zeros(3),\n" * 30 + "]"
        ),
    )
]


def load_documents(cells, submissions):
    """Return the documents of `submissions`, and the seconds that it took to read them."""
    with tempfile.TemporaryDirectory() as directory:
        course = SampleCourse.create(Path(directory), cells)
        assignment = course.assignment
        grades = synthetic.write_submissions(course, assignment, submissions)
        start = time.perf_counter()
        return similarity.collect_documents(assignment, grades), time.perf_counter() - start


def find_flagged_pairs(cells, submissions):
    """Return the flagged pairs of names, and the seconds that the whole comparison took."""
    documents, seconds = load_documents(cells, submissions)
    start = time.perf_counter()
    pairs = {
        frozenset({pair.first.name, pair.second.name})
        for pair in similarity.find_similar_pairs(documents)
    }
    return pairs, seconds + time.perf_counter() - start


def measure_accuracy():
    planted, detected, independent = Counter(), Counter(), []
    for seed in SEEDS:
        submissions, copies = synthetic.generate_class(300, seed)
        pairs, _ = find_flagged_pairs(synthetic.CELLS, submissions)
        planted.update(copies.values())
        detected.update(copies[pair] for pair in pairs & copies.keys())
        independent.append(len(pairs - copies.keys()))
    for disguise, count in planted.items():
        print(f"{disguise}: found {detected[disguise]} of {count}")
    print(f"Independent pairs flagged in each class: {independent}")


def measure_independent_similarity():
    """Print how similar two independent answers to one question are."""
    submissions = {f"s{n}": synthetic.generate_submission(random.Random(n)) for n in range(150)}
    documents, _ = load_documents(synthetic.CELLS, submissions)
    pieces = [
        piece
        for document in documents
        if document.student_count
        for piece in document.pieces
        if piece.question_key
    ]
    same_code, shared_phrases = defaultdict(list), []
    for first, second in combinations(pieces, 2):
        if first.question == second.question:
            feature_kind = FeatureKind.STRUCTURE if first.is_code else FeatureKind.WORDING
            one, other = set(first.features[feature_kind]), set(second.features[feature_kind])
            if first.is_code:
                same_code[first.question].append(one == other)
            elif (fewer := min(len(one), len(other))) >= 15:
                shared_phrases.append(len(one & other) / fewer)
    fractions = sorted(map(fmean, same_code.values()))
    print(f"Pairs with the same structure, by function: {fractions[0]:.1%} to {fractions[-1]:.1%}")
    print(f"Phrases that two written answers share: {fmean(shared_phrases):.1%}")


def measure_speed(size):
    submissions, copies = synthetic.generate_class(size, SEEDS[0])
    pairs, seconds = find_flagged_pairs([*PADDING, *synthetic.CELLS], submissions)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    print(
        f"{size} students: {seconds:.1f} s, {peak} MB at most; "
        f"flagged {len(pairs - copies.keys())} independent pairs, and of {len(copies)} planted "
        f"missed {sorted(copies[pair] for pair in copies.keys() - pairs)}"
    )


if __name__ == "__main__":
    for size in sys.argv[1:]:
        measure_speed(int(size))
    if not sys.argv[1:]:
        measure_independent_similarity()
        measure_accuracy()
