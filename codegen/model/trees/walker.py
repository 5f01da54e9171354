"""Trees as tables, with the loop that walks them: small, general and slow."""

from typing import TypeVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.tables import NEAR_LIMIT
from octavo.codegen.c.templates import render
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.trees.nodes import Leaf, Node, Split, comparisons_of, splits_of
from octavo.models.float_order import FLOAT32_MAX, SIGN

LEAF = 0x8000
MISSING_LEFT = 0x8000
MAX_NEAR_BYTES = NEAR_LIMIT // 2
SPLIT_BYTES = {"float32": 10, "int16": 8}
Bits = TypeVar("Bits", int, np.ndarray)


def threshold_bits(threshold: float) -> int:
    """Zero has no sign here, and a split that sends every number left takes infinity too."""
    value = np.inf if threshold == FLOAT32_MAX else threshold + 0.0
    return int(np.float32(value).view(np.uint32))


def sort_key(bits: Bits) -> Bits:
    """A float's bits, changed so that they sort as unsigned numbers."""
    return bits ^ (SIGN + (bits >> 31) * (SIGN - 1))


class Walker:
    """`uint16_t NAME(x, node)` gives a leaf's value; or 0xFFFF, if it `refuses` an infinity."""

    def __init__(
        self, c: CFile, job: Job, name: str, roots: list[Node], refuses: bool = False
    ) -> None:
        self._c = c
        self._name = name
        self._job = job
        self.refuses = refuses
        self._splits = list(splits_of(*roots))
        self._rows = {split: row for row, split in enumerate(comparisons_of(self._splits))}

    @property
    def table_bytes(self) -> int:
        return len(self._rows) * SPLIT_BYTES[self._job.inputs]

    @property
    def is_near(self) -> bool:
        return self.table_bytes <= MAX_NEAR_BYTES

    def reference(self, node: Node) -> int:
        if isinstance(node, Leaf):
            return LEAF | node.value
        return self._rows[node.search or node] * (
            SPLIT_BYTES[self._job.inputs] if self.is_near else 1
        )

    def call(self, node: Node) -> str:
        row = "x" if self._job.inputs == "float32" else "(const int16_t *)x"
        return f"{self.function()}({row}, {self.reference(node)}u)"

    def function(self) -> str:
        return self._c.define(self._name, self._source)

    def _test(self, split: Split) -> list[int]:
        if self._job.inputs == "int16":
            return [2 * split.feature, int(split.threshold) + 0x8000]
        high, low = divmod(sort_key(threshold_bits(split.threshold)), 0x1_0000)
        return [4 * split.feature | MISSING_LEFT * split.missing_left, high, low]

    def _source(self) -> str:
        rows = []
        for split in self._splits:
            for comparison in split.comparisons:
                children = [comparison.left, comparison.right]
                if split.search:
                    sides = split.right, split.left
                    children = [sides[c.value] if isinstance(c, Leaf) else c for c in children]
                rows.append([*self._test(comparison), *map(self.reference, children)])
        return render(
            "model/trees/walker.c.j2",
            job=self._job,
            name=self._name,
            rows=rows,
            near=self.is_near,
            refuses=self.refuses,
        )
