"""A second bound on how far errors can move a margin, which counts the cancelling of weights.

This is the semidefinite bound of Fazlyab and others (LipSDP, 2019), for a chain of stages. Let g be
a margin's slopes against a stage's outputs, and u those against its sums. Whatever the row, an
activation with slopes from l to m keeps (u - l g) (m g - u) >= 0. Adding multiples of that to a
quadratic form in u, and maximising over u, gives a form in g that is never smaller. So a weighted
sum of the squared slopes against all the tensors is carried to the scores, where the slopes are
known, and the Cauchy-Schwarz inequality bounds the error.

The form is convex in u, so max pooling is at its worst when one step takes the whole slope.
Any multipliers give a true bound if the maximum exists, which a Cholesky factorisation shows.
The search only makes the bound smaller.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from octavo.codegen.model.numeric.network.bound import Influence, activation_slopes
from octavo.codegen.model.numeric.network.scaling import TINY
from octavo.codegen.model.numeric.network.stages import NetworkStage
from octavo.models.forms.network import TensorShape

# A try costs about the cube of each stage's size, and a few seconds' worth are allowed.
SEARCH_WORK, MIN_TRIES, MAX_TRIES = 2e10, 8, 25
SEARCH_REACH = 8  # in the logarithm of each multiplier
BARRIER = 1.0  # keeps the search away from multipliers that barely do
NORM = 8  # the search lowers this norm of the margins' squared bounds, as a smooth maximum
ROUNDING = 1.001  # covers that of the matrices


@dataclass(frozen=True)
class Lipschitz:
    """A margin's error is at most its gain times the root of the weighted squared errors."""

    gains: np.ndarray  # of each margin
    weights: np.ndarray  # of each channel of each stage's outputs

    def total(self, errors: np.ndarray) -> np.ndarray:
        return self.gains * np.sqrt(self.weights @ errors**2)


class _Link:
    """A stage as matrices, for errors that are measured against their usual sizes."""

    def __init__(
        self, stage: NetworkStage, source: TensorShape, before: np.ndarray, after: np.ndarray
    ) -> None:
        self.steps, self.channels = stage.shape
        impulses = np.eye(source.size).reshape(-1, *source) * before
        sums = replace(stage, bias=0 * stage.bias).sums([impulses]) / after
        self.pool = 1 if stage.pooling == "sum" else stage.pool
        sums = sums.reshape(source.size, self.steps * self.pool, -1, self.channels).sum(axis=2)
        self.matrix = sums.reshape(source.size, -1).T
        self.least, self.most = activation_slopes(stage)
        self.selects = stage.pooling == "max" and stage.pool > 1
        self.size = len(self.matrix)
        # Takes each output to all the sums that it is pooled from.
        runs = np.eye(self.steps).repeat(self.pool, axis=0)
        self.repeat = np.kron(runs, np.eye(self.channels))

    def first_multipliers(self, form: np.ndarray) -> np.ndarray:
        diagonal = np.diag(form).reshape(-1, self.channels).mean(axis=0)
        diagonal = np.maximum(diagonal, 1e-9 * diagonal.max() + 1e-30)
        scale = np.resize(diagonal, self.size) ** -0.5
        largest = np.linalg.eigvalsh(form * np.outer(scale, scale))[-1]
        return np.tile(1.5 * max(largest, 1) * diagonal, (2, 1))

    def carry(self, form: np.ndarray, multipliers: np.ndarray) -> tuple[np.ndarray, float]:
        """The form in g, and the barrier. Raises LinAlgError if the multipliers are too small.

        A channel has one multiplier for the mean of each pooled run, and one for the rest.
        """
        from scipy.linalg import lapack

        pool, least, most = self.pool, self.least, self.most
        if least == most:
            self.worst, self.inverse = most * self.repeat, np.zeros((1, 1))
            return self.worst.T @ form @ self.worst, 0.0
        of_mean, of_rest = multipliers if self.selects else multipliers[[0, 0]]
        room = -form
        blocks = room.reshape(2 * (self.steps, pool, self.channels))
        within = np.einsum("tpctqc->tpqc", blocks)
        within += (of_mean - of_rest) / pool + np.eye(pool)[:, :, None] * of_rest
        factor = np.linalg.cholesky(room)
        inverse = lapack.dpotri(factor, lower=True)[0]
        self.inverse = inverse + np.tril(inverse, -1).T
        own = np.tile(of_mean / pool + of_rest * (1 - 1 / pool), self.steps)
        cross = self.repeat * own * (least + most) / 2
        self.worst = self.inverse @ cross
        volume = self.steps * np.sum(np.log(of_mean) + (pool - 1) * np.log(of_rest))
        barrier = volume - 2 * np.log(np.diag(factor)).sum()
        return cross.T @ self.worst - np.diag(own * least * most * pool), barrier

    def back(
        self, outer: np.ndarray, multipliers: np.ndarray, barrier: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """From the cost's gradient in the form of g, those in the source's and the multipliers."""
        pool, least, most = self.pool, self.least, self.most
        mixed = self.worst @ outer
        inner = mixed @ self.worst.T + barrier * self.inverse
        gradient = np.zeros_like(multipliers)
        if least != most:
            runs = np.einsum("tpctqc->pqc", inner.reshape(2 * (self.steps, pool, self.channels)))
            of_mean, of_all = runs.sum(axis=(0, 1)) / pool, np.trace(runs)
            own = (least + most) * (mixed * self.repeat).sum(axis=0)
            own = (own - least * most * pool * np.diag(outer)).reshape(self.steps, -1).sum(axis=0)
            shares = np.array([[1], [pool - 1]])
            gradient = shares * own / pool - [of_mean, of_all - of_mean]
            gradient += barrier * self.steps * shares / multipliers[[0, int(self.selects)]]
            if not self.selects:
                gradient = np.array([gradient.sum(axis=0), 0 * own])
        return self.matrix.T @ inner @ self.matrix, gradient


def lipschitz(
    stages: Sequence[NetworkStage], contrasts: np.ndarray, slopes: Influence, usual: np.ndarray
) -> Lipschitz | None:
    """Suited to the `usual` errors of the stages' outputs. None if they are too large."""
    from scipy.optimize import minimize

    shapes = [stage.shape for stage in stages]
    sizes = [shapes[0].size, *(len(each.starts) * each.shape.channels for each in stages[1:])]
    tries = min(int(SEARCH_WORK / sum(size**3 for size in sizes)), MAX_TRIES)
    if tries < MIN_TRIES:
        return None
    ends = np.cumsum([shape.channels for shape in shapes])[:-1]
    steps = np.hstack([np.full(channels, steps) for steps, channels in shapes])
    units = np.split(usual, ends)
    links = [_Link(*each) for each in zip(stages[1:], shapes, units, units[1:], strict=False)]
    contrasts = contrasts * units[-1]

    def carried(values: np.ndarray, is_first: bool = False) -> tuple[np.ndarray, float]:
        """`values` is [3, channels]: each one's weight in the sum of squares, and multipliers."""
        parts = np.split(values, ends, axis=1)
        form, barrier = np.diag(np.tile(parts[0][0], shapes[0].steps)), 0.0
        for link, own in zip(links, parts[1:], strict=True):
            form = link.matrix @ form @ link.matrix.T
            if is_first:
                own[1:] = link.first_multipliers(form)
            form, more = link.carry(form, own[1:])
            form, barrier = form + np.diag(np.tile(own[0], link.steps)), barrier + more
        squares = np.einsum("mi,ij,mj->m", contrasts, form, contrasts)
        return np.maximum(squares, 1e-6 * squares.max() + TINY), barrier

    found: list[Lipschitz] = []
    weight = BARRIER / sum(sizes)

    def cost(logs: np.ndarray) -> tuple[float, np.ndarray]:
        values = np.exp(logs).reshape(3, -1)
        try:
            squares, barrier = carried(values)
        except np.linalg.LinAlgError:
            return 2 * np.log(found[0].total(usual).max()) + 3, 0 * logs  # worse than the start
        inverses = steps / values[0]
        found.append(Lipschitz(ROUNDING * np.sqrt(squares), inverses / usual**2))
        powers = (squares / squares.max()) ** NORM
        outer = contrasts.T * (powers / powers.sum() / squares) @ contrasts
        gradient = np.zeros_like(values)
        parts = zip(np.split(values, ends, axis=1), np.split(gradient, ends, axis=1), strict=True)
        for link, (own, into) in reversed(list(zip([None, *links], parts, strict=True))):
            into[0] = np.diag(outer).reshape(-1, own.shape[1]).sum(axis=0)
            if link:
                outer, into[1:] = link.back(outer, own[1:], weight)
        gradient *= values
        gradient[0] -= inverses / inverses.sum()
        smooth = squares.max() * powers.sum() ** (1 / NORM)
        return np.log(smooth * inverses.sum()) + weight * barrier, gradient.ravel()

    # The best weight is one over the slope's size, which the first bound gives roughly.
    rough = np.hstack([each.mean(axis=0) for each in slopes.tensors[1:]]) * usual / steps
    start = np.tile(1 / (rough + 1e-6 * rough.max() + 1e-30), (3, 1))
    carried(start, is_first=True)
    logs = np.log(start).ravel()
    limits = np.c_[logs - SEARCH_REACH, logs + SEARCH_REACH]
    minimize(cost, logs, jac=True, method="L-BFGS-B", bounds=limits, options={"maxfun": tries})
    return min(found, key=lambda each: each.total(usual).max())
