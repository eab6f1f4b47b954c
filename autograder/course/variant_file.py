"""Read and write `source/<assignment>/.variants.json`, which stores the drawn parameter sets.

Grading reads the sets only from this file. A change to a generator, to the seed or to NumPy
therefore cannot change the numbers that a submission is graded on.
"""

import keyword
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from autograder.errors import UserError
from autograder.model.variants import VariantSets, VariantTable, parse_parameters

FILE_NAME = ".variants.json"
MIN_SET_COUNT = 3
#: A variant's name is part of a comment in the released notebook.
NAME_PATTERN = r"\A[A-Za-z0-9_-]+\Z"


class _StoredSets(msgspec.Struct):
    solution: str
    students: Annotated[tuple[str, ...], msgspec.Meta(min_length=MIN_SET_COUNT)]


class _StoredTable(msgspec.Struct):
    format: Literal[1]
    seed: str
    variants: dict[Annotated[str, msgspec.Meta(pattern=NAME_PATTERN)], _StoredSets]


def read_table(source_directory: Path) -> VariantTable:
    """Return the sets that are stored in `source_directory`; an empty table if there are none.

    Raise `UserError` if the file is damaged or has a later format.
    """
    path = source_directory / FILE_NAME
    try:
        stored = msgspec.json.decode(path.read_bytes(), type=_StoredTable)
        for sets in stored.variants.values():
            for literal in (sets.solution, *sets.students):
                validate_literal(literal)
    except FileNotFoundError:
        return VariantTable()
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise UserError(
            f"{path} cannot be read: {error}. Restore it from version control. If the assignment "
            "has not been handed out, you can instead delete it and run `autograder build`."
        ) from error
    return VariantTable(
        stored.seed,
        {name: VariantSets(sets.solution, sets.students) for name, sets in stored.variants.items()},
    )


def encode_table(table: VariantTable) -> bytes:
    """Return the contents of the file that stores `table`, with one set on each line."""
    variants = {
        name: _StoredSets(sets.solution, sets.students)
        for name, sets in sorted(table.variants.items())
    }
    return msgspec.json.format(msgspec.json.encode(_StoredTable(1, table.seed, variants))) + b"\n"


def validate_literal(literal: str) -> None:
    """Raise `ValueError` unless `literal` is a dict of Python literals, keyed by identifiers."""
    try:
        names = vars(parse_parameters(literal))
    except SyntaxError, ValueError, TypeError, MemoryError, RecursionError:
        raise ValueError(
            f"{literal[:200]!r} is not a dict of finite numbers, strings, tuples, lists and dicts"
        ) from None
    for name in names:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"the parameter name {name!r} is not a Python identifier")
