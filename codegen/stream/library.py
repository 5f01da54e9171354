"""Puts the lanes together behind `NAME_init`, `NAME_step`, `NAME_gap` and `NAME_clear`."""

from dataclasses import dataclass

from octavo.codegen.c.kernels import kernel_files
from octavo.codegen.c.templates import render
from octavo.codegen.c.text import MAX_NAME_LENGTH, check_name
from octavo.codegen.stream.lane import LaneCode, Stepping, emit_trigger
from octavo.codegen.stream.self_test import self_test_source
from octavo.codegen.stream.source import MAX_IDENTIFIER_LENGTH, LibrarySource, identifier, unique
from octavo.codegen.stream.trace import trace_header
from octavo.common.errors import OctavoError
from octavo.common.schema import import_modules
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description, Lane
from octavo.pipeline.outcome import Fault

DEFAULT_NAME = "octavo_model"
# Each model is named after the library and its task.
MAX_LIBRARY_NAME = MAX_NAME_LENGTH - MAX_IDENTIFIER_LENGTH - len("_task_16")
# Prefixes that would repeat a name in the tracker's C, or in the library's own.
RESERVED = ("cycle", "trace")


@dataclass(frozen=True)
class Input:
    """A channel that some lane reads."""

    column: int
    channel: Channel
    identifier: str

    @property
    def shift(self) -> int:
        """The fraction bits that leave `OCTAVO_RESCALE` room for the channel's range."""
        return 29 - (self.channel.max_count - self.channel.min_count).bit_length()


@dataclass(frozen=True)
class Instance:
    lane: Lane
    code: LaneCode
    stepping: Stepping


def generate_library(
    description: Description, name: str = DEFAULT_NAME, *, checks: bool = True
) -> dict[str, str]:
    """`NAME.h`, `NAME.c`, `NAME_trace.h` and every file that they need, by flat name.

    Without `checks` there is no trace or self-test, which Octavo's own firmware does not need.
    """
    if len(check_name(name)) > MAX_LIBRARY_NAME:
        raise OctavoError(f"a pipeline's name can have at most {MAX_LIBRARY_NAME} characters")
    if not description.tasks:
        raise OctavoError("the description has no task to generate C for")
    for family in ("filters", "triggers", "primitives", "decisions"):
        import_modules(f"{__package__}.{family}")

    source = LibrarySource(name)
    instances = _instances(description, source)
    source.files |= kernel_files("octavo_rescale.h", "octavo_frames.h")
    context = {
        "name": name,
        "NAME": name.upper(),
        "description": description,
        "source": source,
        "instances": instances,
        "inputs": _inputs(description),
        "checks": checks,
        "max_values": max_values(description),
        "faults": list(Fault),
        "constants": _constants(description),
        "phase_lanes": sum(each.stepping.reports_phases for each in instances),
        "guarded_lanes": sum(
            1 << number for number, lane in enumerate(description.lanes) if lane.task.limits
        ),
        "alarms": [
            (number, lane.task.labels.index(label))
            for number, lane in enumerate(description.lanes)
            for label in lane.task.decision.alarms
        ],
    }
    if checks:
        context["self_test"] = self_test_source(description, name, _model_names(source, instances))
        source.files[f"{name}_trace.h"] = trace_header(description, name)
    return source.files | {
        f"{name}.h": render("stream/library.h.j2", **context),
        f"{name}.c": render("stream/library.c.j2", **context),
    }


def max_values(description: Description) -> int:
    """The length of a decision's array, which C does not allow to be 0."""
    return max(1, *(len(task.value_names) for task in description.tasks))


def _instances(description: Description, source: LibrarySource) -> list[Instance]:
    """One for each lane. Lanes share their code where their signals are scaled alike."""
    emitted: dict[object, tuple[LaneCode, Stepping]] = {}
    instances = []
    for lane in description.lanes:
        wiring = lane.wiring
        limits = [(each.valid_counts, each.may_be_blank) for _, each in wiring.inputs.values()]
        key = lane.task.name, *wiring.signals.values(), *limits, wiring.valve_bit is None
        if key not in emitted:
            taken = [*RESERVED, *(code.prefix for code, _ in emitted.values())]
            code = LaneCode(source, lane, unique(identifier(lane.task.name, "task"), taken))
            emitted[key] = code, emit_trigger(lane.task.trigger, code)
        instances.append(Instance(lane, *emitted[key]))
    return instances


def _model_names(source: LibrarySource, instances: list[Instance]) -> list[str]:
    names = dict.fromkeys(f"{source.name}_{each.code.prefix}" for each in instances)
    return [name for name in names if f"{name}.h" in source.files]


def _constants(description: Description) -> dict[str, int]:
    """Names for the numbers in a decision, which retraining on other labels may change."""
    constants: dict[str, int] = {}

    def define(number: int, kind: str, *names: str) -> None:
        words = [kind, *(identifier(name, kind) for name in names)]
        constants[unique("_".join(words).upper(), constants)] = number

    for number, lane in enumerate(description.lanes):
        define(number, "lane", lane.task.name, *([lane.channel] if lane.task.channels else []))
    for task in description.tasks:
        for number, label in enumerate(task.labels):
            define(number, "label", task.name, label)
        for score in task.decision.score_tolerances():
            define(task.value_names.index(score), "value", task.name, score)
        for number, channel in enumerate(getattr(task.decision, "channels", ())):
            define(number, "blamed", task.name, channel)
    return constants


def _inputs(description: Description) -> dict[int, Input]:
    read = {column for lane in description.lanes for column, _ in lane.wiring.inputs.values()}
    inputs: dict[int, Input] = {}
    for column in sorted(read):
        channel = description.channels[column]
        taken = (other.identifier for other in inputs.values())
        inputs[column] = Input(column, channel, unique(identifier(channel.name, "channel"), taken))
    return inputs
