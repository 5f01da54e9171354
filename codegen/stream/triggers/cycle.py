"""Cycles, followed a few samples late, so that each sample is known to be a peak or not.

No cycle is stored. A span that starts before its event is read back from a signal's history
when the event happens; from then on it is fed as samples come. Since a sharper edge may replace
the deflation, a span that ends there is copied at each candidate.

A feature is worked out as soon as its spans have ended, which leaves little for the sample that
decides.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from octavo.codegen.c.templates import render
from octavo.codegen.stream.guards import cycle_guard, guard_fields, watch_sensors
from octavo.codegen.stream.lane import Accumulation, EventTimes, LaneCode, Stepping, emit_trigger
from octavo.codegen.stream.source import counter_type, plus
from octavo.pipeline.primitives.frames import Analysed
from octavo.pipeline.signals import INPUT
from octavo.pipeline.task import Feature
from octavo.pipeline.triggers.cycle import Cycle, CycleSteps

AGES = {"deflation": "lane->cycle.deflation", "end": "lane->cycle.age"}


@dataclass
class EventStatements:
    """Statements by when they run: at an event, or on each sample that meets a condition."""

    at: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    feeding: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    read_backs: list[dict[str, object]] = field(default_factory=list)


@emit_trigger.register(Cycle)
def _cycle(trigger: Cycle, lane: LaneCode) -> Stepping:
    source, steps = lane.source, trigger.steps(lane.wiring)
    taint = trigger.lead_in(lane.wiring) + steps.lag + 1
    taint_type, fields = counter_type(taint), guard_fields(trigger, lane)

    def define_tracker(name: str) -> str:
        context = {"name": name, "type": f"{source.name}_{name}", "steps": steps}
        context |= {"taint_type": taint_type, "guard_fields": fields}
        source.types.append(render("stream/triggers/tracker.h.j2", **context))
        return render("stream/triggers/tracker.c.j2", library=source.name, **context)

    tracker = source.once((steps, taint_type, fields), "cycle", define_tracker)
    # First in the lane, as the tracker's `gap` expects.
    lane.state("cycle", f"{source.name}_{tracker}")
    flags = {"deflated": "lane->cycle.deflated"}
    lane.timeline = EventTimes({"start": 0, **AGES}, steps.window, "lane", flags)
    early, late = _when_complete(lane, steps, tracker)
    kept = lane.state("values", "float", len(lane.task.features)) if early else None
    judging = [f"memcpy(values, {kept}, sizeof {kept});"] * bool(kept) + lane.judging(late)
    measuring = {when: lane.measuring(features) for when, features in early.items()}
    schedule = EventStatements()
    level = lane.name_sample(INPUT, steps.lag)
    for part, name in lane.accumulations.items():
        _schedule(part, name, lane, steps, schedule)

    alarms = lane.task.decision.alarms
    collapses = bool(alarms and steps.collapse_divisor)
    lane.render(
        "stream/triggers/cycle.c.j2",
        tracker=tracker,
        steps=steps,
        guard=cycle_guard(trigger, lane),
        sensors=watch_sensors(lane),
        judging=judging,
        measuring=measuring,
        kept=kept,
        schedule=schedule,
        level=plus(level, -steps.rest),
        earlier_level=plus(lane.lagged_at_event(INPUT, steps.lag + steps.radius), -steps.rest),
        slope_ahead=lane.lagged(trigger.slope, steps.lag - steps.radius),
        invalid=lane.invalid(0, rail=INPUT),
        taint=taint,
        cut_off=_cut_off(lane, steps),
        collapse_label=lane.task.labels.index(alarms[0]) if collapses else None,
    )
    return Stepping(handles_gaps=True)


def _earliest(steps: CycleSteps) -> dict[str, int]:
    """The least age at each event."""
    deflation = min(steps.earliest_deflation, steps.refractory)
    return {"start": 0, "deflation": deflation, "end": steps.refractory}


def _when_complete(
    lane: LaneCode, steps: CycleSteps, tracker: str
) -> tuple[dict[str, list[Feature]], list[Feature]]:
    """The features that need not wait for the end, by when they are due, and then the others."""
    timed, at_deflation, late, last_age = [], [], [], 1
    for feature in lane.task.features:
        leaves = list(feature.value.leaves())
        ends = [end for leaf in leaves for _, end in leaf.spans(lane.wiring.rate_hz)]
        anchors = {end.anchor for end in ends}
        age = max((end.offset for end in ends), default=0)
        if any(isinstance(leaf, Analysed) for leaf in leaves):
            late.append(feature)  # Features share an analysis, which can be finished only once.
        elif anchors <= {"start"}:
            timed.append(feature)
            last_age = max(last_age, age)
        elif "end" not in anchors and age <= _earliest(steps)["deflation"]:
            at_deflation.append(feature)
        else:
            late.append(feature)
    early = {
        f"lane->cycle.age == {last_age}u": timed,
        f"events & {tracker.upper()}_DEFLATION": at_deflation,
    }
    return {when: features for when, features in early.items() if features}, late


def _schedule(
    part: Accumulation, name: str, lane: LaneCode, steps: CycleSteps, schedule: EventStatements
) -> None:
    accumulator, start, end = part.accumulator, part.start, part.end
    state = f"lane->{name}"
    is_summarised = part.is_kept_at_deflation and accumulator.summary is not None
    lane.fields.append(f"{'int16_t' if is_summarised else accumulator.ctype} {name};")
    if part.is_kept_at_deflation:
        kept, state = state, lane.state(f"{name}_so_far", accumulator.ctype)
        # SDCC cannot assign a struct.
        schedule.at["deflation"].append(
            f"{kept} = {accumulator.result(state)};"
            if is_summarised or accumulator.initial
            else f"memcpy(&{kept}, &{state}, sizeof {kept});"
        )

    # A span that ends before its event is fed that much later.
    behind = max(-end.offset, 0)
    schedule.at[start.anchor].append(accumulator.reset(state))
    if -start.offset >= behind:
        history = lane.histories[part.signal]
        nearest = steps.lag - lane.wiring.signals[part.signal].delay + behind
        count = -start.offset - behind + 1
        if count == 1:
            sample = lane.lagged(part.signal, steps.lag + behind)
            schedule.at[start.anchor].append(accumulator.adding(state, sample))
        else:
            history.keep(nearest + count - 1)
            function = f"{lane.prefix}_read_back_{name}"
            schedule.at[start.anchor].append(f"{function}(lane);")
            schedule.read_backs.append(
                {
                    "function": function,
                    "history": history,
                    "accumulator": accumulator,
                    "state": state,
                    "furthest": nearest + count - 1,
                    "count": count,
                }
            )

    if start.anchor != end.anchor or end.offset > 0:
        elapsed = "age" if start.anchor == "start" else f"(uint16_t)(age - {AGES[start.anchor]})"
        limits = [f"{elapsed} >= {start.offset + behind}u"] * (start.offset + behind > 1)
        limits += [f"age <= {end.offset}u"] * (end.anchor == "start")
        sample = lane.lagged(part.signal, steps.lag + behind)
        schedule.feeding[" && ".join(limits)].append(accumulator.adding(state, sample))


def _cut_off(lane: LaneCode, steps: CycleSteps) -> str:
    """A condition for a cycle that was interrupted, or is too short or too early for a span."""
    earliest = _earliest(steps)
    needed: dict[str, int] = {}

    def require(expression: str, least: int, known: int) -> None:
        if least > known:
            needed[expression] = max(needed.get(expression, 0), least)

    for start, end in lane.task.spans(lane.wiring.rate_hz):
        since_reset = " + ".join(filter(None, ["lane->cycle.start", AGES.get(start.anchor)]))
        known = steps.warm_up + earliest[start.anchor]
        require(since_reset, lane.wiring.history - start.offset, known)
        if end.anchor == "start":
            require(AGES["end"], end.offset, earliest["end"])
        elif start.anchor == "start":
            require(AGES[end.anchor], start.offset - end.offset, earliest[end.anchor])
        elif start.anchor != end.anchor:
            require(f"{AGES['end']} - {AGES['deflation']}", start.offset - end.offset, 0)
    conditions = [f"(uint16_t)({age}) < {least}u" for age, least in needed.items()]
    if (shortest := min(steps.shortest, steps.window)) > needed.get(AGES["end"], earliest["end"]):
        conditions.append(f"(!lane->cycle.deflated && {AGES['end']} < {shortest}u)")
    return " || ".join(conditions)
