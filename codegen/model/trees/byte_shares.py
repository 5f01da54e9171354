"""A forest's class shares, summed in bytes first and in full only if the lead is small."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from octavo.codegen.c.tables import rows_per_array
from octavo.codegen.model.trees.layout import TreeLayout
from octavo.codegen.model.trees.nodes import Leaf, Node, leaves_of, splits_of
from octavo.codegen.model.trees.scores import BYTE, LeafScores
from octavo.codegen.model.trees.splits import branch, indented
from octavo.codegen.model.trees.tallies import Code, Vectors, function_lines

SPILLED_BITS = 4
MAX_HIDDEN_LEAD = 1 / 8  # the lead, as a share of all the votes, that rounding may typically hide
MAX_SUMS_IN_REGISTERS = 3
SELDOM_MIXED = 0.15
MAX_CLASSES = 64  # a sum's offset fits a byte
LAST_REMAINDER = 0x80


def suits_byte_shares(scores: LeafScores, roots: list[Node]) -> bool:
    if not scores.are_shares or len(roots) > BYTE or scores.count > MAX_CLASSES:
        return False
    # A few full sums stay in registers, and need no second pass.
    return scores.count > MAX_SUMS_IN_REGISTERS or (
        scores.ctype == "uint32_t" and _mixed_share(scores, roots) < SELDOM_MIXED
    )


class ByteShares(Vectors):
    """Shares are rounded down. A tree notes a leaf that lost by it, or that the walker found."""

    ending = "bytes"
    sum_type = "uint8_t"
    splits_apart = 800  # each function loads and stores every class's sum

    @cached_property
    def shift(self) -> int:
        """A byte counts in units of 2^shift. If these are small, the sums spill into totals."""
        top = self.scores.top_shift
        if _mixed_share(self.scores, self.roots) <= MAX_HIDDEN_LEAD * (self._vote >> top):
            return top
        return min(top, max((self._vote - 1).bit_length() - SPILLED_BITS, 0))

    @property
    def _vote(self) -> int:
        return int(self.scores.scale) // len(self.roots)

    @property
    def all_votes(self) -> int:
        return int(self.scores.scale) >> self.shift

    @property
    def spills(self) -> bool:
        return self.all_votes > BYTE

    @cached_property
    def _lost(self) -> np.ndarray:
        """What each distinct leaf loses, by class."""
        return self.scores.leaves % (1 << self.shift)

    @property
    def leaf_flash(self) -> float:
        used = np.concatenate(self.scores.indices)
        adds = np.count_nonzero(self.scores.leaves[used] >> self.shift) / len(used)
        return float(2 + 3 * adds + 8 * self._lost[used].any(axis=1).mean())

    @property
    def winner_share(self) -> float:
        tops = self.scores.leaves.max(axis=1) / self.scores.scale
        return sum(leaf.share * tops[leaf.value] for leaf in leaves_of(*self.roots))

    @property
    def majority(self) -> str:
        total = "totals[k] + sums[k]" if self.spills else "sums[k]"
        return f"{total} > {self.all_votes // 2}"

    def write(self, layout: TreeLayout) -> Code:
        self.walks = any(split not in layout.branches for split in splits_of(*self.roots))
        # Where each leaf notes itself, avr-gcc gives `next` the pointer register that `x` needs.
        self._note = "*next++" if layout.ranked else "leaf"
        self.remainders: list[int] = []  # of the leaves that are written out
        self._first_remainders: dict[int, int] = {}
        return super().write(layout)

    def drive(self, run: Callable[[list[int]], list[str]], stops_early: bool) -> list[str]:
        full = room = BYTE // (self._vote >> self.shift)
        spill = [f"{self.job.name}_spill(sums, totals);"] * self.spills

        def run_and_spill(trees: list[int]) -> list[str]:
            nonlocal room
            lines = []
            while len(trees) > room:
                lines += [*run(trees[:room]), *spill]
                trees, room = trees[room:], full
            room -= len(trees)
            return lines + run(trees)

        return super().drive(run_and_spill, stops_early) + spill

    def declarations(self) -> list[str]:
        return [
            *[f"uint16_t totals[{self.scores.count}];"] * self.spills,
            *super().declarations(),
            *(f"totals[{k}] = 0u;" for k in self.classes if self.spills),
            f"uint16_t leaves[{len(self.roots)}];",
            "uint16_t *next = leaves;",
        ]

    def tree_lines(self, tree: int, layout: TreeLayout) -> list[str]:
        lines = super().tree_lines(tree, layout)
        if not any(line.lstrip().startswith("leaf = ") for line in lines):
            return lines
        note = branch("leaf != OCTAVO_NO_LEAF", ["*next++ = leaf;"], [])
        return ["{", *indented(["uint16_t leaf = OCTAVO_NO_LEAF;", *lines, *note]), "}"]

    def function(self, name: str, source: str, body: list[str]) -> list[str]:
        parameters = f"{source}, uint8_t *sums, uint16_t *next"
        return function_lines(
            "uint16_t *", name, parameters, [*self.in_locals(body), "return next;"]
        )

    def call(self, name: str, source: str) -> str:
        return f"next = {name}({source}, sums, next);"

    def add(self, node: Node) -> list[str]:
        if not isinstance(node, Leaf):
            return [f"{self._note} = {self.tables.walker.call(node)} | OCTAVO_WALKED;"]
        shares = enumerate(self.scores.leaves[node.value] >> self.shift)
        adds = [f"sum{k} += {share}u;" for k, share in shares if share]
        if self._lost[node.value].any():
            adds.append(f"{self._note} = {self._first_remainder(node.value)}u;")
        return adds

    def _first_remainder(self, leaf: int) -> int:
        if leaf not in self._first_remainders:
            own = [k | lost << 8 for k, lost in enumerate(self._lost[leaf].tolist()) if lost]
            own[-1] |= LAST_REMAINDER
            # A long table is several arrays, and a leaf's remainders must lie in one.
            if (room := -len(self.remainders) % rows_per_array(4)) < len(own):
                self.remainders += [0] * room
            self._first_remainders[leaf] = len(self.remainders)
            self.remainders += own
        return self._first_remainders[leaf]


def _mixed_share(scores: LeafScores, roots: list[Node]) -> float:
    """Of the leaves that a typical row reaches, the share that hold more than one class."""
    is_mixed = np.count_nonzero(scores.leaves, axis=1) > 1
    return sum(leaf.share for leaf in leaves_of(*roots) if is_mixed[leaf.value]) / len(roots)
