"""Fills a timeline from a recording or a capture, with or without a model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from octavo.common.errors import OctavoError
from octavo.host.replay.run import Replayer
from octavo.host.viewer.stream import StreamReader, layout_rows
from octavo.host.viewer.timeline import BY_NOBODY, BY_REFERENCE, Mark, PlotRow, Timeline
from octavo.pipeline.capture import iter_capture, started_at
from octavo.pipeline.capture.frames import Layout
from octavo.pipeline.decision_records import DecisionRecord
from octavo.pipeline.description import Description
from octavo.pipeline.outcome import Floats
from octavo.pipeline.recording import Recording
from octavo.recordings import read_signals, read_source
from octavo.recordings.files import kind_of
from octavo.recordings.labels import Interval
from octavo.recordings.source import Texts

# A step in time of this many periods is drawn as a break.
GAP_PERIODS = 5
MAX_LINE_LEVEL = 15


def load(path: Path, description: Description | None) -> Timeline:
    timeline = Timeline(path.name)
    if kind_of(path) == "capture":
        reader = StreamReader(timeline, description)
        reader.feed(iter_capture(path))
        timeline.status, timeline.started = " ".join(reader.finish()), started_at(path)
        if not timeline.span:
            raise OctavoError(f"{path} holds no samples")
    elif description:
        _load_described(timeline, path, description)
    else:
        _load_signals(timeline, path)
    return timeline


def _load_described(timeline: Timeline, path: Path, description: Description) -> None:
    source, layout = read_source(path, description), Layout.of(description)
    timeline.period_s = 1 / (source.rate_hz or description.rate_hz)
    timeline.started = source.started
    done = 0
    for run in source.segments:
        columns: list[NDArray] = [
            channel.to_values(counts).astype(np.float32)
            for channel, counts in zip(description.channels, run.counts.T, strict=True)
        ]
        columns += layout.line_levels(run.lines).values()
        times_s = run.start_s + np.arange(len(run)) * timeline.period_s
        timeline.rows = layout_rows(layout)[: len(columns)]
        if done:
            timeline.marks.append(Mark(timeline.span[-1], run.start_s, "rows are missing"))
        timeline.add(times_s, columns, continues=False)
        if source.labels is not None:
            labels = source.labels[done : done + len(run)]
            timeline.own_labels += _intervals(labels, times_s, timeline.period_s)
        _decide(timeline, description, run, is_last=run is source.segments[-1])
        done += len(run)
    timeline.judged_by(layout, description)
    maker = BY_REFERENCE if description.tasks else BY_NOBODY
    timeline.facts = [f"{description.rate_hz:g} Hz", maker]
    timeline.facts += ["simulated data"] * source.simulated
    timeline.status = " ".join(source.notes)


def _decide(
    timeline: Timeline, description: Description, segment: Recording, is_last: bool
) -> None:
    """Timed by the file's clock, as its labels are, which may be slightly off the chip's."""

    def retimed(time_s: float) -> float:
        samples = (time_s - segment.start_s) * description.rate_hz
        return round(segment.start_s + samples * timeline.period_s, 6)

    def keep(at: DecisionRecord) -> None:
        timeline.decisions.append(
            replace(at, time_s=retimed(at.time_s), decided_s=retimed(at.decided_s))
        )

    replayer = Replayer(description, keep)
    replayer.add(segment)
    replayer.finish(interrupted=not is_last)


def _load_signals(timeline: Timeline, path: Path) -> None:
    signals = read_signals(path)
    timeline.period_s, timeline.started = 1 / (signals.rate_hz or 1), signals.started
    if signals.time_s is None:
        times_s = np.arange(len(signals.values), dtype=np.float64) * timeline.period_s
        timeline.time_unit = "s" if signals.rate_hz else "rows"
    else:
        times_s = signals.time_s
    if (backwards := np.flatnonzero(np.diff(times_s) < 0)).size:
        raise OctavoError(f"{path}: time runs backwards after {times_s[backwards[0]]:g} s")
    timeline.rows = [
        PlotRow(name, unit, digital=not unit and _is_line(column))
        for name, unit, column in zip(signals.names, signals.units, signals.values.T, strict=True)
    ]
    breaks = np.flatnonzero(np.diff(times_s) > GAP_PERIODS * timeline.period_s) + 1
    breaks = np.union1d(breaks if signals.rate_hz else [], signals.gaps).astype(int)
    columns = np.insert(signals.values, breaks, np.nan, axis=0).T
    timeline.add(np.insert(times_s, breaks, times_s[breaks - 1]), list(columns), continues=False)
    timeline.own_labels = _intervals(signals.labels, times_s, timeline.period_s)
    timeline.facts = [f"{signals.rate_hz:.5g} Hz"] if signals.rate_hz else []
    timeline.facts.append(BY_NOBODY)
    timeline.status = " ".join(signals.notes)


def _is_line(column: Floats) -> bool:
    return bool(((column == np.rint(column)) & (column >= 0) & (column <= MAX_LINE_LEVEL)).all())


def _intervals(labels: Texts | None, times_s: Floats, period_s: float) -> list[Interval]:
    if labels is None:
        return []
    starts = np.append(0, np.flatnonzero(labels[1:] != labels[:-1]) + 1)
    edges = np.append(times_s[starts], times_s[-1] + period_s).tolist()
    return [
        Interval("", label, None, start_s, end_s)
        for label, start_s, end_s in zip(labels[starts], edges, edges[1:], strict=False)
        if label
    ]
