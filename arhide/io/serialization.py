"""Reports and logs as JSON, and as CSV in which no cell starts a spreadsheet formula."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain

from arhide.io.file_formats import get_suffix
from arhide.io.source import PathLike

# A spreadsheet that expects another separator starts a cell after it, even inside quotes.
_FORMULA_START = re.compile(r"""^(?=[\t\r])|(?:^|(?<=[;\t\r\n]))(?=[\s"]*[=+\-@])""")
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')
_ROWS_PER_CHUNK = 10_000


def is_html_path(path: PathLike) -> bool:
    """Return whether `path` ends in .html or .htm, before any compression suffix."""
    return get_suffix(path) in (".html", ".htm")


def encode_json(content: object) -> bytes:
    """Return `content` as indented JSON, with a final newline."""
    return json.dumps(content, indent=2).encode() + b"\n"


def encode_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[bytes]:
    """Yield a CSV table in chunks. Text that could start a formula gets a leading apostrophe.

    >>> print(b"".join(encode_csv(["item", "change"], [["=1+1", -2], ["x;=2", None]])).decode())
    item,change
    '=1+1,-2
    "x;'=2",
    <BLANKLINE>
    """
    lines = (",".join(map(_format_cell, row)) + "\n" for row in chain([header], rows))
    for batch in batched(lines, _ROWS_PER_CHUNK, strict=False):
        yield "".join(batch).encode()


def _format_cell(value: object) -> str:
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = _FORMULA_START.sub("'", value)
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
