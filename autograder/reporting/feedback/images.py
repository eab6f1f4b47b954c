"""The images on a feedback page: the student's own, and figures taken from the solution."""

import ast
import base64
import hashlib
import io
import json
import mimetypes
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from PIL import Image, ImageOps

from autograder.analysis import parsing
from autograder.course.assignment import Assignment
from autograder.course.inlining import find_required_names
from autograder.course.variants import find_dependent_cells
from autograder.model.source import CellRole, SourceCell, SourceNotebook
from autograder.reporting import sanitize
from autograder.reporting.sanitize import Output

SolutionOutputs = dict[SourceCell, list[Output]]

#: An image with more bytes than this is scaled down to at most this width and height.
MAX_UNSCALED_BYTES, MAX_SIDE_PIXELS = 300_000, 1400
#: An image with more pixels than this is omitted, since decoding takes 4 bytes per pixel.
MAX_PIXEL_COUNT = 64_000_000

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")


@lru_cache(maxsize=8)
def select_solution_outputs(assignment: Assignment, notebook: SourceNotebook) -> SolutionOutputs:
    """Return the solution's outputs that students may see, for each provided cell of `notebook`.

    A cell tagged `discussed` shows all its outputs. Any other shows only its figures, and only if
    it depends on no variable that an answer sets. It may call a solution's function. A cell that
    depends on a variant shows nothing, since the solution has other numbers than the student.
    """
    stored_outputs = _load_solution_outputs(assignment, notebook)
    required_names = find_required_names(notebook) if stored_outputs and notebook.is_python else {}
    answer_variables: set[str] = set()
    selected = {}
    for cell in notebook.cells:
        if cell.is_answer and cell.is_code:
            answer_variables |= _find_assigned_names(cell.solution_source)
        elif cell in find_dependent_cells(notebook):
            continue
        elif cell in stored_outputs and cell.is_discussed:
            selected[cell] = stored_outputs[cell]
        elif (
            cell in stored_outputs
            and cell in required_names
            and answer_variables.isdisjoint(required_names[cell])
        ):
            selected[cell] = list(filter(is_figure, stored_outputs[cell]))
    return {cell: outputs for cell, outputs in selected.items() if outputs}


def lacks_solution_output(
    student_outputs: Sequence[Output], solution_outputs: Sequence[Output]
) -> bool:
    """Return whether a cell's `student_outputs` lack the figure or text in `solution_outputs`."""
    if any(map(is_figure, solution_outputs)):
        return not any(map(is_figure, student_outputs))
    return not student_outputs or any(
        output["output_type"] == "error" for output in student_outputs
    )


def is_figure(output: Output) -> bool:
    return bool(sanitize.get_image_url(output.get("data", {})))


def _load_solution_outputs(assignment: Assignment, notebook: SourceNotebook) -> SolutionOutputs:
    """Return the outputs that `build` stored for each provided cell that is still unchanged."""
    path = assignment.course.get_solution_directory(assignment.name) / notebook.file_name
    try:
        outputs_by_cell = {
            (cell.get("id"), sanitize.coerce_text(cell["source"])): cell.get("outputs")
            for cell in json.loads(path.read_bytes())["cells"]
        }
    except OSError, ValueError, LookupError, TypeError, AttributeError:
        return {}
    return {
        cell: sanitize.normalize_outputs(
            outputs_by_cell.get((cell.cell.get("id"), cell.released_source))
        )
        for cell in notebook.cells
        if cell.role in (CellRole.PROVIDED, CellRole.LOCKED)
    }


def _find_assigned_names(source: str) -> set[str]:
    """Return the names that `source` binds or may mutate, except by `def`, `class` and `import`."""
    return {
        node.id
        for statement in parsing.parse_python_statements(source)
        if not isinstance(statement, parsing.DEFINITION_NODES)
        for node in ast.walk(statement)
        if isinstance(node, ast.Name) and _may_modify_name(node, statement)
    }


def _may_modify_name(name: ast.Name, statement: ast.stmt) -> bool:
    """Return whether `statement` may change `name`.

    `x = np.ones(2)` changes only `x`. `x.fit(y)` and `x[0] = y` may change every name in them.
    """
    if isinstance(statement, ast.Assign) and all(
        isinstance(target, ast.Name) for target in statement.targets
    ):
        return name in statement.targets
    return True


def is_image_file(name: str) -> bool:
    return mimetypes.guess_type(name)[0] in _IMAGE_TYPES


def read_image_file(directory: Path, name: str) -> bytes | None:
    """Read the image at the relative path `name`; None unless it is an image inside `directory`."""
    try:
        path = (directory / name).resolve()
        is_allowed = is_image_file(name) and path.is_relative_to(directory.resolve())
        return path.read_bytes() if is_allowed else None
    except OSError, ValueError:
        return None


def make_file_url(name: str, contents: bytes) -> str:
    """Return a `data:` URL for `contents`, with the MIME type that `name` implies."""
    return sanitize.make_data_url(mimetypes.guess_type(name)[0] or "", contents)


def downscale_image(url: str) -> str:
    """Return the `data:` `url`, as a smaller JPEG if it is large; "" if that cannot be decoded."""
    prefix, _, encoded = url.partition(";base64,")
    if len(encoded) * 3 / 4 <= MAX_UNSCALED_BYTES or "svg" in prefix:
        return url
    key = hashlib.sha256(encoded.encode(errors="replace")).digest()
    return _downscale_cached(_EncodedImage(key, [encoded]))


@dataclass(frozen=True)
class _EncodedImage:
    """A cache key for an image, which does not keep the image in memory after its first use."""

    digest: bytes
    #: The base64 text, until `_downscale_cached` removes it.
    contents: list[str] = field(compare=False)


# The instructor's images are the same for the whole class.
@lru_cache(maxsize=32)
def _downscale_cached(image: _EncodedImage) -> str:
    try:
        contents = base64.b64decode(image.contents.pop())
        return sanitize.make_data_url("image/jpeg", _encode_thumbnail(contents))
    except OSError, ValueError, SyntaxError, Image.DecompressionBombError:
        return ""


def _encode_thumbnail(contents: bytes) -> bytes:
    """Return the image in `contents` as an upright JPEG of at most `MAX_SIDE_PIXELS` a side."""
    with warnings.catch_warnings(action="ignore"):
        image = Image.open(io.BytesIO(contents), formats=["PNG", "JPEG", "GIF", "WEBP"])
    if image.width * image.height > MAX_PIXEL_COUNT:
        raise ValueError(f"The image size {image.size} exceeds {MAX_PIXEL_COUNT:,} pixels.")
    image.thumbnail((MAX_SIDE_PIXELS, MAX_SIDE_PIXELS))
    upright = ImageOps.exif_transpose(image).convert("RGBA")  # phones store rotation in EXIF
    flattened = Image.new("RGB", upright.size, "white")
    flattened.paste(upright, mask=upright)
    buffer = io.BytesIO()
    flattened.save(buffer, "JPEG", quality=80)
    return buffer.getvalue()
