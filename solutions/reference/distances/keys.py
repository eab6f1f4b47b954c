"""Parameter generators and keys for the numbers and choices of ps1-distances."""

from collections.abc import Sequence
from itertools import product
from math import dist, exp, floor, isqrt, log10, sqrt
from typing import Any

from numpy.random import Generator

from autograder import Choice, Value, shuffle_letters, variant_generator

Parameters = dict[str, Any]

# Wide enough to recognise a square root that was rounded to two decimals.
_ROUNDING = 0.004


def _make_x1_distance_key(point: Sequence[float], query: Sequence[float]) -> Value:
    """Return the key for the distance from `query` to `point` on x1 alone."""
    gap = abs(point[0] - query[0])
    mistakes = {
        "This is the squared distance. On one feature the question asks for the distance.": gap**2,
        "A distance is never negative.": -gap,
        "This is the gap on x2, the second coordinate.": abs(point[1] - query[1]),
    }
    return Value(gap, atol=_ROUNDING, mistakes=mistakes)


def _make_squared_distance_key(point: Sequence[float], query: Sequence[float]) -> Value:
    """Return the key for the squared distance from `query` to `point` on both features."""
    distance = dist(point, query)
    gaps = sum(abs(p - q) for p, q in zip(point, query, strict=True))
    mistakes = {
        "This is the distance. The question asks for its square.": distance,
        "Square each gap before you add the two.": gaps,
        "This squares the sum of the gaps. Square first, then add.": gaps**2,
    }
    return Value(distance**2, atol=_ROUNDING, mistakes=mistakes)


def _make_class_key(c_distance: float, d_distance: float, hint: str) -> Choice:
    """Return the key for the class of the nearer point. C is of class 0, and D of class 1."""
    right, wrong = "01" if c_distance < d_distance else "10"
    return Choice(right, wrong={wrong: hint})


def make_by_hand_key(p: Any) -> dict[str, Value | Choice]:
    """Return the key for the points `p.c` and `p.d`, and the query `p.query`."""
    return {
        "distance_to_C_on_x1": _make_x1_distance_key(p.c, p.query),
        "distance_to_D_on_x1": _make_x1_distance_key(p.d, p.query),
        "class_on_x1": _make_class_key(
            abs(p.c[0] - p.query[0]),
            abs(p.d[0] - p.query[0]),
            "The query takes the class of the point at the smaller distance on x1.",
        ),
        "squared_distance_to_C_on_both": _make_squared_distance_key(p.c, p.query),
        "squared_distance_to_D_on_both": _make_squared_distance_key(p.d, p.query),
        "class_on_both": _make_class_key(
            dist(p.c, p.query),
            dist(p.d, p.query),
            "Compare the two sums afresh: the gaps on x2 now count as well.",
        ),
    }


@variant_generator("by_hand", key=make_by_hand_key)
def draw_by_hand(rng: Generator) -> Parameters:
    """Draw points in tenths. The ranges make the nearer one on x1 the farther on both features."""
    query = 10 * rng.integers([2, 3], [6, 7])
    gaps = rng.permutation([rng.integers([3, 21], [10, 30]), rng.integers([12, 2], [20, 8])])
    c, d = query + rng.choice([-1, 1], (2, 2)) * gaps
    return {"c": tuple(c / 10), "d": tuple(d / 10), "query": tuple(query / 10)}


def make_tipping_point_key(p: Any) -> dict[str, Value]:
    """Return the key for the points `p.e` and `p.f`, and the query `p.query`."""
    e_gap, f_gap = (abs(point[1] - p.query[1]) for point in (p.e, p.f))
    f_distance = dist(p.f, p.query)
    gap = round(sqrt(f_distance**2 - (p.e[0] - p.query[0]) ** 2), 9)
    mistakes = {
        "This is the square of the gap.": gap**2,
        "This is where E would stand. The question asks for its gap from the query.": (
            p.query[1] + gap
        ),
        "E's gap on x1 is small, but it still counts towards its distance.": f_distance,
        "Equal gaps on x2 would leave E the nearer, thanks to its height.": f_gap,
        "This is the gap as it is now, at which the two are not equally near.": e_gap,
        "This is how far E has to slide. The question asks for the gap that is left.": e_gap - gap,
    }
    return {
        "squared_distance_to_E": _make_squared_distance_key(p.e, p.query),
        "squared_distance_to_F": _make_squared_distance_key(p.f, p.query),
        "tipping_gap": Value(gap, atol=_ROUNDING, mistakes=mistakes),
    }


@variant_generator("tipping_point", key=make_tipping_point_key)
def draw_tipping_point(rng: Generator) -> Parameters:
    """Draw whole-number points whose tipping gap is a whole number too, and F is the nearer."""
    solutions = []
    for e_x1, f_x1, f_x2 in product(range(1, 5), range(5, 15), range(2, 13)):
        square = f_x1**2 + f_x2**2 - e_x1**2
        if f_x1 > 2 * e_x1 and isqrt(square) ** 2 == square:
            solutions.append((e_x1, f_x1, f_x2, isqrt(square)))
    e_x1, f_x1, f_x2, tipping_gap = rng.choice(solutions)
    x1, x2 = rng.integers(2, 8, 2)
    return {
        "e": (x1 + e_x1, x2 + tipping_gap + rng.integers(1, 5)),
        "f": (x1 + f_x1, x2 + f_x2),
        "query": (x1, x2),
    }


_ONE_POINT = "Both points vary, and each brings its own variance."
_NOT_VARIANCE = "The formula takes the variance, and the table gives the standard deviation."


def make_gap_predictions_key(p: Any) -> dict[str, Value]:
    """Return the key for the counts, means and standard deviations in `p`."""
    noise_term, wide_term, within_term, across_term = (
        2 * sigma**2 for sigma in (p.noise_sigma, p.wide_sigma, p.within_sigma, p.across_sigma)
    )
    within_difference, difference = (high - low for low, high in (p.within_means, p.across_means))
    return {
        "noise_features": Value(
            p.noise_count * noise_term,
            mistakes={
                "The gaps average zero, but their squares are never negative and cannot cancel.": 0,
                _ONE_POINT: p.noise_count * noise_term / 2,
                "A squared distance sums over the features. It does not average them.": noise_term,
                _NOT_VARIANCE: p.noise_count * 2 * p.noise_sigma,
                "The features' terms are already squares: they add, with no more squaring.": (
                    p.noise_count**2 * noise_term
                ),
            },
        ),
        "wide_noise_feature": Value(
            wide_term,
            mistakes={
                _NOT_VARIANCE: 2 * p.wide_sigma,
                _ONE_POINT: wide_term / 2,
                "The two means are equal, so only their difference, zero, could count.": (
                    wide_term + 2 * p.wide_mean**2
                ),
            },
        ),
        "within_a_class": Value(
            within_term,
            mistakes={
                "The gap averages zero, but its square is never negative and does not.": 0,
                _NOT_VARIANCE: 2 * p.within_sigma,
                "This is the value across classes. Two points of one class share their mean.": (
                    within_term + within_difference**2
                ),
                _ONE_POINT: within_term / 2,
            },
        ),
        "relevant_feature": Value(
            across_term + difference**2,
            mistakes={
                "This is the term for the means alone. The points also scatter around them.": (
                    difference**2
                ),
                "The difference of the means is squared.": across_term + difference,
                "This is the value within one class. Here the two means differ.": across_term,
                _ONE_POINT: across_term / 2 + difference**2,
                _NOT_VARIANCE: 2 * p.across_sigma + difference**2,
            },
        ),
    }


@variant_generator("gap_predictions", key=make_gap_predictions_key)
def draw_gap_predictions(rng: Generator) -> Parameters:
    """Draw whole numbers. No σ is 1 or 2, where σ² equals σ or 2σ."""
    noise_sigma, wide_sigma, within_sigma, across_sigma = 3 + rng.permutation(10)[:4]
    within_means, across_means = rng.integers([1, 2], [6, 13], (2, 2)).cumsum(axis=1)
    return {
        "noise_count": rng.integers(3, 10),
        "noise_sigma": noise_sigma,
        "wide_mean": rng.integers(2, 10),
        "wide_sigma": wide_sigma,
        "within_means": within_means,
        "within_sigma": within_sigma,
        "across_means": across_means,
        "across_sigma": across_sigma,
    }


def _make_kernel_ratio_key(
    gamma: float, near: float, far: float, mistakes: dict[str, float]
) -> Value:
    """Return the key for the ratio of RBF kernel values at squared distances `near` and `far`."""
    ratio = exp(-gamma * near) / exp(-gamma * far)
    common = {
        "This is upside down: the nearer point has the greater say. Which is it?": 1 / ratio,
        "This is the exponent. The ratio is e to that power.": gamma * (far - near),
        "This is the ratio of the squared distances. Work out each point's say first.": far / near,
    }
    tolerance = 0.0051 * 10 ** floor(log10(ratio))
    return Value(ratio, rtol=tolerance / ratio, mistakes=common | mistakes)


_BOTH_PARTS = "A squared distance is the relevant part plus the noise: add the two columns."


def make_svm_say_key(p: Any) -> dict[str, Value]:
    """Return the key for `p.p` and `p.q`, each the relevant part and the noise in a distance."""
    near, far, feature_count = sum(p.q), sum(p.p), 2 + p.noise_count
    relevant_difference, noise_difference = p.q[0] - p.p[0], p.p[1] - p.q[1]
    return {
        "without_noise": _make_kernel_ratio_key(
            1 / 2,
            p.p[0],
            p.q[0],
            {
                "Without the noise features, d counts only the relevant ones.": exp(
                    relevant_difference / feature_count
                )
            },
        ),
        "with_noise": _make_kernel_ratio_key(
            1 / feature_count,
            near,
            far,
            {
                "d counts the relevant features as well as the noise.": exp(
                    (far - near) / p.noise_count
                ),
                "γ = 1/d changes when features are added.": exp((far - near) / 2),
                _BOTH_PARTS: exp(noise_difference / feature_count),
            },
        ),
        "with_noise_and_old_gamma": _make_kernel_ratio_key(
            1 / 2,
            near,
            far,
            {
                _BOTH_PARTS: exp(noise_difference / 2),
                "The noise adds unequal amounts, so it does not cancel.": exp(
                    relevant_difference / 2
                ),
            },
        ),
    }


@variant_generator("svm_say", key=make_svm_say_key)
def draw_svm_say(rng: Generator) -> Parameters:
    """Draw distances at which the noise, about 2 for each feature, makes Q the nearer point."""
    noise_count, p_relevant = rng.integers(12, 21), rng.integers(1, 4)
    p_lead, q_lead = rng.integers(3, 10), rng.integers(5, 10)
    q_noise = 2 * noise_count - rng.integers(4, 9)
    return {
        "noise_count": noise_count,
        "p": (p_relevant, q_noise + p_lead + q_lead),
        "q": (p_relevant + p_lead, q_noise),
    }


CONCEPTS = {
    "square_root": Choice(
        "c",
        wrong={
            "a": "The root is taken of the whole sum, after the noise has been added into it.",
            "b": "The root shrinks large values most, but can it make two of them swap places?",
            "d": "Two different distances still differ after the root, so no new ties appear.",
        },
    ),
    "units": Choice(
        "a",
        wrong={
            "b": "Small units make large numbers. Work out what happens to that column's gaps.",
            "c": "The information is the same, but a distance adds up raw numbers, units and all.",
            "d": "Only one term of the sum is multiplied, so the order of the sums can change.",
        },
    ),
    "worst_column": Choice(
        "d",
        wrong={
            "a": "Every gap in a constant column is zero, however large the constant.",
            "b": "A mean that both points share cancels in the gap. Only the spread is left.",
            "c": "A copy counts a relevant feature twice. It adds nothing unrelated to the class.",
        },
    ),
    "remedy": Choice(
        "b",
        wrong={
            "a": "The columns were standardised already. That gives noise an equal say, not none.",
            "c": "One neighbour is chosen by the same noisy distance, with no vote to steady it.",
            "d": "Taking one number off every distance leaves their order as it was.",
        },
    ),
}


def make_concepts_key(p: Any) -> dict[str, Choice]:
    """Return `CONCEPTS` with the letters that `p` gives each question's options."""
    return {name: key.relabel(getattr(p, name)) for name, key in CONCEPTS.items()}


@variant_generator("concepts", key=make_concepts_key)
def draw_concepts(rng: Generator) -> Parameters:
    """Shuffle each question's options."""
    return {name: shuffle_letters(rng, "abcd") for name in CONCEPTS}
