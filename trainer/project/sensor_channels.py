"""Fits channels to an I2C sensor: which column is which field, its unit, and a scale it gives."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from octavo.common.errors import OctavoError
from octavo.pipeline.channels import Channel
from octavo.pipeline.outcome import Floats
from octavo.pipeline.reading_settings import Reading
from octavo.pipeline.sensors import sensor_of, shipped_sensors
from octavo.pipeline.sensors.device import FieldGroup, I2cSensor
from octavo.recordings.units import COUNTS, convert, key, unit_named
from octavo.trainer.project.scales import (
    ADC_RANGE,
    FULL_RANGE,
    HEADROOM,
    WIDE_RANGE,
    RecordedColumn,
    max_gain,
)

COUNT_BITS = 16
# Ranges are a factor of two apart, so a size within this factor of one is clear of the next.
USUAL_FACTOR = 1.35


@dataclass(frozen=True)
class SensorChannels:
    channels: list[Channel]
    reading: Reading
    notes: list[str]


def shipped_sensor(name: str) -> I2cSensor:
    sensor = sensor_of(name) if name in shipped_sensors() else None
    if sensor is None:
        raise OctavoError(
            f"there is no sensor {name!r}; choose {', '.join(shipped_sensors())}, "
            "or describe yours in a project file, as in docs/sensors.md"
        )
    return sensor


def every_field(sensor: I2cSensor) -> list[Channel]:
    """Each over its widest range, for when there are no recordings yet."""
    return [
        _whole_range(name, group, _steps(group)[-1] * 2 ** max(0, group.width - COUNT_BITS))
        for group in sensor.fields
        for name in group.names
    ]


def sensor_channels(
    sensor: I2cSensor, columns: list[RecordedColumn], reading: Reading
) -> SensorChannels:
    """The channels are named after the sensor's fields."""
    by_field = _by_field(sensor, columns, reading.columns)
    units: dict[str, str] = {}
    channels, notes = [], []
    for group in sensor.fields:
        if not (own := {name: by_field[name] for name in group.names if name in by_field}):
            continue
        unit, step = _logged_in(sensor, group, own, reading.units)
        units |= dict.fromkeys(own, unit)
        if step:
            channels += [_whole_range(name, group, step) for name in own]
            unit = f"counts, {1 / step:g} to 1 {group.unit}"
        else:
            channels += _fitted(group, own, unit)
        headings = ", ".join(each.heading for each in own.values())
        notes.append(f"Taken as the {sensor.name}'s {', '.join(own)}, in {unit}: {headings}.")
    taken = {name: each.heading for name, each in by_field.items()}
    if others := [each.heading for each in columns if each.heading not in taken.values()]:
        notes.append(f"Left out, as no field of the {sensor.name}: {', '.join(others)}.")
    return SensorChannels(channels, reading.replace(columns=taken, units=units), notes)


def _by_field(
    sensor: I2cSensor, columns: list[RecordedColumn], declared: Mapping[str, str]
) -> dict[str, RecordedColumn]:
    found: dict[str, RecordedColumn] = {}
    for name in sensor.field_names:
        wanted = key(declared.get(name, name))
        matches = [each for each in columns if wanted in (key(each.heading), key(each.name))]
        if not matches and name not in declared:
            matches = [each for each in columns if _resembles(key(each.name), name)]
        if len(matches) > 1 or (name in declared and not matches):
            raise _which_column(sensor, name, matches or columns)
        if matches:
            found[name] = matches[0]
    if len({each.heading for each in found.values()}) < len(found):
        raise _which_column(sensor, list(found)[-1], columns)
    # Headings such as x, y, z or column1 say nothing, so the order is the sensor's.
    if not found and len(columns) in (len(sensor.fields[0].names), len(sensor.field_names)):
        found = dict(zip(sensor.field_names, columns, strict=False))
    if not found:
        raise _which_column(sensor, sensor.field_names[0], columns)
    return found


def _resembles(heading: str, field: str) -> bool:
    """As AccelX does ax, and Temp does temperature."""
    if len(field) == 2:
        return heading[:1] + heading[-1:] == field
    return bool(heading) and field.startswith(heading)


def _which_column(sensor: I2cSensor, field: str, columns: Sequence[RecordedColumn]) -> OctavoError:
    return OctavoError(
        f"which of {', '.join(each.heading for each in columns)} is the {sensor.name}'s {field}? "
        f"Name the column of each field that you use, as in --reading columns.{field}=HEADING"
    )


def _logged_in(
    sensor: I2cSensor,
    group: FieldGroup,
    own: dict[str, RecordedColumn],
    declared: Mapping[str, str],
) -> tuple[str, float | None]:
    """The columns' unit and, if that is the sensor's raw counts, the size of one."""
    stated = (
        each.unit or declared.get(name) or declared.get(each.name) for name, each in own.items()
    )
    units = {known.name if (known := unit_named(at)) else at for at in stated if at}
    values = np.column_stack([np.concatenate(each.signals) for each in own.values()])
    choices: list[tuple[str, float | None]] = [
        (unit, None) for unit in (group.unit, *group.other_units)
    ]
    if group.width <= COUNT_BITS and not np.nan_to_num(values % 1).any():
        choices += [(COUNTS, step) for step in _steps(group)]
    names = " or ".join(dict.fromkeys(unit for unit, _ in choices))
    if len(units) == 1 and convert(values, min(units), group.unit) is not None:
        return min(units), None
    choices = [each for each in choices if units <= {each[0]}]
    if group.usual and len(own) == len(group.names):
        size = np.nanmedian(np.linalg.norm(values, axis=1)) / group.usual
        choices = [
            (unit, step)
            for unit, step in choices
            if 1 / USUAL_FACTOR < size * (step or 1 / group.other_units.get(unit, 1)) < USUAL_FACTOR
        ]
    elif not units:
        choices = []
    if not choices:
        raise OctavoError(
            f"in what unit is {', '.join(each.heading for each in own.values())}? The "
            f"{sensor.name} gives {names}; say which, as in "
            f"--reading units.{next(iter(own))}=UNIT"
        )
    # Of raw counts that nothing tells apart, this is the narrowest range, in which a sensor starts.
    return choices[0]


def _steps(group: FieldGroup) -> list[float]:
    """One count in each of the ranges, the narrowest first."""
    return sorted(1 / scale.counts_per_unit for scale in group.scales)


def _whole_range(name: str, group: FieldGroup, gain: float) -> Channel:
    low, high = FULL_RANGE
    return Channel(name=name, unit=group.unit, gain=gain, min_count=low, max_count=high)


def _fitted(group: FieldGroup, own: dict[str, RecordedColumn], unit: str) -> list[Channel]:
    """They share a gain. Ten bits are taken if they keep the detail, as they cost fewer cycles."""
    columns = [
        replace(each, signals=[_converted(at, unit, group.unit) for at in each.signals])
        for each in own.values()
    ]
    ends = np.array(
        [[end(np.concatenate(each.signals)) for end in (np.nanmin, np.nanmax)] for each in columns]
    )
    steps, reach = _steps(group), HEADROOM * np.abs(ends).max() / 2 ** (group.width - 1)
    finest = next((step for step in steps if step >= reach), steps[-1])
    for low, high in ADC_RANGE, WIDE_RANGE:
        needed = HEADROOM * np.diff(ends).max() / (high - low)
        gain = finest * 2 ** math.ceil(math.log2(max(needed / finest, 1)))
        if gain <= max(finest, min(max_gain(each.signals, are_rows=False) for each in columns)):
            break
    return [
        Channel(
            name=name,
            unit=group.unit,
            gain=gain,
            zero=round((low + high) / 2 - middle / gain),
            min_count=low,
            max_count=high,
        )
        for name, middle in zip(own, ends.mean(axis=1), strict=True)
    ]


def _converted(values: Floats, source: str, target: str) -> Floats:
    converted = convert(values, source, target)
    assert converted is not None
    return converted
