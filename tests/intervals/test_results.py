import inspect
import itertools
import json
import pickle
import re
import stat

import numpy as np
import polars as pl
import pytest

from arhide import HidingError, InputError, intervals
from arhide.io.table import read_table
from tests.intervals.tables import ONE_TEMPLATE, STAFF, STAFF_RULE, WEAK_STAFF_RULE, draw_correlated

FORMATS = ["csv", "tsv", "parquet", "xlsx", "jsonl"]


@pytest.fixture(scope="module")
def result():
    return intervals.sanitize(STAFF, [STAFF_RULE], **ONE_TEMPLATE)


@pytest.fixture(scope="module")
def unedited_result():
    return intervals.sanitize(STAFF, [WEAK_STAFF_RULE], allow_weak=True, **ONE_TEMPLATE)


@pytest.mark.parametrize("input_format", FORMATS)
def test_release_is_independent_of_file_formats(tmp_path, result, unedited_result, input_format):
    original = tmp_path / f"original.{input_format}"
    unedited_result.write(original)
    converted = intervals.sanitize(original, [STAFF_RULE], **ONE_TEMPLATE)
    assert converted.to_polars().equals(result.to_polars())
    for output_format in FORMATS:
        converted.write(release := tmp_path / f"release.{output_format}")
        report = intervals.evaluate(original, release, [STAFF_RULE], **ONE_TEMPLATE)
        assert (report.exposed, report.changed_by_column) == (0, result.changed_by_column)
    assert pl.read_parquet(tmp_path / "release.parquet").equals(result.to_polars())


def test_types_and_digits_are_preserved(tmp_path):
    first, second, third = draw_correlated(300, 3).T
    codes = [f"{number:04}" for number in range(300)]
    frame = pl.DataFrame(
        {"code": codes, "x": first, "y": second.astype(np.float32), "z": third, "flag": first > 0}
    )
    options = {"templates": "x ==> y", "order": "original"}
    rules = intervals.mine(frame, templates="x ==> y")
    result = intervals.sanitize(frame, rules, **options)
    assert result.to_polars().schema == frame.schema
    assert result.distributions_kept
    for output_format in FORMATS:
        result.write(path := tmp_path / f"r.{output_format}")
        report = intervals.evaluate(frame, path, rules, templates="x ==> y")
        assert report.changed_by_column == result.changed_by_column
        assert read_table(path).frame["code"].to_list() == codes


def test_formatted_numbers_become_numbers_but_codes_do_not(tmp_path):
    rows = [f"00{row};{row % 7 + 1}.200;{'?' if row == 3 else f'{row % 5},5'}" for row in range(40)]
    (table := tmp_path / "t.csv").write_text("\n".join(["code;a;b", *rows]))
    release = tmp_path / "r.parquet"
    intervals.sanitize(table, ["a = 1200 ==> b = 0.5"], release, allow_weak=True, min_fitness=2)
    assert pl.read_parquet(release)[2:4].rows() == [("002", 3200, 2.5), ("003", 4200, None)]


@pytest.mark.parametrize("index_column", ["id", None])
def test_pandas_index_and_types_are_preserved(index_column):
    frame = pytest.importorskip("pandas").read_csv(STAFF, index_col=index_column)[9:]
    release = intervals.sanitize(frame, [STAFF_RULE], **ONE_TEMPLATE).to_frame()
    assert release.index.equals(frame.index)
    assert release.dtypes.equals(frame.dtypes)
    assert not release.equals(frame)


def test_excluded_rows_and_columns_are_not_released(tmp_path):
    options = {"where": "age >= 30", "ignore_column": ["salary"], **ONE_TEMPLATE}
    result = intervals.sanitize(STAFF, [STAFF_RULE], tmp_path / "r.csv", **options)
    release = pl.read_csv(tmp_path / "r.csv")
    expected = pl.read_csv(STAFF).filter(pl.col("age") >= 30).drop("salary")
    assert release.columns == expected.columns
    assert release["id"].equals(expected["id"])
    report = intervals.evaluate(STAFF, tmp_path / "r.csv", [STAFF_RULE], **options)
    assert report.cells_changed == result.cells_changed


def test_results_can_be_pickled_and_displayed(result, tmp_path):
    rules = intervals.mine(STAFF)
    for value in (rules, result, result.report):
        restored = pickle.loads(pickle.dumps(value))
        assert repr(restored) == repr(value)
        assert len(repr(restored)) < 60
        assert "<table" in restored._repr_html_()
    pickle.loads(pickle.dumps(result)).write(tmp_path / "r.csv")
    assert pl.read_csv(tmp_path / "r.csv").equals(result.to_polars())
    assert len(intervals.mine(result.release, **ONE_TEMPLATE)) == result.rules_after
    assert rules["lift"].tolist() == [scored.lift for scored in rules]
    assert rules[:2].to_polars()["rule"].to_list() == [str(scored.rule) for scored in rules][:2]


@pytest.mark.parametrize("suffix", [*FORMATS, "txt"])
def test_rule_file_round_trips(tmp_path, result, suffix):
    path = tmp_path / f"rules.{suffix}"
    rules = intervals.select_sensitive(STAFF, involving="overtime", **ONE_TEMPLATE)
    rules.write(path)
    assert path.read_bytes().startswith(b"overtime in") == (suffix == "txt")
    assert intervals.evaluate(STAFF, result.release, path, **ONE_TEMPLATE).secrets == result.secrets
    rules[:0].write(path)
    with pytest.raises(InputError, match=r"no rule|is empty|no rows"):
        intervals.evaluate(STAFF, result.release, path)


def test_exposed_result_gives_no_release(tmp_path):
    options = {"method": "hidesen", "single_pass": True, **ONE_TEMPLATE}
    result = intervals.sanitize(STAFF, [STAFF_RULE], **options)
    for export in (result.to_polars, result.to_pandas, lambda: result.write(tmp_path / "r.csv")):
        with pytest.raises(HidingError):
            export()


def test_write_and_save_reject_input_path(tmp_path):
    (table := tmp_path / "t.csv").write_bytes(STAFF.read_bytes())
    result = intervals.sanitize(table, [WEAK_STAFF_RULE], allow_weak=True, **ONE_TEMPLATE)
    for save in (result.write, result.report.save):
        with pytest.raises(InputError, match="also an input"):
            save(table)


def test_report_lists_largest_correlation_changes(result):
    before, after = pl.read_csv(STAFF, null_values="?"), result.to_polars()
    changes = [
        abs(after.select(pl.corr(*pair)).item() - before.select(pl.corr(*pair)).item())
        for pair in itertools.combinations(before.drop("id", "department").columns, 2)
    ]
    entries = result.report.to_dict()["correlations"]
    actual = [abs(entry["change"]) for entry in entries[:5]]
    assert actual == pytest.approx(sorted(changes, reverse=True)[:5], abs=1e-6)
    assert (entries[0]["columns"], entries[0]["sensitive"]) == (["overtime", "sick days"], True)


def test_html_report_is_private_and_escapes_names(tmp_path):
    frame = pl.read_csv(STAFF).select("age", "sick days", pl.col("overtime").alias("<script>"))
    rule = STAFF_RULE.replace("overtime", '"<script>"')
    report = intervals.sanitize(frame, [rule], report=tmp_path / "r.html").report
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert f"{report.correlations[0].after:.3f}" in page
    assert stat.S_IMODE((tmp_path / "r.html").stat().st_mode) == 0o600
    report.save(tmp_path / "r.json")
    [saved] = json.loads((tmp_path / "r.json").read_text())["secrets"]
    assert saved["place"] == report.secrets[0].near_miss_rank


@pytest.mark.parametrize("name", ["mine", "select_sensitive", "sanitize", "evaluate"])
def test_docstring_describes_every_parameter(name):
    function = getattr(intervals, name)
    entries = re.findall(r"^(\w[\w, ]*) : ", inspect.getdoc(function), re.MULTILINE)
    assert set(", ".join(entries).split(", ")) == set(inspect.signature(function).parameters)


def test_unknown_keyword_gets_suggestion():
    with pytest.raises(TypeError, match='Did you mean "min_fitness"'):
        intervals.mine(STAFF, min_fitnes=1)
