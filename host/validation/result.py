"""The verdict on a capture, and its grounds."""

import math
from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any

from octavo.host.validation.findings import (
    FindingKind,
    Findings,
    Lost,
    Mismatch,
    NotCompared,
    ValueErrors,
)
from octavo.pipeline.capture import frames
from octavo.pipeline.capture.decoder import FrameCounts
from octavo.pipeline.capture.recurrent_state import state_bytes
from octavo.pipeline.decision_records import finite
from octavo.pipeline.description import Description

MIN_SHARE = 0.95
MAX_TIMES_NAMED = 8
FORMAT = "octavo-validation"
_KIND_WORDS = {
    FindingKind.LABEL: "with another label",
    FindingKind.VALUE: "with a value out of tolerance",
    FindingKind.MISSING: "missing",
    FindingKind.EXTRA: "extra",
    FindingKind.PHASE: "in the net's phase or its probability",
}


@dataclass(frozen=True)
class TaskCoverage:
    """How often a task's model ran on both sides, on each of its channels."""

    task: str
    channels: dict[str, int]

    @property
    def compared(self) -> int:
        return sum(self.channels.values())

    @property
    def words(self) -> str:
        each = ", ".join(f"{name} {count:,}" for name, count in self.channels.items())
        times = f"{self.task} {self.compared:,} time{'s' * (self.compared != 1)}"
        return f"{times} ({each})" if len(self.channels) > 1 else times


@dataclass(frozen=True)
class Validation:
    description: Description
    layout: frames.Layout
    # The stream came partly from this model's firmware, and partly from that of `layout`.
    is_mixed: bool
    source: str
    digest: str | None
    tally: FrameCounts
    duration_s: float
    share: float
    findings: Findings
    not_compared: list[NotCompared]
    losses: list[Lost]
    troubles: list[str]
    reset_causes: list[str]

    @property
    def agreeing(self) -> int:
        return self.findings.agreeing

    @property
    def difference_count(self) -> int:
        return self.findings.kinds.total()

    @property
    def compared(self) -> int:
        return self.agreeing + self.difference_count - self.findings.kinds[FindingKind.PHASE]

    @property
    def agreement(self) -> float:
        return self.agreeing / max(self.compared, 1)

    @property
    def differences(self) -> list[Mismatch]:
        return self.findings.differences

    @property
    def errors(self) -> list[ValueErrors]:
        return [each for each in self.findings.errors.values() if each.compared]

    @property
    def tasks(self) -> list[TaskCoverage]:
        channels: dict[str, dict[str, int]] = {}
        for number, lane in enumerate(self.description.lanes):
            channels.setdefault(lane.task.name, {})[lane.channel] = self.findings.model_runs[number]
        return [TaskCoverage(*each) for each in channels.items()]

    @property
    def coverage_text(self) -> str:
        return f"Models compared: {'; '.join(each.words for each in self.tasks)}."

    @property
    def share_text(self) -> str:
        # Rounded down, so that a failing share never reads as 95%.
        return f"{math.floor(round(self.share * 1000, 6)) / 10:g}%"

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def failures(self) -> list[str]:
        ours, theirs = self.description.model_hash, self.layout.model_hash
        when = "for part of the capture, " * self.is_mixed
        if theirs is None:
            return [f"{when}the board runs no model: it is a sniffer-only build"]
        if theirs != ours:
            hashes = f"the board's hash is {theirs:08x}, and this model's {ours:08x}"
            return [f"wrong model: {when}{hashes}"]
        failures = []
        if self.difference_count:
            kinds = self.findings.kinds
            counts = ", ".join(f"{kinds[kind]:,} {_KIND_WORDS[kind]}" for kind in sorted(kinds))
            failures.append(f"decisions differ: {counts}")
        if self.share < MIN_SHARE:
            failures.append(
                f"only {self.share_text} of the capture could be compared, "
                f"and {MIN_SHARE:.0%} is needed{self._why_lost}"
            )
        if not (self.compared or self.findings.phases_compared):
            failures.append("the capture holds no decision that could be compared")
        elif idle := [each.task for each in self.tasks if not each.compared]:
            failures.append(
                f"no model was compared for {' or '.join(idle)}: the capture holds no decision "
                "there that the model made (faults and early collapses are decided without it); "
                "record signals that can be judged"
            )
        return failures

    @property
    def _why_lost(self) -> str:
        if dropped := self.tally.dropped_frames:
            return f"; the firmware dropped {dropped:,} frame(s), so send the trace's bytes sooner"
        is_trace = self.layout.board == frames.TRACE_BOARD
        # The piece of a frame with which a late capture begins is damaged, but not lost.
        if is_trace and self.tally.bad_frames and self.tally.lost_frames:
            return "; frames were damaged, as by text sent before NAME_trace_next had given -1"
        if is_trace and self.tally.lost_samples and not self.tally.lost_frames:
            return "; the firmware kept calling NAME_gap or NAME_init, as if it cannot keep up"
        is_recurrent = any(map(state_bytes, self.description.lanes))
        if is_recurrent and not self.findings.phases_compared:
            if is_trace:
                return "; the net's state never came whole, so send the trace's bytes sooner"
            return "; the net's state never came whole, so record from a reset"
        return ""

    @property
    def caveats(self) -> list[str]:
        """What the verdict does not cover, which belongs beside it."""
        tally, caveats = self.tally, []
        if self.losses:
            times = list(dict.fromkeys(f"{each.time_s:,.1f}" for each in self.losses))
            later = " and later" * (len(times) > MAX_TIMES_NAMED)
            caveats.append(
                f"{tally.lost_frames:,} frame(s) and {tally.lost_samples:,} sample(s) were lost, "
                f"at {'; '.join(times[:MAX_TIMES_NAMED])} s{later}"
            )
        if tally.dropped_frames:
            caveats.append(
                f"the firmware dropped {tally.dropped_frames:,} frame(s), as it did not send the "
                "trace's bytes in time"
            )
        if tally.unread_frames:
            caveats.append(f"{tally.unread_frames:,} frame(s) had no hello, and were not read")
        if tally.trailing_bytes > frames.MAX_WIRE_BYTES:
            caveats.append(f"the last {tally.trailing_bytes:,} bytes hold no frame")
        if tally.resets:
            caveats.append(f"the board reset {tally.resets:,} time(s)")
        return caveats + [
            f"the {each.task} model never ran on {channel}"
            for each in self.tasks
            for channel, count in each.channels.items()
            if each.compared and not count
        ]

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Not compared, because {reason}: {count:,}."
            for reason, count in Counter(each.reason for each in self.not_compared).items()
        ]
        if phases := self.findings.phases_compared:
            same = self.findings.phases_agreeing
            notes.append(f"The net's phase is the reference's on {same:,} of {phases:,} samples.")
        if self.tally.text_bytes:
            notes.append(f"Text between frames was passed over: {self.tally.text_bytes:,} bytes.")
        if self.troubles:
            notes.append(f"The board reported: {', '.join(self.troubles)}.")
            notes += frames.trouble_notes(self.troubles)
        if self.layout.simulated:
            notes.append("The board's model was trained on simulated data.")
        if self.layout.serial_fed:
            notes.append("The samples were fed down the serial line, so the ADC was not tested.")
        return notes

    def summary(self) -> list[str]:
        tally = self.tally
        passed = f"PASSED, but {', and '.join(self.caveats)}." if self.caveats else "PASSED."
        return [
            f"{self.layout.board}: {self.agreeing:,} of {self.compared:,} decisions agree; "
            f"{self.share_text} of {self.duration_s:,.1f} s compared.",
            f"Frames: {tally.frames:,} received, {tally.lost_frames:,} lost. "
            f"Samples lost: {tally.lost_samples:,}. Resets: {tally.resets:,}.",
            self.coverage_text,
            *self.notes,
            *([f"FAILED: {failure}." for failure in self.failures] or [passed]),
        ]

    def plain(self) -> dict[str, Any]:
        from importlib.metadata import version

        provenance, board_hash = self.description.provenance, self.layout.model_hash
        return {
            "format": FORMAT,
            "version": 1,
            "passed": self.passed,
            "failures": self.failures,
            "caveats": self.caveats,
            "system": self.description.system,
            "source": self.source,
            "board": self.layout.board,
            "simulated": self.layout.simulated,
            "serial_fed": self.layout.serial_fed,
            "hashes": {
                "model": f"{self.description.model_hash:08x}",
                "board": None if board_hash is None else f"{board_hash:08x}",
                "training_data": provenance and provenance.data_hash,
                "capture_sha256": self.digest,
            },
            "versions": {
                "octavo": version("octavo"),
                "trained_with": provenance and provenance.tool_version,
                "model_format": self.description.version,
                "protocol": frames.VERSION,
            },
            "duration_s": self.duration_s,
            "share_compared": self.share,
            "compared": self.compared,
            "agreeing": self.agreeing,
            "tasks": [{**asdict(each), "compared": each.compared} for each in self.tasks],
            "phases_agreeing": self.findings.phases_agreeing,
            "phases_compared": self.findings.phases_compared,
            "agreement": self.agreement,
            "differing": {str(kind): self.findings.kinds[kind] for kind in FindingKind},
            "stream": asdict(self.tally),
            "losses": [asdict(each) for each in self.losses],
            "board_faults": self.troubles,
            "reset_causes": self.reset_causes,
            "errors": [{**asdict(each), "largest": finite(each.largest)} for each in self.errors],
            "differences": [each.plain() for each in self.differences],
            "not_compared": [asdict(each) for each in self.not_compared],
        }
