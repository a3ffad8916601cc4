"""The code that generates the tables of docs/papers.md."""

import pytest

from benchmarks.papers.publish import publish_results
from benchmarks.papers.results import ResultWriter
from benchmarks.papers.runs import Runs, evaluate_claim


def test_publish_refreshes_only_blocks_with_results(tmp_path):
    results, docs = ResultWriter(tmp_path / "results", "x"), tmp_path / "docs"
    results.write_table("new", [{"a": 1200, "b": "p|q"}])
    with results.open_figure("plot") as (axis,):
        axis.plot([1, 2], label="line")
    docs.mkdir()
    block = "<!-- generated: x-{} -->\n{}<!-- end -->\n".format
    rest = block("gone", "old\n") + "![](figures/x-plot.png)\n"
    (docs / "page.md").write_text(block("new", "old\n") + rest)
    publish_results(results.directory, docs)
    table = "\n| a | b |\n| --- | --- |\n| 1,200 | p\\|q |\n\n"
    assert (docs / "page.md").read_text() == block("new", table) + rest
    assert (docs / "figures/x-plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("outcomes", "verdict"),
    [
        ([True, True], "holds"),
        ([True, False], "holds in part"),
        ([False], "does not hold"),
        ([], "not tested"),
    ],
)
def test_verdict_follows_outcomes(outcomes, verdict):
    assert evaluate_claim("It is so", outcomes, "runs")["verdict"] == f"**{verdict}**"


def test_save_lists_only_removal_runs_better_than_search(tmp_path):
    runs = [("search", 5, 0), ("brda", 4, 0), ("dsr", 5, 0), ("fha", 1, 3)]
    keys, common = ("method", "side effects", "inserted"), {"problem": "p", "status": "hidden"}
    records = [dict(zip(keys, run, strict=True)) | common for run in runs]
    Runs(records).save(ResultWriter(tmp_path, "x"), "y")
    lines = (tmp_path / "x-y-search.md").read_text().splitlines()[2:]
    assert lines == ["- p: brda has 4, `search` 5"]
