"""A recipient cannot identify edits by the row order, and `evaluate` accepts any row order."""

import numpy as np
import polars as pl
import pytest

from arhide import HidingError, InputError, intervals
from arhide.release.policy import OrderWarning
from tests.intervals.tables import ONE_TEMPLATE, STAFF, STAFF_RULE

# Only salary can be edited, since department is text.
PAY_RULE = "department = engineering ==> salary >= 55000"
PAY_TEMPLATE = {"templates": "department ==> salary"}
ROW_NUMBER = pl.int_range(pl.len())
SORT_ORDERS = {
    "ascending": lambda frame: frame.sort("salary", "id"),
    "descending": lambda frame: frame.sort("salary", "id", descending=True),
    "within groups": lambda frame: frame.sort("department", "salary", "id"),
    "within small groups": lambda frame: frame.sort(ROW_NUMBER // 8, "salary", "id"),
    "concatenated": lambda frame: frame.sort(ROW_NUMBER // 250, "salary", "id"),
    "nearly": lambda frame: frame.sort(pl.col("salary") + 100 * pl.col("age"), "id"),
}


@pytest.fixture(scope="module")
def staff():
    return pl.read_csv(STAFF, null_values="?")


def hide_pay(table, **options):
    return intervals.sanitize(table, [PAY_RULE], **PAY_TEMPLATE, **options)


def compute_order_correlation(original, release):
    """Return the correlation between the rows' positions in the two frames, matched by `tag`."""
    positions = original.with_row_index().join(release.with_row_index(), on="tag")
    return positions.select(pl.corr("index", "index_right")).item()


@pytest.mark.parametrize("sort", SORT_ORDERS.values(), ids=SORT_ORDERS)
def test_sorted_table_without_ids_is_shuffled(staff, sort):
    table = sort(staff).with_columns(tag="e" + pl.col("id").cast(str)).drop("id")
    with pytest.warns(OrderWarning):
        result = hide_pay(table)
    release = result.to_polars()
    assert abs(compute_order_correlation(table, release)) < 0.15
    before, after = table.sort("tag"), release.sort("tag")
    assert before.drop("salary").equals(after.drop("salary"))
    assert 20 < result.cells_changed == (before["salary"] != after["salary"]).sum()
    expected = {"policy": "auto", "shuffled": True, "signals": ["the row order"]}
    assert result.report.to_dict()["order_check"] == expected


def test_natural_order_is_retained(staff):
    result = hide_pay(staff.drop("id"))
    assert result.to_polars().drop("salary").equals(staff.drop("id", "salary"))
    assert result.order_check.signals == ()


def test_sorted_table_with_unrelated_ids_is_released_in_id_order(staff):
    assert hide_pay(staff.sort("salary")).to_polars().equals(hide_pay(staff).to_polars())


def test_ids_that_follow_edited_column_require_explicit_order(staff, tmp_path):
    table = staff.sort("salary", "id").with_columns(
        id=ROW_NUMBER + 100, tag=pl.col("id").cast(str) + "e"
    )
    with pytest.raises(HidingError, match=r'order of the ids .* order="shuffled"'):
        hide_pay(table, output=tmp_path / "r.csv", report=tmp_path / "r.json")
    assert not list(tmp_path.iterdir())

    shuffled = hide_pay(table, order="shuffled")
    assert shuffled.to_polars()["id"].to_list() == list(range(1, 601))
    assert '"id" is renumbered' in str(shuffled.notes[-1])
    assert abs(compute_order_correlation(table, shuffled.to_polars())) < 0.15
    report = intervals.evaluate(table, shuffled.to_polars(), [PAY_RULE], **PAY_TEMPLATE)
    assert (report.exposed, report.changed_by_column) == (0, shuffled.changed_by_column)


@pytest.mark.parametrize(
    "options", [{"order": "original"}, {"protection": "minimal"}, {"method": "hidesen"}]
)
def test_original_order_is_retained_and_reported(staff, options):
    table = staff.sort("salary", "id").drop("id")
    result = hide_pay(table, **options)
    assert result.to_polars().drop("salary").equals(table.drop("salary"))
    assert result.verdict.level == "told"
    assert "can be identified from the row order" in result.verdict.headline


@pytest.mark.parametrize(
    "column",
    [ROW_NUMBER, "E" + ROW_NUMBER.cast(str), -0.3 * pl.col("salary")],
    ids=["rank", "text", "derived"],
)
def test_column_that_restores_sorted_order_must_be_ignored(staff, column):
    table = staff.sort("salary", "id").with_columns(extra=column).sort("id").drop("id")
    with pytest.raises(HidingError, match=r'column "extra" identifies .* `ignore_column`'):
        hide_pay(table, order="shuffled")
    assert "extra" not in hide_pay(table, ignore_column="extra").to_polars().columns


def test_pandas_index_that_follows_edited_column_is_dropped():
    frame = pytest.importorskip("pandas").read_csv(STAFF).sort_values("salary", ignore_index=True)
    with pytest.warns(OrderWarning):
        release = hide_pay(frame.sort_values("id").drop(columns="id")).to_pandas()
    assert release.index.tolist() == list(range(600))


def test_shuffle_depends_on_private_data(staff):
    """The same public seed must not give a recipient the permutation."""
    changed = staff.with_columns(age=pl.col("age").shift(1, fill_value=30))
    first, second = (
        hide_pay(table, order="shuffled").edits.permutation for table in (staff, changed)
    )
    assert np.mean(first == second) < 0.05


def test_shuffle_rejects_mined_id_column(staff):
    with pytest.raises(InputError, match='renumbers "id"'):
        intervals.sanitize(staff, [STAFF_RULE], columns="id, age", order="shuffled")


@pytest.mark.parametrize("ignored", [[], ["id"]])
def test_evaluate_accepts_shuffled_release(staff, ignored):
    rules, options = [STAFF_RULE, PAY_RULE], {"ignore_column": ignored, **ONE_TEMPLATE}
    result = intervals.sanitize(staff, rules, **options)
    shuffled = result.to_polars().sample(fraction=1, shuffle=True, seed=0)
    report = intervals.evaluate(staff, shuffled, rules, **options)
    assert (report.secrets, report.changed_by_column) == (result.secrets, result.changed_by_column)
    assert report.edit_accuracy == ("estimate" if ignored else "exact")


def test_evaluate_accepts_release_that_was_sorted_again(staff):
    """Version 0.2.0 wrote such releases, with ? for a missing value and a row of totals."""
    table = staff.sort("salary", "id").drop("id")
    result = hide_pay(table, order="original")
    release = result.to_polars().sort("salary").cast(pl.String).fill_null("?")
    release.extend(pl.DataFrame([["Total", *"123456"]], release.columns, orient="row"))
    report = intervals.evaluate(table, release, [PAY_RULE], **PAY_TEMPLATE)
    assert (report.exposed, report.changed_by_column) == (0, result.changed_by_column)


def test_evaluate_accepts_noisy_release(staff):
    noise = np.random.default_rng(0).normal(0, 0.1, len(staff))
    noisy = staff.with_columns(pl.exclude("id", "department") + noise)
    assert intervals.evaluate(staff, noisy, [STAFF_RULE], **ONE_TEMPLATE).exposed == 1


def test_evaluate_rejects_unrelated_table(staff):
    first, second = staff.head(300), staff.tail(300)
    for tables in (
        (first, second),
        (first, second.with_columns(first["id"])),
        (first.drop("id"), second.drop("id")),
    ):
        with pytest.raises(InputError, match="is not a release of"):
            intervals.evaluate(*tables, [STAFF_RULE])
