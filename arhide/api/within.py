"""The `within` option: from column names to the strata of a dataset."""

from collections.abc import Sequence

from arhide.api.inputs import read
from arhide.arguments import to_list
from arhide.errors import InputError, Option, format_list, suggest_name
from arhide.layouts.dataset import Dataset
from arhide.model.transactions import Transactions
from arhide.release.strata import Strata, list_constant_columns, select_default_columns

type Columns = str | Sequence[str]

_OPTION = Option("within")
_MAX_LISTED_COLUMNS = 20


def build_strata(dataset: Dataset, data: Transactions, within: Columns) -> Strata:
    """Divide `data`, the transactions of `dataset`, by the columns `within` or by the default."""
    row_keys = dataset.constant_keys
    if not within:
        return Strata.from_columns(data, row_keys, select_default_columns(data, row_keys))
    names = _split_names(within, dataset.column_names)
    available = list_constant_columns(data, row_keys)
    if unread := [name for name in names if name not in available]:
        row_keys = _read_with_columns(dataset, unread).constant_keys
        available = list_constant_columns(data, row_keys)
    if varying := [name for name in names if name not in available]:
        raise InputError(
            t"{_OPTION}: {format_list(varying)} must have one value in each transaction.",
            "Name columns such as the store or the week.",
        )
    return Strata.from_columns(data, row_keys, names)


def _split_names(within: Columns, column_names: Sequence[str]) -> list[str]:
    """Return the distinct names. `a,b` names two columns, unless it is the name of one."""
    groups = (
        [text] if text in column_names else text.split(",") for text in map(str, to_list(within))
    )
    return list(dict.fromkeys(name.strip() for group in groups for name in group))


def _read_with_columns(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """Read `dataset` again with the columns `names`, which its release need not carry."""
    columns = dataset.column_names
    for name in names:
        if name not in columns:
            listing = f"It has {format_list(columns, _MAX_LISTED_COLUMNS)}." if columns else ""
            raise InputError(
                t'{_OPTION}: {dataset.name} has no column "{name}".',
                suggest_name(name, columns).strip() or listing or "Omit the option.",
            )
    extended = read(dataset, carry=[*dataset.options.carry, *names])
    if [*extended.database.labels] != [*dataset.database.labels]:
        raise InputError(
            t"{_OPTION}: {format_list(names)} must not be read as items.",
            t"Add the column to {Option('carry')} or to {Option('ignore_column')}.",
        )
    return extended
