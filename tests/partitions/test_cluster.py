"""A real scheduler and real workers, all on the loopback interface."""

import logging
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

import arhide
from arhide.model.stopwatch import Stopwatch
from arhide.partitions.cluster import ClusterWorkers
from tests.commands import spawn_cli
from tests.partitions.directories import (
    CRITERIA,
    JOB,
    SANITIZE,
    THRESHOLDS,
    assert_rejected,
    draw_baskets,
    find_exposed_rules,
    read_baskets,
    read_files,
    write_directory,
)

SEARCH = f"{SANITIZE} --effort quick"
OPTIONS = CRITERIA | {"effort": "quick"}
RESTART_TIMEOUT = 60


@pytest.fixture(scope="module", autouse=True)
def configure_dask(tmp_path_factory):
    """Start workers from a fork server that has imported Dask, which is quicker than spawning."""
    method = "forkserver" if os.name == "posix" else "spawn"
    config = {
        "temporary-directory": str(tmp_path_factory.mktemp("dask")),
        "distributed.worker.multiprocessing-method": method,
    }
    with dask.config.set(config):
        yield


def start_cluster(worker_count, **options):
    return LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False, "allowed_failures": 9},
        silence_logs=logging.CRITICAL,
        **options,
    )


@pytest.fixture(scope="module")
def client(configure_dask):
    cluster = start_cluster(2)
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def expected_files():
    """Write the data, and return the files of the release that this process makes."""
    write_directory("data", draw_baskets(), bounds=(0, 0, 1, 200, 400))
    arhide.sanitize("data", "sensitive.txt", **OPTIONS).write("expected")
    assert not find_exposed_rules(read_baskets("expected"))
    return read_files("expected")


@pytest.fixture
def environment():
    """Return the environment variables of a process whose temporary directory is tmp/."""
    Path("tmp").mkdir()
    return os.environ | {"TMPDIR": os.path.abspath("tmp")}


def test_local_cluster_gives_the_same_bytes_and_leaves_no_file(expected_files, environment):
    result = spawn_cli(f"{SEARCH} --cluster local --quiet", env=environment)
    assert (result.returncode, result.stderr) == (0, b"")
    assert read_files("release") == expected_files and not os.listdir("tmp")


# Runs the command line with workers that spill every value, and blocks once the release is staged.
BLOCKING_MAIN = """
import time
from arhide.cli.main import main
from arhide.partitions import cluster, dataset

def stage_and_block(*arguments, stage_directory=dataset.stage_directory):
    stage_directory(*arguments)
    print("staged", flush=True)
    time.sleep(120)

cluster._LOCAL_CONFIG["distributed.worker.memory.target"] = 1 / cluster.MEMORY_LIMIT
cluster.CPU_COUNT, dataset.stage_directory = 1, stage_and_block
main()
"""


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
@pytest.mark.parametrize("send_signal", ["kill", "killpg"])
def test_sigterm_removes_spilled_data_and_the_staged_release(environment, send_signal):
    write_directory("data", draw_baskets())
    arguments = f"{SANITIZE} --method brda --cluster local --quiet".split()
    with subprocess.Popen(
        [sys.executable, "-c", BLOCKING_MAIN, *arguments],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        assert process.stdout.readline() == b"staged\n", process.stderr.read()
        spilled = [path.read_bytes() for path in Path("tmp").rglob("storage/*")]
        staged = list(Path().glob(".arhide*/*/part*"))
        getattr(os, send_signal)(process.pid, signal.SIGTERM)
        _, stderr = process.communicate(timeout=120)
    assert staged and any(b"crisps" in content for content in spilled)
    assert process.returncode == 128 + signal.SIGTERM and b"Traceback" not in stderr
    assert not os.listdir("tmp") and sorted(os.listdir()) == ["data", "sensitive.txt", "tmp"]


def test_remote_scheduler_gives_the_same_shuffled_parquet_files(client, run_cli):
    write_directory("data", draw_baskets(), "long.parquet")
    command = f"sanitize data {JOB} --method brda --order shuffled"
    assert run_cli(f"{command} -o release --cluster {client.scheduler.address}").exit_code == 0
    assert run_cli(f"{command} -o expected").exit_code == 0
    assert read_files("release") == read_files("expected")


def test_errors_in_partitions_reach_the_coordinator(client, run_cli, write_file):
    write_directory("data", draw_baskets())
    dataset = arhide.read("data", cluster=client)
    write_file("data/month=0/part-1.dat", b"tea\0")
    with pytest.raises(arhide.InputError, match=r"part-1.dat: this partition changed"):
        arhide.sanitize(dataset, "sensitive.txt", method="brda", **CRITERIA)
    assert_rejected(run_cli(f"{SEARCH} --cluster {client.scheduler.address}"), "part-1.dat")


def test_worker_that_cannot_write_leaves_no_release(client):
    resource = pytest.importorskip("resource")
    write_directory("data", draw_baskets())
    result = arhide.sanitize("data", "sensitive.txt", cluster=client, method="brda", **CRITERIA)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    client.run(resource.setrlimit, resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(arhide.InputError, match=r"release/month=0/part-\d.dat: cannot write"):
            result.write("release")
    finally:
        client.run(resource.setrlimit, resource.RLIMIT_FSIZE, limits)
    assert sorted(os.listdir()) == ["data", "sensitive.txt"]


def test_killing_a_worker_in_every_phase_does_not_change_the_release(
    client, expected_files, monkeypatch
):
    entered, pending, interrupted = set(), [], []

    def enter_phase(phase):
        if phase not in entered:
            entered.add(phase)
            pending.append(phase)

    def kill_and_wait(self, future, wait_for_result=ClusterWorkers._wait_for_result):
        """Kill the worker that stores the most values, while a pass is running."""
        if pending and "arhide" in str(future.key):
            client.wait_for_workers(2, RESTART_TIMEOUT)
            keys = client.has_what()
            worker = max(keys, key=lambda address: len(keys[address]))
            os.kill(client.run(os.getpid, workers=[worker])[worker], signal.SIGKILL)
            interrupted.append(pending.pop())
        return wait_for_result(self, future)

    monkeypatch.setattr(ClusterWorkers, "_wait_for_result", kill_and_wait)
    stopwatch = Stopwatch(enter_phase)
    result = arhide.sanitize(
        "data", "sensitive.txt", cluster=client, stopwatch=stopwatch, **OPTIONS
    )
    enter_phase("write")
    result.write("release")

    assert interrupted == ["read", "mine", "hide", "check", "evaluate", "write"]
    assert read_files("release") == expected_files
    assert sorted(os.listdir()) == ["data", "expected", "release", "sensitive.txt"]


def test_task_that_kills_every_worker_is_reported():
    # A separate cluster, because Dask does not replace a worker that dies while it starts.
    with start_cluster(1) as cluster:
        cluster.scheduler.allowed_failures = 0
        with pytest.raises(arhide.InputError, match="died on the same partition"):
            list(ClusterWorkers(cluster.scheduler_address).map(os._exit, [1]))


def test_unreachable_scheduler_is_reported(run_cli):
    write_directory("data", draw_baskets())
    with (
        socket.socket() as reserved,
        dask.config.set({"distributed.comm.timeouts.connect": "0.1s"}),
    ):
        reserved.bind(("127.0.0.1", 0))
        result = run_cli(f"{SEARCH} --cluster tcp://127.0.0.1:{reserved.getsockname()[1]}")
    assert_rejected(result, "cannot reach a scheduler")


def test_scheduler_without_workers_and_lost_scheduler_are_reported(run_cli):
    write_directory("data", draw_baskets())
    cluster = start_cluster(0, processes=False)
    with dask.config.set({"distributed.comm.timeouts.connect": "1s"}), cluster:
        result = run_cli(f"mine data {THRESHOLDS} --cluster {cluster.scheduler_address}")
        assert_rejected(result, "no worker")
        cluster.scale(1)
        dataset = arhide.read("data", cluster=cluster.scheduler_address)
    with pytest.raises(arhide.InputError, match="connection to the scheduler was lost"):
        arhide.sanitize(dataset, "sensitive.txt", **OPTIONS)
