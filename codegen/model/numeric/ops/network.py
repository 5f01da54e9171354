"""A network over a window, worked out depth first: in 16 bits, in 24 bits and in soft-float."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.constants import softfloat_rows
from octavo.codegen.model.numeric.network.scaling import Scale, ScaledStage
from octavo.codegen.model.numeric.network.schedule import Schedule
from octavo.codegen.model.numeric.ops.convolution import (
    Ring,
    SoftFloatStage,
    Stage16,
    Stage24,
    StageOp,
)
from octavo.codegen.model.numeric.ops.decide import Sums
from octavo.codegen.model.numeric.ops.dense24 import SHIFT
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile
from octavo.models.forms.network import TensorShape

BOUND = Buffer("bound", "int32_t", note="on the error of this row's margins")
BYTES = {"uint8_t": 1, "uint16_t": 2, "int32_t": 4, "octavo_short": 7, "octavo_ring": 8}
# A 16-bit ring is made this much longer, up to a size, so that fewer patches wrap round it.
RING_SLACK, MAX_SLACK_BYTES = 3, 256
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
class RowBound:
    """An error bound of `base`, plus so much for each channel's peak. See `octavo_peaks.h`."""

    base: int
    rates: np.ndarray  # 16-bit, over 2^shift
    shift: int


@dataclass(frozen=True)
class DepthFirst(Op):
    """Goes round the stages, each of which keeps only its latest steps. See `schedule.py`."""

    window: Window
    scaled: Sequence[ScaledStage]
    schedule: Schedule
    clips: bool = False
    row_bound: RowBound | None = None
    # The passes in the same file, with which it shares static memory under SDCC.
    before: Sequence["DepthFirst"] = ()

    suffix: ClassVar[str]
    stage_op: ClassVar[type[StageOp]]
    input_cycles: ClassVar[int] = 200
    input_error: ClassVar[float]  # in units
    shifts: ClassVar[range] = SHIFTS

    @cached_property
    def rings(self) -> list[Ring]:
        """The last stands for the scores, which the caller keeps."""
        shapes = [self.window.shape, *(each.stage.shape for each in self.scaled)]
        size = BYTES[self.stage_op.ctype]
        return [Ring(at, shape, self.kept(at, shape), size) for at, shape in enumerate(shapes)]

    @cached_property
    def stages(self) -> list[StageOp]:
        rings = self.rings
        return [
            self.stage_op(
                each, [rings[at] for at in each.stage.sources], ring, ring is rings[-1], self.clips
            )
            for each, ring in zip(self.scaled, rings[1:], strict=True)
        ]

    def kept(self, tensor: int, shape: TensorShape) -> int:
        return self.schedule.kept[tensor]

    @property
    def fused(self) -> list[Op]:
        return [self, *self.stages]

    @property
    def profile(self) -> Profile:
        steps, channels = self.window.shape
        summary = f"read {steps} steps of {channels}"
        return Profile(summary, self.input_cycles * steps * channels, self.input_error / 256)

    @property
    def scratch(self) -> list[Buffer]:
        return []

    @property
    def fields(self) -> list[Buffer]:
        tensors = [
            Buffer(
                f"tensor{ring.number}",
                self.stage_op.ctype,
                ring.kept * ring.shape.channels,
                f"{ring.kept} x {ring.shape.channels}",
            )
            for ring in self.rings[:-1]
        ]
        return [Buffer("rings", "octavo_ring", len(self.rings)), *self.scratch, *tensors]

    @property
    def stack_bytes(self) -> int:
        return sum(BYTES[each.ctype] * (each.length or 1) for each in self.fields)

    def struct(self, c: CFile) -> str:
        return c.struct(f"tensors{self.suffix}", [each.declaration for each in self.fields])

    def emit(self, c: CFile) -> str:
        c.uses("ring")
        # The last pass is printed first, so it is the one that knows of all.
        if "shared_tensors" not in c.definitions:
            c.function(self, "shared_tensors", names=[op.struct(c) for op in (self, *self.before)])
        network = c.function(self, "network", f"network{self.suffix}")
        return c.text(self, f"run{self.suffix}", network=network)


class IntegerDepthFirst(DepthFirst):
    @property
    def sums(self) -> Sums:
        return Sums(length=self.rings[-1].shape.channels)

    @property
    def scratch(self) -> list[Buffer]:
        stages = [each.stage for each in self.scaled]
        pools = [
            Buffer(f"pool{number}", "int32_t", stage.shape.channels)
            for number, stage in enumerate(stages, 1)
            if stage.pool > 1
        ]
        return [
            Buffer("sums", "int32_t", max(ring.shape.channels for ring in self.rings)),
            Buffer("patch", self.stage_op.ctype, max(each.groups * each.patch for each in stages)),
            *pools,
        ]


class DepthFirst16(IntegerDepthFirst):
    suffix, stage_op, input_error = "16", Stage16, 129.5

    @property
    def writes(self) -> list[Buffer]:
        return [self.sums] if self.clips else [self.sums, BOUND]

    def kept(self, tensor: int, shape: TensorShape) -> int:
        least = self.schedule.kept[tensor]
        readers = [each.stage for each in self.scaled if tensor in each.stage.sources]
        if not any(stage.is_contiguous and stage.taps > 1 for stage in readers):
            return least
        return max(
            least, min(RING_SLACK * least, MAX_SLACK_BYTES // (2 * shape.channels), shape.steps)
        )

    @property
    def scratch(self) -> list[Buffer]:
        channels = sum(ring.shape.channels for ring in self.rings[:-1])
        return [*super().scratch, *[Buffer("peaks", "uint8_t", channels)] * (not self.clips)]

    def emit(self, c: CFile) -> str:
        if not self.clips:
            starts = np.cumsum([0, *(ring.shape.channels for ring in self.rings[:-2])])
            names = ", ".join(f"PEAKS{number} = {at}" for number, at in enumerate(starts))
            c.define_as("PEAKS", f"/* Where each tensor's peaks begin. */\nenum {{ {names} }};")
        return super().emit(c)


class DepthFirst24(IntegerDepthFirst):
    suffix, stage_op, input_error = "24", Stage24, 1.75

    @property
    def writes(self) -> list[Buffer]:
        return [self.sums, SHIFT]


class SoftFloatDepthFirst(DepthFirst):
    suffix, stage_op, input_error, input_cycles = "_softfloat", SoftFloatStage, 0, 1000

    def emit(self, c: CFile) -> str:
        c.uses("softfloat_short")
        return super().emit(c)
