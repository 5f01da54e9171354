"""Splits on ranks: each input is first placed among its thresholds, so a split compares a byte."""

from collections import defaultdict

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.trees.nodes import Split, comparisons_of
from octavo.codegen.model.trees.splits import (
    Cost,
    Test,
    Tests,
    branch,
    native_at_most,
)
from octavo.codegen.model.trees.walker import sort_key, threshold_bits
from octavo.models.float_order import SIGN
from octavo.models.forms.trees import as_compared

# A rank's top bit is kept for NaN, which is -1 to a signed comparison and 255 to an unsigned one.
RANKS_PER_SLOT = 127
TOP_STEP = 2**24  # of a float's top byte


class Ranked(Tests):
    argument = "rank"

    def __init__(self, job: Job, splits: list[Split], by_bytes: bool) -> None:
        super().__init__(job)
        self.by_bytes = by_bytes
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
        search = self._by_bytes if self.by_bytes else self._by_values
        lines = search(feature, thresholds, values, prior)
        self.searches.append(["uint8_t found;", *lines, f"{self._macro}({slot}) = found;"])

    def _by_values(
        self, feature: int, thresholds: list[float], values: np.ndarray, prior: np.ndarray
    ) -> list[str]:
        shares = prior + np.bincount(np.searchsorted(thresholds, values), minlength=len(prior))
        self.search_cost += Cost(12, 12)

        def bisect(first: int, last: int) -> list[str]:
            """Branches that find the rank, given that it lies in this range."""
            if first == last:
                return [f"found = {first};"]
            running = np.cumsum(shares[first : last + 1]) / shares.sum()
            middle = first + int(np.abs(running[:-1] - running[-1] / 2).argmin())
            self.search_cost += Cost(5 * running[-1], 13)
            condition = native_at_most(self.job, "input", thresholds[middle])
            return branch(condition, bisect(first, middle), bisect(middle + 1, last))

        return [f"const {self.job.input_type} input = x[{feature}];", *bisect(0, len(thresholds))]

    def _by_bytes(
        self, feature: int, thresholds: list[float], values: np.ndarray, prior: np.ndarray
    ) -> list[str]:
        """Single bytes narrow the sort keys down to one threshold, for one comparison in full."""
        starts = np.array([sort_key(threshold_bits(each)) + 1 for each in thresholds])  # of ranks
        keys = np.sort(sort_key(values.view(np.uint32).astype(np.int64)))
        knots = [starts[0] - TOP_STEP, *starts, starts[-1] + TOP_STEP]
        prior_below, total = np.cumsum([0, *prior]), len(keys) + prior.sum()
        low = f"OCTAVO_LOWER_HALF(x[{feature}])"
        parts = {24: "top", 16: "second", 0: low}

        def bisect(first: int, stop: int, compares: bool) -> list[str]:
            rank, last_rank = np.searchsorted(starts, [first, stop - 1], "right")
            inside = starts[rank:last_rank]
            if not len(inside) or (len(inside) == 1 and stop - first <= TOP_STEP):
                self.search_cost += Cost(0, 10)
                lines = [f"found = {rank};"]
                if compares:
                    # A negative float's bits sort backwards, so its rank is counted down.
                    limit = (inside[0] - 1 if first & SIGN else ~inside[0]) if len(inside) else -1
                    second, low_half = divmod(limit % TOP_STEP, 0x1_0000)
                    found = rank if first & SIGN else last_rank
                    lines = [f"OCTAVO_NEAREST({found}, 0x{second:02X}u, 0x{low_half:04X}u);"]
                if first < TOP_STEP or stop > 2**32 - TOP_STEP:
                    top = "0x7Fu" if first & SIGN else "0xFFu"
                    lines += branch(f"top == {top}", ["extreme = 1;"], [])
                return lines
            shift = next(shift for shift in parts if first >> shift != stop - 1 >> shift)
            edges = np.unique([*inside >> shift << shift, *-(-inside >> shift << shift)])
            between = edges[(inside[0] <= edges) & (edges <= inside[-1])]
            edges = between if shift < 24 and len(between) else edges
            edges = np.unique([first, *edges, stop])
            below = (np.searchsorted(keys, edges) + np.interp(edges, knots, prior_below)) / total
            edge = int(edges[1 + np.abs(below[1:-1] - (below[0] + below[-1]) / 2).argmin()])
            share = below[-1] - below[0]
            self.search_cost += Cost(3.3 * share, 6) if shift else Cost(8 * share, 13)
            condition = _part_at_most(parts[shift], shift, edge - 1)
            return branch(condition, bisect(first, edge, compares), bisect(edge, stop, compares))

        def of_sign(first: int, step: str) -> list[str]:
            compares = bool(((first < starts) & (starts < first + SIGN)).any())
            lines = bisect(first, first + SIGN, compares)
            if not compares:
                return lines
            self.search_cost += Cost(0, 20)
            beyond = f"second > limit || (second == limit && {low} > low_limit)"
            return [
                f"const uint8_t second = ((const uint8_t *)x)[{4 * feature + 2}];",
                "uint8_t limit;",
                "uint16_t low_limit;",
                *lines,
                *branch(beyond, [f"found{step};"], []),
            ]

        self.search_cost += Cost(20, 10)
        top = f"const uint8_t top = ((const uint8_t *)x)[{4 * feature + 3}];"
        return [top, *branch("top & 0x80u", of_sign(0, "--"), of_sign(SIGN, "++"))]


def _part_at_most(part: str, shift: int, key: int) -> str:
    """C for whether this part of a float sorts no later than the key's. Higher bits are equal."""
    is_negative = not key & SIGN
    value = (~key if is_negative else key ^ SIGN) >> shift & (0xFF if shift else 0xFFFF)
    return f"{part} {'>=' if is_negative else '<=' if value else '=='} 0x{value:02X}u"
