"""Moves stay within strata, and a moved row retains its own values. polars is the oracle."""

import numpy as np
import polars as pl
import pytest

import arhide
from arhide.api.within import build_strata
from arhide.errors import InputError, UnsupportedError
from tests.commands import invoke_cli

RULE = "item0 ==> item1"
THRESHOLDS = {"min_support": "3%", "min_confidence": "60%"}
OPTIONS = THRESHOLDS | {"effort": "quick", "order": "original"}
CARRY = "store,week,customer,quantity,price"


def generate_sales(order_count=1200):
    """Return orders of 3 stores in 4 weeks. Most orders with item0 contain item1."""
    rng, rows = np.random.default_rng(0), []
    for order in range(order_count):
        items = [*2 + rng.choice(38, rng.integers(2, 7), replace=False)]
        has_antecedent = rng.random() < 0.1
        items += [0] * has_antecedent + [1] * (rng.random() < (0.8 if has_antecedent else 0.15))
        items += items[-1:] * (rng.random() < 0.2)  # an item can have two rows
        cells = order, rng.integers(3), 4 * order // order_count, rng.integers(300)
        rows += [
            (*cells, f"item{item}", rng.integers(1, 9), rng.integers(100, 9999)) for item in items
        ]
    names = ["order", "store", "week", "customer", "item", "quantity", "price"]
    return pl.DataFrame(rows, names, orient="row")


SALES = generate_sales()


def read_sales(data=SALES, **options):
    return arhide.read(data, transaction_column="order", item_column="item", **options)


def write_partitions(directory, frame=SALES):
    """Write one file for each week, whose number is only in the name of its directory."""
    for (week,), rows in frame.group_by("week"):
        (directory / f"week={week}").mkdir(parents=True)
        rows.drop("week").write_parquet(directory / f"week={week}" / "0.parquet")
    return directory


def list_strata(dataset, within=()):
    strata = build_strata(dataset, dataset.database, within)
    indices = np.concatenate(list(strata.data.map(get_row_strata)))
    return strata.column_names, indices


def get_row_strata(partition):
    return partition.row_strata


def assert_same_grouping(indices, keys):
    pair_count = keys.with_columns(stratum=indices).n_unique()
    assert pair_count == keys.n_unique() == len(set(indices))


@pytest.mark.parametrize(
    ("carry", "within", "expected"),
    [
        (CARRY, (), ["store", "week"]),
        ("week,customer", (), ["week"]),
        (CARRY, "customer", ["customer"]),
        ("price", "week, store", ["week", "store"]),
        ((), ["week", "store"], ["week", "store"]),
    ],
)
@pytest.mark.parametrize("is_partitioned", [False, True])
def test_strata_follow_columns_and_files(carry, within, expected, is_partitioned, tmp_path):
    dataset = read_sales(write_partitions(tmp_path) if is_partitioned else SALES, carry=carry)
    names, indices = list_strata(dataset, within)
    assert sorted(names) == sorted(expected)
    orders = SALES.unique("order", maintain_order=True)
    assert_same_grouping(indices, orders.select({*expected, *["week"] * is_partitioned}))


@pytest.mark.parametrize("carry", [(), "customer,price", "country"])
def test_strata_are_blocks_without_a_suitable_column(carry):
    names, indices = list_strata(read_sales(SALES.with_columns(country=pl.lit("UK")), carry=carry))
    assert names == []
    assert indices.tolist() == [row // 50 for row in range(1200)]


def test_blocks_do_not_span_files(tmp_path):
    (tmp_path / "country=UK").mkdir()  # a column with one value defines no strata
    for index, row_count in enumerate([3, 100, 137]):
        (tmp_path / "country=UK" / f"{index}.dat").write_text("1 2\n" * row_count)
    _, indices = list_strata(arhide.read(tmp_path))
    assert (np.diff(indices) >= 0).all()
    assert (np.diff(indices)[[2, 102]] > 0).all()
    assert np.bincount(indices).max() == 240 // 24


def test_transaction_with_two_values_has_its_own_stratum():
    is_odd_row = pl.int_range(pl.len()) == 0
    frame = SALES.with_columns(store=pl.format("S{}", pl.col("store") + is_odd_row))
    names, indices = list_strata(read_sales(frame, carry="store"))
    assert (names, (indices == indices[0]).sum(), len(set(indices))) == (["store"], 1, 4)


@pytest.mark.parametrize(
    ("within", "message"),
    [
        ("stor", 'no column "stor". Did you mean "store"'),
        ("week,price", '"price" must have one value in each transaction'),
        ("item", '"item" must have one value in each transaction'),
    ],
)
def test_invalid_column_is_rejected(within, message):
    with pytest.raises(InputError, match=message):
        arhide.sanitize(read_sales(), RULE, within=within, **OPTIONS)


@pytest.mark.parametrize("options", [{"protection": "guarded", "edits": "move"}, {"edits": "any"}])
def test_within_is_rejected_if_insertions_would_ignore_it(options):
    with pytest.raises(UnsupportedError, match="`within` requires"):
        arhide.sanitize(read_sales(), RULE, within="week", **options, **OPTIONS)


def subtract_rows(frame, other, names):
    """Return the rows of `frame` that `other` lacks in the columns `names`, as multisets."""
    numbered = (
        rows.select(*names, copy=pl.int_range(pl.len()).over(names)) for rows in (frame, other)
    )
    return pl.DataFrame.join(*numbered, on=[*names, "copy"], how="anti")


@pytest.mark.parametrize("is_partitioned", [False, True])
@pytest.mark.parametrize("order", ["original", "shuffled"])
def test_moved_rows_retain_their_stratum_and_values(is_partitioned, order, tmp_path):
    data = write_partitions(tmp_path / "sales") if is_partitioned else SALES
    options = OPTIONS | {"order": order, "protection": "unlinked"}
    result = arhide.sanitize(read_sales(data, carry=CARRY), RULE, **options)
    output = tmp_path / ("release" if is_partitioned else "release.parquet")
    result.write(output)
    release = pl.read_parquet(output, hive_partitioning=is_partitioned)

    assert result.edits.inserted == result.edits.removed > 30
    names = ["store", "week", "item", "quantity", "price"]
    assert release.select(names).sort(names).equals(SALES.select(names).sort(names))
    assert release.n_unique(["order", "store", "week", "customer"]) == 1200
    strata = result.report.strata
    assert strata[:3] == (("store", "week"), 12, 0) or strata[:3] == (("week", "store"), 12, 0)
    assert not any(totals.changes for totals in strata.totals)


def test_report_counts_removals_by_stratum_column():
    dataset = read_sales(carry=CARRY)
    result = arhide.sanitize(
        dataset, RULE, protection="unlinked", within="customer,week", **OPTIONS
    )
    release, strata = result.to_polars(), result.report.strata
    assert subtract_rows(release, SALES, ["customer", "week", "item", "price"]).is_empty()
    before, after = (frame.unique(["order", "item"]) for frame in (SALES, release))
    assert strata.unmatched_removals == len(before) - len(after) > 0
    totals = strata.totals[0]
    for frame, counts in (before, totals.before), (after, totals.after):
        expected = dict(frame["customer"].cast(pl.String).value_counts().iter_rows())
        assert dict(zip(totals.labels, counts.tolist(), strict=True)) == expected


def test_next_release_moves_within_strata_too():
    options = OPTIONS | {"protection": "unlinked"}
    first = arhide.sanitize(
        read_sales(SALES.filter(pl.col("week") < 2), carry=CARRY), RULE, **options
    )
    second = arhide.sanitize(read_sales(carry=CARRY), RULE, previous=first, **options)
    assert second.edits.inserted > first.edits.inserted > 0
    names = ["store", "week", "item", "quantity", "price"]
    assert subtract_rows(second.to_polars(), SALES, names).is_empty()


def test_default_job_removes_rows_that_have_their_own_time():
    times = pl.from_epoch(3600 * pl.col("order") + pl.int_range(pl.len()).over("order"))
    dataset = read_sales(SALES.with_columns(time=times), carry="store,time")
    options = OPTIONS | {"protection": "unlinked"}
    report = arhide.sanitize(dataset, RULE, **options).report
    assert (report.edits.inserted, report.settings["edits"]) == (0, "remove")
    assert any('removed instead of moved, because "time"' in note for note in report.notes)
    with pytest.raises(UnsupportedError, match="gives each row its own time"):
        arhide.sanitize(dataset, RULE, edits="move", **options)


@pytest.mark.parametrize("is_partitioned", [False, True])
def test_evaluate_judges_rankings_and_strata_only_on_request(is_partitioned, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rules.txt").write_text(RULE)
    suffix = "" if is_partitioned else ".parquet"
    if is_partitioned:
        write_partitions(tmp_path / "sales")
    else:
        SALES.write_parquet("sales.parquet")
    job = "-s 3% -c 60% --sensitive rules.txt --transaction-column order --item-column item -q"

    def run_command(command):
        return invoke_cli(f"{command} {job}")

    for protection, more in ("unlinked", "--within store,week"), ("guarded", "--edits move"):
        options = f"--protection {protection} {more} --effort quick -o {protection}{suffix}"
        assert run_command(f"sanitize sales{suffix} {options}").exit_code == 0
    for options in "--protection unlinked", "--within store,week":
        result = run_command(f"evaluate sales{suffix} unlinked{suffix} {options} --edits move")
        assert result.exit_code == 0, result.stderr
        assert run_command(f"evaluate sales{suffix} guarded{suffix} {options}").exit_code == 1
    result = run_command(f"evaluate sales{suffix} guarded{suffix}")
    assert result.exit_code == 0
    assert RULE in result.stderr
