"""File formats and compression, identified by a file's name or by its first bytes."""

import os
import re
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from itertools import islice
from typing import Literal

from arhide.errors import InputError, Option
from arhide.io.source import PathLike, Source

type FileFormat = Literal["csv", "tsv", "parquet", "xlsx", "jsonl"]
type Content = Literal["parquet", "workbook", "objects", "lists", "text"]
type Compression = Literal["gzip", "zstd"]

_FORMAT_BY_SUFFIX: dict[str, FileFormat] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_COMPRESSION_BY_SUFFIX: dict[str, Compression] = {".gz": "gzip", ".zst": "zstd", ".zstd": "zstd"}
_UNWRITABLE_SUFFIX = re.compile(
    r"\.(xls[mb]?|ods|json|arff|arrow|feather|orc|avro|zip|7z|tar|tgz|bz2|xz|lz4|snappy)"
)
_GZIP_LEVEL = 6
_GZIP_WINDOW_BITS = 31  # zlib then writes a gzip header, with no file name or time

_SAMPLE_LINE_COUNT = 200
_SAMPLE_LINE_BYTES = 2000

_CONVERT = "Convert it to CSV or Parquet"
_OLE_MAGIC = rb"\xd0\xcf\x11\xe0"  # the container of .xls files and of encrypted workbooks
_UNSUPPORTED_BYTES = {
    rb"PARE[^\n ]*[\0-\x08]": "an encrypted Parquet file. Decrypt it first",
    rb"ARROW1|FEA1|\xff{4}": f"an Arrow file. {_CONVERT}",
    rb"ORC.{0,32}[\0-\x08]": f"an ORC file. {_CONVERT}",
    rb"Obj\x01": f"an Avro file. {_CONVERT}",
    rb"SQLite format 3": f"an SQLite database. {_CONVERT}",
    rb"%PDF-": "a PDF document. Export the data as CSV",
    rb".{257}ustar(\0|  \0)": "a tar archive. Extract it first",
    rb"7z\xbc\xaf": "a 7z archive. Extract it first",
    rb"BZh\d1AY": "bzip2 data. Decompress it first",
    rb"\xfd7zXZ": "xz data. Decompress it first",
    rb"\x04\x22\x4d\x18": "lz4 data. Decompress it first",
    rb"\xff\x06\0\0sNaPpY": "Snappy data. Decompress it first",
    rb"\x1f\x8b|\x28\xb5\x2f\xfd": "compressed twice. Decompress it first",
    rb"RD[XA]\d\n|X\n\0\0\0": f"an R data file. {_CONVERT}",
    rb"\x80[\x04\x05]\x95": f"a Python pickle. {_CONVERT}",
}
_ORANGE_TYPES = r"(?:(?:[dcst]|discrete|continuous|string|time|basket)(?:\t|(?=\n))){2,}\n"
_ORANGE_ROLES = r"(?![a-z](?:\t[a-z])*\n)"  # a further line of single letters is a basket
_UNSUPPORTED_TEXT = {
    r"(?im)^@relation\s[\s\S]*^@attribute\s": (
        t"Weka's ARFF. Convert it to CSV, and use {Option('layout', 'table')}"
    ),
    rf"\A(?!{_ORANGE_TYPES}).*\n{_ORANGE_TYPES}{_ORANGE_ROLES}": (
        t"Orange's format. Delete its lines 2 and 3"
    ),
    r"\A(?:[#%@].*\n)*(?:[\d ]+:[\d.]+:[\d. ]+\n)+\Z": (
        t"SPMF's format with utilities. Keep only the items, before the first colon of each line"
    ),
    r"\A(?:[#%@].*\n)*(?:.*-1 +-2\n)+\Z": t"SPMF's format for sequences, not for transactions",
    r"\A\s*<(?:\?xml|!DOCTYPE|html)": t"XML or HTML. Convert the table to CSV",
    r'\A(?:[\[{]\s*\n|\[\s*[\[{]["\s\d])': t"one JSON document. Convert it to JSON Lines",
}
_OBJECT_START = re.compile(r'(?:(?:#|//|```).*\n)*\s*(?:\{\}\n)*\{\s*"[^"]*"\s*:')
_LIST_START = re.compile(r"""\s*\[\s*["'\d\]-]""")
_LIST = re.compile(r"""\[\s*(?:(?:["'].*["']|[-\d].*|null)[\s,]*(?:null)?)?\],?""")


def get_compression(path: PathLike) -> Compression | None:
    """Return the compression that the last suffix of `path` names, in any letter case."""
    return _COMPRESSION_BY_SUFFIX.get(os.path.splitext(path)[1].lower())


def get_suffix(path: PathLike) -> str:
    """Return the suffix that names the format of `path`, in lower case.

    >>> get_suffix("R.CSV.GZ"), get_suffix("baskets.zst")
    ('.csv', '')
    """
    uncompressed_path = os.path.splitext(path)[0] if get_compression(path) else path
    return os.path.splitext(uncompressed_path)[1].lower()


def get_named_format(path: PathLike) -> FileFormat | None:
    """Return the format that the suffix of `path` names, if it is one that arhide writes."""
    return _FORMAT_BY_SUFFIX.get(get_suffix(path))


def get_output_format(output: PathLike | None, original_name: str = "") -> FileFormat | None:
    """Return the format that the name `output` requires, or None for the original's format.

    >>> [get_output_format(name, "a.csv") for name in ("b.TSV.gz", "b.txt", "b.csv")]
    ['tsv', None, None]
    """
    suffix = get_suffix(output or "")
    if _UNWRITABLE_SUFFIX.fullmatch(suffix):
        raise InputError(
            f"{output}: arhide writes no {suffix} files. End the name in .csv, .tsv, .parquet, "
            ".xlsx or .jsonl."
        )
    return None if suffix == get_suffix(original_name) else _FORMAT_BY_SUFFIX.get(suffix)


def compress_chunks(chunks: Iterable[bytes], path: PathLike) -> Iterator[bytes]:
    """Yield `chunks`, compressed if the name `path` requires it. The result is deterministic."""
    if (compression := get_compression(path)) is None:
        yield from chunks
        return
    compressor = (
        zlib.compressobj(_GZIP_LEVEL, wbits=_GZIP_WINDOW_BITS)
        if compression == "gzip"
        else zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: True})
    )
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def detect_content(source: Source) -> Content:
    """Identify the content of `source`, or raise InputError with the name of an unsupported format.

    "objects" is a JSON object on each line, and "lists" a JSON or Python list on each line.
    """
    start = next(source.iter_bytes(), b"")
    if start.startswith(b"PAR1") and re.search(rb"[\0-\x08\x15]", start[:64]):
        return "parquet"
    if re.match(rb"PK\x03\x04|" + _OLE_MAGIC, start):
        return "workbook"
    for magic, description in _UNSUPPORTED_BYTES.items():
        if re.match(magic, start, re.DOTALL):
            raise InputError(f"{source.name}: this is {description}.")
    lines = [line.rstrip(" ") for line in sample_lines(source.read_head())]
    text = "\n".join(lines) + "\n"
    for pattern, template in _UNSUPPORTED_TEXT.items():
        if re.search(pattern, text):
            raise InputError(t"{source.name}: this is " + template + t".")
    if _OBJECT_START.match(text):
        return "objects"
    # A line with fewer characters than this cannot have been truncated by sample_lines.
    complete_lines = (line.strip() for line in lines if len(line) < _SAMPLE_LINE_BYTES // 4)
    is_lists = _LIST_START.match(text) and all(map(_LIST.fullmatch, complete_lines))
    return "lists" if is_lists else "text"


def sample_lines(head: bytes) -> list[str]:
    """Return the first non-blank lines of `head`, each truncated to a fixed length."""
    lines = filter(bytes.strip, map(re.Match.group, re.finditer(rb"[^\r\n]+", head)))
    return [
        line[:_SAMPLE_LINE_BYTES].decode(errors="ignore")
        for line in islice(lines, _SAMPLE_LINE_COUNT)
    ]
