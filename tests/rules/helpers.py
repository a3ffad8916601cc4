"""Reading rule files against a small dataset."""

import arhide
from arhide.rules.files import read_rule_file
from arhide.rules.parser import RuleParser
from arhide.rules.resolver import ItemResolver

ITEMS = ["1", "2", "3", "whole milk", "yogurt", "butter", "ice", "tea", "ice tea", "#1", "pay=>50K"]
ITEMS += ["salt, coarse", '12" pizza', "fish and chips", "cola (2)", "cola", "café"]


def create_parser(dataset):
    return RuleParser(ItemResolver(dataset.database, dataset.aliases))


def read_rule_sets(path, data=None):
    """Return the antecedent and consequent of each rule in `path`, as sets."""
    dataset = arhide.read(data or [ITEMS])
    rules = read_rule_file(path, create_parser(dataset), dataset.options.encoding)
    return [(set(rule.antecedent), set(rule.consequent)) for rule in rules]
