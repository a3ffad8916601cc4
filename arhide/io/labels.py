"""The normal forms in which cell values and column names are compared."""

import re
import unicodedata

NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
UNNAMED_INDEX = re.compile(r"__index_level_\d+__|__null_dask_index__")  # of pandas and Dask

_LINE_BREAK = re.compile(r"\s*[\r\n]\s*")


def normalize_cell(cell: str) -> str:
    r"""Return the label of `cell`: its text without padding, on one line, and in Unicode NFC.

    >>> normalize_cell(" cafe\u0301\xa0au\r\n lait ")
    'café au lait'
    """
    if not (cell.isascii() and cell.isprintable()):
        cell = _LINE_BREAK.sub(" ", unicodedata.normalize("NFC", cell)).replace("\xa0", " ")
    return cell.strip()


def normalize_column_name(name: str) -> str:
    """Return the letters and digits of `name`, case-folded.

    >>> normalize_column_name("Order_ID"), normalize_column_name("Invoice No.")
    ('orderid', 'invoiceno')
    """
    return re.sub(r"[\W_]", "", normalize_cell(name).casefold())
