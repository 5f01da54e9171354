"""Windows, each with its own accumulators while it is open."""

from collections import defaultdict
from dataclasses import dataclass

from octavo.codegen.stream.guards import watch_sensors
from octavo.codegen.stream.lane import EventTimes, LaneCode, Stepping, emit_trigger
from octavo.codegen.stream.source import counter_type
from octavo.pipeline.primitives.raw_window import RawWindow
from octavo.pipeline.triggers.window import Windowed


@dataclass(frozen=True)
class WindowBuffer:
    """A raw window, laid out as its model reads it. Overlapping windows share it."""

    array: str
    filled: str
    size: int
    # Places from one sample of a channel to its next.
    stride: int
    # By its channel's first place.
    samples: dict[int, str]


def _buffer(window: RawWindow, lane: LaneCode) -> WindowBuffer:
    steps, size = window.steps(lane.wiring), window.size(lane.wiring)
    stride, apart = (1, steps) if window.channels_first else (len(window.channels), 1)
    samples = {
        number * apart: lane.name_sample(signal, lane.wiring.delay)
        for number, signal in enumerate(window.channels)
    }
    lane.model_input = "samples"
    filled = lane.state("filled", counter_type(steps))
    return WindowBuffer(lane.state("samples", "int16_t", size), filled, size, stride, samples)


@emit_trigger.register(Windowed)
def _window(trigger: Windowed, lane: LaneCode) -> Stepping:
    wiring = lane.wiring
    length, hop, lag = trigger.length(wiring), trigger.hop(wiring), wiring.delay
    lane.timeline = EventTimes({"start": 0, "end": length - 1}, length - 1, "window")
    raw = lane.task.raw_window and _buffer(lane.task.raw_window, lane)
    judging = lane.judging(lane.task.carried_features)

    fields = [f"{counter_type(length)} left;", "uint8_t spoiled;"]
    resets, adds = [], defaultdict(list)
    for part, name in lane.accumulations.items():
        fields.append(f"{part.accumulator.ctype} {name};")
        resets.append(part.accumulator.reset(f"window->{name}"))
        sample = lane.name_sample(part.signal, lag)
        # `left` counts down, from `length - 1` at the window's first sample.
        most, least = (length - 1 - trigger.position(wiring, at) for at in (part.start, part.end))
        limits = [f"left <= {most}u"] * (most < length - 1) + [f"left >= {least}u"] * (least > 0)
        adds[" && ".join(limits)].append(part.accumulator.adding(f"window->{name}", sample))

    window_type = lane.source.struct(f"{lane.prefix}_window", fields)
    slots, warm_up = -(-length // hop), wiring.history + lag
    lane.render(
        "stream/triggers/window.c.j2",
        windows=lane.state("windows", window_type, slots),
        until_next=lane.state("until_next", counter_type(hop)),
        next_slot=lane.state("next_slot", "uint8_t") if slots > 1 else None,
        warmed=lane.state("warmed", counter_type(warm_up)) if warm_up else None,
        sensors=watch_sensors(lane),
        invalid=lane.invalid(lag),
        window_type=window_type,
        left_type=counter_type(length),
        length=length,
        hop=hop,
        lag=lag,
        slots=slots,
        warm_up=warm_up,
        judging=judging,
        raw=raw,
        resets=resets,
        adds=adds,
    )
    return Stepping()
