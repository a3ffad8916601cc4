"""The reader and the encoder of Parquet, with the metadata that pandas stores in it."""

import base64
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
lazy import pyarrow.compute as pc

from arhide.errors import InputError
from arhide.io.dialect import Dialect
from arhide.io.labels import UNNAMED_INDEX
from arhide.io.reader import ColumnKey, Extent, Reader, build_sample, count_sample_rows
from arhide.io.source import Source
from arhide.io.values import decode_text_columns

_ROWS_PER_BATCH = 1 << 18  # and in each row group that is written
_ZSTD_LEVEL = 1  # a quarter quicker than the default, for files that are 4% larger
_NULLABLE_DTYPE = re.compile(r"U?Int\d+|Float\d+|boolean|string")  # extension types of pandas
_DECODING_ERRORS = (
    pa.ArrowException,
    OSError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


class ParquetReader(Reader):
    """Decodes only the requested columns. An unnamed integer index of pandas is not a column.

    pyarrow reads the file, because polars neither verifies checksums nor reads all timestamps.
    """

    has_schema = True

    def __init__(self, source: Source) -> None:
        self.name, self.source, self.dialect = source.name, source, Dialect("parquet")
        self._content = source.read_bytes()
        try:
            self._schema = self._open_file([]).schema_arrow
            metadata = self._schema.pandas_metadata or {}
        except (*_DECODING_ERRORS, ValueError) as error:
            raise self._make_error(error) from None
        indexes = metadata.get("index_columns", [])
        # pandas stores consecutive ids only as the bounds of their range.
        self._ranges = {
            str(index["name"]): index
            for index in indexes
            if isinstance(index, dict) and index["name"] not in (None, *self._schema.names)
        }
        names = self._names = [
            field.name
            for field in self._schema
            if not (UNNAMED_INDEX.fullmatch(field.name) and pa.types.is_integer(field.type))
        ] + list(self._ranges)
        labels = [None if UNNAMED_INDEX.fullmatch(name) else name for name in names]
        dtypes = {
            entry.get("field_name"): entry["numpy_type"]
            for entry in metadata.get("columns", [])
            if _NULLABLE_DTYPE.fullmatch(str(entry["numpy_type"]))
        }
        self.pandas_columns = (
            list(zip(labels, map(dtypes.get, names), strict=True)) if metadata else []
        )
        self.index_columns = [
            column for column, name in enumerate(names) if name in (*indexes, *self._ranges)
        ]
        head = self._iter_columns(range(len(names)), count_sample_rows(len(names)))
        self.sample = build_sample([label or "" for label in labels], next(head, []))

    def iter_batches(self, columns: Sequence[ColumnKey], extent: Extent) -> Iterator[pl.DataFrame]:
        for batch in self._iter_columns(columns, _ROWS_PER_BATCH):
            yield pl.DataFrame(dict(zip(map(str, columns), batch, strict=True)))

    def _iter_columns(
        self, columns: Sequence[ColumnKey], row_count: int
    ) -> Iterator[list[pl.Series]]:
        """Yield batches of `row_count` rows."""
        names = [None if isinstance(column, str) else self._names[column] for column in columns]
        ranges: dict[Any, Any] = {
            None: {"start": 1, "step": 1},
            **self._ranges,
        }  # None stands for LINE
        stored = [name for name in names if name not in ranges]
        texts = {field.name for field in self._schema if str(field.type).endswith("string")}
        try:
            start = 0
            for batch in self._open_file(texts).iter_batches(
                row_count, columns=stored, use_threads=False
            ):
                rows = pl.int_range(start, start := start + len(batch), eager=True)
                yield [
                    rows * ranges[name]["step"] + ranges[name]["start"]
                    if name in ranges
                    else _convert_array(batch, name, name in texts)
                    for name in names
                ]
        except _DECODING_ERRORS as error:
            raise self._make_error(error) from None
        pa.default_memory_pool().release_unused()  # numpy and polars cannot reuse this memory

    def _open_file(self, dictionary_columns: Iterable[str]) -> pq.ParquetFile:
        return pq.ParquetFile(
            pa.BufferReader(self._content),
            read_dictionary=list(dictionary_columns),  # several times quicker than plain strings
            coerce_int96_timestamp_unit="us",  # as in Spark: nanoseconds end in the year 2262
            page_checksum_verification=True,
            pre_buffer=False,
        )

    def _make_error(self, error: Exception) -> InputError:
        cause = str(error).partition("\n")[0]
        return InputError(f"{self.name}: it cannot be read as Parquet ({cause}). Export it again.")


def _convert_array(batch: pa.RecordBatch, name: Any, is_text: bool) -> pl.Series:
    """Return the column `name` of `batch`, which is dictionary-encoded if `is_text`."""
    array = batch[name]
    if is_text:
        return _to_series(array.dictionary).gather(_to_series(array.indices))
    if pa.types.is_decimal256(array.type):  # polars has no such type
        return _to_series(array.cast(pa.string()))
    if re.fullmatch(r"[-+]\d\d:(?!00)\d\d", getattr(array.type, "tz", None) or ""):
        return _to_series(pc.local_timestamp(array))  # polars has no time zone such as +05:30
    return pl.DataFrame(batch.select([name])).to_series()  # the field's metadata marks an Enum


def _to_series(array: pa.Array) -> pl.Series:
    """Convert `array`. Unlike `pl.Series(array)`, this does not import `pyarrow.compute`."""
    return pl.DataFrame(pa.record_batch([array], ["values"])).to_series()


def encode_parquet(frame: pl.DataFrame, dialect: Dialect) -> bytes:
    """Return `frame` as Parquet. The pandas metadata is built anew, for its columns alone."""
    entries: dict[str, dict[str, str | None]] = {}
    for cells, name in zip(frame, dialect.get_field_names(frame.columns), strict=True):
        label, dtype = dialect.pandas_columns.get(cells.name, (name, None))
        is_nullable = str(dtype).lower() == str(cells.dtype).lower()
        entries[cells.name] = {
            "name": None if label is None else name,
            "field_name": f"__index_level_{len(entries)}__" if label is None else name,
            "pandas_type": "object",
            "numpy_type": str(dtype) if is_nullable else "object",
            "metadata": None,
        }
    index_fields = [entries[name]["field_name"] for name in dialect.index_names if name in entries]
    pandas_metadata = json.dumps({"index_columns": index_fields, "columns": [*entries.values()]})
    metadata = {"pandas": pandas_metadata} if dialect.pandas_columns else {}
    frame = frame.rename({name: str(entry["field_name"]) for name, entry in entries.items()})
    # Readers take the types and the pandas metadata from this schema. It declares encoded text as
    # plain text, so that the strings are never materialized.
    schema = decode_text_columns(frame.clear()).to_arrow().schema.with_metadata(metadata)
    metadata["ARROW:schema"] = base64.b64encode(schema.serialize()).decode()
    buffer = io.BytesIO()
    frame.write_parquet(
        buffer, compression_level=_ZSTD_LEVEL, row_group_size=_ROWS_PER_BATCH, metadata=metadata
    )
    return buffer.getvalue()
