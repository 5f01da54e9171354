"""A network's LSTM and GRU layers, in integers. `octavo_unit.h` gives the formats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.layer import MAX_DOT
from octavo.codegen.model.numeric.ops import stepwise
from octavo.codegen.model.numeric.ops.stepwise import MAX_WEIGHT, ChannelScaling, StepSource
from octavo.codegen.model.numeric.plan import Buffer, Op, Pass, Profile, buffers, statements
from octavo.common.errors import OctavoError
from octavo.models.forms.recurrent_layer import Direction

SUM_BITS = 20
# What the hidden values may add to a sum. The inputs' part saturates at twice this.
MAX_HIDDEN_SUM = 256
PRODUCT_CYCLES, ROW_CYCLES, UNIT_CYCLES = 33, 110, 650


def mean_shift(steps: int) -> int:
    """Brings a total over the steps back to 16 bits. The next layer makes up the difference."""
    return (steps - 1).bit_length()


@dataclass(frozen=True)
class Units(Op):
    """One direction of a layer. It reads a source, or else the hidden values of the units below."""

    name: str
    direction: Direction
    below: "StepSource | Units"
    inputs: ChannelScaling

    @property
    def hidden(self) -> Buffer:
        return Buffer(f"{self.name}_hidden", "uint16_t", self.direction.units)

    @property
    def cells(self) -> Buffer:
        return Buffer(f"{self.name}_cells", "int32_t", self.direction.units)

    @property
    def writes(self) -> list[Buffer]:
        return [*self.below.writes, self.hidden, *[self.cells] * (self.direction.cell == "lstm")]

    @property
    def stack(self) -> list["Units"]:
        return [*(self.below.stack if isinstance(self.below, Units) else ()), self]

    @property
    def source(self) -> StepSource:
        return self.below.source if isinstance(self.below, Units) else self.below

    @property
    def profile(self) -> Profile:
        """Of one step."""
        gates, units, channels = self.direction.input_weights.shape
        product = PRODUCT_CYCLES if isinstance(self.below, Units) else stepwise.PRODUCT_CYCLES
        row = product * channels + PRODUCT_CYCLES * units + ROW_CYCLES + stepwise.ROW_CYCLES
        summary = f"{self.direction.cell.upper()} of {units} units"
        return Profile(summary, units * (gates * row + UNIT_CYCLES), math.inf)

    def function(self, c: CFile) -> str:
        c.uses("unit")
        return c.function(self, "advance", self.name, drive=self._drive(c), recall=self._recall(c))

    def _drive(self, c: CFile) -> str:
        """The function for the inputs' part of a row's sum, with its bias."""
        direction, name = self.direction, f"{self.name}_drive"
        weights, bias = self.inputs.folded(
            np.concatenate(direction.input_weights), direction.bias.ravel()
        )
        if isinstance(self.below, Units):
            return self._rows16(c, name, weights / stepwise.HIDDEN_SCALE, bias)
        bits = min(math.floor(math.log2(stepwise.largest_gains(weights, bias).min())), SUM_BITS - 1)
        total = stepwise.rows24(c, f"{name}24", weights * 2.0**bits, bias * 2.0**bits)
        return c.function(self, "drive", name, total=total, shift=min(SUM_BITS - bits, 32))

    def _recall(self, c: CFile) -> str:
        """The function for the hidden values' part of a row's sum."""
        direction, bias = self.direction, np.zeros(self.direction.bias.shape)
        if direction.candidate_bias is not None:
            bias[2] = direction.candidate_bias
        return self._rows16(
            c, f"{self.name}_recall", np.concatenate(direction.weights), bias.ravel()
        )

    def _rows16(self, c: CFile, name: str, weights: np.ndarray, bias: np.ndarray) -> str:
        if (largest := (np.abs(weights).sum(axis=1) + np.abs(bias)).max()) >= MAX_HIDDEN_SUM:
            raise OctavoError(
                f"a gate of this network's {self.direction.cell.upper()} has weights whose sizes "
                f"add up to {largest:.3g}, and must stay under {MAX_HIDDEN_SUM}"
            )
        # A weight of b fraction bits gives a sum of b + 7.
        shift = math.ceil(
            math.log2(max(np.abs(weights).max() * 2 ** (SUM_BITS - 7) / MAX_WEIGHT, 1))
        )
        bits = SUM_BITS - shift
        rounded = (weights * 2 ** (bits - 7)).round().astype(int)
        # The other layers' bounds hold with this too, since it only leaves less out.
        c.switches.add("OCTAVO_FULL_PRODUCT")
        # The values are offset by 32,768, and each product is rounded down.
        start = bias * 2**bits + (0.5 - 128 * rounded).sum(axis=1)
        starts = start.round().astype("<i4")[:, None].view("<i2")
        row = c.rows(
            f"{name}_weights", "int16_t", np.hstack([starts, rounded]), "Bias, then weights."
        )
        kernel = "dot" if weights.shape[1] <= MAX_DOT else "long_dot"
        context = {"row": row, "kernel": kernel, "count": weights.shape[1], "shift": shift}
        return c.function(self, "rows16", name, **context)


@dataclass(frozen=True)
class Sweep(Op):
    """Runs a stack of layers together over the window, and stores the top one's hidden values."""

    top: Units
    stored: Buffer | None  # or else they go to the function's `row`
    width: int  # of a stored step
    first_channel: int
    only_step: int | None
    averages: bool = False  # if so, it stores their total over all the steps, shifted right

    @property
    def shift(self) -> int:
        return mean_shift(self.steps_run)

    @property
    def inputs(self) -> Buffer:
        source = self.top.source
        return Buffer(f"{source.name}_step", "int32_t", source.shape.channels)

    @property
    def totals(self) -> Buffer:
        return Buffer(f"{self.top.name}_totals", "int32_t", self.top.direction.units)

    @property
    def steps_run(self) -> int:
        steps, only = self.top.source.shape.steps, self.only_step
        return steps if only is None else steps - only if self.top.direction.reverse else only + 1

    @property
    def profile(self) -> Profile:
        stack, source = [each.profile for each in self.top.stack], self.top.source
        summary = ", ".join([*source.summary, *(each.summary for each in stack)])
        cycles = source.step_cycles + sum(each.cycles for each in stack)
        return Profile(f"{self.steps_run} steps: {summary}", self.steps_run * cycles, math.inf)

    @property
    def writes(self) -> list[Buffer]:
        return [
            self.inputs,
            *self.top.writes,
            *filter(None, [self.stored]),
            *[self.totals] * self.averages,
        ]

    def emit(self, c: CFile) -> str:
        return c.text(self, "call_sweep", sweep=c.function(self, "Sweep", f"sweep_{self.top.name}"))


@dataclass(frozen=True)
class RecurrentLayers(Pass):
    """From a row to the hidden values that the rest of the network reads."""

    name = "recurrent_layers"

    sweeps: Sequence[Sweep]

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"Recurrent layers, within the header's measured tolerance": self.sweeps}

    @property
    def buffers(self) -> list[Buffer]:
        return buffers(self.sweeps)

    def emit(self, c: CFile, otherwise: str = "0") -> str:
        """Defines its function, and gives the name."""
        c.struct("sweep_work", [each.declaration for each in self.buffers])
        return c.function(self, self.name, body=statements(c, self.sweeps))
