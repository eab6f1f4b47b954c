"""Map a student's id to a parameter set, identically in their notebook and in the grader.

This module is inlined into released notebooks, so it uses Python 3.9 syntax and only the standard
library. Notebooks that students already have contain a copy: its results must never change.
"""

from __future__ import annotations

import hashlib
import re
import unicodedata

_MAX_ID_LENGTH = 200


def normalize_id(value: object) -> str:
    """Return the id `value` without case, white space or leading zeros.

    Return "" unless `value` is a string or an integer.
    """
    if isinstance(value, bool) or not isinstance(value, (str, int)):
        return ""
    if isinstance(value, int) and value.bit_length() > _MAX_ID_LENGTH:
        return ""
    text = unicodedata.normalize("NFKC", str(value)[:_MAX_ID_LENGTH]).casefold()
    text = "".join(text.split()).encode(errors="replace").decode()
    return re.sub(r"^0+(?=[0-9]+(#|$))", "", text)


def split_id(student_id: object) -> tuple[str, int]:
    """Return the normalized `student_id` without its make-up suffix, and the attempt's number.

    "S1#2" gives ("s1", 2), and "s1" gives ("s1", 1).
    """
    text = normalize_id(student_id)
    match = re.fullmatch(r"(.+)#([0-9]+)", text)
    return (match[1], int(match[2])) if match else (text, 1)


def compute_set_index(name: str, student_id: object, set_count: int) -> int:
    """Return which of the `set_count` sets of the variant `name` belongs to `student_id`.

    Each further attempt gets the next set, so a make-up differs from the attempt before it.
    """
    base_id, attempt = split_id(student_id)
    digest = hashlib.sha256(f"{name}\n{base_id}".encode()).hexdigest()
    return (int(digest, 16) + attempt) % set_count
