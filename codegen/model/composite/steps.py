"""A member's steps as calls, on arrays of values that each have a bound on their error."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.models import score_steps as kinds
from octavo.models.score_steps import Gather, Isotonic, Knots, ScoreStep

SMALLEST = 1e-30  # SDCC's floats have no denormals
HUBER = Knots(x=[-1, 1], y=[0, 1])


@dataclass
class StepWriter:
    """Statements that work on the array `here`. A step that needs room moves to `spare`."""

    c: CFile
    count: int = 0
    here: str = "a"
    spare: str = "b"
    uses_spare: bool = False
    widest: int = 1
    likelihoods: str = ""  # the arguments for finding the member's top score
    spacing: str = ""  # the step in which its probabilities move near 1, if that matters

    def start(self, values: str, errors: str, count: int, top: str | None = None) -> str:
        """`top` points to the top score, if that was taken from the values."""
        self.likelihoods, self.spacing = f"{top}, 1" if top else f"{values}, {count}", ""
        self.here, self.spare, self.count = "a", "b", count
        self.widest = max(self.widest, count)
        return f"{self.function('take')}(a, {values}, {errors}, {count})"

    def function(self, block: str) -> str:
        self.c.struct("bounded", ["float value, error;"])
        return self.c.function(self, block)

    @property
    def falloff_factors(self) -> list[float]:
        """e^-64, e^-32 and so on, to e^(-1/128)."""
        return list(np.exp(-np.exp2(np.arange(6, -8, -1))))

    def statements(self, steps: Sequence[ScoreStep]) -> list[str]:
        return [line for step in steps for line in self._step(step)]

    def _step(self, step: ScoreStep) -> list[str]:
        if parts := self._parts(step):
            return self.statements(parts)
        count, self.count = self.count, step.n_outputs(self.count)
        self.widest = max(self.widest, self.count)
        match step:
            case kinds.Gather():
                terms = np.column_stack([step.scale, step.shift])
                tables = self._table("uint16_t", step.sources), self._table("float", terms)
                return self._moving("gather", *tables, self.count)
            case kinds.ScoreMargin():
                return self._in_place("difference")
            case kinds.ToProbabilities():
                return self._in_place("sigmoids" if step.link == "logistic" else "softmax", count)
            case kinds.BayesProbabilities():
                self.spacing = f"{self.function('last_digit')}({self.likelihoods})"
                return self._in_place("softmax", count)
            case kinds.ToShares():
                return self._in_place("to_shares", count, f"{(not step.zeros) / count!r}f")
            case kinds.Logarithm():
                limits = f"{float(step.added)!r}f", f"{float(step.least)!r}f"
                return self._in_place("logarithms", count, *limits)
            case kinds.LogOdds():
                spacing = self.spacing or f"{step.least / 2!r}f"
                return self._moving("log_odds", count, f"{step.least!r}f", spacing)
            case kinds.Isotonic():
                return self._isotonic(step, count)
            case kinds.PairwiseVotes():
                return self._moving("pairwise_votes", self.count)
            case kinds.OneHot():
                return self._in_place("one_hot", self.count)
        assert isinstance(step, kinds.Winners)
        return self._in_place("winners", self._table("uint16_t", step.sizes), self.count)

    def _parts(self, step: ScoreStep) -> list[ScoreStep]:
        """Simpler steps that do the same, if the C has none for this."""
        if not isinstance(step, kinds.ToProbabilities):
            return []
        if step.link == "huber":
            last = Gather.of([0, 0], [-1, 1], [1, 0]) if self.count == 1 else kinds.ToShares()
            return [Isotonic(curves=(HUBER,) * self.count), last]
        if self.count == 1:
            return [Gather.of([0, 0], [0, 1]), kinds.ToProbabilities(link="softmax")]
        return []

    def _isotonic(self, step: Isotonic, count: int) -> list[str]:
        curves = [np.column_stack([own.x, own.y]) for own in step.curves]
        if step.of_probabilities:  # again, by the distance below 1, of which a float keeps more
            curves += [curve - [1, 0] for curve in curves]
        starts = self._table("uint16_t", np.cumsum([0, *map(len, curves)]))
        knots = self._table("float", np.vstack(curves))
        if self.spacing:
            return self._moving("bayes_curves", starts, knots, self.count, count, self.spacing)
        if step.of_probabilities:
            return self._moving("probability_curves", starts, knots, self.count, count)
        return self._in_place("curves", starts, knots, self.count, count)

    def _table(self, ctype: str, values: object) -> str:
        numbers = np.asarray(values)
        numbers = np.where(np.abs(numbers) < SMALLEST, 0, numbers)
        return self.c.table(f"constants{len(self.c.definitions)}", ctype, numbers)

    def _in_place(self, block: str, *arguments: object) -> list[str]:
        return [f"{self.function(block)}({', '.join(map(str, [self.here, *arguments]))});"]

    def _moving(self, block: str, *arguments: object) -> list[str]:
        self.here, self.spare, self.uses_spare = self.spare, self.here, True
        return self._in_place(block, self.spare, *arguments)
