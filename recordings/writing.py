"""Writes data folders."""

import io
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from octavo.common.output import staged_folder
from octavo.common.progress import tracked
from octavo.pipeline.channels import MISSING, Channel
from octavo.pipeline.description import Description
from octavo.pipeline.recording import Recording
from octavo.recordings.folders import LABELS, MARKER, marker_text
from octavo.recordings.labels import Interval, format_labels
from octavo.recordings.source import Texts
from octavo.recordings.spreadsheet import as_text_cell, csv_cell


def write_data(
    folder: Path,
    description: Description,
    recordings: Collection[Recording],
    intervals: Iterable[Interval] = (),
    simulated: bool = True,
    force: bool = False,
    *,
    sample_labels: Mapping[str, ArrayLike] | None = None,
    audio: bool = False,
    channel_heading: str = "channel",
) -> None:
    with staged_folder(folder, "data", force) as scratch:
        for recording in tracked(f"Writing {folder}", recordings):
            path = scratch / f"{recording.name}{'.wav' if audio else '.csv'}"
            path.parent.mkdir(parents=True, exist_ok=True)
            if audio:
                path.write_bytes(_as_wav(description, recording))
            else:
                labels = sample_labels.get(recording.name) if sample_labels else None
                path.write_bytes(format_recording(description, recording, labels).encode())
        if intervals := list(intervals):
            text = format_labels(intervals, channel_heading)
            (scratch / LABELS).write_bytes(text.encode())
        (scratch / MARKER).write_bytes(marker_text(simulated).encode())


def format_recording(
    description: Description, recording: Recording, labels: ArrayLike | None = None
) -> str:
    """A CSV file that reads back to the same counts."""
    columns: dict[str, Iterable[str]] = {}
    if not is_tabular(description):
        times = recording.start_s + np.arange(len(recording)) / description.rate_hz
        columns["time_s"] = map(str, times.round(6).tolist())
    for channel, counts in zip(description.channels, recording.counts.T, strict=True):
        if channel.name not in description.reading.units:
            columns[usual_heading(channel)] = _value_cells(channel, counts)
        else:
            # A bare heading would be read in the unit declared for the user's own files.
            unscaled = channel.replace(gain=1.0, zero=0.0, valid_min=None, valid_max=None)
            columns[f"{channel.name}_counts"] = _value_cells(unscaled, counts)
    if recording.lines is not None:
        for line in description.lines:
            states = recording.lines >> description.line_shift(line.name) & (1 << line.bits) - 1
            columns[line.name] = map(str, states.tolist())
    if labels is not None:
        distinct, positions = np.unique(np.asarray(labels).astype(str), return_inverse=True)
        cells = np.array([_cell(label) for label in distinct.tolist()], dtype=object)
        columns[description.reading.label or "label"] = cells[positions]
    rows = map(",".join, zip(*columns.values(), strict=True))
    return "\n".join([",".join(map(_cell, columns)), *rows, ""])


def is_tabular(description: Description) -> bool:
    """Whether each row is a case of its own, so that time means nothing."""
    return {task.trigger.kind for task in description.tasks} == {"row"}


def usual_heading(channel: Channel) -> str:
    return f"{channel.name}_kpa" if channel.unit == "kPa" else channel.name


def _value_cells(channel: Channel, counts: ArrayLike) -> Texts:
    distinct, positions = np.unique(counts, return_inverse=True)
    # Two digits finer than a count.
    values = channel.to_values(distinct).round(2 - int(np.floor(np.log10(channel.gain))))
    cells = np.array([f"{value:.12g}" for value in values], dtype=object)
    cells[distinct == MISSING] = ""
    return cells[positions]


def _cell(text: str) -> str:
    return csv_cell(as_text_cell(text))


def _as_wav(description: Description, recording: Recording) -> bytes:
    import soundfile

    channels = zip(description.channels, recording.counts.T, strict=True)
    values = np.column_stack([channel.to_values(counts) for channel, counts in channels])
    samples = np.clip(np.rint(values * 32768), -32768, 32767).astype(np.int16)
    wav = io.BytesIO()
    soundfile.write(wav, samples, round(description.rate_hz), format="WAV")
    return wav.getvalue()
