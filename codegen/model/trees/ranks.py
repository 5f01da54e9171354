"""Splits on ranks: each input is first placed among its thresholds, so a split compares a byte."""

from collections import defaultdict
from typing import Literal

import numpy as np

from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.trees.nodes import Split, comparisons_of
from octavo.codegen.model.trees.splits import (
    Cost,
    Test,
    Tests,
    branch,
    native_at_most,
    word_at_most,
)
from octavo.codegen.model.trees.walker import sort_key, threshold_bits
from octavo.models.float_order import SIGN
from octavo.models.forms.trees import as_compared

# A rank's top bit is kept for NaN, which is -1 to a signed comparison and 255 to an unsigned one.
RANKS_PER_SLOT = 127
# What a search compares: a float's bytes one by one, all its bits at once, or the input as it is.
Search = Literal["bytes", "words", "native"]


class Ranked(Tests):
    argument = "rank"

    def __init__(self, job: Job, splits: list[Split], search: Search) -> None:
        super().__init__(job)
        self._search = search
        self._macro = f"{job.name.upper()}_RANK"
        self.parameter = "const uint8_t *rank"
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
        signed = "(int8_t)" if self.floats and split.missing_left else ""
        order = "<=" if rank or signed else "=="
        return Test(f"{signed}{self._macro}({slot}) {order} {rank}", note=self.note(split))

    def _add_slot(self, feature: int, thresholds: list[float], values: np.ndarray) -> None:
        slot = len(self.columns)
        self.columns.append(feature)
        self._places |= {(feature, value): (slot, rank) for rank, value in enumerate(thresholds)}
        # Thresholds crowd where the classes meet, so most rows lie beyond them.
        prior = np.ones(len(thresholds) + 1)
        prior[[0, -1]] += len(thresholds) / 4
        prior *= (1 + len(values) / 5) / prior.sum()
        search = self._by_bytes if self._search == "bytes" else self._by_values
        lines = search(feature, thresholds, values, prior)
        self.searches.append(["uint8_t found;", *lines, f"{self._macro}({slot}) = found;"])

    def _by_values(
        self, feature: int, thresholds: list[float], values: np.ndarray, prior: np.ndarray
    ) -> list[str]:
        shares = prior + np.bincount(np.searchsorted(thresholds, values), minlength=len(prior))
        words = self._search == "words"
        self.search_cost += Cost(17, 20) if words else Cost(12, 12)

        def bisect(first: int, last: int) -> list[str]:
            """Branches that find the rank, given that it lies in this range."""
            if first == last:
                return [f"found = {first};"]
            running = np.cumsum(shares[first : last + 1]) / shares.sum()
            middle = first + int(np.abs(running[:-1] - running[-1] / 2).argmin())
            sides, limit = (bisect(first, middle), bisect(middle + 1, last)), thresholds[middle]
            self.search_cost += Cost(9 * running[-1], 19) if words else Cost(5 * running[-1], 13)
            if words:
                return branch(word_at_most("input", limit), *sides, f"<= {float_literal(limit)}")
            return branch(native_at_most(self.job, "input", limit), *sides)

        load = f"{self.job.input_type} input = x[{feature}]"
        load = f"uint32_t input = OCTAVO_BITS(x[{feature}])" if words else load
        return [f"const {load};", *bisect(0, len(thresholds))]

    def _by_bytes(
        self, feature: int, thresholds: list[float], values: np.ndarray, prior: np.ndarray
    ) -> list[str]:
        """Narrows a range of sort keys by the top byte, then the next, and rarely the low half."""
        starts = np.array([sort_key(threshold_bits(each)) + 1 for each in thresholds])  # of ranks
        keys = np.sort(sort_key(values.view(np.uint32).astype(np.int64)))
        knots = [starts[0] - 2**24, *starts, starts[-1] + 2**24]
        prior_below, total = np.cumsum([0, *prior]), len(keys) + prior.sum()
        self.search_cost += Cost(9, 10)
        parts = {24: "top", 16: "second", 0: f"OCTAVO_LOWER_HALF(x[{feature}])"}
        read = {"top"}

        def bisect(first: int, stop: int) -> list[str]:
            rank, last_rank = np.searchsorted(starts, [first, stop - 1], "right")
            if rank == last_rank:
                return [f"found = {rank};"]
            shift = next(shift for shift in parts if first >> shift != stop - 1 >> shift)
            inside = starts[rank:last_rank]
            edges = np.unique(
                [first, *inside >> shift << shift, *-(-inside >> shift << shift), stop]
            )
            below = (np.searchsorted(keys, edges) + np.interp(edges, knots, prior_below)) / total
            edge = int(edges[1 + np.abs(below[1:-1] - (below[0] + below[-1]) / 2).argmin()])
            share = below[-1] - below[0]
            self.search_cost += Cost(3.3 * share, 7) if shift else Cost(8 * share, 13)
            read.add(parts[shift])
            condition = _part_at_most(parts[shift], shift, edge - 1)
            return branch(condition, bisect(first, edge), bisect(edge, stop))

        search = bisect(0, 2**32)
        loads = [
            f"const uint8_t {part} = ((const uint8_t *)x)[{4 * feature + shift // 8}];"
            for shift, part in parts.items()
            if shift and part in read
        ]
        return [*loads, *search]


def _part_at_most(part: str, shift: int, key: int) -> str:
    """C for whether this part of a float sorts no later than the key's. Higher parts are equal."""
    is_negative = not key & SIGN
    value = (~key if is_negative else key ^ SIGN) >> shift & (0xFF if shift else 0xFFFF)
    if is_negative:
        return f"{part} >= 0x{value:02X}u"
    if shift == 24:
        return f"(int8_t){part} <= 0x{value:02X}"
    return f"{part} <= 0x{value:02X}u" if value else f"{part} == 0u"
