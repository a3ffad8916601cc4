"""The reader of JSON Lines with an object on each line."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import batched, chain
from typing import Any

import polars as pl

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.objects import build_series, restore_values
from arhide.io.reader import MemoryReader
from arhide.io.source import Source

_CHUNKS_PER_BATCH = 4  # the objects of only one batch are in memory at a time


def read_json_lines(source: Source, first_names: Sequence[str] = ()) -> MemoryReader:
    """Read a column for each key: those in `first_names`, then the others as they first occur.

    An absent key is null. Python parses the lines, since polars aborts on deep nesting, rounds
    large integers among floats, and reports no line number.
    """
    batches: dict[str, dict[int, pl.Series]] = {name: {} for name in first_names}
    typed_values: defaultdict[str, dict[str, object]] = defaultdict(dict)
    errors: dict[str, Exception] = {}
    line_batches: list[pl.Series] = []
    for index, (lines, objects) in enumerate(_iter_objects(source)):
        line_batches.append(pl.Series(lines, dtype=pl.UInt32))
        for name in dict.fromkeys(chain.from_iterable(objects)):
            column = batches.setdefault(name, {})
            try:
                column[index] = build_series([row.get(name) for row in objects], typed_values[name])
            except (InputError, UnicodeError, RecursionError) as error:
                errors[name] = error
    lengths, columns = list(map(len, line_batches)), []
    for name, column in batches.items():
        try:
            columns.append(_concat_batches(column, lengths, typed_values[name]))
        except InputError as error:
            errors[name] = error
            columns.append(_concat_batches({}, lengths, {}))
    reader = MemoryReader(source.name, list(batches), columns, source)
    reader.dialect = Dialect("jsonl")
    reader.lines = pl.concat(line_batches) if line_batches else None
    for index, name in enumerate(batches):
        reader.typed_values[index] = typed_values[name]
        if name in errors:
            reader.errors[index] = InputError(f'{source.name}, key "{name}": {errors[name]}')
    return reader


def parse_json_cells(cells: pl.Series) -> pl.Series:
    """Parse text cells as JSON. An empty cell is null, and invalid JSON raises InputError."""
    try:
        values = [json.loads(cell) if cell and cell.strip() else None for cell in cells.to_list()]
    except (ValueError, RecursionError) as error:
        raise InputError(f"a cell is not valid JSON ({error}).") from None
    return build_series(values).alias(cells.name)


def _iter_objects(source: Source) -> Iterator[tuple[list[int], list[dict[str, Any]]]]:
    """Yield batches of the non-blank lines: their numbers, and their objects."""
    first_line = 1
    for chunks in batched(source.iter_chunks(), _CHUNKS_PER_BATCH, strict=False):
        lines = b"".join(chunks).splitlines()
        texts = {number: line for number, line in enumerate(lines, first_line) if line.strip()}
        first_line += len(lines)
        objects = []
        with suppress(ValueError, RecursionError):
            objects = json.loads(b"[%b]" % b",".join(texts.values()))  # quicker than line by line
        if len(objects) != len(texts) or set(map(type, objects)) != {dict}:
            objects = [_parse_line(source.name, *entry) for entry in texts.items()]
        yield list(texts), objects


def _parse_line(name: str, number: int, line: bytes) -> dict[str, Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError) as error:
        value = getattr(error, "msg", "it is too large or too deeply nested")
        raise InputError(
            f"{name}, line {number}: this is not valid JSON ({value}). Correct the line."
        ) from None
    if not isinstance(value, dict):
        raise InputError(f"{name}, line {number}: this is not a JSON object. Correct the line.")
    return value


def _concat_batches(
    batches: dict[int, pl.Series], lengths: Sequence[int], typed_values: dict[str, object]
) -> pl.Series:
    """Concatenate the batches of a column, which are keyed by index. An absent batch is null."""
    batches = {index: cells for index, cells in batches.items() if cells.count()}
    dtypes = {cells.dtype for cells in batches.values()}
    empty = pl.Series(dtype=next(iter(dtypes), pl.String))
    complete = [batches.get(index, empty.clear(length)) for index, length in enumerate(lengths)]
    if len(dtypes) < 2:
        return pl.concat([empty, *complete])
    values = chain.from_iterable(cells.to_list() for cells in complete)
    return build_series(restore_values(values, typed_values), typed_values)
