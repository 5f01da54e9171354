"""Which splits become branches, and those branches as C."""

import bisect
import math
from collections.abc import Callable
from dataclasses import dataclass

from octavo.codegen.model.emitter import LARGEST_8_BIT, Job
from octavo.codegen.model.trees.nodes import Leaf, Node, Split, comparisons_of, splits_of
from octavo.codegen.model.trees.ranks import Ranked
from octavo.codegen.model.trees.splits import Cost, Direct, Native, Test, Tests, Words, branch
from octavo.codegen.model.trees.walker import SPLIT_BYTES

# The flash to spend on speed: about what plain float comparisons would take.
FLASH_PER_SPLIT = 28
FLASH_ALLOWANCE = 1800
SHARE_OF_FREE_FLASH = 0.4  # long functions can take twice these estimates
PLAIN_FLOAT_CYCLES = 70  # for one split
MIN_SPEEDUP = 2.2  # below this, an ensemble's speed comes before the budget
MAX_SDCC_FLASH = 24_000
MAX_FPU_SPLITS = 6_000  # about 100 KB
RANK_SAVING = 1.3  # instructions, in each split, where there is an FPU
INSTRUCTIONS_PER_CYCLE = 0.6  # of a search there, for each cycle of an AVR's on integers
MAX_DEPTH = 48  # well inside the nesting that C99 guarantees
WALKER = Cost(cycles=75, flash=400)
WALKER_CALL = Cost(cycles=150, flash=24)
EXTREME_CHECK = Cost(cycles=3, flash=14)
COLUMN_CHECK_CYCLES = 5
# The conditions of a model's special versions. SDCC gets tables if branches would not fit a PIC18.
SDCC = "defined(__SDCC)"
FPU = "OCTAVO_FPU"


@dataclass(frozen=True)
class TreeLayout:
    tests: Tests
    branches: set[Split]  # the rest are left to the walker
    cost: Cost
    checks_path: bool = False  # whether an extreme input jumps to the label `walk`

    @property
    def ranked(self) -> Ranked | None:
        return self.tests if isinstance(self.tests, Ranked) else None

    @property
    def suits_sdcc(self) -> bool:
        """Whether SDCC's code for it, which is several times an AVR's, fits a PIC18F4550."""
        if self.tests.job.is_member:  # it shares the chip with the others
            return False
        growth = 5 if isinstance(self.tests, Direct) else 3.5
        return self.cost.flash * growth <= MAX_SDCC_FLASH

    def lines(
        self, node: Node, finish: Callable[[Node], list[str]], checked: tuple[int, ...] = ()
    ) -> list[str]:
        """`finish` gives the C for a leaf, or for a subtree that is not written out."""
        if not isinstance(node, Split) or node not in self.branches:
            return finish(node)
        test = self._test(node)
        left = self.lines(node.left, finish, (*checked, node.feature))
        right = self.lines(node.right, finish, (*checked, node.feature))
        if self.checks_path and node.feature not in checked:
            return [*test.before, *self.tests.checked(node, test, left, right)]
        if not left:
            note = f"unless {test.note}" if test.note else ""
            return [*test.before, *branch(f"!({test.goes_left})", right, [], note)]
        return [*test.before, *branch(test.goes_left, left, right, test.note)]

    def _test(self, split: Split) -> Test:
        if not split.search:
            return self.tests.test(split)
        before = self.tests.test(split.search).before
        return Test(self._in_set(split.search), before, f"x[{split.feature}] is in a set")

    def _in_set(self, node: Node) -> str:
        """C for the value of a set's search."""
        if isinstance(node, Leaf):
            return str(node.value)
        below = f"({self.tests.test(node).goes_left})"
        left, right = self._in_set(node.left), self._in_set(node.right)
        if not isinstance(node.right, Leaf):
            return f"({below} ? {left} : {right})"
        if isinstance(node.left, Leaf):
            return below if node.left.value else f"!{below}"
        return f"(!{below} || {left})" if node.right.value else f"({below} && {left})"


def choose_layout(
    job: Job,
    roots: list[Node],
    leaf_flash: float,
    table_flash: int,
    evaluated: float = 1.0,
    walked_cycles: float = 0.0,
    allowance: int = FLASH_ALLOWANCE,
) -> TreeLayout:
    """The fastest layout within the flash budget or, if that is too slow, within the chip.

    `leaf_flash` is what one leaf's C takes, `table_flash` what the walker needs for the leaves,
    `evaluated` the share of the trees that a typical row needs, and `walked_cycles` what more it
    takes to add a leaf that the walker found.
    """
    splits = list(splits_of(*roots))
    comparisons = comparisons_of(splits)
    tables = WALKER.flash + table_flash + SPLIT_BYTES[job.inputs] * len(comparisons)
    room = SHARE_OF_FREE_FLASH * max(0, LARGEST_8_BIT.flash_bytes - tables)
    checks_path = len(roots) == 1 and job.inputs == "float32"

    def layout(tests: Tests, branches: list[Split], fixed: Cost) -> TreeLayout:
        written = set(branches)
        walked = comparisons_of(split for split in splits if split not in written)
        cycles = WALKER.cycles * sum(split.share for split in walked)
        flash = leaf_flash * (len(roots) + len(branches))
        for split in comparisons_of(branches):
            cost = tests.cost(split) + (EXTREME_CHECK if checks_path else Cost())
            cycles, flash = cycles + cost.cycles * split.share, flash + cost.flash
        for split in branches:
            for child in (split.left, split.right):
                if isinstance(child, Split) and child not in written:
                    cycles += (WALKER_CALL.cycles + walked_cycles) * child.share
                    flash += WALKER_CALL.flash
        return TreeLayout(tests, written, fixed + Cost(cycles * evaluated, flash), checks_path)

    def checking(columns: int) -> float:
        return COLUMN_CHECK_CYCLES * columns * (len(roots) > 1 and job.inputs == "float32")

    # A parent's share is above its children's, so any head of this list hangs together.
    busiest = sorted((s for s in splits if s.depth < MAX_DEPTH), key=lambda s: -s.share)
    whole, always_allowed = [], []
    if len(busiest) == len(splits):
        if job.inputs == "int16":
            whole.append(layout(Direct(job), splits, Cost()))
        if len(roots) > 1 and splits:
            # Ranks, with their short branches, never take much more flash than float code.
            ranked = Ranked(job, splits, job.inputs == "float32")
            unranked = Cost(checking(job.model.n_features - len(set(ranked.columns))))
            always_allowed.append(layout(ranked, splits, ranked.search_cost + unranked))

    def head(count: int) -> TreeLayout:
        return layout(Direct(job), busiest[:count], Cost(checking(job.model.n_features), tables))

    def fastest(budget: float) -> TreeLayout:
        limit, counts = min(budget, tables + room), range(1, len(busiest) + 1)
        partial = head(bisect.bisect(counts, limit, key=lambda count: head(count).cost.flash))
        allowed = always_allowed + [option for option in whole if option.cost.flash <= budget]
        fitting = [option for option in allowed if option.cost.flash <= room]
        return min([*fitting, partial], key=lambda option: option.cost.cycles)

    chosen = fastest(FLASH_PER_SPLIT * (len(comparisons) + len(roots)) + allowance)
    plain_cycles = PLAIN_FLOAT_CYCLES * sum(split.share for split in comparisons)
    too_slow = len(roots) > 1 and chosen.cost.cycles * MIN_SPEEDUP > plain_cycles
    return fastest(math.inf) if too_slow else chosen


def choose_fpu_layout(job: Job, roots: list[Node], evaluated: float = 1.0) -> TreeLayout | None:
    """For a processor with an FPU, which has the flash to write out all but the largest models."""
    splits = list(splits_of(*roots))
    comparisons = comparisons_of(splits)
    if not 0 < len(comparisons) <= MAX_FPU_SPLITS or max(s.depth for s in splits) >= MAX_DEPTH:
        return None
    if len(roots) == 1:
        floats = job.inputs == "float32"
        return TreeLayout(Words(job), set(splits), Cost(), checks_path=True) if floats else None
    visits = evaluated * sum(split.share for split in comparisons)
    ranked = Ranked(job, splits, by_bytes=False)
    pays = visits * RANK_SAVING > ranked.search_cost.cycles * INSTRUCTIONS_PER_CYCLE
    return TreeLayout(ranked if pays else Native(job), set(splits), Cost())
