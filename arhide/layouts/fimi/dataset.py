"""A FIMI file as a `Dataset`, and its releases."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np
from pyroaring import BitMap

from arhide.errors import InputError, Message, Option, format_list
from arhide.io import file_formats
from arhide.io.source import PathLike, Source
from arhide.layouts.dataset import FileDataset, ReleaseOptions
from arhide.layouts.fimi import comments
from arhide.layouts.fimi.lines import extract_lines, replace_lines
from arhide.layouts.fimi.parser import FimiContent, exclude_items, parse_source
from arhide.layouts.fimi.rows import apply_edits, order_rows
from arhide.layouts.fimi.writer import encode_lines
from arhide.layouts.options import ReadOptions
from arhide.model.arrays import Ints, to_bitmap
from arhide.model.database import Database, make_natural_key
from arhide.model.edits import Edits
from arhide.model.rule import normalize_label
from arhide.model.selection import select_rows
lazy from arhide.layouts.conversion import convert_to_baskets

_MAX_TITLE_LINES = 5  # words above at least as many lines of numbers are taken for a title


class FimiDataset(FileDataset):
    """The transactions of one FIMI file."""

    layout = "fimi"

    def __init__(self, content: FimiContent, options: ReadOptions | None = None) -> None:
        self.content, self.origin, self.name = content, content.source, content.source.name
        self.options = options or ReadOptions(encoding=content.source.encoding)
        self.database, self.line_numbers = content.database, content.line_numbers

    @property
    def sha256(self) -> str:
        return self.content.source.sha256

    @property
    def resolved_options(self) -> ReadOptions:
        return replace(self.options, layout="fimi")

    @property
    def aliases(self) -> Mapping[str, str]:
        """The tokens of the named items, or nothing if a token is also another item's label."""
        names, codes = self.content.names, self.database.codes
        return {} if any(token in codes and token != names[token] for token in names) else names

    def stage_release(self, edits: Edits, options: ReleaseOptions) -> FileDataset:
        edited = apply_edits(self.database, edits, options)
        database, source_rows = order_rows(edited, options)
        if (
            self.content.is_canonical
            and database is edited
            and edited.labels == self.database.labels
        ):
            content = self._stage_changed_lines(database, np.unique(edits.rows))
        else:
            content = self._stage_all_lines(database)
        release = FimiDataset(content)
        release.source_rows = source_rows
        return release.convert_release(options.output_name or "")

    def convert_release(self, output_name: PathLike) -> FileDataset:
        if file_formats.get_output_format(output_name, self.name) is None:
            return self
        return convert_to_baskets(self, output_name)

    def iter_bytes(self) -> Iterator[bytes]:
        return self.content.source.iter_bytes()

    def read_similar(self, data: Any) -> FimiDataset:
        if not isinstance(data, Source) or file_formats.detect_content(data) != "text":
            raise InputError(f"the release of {self.name} is not FIMI text.")
        return FimiDataset(parse_source(data, self.content.names, self.content.comment_pattern))

    def _rename_items(self, label_map: Mapping[str, str]) -> None:
        self.content = replace(self.content, database=self.database, is_canonical=False)

    def _stage_changed_lines(self, database: Database, rows: Ints) -> FimiContent:
        """Do the work of `_stage_all_lines` for a canonical file in which only `rows` change."""
        content, expected = self.content, select_rows(database, to_bitmap(rows))
        text = b"".join(encode_lines(expected, database.labels, content.dialect))
        source = self._stage_text(
            replace_lines(content.source, rows, text.splitlines(keepends=True))
        )
        # Lines that are byte for byte the original's do not need to be parsed again.
        changed_text, digest = extract_lines(source, rows)
        if changed_text.strip() and digest == extract_lines(content.source, rows)[1]:
            changed = parse_source(Source.from_bytes(source.name, [changed_text])).database
            if _index_tidlists(changed) == _index_tidlists(expected):
                tidlists = _index_tidlists(database)
                database = Database([*tidlists], [*tidlists.values()], database.transaction_count)
                return replace(content, source=source, database=database)
        return parse_source(source)

    def _stage_all_lines(self, database: Database) -> FimiContent:
        dialect, pattern = self.content.dialect, self.content.comment_pattern
        token_by_name = {name: token for token, name in self.content.names.items()}
        tokens = [token_by_name.get(label, label) for label in database.labels]
        released = [tokens[item] for item in np.flatnonzero(database.counts).tolist()]
        self._check_tokens(released)
        named = sorted(self.content.names.keys() & released, key=make_natural_key)
        names = {token: self.content.names[token] for token in named}
        header = [comments.encode_item_names(names, dialect.newline)] if names else []
        lines = encode_lines(database, tokens, dialect)
        chunks = chain(header, (comments.escape_comments(chunk, pattern) for chunk in lines))
        return parse_source(self._stage_text(chunks), comment_pattern=pattern)

    def _stage_text(self, chunks: Iterator[bytes]) -> Source:
        source, name = self.content.source, f"the release of {self.name}"
        return Source.from_text(name, chunks, source.encoding, has_bom=source.has_bom)

    def _check_tokens(self, tokens: Sequence[str]) -> None:
        """Reject an item from another file, such as a previous release, that FIMI would split."""
        if invalid := [token for token in tokens if len(token.encode().split()) != 1]:
            raise InputError(
                f"{self.name}: a FIMI release cannot contain {format_list(invalid)}, because "
                "whitespace separates its items. Give each such item an @ITEM line."
            )


def read_fimi(source: Source, options: ReadOptions) -> FimiDataset:
    """Read a FIMI file.

    Parameters
    ----------
    source
        The file.
    options
        Only `layout` and `ignore_item` are used. Without a `layout`, a file is rejected if it has
        a title or separators other than ASCII whitespace.
    """
    content = parse_source(source, check_canonical=True)
    if options.layout is None:
        _check_title(source)
        _check_separators(content)
    aliases = FimiDataset(content).aliases
    labels = {item: normalize_label(aliases.get(item, item)) for item in options.ignore_item}
    dataset = FimiDataset(
        exclude_items(content, {*labels.values()}) if labels else content, options
    )
    dataset.ignored_items = {item for item in labels if labels[item] in content.database.codes}
    if content.comment_count:
        note = Message(
            f"{source.name} has {content.comment_count:,} lines of comments or item names. A "
            "release omits them, except for the @ITEM lines of its items."
        )
        dataset.notes = [note]
    return dataset


def sample_lines(source: Source) -> list[str]:
    """Return the first lines that are not blank or comments, without padding."""
    head = source.read_head()
    text, _ = comments.extract_comments(head, comments.select_comment_pattern(head))
    return [line.strip(" \t") for line in file_formats.sample_lines(text)]


def _index_tidlists(database: Database) -> dict[str, BitMap]:
    """Return the tidlist of each label that occurs in `database`."""
    return dict(compress(zip(database.labels, database.tidlists, strict=True), database.counts))


def _check_title(source: Source) -> None:
    """Reject a few lines of words above lines of numbers."""
    lines = sample_lines(source)
    is_numeric = [comments.is_numeric(line.encode()) for line in lines]
    title_count = is_numeric.count(False)
    is_short = 0 < title_count <= _MAX_TITLE_LINES <= len(lines) - title_count
    if is_short and all(is_numeric[title_count:]):
        raise InputError(
            t"{source.name}: {format_list(lines[:title_count])} is above lines of numbers. Put # "
            t"at the start of a title, or use {Option('layout', 'fimi')} if every word is an item."
        )


def _check_separators(content: FimiContent) -> None:
    """Reject items that contain what would usually separate items."""
    name, labels = content.source.name, content.database.labels
    named = set(content.names.values())
    text = "\n".join(label for label in labels if label not in named)
    if space := re.search(r"[^\S\n]", text):
        raise InputError(
            t"{name}: it has the space character U+{ord(space[0]):04X}, which does not separate "
            t"items. Replace it, or use {Option('layout', 'fimi')} if it is part of an item."
        )
    if re.search("[,;|]", text):
        label = next(label for label in text.split("\n") if re.search("[,;|]", label))
        raise InputError(
            t"{name}: whitespace separates the items of its first lines, but it has {label!r}. "
            t"Use {Option('layout', 'fimi')} if that is one item, or else "
            t"{Option('layout', 'baskets')}."
        )
