"""Sanitize students' text and outputs for the formgrader and for the kit's own pages."""

import base64
import contextlib
import re
import string
from collections.abc import Callable
from typing import Any

import nh3
from markupsafe import Markup
from pygments.token import STANDARD_TYPES

Output = dict[str, Any]

#: nh3 cannot be interrupted, and its time grows with the square of the nesting.
MAX_TAG_COUNT = 10_000

_BITMAP_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SVG_TYPE = "image/svg+xml"
#: A widget cannot be displayed without its kernel.
WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
_TEXT_TYPES = ("text/plain", "text/html", "text/markdown", "text/latex", _SVG_TYPE)

_EMPHASIS_TAGS = "b|big|code|del|em|font|i|s|small|strike|strong|tt|u"
_BASE64_ALPHABET = f"{string.ascii_letters}{string.digits}+/=".encode()
_STRUCTURE_TAGS = (
    "a|abbr|blockquote|br|caption|center|col|colgroup|dd|details|div|dl|dt|figcaption|figure|h1|h2|"
    "h3|h4|h5|h6|hr|img|ins|kbd|li|mark|ol|p|pre|span|sub|summary|sup|table|tbody|td|tfoot|th|"
    "thead|tr|ul"
)
_MATHS_TAGS = (
    "math|menclose|mfrac|mi|mn|mo|mover|mpadded|mphantom|mroot|mrow|mspace|msqrt|mstyle|msub|"
    "msubsup|msup|mtable|mtd|mtext|mtr|munder|munderover"
)
_MATHS_ATTRIBUTES = (
    "accent|columnalign|display|displaystyle|fence|form|largeop|linethickness|lspace|mathvariant|"
    "maxsize|minsize|movablelimits|notation|rspace|scriptlevel|stretchy|width"
)
_TAGS = f"{_EMPHASIS_TAGS}|{_STRUCTURE_TAGS}|{_MATHS_TAGS}"
_ATTRIBUTES = {
    "a": {"href", "title"},
    "img": {"src", "alt", "title", "width"},
    "ol": {"start"},
    "td": {"colspan", "rowspan"},
    "th": {"colspan", "rowspan"},
    **{tag: set(_MATHS_ATTRIBUTES.split("|")) for tag in _MATHS_TAGS.split("|")},
}

# A parser reopens unclosed emphasis in every later paragraph, without limit if attributes differ.
_EMPHASIS_WITH_ATTRIBUTES = re.compile(rf"<({_EMPHASIS_TAGS})\s[^<>]*>", re.IGNORECASE)
_MALFORMED_EMPHASIS = re.compile(rf"<(?=(?:{_EMPHASIS_TAGS})[\s/])", re.IGNORECASE)
_UNKNOWN_TAG = re.compile(rf"<(?!!--|/?(?:{_TAGS}|style)[\s/>])", re.IGNORECASE)
_TAG_IN_MARKDOWN = re.compile(r"<(?!/?(?:br|b|i|em|strong|u|sub|sup|hr|p) ?/?>)(?=[a-zA-Z/!?])")


def filter_data_url(url: str) -> str | None:
    """Return `url` if it embeds an image, so that showing it needs no request; otherwise None."""
    return url if url.startswith("data:image/") else None


def sanitize_html(
    source: str, resolve_image: Callable[[str], str | None] = filter_data_url
) -> Markup:
    """Return `source` with only text, tables, links, images and maths.

    `resolve_image` returns the URL to use for each image, or None to omit it. Raises `ValueError`
    if `source` has more than `MAX_TAG_COUNT` tags.
    """
    source = _MALFORMED_EMPHASIS.sub("&lt;", _EMPHASIS_WITH_ATTRIBUTES.sub(r"<\1>", source))
    if source.count("<") > MAX_TAG_COUNT:
        raise ValueError(f"The HTML has more than {MAX_TAG_COUNT:,} tags.")

    def filter_attribute(_tag: str, name: str, value: str) -> str | None:
        if name == "href":
            return value if value.startswith(("https://", "http://", "mailto:")) else None
        return resolve_image(value) if name == "src" else value

    cleaned = nh3.clean(
        source,
        tags=set(_TAGS.split("|")),
        attributes=_ATTRIBUTES,
        attribute_filter=filter_attribute,
        allowed_classes={"span": set(STANDARD_TYPES.values())},
        url_schemes={"attachment", "data", "http", "https", "mailto"},
    )
    return Markup(cleaned)


def escape_unknown_tags(source: str) -> str:
    """Escape the tags in `source` that `sanitize_html` would drop, so that they show as text."""
    return _UNKNOWN_TAG.sub("&lt;", source)


def sanitize_markdown(source: str) -> str:
    """Disable the HTML in `source`, except a few tags without attributes, for the formgrader.

    "<script>" becomes "< script>": a space is harmless in formulas and in code.
    """
    return _TAG_IN_MARKDOWN.sub("< ", source)


def sanitize_attachments(attachments: dict[str, Any]) -> dict[str, Any]:
    """Return only the bitmaps in a cell's `attachments`."""
    bitmaps = {name: _select_bitmaps(coerce_dict(bundle)) for name, bundle in attachments.items()}
    return {name: bundle for name, bundle in bitmaps.items() if bundle}


def normalize_outputs(raw_outputs: object) -> list[Output]:
    """Convert arbitrary JSON to valid cell outputs, dropping the rest. HTML is not sanitized."""
    outputs = (
        (_normalize_output(coerce_dict(output)) for output in raw_outputs)
        if isinstance(raw_outputs, list)
        else ()
    )
    return [output for output in outputs if output]


def sanitize_outputs(raw_outputs: object) -> list[Output]:
    """Normalise `raw_outputs` and sanitize their HTML, since the formgrader does not."""
    return [
        output | {"data": _sanitize_bundle(output["data"])} if "data" in output else output
        for output in normalize_outputs(raw_outputs)
    ]


def get_image_url(bundle: dict[str, Any]) -> str:
    """Return a `data:` URL for the image in a MIME `bundle`, or "" if it has none."""
    for mime_type, encoded in _select_bitmaps(bundle).items():
        return f"data:{mime_type};base64,{encoded}"
    svg = coerce_text(bundle.get(_SVG_TYPE))
    if "<" in svg:  # inside <img>, an SVG can neither run nor fetch anything
        return make_data_url(_SVG_TYPE, svg.encode())
    return f"data:{_SVG_TYPE};base64,{svg}" if svg else ""


def make_data_url(mime_type: str, contents: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(contents).decode()}"


def coerce_text(value: object) -> str:
    """Return a notebook's text field as a string. Lines are joined, and other types give ""."""
    joined = "".join(map(str, value)) if isinstance(value, list) else value
    return joined.encode(errors="replace").decode() if isinstance(joined, str) else ""


def coerce_dict(value: object) -> dict[str, Any]:
    """Return `value` if it is a dict, and otherwise an empty dict."""
    return value if isinstance(value, dict) else {}


def _normalize_output(output: dict[str, Any]) -> Output | None:
    """Return `output` in valid nbformat, or None if it is a widget or has no data."""
    output_type = output.get("output_type")
    if output_type == "stream":
        name = "stderr" if output.get("name") == "stderr" else "stdout"
        return {"output_type": output_type, "name": name, "text": coerce_text(output.get("text"))}
    if output_type == "error":
        lines = output.get("traceback")
        return {
            "output_type": output_type,
            "ename": coerce_text(output.get("ename")),
            "evalue": coerce_text(output.get("evalue")),
            "traceback": [coerce_text(line) for line in lines] if isinstance(lines, list) else [],
        }
    if not isinstance(bundle := output.get("data"), dict) or WIDGET_MIME_TYPE in bundle:
        return None
    kept = _select_bitmaps(bundle) | {
        mime_type: coerce_text(bundle[mime_type])
        for mime_type in _TEXT_TYPES
        if mime_type in bundle
    }
    # Without its style and script, scikit-learn's estimator diagram shows only this fallback text.
    if "please rerun this cell" in kept.get("text/html", ""):
        del kept["text/html"]
    return {"output_type": "display_data", "data": kept, "metadata": {}}


def _sanitize_bundle(bundle: dict[str, str]) -> dict[str, str]:
    """Return a MIME `bundle` with its markup sanitized, and any SVG wrapped in an `<img>`."""
    sanitized = {
        mime_type: value
        for mime_type, value in bundle.items()
        if mime_type in (*_BITMAP_TYPES, "text/plain")
    }
    for mime_type in bundle.keys() & {"text/markdown", "text/latex"}:
        sanitized[mime_type] = sanitize_markdown(bundle[mime_type])
    if _SVG_TYPE in bundle:
        image_tag = Markup('<img alt="figure" src="%s">') % get_image_url(
            {_SVG_TYPE: bundle[_SVG_TYPE]}
        )
        sanitized["text/html"] = str(image_tag)
    elif "text/html" in bundle:
        with contextlib.suppress(ValueError):  # the plain text is shown in its place
            sanitized["text/html"] = str(sanitize_html(bundle["text/html"]))
    return sanitized


def _select_bitmaps(bundle: dict[str, Any]) -> dict[str, str]:
    """Return the valid base64 bitmaps in `bundle`, by MIME type."""
    bitmaps = {
        mime_type: _normalize_base64(bundle[mime_type])
        for mime_type in _BITMAP_TYPES
        if mime_type in bundle
    }
    return {mime_type: encoded for mime_type, encoded in bitmaps.items() if encoded}


def _normalize_base64(value: object) -> str:
    """Return `value` without whitespace, or "" if it is not base64.

    This uses `bytes.translate`, since a regular expression is slow on large figures.
    """
    encoded = coerce_text(value).encode()
    other_bytes = encoded.translate(None, _BASE64_ALPHABET)
    return "" if other_bytes.strip() else b"".join(encoded.split()).decode()
