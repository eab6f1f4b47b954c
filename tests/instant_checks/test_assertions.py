"""The assertions that visible tests call."""

import numpy as np
import pytest

from autograder.instant_checks import NotYet, expect_call, expect_form, expect_unchanged


def test_failed_expect_call_shows_the_call():
    with pytest.raises(NotYet, match=r"Tried: +abs\(-2\)\nExpected: 3\nGot: +2"):
        expect_call(abs, -2, gives=3)


def test_expect_call_accepts_lists_but_never_broadcasts():
    expect_call(list, (1, 1), gives=np.ones(2))
    with pytest.raises(NotYet, match="shape"):
        expect_call(abs, 1, gives=[1, 1])


def test_expect_form_accepts_any_spelling_but_no_missing_entry():
    form = {"rule": ["knn", "naive_bayes"]}
    expect_form("answer", {"rule": "k-NN, Naive Bayes"}, form, several=True)
    for answer in ({}, {"rule": None}, {"rule": "svm"}, {"rule": ["knn", "naive_bayes"]}):
        with pytest.raises(NotYet):
            expect_form("answer", answer, form)


def test_result_rounded_to_four_decimals_passes_and_a_coarser_or_wrong_one_does_not():
    thirds = np.array([1, 2]) / 3
    for decimals in (4, 5, 6):
        expect_call(np.round, thirds, decimals, gives=thirds)
    for wrong in (thirds.round(3), thirds + 4e-5, thirds.round(4) + 1e-4):
        with pytest.raises(NotYet):
            expect_call(np.array, wrong, gives=thirds)


def test_expect_unchanged_names_the_mutated_argument_and_keeps_the_original():
    def shift(rng, splits, by):
        rng.random()
        splits[0][0][:] -= by

    splits = [(np.array([1.0, np.nan]), "a")]
    expect_unchanged(shift, np.random.default_rng(0), splits, by=0)
    with pytest.raises(NotYet, match="changed its argument `splits`"):
        expect_unchanged(shift, np.random.default_rng(0), splits, by=1)
    assert splits[0][0][0] == 1
