"""A network over a window, worked out depth first: in 16 bits, in 24 bits and in soft-float."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.constants import SOFTFLOAT_BYTES, softfloat_rows
from octavo.codegen.model.numeric.network.scaling import Scale
from octavo.codegen.model.numeric.network.schedule import Schedule
from octavo.codegen.model.numeric.ops.convolution import StageOp
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile
from octavo.models.forms.network import TensorShape

RING_BYTES = 12
# The 24-bit pass starts with each value halved, since it has no zero points. It starts again with
# a larger shift whenever a value overflows.
SHIFTS = range(1, 8, 2)


@dataclass(frozen=True)
class Window:
    """The row, as steps of quantised values about each channel's centre."""

    shape: TensorShape
    channels_first: bool
    columns: np.ndarray | None  # where the values lie in the row, unless they are all of it
    centre: np.ndarray
    scale: Scale  # whose steps are powers of two

    def address(self, c: CFile) -> str:
        """The C for a pointer to a `channel` at a `step`."""
        steps, channels = self.shape
        index = (
            f"channel * {steps}u + step" if self.channels_first else f"step * {channels}u + channel"
        )
        if self.columns is not None:
            index = f"octavo_read_u16({c.table('columns', 'uint16_t', self.columns)} + ({index}))"
        return f"x + ({index})"

    def exponents(self, c: CFile) -> str:
        note = "Each input channel is multiplied by two to this power."
        return c.table("input_exponents", "int8_t", np.log2(256 / self.scale.step).round(), note)

    def centres(self, c: CFile) -> str:
        return c.table("input_centres", "int32_t", np.round(256 * self.centre / self.scale.step))

    def softfloat_centres(self, c: CFile) -> str:
        return softfloat_rows(c, "negated_centres", -self.centre / self.scale.step)


@dataclass(frozen=True)
class DepthFirst(Op):
    """Goes round the stages, each of which keeps only its latest steps. See `schedule.py`."""

    window: Window
    stages: Sequence[StageOp]
    schedule: Schedule
    writes: Sequence[Buffer] = ()
    clips: bool = False
    # The passes in the same file, with which it shares static memory under SDCC.
    before: Sequence["DepthFirst"] = ()

    suffix: ClassVar[str]
    ctype: ClassVar[str]
    value_bytes: ClassVar[int]
    input_cycles: ClassVar[int] = 150
    input_error: ClassVar[float]  # in units
    shifts: ClassVar[range] = SHIFTS

    @property
    def fused(self) -> list[Op]:
        return [self, *self.stages]

    @property
    def profile(self) -> Profile:
        steps, channels = self.window.shape
        summary = f"read {steps} steps of {channels}"
        return Profile(summary, self.input_cycles * steps * channels, self.input_error / 256)

    @property
    def rings(self) -> list[tuple[int, int]]:
        """The steps kept and the channels of each tensor but the scores."""
        shapes = [self.window.shape, *(op.stage.shape for op in self.stages[:-1])]
        return [
            (kept, shape.channels) for kept, shape in zip(self.schedule.kept, shapes, strict=False)
        ]

    @property
    def arrays(self) -> list[Buffer]:
        return [
            Buffer(f"tensor{number}", self.ctype, steps * channels, f"{steps} x {channels}")
            for number, (steps, channels) in enumerate(self.rings)
        ]

    @property
    def stack_bytes(self) -> int:
        sizes = {"int32_t": 4, self.ctype: self.value_bytes}
        arrays = sum(sizes[each.ctype] * (each.length or 1) for each in self.arrays)
        return arrays + RING_BYTES * (len(self.stages) + 1)

    def struct(self, c: CFile) -> str:
        fields = [Buffer("rings", "octavo_ring", len(self.stages) + 1), *self.arrays]
        return c.struct(f"tensors{self.suffix}", [each.declaration for each in fields])

    def emit(self, c: CFile) -> str:
        c.uses("ring")
        # The last pass is printed first, so it is the one that knows of all.
        if "shared_tensors" not in c.definitions:
            c.function(self, "shared_tensors", names=[op.struct(c) for op in (self, *self.before)])
        return c.text(
            self, f"run{self.suffix}", network=c.function(self, "network", f"network{self.suffix}")
        )


class IntegerDepthFirst(DepthFirst):
    @property
    def arrays(self) -> list[Buffer]:
        stages = [op.stage for op in self.stages]
        most = max(self.window.shape.channels, *(stage.shape.channels for stage in stages))
        pools = [
            Buffer(f"pool{number}", "int32_t", stage.shape.channels)
            for number, stage in enumerate(stages, 1)
            if stage.pool > 1
        ]
        patch = Buffer("patch", self.ctype, max(stage.patch for stage in stages))
        return [Buffer("sums", "int32_t", most), patch, *pools, *super().arrays]


class DepthFirst16(IntegerDepthFirst):
    suffix, ctype, value_bytes, input_error = "16", "uint16_t", 2, 129.5


class DepthFirst24(IntegerDepthFirst):
    suffix, ctype, value_bytes, input_error = "24", "int32_t", 4, 1.75


class SoftFloatDepthFirst(DepthFirst):
    suffix, ctype, value_bytes, input_error = "_softfloat", "octavo_softfloat", SOFTFLOAT_BYTES, 0
    input_cycles = 900

    def emit(self, c: CFile) -> str:
        c.uses("softfloat")
        return super().emit(c)
