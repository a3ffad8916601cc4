import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from arhide.errors import InputError
from arhide.intervals.dataset import TableEdits, read_release
from arhide.intervals.options import IntervalOptions
from arhide.intervals.templates import select_templates
from tests.intervals.tables import read_text

EXPECTED_VALUES = [[1.5, 1200], [np.nan, 7], [-0.25, 7]]
NUMBER_STYLES = ["{:g}", "{:.2f}", " {:.3f} ", '"{:g}"', "${:.2f}", "{:+g}", "{:.6e}", '"{:,.2f}"']
MISSING_STYLES = ["", "?", "NA", "n/a", '""', " - "]


def stage_text(dataset, source_rows, permutation=None, output=None):
    edits = TableEdits({name: np.array(rows) for name, rows in source_rows.items()}, permutation)
    return b"".join(dataset.stage_release(edits, output).iter_bytes())


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.5,1200\n?,7\n-0.25,7\n",
        "1.5,1200\n,7\n-.25,7",
        "a;b\r\n1,5;1.200\r\n;7\r\n-0,25;7\r\n",
        "1,5;1200\n?;7\n-0,25;7\n",
        "a\tb\r1.5\t1.2e3\rNA\t7\r-0.25\t+7\r",
        '\ufeff"a", "b"\n"1,5", "1 200"\n"", 7\n"-0,25", 7\n',
        'a,b\n1.5%,"$1,200"\nn/a,$7\n-0.25%,$7\n',
        "sep=;\nSurvey, 2024;\n\na;b;;\n1.5;1200;;\n;;;\n?;7\n-0.25;7;\nTotal;1214\n",
        'Patient ID,a,note,b\n17,1.5,"x, ""y""\nz",1200\n18C,?,,7\n19,-0.25,ok,7\n',
        ",a,b\n0,1.5,1200\n1,,7\n2,-0.25,7\n",
        "a,b\n1.5,1200\n?,NA\n?,7\n-0.25,7\n",
        "id,a,b\nR10,-0.25,7\nR9,,7\nR1,1.5,1200\n",
    ],
)
def test_equivalent_files_have_same_values(tmp_path, text):
    dataset = read_text(tmp_path, text)
    for data in (dataset, dataset.stage_release(TableEdits({}), None)):
        measures = [column.values for column in data.table.columns.values() if column.is_measure]
        np.testing.assert_array_equal(np.column_stack(measures), EXPECTED_VALUES)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it is empty"),
        ("a,b\n", "no rows"),
        ("a b\n1 2\n", "line 1: there is only one column"),
        ("a,b\n1,2\n3\n4,5\n", "line 3: .* 1 cell"),
        ("a,b\n1,2\n3,4,5\n4,5\n", "line 3: .* 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n', "line 3: a quote is not closed"),
        ("a,b\n1,2\n\n3,4x\n1,6\n", 'line 4, column "b": "4x" is not a number'),
        ("a,b\n1,2\n3,1e999\n1,6\n", 'line 3, column "b": "1e999" is not a number'),
        ("a;b\n1,5;2\n2,5;2\n3.5;2\n", 'line 4, column "a": "3.5" does not match the decimal mark'),
        ("a;b\n2;1,234\n2;5,678\n", 'line 2, column "b": "1,234" has an ambiguous decimal mark'),
        ("town,2023,2024\n1,2,3\n1,5,6\n", "line 1, column 1: .* add header=True"),
        ("a,b\nx,1\ny,2\n", "a rule requires two columns"),
    ],
)
def test_invalid_table_error_names_location_and_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        select_templates(read_text(tmp_path, text).table, IntervalOptions())


def test_release_of_missing_values_is_rejected(tmp_path):
    original = read_text(tmp_path, "a,b\n1,2\n3,4\n")
    (tmp_path / "release.csv").write_text("a,b\n?,?\n?,?\n")
    with pytest.raises(InputError, match="only missing values"):
        read_release(tmp_path / "release.csv", IntervalOptions(), original)


def test_options_resolve_ambiguous_input(tmp_path):
    dataset = read_text(tmp_path, "2023;2024\n2;1,234\n2;5,678\n", header=True, decimal=",")
    assert dataset.table["2024"].values.tolist() == [1.234, 5.678]


def test_invalid_cell_in_unmined_column_is_accepted(tmp_path):
    table = read_text(tmp_path, "a,b,c\n1,2,3\n1,2,oops\n1,2,3\n").table
    assert [*map(str, select_templates(table, IntervalOptions(columns="A, b")))] == ["a ==> b"]


def test_measure_with_distinct_values_is_not_id(tmp_path):
    text = "income,phone calls,order no,userId\n900,3,52,1\n700,4,17,1\n800,5,31,2\n"
    columns = read_text(tmp_path, text).table.columns.values()
    assert [column.is_id for column in columns] == [False, False, True, True]


def test_too_many_templates_are_rejected(tmp_path):
    table = read_text(tmp_path, (",".join(["1.5"] * 101) + "\n") * 2).table
    with pytest.raises(InputError, match=r"5,050 templates.*columns"):
        select_templates(table, IntervalOptions())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (  # the dialect is retained: byte order mark, separator, line ends and decimal mark
            '\ufeffTitle\r\nnote;a;b\r\n"x\r\ny";1,50;7\r\n"z";2,00;?\r\n"w";3,25;8',
            '\ufeffnote;a;b\r\n"x\r\ny";2;7\r\nz;1,5;\r\nw;3,25;8\r\n',
        ),
        ("a,b\n  1,5\n 20,6\n300,7\n3.5,7\n", "a,b\n20,5\n1,6\n300,7\n3.5,7\n"),
        ("a,b\n1.0,$5\n2,$6\n1,$7\n", "a,b\n2,5\n1,6\n1,7\n"),
        ("a,b\n01,05\n2,06\n1,06\n", "a,b\n2,05\n1,06\n1,06\n"),
        ("a,b\n2,9007199254740993\n1,1\n1,1\n", "a,b\n1,9007199254740993\n2,1\n1,1\n"),
        ("a,b\n2,5\n1,6\n1,7\nTotal,18\n", "a,b\n1,5\n2,6\n1,7\n"),
    ],
)
def test_release_has_canonical_form(tmp_path, text, expected):
    dataset = read_text(tmp_path, text)
    source_rows = [1, 0, *range(2, dataset.table.row_count)]
    actual = stage_text(dataset, {"a": source_rows})
    assert actual == expected.encode()


def test_shuffle_renumbers_ids_and_retains_row_labelled_total(tmp_path):
    dataset = read_text(tmp_path, "kind,id,a\nsum,70,1.5\nx,80,2\ny,90,3\n")
    actual = stage_text(dataset, {}, np.array([2, 1, 0]))
    assert actual == b"kind,id,a\ny,1,3\nx,2,2\nsum,3,1.5\n"


@settings(max_examples=25)
@given(
    values=st.lists(st.integers(-8000, 8000).map(lambda count: count / 4), min_size=2, max_size=8),
    output=st.sampled_from(["r.csv", "r.tsv", "r.jsonl", "r.parquet", "r.xlsx"]),
    rng=st.randoms(use_true_random=False),
)
def test_release_is_independent_of_row_order_and_number_style(
    tmp_path_factory, values, output, rng
):
    """The release invariant: the same values, dialect and edits give the same bytes."""
    rows = [
        (row_id, value, None if row_id % 3 == 2 else -value) for row_id, value in enumerate(values)
    ]
    source_rows = {"a": rng.sample(range(len(rows)), len(rows))}

    def format_cell(value):
        return rng.choice(MISSING_STYLES if value is None else NUMBER_STYLES).format(value)

    def stage_random_variant():
        lines = [
            f"{row_id},{format_cell(first)},{format_cell(second)}"
            for row_id, first, second in rng.sample(rows, len(rows))
        ]
        text = "\n".join(["id,a,b", *lines]) + rng.choice(["", "\n", "\n\n"])
        dataset = read_text(tmp_path_factory.mktemp("variant"), text, decimal=".")
        return stage_text(dataset, source_rows, output=output)

    assert stage_random_variant() == stage_random_variant()
