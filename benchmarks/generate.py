"""Time `arhide generate` on ten million rows, as a process: `python -m benchmarks.generate`."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROW_COUNT = 10_000_000


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "baskets.dat")
        command = [
            sys.executable,
            "-m",
            "arhide",
            "generate",
            "-n",
            str(ROW_COUNT),
            "-o",
            str(output),
        ]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - start
        print(f"{ROW_COUNT:,} rows, {output.stat().st_size / 1e6:.0f} MB, in {seconds:.1f} s")


if __name__ == "__main__":
    main()
