"""Parameter generators and keys for the numbers and choices of ps3-bias-variance."""

from math import ceil, log2
from statistics import fmean, median, pvariance
from typing import Any

import numpy as np
from numpy.random import Generator

from autograder import Choice, Value, shuffle_letters, variant_generator

Parameters = dict[str, Any]

_CENTRE = "Bias is about where the middle of the cloud lies, not about single shots."
_SPREAD = "Variance is about how far the shots lie from one another, wherever the target is."


def _make_bullseye_key(right: str) -> Choice:
    """Return a key for option `right`. Each wrong option's hint explains the terms it misjudges."""
    high = {"neither": (0, 0), "bias": (1, 0), "variance": (0, 1), "both": (1, 1)}
    wrong = {
        option: " ".join(
            hint
            for hint, chosen_term, correct_term in zip(
                (_CENTRE, _SPREAD), terms, high[right], strict=True
            )
            if chosen_term != correct_term
        )
        for option, terms in high.items()
        if option != right
    }
    return Choice(right, wrong=wrong)


#: What is high on each board, in the order in which the notebook's `plot_bullseyes` lists them.
BOARDS = ("variance", "bias", "both", "neither")


def make_bullseyes_key(p: Any) -> dict[str, Choice]:
    """Return the key for the boards drawn in `p.order`."""
    return {
        panel: _make_bullseye_key(BOARDS[index])
        for panel, index in zip("ABCD", p.order, strict=True)
    }


@variant_generator("bullseyes", key=make_bullseyes_key)
def draw_bullseyes(rng: Generator) -> Parameters:
    """Permute the boards."""
    return {"order": rng.permutation(4)}


_NOISE_NOT_SQUARED = "The noise enters as a variance, and you were given its standard deviation."


def make_by_hand_key(p: Any) -> dict[str, Value]:
    """Return the key for `p.predictions` of `p.truth`, with noise of deviation `p.sigma`."""
    bias, variance = fmean(p.predictions) - p.truth, pvariance(p.predictions)
    squared_error, fit_count = bias**2 + variance, len(p.predictions)
    return {
        "bias_squared": Value(
            bias**2,
            mistakes={
                "This is the bias itself: it has yet to be squared.": bias,
                "This averages the squared misses. Average the predictions first, then square.": (
                    squared_error
                ),
                "The centre of the predictions is their mean, not their median.": (
                    (median(p.predictions) - p.truth) ** 2
                ),
            },
        ),
        "variance": Value(
            variance,
            atol=5e-3,  # so that a mistake rounded to two decimals is still recognised
            mistakes={
                "The variance here divides by B, not by B − 1.": (
                    variance * fit_count / (fit_count - 1)
                ),
                "This is the standard deviation. The variance is in squared units.": variance**0.5,
                "Measure the spread around the mean prediction, not around the truth.": (
                    squared_error
                ),
                "This is the sum of the squared deviations, not their mean.": variance * fit_count,
            },
        ),
        "total": Value(
            squared_error + p.sigma**2,
            mistakes={
                "A new measurement is noisy too, so the total has a third term.": squared_error,
                _NOISE_NOT_SQUARED: squared_error + p.sigma,
            },
        ),
    }


@variant_generator("by_hand", key=make_by_hand_key)
def draw_by_hand(rng: Generator) -> Parameters | None:
    """Draw four whole-number predictions whose mean is a whole number above the truth."""
    deviations = rng.integers(-5, 6, 3)
    if abs(deviations.sum()) > 6:
        return None
    truth, bias = rng.integers([1, 2], [8, 10])
    return {
        "truth": truth,
        "predictions": np.sort(truth + bias + np.append(deviations, -deviations.sum())),
        "sigma": rng.choice([0.5, 1.5, 2.5]),
    }


def make_left_out_key(p: Any) -> Value:
    """Return the key for a data set of `p.n` points."""
    miss = 1 - 1 / p.n
    return Value(
        miss**p.n,
        atol=1e-3,
        mistakes={
            "This is the chance that a single draw misses the point. A resample has several.": miss,
            "This is the chance that a single draw picks the point.": 1 / p.n,
            "This is the chance that the point appears at least once.": 1 - miss**p.n,
            "This is the limit for very large n. Work it out for your n.": 1 / np.e,
            "A resample makes as many draws as there are points.": miss ** (p.n - 1),
        },
    )


@variant_generator("left_out", key=make_left_out_key)
def draw_left_out(rng: Generator) -> Parameters:
    """Draw a size small enough for the answer to differ from its neighbours' and from 1/e."""
    return {"n": rng.integers(3, 9)}


#: The noise level of the notebook's table, and its rows for degrees 1 to 8.
TABLE_SIGMA = 0.4
TABLE_BIAS_SQUARED = np.array([0.441, 0.384, 0.356, 0.049, 0.037, 0.001, 0.001, 0.000])
TABLE_VARIANCE = np.array([0.020, 0.029, 0.037, 0.046, 0.055, 0.065, 0.077, 0.092])

_MORE_SETS = Choice(
    "c",
    wrong={
        "a": "Each fit still sees 15 points, so the fits scatter as widely as before. More sets "
        "only measure that scatter more precisely.",
        "b": "The total describes one fit to 15 points. Repeating the experiment more often does "
        "not improve any one fit.",
        "d": "The noise term belongs to the measurements. No setting of the experiment changes it.",
    },
)


def make_u_shape_key(p: Any) -> dict[str, Value | Choice]:
    """Return the key for noise of deviation `p.sigma`, which scales the variance by its square."""
    ratio, index = p.sigma / TABLE_SIGMA, p.degree - 1
    old, unsquared, new = (TABLE_BIAS_SQUARED + ratio**k * TABLE_VARIANCE for k in (0, 1, 2))
    best_degree = int(new.argmin()) + 1
    degree_mistakes = {
        "This is the old winner. Noisier labels make each fit less steady, so work out the "
        "variance row again.": int(old.argmin()) + 1,
        "This degree has the least bias², but compare bias² + variance.": len(new),
    }
    if best_degree == 1:
        hint = "By what factor does the variance grow? It is in squared units, and σ is not."
        degree_mistakes[hint] = int(unsquared.argmin()) + 1
    else:
        degree_mistakes["This degree has the least variance, but compare bias² + variance."] = 1
    return {
        "total": Value(
            new[index] + p.sigma**2,
            # Two decimals are asked for, and the unrounded table gives a slightly different total.
            atol=0.005 + 0.0005 * (1 + ratio**2),
            mistakes={
                "Only the noise term has grown here. The training labels are noisier too.": (
                    old[index] + p.sigma**2
                ),
                "A fit's distance from the mean fit grows as σ does. Variance is squared.": (
                    unsquared[index] + p.sigma**2
                ),
                "The noise term is still the old one. New measurements are noisier too.": (
                    new[index] + TABLE_SIGMA**2
                ),
                "This leaves out the irreducible error.": new[index],
                _NOISE_NOT_SQUARED: new[index] + p.sigma,
            },
        ),
        "best_degree": Value(best_degree, mistakes=degree_mistakes),
        "more_sets": _MORE_SETS.relabel(p.more_sets),
    }


@variant_generator("u_shape", key=make_u_shape_key)
def draw_u_shape(rng: Generator) -> Parameters:
    """Draw a σ at which degree 4 (up to 1.4) or degree 1 (from 1.7) wins clearly."""
    return {
        "sigma": rng.choice([0.8, 0.9, 1.1, 1.2, 1.3, 1.4, 1.7, 1.8, 1.9, 2.0, 2.1, 2.2]),
        "degree": rng.integers(3, 9),
        "more_sets": shuffle_letters(rng, "abcd"),
    }


_DOUBLING = Choice(
    "b",
    wrong={
        "a": "That would be a law of 1/n². Divide one row of the table by the row before.",
        "c": "That is how the standard deviation shrinks. The variance is its square.",
        "d": "The total flattens out, but the variance on its own keeps falling.",
    },
)


def make_more_data_key(p: Any) -> dict[str, Value | Choice]:
    """Return the key for a team with `p.n` points, the terms in `p`, and the goal `p.target`."""
    noise_var = p.sigma**2
    limit = p.bias_squared + noise_var

    def count_points(current: float, allowed: float) -> int:
        """Return the size at which a term that goes as 1/n falls from `current` to `allowed`."""
        return ceil(round(float(p.n * current / allowed), 6))

    needed = count_points(p.variance, p.target - limit)
    factor = needed / p.n
    mistakes: dict[str, float] = {
        "This is the number of extra points. Give the number in all.": needed - p.n,
        "Only one of the three terms shrinks with more data, not the whole total.": (
            count_points(limit + p.variance, p.target)
        ),
        "The bias² stays, and takes up part of the target.": (
            count_points(p.variance, p.target - noise_var)
        ),
        "The irreducible error stays, and takes up part of the target.": (
            count_points(p.variance, p.target - p.bias_squared)
        ),
        "The standard deviation goes as 1/√n, but this term is a variance.": needed * factor,
    }
    if log2(factor).is_integer():
        mistakes["Doublings multiply together. Do not just count them."] = p.n * log2(factor)
    return {
        "doubling": _DOUBLING.relabel(p.doubling),
        # Rounding a floating-point quotient up or down can miss the whole number by one.
        "needed": Value(needed, atol=1, mistakes=mistakes),
        "limit": Value(
            limit,
            atol=1e-3,
            mistakes={
                "Even the true curve misses a new noisy measurement.": 0,
                "The noise is not all that is left. Data cannot change the model's shape.": (
                    noise_var
                ),
                "Bias² is not all that is left. New measurements are as noisy as ever.": (
                    p.bias_squared
                ),
                _NOISE_NOT_SQUARED: p.bias_squared + p.sigma,
            },
        ),
    }


@variant_generator("more_data", key=make_more_data_key)
def draw_more_data(rng: Generator) -> Parameters:
    """Draw terms in hundredths, and a target that a whole multiple of the points reaches."""
    bias_squared, allowed_variance, sigma_in_tenths = rng.integers([5, 2, 3], [31, 6, 8])
    return {
        "n": 10 * rng.integers(3, 10),
        "bias_squared": bias_squared / 100,
        "variance": allowed_variance * rng.integers(4, 11) / 100,
        "sigma": sigma_in_tenths / 10,
        "target": (bias_squared + allowed_variance + sigma_in_tenths**2) / 100,
        "doubling": shuffle_letters(rng, "abcd"),
    }


_INTERCEPT = "Count the coefficients again: the intercept is one of them."


def make_unique_fit_key(p: Any) -> dict[str, Value]:
    """Return the key for `p.degree`, and for `p.n` points with `p.distinct` distinct inputs."""
    return {
        "fewest_points": Value(
            p.degree + 1,
            mistakes={
                _INTERCEPT: p.degree,
                "That is enough, but so is one fewer: a unique fit may pass through every point.": (
                    p.degree + 2
                ),
            },
        ),
        "highest_degree": Value(
            p.distinct - 1,
            mistakes={
                "A repeated point adds weight but no new condition. Count distinct inputs.": p.n
                - 1,
                _INTERCEPT: p.distinct,
            },
        ),
    }


@variant_generator("unique_fit", key=make_unique_fit_key)
def draw_unique_fit(rng: Generator) -> Parameters:
    """Draw a degree, and a resample in which about 63% of the inputs are distinct."""
    n = rng.integers(12, 41)
    return {"degree": rng.integers(11, 31), "n": n, "distinct": round(0.63 * n)}


CONCEPTS = {
    "q1": Choice(
        "b",
        wrong={
            "a": "A model with high variance does far better on its own training points than on "
            "new ones. These two errors are close.",
            "c": "The noise accounts for 0.25 of the error. The rest needs another explanation.",
            "d": "Errors that agree show that the fit is stable, not that it is good.",
        },
    ),
    "q2": Choice(
        "a",
        wrong={
            "b": "A model too stiff for the truth would miss its training points as well.",
            "c": "The noise accounts for 0.25 of the test error. The rest can be reduced.",
            "d": "A training error far below the noise variance means that noise was fitted.",
        },
    ),
    "q3": Choice(
        "d",
        wrong={
            "a": "Put zero for bias² and for variance in the decomposition and see what is left.",
            "b": "A large training set shrinks one of the three terms. It leaves the noise alone.",
            "c": "A model can fit the noise in its training points, but new noise is independent "
            "of anything that it has seen.",
        },
    ),
    "q4": Choice(
        "c",
        wrong={
            "a": "The degree moves error between bias² and variance. The noise is in the data.",
            "b": "More points help to find the true curve, but measurements scatter around it.",
            "d": "Averaging fits changes the prediction, not the measurement it is compared with.",
        },
    ),
    "q5": Choice(
        "a",
        wrong={
            "b": "This model has the largest total, but most of it is in a term that data does "
            "not shrink.",
            "c": "Most of this model's error is in the new measurements themselves.",
            "d": "Data acts on one term only, and the three models have different amounts of it.",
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
