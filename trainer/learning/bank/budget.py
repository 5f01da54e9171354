"""What a board can spare, and an estimate of what kernels and features take from it.

The estimates are of a whole AVR firmware. They only steer the search: given a board, the saved
model is measured on it.
"""

import functools
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import Field

from octavo.common.schema import Schema
from octavo.pipeline.outcome import Floats, Indices
from octavo.pipeline.primitives.dilated import MAX_BIASES, TAPS, Dilation, fits_16_bits
from octavo.pipeline.primitives.frames import Analysed
from octavo.pipeline.primitives.period import Period
from octavo.pipeline.signals import Wiring
from octavo.pipeline.task import Feature
from octavo.trainer.learning.bank.pool import PoolKernel, dilations

# Beyond these, training slows down and gains little. The second is also an AVR's largest array.
MAX_CHOSEN, MAX_FLASH = 160, 32_000
# Each total costs cycles for every kernel, so more classes than this share the totals.
MAX_TOTALS = 12
RING_SHARE_OF_RAM = 0.6
DEAR_SHARE = 0.06


class Budget(Schema):
    """For the whole firmware. The defaults are an Uno's bytes, and 5% of its cycles at 100 Hz."""

    flash: int = Field(default=32_256, ge=1)
    ram: int = Field(default=2048, ge=1)
    cycles_per_sample: int = Field(default=8000, ge=1)


class Footprint(NamedTuple):
    flash: float
    ram: float
    cycles_per_sample: float


FIRMWARE = Footprint(4500, 380, 1400)
CHANNEL = Footprint(300, 30, 250)
# Wider counts than an ADC's come over a bus or the serial port.
ADC_RANGE, FEED = 1023, Footprint(500, 100, 900)
FILTER = Footprint(500, 10, 800)
FOREST = Footprint(5000, 60, 30)
FOREST_TREES, FOREST_LEAVES = 20, 32
MAX_QUEUE_BYTES = 384
# By kind of primitive: for each use, and once for the code that all of its uses share.
PRIMITIVES = {
    "mean": (Footprint(130, 4, 40), 0),
    "minimum": (Footprint(110, 2, 15), 0),
    "maximum": (Footprint(110, 2, 15), 0),
    "mean_step": (Footprint(110, 11, 70), 450),
    "deviation": (Footprint(110, 19, 180), 1000),
    "range": (Footprint(130, 4, 30), 0),
    "crossings": (Footprint(100, 7, 90), 100),
    "channel_correlation": (Footprint(290, 46, 490), 1600),
}
OTHER_PRIMITIVE = Footprint(300, 40, 500), 900


@dataclass(frozen=True)
class CostModel:
    budget: Budget
    channels: int
    wiring: Wiring
    length: int
    # Scores of the model: one for each class, or one for two classes or a number.
    scores: int
    segments: int = 1

    @property
    def fixed(self) -> np.ndarray:
        inputs = self.wiring.inputs.values()
        is_fed = any(channel.max_count - channel.min_count > ADC_RANGE for _, channel in inputs)
        return np.add(FIRMWARE, np.multiply(self.channels, CHANNEL) + np.multiply(is_fed, FEED))

    @property
    def spare(self) -> np.ndarray:
        budget = self.budget
        return np.array([budget.flash, budget.ram, budget.cycles_per_sample]) - self.fixed

    @property
    def long_queue(self) -> float:
        """The bytes that hold a second's samples, while a slow decision is made."""
        return min(MAX_QUEUE_BYTES, 2 * self.channels * self.wiring.rate_hz)

    @property
    def forest(self) -> Footprint:
        flash = FOREST.flash + 2 * FOREST_TREES * FOREST_LEAVES * self.scores
        return FOREST._replace(flash=flash, ram=FOREST.ram + self.long_queue)

    def dilations(self, signals: int) -> list[Dilation]:
        """With the widest spacing at which most signals' rings fit."""
        for spacing in (16, 8, 4, 2, 1):
            found = dilations(self.length, spacing)
            rings = {each.stride: _ring_bytes(each.spacing) for each in found}
            if sum(rings.values()) * max(1, signals / 2) <= RING_SHARE_OF_RAM * self.spare[1]:
                break
        return found

    def parts(self, option: PoolKernel | Feature) -> dict[Hashable, Footprint]:
        """All that an option needs, by a key which is equal for the options that share it."""
        if isinstance(option, PoolKernel):
            return dict(self._kernel_parts(option)) | self._filter_parts({option.signal})
        parts: dict[Hashable, Footprint] = {option.name: self._model_input}
        for leaf in option.value.leaves():
            parts |= self._filter_parts(leaf.signals())
            if isinstance(leaf, Period):
                points = self.length // leaf.block(self.length)
                cycles = 100 + points * (260 + 7.2 * points) / self.length
                parts[leaf.replace(measure="period")] = Footprint(400, 2 * points + 30, cycles)
                parts[leaf.kind] = Footprint(1300, 20, 0)
                parts["queue"] = Footprint(0, self.long_queue, 0)
            elif isinstance(leaf, Analysed):
                frame = getattr(leaf, "frame", 64)
                parts[leaf.analysis] = Footprint(850, 2 * frame + 45, 1170)
                parts[leaf.kind] = Footprint(2700, 4 * frame + 80, 0)
            else:
                parts[leaf], shared = PRIMITIVES.get(leaf.kind, OTHER_PRIMITIVE)
                parts[leaf.kind] = Footprint(shared, 0, 0)
        return parts

    def _filter_parts(self, signals: set[str]) -> dict[Hashable, Footprint]:
        return {("filter", name): FILTER for name in sorted(signals & self.wiring.filters.keys())}

    @property
    def _model_input(self) -> Footprint:
        return Footprint(30 + 8 * self.scores, 8, (900 + 60 * self.scores) / self.length)

    def _kernel_parts(self, kernel: PoolKernel) -> Iterator[tuple[Hashable, Footprint]]:
        signal, dilation, _ = kernel
        totals = min(self.scores, MAX_TOTALS)
        info = self.wiring.signals[signal]
        width, bins = 1 if fits_16_bits(info.low, info.high) else 2, MAX_BIASES + 1
        # A kernel rests until it has its taps. Not all of that is counted, to bound the peak load.
        duty = max(0.6, 1 - dilation.reach / self.length) / dilation.stride
        table = bins * (2 * width + self.segments * totals)
        batches = -(-totals // 6)
        cycles = 20 + 85 * width + 22 * batches + 10 * totals
        yield kernel, Footprint(table, 2, duty * cycles)
        yield (signal, dilation), Footprint(70, 0, duty * (190 + 130 * width))
        yield (signal, dilation.stride), Footprint(110, 7, 50)
        # A ring is as long as its widest spacing needs, so each doubling adds its own half.
        for power in range(dilation.spacing.bit_length()):
            added = _ring_bytes(1 << power) - (_ring_bytes(1 << power - 1) if power else 0)
            yield (signal, dilation.stride, power), Footprint(0, added, 8 * added / self.length)
        flash = 300 + 300 * width + 120 * totals
        yield (signal,), Footprint(flash, 4 * totals, 130 + 50 * batches + 30 * totals)
        yield (), Footprint(*(totals * np.array(self._model_input) + (0, 50, 0)))


class CostTable:
    """The costs of numbered options."""

    def __init__(self, model: CostModel, options: Sequence[PoolKernel | Feature]) -> None:
        self.model = model
        numbers: dict[Hashable, int] = {}
        self._parts = [
            {numbers.setdefault(key, len(numbers)): at for key, at in model.parts(each).items()}
            for each in options
        ]

    @functools.cached_property
    def prices(self) -> Floats:
        """One, or more for an option that would take a large share of the cycles by itself."""
        cycles = [max(each.cycles_per_sample for each in own.values()) for own in self._parts]
        return np.maximum(1, np.array(cycles) / max(1, DEAR_SHARE * self.model.spare[2]))

    def total(self, options: Indices, is_forest: bool = False) -> Footprint:
        parts = {key: cost for at in options for key, cost in self._parts[at].items()}
        fixed = self.model.fixed + np.multiply(self.model.forest, is_forest)
        return Footprint(*(fixed + np.reshape(list(parts.values()), (-1, 3)).sum(0)))

    def afford(self, ranked: Indices, share: float = 1, is_forest: bool = False) -> Indices:
        """Takes each option in turn, if it fits a share of what the budget can spare.

        A smaller share keeps all the RAM, of which even one wide kernel needs much.
        """
        spare = self.model.spare - np.multiply(self.model.forest, is_forest)
        flash, ram, cycles = (spare * [share, max(share, 1), share]).tolist()
        flash = min(flash, MAX_FLASH * share)
        held: set[int] = set()
        chosen: list[int] = []
        for option in ranked.tolist():
            new = [cost for key, cost in self._parts[option].items() if key not in held]
            more_flash, more_ram, more_cycles = map(sum, zip(*new, strict=True))
            if more_flash <= flash and more_ram <= ram and more_cycles <= cycles:
                flash, ram, cycles = flash - more_flash, ram - more_ram, cycles - more_cycles
                held.update(self._parts[option])
                chosen.append(option)
                if len(chosen) >= MAX_CHOSEN * share:
                    break
        return np.array(chosen, dtype=int)


def _ring_bytes(spacing: int) -> int:
    return 2 * ((TAPS - 1) * spacing + 1)
