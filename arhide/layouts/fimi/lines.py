"""Extraction and replacement of selected lines, without a Python step for the other lines."""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

import numpy as np

from arhide.io.source import Source
from arhide.model.arrays import Ints


def replace_lines(source: Source, indices: Ints, new_lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the text of `source`, with `new_lines` in place of the lines at ascending `indices`."""
    new_lines = iter(new_lines)
    for segments in _split_chunks(source, indices):
        segments[1::2] = islice(new_lines, len(segments) // 2)
        yield b"".join(segments)


def extract_lines(source: Source, indices: Ints) -> tuple[bytes, bytes]:
    """Return the text of the lines at ascending `indices`, and a digest of all other lines."""
    lines, digest = [], hashlib.sha256()
    for segments in _split_chunks(source, indices):
        lines += segments[1::2]
        digest.update(b"".join(segments[::2]))
    return b"".join(lines), digest.digest()


def _split_chunks(source: Source, indices: Ints) -> Iterator[list[bytes]]:
    """Yield each chunk as segments, of which the odd ones are the lines at `indices`."""
    indices, first_line = indices.astype(np.int64), 0
    for chunk in source.iter_chunks():
        offsets = np.append(0, find_line_ends(chunk))
        start, stop = np.searchsorted(indices, [first_line, first_line + len(offsets) - 1])
        bounds = offsets[indices[start:stop, None] - first_line + [0, 1]].ravel().tolist()
        yield [chunk[begin:end] for begin, end in pairwise([0, *bounds, len(chunk)])]
        first_line += len(offsets) - 1


def find_line_ends(chunk: bytes) -> Ints:
    r"""Return the offset just past each line, which ends in \n, \r\n or \r, or with the chunk.

    >>> find_line_ends(b"a\r\nb\rc\nd").tolist()
    [3, 5, 7, 8]
    """
    text = np.frombuffer(chunk, np.uint8)
    is_end = text == ord("\n")
    if b"\r" in chunk:
        is_end[:-1] |= (text[:-1] == ord("\r")) & ~is_end[1:]
    is_end[-1:] = True
    return np.flatnonzero(is_end) + 1
