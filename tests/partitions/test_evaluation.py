"""`evaluate` on partitioned data, however the release is split and ordered."""

import json
import random

import pytest

import arhide
from arhide.partitions.transactions import PartitionedTransactions
from tests.partitions.directories import (
    FIRST_ID,
    JOB,
    UNEVEN_BOUNDS,
    assert_rejected,
    draw_baskets,
    write_directory,
    write_partition,
)

OPTIONS = {"min_support": "4%", "min_confidence": "30%", "allow_weak": True}
BASKETS = draw_baskets()


def draw_attribute_rows():
    """Return rows with a value for each of four attributes, and a release that lacks some."""
    rng = random.Random(1)
    original = [[f"{name}{rng.choice('0012')}" for name in "abcd"] for _ in range(400)]
    release = [[item for item in row if item != "b0" or rng.random() < 0.5] for row in original]
    return {"original": original, "release": release}


@pytest.fixture
def directories():
    datasets = draw_attribute_rows().items()
    return [write_directory(name, rows, bounds=(0, 150, 151, 400)) for name, rows in datasets]


@pytest.mark.parametrize("max_length", [None, 2])
def test_report_equals_that_of_one_file(directories, max_length):
    rules, options = ["a0 ==> b0", "c0 d0 ==> b0"], OPTIONS | {"max_length": max_length}
    for name, rows in draw_attribute_rows().items():
        write_partition(f"{name}.dat", dict(enumerate(rows)))
    expected = arhide.evaluate("original.dat", "release.dat", rules, **options).to_dict()
    report = arhide.evaluate(*directories, rules, **options).to_dict()
    for key in "settings", "seconds", "notes":
        del expected[key], report[key]
    assert report == expected
    assert expected["lost"] and expected["receiver"]["gaps"] and expected["receiver"]["secrets"]


def test_more_sensitive_rules_take_no_more_passes(directories, monkeypatch):
    calls, map_partitions = [], PartitionedTransactions.map
    monkeypatch.setattr(
        PartitionedTransactions, "map", lambda *args: calls.append(1) or map_partitions(*args)
    )

    def count_passes(rules):
        calls.clear()
        arhide.evaluate(*directories, rules, **OPTIONS)
        return len(calls)

    rules = [f"{name}{value} ==> b0" for name in "acd" for value in "012"]
    assert 0 < count_passes(rules) <= count_passes(rules[:1])


def remove_consequents(baskets):
    """Return baskets in which both sensitive rules are hidden, and the number of removals."""
    release = [
        [item for item in basket if item not in ("crisps", "jam")] or basket for basket in baskets
    ]
    return release, sum(map(len, baskets)) - sum(map(len, release))


@pytest.mark.parametrize("suffix", ["dat", "long.csv"])
def test_release_of_version_0_2_with_empty_partitions_and_moved_rows(run_cli, suffix):
    """That version kept empty partitions, and sorted the edited rows into other partitions."""
    baskets = sorted(BASKETS, key=len)
    release, removal_count = remove_consequents(baskets)
    write_directory("data", baskets, suffix, UNEVEN_BOUNDS)
    write_directory("sorted", sorted(release, key=len), suffix, UNEVEN_BOUNDS)
    result = run_cli(f"evaluate data sorted {JOB} --json")
    assert result.exit_code == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["removed"], report["inserted"]) == (removal_count, 0)


@pytest.mark.parametrize(
    "original, release",
    [("data", "split"), ("data", "release.long.csv"), ("data.long.csv", "split")],
)
def test_release_may_be_split_differently(run_cli, original, release):
    baskets, removal_count = remove_consequents(BASKETS)
    write_directory("data", BASKETS, "long.csv")
    write_partition("data.long.csv", dict(enumerate(BASKETS, FIRST_ID)))
    write_directory("split", baskets, "long.csv", bounds=(0, 77, 400))
    write_partition("release.long.csv", dict(enumerate(baskets, FIRST_ID)))
    result = run_cli(f"evaluate {original} {release} {JOB} --json")
    assert result.exit_code == 0, result.stderr
    assert json.loads(result.stdout)["removed"] == removal_count


def test_unrelated_release_is_rejected(run_cli):
    write_directory("data", BASKETS, "long.csv")
    write_partition("ids/0.long.csv", dict(enumerate(BASKETS, 5000)))
    assert_rejected(run_cli(f"evaluate data ids {JOB}"), "ids is not a release of data")
    write_directory("items", [[item.upper() for item in row] for row in BASKETS], "long.csv")
    assert_rejected(run_cli(f"evaluate data items {JOB}"), "most items of this release")
