"""Running a function on each partition, and storing values where they were computed.

Functions and values are always pickled, so this process and a cluster run the same code.
"""

import os
import pickle
import tempfile
import threading
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from arhide.errors import InputError


@dataclass(frozen=True)
class Handle:
    """A reference to a value that workers store. The value is freed with its last handle."""

    resolve: Callable[[], Any]  # returns the pickled value, or a Dask future of it


class Workers(ABC):
    """An executor of functions on partitions.

    Like the built-in `map`, both methods take one sequence for each parameter of the function. An
    argument that is a `Handle`, or a nested list of handles, is replaced by the stored values. A
    cluster repeats the tasks of a lost worker, so the function must be deterministic.
    """

    @abstractmethod
    def can_resolve_handles_of(self, other: Workers) -> bool:
        """Return whether the handles of `other` can be arguments here."""

    @abstractmethod
    def map[Result](
        self, function: Callable[..., Result], *arguments: Sequence[Any]
    ) -> Iterator[Result]:
        """Yield the results in order."""

    @abstractmethod
    def map_and_store(
        self,
        function: Callable[..., tuple[Any, ...]],
        *arguments: Sequence[Any],
        stored_count: int = 1,
    ) -> Iterator[tuple[Any, ...]]:
        """Yield the result tuples in order, with handles for the first `stored_count` elements."""


def serialize(value: object) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def pack_argument(argument: object) -> Any:
    """Return `argument` as `call_serialized` takes it."""
    if isinstance(argument, list):
        return list(map(pack_argument, argument))
    return argument.resolve() if isinstance(argument, Handle) else serialize(argument)


def call_serialized(function: bytes, *arguments: Any) -> Any:
    """Call a pickled function on pickled arguments, or on nested lists of them."""
    try:
        return pickle.loads(function)(*map(_unpack_argument, arguments))
    except OSError as error:  # errors in reading partitions or writing releases are InputErrors
        raise _make_storage_error(error) from None


def _unpack_argument(argument: Any) -> Any:
    if isinstance(argument, list):
        return list(map(_unpack_argument, argument))
    return pickle.loads(argument)


def _make_storage_error(error: OSError) -> InputError:
    return InputError(
        f"{tempfile.gettempdir()}: cannot store the partitions there: {error.strerror}.",
        "Free some space, or set TMPDIR to another directory.",
    )


class InProcessWorkers(Workers):
    """Processes one partition at a time, and stores values in unlinked temporary files."""

    def can_resolve_handles_of(self, other: Workers) -> bool:
        return isinstance(other, InProcessWorkers)

    def map[Result](
        self, function: Callable[..., Result], *arguments: Sequence[Any]
    ) -> Iterator[Result]:
        serialized = serialize(function)
        for values in zip(*arguments, strict=True):
            yield call_serialized(serialized, *map(pack_argument, values))

    def map_and_store(
        self,
        function: Callable[..., tuple[Any, ...]],
        *arguments: Sequence[Any],
        stored_count: int = 1,
    ) -> Iterator[tuple[Any, ...]]:
        # One file for each element of the tuples, so that each kind of value is freed separately.
        files = [_SpillFile() for _ in range(stored_count)]
        for result in self.map(function, *arguments):
            handles = list(map(_SpillFile.store_value, files, result))
            result = (*handles, *result[stored_count:])  # frees the values before the next task
            yield result


class _SpillFile:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - closed by the finalizer
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.raw.close)  # does not flush again to a full disk

    def store_value(self, value: object) -> Handle:
        content = serialize(value)
        try:
            with self._lock:
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(content)
                self._file.flush()
        except OSError as error:
            raise _make_storage_error(error) from None
        return Handle(partial(self._read_range, offset, len(content)))

    def _read_range(self, offset: int, byte_count: int) -> bytes:
        with self._lock:
            self._file.seek(offset)
            return self._file.read(byte_count)
