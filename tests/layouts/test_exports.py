"""Exports of shops, spreadsheets and data frames: each is read correctly, or its cause is named."""

import io
import json
from random import Random

import polars as pl
import pytest
import xlsxwriter

from arhide.layouts.frames import evaluate_row_values, to_pandas, to_polars
from arhide.layouts.reading import read_release
from tests.layouts.helpers import (
    PRODUCTS,
    capture_error,
    draw_baskets,
    encode_csv,
    get_bytes,
    list_baskets,
    read,
    render_notes,
    save_release,
    stage,
)

BASKETS = draw_baskets()
ORDERS = list(enumerate(BASKETS, 2300))
LONG_ROWS = [(order, item) for order, basket in ORDERS for item in basket]
LONG_FRAME = pl.DataFrame(LONG_ROWS, ["order_id", "product"], orient="row")
FIRST_ITEM = [(0, BASKETS[0][0])]


def list_suggestions(error):
    """Return the reading options of each alternative that `error` suggests."""
    suggestions = [{}]
    for segment in error.suggestion.parts:
        if not isinstance(segment, str):
            suggestions[-1][segment.keyword] = segment.value
        elif segment == ", or ":
            suggestions.append({})
    return suggestions


def read_with_suggestions(data, **options):
    """Return the error for `data`, after asserting that each suggestion gives `BASKETS`."""
    error = capture_error(data, **options)
    for changes in list_suggestions(error):
        assert list_baskets(read(data, **options | changes)) == BASKETS, changes
    return error.message


def build_shopify_export():
    header = ["Name", "Financial Status", "Lineitem quantity", "Lineitem name", "Billing Street"]
    rows = [
        [f"#{order}", "", 1 + index % 2, item, f"{order} Example Road, Unit 1"]
        for order, basket in ORDERS
        for index, item in enumerate(basket)
    ]
    for name in {row[0] for row in rows}:
        first_row = next(row for row in rows if row[0] == name)
        first_row[1] = "refunded" if name.endswith("7") else "paid"
    return encode_csv([header, *rows])


def test_first_row_fields_apply_to_the_transaction():
    data = build_shopify_export()
    assert list_baskets(read(data)) == BASKETS
    paid = read(data, where="\"Financial Status\" = 'paid'")
    assert list_baskets(paid) == [basket for order, basket in ORDERS if order % 10 != 7]


def test_first_row_field_is_released_on_every_row():
    release = stage(read(build_shopify_export(), carry="Financial Status"), FIRST_ITEM)
    frame = pl.read_csv(get_bytes(release))
    assert frame.height == len(LONG_ROWS) - 1
    expected = ["refunded" if name.endswith("7") else "paid" for name in frame["Name"]]
    assert frame["Financial Status"].to_list() == expected


def test_where_applies_a_sparse_flag_to_its_row_only():
    rows = [[*row, "yes" if index in (1, 50) else ""] for index, row in enumerate(LONG_ROWS)]
    dataset = read(encode_csv([["order", "item", "returned"], *rows]), where="returned IS NULL")
    assert dataset.database.counts.sum() == len(LONG_ROWS) - 2


def build_rows_with_ids_once():
    rows = [
        [None if index else order, item]
        for order, basket in ORDERS
        for index, item in enumerate(basket)
    ]
    return [["order_id", "product"], *rows]


def test_id_given_once_applies_to_the_rows_below():
    data = encode_csv(build_rows_with_ids_once())
    assert get_bytes(stage(read(data))) == encode_csv([["order_id", "product"], *LONG_ROWS])
    assert list_baskets(read(data, where="order_id >= 2310")) == BASKETS[10:]
    without_basil = [[item for item in basket if item != "basil"] for basket in BASKETS]
    assert list_baskets(read(data, where="product <> 'basil'")) == without_basil


def test_merged_id_cells_apply_to_the_rows_below(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet, row = book.add_worksheet(), 1
        sheet.write_column(0, 1, ["product", *LONG_FRAME["product"]])
        sheet.write(0, 0, "order_id")
        for order, basket in ORDERS:
            sheet.merge_range(row, 0, (row := row + len(basket)) - 1, 0, order)
    assert list_baskets(read(path)) == BASKETS


def test_missing_id_is_rejected_or_excluded_by_where():
    data = encode_csv([["order", "item"], *LONG_ROWS, ["", "salt"]])
    assert "has no transaction id" in capture_error(data).message
    assert list_baskets(read(data, where='"order" IS NOT NULL')) == BASKETS


def build_line_items(file_format):
    records = [
        {
            "order_id": order,
            "email": "private",
            "items": [
                {"product": item, "quantity": 1 + index, "cost": {"net": 7.5, "note": "private"}}
                for index, item in enumerate(reversed(basket))
            ],
        }
        for order, basket in ORDERS
    ]
    if file_format == "jsonl":
        return "".join(json.dumps(record) + "\n" for record in records).encode()
    if file_format == "csv":
        rows = ([*(record | {"items": json.dumps(record["items"])}).values()] for record in records)
        return encode_csv([list(records[0]), *rows])
    pl.DataFrame(records).write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "parquet"])
def test_line_items_are_read_by_field_and_released_nested(tmp_path, file_format):
    data = build_line_items(file_format)
    assert {"item_column": "items.product"} in list_suggestions(capture_error(data))
    dataset = read(data, item_column="items.product", carry="items.quantity,items.cost.net")
    assert list_baskets(dataset) == BASKETS
    release = stage(dataset, FIRST_ITEM)
    assert '"email", "items.cost.note"' in render_notes(release)
    path = save_release(release, tmp_path / "release.jsonl")
    assert "private" not in path.read_text()
    expected = [
        {"product": item, "quantity": len(BASKETS[0]) - index, "cost": {"net": 7.5}}
        for index, item in enumerate(BASKETS[0])
    ]
    assert json.loads(path.read_text().splitlines()[0])["items"] == expected[1:]
    assert list_baskets(read_release(path, dataset)) == [BASKETS[0][1:], *BASKETS[1:]]


def test_unknown_line_item_field_is_named():
    message = capture_error(build_line_items("jsonl"), item_column="items.sku").message
    assert '"items.product", "items.quantity"' in message


def build_one_hot_rows(quantity=1):
    return [
        [order, *(quantity * (item in basket) for item in PRODUCTS)] for order, basket in ORDERS
    ]


WIDE_ROWS = [[*basket, *[""] * (5 - len(basket))] for basket in BASKETS]
ITEM_HEADER = [f"Item {number}" for number in range(1, 6)]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        (["Order ID", "Product"], LONG_ROWS),
        (["id", *PRODUCTS], build_one_hot_rows()),
        (ITEM_HEADER, WIDE_ROWS),
    ],
)
def test_repeated_header_is_skipped(header, rows):
    assert list_baskets(read(encode_csv([header, *rows[:15], header, *rows[15:]]))) == BASKETS


@pytest.mark.parametrize("options", [{}, {"layout": "baskets"}])
@pytest.mark.parametrize("trailing", [[], ["Remarks"]])
def test_columns_beside_numbered_items_are_not_items(options, trailing):
    rows = ([2300 + index, "2025-03-01", *row, *trailing] for index, row in enumerate(WIDE_ROWS))
    dataset = read(encode_csv([["Order ID", "Date", *ITEM_HEADER, *trailing], *rows]), **options)
    assert list_baskets(dataset) == BASKETS
    expected = [
        ["Order ID", *ITEM_HEADER],
        *([key, *row] for key, row in enumerate(WIDE_ROWS, 2300)),
    ]
    assert get_bytes(stage(dataset)) == encode_csv(expected)


def test_basket_sizes_are_never_released_beside_edits():
    rows = ([len(basket), *row] for basket, row in zip(BASKETS, WIDE_ROWS, strict=True))
    data = encode_csv([["Basket", *ITEM_HEADER], *rows])
    assert get_bytes(stage(read(data, layout="baskets"))) == encode_csv([ITEM_HEADER, *WIDE_ROWS])
    assert "remove" in read(data, transaction_column=1).unsupported_edits


@pytest.mark.parametrize("header", [["items"], ["", "goods"]])
def test_short_header_above_ragged_rows_is_not_a_basket(header):
    rows = [[number] * (len(header) - 1) + basket for number, basket in enumerate(BASKETS, 1)]
    data = encode_csv([header, *rows])
    assert list_baskets(read(data)) == list_baskets(read(data, layout="baskets")) == BASKETS
    assert get_bytes(stage(read(data))) == data


@pytest.mark.parametrize(
    ("make_leading_cells", "description"),
    [
        (lambda index: [7000 + index**2], "row numbers"),
        (lambda index: [len(BASKETS[index])], "the number of items"),
        (lambda index: [12 + Random(index).random(), 44 + index / 41], "measurements"),
        (lambda index: [f"2025-03-{1 + index // 2:02}"], "dates"),
    ],
)
@pytest.mark.parametrize("options", [{}, {"layout": "baskets"}])
def test_leading_cells_that_are_not_items_are_named(make_leading_cells, description, options):
    data = encode_csv([*make_leading_cells(index), *basket] for index, basket in enumerate(BASKETS))
    assert description in read_with_suggestions(data, **options)


@pytest.mark.parametrize("options", [{}, {"layout": "fimi"}])
@pytest.mark.parametrize("separator", " \t")
def test_serial_numbers_in_fimi_are_named(separator, options):
    baskets = [[str(PRODUCTS.index(item)) for item in basket] for basket in BASKETS]
    data = encode_csv(([key, *row] for key, row in enumerate(baskets, 1)), delimiter=separator)
    error = capture_error(data, **options)
    assert "row numbers" in error.message
    [changes] = list_suggestions(error)
    assert list_baskets(read(data, **changes)) == baskets


@pytest.mark.parametrize("options", [{}, {"layout": "baskets"}])
@pytest.mark.parametrize(("header", "size_error"), [([["size", "goods"]], 0), ([], 1)])
def test_one_irregular_row_does_not_hide_a_size_column(header, size_error, options):
    rows = [[len(basket), *basket] for basket in BASKETS]
    rows[3][0] += size_error
    assert "number of items" in read_with_suggestions(encode_csv(header + rows), **options)


def test_rising_item_codes_are_not_row_numbers():
    text = " / ".join(f"{code} {code + 1} {code + 2}" for code in range(0, 120, 3))
    assert read(text).layout == "fimi"
    assert read(" / ".join(map(str, range(40)))).database.transaction_count == 40


def test_padded_triples_are_a_long_table():
    lines = (f"{order // 2:10} {order:10} {PRODUCTS.index(item):10}\n" for order, item in LONG_ROWS)
    data = "".join(lines).encode()
    [changes] = list_suggestions(capture_error(data))
    assert changes == {"layout": "long", "transaction_column": "2", "item_column": "3"}
    baskets = list_baskets(read(data, **changes))
    assert [[PRODUCTS[int(item)] for item in basket] for basket in baskets] == BASKETS


def test_remark_beside_the_table_is_not_read():
    rows = [["order_id", "product", "", ""], *([*row, "", ""] for row in LONG_ROWS)]
    rows[1][3] = "one receipt spans several lines"
    dataset = read(encode_csv(rows), transaction_column="order_id", item_column="product")
    assert get_bytes(stage(dataset)) == encode_csv([["order_id", "product"], *LONG_ROWS])


@pytest.mark.parametrize("separator", "\u3001\uff0c")
def test_unsplit_lines_get_an_item_separator(separator):
    baskets = [[item.replace(" ", "") for item in basket] for basket in BASKETS]
    data = "".join(separator.join(basket) + "\n" for basket in baskets).encode()
    [changes] = list_suggestions(capture_error(data))
    assert list_baskets(read(data, **changes)) == baskets


def test_joined_cells_are_suggested_and_addresses_are_not():
    rows = ([order, f"{order} Example Road, Unit 1", ", ".join(basket)] for order, basket in ORDERS)
    assert "--item-column goods" in read_with_suggestions(encode_csv([["n", "to", "goods"], *rows]))


def test_long_table_with_unknown_names_is_suggested():
    rows = ([order, 1 + index % 3, item] for index, (order, item) in enumerate(LONG_ROWS))
    read_with_suggestions(encode_csv([["Beleg", "Menge", "Ware"], *rows]))


def test_separator_that_splits_brackets_is_rejected():
    data = encode_csv([["id", "items"], *([order, tuple(basket)] for order, basket in ORDERS)])
    assert list_baskets(read(data)) == BASKETS
    assert "unbalanced brackets" in capture_error(data, item_separator=",").message


@pytest.mark.parametrize("options", [{}, {"item_separator": ","}])
def test_quantities_within_items_are_named(options):
    rows = (
        [order, ", ".join(f"{1 + order % 3}x {item}" for item in basket)]
        for order, basket in ORDERS
    )
    data = encode_csv([["Order ID", "Products"], *rows])
    assert "include their quantities" in capture_error(data, **options).message


@pytest.mark.parametrize("options", [{}, {"layout": "one-hot"}])
def test_measure_beside_one_hot_columns_is_named(options):
    rows = ([*row, index % 24] for index, row in enumerate(build_one_hot_rows(quantity=2)))
    data = encode_csv([["order_id", *PRODUCTS, "hour"], *rows])
    assert "--ignore-column hour" in read_with_suggestions(data, **options)


def test_stray_cell_in_an_item_column_is_not_a_reason_to_ignore_it():
    rows = build_one_hot_rows()
    rows[3][1] = "#DIV/0!"
    message = capture_error(encode_csv([["id", *PRODUCTS], *rows])).message
    assert message.endswith(
        'line 5, column 2: "#DIV/0!" is not 0, 1, true, false or a quantity. Correct the cell.'
    )


def test_recurring_numbered_names_are_items():
    assert len(list_baskets(read("item1,item2 / item2 / item1,item3,item2"))) == 3


def test_negative_net_quantity_is_false():
    rows = build_one_hot_rows(quantity=2)
    rows[0][rows[0].index(0)] = -1
    dataset = read(encode_csv([["receipt", *PRODUCTS], *rows]), layout="one-hot")
    assert list_baskets(dataset) == BASKETS
    assert "Negative quantities" in render_notes(dataset)


def test_float_codes_are_the_same_items_as_integers(tmp_path):
    codes = pl.col("product").replace_strict({item: code for code, item in enumerate(PRODUCTS, 5)})
    integers, floats = (
        LONG_FRAME.with_columns(codes.cast(kind)) for kind in (pl.Int64, pl.Float64)
    )
    dataset = read(floats)
    assert list_baskets(dataset) == list_baskets(read(integers))
    assert dataset.aliases["9.0"] == "9"
    assert to_polars(stage(dataset), dataset).equals(floats)
    floats.write_csv(path := tmp_path / "release.csv")  # with 9.0, as earlier versions wrote it
    assert list_baskets(read_release(path, dataset)) == list_baskets(dataset)


@pytest.mark.parametrize("dtype", [pl.Enum(["private", *PRODUCTS]), pl.Categorical, pl.String])
def test_ignored_item_is_nowhere_in_the_release(dtype):
    frame = pl.concat([LONG_FRAME, LONG_FRAME[:1].with_columns(product=pl.lit("private"))])
    dataset = read(frame.cast({"product": dtype}), ignore_item="private")
    release = stage(dataset, output_name="release.parquet")
    written = pl.read_parquet(get_bytes(release))
    assert written.rows() == LONG_ROWS
    assert written["product"].dtype.base_type() == dtype.base_type()
    assert "private" not in f"{written.schema}{to_pandas(release, dataset).dtypes.tolist()}"
    assert b"private" not in get_bytes(release)


@pytest.mark.parametrize("name", ["__null_dask_index__", "__index_level_0__"])
def test_unnamed_index_column_is_neither_item_nor_id(tmp_path, name):
    frame = pl.DataFrame(WIDE_ROWS, [f"item{n}" for n in range(1, 6)], orient="row")
    frame.with_row_index(name).write_parquet(path := tmp_path / "data.parquet")
    assert list_baskets(read(pl.read_parquet(path), layout="baskets")) == BASKETS
    dataset = read(path, layout="baskets")
    assert (list_baskets(dataset), dataset.has_ids) == (BASKETS, False)
    assert to_polars(stage(dataset), dataset).columns == dataset.column_names == frame.columns


def test_pandas_index_and_types_survive_parquet(tmp_path):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame(build_one_hot_rows(), columns=["InvoiceNo", *PRODUCTS])
    frame = frame.set_index("InvoiceNo").astype(bool)
    frame.to_parquet(path := tmp_path / "data.parquet")
    release = stage(read(path), FIRST_ITEM)
    frame.loc[2300, BASKETS[0][0]] = False
    pandas.testing.assert_frame_equal(pandas.read_parquet(io.BytesIO(get_bytes(release))), frame)


def test_unused_column_of_any_type_is_not_read():
    frame = LONG_FRAME.with_columns(
        blob=pl.lit(b"\xff\xfe"), detail=pl.struct(days=pl.lit(2**30).cast(pl.Date)), day=pl.lit(1)
    )
    dataset = read(frame, carry="day")
    assert (list_baskets(stage(dataset)), dataset.unsupported_edits) == (BASKETS, {})


def test_row_values_use_columns_that_are_not_carried():
    frame = LONG_FRAME.reverse().with_row_index("quantity").with_columns(price=2.5)
    dataset = read(frame, where="quantity > 3", ignore_item="salt")
    rows, items, values = evaluate_row_values(dataset, "quantity * price")
    labels = [dataset.database.labels[item] for item in items]
    expected = frame.filter(pl.col("quantity") > 3, pl.col("product") != "salt")
    assert [*zip(map(int, dataset.get_locations(rows)), labels, values, strict=True)] == [
        (order, item, quantity * price) for quantity, order, item, price in expected.rows()
    ]
