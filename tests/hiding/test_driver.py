"""Repetition of a method's passes, and verification of its result."""

import pytest

import arhide
from arhide.hiding.repeat import MAX_PASSES

REVIVING = [list(row) for row in ["ab", "ab", "ab", "ab", "a", "ac", "ac", "abc"]]
THRESHOLDS = {"min_count": 2, "min_confidence": "0.6"}


def hide(method, baskets=REVIVING, rules=("a ==> b",)):
    return arhide.sanitize(baskets, rules, method=method, **THRESHOLDS)


def test_rule_that_becomes_strong_again_is_hidden():
    rules = ["a ==> b", "c ==> a"]
    (once,) = arhide.compare(REVIVING, rules, methods="dsr", single_pass=True, **THRESHOLDS)
    assert (once.status, once.report.secrets[0].after.confidence) == ("failed", 4 / 6)
    report = hide("dsr", rules=rules).report
    assert (report.exposed, report.method_metrics["passes"]) == (0, 2)


def test_slow_progress_has_no_pass_limit():
    def remove_one_item(draft, live):
        draft.remove(live[0].consequent[0], draft.supporting(live[0])[:1])

    report = hide(arhide.Method("slow", remove_one_item), [["a", "b"]] * 500).report
    assert report.method_metrics["passes"] == 201 > MAX_PASSES
    assert report.settings["method"] == "slow"


def test_edits_that_undo_each_other_end_in_failure():
    def undo(draft, live):
        draft.remove(live[0].consequent[0], [0])
        draft.insert(live[0].consequent[0], [0])

    with pytest.raises(arhide.HidingError, match="a ==> b"):
        hide(arhide.Method("undo", undo, edits="any"))


def remove_all_items(draft, live):
    for item in live[0].items:
        draft.remove(item, [0, 1, 2])


def insert_unannounced(draft, live):
    draft.remove(live[0].consequent[0], [0])
    draft.insert(2, [0])


@pytest.mark.parametrize(
    ("run", "cause"), [(remove_all_items, "emptied"), (insert_unannounced, "other than removals")]
)
def test_method_with_invalid_edits_fails(run, cause):
    method = arhide.Method("rogue", run)
    with pytest.raises(arhide.HidingError, match=cause):
        hide(method)
    (trial,) = arhide.compare(REVIVING, ["a ==> b"], methods=method, **THRESHOLDS)
    assert trial.status == "failed"
    assert cause in trial.reason


def test_method_name_is_case_insensitive_and_typo_gets_suggestion():
    assert hide("BRDA").report.settings["method"] == "brda"
    with pytest.raises(arhide.InputError, match='Did you mean "dcmhar"'):
        hide("dcmahr")
