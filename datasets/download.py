"""Fetch a data set, and check that it is the one in the manifest."""

import hashlib
from http.client import HTTPException
from pathlib import Path
from urllib.request import Request, urlopen

import datasets
from arhide.errors import InputError
from arhide.io.output import write_output
from datasets.manifest import Dataset

_TIMEOUT_SECONDS = 30
_HEADERS = {"User-Agent": "arhide-datasets"}  # one publisher rejects some tools' default


def fetch_dataset(dataset: Dataset) -> Path:
    """Return a verified copy of a data set, downloaded if this machine has none."""
    try:
        path = datasets.locate(dataset.name)
    except FileNotFoundError:
        return _download(dataset)
    if mismatch := _describe_mismatch(dataset, path.read_bytes()):
        raise InputError(f"{path}: {mismatch}. Move it away and run `make datasets` again.")
    return path


def _download(dataset: Dataset) -> Path:
    suggestion = f"Try again, or put a copy named {dataset.name} in the directory ARHIDE_DATASETS."
    try:
        with urlopen(Request(dataset.url, headers=_HEADERS), timeout=_TIMEOUT_SECONDS) as response:
            content = response.read()
    except (OSError, HTTPException) as error:
        raise InputError(f"{dataset.url}: cannot download it: {error}. {suggestion}") from None
    if mismatch := _describe_mismatch(dataset, content):
        raise InputError(f"{dataset.url}: {mismatch}. {suggestion}")
    path = datasets.DOWNLOADS / dataset.name
    path.parent.mkdir(exist_ok=True)
    write_output(path, [content])
    return path


def _describe_mismatch(dataset: Dataset, content: bytes) -> str:
    """Describe how the content differs from the manifest, if it does."""
    digest = hashlib.sha256(content).hexdigest()
    is_expected = digest in (dataset.sha256, dataset.lf_sha256)
    return "" if is_expected else f"its sha256 is {digest}, not {dataset.sha256}"
