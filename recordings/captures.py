"""The one adapter from a board's stream to a description's channels.

A segment is a stretch with no sample missing. It arrives in blocks of bounded size, so that a
capture of any length fits in memory.
"""

import math
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from octavo.common.errors import OctavoError
from octavo.pipeline.capture import SampleClock, iter_capture, started_at
from octavo.pipeline.capture.frames import Event, Hello, Layout, Loss, Reset, Run, Status
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description
from octavo.pipeline.recording import Recording, joined
from octavo.recordings.counts import check_rails
from octavo.recordings.folders import marked_simulated, recording_name
from octavo.recordings.source import Source
from octavo.recordings.units import convert

# Every count that a frame can carry, in the order of its bits.
_ALL_COUNTS = np.arange(1 << 16, dtype=np.uint16).view(np.int16)


@dataclass(frozen=True)
class BoardFault:
    """A fault that the board itself reported. With no `end_s`, it lasted to the stream's end."""

    time_s: float
    end_s: float | None
    channel: str | None
    fault: str

    def plain(self) -> dict[str, Any]:
        return asdict(self)


class Unsuited(OctavoError):
    """A firmware build does not sample what the description needs."""


class _Input:
    """One of the description's channels, among the columns that a build sends."""

    def __init__(self, source: str, layout: Layout, channel: Channel) -> None:
        names = [scale.name for scale in layout.channels]
        if channel.name not in names:
            raise Unsuited(f"{source} has no channel {channel.name}; it has {', '.join(names)}")
        self._source, self._channel, self._column = source, channel, names.index(channel.name)
        self._scale = scale = layout.channels[self._column]
        # Frames carry the scale in single precision.
        is_alike = np.allclose([scale.gain, scale.zero], [channel.gain, channel.zero], 1e-6, 0)
        self._is_rescaled = not (is_alike and scale.unit == channel.unit)
        if self._is_rescaled:
            values = convert(scale.to_values(_ALL_COUNTS), scale.unit, channel.unit)
            if values is None:
                raise Unsuited(
                    f"{source} has {channel.name} in {scale.unit!r}, not {channel.unit!r}"
                )
            self._values, self._counts = values, channel.to_counts(values)
            self._histogram = np.zeros(len(_ALL_COUNTS), np.int64)

    def counts(self, run: Run) -> NDArray[np.int16]:
        counts = run.counts[:, self._column]
        if not self._is_rescaled:
            return counts
        np.add.at(self._histogram, counts.view(np.uint16), 1)
        return self._counts[counts.view(np.uint16)]

    def notes(self) -> list[str]:
        if not self._is_rescaled:
            return []
        channel, scale, seen = self._channel, self._scale, self._histogram > 0
        rails = check_rails(
            self._values[seen],
            channel,
            lambda _: self._source,
            "check its gain and zero",
            self._histogram[seen],
        )
        return [
            f"{self._source}: rescaled {channel.name}, which the board read with gain "
            f"{scale.gain:g} {scale.unit} and zero {scale.zero:g}, to gain {channel.gain:g} "
            f"{channel.unit} and zero {channel.zero:g}",
            *rails,
        ]


class StreamAdapter:
    """Takes a board's events in order, from a file or live.

    A board may be flashed again in mid-stream. Each build that suits the description is used.
    """

    def __init__(self, source: str, description: Description, name: str = "") -> None:
        self.faults: list[BoardFault] = []
        self.simulated = False
        # Why the present build's samples are being left out.
        self.unsuited: Unsuited | None = None
        self._source, self._description, self._name = source, description, name
        self._clock = SampleClock()
        self._layout: Layout | None = None
        self._inputs: dict[Layout, list[_Input]] = {}
        self._left_out: list[str] = []
        self._segments = self._lost = self._resets = 0

    def take(self, event: Event) -> Recording | None:
        """The block of samples that the event holds, if any."""
        match event:
            case Hello():
                self._greet(event)
            case Run() if self._layout and not self.unsuited:
                return self._block(event, self._layout)
            case Status() if self._layout:
                self._note_status(event, self._layout)
            case Loss():
                self._lost += event.samples
            case Reset():
                self._resets += 1
        return None

    def finish(self) -> list[str]:
        """Notes for the user. Refuses a stream in which nothing could be used."""
        if not self._segments:
            raise self.unsuited or OctavoError(f"{self._source} holds no samples")
        notes = [note for build in self._inputs.values() for at in build for note in at.notes()]
        if self._segments > 1:
            notes.append(
                f"{self._source} is in {self._segments:,} segments: {self._lost:,} samples were "
                f"lost, and the board restarted {self._resets:,} time(s)"
            )
        return notes + self._left_out

    def _greet(self, hello: Hello) -> None:
        self._clock.greet(hello)
        if hello.layout == self._layout:
            return
        self._layout, self.unsuited = hello.layout, None
        try:
            if hello.layout not in self._inputs:
                self._inputs[hello.layout] = self._inputs_of(hello.layout)
            self.simulated |= hello.layout.simulated
        except Unsuited as error:
            self.unsuited = error
            start_s = self._clock.seconds(hello.index)
            self._left_out.append(f"left out the firmware that starts at {start_s:.1f} s: {error}")

    def _inputs_of(self, layout: Layout) -> list[_Input]:
        rate_hz = self._description.rate_hz
        if not math.isclose(layout.rate_hz, rate_hz, rel_tol=1e-4):
            raise Unsuited(
                f"{self._source} was captured at {layout.rate_hz:g} Hz, not {rate_hz:g} Hz"
            )
        return [_Input(self._source, layout, channel) for channel in self._description.channels]

    def _block(self, run: Run, layout: Layout) -> Recording:
        self._segments += not run.continues
        return Recording(
            self._name,
            np.column_stack([each.counts(run) for each in self._inputs[layout]]),
            _lines(layout, run, self._description),
            self._clock.seconds(run.index),
            run.origin or 0,
            run.continues,
        )

    def _note_status(self, status: Status, layout: Layout) -> None:
        time_s = round(self._clock.seconds(status.index), 6)
        channel, fault = layout.channel_name(status.channel), ", ".join(status.faults.words)
        if self.faults and (last := self.faults[-1]).end_s is None:
            if (last.channel, last.fault) == (channel, fault):
                return
            self.faults[-1] = replace(last, end_s=time_s)
        if fault:
            self.faults.append(BoardFault(time_s, None, channel, fault))


class CaptureSegments:
    """A capture's samples in blocks, decoded as they are asked for.

    `notes`, `faults` and `simulated` are known after one pass. With `keep`, that pass leaves the
    blocks in a temporary file, from which later passes read them.
    """

    def __init__(self, path: Path, description: Description, keep: bool = False) -> None:
        self.notes: list[str] = []
        self.faults: list[BoardFault] = []
        self.simulated = False
        self.started = started_at(path)
        self._path, self._description, self._keep = path, description, keep
        self._kept: tuple[IO[bytes], int] | None = None

    def __iter__(self) -> Iterator[Recording]:
        if self._kept:
            return _read_back(*self._kept)
        return self._spooled(self._decoded()) if self._keep else self._decoded()

    def _decoded(self) -> Iterator[Recording]:
        adapter = StreamAdapter(str(self._path), self._description, recording_name(self._path))
        for event in iter_capture(self._path):
            if (block := adapter.take(event)) is not None:
                yield block
        self.notes, self.faults = adapter.finish(), adapter.faults
        self.simulated = adapter.simulated or marked_simulated(self._path)

    def _spooled(self, blocks: Iterable[Recording]) -> Iterator[Recording]:
        spool = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, spool.close)
        for block in blocks:
            pickle.dump(block, spool)
            yield block
        self._kept = spool, spool.tell()


def capture_source(path: Path, description: Description) -> Source:
    """The whole capture, as one recording for each segment."""
    capture = CaptureSegments(path, description)
    segments: list[list[Recording]] = []
    for block in capture:
        if not block.continues:
            segments.append([])
        segments[-1].append(block)
    return Source(list(map(joined, segments)), capture.notes, capture.started, capture.simulated)


def _read_back(spool: IO[bytes], end: int) -> Iterator[Recording]:
    position = 0
    while position < end:
        spool.seek(position)
        block, position = pickle.load(spool), spool.tell()
        yield block


def _lines(layout: Layout, run: Run, description: Description) -> NDArray[np.uint16] | None:
    wanted = {line.name: line.bits for line in description.lines}
    words = [
        (levels & (1 << wanted[name]) - 1) << description.line_shift(name)
        for name, levels in layout.line_levels(run.lines).items()
        if name in wanted
    ]
    return np.bitwise_or.reduce(words) if words else None
