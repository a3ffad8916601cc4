import json
import pickle

import pytest
from hypothesis import given

import arhide
from arhide.api import describe
from datasets import SAMPLES
from tests import oracle, strategies


@given(strategies.databases())
def test_description_matches_oracle(baskets):
    description = arhide.describe(baskets, layout="baskets")
    lengths = [len(set(basket)) for basket in baskets]
    assert (description.transactions, description.max_length) == (len(baskets), max(lengths))
    counts = sorted(
        (oracle.count_support(baskets, [item]) for item in set().union(*baskets)), reverse=True
    )
    assert [entry["count"] for entry in description.top_items] == counts[:10]
    for support, row in description.rules.items():
        for confidence, rules in row.items():
            thresholds = (f"{percentage[:-1]}e-2" for percentage in (support, confidence))
            assert rules == len(oracle.mine_rules(baskets, *thresholds))


def test_sample_grid_has_thresholds_of_tutorial(run_cli):
    printed = json.loads(run_cli("describe --json", SAMPLES / "shop.csv").stdout)
    assert (printed["layout"], printed["rules"]["2%"]["60%"]) == ("long", 94)
    assert printed["oddities"] == []


@pytest.mark.parametrize(
    ("extra", "expected_text"),
    [
        ([["NONE", "a"], ["n/a"]], '2 times: "NONE", "n/a"'),
        ([["Tea"], ["tea"]], 'case or spacing: "Tea", "tea"'),
        ([list(range(200))], "One transaction has 200 items"),
    ],
)
def test_anomaly_is_reported(extra, expected_text):
    [anomaly] = arhide.describe([["a", "b"], ["c"]] * 50 + extra).oddities
    assert expected_text in str(anomaly)


def test_large_data_is_sampled_with_note(monkeypatch, run_cli, write_file):
    monkeypatch.setattr(describe, "_MAX_SAMPLE_ROWS", 200)
    write_file("data", "a b x600 / c x400")
    description = arhide.describe("data")
    assert 150 < description.sample < 250
    assert (description.transactions, description.rules["30%"]["95%"]) == (1000, 2)
    assert f"in a sample of {description.sample}" in run_cli("describe data").stdout


def test_exponential_result_ends_grid(run_cli, write_file):
    write_file("data", " ".join(map(str, range(40))) + " x4")
    assert "try --max-length 2" in run_cli("describe data").stdout
    assert "1,560" in run_cli("describe data --max-length 2").stdout


def test_notebook_html_escapes_items():
    description = pickle.loads(pickle.dumps(arhide.describe([["<b>", "a"]] * 4)))
    assert "&lt;b&gt;" in description._repr_html_() and "<b>" not in description._repr_html_()
