"""Which files a directory or a glob denotes."""

from pathlib import Path

import pytest

from arhide import InputError
from arhide.partitions.listing import is_partitioned, list_partitions


def create_files(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def list_names(data):
    return [file.name for file in list_partitions(data)]


def test_files_are_sorted_by_number_and_hidden_names_are_skipped():
    create_files("data/_id=1/p-10.csv", "data/_id=1/p-9.CSV.gz", "data/a.csv.zst")
    create_files("data/_SUCCESS", "data/.p-9.crc", "data/_logs/0.txt")
    expected = ["_id=1/p-9.CSV.gz", "_id=1/p-10.csv", "a.csv.zst"]
    assert list_names("data") == list_names("data/**") == expected


def test_existing_file_is_not_a_glob():
    create_files("sales[1].csv")
    assert not is_partitioned("sales[1].csv") and is_partitioned("sales[2].csv")


@pytest.mark.parametrize(
    "log_file, table_format",
    [
        ("_delta_log/0.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/00001-a.metadata.json", "Iceberg"),
        ("metadata/v1.metadata.json.gz", "Iceberg"),
        ("_spark_metadata/0", "Structured Streaming"),
    ],
)
def test_table_with_a_log_is_rejected_by_every_path_to_its_files(log_file, table_format):
    create_files(f"lake/table/{log_file}", "lake/table/data/year=1/0.parquet")
    Path("link").symlink_to("lake/table/data")
    for data in "lake", "lake/table", "lake/table/data/year=1/*", "lake/*/data/*/*.parquet", "link":
        with pytest.raises(InputError, match=f"table: this is .*{table_format}"):
            list_partitions(data)


def test_sibling_table_and_plain_metadata_directory_are_harmless():
    create_files("lake/table/_delta_log/0.json", "lake/metadata/0.json", "lake/export/0.parquet")
    assert list_names("lake/export") == ["0.parquet"]


@pytest.mark.parametrize("data", ["out", "out/**/*.csv", "out/year=1", "out/year=1/*.csv"])
def test_output_of_unfinished_job_is_rejected(data):
    create_files("out/_temporary/0/1.csv", "out/year=1/0.csv")
    with pytest.raises(InputError, match="_temporary and no _SUCCESS"):
        list_partitions(data)
    create_files("out/_SUCCESS")
    assert len(list_names(data)) == 1


def test_mixed_extensions_suggest_a_glob():
    create_files("data/0.csv", "data/1.csv", "data/notes.md")
    with pytest.raises(InputError, match=r"different extensions.*'data/\*\*/\*\.csv'"):
        list_partitions("data")


def test_directory_that_is_linked_twice_is_rejected():
    create_files("data/a/0.csv")
    Path("data/b").symlink_to("a")
    with pytest.raises(InputError, match="includes this directory twice"):
        list_partitions("data")
