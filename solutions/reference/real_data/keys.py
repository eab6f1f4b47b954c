"""Parameters and keys of the value and concept questions of ps5-real-data."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from autograder import Choice, Value, shuffle_letters, variant_generator

Parameters = dict[str, Any]


def make_shrunk_weights_key(columns: SimpleNamespace) -> dict[str, Value]:
    """Return what each penalty makes of the least-squares weights `c` of uncorrelated `columns`."""
    c, n = np.array(columns.c), columns.n
    ridge_alpha, lasso_alpha = columns.ridge_alpha, columns.lasso_alpha
    ridge = c * n / (n + ridge_alpha)

    def shrink_weights(amount: float) -> Any:
        return c - np.clip(c, -amount, amount)

    lasso = shrink_weights(lasso_alpha)
    ridge_mistakes = {
        "These are the least-squares weights: the penalty has not been used.": c,
        "The factor n in front of the squared error has been lost.": c / (1 + ridge_alpha),
        "This is what the penalty takes away. Give what is left.": c - ridge,
        "Both terms are squares, so both derivatives have a factor of 2.": (
            c * n / (n + ridge_alpha / 2)
        ),
    }
    lasso_mistakes = {
        "One weight has been pushed through zero. Compare its loss with the loss at w = 0.": (
            c - np.sign(c) * lasso_alpha
        ),
        "For a negative weight, |w| has slope −1: the penalty pulls it up towards zero.": (
            np.where(lasso, c - lasso_alpha, 0)
        ),
        "Alpha has been subtracted from every weight, but the pull is towards zero.": (
            c - lasso_alpha
        ),
        "The weights that survive are shrunk too.": np.where(lasso, c, 0),
        "The lasso keeps a large weight of either sign.": np.maximum(lasso, 0),
        "The ½ in front of the square cancels the 2 in its derivative.": (
            shrink_weights(lasso_alpha / 2)
        ),
    }
    return {
        # With this tolerance, a mistake that is rounded to two decimals is still recognised.
        "ridge": Value(ridge, atol=5e-3, mistakes=ridge_mistakes),
        "lasso": Value(lasso, mistakes=lasso_mistakes),
    }


@variant_generator("shrunk_weights", key=make_shrunk_weights_key)
def draw_shrunk_weights(rng: np.random.Generator) -> Parameters:
    """Draw three weights: one above the lasso's alpha, one below its negative, and one between."""
    lasso_alpha = int(rng.integers(3, 7))
    positive, negative = lasso_alpha + rng.integers(1, 12, size=2)
    small = rng.choice([-1, 1]) * rng.integers(1, lasso_alpha)
    return {
        "c": rng.permutation([positive, -negative, small]),
        "n": 100,
        "ridge_alpha": rng.choice([25, 150, 300, 400]),
        "lasso_alpha": lasso_alpha,
    }


UNCHANGED_BY = {
    "rotation": Choice(
        ["a", "b", "e"],
        wrong={
            "c": "A rotation keeps the sum of the squared weights, but not the sum of their sizes: "
            "it can turn the weights (1, 0) into (0.6, 0.8).",
            "d": "Each cut of a tree looks at one column. After a rotation the old cuts are "
            "slanted, and the tree cannot make them.",
            "f": "Absolute differences are measured along the axes, so turning the axes changes "
            "which row is nearest.",
        },
        hint="One more is unchanged. A rotation keeps lengths and straight-line distances, and a "
        "linear model's weights can turn with the data.",
    ),
    "units": Choice(
        ["a", "d"],
        wrong={
            "b": "The stretched column needs a weight 1,000 times smaller, which is almost free. "
            "That is why your estimator standardises.",
            "c": "The stretched column needs a much smaller weight, and so nearly escapes the "
            "lasso's penalty.",
            "e": "The stretched column now makes up almost all of each squared distance.",
            "f": "The stretched column now supplies almost all of each sum of differences.",
        },
        hint="One more is unchanged. Which methods can absorb the factor at no cost, in a weight "
        "or in a threshold?",
    ),
}

LEAKS = {
    "preparing": Choice(
        ["a", "d"],
        wrong={
            "b": "A logarithm is worked out from one number at a time, so it carries nothing from "
            "one row to another.",
            "c": "The doctor's choice owes nothing to these rows or their labels.",
        },
        hint="There is another. Can a held-out row have a twin among the training rows?",
    ),
    "reporting": Choice(
        ["b", "c"],
        wrong={
            "a": "The inner cross-validation sees only the training part, so the held-out fold has "
            "no say in alpha.",
            "d": "Every shuffle gives an honest estimate, and so does their mean. Picking the best "
            "of them would not.",
        },
        hint="There is another. Did the held-out rows help to pick what is reported? Will every "
        "column be known when a prediction is needed?",
    ),
}


def make_unchanged_by_key(methods: SimpleNamespace) -> dict[str, Choice]:
    return {name: key.relabel(methods.letters) for name, key in UNCHANGED_BY.items()}


@variant_generator("unchanged_by")
def draw_unchanged_by(rng: np.random.Generator) -> Parameters:
    """Draw the letters of the six methods."""
    return {"letters": shuffle_letters(rng, "abcdef")}


def make_leaks_key(practices: SimpleNamespace) -> dict[str, Choice]:
    return {name: key.relabel(getattr(practices, name)) for name, key in LEAKS.items()}


@variant_generator("leaks")
def draw_leaks(rng: np.random.Generator) -> Parameters:
    """Draw the letters of each group of practices."""
    return {name: shuffle_letters(rng, "abcd") for name in LEAKS}
