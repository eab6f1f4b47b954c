"""Parameters and keys of the value and concept questions of ps4-regularisation."""

from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from autograder import Choice, Value, shuffle_letters, variant_generator

Parameters = dict[str, Any]

_SUBTRACT = "Write one equation for each point, and subtract one from the other."
_DECIMAL_POINT = "Check the decimal point in the difference between the second features."


def make_cancelling_key(pair: SimpleNamespace) -> dict[str, Value]:
    """Return the weights that fit both noisy labels of `pair`, and the prediction at `new_z2`."""
    label_change = pair.noisy_label - pair.label
    w2 = label_change / (pair.z2 - 1)
    w1 = pair.label - w2
    prediction = w1 + pair.new_z2 * w2
    return {
        "w1": Value(
            w1,
            mistakes={
                "This is the old weight. Both points must still be fitted exactly.": pair.label,
                "The weights must add up to the first label. Check the sign.": -w1,
                _DECIMAL_POINT: pair.label - w2 / 10,
            },
        ),
        "w2": Value(
            w2,
            mistakes={
                f"This is the change in the label. {_SUBTRACT}": label_change,
                _DECIMAL_POINT: w2 / 10,
            },
        ),
        "prediction": Value(
            prediction,
            mistakes={
                "This is the old prediction. The new weights cancel only where z1 and z2 "
                "agree.": pair.label,
                "This is how far the prediction moves. Give the new prediction itself.": prediction
                - pair.label,
                "The features are swapped: z2 goes with the second weight.": pair.new_z2 * w1 + w2,
            },
        ),
    }


@variant_generator("cancelling", key=make_cancelling_key)
def draw_cancelling(rng: np.random.Generator) -> Parameters:
    """Draw two points whose new weights are whole numbers of opposite sign."""
    label, w2 = int(rng.integers(2, 8)), int(rng.integers(12, 40))
    gap = float(rng.choice([0.01, 0.02]))
    return {
        "label": label,
        "z2": round(1 + gap, 2),
        "noisy_label": round(label + gap * w2, 2),
        "new_z2": rng.choice([1.5, 2.5, 3.0]),
    }


def make_ridge_by_hand_key(points: SimpleNamespace) -> dict[str, Value]:
    """Return the key for z = (−1, −1, 1, 1) and the `y`, `alpha` and `target_slope` of `points`."""
    z, y = np.array([-1, -1, 1, 1]), np.array(points.y)
    product, alpha, target = float(z @ y), points.alpha, points.target_slope
    slope, price = product / (4 + alpha), product / target - 4
    averaged = "The loss adds up the squared errors. It does not average them."

    def compute_squared_error(intercept: float, weight: float) -> float:
        return float(np.sum((y - intercept - weight * z) ** 2))

    squared_error = compute_squared_error(y.mean(), target)
    return {
        "slope": Value(
            slope,
            mistakes={
                "This is the least-squares slope: the penalty has not been used.": product / 4,
                averaged: product / (4 + 4 * alpha),
                "Alpha multiplies the squared slope, and is not itself squared.": product
                / (4 + alpha**2),
            },
        ),
        "price": Value(
            price,
            mistakes={
                "The sum on the left has w1 in it too. Collect both terms in w1.": price + 4,
                averaged: price / 4,
            },
        ),
        "squared_error": Value(
            squared_error,
            mistakes={
                "This is the whole loss. Leave out the penalty.": squared_error + price * target**2,
                "This is the mean of the squared errors. Add them up.": squared_error / 4,
                "This is the fit of the first question. Use the slope that the second one "
                "gives.": compute_squared_error(y.mean(), slope),
                "The intercept is missing. The first equation gives it.": compute_squared_error(
                    0, target
                ),
            },
        ),
    }


@variant_generator("ridge_by_hand", key=make_ridge_by_hand_key)
def draw_ridge_by_hand(rng: np.random.Generator) -> Parameters | None:
    """Draw labels with a whole mean, and two slopes between 0 and that of least squares.

    The slope at `alpha` has at most one decimal, and the other two answers are whole numbers.
    """
    plain_slope, alpha = int(rng.integers(3, 10)), int(rng.choice([1, 2, 4, 6, 8, 12, 16]))
    target_slope = int(rng.integers(1, plain_slope))
    if 40 * plain_slope % (4 + alpha) or 4 * plain_slope % target_slope:
        return None
    first, second = rng.integers(1, 4, size=2)
    residuals = np.array([-first, first, -second, second])
    y = plain_slope * np.array([-1, -1, 1, 1]) + residuals
    return {"y": y - y.min() + rng.integers(1, 5), "alpha": alpha, "target_slope": target_slope}


def make_best_alpha_key(line: SimpleNamespace) -> Value:
    """Return the alpha with the least expected error for the `n`, `beta` and `sigma` of `line`."""
    n, beta, sigma = line.n, line.beta, line.sigma
    best = sigma**2 / beta**2
    return Value(
        best,
        atol=0.09,  # a search in code may stop a little way off
        mistakes={
            "This alpha has the least bias. A small one saves more variance than it adds bias².": 0,
            "This is the best factor c. Which alpha gives it?": n / (n + best),
            "The variance of the slope has σ² in it, and you are given σ.": sigma / beta**2,
            "The bias is (1 − c) times β, so squaring it squares β too.": sigma**2 / beta,
            "Both terms are squares: neither σ nor β has been squared here.": sigma / beta,
            "The least-squares slope has variance σ² / n. The n has been lost.": n * best,
        },
    )


@variant_generator("best_alpha", key=make_best_alpha_key)
def draw_best_alpha(rng: np.random.Generator) -> Parameters | None:
    """Draw a line whose best alpha is from 3 to 60, and not close to `n`."""
    n, beta = int(rng.choice([10, 20, 25, 40, 50])), float(rng.choice([0.2, 0.25, 0.4, 0.5, 0.6]))
    sigma = int(rng.integers(12, 31)) / 10
    best = sigma**2 / beta**2
    return {"n": n, "beta": beta, "sigma": sigma} if 3 < best < 60 and abs(best - n) > 2 else None


FAIR_PRACTICES = Choice(
    ["a", "d"],
    wrong={
        "b": "Fitting is not the only way to learn from data. Choosing by a score is another.",
        "c": "New data has its hard points too, and you cannot drop those by their error.",
        "e": "The best of ten noisy scores is flattering, as in the first question.",
    },
    hint="There is another. Ask only whether the test set had a say in the model, or in what "
    "is reported.",
)


def make_honest_testing_key(scores: SimpleNamespace) -> dict[str, Value | Choice]:
    """Return the expected minimum of `count` scores, each `low` or `high`, and the fair options."""
    low, high = scores.low, scores.high
    excess = (high - low) / 2**scores.count
    winner = Value(
        low + excess,
        atol=6e-4,  # three decimals, whichever way a 5 is rounded
        mistakes={
            "This is the mean score of a setting chosen in advance. You keep the luckiest.": (
                low + high
            )
            / 2,
            "This is the most likely lowest score. Sometimes every setting is unlucky.": low,
            "This is for one setting fewer. What is the chance that all of them are unlucky?": low
            + 2 * excess,
            "This is the expected highest score. For an error, the lowest wins.": high - excess,
        },
    )
    return {"winner": winner, "fair": FAIR_PRACTICES.relabel(scores.letters)}


@variant_generator("honest_testing", key=make_honest_testing_key)
def draw_honest_testing(rng: np.random.Generator) -> Parameters:
    """Draw two scores whose expected minimum has at most three decimals, and the letters."""
    count, low = int(rng.integers(3, 5)), int(rng.integers(10, 41))
    spread = int(rng.choice([16, 24, 32, 40] if count == 3 else [16, 32, 48]))
    return {
        "count": count,
        "low": low / 100,
        "high": (low + spread) / 100,
        "letters": shuffle_letters(rng, "abcde"),
    }


DIAGNOSIS = {
    "A": Choice(
        "variance",
        wrong={
            "bias": "A stiff model could not get its training error so far below the noise.",
            "neither": "The validation error is still far above the noise level.",
        },
    ),
    "B": Choice(
        "neither",
        wrong={
            "bias": "Compare where the curves settle with the noise level, not with zero.",
            "variance": "Judge by the largest training size, where the gap has closed.",
        },
    ),
    "C": Choice(
        "bias",
        wrong={
            "variance": "Variance shows as a gap between the two curves, and here they have met.",
            "neither": "The curves have met, but look how far above the noise level they are.",
        },
    ),
}

REMEDY = {
    "A": Choice(
        "more data",
        wrong={
            "richer model": "This model already fits its training points better than the truth "
            "would. More freedom would widen the gap.",
            "less noise": "Cleaner labels would help, but most of this validation "
            "error lies in the gap between the curves.",
        },
    ),
    "B": Choice(
        "less noise",
        wrong={
            "more data": "More data closes the gap between the curves, and there is none left.",
            "richer model": "No model can get below the noise level on new points.",
        },
    ),
    "C": Choice(
        "richer model",
        wrong={
            "more data": "Both curves have flattened out, so further points would change little.",
            "less noise": "Most of this error lies above the noise level.",
        },
    ),
}

LEVERS = {
    "data": Choice(
        "a",
        wrong={
            "b": "The model can draw the same curves as before, and each point matters less.",
            "c": "More points do not restrict which curves the model can draw.",
            "d": "Look at what happens to the gap in the learning curves.",
        },
    ),
    "copies": Choice(
        "d",
        wrong={
            "a": "A copy has the same noise as its original, so there is nothing new to average.",
            "b": "The model can draw the same curves. What happens to the loss of each of them?",
            "c": "Copies restrict nothing. What happens to the loss of every candidate curve?",
        },
    ),
    "ridge_copies": Choice(
        "b",
        wrong={
            "a": "A copy has the same noise as its original, so there is nothing new to average.",
            "c": "One of the two parts of the loss doubles. Does the penalty then matter more?",
            "d": "The squared errors are summed, so copies change their balance with the penalty.",
        },
    ),
    "shift": Choice(
        "d",
        wrong={
            "a": "Moving every fit by the same amount leaves their scatter as it was.",
            "b": "A constant in the labels gives the model no more freedom.",
            "c": "That would need the penalty to fall on the intercept. Does it?",
        },
    ),
    "features": Choice(
        "b",
        wrong={
            "a": "Each new feature brings a weight that must be estimated from noisy data.",
            "c": "The model could give the new features zero weight, so it loses no curves.",
            "d": "The new features let the model draw curves that it could not draw before.",
        },
    ),
    "selection": Choice(
        "c",
        wrong={
            "a": "That would hold if the dropped features were useless, but these carry signal.",
            "b": "Dropping features leaves fewer curves to draw and fewer weights to estimate.",
            "d": "Each dropped feature takes away some signal, and a weight to estimate.",
        },
    ),
    "bagging": Choice(
        "a",
        wrong={
            "b": "Averaging makes fits more alike, not less.",
            "c": "Averaging does not restrict the curves that a deep tree can draw, so the mean "
            "fit follows the truth about as well as before.",
            "d": "The trees differ from resample to resample, so averaging them changes something.",
        },
    ),
    "leaves": Choice(
        "c",
        wrong={
            "a": "Each interval is steadier, but how many steps are left to follow the wave?",
            "b": "A rule on the size of the intervals restricts the tree. It adds no freedom.",
            "d": "A fully grown tree repeats single labels. This one averages many.",
        },
    ),
}


def _relabel_teams(keys: Mapping[str, Choice], teams: SimpleNamespace) -> dict[str, Choice]:
    """Return `keys` by the letters under which the student's figure shows the teams."""
    return {teams.letters[team]: keys[team] for team in sorted(keys, key=teams.letters.get)}


def make_diagnosis_key(teams: SimpleNamespace) -> dict[str, Choice]:
    return _relabel_teams(DIAGNOSIS, teams)


def make_remedy_key(teams: SimpleNamespace) -> dict[str, Choice]:
    return _relabel_teams(REMEDY, teams)


@variant_generator("teams")
def draw_teams(rng: np.random.Generator) -> Parameters:
    """Draw the order of the teams, which `diagnosis` and `remedy` share."""
    return {"letters": shuffle_letters(rng, DIAGNOSIS)}


def make_levers_key(effects: SimpleNamespace) -> dict[str, Choice]:
    return {name: key.relabel(effects.letters) for name, key in LEVERS.items()}


@variant_generator("levers")
def draw_levers(rng: np.random.Generator) -> Parameters:
    """Draw the letters of the four effects."""
    return {"letters": shuffle_letters(rng, "abcd")}
