"""List the ids that one typing error makes of a student's id."""

import string

from autograder.model.variant_ids import normalize_id

_ALPHABET = string.ascii_lowercase + string.digits + "._-"


def list_mistyped_ids(student_id: str) -> list[str]:
    """Return the normalized ids one deletion, swap, insertion or substitution from `student_id`."""
    edited_ids = []
    for index in range(len(student_id) + 1):
        prefix, suffix = student_id[:index], student_id[index:]
        edited_ids += [prefix + suffix[1:], prefix + suffix[1:2] + suffix[:1] + suffix[2:]]
        for character in _ALPHABET:
            edited_ids += [prefix + character + suffix, prefix + character + suffix[1:]]
    return sorted(set(map(normalize_id, edited_ids)) - {"", student_id})
