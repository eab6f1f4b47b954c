"""Sanitize students' outputs for the formgrader. tests/browser/test_pages.py covers our pages."""

from autograder.reporting import sanitize
from tests.builders import (
    PIXEL,
    make_display_output,
)


def sanitize_bundle(data):
    [output] = sanitize.sanitize_outputs([make_display_output(data)])
    return output["data"]


def test_html_keeps_tables_and_embedded_images_without_scripts_or_requests():
    image_tag = f'<img src="data:image/png;base64,{PIXEL}">'
    hostile = (
        '<script>go()</script><img src="https://example.invalid/x" onerror="go()">'
        '<a href="javascript:go()">link</a><iframe src="x"></iframe><input onfocus="go()">'
    )
    html = sanitize_bundle({"text/html": f"<table><tr><td>7</table>{image_tag}{hostile}"})[
        "text/html"
    ]
    assert "<td>7</td>" in html
    assert image_tag in html
    assert not [word for word in ("go()", "example", "iframe", "input") if word in html]


def test_oversized_html_falls_back_to_plain_text():
    assert sanitize_bundle({"text/html": "<div>" * 19_000, "text/plain": "big"}) == {
        "text/plain": "big"
    }


def test_svg_is_wrapped_in_an_image_tag():
    for svg in ("<svg><script>go()</script></svg>", '" onload="go()'):
        [(mime_type, html)] = sanitize_bundle({"image/svg+xml": svg}).items()
        assert (mime_type, html.count("<"), html.count('"')) == ("text/html", 1, 4)
