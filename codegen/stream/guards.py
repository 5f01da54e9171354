"""The C that holds a lane to its task's limits. The reference is `pipeline.guards`."""

from dataclasses import dataclass

from octavo.codegen.c.templates import render
from octavo.codegen.stream.lane import LaneCode
from octavo.codegen.stream.source import counter_type, plus
from octavo.pipeline.guards import collapse_label
from octavo.pipeline.limits import MAX_STEPS, LimitSteps
from octavo.pipeline.signals import INPUT
from octavo.pipeline.triggers.cycle import Cycle


@dataclass(frozen=True)
class CycleGuard:
    """What `guards.c.j2` needs. With only sensors to watch, `limits` is None."""

    limits: LimitSteps | None
    watches_sensors: bool
    alarms: list[int]
    collapse_label: int
    # Expressions for the level at the foot of the swell, and at the newest sample.
    baseline: str = ""
    newest: str = ""
    # A cast, where the difference of two levels can overflow 16 bits.
    widen: str = ""

    @property
    def needs_level(self) -> bool:
        return self.limits is not None and self.limits.deflates


def watch_sensors(lane: LaneCode) -> str | None:
    """An expression for each sample, with the bits OCTAVO_RAILED and OCTAVO_STUCK."""
    sensors = lane.task.limits.sensor_steps(lane.wiring) if lane.task.limits else {}
    calls = []
    for signal, steps in sensors.items():
        longest = max(steps.stuck, steps.railed)
        counter = counter_type(longest + 1)
        last, seen = lane.state("last_count", "int16_t"), lane.state("times_seen", counter)
        context = {"steps": steps, "longest": longest, "counter": counter}
        function = lane.source.once(
            steps,
            "watch_sensor",
            lambda name, context=context: render("stream/sensor.c.j2", name=name, **context),  # type: ignore[misc]
        )
        calls.append(f"{function}(&{last}, &{seen}, {lane.recent(signal)})")
    return " |\n        ".join(calls) or None


def guard_fields(trigger: Cycle, lane: LaneCode) -> tuple[str, ...]:
    """These go before the tracker's slopes, as an AVR reaches only 64 bytes from a pointer."""
    if not (lane.task.limits and lane.task.limits.cycle):
        return ()
    limits = lane.task.limits.cycle.steps(trigger, lane.wiring)
    fields = ["int16_t baseline;", "int8_t unusual;", "uint8_t steep, holding, collapsed;"]
    fields.append("uint8_t low_samples, high_samples;")
    if limits.max_period:
        fields.append(f"{counter_type(limits.max_period)} idle;")
    if limits.max_idle is not None:
        fields.append(f"{counter_type(trigger.steps(lane.wiring).rise_timeout + 1)} creeping;")
    return tuple(fields)


def cycle_guard(trigger: Cycle, lane: LaneCode) -> CycleGuard | None:
    task, wiring = lane.task, lane.wiring
    if not task.limits:
        return None
    watches_sensors = bool(task.limits.sensor_steps(wiring))
    if watches_sensors:
        lane.state("sensors", "uint8_t")
    alarms = [task.labels.index(label) for label in task.decision.alarms]
    if task.limits.cycle is None:
        return CycleGuard(None, True, alarms, collapse_label(task)) if watches_sensors else None

    steps, limits = trigger.steps(wiring), task.limits.cycle.steps(trigger, wiring)
    signal = wiring.signals[INPUT]
    return CycleGuard(
        limits,
        watches_sensors,
        alarms,
        collapse_label(task),
        baseline=plus(lane.lagged_at_event(INPUT, steps.lag + limits.baseline_lead), -steps.rest),
        newest=plus(lane.recent(INPUT), -steps.rest),
        widen="(int32_t)" if signal.high - signal.low > MAX_STEPS else "",
    )
