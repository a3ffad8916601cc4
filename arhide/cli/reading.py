"""The options that say how to read the data."""

from arhide.cli import options
from arhide.layouts.options import LAYOUTS, ReadKeywords

READ_KEYWORDS = tuple(name for name in ReadKeywords.__annotations__ if name != "carry")

_read_option = options.make_section("Reading the data")

reading = options.combine_options(
    _read_option(
        "--layout",
        type=options.make_choice(*LAYOUTS),
        help="How the data is laid out. Default: detected, if the file is unambiguous.",
    ),
    _read_option(
        "--transaction-column",
        multiple=True,
        metavar="NAME",
        help="The column of ids, by name or number. Repeat it for a key of several columns.",
    ),
    _read_option(
        "--item-column",
        metavar="NAME",
        help="The column of items or of baskets, or a nested field such as items.product.",
    ),
    _read_option(
        "--item-separator", metavar="TEXT", help="The text between items in a cell, such as '|'."
    ),
    _read_option("--where", metavar="SQL", help="Read only these rows, such as 'quantity > 0'."),
    _read_option("--ignore-item", multiple=True, metavar="ITEM", help="An item to exclude."),
    _read_option(
        "--fold-case",
        is_flag=True,
        default=None,
        help="Merge the items that differ only in letter case, under the most frequent spelling.",
    ),
    _read_option("--ignore-column", multiple=True, metavar="NAME", help="A column to exclude."),
    _read_option("--separator", metavar="CHAR", help="The separator of cells: ',', ';' or tab."),
    _read_option("--header/--no-header", default=None, help="Whether the first row is a header."),
    _read_option("--sheet", metavar="NAME", help="The sheet of a workbook. Default: the first."),
    _read_option("--encoding", metavar="NAME", help="The text encoding. Default: UTF-8."),
    _read_option(
        "--cluster",
        metavar="ADDRESS",
        help="For a directory or glob of partitions: local, or the address of a Dask scheduler. "
        "Default: this process.",
    ),
)
carry = _read_option(
    "--carry",
    multiple=True,
    metavar="NAMES",
    help="Columns to release beside the ids and items, such as date,quantity.",
)
