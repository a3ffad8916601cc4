"""The conventions of a table file. The writer knows nothing else about the original."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from arhide.io.file_formats import FileFormat


@dataclass(frozen=True)
class Dialect:
    """How to write a frame. Entries for columns that the frame lacks are never written.

    Attributes
    ----------
    format
        The file format.
    separator, newline, encoding, has_bom
        The conventions of CSV and TSV. An empty `separator` is the format's default.
    declares_separator
        Whether the file starts with Excel's `sep=` line.
    has_header
        Whether the column names are written. Without a header, a single column of lists is
        written to JSON Lines as one list on each line.
    header_cells
        The header cell of each column whose cell differs from its name, such as an empty one.
    is_ragged
        Whether CSV, TSV and xlsx have one cell for each element of a list, instead of JSON.
    decimal_mark
        The decimal mark of floats in CSV and TSV.
    numeric_columns
        The text columns that a typed format stores as numbers or Booleans, if all their values
        are such, each with the decimal mark of its text.
    sheet
        The name of the worksheet.
    typed_values
        For each column of mixed types, which a frame represents as text: the number, Boolean or
        date that each text stands for.
    pandas_columns
        The label and dtype that each column had in pandas.
    index_names
        The columns that form the pandas index.
    """

    format: FileFormat = "csv"
    separator: str = ""
    newline: str = "\n"
    encoding: str = "utf-8"
    has_bom: bool = False
    declares_separator: bool = False
    has_header: bool = True
    header_cells: Mapping[str, str] = frozendict()
    is_ragged: bool = False
    decimal_mark: str = "."
    numeric_columns: Mapping[str, str] = frozendict()
    sheet: str | None = None
    typed_values: Mapping[str, Mapping[str, object]] = frozendict()
    pandas_columns: Mapping[str, tuple[Any, Any]] = frozendict()
    index_names: Collection[str] = ()

    def __post_init__(self) -> None:
        if not self.separator:
            object.__setattr__(self, "separator", "\t" if self.format == "tsv" else ",")

    def get_field_names(self, names: Sequence[str]) -> list[str]:
        """Return the names to write in a format that requires distinct, non-empty ones."""
        cells = [self.header_cells.get(name) or name for name in names]
        return cells if len(set(cells)) == len(cells) else list(names)
