"""The project for data with labels or targets: windows, and the auto recipe."""

from dataclasses import dataclass
from typing import Self

from octavo.pipeline.decisions import Decision
from octavo.pipeline.description import Description
from octavo.recordings import Dataset
from octavo.trainer.auto.features import offered_task
from octavo.trainer.auto.windows import window_lengths
from octavo.trainer.learning.bank.budget import Budget
from octavo.trainer.project import Project
from octavo.trainer.recipes.auto import Auto

# Each channel may take this share of the chip's cycles at up to this rate, and more at higher ones.
CHANNEL_LOAD, CHANNEL_RATE_HZ = 0.05, 100
MAX_LOAD = 0.5
# What the example sketch takes beyond Octavo's firmware: Serial, Wire, the trace and the self-test.
SKETCH_FLASH, SKETCH_RAM = 6400, 500


@dataclass(frozen=True)
class Capacity:
    """What a board has for the firmware. The defaults are an Uno's, with room for a sketch."""

    flash: int = Budget().flash - SKETCH_FLASH
    ram: int = Budget().ram - SKETCH_RAM
    cycles_per_second: float = 16e6

    @classmethod
    def of_arduino(cls, flash: int, ram: int, cycles_per_second: float) -> Self:
        return cls(flash - SKETCH_FLASH, ram - SKETCH_RAM, cycles_per_second)

    def budget(self, description: Description) -> Budget:
        rate_hz = description.rate_hz
        load = len(description.channels) * CHANNEL_LOAD * max(1, rate_hz / CHANNEL_RATE_HZ)
        cycles = min(load, MAX_LOAD) * self.cycles_per_second / rate_hz
        return Budget(flash=self.flash, ram=self.ram, cycles_per_sample=round(cycles))


def supervised_project(
    description: Description,
    dataset: Dataset,
    window_s: float | None,
    capacity: Capacity,
    decision: Decision,
) -> Project:
    lengths = window_lengths(dataset, description.rate_hz, window_s)
    task = offered_task(description, lengths[0]).replace(decision=decision)
    recipe = Auto(
        windows_s=lengths if len(lengths) > 1 else (), budget=capacity.budget(description)
    )
    return Project(description=description.replace(tasks=(task,)), recipes={task.name: recipe})
