"""A network over a window, worked out depth first: in 16 bits, in 32 bits and in soft-float."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.network.scaling import FINE_BITS, ScaledStage
from octavo.codegen.model.numeric.network.schedule import Rounds
from octavo.codegen.model.numeric.network.window import FixedPoint, InputTensor
from octavo.codegen.model.numeric.ops.convolution import (
    MAX_SHIFT,
    Ring,
    SoftFloatStage,
    Stage16,
    Stage24,
    Stage32,
    StageOp,
)
from octavo.codegen.model.numeric.ops.decide import ArgMax, Sums
from octavo.codegen.model.numeric.ops.dense24 import SHIFT
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile
from octavo.models.forms.network import TensorShape

BOUND = Buffer("bound", "int32_t", note="on the error of this row's margins")
BYTES = {
    "uint8_t": 1,
    "uint16_t": 2,
    "int32_t": 4,
    "octavo_short": 7,
    "octavo_softfloat": 10,
    "octavo_ring": 8,
    "octavo_wide": 8,
}
# A 16-bit ring is made this much longer, up to a size, so that fewer patches wrap round it.
RING_SLACK, MAX_SLACK_BYTES = 3, 256
# The 32-bit pass starts again with a larger shift whenever a value overflows.
SHIFTS = range(0, MAX_SHIFT + 1, 4)


@dataclass(frozen=True)
class RingValues(Buffer):
    least: int = 0  # the length that is needed, which is all that it gets under SDCC

    @property
    def declaration(self) -> str:
        if self.least == self.length:
            return super().declaration
        length = f"OCTAVO_RING_LENGTH({self.least}, {self.length})"
        return f"{self.ctype} {self.name}[{length}]; /* {self.note} */"


@dataclass(frozen=True)
class RowBound:
    """An error bound of `base`, plus so much for each channel's peak. See `store16`."""

    base: int
    rates: np.ndarray  # 16-bit, over 2^shift
    shift: int
    is_squared: bool = False  # whether the rates go with the peaks' squares

    @staticmethod
    def squared(peaks: np.ndarray) -> np.ndarray:
        """One more than this is at least (peak + 1)^2 / 256."""
        return peaks * (peaks + 2) // 256


@dataclass(frozen=True)
class PairedArgMax(ArgMax):
    """Holds each pair of classes to its own share of the bound."""

    shares: np.ndarray = field(kw_only=True)  # in the order of `DecisionRule.contrasts`

    @property
    def block(self) -> str:
        return "PairedArgMax"

    @property
    def cuts(self) -> np.ndarray:
        """[classes, classes]: the 256ths of the bound that a margin does not need."""
        shares, first = np.zeros((self.classes, self.classes)), int(self.skips_first)
        shares[first:, first:][np.triu_indices(self.n_scores, 1)] = self.shares[: -self.n_scores]
        if self.skips_first:
            shares[0, 1:] = self.shares[-self.n_scores :]
        return np.floor(256 * (1 - shares - shares.T)).clip(0, 255).astype(int)


@dataclass(frozen=True)
class DepthFirst(Op):
    """Goes round the stages, each of which keeps only its latest steps. See `schedule.py`."""

    window: InputTensor
    scaled: Sequence[ScaledStage]
    schedule: Rounds
    clips: bool = False
    row_bound: RowBound | None = None
    passes: Sequence["DepthFirst"] = ()  # the others that SDCC compiles, if this is the last

    suffix: ClassVar[str]
    stage_op: ClassVar[type[StageOp]]
    input_cycles: ClassVar[int] = 200

    @property
    def tensors(self) -> str:
        """A macro for the pass's struct."""
        return f"IN{self.suffix}".upper()

    @cached_property
    def rings(self) -> list[Ring]:
        """The last stands for the scores, which the caller keeps."""
        shapes = [self.window.shape, *(each.stage.shape for each in self.scaled)]
        size = BYTES[self.stage_op.ctype]
        return [
            Ring(self.tensors, at, shape, self.kept(at, shape), size * self.op_of(at).cells)
            for at, shape in enumerate(shapes)
        ]

    @cached_property
    def stages(self) -> list[StageOp]:
        rings = self.rings
        return [
            self.op_of(ring.number - 1)(
                each, [rings[at] for at in each.stage.sources], ring, ring is rings[-1], self.clips
            )
            for each, ring in zip(self.scaled, rings[1:], strict=True)
        ]

    def op_of(self, stage: int) -> type[StageOp]:
        return self.stage_op

    def kept(self, tensor: int, shape: TensorShape) -> int:
        return self.schedule.kept[tensor]

    @property
    def input_errors(self) -> np.ndarray:
        """Of each channel, in units."""
        return np.zeros(self.window.shape.channels)

    @property
    def fused(self) -> list[Op]:
        return [self, *self.stages]

    @property
    def profile(self) -> Profile:
        steps, channels = self.window.shape
        summary = f"read {steps} steps of {channels}"
        return Profile(summary, self.input_cycles * steps * channels, self.input_errors.max() / 256)

    @property
    def scratch(self) -> list[Buffer]:
        return []

    @property
    def fields(self) -> list[Buffer]:
        size = BYTES[self.stage_op.ctype]
        tensors = [
            RingValues(
                f"tensor{ring.number}",
                self.stage_op.ctype,
                ring.bytes // size,
                f"steps of {ring.shape.channels}",
                least * ring.step_bytes // size,
            )
            for ring, least in zip(self.rings[:-1], self.schedule.kept, strict=False)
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
            c.function(self, "shared_tensors", passes=[self, *self.passes])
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
        patch = max(op.stage.groups * op.stage.patch * op.cells for op in self.stages)
        return [
            Buffer("sums", "int32_t", max(ring.shape.channels for ring in self.rings)),
            Buffer("patch", self.stage_op.ctype, patch),
            *pools,
        ]


@dataclass(frozen=True)
class DepthFirst16(IntegerDepthFirst):
    is_skipped: bool = False  # where there is a 32-bit pass, since it would seldom answer
    starts_in_24_bits: bool = False  # where the first stage alone reads the input

    suffix, stage_op = "16", Stage16

    def op_of(self, stage: int) -> type[StageOp]:
        return Stage24 if self.starts_in_24_bits and stage == 0 else Stage16

    @property
    def fixed(self) -> FixedPoint:
        return self.window.fixed(0)

    @property
    def profile(self) -> Profile:
        profile = super().profile
        return replace(profile, summary=profile.summary + " (only under SDCC)" * self.is_skipped)

    @property
    def input_errors(self) -> np.ndarray:
        if self.starts_in_24_bits:
            return self.fixed.errors
        window = self.window
        # Whole numbers fall on whole steps of up to 1, but for the centre's rounding.
        centres = window.centre / window.scale.step
        on_steps = window.is_int16 & (window.exponents >= 8)
        return np.where(on_steps, 256 * np.abs(centres - centres.round()), 128) + self.fixed.errors

    @property
    def writes(self) -> list[Buffer]:
        return [self.sums] if self.clips else [self.sums, BOUND]

    def kept(self, tensor: int, shape: TensorShape) -> int:
        least = self.schedule.kept[tensor]
        readers = [each.stage for each in self.scaled if tensor in each.stage.sources]
        if not any(stage.is_contiguous and stage.taps > 1 for stage in readers):
            return least
        step_bytes = 2 * self.op_of(tensor).cells * shape.channels
        return max(least, min(RING_SLACK * least, MAX_SLACK_BYTES // step_bytes, shape.steps))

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


@dataclass(frozen=True)
class DepthFirst32(IntegerDepthFirst):
    has_fallback: bool = True  # which then takes its rows under SDCC, to save flash

    suffix, stage_op = "32", Stage32

    @property
    def shifts(self) -> range:
        """As the last pass it makes one try, since firmware must allow time for them all."""
        return SHIFTS if self.has_fallback else SHIFTS[1:2]

    @property
    def fixed(self) -> FixedPoint:
        return self.window.fixed(FINE_BITS)

    @property
    def input_errors(self) -> np.ndarray:
        # A shift rounds the centre down, and may leave the value inexact.
        return np.maximum(self.fixed.errors, 2) / 2**FINE_BITS

    @property
    def scratch(self) -> list[Buffer]:
        return [Buffer("wide", "octavo_wide"), *super().scratch]

    @property
    def writes(self) -> list[Buffer]:
        return [self.sums, SHIFT]

    def emit(self, c: CFile) -> str:
        if not self.has_fallback:
            c.uses("dot32")
            return super().emit(c)
        with c.only_if("!defined(__SDCC)"):
            c.uses("dot32")
            self.struct(c)
            c.define_as("IN32", "#define IN32 (*t)")
            network = c.function(self, "network", "network32")
        c.function(self, "no_network32")
        return c.text(self, "run32", network=network)


class SoftFloatDepthFirst(DepthFirst):
    suffix, stage_op, input_cycles = "_softfloat", SoftFloatStage, 1000

    @property
    def scratch(self) -> list[Buffer]:
        return [Buffer("space", "octavo_softfloat", 2)]

    def emit(self, c: CFile) -> str:
        c.uses("softfloat_short")
        return super().emit(c)
