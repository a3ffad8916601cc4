"""Time the reading and writing of tables: `python -m benchmarks.layouts [--rows 20000000]`.

Each job is a separate process, and the minimum over `--turns` repetitions is reported. With
`--against DIRECTORY`, the arhide of another checkout runs the same jobs.
"""

import argparse
import csv
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks import markdown

type Baskets = Sequence[Sequence[str]]

SAMPLES = Path(__file__).parents[1] / "datasets" / "samples"

# Written by another process, since a child's peak memory starts from its parent's.
WRITE_SCRIPT = """
import sys, numpy as np, polars as pl
rows, random = int(sys.argv[1]), np.random.default_rng(0)
orders = np.sort(random.integers(0, rows // 10, rows)) + 1_000_000
items = pl.Series([f"product {n}" for n in range(5000)]).gather(random.zipf(1.2, rows) % 5000)
frame = pl.DataFrame({"order_id": orders, "product": items})
frame.write_csv("long.csv"), frame.write_parquet("long.parquet")
baskets = frame.group_by("order_id", maintain_order=True).agg(pl.col("product").str.join(","))
baskets.select("product").write_csv("ragged.csv", include_header=False, quote_style="never")
for name, width in ("one-hot.csv", 200), ("wide.csv", 5000):
    bits = random.random((min(10 * rows, 10**7) // width, width)) < 10 / width + 0.003
    pl.DataFrame(bits.astype(np.uint8)).write_csv(name)
bits = random.random((100, 3000)) < 0.01
bits[:40, :2] = True
pl.DataFrame(bits.astype(np.uint8)).write_csv("short.csv")
"""
READ_SCRIPT = "import sys, arhide; arhide.read(sys.argv[1])"
FRAME_SCRIPT = """
import time, arhide, numpy, pandas
frame = pandas.DataFrame(numpy.random.default_rng(0).random((50_000, 200)) < 0.05).add_prefix("i")
arhide.read(frame.head(100))
start = time.perf_counter(), time.process_time()
arhide.read(frame)
print(time.perf_counter() - start[0], time.process_time() - start[1])
"""


def write_layout(baskets: Baskets, layout: str, path: Path, *, quoted: bool = False) -> Path:
    """Write baskets in a layout. In FIMI, a space in a name becomes `_`.

    In `table`, position N of the baskets becomes column cN, so arhide reads `cN=item`.
    """
    with open(path, "w", encoding="utf-8", newline="") as file:
        if layout == "fimi":
            lines = (" ".join(item.replace(" ", "_") for item in basket) for basket in baskets)
            file.writelines(f"{line}\n" for line in lines)
        else:
            writer = csv.writer(
                file, quoting=csv.QUOTE_ALL if quoted else csv.QUOTE_MINIMAL, lineterminator="\n"
            )
            writer.writerows(_iter_rows(baskets, layout))
    return path


def _iter_rows(baskets: Baskets, layout: str) -> Iterator[Sequence[object]]:
    if layout == "baskets":
        yield from baskets
    elif layout == "long":
        yield "order_id", "item"
        yield from ((row, item) for row, basket in enumerate(baskets, 1) for item in basket)
    elif layout == "one-hot":
        items = sorted({item for basket in baskets for item in basket})
        yield items
        yield from (
            ["01"[item in basket_items] for item in items] for basket_items in map(set, baskets)
        )
    else:
        width = max(map(len, baskets))
        yield [f"c{column + 1}" for column in range(width)]
        yield from ([*basket, *[""] * (width - len(basket))] for basket in baskets)


def _build_jobs() -> dict[str, list[str]]:
    def build_command(data: Path | str, rule_file: str, options: str) -> list[str]:
        arguments = f"--sensitive {rule_file} --method brda -o release{Path(data).suffix} {options}"
        return ["-m", "arhide", "sanitize", str(data), *arguments.split()]

    large_options, small_options = "-s 2% -c 50% --max-length 2", "-s 2% -c 60%"
    short_options = "-s 30% -c 60%"
    return {
        "read a long CSV": ["-c", READ_SCRIPT, "long.csv"],
        "read it as Parquet": ["-c", READ_SCRIPT, "long.parquet"],
        "read the same as ragged baskets": ["-c", READ_SCRIPT, "ragged.csv"],
        "read a one-hot CSV, 200 columns": ["-c", READ_SCRIPT, "one-hot.csv"],
        "read a one-hot CSV, 5,000 columns": ["-c", READ_SCRIPT, "wide.csv"],
        "sanitize the CSV": build_command("long.csv", "large.txt", large_options),
        "sanitize it as Parquet": build_command("long.parquet", "large.txt", large_options),
        "mine a one-hot CSV, 100 x 3,000": [
            "-m",
            "arhide",
            "mine",
            "short.csv",
            *short_options.split(),
            "-o",
            "rules.txt",
        ],
        "sanitize that CSV": build_command("short.csv", "short.txt", short_options),
        "read a boolean frame, 50,000 x 200": ["-c", FRAME_SCRIPT],
        "sanitize shop.csv": build_command(SAMPLES / "shop.csv", "small.txt", small_options),
        "sanitize shop.dat": build_command(SAMPLES / "shop.dat", "fimi.txt", small_options),
    }


def _measure_command(
    command: Sequence[str], directory: str, env: dict[str, str]
) -> tuple[float, float, int]:
    """Return wall seconds, CPU seconds and peak MB. A command may print its own two times."""
    with tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=directory, env=env, stdout=subprocess.PIPE, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = [time.perf_counter() - start, usage.ru_utime + usage.ru_stime]
        if status:
            errors.seek(0)
            sys.exit(errors.read())
    elapsed, cpu_seconds = [*map(float, process.communicate()[0].split())] or seconds
    return elapsed, cpu_seconds, usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="of the long table")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--against", metavar="DIRECTORY", type=os.path.abspath)
    options = parser.parse_args()
    metrics = ["seconds", "processor", "MB"]
    print(
        markdown.format_header(
            ["job", *metrics, *(f"other: {name}" for name in metrics if options.against)]
        )
    )
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(
            [sys.executable, "-c", WRITE_SCRIPT, str(options.rows)], cwd=directory, check=True
        )
        Path(directory, "large.txt").write_text("product 9 ==> product 1\n")
        Path(directory, "short.txt").write_text("column_0 ==> column_1\n")
        Path(directory, "small.txt").write_text("nappies ==> energy drink\n")
        Path(directory, "fimi.txt").write_text("nappies ==> energy_drink\n")
        environment = os.environ | {"PYTHONPYCACHEPREFIX": directory, "PYTHONDONTWRITEBYTECODE": ""}
        for name, arguments in _build_jobs().items():
            command, variants = [sys.executable, *arguments], [environment]
            if options.against:
                variants.append(environment | {"PYTHONPATH": options.against})
            repetitions = [
                [_measure_command(command, directory, env) for env in variants]
                for _ in range(options.turns)
            ]
            minima = [
                min(values)
                for variant_runs in zip(*repetitions, strict=True)
                for values in zip(*variant_runs, strict=True)
            ]
            print(markdown.format_row([name, *(round(value, 2) for value in minima)]), flush=True)


if __name__ == "__main__":
    main()
