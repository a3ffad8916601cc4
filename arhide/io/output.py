"""Atomic output: all the files of one command are replaced completely, or none is."""

import errno
import glob
import os
import select
import shutil
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Self

from arhide.errors import InputError
from arhide.io.file_formats import compress_chunks, get_suffix
from arhide.io.source import PathLike

_MAX_SYMLINK_DEPTH = 40  # Linux's limit
_UNSUPPORTED_COMPRESSION = (".7z", ".bz2", ".lz4", ".tar", ".tgz", ".xz", ".zip")
_ACL_ATTRIBUTE = "system.posix_acl_access"
# Hadoop's name for uncommitted output. Readers treat a directory that has it as incomplete.
_UNCOMMITTED_DIRECTORY = "_temporary"


class OutputBatch:
    """A context manager that stages several outputs, and publishes them together on exit.

    Nothing is published if the block raises. Streams, such as standard output, cannot be rolled
    back, so they are written after every file has been staged and before any file is renamed.
    If a rename fails, the earlier renames are undone.
    """

    def __init__(self, display_name: str = "") -> None:
        self._display_name = display_name  # replaces the path in errors about a file
        self._cleanup = ExitStack()
        self._streams: list[tuple[PathLike, Iterable[bytes]]] = []
        self._publishers: list[tuple[PathLike, Callable[[ExitStack], None]]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            if error_type is None:
                self._publish()

    def add_file(self, path: PathLike, chunks: Iterable[bytes], *, private: bool = False) -> None:
        """Stage one file.

        Parameters
        ----------
        path
            The destination, or ``"-"`` for standard output. The suffix ``.gz`` or ``.zst``, in
            any letter case, selects compression.
        chunks
            The uncompressed content.
        private
            Whether only the owner may read the file. Windows ignores this.
        """
        _check_compression(path)
        chunks = compress_chunks(chunks, path)
        if _is_stream(path):
            self._streams.append((path, chunks))
            return
        with _convert_os_errors(path, self._display_name):
            self._publishers.append((path, self._stage_file(path, chunks, private)))

    def add_directory(self, path: PathLike) -> Path:
        """Return an empty staging directory, whose content is published as `path`.

        Parameters
        ----------
        path
            A new or empty directory. An existing one is filled and not replaced, so it keeps its
            owner and permissions, and can be the working directory.
        """
        check_output_directory(path)
        target = Path(os.path.realpath(path))
        exists = target.exists()
        staging = target / _UNCOMMITTED_DIRECTORY if exists else _make_sibling_name(target)
        with _convert_os_errors(path):
            staging.mkdir()
        self._cleanup.callback(_discard_directory, staging)
        self._publishers.append((path, partial(_publish_directory, staging, target)))
        return staging

    def _stage_file(
        self, path: PathLike, chunks: Iterable[bytes], private: bool
    ) -> Callable[[ExitStack], None]:
        """Write `chunks` to disk beside `path`, and return the function that publishes them."""
        target = Path(os.path.realpath(path))
        staging, backup = _make_sibling_name(target), _make_sibling_name(target)
        for temporary_path in (staging, backup):
            self._cleanup.callback(_discard_file, temporary_path)
        exists = target.exists()
        mode = 0o600 if private or exists else 0o666
        anonymous = _open_anonymous_file(target.parent, mode)
        opener = partial(os.open, mode=mode)
        file = open(anonymous or staging, "xb", buffering=0, opener=opener)  # noqa: SIM115
        self._cleanup.enter_context(file)
        if exists and os.name == "posix":
            _copy_permissions(target, file.fileno(), private)
        _write_chunks(file, chunks)
        os.fsync(file.fileno())  # otherwise a crash could leave `path` empty

        def publish_file(rollback: ExitStack) -> None:
            if anonymous:
                # Any src_dir_fd makes Python call linkat, which can follow the link in /proc.
                os.link(f"/proc/self/fd/{anonymous}", staging, src_dir_fd=anonymous)
            file.close()
            if not target.exists():
                rollback.callback(_discard_file, target)
            elif len(self._publishers) > 1:
                with suppress(OSError):  # some file systems have no hard links
                    os.link(target, backup)
                    rollback.callback(os.replace, backup, target)
            os.replace(staging, target)

        return publish_file

    def _publish(self) -> None:
        for path, chunks in self._streams:
            with _convert_os_errors(path):
                _write_stream(path, chunks)
        with ExitStack() as rollback:
            for path, publish in self._publishers:
                with _convert_os_errors(path, self._display_name):
                    publish(rollback)
            rollback.pop_all()


def write_output(
    path: PathLike, chunks: Iterable[bytes], *, private: bool = False, display_name: str = ""
) -> None:
    """Write one file atomically.

    Parameters
    ----------
    path, chunks, private
        As in `OutputBatch.add_file`.
    display_name
        The name that errors give the file, if `path` is inside a staging directory.
    """
    with OutputBatch(display_name) as batch:
        batch.add_file(path, chunks, private=private)


def check_outputs(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None]) -> None:
    """Reject output files that cannot be created, or that would replace another file in use.

    Parameters
    ----------
    outputs
        The files to write. None is skipped, and ``"-"`` is standard output.
    inputs
        The files, directories and globs to read. None is skipped, and ``"-"`` is standard input.
    """
    input_paths = [path for path in inputs if path is not None]
    output_paths = [path for path in outputs if path is not None]
    for paths, direction in ((input_paths, "input"), (output_paths, "output")):
        if paths.count("-") > 1:
            raise InputError(f"only one argument can be standard {direction} (-). Name a file.")
    input_files = (file for path in input_paths for file in _expand_input(path))
    uses = {_identify_file(path, sys.stdin): "an input" for path in input_files}
    for path in output_paths:
        identity = _identify_file(path, sys.stdout)
        if identity and (use := uses.get(identity)):
            raise InputError(f"{_format_path(path)}: this file is also {use}. Choose another name.")
        uses[identity] = "another output"
        _check_compression(path)
        if os.path.isdir(path) and path != "-":
            raise InputError(f"{path}: this is a directory. Name a file in it.")
        if not _is_stream(path):
            _check_parent(path)


def check_output_directory(path: PathLike) -> None:
    """Reject `path` unless it is an empty directory, or a new name in an existing directory."""
    _check_parent(path)
    with _convert_os_errors(path):
        if os.path.exists(path) and (not os.path.isdir(path) or os.listdir(path)):
            raise InputError(f"{path}: it already exists. Name a new or empty directory.")


def _check_parent(path: PathLike) -> None:
    if not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise InputError(f"{path}: its parent directory does not exist. Create it first.")


def _check_compression(path: PathLike) -> None:
    if (suffix := get_suffix(path)) in _UNSUPPORTED_COMPRESSION:
        raise InputError(
            f"{path}: arhide does not write {suffix} files. For compression, end the "
            "name in .gz or .zst."
        )


def _expand_input(path: PathLike) -> list[PathLike]:
    """Return `path` and, for a directory or a glob, the data files that it can match."""
    if path == "-":
        return [path]
    expand = partial(glob.glob, recursive=True)
    roots = [os.fspath(path)] if os.path.lexists(path) else expand(os.fspath(path))
    nested = (file for root in roots for file in expand(f"{glob.escape(root)}/**"))
    return [path, *roots, *(file for file in nested if not Path(file).name.startswith("_"))]


def _identify_file(path: PathLike, standard_stream: IO[str]) -> object:
    """Return a key that all names of one file or pipe share, or None for a terminal or socket."""
    try:
        status = os.fstat(standard_stream.fileno()) if path == "-" else os.stat(path)
    except OSError, AttributeError:  # a notebook's streams need not be files
        return None if path == "-" else os.path.realpath(path)
    is_duplex = stat.S_ISCHR(status.st_mode) or stat.S_ISSOCK(status.st_mode)
    return None if is_duplex else (status.st_dev, status.st_ino)


def _format_path(path: PathLike) -> str:
    return "standard output" if path == "-" else os.fspath(path)


@contextmanager
def _convert_os_errors(path: PathLike, display_name: str = "") -> Iterator[None]:
    """Raise an OSError as an InputError that names `path`. The CLI handles a broken pipe."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        outcome = "The output is incomplete." if _is_stream(path) else "No file was replaced."
        name = display_name or _format_path(path)
        raise InputError(f"{name}: cannot write it: {error.strerror}. {outcome}") from None


def _write_chunks(file: IO[bytes], chunks: Iterable[bytes]) -> None:
    """Write every byte to an unbuffered `file`, whose `write` may accept only some of them."""
    for chunk in chunks:
        remaining = memoryview(chunk)
        while remaining:
            if written_count := file.write(remaining):
                remaining = remaining[written_count:]
            else:  # a non-blocking pipe is full
                select.select([], [file], [])


def _is_stream(path: PathLike) -> bool:
    """Return whether `path` is a device, pipe or open descriptor, which cannot be replaced."""
    is_special = os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)
    return path == "-" or is_special or _find_descriptor(path) is not None


def _find_descriptor(path: PathLike) -> int | None:
    """Return the file descriptor to which a name such as /dev/stdout refers."""
    for _ in range(_MAX_SYMLINK_DEPTH):
        directory, name = os.path.split(path)
        if name.isdecimal() and os.path.realpath(directory) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(directory, os.readlink(path))
    return None


def _write_stream(path: PathLike, chunks: Iterable[bytes]) -> None:
    if path == "-":
        if sys.stdout is None:
            raise OSError(errno.EBADF, "it is closed")
        sys.stdout.flush()
        # Bypass the buffer, or Python would retry a failed write when it exits.
        _write_chunks(getattr(sys.stdout.buffer, "raw", sys.stdout.buffer), chunks)
        sys.stdout.flush()
        return
    descriptor = _find_descriptor(path)  # reopening it by name would truncate a redirected file
    destination = path if descriptor is None else descriptor
    with open(destination, "wb", buffering=0, closefd=descriptor is None) as file:
        _write_chunks(file, chunks)


def _make_sibling_name(path: Path) -> Path:
    return path.with_name(f".arhide-{os.urandom(8).hex()}")


def _open_anonymous_file(directory: Path, mode: int) -> int | None:
    """Open a file that even SIGKILL cannot leave behind, or return None if that is unsupported."""
    if hasattr(os, "O_TMPFILE") and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _copy_permissions(source: Path, descriptor: int, private: bool) -> None:
    """Copy the owner, group, mode and ACL of `source` to a new file, without widening access."""
    status, acl = source.stat(), _read_acl(source)
    mode = status.st_mode & (0o600 if private else 0o666)
    try:
        os.fchown(descriptor, -1, status.st_gid)
    except OSError:
        # Users move between "group" and "other", so both get only what both had.
        common_bits = 0 if acl else mode >> 3 & mode & 0o006
        mode, acl = mode & 0o600 | common_bits << 3 | common_bits, None
    if acl and not private:
        os.setxattr(descriptor, _ACL_ATTRIBUTE, acl)
    elif _read_acl(descriptor):  # inherited from the directory's default ACL
        os.removexattr(descriptor, _ACL_ATTRIBUTE)
    with suppress(OSError):  # some file systems have no modes, and only root can change an owner
        os.fchmod(descriptor, mode)
        if not private:
            os.fchown(descriptor, status.st_uid, -1)


def _read_acl(file: Path | int) -> bytes | None:
    """Return a file's POSIX ACL, or None if it has none. Only Linux has `os.getxattr`."""
    with suppress(OSError, AttributeError):
        return os.getxattr(file, _ACL_ATTRIBUTE)
    return None


def _publish_directory(staging: Path, target: Path, rollback: ExitStack) -> None:
    for directory, _, _ in staging.walk():
        _sync_directory(directory)
    if staging.parent == target:
        moves = [(entry, target / entry.name) for entry in staging.iterdir()]
    else:
        moves = [(staging, target)]
    for source, destination in moves:
        if destination.exists():  # another process created it during the run
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
        source.rename(destination)
        rollback.callback(destination.rename, source)


def _sync_directory(directory: Path) -> None:
    """Flush a directory's entries to disk, so that a crash cannot lose some of its files."""
    if os.name == "posix":
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _discard_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _discard_directory(path: Path) -> None:
    with suppress(OSError):
        # The new name puts it out of reach of workers that are still writing to it.
        shutil.rmtree(path.rename(_make_sibling_name(path)))
