"""Which differences in text or code change its feature hashes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autograder.similarity.documents import find_shingle_spans, hash_shingles, hash_statements

KNOWN_FUNCTIONS = frozenset({"sum", "max"})
CODE = "def f(x, y):\n    a = x + 2 * y\n    b = g(x, n=1, m=2)\n    return sum(a) if b else 0"


@pytest.mark.parametrize(
    "disguised",
    [
        CODE.replace("x", "left").replace(" a ", " first ").replace("(a)", "(first)"),
        CODE.replace("x + 2 * y", "(y * 2) + x").replace("n=1, m=2", "m=2, n=1"),
        CODE.replace("g(", "helper(").replace(":\n", ':\n    """Mine."""\n    # Really.\n'),
        "\n".join(CODE.split("\n")[line] for line in (0, 2, 1, 3)),
        f"%%time\n{CODE}",
    ],
)
def test_names_order_and_comments_do_not_change_statement_hashes(disguised):
    assert (
        sorted(hash_statements(disguised, KNOWN_FUNCTIONS))
        == sorted(hash_statements(CODE, KNOWN_FUNCTIONS))
        != []
    )


@pytest.mark.parametrize(
    ("old", "new"), [("2 *", "3 *"), ("sum", "max"), ("x + 2 * y", "y + 2 * x"), ("+", "-")]
)
def test_different_code_has_different_statement_hashes(old, new):
    assert set(hash_statements(CODE.replace(old, new), KNOWN_FUNCTIONS)) != set(
        hash_statements(CODE, KNOWN_FUNCTIONS)
    )


@pytest.mark.parametrize("source", ["def f(:", "x = " + "-" * 2500 + "1", "\0"])
def test_unparsable_code_has_no_statement_hashes(source):
    assert hash_statements(source, KNOWN_FUNCTIONS) == ()


def test_shingles_ignore_code_formulas_and_punctuation():
    expected = hash_shingles("noise hides the signal", is_code=False)
    assert len(expected) == 2
    assert (
        hash_shingles("**Noise**, $ab + cd$ hides\nthe \\alpha signal!", is_code=False) == expected
    )
    assert (
        hash_shingles("total = first + second  # Noise hides the signal", is_code=True) == expected
    )
    assert len(hash_shingles("噪声掩盖信号", is_code=False)) == 4


def test_spans_exclude_code_between_comments():
    text = "x = 1  # first comes this\ny = 2  # and then that"
    spans = find_shingle_spans(text, hash_shingles(text, is_code=True), is_code=True)
    assert [text[start:end] for start, end in spans] == ["first comes this", "and then that"]


@settings(max_examples=100)
@given(st.text('ab #$"\n\\é噪', max_size=60), st.booleans())
def test_spans_are_ordered_and_disjoint(text, is_code):
    shingle_hashes = hash_shingles(text, is_code=is_code)[::4]
    spans = find_shingle_spans(text, set(shingle_hashes), is_code=is_code)
    edges = [edge for span in spans for edge in span]
    assert edges == sorted(edges)
    assert bool(spans) == bool(shingle_hashes)
