"""Samples as the chip sees them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Recording:
    """One unbroken run of samples, with a column per channel in the description's order."""

    name: str
    counts: NDArray[np.int16]
    lines: NDArray[np.uint16] | None = None
    start_s: float = 0.0
    # Samples that the chip's library had been fed since its last reset, before the first here.
    origin: int = 0
    # A later block of a segment that is read in blocks: it follows the last with no break.
    continues: bool = False

    def __len__(self) -> int:
        return len(self.counts)

    def blocks(self, length: int, rate_hz: float) -> Iterator["Recording"]:
        for start in range(0, len(self), length):
            yield replace(
                self,
                counts=self.counts[start : start + length],
                lines=None if self.lines is None else self.lines[start : start + length],
                start_s=self.start_s + start / rate_hz,
                origin=self.origin + start,
                continues=self.continues or start > 0,
            )


Samples = TypeVar("Samples", bound=Any)


def joined(runs: Sequence[Samples]) -> Samples:
    """Recordings, or a capture's runs, end to end. The other fields are those of the first.

    If only some have digital lines, the others' are low, as when a chip is fed one of them alone.
    """
    counts = np.concatenate([run.counts for run in runs])
    if all(run.lines is None for run in runs):
        return replace(runs[0], counts=counts)
    lines = [
        np.zeros(len(run.counts), np.uint16) if run.lines is None else run.lines for run in runs
    ]
    return replace(runs[0], counts=counts, lines=np.concatenate(lines))
