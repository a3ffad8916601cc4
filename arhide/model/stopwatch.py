"""Time per phase of a job."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ClassVar

type Progress = Callable[[str], None]


class Stopwatch:
    """Accumulates the seconds of each phase, and calls `progress` with its name when it starts."""

    timer: ClassVar[Callable[[], float]] = time.perf_counter

    def __init__(self, progress: Progress | None = None) -> None:
        self.seconds: dict[str, float] = {}
        self._progress = progress

    @contextmanager
    def measure(self, name: str) -> Iterator[None]:
        if self._progress:
            self._progress(name)
        start = Stopwatch.timer()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + Stopwatch.timer() - start, 4)
