"""Follows a board's events, from a file or live, and hands each lane its share."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from octavo.common.errors import OctavoError
from octavo.common.output import file_digest
from octavo.host.validation.findings import (
    MAX_LISTED,
    FindingKind,
    Findings,
    Lost,
    Mismatch,
    NotCompared,
    Reason,
)
from octavo.host.validation.lane import LaneCheck
from octavo.host.validation.result import Validation
from octavo.pipeline.capture import iter_capture
from octavo.pipeline.capture.decoder import Decoder, FrameCounts
from octavo.pipeline.capture.frames import (
    MAX_WIRE_BYTES,
    DecisionFrame,
    Event,
    Hello,
    Layout,
    Loss,
    Phase,
    Reset,
    Run,
    StateFrame,
    Status,
    Trouble,
)
from octavo.pipeline.decision_records import from_board
from octavo.pipeline.description import Description
from octavo.recordings.suffixes import AUDIO, TABLES, file_type


class Validator:
    def __init__(self, description: Description) -> None:
        if not description.tasks:
            raise OctavoError("the model has no task, so there is nothing to validate")
        self.findings = Findings()
        # The layout of a board that runs some other model, or none.
        self.stranger: Layout | None = None
        self._description = description
        self._checks = [
            LaneCheck(number, lane, self.findings) for number, lane in enumerate(description.lanes)
        ]
        self._layout: Layout | None = None
        self._unusable: list[tuple[int, int]] = []
        self._troubles = self._latest_troubles = Trouble(0)
        self._has_judged = False
        self._reset_causes: list[str] = []
        self._has_met_ours = False
        self._losses: list[Loss] = []
        self._end = 0

    def feed(self, events: Iterable[Event]) -> None:
        for event in events:
            if isinstance(event, Loss) and len(self._losses) < MAX_LISTED:
                self._losses.append(event)
            match event:
                case DecisionFrame():
                    self._receive(event)
                case Phase() if event.lane < len(self._checks):
                    self._checks[event.lane].receive_phase(event)
                case StateFrame() if event.lane < len(self._checks) and self._is_ours:
                    self._checks[event.lane].receive_state(event)
                case Run():
                    self._add(event)
                case Loss(samples=0):
                    for check in self._checks:
                        check.may_have_lost(event.index - 1)
                case Loss():
                    self._close(Reason.LOST)
                    self._end = event.index + event.samples
                    self._unusable.append((event.index, self._end))
                case Reset():
                    self._close(Reason.RESET)
                case Hello():
                    self._greet(event)
                case Status():
                    self._note(event.faults)

    def _note(self, faults: Trouble) -> None:
        """Every board is "not judged" until its first label, which matters only if none comes."""
        self._has_judged |= Trouble.NOT_JUDGED not in faults
        self._troubles |= faults if self._has_judged else faults & ~Trouble.NOT_JUDGED
        self._latest_troubles = faults

    def catch_up(self) -> None:
        """Compares what has arrived, without waiting for a whole chunk."""
        for check in self._checks:
            check.compare_if_due(live=True)

    def finish(
        self, tally: FrameCounts, source: str, digest: str | None, samples_expected: int = 0
    ) -> Validation:
        if self._layout is None:
            raise OctavoError(f"{source} sent no hello, so its frames cannot be read")
        self._close(None)
        if samples_expected > self._end:
            self._unusable.append((self._end, samples_expected))
            self._end = samples_expected
        self.findings.differences.sort(key=lambda each: (each.subject.time_s, each.subject.lane))
        rate_hz = self._layout.rate_hz
        skipped = [
            NotCompared(round(trigger / rate_hz, 6), check.wording.channel, reason)
            for check in self._checks
            for trigger, reason in check.skipped.items()
        ]
        return Validation(
            description=self._description,
            layout=self.stranger or self._layout,
            is_mixed=self.stranger is not None and self._has_met_ours,
            source=source,
            digest=digest,
            tally=tally,
            duration_s=self._end / rate_hz,
            share=self._share_of_timeline() * _readable_share(tally),
            findings=self.findings,
            not_compared=sorted(skipped, key=lambda each: each.time_s),
            losses=[
                Lost(round(each.index / rate_hz, 6), each.frames, each.samples)
                for each in self._losses
            ],
            troubles=(self._troubles | self._latest_troubles).words,
            reset_causes=self._reset_causes,
        )

    @property
    def tasks_compared(self) -> set[str]:
        return {self._description.lanes[lane].task.name for lane in +self.findings.model_runs}

    @property
    def _is_ours(self) -> bool:
        return self._layout is not None and self._layout.model_hash == self._description.model_hash

    def _greet(self, hello: Hello) -> None:
        self._layout = hello.layout
        self._reset_causes.append(hello.reset_cause.name.lower())
        self._has_met_ours |= self._is_ours
        if not self._is_ours:
            self.stranger = hello.layout

    def _add(self, run: Run) -> None:
        if not run.continues:
            self._close(Reason.LOST)
        self._end = run.index + len(run.counts)
        if self._is_ours:
            for check in self._checks:
                check.add(run)
        else:
            self._unusable.append((run.index, self._end))

    def _receive(self, decision: DecisionFrame) -> None:
        if self._layout is None or not self._is_ours:
            return
        if decision.lane < len(self._checks):
            self._checks[decision.lane].receive(decision)
            return
        if self.findings.count(FindingKind.EXTRA):
            board = from_board(self._layout, decision)
            self.findings.differences.append(Mismatch(FindingKind.EXTRA, None, board, None, {}, []))

    def _close(self, reason: Reason | None) -> None:
        for check in self._checks:
            check.close(reason)

    def _share_of_timeline(self) -> float:
        uncompared = sum(
            _covered(self._unusable + check.uncompared_spans, self._end) for check in self._checks
        )
        return 1 - uncompared / (self._end * len(self._checks)) if self._end else 0.0


def validate_capture(description: Description, capture: Path | bytes) -> Validation:
    validator, decoder = Validator(description), Decoder()
    if isinstance(capture, bytes):
        validator.feed([*decoder.feed(capture), *decoder.finish()])
        return validator.finish(decoder.tally, "the capture", hashlib.sha256(capture).hexdigest())
    try:
        validator.feed(iter_capture(capture, decoder))
    except OctavoError as error:
        if decoder.tally.frames or file_type(capture) not in (*TABLES, *AUDIO):
            raise
        raise OctavoError(
            f"{error}. If it is a recording, `octavo simulate` makes a capture of it"
        ) from None
    return validator.finish(decoder.tally, capture.name, file_digest(capture))


def _covered(spans: list[tuple[int, int]], end: int) -> int:
    """How many samples from 0 to `end` lie in some span."""
    total = reached = 0
    for start, stop in sorted(spans):
        start, stop = max(start, reached), min(stop, end)
        if stop > start:
            total, reached = total + stop - start, stop
    return total


def _readable_share(tally: FrameCounts) -> float:
    """Allows for what has no place on the timeline: frames with no hello, and a garbled ending."""
    garbled = tally.trailing_bytes if tally.trailing_bytes > MAX_WIRE_BYTES else 0
    return (1 - tally.unread_frames / max(tally.frames, 1)) * (1 - garbled / max(tally.bytes, 1))
