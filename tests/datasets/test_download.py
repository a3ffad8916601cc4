import hashlib
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

import datasets
from arhide.errors import InputError
from datasets.__main__ import fetch_datasets
from datasets.download import fetch_dataset
from datasets.manifest import MANIFEST, Dataset

BASKETS = b"1 2 3\n2 3\n4\n"
SHA256 = hashlib.sha256(BASKETS).hexdigest()


class Publisher(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        if not self.headers["User-Agent"].startswith("arhide"):
            self.send_error(403)
            return
        if self.path == "/gone":
            self.send_error(404)
            return
        body = b"<html>Sign in</html>" if self.path == "/other" else BASKETS
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:-1] if self.path == "/cut" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    """A publisher on loopback, seen from a machine that has no data yet."""
    monkeypatch.delenv("ARHIDE_DATASETS", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(datasets, "DOWNLOADS", tmp_path / "downloads")
    with HTTPServer(("127.0.0.1", 0), Publisher) as server:
        server.requested_paths = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def make_manifest_entry(server, path, **check):
    url = f"http://127.0.0.1:{server.server_port}/{path}"
    return Dataset(f"{path}.dat", url, "The grocer", "CC0", **(check or {"sha256": SHA256}))


def test_a_file_is_downloaded_once_and_then_located(server):
    with pytest.raises(FileNotFoundError, match="make datasets"):
        datasets.locate("shop.dat")
    dataset = make_manifest_entry(server, "shop")
    assert fetch_dataset(dataset) == fetch_dataset(dataset) == datasets.locate("shop.dat")
    assert datasets.locate("shop.dat").read_bytes() == BASKETS
    assert server.requested_paths == ["/shop"]


@pytest.mark.parametrize(
    ("path", "cause"), [("gone", "404"), ("cut", "cannot download"), ("other", "sha256")]
)
def test_a_failed_download_leaves_nothing(server, tmp_path, path, cause):
    with pytest.raises(InputError, match=cause):
        fetch_dataset(make_manifest_entry(server, path))
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_copy_with_other_line_ends_has_a_checksum_of_its_own(server):
    crlf = hashlib.sha256(BASKETS.replace(b"\n", b"\r\n")).hexdigest()
    assert (
        fetch_dataset(
            make_manifest_entry(server, "shop", sha256=crlf, lf_sha256=SHA256)
        ).read_bytes()
        == BASKETS
    )


def test_user_directory_is_verified_and_not_modified(server, tmp_path, monkeypatch):
    user_directory = tmp_path / "own"
    user_directory.mkdir()
    (user_directory / "good.dat").write_bytes(BASKETS)
    (user_directory / "bad.dat").write_bytes(b"1 2\n")
    monkeypatch.setenv("ARHIDE_DATASETS", str(user_directory))
    assert fetch_dataset(make_manifest_entry(server, "good")) == user_directory / "good.dat"
    with pytest.raises(InputError, match=r"bad\.dat: its sha256"):
        fetch_dataset(make_manifest_entry(server, "bad"))
    assert fetch_dataset(make_manifest_entry(server, "absent")).parent == datasets.DOWNLOADS
    assert server.requested_paths == ["/absent"]
    assert {path.name: path.read_bytes() for path in user_directory.iterdir()} == {
        "good.dat": BASKETS,
        "bad.dat": b"1 2\n",
    }


def test_one_failure_does_not_stop_the_rest(server, capsys):
    assert (
        fetch_datasets([make_manifest_entry(server, "gone"), make_manifest_entry(server, "shop")])
        == 2
    )
    printed = capsys.readouterr()
    assert "/gone: cannot download" in printed.err
    assert "shop.dat: verified" in printed.out
    assert "The grocer" in printed.out
    assert fetch_datasets([make_manifest_entry(server, "shop")]) == 0


@pytest.mark.parametrize("dataset", MANIFEST, ids=lambda dataset: dataset.name)
def test_the_manifest_describes_the_public_data(dataset, public_data):
    path = public_data(dataset.name)  # skips first, so nothing is downloaded
    assert fetch_dataset(dataset) == path


def test_closed_pipe_prints_no_error(public_data):
    directory = public_data("chess.dat").parent  # skips first, so nothing is downloaded
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        process = subprocess.run(
            [sys.executable, "-u", "-m", "datasets", "chess.dat"],
            cwd=Path(datasets.__file__).parents[1],
            env=os.environ | {"ARHIDE_DATASETS": str(directory)},
            stdout=closed,
            stderr=subprocess.PIPE,
            check=False,
        )
    assert process.stderr == b""
