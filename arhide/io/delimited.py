"""The reader of CSV and TSV. polars parses the text in batches, once its quoting is valid."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, tee
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.reader import (
    LINE,
    ColumnKey,
    Extent,
    Reader,
    Row,
    count_sample_rows,
)
from arhide.io.source import MAX_LINE_BYTES, Source
from arhide.io.values import split_into_lists
from arhide.model.arrays import map_in_threads

SEPARATORS = "\t;,|"  # a tie goes to the earlier one, since commas also occur in numbers and names
NO_SEPARATOR = "\x1f"  # the separator of a file in which each line is one unquoted cell

_DECLARATION = re.compile(r'"?sep=(.)"?\s*', re.IGNORECASE)  # Excel's first line
_QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
# Group 1 is a quoted cell. The other matches are padding, since a run of spaces is one separator.
_EXTRA_SPACES = re.compile(rf"({_QUOTED_CELL})|^ +| +(?=[ \r\n])".encode(), re.MULTILINE)
_CHUNKS_PER_BATCH = 16


class Batch(NamedTuple):
    """Complete rows of valid CSV, which end with a line feed."""

    text: bytes
    first_line: int
    line_count: int


class DelimitedReader(Reader):
    """Every cell is text, without its quotes. An empty cell is null or the empty string."""

    source: Source

    def __init__(self, source: Source, separator: str, *, may_declare: bool = True) -> None:
        self.name, self.source, self.separator = source.name, source, separator
        lines = (line for chunk in source.iter_chunks() for line in chunk.splitlines(keepends=True))
        # The number of lines above the sample, and then the last line of each of its rows.
        self.sample, self._last_lines = [], [0]
        self._read_sample(lines, may_declare)
        newline = re.search(rb"\r\n?|\n", b"".join(self._lines[max(self._last_lines[:2]) - 1 :]))
        self.dialect = Dialect(
            {NO_SEPARATOR: "jsonl", "\t": "tsv"}.get(separator, "csv"),  # type: ignore[arg-type]
            separator,
            newline[0].decode() if newline else "\n",
            source.encoding,
            source.has_bom,
            declares_separator=bool(self._last_lines[0]),
        )

    def _read_sample(self, lines: Iterator[bytes], may_declare: bool) -> None:
        """Parse the first non-blank rows of `lines`, leniently: the batches are validated later."""
        lines, lines_read = tee(lines)
        quoting: Any = csv.QUOTE_NONE if self.separator == NO_SEPARATOR else csv.QUOTE_MINIMAL
        csv.field_size_limit(MAX_LINE_BYTES)
        parser = csv.reader(
            map(bytes.decode, lines),
            delimiter=self.separator,
            skipinitialspace=True,
            quoting=quoting,
        )
        line = 1
        with suppress(csv.Error):
            for cells in parser:
                if may_declare and line == 1 and _DECLARATION.fullmatch(self.separator.join(cells)):
                    self._last_lines[0] = 1
                elif (row := Row.from_cells(cells, line)).cells:
                    self.sample.append(row)
                    self._last_lines.append(parser.line_num)
                    if len(self.sample) >= count_sample_rows(len(cells)):
                        break
                line = parser.line_num + 1
        self._lines = list(islice(lines_read, self._last_lines[-1]))
        # R's write.table numbers the rows in a first column, which has no header cell.
        if len(self.sample) > 2 and all(
            row.raw_cells[0] == str(number)
            and len(row.raw_cells) == len(self.sample[0].raw_cells) + 1
            for number, row in enumerate(self.sample[1:], 1)
        ):
            self.sample[0] = Row.from_cells(["", *self.sample[0].raw_cells], self.sample[0].line)

    def iter_batches(self, columns: Sequence[ColumnKey], extent: Extent) -> Iterator[pl.DataFrame]:
        batches, parse = (
            self._iter_text_batches(extent),
            partial(self._parse_batch, columns, extent),
        )
        yield from map(parse, islice(batches, 1))  # it is small, since a caller may stop there
        yield from map_in_threads(parse, batches)

    def _iter_text_batches(self, extent: Extent) -> Iterator[Batch]:
        skipped_lines = self._lines[: self._last_lines[extent.skipped_row_count]]
        line, skipped_byte_count = len(skipped_lines) + 1, sum(map(len, skipped_lines))
        # Concatenated exports repeat their header. A header of numbers may equal a row of data.
        header = skipped_lines[-1].rstrip(b"\r\n") if extent.has_header else b""
        has_repeatable_header = bool(re.search(rb"[A-Za-z\x80-\xff]", header))
        chunks, chunk_count, pending = self.source.iter_chunks(), 1, b""
        while new_chunks := list(islice(chunks, chunk_count)):
            pending, chunk_count = b"".join([pending, *new_chunks]), _CHUNKS_PER_BATCH
            text = pending[skipped_byte_count:]
            if has_repeatable_header and header in text:
                text = re.sub(rb"(?<![^\r\n])" + re.escape(header) + rb"(?![^\r\n])", b" ", text)
            may_continue = len(pending) < MAX_LINE_BYTES
            if text and (valid_text := self._repair_quoting(text, line, may_continue)):
                if self.separator == " ":
                    valid_text = _EXTRA_SPACES.sub(rb"\1", valid_text)
                yield (batch := Batch(valid_text, line, _count_byte(valid_text, "\n")))
                line, pending, skipped_byte_count = line + batch.line_count, b"", 0
        if len(pending) > skipped_byte_count:
            self._repair_quoting(pending[skipped_byte_count:], line, may_continue=False)

    def _repair_quoting(self, text: bytes, line: int, may_continue: bool) -> bytes | None:
        """Rewrite what polars would misread: 12" pizza, spaces around quotes, and CR line ends.

        Return None if `text` ends inside a quoted cell and `may_continue` is true.
        """
        text = text if text.endswith(b"\n") else text + b"\n"
        if self.separator == NO_SEPARATOR:
            return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if b'"' not in text and b"\r" not in text:
            return text
        separator, padding = rf"\x{ord(self.separator):02x}", "" if self.separator == " " else " *"
        valid_csv = rf'\A(?:(?:{_QUOTED_CELL}|[^"{separator}\r\n]*)(?:{separator}|\r?\n))*\z'
        if pl.Series([text]).cast(pl.String).str.contains(valid_csv).item():
            return text

        def repair_cell(match: re.Match[bytes]) -> bytes:
            if not (cell := match[2]):
                return match[1] or b"\n"
            if not cell.lstrip(b" ").startswith(b'"'):
                return b'"' + cell.replace(b'"', b'""') + b'"'
            if may_continue and text[match.start() :].replace(b'""', b"").count(b'"') <= 1:
                raise EOFError
            raise InputError(
                f"{self.name}, line {line + len((text[: match.start()] + b'.').splitlines()) - 1}: "
                "a quote is not closed, or text follows it. Quote the entire cell, and write a "
                'quote inside it as "", not with a backslash.'
            )

        ends = rf"{separator}\r\n"
        quoted_cell = rf"{padding}({_QUOTED_CELL}){padding}(?=[{ends}])"
        pattern = rf'(?<![^{ends}])(?:{quoted_cell}|([^"{ends}]*"[^{ends}]*))|\r(?!\n)'
        try:
            return re.sub(pattern.encode(), repair_cell, text)
        except EOFError:
            return None

    def _parse_batch(
        self, columns: Sequence[ColumnKey], extent: Extent, batch: Batch
    ) -> pl.DataFrame:
        (text, first_line, line_count), width = batch, extent.width
        if (
            len(columns) == width
            and LINE not in columns
            and b'"' not in text
            and _count_byte(text, self.separator) == (width - 1) * line_count
        ):
            # No row is short unless another is long, which polars rejects if it reads every column.
            with suppress(pl.exceptions.PolarsError):
                return _scan_text(
                    text, self.separator, width, truncate_ragged_lines=False
                ).collect()
        quote = "" if self.separator == NO_SEPARATOR else '"'
        other_bytes = bytes(set(range(256)) - set(f"{self.separator}\n{quote}".encode()))
        delimiters = text.translate(None, other_bytes)
        lines = pl.int_range(first_line, first_line + line_count, dtype=pl.UInt32, eager=True)
        if b'"' in delimiters:  # remove the delimiters within quotes, and the lines that they start
            marks = np.frombuffer(delimiters, np.uint8)
            is_quoted = np.logical_xor.accumulate(marks == ord('"'))
            lines = lines.filter(np.append(True, ~is_quoted[marks == ord("\n")][:-1]))
            delimiters = marks[~is_quoted & (marks != ord('"'))].tobytes()
        if width is None:
            rows = pl.LazyFrame({"0": self._split_rows(text)})
        else:
            if delimiters != (self.separator * (width - 1) + "\n").encode() * len(lines):
                self._check_widths(self._split_rows(text), lines, extent)
            rows = _scan_text(text, self.separator, width, quote=quote, truncate_ragged_lines=True)
        rows = rows.with_columns(lines.alias(LINE)) if LINE in columns else rows
        return rows.select(map(str, columns)).collect(engine="in-memory")

    def _split_rows(self, text: bytes) -> pl.Series:
        """Return each row of `text` as a list of its cells."""
        separator = self.separator
        text = text.replace(b"\r\n", b"\n") if b"\r" in text else text
        if b'"' not in text:
            lines = pl.Series([text[:-1]]).cast(pl.String).str.split("\n")
            return lines.explode(empty_as_null=False).str.split(separator)
        # polars reads each cell as a line, and a NUL, which the text never has, for each row end.
        row_end = f"{separator}\0{separator}"
        scan = _scan_text(text.replace(b"\n", row_end.encode()), "\n", 1, eol_char=separator)
        cells = scan.collect().to_series()
        is_end = cells.eq_missing("\0")
        cells = cells.filter(~is_end).str.replace_all(row_end, "\n", literal=True)
        return split_into_lists(cells, np.diff(np.flatnonzero(is_end.to_numpy()), prepend=-1) - 1)

    def _check_widths(self, rows: pl.Series, lines: pl.Series, extent: Extent) -> None:
        """Reject a row that does not have one cell for each column.

        A row may be blank. It may have extra cells if they are empty, or below empty header cells.
        """
        lengths, width = rows.list.len(), extent.width or 0
        header_width = len(self.sample[extent.skipped_row_count - 1].raw_cells) * extent.has_header
        must_be_blank = rows.list.slice(width).zip_with(lengths > width, rows)
        has_text = must_be_blank.list.join("").str.strip_chars() != ""
        if (has_text & (is_unnamed := (lengths > width) & (lengths <= header_width))).any():
            self.notes = [f"{self.name}: text to the right of the last named column is left out."]
        if len(invalid := (has_text & (lengths != width) & ~is_unnamed).arg_true()):
            raise InputError(
                f"{self.name}, line {lines[invalid[0]]}: this row has "
                f"{lengths[invalid[0]]} cells, and the table has {width} columns. Give it one cell "
                f"for each column, and quote any cell that contains {self.separator!r}."
            )


def _scan_text(
    text: bytes, separator: str, width: int, eol_char: str = "\n", quote: str = '"', **options: Any
) -> pl.LazyFrame:
    """Scan `text` as string columns, which are named by their indices."""
    # Without this header, polars could take the first bytes for the signature of compressed data.
    header = separator.join(f"{quote}{index}{quote}" for index in range(width)) + eol_char
    return pl.scan_csv(
        header.encode() + text,
        separator=separator,
        eol_char=eol_char,
        quote_char=quote or None,
        schema=dict.fromkeys(map(str, range(width)), pl.String),
        **options,
    )


def detect_separator(lines: Sequence[str], *, is_ragged: bool = False) -> str:
    """Return the separator that splits the most `lines`: into equally many cells, unless ragged.

    >>> detect_separator(["Wine, red", "pH;alcohol", "3,5;9,4", "3,2;9,8"])
    ';'
    """
    if lines and (declaration := _DECLARATION.fullmatch(lines[0])):
        return declaration[1]
    unquoted = [re.sub(rf"(?<![^{SEPARATORS}]) *{_QUOTED_CELL}", "", line) for line in lines]

    def count_split_lines(separator: str) -> int:
        line_counts = Counter(line.count(separator) for line in unquoted if separator in line)
        return line_counts.total() if is_ragged else max(line_counts.values(), default=0)

    if count_split_lines(separator := max(SEPARATORS, key=count_split_lines)):
        return separator
    quoted_word = rf"(?<!\S){_QUOTED_CELL} +\S|\S +{_QUOTED_CELL}(?!\S)"
    return " " if any(re.search(quoted_word, line) for line in lines) else ","


def _count_byte(text: bytes, character: str) -> int:
    """Count an ASCII `character`, several times as quickly as `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord(character)))
