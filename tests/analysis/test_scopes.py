"""The names that a cell binds and reads, checked against examples, `symtable` and real runs."""

import ast
import contextlib
import random
import symtable
import textwrap

import pytest

from autograder.analysis import parsing

#: A cell, the names that it uses, and those that it defines.
EXAMPLES = [
    ("for i in xs:\n    total = total + i", "xs total", "i total"),
    ("total = 0\nfor i in xs:\n    total += i", "xs", "i total"),
    ("check(f, holds=lambda f: f(1))", "check f", ""),
    ("def g(f):\n    return f\ng(f)", "f", "g"),
    ("def g(x=x, *rest, k: K = y) -> R:\n    return x, rest, k", "x y K R", "g"),
    ("def g():\n    def h():\n        return a, b\n    a = 1", "b", "g"),
    ("def g():\n    a = 1\n    def h():\n        nonlocal a\n        a += 1", "", "g"),
    ("def g():\n    a = 1\n    def h():\n        global a\n        return a", "a", "g"),
    ("def g():\n    global count\n    count += 1", "count", "g count"),
    ("def g():\n    return g(), h()\ndef h():\n    pass", "", "g h"),
    ("def g():\n    return x\nx = g()", "x", "g x"),
    ("[x for x in x]", "x", ""),
    ("{k: v + w for k in ks for v in k if v}", "ks w", ""),
    ("[last := x for x in xs]\nlast", "xs last", "last"),
    ("if (n := size) > 1:\n    n", "size", "n"),
    ("class A(B):\n    p = q\n    r = p", "B q", "A"),
    ("class A:\n    p = 1\n    def m(self):\n        return p, A", "p", "A"),
    ("class A:\n    p = 1\n    q = [p for _ in p]", "p", "A"),
    ("try:\n    x = f()\nexcept E as error:\n    x = error\nx", "f E", "x"),
    ("try:\n    x = f()\nexcept E:\n    pass\nx", "f E x", "x"),
    ("try:\n    x = f()\nexcept E:\n    raise\nx", "f E", "x"),
    ("try:\n    x = f()\nfinally:\n    x", "f x", "x"),
    ("with a as b, b as (c, d):\n    c", "a", "b c d"),
    ("match v:\n    case [a, *b] | {1: a, **b}:\n        a, b", "v", "a b"),
    ("match v:\n    case P(x=a):\n        r = a\n    case _:\n        r = 0\nr", "v P", "a r"),
    ("match v:\n    case 1:\n        r = 1\nr", "v r", "r"),
    ("if c:\n    x = 1\nx", "c x", "x"),
    ("if c:\n    x = 1\nelse:\n    x = 2\nx", "c", "x"),
    ("while c:\n    x = 1\nx", "c x", "x"),
    ("del x", "x", ""),
    ("x = y = 1\ndel x", "", "y"),
    ("x: T", "T", ""),
    ("a.b = c[i] = 1", "a c i", ""),
    ("import a.b, c as d\nfrom e import *\na, d", "", "a d *"),
    ("%time x = f(y)\nx", "f y", "x"),
    ("%timeit -n 10 -r2 f(y)", "f y", ""),
    ("%%time\nx = f(y)", "f y", "x"),
    ("%%writefile a.py\ndef f():\n    return y", "", ""),
    ("found = !ls\nfound, other", "other", "found"),
    ("    x = y\n    z = x", "y", "x z"),
    ("def broken(:\n    y", "", "broken"),
]


@pytest.mark.parametrize(("source", "used", "defined"), EXAMPLES)
def test_used_and_defined_names(source, used, defined):
    assert parsing.find_used_names(source) == set(used.split())
    assert parsing.find_defined_names(source) == set(defined.split())


def test_a_statement_binds_what_its_blocks_bind_and_not_what_its_functions_do():
    [statement] = parsing.parse_statements(
        "%%time\nif c:\n    x = [i for i in y]\n    def f(a):\n      b = 1"
    )
    assert list(parsing.find_bound_names(statement)) == ["f", "x"]


def test_names_are_found_in_code_that_exceeds_the_recursion_limit():
    source = "import m\ndef f(): pass\nx = " + " + ".join(["y"] * 900)
    assert (parsing.find_used_names(source), parsing.find_defined_names(source)) == (
        {"y"},
        {"m", "f", "x"},
    )


NAMES = "abcdef"
EXPRESSIONS = [
    "{n}",
    "{n}",
    "use({e}, {e})",
    "(lambda {n}: {e})",
    "[{e} for {n} in some({n})]",
    "({n} := {e})",
    "({e} if coin() else {e})",
    "(coin() and {e})",
]
STATEMENTS = ["{n} = {e}", "{n} = {e}", "use({e})", "import math as {n}"]
BLOCKS = [
    "if coin():\n{b}",
    "if coin():\n{b}\nelse:\n{b}",
    "for {n} in some({e}):\n{b}",
    "try:\n    risk()\n{b}\nexcept KeyError:\n{b}",
    "with hold({e}) as {n}:\n{b}",
    "match coin():\n  case True as {n}:\n{b}",
    "def {n}({n}=0):\n{b}",
    "def {n}():\n    global {n}\n{b}",
    "class {n}:\n{b}",
]


def generate_source(rng, templates, depth):
    """Return one of `templates` with a name for {n}, an expression for {e}, a block for {b}."""
    source, *fragments = rng.choice(templates).split("{")
    for fragment in fragments:
        if fragment[0] == "n":
            source += rng.choice(NAMES)
        elif fragment[0] == "e":
            source += generate_source(rng, EXPRESSIONS if depth > 0 else ["{n}"], depth - 1)
        else:
            source += textwrap.indent(generate_block(rng, depth - 1), "    ")
        source += fragment[2:]
    return source


def generate_block(rng, depth):
    templates = STATEMENTS + BLOCKS if depth > 0 else STATEMENTS
    return "\n".join(generate_source(rng, templates, depth) for _ in range(rng.randint(1, 3)))


@pytest.fixture(scope="module")
def cells():
    rng, valid = random.Random(0), []
    while len(valid) < 400:
        source = generate_block(rng, 2)
        with contextlib.suppress(SyntaxError):
            compile(source, "<cell>", "exec")
            valid.append(source)
    return valid


def iter_global_symbols(table):
    """Yield each table and symbol that refers to the module's scope. In a class, any may."""
    for symbol in table.get_symbols():
        may_be_global = table.get_type() != "function" or symbol.is_global()
        if may_be_global and symbol.get_name() in NAMES:
            yield table, symbol
    for child in table.get_children():
        yield from iter_global_symbols(child)


def convert_to_generators(source):
    """Replace list comprehensions, whose names the compiler merges into the enclosing scope."""

    class Generators(ast.NodeTransformer):
        def visit_ListComp(self, node):
            self.generic_visit(node)
            return ast.GeneratorExp(node.elt, node.generators)

    return ast.unparse(Generators().visit(ast.parse(source)))


@pytest.mark.slow
def test_names_agree_with_symtable(cells):
    for source in cells:
        symbols = list(
            iter_global_symbols(symtable.symtable(convert_to_generators(source), "<cell>", "exec"))
        )
        may_be_read = {symbol.get_name() for _, symbol in symbols if symbol.is_referenced()}
        certain = [s for table, s in symbols if table.get_type() == "module" or s.is_global()]
        read = {symbol.get_name() for symbol in certain if symbol.is_referenced()}
        written = {s.get_name() for s in certain if s.is_assigned() or s.is_imported()}
        assert read - written <= parsing.find_used_names(source) & set(NAMES) <= may_be_read, source
        assert parsing.find_defined_names(source) == written, source


def run_cell(source, defined_names, rng):
    """Run the cell with only `defined_names` defined, and then call its functions."""

    def risk():
        if rng.random() < 0.5:
            raise KeyError

    namespace = dict.fromkeys(defined_names, 0) | {
        "use": lambda *values: 0,
        "some": lambda value: [0] * rng.randrange(3),
        "coin": lambda: rng.random() < 0.5,
        "hold": contextlib.nullcontext,
        "risk": risk,
    }
    exec(source, namespace)
    for name in NAMES:
        if callable(namespace.get(name)):
            with contextlib.suppress(TypeError):  # a lambda that wants an argument
                namespace[name]()


@pytest.mark.slow
def test_a_cell_runs_when_given_only_the_names_that_it_uses(cells):
    rng = random.Random(0)
    for source in cells * 3:
        try:
            run_cell(source, parsing.find_used_names(source) & set(NAMES), rng)
        except NameError as error:
            # A function that reads its own local too early fails whatever earlier cells define.
            assert "is not defined" not in str(error), source
