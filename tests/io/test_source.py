import gzip
import hashlib
import io
import os
import pickle
import stat
from compression import zstd
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide.errors import InputError, LimitError
from arhide.io import source
from arhide.io.source import CHUNK_BYTES, MAX_LINE_BYTES, Source

NUMBERS = b"".join(b"%d\n" % number for number in range(1000))
COMPRESSORS = pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])


def make_source(content, encoding="utf-8"):
    return Source("data", io.BytesIO(content), encoding)


@given(st.text("aé€ \r\n"), st.integers(4, 12), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_chunks_are_complete_lines_of_utf8(text, chunk_bytes, encoding):
    with patch.object(source, "CHUNK_BYTES", chunk_bytes):
        chunks = list(make_source(text.encode(encoding), encoding).iter_chunks())
    lines = [line for chunk in chunks for line in chunk.splitlines(keepends=True)]
    assert lines == text.encode().splitlines(keepends=True)


@pytest.mark.parametrize(
    ("content", "encoding"),
    [
        (b"\xef\xbb\xbfcaf\xc3\xa9\r\n", "utf-8"),
        (b"\xef\xbb\xbfcaf\xc3\xa9\r\n", "UTF-8-SIG"),
        (b"caf\xe9\r\n", "cp1252"),
        ("café\r\n".encode("utf-16"), "utf-16"),
        ("\ufeffcafé\r\n".encode("utf-16-be"), "utf-16-be"),
    ],
)
def test_from_text_restores_encoding_and_byte_order_mark(content, encoding):
    original = make_source(content, encoding)
    assert original.read_text() == "café\r\n"
    copy = Source.from_text(
        "copy", original.iter_chunks(), original.encoding, has_bom=original.has_bom
    )
    assert copy.read_bytes() == content


def test_from_text_names_unencodable_character():
    with pytest.raises(InputError, match='cp1252 cannot encode "ж"'):
        Source.from_text("copy", ["aж".encode()], "cp1252")


@COMPRESSORS
def test_compression_is_detected_by_content_and_not_hashed(compress):
    compressed = make_source(compress(b"a\n") + compress(b"b\n"))
    assert compressed.sha256 == hashlib.sha256(b"a\nb\n").hexdigest()
    assert compressed.read_text() == pickle.loads(pickle.dumps(compressed)).read_text() == "a\nb\n"


@COMPRESSORS
@pytest.mark.parametrize("end", [4, 500, -1])
def test_truncated_compressed_data_is_rejected(compress, end):
    with pytest.raises(InputError, match=r"^data: the compressed data is truncated or corrupt"):
        make_source(compress(NUMBERS)[:end]).read_text()


def test_corrupt_gzip_is_rejected():
    content = gzip.compress(NUMBERS)
    with pytest.raises(InputError, match="truncated or corrupt"):
        make_source(content[:500] + b"oops" + content[504:]).read_text()


@COMPRESSORS
def test_long_line_is_rejected_before_it_is_read(compress):
    frame = compress(b"a" * (1 << 20))
    file = io.BytesIO(frame * 1024)  # 1 GiB on one line
    data = Source("data", file)
    with pytest.raises(LimitError, match="32 MiB"):
        data.read_head()
    max_frame_count = (MAX_LINE_BYTES >> 20) + 2
    assert file.tell() <= max_frame_count * len(frame) + CHUNK_BYTES


def test_passes_can_interleave():
    with patch.object(source, "CHUNK_BYTES", 100):
        data = make_source(NUMBERS)
        pairs = list(zip(data.iter_bytes(), data.iter_bytes(), strict=True))
    assert b"".join(first for first, _ in pairs) == b"".join(last for _, last in pairs) == NUMBERS


def test_change_between_passes_is_rejected(tmp_path):
    (path := tmp_path / "data").write_bytes(NUMBERS * 100)
    data = Source.open(path)
    data.read_text()
    path.write_bytes(NUMBERS * 99)
    with pytest.raises(InputError, match="changed while"):
        data.read_text()


@pytest.mark.parametrize("chunk_bytes", [4, 5, 6, 100])
@pytest.mark.parametrize("third_line", [b"caf\xe9\nb\n", b"a\0\nb\n", b"caf\xc3"])
def test_decoding_error_names_line_and_option(third_line, chunk_bytes):
    message = r"^data, line 3: .*`encoding`"
    with patch.object(source, "CHUNK_BYTES", chunk_bytes), pytest.raises(InputError, match=message):
        make_source(b"tea\nj\xc3\xa1m\n" + third_line).read_text()


@pytest.mark.parametrize("encoding", ["klingon", "zip", ""])
def test_unknown_encoding_is_rejected(encoding):
    with pytest.raises(InputError, match="`encoding`"):
        make_source(b"a", encoding)


def test_standard_input_is_spooled_to_unlinked_private_file(monkeypatch):
    monkeypatch.setattr(source, "_MAX_SPOOL_MEMORY_BYTES", 1)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"a b\n")))
    spooled = Source.open("-")
    status = os.fstat(spooled._file.fileno())
    assert (status.st_nlink, stat.S_IMODE(status.st_mode)) == (0, 0o600)
    assert spooled.read_text() == spooled.read_text() == "a b\n"
