"""Read and write tables in CSV files and Excel workbooks.

`read_spreadsheet` returns every cell as text and records the file's dialect, so that the table can
be written back in the same form. Text is never written as a formula.
"""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from unicodedata import normalize

lazy import chardet
lazy import openpyxl
lazy from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
lazy from openpyxl.styles.numbers import is_datetime
lazy from openpyxl.utils.cell import range_boundaries
lazy from openpyxl.utils.datetime import to_excel

from autograder.errors import UserError
from autograder.model.words import split_casefolded_words

#: A row number and a column index. Rows count from 1, as Excel shows them, and columns from 0.
type CellPosition = tuple[int, int]

MAX_SHEET_BYTES = 50_000_000
MAX_ROWS = 100_000
#: The header must be among this many rows at the top of the sheet.
MAX_TITLE_ROWS = 30
_DELIMITERS = ",;\t|"
_ZIP_SIGNATURE = b"PK\3\4"
#: A row with this many non-empty cells is not a title, and may be a header in another language.
_MIN_UNKNOWN_HEADER_WIDTH = 7
#: Detecting these encodings would cause more wrong guesses than right ones.
_EXCLUDED_ENCODINGS = ("mac-latin2", "mac-iceland", "mac-turkish", "mac-greek", "mac-cyrillic")
#: 1,000, or with both separators: 1,000.50 and 1.000,50.
_GROUPED_NUMBER = re.compile(
    r"[1-9],\d{3}|-?\d{1,3}(?:(?P<separator>[.,])\d{3})+(?!(?P=separator))[.,]\d+"
)

WORKBOOK_SUFFIX = ".xlsx"
#: The limit on the uncompressed size of a workbook.
MAX_EXPANDED_BYTES = 20_000_000
#: The most cells in one worksheet's table, and in all merged or linked ranges.
MAX_CELLS = 1_000_000
#: The text of a formula whose result was not saved, in the form of Excel's own error values.
UNCALCULATED = "#UNCALCULATED!"
#: Excel keeps 15 digits, so a longer id has been rounded.
_MAX_EXACT_NUMBER = 10**15
_RANGE_REFERENCE = re.compile(rb"""(?:mergeCell|hyperlink)\s[^<>]*?\bref=["']([^"'<>]*)""")

SHEET_TOO_LARGE = "{path} is larger than {megabytes} MB, the limit for a sheet."
TOO_MANY_ROWS = "{path} has more than {limit:,} rows, the limit for a sheet."
NOT_TEXT = (
    "{path} is neither text nor an .xlsx workbook. Save it as CSV in UTF-8, or as .xlsx with no "
    "password."
)
SEVERAL_WORKSHEETS = (
    "{path} lists students in several worksheets: {titles}. Only one can be read: "
    "move the rows into one, and hide or delete the others."
)
NO_HEADER = (
    "{path} has no header row that names the students. Give it a column headed id, username or "
    "email, or use the sheet that your LMS exports."
)
BAD_LINE = "Line {line} of {path} cannot be read: {error}."
ROW_TOO_WIDE = "it has more cells than the header; put quotes around {delimiter!r}"
WORKBOOK_TOO_LARGE = (
    "{path} expands to more than {megabytes} MB, the limit for a workbook. "
    "Copy the table into a new workbook, or save it as CSV."
)
WORKBOOK_TOO_MANY_CELLS = "{path} spans more than {limit:,} cells, the limit for a workbook."
UNREADABLE_WORKBOOK = (
    "{path} cannot be read as an Excel workbook ({error}). Save it as .xlsx, or as CSV."
)


class CsvDialect(NamedTuple):
    """The formatting of a CSV file, which is reproduced when the file is written back."""

    encoding: str = "utf-8"
    delimiter: str = ","
    quoted: bool = False
    newline: str = "\n"


class WorksheetSource(NamedTuple):
    """The original workbook, and the title of the worksheet that was read from it."""

    workbook_data: bytes
    title: str


@dataclass(frozen=True, eq=False)
class Spreadsheet:
    """A header and the rows below it, with every cell as text."""

    path: Path
    header: list[str]
    #: By line or row number, padded to the header's width. Titles and empty rows are omitted.
    rows: dict[int, list[str]] = field(repr=False)
    dialect: CsvDialect = field(default_factory=CsvDialect)
    #: None for a CSV file.
    worksheet: WorksheetSource | None = field(default=None, repr=False)

    @cached_property
    def headings(self) -> list[str]:
        """The header cells after `normalize_label`."""
        return [normalize_label(heading) for heading in self.header]

    def find_column(self, *headings: str) -> int | None:
        """Return the index of the first of the normalized `headings` that exists, or None."""
        for heading in headings:
            if heading in self.headings:
                return self.headings.index(heading)
        return None

    def get_cell(self, row: list[str], *headings: str) -> str:
        """Return the cell of `row` in `find_column(*headings)`, with single spaces; or ""."""
        column = self.find_column(*headings)
        return "" if column is None else " ".join(normalize("NFC", row[column]).split())

    def match_headings(self, pattern: re.Pattern[str]) -> dict[int, re.Match[str]]:
        """Return the match of each header cell that `pattern` matches in full, by column index."""
        matches = (
            pattern.fullmatch(normalize("NFKC", heading[:1000]).strip()) for heading in self.header
        )
        return {index: match for index, match in enumerate(matches) if match}

    def write_csv(self, rows: Iterable[list[str]]) -> bytes:
        """Return `rows` under the header, as CSV in the sheet's own dialect."""
        text = io.StringIO()
        writer = csv.writer(
            text,
            delimiter=self.dialect.delimiter,
            quoting=csv.QUOTE_ALL if self.dialect.quoted else csv.QUOTE_MINIMAL,
            lineterminator=self.dialect.newline,
        )
        writer.writerows([self.header, *rows])
        return text.getvalue().encode(self.dialect.encoding)

    def write_workbook(self, changes: Mapping[CellPosition, str | float]) -> bytes:
        """Return the sheet's own workbook with `changes` applied, or a new one for a CSV file."""
        if self.worksheet:
            return update_workbook(*self.worksheet, changes)
        rows = [
            [changes.get((line, index), cell) for index, cell in enumerate(row)]
            for line, row in self.rows.items()
        ]
        return create_workbook([self.header, *rows])


def normalize_label(label: str) -> str:
    """Return the case-folded letters and digits of `label`: "SIS Login ID" is `sisloginid`."""
    return "".join(split_casefolded_words(label))


def strip_float_suffix(cell: str) -> str:
    """Return "101" for "101.0", which is how pandas saves an integer column that has a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", cell)


def parse_points(cell: str) -> float | None:
    """Return the number in `cell`, or None.

    A single point or comma is the decimal separator, as in 77.125, except in the form 1,000.
    """
    text = re.sub(r"\s(?=\d{3})", "", cell.strip())
    if grouped := _GROUPED_NUMBER.fullmatch(text):
        text = text.replace(grouped["separator"] or ",", "")
    digits = text.replace(",", ".")
    return float(digits) if re.fullmatch(r"-?\d+(\.\d+)?", digits) else None


def read_spreadsheet(path: Path, known_headings: Set[str]) -> Spreadsheet:
    """Read the CSV file or .xlsx workbook at `path`.

    The header is the row with the most `known_headings` (normalized), or else the first wide row.
    Raises `UserError` if the file is unreadable, has no header or exceeds a limit.
    """
    with path.open("rb") as file:
        data = file.read(MAX_SHEET_BYTES + 1)
    if len(data) > MAX_SHEET_BYTES:
        raise UserError(SHEET_TOO_LARGE.format(path=path, megabytes=MAX_SHEET_BYTES // 10**6))
    if data.startswith(_ZIP_SIGNATURE):
        return _read_workbook(path, data, known_headings)
    return _read_csv(path, data, known_headings)


def _read_csv(path: Path, data: bytes, known_headings: Set[str]) -> Spreadsheet:
    """Decode and parse the CSV file `data`, detecting its header row and dialect."""
    text, encoding = _decode(path, data)
    csv.field_size_limit(MAX_SHEET_BYTES)  # a cell can hold a student's whole essay
    lines = io.StringIO(text, newline="").readlines()
    start, delimiter = _find_header(path, lines, known_headings)
    header, rows = _parse_csv_rows(path, lines, start, delimiter)
    newline = "\r\n" if lines[start].endswith("\r\n") else "\n"
    dialect = CsvDialect(encoding, delimiter, lines[start].startswith('"'), newline)
    return Spreadsheet(path, header, rows, dialect)


def _decode(path: Path, data: bytes) -> tuple[str, str]:
    """Return the text of `data`, and its encoding."""
    era = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_MAC
    detection = chardet.detect(
        data, encoding_era=era, exclude_encodings=_EXCLUDED_ENCODINGS, max_bytes=MAX_SHEET_BYTES
    )
    encoding = detection["encoding"] or ""
    try:
        return data.decode(encoding), encoding
    except LookupError, UnicodeError:
        raise UserError(NOT_TEXT.format(path=path)) from None


def _find_header(path: Path, lines: list[str], known_headings: Set[str]) -> tuple[int, str]:
    """Return the header's index in `lines`, and its delimiter."""
    candidates: list[tuple[tuple[int, str], list[str]]] = []
    for index, line in enumerate(lines[:MAX_TITLE_ROWS]):
        clean_line = line[:100_000].replace("\0", "")
        header_key = (
            _select_header(candidates, known_headings) if clean_line.count('"') % 2 else None
        )
        if header_key:
            break  # a multi-line cell starts here, and its lines are not rows
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([clean_line], delimiter=delimiter), [])
            candidates.append(((index, delimiter), cells))
    header_key = _select_header(candidates, known_headings)
    if header_key is None:
        raise UserError(NO_HEADER.format(path=path))
    return header_key


def _select_header[Key](
    candidates: Iterable[tuple[Key, list[str]]], known_headings: Set[str]
) -> Key | None:
    """Return the key of the first row with the most known headings, and then the most cells.

    If no row has a known heading, that is the first wide row.
    """
    best_score, best_key = (0, 0), None
    for key, cells in candidates:
        known_count = len(known_headings & {normalize_label(cell) for cell in cells})
        score = known_count, len(cells)
        is_first_wide = (
            best_key is None
            and sum(bool(cell.strip()) for cell in cells) >= _MIN_UNKNOWN_HEADER_WIDTH
        )
        if (known_count and score > best_score) or is_first_wide:
            best_score, best_key = score, key
    return best_key


def _parse_csv_rows(
    path: Path, lines: list[str], start: int, delimiter: str
) -> tuple[list[str], dict[int, list[str]]]:
    """Return the header at `lines[start]`, and the rows below it by line number."""
    reader = csv.reader(lines[start:], delimiter=delimiter, strict=True)
    rows = {}
    try:
        header = next(reader)
        for row in reader:
            if _has_text(row[len(header) :]):
                raise csv.Error(ROW_TOO_WIDE.format(delimiter=delimiter))
            if _has_text(row) and not row[0].startswith("```"):  # as pasted from Markdown
                rows[start + reader.line_num] = row + [""] * (len(header) - len(row))
            if len(rows) > MAX_ROWS:
                raise UserError(TOO_MANY_ROWS.format(path=path, limit=MAX_ROWS))
    except csv.Error as error:
        line = start + reader.line_num
        raise UserError(BAD_LINE.format(path=path, line=line, error=error)) from None
    return header, rows


def _has_text(cells: list[str]) -> bool:
    return any(cell.strip() for cell in cells)


def _read_workbook(path: Path, data: bytes, known_headings: Set[str]) -> Spreadsheet:
    """Read the one visible worksheet that has a header, preferring those with known headings."""
    candidates = []
    for worksheet in read_worksheets(path, data):
        first_rows = itertools.islice(worksheet.rows.items(), MAX_TITLE_ROWS)
        if (header_row_number := _select_header(first_rows, known_headings)) is None:
            continue
        worksheet.fill_merged_rows(header_row_number)
        rows = {number: row for number, row in worksheet.rows.items() if number > header_row_number}
        source = WorksheetSource(data, worksheet.title)
        candidates.append(
            Spreadsheet(path, worksheet.rows[header_row_number], rows, worksheet=source)
        )
    if not candidates:
        raise UserError(NO_HEADER.format(path=path))
    with_rows = [sheet for sheet in candidates if sheet.rows]
    recognised = [sheet for sheet in with_rows if not known_headings.isdisjoint(sheet.headings)]
    sheets = recognised or with_rows or candidates[:1]
    if len(sheets) > 1:
        titles = ", ".join(repr(sheet.worksheet.title) for sheet in sheets if sheet.worksheet)
        raise UserError(SEVERAL_WORKSHEETS.format(path=path, titles=titles))
    if len(sheets[0].rows) > MAX_ROWS:
        raise UserError(TOO_MANY_ROWS.format(path=path, limit=MAX_ROWS))
    return sheets[0]


@dataclass(frozen=True)
class Worksheet:
    """The cells of one worksheet, as text."""

    title: str
    #: The non-empty rows by row number, all of one width.
    rows: dict[int, list[str]]
    #: For each merged range, its first cell and its last row number.
    merged_ranges: Sequence[tuple[CellPosition, int]]

    def fill_merged_rows(self, header_row: int) -> None:
        """Repeat each merged cell below `header_row` in the non-empty rows that it spans."""
        for (first_row, index), last_row in self.merged_ranges:
            cells = self.rows.get(first_row, ())
            if first_row > header_row and index < len(cells):
                for row_number in filter(self.rows.__contains__, range(first_row, last_row + 1)):
                    self.rows[row_number][index] = cells[index]


def read_worksheets(path: Path, data: bytes) -> list[Worksheet]:
    """Return the visible worksheets of the workbook `data`, with formulas as their saved results.

    Raises `UserError`, naming `path`, if the workbook is damaged or exceeds a limit.
    """
    try:
        _check_limits(path, data)
        workbook = _load_workbook(data)
        visible = [
            worksheet for worksheet in workbook.worksheets if worksheet.sheet_state == "visible"
        ]
        has_formulas = any(
            cell.data_type == "f" for worksheet in visible for cell in _get_cells(worksheet)
        )
        results = _load_workbook(data, data_only=True) if has_formulas else workbook
        return [_read_worksheet(path, worksheet, results[worksheet.title]) for worksheet in visible]
    except UserError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise UserError(UNREADABLE_WORKBOOK.format(path=path, error=error)) from error


def update_workbook(data: bytes, title: str, values: Mapping[CellPosition, str | float]) -> bytes:
    """Return the workbook `data` with `values` set in the worksheet named `title`."""
    workbook = _load_workbook(data)
    worksheet = workbook[title]
    for merged in list(worksheet.merged_cells.ranges):
        # A merged range has one value, and each student needs their own.
        if any((row, column - 1) in values for row, column in merged.cells):
            worksheet.unmerge_cells(merged.coord)
    for (row_number, index), value in values.items():
        _set_value(worksheet.cell(row_number, index + 1), value)
    return _save_workbook(workbook)


def create_workbook(rows: Iterable[Sequence[str | float]]) -> bytes:
    """Return a workbook whose one worksheet holds `rows`."""
    workbook = openpyxl.Workbook()
    for row_number, row in enumerate(rows, start=1):
        for column_number, value in enumerate(row, start=1):
            if value != "":
                _set_value(workbook.worksheets[0].cell(row_number, column_number), value)
    return _save_workbook(workbook)


def _check_limits(path: Path, data: bytes) -> None:
    """Raise `UserError` if the workbook `data` exceeds a limit, without parsing it.

    Ranges are counted because openpyxl creates every cell of a merged or linked range.
    """
    range_cell_count = 0
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_EXPANDED_BYTES:
            raise UserError(
                WORKBOOK_TOO_LARGE.format(path=path, megabytes=MAX_EXPANDED_BYTES // 10**6)
            )
        for member in archive.infolist():
            with archive.open(member) as stream:
                references = _RANGE_REFERENCE.findall(stream.read(member.file_size))
            range_cell_count += sum(_count_cells(reference.decode()) for reference in references)
    if range_cell_count > MAX_CELLS:
        raise UserError(WORKBOOK_TOO_MANY_CELLS.format(path=path, limit=MAX_CELLS))


def _count_cells(range_reference: str) -> int:
    """Count the cells of a range such as `A1:B2`. `A:B` and `1:2` reach the worksheet's edge."""
    min_column, min_row, max_column, max_row = range_boundaries(range_reference)
    column_count = (max_column or 2**14) - (min_column or 1) + 1
    return abs(column_count * ((max_row or 2**20) - (min_row or 1) + 1))


def _load_workbook(data: bytes, *, data_only: bool = False) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about Excel features that openpyxl skips
        return openpyxl.load_workbook(io.BytesIO(data), data_only=data_only)


def _save_workbook(workbook: Any) -> bytes:
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


def _get_cells(worksheet: Any) -> Iterable[Any]:
    """Return the stored cells. `iter_rows` would create every cell up to the last formatted one."""
    cells: Iterable[Any] = worksheet._cells.values()
    return cells


def _read_worksheet(path: Path, worksheet: Any, results: Any) -> Worksheet:
    """Convert an openpyxl `worksheet` to text. `results` is a copy with saved formula results."""
    texts = {}
    for cell in _get_cells(worksheet):
        if cell.value is None:
            continue
        result = results.cell(cell.row, cell.column)
        is_uncalculated = result.value is None and result.data_type == "n"
        text = UNCALCULATED if is_uncalculated else _format_value(result)
        if text.strip():
            texts[cell.row, cell.column - 1] = text
    width = max((index + 1 for _, index in texts), default=0)
    row_numbers = sorted({row_number for row_number, _ in texts})
    if width * len(row_numbers) > MAX_CELLS:
        raise UserError(WORKBOOK_TOO_MANY_CELLS.format(path=path, limit=MAX_CELLS))
    rows = {
        row_number: [texts.get((row_number, index), "") for index in range(width)]
        for row_number in row_numbers
    }
    merged_ranges = [
        ((merged.min_row, merged.min_col - 1), merged.max_row)
        for merged in worksheet.merged_cells.ranges
    ]
    return Worksheet(worksheet.title, rows, merged_ranges)


def _format_value(cell: Any) -> str:
    """Return the cell's value as text that means the same in every locale."""
    match cell.value:
        case None:
            return ""
        case bool(value):
            return str(value).upper()
        case int(value) | float(value):
            if abs(value) >= _MAX_EXACT_NUMBER:
                return f"{value:.5E}"
            is_zero_padded = re.fullmatch(r"0+", cell.number_format)
            return f"{value:.15g}".zfill(len(cell.number_format) if is_zero_padded else 0)
        case datetime() as value if value.year == 1900:
            # A number of days, typed into a column that is formatted for dates.
            return f"{to_excel(value):g}"
        case datetime() as value:
            value = (value + timedelta(seconds=0.5)).replace(microsecond=0)
            if (
                value.time() == datetime.min.time()
                and is_datetime(cell.number_format.lower()) == "date"
            ):
                return value.date().isoformat()
            return value.isoformat(" ", "seconds" if value.second else "minutes")
        case timedelta() as value:
            return f"{value / timedelta(hours=1):g} hours"
        case value:
            return str(value)


def _set_value(cell: Any, value: str | float) -> None:
    """Set an openpyxl `cell` to `value`, so that text is never a formula."""
    if isinstance(value, str):
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\ufffd", value.encode(errors="replace").decode())
        cell.data_type = "s"  # openpyxl takes text that begins with "=" for a formula
    else:
        cell.value = round(value, 4)
