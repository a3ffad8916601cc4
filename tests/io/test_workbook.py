import datetime
import io
import re
import zipfile
from decimal import Decimal

import polars as pl
import pytest

from arhide.errors import InputError, LimitError
from arhide.io.dialect import Dialect
from arhide.io.writer import stage_table, write_table
from tests.io.tables import build_workbook, read_content, rewrite_table

ROWS = [["order", "item", "note"], [1, "tea", 0.5], [1, "jam", 0.25], [2, "tea", 1]]
SHEET_PATH = "xl/worksheets/sheet1.xml"


def read_sheet_xml(content):
    return zipfile.ZipFile(io.BytesIO(content)).read(SHEET_PATH).decode()


def edit_archive(content, edit):
    """Return the workbook with `edit` applied to the text of each of its files."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, edit(old.read(name).decode()))
    return buffer.getvalue()


def add_chart_sheet(workbook, sheet):
    chart = workbook.add_chart({"type": "bar"})
    chart.add_series({"values": "=Sheet1!$A$2:$A$4"})
    workbook.add_chartsheet().set_chart(chart)


def add_time_and_duration(workbook, sheet):
    sheet.write(1, 2, datetime.time(3, 4), workbook.add_format({"num_format": "hh:mm"}))
    sheet.write(2, 2, datetime.timedelta(hours=30), workbook.add_format({"num_format": "[h]:mm"}))


@pytest.mark.parametrize(
    "customize",
    [
        add_chart_sheet,
        add_time_and_duration,
        lambda workbook, sheet: sheet.write_formula(1, 2, "=1/0", None, "#DIV/0!"),
        lambda workbook, sheet: sheet.write_formula(1, 2, "=1", None, ""),
        lambda workbook, sheet: sheet.set_column(2, 2, options={"hidden": True}),
        lambda workbook, sheet: workbook.add_worksheet().write("XFD1048576", "stray"),
        lambda workbook, sheet: sheet.write_blank("XFD1048576", None, workbook.add_format()),
    ],
)
def test_unused_column_or_sheet_is_never_an_error(customize):
    columns = read_content(build_workbook(ROWS, customize)).read_columns([0, 1])
    assert list(map(list, columns)) == [[1, 1, 2], ["tea", "jam", "tea"]]


def test_hidden_row_is_left_out_with_a_note():
    content = build_workbook(ROWS, lambda _, sheet: sheet.set_row(2, options={"hidden": True}))
    table = read_content(content)
    assert table.frame["item"].to_list() == table.get_sample(1) == ["tea", "tea"]
    assert table.lines.to_list() == [2, 4]
    assert "hidden rows are left out (1)" in table.notes[0]


def test_hidden_column_is_an_error_when_used():
    rows = [[None, *row] for row in ROWS]
    content = build_workbook(rows, lambda _, sheet: sheet.set_column(3, 3, options={"hidden": 1}))
    with pytest.raises(InputError, match="column 3: this column is hidden"):
        read_content(content).read_columns([2])


def test_error_value_is_text():
    rows = [[], *([None, *row] for row in ROWS)]
    content = build_workbook(
        rows, lambda _, sheet: sheet.write_formula("C4", "=NA()", None, "#N/A")
    )
    assert read_content(content).frame["item"].to_list() == ["tea", "#N/A", "tea"]


def test_formula_without_value_is_located():
    content = build_workbook(ROWS, lambda _, sheet: sheet.write_formula("B3", '="jam"', None, ""))
    with pytest.raises(InputError, match="column 2: the formula in row 3 has no stored value"):
        read_content(content).read_columns([1])


def test_distant_cell_is_rejected_before_allocation():
    content = build_workbook(ROWS, lambda _, sheet: sheet.write("XFD1048576", "stray"))
    with pytest.raises(LimitError, match="1,048,576 rows and 16,384 columns"):
        read_content(content)


def test_unreadable_compound_file_names_encryption():
    content = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + "EncryptedPackage".encode("utf-16-le")
    with pytest.raises(InputError, match="encrypted"):
        read_content(content)


def test_zip_archive_is_named():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("data.csv", "a,b\n")
    with pytest.raises(InputError, match="zip archive"):
        read_content(buffer.getvalue())


def test_sheet_must_be_named_unless_first_is_longest():
    content = build_workbook(
        ROWS[:2], lambda workbook, _: workbook.add_worksheet("Data").write_column(0, 0, "abcd")
    )
    with pytest.raises(InputError, match="not its longest"):
        read_content(content)
    with pytest.raises(InputError, match='Did you mean "Data"'):
        read_content(content, sheet="data")
    assert read_content(content, sheet="Data").frame.height == 3


def test_mixed_columns_keep_the_type_of_each_cell():
    day = datetime.date(2024, 3, 1)
    rows = [["code", "day"], [40128, day], ["None", "unknown"], ["7", "2024-03-02"], [0.1, True]]
    table = read_content(build_workbook(rows))
    assert table.frame.rows() == [
        ("40128", "2024-03-01"),
        ("None", "unknown"),
        ("7", "2024-03-02"),
        ("0.1", "True"),
    ]
    xml = read_sheet_xml(rewrite_table(table))
    assert re.findall(r'<c r="(\w+)"(?: s="\d+")?>', xml) == ["A2", "B2", "A5"]  # the numbers
    assert '<c r="B5" t="b">' in xml


def test_preamble_and_repeated_header_are_not_written():
    table = read_content(build_workbook([["Secret title"], [], *ROWS, *ROWS]))
    release = read_content(rewrite_table(table))
    assert [row.cells for row in release.sample[:2]] == [ROWS[0], ["1", "tea", "0.5"]]
    assert release.frame.rows() == [tuple(row) for row in ROWS[1:] * 2]


def test_long_sheet_name_is_truncated_and_still_matches():
    name = "a sheet name of more than thirty-one characters"
    content = edit_archive(build_workbook(ROWS), lambda xml: xml.replace("Sheet1", name))
    release = read_content(rewrite_table(read_content(content, sheet=name)), sheet=name)
    assert release.dialect.sheet == name[:31]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (Decimal("1234567890123.456789"), "1234567890123.456789"),
        (Decimal("14.24"), 14.24),
        (2**53 + 1, "9007199254740993"),
        (0.1 + 0.2, 0.1 + 0.2),
        (1e-12, 1e-12),
        (float("inf"), "inf"),
        (datetime.date(1885, 5, 1), "1885-05-01"),
        (datetime.datetime(1900, 1, 1, 5), "1900-01-01 05:00:00"),
        (datetime.datetime(2026, 1, 1, 1, 1, 1, 123456), "2026-01-01 01:01:01.123456"),
        (datetime.datetime(2026, 1, 1, 1, 1, 1, 123000),) * 2,
        (datetime.time(3, 4),) * 2,
        *((text, text) for text in ("<r>a&b</r>", "_x0041_", "007", "https://a.example", "1")),
    ],
)
def test_value_is_stored_exactly_or_as_text(value, expected):
    assert stage_table(pl.DataFrame({"a": [value]}), Dialect("xlsx")).frame.item() == expected


def test_text_never_becomes_a_formula():
    frame = pl.DataFrame({"=A1": ["=1+1", "{=A1}"]})
    assert "<f" not in read_sheet_xml(write_table(frame, Dialect("xlsx")).read_bytes())


def test_too_many_rows_are_rejected():
    with pytest.raises(LimitError, match="1,048,576 rows"):
        write_table(pl.DataFrame({"a": pl.zeros(1 << 20, eager=True)}), Dialect("xlsx"))
