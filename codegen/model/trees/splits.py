"""The ways to write a split as a branch, each with its rough cost on the processor it suits."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.trees.nodes import Split
from octavo.codegen.model.trees.walker import threshold_bits
from octavo.models.float_order import FLOAT32_MAX, SIGN

DISPLACEMENT = 64  # an AVR reaches this many bytes from a pointer at no extra cost
HALVES = "const octavo_half *half = (const octavo_half *)(const void *)x;"
EXTREME_HIGH = 0x7F00
LARGE = 1e38  # a little below the extremes
LEAVE = "goto walk;"


@dataclass(frozen=True)
class Cost:
    cycles: float = 0
    flash: float = 0

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(self.cycles + other.cycles, self.flash + other.flash)


@dataclass(frozen=True)
class Test:
    goes_left: str
    before: tuple[str, ...] = ()
    note: str = ""


def indented(lines: list[str]) -> list[str]:
    return [f"    {line}" if line else line for line in lines]


def branch(condition: str, then: list[str], otherwise: list[str], note: str = "") -> list[str]:
    opening = [f"if ({condition}) {{{note and f' /* {note} */'}", *indented(then)]
    return [*opening, "} else {", *indented(otherwise), "}"] if otherwise else [*opening, "}"]


class Tests(ABC):
    """One way to write splits."""

    argument = "x"
    locals: tuple[str, ...] = ()

    def __init__(self, job: Job) -> None:
        self.job = job
        self.floats = job.inputs == "float32"
        self.parameter = f"const {job.input_type} *x"

    @abstractmethod
    def cost(self, split: Split) -> Cost: ...

    @abstractmethod
    def test(self, split: Split) -> Test: ...

    def checked(self, split: Split, test: Test, left: list[str], right: list[str]) -> list[str]:
        """A branch between two sides that both return, unless its input is extreme."""
        raise NotImplementedError

    def note(self, split: Split) -> str:
        limit = float_literal(split.threshold) if self.floats else int(split.threshold)
        return self.job.with_feature_name(f"x[{split.feature}] <= {limit}", split.feature)

    def suits_unsigned(self, split: Split) -> bool:
        """Whether to compare as unsigned, which spares a check but is slow for negative inputs."""
        return split.threshold >= 0 and split.feature not in self._often_negative

    @cached_property
    def _often_negative(self) -> set[int]:
        examples = self.job.examples
        return set() if examples is None else set(np.flatnonzero((examples < 0).mean(axis=0) > 0.2))


class Direct(Tests):
    """Compares the input itself. A float's low half is read only if its high half ties."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if self.floats:
            self.locals = (HALVES, "uint16_t high;", "")
        else:  # or avr-gcc keeps inputs in registers that cost more to save than to load
            self.parameter = "const volatile int16_t *x"

    def cost(self, split: Split) -> Cost:
        out_of_reach = split.feature * (4 if self.floats else 2) >= DISPLACEMENT
        if not self.floats:
            return Cost(10, 15) if out_of_reach else Cost(7.5, 11)
        if _high_half_decides(threshold_bits(split.threshold)):
            return Cost(12, 20) if out_of_reach else Cost(8, 14)
        return Cost(20, 42) if out_of_reach else Cost(16, 30)

    def test(self, split: Split) -> Test:
        if not self.floats:
            return Native(self.job).test(split)
        likely = split.left.share >= split.right.share
        goes_left = at_most(split.feature, split.threshold, likely)
        return Test(goes_left, (load_high(split.feature),), self.note(split))

    def checked(self, split: Split, test: Test, left: list[str], right: list[str]) -> list[str]:
        leave = branch("OCTAVO_TOP_IS_EXTREME(OCTAVO_TOP(high))", [LEAVE], [])
        if split.search or abs(split.threshold) >= LARGE:
            return [*leave, *branch(test.goes_left, left, right, test.note)]
        if not self.suits_unsigned(split):
            negative, positive = (
                branch(f"OCTAVO_TOP(high) == {top}", [LEAVE], []) for top in ("0xFFu", "0x7Fu")
            )
            return branch(test.goes_left, [*negative, *left], [*positive, *right], test.note)
        # Read as unsigned, only ordinary positive inputs lie below the threshold, unchecked.
        # Above it, one test of range finds the ordinary inputs that go right.
        high, low = divmod(threshold_bits(split.threshold), 0x1_0000)
        above = f"(uint16_t)(high - 0x{high + 1:04X}u) < 0x{EXTREME_HIGH - high - 1:04X}u"
        if low < 0xFFFF:
            above += f" || (high == 0x{high:04X}u && half[{2 * split.feature}] > 0x{low:04X}u)"
        beyond = [*branch(above, right, [], test.note.replace("<=", ">", 1)), *leave]
        return [*(branch(f"high >= 0x{high:04X}u", beyond, []) if high else beyond), *left]


def load_high(feature: int) -> str:
    return f"high = half[{2 * feature + 1}];"


def at_most(feature: int, threshold: float, likely: bool) -> str:
    """C for `x[feature] <= threshold` after `load_high`, quickest if its value is `likely`.

    Floats of one sign sort by their bits, negative ones backwards.
    """
    bits = threshold_bits(threshold)
    high, low = divmod(bits, 0x1_0000)
    if bits & SIGN:
        left, order, right = "high", ">", f"0x{high:04X}u"
    else:
        left, order, right = "(int16_t)high", "<", f"0x{high:04X}"
    low_half = f"half[{2 * feature}] {order}= 0x{low:04X}u".replace("<= 0x0000u", "== 0u")
    if _high_half_decides(bits):
        return f"{left} {order}= {right}"
    if likely:
        return f"{left} {order} {right} || ({left} == {right} && {low_half})"
    return f"{left} {order}= {right} && ({left} != {right} || {low_half})"


def word_at_most(word: str, threshold: float) -> str:
    """The same for all 32 bits of the input."""
    bits = threshold_bits(threshold)
    return f"{word} >= 0x{bits:08X}u" if bits & SIGN else f"(int32_t){word} <= 0x{bits:08X}"


def _high_half_decides(bits: int) -> bool:
    return bits & 0xFFFF == (0 if bits & SIGN else 0xFFFF)


class Native(Tests):
    """Compares the input as C does, where that is cheap. NaN then needs no handling."""

    def cost(self, split: Split) -> Cost:
        return Cost(4, 14)

    def test(self, split: Split) -> Test:
        value = f"x[{split.feature}]"
        test = native_at_most(self.job, value, split.threshold, split.missing_left)
        note = self.job.with_feature_name(value, split.feature)
        return Test(test, note="" if note == value else note)


def native_at_most(job: Job, value: str, threshold: float, missing_left: bool = False) -> str:
    if job.inputs == "int16":
        return f"{value} <= {int(threshold)}"
    if threshold == -np.finfo(np.float32).smallest_subnormal:  # which an FPU may be set to flush
        return f"!({value} >= 0.0f)" if missing_left else f"{value} < 0.0f"
    limit = "__builtin_inff()" if threshold == FLOAT32_MAX else float_literal(threshold)
    return f"!({value} > {limit})" if missing_left else f"{value} <= {limit}"


class Words(Tests):
    """Compares all of a float's bits at once, on a 32-bit processor."""

    locals = ("uint32_t word;", "")

    def cost(self, split: Split) -> Cost:
        return Cost(4, 14)

    def test(self, split: Split) -> Test:
        load = f"word = OCTAVO_BITS(x[{split.feature}]);"
        return Test(word_at_most("word", split.threshold), (load,), self.note(split))

    def checked(self, split: Split, test: Test, left: list[str], right: list[str]) -> list[str]:
        negative = branch("word >= 0xFF800000u", [LEAVE], [])
        positive = branch("(int32_t)word >= 0x7F800000", [LEAVE], [])
        if split.search or split.threshold >= LARGE:
            return [*negative, *positive, *branch(test.goes_left, left, right, test.note)]
        if self.suits_unsigned(split):
            # Read as unsigned, only ordinary positive inputs lie below the threshold.
            beyond = [*branch("word < 0x7F800000u", right, []), *negative, *positive]
            above = f"word > 0x{threshold_bits(split.threshold):08X}u"
            return [*branch(above, beyond, [], test.note.replace("<=", ">", 1)), *left]
        return branch(test.goes_left, [*negative, *left], [*positive, *right], test.note)
