"""What the chip samples: analogue channels and digital lines."""

import math
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, model_validator

from octavo.common.schema import Schema

MISSING = -32768
"""The count of a blank reading."""

Name = Annotated[str, Field(min_length=1, max_length=64)]
Count = Annotated[int, Field(ge=-32767, le=32767)]


class Channel(Schema):
    """One sensor, whose value is `(count - zero) * gain`. The default range is a 10-bit ADC's."""

    name: Name
    unit: str = ""
    gain: float = Field(default=1.0, gt=0)
    zero: float = 0.0
    min_count: Count = 0
    max_count: Count = 1023
    # Readings outside these limits, in the channel's unit, are faults.
    valid_min: float | None = None
    valid_max: float | None = None
    may_be_blank: bool = False
    stuck_s: float | None = Field(default=None, gt=0)
    # The digital line that goes high when this channel's pressure should rise.
    valve: Name | None = None
    # Other headings that its column goes by.
    aliases: tuple[Name, ...] = ()
    # A file is in the wrong unit if the strongest channel that sets this range is outside it.
    usual_rms: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _has_a_range(self) -> Self:
        low, high = self.valid_counts
        if low >= high:
            raise ValueError(f"channel {self.name!r} has no range between its limits")
        return self

    @property
    def valid_counts(self) -> tuple[int, int]:
        def count(limit: float) -> float:
            # Rounding keeps a limit that is a whole count from slipping by one.
            exact = round(limit / self.gain + self.zero, 6)
            return min(max(exact, self.min_count), self.max_count)

        low = self.min_count if self.valid_min is None else math.ceil(count(self.valid_min))
        high = self.max_count if self.valid_max is None else math.floor(count(self.valid_max))
        return low, high

    def to_counts(self, values: ArrayLike) -> NDArray[np.int16]:
        """Converts as the ADC would, saturating. NaN becomes MISSING."""
        counts = np.rint(np.asarray(values, dtype=float) / self.gain + self.zero)
        saturated = np.clip(counts, self.min_count, self.max_count)
        return np.where(np.isnan(counts), MISSING, saturated).astype(np.int16)

    def to_values(self, counts: ArrayLike) -> NDArray[np.float64]:
        counts = np.asarray(counts, dtype=float)
        return np.where(counts == MISSING, np.nan, (counts - self.zero) * self.gain)


class Line(Schema):
    """A digital input. Lines are packed into one word in order, least significant bit first."""

    name: Name
    bits: int = Field(default=1, ge=1, le=16)
