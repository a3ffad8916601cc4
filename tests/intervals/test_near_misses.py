import numpy as np
import polars as pl
import pytest

from arhide import intervals
from arhide.intervals import near_misses
from tests.intervals import oracle
from tests.intervals.tables import to_box


def draw_survey(seed, row_count=1500):
    """High values of column 0 raise column 1. Five other columns are weakly correlated."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(row_count, 7))
    values[:, 1] += 2 * (values[:, 0] > 1)
    values[:, 2:] += rng.normal(size=(row_count, 1)) * np.linspace(0.7, 0.9, 5)
    return (1.5 * values).round().clip(-3, 4)


def hide_first_pair(values, **options):
    frame = pl.DataFrame(values)
    [sensitive] = intervals.mine(frame, templates="column_0 ==> column_1")
    result = intervals.sanitize(frame, [sensitive], **options)
    return sensitive.rule, result.to_polars().to_numpy(), result.report


def rank_first_pair(release):
    pairs = oracle.rank_near_misses(release)
    return pairs.index((0, 1)) + 1 if (0, 1) in pairs else None


def test_guarded_rule_ranks_below_top_near_misses():
    guessed_counts = {"minimal": 0, "guarded": 0}
    for seed in range(2):
        values, reports = draw_survey(seed), {}
        for protection in guessed_counts:
            _, release, report = hide_first_pair(values, protection=protection, seed=seed)
            expected_rank = rank_first_pair(release)
            assert report.secrets[0].near_miss_rank == expected_rank
            assert report.guessed == (expected_rank in (1, 2))
            guessed_counts[protection] += report.guessed
            reports[protection] = report
        extra_cells = reports["guarded"].cells_changed - reports["minimal"].cells_changed
        assert reports["guarded"].depth_cost.cells_changed == pytest.approx(extra_cells, abs=4)
        assert reports["minimal"].depth_cost is None
        assert not any("All but" in note for note in map(str, reports["guarded"].notes))
    assert guessed_counts["guarded"] == 0 < guessed_counts["minimal"]


def test_rule_is_no_near_miss_if_there_are_no_others():
    values = draw_survey(0)[:, :2]
    rule, release, _ = hide_first_pair(values)
    assert not oracle.is_exposed(values, release, to_box(rule), min_fitness=0.25)


@pytest.mark.parametrize("seed", range(3))
def test_association_is_never_reversed(monkeypatch, seed):
    monkeypatch.setattr(near_misses, "NEAR_MISS_FACTOR", 0.01)  # only a reversal could reach this
    monkeypatch.setattr(near_misses, "MASKED_FACTOR", 0.01)
    values = draw_survey(seed, row_count=400)[:, :2]
    rule, release, report = hide_first_pair(values, seed=seed)
    antecedent, consequent = oracle.match_sides(release, to_box(rule))
    assert report.depth_cost.cells_changed > 0
    assert (antecedent & consequent).mean() >= antecedent.mean() * consequent.mean()
    assert np.corrcoef(release.T)[0, 1] >= 0


def test_report_notes_when_missing_templates_disclose_columns():
    rng = np.random.default_rng(0)
    values = (4 * (rng.random((800, 1)) < 0.2) + rng.normal(size=(800, 4))).round()
    _, _, report = hide_first_pair(values)
    assert any("All but" in note for note in map(str, report.notes))
