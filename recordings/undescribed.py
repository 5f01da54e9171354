"""Reads a file for which there is no description yet."""

import itertools
import pickle
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from octavo.common.errors import OctavoError
from octavo.pipeline.capture import capture_layout
from octavo.pipeline.channels import Channel, Line
from octavo.pipeline.description import Description
from octavo.pipeline.reading_settings import Reading
from octavo.pipeline.signals import INPUT
from octavo.recordings.files import kind_of
from octavo.recordings.source import Floats, NotARecording, NumericColumns
from octavo.recordings.units import key, split_heading, unit_named

SYSTEM = "recording"
MAX_CHANNELS = 64
# Leaves room for a number, and for the suffix of a feature.
MAX_NAME_LENGTH = 50
MAX_RATE_HZ = 96_000
_FULL_SCALE = 32_767

LineNumbers = NDArray[np.int32]


def read_signals(path: Path | str, reading: Reading | None = None) -> NumericColumns:
    path, reading = Path(path), reading or Reading()
    kind = kind_of(path)
    if kind == "capture":
        raise OctavoError(f"{path} is a capture; a table or a sound file is needed")
    if kind == "sound":
        from octavo.recordings.sound import sound_signals

        return sound_signals(path)
    return _table_signals(path, reading)[0]


def signal_blocks(path: Path, scratch: Path) -> Iterator[NumericColumns]:
    """What `read_signals` gives, in blocks of rows. A table's values wait in `scratch`."""
    if kind_of(path) != "table":
        yield read_signals(path)
        return
    from pandas import DataFrame
    from pandas.util import hash_pandas_object

    def set_aside(lines: LineNumbers, values: Floats) -> NDArray[Any]:
        pickle.dump((lines, values), spool)
        # A hash is enough to find the repeated rows.
        return hash_pandas_object(DataFrame(values), index=False).to_numpy()[:, None]

    with tempfile.TemporaryFile(dir=scratch) as spool:
        whole, kept = _table_signals(path, Reading(), set_aside)
        by_row = {name: getattr(whole, name) for name in ("time_s", "labels", "subjects")}
        spool.seek(done := 0)
        while done < len(kept):
            lines, values = pickle.load(spool)
            values = values[np.isin(lines, kept[done : done + len(lines)])]
            rows = slice(done, done := done + len(values))
            own = {name: array[rows] for name, array in by_row.items() if array is not None}
            yield replace(whole, values=values, gaps=(), **own)


def _table_signals(
    path: Path,
    reading: Reading,
    keep: Callable[[LineNumbers, Floats], NDArray[Any]] = lambda lines, values: values,
) -> tuple[NumericColumns, LineNumbers]:
    """Returns also each row's line. `keep` gives what stays in memory of a block's values."""
    from octavo.recordings.formats import table_blocks
    from octavo.recordings.row_labels import RowLabels
    from octavo.recordings.sampling import note_gaps, round_rate, row_spacing
    from octavo.recordings.table import Table, gather
    from octavo.recordings.timing import LOGGED, TimeColumn

    blocks = table_blocks(path, reading)
    first = next(blocks)
    clock = TimeColumn(first, reading)
    labels = RowLabels(first, reading)
    columns = []
    for column, heading in enumerate(first.headings):
        if column not in (*labels.columns, clock.column) and heading != LOGGED:
            values, is_text = first.parsed(column)
            if np.isfinite(values).sum() > is_text.sum():
                columns.append(column)
            elif is_text.any():
                complaint = first.complaint(row := int(is_text.argmax()), column, "a number")
                first.notes.append(f"{first.place(row)}: {complaint}; column left out")
    if not columns:
        raise NotARecording(
            f"{first.place(0)}: no column holds numbers, other than times and labels"
        )
    # By column: the first cell that is no number, and how many there are.
    blanked: dict[int, tuple[str, int]] = {}

    def read(table: Table) -> tuple[Table, dict[str, Any]]:
        times = clock.read(table)
        if (unread := np.isnan(times)).mean() > 0.5 and clock.column is not None:
            row = int(unread.argmax())
            raise table.error(row, table.complaint(row, clock.column, "a time"))
        table.leave_out(unread, "its time is missing or garbled")
        values = np.empty((len(table), len(columns)))
        for index, column in enumerate(columns):
            values[:, index], is_text = table.parsed(column)
            if is_text.any():
                complaint = table.complaint(row := int(is_text.argmax()), column, "a number")
                example, count = blanked.get(column, (f"{table.place(row)}: {complaint}", 0))
                blanked[column] = example, count + int(is_text.sum())
        own = labels.read(table)
        return table, {"time": times[~unread], "values": keep(table.lines, values), **own}

    rows = gather(map(read, itertools.chain([first], blocks)))
    rows.notes += [f"{example}; {count:,} such left blank" for example, count in blanked.values()]
    seconds, rate_hz, gaps = clock.seconds(rows, reading.rate_hz), reading.rate_hz, []
    if seconds is not None and (spacing := row_spacing(seconds, rate_hz)).step > 0:
        rate_hz, gaps = round_rate(spacing), spacing.gaps.tolist()
        note_gaps(rows, seconds, spacing.gaps, spacing.step)
    headings = [first.headings[column] for column in columns]
    names, units = zip(*map(split_heading, headings), strict=True)
    written = [unit or first.units.get(at, "") for unit, at in zip(units, columns, strict=True)]
    signals = NumericColumns(
        headings,
        list(names),
        [known.name if (known := unit_named(unit)) else unit for unit in written],
        rows.arrays["values"],
        seconds,
        rate_hz,
        rows.arrays.get("labels"),
        rows.report(),
        clock.started,
        tuple(gaps),
        rows.arrays.get("subjects"),
    )
    return signals, rows.lines


def describe_recording(path: Path | str) -> Description:
    """A description without tasks, with which `read_recording` reads the file."""
    path = Path(path)
    if kind_of(path) == "capture":
        layout = capture_layout(path)
        return Description(
            system=SYSTEM,
            rate_hz=layout.rate_hz,
            channels=tuple(_wide_channel(*scale) for scale in layout.channels),
            lines=tuple(Line(name=name, bits=bits) for name, bits in layout.lines),
        )
    return describe_signals(read_signals(path), path)


def describe_signals(signals: NumericColumns, path: Path) -> Description:
    names = channel_names(signals.names, path)
    rate_hz, times = signals.rate_hz or 1.0, signals.time_s
    if times is not None and times[-1] > times[0]:
        rate_hz = (len(times) - 1) / (times[-1] - times[0])
    columns = dict(zip(names, signals.headings, strict=True))
    return Description(
        system=SYSTEM,
        rate_hz=float(f"{np.clip(rate_hz, 1e-3, MAX_RATE_HZ):.9g}"),
        resample=True,
        reading=Reading(columns=columns, rate_hz=rate_hz, longest_gap_s=1e9),
        channels=tuple(map(_fitted_channel, names, signals.units, signals.values.T)),
    )


def channel_names(columns: list[str], path: Path) -> list[str]:
    """Names that a description accepts: short enough, and unlike each other."""
    if len(columns) > MAX_CHANNELS:
        raise OctavoError(f"{path} has more than {MAX_CHANNELS} columns of numbers, the limit")
    names = [name[:MAX_NAME_LENGTH] for name in columns]
    if len({INPUT, *map(key, names)}) <= len(names):
        return [f"{name} {index + 1}" for index, name in enumerate(names)]
    return names


def _fitted_channel(name: str, unit: str, values: Floats) -> Channel:
    # Its only numbers may have stood in rows that were skipped.
    known = np.zeros(1) if np.isnan(values).all() else values
    low, high = float(np.nanmin(known)), float(np.nanmax(known))
    if max(-low, high) <= _FULL_SCALE and not np.nan_to_num(values % 1).any():
        return _wide_channel(name, unit, 1.0, 0.0)
    # Half of the range is spare, for the overshoot of resampling.
    gain = (high - low or abs(high)) / _FULL_SCALE or 1.0  # a denormal underflows
    return _wide_channel(name, unit, gain, -(low + high) / 2 / gain)


def _wide_channel(name: str, unit: str, gain: float, zero: float) -> Channel:
    return Channel(
        name=name,
        unit=unit,
        gain=gain,
        zero=zero,
        min_count=-_FULL_SCALE,
        max_count=_FULL_SCALE,
        may_be_blank=True,
    )
