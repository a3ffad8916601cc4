"""The partition files that a directory or a glob denotes."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, TypeGuard

from arhide.errors import InputError, format_list
from arhide.io.file_formats import get_suffix
from arhide.io.source import PathLike, Source

_WILDCARD = re.compile(r"[*?[]")
# In these formats a log says which files are current. The other files have deleted, outdated or
# uncommitted rows. Each key is a pattern, relative to the table's directory, that matches the log.
_TABLE_FORMATS = frozendict(
    {
        "_delta_log": "a Delta Lake table",
        ".hoodie": "a Hudi table",
        "metadata/*.metadata.json*": "an Iceberg table",
        "_spark_metadata": "the output of Spark Structured Streaming",
    }
)


class PartitionFile(NamedTuple):
    """A partition on disk, with its size and modification time when it was listed."""

    name: str  # relative to the root directory, with forward slashes
    path: str  # absolute, because workers have other working directories
    byte_count: int
    modified_ns: int

    @contextmanager
    def open_source(self, encoding: str) -> Iterator[Source]:
        """Open the file, and raise InputError afterwards if it has changed since it was listed."""
        try:
            yield Source.open(self.path, encoding)
        finally:
            if _stat_partition(self.name, self.path) != self:
                raise self.make_changed_error()

    def make_changed_error(self) -> InputError:
        return InputError(
            f"{self.path}: this partition changed during the run.", "Run again on a copy."
        )


def is_partitioned(data: object) -> TypeGuard[PathLike]:
    """Return whether `data` is a directory or a glob. An existing file is never a glob."""
    if not isinstance(data, str | os.PathLike):
        return False
    has_wildcard = bool(_WILDCARD.search(os.fspath(data)))
    return os.path.isdir(data) or (has_wildcard and not os.path.lexists(data))


def find_root_directory(data: PathLike) -> Path:
    """Return the directory `data`, or the longest prefix of the glob `data` without a wildcard."""
    if os.path.isdir(data):
        return Path(data)
    return Path(*takewhile(lambda component: not _WILDCARD.search(component), Path(data).parts))


def list_partitions(data: PathLike) -> list[PartitionFile]:
    """Return the files of a directory or a glob, sorted by name with numbers compared by value.

    As in Spark, names that start with "." or "_" are skipped. InputError is raised if there is no
    file, if the extensions differ, or if the files may have rows that are not part of the data.
    """
    root = find_root_directory(data)
    matches = [data] if os.path.isdir(data) else glob.glob(os.fspath(data), recursive=True)
    paths = {path.relative_to(root) for match in matches for path in _iter_files(Path(match))}
    names = [path.as_posix() for path in paths if not any(map(_is_hidden, path.parts))]
    names.sort(key=_make_sort_key)
    _check_committed({root, *((root / name).parent for name in names)})
    if not names:
        raise InputError(f"{data}: no data file was found.", "Check the path.")
    name_by_extension = {_get_extension(name): name for name in reversed(names)}
    if len(name_by_extension) > 1:
        common_suffix = Counter(Path(name).suffix for name in names).most_common(1)[0][0]
        raise InputError(
            f"{data}: its files have different extensions, such as "
            f"{format_list(sorted(name_by_extension.values()))}.",
            f"Select the partitions with a quoted glob, such as '{root}/**/*{common_suffix}'.",
        )
    return [_stat_partition(name, os.path.abspath(root / name)) for name in names]


def _check_committed(directories: Iterable[Path]) -> None:
    """Reject `directories` if they are in a table with a log, or in an unfinished job's output."""
    resolved = [directory.resolve() for directory in directories]
    for directory in sorted({parent for path in resolved for parent in (path, *path.parents)}):
        for pattern, table_format in _TABLE_FORMATS.items():
            if any(directory.glob(pattern)):
                raise InputError(
                    f"{directory}: this is {table_format}, whose files can contain deleted or "
                    "uncommitted rows.",
                    "Export it to a directory of plain Parquet files.",
                )
        if (directory / "_temporary").is_dir() and not (directory / "_SUCCESS").exists():
            raise InputError(
                f"{directory}: it has _temporary and no _SUCCESS, so the job that writes it has "
                "not finished.",
                "Wait for that job, or run it again.",
            )


def _iter_files(path: Path) -> Iterator[Path]:
    """Yield `path` if it is a file, or else the files below it outside hidden directories."""

    def raise_error(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot read it: {error.strerror}.", "Check the path.")

    if not path.is_dir():
        yield path
        return
    visited = set()
    for directory, subdirectories, names in path.walk(on_error=raise_error, follow_symlinks=True):
        if (real_path := directory.resolve()) in visited:
            raise InputError(
                f"{directory}: a link includes this directory twice.", "Remove the link."
            )
        visited.add(real_path)
        subdirectories[:] = [name for name in subdirectories if not _is_hidden(name)]
        yield from (directory / name for name in names)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _get_extension(name: str) -> str:
    """Return the extension that names a format. One with digits, as in "data.001", names none."""
    suffix = get_suffix(name)
    return suffix if suffix[1:].isalpha() else ""


def _make_sort_key(name: str) -> tuple[list[str | int], str]:
    """Return a key that sorts part-9 before part-10."""
    tokens = re.split(r"([0-9]+)", name)
    return [int(token) if index % 2 else token for index, token in enumerate(tokens)], name


def _stat_partition(name: str, path: str) -> PartitionFile:
    try:
        status = os.stat(path)
    except OSError as error:
        raise InputError(
            f"{path}: cannot read it: {error.strerror}.",
            "Every partition must exist throughout the run, at this path on every worker.",
        ) from None
    return PartitionFile(name, path, status.st_size, status.st_mtime_ns)
