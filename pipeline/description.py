"""The whole path from samples to decisions as plain data, and its file, `model.json`."""

import functools
import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from octavo.common.errors import OctavoError
from octavo.common.output import write_file
from octavo.common.schema import Schema, first_problem
from octavo.pipeline.channels import Channel, Line, Name
from octavo.pipeline.reading_settings import Reading
from octavo.pipeline.signals import INPUT, Wiring
from octavo.pipeline.task import Task

__all__ = ["Description", "load_description"]

FORMAT = "octavo-model"
VERSION = 1
SIGNATURE = f'"format": "{FORMAT}"'.encode()
MAX_BYTES = 256 << 20
MAX_LANES = 16
LINE_BITS = 16
NOT_DECIDING = ("name", "unit", "stuck_s", "valve", "aliases", "usual_rms")


class Provenance(Schema):
    tool_version: str
    simulated: bool
    data_hash: str
    # A hash of each training recording's counts, to recognise it under any name.
    recordings: tuple[str, ...] = ()
    seed: int = 0


@dataclass(frozen=True)
class Lane:
    """A task as it runs on one channel."""

    task: Task
    # The channel's name, or the task's where it has no channel of its own.
    channel: str
    wiring: Wiring


class Description(Schema):
    format: Literal["octavo-model"] = "octavo-model"
    version: Literal[1] = 1
    system: Name
    rate_hz: float = Field(ge=1e-3, le=100_000)
    # Whether recordings at other rates are converted, instead of refused.
    resample: bool = False
    reading: Reading = Reading()
    channels: tuple[Channel, ...] = Field(min_length=1, max_length=64)
    lines: tuple[Line, ...] = ()
    tasks: tuple[Task, ...] = ()
    # Each board's settings, which only the firmware's generator reads.
    hardware: dict[str, dict[str, Any]] = Field(default_factory=dict)
    provenance: Provenance | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        inputs: list[Channel | Line] = [*self.channels, *self.lines]
        for names in (
            [INPUT, *(each.name.lower() for each in inputs)],
            [task.name for task in self.tasks],
        ):
            if repeated := [name for name in names if names.count(name) > 1]:
                raise ValueError(f"the name {repeated[0]!r} is taken")
        if sum(line.bits for line in self.lines) > LINE_BITS:
            raise ValueError(f"the lines need more than {LINE_BITS} bits")
        if len(self.lanes) > MAX_LANES:
            raise ValueError(f"at most {MAX_LANES} pairs of a task and a channel can run")
        for lane in self.lanes:
            try:
                _check_lane(lane)
            except OverflowError:
                name = lane.task.name
                raise ValueError(f"task {name!r} has a time or scale out of all range") from None
            except ValueError as error:
                raise ValueError(f"task {lane.task.name!r}: {error}") from None
        return self

    @functools.cached_property
    def lanes(self) -> list[Lane]:
        return [
            Lane(task, channel or task.name, self._wiring(task, channel))
            for task in self.tasks
            for channel in task.channels or (None,)
        ]

    @property
    def has_alarm(self) -> bool:
        """Whether any label latches the alarm."""
        return any(task.decision.alarms for task in self.tasks)

    @property
    def unguarded_tasks(self) -> list[str]:
        """Those trained before there were limits, to which training would now add some."""
        return [
            task.name
            for task in self.tasks
            if task.limits is None and task.trigger.kind in ("cycle", "window")
        ]

    def line_shift(self, name: str) -> int:
        names = [line.name for line in self.lines]
        if name not in names:
            raise ValueError(f"there is no line named {name!r}")
        return sum(line.bits for line in self.lines[: names.index(name)])

    def _wiring(self, task: Task, own_channel: str | None) -> Wiring:
        channels = {each.name: (column, each) for column, each in enumerate(self.channels)}
        if clash := sorted(task.filters.keys() & {INPUT, *channels}):
            raise ValueError(f"filter {clash[0]!r} has the name of a channel")
        valve = None
        if own_channel is not None:
            if own_channel not in channels:
                raise ValueError(f"task {task.name!r} runs on {own_channel!r}, not a channel")
            channels[INPUT] = channels[own_channel]
            valve = channels[INPUT][1].valve
        needed = task.signals
        if unknown := sorted(needed - channels.keys() - task.filters.keys()):
            hint = "; list the task's channels" if INPUT in unknown else ""
            raise ValueError(f"task {task.name!r} has no signal named {unknown[0]!r}{hint}")
        return Wiring(
            rate_hz=self.rate_hz,
            inputs={name: source for name, source in channels.items() if name in needed},
            filters={name: stage for name, stage in task.filters.items() if name in needed},
            valve_bit=None if valve is None else self.line_shift(valve),
            look_back=max([0, *(-start.offset for start, _ in task.spans(self.rate_hz))]),
            window_s=getattr(task.trigger, "length_s", 0.0),
        )

    @functools.cached_property
    def model_hash(self) -> int:
        """32 bits from what affects decisions.

        Fields at their defaults are left out, so that adding one later changes no stored hash.
        """
        deciding = {
            "rate_hz": self.rate_hz,
            "lanes": [_what_decides(lane) for lane in self.lanes],
        }
        digest = hashlib.sha256(json.dumps(deciding, sort_keys=True).encode()).digest()
        return int.from_bytes(digest[:4])

    def to_json(self) -> str:
        return json.dumps(self.plain(), indent=1, ensure_ascii=False, allow_nan=False) + "\n"

    def save(self, path: Path, force: bool = False) -> None:
        write_file(path, self.to_json(), SIGNATURE, force)


def _check_lane(lane: Lane) -> None:
    wiring, leaves = lane.wiring, lane.task.leaves
    if not wiring.signals:
        raise ValueError("it reads no channel")
    streamed = lane.task.trigger.signals.union(
        *(stage.sources for stage in wiring.filters.values()),
        *(leaf.signals() for leaf in leaves if leaf.kind != "value"),
    )
    if blank := sorted(streamed & wiring.blankable):
        raise ValueError(f"{blank[0]!r} may be blank, so only its plain value can be a feature")
    lane.task.trigger.check(wiring, lane.task.spans(wiring.rate_hz))
    if lane.task.limits:
        lane.task.limits.check(lane.task.trigger, wiring)
    for leaf in leaves:
        if leaf.needs_window and lane.task.trigger.kind != "window":
            raise ValueError(f'a "{leaf.kind}" feature needs the "window" trigger')
        leaf.check(wiring)
    window, model = lane.task.raw_window, lane.task.model
    if window and model and (size := window.size(wiring)) != model.n_features:
        raise ValueError(f"its window holds {size} values, but its model takes {model.n_features}")


def _what_decides(lane: Lane) -> dict[str, Any]:
    def settings(stage: Schema, *unrelated: str) -> list[Any]:
        return [_kinds(stage), stage.plain(exclude_defaults=True, exclude=set(unrelated))]

    task, wiring = lane.task, lane.wiring
    return {
        "inputs": {
            name: [column, settings(channel, *NOT_DECIDING)]
            for name, (column, channel) in wiring.inputs.items()
        },
        "valve": wiring.valve_bit,
        "filters": {name: settings(stage) for name, stage in wiring.filters.items()},
        "trigger": settings(task.trigger),
        "features": [settings(feature.value) for feature in task.features],
        "model": task.model and settings(task.model, "feature_names"),
        "decision": settings(task.decision),
        **({"limits": settings(task.limits)} if task.limits else {}),
    }


def _kinds(value: Any) -> list[str]:
    """The kinds in a stage, depth first: as defaults, they are missing from its other fields."""
    if isinstance(value, Schema):
        fields = [getattr(value, name) for name in sorted(type(value).model_fields)]
        return [*([value.kind] if hasattr(value, "kind") else []), *_kinds(tuple(fields))]
    return [kind for item in value for kind in _kinds(item)] if isinstance(value, tuple) else []


def load_description(path: Path | str) -> Description:
    path = Path(path)
    if path.stat().st_size > MAX_BYTES:
        raise OctavoError(f"{path} is too large for a model: the limit is {MAX_BYTES >> 20} MB")
    try:
        stored = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise OctavoError(f"{path} is damaged, or is not a model.json: {error}") from None
    if not isinstance(stored, dict) or stored.get("format") != FORMAT:
        raise OctavoError(f"{path} is not a model.json written by `octavo train`")
    if isinstance(version := stored.get("version"), int) and version > VERSION:
        raise OctavoError(f"{path} has format version {version}; upgrade Octavo to open it")
    try:
        description = Description.model_validate(stored)
    except ValidationError as error:
        raise OctavoError(f"{path} is damaged: {first_problem(error)}") from None
    if untrained := [task.name for task in description.tasks if task.model is None]:
        raise OctavoError(f"{path} is damaged: task {untrained[0]!r} has no model")
    return description
