"""How a sensor is read for a model's channels: its transfers, and the counts in its bytes."""

import math
import re
from dataclasses import dataclass

from octavo.common.errors import OctavoError
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description
from octavo.pipeline.sensors.device import FieldGroup, I2cSensor, MeasuringRange, RegisterCheck

# Datasheets round their scales: 3.9 mg is 256.4 counts to 1 g.
GAIN_TOLERANCE = 2e-3
MAX_BUS_USE = 0.6
# The firmware's interrupt holds the bus for about this long after each byte.
BYTE_GAP_CYCLES = 160
USUAL_CLOCK_HZ = 16_000_000
MAX_TABLE_BYTES = 255


@dataclass(frozen=True)
class Transfer:
    """Bytes to send, then a number to receive. The first of those may have to be in `expected`."""

    sent: tuple[int, ...]
    length: int = 0
    expected: tuple[int, ...] = ()

    @property
    def table_row(self) -> tuple[int, ...]:
        """As the firmware stores it."""
        return len(self.sent), self.length, len(self.expected), *self.sent, *self.expected

    def seconds(self, bus_hz: int, clock_hz: int) -> float:
        # Each direction has a start and an address, and each byte a ninth bit.
        directions = bool(self.sent) + bool(self.length)
        count = directions + len(self.sent) + self.length
        return (9 * count + directions + 1) / bus_hz + count * BYTE_GAP_CYCLES / clock_hz


@dataclass(frozen=True)
class ChannelField:
    """A channel's count is `(field >> shift) - offset`, held between `low` and `high`."""

    group: FieldGroup
    byte: int
    shift: int
    offset: int
    low: int
    high: int


@dataclass(frozen=True)
class Readout:
    sensor: I2cSensor
    clock_hz: int  # of the chip that reads it
    setup: tuple[Transfer, ...]
    sample: tuple[Transfer, ...]
    fields: tuple[ChannelField, ...]  # in the channels' order

    def seconds(self, transfers: tuple[Transfer, ...]) -> float:
        return sum(transfer.seconds(self.sensor.bus_hz, self.clock_hz) for transfer in transfers)


def plan_readout(
    sensor: I2cSensor, description: Description, clock_hz: int = USUAL_CLOCK_HZ
) -> Readout:
    """Raises OctavoError if the sensor cannot give these channels at this rate."""
    if description.lines:
        raise OctavoError(f"the {sensor.name} gives no digital lines, and the model has some")
    names = _field_names(sensor, description.channels)
    writes = list(sensor.setup)
    reached = [rate for rate in sensor.rates if rate.from_hz <= description.rate_hz]
    if sensor.rates and not reached:
        raise OctavoError(f"none of the {sensor.name}'s rates covers {description.rate_hz:g} Hz")
    if reached:
        writes += max(reached, key=lambda rate: rate.from_hz).setup
    fields: dict[str, ChannelField] = {}
    for group in sensor.fields:
        taken = {
            name: channel
            for name, channel in zip(names, description.channels, strict=True)
            if name in group.names
        }
        scale = _scale(sensor, group, list(taken.values())) if taken and group.scales else None
        writes += scale.setup if scale else ()
        fields |= {name: _field(group, name, channel, scale) for name, channel in taken.items()}
    reads = [Transfer(() if read.at is None else (read.at,), read.length) for read in sensor.reads]
    readout = Readout(
        sensor,
        clock_hz,
        setup=(*_checking(sensor.identity), *map(Transfer, writes)),
        sample=(*_checking(sensor.check or None), *reads),
        fields=tuple(fields[name] for name in names),
    )
    _check_size_and_rate(readout, description.rate_hz)
    return readout


def _checking(check: RegisterCheck | None) -> list[Transfer]:
    return [Transfer((check.at,), 1, check.values)] if check else []


def _check_size_and_rate(readout: Readout, rate_hz: float) -> None:
    sensor = readout.sensor
    size = sum(len(transfer.table_row) for transfer in readout.setup + readout.sample)
    if size > MAX_TABLE_BYTES:
        raise OctavoError(
            f"the {sensor.name}'s writes and reads need a table of {size} bytes; "
            f"the limit is {MAX_TABLE_BYTES}, which is about 45 writes"
        )
    if sensor.max_rate_hz and rate_hz > sensor.max_rate_hz:
        raise OctavoError(
            f"the {sensor.name} is read at up to {sensor.max_rate_hz:g} Hz, not {rate_hz:g} Hz"
        )
    longest_write = max((readout.seconds((each,)) for each in readout.setup), default=0)
    fastest = MAX_BUS_USE / max(readout.seconds(readout.sample), longest_write)
    if rate_hz > fastest:
        raise OctavoError(
            f"a bus_hz of {sensor.bus_hz} reads the {sensor.name} at up to "
            f"{math.floor(fastest)} Hz, not {rate_hz:g} Hz"
        )


def _field_names(sensor: I2cSensor, channels: tuple[Channel, ...]) -> list[str]:
    known = sensor.field_names
    names = _matched_fields(sensor, channels) if sensor.channels is None else list(sensor.channels)
    if len(names) != len(channels) or not set(names) <= set(known) or len(set(names)) < len(names):
        raise OctavoError(
            f"the {sensor.name} has the fields {', '.join(known)}; give the source a list, "
            f"`channels`, with a different one for each of {', '.join(c.name for c in channels)}"
        )
    return names


def _matched_fields(sensor: I2cSensor, channels: tuple[Channel, ...]) -> list[str]:
    """Names decide. The other channels take the other fields in order, if there are as many."""
    by_name = {name.lower(): name for name in sensor.field_names}
    if all(channel.name.lower() in by_name for channel in channels):
        return [by_name[channel.name.lower()] for channel in channels]
    named = [_named_field(sensor, channel) for channel in channels]
    # Two channels that suggest one field, as x_axis and x_tilt do, say nothing.
    named = [name if named.count(name) == 1 else None for name in named]
    others = [name for name in sensor.field_names if name not in named]
    if None in named and named.count(None) != len(others):
        return []
    return [name or others.pop(0) for name in named]


def _named_field(sensor: I2cSensor, channel: Channel) -> str | None:
    """The field in the channel's unit that has its name, or its axis, as az has that of acc_z."""
    words = {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]", channel.name)}
    axes = words & {"x", "y", "z"}
    found = [
        name
        for group in sensor.fields
        if not group.unit or channel.unit in (group.unit, *group.other_units)
        for name in group.names
        if name.lower() == channel.name.lower() or (len(name) <= 2 and name[-1].lower() in axes)
    ]
    return found[0] if len(found) == 1 else None


def _step(group: FieldGroup, scale: MeasuringRange, unit: str) -> float | None:
    """One count of the field, in a channel's unit."""
    size = ({group.unit: 1.0} | group.other_units).get(unit)
    return size and size / scale.counts_per_unit


def _shift(group: FieldGroup, scale: MeasuringRange, channel: Channel) -> int | None:
    """The shift that gives the channel's gain, if there is one."""
    step = _step(group, scale, channel.unit) or math.nan
    allowed = group.shifts if group.shift is None else [group.shift]
    fits = (s for s in allowed if math.isclose(step * 2**s, channel.gain, rel_tol=GAIN_TOLERANCE))
    return next(fits, None)


def _scale(sensor: I2cSensor, group: FieldGroup, channels: list[Channel]) -> MeasuringRange:
    """The widest range that gives the channels' gains, so that it saturates last."""
    scales = sorted(group.scales, key=lambda scale: scale.counts_per_unit)
    for scale in scales:
        if all(_shift(group, scale, channel) is not None for channel in channels):
            return scale
    units = [group.unit, *group.other_units]
    first = channels[0]
    unit = first.unit if first.unit in units else group.unit
    shifts = group.shifts if group.shift is None else [group.shift]
    gains = [(_step(group, scale, unit) or 1) * 2**shift for scale in scales for shift in shifts]
    nearest = min(gains, key=lambda gain: abs(math.log(gain / first.gain)))
    raise OctavoError(
        f"the {sensor.name} cannot give the scale of {', '.join(c.name for c in channels)}: "
        f"the unit must be {' or '.join(map(repr, units))}, and the gain one of the sensor's"
        f"{' times a power of two' if group.shift is None else ''}; "
        f'the nearest is unit = "{unit}", gain = {nearest:.9g}'
    )


def _field(
    group: FieldGroup, name: str, channel: Channel, scale: MeasuringRange | None
) -> ChannelField:
    shift = group.shifts[0] if group.shift is None else group.shift
    offset = group.offset or 0
    if scale:
        shift = _shift(group, scale, channel) or 0
        step = _step(group, scale, channel.unit) or 1
        # Matched in mid-range, where a gain that was rounded does the least harm.
        middle = (channel.min_count + channel.max_count) / 2
        exact = ((middle - channel.zero) * channel.gain / step + group.zero) / 2**shift - middle
        if group.offset is None:
            offset = round(exact)
        elif abs(exact - offset) > 1:
            raise OctavoError(
                f"with an offset of {offset}, channel {channel.name!r} needs "
                f"zero = {group.zero / 2**shift - offset:.9g}; or leave the offset out"
            )
    least = -(1 << group.width - 1) if group.signed else 0
    low = max(channel.min_count, (least >> shift) - offset)
    high = min(channel.max_count, (least + (1 << group.width) - 1 >> shift) - offset)
    if low >= high:
        raise OctavoError(f"field {name!r} never gives a count within {channel.name!r}'s range")
    byte = group.byte + group.length * group.names.index(name)
    return ChannelField(group, byte, shift, offset, low, high)
