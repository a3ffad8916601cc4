"""Public benchmark data: where it comes from, and where it is on this machine."""

import os
from pathlib import Path

DOWNLOADS = Path(__file__).parent / "downloads"
SAMPLES = Path(__file__).parent / "samples"


def get_user_directory() -> Path | None:
    """Return the directory that ARHIDE_DATASETS names, which is read and never written to."""
    raw_path = os.environ.get("ARHIDE_DATASETS")
    return Path(raw_path).expanduser().resolve() if raw_path else None


def locate(name: str) -> Path:
    """Return the path of a public data file, in ARHIDE_DATASETS or else among the downloads."""
    for directory in (get_user_directory(), DOWNLOADS):
        if directory and (directory / name).is_file():
            return directory / name
    raise FileNotFoundError(
        f"{name} is not on this machine. "
        "Run `make datasets`, or set ARHIDE_DATASETS to a directory that contains it."
    )
