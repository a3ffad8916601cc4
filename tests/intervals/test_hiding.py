import numpy as np
import pytest

from arhide import intervals
from arhide.errors import HidingError, InputError, UnsupportedError
from arhide.intervals import hiding
from arhide.intervals.dataset import NumericDataset
from arhide.intervals.fitness import FitnessCriteria
from arhide.intervals.hidesen import Hidesen, group_rules
from arhide.intervals.options import METHODS, IntervalOptions
from arhide.intervals.parser import parse_rule
from arhide.intervals.problem import IntervalProblem, TableEditor
from tests.intervals import oracle
from tests.intervals.tables import (
    ONE_TEMPLATE,
    STAFF,
    STAFF_RULE,
    WEAK_STAFF_RULE,
    build_table,
    draw_correlated,
    to_box,
)

PUBLIC_TABLES = {
    "breast-cancer-wisconsin.data": {"delimiter": ","},
    "winequality-red.csv": {"delimiter": ";", "skip_header": 1},
    "winequality-white.csv": {"delimiter": ";", "skip_header": 1},
}


def save_array(path, values):
    np.savetxt(path, values, "%.6g", ",", header=",".join("xyz"[: values.shape[1]]), comments="")
    return path


def load_array(path):
    return np.genfromtxt(path, delimiter=",", skip_header=1)


@pytest.mark.parametrize("name", PUBLIC_TABLES)
def test_swap_hides_random_rules_in_public_tables(public_data, tmp_path, name):
    path, release = public_data(name), tmp_path / "release.csv"
    before = np.genfromtxt(path, **PUBLIC_TABLES[name])
    header = path.read_text().splitlines()[0].replace('"', "").split(";")
    names = header if len(header) > 1 else [f"column{number}" for number in range(1, 12)]
    mined, side_effect_count = intervals.mine(path), 0
    for seed in range(2):
        indices = np.random.default_rng(seed).permutation(len(mined))[:3]
        rules = [mined[index].rule for index in indices]
        report = intervals.sanitize(path, rules, release, seed=seed).report
        after = np.genfromtxt(release, **PUBLIC_TABLES[name])
        np.testing.assert_array_equal(np.sort(before, axis=0), np.sort(after, axis=0))
        assert report.cells_changed == np.count_nonzero(np.nan_to_num(before - after))
        for rule in rules:
            pair = [names.index(column) for column in rule.template.columns]
            assert not oracle.is_exposed(before[:, pair], after[:, pair], to_box(rule))
        side_effect_count += report.lost + report.ghost
    assert side_effect_count / 2 <= 0.5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("margin", [0, 0.15])
def test_release_has_no_overlapping_live_rule(tmp_path, method, margin):
    path = save_array(tmp_path / "t.csv", draw_correlated(400, 2).round(1))
    [scored] = intervals.mine(path)
    intervals.sanitize(path, [scored], tmp_path / "r.csv", method=method, fitness_margin=margin)
    before, after = load_array(path), load_array(tmp_path / "r.csv")
    assert oracle.is_exposed(before, before, to_box(scored.rule))
    assert not oracle.is_exposed(before, after, to_box(scored.rule), 0.5 - margin)


def test_single_pass_hides_exact_intervals_only():
    options = {"method": "hidesen", "single_pass": True, **ONE_TEMPLATE}
    report = intervals.sanitize(STAFF, [STAFF_RULE], **options).report
    [result] = report.secrets
    assert (report.passes, report.exposed, result.after.live) == (1, 1, False)
    assert result.overlap >= 0.25


def test_hidesen_edits_as_published():
    values = np.array([[5, 5, 1]] * 2 + [[5, 5, 0]] * 6 + [[1, 1, 0], [9, 9, 0]] * 6, float)
    table = build_table(values)
    sensitive, other = (parse_rule(text, table, "") for text in ("x=5 ==> y=5", "z=1 ==> x=5"))
    editor, rng = TableEditor(table), np.random.default_rng(0)
    criteria = FitnessCriteria.from_options(IntervalOptions(min_fitness=0.9))
    problem = IntervalProblem(criteria, frozenset("xyz"), [sensitive], [other], [], rng)
    Hidesen(editor, problem).hide_rules({sensitive: criteria})
    # With n rows moved the fitness is 1 + (8 - n)/8 - (16 - n)/20: 0.9 at n = 4, and less at 5.
    assert editor.table["x"].values[:8].tolist() == [5, 5, 1, 9, 1, 9, 1, 5]
    assert table.count_changed_cells(editor.table) == {"x": 5}


def test_hidesen_groups_rules_by_shared_column():
    table = build_table(np.array([[0, 0, 0], [1, 1, 1]], float))
    texts = "x=1 => z=1", "y=1 => z=1", "z=1 => x=1"
    x_to_z, y_to_z, z_to_x = (parse_rule(text, table, "") for text in texts)
    assert group_rules([x_to_z, y_to_z], table, "xyz") == [(("z", 1), [x_to_z, y_to_z])]
    assert group_rules([x_to_z, y_to_z, z_to_x], table, "xyz")[0] == (("y", 0), [y_to_z])


@pytest.mark.parametrize("method", METHODS)
def test_rule_with_label_and_three_columns(tmp_path, method):
    options = {"templates": "department, years ==> salary", "min_fitness": 0.9}
    rules = intervals.mine(STAFF, **options)
    report = intervals.sanitize(STAFF, rules, tmp_path / "r.csv", method=method, **options).report
    assert report.secrets[0].check == "heuristic"
    assert any("heuristic" in note for note in map(str, report.notes))
    assert report.changed_by_column.keys() <= {"years", "salary"}
    assert intervals.evaluate(STAFF, tmp_path / "r.csv", rules, seed=7, **options).exposed == 0


@pytest.mark.parametrize("method", METHODS)
def test_infeasible_rule_raises_and_writes_nothing(tmp_path, method):
    rule = "age in [0, 99] ==> years in [0, 99]"
    options = {"method": method, "width_penalty": 0, "templates": "age ==> years"}
    with pytest.raises(HidingError, match=r"age in \[0, 99\]"):
        intervals.sanitize(STAFF, [rule], tmp_path / "r.csv", **options)
    assert not list(tmp_path.iterdir())


def test_verification_reads_staged_release(tmp_path, monkeypatch):
    monkeypatch.setattr(NumericDataset, "build_frame", lambda dataset, edits: dataset.cells)
    with pytest.raises(InputError, match="would change values"):
        intervals.sanitize(STAFF, [STAFF_RULE], tmp_path / "r.csv", **ONE_TEMPLATE)
    assert not list(tmp_path.iterdir())


class NoOpMethod:
    max_attempts, supports_guarded_protection = 1, False

    def __init__(self, editor, problem):
        self.editor = editor

    def hide_rules(self, targets):
        pass


class IdEditingMethod(NoOpMethod):
    def hide_rules(self, targets):
        rows = np.arange(self.editor.table.row_count)
        for column in ("id", "overtime"):
            self.editor.copy_values(column, rows, np.random.default_rng(0).permutation(rows))


@pytest.mark.parametrize(
    ("method", "message"), [(NoOpMethod, "is exposed by"), (IdEditingMethod, 'changed "id"')]
)
def test_faulty_method_raises_and_writes_nothing(tmp_path, monkeypatch, method, message):
    monkeypatch.setitem(hiding.METHODS, "swap", method)
    with pytest.raises(HidingError, match=message):
        intervals.sanitize(STAFF, [STAFF_RULE], tmp_path / "r.csv", **ONE_TEMPLATE)
    assert not list(tmp_path.iterdir())


def test_weak_rule_requires_allow_weak():
    with pytest.raises(InputError, match=r"line 1: neither .* allow_weak=True"):
        intervals.sanitize(STAFF, [WEAK_STAFF_RULE], **ONE_TEMPLATE)
    result = intervals.sanitize(STAFF, [WEAK_STAFF_RULE], allow_weak=True, **ONE_TEMPLATE)
    assert result.cells_changed == 0


def test_text_and_id_columns_are_never_edited():
    with pytest.raises(UnsupportedError, match="never edited"):
        intervals.sanitize(STAFF, ["department = sales ==> id <= 1300"])


def test_report_lists_lost_and_ghost_rules(tmp_path):
    first, second = np.random.default_rng(0).integers(0, 4, (2, 600))
    original = save_array(tmp_path / "t.csv", np.column_stack([first, first, second]))
    release = save_array(tmp_path / "r.csv", np.column_stack([first, second, second]))
    report = intervals.evaluate(original, release, ["x = 0 ==> z = 0"], allow_weak=True)
    assert [str(scored.rule.template) for scored in report.lost_rules] == ["x ==> y"]
    assert [str(scored.rule.template) for scored in report.ghost_rules] == ["y ==> z"]
    assert report.changed_by_column == {"y": np.count_nonzero(first != second)}
    assert report.exposed == 0


def test_reversed_sensitive_rule_is_not_counted_as_lost():
    report = intervals.sanitize(
        STAFF, ["sick days >= 10 ==> overtime >= 11"], **ONE_TEMPLATE
    ).report
    assert (report.rules_before - report.non_sensitive, report.lost) == (1, 0)


def test_every_method_name_has_implementation():
    assert tuple(hiding.METHODS) == METHODS
