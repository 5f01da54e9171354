"""Makes a project from the data alone, for `octavo train auto`."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from octavo.common.errors import OctavoError
from octavo.pipeline.decisions.anomaly import Anomaly
from octavo.pipeline.decisions.classify import Classify
from octavo.pipeline.decisions.regress import Regress
from octavo.pipeline.description import Description
from octavo.pipeline.sensors import OTHER_SOURCES, shipped_sensors
from octavo.pipeline.triggers.window import Row
from octavo.recordings import Dataset, read_data
from octavo.recordings.labels import as_number
from octavo.recordings.matching import are_measurements
from octavo.trainer.auto.anomalies import anomaly_project, with_detector
from octavo.trainer.auto.captures import captured_description
from octavo.trainer.auto.features import offered_task
from octavo.trainer.auto.supervised import Capacity, supervised_project
from octavo.trainer.data.health import healthy_labels
from octavo.trainer.project import Project, project_from_tables
from octavo.trainer.project.settings import with_settings
from octavo.trainer.project.starter import starter_project

__all__ = ["Capacity", "auto_project"]

READING = "reading."


def auto_project(
    data: Path,
    window_s: float | None = None,
    capacity: Capacity | None = None,
    settings: Mapping[str, Any] | None = None,
    simulated: bool = False,
    sensor: str | None = None,
) -> tuple[Project, Dataset]:
    """Labels give a classifier, numeric targets a regressor, and one label or none a detector.

    `settings` are those of `--set`. The data set's notes say how the files were taken.
    """
    settings = dict(settings or {})
    keys = [key for key in settings if key.startswith(READING)]
    reading = {key.removeprefix(READING): settings.pop(key) for key in keys}
    starter, assumptions = _starter(data, reading, sensor)
    description = starter.description.replace(tasks=())
    is_table = isinstance(starter.description.tasks[0].trigger, Row)
    # Only a task tells the reader that rows need no times.
    layout = starter.description if is_table else description
    dataset = read_data(data, layout, simulated, require_labels=False)
    labels = dataset.labels
    if is_table:
        project = _table_project(starter, data, window_s)
        project = project if len(labels) > 1 else with_detector(project)
    elif len(labels) <= 1:
        project = anomaly_project(description, dataset, window_s)
    else:
        capacity = capacity or Capacity()
        decision = Regress() if are_measurements(dataset.label_counts) else Classify()
        project = supervised_project(description, dataset, window_s, capacity, decision)
    project = with_settings(project, settings)
    if project.description.replace(tasks=()) != description:
        dataset = read_data(data, project.description, simulated)
    notes = [*_notes(project.description), *assumptions]
    notes += _task_notes(project.description, dataset, labels)
    return project, replace(dataset, notes=[*notes, *dataset.notes])


def _starter(
    data: Path, reading: Mapping[str, Any], sensor: str | None
) -> tuple[Project, list[str]]:
    """What `init` would write, and what it assumed. Only a table's keeps its task."""

    def project(source: Path | None) -> tuple[Project, list[str]]:
        starter = starter_project(None, source, reading, sensor)
        return project_from_tables(tomllib.loads(starter.text)), starter.assumptions

    blank, _ = project(None)
    captured = captured_description(data, blank.description.replace(tasks=()))
    if captured is None:
        return project(data)
    task = offered_task(captured, 1 / captured.rate_hz)
    return blank.replace(description=captured.replace(tasks=(task,))), []


def _table_project(starter: Project, data: Path, window_s: float | None) -> Project:
    """Each row is a case, and its columns are the features."""
    if window_s is not None:
        raise OctavoError(
            f"{data} has no times, so a window has no length; give the rate of its rows, as in "
            "--reading rate_hz=100"
        )
    is_classifier = isinstance(starter.description.tasks[0].decision, Classify)
    return with_settings(starter, {}, search=is_classifier)


def _notes(description: Description) -> list[str]:
    channels = description.channels
    notes = [f"Channels at {description.rate_hz:g} Hz: {', '.join(at.name for at in channels)}."]
    if isinstance(description.tasks[0].trigger, Row):
        return []
    scales = [
        f"{each.name} = (count {'+' if each.zero < 0 else '-'} {abs(each.zero):g}) * {each.gain:g}"
        for each in channels
        if (each.gain, each.zero) != (1, 0)
    ]
    sources = [own.get("source", "adc") for own in description.hardware.values()]
    if scales and all(source in OTHER_SOURCES for source in sources):
        place = "analogue pins" if "adc" in sources else "serial port"
        notes += [
            f"The board's counts are taken to mean: {'; '.join(scales)}.",
            f"It will read them from its {place}. For an I2C sensor, pass --sensor "
            f"{' or '.join(shipped_sensors())}.",
        ]
    return notes


def _task_notes(description: Description, dataset: Dataset, labels: list[str]) -> list[str]:
    """How the labels were taken, where that could be otherwise."""
    task = description.tasks[0]
    if isinstance(task.decision, Anomaly):
        found = f"one label, {labels[0]!r}" if labels else "no labels"
        if labels and not healthy_labels(task.decision, dataset):
            return [f"The data has {found}, so the model learns what is normal from the rest."]
        return [f"The data has {found}, so the model learns what is normal, and flags the rest."]
    if isinstance(task.trigger, Row):
        return []
    if isinstance(task.decision, Regress):
        return ["The labels are taken as measurements. For classes: --set decision.kind=class"]
    if len(labels) > 2 and all(as_number(label) is not None for label in labels):
        return ["The labels are taken as classes. For a regressor: --set decision.kind=value"]
    return []
