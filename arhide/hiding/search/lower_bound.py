"""The rules that every release must lose, whose count is a lower bound on the side effects.

Hiding X ==> Y also hides each rule that has all of its items and an antecedent within X, since
such a rule has no higher support and no higher confidence. If X ==> Y can only be hidden by
support, that holds for any antecedent. These rules are called dominated.
"""

from collections.abc import Sequence

import numpy as np

from arhide.hiding.problem import Problem
from arhide.mining.counting import count_rules
from arhide.mining.related import RelatedRules
from arhide.mining.rules import iter_rule_batches, make_strength_predicate
from arhide.model.arrays import Bools
from arhide.model.itemsets import Itemsets
from arhide.model.rule import Rule

type Restatements = Sequence[Sequence[Rule]]  # of each sensitive rule; they are hidden with it


def find_dominated_rules(
    problem: Problem, itemsets: Itemsets, restatements: Restatements
) -> RelatedRules:
    """Return the rules on `itemsets` that are weak in every feasible release."""
    must_be_infrequent = _classify_rules_to_hide(problem, restatements)

    def find_antecedents(rule: Rule) -> Bools:
        if must_be_infrequent[rule]:
            return np.ones(len(itemsets), bool)
        return itemsets.count_overlap(rule.antecedent) == itemsets.lengths

    rules = list(must_be_infrequent)
    return RelatedRules(itemsets, rules, map(find_antecedents, rules))


def compute_lower_bound(problem: Problem, restatements: Restatements) -> int:
    """Count the dominated rules that are strong in the original and are not sensitive."""
    frequent, scope = problem.frequent, problem.scope
    dominated = find_dominated_rules(problem, frequent, restatements)
    sensitive_keys = frequent.find_rule_keys(problem.sensitive)
    is_strong = make_strength_predicate(frequent.counts, scope.thresholds)
    batches = iter_rule_batches(frequent, is_strong, scope.max_consequent, dominated.itemset_mask)
    return sum(
        int((~np.isin(batch[dominated.is_related(batch)].keys, sensitive_keys)).sum())
        for batch in batches
    )


def find_dominated_keep_rules(problem: Problem, restatements: Restatements) -> dict[Rule, Rule]:
    """Map each dominated rule to keep to the first rule to hide that dominates it."""
    keep = problem.requirements.keep
    must_be_infrequent = _classify_rules_to_hide(problem, restatements) if keep else {}

    def is_dominated(rule: Rule, hidden_rule: Rule) -> bool:
        is_within = bool(rule.antecedent) and set(rule.antecedent) <= set(hidden_rule.antecedent)
        has_all_items = set(rule.items) >= set(hidden_rule.items)
        return has_all_items and (is_within or must_be_infrequent[hidden_rule])

    return {
        rule: hidden_rule
        for rule in keep
        for hidden_rule in reversed(must_be_infrequent)
        if is_dominated(rule, hidden_rule)
    }


def _classify_rules_to_hide(problem: Problem, restatements: Restatements) -> dict[Rule, bool]:
    """Map each rule to hide to whether it can only be hidden by making it infrequent."""
    data, requirements = problem.database, problem.requirements
    rules = [*requirements.sensitive_rules, *(rule for group in restatements for rule in group)]
    # Removals cannot raise an antecedent's count. Other edits can, up to the transaction count.
    max_antecedent_counts = [data.transaction_count] * len(rules)
    if requirements.edits == "remove":
        max_antecedent_counts = count_rules(problem.start, rules).antecedent.tolist()
    bounds = requirements.build_hiding_bounds(rules, data, data.transaction_count)
    return {
        rule: thresholds.compute_required_count(count) == thresholds.min_count
        for (rule, thresholds), count in zip(bounds, max_antecedent_counts, strict=True)
    }
