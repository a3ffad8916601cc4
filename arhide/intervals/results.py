"""The results of the public functions: a table of rules, and a verified release."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, overload

import polars as pl
lazy import pandas

from arhide.errors import HidingError, Message
from arhide.intervals.dataset import NumericDataset, TableEdits
from arhide.intervals.fitness import ScoredRule
from arhide.intervals.report import IntervalReport
from arhide.io import frames
from arhide.io.dialect import Dialect
from arhide.io.file_formats import get_output_format
from arhide.io.output import check_outputs, write_output
from arhide.io.source import PathLike
from arhide.io.writer import write_table

_SCHEMA = frozendict(rule=str, fitness=float, support=int, confidence=float, lift=float)
_NOTEBOOK_ROW_COUNT = 20


@dataclass(frozen=True, repr=False)
class IntervalRuleTable:
    """Interval rules with their metrics. `rules[0]` is a rule, and `rules["lift"]` a column."""

    rules: tuple[ScoredRule, ...]
    notes: tuple[Message, ...] = ()  # the conditions that limited the mining

    def __iter__(self) -> Iterator[ScoredRule]:
        return iter(self.rules)

    def __len__(self) -> int:
        return len(self.rules)

    @overload
    def __getitem__(self, selection: int) -> ScoredRule: ...
    @overload
    def __getitem__(self, selection: slice) -> IntervalRuleTable: ...
    @overload
    def __getitem__(self, selection: str) -> Any: ...
    def __getitem__(self, selection: int | slice | str) -> Any:
        if isinstance(selection, slice):
            return replace(self, rules=self.rules[selection])
        if not isinstance(selection, str):
            return self.rules[selection]
        if selection not in _SCHEMA:
            raise KeyError(f"{selection}: the columns are {', '.join(_SCHEMA)}")
        return self.to_polars()[selection].to_numpy()

    def to_polars(self) -> pl.DataFrame:
        """Return a polars frame with one row for each rule."""
        data = {key: [cast(getattr(rule, key)) for rule in self] for key, cast in _SCHEMA.items()}
        return pl.DataFrame(data, schema=dict(_SCHEMA))

    def to_pandas(self) -> pandas.DataFrame:
        """Return a pandas frame with one row for each rule."""
        return frames.to_pandas(self.to_polars())

    to_frame = to_pandas

    def write(self, path: PathLike, *, private: bool = False) -> None:
        """Write the rules to a file that `sanitize` can read.

        Parameters
        ----------
        path
            The file. It is a table if its suffix names a table format, and otherwise text with
            one rule on each line.
        private
            Whether only the owner may read the file.
        """
        chunks: Iterator[bytes] = (f"{rule}\n".encode() for rule in self)
        if table_format := get_output_format(path):
            chunks = write_table(self.to_polars(), Dialect(table_format)).iter_bytes()
        write_output(path, chunks, private=private)

    def __repr__(self) -> str:
        return f"<{len(self):,} interval rules>"

    def _repr_html_(self) -> str:
        rows = "".join(
            f"<tr><td>{html.escape(str(scored.rule))}</td><td>{scored.fitness:.4f}</td>"
            f"<td>{scored.support:,}</td><td>{scored.confidence:.4f}</td>"
            f"<td>{scored.lift:.4g}</td></tr>"
            for scored in self[:_NOTEBOOK_ROW_COUNT]
        )
        suffix = f", the first {_NOTEBOOK_ROW_COUNT}" if len(self) > _NOTEBOOK_ROW_COUNT else ""
        return (
            f"<table><caption>{len(self):,} interval rules{suffix}</caption>"
            f"<tr><th>{'</th><th>'.join(_SCHEMA)}</th></tr>{rows}</table>"
        )


@dataclass(frozen=True, eq=False, repr=False)
class IntervalRelease:
    """A verified release. Its attribute `release` can be passed to any function as a table.

    The attributes of `report`, such as `exposed` and `lost`, are also available on this object.
    """

    original: NumericDataset
    release: NumericDataset
    edits: TableEdits
    report: IntervalReport

    def write(self, path: PathLike) -> None:
        """Write the release atomically.

        Parameters
        ----------
        path
            The file, which must not be an input. Its suffix selects the format.
        """
        self._check_hidden()
        check_outputs([path], self.report.input_paths)
        release = self.release
        if self.original.get_dialect(path).format != release.file.format:
            release = self.original.stage_release(self.edits, path)
        write_output(path, release.iter_bytes())

    def to_polars(self) -> pl.DataFrame:
        """Return the release with the types of the original, except that numeric text is parsed."""
        self._check_hidden()
        return frames.to_polars(
            self.original.build_frame(self.edits), self.original.get_dialect(None)
        )

    def to_pandas(self) -> pandas.DataFrame:
        """As `to_polars`, but as a pandas frame. It has the original's index, unless rows moved."""
        self._check_hidden()
        frame = frames.to_pandas(
            self.original.build_frame(self.edits), self.original.get_dialect(None)
        )
        row_labels = self.original.get_row_labels(self.edits)
        return frame if row_labels is None else frame.set_axis(row_labels)

    to_frame = to_pandas

    def _check_hidden(self) -> None:
        if self.report.exposed:
            raise HidingError(f"no release:{self.report.format_exposures()}")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "report":
            raise AttributeError(name)
        return getattr(self.report, name)

    def __repr__(self) -> str:
        return f"<release: {self.report}>"

    def _repr_html_(self) -> str:
        return self.report._repr_html_()
