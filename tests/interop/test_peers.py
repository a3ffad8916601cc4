"""Other miners find no sensitive rule in a release, and arhide reads their output.

`make peers` installs PyFIM and SPMF. A test whose peer is missing is skipped.
"""

import csv
import importlib.util
import json
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import pytest

import arhide
from arhide.api.rules import RuleEncoder

SAMPLES = Path(__file__).parents[2] / "datasets" / "samples"
SHOP = SAMPLES / "shop.csv"
# No count or confidence in the shop is exactly on these, where peers may drop a rule.
SUPPORT, CONFIDENCE = 0.02025, 0.6001
THRESHOLDS = {"min_support": SUPPORT, "min_confidence": CONFIDENCE}
OPTIONS = f"-s {SUPPORT} -c {CONFIDENCE}"
SENSITIVE_RULES = {
    ("nappies", "energy drink"),
    ("oat milk", "dark chocolate"),
    ("fig chutney", "red wine"),
}


def make_rule(antecedent, consequent):
    return frozenset(antecedent), frozenset(consequent)


def to_rule_set(named):
    return {make_rule(rule.antecedent, rule.consequent) for rule in named}


def read_baskets(path):
    orders = defaultdict(list)
    with open(path, encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            orders[row["order_id"]].append(row["product"])
    return list(orders.values())


def find_sensitive_rules(mined):
    return {(x, y) for x, y in SENSITIVE_RULES if make_rule([x], [y]) in mined}


def run_pyfim(baskets, mode):
    fim = pytest.importorskip("fim", reason="PyFIM is not installed. Run `make peers`.")
    return fim.arules(baskets, 100 * SUPPORT, 100 * CONFIDENCE, zmin=2, report="SC", mode=mode)


def mine_with_pyfim(baskets, mode="o"):
    return {make_rule(body, [head]) for head, body, *_ in run_pyfim(baskets, mode)}


def mine_with_default_pyfim(baskets):
    return mine_with_pyfim(baskets, mode="")


def mine_with_efficient_apriori(baskets):
    _, mined = pytest.importorskip("efficient_apriori").apriori(baskets, SUPPORT, CONFIDENCE)
    return {make_rule(rule.lhs, rule.rhs) for rule in mined}


def encode_one_hot(baskets):
    encoder = pytest.importorskip("mlxtend.preprocessing").TransactionEncoder()
    matrix = encoder.fit_transform(baskets)
    return pytest.importorskip("pandas").DataFrame(matrix, columns=encoder.columns_)


def mine_with_mlxtend(frame):
    patterns = pytest.importorskip("mlxtend.frequent_patterns")
    itemsets = patterns.apriori(frame, SUPPORT, use_colnames=True)
    return itemsets, patterns.association_rules(itemsets, min_threshold=CONFIDENCE)


def run_spmf(algorithm, *arguments):
    spec = importlib.util.find_spec("spmf")
    if not spec or not shutil.which("java"):
        pytest.skip("SPMF or Java is not installed. Run `make peers`.")
    jar = Path(spec.origin).parent / "binaries" / "spmf.jar"
    command = ["java", "-Dfile.encoding=UTF-8", "-jar", jar, "run", algorithm, *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, timeout=120)


@pytest.fixture
def sanitize(run_cli, write_file):
    write_file("secret.txt", " / ".join(f"{x} -> {y}" for x, y in sorted(SENSITIVE_RULES)))

    def run_sanitize(options):
        result = run_cli(f"sanitize {OPTIONS} --sensitive secret.txt {options}", SHOP)
        assert result.exit_code == 0, result.stderr

    return run_sanitize


@pytest.mark.parametrize(
    ("miner", "options"),
    [
        (mine_with_pyfim, ""),
        (mine_with_pyfim, "--method brda"),
        (mine_with_default_pyfim, "--hide-by confidence"),
        (mine_with_efficient_apriori, ""),
        (mine_with_efficient_apriori, "--method brda"),
    ],
)
def test_peer_finds_sensitive_rules_only_in_original(sanitize, miner, options):
    assert find_sensitive_rules(miner(read_baskets(SHOP))) == SENSITIVE_RULES
    sanitize(f"{options} -o release.csv")
    mined = miner(read_baskets("release.csv"))
    assert len(mined) > 50
    assert not find_sensitive_rules(mined)


def test_default_pyfim_finds_rule_hidden_by_support():
    baskets = [["a", "b"]] * 21 + [["a"]] * 2 + [["c"]] * 977
    result = arhide.sanitize(
        baskets, ["a -> b"], hide_by="support", protection="minimal", **THRESHOLDS
    )
    assert make_rule("a", "b") not in mine_with_pyfim(result.baskets())
    assert make_rule("a", "b") in mine_with_default_pyfim(result.baskets())


def test_pyfim_rules_are_read(write_file):
    """PyFIM returns tuples, so they are printed here as Borgelt's programs print them."""
    mined = run_pyfim(read_baskets(SHOP), "o")
    lines = (f"{y} <- {' '.join(x)} ({count:g}, {percent:g})" for y, x, count, percent in mined)
    write_file("rules", " / ".join(lines))
    expected = arhide.mine(SHOP, max_consequent=1, **THRESHOLDS)
    assert to_rule_set(RuleEncoder(arhide.read(SHOP)).read_rules("rules")) == to_rule_set(expected)


def test_efficient_apriori_rules_are_read():
    _, mined = pytest.importorskip("efficient_apriori").apriori(
        read_baskets(SHOP), SUPPORT, CONFIDENCE
    )
    read = RuleEncoder(arhide.read(SHOP)).read_rules(map(str, mined))
    assert to_rule_set(read) == to_rule_set(arhide.mine(SHOP, **THRESHOLDS))


@pytest.mark.parametrize("index", [True, False])
def test_mlxtend_frames_and_files_are_read(tmp_path, index):
    frame = encode_one_hot(read_baskets(SHOP))
    frame.to_csv(tmp_path / "data.csv", index=index)
    data = arhide.read(tmp_path / "data.csv")
    for reference, miner in zip(
        mine_with_mlxtend(frame), (arhide.mine_itemsets, arhide.mine), strict=True
    ):
        reference.to_csv(tmp_path / "rules.csv", index=index)
        expected = to_rule_set(miner(data, **THRESHOLDS))
        assert to_rule_set(RuleEncoder(data).read_rules(tmp_path / "rules.csv")) == expected
        assert to_rule_set(RuleEncoder(data).read_rules(reference)) == expected


def test_mlxtend_mines_released_frame():
    frame = encode_one_hot(read_baskets(SHOP))
    result = arhide.sanitize(
        frame, [f"{x} -> {y}" for x, y in sorted(SENSITIVE_RULES)], **THRESHOLDS
    )
    for data, exposed in ((frame, SENSITIVE_RULES), (result.to_frame(), set())):
        _, mined = mine_with_mlxtend(data)
        assert (
            find_sensitive_rules(set(map(make_rule, mined.antecedents, mined.consequents)))
            == exposed
        )


def test_spmf_mines_numbered_release_and_its_rules_are_read(sanitize):
    sanitize("--output-format fimi -o release.dat")
    named = Path("release.dat.names").read_bytes() + Path("release.dat").read_bytes()
    Path("named.dat").write_bytes(named)
    data = arhide.read("named.dat")
    expected = to_rule_set(arhide.mine(data, **THRESHOLDS))
    assert len(expected) > 50
    assert not find_sensitive_rules(expected)
    for file in ("named.dat", "release.dat"):
        run_spmf("FPGrowth_association_rules", file, "rules.txt", SUPPORT, CONFIDENCE)
        assert to_rule_set(RuleEncoder(data).read_rules("rules.txt")) == expected


def test_fhsar_reads_rule_file_and_its_release_is_evaluated(run_cli, write_file):
    before = read_baskets(SHOP)
    codes = {item: code for code, item in enumerate(sorted(set().union(*before)), 1)}
    write_file(
        "data.dat", " / ".join(" ".join(map(str, sorted(map(codes.get, row)))) for row in before)
    )
    run_cli(f"select-sensitive data.dat {OPTIONS} --random 4 --shape one-one -o secret.txt")
    run_spmf("FHSAR", "data.dat", "release.dat", SUPPORT, CONFIDENCE, "secret.txt")
    result = run_cli(f"evaluate data.dat release.dat {OPTIONS} --sensitive secret.txt --json")
    report = json.loads(result.stdout)

    after = [set(line.split()) for line in Path("release.dat").read_text().splitlines()]
    transaction_count, exposed = sum(map(bool, after)), 0
    for line in Path("secret.txt").read_text().splitlines():
        x, _, y = line.split()[:3]
        xy_count, x_count = sum({x, y} <= row for row in after), sum(x in row for row in after)
        exposed += xy_count >= SUPPORT * transaction_count and xy_count >= CONFIDENCE * x_count
    assert report["removed"] == sum(map(len, before)) - sum(map(len, after)) > 0
    assert (report["sensitive"], report["exposed"], result.exit_code) == (4, exposed, exposed > 0)
