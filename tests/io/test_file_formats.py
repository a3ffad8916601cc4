import bz2
import gzip
import io
import lzma
import subprocess
import sys
import tarfile
from compression import zstd

import pyarrow as pa
import pyarrow.feather
import pyarrow.orc
import pytest

from arhide.errors import InputError
from arhide.io.file_formats import compress_chunks, detect_content, get_output_format
from arhide.io.source import Source

TEXT = b"order,item\n1,tea\n"


def write_tar_archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(tarfile.TarInfo("empty.csv"))
    return buffer.getvalue()


def write_arrow_table(write):
    buffer = io.BytesIO()
    write(pa.table({"item": ["tea"]}), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("content", "description"),
    [
        (write_tar_archive(), "a tar archive"),
        (write_arrow_table(pyarrow.orc.write_table), "an ORC file"),
        (write_arrow_table(pyarrow.feather.write_feather), "an Arrow file"),
        (pa.compress(TEXT, "lz4", asbytes=True), "lz4 data"),
        (bz2.compress(TEXT), "bzip2 data"),
        (lzma.compress(TEXT), "xz data"),
        (gzip.compress(gzip.compress(TEXT)), "compressed twice"),
        (b"PARE\x2a\0\0\0\x93\xfe", "an encrypted Parquet file"),
        (b"@relation r\n@attribute a {x}\n@data\nx\n", 'layout="table"'),
        (b'[\n{"a": 1}\n]', "one JSON document"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_format_is_named(content, description):
    with pytest.raises(InputError, match=description):
        detect_content(Source.from_bytes("data", [content]))


@pytest.mark.parametrize("text", [b"ORCHID,ROSE\n", b"PARENT,CHILD\n", b"PAR1,PAR2\n", b"[a],b\n"])
def test_text_that_starts_like_a_signature_is_text(text):
    assert detect_content(Source.from_bytes("data", [text])) == "text"


@pytest.mark.parametrize(
    ("name", "decompress"),
    [("R.CSV.GZ", gzip.decompress), ("r.csv.Zst", zstd.decompress), ("r.csv", bytes)],
)
def test_name_selects_compression_in_any_letter_case(name, decompress):
    assert decompress(b"".join(compress_chunks([TEXT[:5], TEXT[5:]], name))) == TEXT
    assert get_output_format(name) == "csv"


@pytest.mark.parametrize("name", ["a.ods", "a.XLS", "a.json.gz", "a.tar.gz", "a.csv.lz4"])
def test_name_of_unwritable_format_is_rejected_even_if_it_is_the_original_format(name):
    with pytest.raises(InputError, match="writes no"):
        get_output_format(name, name)


def test_detection_imports_neither_polars_nor_numpy():
    code = (
        "import sys, arhide.io.file_formats, arhide.io.labels, arhide.io.dialect;"
        "sys.exit('polars' in sys.modules or 'numpy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
