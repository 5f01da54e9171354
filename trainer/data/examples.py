"""A task's cycles, windows or rows in a data set, measured once and shared by every fold."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from octavo.common.progress import tracked
from octavo.pipeline import reference
from octavo.pipeline.decisions.anomaly import Anomaly
from octavo.pipeline.description import MAX_LANES, Description, Lane
from octavo.pipeline.outcome import Fault, Floats, Indices, Occurrences
from octavo.pipeline.primitives import Primitive, Scene
from octavo.pipeline.primitives.correlation import Correlation
from octavo.pipeline.signals import Signals
from octavo.pipeline.task import Feature, Task
from octavo.pipeline.triggers.window import Window
from octavo.recordings import Dataset, LabelledRecording
from octavo.trainer.data.health import health_of

Texts = NDArray[np.str_]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Examples:
    """Every array has a row per occurrence, faults and unlabelled ones included."""

    description: Description
    task: Task
    dataset: Dataset
    # The data's label, or "".
    labels: Texts
    # Indices into `dataset.recordings` and `description.lanes`.
    recording: Indices
    lane: Indices
    # Each row's share of its recording's duration.
    seconds: Floats
    # With the trigger's own faults only: whether a span is cut off depends on the features in use.
    occurrences: Occurrences
    cut_off: Mapping[Primitive, Mask]
    # A correlation's shapes, and any other leaf's values.
    leaves: Mapping[Primitive, Floats]
    # By recording and lane: what its signals have worked out, for every fold to use.
    shared: dict[tuple[int, int], dict[Any, Any]] = field(default_factory=dict)
    # All of the data's rows under each window that has been tried.
    _framings: dict[Window, "Examples"] = field(default_factory=dict, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def usable(self) -> Mask:
        """The rows to learn from: labelled, and free of faults."""
        return (self.labels != "") & (self.faults(self.task.features) == 0)

    @property
    def time_s(self) -> Floats:
        starts = np.array([each.recording.start_s for each in self.dataset.recordings])
        return starts[self.recording] + self.occurrences.trigger / self.description.rate_hz

    @property
    def runs(self) -> list[slice]:
        """The stretches of rows that come, in order of time, from one recording on one channel."""
        changes = np.flatnonzero(np.diff(self.recording) | np.diff(self.lane)) + 1
        edges = [0, *changes.tolist(), len(self)] if len(self) else []
        return [slice(start, stop) for start, stop in itertools.pairwise(edges)]

    @property
    def too_short(self) -> list[str]:
        """The names of the labelled recordings that hold no whole window, and so have no row."""
        if not isinstance(self.task.trigger, Window):
            return []
        recordings = self.dataset.recordings
        judged = {recordings[at].recording.name for at in np.unique(self.recording)}
        labelled = (
            each.recording.name
            for each in recordings
            if each.intervals or (each.sample_labels is not None and any(each.sample_labels))
        )
        return [name for name in dict.fromkeys(labelled) if name not in judged]

    def take(self, rows: Any) -> Self:
        """The rows that a mask, a slice or ascending indices select."""
        return replace(self, **{name: _take(getattr(self, name), rows) for name in _BY_ROW})

    def faults(self, features: Sequence[Feature]) -> NDArray[np.int8]:
        fault = self.occurrences.fault.copy()
        for leaf in _leaves(features):
            # What training added, such as a kernel bank, spans a whole window.
            fault[(fault == 0) & self.cut_off.get(_without_templates(leaf), False)] = Fault.CUT_OFF
        return fault

    def shapes(self, leaf: Correlation) -> Floats:
        return self.leaves[_without_templates(leaf)]

    def values(self, features: Sequence[Feature]) -> Floats:
        """A column for each feature. Correlations must have templates."""
        known = {
            leaf: leaf.against(self.shapes(leaf))
            if isinstance(leaf, Correlation)
            else self.leaves.get(leaf)
            for leaf in _leaves(features)
        }
        leaves = {leaf: values for leaf, values in known.items() if values is not None}
        leaves |= self._computed([leaf for leaf in known if leaf not in leaves])
        return np.column_stack([feature.value.combine(leaves) for feature in features])

    def _computed(self, leaves: list[Primitive]) -> dict[Primitive, Floats]:
        parts: dict[Primitive, list[Floats]] = {leaf: [] for leaf in leaves}
        for run in self.runs if leaves else ():
            wiring = self.description.lanes[self.lane[run.start]].wiring
            recording = self.dataset.recordings[self.recording[run.start]].recording
            scene = Scene(Signals(wiring, recording), _take(self.occurrences, run))
            for leaf, values in parts.items():
                values.append(leaf.compute(scene))
        return {leaf: np.concatenate(values or [np.empty(0)]) for leaf, values in parts.items()}

    def framed(self, window: Window) -> "Examples":
        """The same stretches of data under another window.

        A window is left out if it shares a sample with any row that these examples were taken from.
        """
        if window == self.task.trigger or not isinstance(self.task.trigger, Window):
            return self
        own, other = self._all_under(self.task.trigger), self._all_under(window)
        apart = own.take(~np.isin(own.places("start"), self.places("start")))
        begun = np.searchsorted(np.sort(apart.places("start")), other.places("end"), side="right")
        ended = np.searchsorted(np.sort(apart.places("end")), other.places("start"))
        return other.take(np.isin(other.recording, self.recording) & (begun == ended))

    def places(self, anchor: str) -> Indices:
        """Each row's sample at an anchor, as a number that rises through lanes and recordings."""
        return ((self.recording * MAX_LANES + self.lane) << 32) + self.occurrences.anchors[anchor]

    def _all_under(self, window: Window) -> "Examples":
        if window not in self._framings:
            task = self.task.replace(trigger=window)
            tasks = [task if each.name == task.name else each for each in self.description.tasks]
            measured = measure_examples(self.description.replace(tasks=tasks), task, self.dataset)
            self._framings[window] = replace(measured, _framings=self._framings)
        return self._framings[window]


_BY_ROW = ("labels", "recording", "lane", "seconds", "occurrences", "cut_off", "leaves")


def measure_examples(description: Description, task: Task, dataset: Dataset) -> Examples:
    lanes = [pair for pair in enumerate(description.lanes) if pair[1].task.name == task.name]
    parts = []
    for number, labelled in enumerate(tracked(f"Measuring {task.name}", dataset.recordings)):
        found = [_measure(lane, labelled) for _, lane in lanes]
        total = max(1, sum(len(part["labels"]) for part in found))
        share = len(labelled.recording) / description.rate_hz / total
        for (index, _), part in zip(lanes, found, strict=True):
            constants = {"recording": number, "lane": index, "seconds": share}
            parts.append(part | {k: np.full(len(part["labels"]), v) for k, v in constants.items()})
    columns = _join(parts)
    if isinstance(task.decision, Anomaly):
        columns["labels"] = health_of(columns["labels"], task.decision, dataset)
    examples = Examples(description, task, dataset, **columns)
    if isinstance(task.trigger, Window):
        examples._framings[task.trigger] = examples
    return examples


def _measure(lane: Lane, labelled: LabelledRecording) -> dict[str, Any]:
    measured = reference.measure(lane, labelled.recording)
    scene = measured.scene
    cut_off, leaves = {}, {}
    for leaf, values in measured.leaves.items():
        key = _without_templates(leaf)
        leaves[key] = leaf.shapes(scene) if isinstance(leaf, Correlation) else values
        cut_off[key] = np.zeros(len(values), dtype=bool)
        for span in leaf.spans(scene.rate_hz):
            cut_off[key] |= ~scene.whole(*span)
    found = scene.occurrences
    is_window = isinstance(lane.task.trigger, Window)
    at = (found.trigger + found.anchors["end"]) // 2 if is_window else found.trigger
    labels = labelled.label_at(lane.channel, at)
    return {"labels": labels, "occurrences": found, "cut_off": cut_off, "leaves": leaves}


def _leaves(features: Sequence[Feature]) -> set[Primitive]:
    return {leaf for feature in features for leaf in feature.value.leaves()}


def _without_templates(leaf: Primitive) -> Primitive:
    return leaf.replace(templates=()) if isinstance(leaf, Correlation) else leaf


def _columns(occurrences: Occurrences) -> dict[str, Any]:
    return {each.name: getattr(occurrences, each.name) for each in fields(occurrences)}


def _take(value: Any, rows: Any) -> Any:
    if isinstance(value, Occurrences):
        return Occurrences(**_take(_columns(value), rows))
    if isinstance(value, dict):
        return {key: _take(column, rows) for key, column in value.items()}
    return value[rows]


def take_occurrences(occurrences: Occurrences, rows: Any) -> Occurrences:
    return _take(occurrences, rows)


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], Occurrences):
        return Occurrences(**_join([_columns(part) for part in parts]))
    if isinstance(parts[0], dict):
        return {key: _join([part[key] for part in parts]) for key in parts[0]}
    return np.concatenate(parts)
