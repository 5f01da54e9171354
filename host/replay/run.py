"""The reference's decisions on recorded samples."""

import operator
import pickle
import tempfile
import threading
import weakref
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from octavo.common.progress import tracked
from octavo.host.replay.streaming_reference import (
    CHUNK_SAMPLES,
    Batch,
    StreamingReference,
    streaming_reference,
)
from octavo.pipeline.decision_records import DecisionRecord, Wording
from octavo.pipeline.description import Description
from octavo.pipeline.outcome import Fault
from octavo.pipeline.recording import Recording

_FIELDS = operator.attrgetter(*(each.name for each in fields(DecisionRecord)))


def replay(description: Description, recordings: Iterable[Recording]) -> list[DecisionRecord]:
    """`recordings` are the segments of one file. What a break interrupts is a fault."""
    decisions: list[DecisionRecord] = []
    replayer = Replayer(description, decisions.append)
    for recording in recordings:
        replayer.add(recording)
    replayer.finish()
    return sorted(decisions, key=lambda decision: (decision.time_s, decision.lane))


class DecisionSpool(Sequence[DecisionRecord]):
    """Decisions in a temporary file, as a long input's outgrow memory. Threads may share it."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = array("q")
        self._size, self._is_at_end = 0, True
        self._lock = threading.Lock()

    def append(self, decision: DecisionRecord) -> None:
        with self._lock:
            if not self._is_at_end:  # a seek flushes the buffer
                self._file.seek(self._size)
                self._is_at_end = True
            self._offsets.append(self._size)
            self._size += self._file.write(pickle.dumps(_FIELDS(decision)))

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        with self._lock:
            self._is_at_end = False
            self._file.seek(self._offsets[index])
            return DecisionRecord(*pickle.load(self._file))


class SpooledReplay(DecisionSpool):
    """What `replay` gives."""

    def __init__(self, description: Description, recordings: Iterable[Recording]) -> None:
        super().__init__()
        self.labels: Counter[str] = Counter()
        self.verdicts: Counter[str] = Counter()
        times, lanes = array("d"), array("i")

        def keep(decision: DecisionRecord) -> None:
            self.append(decision)
            times.append(decision.time_s)
            lanes.append(decision.lane)
            self.labels[decision.label] += 1
            self.verdicts[decision.verdict] += 1

        replayer = Replayer(description, keep)
        for recording in recordings:
            replayer.add(recording)
        replayer.finish()
        self._offsets = array("q", np.asarray(self._offsets)[np.lexsort((lanes, times))].tobytes())


class Replayer:
    """Gives `keep` each decision as samples come. A break precedes each new segment."""

    def __init__(
        self, description: Description, keep: Callable[[DecisionRecord], None], live: bool = False
    ) -> None:
        self._lanes, self._keep, self._live = description.lanes, keep, live
        self._references: list[tuple[StreamingReference, Wording]] = []
        self._start_s = 0.0

    def add(self, block: Recording) -> None:
        if len(block) and not block.continues:
            self.finish(interrupted=True)
            self._start_s = block.start_s
            self._references = [
                (streaming_reference(lane, origin=block.origin), Wording.of(number, lane))
                for number, lane in enumerate(self._lanes)
            ]
        for start in tracked("Deciding", range(0, len(block), CHUNK_SAMPLES)):
            part = slice(start, start + CHUNK_SAMPLES)
            for reference, wording in self._references:
                reference.add(
                    block.counts[part], None if block.lines is None else block.lines[part]
                )
                if reference.is_due(self._live):
                    self._note(reference.advance(), wording)

    def finish(self, interrupted: bool = False) -> None:
        for reference, wording in self._references:
            # Between frequent gaps there is seldom anything to measure.
            is_due, unfinished = reference.at_break() if interrupted else (True, [])
            if is_due or reference.remembers:
                self._note(reference.advance(final=True), wording)
            for batch in () if interrupted else reference.ending():
                self._note(batch, wording)
            for trigger in unfinished:
                lost = trigger, reference.end, Fault.LOST_SAMPLES
                self._keep(wording.decided(*lost, start_s=self._start_s))
        self._references = []

    def _note(self, batch: Batch, wording: Wording) -> None:
        columns = batch.trigger, batch.decided, batch.labels, batch.values, batch.margins
        for trigger, decided, label, values, margin in zip(
            *(column.tolist() for column in columns), strict=True
        ):
            self._keep(wording.decided(trigger, decided, label, values, margin, self._start_s))
