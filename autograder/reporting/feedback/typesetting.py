"""Render code, Markdown, HTML and terminal output as safe HTML, falling back to plain text."""

import re
from functools import lru_cache
from typing import Any

import mistune
import pygments
from latex2mathml.converter import convert
from markupsafe import Markup, escape
from nbconvert.filters.ansi import strip_ansi
from nbconvert.filters.markdown_mistune import MarkdownWithMath, MathInlineParser
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from autograder.reporting import sanitize
from autograder.resource_limits import CpuTimeoutError, limit_cpu_time

#: The CPU time allowed for one text.
CPU_TIMEOUT_SECONDS = 1.0
#: The most characters in a text, and in the HTML rendered from it.
MAX_TEXT_LENGTH, MAX_HTML_LENGTH = 100_000, 500_000
#: Only texts shorter than this are cached, which bounds the cache's memory.
MAX_CACHED_LENGTH = 10_000

_FORMATTER = HtmlFormatter(nowrap=True)
_COMMENT_LANGUAGE = "text/x-comment"
#: Stars between two operands, as in `2*a*b` and `(x)**2`, which Markdown would take for emphasis.
_MULTIPLICATION_PATTERN = (
    r"(?<=[0-9A-Za-z\u0370-\u03ff²³)\]])\*{1,2}(?=[0-9A-Za-z\u0370-\u03ff(]|[-.]\d)"
)


def render_plain_text(text: str) -> Markup:
    """Return `text` in a `<pre>`, without ANSI codes or overwritten lines, truncated if long."""
    if len(text) > MAX_TEXT_LENGTH:
        omission = f"\n[{len(text) - MAX_TEXT_LENGTH:,} characters left out]\n"
        text = text[: MAX_TEXT_LENGTH // 2] + omission + text[-MAX_TEXT_LENGTH // 2 :]
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in strip_ansi(text).split("\n"))
    return Markup("<pre>%s</pre>") % "\n".join(lines).rstrip()


def render_rich_text(text: str, language: str) -> Markup:
    """Render `text` if `language` is `text/markdown` or `text/html`, and otherwise highlight it.

    Image URLs are left unchanged, for the caller to replace.
    """
    if len(text) > MAX_TEXT_LENGTH:
        return render_plain_text(text)
    if len(text) < MAX_CACHED_LENGTH:
        return _render_cached(text, language)
    return _render_uncached(text, language)


def render_comment(text: str) -> Markup:
    """Render a marker's Markdown and maths. Line breaks are kept, and HTML is escaped."""
    return render_rich_text(text, _COMMENT_LANGUAGE)


def _render_uncached(text: str, language: str) -> Markup:
    """Render like `render_rich_text`. Any failure or timeout gives plain text."""
    try:
        with limit_cpu_time(CPU_TIMEOUT_SECONDS):
            if language == "text/markdown":
                rendered = sanitize.escape_unknown_tags(_check_length(_MARKDOWN.render(text)))
                html = sanitize.sanitize_html(rendered, resolve_image=str)
            elif language == _COMMENT_LANGUAGE:
                html = sanitize.sanitize_html(_check_length(_COMMENT_MARKDOWN.render(text)))
            elif language == "text/html":
                html = sanitize.sanitize_html(text, resolve_image=str)
            else:
                html = Markup(_highlight_code(text, language))
            return Markup(_check_length(html))
    except Exception, CpuTimeoutError:  # parsers fail in many ways, and the page must still be made
        return render_plain_text(text)


# Most cells are the instructor's, and so the same for the whole class.
_render_cached = lru_cache(maxsize=512)(_render_uncached)


def _check_length(html: str) -> str:
    """Return `html`, or raise `ValueError` if it exceeds `MAX_HTML_LENGTH`."""
    if len(html) > MAX_HTML_LENGTH:
        raise ValueError(
            f"The HTML has {len(html):,} characters; the limit is {MAX_HTML_LENGTH:,}."
        )
    return html


def _highlight_code(code: str, language: str) -> str:
    return f"<pre>{pygments.highlight(code, _get_lexer(language), _FORMATTER)}</pre>"


@lru_cache(maxsize=16)
def _get_lexer(language: str) -> Lexer:
    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return get_lexer_by_name("text")


def _render_maths(latex: str, display: str) -> str:
    """Convert `latex` to MathML, or show it as code if it is invalid."""
    try:
        # latex2mathml supports `align*` but not the equivalent `aligned`.
        mathml = convert(latex.replace("{aligned}", "{align*}"), display=display)
    except Exception:  # latex2mathml's errors share no base class
        return f"<code>{escape(latex)}</code>"
    # Add a space after a function's name, or a browser renders `\sin x` as "sinx".
    return re.sub(r"(<mi>[a-z]{2,}</mi>)(?=<m[in]>)", r'\1<mspace width="0.17em"></mspace>', mathml)


class _MarkdownRenderer(mistune.HTMLRenderer):
    """Adds highlighting and maths. mistune calls the method that is named after each token type."""

    def block_code(self, code: str, info: str | None = None) -> str:
        return _highlight_code(code, (info or "").partition(" ")[0])

    def literal_text(self, text: str) -> str:
        return text

    def inline_math(self, body: str) -> str:
        return _render_maths(body, "inline")

    def block_math(self, body: str) -> str:
        return _render_maths(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return _render_maths(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")


def _parse_literal_text(_parser: Any, match: re.Match[str], state: Any) -> int:
    state.append_token({"type": "literal_text", "raw": match[0]})
    return match.end()


def _create_markdown_parser(*, is_comment: bool) -> Any:
    """Return a parser that filters no URLs, since `sanitize_html` does that for all output."""
    parser = MarkdownWithMath(
        _MarkdownRenderer(escape=is_comment, allow_harmful_protocols=True),
        inline=MathInlineParser(hard_wrap=is_comment),
        plugins=[mistune.plugins.import_plugin(name) for name in ("strikethrough", "table", "url")],
    )
    parser.inline.register("times", _MULTIPLICATION_PATTERN, _parse_literal_text, before="emphasis")
    return parser


_MARKDOWN = _create_markdown_parser(is_comment=False)
_COMMENT_MARKDOWN = _create_markdown_parser(is_comment=True)
