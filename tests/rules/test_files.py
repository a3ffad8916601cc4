"""Rules as other tools write them and as people type them."""

import csv
import io
from functools import partial

import polars as pl
import pytest

import arhide
from arhide.rules.files import read_rule_file
from tests.rules.helpers import ITEMS, create_parser, read_rule_sets

AWKWARD_LINE = '"a,b",x ==> y,#1'


@pytest.mark.parametrize(
    "text",
    [
        "1 2 ==> 3 #SUP: 2736 #CONF: 0.9834651329978433",
        "1 2  ==> 3  #SUP: 2736 #CONF: 0.98 #LIFT: 1.2",
        "3 <- 1 2 (85.1064, 96.3235)",
        "3 <- 2 1 (85.1/12, 1e+02)",
        '"rules","support","confidence","count" / "{1,2} => {3}",0.88,1,2815',
        '"rules","support","confidence" / "1","{1,2} => {3}",0.88,1',
        '"";"rules";"support" / "1";"{1,2} => {3}";0,88',
        '"rules" "support" "confidence" / "1" "{1,2} => {3}" 0.88 1',
        "    lhs      rhs support confidence / [1] {1, 2} => {3} 0.88    1",
        '"{1,2} => {3}",0.8807,1,0.8807,1.0149,2815',
        'LHS,RHS,support / "{1,2}",{3},0.5',
        "antecedents,consequents,support / \"frozenset({'1', '2'})\",frozenset({'3'}),0.99",
        ',antecedents,consequents / 0,"frozenset({np.int64(1), np.int64(2)})",frozenset({3})',
        "Our secrets /  / Antecedent;Consequent / 1, 2;3",
        "{1, 2} -> {3} (conf: 1.000, supp: 0.500, lift: 1.000, conv: 0.000)",
        "1, 2 -> 3",
        "# ours /  / 1,2→3  # the main one",
        "1 and 2 => 3",
        "1 + 2 => 3",
        "1\xa02 --> 3",
        '"1, 2 -> 3";; / ;;',
        '[{"antecedent": ["1", 2], "consequent": ["3"]}]',
        '{"antecedent":[1,2],"consequent":["3"],"confidence":1.0,"lift":1.5} / ',
        '"LHS" "RHS" "support" "count" / "7" "{1,2}" "{3}" 0.5 4',
        "LHS RHS support / 7 {1,2} {3} 0.5",
        "    lhs     rhs support / [1] {1, 2} => {3} 0.5 /     lift count / [1] 1.25 4",
        "    lhs / [1] {1, 2} => /     rhs support / [1] {3} 0.5",
        "    lhs     rhs support / [1] {1, /      2} => {3} 0.5",
        " 1. 1=t 2=t 4 ==> 3=t 4    conf:(1)",
        "Apriori / ======= / Best rules found: / 12. 1=t 2=t 5 ==> 3=t 4  <conf:(0.8)> lev:(0)",
        " 1. [1=1, 2=1]: 5 ==> [3=1]: 4   <conf:(0.8)> lift:(1.2) lev:(0.03) conv:(3.35)",
    ],
)
def test_rule_is_parsed_in_every_syntax(write_file, text):
    assert read_rule_sets(write_file("rules", text)) == [({"1", "2"}, {"3"})]


@pytest.mark.parametrize(
    "text",
    [
        "1 2",
        "1, 2",
        "1 2 (154)",
        "1 2 (12.5)",
        "1 2 #SUP: 154",
        'items,support / "{1,2}",0.5',
        "support,itemsets / 0.5,\"frozenset({'1', '2'})\"",
    ],
)
def test_line_without_arrow_is_itemset(write_file, text):
    assert read_rule_sets(write_file("rules", text)) == [(set(), {"1", "2"})]


@pytest.mark.parametrize(
    ("text", "antecedent", "consequent"),
    [
        ("whole milk, yogurt -> butter", {"whole milk", "yogurt"}, {"butter"}),
        ("butter <- whole milk yogurt (1, 2)", {"whole milk", "yogurt"}, {"butter"}),
        ("ice tea, yogurt -> butter", {"ice tea", "yogurt"}, {"butter"}),
        ('ice, tea -> "ice tea"', {"ice", "tea"}, {"ice tea"}),
        ("{ice tea} => {salt, coarse}", {"ice tea"}, {"salt, coarse"}),
        ("“ice tea” -> 'whole milk'", {"ice tea"}, {"whole milk"}),
        ("pay=>50K -> tea", {"pay=>50K"}, {"tea"}),
        ("tea -> #1", {"tea"}, {"#1"}),
        ('12" pizza -> fish and chips', {'12" pizza'}, {"fish and chips"}),
        ('rules,support / "{12\\" pizza} => {tea }",0.5', {'12" pizza'}, {"tea"}),
        (
            "antecedents,consequents / frozenset({'tea '}),\"frozenset({'12\"\" pizza'})\"",
            {"tea"},
            {'12" pizza'},
        ),
    ],
)
def test_labels_determine_item_boundaries(write_file, text, antecedent, consequent):
    assert read_rule_sets(write_file("rules", text)) == [(antecedent, consequent)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ice tea -> butter", 'can be read as "ice tea" ==> "butter" or as "ice" "tea" ==>'),
        ("ice tea ==> butter #SUP: 1 #CONF: 1.0 #LIFT: 1.0", "can be read as"),
        ("ice tea #SUP: 7", "can be read as"),
        ("tea -> butter #1", "can be read as"),
        ("tea -> cola (2)", "can be read as"),
        ("#1 -> tea / 1 -> 2", "line 1: this can be a comment"),
        (
            "1 -> 2 / whole mlk, tea -> butter",
            'line 2: no transaction contains "whole mlk". Did you',
        ),
        ("1 -> 2 -> 3", "is not a rule"),
        ("1 <-> 2", "line 1"),
        ("1 - 2", "line 1"),
        ("1 -> 2 / ==> 3", "line 2"),
        ("lhs rhs / [1] {1} => {2} 0.5 / 3 -> ", "line 3"),
        (" 1. tae=t 4 ==> 3=t 4    conf:(1)", 'contains "tae". Did you mean "tea"'),
        ("1 -> 2 / antecedent,consequent / 2,3", "line 2"),
        ("antecedent,consequent / 1,2,3", "line 2: this row has 3 cells"),
        ("antecedent,consequent / ,3", "line 2: this row has no rule"),
        ('[{"antecedent": "12", "consequent": ["3"]}]', "entry 1: each side"),
        ('[{"antecedent": ["1"]', "not valid JSON"),
    ],
)
def test_ambiguous_or_invalid_text_is_rejected(write_file, text, message):
    with pytest.raises(arhide.InputError) as error:
        read_rule_sets(write_file("rules", text))
    assert message in str(error.value)


@pytest.mark.parametrize("text", ["3 <- (85.1, 85.1)", "{} => {3}", "# nothing", "[]"])
def test_file_without_rules_is_rejected(write_file, text):
    with pytest.raises(arhide.InputError, match="no rule"):
        arhide.sanitize([ITEMS], write_file("rules", text), min_count=1, min_confidence=1)


@pytest.mark.parametrize("output_format", ["spmf", "fimi", "csv", "json"])
@pytest.mark.parametrize("itemsets", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        AWKWARD_LINE,
        "ice,tea,ice tea",
        "tea [large],[/x],:beer:,<b>,=1+1",
        'and,&,(3),"""",[1]',
    ],
)
def test_output_of_mine_is_read_back(run_cli, write_file, output_format, itemsets, line):
    data = arhide.read(write_file("data", f"{line} x2"), layout="baskets")
    options = f"{'' if itemsets else '-c 1'} --format {output_format}"
    run_cli(f"mine data --layout baskets -s 1 {options} -o rules")
    mined = (arhide.mine_itemsets if itemsets else arhide.mine)(
        data, min_support=1, min_confidence=1
    )
    assert read_rule_sets("rules", data) == [
        (set(rule.antecedent), set(rule.consequent)) for rule in mined
    ]


def test_every_mined_line_is_valid_sensitive_rule(run_cli, write_file):
    write_file("data", f"{AWKWARD_LINE} x2")
    mined = run_cli("mine data --layout baskets -s 1 -c 1").stdout.splitlines()
    assert len(mined) == 12
    for line in mined:
        write_file("sensitive", line)
        result = run_cli(
            "sanitize data --layout baskets -s 1 -c 1 --sensitive sensitive --method brda"
        )
        assert sorted(map(len, csv.reader(io.StringIO(result.stdout)))) == [2, 3]


def test_labels_are_not_interpreted_as_markup(run_cli, write_file):
    names = ["tea [large]", "[/x]", ":beer:", "<b>", "=1+1"]
    (
        write_file("data", f"{','.join(names)} x2"),
        write_file("sensitive", "tea [large], [/x], :beer: -> <b>, =1+1"),
    )
    report = run_cli("evaluate data data --layout baskets -s 1 -c 1 --sensitive sensitive")
    assert all(name in report.stdout and name in report.stderr for name in names)
    table = csv.reader(
        io.StringIO(run_cli("mine data --layout baskets -s 1 -c 1 --format csv").stdout)
    )
    assert not any(cell.startswith(tuple("=+-@")) for row in table for cell in row)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_file_uses_dataset_encoding_or_utf8(write_file, encoding):
    data = arhide.read(write_file("data", "café,tea\ntea\n".encode(encoding)), encoding=encoding)
    for file_encoding in (encoding, "utf-8", "utf-8-sig"):
        assert read_rule_sets(write_file("rules", "café -> tea".encode(file_encoding)), data) == [
            ({"café"}, {"tea"})
        ]
    with pytest.raises(arhide.InputError, match="encoding"):
        read_rule_sets(write_file("rules", "café -> tea".encode(encoding)))


@pytest.mark.parametrize(
    "text",
    [
        "3 <- (85.1, 85.1) / 3 <- 1 (50, 90)",
        "lhs rhs support / [1] {} => {3} 0.8 / [2] {1} => {3} 0.5",
        "rules,support / {} => {3},0.8 / {1} => {3},0.5",
        "LHS,RHS,support / {},{3},0.8 / {1},{3},0.5",
        '"LHS" "RHS" "support" / "1" "{}" "{3}" 0.8 / "2" "{1}" "{3}" 0.5',
    ],
)
def test_rule_with_empty_antecedent_is_skipped(write_file, text):
    parser = create_parser(arhide.read([ITEMS]))
    assert list(map(str, read_rule_file(write_file("rules", text), parser))) == ["None", "1 ==> 3"]
    assert len(parser.empty_antecedent_origins) == 1


def test_weka_value_can_be_part_of_label(write_file):
    write_file("rules", " 1. rug=yes 3 ==> size=big 3    conf:(1)")
    assert read_rule_sets("rules", [["rug=yes", "size=big"]]) == [({"rug=yes"}, {"size=big"})]


@pytest.mark.parametrize(
    "rule", ["cafe\u0301 -> tea", '[{"antecedent":["cafe\u0301"],"consequent":["tea"]}]']
)
def test_labels_match_in_either_unicode_form(write_file, rule):
    assert read_rule_sets(write_file("rules", rule)) == [({"café"}, {"tea"})]
    assert len(arhide.mine_itemsets([["café"], ["tea"]], min_count=1, items="cafe\u0301")) == 1


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "tsv", "jsonl"])
@pytest.mark.parametrize("confidence", ["", "-c 1"])
def test_table_output_of_mine_is_read_back(run_cli, write_file, suffix, confidence):
    data = arhide.read(write_file("data", f"{AWKWARD_LINE},=1+1,007 x2"), layout="baskets")
    run_cli(f"mine data --layout baskets -s 1 {confidence} --max-length 3 -o rules.{suffix}")
    readers = {"parquet": pl.read_parquet, "xlsx": pl.read_excel, "jsonl": pl.read_ndjson}
    frame = readers.get(suffix, partial(pl.read_csv, separator="\t"))(f"rules.{suffix}")
    mine = arhide.mine if confidence else arhide.mine_itemsets
    mined = mine(data, min_support=1, min_confidence=1, max_length=3)
    assert (frame.columns, frame["count"].to_list()) == (mined.columns, [2] * len(mined))
    expected = [(set(rule.antecedent), set(rule.consequent)) for rule in mined]
    assert read_rule_sets(f"rules.{suffix}", data) == expected


def test_spmf_items_resolve_by_name_or_number(write_file):
    data = write_file("data", "@CONVERTED_FROM_TEXT / @ITEM=1=oat milk / @ITEM=2=jam / 1 2")
    write_file("rules", "1 ==> 2 / oat milk ==> jam #SUP: 1 #CONF: 1.0")
    assert read_rule_sets("rules", data) == [({"oat milk"}, {"jam"})] * 2


def test_sheet_with_one_rule_in_each_cell_is_read(tmp_path):
    frame = pl.DataFrame({"rule": ["1, 2 -> 3", "tea -> butter"]})
    frame.write_excel(path := tmp_path / "rules.xlsx", include_header=False)
    assert read_rule_sets(path) == [({"1", "2"}, {"3"}), ({"tea"}, {"butter"})]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('lhs,rhs / 1,2 / "1,3', "line 3: a quote is not closed"),
        ("1 " * 6000, "over 10,000 characters"),
    ],
    ids=["unclosed quote", "long line"],
)
def test_malformed_file_is_rejected(write_file, text, message):
    with pytest.raises(arhide.InputError, match=message):
        read_rule_sets(write_file("rules", text))
