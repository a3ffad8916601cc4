"""Workers on a Dask cluster. Dask schedules the tasks, and repeats those of a lost worker."""

# mypy: disable-error-code="no-untyped-call"

import atexit
import ctypes
import logging
import os
import pickle
import platform
import signal
import tempfile
import threading
import time
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from copy import deepcopy
from functools import partial
from importlib import metadata
from operator import getitem
from typing import Any

import dask
from dask.system import CPU_COUNT
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker, LocalCluster
from distributed.system import MEMORY_LIMIT
from distributed.utils import silence_logging_cmgr

from arhide.errors import InputError, Option
from arhide.model.arrays import may_use_threads
from arhide.partitions.workers import Handle, Workers, call_serialized, pack_argument, serialize

_LOOPBACK = "127.0.0.1"
_MAX_RESIDENT_BYTES = 300e6  # of the values that a local worker stores; it spills the rest
_TASKS_PER_MESSAGE = 10  # a task can include a partition's edits, and is copied several times
_POLL_SECONDS = 1  # between checks that the scheduler still has a worker
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
_DEFAULT_MMAP_BYTES, _MAX_MMAP_BYTES = 128 << 10, 32 << 20  # glibc's values of that threshold
_LOCAL_CONFIG = {
    "distributed.worker.memory.target": _MAX_RESIDENT_BYTES / MEMORY_LIMIT,
    # A task may need more memory than that, and must not be stopped.
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
    "distributed.worker.memory.terminate": False,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # TLS does not cover the status pages, so they are disabled.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


class ClusterWorkers(Workers):
    """The workers of `cluster`, which is "local", a scheduler's address or a Client.

    A cluster or a connection that this object opens is closed when the object is garbage
    collected, or when the interpreter exits.
    """

    def __init__(self, cluster: object) -> None:
        resources = ExitStack()
        # Registered last, so that it runs before Dask's exit handlers stop the event loop.
        atexit.register(weakref.finalize(self, _close_resources, resources))
        if isinstance(cluster, Client):
            self._client, self._option = cluster, Option("cluster")
        elif isinstance(cluster, str):
            self._option = Option("cluster", cluster)
            # Dask logs the faults that it recovers from, and those that become InputErrors here.
            resources.enter_context(silence_logging_cmgr(logging.CRITICAL))
            scheduler = _start_local_cluster(resources) if cluster == "local" else cluster
            self._client = self._connect_client(scheduler)
            resources.callback(_close_client, self._client)
        else:
            raise InputError(
                t'{Option("cluster")} must be "local", an address or a distributed.Client; '
                t"got {type(cluster).__name__}."
            )
        with self._convert_errors():
            self._check_versions()
            if cluster == "local":
                self._client.run(_ignore_sigint)

    def can_resolve_handles_of(self, other: Workers) -> bool:
        return isinstance(other, ClusterWorkers) and other._client is self._client

    def map[Result](
        self, function: Callable[..., Result], *arguments: Sequence[Any]
    ) -> Iterator[Result]:
        with self._convert_errors():
            pending = deque(self._submit_tasks(function, arguments, stored_count=0))
            while pending:
                yield pickle.loads(self._wait_for_result(pending.popleft()))

    def map_and_store(
        self,
        function: Callable[..., tuple[Any, ...]],
        *arguments: Sequence[Any],
        stored_count: int = 1,
    ) -> Iterator[tuple[Any, ...]]:
        with self._convert_errors():
            tasks = self._submit_tasks(function, arguments, stored_count)
            count = len(tasks)
            *stored, remainders = [
                # The priority makes a worker split one result before it computes the next.
                self._client.map(
                    getitem, tasks, [index] * count, key=_make_keys(kind, count), priority=1
                )
                for index, kind in enumerate(["stored"] * stored_count + ["result"])
            ]
            pending = deque(remainders)
            del tasks, remainders  # otherwise the workers would store every value twice
            for futures in zip(*stored, strict=True):
                remainder = pickle.loads(self._wait_for_result(pending.popleft()))
                yield *map(_make_handle, futures), *remainder

    def _submit_tasks(
        self, function: object, arguments: Sequence[Sequence[Any]], stored_count: int
    ) -> list[Future[Any]]:
        # As a separate task, the function is transferred once, and survives the loss of a worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # such as a sample of rows
            serialized = self._client.submit(bytes, serialize(function), pure=False)
        packed = [list(map(pack_argument, values)) for values in arguments]
        keys = _make_keys("task" if stored_count else "result", len(packed[0]))
        return self._client.map(
            partial(_run_task, stored_count),
            [serialized] * len(keys),
            *packed,
            key=keys,
            batch_size=_TASKS_PER_MESSAGE,
        )

    def _wait_for_result(self, future: Future[Any]) -> Any:
        """Wait without a time limit, unless the scheduler has no worker for Dask's timeout."""
        timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            try:
                return future.result(_POLL_SECONDS)
            except TimeoutError:
                if future.done():
                    return future.result()
            if self._client.nthreads():
                deadline = time.monotonic() + timeout
        raise InputError(
            t"{self._option}: the scheduler has had no worker for {timeout:g} s.",
            t"Start one with `dask worker`.",
        )

    def _check_versions(self) -> None:
        self._wait_for_result(self._client.submit(os.getpid, pure=False))  # waits for a worker
        expected = metadata.version("arhide")
        versions = self._client.run(metadata.version, "arhide", on_error="return")
        for worker, version in versions.items():
            if isinstance(version, str | ImportError) and version != expected:
                installed = f"arhide {version}" if isinstance(version, str) else "no arhide"
                raise InputError(
                    t"{self._option}: {worker} has {installed}.",
                    t"Install arhide {expected} there.",
                )

    def _connect_client(self, scheduler: str | LocalCluster) -> Client:
        try:
            return Client(scheduler, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                t"{self._option}: cannot reach a scheduler there ({cause}).",
                t"Use {Option('cluster', 'local')}, or the address that `dask scheduler` prints.",
            ) from None

    @contextmanager
    def _convert_errors(self) -> Iterator[None]:
        """Raise the failures of the cluster as InputError. Those of a task pass unchanged."""
        try:
            yield
        except KilledWorker as error:
            raise InputError(
                t"{self._option}: {error.allowed_failures + 1} workers died on the same partition.",
                t"Give them more memory, or split the data into smaller partitions.",
            ) from None
        except Exception as error:
            if not isinstance(error, OSError | CancelledError) and self._client.status == "running":
                raise
            raise InputError(
                t"{self._option}: the connection to the scheduler was lost.", t"Run again."
            ) from None


def _close_resources(resources: ExitStack) -> None:
    """Close in a new thread unless this is the main one: Dask's thread cannot wait for itself."""
    if threading.current_thread() is threading.main_thread():
        resources.close()
    else:
        threading.Thread(target=resources.close).start()


def _close_client(client: Client) -> None:
    with suppress(OSError):  # the scheduler may be gone
        client.close()


def _ignore_sigint() -> None:
    """Leave Ctrl-C to the coordinator. Otherwise every local worker would print a traceback."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _make_handle(future: Future[bytes]) -> Handle:
    return Handle(lambda: future)


def _make_keys(kind: str, task_count: int) -> list[Any]:
    """Return unique task keys, which Dask's dashboard groups by `kind`."""
    name = f"arhide-{kind}-{uuid.uuid4().hex}"
    return [(name, index) for index in range(task_count)]


def _run_task(stored_count: int, function: bytes, *arguments: Any) -> bytes | list[bytes]:
    """Return the pickled result, or its first `stored_count` elements and the rest separately."""
    with may_use_threads.set(False), _reuse_freed_memory():
        result = call_serialized(function, *arguments)
    if not stored_count:
        return serialize(result)
    return [*map(serialize, result[:stored_count]), serialize(result[stored_count:])]


@contextmanager
def _reuse_freed_memory() -> Iterator[None]:
    """Suspend Dask's low malloc trim threshold, which makes mining three times as slow."""
    trim_threshold = os.environ.get("MALLOC_TRIM_THRESHOLD_", "")
    is_user_configured = "MALLOC_MMAP_THRESHOLD_" in os.environ
    if not trim_threshold.isdigit() or is_user_configured or platform.libc_ver()[0] != "glibc":
        yield
        return
    mallopt = ctypes.CDLL(None).mallopt
    mallopt(_M_MMAP_THRESHOLD, _MAX_MMAP_BYTES)
    mallopt(_M_TRIM_THRESHOLD, 4 * _MAX_MMAP_BYTES)
    try:
        yield
    finally:
        mallopt(_M_MMAP_THRESHOLD, _DEFAULT_MMAP_BYTES)
        mallopt(_M_TRIM_THRESHOLD, int(trim_threshold))


def _start_local_cluster(resources: ExitStack) -> LocalCluster:
    """Start one worker for each core. Temporary TLS keys exclude the machine's other users."""
    directory = tempfile.TemporaryDirectory(prefix="arhide-", ignore_cleanup_errors=True)
    with dask.config.set(
        _LOCAL_CONFIG | {"temporary-directory": resources.enter_context(directory)}
    ):
        cluster = LocalCluster(
            n_workers=CPU_COUNT,
            threads_per_worker=1,
            host=_LOOPBACK,
            dashboard_address=f"{_LOOPBACK}:0",
            worker_dashboard_address=f"{_LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            security=True,
            memory_limit=MEMORY_LIMIT,  # Dask rejects a task whose arguments exceed it
            config=deepcopy(dask.config.config),  # for a worker that is restarted
            silence_logs=logging.CRITICAL,
            env={"POLARS_MAX_THREADS": "1"},
        )
    return resources.enter_context(cluster)
