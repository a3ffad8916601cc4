"""Fixed hiding problems on public data, from the directory that ARHIDE_CASES names."""

import os
from functools import cache
from pathlib import Path

import pytest

import arhide
from benchmarks import problems
from tests import oracle

CASE_DIRECTORY = os.environ.get("ARHIDE_CASES")
NO_CASES = pytest.mark.skip(reason="ARHIDE_CASES names no directory with a cases.csv.")
CASES = (
    list(problems.load_cases(Path(CASE_DIRECTORY)))
    if CASE_DIRECTORY
    else [pytest.param(None, marks=NO_CASES)]
)

read = cache(arhide.read)


@pytest.mark.parametrize("case", CASES, ids=str)
def test_brda_leaves_no_rule_exposed(case, public_data):
    setting = case.setting
    original = read(public_data(setting.data))
    result = arhide.sanitize(original, case.sensitive, method="brda", **setting.mining_keywords)
    release = oracle.parse_baskets(b"".join(result.release.iter_bytes()).decode())
    sensitive_rules = oracle.to_rule_set(case.sensitive)
    assert len(release) == original.database.transaction_count
    assert not oracle.find_exposed(
        release, sensitive_rules, setting.min_support, setting.min_confidence
    )
    assert result.report.to_metrics()["rules_before"] == case.reference["rules"]
