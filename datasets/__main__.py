"""Download the public data sets, or verify those in the directory ARHIDE_DATASETS."""

import argparse
import signal
import sys
from collections.abc import Sequence

from arhide.errors import InputError
from datasets.download import fetch_dataset
from datasets.manifest import MANIFEST, Dataset


def fetch_datasets(entries: Sequence[Dataset]) -> int:
    """Return the exit code. One data set that fails does not stop the others."""
    exit_code = 0
    for dataset in entries:
        try:
            path = fetch_dataset(dataset)
        except InputError as error:
            print(f"error: {error}", file=sys.stderr)
            exit_code = 2
        else:
            print(f"{path}: verified\n  Credit: {dataset.credit}\n  Terms:  {dataset.terms}")
    return exit_code


def main() -> int:
    by_name = {dataset.name: dataset for dataset in MANIFEST}
    parser = argparse.ArgumentParser(prog="python -m datasets", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="a file name (default: all)")
    names = parser.parse_args().names or by_name
    for name in names:
        if name not in by_name:
            parser.error(f"{name} is not in the manifest. Choose from {', '.join(by_name)}.")
    return fetch_datasets([by_name[name] for name in names])


if __name__ == "__main__":
    if hasattr(signal, "SIGPIPE"):  # so that `| head` ends it quietly
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    sys.exit(main())
