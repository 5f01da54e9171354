"""From scores to the values of a regressor with several outputs, each with a gain of its own."""

from collections.abc import Sequence
from dataclasses import dataclass

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.ops.decide import (
    DecideValue,
    Refined,
    SoftFloatValue,
    UnboundedValue,
)
from octavo.codegen.model.numeric.plan import Buffer


@dataclass(frozen=True)
class DecideValues(DecideValue):
    allowances: Sequence[int] = ()  # one for each value
    exponents: Sequence[int] = ()  # likewise, in place of `exponent`

    def answer(self, c: CFile, bound: int | Buffer, refined: Refined) -> str:
        check = c.function(self, "is_within_tolerance")
        return c.text(self, "DecideValue", test=f"{check}(w, {bound}, 0)")


class UnboundedValues(UnboundedValue, DecideValues):
    pass


@dataclass(frozen=True)
class SoftFloatValues(SoftFloatValue):
    exponents: Sequence[int]  # one for each value, in place of `exponent`
