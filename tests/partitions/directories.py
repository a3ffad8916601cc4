"""Writing baskets as partitioned directories, and reading them back, without arhide."""

import csv
import gzip
import random
from itertools import pairwise
from pathlib import Path

import polars as pl

THRESHOLDS = "-s 5% -c 50%"
JOB = f"{THRESHOLDS} --sensitive sensitive.txt"
SANITIZE = f"sanitize data {JOB} -o release"
CRITERIA = {"min_support": "5%", "min_confidence": "50%"}
SENSITIVE_RULES = [({"beer"}, {"crisps"}), ({"tea", "jam"}, {"bread"})]
FIRST_ID = 1000
# Two empty partitions, and two with one row.
UNEVEN_BOUNDS = (0, 0, 1, 150, 300, 399, 400, 400)


def draw_baskets(count=400):
    """Return baskets in a random order, in which both sensitive rules are strong."""
    rng = random.Random(0)
    patterns = [["beer", "crisps"], ["tea", "jam", "bread"], ["milk", "bread"], ["eggs"], ["soap"]]
    baskets = []
    for _ in range(count):
        items = {item for pattern in rng.sample(patterns, rng.randint(1, 3)) for item in pattern}
        baskets.append([item for item in sorted(items) if rng.random() < 0.85] or ["soap"])
    return baskets


def write_directory(directory, baskets, suffix="dat", bounds=None):
    """Write Hive-style directories with Spark's marker files. By default there are two files."""
    bounds = bounds or (0, len(baskets) // 2, len(baskets))
    for index, (start, stop) in enumerate(pairwise(bounds)):
        path = Path(directory, f"month={index // 2}", f"part-{index}.{suffix}")
        write_partition(path, dict(enumerate(baskets[start:stop], FIRST_ID + start)))
        path.with_name(f".{path.name}.crc").write_bytes(b"\0")
    Path(directory, "_SUCCESS").touch()
    return directory


def build_long_frame(baskets_by_id):
    rows = [(order_id, item) for order_id, basket in baskets_by_id.items() for item in basket]
    return pl.DataFrame(rows, {"order_id": pl.Int64, "item": pl.String}, orient="row")


def write_frame(path, frame):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path)


def write_partition(path, baskets_by_id):
    """Write one file, in the layout and the format that its name gives."""
    path = Path(path)
    if ".long." in path.name:
        write_frame(path, build_long_frame(baskets_by_id))
    elif ".lists." in path.name:
        schema = {"order_id": pl.Int64, "items": pl.List(pl.String)}
        write_frame(path, pl.DataFrame(list(baskets_by_id.items()), schema, orient="row"))
    else:
        separator = "," if path.suffix == ".csv" else " "
        text = "".join(separator.join(basket) + "\n" for basket in baskets_by_id.values()).encode()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)


def read_files(directory):
    """Return the bytes of each file that is not hidden, by its relative name."""
    paths = (path for path in Path(directory).rglob("[!._]*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in sorted(paths)}


def read_baskets(directory):
    names = read_files(directory)
    return [basket for name in names for basket in read_partition(Path(directory, name))]


def read_partition(path):
    if ".long." in path.name:
        frame = (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path)
        return frame.group_by("order_id", maintain_order=True).agg("item")["item"].to_list()
    if ".lists." in path.name:
        return pl.read_parquet(path)["items"].to_list()
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return list(csv.reader(file, delimiter="," if path.suffix == ".csv" else " "))


def find_exposed_rules(baskets):
    """Return the sensitive rules that reach the thresholds."""

    def count_support(items):
        return sum(items.issubset(basket) for basket in baskets)

    return [
        (antecedent, consequent)
        for antecedent, consequent in SENSITIVE_RULES
        if 20 * (count := count_support(antecedent | consequent)) >= len(baskets)
        and 2 * count >= count_support(antecedent)
    ]


def assert_rejected(result, message, exit_code=2):
    """Assert that a command failed with `message`, and left neither a release nor staged files."""
    assert result.exit_code == exit_code and message in result.stderr, result.stderr
    assert not Path("release").exists() and not list(Path().glob(".arhide*"))
