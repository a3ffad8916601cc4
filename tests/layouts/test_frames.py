"""Frames and lists in memory, and releases as frames."""

import numpy as np
import polars as pl
import pytest

from arhide.errors import InputError
from arhide.layouts.frames import to_pandas
from arhide.layouts.reading import read_release
from tests.layouts.helpers import capture_error, list_baskets, read, save_release, stage

pandas = pytest.importorskip("pandas")

BASKETS = [["jam", "tea"], ["jam", "tea"], ["jam"]]
PADDED = pandas.DataFrame([*BASKETS[:2], ["jam", None]])
ORDERS = pandas.DataFrame({"order": [7, 7, 8, 8, 9], "item": ["jam", "tea", "jam", "tea", "jam"]})
ONE_HOT = pandas.DataFrame({"tea": [True, True, False], "jam": [True] * 3}, index=[*"abc"])


def release_as_frame(data, label="jam", **options):
    """Remove `label` from the first transaction, and check that the frame is read back."""
    dataset = read(data, **options)
    release = stage(dataset, [(0, label)])
    frame = to_pandas(release, dataset)
    assert list_baskets(read_release(frame, dataset)) == list_baskets(release)
    return frame


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (ORDERS, {}),
        (ORDERS.set_index("order"), {}),
        (ORDERS.set_axis(["a", "b"], axis=1), {"transaction_column": "a", "item_column": "b"}),
        (ORDERS.set_axis([0, 1], axis=1), {"transaction_column": 0, "item_column": 1}),
        (ORDERS.groupby("order")["item"].apply(list), {}),
        (ORDERS.to_numpy(), {"layout": "long"}),
        (ONE_HOT, {}),
        (ONE_HOT.astype(float), {}),
        (ONE_HOT.astype(int).rename_axis("who"), {}),
        (ONE_HOT.astype(pandas.SparseDtype(bool, False)), {}),
        (ONE_HOT.map({True: "yes", False: "no"}.get).astype("category"), {"layout": "one-hot"}),
        (pandas.DataFrame({"basket": BASKETS}), {}),
        (PADDED, {}),
        (PADDED.to_numpy(), {}),
        (dict(enumerate(BASKETS)), {}),
        ([{"tea", "jam"}, ("tea", "jam"), iter(["jam", None])], {}),
        (pl.from_pandas(ORDERS).lazy(), {}),
        (pl.from_pandas(ORDERS).to_arrow(), {}),
        (pl.Series(BASKETS), {}),
        (pl.Series(BASKETS).to_arrow(), {}),
    ],
)
def test_every_shape_gives_the_same_baskets(tmp_path, data, options):
    dataset = read(data, **options)
    assert list_baskets(dataset) == BASKETS
    release = stage(dataset, [(0, "jam")], [(2, "tea")])
    expected = [["tea"], *BASKETS[:2]]
    assert list_baskets(read_release(to_pandas(release, dataset), dataset)) == expected
    for name in ("release", "release.parquet"):
        assert (
            list_baskets(read_release(save_release(release, tmp_path / name), dataset)) == expected
        )


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (pandas.DataFrame({"a": ["x", "y"], "b": ["u", "v"]}), 'layout="baskets"'),
        (pandas.DataFrame(), "empty"),
        (np.eye(3, dtype=bool), "one-hot"),
        (np.eye(3), "one-hot"),
        ([1, 2], "a list of items"),
        (["tea jam"], "a list of items"),
        (7, "got int"),
    ],
)
def test_other_shapes_are_rejected(data, expected):
    assert expected in str(capture_error(data))


@pytest.mark.parametrize(
    "frame", [ONE_HOT, ONE_HOT.astype("int8").rename_axis("who"), ONE_HOT.set_axis([5, 3, 8])]
)
def test_one_hot_frame_retains_its_index_and_types(frame):
    expected = frame.copy()
    expected.iloc[0, 1] = frame.iloc[2, 0]
    pandas.testing.assert_frame_equal(release_as_frame(frame), expected)


def test_shuffled_frame_does_not_retain_its_index():
    dataset = read(pandas.concat([ONE_HOT] * 10, ignore_index=True))
    assert to_pandas(stage(dataset, shuffle=True), dataset).index.tolist() == list(range(30))


def test_long_frame_omits_its_other_columns():
    expected = ORDERS.drop(0).reset_index(drop=True)
    pandas.testing.assert_frame_equal(release_as_frame(ORDERS.assign(total=3.5)), expected)


def test_table_retains_codes_as_text():
    frame = pandas.DataFrame({"a": ["007", "007", None], "b": ["NA"] * 3})
    expected = frame.assign(b=[None, "NA", "NA"])
    pandas.testing.assert_frame_equal(release_as_frame(frame, "b=NA", layout="table"), expected)


@pytest.mark.parametrize("data", [BASKETS, "tea jam x2 / jam", "Item 1,Item 2 / tea,jam x2 / jam,"])
def test_baskets_without_columns_become_a_long_frame(data):
    assert release_as_frame(data)["item"].tolist() == ["tea", "jam", "tea", "jam"]


def test_text_file_becomes_a_typed_frame():
    frame = release_as_frame("Sales /  / tea;jam / 1;1 x2 / 0;1")
    assert frame.to_dict("list") == {"tea": [1, 1, 0], "jam": [0, 1, 1]}


def test_baskets_of_other_items_are_not_a_release():
    with pytest.raises(InputError, match='release are not in the original, such as "x"'):
        read_release([["x"]], read(BASKETS))
