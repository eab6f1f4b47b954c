"""What the hidden tests of ASSIGNMENT_NAME compare against. Students never see this file."""

import numpy as np

from autograder import Choice, Group, Value, alternative, mistake, variant_generator


# 1.1 A value that differs between students. The key is a function of the parameters, and each wrong
# value comes with the hint that a student who gives it will read.
def make_gap_key(given):
    gaps = np.subtract(given.predicted, given.actual)
    mistakes = {
        "This is the sum of the gaps. Divide it by their number.": abs(gaps).sum(),
        "Gaps of opposite sign have cancelled: take absolute values first.": gaps.mean(),
    }
    return Value(abs(gaps).mean(), mistakes=mistakes)


# With `key`, a draw is rejected if a wrong value equals the right one, or another wrong one.
@variant_generator("gap_by_hand", key=make_gap_key)
def draw_gaps(rng):
    predicted, actual = rng.integers(1, 30, size=(2, 3))
    if abs(predicted - actual).sum() % 3:
        return None  # keep the mean a whole number
    return {"predicted": predicted, "actual": actual}


# 1.2 A function: the right answer, the cases, and answers that the audit tries.
def mean_gap(a, b):
    return sum(abs(x - y) for x, y in zip(a, b, strict=True)) / len(a)


# Each group earns its own part of the marks, and the first is the typical input. The hidden test
# adds a part of weight 1 for leaving the arguments unchanged, so this one has three quarters.
def generate_pairs(rng):
    def draw_pair(n):
        return rng.normal(size=n), rng.normal(size=n)

    return [
        Group("typical input", [draw_pair(3), draw_pair(8), draw_pair(20)], weight=6),
        Group("a single entry", [draw_pair(1)]),
    ]


@mistake(mean_gap, "Gaps of opposite sign cancel: take absolute values before averaging.")
def omit_absolute_value(a, b):
    return (a - b).mean()


@alternative(mean_gap)
def compute_gap_by_norm(a, b):
    return np.linalg.norm(a - b, ord=1) / len(a)


# 2.1 A choice.
BEST_CONSTANT = Choice(
    "median",
    wrong={
        "mean": "The mean makes the squared gaps smallest, and one outlier pulls it far.",
        "maximum": "Every other value lies below it, so moving down shrinks most gaps.",
    },
)


# 2.2 A class. The student's and this one both go through `fit_and_predict`, on every case.
class MeanModel:
    def fit(self, X, y):
        self.mean_ = sum(y) / len(y)
        return self

    def predict(self, X):
        return np.array([self.mean_] * len(X))


def generate_splits(rng):
    return [(rng.normal(size=(n, 2)), rng.normal(size=n), rng.normal(size=(4, 2))) for n in (5, 9)]


def fit_and_predict(Model, X, y, X_new):
    return Model().fit(X, y).predict(X_new)


@mistake(MeanModel, "`predict` gives one value for each row that it is asked about.")
class PredictsTrainingLength:
    def fit(self, X, y):
        self.predictions_ = np.full(len(y), np.mean(y))
        return self

    def predict(self, X):
        return self.predictions_
