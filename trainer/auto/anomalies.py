"""The project for healthy data: a few statistics of each channel, and the anomaly recipe."""

import statistics

import numpy as np

from octavo.pipeline.decisions.anomaly import Anomaly
from octavo.pipeline.description import Description
from octavo.pipeline.primitives import Primitive
from octavo.pipeline.primitives.arithmetic import Difference
from octavo.pipeline.primitives.statistics import Deviation, Mean, MeanStep, PeakToPeak
from octavo.pipeline.task import Feature, Task
from octavo.pipeline.triggers.window import Window
from octavo.recordings import Dataset
from octavo.trainer.auto.features import MAX_NAME_STEM
from octavo.trainer.auto.windows import MAX_SAMPLES, MAX_SERIES_SPREAD, window_lengths
from octavo.trainer.project import Project
from octavo.trainer.project.scales import WIDE_RANGE
from octavo.trainer.recipes.anomaly import AnomalyDetector

WINDOW_S, USUAL_SAMPLES, MIN_SAMPLES = 1.0, 12, 4
MIN_WINDOWS = 16
# With more channels than these, an Uno has RAM for fewer statistics, and then for no overlap.
FEW_CHANNELS, MAX_OVERLAPPED_CHANNELS = 4, 10


def anomaly_project(description: Description, dataset: Dataset, window_s: float | None) -> Project:
    rate_hz, channels = description.rate_hz, description.channels
    if window_s is None:
        length = _usual_length(dataset, rate_hz)
    else:
        length = round(window_lengths(dataset, rate_hz, window_s)[0] * rate_hz)
    half_s = length // 2 / rate_hz
    overlaps = half_s and len(channels) <= MAX_OVERLAPPED_CHANNELS
    features = []
    for channel in channels:
        name = channel.name
        level = Mean(signal=name)
        values: dict[str, Primitive] = {
            "mean": level,
            "deviation": Deviation(signal=name),
            # It shows a sudden change in a level whose own range is wide because it drifts.
            "trend": Difference(
                of=(Mean(signal=name, start=f"start+{half_s:.9f}".rstrip("0")), level)
            ),
        }
        if len(channels) <= FEW_CHANNELS:
            values |= {"mean_step": MeanStep(signal=name), "range": PeakToPeak(signal=name)}
        features += [
            Feature(name=f"{name[:MAX_NAME_STEM]}_{kind}", value=value, unit=channel.unit)
            for kind, value in values.items()
        ]
    window = Window(length_s=length / rate_hz, hop_s=half_s if overlaps else None)
    task = Task(name="state", trigger=window, features=features, decision=Anomaly())
    # One healthy recording says little of how steadily later ones will be logged.
    description = with_room_for_faults(description).replace(tasks=(task,), resample=True)
    return Project(description=description, recipes={task.name: AnomalyDetector()})


def with_detector(project: Project) -> Project:
    """The same rows and features, with an anomaly detector in place of the model."""
    [task] = project.description.tasks
    description = with_room_for_faults(project.description)
    description = description.replace(tasks=(task.replace(decision=Anomaly()),))
    return project.replace(description=description, recipes={task.name: AnomalyDetector()})


def with_room_for_faults(description: Description) -> Description:
    """A scale that was fitted to healthy values gets 16 bits, so that a fault's values fit too.

    The steps stay as they are. Readings that are already counts keep their range.
    """
    if all((each.gain, each.zero) == (1, 0) for each in description.channels):
        return description
    low, high = WIDE_RANGE
    channels = [
        each.replace(min_count=min(low, each.min_count), max_count=max(high, each.max_count))
        for each in description.channels
    ]
    hardware = {
        board: own | {"source": "serial"} if own["source"] == "adc" else own
        for board, own in description.hardware.items()
    }
    return description.replace(channels=channels, hardware=hardware)


def _usual_length(dataset: Dataset, rate_hz: float) -> int:
    """About a second, but short enough for the data to hold many windows."""
    lengths = [len(each.recording) for each in dataset.recordings]
    wanted = int(np.clip(round(WINDOW_S * rate_hz), USUAL_SAMPLES, MAX_SAMPLES))
    usual = statistics.median_low(lengths)
    # Recordings of about one length are cases, and each of them should hold a window.
    shortest = min(length for length in lengths if length * MAX_SERIES_SPREAD >= usual)
    return max(MIN_SAMPLES, min(wanted, sum(lengths) // MIN_WINDOWS, shortest))
