"""Captures: the bytes from a serial port, untouched."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from octavo.common.errors import OctavoError
from octavo.common.progress import reporter
from octavo.pipeline.capture.decoder import Decoder, FrameCounts
from octavo.pipeline.capture.frames import (
    DecisionFrame,
    Event,
    Hello,
    Layout,
    Loss,
    Reset,
    Run,
    Status,
    Unwrapper,
)
from octavo.pipeline.recording import joined

__all__ = ["Capture", "iter_capture", "read_capture"]

CHUNK_BYTES = 1 << 20
SNIFF_BYTES = 1 << 18
# Large binary files hold a passing CRC by chance, but not several close together.
SNIFF_FRAMES = 3
NOTE_FORMAT = "octavo-capture-note"


@dataclass(frozen=True)
class Capture:
    layout: Layout
    runs: list[Run]
    decisions: list[DecisionFrame]
    statuses: list[Status]
    hellos: list[Hello]
    losses: list[Loss]
    resets: list[Reset]
    tally: FrameCounts
    # The sample index at which other firmware took over. The lists above end there.
    changed_at: int | None = None


class SampleClock:
    """The time of each sample index, in a stream whose rate changes if its firmware does."""

    def __init__(self) -> None:
        self._index, self._time_s, self._rate_hz = 0, 0.0, 0.0

    def greet(self, hello: Hello) -> None:
        if self._rate_hz not in (0, hello.layout.rate_hz):
            self._index, self._time_s = hello.index, self.seconds(hello.index)
        self._rate_hz = hello.layout.rate_hz

    def seconds(self, index: int) -> float:
        return self._time_s + (index - self._index) / self._rate_hz


def is_capture(path: Path) -> bool:
    with path.open("rb") as file:
        return len(set(Unwrapper().feed(file.read(SNIFF_BYTES)))) >= SNIFF_FRAMES


def capture_layout(path: Path) -> Layout:
    """That of the first hello, for which only the start of the file is read."""
    return next(event.layout for event in iter_capture(path) if isinstance(event, Hello))


def iter_capture(path: Path, decoder: Decoder | None = None) -> Iterator[Event]:
    decoder, report = decoder or Decoder(), reporter(f"Reading {path}")
    with path.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            yield from decoder.feed(chunk)
            report(f"{file.tell() / 1e6:,.0f} MB")
    yield from decoder.finish()
    if decoder.layout is None:
        raise OctavoError(f"{path} cannot be read as a capture: {decoder.why_unread()}")


def read_capture(path: Path) -> Capture:
    decoder = Decoder()
    found: dict[type, list] = {
        kind: [] for kind in (Run, DecisionFrame, Status, Hello, Loss, Reset)
    }
    changed_at = None
    for event in iter_capture(path, decoder):
        if isinstance(event, Hello) and found[Hello] and event.layout != found[Hello][0].layout:
            changed_at = event.index
            break
        if type(event) in found:
            found[type(event)].append(event)
    return Capture(
        found[Hello][0].layout,
        join_runs(found[Run]),
        found[DecisionFrame],
        found[Status],
        found[Hello],
        found[Loss],
        found[Reset],
        decoder.tally,
        changed_at,
    )


def join_runs(runs: Iterable[Run]) -> list[Run]:
    """Merges each run with those that continue it."""
    groups: list[list[Run]] = []
    for run in runs:
        if not (groups and run.continues):
            groups.append([])
        groups[-1].append(run)
    return [joined(group) for group in groups]


def note_path(capture: Path) -> Path:
    return capture.with_name(capture.name + ".json")


def note_text(started: datetime, port: str, baud: int) -> str:
    note = {"format": NOTE_FORMAT, "version": 1, "started": started.isoformat()}
    return json.dumps({**note, "port": port, "baud": baud}, indent=1) + "\n"


def started_at(capture: Path) -> datetime | None:
    """The wall-clock time of a capture's start, if `record` left its note beside it."""
    try:
        return datetime.fromisoformat(json.loads(note_path(capture).read_bytes())["started"])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
