"""From scores to the values of a regressor with several outputs, which share one gain."""

from dataclasses import dataclass

from octavo.codegen.model.numeric.ops.decide import DecideValue, SoftFloatValue, UnboundedValue


@dataclass(frozen=True)
class DecideValues(DecideValue):
    count: int = 1


class UnboundedValues(DecideValues, UnboundedValue):
    pass


@dataclass(frozen=True)
class SoftFloatValues(SoftFloatValue):
    count: int
