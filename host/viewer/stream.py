"""Fills a timeline from a board's events, read from a capture or live."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from octavo.host.replay.run import Replayer
from octavo.host.viewer.timeline import (
    BY_BOARD,
    BY_NOBODY,
    BY_REFERENCE,
    Mark,
    PlotRow,
    Timeline,
)
from octavo.pipeline.capture import SampleClock
from octavo.pipeline.capture.frames import (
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
)
from octavo.pipeline.decision_records import DecisionRecord, from_board
from octavo.pipeline.description import Description
from octavo.recordings.captures import StreamAdapter, Unsuited
from octavo.recordings.units import convert


class StreamReader:
    """Shows the board's decisions, or the reference's if the model is not the board's own.

    The rows are those of the stream's first firmware build.
    """

    def __init__(self, timeline: Timeline, description: Description | None) -> None:
        self.clock = SampleClock()
        self._timeline = timeline
        self._given = description
        self._model = model = description if description and description.tasks else None
        self._layout: Layout | None = None
        self._adapter = model and StreamAdapter(timeline.name, model)
        self._replayer = model and Replayer(model, timeline.decisions.append, timeline.live)
        self._alarm = False

    @property
    def unsuited(self) -> Unsuited | None:
        """Why the model cannot judge what the board now sends."""
        return self._adapter.unsuited if self._adapter else None

    def feed(self, events: Iterable[Event]) -> None:
        for event in events:
            block = self._adapter.take(event) if self._adapter else None
            if isinstance(event, Hello):
                self._greet(event)
            elif self._layout is None or isinstance(event, Phase | StateFrame):
                continue
            elif isinstance(event, Run):
                self._add(event, self._layout)
                if block is not None and self._replayer and self._by_reference:
                    self._replayer.add(block)
            elif isinstance(event, DecisionFrame):
                if not self._by_reference:
                    decided = from_board(self._layout, event, self._model)
                    self._timeline.decisions.append(self._retimed(decided, event))
            else:
                self._mark(event, self._layout)

    def finish(self) -> list[str]:
        """Notes for the user. Refuses a stream of which the model could read nothing."""
        if self._replayer:
            self._replayer.finish()
        return self._adapter.finish() if self._adapter else []

    @property
    def _by_reference(self) -> bool:
        model, layout = self._model, self._layout
        return bool(model and layout and model.model_hash != layout.model_hash)

    def _greet(self, hello: Hello) -> None:
        timeline, before, layout = self._timeline, self._layout, hello.layout
        self.clock.greet(hello)
        if layout == before:
            return
        if self.unsuited and timeline.live and before is None:
            raise self.unsuited
        self._layout = judge = layout
        maker = BY_BOARD if layout.lanes else BY_NOBODY
        if self._model and self._by_reference:
            judge, maker = Layout.of(self._model), BY_REFERENCE
        timeline.judged_by(judge, self._given)
        facts = [layout.board, f"{layout.rate_hz:g} Hz", maker]
        facts += ["model trained on simulated data"] * judge.simulated
        facts += ["serial-fed"] * layout.serial_fed
        timeline.facts = list(dict.fromkeys(timeline.facts + facts))
        if before is None:
            timeline.period_s = 1 / layout.rate_hz
            timeline.rows = layout_rows(layout)
            return
        if self._replayer:
            self._replayer.finish(interrupted=True)
        shown = {row.name for row in timeline.rows}
        hidden = ", ".join(row.name for row in layout_rows(layout) if row.name not in shown)
        time_s = self.clock.seconds(hello.index)
        text = "other firmware starts" + (f"; not shown: {hidden}" if hidden else "")
        timeline.marks.append(Mark(time_s, time_s, text))

    def _add(self, run: Run, layout: Layout) -> None:
        scales = dict(zip(layout.channels, run.counts.T, strict=True))
        by_name = {scale.name: scale for scale in scales}
        levels, blank = layout.line_levels(run.lines), np.full(len(run.counts), np.nan)

        def column(row: PlotRow) -> NDArray:
            if row.digital or (scale := by_name.get(row.name)) is None:
                return levels.get(row.name, blank)
            values = convert(scale.to_values(scales[scale]), scale.unit, row.unit)
            return blank if values is None else values

        times_s = self.clock.seconds(run.index) + np.arange(len(blank)) / layout.rate_hz
        self._timeline.add(times_s, list(map(column, self._timeline.rows)), run.continues)

    def _retimed(self, decided: DecisionRecord, decision: DecisionFrame) -> DecisionRecord:
        time_s, decided_s = (
            round(self.clock.seconds(decision.index - age), 6) for age in (decision.age, 0)
        )
        return replace(decided, time_s=time_s, decided_s=decided_s)

    def _mark(self, event: Loss | Reset | Status, layout: Layout) -> None:
        length, texts = 0, []
        if isinstance(event, Reset):
            texts.append("the board reset")
        elif isinstance(event, Loss):
            length = event.samples
            texts.append(f"{length:,} samples lost" if length else "a frame was lost")
        else:
            if event.alarm and not self._alarm:
                texts.append("the board raised its alarm")
            self._alarm = event.alarm
            if event.faults:
                texts.append(layout.fault_text(event))
        start_s, end_s = (self.clock.seconds(event.index + samples) for samples in (0, length))
        self._timeline.marks += [Mark(start_s, end_s, text) for text in texts]


def layout_rows(layout: Layout) -> list[PlotRow]:
    channels = [PlotRow(channel.name, channel.unit) for channel in layout.channels]
    return channels + [PlotRow(line.name, digital=True) for line in layout.lines]
