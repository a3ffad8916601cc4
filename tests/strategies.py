"""Small databases and hiding problems, for property tests."""

from typing import NamedTuple

from hypothesis import assume
from hypothesis import strategies as st

from tests import oracle

ITEMS = "abcdef"

supports = st.sampled_from(["0.1", "0.2", "0.25", "0.3", "0.4", "0.5"])
confidences = st.sampled_from(["0.3", "0.5", "0.6", "0.75", "0.8", "1"])
caps = st.none() | st.integers(1, 4)


class Problem(NamedTuple):
    """Baskets, thresholds, and some of the rules that are strong at them, in the oracle's form."""

    baskets: list
    min_support: str
    min_confidence: str
    sensitive: list

    @property
    def thresholds(self):
        """Keyword arguments for arhide's verbs and for the oracle."""
        return {"min_support": self.min_support, "min_confidence": self.min_confidence}

    @property
    def sensitive_texts(self):
        """The sensitive rules in the syntax of a rule file."""
        return [oracle.format_rule(rule) for rule in self.sensitive]


def baskets(items=ITEMS, min_length=1):
    return st.sets(st.sampled_from(items), min_size=min_length).map(sorted)


def databases(items=ITEMS, min_rows=1, max_rows=20, min_length=1):
    """Lists of baskets, each a sorted list of items."""
    return st.lists(baskets(items, min_length), min_size=min_rows, max_size=max_rows)


@st.composite
def problems(draw, data=None, max_rules=3, max_length=None, max_consequent=None):
    """Hiding problems. `max_length` and `max_consequent` limit the sensitive rules."""
    rows = draw(databases(min_rows=4) if data is None else data)
    support, confidence = draw(supports), draw(confidences)
    strong = oracle.mine_rules(rows, support, confidence, max_length, max_consequent)
    assume(strong)
    choices = st.sampled_from(sorted(strong, key=oracle.format_rule))
    sensitive = draw(st.lists(choices, min_size=1, max_size=max_rules, unique=True))
    return Problem(rows, support, confidence, sensitive)
