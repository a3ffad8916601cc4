import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide.errors import InputError
from arhide.intervals.parser import parse_rule, parse_rules
from arhide.intervals.rules import IntervalCondition, IntervalRule
from arhide.intervals.table import RankedColumn, RankedTable
from tests.intervals.tables import read_text

TOKENS = st.lists(st.sampled_from([*'a1,"[]#=<>&-≤≥∈→ ', " in ", " and ", "==>"]), min_size=1)
NAMES = TOKENS.map(lambda tokens: " ".join("".join(tokens).split())).filter(bool)
BOUNDS = st.floats(allow_nan=False, allow_infinity=False)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    text = "alcohol,quality,colour\n14,6,red\n9.5,8,white\n"
    return read_text(tmp_path_factory.mktemp("parser"), text).table


@pytest.mark.parametrize(
    "text",
    [
        "alcohol in [10.5, 14] ==> quality in [6, 8] #FITNESS: 1",
        "Alcohol IN[10.5,14]->QUALITY in [ 6 , 8 ]",
        '"alcohol" ∈ [10,5; 14] → quality >= 6',
        "alcohol in [10,5, 14] => quality ≥ 6",
    ],
)
def test_equivalent_notations(table, text):
    assert str(parse_rule(text, table, "")) == "alcohol in [10.5, 14] ==> quality in [6, 8]"


@pytest.mark.parametrize("conjunction", [", ", " and ", " & "])
def test_conjunctions(table, conjunction):
    rule = parse_rule(f"colour = Red{conjunction}alcohol <= 10 ==> quality = 6", table, "")
    assert str(rule) == "colour = red, alcohol in [9.5, 10] ==> quality in [6, 6]"


@given(st.lists(NAMES, min_size=3, max_size=3, unique=True), BOUNDS, BOUNDS)
def test_formatted_rule_round_trips(names, first_bound, second_bound):
    numeric_name, text_name, label = names
    columns = {
        numeric_name: RankedColumn(numeric_name, None, None),
        text_name: RankedColumn(text_name, None, None, (label,)),
    }
    interval = IntervalCondition(numeric_name, *sorted([first_bound, second_bound]))
    equality = IntervalCondition(text_name, 0, 0, label)
    for rule in (IntervalRule((interval,), (equality,)), IntervalRule((equality,), (interval,))):
        assert parse_rule(f"{rule} # comment", RankedTable("t", 0, columns), "") == rule


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("alcohol in [1, 2]", "expected one ==>"),
        ("alcohl in [1, 2] ==> quality = 6", 'no column "alcohl". Did you mean "alcohol"'),
        ("alcohol in [2, 1] ==> quality = 6", 'column "alcohol": .* lower bound first'),
        ("alcohol in [1, nan] ==> quality = 6", '"nan" is not a number'),
        ("alcohol in [1,2,3] ==> quality = 6", "must have two bounds"),
        ("alcohol >= 1,234 ==> quality = 6", 'cannot parse "234"'),
        ("alcohol in [1; 1,234] ==> quality = 6", "ambiguous decimal mark"),
        ("alcohol > 1 ==> quality = 6", 'cannot parse "alcohol > 1"'),
        ("colour in [1, 2] ==> quality = 6", "contains text"),
        ("colour = whit ==> quality = 6", 'Did you mean "white"'),
        ("quality = 5 ==> quality = 6", "occurs twice"),
    ],
)
def test_invalid_rule_error_names_line_and_cause(table, text, message):
    with pytest.raises(InputError, match=rf"rules\.txt, line 3.*{message}"):
        list(parse_rules("rules.txt", f"# comment\r\n\r\n{text}\r\n", table))
