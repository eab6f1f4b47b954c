"""Split a name or a heading into words, in any script."""

import itertools
import unicodedata


def split_casefolded_words(text: str) -> list[str]:
    """Return the runs of letters and digits in `text`, normalized and case-folded."""
    runs = itertools.groupby(unicodedata.normalize("NFKC", text).casefold(), is_letter_or_digit)
    return ["".join(run) for is_word, run in runs if is_word]


def is_letter_or_digit(character: str) -> bool:
    """Like `str.isalnum`, but also true for the vowel marks of scripts such as Devanagari."""
    return unicodedata.category(character)[0] in "LMN"
