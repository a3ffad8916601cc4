"""The reader of workbooks. calamine decodes the cells, and the XML supplies what it omits."""

import datetime
import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any
from xml.etree import ElementTree

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from arhide.errors import InputError, LimitError, Option, format_list, suggest_name
from arhide.io.dialect import Dialect
from arhide.io.objects import build_series, format_value
from arhide.io.reader import ColumnKey, Extent, Reader, Row, count_sample_rows
from arhide.io.source import Source
from arhide.io.values import narrow_type
from arhide.io.workbook_writer import make_sheet_name

# calamine allocates the entire rectangle of a sheet. It may have this many cells, or one for each
# byte of the sheet's XML.
_MAX_SPARSE_CELL_COUNT = 1 << 25
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, ElementTree.ParseError, KeyError)

# Searching the XML of a sheet is many times quicker than parsing it.
_HIDDEN = rb'(?=[^>]* hidden="(?:1|true)")'
_HIDDEN_ROW = rb"<row" + _HIDDEN + rb'[^>]* r="(\d+)"'
_HIDDEN_COLUMNS = rb"<col" + _HIDDEN + rb'(?=[^>]* min="(\d+)")[^>]* max="(\d+)"'
_WIDE_COLUMN = rb'<c r="([A-Z]{2,})\d+"[^>/]*>'  # a non-empty cell beyond column Z
_UNCOMPUTED_FORMULA = (  # with t="str", an empty value is the formula's result
    rb'<c r="([A-Z]+)(\d+)"(?![^>]*t="str")[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>'
)


class WorkbookReader(Reader):
    """One worksheet, from its first used column. Each column is typed by the rows of its data."""

    def __init__(self, source: Source, sheet: str | None) -> None:
        self.name, self.source = source.name, source
        try:
            sheet, xml, rows, (top, left) = self._read_sheet(source.read_bytes(), sheet)
        except (CalamineError, *_ARCHIVE_ERRORS) as error:
            raise InputError(
                f"{self.name}: it cannot be read as a workbook ({error}).",
                "Extract it if it is a zip archive, and remove its password if it is encrypted.",
            ) from None
        self.dialect = Dialect("xlsx", sheet=sheet)
        self._rows = {line: list(map(_convert_cell, row)) for line, row in enumerate(rows, top + 1)}
        hidden_rows = [self._rows.pop(int(line), ()) for line in re.findall(_HIDDEN_ROW, xml)]
        if count := sum(any(cell is not None for cell in row) for row in hidden_rows):
            self.notes = [*self.notes, f"{self.name}: hidden rows are left out ({count:,})."]
        sample = (
            Row.from_cells([format_value(cell) or "" for cell in row], line)
            for line, row in self._rows.items()
        )
        row_count = count_sample_rows(len(rows[0]) if rows else 0)
        self.sample = list(islice((row for row in sample if row.cells), row_count))
        self._faults = {
            _parse_column_letters(letters) - left: f"the formula in row {int(line)} has no stored "
            "value. Open the workbook in a spreadsheet program, and save it"
            for letters, line in re.findall(_UNCOMPUTED_FORMULA, xml)
        } | {
            column - left: "this column is hidden. Unhide it, or exclude it"
            for first, last in re.findall(_HIDDEN_COLUMNS, xml)
            for column in range(int(first) - 1, int(last))
        }

    def _read_sheet(
        self, content: bytes, sheet: str | None
    ) -> tuple[str, bytes, list[list[Any]], tuple[int, int]]:
        """Return the sheet's name, its XML, its rows, and the position of their first cell."""
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        xml_by_sheet = _read_sheet_xml(content)
        sheets = [
            entry for entry in workbook.sheets_metadata if entry.typ == SheetTypeEnum.WorkSheet
        ]
        sheets.sort(key=lambda entry: entry.visible != SheetVisibleEnum.Visible)
        sheet = self._select_sheet([entry.name for entry in sheets], xml_by_sheet, sheet)
        xml = xml_by_sheet.get(sheet, b"")
        width = max(map(_parse_column_letters, {b"Z", *re.findall(_WIDE_COLUMN, xml)})) + 1
        last_cell = xml[xml.rfind(b"<c ", 0, xml.rfind(b"</c>")) :]
        height = sum(map(int, re.findall(rb'\A<c r="[A-Z]+(\d+)', last_cell)))
        if width * height > max(_MAX_SPARSE_CELL_COUNT, len(xml)):
            raise LimitError(
                f"{self.name}: its cells span {height:,} rows and {width:,} columns, nearly all "
                "empty. Delete the stray cells beyond the table."
            )
        cells = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
        rows = cells.to_python(preserve_errors=True, empty_as_none=True)
        return sheet, xml, rows, cells.start or (0, 0)

    def _select_sheet(
        self, names: Sequence[str], xml_by_sheet: Mapping[str, bytes], sheet: str | None
    ) -> str:
        if sheet is not None:
            if matches := [name for name in (sheet, make_sheet_name(sheet)) if name in names]:
                return matches[0]
            raise InputError(
                t'{self.name}: no sheet is named "{sheet}" ({Option("sheet")}).'
                t"{suggest_name(sheet, names)} Its sheets are {format_list(names)}."
            )
        row_counts = [xml_by_sheet.get(name, b"").count(b"</row>") for name in names]
        if not names or row_counts[0] < max(row_counts):
            raise InputError(
                t"{self.name}: its first sheet is not its longest. Choose one of "
                t"{format_list(names)} with {Option('sheet')}."
            )
        if len(names) > 1:
            self.notes = [f"Of the sheets {format_list(names)}, only the first is read."]
        return names[0]

    def measure_width(self, skipped_row_count: int) -> int:
        rows = self._select_rows(Extent(skipped_row_count, False, None)).values()
        columns = enumerate(zip(*rows, strict=True), 1)
        return max(width for width, cells in columns if any(cell is not None for cell in cells))

    def iter_batches(self, columns: Sequence[ColumnKey], extent: Extent) -> Iterator[pl.DataFrame]:
        if faulty := [column for column in self._faults if column in columns]:
            raise InputError(f"{self.name}, column {faulty[0] + 1}: {self._faults[faulty[0]]}.")
        rows = self._select_rows(extent)
        yield pl.DataFrame(
            {
                str(column): pl.Series(rows.keys(), dtype=pl.UInt32)
                if isinstance(column, str)
                else _build_column(rows.values(), column, {})
                for column in columns
            }
        )

    def get_typed_values(self, extent: Extent) -> Mapping[int, Mapping[str, object]]:
        rows = self._select_rows(extent).values()
        typed_values: dict[int, dict[str, object]] = {}
        for column in range(len(self.sample[0].raw_cells)):
            _build_column(rows, column, typed_values.setdefault(column, {}))
        return typed_values

    def _select_rows(self, extent: Extent) -> dict[int, list[object]]:
        """Return the rows below the skipped ones by line, without copies of a header of text."""
        last_line = (
            self.sample[extent.skipped_row_count - 1].line if extent.skipped_row_count else 0
        )
        header = self._rows[last_line] if extent.has_header else []
        has_text = any(isinstance(cell, str) for cell in header)
        return {
            line: row
            for line, row in self._rows.items()
            if line > last_line and not (has_text and row == header)
        }


def _convert_cell(cell: object) -> object:
    """Return an error value as its text, and a date as a timestamp like those in its column."""
    if type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    return str(cell) if isinstance(cell, CellError) else None if cell == "" else cell


def _build_column(
    rows: Iterable[Sequence[object]], column: int, typed_values: dict[str, object]
) -> pl.Series:
    values = [row[column] if column < len(row) else None for row in rows]
    return narrow_type(build_series(values, typed_values))


def _read_sheet_xml(content: bytes) -> dict[str, bytes]:
    """Return the XML of each sheet, without namespace prefixes. Only xlsx has any."""
    if not content.startswith(b"PK") or b"xl/workbook.xml" not in content:
        return {}
    archive = zipfile.ZipFile(io.BytesIO(content))
    paths = {
        entry.attrib["Id"]: posixpath.join("/xl", entry.attrib["Target"]).lstrip("/")
        for entry in ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    }
    return {
        sheet.attrib["name"]: archive.read(paths[value])
        .replace(b"<x:", b"<")
        .replace(b"</x:", b"</")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).findall(".//{*}sheet")
        for key, value in sheet.attrib.items()
        if key.endswith("}id") and value
    }


def _parse_column_letters(letters: bytes) -> int:
    """Return the index of a column, from 0 for A."""
    return sum((letter - ord("@")) * 26**power for power, letter in enumerate(letters[::-1])) - 1
