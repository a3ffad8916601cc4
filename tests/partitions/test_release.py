"""The content and the row order of a partitioned release."""

import json
import random
import zipfile
from collections import Counter
from itertools import chain
from pathlib import Path

import polars as pl
import pytest

import arhide
from tests.partitions.directories import (
    CRITERIA,
    FIRST_ID,
    JOB,
    SANITIZE,
    THRESHOLDS,
    UNEVEN_BOUNDS,
    assert_rejected,
    build_long_frame,
    draw_baskets,
    find_exposed_rules,
    read_baskets,
    read_files,
    read_partition,
    write_directory,
    write_frame,
    write_partition,
)

BASKETS = draw_baskets()
BRDA = f"{SANITIZE} --method brda"
SEARCH = f"{SANITIZE} --effort quick"


def run_successfully(run_cli, command):
    result = run_cli(command)
    assert result.exit_code == 0, result.stderr
    return result


@pytest.mark.parametrize(
    "suffix", ["dat", "dat.gz", "baskets.csv", "long.csv", "long.parquet", "lists.parquet"]
)
def test_every_format_is_mined_released_and_evaluated(run_cli, suffix):
    write_directory("data", BASKETS, suffix, UNEVEN_BOUNDS)
    write_partition("single.dat", dict(enumerate(BASKETS)))
    expected_rules = run_cli(f"mine single.dat {THRESHOLDS}").stdout
    assert run_cli(f"mine data {THRESHOLDS}").stdout == expected_rules != ""
    assert run_cli(f"mine 'data/*/*.{suffix}' {THRESHOLDS}").stdout == expected_rules

    run_successfully(run_cli, f"{SEARCH} --report report.json --edit-log edits.csv")

    assert list(read_files("release")) == list(read_files("data"))[1:-1]  # without the empty ones
    released = read_baskets("release")
    assert len(find_exposed_rules(BASKETS)) == 2 and not find_exposed_rules(released)
    changes = [set(old) ^ set(new) for old, new in zip(BASKETS, released, strict=True)]
    log = pl.read_csv("edits.csv", infer_schema=False).rows()
    assert [item for *_, item in log] == [item for items in changes for item in sorted(items)]
    row = max(row for row, items in enumerate(changes) if items)
    location = f"month=2/part-4.{suffix}:{row - 299}"
    assert log[-1][0] == (str(FIRST_ID + row) if suffix.startswith("l") else location)
    report = json.loads(Path("report.json").read_text())
    evaluation = json.loads(run_cli(f"evaluate data release {JOB} --json").stdout)
    for key in "lost", "ghost", "told", "removed", "inserted":
        assert evaluation[key] == report[key]
    assert report["removed"] + report["inserted"] == len(log)


@pytest.mark.parametrize("suffix", ["dat", "long.parquet"])
@pytest.mark.parametrize(
    "options",
    [
        "--edits any",
        "--max-lift 1.2 --protection guarded",
        "--edits remove --hide-by support --hide-extensions --protect beer",
    ],
)
def test_search_options_apply_across_partitions(run_cli, suffix, options):
    # Sorted, so that an inserted item can be new to its partition.
    write_directory("data", sorted(BASKETS, key=len), suffix, UNEVEN_BOUNDS)
    run_successfully(run_cli, f"{SEARCH} {options} --order original")
    before, after = (Counter(chain(*read_baskets(name))) for name in ("data", "release"))
    assert not find_exposed_rules(read_baskets("release"))
    assert (before == after) == ("lift" in options)
    assert before["beer"] == after["beer"] or "protect" not in options


def test_brda_writes_the_same_bytes_as_for_one_file(run_cli):
    write_directory("data", BASKETS, bounds=UNEVEN_BOUNDS)
    write_partition("single.dat", dict(enumerate(BASKETS)))
    run_successfully(run_cli, BRDA)
    expected = run_cli(f"sanitize single.dat {JOB} --method brda").stdout_bytes
    assert b"".join(read_files("release").values()) == expected != Path("single.dat").read_bytes()


def test_row_order_within_partitions_does_not_affect_the_bytes(run_cli):
    write_directory("data", BASKETS, "long.csv")
    run_successfully(run_cli, BRDA)
    for path in Path("data").rglob("part*"):
        pl.read_csv(path).sample(fraction=1, shuffle=True, seed=0).write_csv(path)
    run_successfully(run_cli, f"sanitize data {JOB} --method brda -o permuted")
    assert read_files("permuted") == read_files("release")


def draw_attribute_rows():
    rng = random.Random(0)
    rows = [[f"{name}{rng.randrange(3)}" for name in "abcd"] for _ in range(400)]
    return [[a, "b0" if a == "a0" and rng.random() < 0.5 else b, *rest] for a, b, *rest in rows]


def test_attribute_values_are_replaced(run_cli, write_file):
    rows = draw_attribute_rows()
    write_directory("data", rows, bounds=UNEVEN_BOUNDS)
    write_file("sensitive.txt", "a0 ==> b0")
    run_successfully(run_cli, SEARCH)
    released = read_baskets("release")
    assert released != rows and all([item[0] for item in row] == list("abcd") for row in released)


def test_attribute_in_directory_names_is_neither_edited_nor_ignored(run_cli, write_file):
    frame = pl.DataFrame(draw_attribute_rows(), list("abcd"), orient="row")
    frame.write_parquet("data", partition_by="b")
    write_file("sensitive.txt", "a=a0 ==> b=b0")
    command = f"{SANITIZE} --layout table --effort quick --protection minimal"
    assert_rejected(run_cli(f"{command} --protect a=a0"), "--protect b=b0", exit_code=1)
    assert_rejected(run_cli(f"{command} --ignore-item b=b1"), "--ignore-item b=b1 cannot")
    run_successfully(run_cli, f"{command} --protect b=b0 --protect b=b1 --protect b=b2")


def test_rule_between_groups_is_hidden_across_partitions(run_cli, write_file):
    write_directory("data", BASKETS)
    groups = "item,aisle / beer,drinks / tea,drinks / crisps,treats / jam,treats"
    write_file("catalog.csv", f"{groups} / bread, / soap, / milk, / eggs,")
    write_file("sensitive.txt", "aisle=drinks ==> aisle=treats")
    run_successfully(run_cli, f"{SEARCH} --catalog catalog.csv")
    covered = [set(basket) for basket in read_baskets("release") if {"beer", "tea"} & set(basket)]
    assert 2 * sum(bool({"crisps", "jam"} & basket) for basket in covered) < len(covered)


def test_excluded_data_is_in_no_file_and_no_directory_name(run_cli):
    frame = build_long_frame(dict(enumerate(BASKETS, FIRST_ID))).with_columns(clerk=pl.lit("Kim"))
    write_frame("data/shop=open/0.csv", frame.filter(pl.col("order_id") >= FIRST_ID + 50))
    write_frame("data/shop=closed/0.csv", frame.filter(pl.col("order_id") < FIRST_ID + 50))
    run_successfully(run_cli, f"{BRDA} --where 'order_id > {FIRST_ID + 50}' --ignore-item eggs")
    assert [path.name for path in Path("release").iterdir()] == ["shop=open"]
    text = Path("release/shop=open/0.csv").read_text()
    assert text.startswith("order_id,item\n")
    assert not any(word in text for word in ("Kim", "eggs", f"{FIRST_ID + 50},"))


def write_ods(path, rows):
    namespace = "urn:oasis:names:tc:opendocument:xmlns"
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows
    )
    prefixes = " ".join(
        f'xmlns:{name}="{namespace}:{name}:1.0"' for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {prefixes}><office:body><office:spreadsheet>"
            f'<table:table table:name="orders">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def test_ods_partitions_are_released_under_xlsx_names(run_cli):
    Path("data").mkdir()
    for index in 0, 1:
        frame = build_long_frame(dict(list(enumerate(BASKETS[:100]))[index::2]))
        write_ods(f"data/{index}.ods", [frame.columns, *frame.rows()])
    run_successfully(run_cli, f"{BRDA} --allow-weak")
    assert list(read_files("release")) == ["0.xlsx", "1.xlsx"]
    assert pl.read_excel("release/1.xlsx")["order_id"].n_unique() == 50
    run_successfully(run_cli, f"evaluate data release {JOB} --allow-weak")


def test_shuffling_keeps_rows_in_their_partition_and_numbers_ids_across_the_release(run_cli):
    write_directory("data", BASKETS, "long.csv", UNEVEN_BOUNDS)
    run_successfully(run_cli, f"sanitize data {JOB} --method brda -o plain --edit-log plain.csv")
    run_successfully(run_cli, f"{BRDA} --order shuffled --edit-log edits.csv")
    ids = []
    for name in read_files("release"):
        shuffled, plain = (read_partition(Path(root, name)) for root in ("release", "plain"))
        assert sorted(shuffled) == sorted(plain) and (shuffled != plain or len(plain) == 1)
        ids.extend(pl.read_csv(Path("release", name))["order_id"].unique(maintain_order=True))
    assert ids == list(range(1, 401))
    assert Path("edits.csv").read_text() == Path("plain.csv").read_text()
    evaluation = json.loads(run_cli(f"evaluate data release {JOB} --json").stdout)
    assert (evaluation["removed"], evaluation["inserted"]) == (pl.read_csv("edits.csv").height, 0)


def test_partitions_of_equal_size_get_different_permutations(run_cli):
    baskets = [[*basket, f"row{row % 200}"] for row, basket in enumerate(BASKETS)]
    write_directory("data", baskets)
    run_successfully(run_cli, f"{BRDA} --order shuffled")
    markers = [item for basket in read_baskets("release") for item in basket if "row" in item]
    assert sorted(markers[:200]) == sorted(markers[200:]) and markers[:200] != markers[200:]


def sort_each_half():
    return [*sorted(BASKETS[:200], key=len), *sorted(BASKETS[200:], key=len)]


def test_sorted_partitions_without_ids_are_shuffled(run_cli):
    write_directory("data", sort_each_half())
    assert "shuffled" in run_successfully(run_cli, SEARCH).stderr
    lengths = list(map(len, read_baskets("release")))
    assert sum(map(int.__gt__, lengths, lengths[1:])) > 120


def test_ids_that_follow_a_sorted_order_need_consent_to_shuffle(run_cli):
    write_directory("data", sort_each_half(), "long.csv")
    assert_rejected(run_cli(SEARCH), "--order shuffled", exit_code=1)
    run_successfully(run_cli, f"{SEARCH} --order shuffled")


def test_partitioning_by_length_identifies_edits_in_any_order(run_cli):
    for length in set(map(len, BASKETS)):
        baskets = [basket for basket in BASKETS if len(basket) == length]
        write_partition(f"data/{length}.dat", dict(enumerate(baskets)))
    for order in "auto", "shuffled":
        result = run_cli(f"{SEARCH} --layout fimi --order {order}")
        assert_rejected(result, "the partitioning identifies", exit_code=1)


def test_carried_column_that_sorts_the_baskets_is_named(run_cli):
    # The rank sorts by one item and not by length, so the column does not resemble a total.
    rows = sorted(range(400), key=lambda row: ("crisps" in BASKETS[row], "jam" in BASKETS[row]))
    labels = {FIRST_ID + row: f"r{rank:03}" for rank, row in enumerate(rows)}
    write_directory("data", BASKETS, "long.csv")
    for path in Path("data").rglob("part*"):
        frame = pl.read_csv(path)
        frame.with_columns(route=pl.col("order_id").replace_strict(labels)).write_csv(path)
    assert_rejected(run_cli(f"{SEARCH} --carry route --protect beer"), '"route"', exit_code=1)


def test_carried_values_of_a_row_cannot_move_between_partitions(run_cli):
    write_directory("data", BASKETS, "long.csv")
    rng = random.Random(0)
    for path in Path("data").rglob("part*"):
        frame = pl.read_csv(path)
        frame.with_columns(quantity=pl.Series(rng.choices(range(1, 9), k=frame.height))).write_csv(
            path
        )
    result = run_cli(f"{SEARCH} --carry quantity --edits move --protection guarded")
    assert_rejected(result, "another partition")


def test_release_object_can_be_evaluated_but_not_collected():
    write_directory("data", BASKETS)
    result = arhide.sanitize("data", "sensitive.txt", method="brda", **CRITERIA)
    assert arhide.evaluate("data", result, "sensitive.txt", **CRITERIA).lost == result.report.lost
    with pytest.raises(arhide.UnsupportedError, match="partitioned"):
        result.to_polars()


@pytest.mark.parametrize(
    "command, message",
    [
        (f"{SANITIZE} --method fhsar", "--method fhsar"),
        (f"{SANITIZE} --previous sensitive.txt", "--previous"),
        (f"{SANITIZE} --value price", "--value"),
        (f"{SANITIZE} --output-format fimi", "--output-format fimi"),
        (f"sanitize data {JOB}", "is a directory. Name it with --output"),
        (f"sanitize data {JOB} -o data/new", "Choose a directory outside it"),
        (f"sanitize data {JOB} -o sensitive.txt", "new or empty directory"),
        ("mine data -s 5% -o data/0.dat", "also an input"),
        ("mine data/0.dat -s 5% --cluster local", "--cluster"),
        ("mine 'data/*.csv' -s 5%", "no data file"),
    ],
)
def test_unsupported_request_is_rejected_before_reading(run_cli, write_file, command, message):
    Path("data").mkdir()
    write_file("data/0.dat", b"\0 unreadable")
    assert_rejected(run_cli(command), message)
