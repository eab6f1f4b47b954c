"""Parameter generators and keys for the numbers and choices of ps2-model-families."""

from collections.abc import Callable, Mapping
from math import log, log10
from typing import Any

from numpy.random import Generator

from autograder import Choice, Value, shuffle_letters, variant_generator

Parameters = dict[str, Any]


def _make_choice_key(right: str, hints: Mapping[str, str]) -> Choice:
    """Return a key for option `right`, with a hint from `hints` for every other option."""
    return Choice(right, wrong={option: hint for option, hint in hints.items() if option != right})


_STATEMENTS = {
    "a": "That shuffle makes new points. Only a model that never looks at two features of one row "
    "together could miss it.",
    "b": "That forbids any bend in the boundary, and this family's boundary can bend.",
    "c": "Think of one point of class 1 deep among class 0. Must this model get it right?",
    "d": "Every label takes part in this family's fit, so even a far one can move the boundary.",
    "e": "Cubing keeps the order of the values, but not the gaps between them, which this family "
    "uses.",
}

BIASES = {
    "tree": _make_choice_key("e", _STATEMENTS),
    "linear": _make_choice_key("b", _STATEMENTS),
    "knn": _make_choice_key("d", _STATEMENTS),
    "naive_bayes": _make_choice_key("a", _STATEMENTS),
}


def make_biases_key(p: Any) -> dict[str, Choice]:
    """Return `BIASES` with the letters that `p.letters` gives the statements."""
    return {family: key.relabel(p.letters) for family, key in BIASES.items()}


@variant_generator("biases", key=make_biases_key)
def draw_biases(rng: Generator) -> Parameters:
    """Shuffle the statements."""
    return {"letters": shuffle_letters(rng, "abcde")}


_DRAWS = {
    "tree": "Each question of a tree involves one feature, so no edge can slant or curve.",
    "linear": "The points where a weighted sum is zero cannot form a bend or a corner.",
    "knn": "A local vote follows the accidents of the sample, and seldom gives so tidy a shape.",
    "naive_bayes": "Bell curves give one smooth quadratic, and another sketch needs that more.",
}

#: The family of each sketch, in the order in which the notebook's `draw_sketches` lists them.
SKETCHES = ("naive_bayes", "tree", "knn", "linear")


def make_sketches_key(p: Any) -> dict[str, Choice]:
    """Return the key for the sketches drawn in `p.order`."""
    return {
        panel: _make_choice_key(SKETCHES[index], _DRAWS)
        for panel, index in zip("ABCD", p.order, strict=True)
    }


@variant_generator("sketches", key=make_sketches_key)
def draw_sketches(rng: Generator) -> Parameters:
    """Permute the sketches."""
    return {"order": rng.permutation(4)}


_LOCAL = "k-NN prefers no direction or shape: it follows any boundary that the data fill in."

STRUGGLES = {
    "quadrant": Choice(
        "linear",
        may="naive_bayes",
        wrong={"tree": "Two questions, one about each feature, cut out a corner.", "knn": _LOCAL},
        hint="One family cannot turn a corner at all, and you have not named it.",
    ),
    "same_sign": Choice(
        ["linear", "naive_bayes"],
        wrong={
            "tree": "Training may miss it, but two questions in a row can draw a chequerboard.",
            "knn": _LOCAL,
        },
        hint="A family is missing. Here the effect of x1 reverses with the sign of x2: which "
        "families add up the features' effects, with no way to let one change the other?",
    ),
    "slanted": Choice(
        "tree",
        may="naive_bayes",
        wrong={"linear": "This boundary is exactly where a weighted sum is zero.", "knn": _LOCAL},
        hint="One family builds its boundary from pieces that cannot slant.",
    ),
}


def make_bayes_by_hand_key(p: Any) -> dict[str, Value]:
    """Return the key for two classes with `p.counts`, `p.means` and the same `p.variance`."""
    ratio, halfway = p.counts[1] / p.counts[0], sum(p.means) / 2
    slope = (p.means[1] - p.means[0]) / p.variance
    # The prior term and the slope of the log-odds under each mistake.
    wrong_lines = {
        "The prior is missing, and the two classes are not equally common.": (0, slope),
        "The ratio of the priors is upside down: class 1 goes on top.": (-log(ratio), slope),
        "The logarithms here are natural ones, not those to base 10.": (log10(ratio), slope),
        "The table gives the variance already. Do not square it.": (log(ratio), slope / p.variance),
        "The formula divides each squared gap by 2v, not by v.": (log(ratio), 2 * slope),
    }

    def make_key(evaluate: Callable[[float, float], float]) -> Value:
        mistakes = {hint: evaluate(*line) for hint, line in wrong_lines.items()}
        return Value(evaluate(log(ratio), slope), atol=0.01, mistakes=mistakes)

    return {
        "log_odds": make_key(lambda prior, slope: prior + slope * (p.query - halfway)),
        "boundary": make_key(lambda prior, slope: halfway - prior / slope),
    }


@variant_generator("bayes_by_hand", key=make_bayes_by_hand_key)
def draw_bayes_by_hand(rng: Generator) -> Parameters:
    """Draw whole numbers, with one class 2 to 5 times as common as the other."""
    means = rng.integers([1, 2], [7, 7]).cumsum()
    return {
        "counts": 10 * rng.integers(1, 4) * rng.permutation([1, rng.integers(2, 6)]),
        "means": means,
        "variance": rng.choice([2, 4, 5]),
        "query": rng.integers(means[0] - 1, means[1] + 2),
    }


_NO_SLANT = "Every edge that a tree draws is straight, and parallel to an axis."
_ONE_EDGE = "A weighted sum changes sign across one straight line only."
_SOME_CAN = "At least one family can draw this."
_COUNT_EDGES = "Count the edges, and see which way they run."
_NO_CORNERS = "The log-odds are a quadratic. Can its zeros form four edges that end in corners?"


def _make_curve_key(hint: str) -> Choice:
    """Return the key for a shape that only naive Bayes draws. `hint` is for the answer "none"."""
    return Choice("naive_bayes", wrong={"tree": _NO_SLANT, "linear": _ONE_EDGE, "none": hint})


def _make_tree_key(hint: str) -> Choice:
    """Return the key for a shape that only a tree draws. `hint` is for naive Bayes."""
    return Choice("tree", wrong={"linear": _ONE_EDGE, "naive_bayes": hint, "none": _COUNT_EDGES})


def _make_none_key(hint: str) -> Choice:
    """Return the key for a shape that no family draws. `hint` is for naive Bayes."""
    return Choice("none", wrong={"tree": _NO_SLANT, "linear": _ONE_EDGE, "naive_bayes": hint})


_ONE_FEATURE_TERMS = "Move everything to one side. Does any term have both features in it?"

CAN_DRAW = {
    "slanted line": Choice(
        ["linear", "naive_bayes"],
        wrong={"tree": _NO_SLANT, "none": _SOME_CAN},
        hint="A family is missing. Which have a weighted sum among their formulas? Multiply out "
        "the squares of two bell curves that have the same variance.",
    ),
    "stripe": Choice(
        ["tree", "naive_bayes"],
        wrong={"linear": _ONE_EDGE, "none": _SOME_CAN},
        hint="A family is missing. Two edges on one feature can come from two thresholds, or from "
        "the two zeros of one curve.",
    ),
    "two stripes": _make_tree_key(
        "Along one feature the log-odds are a quadratic. How often can that change sign?"
    ),
    "box": _make_tree_key(_NO_CORNERS),
    "diagonal stripe": _make_none_key(
        "Write the rule with a square, and multiply it out. Do the log-odds have each term?"
    ),
    "diamond": _make_none_key(_NO_CORNERS),
    "hourglass": _make_curve_key(
        "Square both sides. Is there then any term that has both features in it?"
    ),
    "ellipse": _make_curve_key(_ONE_FEATURE_TERMS),
    "parabola": _make_curve_key(_ONE_FEATURE_TERMS),
}

#: The rules of each shape. Everyone gets one rule of each group, which keeps the difficulty even.
RULE_GROUPS = [
    {"slanted line": ["$x_2 > 2 x_1 + 1$", "$x_1 + x_2 < 1$", "$x_1 > 3 x_2 - 2$"]},
    {"stripe": ["$-1 < x_1 < 1$", "$0 < x_2 < 2$", r"$\lvert x_2 \rvert > 2$"]},
    {
        "two stripes": ["$-2 < x_1 < -1$ or $1 < x_1 < 2$", r"$1 < \lvert x_2 \rvert < 2$"],
        "box": ["$-1 < x_1 < 2$ and $-2 < x_2 < 1$"],
    },
    {
        "diagonal stripe": ["$-1 < x_1 - x_2 < 1$", r"$\lvert x_1 + x_2 \rvert > 2$"],
        "diamond": [r"$\lvert x_1 \rvert + \lvert x_2 \rvert < 2$"],
    },
    {
        "hourglass": [
            r"$\lvert x_2 \rvert > \lvert x_1 \rvert$",
            r"$\lvert x_1 \rvert > 2 \lvert x_2 \rvert$",
        ],
        "ellipse": ["$(x_1 - 1)^2 + 4 x_2^2 < 3$"],
        "parabola": ["$x_2 > x_1^2 - 1$"],
    },
]


def make_can_draw_key(p: Any) -> dict[str, Choice]:
    """Return the key for rules of `p.shapes`."""
    return {name: CAN_DRAW[shape] for name, shape in zip("ABCDE", p.shapes, strict=True)}


@variant_generator("can_draw", key=make_can_draw_key)
def draw_can_draw(rng: Generator) -> Parameters:
    """Draw one rule from each of `RULE_GROUPS`, in a random order."""
    shapes, texts = [], []
    for index in rng.permutation(len(RULE_GROUPS)):
        rules = [(shape, text) for shape, group in RULE_GROUPS[index].items() for text in group]
        shape, text = rules[rng.integers(len(rules))]
        shapes.append(shape)
        texts.append(text)
    return {"shapes": shapes, "texts": texts}


_RISES = Choice(
    "rises",
    wrong={
        "flat": "Fifteen neighbours out of 20 points are hardly near. Out of 400 they are.",
        "falls": "More points bring the fifteen neighbours closer, which helps the vote.",
    },
)
_FLAT = Choice(
    "flat",
    wrong={
        "rises": "Data only choose among a family's boundaries. How good is its best one here, and "
        "how many points does it take to come close to that one?",
        "falls": "More training points make chance patterns rarer, not commoner.",
    },
)
#: The cases, as `(family, data)`, whose trend is far from the question's limit of 0.10.
RISING_CASES = [("knn", data) for data in ("line", "quadrant", "same_sign", "slanted")]
FLAT_CASES = [
    *(("linear", data) for data in ("moons", "quadrant", "same_sign")),
    *(("naive_bayes", data) for data in ("moons", "same_sign")),
]


def make_more_data_key(p: Any) -> dict[str, Choice]:
    """Return the key for the cases in `p.families` and `p.data`."""
    return {
        name: _RISES if (family, data) in RISING_CASES else _FLAT
        for name, family, data in zip("ABC", p.families, p.data, strict=True)
    }


@variant_generator("more_data", key=make_more_data_key)
def draw_more_data(rng: Generator) -> Parameters | None:
    """Draw three cases, with at least one of each trend."""
    pool = RISING_CASES + FLAT_CASES
    cases = [pool[index] for index in rng.permutation(len(pool))[:3]]
    if len({case in RISING_CASES for case in cases}) == 1:
        return None
    return {"families": [family for family, _ in cases], "data": [data for _, data in cases]}


CONCEPTS = {
    "inductive_bias": Choice(
        "b",
        wrong={
            "a": "Add one step on x1 to one step on x2. Where is the sum highest?",
            "c": "One tree has few steps, but thousands of small steps add up to a slope.",
            "d": "Each of these trees sees one feature. What form must their sum then have?",
        },
    ),
    "no_free_lunch": Choice(
        "d",
        wrong={
            "a": "Over all labellings, held-out points say nothing about the unseen ones.",
            "b": "Whatever is known, an unseen point is 1 in half of all labellings.",
            "c": "For each labelling on which the second wins, there is one on which it loses.",
        },
    ),
    "real_data": Choice(
        "a",
        wrong={
            "b": "The theorem holds for every learner, whenever it was invented.",
            "c": "The theorem holds at any size, as long as some points remain unseen.",
            "d": "The theorem averages over all problems. On any one, real differences remain.",
        },
    ),
    "flexible": Choice(
        "c",
        wrong={
            "a": "The deep tree begins with the same kind of splits and can draw all those shapes.",
            "b": "A threshold on one feature works equally well in any units.",
            "d": "Its training accuracy is perfect, so the fitting did all that was asked of it.",
        },
    ),
    "close_scores": Choice(
        "d",
        wrong={
            "a": "Another sample of the same size often puts these models in another order.",
            "b": "The classes overlap, so even the best possible rule makes many errors here.",
            "c": "Similar scores on one data set do not make the models alike on the others.",
        },
    ),
    "wrong_slope": Choice(
        "b",
        wrong={
            "a": "With equal variances in both classes its log-odds are linear, at any slope.",
            "c": "With a hundred times the data the slope is just as wrong.",
            "d": "The line passes through the centre of the square, so the classes are balanced.",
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
