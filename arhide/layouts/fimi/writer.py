"""FIMI text in canonical form, which depends only on the transactions and on the dialect.

Each line has distinct items in ascending order with one separator between them. There are no
blank lines and no comments, and the last line ends as the others do.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from arhide.io.cells import build_lookup_table, format_codes, remove_padding
from arhide.model.database import Database, make_natural_key

_LINES_PER_CHUNK = 4096


@dataclass(frozen=True)
class FimiDialect:
    """The whitespace of a FIMI file.

    Many public files have a separator before every newline. It is part of `line_end`, so that
    `diff` between such a file and its release shows only the edits.
    """

    separator: str = " "
    line_end: str = "\n"

    @classmethod
    def detect(cls, head: bytes) -> FimiDialect:
        """Return the dialect of a file that starts with `head`, which has no comments."""
        separator = "\t" if head.count(b"\t") > head.count(b" ") else " "
        crlf_count = head.count(b"\r\n")
        counts = {
            "\n": head.count(b"\n") - crlf_count,
            "\r\n": crlf_count,
            "\r": head.count(b"\r") - crlf_count,
        }
        newline = max(counts, key=counts.__getitem__)
        lines = filter(bytes.strip, head.splitlines())
        is_padded = all(line.endswith(separator.encode()) for line in lines)
        return cls(separator, separator + newline if is_padded else newline)

    @property
    def newline(self) -> str:
        return self.line_end.lstrip(self.separator)


def encode_lines(
    database: Database, tokens: Sequence[str], dialect: FimiDialect
) -> Iterator[bytes]:
    """Yield the non-empty rows of `database` in chunks of lines. Item k is written as tokens[k]."""
    items = np.flatnonzero(database.counts).tolist()
    items.sort(key=lambda item: make_natural_key(tokens[item]))
    suffixes = dialect.separator, dialect.line_end
    texts = [tokens[item] + suffix for suffix in suffixes for item in items]
    table = build_lookup_table(dict(enumerate(texts)), len(texts))
    for ranks, lengths in database.iter_row_blocks(items):
        indices, ends = ranks.astype(np.intp), np.cumsum(lengths)
        indices[ends - 1] += len(items)
        for chunk in np.split(indices, ends[_LINES_PER_CHUNK::_LINES_PER_CHUNK]):
            yield remove_padding(format_codes(table, chunk))
