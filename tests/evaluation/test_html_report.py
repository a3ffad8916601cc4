"""The HTML report, as text and as headless Chromium displays it."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
from html import unescape
from importlib.metadata import version
from pathlib import Path

import pytest

import arhide
from datasets import SAMPLES
from tests.evaluation.brute_force_ranks import draw_correlated_baskets

SHOP = SAMPLES / "shop.dat"
RULES = ["nappies ==> energy_drink", "oat_milk ==> dark_chocolate", "fig_chutney ==> red_wine"]
THRESHOLDS = {"min_support": "2%", "min_confidence": "60%"}
MARKUP_ITEMS = ["<script>alert(1)</script>", "</title><img src=x> {{ 7*7 }} &amp;", "é" * 200]

# A report allows no script, so this page loads reports in frames and describes their layout.
INSPECTOR_PAGE = """<script>
function inspectFrame(frame) {
  const page = frame.contentDocument, select = query => [...page.querySelectorAll(query)];
  const isInZone = dot => isInside(dot, page.querySelector('#plot .strong'));
  const isInside = (dot, area) => {
    const zone = area.getBoundingClientRect();
    const box = dot.getBoundingClientRect(), x = box.x + box.width / 2, y = box.y + box.height / 2;
    return zone.left <= x && x <= zone.right && zone.top <= y && y <= zone.bottom;
  };
  return {
    text: page.body.innerText,
    tags: select('*').map(element => element.localName),
    items: select('bdi').map(element => element.textContent),
    strong_before: select('#plot .before').map(isInZone),
    strong_after: select('#plot .after').map(isInZone),
    in_tail: select('#ranks .after').map(dot => [...dot.closest('svg').querySelectorAll('rect')]
      .some(tail => isInside(dot, tail))),
    row_counts: Object.fromEntries(select('table').map(table => [table.id, table.rows.length - 1])),
    overflows: page.documentElement.scrollWidth > page.documentElement.clientWidth,
    request_count: frame.contentWindow.performance.getEntriesByType('resource').length,
  };
}
window.onload = () => {
  const frames = [...document.querySelectorAll('iframe')];
  document.querySelector('pre').textContent =
    JSON.stringify(Object.fromEntries(frames.map(frame => [frame.id, inspectFrame(frame)])));
};
</script>
<iframe id="shop" src="shop.html" width="1000" height="800"></iframe>
<iframe id="ranks" src="ranks.html" width="380" height="800"></iframe>
<iframe id="markup" src="markup.html" width="380" height="800"></iframe>
<pre></pre>"""


@pytest.fixture(scope="module")
def shop_result():
    margins = {"support_margin": "0.2%", "confidence_margin": "3%"}
    return arhide.sanitize(SHOP, RULES, method="brda", **THRESHOLDS, **margins)


@pytest.fixture(scope="module")
def ranked_report():
    """A report on rules whose ranks are in both tails and between them."""
    baskets = draw_correlated_baskets(0, 30, 300)
    rules = [f"i00 ==> i{index:02}" for index in range(1, 20)]
    thresholds = {"min_count": 5, "min_confidence": 0.9}
    return arhide.evaluate(baskets, baskets, rules, allow_weak=True, **thresholds)


@pytest.fixture(scope="module")
def pages(shop_result, ranked_report, tmp_path_factory):
    """What Chromium displays for three reports, from one start of the browser."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("Chromium is not on PATH")
    directory = tmp_path_factory.mktemp("pages")
    baskets, rule = [MARKUP_ITEMS] * 3, arhide.NamedRule(MARKUP_ITEMS[:2], MARKUP_ITEMS[2:])
    markup_report = arhide.evaluate(baskets, baskets, [rule], min_count=2, min_confidence=0.5)
    markup_report.save(directory / "markup.html")
    ranked_report.save(directory / "ranks.html")
    shop_result.report.save(directory / "shop.html")
    (directory / "inspector.html").write_text(INSPECTOR_PAGE)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    command = [
        chromium,
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *(["--no-sandbox"] if is_root else []),
        f"--user-data-dir={directory / 'profile'}",
        *("--allow-file-access-from-files", "--dump-dom", (directory / "inspector.html").as_uri()),
    ]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    return json.loads(unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))


def test_page_starts_with_verdict_and_plots_each_rule(pages, shop_result, tmp_path):
    page, report = pages["shop"], shop_result.report
    assert page["text"].startswith("Not safe yet: mining still discloses")
    assert page["text"].index("Cost of hiding") < page["text"].index("--method brda")
    assert (page["strong_before"], page["strong_after"]) == ([True] * 3, [False] * 3)
    assert (page["request_count"], page["overflows"]) == (0, False)
    assert page["row_counts"]["sensitive-rules"] == page["row_counts"]["traces"] == 3
    shop_result.write(tmp_path / "release.dat")
    for expected in (
        "Keep this page private",
        "--method brda",
        "--confidence-margin 3%",
        f"arhide {version('arhide')}",
        hashlib.sha256(SHOP.read_bytes()).hexdigest(),
        hashlib.sha256((tmp_path / "release.dat").read_bytes()).hexdigest(),
        *(finding.text for finding in report.list_findings(details=False)),
        *report.to_dict()["costs"],
    ):
        assert expected in page["text"]


def test_rank_is_drawn_in_shaded_tail_only_if_it_is_in_one(pages, ranked_report):
    outliers_first = sorted(ranked_report.secrets, key=lambda result: not result.tail)
    tails = [rank.tail for result in outliers_first for rank in result.ranks_after]
    assert set(tails) == {"top", "bottom", None}
    assert pages["ranks"]["in_tail"] == list(map(bool, tails))
    assert not pages["ranks"]["overflows"]


def test_narrow_page_escapes_item_names_and_starts_with_exposed_rule(pages):
    page = pages["markup"]
    assert page["text"].startswith("Do not share this release: 1 of 1")
    assert set(MARKUP_ITEMS) <= set(page["items"])
    assert not {"script", "img"} & set(page["tags"])
    assert (page["strong_after"], page["overflows"]) == ([True], False)


def test_long_list_of_lost_rules_is_truncated_with_note(tmp_path):
    original, release = [list("abcdefg")] * 4, [list("abcdefg")] + [list("acdefg")] * 3
    report = arhide.evaluate(original, release, ["a ==> b"], min_count=2, min_confidence=0.5)
    report.save(tmp_path / "report.HTML")
    page = (tmp_path / "report.HTML").read_text()
    assert f"the 25 shortest of {report.lost:,}" in page
    rows = re.search('id="lost".*?</table>', page, re.DOTALL)[0].split("<tr>")[2:]
    assert [row.count("<bdi") for row in rows] == [2] * 11 + [3] * 14


@pytest.mark.parametrize(
    ("name", "prefix"), [("report.html", "<!DOCTYPE html>"), ("report.json", "{")]
)
def test_saved_report_is_readable_only_by_owner(run_cli, shop_result, name, prefix):
    Path("rules.txt").write_text(RULES[0])
    command = f"sanitize -s 2% -c 60% --sensitive rules.txt --method brda --report {name}"
    assert run_cli(command, SHOP).exit_code == 0
    shop_result.report.save(f"api-{name}")
    for path in Path(name), Path(f"api-{name}"):
        assert path.stat().st_mode & 0o777 == 0o600
        assert path.read_text().startswith(prefix)


def test_save_rejects_input_path(tmp_path):
    original = Path(shutil.copy(SHOP, tmp_path))
    with pytest.raises(arhide.InputError, match="also an input"):
        arhide.evaluate(original, SHOP, RULES, **THRESHOLDS).save(original)
    assert original.read_bytes() == SHOP.read_bytes()


def test_options_on_page_reproduce_release(run_cli):
    Path("rules.txt").write_text("nappies ==> energy drink\n")
    command = f"sanitize {shlex.quote(str(SAMPLES / 'shop.csv'))} --sensitive rules.txt"
    first_result = run_cli(
        f"{command} -s 2% -c 60% --hide-extensions --carry date --item-column 4 --effort quick "
        "--report report.html"
    )
    cell = re.search("Options</th>.*?</td>", Path("report.html").read_text(), re.DOTALL)[0]
    options = map(unescape, re.findall("<code>(.*?)</code>", cell))
    second_result = run_cli(" ".join([command, *options]))
    assert (second_result.exit_code, second_result.stdout_bytes) == (0, first_result.stdout_bytes)
