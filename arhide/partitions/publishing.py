"""The output directory of a partitioned release."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

from arhide.errors import InputError, Option
from arhide.io.output import OutputBatch, check_output_directory
from arhide.io.source import PathLike
from arhide.partitions.listing import find_root_directory
from arhide.partitions.tasks import write_partition
from arhide.partitions.workers import Handle, Workers


def check_release_directory(
    path: PathLike, data: PathLike, other_outputs: Iterable[PathLike | None] = ()
) -> None:
    """Raise InputError unless a release of the directory or glob `data` can be written to `path`.

    None of `other_outputs`, such as the report and the edit log, may be inside the release.
    """
    if path == "-":
        raise InputError(
            t"the release of partitioned data is a directory.", t"Name it with {Option('output')}."
        )
    target, root = Path(path).resolve(), find_root_directory(data).resolve()
    if target.is_relative_to(root) and (os.path.isdir(data) or "**" in os.fspath(data)):
        raise InputError(
            f"{path}: this is inside {root}, so it would be read as part of the data.",
            "Choose a directory outside it.",
        )
    for output in other_outputs:
        if output not in (None, "-") and Path(output).resolve().is_relative_to(target):
            raise InputError(
                f"{output}: this file is private, and would be inside the release {path}.",
                "Choose a path outside it.",
            )
    check_output_directory(path)


def stage_directory(
    batch: OutputBatch,
    path: PathLike,
    workers: Workers,
    names: Sequence[str],
    files: Sequence[Handle],
    digests: Sequence[str],
) -> None:
    """Have the workers write each staged file to a directory that `batch` publishes as `path`."""
    staging = batch.add_directory(path)
    paths = [staging / name for name in names]
    try:
        for directory in {file.parent for file in paths}:
            directory.mkdir(parents=True, exist_ok=True)
        write = partial(write_partition, staging, Path(path))
        sizes = list(workers.map(write, names, files, digests))
        # A worker that was killed while writing can leave a temporary file.
        for stray in {entry for entry in staging.rglob("*") if not entry.is_dir()} - set(paths):
            stray.unlink()
        if sizes != [file.stat().st_size for file in paths]:
            raise InputError(f"{path}: the files here are not those that the workers wrote.")
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}.") from None
