"""Side effects, disclosing rules and the traces of hidden rules, against brute force."""

import math
import random
from fractions import Fraction
from functools import cache

import pytest

import arhide
from arhide.evaluation import lower_thresholds, recipient
from tests import oracle, secrecy
from tests.commands import expand_lines
from tests.evaluation.random_cases import Case, draw_case

NO_THRESHOLD = "1e-9"  # every rule that some transaction contains meets this
WORK_LIMITS = [
    (lower_thresholds, "_MAX_SMALL_DATA_SIZE", 0),
    (lower_thresholds, "MAX_ITEMSETS", 8),
    (lower_thresholds, "_EXTRA_RULES", -50),
    (recipient, "_MAX_EXTENSIONS", 1),
    (recipient, "_RULES_PER_PASS", 1),
]


class TraceOracle:
    """Computes the fields of a case's traces by brute force."""

    def __init__(self, case):
        self.case, self.release = case, case.release
        self.min_support = Fraction(case.thresholds["min_support"])
        self.min_confidence = Fraction(case.thresholds["min_confidence"])
        self.rules_in_scope = oracle.mine_rules(case.release, **case.thresholds, **case.limits)

    def compute_deficit(self, itemset_count, antecedent_count):
        min_count = self.min_support * len(self.release)
        return math.ceil(max(min_count, self.min_confidence * antecedent_count) - itemset_count)

    def count_non_sensitive_rules(self, thresholds):
        """Count the weak, non-sensitive rules that are strong at the lower `thresholds`."""
        support, case = Fraction(thresholds.min_count, len(self.release)), self.case
        rules = oracle.mine_rules(self.release, support, thresholds.min_confidence, **case.limits)
        return len(rules.keys() - self.rules_in_scope.keys() - set(case.sensitive_rules))

    def rank_candidates(self):
        """Return each sensitive rule's ranks by deficit and by lift."""
        itemsets = {rule: rule[0] | rule[1] for rule in self.case.sensitive_rules}
        max_length = max(map(len, itemsets.values()))
        rules = oracle.mine_rules(self.release, NO_THRESHOLD, NO_THRESHOLD, max_length, 1)
        deficits, negated_lifts = {}, {}
        for rule, (count, antecedent_count) in rules.items():
            deficit, items = self.compute_deficit(count, antecedent_count), rule[0] | rule[1]
            if deficit > 0 and 4 * count > 3 * (count + deficit):
                lift = secrecy.compute_lift(self.release, rule)
                deficits[items] = min(deficit, deficits.get(items, deficit))
                negated_lifts[items] = min(-lift, negated_lifts.get(items, 0))

        def find_rank(itemset, scores):
            ranking = sorted(scores, key=lambda items: (scores[items], sorted(items)))
            return ranking.index(itemset) + 1 if itemset in scores else None

        return {
            rule: (find_rank(itemset, deficits), find_rank(itemset, negated_lifts))
            for rule, itemset in itemsets.items()
        }

    def find_extensions(self, rule):
        rules = self.rules_in_scope
        return {other for other in rules if other[0] >= rule[0] and other[1] >= rule[1]}


def evaluate_case(case, **options):
    options |= case.thresholds | case.limits
    return arhide.evaluate(case.original, case.release, case.rule_texts, **options)


def index_traces(report):
    return {secrecy.to_sides(trace.rule): trace for trace in report.receiver.traces}


def check_side_effects(case, report):
    original, release, options = case.original, case.release, case.thresholds | case.limits
    effects = oracle.compute_side_effects(original, release, case.sensitive_rules, **options)
    expected_metrics = effects.to_counts() | oracle.count_edits(original, release)
    assert report.to_metrics().items() >= expected_metrics.items()
    assert oracle.to_rule_set(report.lost_rules()) == effects.lost
    assert oracle.to_rule_set(report.ghost_rules()) == effects.ghost


def check_disclosures(case, report):
    """Call this after `check_side_effects`, because it relies on the report's lost rules."""
    options = case.thresholds | {"max_length": case.limits["max_length"]}
    rules = case.sensitive_rules
    disclosures_before, disclosures_after = (
        {rule: secrecy.find_disclosing_rules(baskets, rule, **options) for rule in rules}
        for baskets in (case.original, case.release)
    )
    for result in report.secrets:
        rule = secrecy.to_sides(result.rule)
        assert oracle.to_rule_set(result.disclosing_rules) == disclosures_after[rule]
        assert result.before.lift == float(secrecy.compute_lift(case.original, rule))
        assert result.after.lift == float(secrecy.compute_lift(case.release, rule))
    disclosed_count = sum(map(bool, disclosures_after.values()))
    assert report.told == report.to_dict()["told"] == disclosed_count
    assert (report.verdict.level == "safe") == (disclosed_count == 0)
    expected = oracle.to_rule_set(report.lost_rules()) & set().union(*disclosures_before.values())
    assert oracle.to_rule_set(report.assessment.lost_disclosing_rules) == expected


def check_traces(case, report):
    traces, expected, release = index_traces(report), TraceOracle(case), case.release
    exposed_rules = oracle.find_exposed(release, case.sensitive_rules, **case.thresholds)
    assert traces.keys() == set(case.sensitive_rules) - exposed_rules
    expected_ranks = expected.rank_candidates()
    original_counts = oracle.mine_rules(case.original, NO_THRESHOLD, NO_THRESHOLD)
    strong_rules = oracle.mine_rules(release, **case.thresholds)
    for rule, trace in traces.items():
        count = oracle.count_support(release, rule[0] | rule[1])
        antecedent_count = oracle.count_support(release, rule[0])
        assert trace.deficit == expected.compute_deficit(count, antecedent_count)
        assert (trace.reappears_at is None) == (count == 0)
        if lowered := trace.reappears_at:
            support, confidence = Fraction(lowered.min_count, len(release)), lowered.min_confidence
            assert oracle.is_strong(release, rule, support, confidence)
            assert support >= min(Fraction(count, len(release)), expected.min_support)
            max_confidence = min(Fraction(count, antecedent_count), expected.min_confidence)
            assert max_confidence - Fraction(1, 10_000) < confidence <= max_confidence
            assert trace.non_sensitive_count == (expected.count_non_sensitive_rules(lowered), True)
        assert trace.ranks == expected_ranks[rule]
        extensions = expected.find_extensions(rule)
        assert trace.extensions.rule_count == (len(extensions), True)
        examples = oracle.to_rule_set(trace.extensions.examples)
        assert len(examples & extensions) == min(3, len(extensions))
        assert (trace.reverse is not None) == (rule[::-1] in strong_rules)
        assert trace.is_confident == (count >= expected.min_confidence * antecedent_count > 0)
        assert oracle.to_rule_set(trace.restatements) == {
            other
            for other in strong_rules
            if len(other[0] ^ rule[0]) + len(other[1] ^ rule[1]) == 1
            and original_counts.get(other) == original_counts[rule]
        }


def test_random_reports_match_brute_force():
    statuses, traces = set(), []
    for case in map(draw_case, range(100)):
        report = evaluate_case(case)
        check_side_effects(case, report)
        check_disclosures(case, report)
        check_traces(case, report)
        statuses |= {result.status for result in report.secrets}
        traces += report.receiver.traces
    # The cases must reach each kind of result.
    assert statuses == {"exposed", "disclosed", "hidden"}
    for field in ("restatements", "reverse", "is_confident", "is_candidate_by_deficit"):
        assert any(getattr(trace, field) for trace in traces), field
    assert any(trace.extensions.examples for trace in traces)


def test_work_limits_give_lower_bounds_and_no_wrong_values():
    inexact_counts = []

    def check_bound(actual, expected):
        assert actual.number == expected if actual.exact else actual.number <= expected
        if not actual.exact:
            inexact_counts.append(actual)

    for seed in range(25):
        case = draw_case(seed)
        expected = TraceOracle(case)
        # Read the baskets once for all limits.
        case = case._replace(original=arhide.read(case.original), release=arhide.read(case.release))
        expected_ranks = expected.rank_candidates()
        count_non_sensitive_rules = cache(expected.count_non_sensitive_rules)
        for module, name, value in WORK_LIMITS:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(module, name, value)
                traces = index_traces(evaluate_case(case))
            for rule, trace in traces.items():
                lowered = trace.reappears_at
                expected_count = count_non_sensitive_rules(lowered) if lowered else 0
                check_bound(trace.non_sensitive_count, expected_count)
                check_bound(trace.extensions.rule_count, len(expected.find_extensions(rule)))
                assert trace.ranks in (None, expected_ranks[rule])
    assert inexact_counts


@pytest.mark.parametrize("seed", range(6))
def test_ranks_among_many_near_misses_match_brute_force(seed, monkeypatch):
    monkeypatch.setattr(lower_thresholds, "_MAX_SMALL_DATA_SIZE", 0)
    rng = random.Random(seed)
    baskets = [rng.sample("abcdefg", rng.randint(2, 5)) for _ in range(120)]
    rules = [oracle.parse_rule(text) for text in ("a ==> b", "c d ==> e", "f ==> g")]
    thresholds = {"min_support": "0.15", "min_confidence": "0.62"}
    case = Case(baskets, baskets, rules, thresholds, {"max_length": 2 if seed % 2 else None})
    traces = index_traces(evaluate_case(case, allow_weak=True))
    ranks = {rule: trace.ranks for rule, trace in traces.items()}
    assert ranks.items() <= TraceOracle(case).rank_candidates().items()
    assert any(map(any, ranks.values()))


def test_too_many_itemsets_below_thresholds_give_unknown_count():
    long_baskets = [[f"x{index}" for index in range(60)]] * 9
    original = [["a", "b"]] * 10 + long_baskets
    release = [["a", "b"]] * 9 + [["a"]] + long_baskets
    report = arhide.evaluate(original, release, ["a ==> b"], min_count=10, min_confidence=0.5)
    [trace] = report.receiver.traces
    assert (report.exposed, trace.non_sensitive_count.exact, trace.ranks.by_lift) == (
        0,
        False,
        1771,
    )
    assert "unknown number" in report.openings()[-1].text


def test_extensions_are_separate_for_more_than_64_rules():
    indices = range(70)
    original, release, expected = [], [], []
    for index in indices:
        antecedent, consequent, added = f"a{index}", f"b{index}", [] if index % 3 else ["c"]
        original += [[antecedent, consequent, *added]] * 2 + [[antecedent, consequent]] * 3
        release += [[antecedent, consequent, *added]] * 2 + [[antecedent]] * 3
        expected.append([f"{antecedent} {item} ==> {consequent}" for item in added])
    rules = [f"a{index} ==> b{index}" for index in indices]
    report = arhide.evaluate(original, release, rules, min_count=2, min_confidence=0.9)
    traces = report.receiver.traces
    assert [list(map(str, trace.extensions.examples)) for trace in traces] == expected


def test_sensitive_itemset_has_no_confidence_and_no_reverse():
    original, release = (
        oracle.parse_baskets(expand_lines(text)) for text in ("a b x3 / c", "a b x2 / a / c")
    )
    itemset = arhide.NamedRule((), ("a", "b"))
    report = arhide.evaluate(original, release, [itemset], min_count=3, min_confidence=0.9)
    [trace] = report.receiver.traces
    assert (trace.reappears_at.min_count, trace.reverse, trace.is_confident) == (2, None, False)


def test_compare_skips_recipient_analysis():
    baskets = oracle.parse_baskets(expand_lines("a b x3 / a / b x2"))
    [trial] = arhide.compare(baskets, ["a ==> b"], methods="brda", min_count=2, min_confidence=0.7)
    assert trial.report.receiver is None
    assert trial.report.to_dict()["receiver"] is None
