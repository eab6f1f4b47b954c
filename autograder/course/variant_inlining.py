"""Replace the import of `get_variant` with its source and the parameter sets, and read that back.

The inlined code begins with a comment that holds a digest of each variant's sets. It is part of the
cell's text, because Colab drops metadata.
"""

import ast
import json
import re
from collections.abc import Collection, Mapping
from functools import cache
from importlib import resources

from autograder.analysis import parsing
from autograder.course.minifying import minify_source
from autograder.instant_checks import variants as student_api
from autograder.model.variants import digest_sets

MODULE_NAME = student_api.__name__
_TITLE = "# @title Run this cell: it holds every student's numbers. You do not need to read it.\n"
_DIGEST_PREFIX = "# Parameter sets:"
_DIGEST_LINE = re.compile(_DIGEST_PREFIX.encode() + rb"((?: [\w-]+=[0-9a-f]{8})*)")
_INLINED_CODE = re.compile(rf"^# fmt: off\n{_DIGEST_PREFIX}.*^# fmt: on$", re.DOTALL | re.MULTILINE)
_TEMPLATE = """\
# fmt: off
{digest_line}
_variants = {{"__name__": "_variants"}}
exec(compile(r'''
{code}
''', "<variants>", "exec"), _variants)
_variants.update(_namespace=globals(), _sets=__import__("json").loads(r'''{sets}'''))  # noqa: E501
{bindings}
# fmt: on"""


def find_import(source: str) -> ast.ImportFrom | None:
    """Return the statement by which the code cell `source` imports from `MODULE_NAME`, if any."""
    for statement in parsing.parse_statements(source) if MODULE_NAME in source else ():
        if isinstance(statement, ast.ImportFrom) and statement.module == MODULE_NAME:
            return statement
    return None


def add_title(source: str) -> str:
    """Give the importing cell `source` a Colab form title: its opening comment, or the default."""
    if source.startswith("#"):
        return re.sub(r"\A# (?!@)", "# @title ", source)
    return _TITLE + source


def is_inlined(source: str) -> bool:
    """Return whether `source` is a released cell that holds the parameter sets."""
    return _DIGEST_PREFIX in source and bool(_INLINED_CODE.search(source))


def inline_sets(source: str, sets: Mapping[str, Collection[str]]) -> str:
    """Return `source` with code that holds `sets`, in place of the import or of other sets."""
    source = restore_import(source)
    statement = find_import(source)
    assert statement is not None
    digests = (f"{name}={digest_sets(literals)}" for name, literals in sets.items())
    lines = source.split("\n")
    lines[statement.lineno - 1 : statement.end_lineno] = [
        _TEMPLATE.format(
            digest_line=" ".join([_DIGEST_PREFIX, *digests]),
            code=_read_student_code(),
            sets=json.dumps(sets).replace("'''", r"\u0027" * 3),
            bindings="\n".join(
                f'{alias.name} = _variants["{alias.name}"]' for alias in statement.names
            ),
        )
    ]
    return "\n".join(lines)


def pin_sets(source: str, literals: Mapping[str, str]) -> str:
    """Return the released cell `source` with only `literals`, one set for each variant."""
    return inline_sets(source, {name: [literal] for name, literal in literals.items()})


def restore_import(source: str) -> str:
    """Return `source` with the import in place of the inlined code, if it has any."""

    def format_import(match: re.Match[str]) -> str:
        names = re.findall(r"^(\w+) = _variants\[", match[0], re.MULTILINE)
        return f"from {MODULE_NAME} import {', '.join(names)}"

    return _INLINED_CODE.sub(format_import, source)


def read_embedded_digests(notebook_file: bytes) -> dict[str, str] | None:
    """Return the digest of each variant's sets in `notebook_file`, or None if it has no sets."""
    match = _DIGEST_LINE.search(notebook_file.replace(b"\0", b""))  # it may be UTF-16
    return dict(re.findall(r"(\S+)=(\S+)", match[1].decode())) if match else None


@cache
def _read_student_code() -> str:
    """Return the two modules that run in a student's kernel as one, without their docstrings."""
    package = resources.files("autograder")
    ids, api = (
        minify_source(package.joinpath(path).read_text(encoding="utf-8"))
        for path in ("model/variant_ids.py", "instant_checks/variants.py")
    )
    return (
        ids + "\n" + re.sub(r"^from (__future__|autograder\S+) .*\n", "", api, flags=re.MULTILINE)
    )
