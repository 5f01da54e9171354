"""An I2C sensor as plain data: how to recognise it, set it up and read it."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from octavo.common.schema import Schema
from octavo.pipeline.channels import Name

MAX_WRITE_BYTES = 8
MAX_SAMPLE_BYTES = 64
MAX_VALUE_BITS = 31  # without a sign: the firmware works in int32_t

Byte = Annotated[int, Field(ge=0, le=255)]
# Each write is the bytes of one transfer: usually a register, then its value.
Writes = tuple[Annotated[tuple[Byte, ...], Field(min_length=1, max_length=MAX_WRITE_BYTES)], ...]


class RegisterCheck(Schema):
    """The byte read from the register `at` must be one of `values`."""

    at: Byte
    values: tuple[Byte, ...] = Field(min_length=1, max_length=16)


class RegisterRead(Schema):
    # None for a sensor that has no registers, and simply sends its latest measurement.
    at: Byte | None = None
    length: int = Field(ge=1)


class MeasuringRange(Schema):
    counts_per_unit: float = Field(gt=0)
    setup: Writes = ()


class RateSetup(Schema):
    from_hz: float = Field(ge=0)
    setup: Writes


class FieldGroup(Schema):
    """Numbers of one format that follow each other among the bytes read, such as three axes."""

    names: tuple[Name, ...] = Field(min_length=1)
    byte: int = Field(default=0, ge=0)
    width: int = Field(ge=1, le=32)
    order: Literal["big", "little"]
    signed: bool
    # A channel's count is (field >> shift) - offset. Left out, they follow from its gain and zero.
    shift: int | None = Field(default=None, ge=0)
    offset: int | None = Field(default=None, ge=-(1 << 30), le=1 << 30)
    # The measurement is (field - zero) / counts_per_unit, in `unit`.
    unit: str = ""
    other_units: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict)
    zero: float = 0.0
    counts_per_unit: float | None = Field(default=None, gt=0)
    ranges: tuple[MeasuringRange, ...] = ()
    # The usual length of these numbers as a vector, in `unit`. It shows what unit a log is in.
    usual: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.counts_per_unit and self.ranges:
            raise ValueError("give counts_per_unit or ranges, not both")
        if self.unit and not self.scales:
            raise ValueError("a unit needs counts_per_unit")
        if self.shift is not None and self.shift not in self.shifts:
            raise ValueError(f"shift must be from {self.shifts[0]} to {self.shifts[-1]}")
        return self

    @property
    def length(self) -> int:
        """The bytes of each field. Bits above `width` in them are ignored."""
        return -(-self.width // 8)

    @property
    def shifts(self) -> range:
        return range(max(0, self.width - self.signed - MAX_VALUE_BITS), self.width)

    @property
    def scales(self) -> tuple[MeasuringRange, ...]:
        if self.counts_per_unit:
            return (MeasuringRange(counts_per_unit=self.counts_per_unit),)
        return self.ranges


class I2cSensor(Schema):
    name: Name = "sensor"
    address: int
    bus_hz: int = Field(default=100_000, ge=40_000, le=400_000)
    max_rate_hz: float | None = Field(default=None, gt=0)
    start_up_ms: int = Field(default=100, ge=0, le=5000)
    identity: RegisterCheck | None = None
    setup: Writes = ()
    rates: tuple[RateSetup, ...] = ()
    settle_ms: int = Field(default=100, ge=0, le=5000)
    # Read before each sample, since a sensor that has restarted would quietly give zeros.
    check: RegisterCheck | Literal[False] | None = None
    reads: tuple[RegisterRead, ...] = Field(min_length=1)
    fields: tuple[FieldGroup, ...] = Field(min_length=1)
    # The field that each channel takes, in the channels' order.
    channels: tuple[Name, ...] | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 0x08 <= self.address <= 0x77:
            raise ValueError(
                f"the address is {self.address:#04x}, but must have 7 bits, from 0x08 to 0x77; "
                "halve one that includes the read/write bit"
            )
        if self.sample_bytes > MAX_SAMPLE_BYTES:
            raise ValueError(f"the reads may take up to {MAX_SAMPLE_BYTES} bytes in all")
        if len({read.at for read in self.reads}) < len(self.reads):
            raise ValueError("two reads start at the same register")
        if repeated := [name for name in self.field_names if self.field_names.count(name) > 1]:
            raise ValueError(f"two fields are named {repeated[0]!r}")
        for group in self.fields:
            if (end := group.byte + group.length * len(group.names)) > self.sample_bytes:
                raise ValueError(
                    f"field {group.names[-1]!r} needs {end} bytes to be read, "
                    f"but the reads take {self.sample_bytes}"
                )
        ranges = (scale.setup for group in self.fields for scale in group.ranges)
        if self.check is None and (self.setup or self.rates or any(ranges)):
            raise ValueError(
                "a sensor that is set up needs a check, such as "
                "check = { at = 0x2D, values = [0x08] }, to notice that it has restarted; "
                "if none of its settings can be read back, write check = false"
            )
        return self

    @property
    def sample_bytes(self) -> int:
        return sum(read.length for read in self.reads)

    @property
    def field_names(self) -> list[str]:
        return [name for group in self.fields for name in group.names]
