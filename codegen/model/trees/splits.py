"""The ways to write a split as a branch, each with its rough cost on an AVR."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.trees.nodes import Split, comparisons_of
from octavo.codegen.model.trees.walker import threshold_bits
from octavo.models.float_order import SIGN, from_ordinal, to_ordinal
from octavo.models.forms.trees import FLOAT32_MAX, as_compared

# A rank's top bit is kept for NaN, which is -1 to a signed comparison and 255 to an unsigned one.
RANKS_PER_SLOT = 127
DISPLACEMENT = 64  # an AVR reaches this many bytes from a pointer at no extra cost
HALVES = ["const octavo_half *half = (const octavo_half *)(const void *)x;", "uint16_t high;"]
Range = tuple[float, float]  # both ends included
ANY: Range = (np.nan, np.nan)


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


class Direct:
    """Compares the input itself. A float's low half is read only if its high half ties."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.floats = job.inputs == "float32"
        # Volatile, or avr-gcc keeps inputs in registers that cost more to save than to load.
        self.parameter = "const float *x" if self.floats else "const volatile int16_t *x"
        self.argument = "x"
        self.locals = [*HALVES, ""] if self.floats else []

    def cost(self, split: Split) -> Cost:
        out_of_reach = split.feature * (4 if self.floats else 2) >= DISPLACEMENT
        if not self.floats:
            return Cost(10, 15) if out_of_reach else Cost(7.5, 11)
        if _high_half_decides(threshold_bits(split.threshold)):
            return Cost(12, 20) if out_of_reach else Cost(8, 14)
        return Cost(16, 42) if out_of_reach else Cost(12, 30)

    def test(self, split: Split) -> Test:
        if not self.floats:
            test = f"x[{split.feature}] <= {int(split.threshold)}"
            note = self._job.with_feature_name(test, split.feature)
            return Test(test, note="" if note == test else note)
        test = f"x[{split.feature}] <= {float_literal(split.threshold)}"
        return Test(
            at_most(split.feature, split.threshold, split.left.share >= split.right.share),
            (load_high(split.feature),),
            self._job.with_feature_name(test, split.feature),
        )


def load_high(feature: int) -> str:
    return f"high = half[{2 * feature + 1}];"


def at_most(feature: int, threshold: float, likely: bool, known: Range = ANY) -> str:
    """C for `x[feature] <= threshold` after `load_high`, quickest if its value is `likely`.

    Floats of one sign sort by their bits, negative ones backwards. The input lies in `known`.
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
    may_be_below, may_be_above = (threshold_bits(end) >> 16 != high for end in known)
    # The high half of -0.0 is below that of 0.0, and the largest float's is below infinity's.
    may_be_below |= known[0] in (0, FLOAT32_MAX)
    if not may_be_below:
        return f"{left} == {right} && {low_half}" if may_be_above else low_half
    if not may_be_above:
        return f"{left} != {right} || {low_half}"
    if likely:
        return f"{left} {order} {right} || ({left} == {right} && {low_half})"
    return f"{left} {order}= {right} && ({left} != {right} || {low_half})"


def _high_half_decides(bits: int) -> bool:
    return bits & 0xFFFF == (0 if bits & SIGN else 0xFFFF)


class Ranked:
    """First finds where each input lies among its thresholds; a split then compares one byte."""

    def __init__(self, job: Job, splits: list[Split], by_halves: bool) -> None:
        """`by_halves` makes the search of floats faster and larger."""
        self._floats = job.inputs == "float32"
        self._by_halves = by_halves and self._floats
        self._job = job
        self._macro = f"{job.name.upper()}_RANK"
        self.parameter, self.argument = "const uint8_t *rank", "rank"
        self.locals: list[str] = []
        thresholds, visits = defaultdict(set), defaultdict[int, float](float)
        for split in comparisons_of(splits):
            thresholds[split.feature].add(split.threshold)
            visits[split.feature] += split.share
        self.columns: list[int] = []  # by slot; the busiest come first, within cheap reach
        self.searches: list[list[str]] = []  # by slot
        self.search_cost = Cost()
        self._places: dict[tuple[int, float], tuple[int, int]] = {}
        examples = np.empty((0, job.model.n_features)) if job.examples is None else job.examples
        for feature in sorted(thresholds, key=lambda feature: -visits[feature]):
            ordered = sorted(thresholds[feature])
            for start in range(0, len(ordered), RANKS_PER_SLOT):
                own = ordered[start : start + RANKS_PER_SLOT]
                self._add_slot(feature, own, as_compared(examples[:, feature]))

    def cost(self, split: Split) -> Cost:
        return Cost(5, 6)

    def test(self, split: Split) -> Test:
        slot, rank = self._places[split.feature, split.threshold]
        signed = "(int8_t)" if self._floats and split.missing_left else ""
        note = f"x[{split.feature}] <= {self._literal(split.threshold)}"
        note = self._job.with_feature_name(note, split.feature)
        order = "<=" if rank or signed else "=="
        return Test(f"{signed}{self._macro}({slot}) {order} {rank}", note=note)

    def _add_slot(self, feature: int, thresholds: list[float], values: np.ndarray) -> None:
        slot = len(self.columns)
        self.columns.append(feature)
        self._places |= {(feature, value): (slot, rank) for rank, value in enumerate(thresholds)}
        counts = np.bincount(np.searchsorted(thresholds, values), minlength=len(thresholds) + 1)
        # Thresholds crowd where the classes meet, so most rows lie beyond them.
        prior = np.ones(len(counts))
        prior[[0, -1]] += len(thresholds) / 4
        shares = counts + prior / prior.sum() * (1 + len(values) / 5)
        halves = self._floats and (
            self._by_halves or all(_high_half_decides(threshold_bits(t)) for t in thresholds)
        )
        if halves:
            load = [HALVES[0], f"const uint16_t {load_high(feature)}"]
        elif self._floats:
            load = [f"const uint32_t input = OCTAVO_BITS(x[{feature}]);"]
        else:
            load = [f"const int16_t input = x[{feature}];"]
        self.search_cost += Cost(17, 20) if self._floats and not halves else Cost(12, 12)

        lowest = [ANY[0], *from_ordinal(to_ordinal(thresholds) + 1).tolist()]  # by rank
        highest = [*thresholds, ANY[1]]

        def bisect(first: int, last: int) -> list[str]:
            """Branches that find the rank, given that it lies in this range."""
            if first == last:
                return [f"found = {first};"]
            running = np.cumsum(shares[first : last + 1]) / shares.sum()
            middle = first + int(np.abs(running[:-1] - running[-1] / 2).argmin())
            likely = running[middle - first] >= running[-1] / 2
            known = lowest[first], highest[last]
            condition, cost = self._comparison(feature, thresholds[middle], halves, likely, known)
            self.search_cost += Cost(cost.cycles * running[-1], cost.flash)
            note = f"<= {float_literal(thresholds[middle])}" if self._floats else ""
            return branch(condition, bisect(first, middle), bisect(middle + 1, last), note)

        search = bisect(0, len(thresholds))
        self.searches.append([*load, "uint8_t found;", *search, f"{self._macro}({slot}) = found;"])

    def _comparison(
        self, feature: int, threshold: float, halves: bool, likely: bool, known: Range
    ) -> tuple[str, Cost]:
        if not self._floats:
            return f"input <= {int(threshold)}", Cost(5, 13)
        bits = threshold_bits(threshold)
        if halves:
            return at_most(feature, threshold, likely, known), Cost(
                7, 13 if _high_half_decides(bits) else 29
            )
        condition = f"input >= 0x{bits:08X}u" if bits & SIGN else f"(int32_t)input <= 0x{bits:08X}"
        return condition, Cost(9, 19)

    def _literal(self, threshold: float) -> str:
        return float_literal(threshold) if self._floats else str(int(threshold))
