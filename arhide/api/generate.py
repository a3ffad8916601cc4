"""Synthetic baskets, for experiments of any size."""

import numpy as np

from arhide import quest
from arhide.arguments import check_range
from arhide.io import cells
from arhide.io.output import check_outputs, write_output
from arhide.io.source import PathLike

_DEFAULT_PATTERN_LENGTH = 4


def generate(
    output: PathLike,
    transactions: int = 100_000,
    *,
    items: int = 1000,
    length: float = 10,
    patterns: int = 2000,
    pattern_length: float | None = None,
    seed: int = 0,
) -> None:
    """Write synthetic baskets as a FIMI file, in constant memory.

    The defaults are those of Agrawal and Srikant's T10.I4.D100K.

    Parameters
    ----------
    output : path
        The file to write, or "-" for standard output.
    transactions : int, default 100,000
        The number of baskets.
    items : int, default 1,000
        The number of items to draw from. They are numbered from 0.
    length : float, default 10
        The mean number of items in a basket.
    patterns : int, default 2,000
        The number of itemsets that the baskets are composed of. Fewer give stronger rules.
    pattern_length : float, optional
        The mean number of items in a pattern. The default is 4, or `length` if that is less.
    seed : int, default 0
        The seed of the random choices.
    """
    if pattern_length is None:
        pattern_length = min(_DEFAULT_PATTERN_LENGTH, length)
    check_range("transactions", transactions, 1)
    check_range("items", items, 1, quest.MAX_ITEMS)
    check_range("length", length, 1, quest.MAX_LENGTH)
    check_range("patterns", patterns, 1, quest.MAX_PATTERNS)
    check_range("pattern_length", pattern_length, 1, quest.MAX_PATTERN_LENGTH)
    check_range("seed", seed, 0)
    check_outputs([output], [])
    blocks = quest.generate_baskets(
        transactions,
        items=items,
        length=length,
        patterns=patterns,
        pattern_length=pattern_length,
        seed=seed,
    )
    write_output(output, map(_encode_lines, blocks))


def _encode_lines(baskets: quest.Baskets) -> bytes:
    separators = np.full((len(baskets.items), 1), ord(" "), np.uint8)
    separators[baskets.ends - 1] = ord("\n")
    return cells.join_columns(cells.format_integers(baskets.items), separators)
