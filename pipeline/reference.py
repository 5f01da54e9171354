"""The Python execution of a description: float64, over whole recordings."""

from dataclasses import dataclass, replace

import numpy as np

from octavo.pipeline.description import Description, Lane
from octavo.pipeline.guards import guard
from octavo.pipeline.outcome import Fault, Floats, Occurrences, Outcomes
from octavo.pipeline.primitives import Primitive, Scene
from octavo.pipeline.recording import Recording
from octavo.pipeline.signals import Signals


@dataclass(frozen=True)
class Measurements:
    occurrences: Occurrences
    # A column per feature. Rows with a fault mean nothing.
    features: Floats
    # For training, which fits templates and combines the leaves again.
    scene: Scene
    leaves: dict[Primitive, Floats]


def measure(lane: Lane, recording: Recording) -> Measurements:
    """Finds a lane's cycles, windows or rows, and their features. It needs no model."""
    task = lane.task
    signals = Signals(lane.wiring, recording)
    found = task.trigger.find(signals)
    scene = Scene(signals, found)
    leaves = {leaf: leaf.compute(scene) for leaf in task.leaves}

    fault, first = found.fault, found.first
    for start, end in task.spans(scene.rate_hz):
        fault = np.where((fault == 0) & ~scene.whole(start, end), Fault.CUT_OFF, fault)
        first = np.minimum(first, scene.at(start) - lane.wiring.history - lane.wiring.settling)
    occurrences = replace(found, fault=fault.astype(np.int8), first=first)
    features = np.column_stack([feature.value.combine(leaves) for feature in task.features])
    return Measurements(occurrences, features, scene, leaves)


def run_lane(lane: Lane, recording: Recording) -> Outcomes:
    measured = measure(lane, recording)
    task = lane.task
    outcomes = task.decision.report(task.trained_model, measured.occurrences, measured.features)
    if task.raw_window:  # The board sends it as samples, and not again with the decision.
        outcomes = replace(outcomes, values=outcomes.values[:, measured.features.shape[1] :])
    return guard(task, measured.scene.signals, outcomes)


def run(description: Description, recording: Recording) -> list[Outcomes]:
    """What the chip should decide, for each of the description's lanes."""
    return [run_lane(lane, recording) for lane in description.lanes]
