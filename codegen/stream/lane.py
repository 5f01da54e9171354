"""The C of one task, which all of its channels share if they are scaled alike."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import singledispatch
from typing import Any

from octavo.codegen.c.templates import render
from octavo.codegen.c.text import comment_text, float_literal
from octavo.codegen.stream.history import History
from octavo.codegen.stream.source import LibrarySource, identifier, plus, unique
from octavo.codegen.stream.task_model import compile_task
from octavo.common.errors import OctavoError
from octavo.pipeline.decisions import Decision
from octavo.pipeline.description import Lane
from octavo.pipeline.filters import Filter
from octavo.pipeline.primitives import Primitive
from octavo.pipeline.signals import INPUT
from octavo.pipeline.spans import Instant
from octavo.pipeline.task import Feature
from octavo.pipeline.triggers import Trigger


@dataclass(frozen=True)
class Accumulator:
    """What a statistic keeps. `{state}` and `{value}` are filled into its statements."""

    name: str
    ctype: str
    add: str
    # The first value of a plain integer. A struct has None, and starts as zeros.
    initial: str | None = None
    # An int16_t expression of `{state}` that is all the statistic needs at the end, if one is.
    summary: str | None = None

    def reset(self, state: str) -> str:
        if self.initial is None:
            return f"memset(&{state}, 0, sizeof {state});"
        return f"{state} = {self.initial};"

    def result(self, state: str) -> str:
        return (self.summary or "{state}").replace("{state}", state)

    def adding(self, state: str, value: str) -> str:
        return self.add.replace("{state}", state).replace("{value}", value)


@dataclass(frozen=True)
class Accumulation:
    accumulator: Accumulator
    signal: str
    start: Instant
    end: Instant

    @property
    def is_kept_at_deflation(self) -> bool:
        """Its feeding goes on past the deflation, in case a sharper edge follows."""
        return (self.start.anchor, self.end.anchor) == ("start", "deflation")


@dataclass
class EventTimes:
    """Where a trigger's events fall: a sample count from its start, or a C expression for one."""

    anchors: dict[str, int | str]
    longest: int
    # The pointer to the struct that holds the accumulators.
    owner: str
    flags: dict[str, str] = field(default_factory=dict)


class LaneCode:
    def __init__(self, source: LibrarySource, lane: Lane, prefix: str) -> None:
        self.source, self.task, self.wiring, self.prefix = source, lane.task, lane.wiring, prefix
        self.lane = lane
        self.type = f"{source.name}_{prefix}_lane"
        self.pointer = f"{self.type} OCTAVO_RAM *lane"
        self.fields: list[str] = []
        self.accumulations: dict[Accumulation, str] = {}
        self.histories: dict[str, History] = {}
        for signal in self.wiring.signals:
            stem = signal if signal == INPUT else f"{identifier(signal, 'signal')}_sample"
            taken = (history.name for history in self.histories.values())
            self.histories[signal] = History(unique(stem, taken))
        # What the model reads.
        self.model_input = "values"
        self.timeline = EventTimes({}, 0, "lane")
        self.named_samples: dict[str, str] = {}
        self._field_names: list[str] = []
        self._shared: dict[Primitive, str | None] = {}
        self._statements: list[str] = []
        self.step_signature = f"static void {prefix}_step({', '.join(self._parameters())})"

    def _parameters(self) -> list[str]:
        return [
            self.pointer,
            *(f"int16_t {self.histories[signal].name}" for signal in self.wiring.inputs),
            *(["uint8_t valve"] if self.reads_valve else []),
            "uint8_t number",
            f"{self.source.name}_result OCTAVO_RAM *result",
        ]

    @property
    def reads_valve(self) -> bool:
        return self.wiring.valve_bit is not None and self.task.trigger.watches_valve

    def field_name(self, stem: str) -> str:
        self._field_names.append(unique(stem, self._field_names))
        return self._field_names[-1]

    def state(self, stem: str, ctype: str, length: int | None = None) -> str:
        """Adds a field that starts as zeros, and returns it as an lvalue."""
        name = self.field_name(stem)
        self.fields.append(f"{ctype} {name}{'' if length is None else f'[{length}]'};")
        return f"lane->{name}"

    def recent(self, signal: str, back: int = 0) -> str:
        """The sample `back` before a signal's newest."""
        return self.histories[signal].read(back)

    def lagged(self, signal: str, lag: int) -> str:
        """A signal as it was `lag` samples before the channels' newest."""
        sample = self.recent(signal, lag - self.wiring.signals[signal].delay)
        return self.named_samples.get(sample, sample)

    def lagged_at_event(self, signal: str, lag: int) -> str:
        """Like `lagged`, for a statement that runs about once a cycle."""
        return self.histories[signal].read_rarely(lag - self.wiring.signals[signal].delay)

    def name_sample(self, signal: str, lag: int) -> str:
        """Like `lagged`, but read from the history once a step, into a variable."""
        if (sample := self.lagged(signal, lag)).endswith("]"):
            self.named_samples[sample] = f"{self.histories[signal].name}_{lag}_ago"
        return self.lagged(signal, lag)

    def invalid(self, lag: int, rail: str | None = None) -> str:
        """A condition that is true if an input is out of range, or the signal `rail` at its top."""
        conditions = []
        for signal, (_, channel) in self.wiring.inputs.items():
            low, high = channel.valid_counts
            high = min(high, channel.max_count - (signal == rail))
            if channel.may_be_blank and (low, high) == (-32767, 32767):
                continue
            # Unsigned wrap-around makes one comparison of two.
            sample = self.lagged(signal, lag)
            offset = f"((uint16_t){sample} - {low & 0xFFFF}u)" if low else sample
            outside = f"(uint16_t){offset} > {high - low}u"
            blank = f"({outside} && {sample} != INT16_MIN)"
            conditions.append(blank if channel.may_be_blank else outside)
        return " || ".join(conditions) or "0"

    def accumulate(self, accumulator: Accumulator, signal: str, over: Primitive) -> str:
        """Feeds the span of `over` to an accumulator, and returns its final state or summary."""
        [(start, end)] = over.spans(self.wiring.rate_hz)
        accumulation = Accumulation(accumulator, signal, start, end)
        if accumulation not in self.accumulations:
            self.accumulations[accumulation] = self.field_name(accumulator.name)
        state = f"{self.timeline.owner}->{self.accumulations[accumulation]}"
        return state if accumulation.is_kept_at_deflation else accumulator.result(state)

    def length(self, over: Primitive, extra: int = 0) -> int | str:
        """The samples in a span, plus `extra`: a number, or a C expression if it varies."""
        [(start, end)] = over.spans(self.wiring.rate_hz)
        first, last = self.timeline.anchors[start.anchor], self.timeline.anchors[end.anchor]
        count = end.offset - start.offset + 1 + extra
        if first == last:
            return count
        if isinstance(first, str):
            return plus(f"({last} - {first})", count)
        return last - first + count if isinstance(last, int) else plus(last, count - first)

    def most(self, over: Primitive) -> int:
        """The most samples that a span can hold."""
        [(start, _)] = over.spans(self.wiring.rate_hz)
        length = self.length(over)
        return length if isinstance(length, int) else self.timeline.longest - start.offset + 1

    def in_units(self, signal: str, total: str, count: int | str = 1, centred: int = 0) -> str:
        """The mean value of `count` samples whose steps, less `centred` each, sum to `total`."""
        info = self.wiring.signals[signal]
        if isinstance(count, int):
            value = f"{total} * {float_literal(info.gain / count)}"
        else:
            value = f"{total} * {float_literal(info.gain)} / (float){count}"
        remainder = (info.zero - centred) * info.gain
        return f"({value} - {float_literal(remainder)})" if remainder else f"({value})"

    def value(self, primitive: Primitive) -> str:
        """A float expression. What several features share is worked out once."""
        if primitive not in self._shared:
            return emit_primitive(primitive, self)
        if (name := self._shared[primitive]) is None:
            expression = emit_primitive(primitive, self)
            self._shared[primitive] = name = f"part{sum(map(bool, self._shared.values())) + 1}"
            self.before_features(f"const float {name} = {expression};")
        return name

    def before_features(self, statement: str) -> None:
        """Runs a statement once when deciding, ahead of the expressions that need it."""
        if statement not in self._statements:
            self._statements.append(statement)

    def predictor(self, **options: Any) -> str:
        """Compiles the task's model, and returns the name of its predict function."""
        name = f"{self.source.name}_{self.prefix}"
        self.source.include(f"{name}.h", compile_task(self.lane, name=name, **options).files)
        return f"{name}_predict"

    def measuring(self, features: Sequence[Feature]) -> list[str]:
        """Statements that work these features out from the accumulators, into `values`."""
        uses: Counter[Primitive] = Counter()
        for feature in features:
            uses.update(_parts(feature.value, uses))
        self._shared = {part: None for part, count in uses.items() if count > 1}
        self._statements = []
        for feature in features:
            position = self.task.features.index(feature)
            assignment = f"values[{position}] = {self.value(feature.value)};"
            self._statements.append(f"{assignment} /* {comment_text(feature.name)} */")
        return self._statements

    def judging(self, features: Sequence[Feature]) -> list[str]:
        """Statements that add these features to `values`, and then set `label`."""
        return [*self.measuring(features), *emit_decision(self.task.decision, self)]

    def filtering(self) -> dict[str, str]:
        """The expression for each filter's next sample."""
        return {name: emit_filter(stage, self) for name, stage in self.wiring.filters.items()}

    def render(self, template: str, **context: object) -> None:
        """Defines the lane's type and functions, once every use of its signals is known."""
        filters = self.filtering()
        self.source.types.append(render("stream/lane.h.j2", lane=self))
        self.source.definitions.append(render(template, lane=self, filters=filters, **context))


def _parts(primitive: Primitive, seen: Counter[Primitive]) -> Iterator[Primitive]:
    """A primitive and, unless it has been counted already, all that it is made of."""
    known = primitive in seen
    yield primitive
    if not known:
        for operand in getattr(primitive, "of", ()):
            yield from _parts(operand, seen)


# Each kind of stage registers its C with one of these, in a module of the matching package.


@dataclass(frozen=True)
class Stepping:
    """What a trigger's emitter tells the library about the `PREFIX_step` that it defined."""

    max_decisions: int = 1
    # Whether it defined `PREFIX_gap`. Otherwise lost samples just zero the lane.
    handles_gaps: bool = False
    # Whether it adds to `result->phases`.
    reports_phases: bool = False


@singledispatch
def emit_trigger(trigger: Trigger, lane: LaneCode) -> Stepping:
    """Defines `lane.step_signature`, and adds its state to `lane.fields`. Zeros start it."""
    raise OctavoError(f"the {trigger.kind} trigger has no C")


@singledispatch
def emit_filter(stage: Filter, lane: LaneCode) -> str:
    """An int16_t expression for the next output, evaluated once for each sample."""
    raise OctavoError(f"the {stage.kind} filter has no C")


@singledispatch
def emit_primitive(primitive: Primitive, lane: LaneCode) -> str:
    """A float expression, for when the cycle or window has ended."""
    raise OctavoError(f"the {primitive.kind} primitive has no C")


@singledispatch
def emit_decision(decision: Decision, lane: LaneCode) -> list[str]:
    """Statements that set `label`, and any scores, from the features in `values`."""
    raise OctavoError(f"the {decision.kind} decision has no C")
