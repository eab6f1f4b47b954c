"""A cell's statements equal IPython's, and keep their line numbers."""

import ast
import random

import pytest
from IPython.core.inputtransformer2 import TransformerManager

from autograder.analysis import parsing

#: Each is one statement.
STATEMENTS = [
    "x = 1",
    "%matplotlib inline",
    "!echo it's",
    "!echo one \\\n  two \\\n  three",
    "found = !ls",
    "took = %timeit -o \\\n  f()",
    "len?",
    "??len",
    'text = """\n%magic\n!command\npip install x\n"""',
    "rest = (7\n%x)",
    "same = (a\n!= b)",
    "if x:\n    !ls \\\n -l\n    y = 2",
    "@decorated\ndef f():\n    %time g()",
    "page = 'a\x0cb\u2028c'",
]


def parse_with_ipython(source):
    return ast.parse(TransformerManager().transform_cell(source)).body


def test_statements_equal_those_of_ipython_and_keep_their_lines():
    rng = random.Random(0)
    for _ in range(150):
        sources = rng.choices(STATEMENTS[:-1], k=rng.randint(1, 5))
        source = "".join(
            rng.choice(["", "\n", "\n# note\n"]) + f"{statement_source}\n"
            for statement_source in sources
        )
        statements = parsing.parse_statements(source)
        assert list(map(ast.dump, statements)) == list(map(ast.dump, parse_with_ipython(source))), (
            source
        )
        assert [
            parsing.extract_source(source, [statement]) for statement in statements
        ] == sources, source


@pytest.mark.parametrize("line_ending", ["\n", "\r\n", "\r"])
def test_only_python_line_endings_split_lines(line_ending):
    source = line_ending.join(["%time 1", STATEMENTS[-1], "y = 2"])
    assert (
        parsing.extract_source(source, list(parsing.parse_statements(source)[1:]))
        == f"{STATEMENTS[-1]}\ny = 2"
    )


@pytest.mark.parametrize(
    ("source", "lines"),
    [
        ("\n\n  x = 1\n  y = 2", [(3, 3), (4, 4)]),
        ("!echo (open\nx = 1", [(1, 1), (2, 2)]),
        (">>> x = 1\n>>> y = 2", [(1, 1), (2, 2)]),
        ("\n%%time\nx = 1\n!ls\ny = 2\n", [(2, 5)]),
        ("%%bash\nfor f in *; do echo $f; done", [(1, 2)]),
    ],
)
def test_indents_prompts_and_cell_magics_are_parsed_as_in_ipython(source, lines):
    statements = parsing.parse_statements(source)
    assert len(statements) == len(parse_with_ipython(source))
    assert [(statement.lineno, statement.end_lineno) for statement in statements] == lines


def test_definitions_and_imports_are_found_under_a_cell_magic():
    source = "%%time\nimport math\nwork()\ndef f():\n    pass"
    assert (
        parsing.extract_source(source, parsing.find_definitions(source))
        == "import math\ndef f():\n    pass"
    )
    assert list(parsing.find_imported_modules(source)) == ["math"]


@pytest.mark.parametrize("source", ["def f(:", "x = '''", "\0", "  a\n b\n%c", "/", "(1)?", ""])
def test_invalid_source_has_no_statements(source):
    assert parsing.parse_statements(source) == ()
