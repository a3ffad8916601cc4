"""Priority queues of the rows to edit, which stay valid as rows and the live rules change."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from heapq import heappop, heappush, heapreplace

from arhide.hiding.published.row_tracker import Mask, RowTracker
from arhide.model.rule import Rule

type LiveRules = frozenset[Rule]
# Takes a row's mask and length. Lower ranks are edited first, and None excludes the row.
type Rank = Callable[[Mask, int], int | None]

_MAX_CACHED_QUEUES = 8  # a rule at its threshold can alternate between strong and weak many times


@dataclass
class Queue:
    """A heap of rows by rank. A stored rank can be too low, and is corrected at the top."""

    tracker: RowTracker
    rank: Rank
    heap: list[tuple[int, int]]
    seen_edit_count: int

    def add(self, rows: Iterable[int]) -> None:
        masks, lengths = self.tracker.rows, self.tracker.lengths
        for row in rows:
            if (rank := self.rank(masks[row], lengths[row])) is not None:
                heappush(self.heap, (rank, row))

    def find_best_row(self) -> int:
        """Return the row of lowest rank. Ties go to the earlier row."""
        self.add(self.tracker.edited_rows[self.seen_edit_count :])
        self.seen_edit_count = len(self.tracker.edited_rows)
        while True:
            queued_rank, row = self.heap[0]
            rank = self.rank(self.tracker.rows[row], self.tracker.lengths[row])
            if rank == queued_rank:
                return row
            if rank is None:
                heappop(self.heap)
            else:
                heapreplace(self.heap, (rank, row))


class QueueCache:
    """A queue for each set of live rules. No row may rank better when fewer rules are live."""

    def __init__(
        self, tracker: RowTracker, rules: Iterable[Rule], rank: Callable[[LiveRules], Rank]
    ) -> None:
        self._tracker, self._make_rank = tracker, rank
        self._rules = frozenset(rules)  # a row has a rank only while it supports a live one
        self._recent: dict[LiveRules, Queue] = {}

    def get_queue(self, live: LiveRules) -> Queue:
        self._recent[live] = (
            self._recent.pop(live) if live in self._recent else self._build_queue(live)
        )
        if len(self._recent) > _MAX_CACHED_QUEUES:
            del self._recent[next(iter(self._recent))]
        return self._recent[live]

    def _build_queue(self, live: LiveRules) -> Queue:
        rank = cache(self._make_rank(live))
        if supersets := [rules for rules in self._recent if rules > live]:
            start = self._recent[min(supersets, key=len)]
            return Queue(self._tracker, rank, start.heap.copy(), start.seen_edit_count)
        queue = Queue(self._tracker, rank, [], len(self._tracker.edited_rows))
        queue.add(self._tracker.commit().supporting(*(self._rules & live)))
        return queue
