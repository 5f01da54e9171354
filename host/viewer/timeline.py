"""What the page shows, held so that any stretch can be thinned at once."""

import bisect
import functools
import math
import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import IO, Any, Literal

import numpy as np
from numpy.typing import NDArray

from octavo.host.replay.decimation import decimate, decimate_steps
from octavo.host.replay.run import DecisionSpool
from octavo.pipeline.capture.frames import Layout
from octavo.pipeline.decision_records import DecisionRecord, finite
from octavo.pipeline.description import Description
from octavo.pipeline.outcome import Floats
from octavo.recordings.labels import Interval

BY_BOARD = "decisions by the board"
BY_REFERENCE = "decisions by the Python reference"
BY_NOBODY = "no decisions without --model"
BLOCK_SAMPLES = 1 << 13
# A stretch of this many blocks is drawn from their outlines, at over a bucket a pixel.
OUTLINE_FROM_BLOCKS = 32
OUTLINE_BUCKETS = 64
# Samples beyond this wait in a temporary file.
MAX_MEMORY_BYTES = 1 << 25
DECISIONS_PER_ANSWER = 20_000

Points = tuple[Floats, NDArray[np.float32]]


@dataclass(frozen=True)
class PlotRow:
    name: str
    unit: str = ""
    digital: bool = False

    def thinned(self, points: Points, buckets: int) -> Points:
        kept = (decimate_steps if self.digital else decimate)(points[1], buckets)
        return points[0][kept], points[1][kept]


@dataclass(frozen=True)
class Mark:
    """A loss, a reset or a fault."""

    start_s: float
    end_s: float
    text: str


@dataclass(frozen=True)
class Banner:
    kind: Literal["alarm", "problem", "note"]
    text: str


@dataclass(frozen=True)
class _Block:
    """Samples that wait in the spool, at `offset`."""

    rows: list[PlotRow]
    spool: IO[bytes]
    offset: int
    length: int
    start_s: float
    end_s: float

    def read(self) -> Points:
        """The times, and the values as [rows, samples]. A sample of NaNs breaks the line."""
        self.spool.seek(self.offset)
        times_s = np.frombuffer(self.spool.read(8 * self.length), np.float64)
        values = np.frombuffer(self.spool.read(4 * self.length * len(self.rows)), np.float32)
        return times_s, values.reshape(-1, self.length)

    def points(self) -> list[Points]:
        times_s, values = self.read()
        return [(times_s, each) for each in values]

    @functools.cached_property
    def outlines(self) -> list[Points]:
        return [
            row.thinned(points, OUTLINE_BUCKETS)
            for row, points in zip(self.rows, self.points(), strict=True)
        ]


@dataclass
class Timeline:
    """One thread adds, while the server's threads read."""

    name: str
    rows: list[PlotRow] = field(default_factory=list)
    # The channel that each lane's decisions belong to.
    lanes: list[str] = field(default_factory=list)
    decisions: DecisionSpool = field(default_factory=DecisionSpool)
    marks: list[Mark] = field(default_factory=list)
    # From the recording's own label column.
    own_labels: list[Interval] = field(default_factory=list)
    label_choices: list[str] = field(default_factory=list)
    alarms: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    status: str = ""
    banners: list[Banner] = field(default_factory=list)
    live: bool = False
    # A live stream to which nothing more will be added.
    ended: bool = False
    # The wall-clock time at 0 s, for labels that are in Unix seconds.
    started: datetime | None = None
    # What a live stream brings after this is not in the capture that is being labelled.
    saved_until_s: float = math.inf
    time_unit: str = "s"
    period_s: float = 1.0
    # Beyond this, the oldest samples are forgotten.
    max_values: float = math.inf
    _blocks: list[_Block] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._spool = tempfile.SpooledTemporaryFile(MAX_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._spool.close)

    def judged_by(self, layout: Layout, description: Description | None) -> None:
        self.lanes = list(dict.fromkeys([*self.lanes, *(lane.name for lane in layout.lanes)]))
        self.label_choices = [label for lane in layout.lanes for label in lane.labels]
        self.label_choices += description.reading.labels if description else ()
        tasks = description.tasks if description else ()
        self.alarms = [label for task in tasks for label in task.decision.alarms]

    def add(self, times_s: Floats, columns: Sequence[NDArray[Any]], continues: bool) -> None:
        values = np.array(columns, dtype=np.float32)
        with self._lock:
            blocks = self._blocks
            if blocks and not continues:
                times_s = np.append(blocks[-1].end_s, times_s)
                values = np.pad(values, ((0, 0), (1, 0)), constant_values=np.nan)
            offset = None
            if blocks and blocks[-1].length < BLOCK_SAMPLES:
                last = blocks.pop()
                offset, (old_times_s, old_values) = last.offset, last.read()
                times_s, values = np.append(old_times_s, times_s), np.hstack([old_values, values])
            for start in range(0, len(times_s), BLOCK_SAMPLES):
                part = slice(start, start + BLOCK_SAMPLES)
                self._store(times_s[part], values[:, part], None if start else offset)

    def _store(self, times_s: Floats, values: NDArray[np.float32], offset: int | None) -> None:
        if offset is None:
            is_full = len(self._blocks) * BLOCK_SAMPLES * len(values) >= self.max_values
            offset = self._blocks.pop(0).offset if is_full else self._spool.seek(0, os.SEEK_END)
        self._spool.seek(offset)
        self._spool.write(times_s.astype(np.float64).tobytes() + values.tobytes())
        start_s, end_s = times_s[[0, -1]].tolist()
        self._blocks.append(_Block(self.rows, self._spool, offset, len(times_s), start_s, end_s))

    @property
    def span(self) -> list[float]:
        """The times of the first and last samples held, if there are any."""
        with self._lock:
            return [self._blocks[0].start_s, self._blocks[-1].end_s] if self._blocks else []

    def state(self, decisions_from: int, marks_from: int) -> dict[str, Any]:
        """Decisions and marks only grow, so the page asks for those that it lacks."""
        end = decisions_from + DECISIONS_PER_ANSWER
        return {
            # First, so that whatever was added before the end is in this answer.
            "ended": self.ended,
            "banners": [asdict(banner) for banner in self.banners],
            "name": self.name,
            "rows": [asdict(row) for row in self.rows],
            "lanes": self.lanes,
            "facts": self.facts,
            "status": self.status,
            "live": self.live,
            "timeUnit": self.time_unit,
            "period": self.period_s,
            "span": self.span,
            "labelChoices": self.label_choices,
            "alarms": self.alarms,
            "marks": [asdict(mark) for mark in self.marks[marks_from:]],
            "decisions": [_brief(each) for each in self.decisions[decisions_from:end]],
            "more": len(self.decisions) > end,
        }

    def stretch(self, start_s: float, end_s: float, buckets: int) -> list[dict[str, list]]:
        """Each row's points from `start_s` to `end_s`, and one beyond each end."""
        with self._lock:
            first = bisect.bisect_left(self._blocks, start_s, key=lambda each: each.start_s)
            last = bisect.bisect_right(self._blocks, end_s, key=lambda each: each.end_s)
            blocks = self._blocks[max(first - 1, 0) : last + 1]
            coarse = len(blocks) >= OUTLINE_FROM_BLOCKS
            points = [each.outlines if coarse else each.points() for each in blocks]
        rows = []
        for row, parts in zip(self.rows, zip(*points, strict=True), strict=False):
            times_s, values = map(np.concatenate, zip(*parts, strict=True))
            low, high = np.searchsorted(times_s, sorted([start_s, end_s]))
            part = slice(max(low - 1, 0), high + 1)
            rows.append(_points(*row.thinned((times_s[part], values[part]), buckets)))
        return rows


def _brief(decision: DecisionRecord) -> tuple[Any, ...]:
    number = decision.value if decision.score is None else decision.score
    outcome = decision.label, decision.alarm, decision.fault, decision.text
    return decision.time_s, decision.decided_s, decision.channel, *outcome, finite(number)


def _points(times_s: Floats, values: NDArray[np.float32]) -> dict[str, list]:
    cells = values.astype(object)
    cells[~np.isfinite(values)] = None
    return {"x": times_s.round(6).tolist(), "y": cells.tolist()}
