"""Render the student's view of an autograded notebook as safe HTML, cell by cell."""

import contextlib
import posixpath
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from markupsafe import Markup
from nbconvert.filters.ansi import strip_ansi

from autograder.course import inlining
from autograder.model.types import Files
from autograder.reporting import plain_text, sanitize
from autograder.reporting.feedback import images, typesetting
from autograder.reporting.feedback.images import SolutionOutputs, lacks_solution_output
from autograder.reporting.feedback.typeset_cache import TypesetCache, TypesetEntries
from autograder.reporting.sanitize import Output, coerce_dict, coerce_text

#: The CPU time for one notebook, after which the rest of it is shown as plain text.
NOTEBOOK_CPU_SECONDS = 3.0
#: The total length of one page's `data:` URLs in Markdown, which can refer to one file many times.
MAX_IMAGE_CHARACTERS = 20_000_000
#: The maximum number of submitted images to show that no cell refers to.
MAX_UNREFERENCED_IMAGES = 12
#: What reading or rendering a missing or malformed notebook may raise.
NOTEBOOK_ERRORS = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)

_LINE_OF_CODE = re.compile(r"^[ \t]*[^#\s]", re.MULTILINE)
_LANGUAGES_WITH_HASH_COMMENTS = ("python", "r", "julia", "bash", "octave")
#: The form in which Colab pastes an image into Markdown.
_INLINE_IMAGE = re.compile(r"data:(image/(?:png|jpeg|gif|webp));base64,([A-Za-z0-9+/=]+)")


@dataclass(frozen=True, slots=True)
class RenderedCell:
    """One cell's source and outputs as HTML, with the flags that templates need."""

    #: The grade id, if there is one.
    name: str
    is_code: bool
    is_answer: bool
    is_folded: bool
    is_illustration: bool
    #: Empty for a cell with nothing in it.
    source: Markup
    outputs: tuple[Markup, ...]
    #: For the instructor's prose: what the student's notebook had in its place, if that differs.
    student_source: Markup = Markup()  # noqa: RUF009
    #: The solution's outputs, if the cell should have shown a figure or a table and did not.
    solution_outputs: tuple[Markup, ...] = ()


def get_student_cells(notebook: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the cells of `notebook` without hidden tests, marking schemes or revealing outputs."""
    if "autograder" not in notebook["metadata"]:
        return []  # the kit did not write it, so it may contain hidden tests
    views = ((cell, cell["metadata"].get("autograder", {})) for cell in notebook["cells"])
    return [cell | view for cell, view in views if not view.get("staff")]


def render_notebook_cells(
    notebook: dict[str, Any], language: str, support_files: Files, directory: Path | None = None
) -> list[RenderedCell]:
    """Render the student's view of `notebook`, with images from `support_files` or `directory`."""
    return NotebookRenderer(language, support_files, directory).render_cells(notebook, {})


def typeset_notebook(notebook: dict[str, Any], language: str) -> TypesetEntries:
    """Return the cache entries for the cells' sources in the student's view of `notebook`."""
    renderer = NotebookRenderer(language, {})
    for cell in get_student_cells(notebook):
        renderer.render_source(cell, coerce_dict(cell["metadata"].get("nbgrader")))
    return renderer.typeset_cache.used_entries


def render_markdown(source: str, files: Files, attachments: dict[str, Any]) -> Markup:
    """Render the Markdown `source`, embedding its images from `files` or `attachments`."""
    return NotebookRenderer("text", files).render_markup(source, "text/markdown", attachments)


class NotebookRenderer:
    """Renders one notebook within a budget of CPU time and of embedded image size."""

    def __init__(
        self,
        language: str,
        support_files: Files,
        directory: Path | None = None,
        typeset_cache: TypesetCache | None = None,
    ) -> None:
        self.typeset_cache = typeset_cache or TypesetCache()
        self.language = language
        self.support_files = support_files
        self.directory = directory
        self.deadline = time.thread_time() + NOTEBOOK_CPU_SECONDS
        self.remaining_image_characters = MAX_IMAGE_CHARACTERS
        self.embedded_file_names: set[str] = set()
        #: The downscaled form of each image, by its original URL.
        self._scaled: dict[str, str] = {}

    def render_cells(
        self, notebook: dict[str, Any], solution_outputs: SolutionOutputs
    ) -> list[RenderedCell]:
        """Render the student's view of `notebook`, adding the `solution_outputs` that it lacks."""
        sources = {
            cell: inlining.restore_authored_source(cell.released_source)
            for cell in solution_outputs
        }
        # Cells are matched by source, so two with equal source would be ambiguous.
        source_counts = Counter(sources.values())
        by_source = {
            source: solution_outputs[cell]
            for cell, source in sources.items()
            if source_counts[source] == 1
        }
        return [self.render_cell(cell, by_source) for cell in get_student_cells(notebook)]

    def embed_unreferenced_images(self) -> dict[str, str]:
        """Return a `data:` URL, by file name, for each submitted image that no cell shows."""
        if self.directory is None:
            return {}
        names = {
            path.name for path in self.directory.glob("[!.]*") if images.is_image_file(path.name)
        }
        unreferenced_names = sorted(names - self.embedded_file_names - self.support_files.keys())[
            :MAX_UNREFERENCED_IMAGES
        ]
        return {
            name: url for name in unreferenced_names if (url := self.embed_image(quote(name), {}))
        }

    def render_cell(
        self, cell: dict[str, Any], outputs_by_source: Mapping[str, Sequence[Output]]
    ) -> RenderedCell:
        """Render `cell`. `outputs_by_source` has the solution's outputs for each provided cell."""
        metadata = coerce_dict(cell.get("metadata"))
        nbgrader_metadata, tags = coerce_dict(metadata.get("nbgrader")), metadata.get("tags")
        outputs = sanitize.normalize_outputs(cell.get("outputs"))
        is_answer = bool(nbgrader_metadata.get("solution"))
        is_provided = cell.get("cell_type") == "code" and not is_answer
        solution_outputs = (
            outputs_by_source.get(coerce_text(cell.get("source")), ()) if is_provided else ()
        )
        missing_outputs = (
            solution_outputs if lacks_solution_output(outputs, solution_outputs) else ()
        )
        source, student_source = self.render_source(cell, nbgrader_metadata), Markup()
        if "present_text" in cell:
            current_cell = cell | {"source": cell["present_text"]}
            source, student_source = self.render_source(current_cell, nbgrader_metadata), source
        return RenderedCell(
            name=coerce_text(nbgrader_metadata.get("grade_id")),
            is_code=cell.get("cell_type") != "markdown",
            is_answer=is_answer,
            is_folded=bool(coerce_dict(metadata.get("jupyter")).get("source_hidden")),
            is_illustration=isinstance(tags, list) and "illustration" in tags,
            source=source,
            outputs=tuple(
                html for html in map(self.render_output, outputs) if _has_visible_content(html)
            ),
            student_source=student_source,
            solution_outputs=tuple(map(self.render_output, missing_outputs)),
        )

    def render_source(self, cell: dict[str, Any], nbgrader_metadata: dict[str, Any]) -> Markup:
        """Render the source of `cell`; empty if it is blank, or a test with only comments."""
        cell_type, source = cell.get("cell_type"), coerce_text(cell.get("source"))
        is_test = (
            cell_type == "code"
            and nbgrader_metadata.get("grade")
            and not nbgrader_metadata.get("solution")
        )
        # The release of a fully hidden test contains only a comment, which is not worth showing.
        has_hash_comments = self.language.lower() in _LANGUAGES_WITH_HASH_COMMENTS
        is_only_comments = has_hash_comments and not _LINE_OF_CODE.search(source)
        if not source.strip() or (is_test and is_only_comments):
            return Markup()
        if cell_type == "markdown":
            return self.render_markup(source, "text/markdown", coerce_dict(cell.get("attachments")))
        return self.render_text(source, self.language if cell_type == "code" else "text")

    def render_output(self, output: Output) -> Markup:
        """Render the richest supported form of a normalised `output`."""
        if output["output_type"] == "stream":
            return typesetting.render_plain_text(plain_text.redact_paths(output["text"]))
        if output["output_type"] == "error":
            entries = output["traceback"] or [f"{output['ename']}: {output['evalue']}"]
            traceback = plain_text.shorten_traceback([strip_ansi(entry) for entry in entries])
            return Markup('<div class="raised">%s</div>') % typesetting.render_plain_text(traceback)
        bundle = output["data"]
        fallback_text = bundle.get("text/plain", "")
        if url := sanitize.get_image_url(bundle):
            return Markup('<img src="%s" alt="%s">') % (url, fallback_text[:200])
        if html := bundle.get("text/html"):
            return self.render_markup(html, "text/html", {})
        if markdown := bundle.get("text/markdown") or bundle.get("text/latex"):
            return self.render_markup(markdown, "text/markdown", {})
        return typesetting.render_plain_text(fallback_text)

    def render_text(self, source: str, language: str) -> Markup:
        """Render `source` as `language`, or as plain text once the CPU budget is spent."""
        if time.thread_time() > self.deadline:
            return typesetting.render_plain_text(source)
        return self.typeset_cache.render_rich_text(source, language)

    def render_markup(self, source: str, language: str, attachments: dict[str, Any]) -> Markup:
        """Render Markdown or HTML `source`, and embed or omit each of its images."""
        source, attachments = _extract_inline_images(source, attachments)
        html = self.render_text(source, language)
        if "<img" not in html:
            return html
        with contextlib.suppress(ValueError):
            return sanitize.sanitize_html(html, lambda url: self.embed_image(url, attachments))
        return typesetting.render_plain_text(source)

    def embed_image(self, url: str, attachments: dict[str, Any]) -> str | None:
        """Return the image at `url` as a `data:` URL; None if remote, missing or over budget."""
        if self.remaining_image_characters < 0:
            return None
        name = posixpath.normpath(unquote(url))
        downscale = self.typeset_cache.downscale_image
        if name.startswith("attachment:"):
            url = sanitize.get_image_url(coerce_dict(attachments.get(name.partition(":")[2])))
        elif name in self.support_files:
            url = images.make_file_url(name, self.support_files[name])
            downscale = images.downscale_image  # or each student's cache would have a copy
        elif self.directory and (contents := images.read_image_file(self.directory, name)):
            url = images.make_file_url(name, contents)
            self.embedded_file_names.add(name)
        if url not in self._scaled:
            is_over_budget = time.thread_time() > self.deadline + NOTEBOOK_CPU_SECONDS
            self._scaled[url] = url if is_over_budget else downscale(url)
        self.remaining_image_characters -= len(self._scaled[url])
        return sanitize.filter_data_url(self._scaled[url])


def _extract_inline_images(source: str, attachments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Move the inline images of `source` into `attachments`, to keep it within the length limit."""
    all_attachments = dict(attachments)

    def attach_image(match: re.Match[str]) -> str:
        name = f"pasted-{match.start()}"
        all_attachments[name] = {match[1]: match[2]}
        return f"attachment:{name}"

    return _INLINE_IMAGE.sub(attach_image, source), all_attachments


def _has_visible_content(html: Markup) -> bool:
    return "<img" in html or bool(re.sub(r"<[^<>]*>", "", html).strip())
