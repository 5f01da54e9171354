"""How far the stages' errors can move a margin between scores.

A margin's slope against each value is followed back through the stages as a range, in which effects
that must cancel do. Max pooling could pass a slope to any of its steps but not to all, so each
channel also has a limit on the total size of its slopes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from octavo.codegen.model.numeric.network.stages import NetworkStage
from octavo.models.forms.network import Rectifier, Squashing, TensorShape


@dataclass(frozen=True)
class Influence:
    """The most that each margin moves when each value of a channel is off by up to 1."""

    tensors: list[np.ndarray]  # [margins, channels]
    sums: list[np.ndarray]  # [margins, kernels, outputs], for each stage

    def times(self, gain: np.ndarray) -> "Influence":
        """By one gain, or one for each margin."""
        return Influence(
            [gain[:, None] * each for each in self.tensors],
            [gain[:, None, None] * each for each in self.sums],
        )

    def total(self, tensors: Sequence[np.ndarray], sums: Sequence[np.ndarray]) -> np.ndarray:
        """The error of each margin, from those that each tensor and each stage's sums add."""
        pairs = zip([*self.tensors, *self.sums], [*tensors, *sums], strict=True)
        return np.sum(
            [(each * error).reshape(len(each), -1).sum(axis=1) for each, error in pairs], axis=0
        )


def by_source(stage: NetworkStage, sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """[sources, margins, channels]: `Influence.sums` times weights, added up for each channel."""
    grouped = sums.reshape(*sums.shape[:2], stage.groups, -1)
    weights = weights.reshape(*grouped.shape[1:], *stage.weights.shape[2:])
    totals = np.einsum("mvgo,vgoskc->smgc", grouped, weights, optimize=True)
    return totals.reshape(len(stage.sources), len(sums), -1)


def influence(
    first: TensorShape, stages: Sequence[NetworkStage], contrasts: np.ndarray
) -> Influence:
    """Each row of `contrasts` takes the scores to a margin."""
    shapes, count = [first, *(stage.shape for stage in stages)], len(contrasts)
    # The middle and the radius of each range. The extra step takes what falls on padding.
    ranges = [np.zeros((2, count, steps + 1, channels)) for steps, channels in shapes]
    totals = [np.zeros((count, channels)) for _, channels in shapes]
    ranges[-1][0, :, 0], totals[-1] = contrasts, np.abs(contrasts)
    sums = []
    for tensor in reversed(range(len(shapes))):
        middle, radius = ranges[tensor][:, :, :-1]
        totals[tensor] = np.minimum(totals[tensor], (np.abs(middle) + radius).sum(axis=1))
        if tensor == 0:
            break
        stage = stages[tensor - 1]
        least, most = activation_slopes(stage)
        ends = [slope * (middle + side * radius) for slope in (least, most) for side in (-1, 1)]
        low, high = (each(ends, axis=0).repeat(stage.pool, axis=1) for each in (np.min, np.max))
        total = totals[tensor] * most * (1 if stage.pooling == "max" else stage.pool)
        by_kernel = [
            np.minimum(total, np.maximum(-low, high)[:, stage.kernels == kernel].sum(axis=1))
            for kernel in range(len(stage.bias))
        ]
        sums.append(np.stack(by_kernel, axis=1))
        weights = stage.weights.reshape(len(stage.bias), stage.groups, -1, *stage.weights.shape[2:])
        through = by_source(stage, sums[-1], np.abs(stage.weights))
        for side, source in enumerate(stage.sources):
            own = weights[:, :, :, side]
            totals[source] += through[side]
            _spread(stage, (low + high) / 2, own, ranges[source][0])
            _spread(stage, (high - low) / 2, np.abs(own), ranges[source][1])
    return Influence(totals, sums[::-1])


def activation_slopes(stage: NetworkStage) -> tuple[float, float]:
    """The least and the most that an output grows with one of its sums."""
    match stage.activation:
        case None:
            least, most = 1.0, 1.0
        case Rectifier(slope=slope):
            least, most = slope, 1.0
        case Squashing(function="sigmoid"):
            least, most = 0.0, 0.25
        case _:
            least, most = 0.0, 1.0
    if stage.averages:
        return least / stage.pool, most / stage.pool
    return 0.0 if stage.pooling == "max" and stage.pool > 1 else least, most


def _spread(
    stage: NetworkStage, slopes: np.ndarray, weights: np.ndarray, source: np.ndarray
) -> None:
    """Adds the transposed convolution of `slopes` to `source`."""
    positions = stage.positions(source.shape[1] - 1)
    for kernel, own in enumerate(weights):
        steps = stage.kernels == kernel
        grouped = slopes[:, steps].reshape(len(slopes), -1, *own.shape[:2])
        shares = np.einsum("mtgo,gokc->mtkgc", grouped, own, optimize=True)
        by_tap = shares.reshape(*shares.shape[:3], source.shape[2]).transpose(1, 2, 0, 3)
        np.add.at(source.swapaxes(0, 1), positions[steps], by_tap)
