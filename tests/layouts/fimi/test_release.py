"""A release's bytes depend only on the released transactions and on the dialect."""

import gzip
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arhide import InputError
from arhide.io import source
from arhide.io.output import OutputBatch
from arhide.layouts.dataset import NO_EDITS, ReleaseOptions
from arhide.layouts.fimi import dataset as dataset_module
from arhide.layouts.fimi.numbered import read_numbered, stage_numbered_release
from arhide.model.edits import Edits
from tests.layouts.fimi.helpers import (
    compute_edits,
    get_text,
    list_sets,
    read_text,
    stage_baskets,
)

# Each list is in the order of a release.
NUMBERS = ["0", "2", "9", "10", "100", "99999999"]
MIXED_LABELS = ["007", "7", "10", "4006381333931", "Tea", "jam", "é"]


@st.composite
def draw_job(draw):
    """Return ascending baskets before and after some edits."""
    labels = draw(st.sampled_from([NUMBERS, MIXED_LABELS]))
    baskets = st.sets(st.sampled_from(labels), min_size=1).map(
        lambda items: sorted(items, key=labels.index)
    )
    before = [labels, *draw(st.lists(baskets, max_size=8))]
    return before, [draw(st.just(basket) | baskets) for basket in before]


def format_baskets(baskets, separator=" ", line_end="\n"):
    return "".join(separator.join(basket) + line_end for basket in baskets)


@given(
    draw_job(),
    st.sampled_from(" \t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.booleans(),
    st.integers(64, 128),
)
def test_regular_file_keeps_its_dialect(job, separator, newline, is_padded, chunk_bytes):
    before, after = job
    line_end = separator * is_padded + newline
    with patch.object(source, "CHUNK_BYTES", chunk_bytes):
        release = stage_baskets(read_text(format_baskets(before, separator, line_end)), after)
    assert get_text(release) == format_baskets(after, separator, line_end)
    assert release.database.to_baskets() == after


@given(draw_job(), st.data())
def test_release_does_not_depend_on_item_order_spacing_or_comments(job, data):
    before, after = job
    lines = list(map(" ".join, before))
    # One irregular line at a time, since any single one must disable the copying of lines.
    for row in data.draw(st.lists(st.integers(0, len(lines) - 1), min_size=1, max_size=2)):
        line, basket = lines[row], before[row]
        variants = [
            " ".join(data.draw(st.permutations(basket))),
            f"{line} {basket[-1]}",
            f" {line}",
            line.replace(" ", "  ", 1),
            line.replace(" ", "\t", 1),
            line.replace(" ", "\f", 1),
            f"\n{line}",
            f"# 2 ==> 9\n{line}",
        ]
        lines[row] = data.draw(st.sampled_from(variants))
    suffix = data.draw(st.sampled_from(["\n", "", " \n", "\r\n", "\n\n"]))
    text = "\n".join([*lines, " ".join(before[0]), " ".join(before[0])]) + suffix
    expected = [*after, before[0], before[0]]
    assert get_text(stage_baskets(read_text(text), expected)) == format_baskets(expected)


def test_canonical_file_is_not_encoded_again():
    with patch.object(dataset_module.FimiDataset, "_stage_all_lines", side_effect=AssertionError):
        release = stage_baskets(read_text("1 2 \n2 10 \n"), [["1"], ["2", "10"]])
    assert get_text(release) == "1 \n2 10 \n"


@pytest.mark.parametrize(
    "faulty_lines", [[b"1 2\n", b"3\n"], [b"\n", b"2\n"], [b"1\n"], [b"2\n", b"2\n"]]
)
def test_release_is_parsed_from_staged_bytes(faulty_lines):
    with patch.object(dataset_module, "replace_lines", return_value=faulty_lines):
        release = stage_baskets(read_text("1 2\n2\n"), [["1"], ["2"]])
    expected = [line.decode().split() for line in faulty_lines if line.strip()]
    assert release.database.to_baskets() == expected


@pytest.mark.parametrize(
    "text, baskets, expected",
    [
        ("e\u0301 a\n\xe9 a\n", [["a"], ["\xe9", "a"]], "a\na \xe9\n"),
        ("\ufeffa b\r\nb", [["b"], ["b"]], "\ufeffb\r\nb\r\n"),
        ("a #\nb %\n", [["#", "a"], ["%"]], " # a\n %\n"),
        ("1 2\n2\n1\n", [["1"], [], ["1"]], "1\n1\n"),
        (
            "# tea ==> jam\n@ITEM=10=jam\n@ITEM=9=tea\n@ITEM=3=egg\n@ITEM=4=oil\n10 9 3\n",
            [["jam", "tea"]],
            "@CONVERTED_FROM_TEXT\n@ITEM=9=tea\n@ITEM=10=jam\n9 10\n",
        ),
    ],
)
def test_release_text(text, baskets, expected):
    release = stage_baskets(read_text(text), baskets)
    assert get_text(release) == expected
    assert list_sets(release.database) == [set(basket) for basket in baskets if basket]


def test_ignored_item_is_nowhere_in_release():
    dataset = read_text("@ITEM=1=test kit\n@ITEM=2=jam\n1 2\n1\n", ignore_item="test kit")
    release = dataset.stage_release(NO_EDITS, ReleaseOptions())
    assert get_text(release) == "@CONVERTED_FROM_TEXT\n@ITEM=2=jam\n2\n"


def test_shuffle_is_seeded_permutation():
    baskets = [[str(row), "99"] for row in range(30)]
    dataset, after = read_text(format_baskets(baskets)), [["0"], *baskets[1:]]
    first, same, other = (
        stage_baskets(dataset, after, shuffle=True, seed=seed) for seed in (1, 1, 2)
    )
    assert get_text(first) == get_text(same) != get_text(other)
    assert get_text(first) == format_baskets(after[row] for row in first.source_rows)
    assert first.aligned_database.to_baskets() == after


@pytest.mark.parametrize("shuffle", [False, True])
def test_previous_release_comes_first_and_unchanged(shuffle):
    release = stage_baskets(
        read_text("1 2\n2 3\n3 4\n1 4\n"),
        [["2"], ["2"], ["4"], ["1"]],
        previous=read_text("3 5\n1\n"),
        previous_rows=np.array([2, 0]),
        shuffle=shuffle,
    )
    assert get_text(release).startswith("3 5\n1\n")
    assert release.aligned_database.to_baskets() == [["1"], ["2"], ["3", "5"], ["1"]]


def test_edits_can_insert_item_of_another_partition():
    edits = Edits(np.array([0, 1]), np.array([1, 0]), np.array([True, False]))
    release = read_text("1 9\n1 9\n").stage_release(edits, ReleaseOptions(item_labels=["9", "5"]))
    assert get_text(release) == "1 5 9\n1\n"
    with pytest.raises(InputError, match='cannot contain "oat milk"'):
        read_text("1 9\n1 9\n").stage_release(edits, ReleaseOptions(item_labels=["9", "oat milk"]))


def test_output_name_selects_table_format():
    release = stage_baskets(read_text("10 9\n9\n"), [["9", "10"], ["10"]], output_name="r.csv")
    assert (release.layout, get_text(release)) == ("baskets", "9,10\n10\n")


def publish_release(release, path):
    with OutputBatch() as batch:
        release.stage_output(batch, path)


@given(draw_job())
def test_numbered_release_has_same_data(job):
    before, after = job
    dataset = read_text(format_baskets(before))
    release = stage_numbered_release(dataset, compute_edits(dataset, after), ReleaseOptions())
    names, lines = release.content.names, map(str.split, get_text(release).splitlines())
    assert {*names.values()} == {label for basket in after for label in basket}
    for tokens, basket in zip(lines, after, strict=True):
        assert tokens == sorted(tokens, key=int)
        assert {names[token] for token in tokens} == {*basket}


def test_numbered_release_is_published_with_names(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dataset = read_text("tea 2 jam\nbag 1 tea\n")
    edits = compute_edits(dataset, [["tea", "2", "jam"], ["tea"]])
    publish_release(release := stage_numbered_release(dataset, edits, ReleaseOptions()), "r.gz")
    assert gzip.decompress(Path("r.gz").read_bytes()) == b"2 3 4\n4\n"
    expected_names = "@CONVERTED_FROM_TEXT\n@ITEM=2=2\n@ITEM=3=jam\n@ITEM=4=tea\n"
    assert Path("r.gz.names").read_text() == expected_names
    with pytest.raises(InputError, match="standard output"):
        publish_release(release, "-")

    options = ReleaseOptions(previous=read_numbered("r.gz"), previous_rows=np.arange(2))
    extended = read_text("tea 2 jam\nbag 1 tea\negg tea 3\n")
    release = stage_numbered_release(extended, NO_EDITS, options)
    assert get_text(release) == "2 3 4\n4\n4 5 6\n"
    assert list_sets(release.database)[2] == {"egg", "tea", "3"}
