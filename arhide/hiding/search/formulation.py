"""Translation of the requirements on a release into the search's constraints."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from arhide.evaluation.disclosure import EquivalentRules, Supersets, mine_frequent_supersets
from arhide.evaluation.partners import Tail
from arhide.hiding.problem import Problem
from arhide.hiding.requirements import Bound
from arhide.hiding.search.constraints import (
    Condition,
    ConstraintGroup,
    Constraints,
    Tier,
    make_confidence_condition,
    make_lift_condition,
    make_support_condition,
)
from arhide.hiding.search.hiding_margins import MarginConstraints, draw_hiding_margins
from arhide.hiding.search.pair_targets import PairTargets, TargetKey
from arhide.hiding.search.tuning import Tuning
from arhide.model.arrays import Ints
from arhide.model.itemset_rows import RuleRows, remove_items, unpad_itemsets
from arhide.model.itemsets import pad_itemsets
from arhide.model.rule import Rule
from arhide.model.transactions import Transactions


class Formulation:
    """The constraints of a problem.

    Each constraint belongs to one of `constrained_rules`. These are the sensitive rules, then the
    rules to keep, and then the rules between the members of groups that a sensitive rule names.
    Insertions can make further constraints necessary. `extend` appends those, so the index of a
    constraint never changes.
    """

    def __init__(
        self,
        problem: Problem,
        without_margin: Collection[int],
        tuning: Tuning,
        rng: np.random.Generator,
        top_only: Collection[int] = (),
    ) -> None:
        """Build the constraints, less the optional ones of some sensitive rules.

        The rules at the indices `without_margin` get no hiding margin, and those at `top_only` may
        end in the bottom tail of a partner ranking.
        """
        self._problem = problem
        self._requirements = requirements = problem.requirements
        self._padding = len(problem.database.labels)
        self.constrained_rules = [*requirements.sensitive_rules, *requirements.keep]
        self.restatements = requirements.find_restatements(problem.database)
        self._rules_to_hide: dict[Rule, int] = {}  # with their indices in `constrained_rules`
        self._seen_supersets: set[tuple[int, int, tuple[int, ...]]] = set()  # view, rule, itemset

        views = requirements.list_views(problem.start)
        self._view_sizes = [view.transaction_count for view in views]
        self._groups = list(self._build_keep_constraints())
        self._add_rules_to_hide(
            {rule: index for index, rule in enumerate(requirements.sensitive_rules)}
        )
        self._pair_targets: PairTargets | None = None
        self._group_index_by_target: dict[TargetKey, int] = {}
        if requirements.is_unlinked:
            self._pair_targets = PairTargets(problem, top_only, tuning, rng)
            self.fit_pair_targets(problem.start)
        self.rules_with_targets = {
            int(self._groups[index].rule_index[0]) for index in self._group_index_by_target.values()
        }
        restated = {rule: index for index, rules in enumerate(self.restatements) for rule in rules}
        with_margin = {
            rule: index
            for rule, index in self._rules_to_hide.items()
            if index not in without_margin and len(rule.items) > 1
        }
        for view_index, view in enumerate(views):
            self._groups += self._build_hiding_constraints(restated, view_index, Tier.DISCLOSURE)
            if requirements.is_guarded and with_margin:
                margins = draw_hiding_margins(
                    view, list(with_margin), requirements, len(problem.frequent), tuning, rng
                )
                groups = MarginConstraints(
                    view, with_margin, margins, requirements, tuning.margin, self.rules_with_targets
                )
                self._groups += (group._replace(view=view_index) for group in groups)
        self.extend(problem.start)

    def fit_pair_targets(self, release: Transactions) -> Mapping[int, Tail]:
        """Fit the constraints on the sensitive pairs to `release`, and return its outliers."""
        assert self._pair_targets
        self._pair_targets.fit(release)
        for key, group in self._pair_targets.groups.items():
            index = self._group_index_by_target.setdefault(key, len(self._groups))
            self._groups[index : index + 1] = [group]
        return self._pair_targets.outliers

    def build_constraints(self) -> Constraints:
        return Constraints.from_groups(self._groups, self._view_sizes, self._padding)

    def extend(self, release: Transactions) -> bool:
        """Add constraints for the frequent itemsets of `release`. Return whether any are new."""
        requirements, group_count = self._requirements, len(self._groups)
        views = requirements.list_views(release)
        member_rules = (rule for view in views for rule in requirements.find_member_rules(view))
        new_rules = [
            rule for rule in dict.fromkeys(member_rules) if rule not in self._rules_to_hide
        ]
        self._add_rules_to_hide(
            {rule: index for index, rule in enumerate(new_rules, len(self.constrained_rules))}
        )
        self.constrained_rules += new_rules
        if requirements.is_guarded or requirements.hide_extensions:
            for view_index, view in enumerate(views):
                self._groups += self._build_superset_constraints(view, view_index)
        return len(self._groups) > group_count

    def _add_rules_to_hide(self, index_by_rule: dict[Rule, int]) -> None:
        self._rules_to_hide |= index_by_rule
        with_antecedent = {rule: index for rule, index in index_by_rule.items() if rule.antecedent}
        for view_index in range(len(self._view_sizes)):
            self._groups += self._build_hiding_constraints(index_by_rule, view_index, Tier.HIDING)
            if with_antecedent:
                self._groups += self._build_rule_constraints(with_antecedent, view_index)

    def _build_hiding_constraints(
        self, index_by_rule: dict[Rule, int], view_index: int, tier: Tier
    ) -> Iterator[ConstraintGroup]:
        """Yield the constraints that each rule of `index_by_rule` is weak."""
        bounds = self._requirements.build_hiding_bounds(
            list(index_by_rule), self._problem.database, self._view_sizes[view_index]
        )
        for rules, conditions in self._build_strength_conditions(bounds):
            indices = np.array([index_by_rule[rule] for rule in rules])
            yield ConstraintGroup(indices, tier, conditions, view_index, hides_rule=True)

    def _build_keep_constraints(self) -> Iterator[ConstraintGroup]:
        """Yield the constraints that each rule to keep is strong: one for each threshold."""
        requirements = self._requirements
        first_index = len(requirements.sensitive_rules)
        index_by_rule = {rule: index for index, rule in enumerate(requirements.keep, first_index)}
        bounds = requirements.build_keep_bounds(self._view_sizes[0])
        for rules, conditions in self._build_strength_conditions(bounds):
            indices = np.array([index_by_rule[rule] for rule in rules])
            for condition in conditions:
                yield ConstraintGroup(indices, Tier.HIDING, [condition.negate()])

    def _build_strength_conditions(
        self, bounds: Sequence[Bound]
    ) -> Iterator[tuple[list[Rule], list[Condition]]]:
        """Yield each run of rules with equal thresholds, and the conditions for being strong."""
        for thresholds, run in groupby(bounds, lambda bound: bound.thresholds):
            rules = [bound.rule for bound in run]
            itemsets, antecedents, _ = RuleRows.from_rules(rules, self._padding)
            conditions = [make_support_condition(itemsets, thresholds.min_count)]
            if thresholds.min_confidence:
                conditions.append(
                    make_confidence_condition(itemsets, antecedents, thresholds.min_confidence)
                )
            yield rules, conditions

    def _build_rule_constraints(
        self, index_by_rule: dict[Rule, int], view_index: int
    ) -> Iterator[ConstraintGroup]:
        """Yield the constraints that apply to a sensitive rule but not to a sensitive itemset.

        A miner that applies the minimum support to the antecedent must not report the rule, and
        the rule's lift must not exceed `max_lift`.
        """
        requirements, transaction_count = self._requirements, self._view_sizes[view_index]
        indices = np.array(list(index_by_rule.values()))
        rules = RuleRows.from_rules(list(index_by_rule), self._padding)
        if requirements.guards_sensitive_rule:
            thresholds = requirements.to_disclosure_thresholds(transaction_count)
            conditions = [
                make_support_condition(rules.antecedent, thresholds.min_count),
                make_confidence_condition(
                    rules.itemset, rules.antecedent, thresholds.min_confidence
                ),
            ]
            yield ConstraintGroup(indices, Tier.DISCLOSURE, conditions, view_index, hides_rule=True)
        if requirements.max_lift is not None:
            is_sensitive = indices < len(requirements.sensitive_rules)
            min_member_count = requirements.compute_min_lift_count(transaction_count)
            conditions = [
                make_support_condition(rules.itemset, np.where(is_sensitive, 1, min_member_count)),
                make_lift_condition(*rules, float(requirements.max_lift)),
            ]
            yield ConstraintGroup(indices, Tier.HIDING, conditions, view_index)

    def _build_superset_constraints(
        self, view: Transactions, view_index: int
    ) -> Iterator[ConstraintGroup]:
        """Yield constraints for the frequent supersets of the rules to hide that have none yet."""
        requirements, rules = self._requirements, list(self._rules_to_hide)
        indices = np.array(list(self._rules_to_hide.values()))
        min_count = requirements.to_disclosure_thresholds(view.transaction_count).min_count
        supersets = mine_frequent_supersets(
            view, rules, min_count, requirements.criteria.max_length
        )
        itemsets = unpad_itemsets(supersets.items, self._padding)
        pairs = zip(supersets.rule_index.tolist(), itemsets, strict=True)
        keys = [(view_index, *pair) for pair in pairs]
        is_new = np.array([key not in self._seen_supersets for key in keys], bool)
        self._seen_supersets.update(keys)
        if not is_new.any():
            return
        supersets = Supersets(supersets.rule_index[is_new], supersets.items[is_new], self._padding)
        if requirements.is_guarded:
            equivalent_rules = EquivalentRules.from_supersets(rules, supersets)
            yield self._build_disclosure_constraints(equivalent_rules, indices, view_index)
        if requirements.hide_extensions:
            yield self._build_extension_constraints(rules, supersets, indices, view_index)

    def _build_disclosure_constraints(
        self, rules: EquivalentRules, indices: Ints, view_index: int
    ) -> ConstraintGroup:
        """Return the constraints that no rule of `rules` discloses its sensitive rule.

        Each must be weak, or else stay confident without one of the sensitive rule's items.
        """
        requirements = self._requirements
        if requirements.keep:
            pairs = rules.to_rules(np.ones(len(rules.rule_index), bool))
            rules = rules.select(np.array([not requirements.is_kept(rule) for _, rule in pairs]))
        thresholds = requirements.to_disclosure_thresholds(self._view_sizes[view_index])
        conditions = [
            make_support_condition(rules.itemset, thresholds.min_count),
            make_confidence_condition(rules.itemset, rules.antecedent, thresholds.min_confidence),
        ]
        # Lowering this threshold by the confidence margin would relax the constraint.
        min_confidence = self._problem.scope.thresholds.min_confidence
        for itemsets, antecedents, is_applicable in rules.shorten_antecedents():
            is_confident = make_confidence_condition(itemsets, antecedents, min_confidence)
            conditions.append(is_confident.negate().restrict_to(is_applicable))
        return ConstraintGroup(
            indices[rules.rule_index], Tier.DISCLOSURE, conditions, view_index, hides_rule=True
        )

    def _build_extension_constraints(
        self, rules: Sequence[Rule], supersets: Supersets, indices: Ints, view_index: int
    ) -> ConstraintGroup:
        """Return the constraints that `rules` are weak with further items in their antecedents."""
        requirements, padding = self._requirements, self._padding
        lengths = (supersets.items != padding).sum(axis=1)
        is_longer = lengths > np.array([len(rule.items) for rule in rules])[supersets.rule_index]
        is_extension = is_longer & (lengths <= (requirements.criteria.max_length or padding))
        rule_index, itemsets = supersets.rule_index[is_extension], supersets.items[is_extension]
        antecedents = itemsets
        for items in pad_itemsets([rule.consequent for rule in rules], padding)[rule_index].T:
            antecedents = remove_items(antecedents, items, padding)
        thresholds = requirements.to_target_thresholds(self._view_sizes[view_index])
        conditions = [
            make_support_condition(itemsets, thresholds.min_count),
            make_confidence_condition(itemsets, antecedents, thresholds.min_confidence),
        ]
        return ConstraintGroup(
            indices[rule_index], Tier.HIDING, conditions, view_index, hides_rule=True
        )
