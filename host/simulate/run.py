"""Runs a built image in its chip's simulator, with a recording at its inputs."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from octavo.codegen.board.schedule import SLOW_QUEUE_MS
from octavo.common.errors import OctavoError
from octavo.common.output import check_replaceable, staged_folder
from octavo.host.built import Built
from octavo.host.link.feed import Feeder
from octavo.host.simulate.rig import OUTPUTS, Rig
from octavo.host.simulate.session import SimulationError
from octavo.host.simulate.wired import WiredBoard
from octavo.pipeline.capture import frames, is_capture
from octavo.pipeline.capture.decoder import Decoder
from octavo.pipeline.recording import Recording
from octavo.recordings.editing import OldLabels

START_UP_S = 10.0
# Time for the last samples to leave the board, beyond that in its queue.
DRAIN_S = 0.25
STRIDE_S = 1.0
FEED_STRIDE_S = 0.002
FEED_PATIENCE_S = 30.0


@dataclass(frozen=True)
class ClearPinLevel:
    """Drives the clear pin, which rests high."""

    time_s: float
    name: Literal["clear"]
    level: int


@dataclass(frozen=True)
class ResetPulse:
    """Pulses the reset pin or, with `power`, cycles the supply, which loses RAM."""

    time_s: float
    power: bool = False


@dataclass(frozen=True)
class Stall:
    """Holds the main loop for a time. Interrupts are served meanwhile, if `interrupts`."""

    time_s: float
    seconds: float
    interrupts: bool = True


@dataclass(frozen=True)
class Hang:
    """A stall that only a reset ends."""

    time_s: float
    interrupts: bool = True


Event = ClearPinLevel | ResetPulse | Stall | Hang


@dataclass(frozen=True)
class Simulation:
    """Times are seconds from the first sample. A load is the fraction of cycles not asleep."""

    capture: bytes
    samples: int
    samples_lost: int
    decisions: int
    mean_load: float
    worst_load: float
    peak_stack: int
    edges: dict[str, list[tuple[float, int | None]]]
    resets: list[tuple[float, str]]

    def level(self, output: str, time_s: float) -> int | None:
        """An output's level at a time: 0, 1, or None while nothing drives it."""
        return next((level for at, level in reversed(self.edges[output]) if at <= time_s), None)

    def then(self, later: "Simulation") -> "Simulation":
        """With a run from a new power-up after it. Times stay those of each run."""
        samples = self.samples + later.samples
        return Simulation(
            capture=self.capture + later.capture,
            samples=samples,
            samples_lost=self.samples_lost + later.samples_lost,
            decisions=self.decisions + later.decisions,
            mean_load=(self.mean_load * self.samples + later.mean_load * later.samples) / samples,
            worst_load=max(self.worst_load, later.worst_load),
            peak_stack=max(self.peak_stack, later.peak_stack),
            edges={name: own + later.edges[name] for name, own in self.edges.items()},
            resets=self.resets + later.resets,
        )

    def summary(self) -> dict[str, float]:
        figures = ("samples", "samples_lost", "decisions", "mean_load", "worst_load")
        return {name: getattr(self, name) for name in figures} | {
            "peak_stack_bytes": self.peak_stack
        }


@contextlib.contextmanager
def staged_capture(path: Path, force: bool, notify: Callable[[str], None]) -> Iterator[Path]:
    """Replaces an earlier simulation's capture, but never unasked one from a real board."""
    if not (path.is_file() and is_capture(path)):
        check_replaceable(path, force=force)
    old_labels = OldLabels(path) if path.exists() else None
    with staged_folder(path.parent, f"simulate {path.name}", force) as scratch:
        yield scratch / path.name
    for note in old_labels.set_aside() if old_labels else ():
        notify(note)


def simulate(
    built: Built,
    recording: Recording,
    events: Iterable[Event] = (),
    *,
    bootloader: bool | str = False,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> Simulation:
    """A serial-fed image gets the recording through its UART, as fast as it will take it."""
    if len(recording) == 0:
        raise OctavoError(f"{recording.name} has no samples")
    with Rig(built, recording, bootloader=bootloader) as rig:
        run = Playback(rig, len(recording), report)
        actions = sorted((pair for event in events for pair in _actions(rig, event)), key=_time)
        if built.serial_fed:
            run.feed(Feeder(recording.counts, recording.lines), actions)
        else:
            run.play(actions)
        progress, origin = rig.progress, run.origin
        # Feeding runs flat out, so its work is set against the time that the recording lasts.
        lasts = rig.cycles(len(recording) / built.description.rate_hz)
        mean_load = progress.busy / (lasts if built.serial_fed else progress.cycle - origin)
        # Firmware that misses a tick cannot report it, but the simulator sees the ADC left idle.
        unread = progress.periods_unread if built.settings.source.kind == "adc" else 0
        run.drain(DRAIN_S + (built.settings.queue_ms or SLOW_QUEUE_MS) / 1000)

    return Simulation(
        capture=bytes(run.capture),
        samples=len(recording),
        samples_lost=max(len(recording) - run.received, unread),
        decisions=run.decoder.tally.decisions,
        mean_load=mean_load,
        worst_load=math.nan if built.serial_fed else rig.progress.worst_busy / rig.period,
        peak_stack=rig.progress.peak_stack,
        edges={
            name: [
                (run.seconds(cycle), level) for cycle, watch, level in rig.edges if watch == index
            ]
            for index, name in enumerate(OUTPUTS)
        },
        resets=[(run.seconds(cycle), cause) for cycle, cause in rig.resets],
    )


Action = tuple[float, Callable[[], None]]


def _time(action: Action) -> float:
    return action[0]


def _actions(rig: Rig, event: Event) -> list[Action]:
    if isinstance(event, ClearPinLevel):
        return [(event.time_s, functools.partial(rig.drive, rig.pins.clear, event.level))]
    if isinstance(event, ResetPulse):
        return [(event.time_s, lambda: rig.tell("reset", "power" if event.power else "pin"))]
    actions: list[Action] = [
        (event.time_s, lambda: rig.tell("stall", 1 if event.interrupts else 2))
    ]
    if isinstance(event, Stall):
        actions.append((event.time_s + event.seconds, lambda: rig.tell("stall", 0)))
    return actions


class Playback:
    """Runs a board through its recording, and keeps what it sends."""

    def __init__(self, rig: WiredBoard, samples: int, report: Callable[[int, int], None]) -> None:
        self.rig, self.samples, self.report = rig, samples, report
        self.capture = bytearray()
        self.decoder = Decoder()
        self.received = 0
        self.origin = 0
        self.end = samples  # Where the recording ends on the capture's timeline.

    def seconds(self, cycle: int) -> float:
        return (cycle - self.origin) / self.rig.board.cycles_per_second

    def play(self, actions: list[Action]) -> None:
        rig = self.rig
        self._take(rig.run(rig.cycles(START_UP_S) + rig.period))
        if rig.progress.origin is None:
            raise SimulationError(
                f"the firmware took no sample in its first {START_UP_S:g} s; the recording starts "
                "when it first reads an analogue pin, or a sensor that it has set up as described"
            )
        self.origin = rig.progress.origin
        # Stop short of the next tick, so that the drain begins before any further sample.
        end = self.origin + self.samples * rig.period - rig.period // 16
        while rig.progress.cycle < end:
            self._advance(min(end, rig.progress.cycle + rig.cycles(STRIDE_S)), actions)
            self.report((rig.progress.cycle - self.origin) // rig.period, self.samples)

    def feed(self, feeder: Feeder, actions: list[Action]) -> None:
        rig, sent, last_progress = self.rig, b"", 0
        rig.tell("start")
        while not feeder.done:
            rig.send(feeder.exchange(sent, rig.progress.cycle / rig.board.cycles_per_second))
            before = self.received
            sent = self._advance(rig.progress.cycle + rig.cycles(FEED_STRIDE_S), actions)
            if self.received > before:
                last_progress = rig.progress.cycle
                self.report(self.received, self.samples)
            elif rig.progress.cycle - last_progress > rig.cycles(FEED_PATIENCE_S):
                raise SimulationError(f"the firmware stopped taking samples after {before:,}")

    def drain(self, seconds: float) -> None:
        """Keeps whole frames, up to the first that holds no sample of the recording."""
        tail = self.rig.run(self.rig.progress.cycle + self.rig.cycles(seconds))
        for frame in tail.split(b"\0")[:-1]:
            events = self.decoder.feed(frame + b"\0")
            if any(isinstance(e, frames.Run) and e.index >= self.end for e in events):
                break
            self.capture += frame + b"\0"
            self._count(events)

    def _advance(self, until: int, actions: list[Action]) -> bytes:
        while actions and self.origin + self.rig.cycles(actions[0][0]) <= self.rig.progress.cycle:
            actions.pop(0)[1]()
        if actions:
            until = min(until, self.origin + self.rig.cycles(actions[0][0]))
        sent = self.rig.run(until)
        self._take(sent)
        return sent

    def _take(self, sent: bytes) -> None:
        self.capture += sent
        self._count(self.decoder.feed(sent))

    def _count(self, events: Iterable[object]) -> None:
        for event in events:
            if isinstance(event, frames.Reset) and self.rig.resets:
                self.end = event.index + self.samples - self.rig.resumed_at
            elif isinstance(event, frames.Run):
                self.received += max(min(len(event.counts), self.end - event.index), 0)
