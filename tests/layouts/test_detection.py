"""Detecting a layout, reading each one as other programs write it, and naming invalid input."""

import pickle

import polars as pl
import pytest
import xlsxwriter

from arhide.layouts.options import ReadOptions
from arhide.layouts.reading import read_dataset, read_release
from tests.layouts.helpers import (
    capture_error,
    get_bytes,
    list_baskets,
    read,
    render_notes,
    save_release,
    stage,
)

TEA_AND_JAM = [["jam", "tea"], ["tea"]]
SHOPPING = "tea,jam / egg / tea,egg,oat milk / jam,oat milk / tea / egg,tea / jam"
LONG_BY_NUMBER = {"layout": "long", "transaction_column": 1, "item_column": 2}

BASKETS = [["oat milk", "tea"], ["jam", "oat milk", "tea"], ["jam"]]
PAIRS = [(row, item) for row, basket in enumerate(BASKETS, 1) for item in basket]
LONG_LINES = " / ".join(f"{row},{item}" for row, item in PAIRS)
FORMS_OF_BASKETS = [
    ("id,item / 1,\"['tea', 'oat milk']\" / 2,\"['jam', 'oat milk', 'tea']\" / 3,['jam']", {}),
    ("id,item / 1,\"('tea', 'oat milk')\" / 2,\"('jam', 'oat milk', 'tea')\" / 3,\"('jam',)\"", {}),
    ('cart;n / ["tea","oat milk"];a / ["jam","oat milk","tea"];b / ["jam"];c', {"carry": "n"}),
    ('items / "{tea,oat milk}" / "{jam,oat milk,tea}" / {jam}', {}),
    ("id,x / 1,['tea' 'oat milk'] / 2,['jam' 'oat milk' 'tea'] / 3,['jam']", {}),
    (
        "id,t / 1,tea|oat milk / 2,jam|oat milk|tea / 3,jam",
        {"item_column": "t", "item_separator": "|"},
    ),
    ('"tea, oat milk" / "jam, oat milk, tea" / "jam"', {"item_separator": ","}),
    ('["tea", "oat milk"] / ["jam", "oat milk", "tea"] / ["jam"]', {}),
    ("['tea', 'oat milk'] / ['jam', 'oat milk', 'tea'] / ['jam']", {}),
    (
        '{"id": 1, "items": ["tea", "oat milk"]} / {"id": 2, "items": ["jam", "oat milk", "tea"]}'
        ' / {"id": 3, "items": ["jam"]}',
        {},
    ),
    (" / ".join(f'{{"order":{row},"item":"{item}"}}' for row, item in PAIRS), {}),
    ('"tea" "oat milk" / "jam" "oat milk" "tea" / "jam"', {}),
    ("items / tea,oat milk / jam,oat milk,tea / jam", {}),
    (
        "id,items / 7,tea,oat milk / 8,jam,oat milk,tea / 9,jam",
        {"transaction_column": "id", "layout": "baskets"},
    ),
    ("7,tea,oat milk / 8,jam,oat milk,tea / 9,jam", {"transaction_column": 1}),
    ("x,tea,oat milk / y,jam,oat milk,tea / x,jam", {"ignore_column": 1, "layout": "baskets"}),
    ("0,1,2 / tea,oat milk,nan / jam,oat milk,tea / jam,nan,nan", {"layout": "baskets"}),
    (",0,1,2 / 0,tea,oat milk, / 1,jam,oat milk,tea / 2,jam,,", {}),
    ('"tea" "oat milk" "jam" / "1" 1 1 0 / "2" 1 1 1 / "3" 0 0 1', {}),
    (
        "tea,oat milk,jam / 1e+00,1e+00,0e+00 / 1e+00,1e+00,1e+00 / 0e+00,0e+00,1e+00",
        {"layout": "one-hot"},
    ),
    ("tea, id, oat milk, jam / 1, 0, 1, 0 / 1, 7, 1, 1 / 0, 8, 0, 1", {}),
    ("bill,tea,oat milk,jam / A,4,2,0 / B,12,1,3 / C,0,0,1", {"layout": "one-hot"}),
    (
        "who,day,what / 7,Mo,tea / 7,Mo,oat milk / 7,Tu,jam / 7,Tu,oat milk / 7,Tu,tea / 8,Mo,jam",
        {"transaction_column": ["who", "day"], "item_column": "what"},
    ),
    (LONG_LINES.replace(",", "\t"), {"layout": "long"}),
    ("\ufefftea,oat milk / \ufeffjam,oat milk,tea / jam", {}),
    (
        "id,shop,tea,oat milk,jam / 1,N,1,1,0 / 2,S,1,1,1 / 3,N,0,0,1",
        {"layout": "one-hot", "ignore_column": "shop"},
    ),
    (
        "Row Labels,tea,oat milk,jam,Grand Total / A,1,1,,2 / B,1,1,1,3 / C,,,1,1"
        " / Grand Total,2,2,2,6",
        {"layout": "one-hot"},
    ),
    (
        f"order,item,qty / {LONG_LINES.replace(' / ', ',2 / ')},2 / C1,jam,-2",
        {"where": "qty > 0"},
    ),
    (f"order,item / 0,bag / {LONG_LINES}", {"ignore_item": "bag"}),
    ('["tea", "oat milk"]\r["jam", "oat milk", "tea"]\r["jam"]\r', {}),
    ("".join(f'{{"order":{row},"item":"{item}"}}\r' for row, item in PAIRS), {}),
    (
        "s,tea,oat milk,jam / N,1,1,0 / S,1,0,0 /  / N,1,1,1 / N,0,0,1",
        {"where": "s = 'N'", "ignore_column": "s"},
    ),
    ("bag,tea,oat milk / bag / jam,oat milk,bag,tea / jam", {"ignore_item": ["bag"]}),
]


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("tea jam / tea", "fimi"),
        ("tea\tjam / tea", "fimi"),
        ("# made by hand, today / % more / tea jam / tea", "fimi"),
        ("tea,jam / tea", "baskets"),
        ("tea; jam /  / ;; / tea;", "baskets"),
        ("sep=| / tea|jam / tea", "baskets"),
        ('"tea"\t"jam" / "tea"', "baskets"),
        ("tea,\xa0jam\xa0, / tea,,", "baskets"),
        ("Item 1,Item 2,Item 3 / tea,jam, / tea,,", "baskets"),
        (",0,1 / 0,tea,jam / 1,tea,", "baskets"),
        ("tea,jam / 1,1 / 1,0", "one-hot"),
        ("tea\tjam / 1\t1 / 1\t0", "one-hot"),
        (",tea,jam / 0,True,True / 1,True,False", "one-hot"),
        ("tea;jam;Order ID / TRUE;1,0;7 / 1;;8 / 0;0;9", "one-hot"),
        ("Sales in March /  / who,tea,jam / Ann,1,1 / Bo,1,0", "one-hot"),
        ("order,item / 1,tea / 1,jam / 2,tea", "long"),
        ("order\titem / 1\ttea / 2\ttea / 1\tjam", "long"),
        (
            "Sales / March, 2024 / Product;Sum;Invoice No. / tea;1,5;A / jam;2,5;A / tea;1,5;B",
            "long",
        ),
        ("Sales,, / ,, / order,item, / 1,tea, / ,, / 1, jam, / 1,tea, / 2,tea, / 3,,", "long"),
    ],
)
def test_unambiguous_layout_is_detected(text, layout):
    dataset = read(text)
    assert dataset.layout == layout
    assert list_baskets(dataset) == list_baskets(read(text, layout=layout)) == TEA_AND_JAM


@pytest.mark.parametrize(("text", "options"), FORMS_OF_BASKETS)
def test_release_is_read_back_in_every_format(tmp_path, text, options):
    dataset = read(text, **options)
    assert list_baskets(dataset) == BASKETS
    assert list_baskets(read_dataset(dataset.origin, dataset.resolved_options)) == BASKETS
    release = stage(dataset, [(1, "tea")], [] if "carry" in options else [(2, "tea")])
    expected = [BASKETS[0], ["jam", "oat milk"], ["jam"] if "carry" in options else ["jam", "tea"]]
    signatures = {"a.parquet": b"PAR1", "a.xlsx": b"PK", "a.jsonl": (b"[", b"{")}
    for name in ("a", "a.csv", "a.tsv", *signatures):
        path = save_release(release, tmp_path / name)
        assert path.read_bytes().startswith(signatures.get(name, b""))
        assert list_baskets(read_release(path, dataset)) == expected, name


@pytest.mark.parametrize(
    ("text", "evidence"),
    [
        ("tea,jam x2", "its rows have 2 cells"),
        ("1,tea / 1,jam / 2,tea", '"1", "tea"'),
        ("colour,size / red,S / blue, / red,M", "may be a header"),
        ("tea,,egg / ,jam,egg / tea,jam,", "empty cells between"),
        ("1,0,1 / 0,1,1", "its rows have 3 cells"),
        ("1 0 1 / 0 1 1", "looks like a table"),
        (" / ".join(f"{500 + row // 2}\t{row % 7}" for row in range(30)), "looks like a table"),
        ("order item / 1 tea / 1 jam / 2 tea", "looks like a table"),
        ("order,product,region / 1,tea,north / 2,jam,south", "no transaction has two"),
        ("1,tea,jam / 2,tea / 3,jam,egg,tea", "ids or counts"),
        ("1 2 3 / 2 3 x9 / 4,5 6", "have spaces"),
        ("tea x300 / tea,jam", "'tea,jam'"),
        ("tea\xa0jam / tea", "space"),
        ("Sales in March / 1 2 x6", "above lines of numbers"),
        (f"Sales in March / {SHOPPING}", "shares no item"),
        ("tea,jam / 1,1 x30 / 0,1 / 2,0", "other numbers among its 0s and 1s"),
    ],
)
def test_ambiguous_layout_is_rejected_with_the_evidence(text, evidence):
    message = capture_error(text).message
    assert "--layout" in message
    assert evidence in message


def test_two_plausible_separators_require_the_option():
    text = "milk 1,5%;tea / milk 1,5%;tea;jam"
    assert "--separator" in capture_error(text).message
    assert list_baskets(read(text, separator=";"))[0] == ["milk 1,5%", "tea"]


@pytest.mark.parametrize("title", ["Sales in March / ", "# from the till", "Sales,March / ,"])
def test_title_above_baskets_is_skipped_with_a_note(title):
    dataset = read(f"{title} / {SHOPPING}")
    assert list_baskets(dataset) == list_baskets(read(SHOPPING))
    assert "heading" in render_notes(dataset)
    assert get_bytes(stage(dataset)) == get_bytes(stage(read(SHOPPING)))


def test_detected_layout_is_reported_unless_it_is_fimi():
    assert "as --layout baskets: 7 transactions" in render_notes(read(SHOPPING))
    assert not read("1 2 / 1").notes


def test_names_that_differ_only_in_case_are_reported():
    assert '"Tea", "tea"' in render_notes(read("tea,jam / Tea / jam"))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("tea,jam,, / tea, jam ,, / NA,,,", {}, [["jam", "tea"], ["jam", "tea"], ["NA"]]),
        (
            '12" pizza,tea / "12"" pizza" , "a\r\nb"',
            {},
            [['12" pizza', "tea"], ['12" pizza', "a b"]],
        ),
        ('"a, b",c d / c d, "a, b" / "e"""', {"layout": None}, [["a, b", "c d"]] * 2 + [['e"']]),
        (b"\xef\xbb\xbftea,jam\r\ntea\r\n", {}, TEA_AND_JAM),
        (b"caf\xe9,tea\n", {"encoding": "cp1252"}, [["café", "tea"]]),
        ("bought / tea,jam / tea", {"header": True}, TEA_AND_JAM),
        ("1,tea / 1,jam / 2,tea", {"layout": "long"}, TEA_AND_JAM),
        ("who,what / 1,tea / 1,jam / 2,tea", {"layout": "long"}, TEA_AND_JAM),
        ("7,tea,2 / 7,jam,1 / 8,tea,3", LONG_BY_NUMBER, TEA_AND_JAM),
        ("7,tea,1 / 7,jam,2 / 8,tea,3", LONG_BY_NUMBER, TEA_AND_JAM),
        (
            "2023,2024 / 7,tea / 7,jam / 8,tea",
            {"layout": "long", "transaction_column": 2023, "item_column": 2024},
            TEA_AND_JAM,
        ),
        ("order item / 1 tea / 1 jam / 2 tea", {"layout": None, "separator": "space"}, TEA_AND_JAM),
        ("tea,jam / yes,x / t,?", {"layout": "one-hot"}, TEA_AND_JAM),
        ("a,b / x,y / x,", {"layout": "table"}, [["a=x", "b=y"], ["a=x"]]),
        (",a / 0,x / 1,x", {"layout": "table"}, [["a=x"], ["a=x"]]),
        ("^a.*$,b / 1,0 / 1,1", {"layout": "one-hot"}, [["^a.*$"], ["^a.*$", "b"]]),
        ("x,1 / x,2", {"layout": "table"}, [["column1=x", f"column2={n}"] for n in "12"]),
    ],
)
def test_explicit_options_are_followed(text, options, expected):
    dataset = read(text, **{"layout": "baskets"} | options)
    assert list_baskets(dataset) == list_baskets(stage(dataset)) == expected


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"a,b / c,d', {"layout": "baskets"}, "data, line 1: a quote is not closed"),
        ("tea,jam / 1,1 / 1,two", {"layout": "one-hot"}, 'line 3, column 2: "two" is not 0, 1'),
        ("tea / 1", {"layout": "one-hot", "ignore_item": "tea"}, "has no transaction"),
        ("tea,tea / 1,1", {}, '"tea" names two columns'),
        ("1,0 / 0,1", {"layout": "one-hot"}, "no header"),
        ("a,b / x,y / x,y,z / x,y", {"layout": "table"}, "line 3: this row has 3 cells"),
        ("a,a=b / b=c,c", {"layout": "table"}, 'two columns give the item "a=b=c"'),
        ("order,item / 1,tea / 1,egg / ,jam", {}, "line 4, column 1: this item has no transaction"),
        ("order,sku,product / 1,7,tea", {}, '--item-column. The columns are "order", "sku"'),
        ("order,product / 1,tea", {"item_column": "prodct"}, 'Did you mean "product"?'),
        (
            "a,b / c",
            {"layout": "baskets", "item_column": "b"},
            "does not apply to --layout baskets",
        ),
        ("a,b / 1,0", {"layout": "one-hot", "item_column": "b"}, "does not apply to --layout one"),
        ("a,b / c", {"separator": "ab"}, "--separator must be one"),
        ("a,b / c", {"ignore_item": "bb"}, 'no transaction contains "bb"'),
        ("order,items / 1,['a'] / 2,b / 3,['c']", {}, "line 3: this cell is not a list"),
        ("order,items / 1,['a'] / 1,['c']", {}, 'the transaction "1" has several rows'),
        ('"tea,jam" / "jam,egg" / "tea"', {}, "--item-separator ,"),
        ("1\ttea / 1\tjam / 2\ttea / 2\tjam / 3\tegg", {}, "--layout long"),
        ("1 7 / 1 8 / 2 7 / 2 8 / 3 9", {}, "--layout long"),
        (b"caf\xe9,tea\n", {"layout": "baskets"}, "--encoding"),
    ],
)
def test_invalid_input_is_named(text, options, expected):
    message = capture_error(text, **options).message
    assert expected in message
    assert "--layout fimi" not in message


@pytest.mark.parametrize("header", ["order_id,item", "tea,jam,egg", "id,items", "Item 1,Item 2"])
@pytest.mark.parametrize("separator", ",\t")
def test_header_alone_is_rejected(header, separator):
    capture_error(header.replace(",", separator).encode() + b"\n\n")


@pytest.mark.parametrize("separator", " ,")
def test_attribute_data_is_recognised_in_baskets_as_in_fimi(separator):
    text = " / ".join(f"b{number % 11}{separator}a{number // 11}" for number in range(121))
    database = read(text, layout="baskets" if separator == "," else None).database
    prefixes = [{database.labels[item][0] for item in items} for items in database.attributes]
    assert prefixes == [{"b"}, {"a"}]


def test_table_has_attributes_with_any_number_of_rows():
    database = read("b,a / x,y / z,y", layout="table").database
    labels = [[database.labels[item] for item in items] for items in database.attributes]
    assert labels == [["b=x", "b=z"], ["a=y"]]


def test_groceries_is_detected(public_data):
    database = read_dataset(public_data("groceries.csv"), ReadOptions()).database
    assert (database.transaction_count, len(database.labels)) == (9835, 169)
    assert database.counts[database.codes["whole milk"]] == 2513


def test_two_encodings_of_an_accent_are_one_item():
    dataset = read("caf\xe9,bun / cafe\u0301,bun / bun")
    assert get_bytes(stage(dataset)).decode() == "bun,caf\xe9\nbun,caf\xe9\nbun\n"


def test_later_sheet_must_be_named(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("About").write_column(0, 0, ["Exported", "today"])
        frame = pl.DataFrame(PAIRS, ["order", "item"], orient="row")
        frame.write_excel(book, "Sales", position="B3")
    assert '"About", "Sales"' in capture_error(path).message
    assert list_baskets(read(path, sheet="Sales")) == BASKETS


def test_negative_quantities_are_reported():
    text = "order,item,qty / 1,tea,1 / 1,jam,2 / 2,jam,-2"
    assert "--where '\"qty\" > 0'" in render_notes(read(text))
    assert "negative" not in render_notes(read(text, where="qty > 0"))


@pytest.mark.parametrize(("text", "options"), FORMS_OF_BASKETS[::5])
def test_dataset_and_release_can_be_pickled(text, options):
    dataset = read(text, **options)
    dataset, release = pickle.loads(pickle.dumps((dataset, stage(dataset))))
    assert get_bytes(stage(dataset)) == get_bytes(release)
    assert list_baskets(release.convert_release("a.parquet")) == BASKETS
