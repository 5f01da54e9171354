"""How the written-out trees add up their leaves, and when they may stop early."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.trees.layout import TreeLayout
from octavo.codegen.model.trees.nodes import Leaf, Node, expected_depth
from octavo.codegen.model.trees.scores import LeafScores
from octavo.codegen.model.trees.splits import branch, indented
from octavo.codegen.model.trees.tables import TreeTables

# SDCC takes minutes over a long function. GCC joins short ones up again, which keeps the sums in
# registers, until they hold so many splits that it too is slow.
SPLITS_PER_FUNCTION = 50
MAX_SPLITS_JOINED = 1500
SPLITS_PER_FUNCTION_APART = 200
MAX_SPLITS_IN_FEW_REGISTERS = 500  # where wide inputs or many wide sums crowd an AVR's
MAX_STAGES = 6
VALUE_CYCLES = 45  # to read one from the table of leaves, and add it
Item = TypeVar("Item")


@dataclass
class Code:
    searches: list[list[list[str]]]  # for each function, the searches for ranks that it holds
    functions: list[list[str]] = field(default_factory=list)
    driver: list[str] = field(default_factory=list)
    full_driver: list[str] = field(default_factory=list)  # which never stops early


@dataclass
class Tally:
    """One sum of every tree's leaf. Subclasses stop early, or keep other accounts."""

    job: Job
    scores: LeafScores
    roots: list[Node]
    tables: TreeTables
    for_fpu: bool = False

    evaluated = 1.0  # the share of the trees that a typical row needs
    ending = "sums"  # which of the template's endings follows the trees
    splits_joined = MAX_SPLITS_JOINED
    splits_apart = SPLITS_PER_FUNCTION_APART

    @property
    def walked_cycles(self) -> float:
        """Of adding a leaf that the walker found, beyond its first value."""
        return VALUE_CYCLES * (self.scores.leaves.shape[1] - 1)

    @property
    def majority(self) -> str | None:
        return None

    @property
    def winner_share(self) -> float:
        """How much of the most that a tree can add typically goes to the winner."""
        return 1.0

    @property
    def leaf_flash(self) -> float:
        if self.scores.ctype == "float":
            return 24
        used = self.scores.leaves[np.concatenate(self.scores.indices)]
        adds = sum(used % (256 << shift) > 0 for shift in range(0, self.scores.top_shift + 1, 8))
        return 2 + 2 * float(np.sum(adds)) / len(used)

    def write(self, layout: TreeLayout) -> Code:
        searches = layout.ranked.searches if layout.ranked else []
        code = Code(list(_batches(searches, lambda lines: len(lines) // 4, SPLITS_PER_FUNCTION)))
        joined = self.splits_joined if layout.ranked else MAX_SPLITS_IN_FEW_REGISTERS
        joined = MAX_SPLITS_JOINED if self.for_fpu else joined
        apart = len(layout.branches) > joined
        most = joined if self.for_fpu else self.splits_apart if apart else SPLITS_PER_FUNCTION
        # Joined functions are copied into NAME_probabilities, so that NAME_predict makes no calls.
        storage = "static OCTAVO_APART" if apart else "OCTAVO_INLINE"

        @functools.cache
        def write_once(trees: tuple[int, ...]) -> list[str]:
            """Writes functions for these trees, and returns their calls."""
            calls = []
            for batch in _batches(trees, lambda tree: self.roots[tree].size, most):
                name = f"{self.job.name}_trees_{len(code.functions)}"
                roots = [self.roots[tree] for tree in batch]
                branches = any(root in layout.branches for root in roots)
                body = [*layout.tests.locals] if branches else [f"(void){layout.tests.argument};"]
                for tree in batch:
                    body += [f"/* Tree {tree} */", *self.tree_lines(tree, layout), ""]
                head, *rest = self.function(name, layout.tests.parameter, body)
                code.functions.append([f"{storage} {head}", *rest])
                calls.append(self.call(name, layout.tests.argument))
            return calls

        def run(trees: list[int]) -> list[str]:
            return write_once(tuple(trees))

        code.driver, code.full_driver = self.drive(run, True), self.drive(run, False)
        return code

    def tree_lines(self, tree: int, layout: TreeLayout) -> list[str]:
        return layout.lines(self.roots[tree], self.add)

    def drive(self, run: Callable[[list[int]], list[str]], stops_early: bool) -> list[str]:
        order, lines = self.order(), self.declarations()
        for start, stop in itertools.pairwise([0, *self.checkpoints(order), len(order)]):
            lines += run(order[start:stop])
            lines += (
                self.exits(order[:stop], order[stop:]) if stops_early and stop < len(order) else []
            )
        return lines

    def order(self) -> list[int]:
        """Those that settle most for least work come first."""
        return sorted(
            range(len(self.roots)),
            key=lambda tree: -self.scores.largest(tree) / (1 + expected_depth(self.roots[tree])),
        )

    def checkpoints(self, order: list[int]) -> list[int]:
        """After how many trees to try the exits: from half the total on, and ever more rarely."""
        running = np.cumsum([self.scores.largest(tree) for tree in order])
        first = 1 + int(np.searchsorted(running * self.winner_share, running[-1] / 2, side="right"))
        step = 1 + len(order) // 60 + self.scores.count // 3
        points = (first + step * gap * (gap + 1) // 2 for gap in range(len(order)))
        return [n for n in points if n < len(order) and self.exits(order[:n], order[n:])]

    def exits(self, done: list[int], remaining: list[int]) -> list[str]:
        return []

    def declarations(self) -> list[str]:
        return [f"{self.scores.ctype} sum = {self.literal(self.scores.start[0])};"]

    def function(self, name: str, source: str, body: list[str]) -> list[str]:
        ctype = self.scores.ctype
        return function_lines(ctype, name, f"{source}, {ctype} sum", [*body, "return sum;"])

    def call(self, name: str, source: str) -> str:
        return f"sum = {name}({source}, sum);"

    def add(self, node: Node) -> list[str]:
        if not isinstance(node, Leaf):
            return [f"sum += {self.tables.value()}({self.tables.walker.call(node)}, 0);"]
        value = self.scores.leaves[node.value, 0]
        return [f"sum += {self.literal(value)};"] if value else []

    def literal(self, value: float) -> str:
        return float_literal(value) if self.scores.ctype == "float" else self.scores.literal(value)

    def top(self, variable: str) -> str:
        shift = self.scores.top_shift
        return f"(uint8_t)({variable} >> {shift})" if shift else variable


class Binary(Tally):
    """Stops once the sum is past the cut, or can no longer get there."""

    evaluated = 0.6

    def exits(self, done: list[int], remaining: list[int]) -> list[str]:
        cut, shift = self.scores.cut(self.job.model.threshold), self.scores.top_shift
        most = sum(map(self.scores.largest, done)) >> shift
        hopeless = cut + 1 - sum(map(self.scores.largest, remaining)) >> shift
        lines = []
        if most > cut >> shift:
            lines += branch(f"{self.top('sum')} > {cut >> shift}", ["return 1;"], [])
        if hopeless > 0:
            lines += branch(f"{self.top('sum')} < {hopeless}", ["return 0;"], [])
        return lines


class Contenders(Tally):
    """Boosting, with trees for each class. A class that can no longer win is left out."""

    evaluated = 0.7
    splits_joined = MAX_SPLITS_IN_FEW_REGISTERS

    def drive(self, run: Callable[[list[int]], list[str]], stops_early: bool) -> list[str]:
        scores = self.scores
        owned: list[list[int]] = [[] for _ in range(scores.count)]
        for tree in self.order():
            owned[scores.first_scores[tree]].append(tree)
        stages = min(MAX_STAGES, 1 + len(self.roots) // scores.count // 10)
        lines = [f"{scores.ctype} sums[{scores.count}];", f"{scores.ctype} sum;"]
        lines += ["uint8_t best = 0;"] * (stops_early and stages > 1)
        for stage, (k, trees) in itertools.product(range(stages), enumerate(owned)):
            first, last = (len(trees) * edge // stages for edge in (stage, stage + 1))
            block = [f"sum = sums[{k}];" if stage else f"sum = {self.literal(scores.start[k])};"]
            block += [*run(trees[first:last]), f"sums[{k}] = sum;"]
            if stops_early and (stage < stages - 1 or (stages > 1 and k < scores.count - 1)):
                block += branch(f"{self.top('sum')} > best", [f"best = {self.top('sum')};"], [])
            gain = (sum(map(scores.largest, trees[first:])) >> scores.top_shift) + 1
            lines += (
                branch(f"{self.top(f'sums[{k}]')} + {gain} >= best", block, [])
                if stage and stops_early
                else block
            )
        return lines


class Vectors(Tally):
    """Leaves with a value for each class. A forest stops when one has over half of all shares."""

    evaluated = 0.7

    @property
    def majority(self) -> str | None:
        """C for whether class `k` has won already."""
        if not self.scores.are_shares:
            return None
        half = int(self.scores.scale / 2) + self.scores.count * self.scores.tie_allowance
        return f"{self.top('sums[k]')} > {half >> self.scores.top_shift}"

    def exits(self, done: list[int], remaining: list[int]) -> list[str]:
        macro = f"{self.job.name.upper()}_HAS_MAJORITY"
        checks = (branch(f"{macro}({k})", [f"return {k};"], []) for k in self.classes)
        return [line for check in checks for line in check] if self.majority else []

    @property
    def classes(self) -> range:
        return range(self.scores.count)

    @property
    def sum_type(self) -> str:
        return self.scores.ctype

    def declarations(self) -> list[str]:
        starts = (
            f"sums[{k}] = {self.literal(start)};" for k, start in enumerate(self.scores.start)
        )
        return [f"{self.sum_type} sums[{self.scores.count}];", *starts]

    def function(self, name: str, source: str, body: list[str]) -> list[str]:
        parameters = f"{source}, {self.sum_type} *sums"
        return function_lines("void", name, parameters, self.in_locals(body))

    def in_locals(self, body: list[str]) -> list[str]:
        """With the sums that it adds to loaded before it, and stored after."""
        added = [k for k in self.classes if any(f"sum{k} +=" in line for line in body)]
        loads = [f"{self.sum_type} sum{k} = sums[{k}];" for k in added] or ["(void)sums;"]
        stores = [f"sums[{k}] = sum{k};" for k in added]
        return [*loads, *body, *stores]

    def call(self, name: str, source: str) -> str:
        return f"{name}({source}, sums);"

    def add(self, node: Node) -> list[str]:
        if isinstance(node, Leaf):
            values = enumerate(self.scores.leaves[node.value])
            return [f"sum{k} += {self.literal(value)};" for k, value in values if value]
        adds = (f"sum{k} += {self.tables.value()}(leaf, {k});" for k in self.classes)
        return [
            "{",
            *indented([f"const uint16_t leaf = {self.tables.walker.call(node)};", *adds]),
            "}",
        ]


class Median(Tally):
    """Leaves are numbered in order of value, so their numbers are all that a median needs."""

    leaf_flash = 10

    def drive(self, run: Callable[[list[int]], list[str]], stops_early: bool) -> list[str]:
        declarations = [f"uint16_t leaves[{len(self.roots)}];", "uint16_t *next = leaves;"]
        *calls, last = run(list(range(len(self.roots))))
        return [*declarations, *calls, last.replace("next = ", "(void)")]

    def function(self, name: str, source: str, body: list[str]) -> list[str]:
        return function_lines(
            "uint16_t *", name, f"{source}, uint16_t *next", [*body, "return next;"]
        )

    def call(self, name: str, source: str) -> str:
        return f"next = {name}({source}, next);"

    def add(self, node: Node) -> list[str]:
        leaf = f"{node.value}u" if isinstance(node, Leaf) else self.tables.walker.call(node)
        return [f"*next++ = {leaf};"]


def function_lines(returns: str, name: str, parameters: str, body: list[str]) -> list[str]:
    declarator = f"{returns} {name}".replace("* ", "*")
    return [f"{declarator}({parameters}) {{", *indented(body), "}"]


def _batches(
    items: Iterable[Item], splits: Callable[[Item], int], most: int
) -> Iterator[list[Item]]:
    batch: list[Item] = []
    for item in items:
        if batch and sum(map(splits, [*batch, item])) > most:
            yield batch
            batch = []
        batch.append(item)
    if batch:
        yield batch
