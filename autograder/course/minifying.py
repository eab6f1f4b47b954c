"""Shorten the source of a module that is inlined into released notebooks."""

import ast


def minify_source(text: str) -> str:
    """Return the module `text` without docstrings, comment lines and blank lines."""
    docstring_lines = {
        line_number
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        for line_number in range(node.lineno, (node.end_lineno or node.lineno) + 1)
    }
    return "\n".join(
        line
        for line_number, line in enumerate(text.split("\n"), start=1)
        if line_number not in docstring_lines and line.strip() and not line.lstrip().startswith("#")
    )
