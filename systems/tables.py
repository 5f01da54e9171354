"""What the systems whose data are rows of readings share."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description
from octavo.pipeline.primitives.events import Value
from octavo.pipeline.recording import Recording
from octavo.pipeline.task import Feature
from octavo.recordings import write_data


def plain_readings(channels: Iterable[Channel]) -> tuple[Feature, ...]:
    return tuple(
        Feature(name=channel.name, unit=channel.unit, value=Value(signal=channel.name))
        for channel in channels
    )


def write_labelled_rows(
    folder: Path,
    description: Description,
    recordings: list[Recording],
    labels: Mapping[str, Any],
    simulated: bool,
    force: bool,
) -> None:
    write_data(folder, description, recordings, (), simulated, force, sample_labels=labels)
