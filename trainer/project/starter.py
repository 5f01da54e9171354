"""A first `project.toml`, blank or fitted to the user's own files."""

import json
import math
import re
import statistics
import tomllib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from octavo.common.errors import OctavoError
from octavo.common.pages import templates_beside
from octavo.common.wording import some
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description
from octavo.pipeline.reading_settings import Reading
from octavo.recordings import NumericColumns, read_signals, read_source
from octavo.recordings.folders import required_files
from octavo.recordings.matching import are_measurements, intervals_by_file, spellings
from octavo.recordings.named_labels import likely_source, named_label
from octavo.recordings.source import NotARecording, Undeclared
from octavo.recordings.undescribed import channel_names
from octavo.trainer.learning.algorithms import ALGORITHMS
from octavo.trainer.project import project_from_tables, validated
from octavo.trainer.project.pulses import Pulses, find_pulses
from octavo.trainer.project.scales import (
    ADC_RANGE,
    WIDE_RANGE,
    WINDOW_SAMPLES,
    RecordedColumn,
    keeps_detail,
    max_gain,
    scaled,
)
from octavo.trainer.project.sensor_channels import every_field, sensor_channels, shipped_sensor

TRIGGERS = ("window", "cycle", "row")
DEFAULT_RATE_HZ = 100.0
MAX_FILES = 50
# Every board has this many analogue pins.
MAX_ON_PINS = 8
MIN_COUNTED_ROWS = 10
MAX_LABELS_NAMED = 20
# So many files, each with a label, are short series and not a table that is split by class.
MIN_SHORT_TRACES, MIN_TRACE_ROWS = 15, 12
# Rows that are lost more often than this are bridged by resampling, or few windows would be whole.
MAX_GAP_SHARE = 0.002
_IDENTIFIER = re.compile(r"(.*[\s_-])?id", re.IGNORECASE)


@dataclass(frozen=True)
class Starter:
    text: str
    notes: list[str]
    # Those of the notes that say how the data was taken, where it could have been otherwise.
    assumptions: list[str]


@dataclass(frozen=True)
class _Survey:
    columns: list[RecordedColumn]
    reading: Reading
    rate_hz: float | None
    files: dict[Path, NumericColumns] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    labels: Counter[str] = field(default_factory=Counter)
    assumptions: list[str] = field(default_factory=list)


def starter_project(
    trigger: str | None = None,
    data: Path | None = None,
    declared: Mapping[str, Any] | None = None,
    sensor_name: str | None = None,
) -> Starter:
    """Without a `trigger`, it is a window, or a row for a table of separate cases."""
    if trigger not in (None, *TRIGGERS):
        raise OctavoError(f"there is no trigger {trigger!r}; choose {', '.join(TRIGGERS)}")
    reading = validated(Reading, _nested(declared or {}), "--reading ")
    sensor = shipped_sensor(sensor_name) if sensor_name else None
    if sensor and trigger not in (None, "window"):
        raise OctavoError("--sensor starts a project with a window; leave out --trigger")
    if data is None:
        column = RecordedColumn("sensor", "sensor", "", [np.array(ADC_RANGE, float)])
        usual_hz = min(DEFAULT_RATE_HZ, (sensor and sensor.max_rate_hz) or math.inf)
        survey = _Survey([column], reading, reading.rate_hz or usual_hz)
    else:
        survey = _survey(data, reading)
    is_table = survey.rate_hz is None and not sensor and not _are_traces(survey)
    trigger, notes = trigger or ("row" if is_table else "window"), list(survey.notes)
    if trigger != "row" and survey.rate_hz is None:
        raise OctavoError(
            f"{data} has no times. If its rows are samples of a signal, give their rate, as in "
            "--reading rate_hz=100; if each row is a case of its own, start a project with "
            "`octavo init --from DATA --trigger row`"
        )
    rate_hz = 1.0 if trigger == "row" else float(f"{survey.rate_hz:.4g}")
    reading, assumptions, on_pins = survey.reading, survey.assumptions, False
    if not sensor:
        channels, on_pins = _channels(survey, trigger == "row", notes)
    elif data is None:
        channels = every_field(sensor)
    else:
        fitted = sensor_channels(sensor, survey.columns, reading)
        channels, reading, assumptions = fitted.channels, fitted.reading, assumptions + fitted.notes
    if data is not None:
        names = ", ".join(channel.name for channel in channels)
        notes += [f"Channels: {names}. Delete any that is no sensor.", *assumptions]
    named = sorted(survey.labels)[:MAX_LABELS_NAMED]
    if is_regression := are_measurements(survey.labels):
        notes.append("The labels are numbers, so the model is a regressor.")
    elif survey.labels:
        notes.append(
            f"The labels are {', '.join(named)}. Name the one to catch "
            "in `alarms`, or pass --alarm LABEL to train."
        )
    context: dict[str, Any] = {
        "trigger": trigger,
        "rate_hz": rate_hz,
        "reading": reading.plain(exclude_defaults=True),
        "sensor": sensor_name,
        "channels": channels,
        "names": [channel.name for channel in channels],
        "on_pins": on_pins,
        "labels": named,
        "is_regression": is_regression,
        "window_s": max(1, round(WINDOW_SAMPLES / rate_hz)),
        "algorithms": list(ALGORITHMS),
    }
    if trigger == "cycle":
        name, pulses = context["cycles"] = _cycles(survey, channels, rate_hz)
        notes.append(
            f"The trigger is fitted to {pulses.count:,} cycles of {name}, "
            f"which last about {pulses.usual_s:.3g} s."
            if pulses.count
            else "The trigger's slopes and times are guesses: set them to your cycle's."
        )
    text = _render(resample=False, **context)
    description = project_from_tables(tomllib.loads(text)).description
    if trigger != "row" and (_is_broken_up(survey) or _first_refusal(survey, description)):
        notes.append("The rows do not come at one steady rate, so resample is on.")
        text = _render(resample=True, **context)
        notes += _first_refusal(survey, description.replace(resample=True))
    return Starter(text, notes, assumptions)


def _nested(declared: Mapping[str, Any]) -> dict[str, Any]:
    """A key such as `units.ax` is one entry of a table."""
    tables = {name: value for name, value in declared.items() if "." not in name}
    for name, value in declared.items():
        table, dot, entry = name.partition(".")
        if dot and isinstance(earlier := tables.get(table, {}), dict):
            tables[table] = earlier | {entry: value}
    return tables


def _survey(data: Path, reading: Reading) -> _Survey:
    """The columns of measurements that all the files have."""
    paths = required_files(data)[0]
    files, strays = {}, []
    for path in paths[:: math.ceil(len(paths) / MAX_FILES)]:
        try:
            files[path] = read_signals(path, reading)
        except Undeclared as error:
            raise Undeclared(error.cause, "with --reading KEY=VALUE") from None
        except NotARecording as error:
            strays.append(error)
    if not files:
        raise strays[0]
    first = _usual_file(files)
    others = [path for path, each in files.items() if set(each.headings).isdisjoint(first.headings)]
    files = {path: each for path, each in files.items() if path not in others}
    tables = [dict(zip(each.headings, each.values.T, strict=True)) for each in files.values()]
    shared = [
        RecordedColumn(heading, name, unit, [table[heading] for table in tables])
        for heading, name, unit in zip(first.headings, first.names, first.units, strict=True)
        if all(heading in table for table in tables)
    ]
    columns = [each for each in shared if not _is_identifier(each)]
    if not columns:
        raise OctavoError(f"no column of measurements is in every file of {data}")
    names = channel_names([each.name for each in columns], data)
    renamed = {at: each.heading for at, each in zip(names, columns, strict=True) if at != each.name}
    notes = [*first.notes, *(f"left out {error}" for error in strays)]
    notes += [f"left out {path}, which has none of the usual columns" for path in others]
    if identifiers := [each.heading for each in shared if _is_identifier(each)]:
        notes.append(
            f"Left out as identifiers or counters: {', '.join(identifiers)}. "
            "If one tells subjects apart, name it as `subject` under [reading]."
        )
    rates = [each.rate_hz for each in files.values() if each.rate_hz]
    labels, assumptions = _labels(data, paths, files, reading, names, notes), []
    source = reading.labels_from or likely_source(paths)
    if labels == Counter() and data.is_dir() and source in ("folders", "files"):
        reading = reading.replace(labels_from=source)
        labels = Counter(filter(None, (named_label(path, source) for path in paths)))
        assumptions.append(
            f"The labels are taken from the names of the {source}: {some(sorted(labels))}. "
            "If those are no classes, pass --reading labels_from=nothing."
        )
    return _Survey(
        [replace(each, name=name) for name, each in zip(names, columns, strict=True)],
        reading.replace(columns=reading.columns | renamed),
        statistics.median_low(rates) if rates else None,
        files,
        notes,
        labels or Counter(),
        assumptions,
    )


def _usual_file(files: dict[Path, NumericColumns]) -> NumericColumns:
    """One with the headings that hold most of the rows."""
    rows: Counter[frozenset[str]] = Counter()
    for each in files.values():
        rows[frozenset(each.headings)] += len(each.values)
    return max(files.values(), key=lambda each: rows[frozenset(each.headings)])


def _labels(
    data: Path,
    paths: list[Path],
    files: dict[Path, NumericColumns],
    reading: Reading,
    names: list[str],
    notes: list[str],
) -> Counter[str] | None:
    """None if they cannot be read."""
    found = Counter(at for each in files.values() if each.labels is not None for at in each.labels)
    channels = tuple(Channel(name=name) for name in names)
    reading = reading.replace(target_range=None)
    description = Description(system="device", rate_hz=1, channels=channels, reading=reading)
    try:
        for intervals in intervals_by_file(data, paths, description, []).values():
            found.update(each.label for each in intervals)
        spelled = spellings(dict.fromkeys(found, str(data)), description)
        return Counter(filter(None, map(spelled.get, found.elements())))
    except OctavoError as error:
        notes.append(f"Before training, mend the labels: {error}")
        return None


def _are_traces(survey: _Survey) -> bool:
    """Whether the rows follow one another: each file has one label, or the values move smoothly."""
    files = survey.files.values()
    rows = statistics.median(len(each.values) for each in files)
    is_labelled_by_file = survey.labels and all(each.labels is None for each in files)
    if is_labelled_by_file and len(files) >= MIN_SHORT_TRACES and rows >= MIN_TRACE_ROWS:
        return True
    if rows < WINDOW_SAMPLES:
        return False
    if len(files) > 1 and all(each.labels is None or len(set(each.labels)) == 1 for each in files):
        return True
    signals = (column.signals[0][np.isfinite(column.signals[0])] for column in survey.columns)
    smooth = [np.diff(each).std() < each.std() / 2 for each in signals if len(each) > 1]
    # One such column may only be what the table is sorted by.
    return sum(smooth) > len(smooth) / 2 and (len(smooth) > 1 or not survey.labels)


def _is_broken_up(survey: _Survey) -> bool:
    gaps = sum(len(each.gaps) for each in survey.files.values())
    return gaps > 2 + MAX_GAP_SHARE * sum(len(each.values) for each in survey.files.values())


def _is_identifier(column: RecordedColumn) -> bool:
    """Whether it is whole numbers that only ever rise, or that are named as an identifier."""
    if any(np.nan_to_num(values % 1).any() for values in column.signals):
        return False
    steps = np.concatenate([np.diff(values) for values in column.signals])
    counts_up = len(steps) >= MIN_COUNTED_ROWS and bool((steps > 0).all())
    return counts_up or bool(_IDENTIFIER.fullmatch(column.heading))


def _channels(survey: _Survey, are_rows: bool, notes: list[str]) -> tuple[list[Channel], bool]:
    """Returns also whether they suit the chip's ADC. Otherwise their counts have 16 bits."""
    limits = [max_gain(column.signals, are_rows) for column in survey.columns]

    def with_counts(counts: tuple[int, int]) -> tuple[list[Channel], str]:
        channels = []
        for column, limit in zip(survey.columns, limits, strict=True):
            values = np.concatenate(column.signals)
            blanks = are_rows and bool(np.isnan(values).any())
            channel = Channel(name=column.name, unit=column.unit, may_be_blank=blanks)
            channels.append(scaled(channel, values, counts, limit))
        pairs = zip(channels, limits, strict=True)
        return channels, ", ".join(each.name for each, at in pairs if not keeps_detail(each, at))

    if not are_rows and len(survey.columns) <= MAX_ON_PINS:
        channels, flattened = with_counts(ADC_RANGE)
        if not flattened:
            return channels, True
        notes.append(
            f"A 10-bit ADC would lose the detail of {flattened}, so counts have 16 bits and "
            "the board takes them over its serial port."
        )
    channels, flattened = with_counts(WIDE_RANGE)
    if flattened:
        notes.append(
            f"Even 16 bits lose the finest detail of {flattened}, whose range is so much wider. "
            "Subtract its baseline or drift, if the detail matters."
        )
    return channels, False


def _cycles(survey: _Survey, channels: list[Channel], rate_hz: float) -> tuple[str, Pulses]:
    """The channel that rises and falls most regularly, and its pulses."""
    found = (
        (channel.name, find_pulses(column.signals, rate_hz) or Pulses.guess(channel.gain, rate_hz))
        for column, channel in zip(survey.columns, channels, strict=True)
    )
    return max(found, key=lambda each: each[1].regular_s)


def _first_refusal(survey: _Survey, description: Description) -> list[str]:
    """Why `train` would refuse a file whose times are not the description's, if it would."""
    for path, signals in survey.files.items():
        if signals.time_s is None:
            is_steady = signals.rate_hz == description.rate_hz
        else:
            from octavo.recordings.sampling import is_on_grid

            is_steady = is_on_grid(signals.time_s, description.rate_hz)
        try:
            if not is_steady:
                read_source(path, description)
        except OctavoError as error:
            return [str(error)]
    return []


def _render(**context: Any) -> str:
    environment = templates_beside(__file__)
    # With = for the colon, JSON is TOML.
    environment.filters["toml"] = partial(json.dumps, ensure_ascii=False, separators=(", ", " = "))
    environment.filters["rounded"] = lambda value: float(f"{value:.3g}")
    return environment.get_template("project.toml.j2").render(context)
