"""From scores to probabilities."""

import math
from dataclasses import dataclass
from typing import ClassVar

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.constants import (
    DECAY_TABLE,
    LOG2_E,
    RECIPROCAL_TABLE,
    SIGMOID_TABLE,
    SOFTFLOAT_CYCLES,
    softfloat_rows,
)
from octavo.codegen.model.numeric.passes import Pass16, SoftFloatPass
from octavo.codegen.model.numeric.plan import Op, Profile
from octavo.models.model import Model

# In a probability, from the link's own arithmetic.
LINK_ERROR = 1e-4
# The same for the softmax in 16 bits. Rounding a score's gap costs under 1e-4, the table of powers
# 4e-5 and the division 1.2e-4. Each class's share is also rounded down.
TABLE_ERROR, SHARE_ERROR = 2.6e-4, 1 / 65535
MAX_TABLE_CLASSES = 16


@dataclass(frozen=True)
class Normalise:
    classes: int

    def function(self, c: CFile) -> str:
        return c.function(self, "normalise")


@dataclass(frozen=True)
class LinkFunction(Op):
    """A function from soft-float scores to probabilities, which returns the largest of them."""

    classes: int
    skips_first: bool  # whether the first class has no score of its own, and counts as zero
    gain: float
    threshold: float
    scale: ClassVar[float] = LOG2_E  # takes a score to what the link works with

    @property
    def profile(self) -> Profile:
        return Profile(type(self).__name__.lower(), 3 * SOFTFLOAT_CYCLES * self.classes, LINK_ERROR)

    def function(self, c: CFile) -> str:
        c.uses("softfloat")
        note = "What scales the scores, and the threshold that was taken from them."
        constants = [self.scale * 256 / self.gain, self.scale * self.threshold]
        return c.function(
            self,
            "apply_link",
            constants=softfloat_rows(c, "link", constants, note),
            shares=self.emit(c),
            normalise=Normalise(self.classes).function(c),
        )

    @property
    def sums_errors(self) -> tuple[int, float]:
        """What `of_sums` adds to the error of the sums, and to that of a probability."""
        return 256, LINK_ERROR  # the sums lose their last seven bits

    def of_sums(self, c: CFile, shifts: bool) -> str:
        """The same function for the integer sums, times 2^shift if there are `shifts`."""
        return c.function(self, "link_sums", link=self.function(c), shifts=shifts)

    def decay(self, c: CFile) -> str:
        return c.function(
            self, "decay_share", table=c.table("decay_table", "uint16_t", DECAY_TABLE)
        )


class Softmax(LinkFunction):
    pass


class SoftmaxByTable(Softmax):
    """It takes integer sums straight to probabilities."""

    @property
    def profile(self) -> Profile:
        return Profile("softmax", 250 * self.classes, self.sums_errors[1])

    @property
    def sums_errors(self) -> tuple[int, float]:
        return 0, TABLE_ERROR + SHARE_ERROR * self.classes

    def emit(self, c: CFile) -> str:
        return c.text(self, "Softmax")

    def of_sums(self, c: CFile, shifts: bool) -> str:
        fraction, exponent = math.frexp(LOG2_E / self.gain)
        return c.function(
            self,
            "softmax_of_sums",
            shifts=shifts,
            rate=min(round(65536 * fraction), 65535),
            # Past these, every gap is too large to count or too small to.
            right_shift=min(max(-11 - exponent, -64), 64),
            decay=DECAY_TABLE,
            reciprocals=RECIPROCAL_TABLE,
            sigmoid=SIGMOID_TABLE,
        )


class Sigmoids(LinkFunction):
    """One for each class, against the rest."""


@dataclass(frozen=True)
class Clipped(LinkFunction):
    """Shares in proportion to the scores, each clipped to between 0 and 2."""

    adds_one: bool
    scale = 1.0


def link_for(model: Model, n_scores: int, gain: float, small: bool) -> LinkFunction:
    skips_first = n_scores < model.n_classes
    common = model.n_classes, skips_first, gain, model.threshold
    if model.link not in ("softmax", "logistic"):
        return Clipped(*common, adds_one=model.link == "huber" or skips_first)
    if model.link != "softmax" and not model.is_binary:
        return Sigmoids(*common)
    by_table = not small and not model.threshold and model.n_classes <= MAX_TABLE_CLASSES
    return SoftmaxByTable(*common) if by_table else Softmax(*common)


@dataclass(frozen=True)
class Estimate:
    """When the integer sums are close enough for probabilities."""

    pass16: Pass16
    # The top class's least probability, in 65536ths; None if the 16-bit sums never do.
    min_probability: int | None = 0
    min_refined: tuple[int, ...] = ()  # the same after the refinement, for each shift
    min_lead: int | None = None  # of the top class's sum


@dataclass(frozen=True)
class FromScores(Op):
    link: LinkFunction
    estimate: Estimate | None
    fallback: SoftFloatPass | None

    @property
    def profile(self) -> Profile:
        return self.link.profile
