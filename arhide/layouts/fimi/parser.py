"""The vectorized FIMI parser. A token is an item as the file spells it, and a label is its name."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from arhide.errors import InputError, LimitError
from arhide.io.source import NoTransactionsError, Source
from arhide.layouts.attributes import AttributeSampler
from arhide.layouts.fimi.comments import (
    CommentPattern,
    extract_comments,
    parse_item_names,
    select_comment_pattern,
)
from arhide.layouts.fimi.lines import find_line_ends
from arhide.layouts.fimi.writer import FimiDialect
from arhide.layouts.indexing import MAX_ITEM_BYTES, TidlistBuilder, TokenInterner
from arhide.model.arrays import Ints, map_in_threads, to_rows
from arhide.model.database import Database
from arhide.model.rule import normalize_label
from arhide.model.selection import select_rows

# For these tokens, the order of the interner's keys is the numeric order.
_SHORT_NUMBERS = re.compile(r"(?:(?:0|[1-9][0-9]{0,7})(?: |$))*+")


@dataclass(frozen=True, eq=False)
class FimiContent:
    """A parsed FIMI file."""

    source: Source
    database: Database
    line_numbers: Ints  # of each row of `database`
    names: Mapping[str, str]  # the label of each token that has a name
    comment_pattern: CommentPattern
    comment_count: int
    dialect: FimiDialect
    is_canonical: bool  # if True, writing `database` in `dialect` would reproduce `source`


class _ScannedChunk(NamedTuple):
    token_ids: Ints
    line_lengths: Ints  # the number of tokens on each line
    comments: list[bytes]
    is_canonical: bool


def parse_source(
    source: Source,
    names: Mapping[str, str] | None = None,
    comment_pattern: CommentPattern | None = None,
    *,
    check_canonical: bool = False,
) -> FimiContent:
    """Parse a FIMI file.

    Parameters
    ----------
    source
        The file.
    names
        The name of each token. They apply only if the file has no `@ITEM` lines of its own.
    comment_pattern
        The pattern of comment lines. By default, it is selected from the first lines.
    check_canonical
        Whether to compute `is_canonical`, which only the writing of a release uses.
    """
    head = source.read_head()
    comment_pattern = comment_pattern or select_comment_pattern(head)
    dialect = FimiDialect.detect(extract_comments(head, comment_pattern)[0])
    interner, builder, sampler = TokenInterner(), TidlistBuilder(), AttributeSampler()
    line_numbers: list[Ints] = []
    comments: list[bytes] = []
    line_count, row_count, is_canonical = 0, 0, check_canonical

    def scan_chunk(text: bytes) -> _ScannedChunk:
        # The check stops at the first chunk that fails it.
        expected_dialect = dialect if is_canonical else None
        return _scan_chunk(source.name, interner, comment_pattern, expected_dialect, text)

    for chunk in map_in_threads(scan_chunk, source.iter_chunks()):
        lines = np.flatnonzero(chunk.line_lengths)
        lengths = chunk.line_lengths[lines]
        rows = np.arange(row_count, row_count + len(lines), dtype=np.uint32)
        builder.add_cells(chunk.token_ids, np.repeat(rows, lengths))
        sampler.add_rows(chunk.token_ids, lengths)
        line_numbers.append((lines + line_count + 1).astype(np.uint32))
        line_count, row_count = line_count + len(chunk.line_lengths), row_count + len(lines)
        comments += chunk.comments
        is_canonical &= chunk.is_canonical
    _check_not_empty(source, row_count)

    # Only fragments of long tokens, which are not items, can end inside a character.
    tokens = [token.decode(errors="ignore") for token in interner.list_tokens()]
    is_canonical = is_canonical and bool(_SHORT_NUMBERS.fullmatch(" ".join(tokens)))
    labels = tokens if "".join(tokens).isascii() else list(map(normalize_label, tokens))
    names = parse_item_names(comments, source.name) or names or {}
    if names:
        _check_names(source, names, [labels[token_id] for token_id in builder.list_item_ids()])
        labels = [names.get(token, token) for token in labels]
    database = sampler.detect_attributes(builder.build_database(labels, row_count), labels)
    return FimiContent(
        source,
        database,
        np.concatenate(line_numbers),
        names,
        comment_pattern,
        len(comments),
        dialect,
        is_canonical and not names,
    )


def exclude_items(content: FimiContent, excluded_labels: Collection[str]) -> FimiContent:
    """Return `content` without some items, and without the rows that have no other item."""
    database = content.database
    items = [item for item, label in enumerate(database.labels) if label not in excluded_labels]
    labels, rows = [database.labels[item] for item in items], database.compute_union(items)
    _check_not_empty(content.source, len(rows))
    tidlists = [database.tidlists[item] for item in items]
    database = select_rows(Database(labels, tidlists, database.transaction_count), rows)
    database = replace(database, strata=None)  # blocks must be derived from the remaining rows
    sampler = AttributeSampler()
    for item_ids, lengths in database.iter_row_blocks(range(len(labels))):
        sampler.add_rows(item_ids.astype(np.intp), lengths)
    return replace(
        content,
        database=sampler.detect_attributes(database, labels),
        line_numbers=content.line_numbers[to_rows(rows)],
        is_canonical=False,
    )


def _check_not_empty(source: Source, transaction_count: int) -> None:
    if not transaction_count:
        raise NoTransactionsError(f"{source.name}: it has no transactions. Write one on each line.")


def _check_names(source: Source, names: Mapping[str, str], tokens: Sequence[str]) -> None:
    """Reject a token without a name that equals the name of another token."""
    unnamed = set(tokens) - names.keys()
    if ambiguous := unnamed.intersection(map(names.get, tokens)):
        raise InputError(
            f'{source.name}: "{min(ambiguous)}" is an item, and also the name of another. '
            "Rename one of them."
        )


def _scan_chunk(
    file_name: str,
    interner: TokenInterner,
    comment_pattern: CommentPattern,
    dialect: FimiDialect | None,
    chunk: bytes,
) -> _ScannedChunk:
    """Tokenize a chunk of complete lines. Without a `dialect`, it does not count as canonical."""
    chunk, comments = extract_comments(chunk, comment_pattern)
    padded = np.frombuffer(b" " + chunk + b" ", np.uint8)
    is_space = (padded == ord(" ")) | (padded - ord("\t") <= ord("\r") - ord("\t"))
    edges = np.flatnonzero(is_space[1:] != is_space[:-1])
    starts, lengths = edges[::2].copy(), edges[1::2] - edges[::2]
    if lengths.max(initial=0) > MAX_ITEM_BYTES:
        prefix = chunk[starts[lengths.argmax()] :][:20].decode(errors="ignore")
        raise LimitError(
            f'{file_name}: the item that starts "{prefix}" is over the limit of '
            f"{MAX_ITEM_BYTES:,} bytes. Separate items with whitespace."
        )
    token_ids, line_ends = interner.intern_tokens(chunk, starts, lengths), find_line_ends(chunk)
    token_ends = np.searchsorted(starts, line_ends)
    line_lengths = np.diff(token_ends, prepend=0)
    is_canonical = (
        dialect
        and line_lengths.all()
        and _is_ascending(interner.get_keys(token_ids), token_ends)
        and _has_canonical_spacing(padded[1:-1], lengths, line_ends, dialect)
    )
    return _ScannedChunk(token_ids, line_lengths, comments, bool(is_canonical))


def _is_ascending(keys: Ints, run_ends: Ints) -> bool:
    """Return whether `keys` strictly increase within each of the runs that end at `run_ends`."""
    is_ordered = keys[1:] > keys[:-1]
    is_ordered[run_ends[:-1] - 1] = True
    return bool(is_ordered.all())


def _has_canonical_spacing(
    text: Ints, token_lengths: Ints, line_ends: Ints, dialect: FimiDialect
) -> bool:
    """Return whether non-empty lines have only single separators and the dialect's line ends."""
    line_end, line_count = dialect.line_end, len(line_ends)
    gap_count = len(token_lengths) - line_count
    separator_count = gap_count + line_count * line_end.count(dialect.separator)
    return (
        len(text) == token_lengths.sum() + gap_count + line_count * len(line_end)
        and np.count_nonzero(text == ord(dialect.separator)) == separator_count
        and all(
            (text[line_ends + offset] == byte).all()
            for offset, byte in enumerate(line_end.encode(), -len(line_end))
        )
    )
