"""Pairs one lane's decisions from a board with the reference's."""

import math

import numpy as np

from octavo.host.replay.streaming_reference import (
    Batch,
    StreamingReference,
    resumed_reference,
    streaming_reference,
)
from octavo.host.validation.findings import (
    FindingKind,
    Findings,
    Mismatch,
    Reason,
    traces_of,
)
from octavo.host.validation.phases import PhaseCheck
from octavo.pipeline.capture.frames import DecisionFrame, Phase, Run, StateFrame
from octavo.pipeline.capture.recurrent_state import read_state, state_bytes
from octavo.pipeline.decision_records import Wording
from octavo.pipeline.decisions.phases import Phases
from octavo.pipeline.description import Lane
from octavo.pipeline.outcome import Fault, Floats


class LaneCheck:
    def __init__(self, number: int, lane: Lane, findings: Findings) -> None:
        # By trigger, so that what both sides saw of one cycle is counted once.
        self.skipped: dict[int, Reason] = {}
        self.uncompared_spans: list[tuple[int, int]] = []
        self.wording = Wording.of(number, lane)
        self._lane = lane
        self._findings = findings
        self._reference: StreamingReference | None = None
        self._received: list[DecisionFrame] = []
        self._maybe_lost: set[int] = set()
        self._start = 0
        # Whether the reference began from the board's state: a reset, or one that was sent.
        self._from_known_state = False
        self._last_run: Run | None = None
        self._state_at, self._state = 0, b""
        # From this trigger on, the reference is known to be in step with the board.
        self._in_step: float = 0
        units = {feature.name: feature.unit for feature in lane.task.features}
        task = lane.task
        self._errors = [
            findings.errors_of(task.name, at, units.get(at, "")) for at in task.value_names
        ]
        self._phases: PhaseCheck | None = None
        if isinstance(task.decision, Phases):
            self._phases = PhaseCheck(lane, task.decision, self.wording, findings)

    def add(self, run: Run) -> None:
        self.compare_if_due()
        if self._reference is None:
            self._reference = reference = streaming_reference(
                self._lane, run.index, run.origin or 0
            )
            self._start, self._from_known_state = run.index, run.origin == 0
            self._in_step = run.index + reference.memory + reference.longest
            if self._from_known_state or run.origin is None:
                self._in_step = -math.inf if self._from_known_state else math.inf
        if self._is_blind:
            self._last_run = run
            self._reference.end += len(run.counts)
        else:
            self._reference.add(run.counts, run.lines)

    def receive(self, decision: DecisionFrame) -> None:
        trigger = decision.index - decision.age
        if self._reference is None:
            self._skip(trigger, decision.index, Reason.BEFORE if trigger < 0 else Reason.LOST)
        elif self._is_blind or (self._reference.remembers and decision.index < self._start):
            self._skip(trigger, decision.index, Reason.UNMARKED)
        elif decision.label == Fault.LOST_SAMPLES and decision.index == self._start:
            self._skip(trigger, decision.index, Reason.LOST)
        else:
            self._received.append(decision)

    def receive_phase(self, phase: Phase) -> None:
        if self._phases and self._reference and not self._is_blind and phase.index >= self._start:
            self._phases.received.append(phase)

    def receive_state(self, part: StateFrame) -> None:
        """Only a reference that has lost the board takes its state. Otherwise it keeps its own."""
        if not (self._is_blind and (run := self._last_run)):
            return
        if part.offset == 0:
            self._state_at, self._state = part.index, b""
        if (part.index, part.offset) != (self._state_at, len(self._state)):
            return
        self._state += part.data
        if len(self._state) != state_bytes(self._lane):
            return
        self.uncompared_spans.append((self._start, part.index))
        self._start, self._from_known_state, self._in_step = part.index, True, -math.inf
        state = read_state(self._lane, self._state)
        self._reference = resumed_reference(self._lane, part.index, state)
        later = slice(part.index - run.index, None)
        self._reference.add(run.counts[later], None if run.lines is None else run.lines[later])

    def may_have_lost(self, index: int) -> None:
        """A lost frame may have held the decision on this sample."""
        self._maybe_lost.add(index)

    def compare_if_due(self, live: bool = False) -> None:
        if self._reference and not self._is_blind and self._reference.is_due(live):
            self._compare(self._reference.advance(), self._reference.slack)

    def close(self, reason: Reason | None) -> None:
        """Ends the run. With no reason, the capture ends, and what is open is left unjudged."""
        if (reference := self._reference) is None:
            return
        if self._is_blind:
            self.uncompared_spans.append((self._start, reference.end))
        # A run may end just where a recurrent net's state was taken up.
        elif reference.end > self._start:
            self._compare(reference.advance(final=True), reference.slack, True, reason)
            for trigger in reference.unfinished() if reason else ():
                self._skip(trigger, reference.end - 1, reason)
        self._reference = None

    @property
    def _is_blind(self) -> bool:
        return (
            self._reference is not None and self._reference.remembers and not self._from_known_state
        )

    def _skip(self, trigger: int, decided: int, reason: Reason | None) -> None:
        if reason is not None:
            self.skipped.setdefault(trigger, reason)
        if reason is Reason.LOST:
            self.uncompared_spans.append((trigger, decided + 1))

    def _compare(
        self, batch: Batch, slack: int, is_last: bool = False, ending: Reason | None = None
    ) -> None:
        timings = list(zip(batch.trigger.tolist(), batch.decided.tolist(), strict=True))
        whole = (self._from_known_state | (batch.first >= self._start)).tolist()
        unpaired = {timing: row for row, timing in enumerate(timings)}
        pairs, extra, waiting = [], [], []
        for decision in self._received:
            row = _take_partner(unpaired, decision, slack)
            if row is not None and whole[row]:
                pairs.append((row, decision))
            elif row is not None:
                self._skip(*timings[row], self._why_late)
            elif decision.index < batch.stop - slack:
                extra.append(decision)
            else:
                waiting.append(decision)
        self._received = [] if is_last else waiting
        in_step = (timings[row][0] for row, decision in pairs if decision.label >= 0)
        self._in_step = min(self._in_step, next(in_step, math.inf))

        self._compare_pairs(batch, pairs)
        if self._phases:
            self._phases.compare(batch)
        for (trigger, decided), row in unpaired.items():
            if not whole[row] or trigger < self._in_step:
                self._skip(trigger, decided, self._why_late)
            elif not self._maybe_lost.isdisjoint(range(decided - slack, decided + slack + 1)):
                self._skip(trigger, decided, Reason.LOST)
            elif is_last and decided + slack >= batch.stop - 1:
                # The decision on a run's last sample may never have left the board.
                self._skip(trigger, decided, ending)
            else:
                self._differ(FindingKind.MISSING, batch, row, None, {})
        for decision in extra:
            if (trigger := decision.index - decision.age) < self._in_step:
                self._skip(trigger, decision.index, self._why_late)
            else:
                self._differ(FindingKind.EXTRA, batch, None, decision, {})
        self._maybe_lost = {index for index in self._maybe_lost if index >= batch.stop - slack}

    @property
    def _why_late(self) -> Reason:
        return Reason.BEFORE if self._start == 0 else Reason.LOST

    def _compare_pairs(self, batch: Batch, pairs: list[tuple[int, DecisionFrame]]) -> None:
        if not pairs:
            return
        rows = [row for row, _ in pairs]
        labels = np.array([decision.label for _, decision in pairs])
        absent = (math.inf,) * len(self._errors)
        sent = np.array(
            [each.values if len(each.values) == len(absent) else absent for _, each in pairs]
        )
        expected = batch.values[rows]
        judged = (labels >= 0) & (batch.labels[rows] >= 0)
        # An early collapse has NaN for every value. A network over a raw window may have no values.
        has_run = judged & ~(np.isnan(expected).all(axis=1) & bool(self._errors))
        self._findings.model_runs[self.wording.lane] += int(has_run.sum())
        tolerances = self._lane.task.tolerances(np.where(np.isfinite(expected), expected, 0))
        errors = _distance(sent, expected)
        errors[~judged] = 0
        exceeded = errors > tolerances
        for column, record in enumerate(self._errors):
            record.record(errors[judged, column], tolerances[judged, column])

        other_label = labels != batch.labels[rows]
        differing = np.flatnonzero(other_label | exceeded.any(axis=1)).tolist()
        self._findings.agreeing += len(pairs) - len(differing)
        for at in differing:
            limits = {
                self._errors[column].name: float(tolerances[at, column])
                for column in np.flatnonzero(exceeded[at])
            }
            self._differ(
                FindingKind.LABEL if other_label[at] else FindingKind.VALUE,
                batch,
                *pairs[at],
                limits,
            )

    def _differ(
        self,
        kind: FindingKind,
        batch: Batch,
        row: int | None,
        decision: DecisionFrame | None,
        exceeded: dict[str, float],
    ) -> None:
        if not self._findings.count(kind):
            return
        reference = board = None
        if decision is not None:
            board = self.wording.received(decision)
            span = decision.index - decision.age, decision.index
            margin = self._margin_of(decision) if row is None else None
        if row is not None:
            span = int(batch.trigger[row]), int(batch.decided[row])
            label, values = int(batch.labels[row]), batch.values[row].tolist()
            reference = self.wording.decided(*span, label, values, float(batch.margins[row]))
            margin = reference.margin
        traces = traces_of(self._lane, batch, *span)
        self._findings.differences.append(
            Mismatch(kind, reference, board, margin, exceeded, traces)
        )

    def _margin_of(self, decision: DecisionFrame) -> float | None:
        """The model's margin on the board's own features."""
        task = self._lane.task
        remembers = self._reference is not None and self._reference.remembers
        if remembers or decision.label < 0 or len(decision.values) != len(self._errors):
            return None
        if task.raw_window:
            return None
        features = np.array([decision.values[: len(task.features)]])
        return float(task.decision.judge(task.trained_model, features).margins[0])


def _take_partner(
    unpaired: dict[tuple[int, int], int], decision: DecisionFrame, slack: int
) -> int | None:
    trigger, decided = decision.index - decision.age, decision.index
    if not slack:
        return unpaired.pop((trigger, decided), None)
    near = (at for at in unpaired if max(abs(at[0] - trigger), abs(at[1] - decided)) <= slack)
    return None if (timing := next(near, None)) is None else unpaired.pop(timing)


def _distance(sent: Floats, expected: Floats) -> Floats:
    """Two NaNs agree. A NaN on one side only is infinitely far off."""
    same = (sent == expected) | (np.isnan(sent) & np.isnan(expected))
    with np.errstate(invalid="ignore"):
        distance = np.abs(sent - expected)
    return np.where(same, 0.0, np.where(np.isnan(distance), np.inf, distance))
