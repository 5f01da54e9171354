"""Depth-first evaluation, in which only the latest few steps of each tensor are kept.

The chip goes round the stages. In each round, a stage works for as long as its sources have the
steps that it needs, or until it has written one step. This follows the same rule to size the rings.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from octavo.codegen.model.numeric.network.stages import NetworkStage


@dataclass(frozen=True)
class Rounds:
    rounds: int
    kept: list[int]  # how many steps of each tensor


def schedule(input_steps: int, stages: Sequence[NetworkStage]) -> Rounds:
    lengths = [input_steps, *(stage.shape.steps for stage in stages)]
    pools = [1, *(stage.pool for stage in stages)]
    done, kept, rounds = [0] * len(lengths), [1] * len(lengths), 0
    while any(
        steps < length * pool for steps, length, pool in zip(done, lengths, pools, strict=True)
    ):
        rounds += 1
        done[0] = min(rounds, input_steps)
        for tensor, stage in enumerate(stages, 1):
            for start in stage.starts[done[tensor] :][
                : stage.pool - done[tensor] % stage.pool
            ].tolist():
                end = min(start + stage.span, lengths[stage.sources[0]])
                if any(done[source] // pools[source] < end for source in stage.sources):
                    break
                done[tensor] += 1
                oldest = start if start >= 0 else start % stage.dilation
                for source in stage.sources if oldest < end else ():
                    # A step that is still being pooled already takes its place in the ring.
                    begun = -(-done[source] // pools[source])
                    kept[source] = max(kept[source], begun - oldest)
    return Rounds(rounds, kept)
