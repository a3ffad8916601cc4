"""An input that can be read repeatedly: as decompressed bytes, or as lines of UTF-8 text."""

import codecs
import gzip
import hashlib
import io
import os
import stat
import sys
import tempfile
import weakref
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from compression import zstd
from functools import partial
from typing import IO, Any, Self, cast

from arhide.errors import InputError, LimitError, Option

type PathLike = str | os.PathLike[str]

CHUNK_BYTES = 1 << 18  # the arrays made from one chunk fit in the processor's cache
MAX_LINE_BYTES = 32 << 20

_MAX_SPOOL_MEMORY_BYTES = 4 << 20
_GZIP_MAGIC = b"\x1f\x8b"
_ZSTD_MAGICS = (b"\x28\xb5\x2f\xfd", b"\x50\x2a\x4d\x18")  # a data frame; pzstd's skippable frame


class NoTransactionsError(InputError):
    """The input has no data rows. That is an error for a single file, but not for a partition."""


class Source:
    """A file or standard input, which may be compressed with gzip or zstd.

    Passes over the content are independent of each other. A complete pass raises InputError if
    it has read other bytes than the first complete pass.
    """

    def __init__(self, name: str, file: IO[bytes], encoding: str = "utf-8") -> None:
        weakref.finalize(self, file.close)
        self.name = name
        self.encoding = _normalize_encoding(encoding)
        self.has_bom = False  # known once text has been read
        self._file = file
        self._sha256 = ""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the content, since the file may not exist where the pickle is loaded."""
        file = io.BytesIO(self.read_bytes())
        return Source, (self.name, file, self.encoding), vars(self) | {"_file": file}

    @classmethod
    def open(cls, path: PathLike, encoding: str = "utf-8") -> Self:
        """Open `path`, or standard input for `-`. A pipe is spooled to a private temporary file."""
        if path == "-":
            return cls.from_bytes("standard input", _iter_blocks(sys.stdin.buffer), encoding)
        try:
            file = open(path, "rb")  # noqa: SIM115 - closed with the Source
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror}. Check the path.") from None
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
            return cls(os.fspath(path), file, encoding)
        with file:
            return cls.from_bytes(os.fspath(path), _iter_blocks(file), encoding)

    @classmethod
    def from_bytes(cls, name: str, chunks: Iterable[bytes], encoding: str = "utf-8") -> Self:
        """Store `chunks` unchanged in a private temporary file."""
        source = cls(name, tempfile.SpooledTemporaryFile(_MAX_SPOOL_MEMORY_BYTES), encoding)  # noqa: SIM115
        source._file.writelines(chunks)
        return source

    @classmethod
    def from_text(
        cls, name: str, chunks: Iterable[bytes], encoding: str = "utf-8", *, has_bom: bool = False
    ) -> Self:
        """Convert UTF-8 `chunks` to `encoding`, and store them in a private temporary file."""
        encode = codecs.getincrementalencoder(encoding)().encode
        source = cls.from_bytes(name, [encode("\ufeff")] if has_bom else [], encoding)
        try:
            source._file.writelines(
                chunks if encoding == "utf-8" else (encode(chunk.decode()) for chunk in chunks)
            )
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise InputError(f'{name}: {encoding} cannot encode "{character}".') from None
        return source

    @property
    def sha256(self) -> str:
        """The hexadecimal digest of the decompressed bytes."""
        if not self._sha256:
            deque(self.iter_bytes(), maxlen=0)
        return self._sha256

    def iter_bytes(self) -> Iterator[bytes]:
        """Yield the decompressed bytes, in their own encoding."""
        self._file.seek(0)
        magic, stream = self._file.read(4), cast(Any, self._file)
        self._file.seek(0)
        if magic.startswith(_GZIP_MAGIC):
            stream = gzip.GzipFile(fileobj=stream, mode="rb")
        elif magic in _ZSTD_MAGICS:
            stream = zstd.ZstdFile(stream)
        digest = hashlib.sha256()
        try:
            for block in _iter_blocks(stream):
                digest.update(block)
                offset = self._file.tell()
                yield block
                self._file.seek(offset)  # another pass may have moved it
        except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
            raise InputError(
                f"{self.name}: the compressed data is truncated or corrupt ({error}). "
                "Copy the file again."
            ) from None
        if self._sha256 not in ("", digest.hexdigest()):
            raise InputError(
                f"{self.name}: the file changed while it was being read. Run again on a copy."
            )
        self._sha256 = digest.hexdigest()

    def read_bytes(self) -> bytes:
        """Return all the decompressed bytes."""
        buffer = io.BytesIO()  # unlike bytes.join, this never needs two copies of the content
        buffer.writelines(self.iter_bytes())
        return buffer.getvalue()

    def iter_chunks(self) -> Iterator[bytes]:
        """Yield the text as valid UTF-8 without a byte-order mark, split only at line ends."""
        pending: list[bytes] = []
        for block in self._iter_utf8_blocks():
            # A final \r may be the first half of \r\n.
            end = block.rfind(b"\n") + 1 or block.rfind(b"\r", 0, -1) + 1
            if end:
                yield b"".join([*pending, memoryview(block)[:end]])
                pending = []
            pending.append(block[end:])
            if sum(map(len, pending)) > MAX_LINE_BYTES:
                raise LimitError(
                    f"{self.name}: a line is longer than the limit of {MAX_LINE_BYTES >> 20} MiB. "
                    "Write one row on each line."
                )
        if last_line := b"".join(pending):
            yield last_line

    def read_head(self) -> bytes:
        """Return the first chunk of `iter_chunks`."""
        return next(self.iter_chunks(), b"")

    def read_text(self) -> str:
        """Return all the text. Use it only for small inputs, such as rule files."""
        return b"".join(self.iter_chunks()).decode()

    def _iter_utf8_blocks(self) -> Iterator[bytes]:
        decoder = codecs.getincrementaldecoder(self.encoding)()
        block_index, block = 0, b""
        try:
            for block_index, block in enumerate(self.iter_bytes()):
                text = block
                if self.encoding != "utf-8" or not block.isascii() or decoder.getstate()[0]:
                    text = decoder.decode(block).encode()
                    self.has_bom |= block_index == 0 and text.startswith(codecs.BOM_UTF8)
                    text = text.replace(codecs.BOM_UTF8, b"")  # concatenated files have several
                if b"\0" in text:
                    raise self._make_decoding_error(block_index, block.find(b"\0"))
                yield text
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            # The decoder may have buffered bytes of the previous block, so count from the end.
            tail = len(error.object) - error.start if isinstance(error, UnicodeDecodeError) else 0
            raise self._make_decoding_error(
                block_index, len(block[:-tail]) if tail else 0
            ) from None

    def _make_decoding_error(self, block_index: int, offset: int) -> InputError:
        line = 1
        for index, block in zip(range(block_index + 1), self.iter_bytes(), strict=False):
            line += block.count(b"\n", 0, offset if index == block_index else None)
        return InputError(
            t"{self.name}, line {line}: this is not {self.encoding} text. "
            t"Name the file's encoding with {Option('encoding')}."
        )


def _iter_blocks(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(partial(stream.read, CHUNK_BYTES), b"")


def _normalize_encoding(encoding: str) -> str:
    try:
        "a".encode(encoding)
    except LookupError, ValueError:
        raise InputError(
            t'{Option("encoding")} must be a text encoding, such as utf-16; got "{encoding}".'
        ) from None
    return codecs.lookup(encoding).name.removesuffix("-sig")
