"""One stage of a network: a convolution, its activation and its pooling, a step at a time."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.activations import tanh
from octavo.codegen.model.numeric.constants import (
    EXP2_SERIES,
    LOG2_E,
    SOFTFLOAT_CYCLES,
    softfloat_rows,
    softfloats,
)
from octavo.codegen.model.numeric.network.scaling import (
    FINE_BITS,
    TANH_ARGUMENT_BITS,
    TANH_STEPS,
    Scale,
    ScaledStage,
    average_shift,
)
from octavo.codegen.model.numeric.network.stages import NetworkStage
from octavo.codegen.model.numeric.plan import Op, Profile, give_up_unless
from octavo.codegen.model.numeric.quantised import MIDDLE
from octavo.models.forms.network import Clipping, Rectifier, Squashing, TensorShape

TANH_TABLE = np.round(256 * TANH_STEPS * np.tanh(np.arange(257) / 32)).astype(int)
# In units, of octavo_tanh24 and octavo_leaky.
TANH_ERROR, LEAKY_ERROR = 13, 3.25
MAX_LAYER_WIDTH, MAX_LAYER_ROWS = 80, 255  # of octavo_layer
MAX_LAYER24_WIDTH, LAYER24_START = 63, 0x280000  # of octavo_layer24
SATURATED = 2**30  # as in octavo_dot32.h
MAX_SHIFT = 8  # of the 32-bit pass
MIN_SPARSITY = 0.15  # from which a test for zero saves more than it costs


@dataclass(frozen=True)
class Ring:
    """Where a pass keeps the latest steps of a tensor."""

    owner: str  # the C for the struct that holds it
    number: int
    shape: TensorShape
    kept: int
    value_bytes: int

    def __str__(self) -> str:
        return f"{self.owner}.rings[{self.number}]"

    @property
    def values(self) -> str:
        return f"{self.owner}.tensor{self.number}"

    @property
    def step_bytes(self) -> int:
        return self.shape.channels * self.value_bytes

    @property
    def bytes(self) -> int:
        return self.kept * self.step_bytes

    @property
    def arguments(self) -> str:
        """For the functions of `octavo_ring.h`."""
        return f"(octavo_ring_ref)&{self}, {self.values}, sizeof {self.values}, {self.step_bytes}"

    def head(self, ctype: str) -> str:
        return f"(OCTAVO_RAM {ctype} *)(octavo_address){self}.head"

    def at(self, offset: str) -> str:
        return f"(octavo_address)((OCTAVO_RAM uint8_t *){self.values} + {offset})"

    def step(self, step: str) -> str:
        """The C for the address of a step, or for null in the padding."""
        found = self.at(f"octavo_ring_find({self.arguments}, {step})")
        return f"OCTAVO_RING_HOLDS(&{self}, {step}) ?\n        {found} : (octavo_address)0"


@dataclass(frozen=True)
class StageOp(Op):
    scaled: ScaledStage
    sources: list[Ring]
    ring: Ring
    is_last: bool
    clips: bool = False

    suffix: ClassVar[str]
    ctype: ClassVar[str]  # of a stored value
    cells: ClassVar[int] = 1  # how many of that type each value that it reads takes
    product_cycles: ClassVar[int]
    output_cycles: ClassVar[int]

    @property
    def stage(self) -> NetworkStage:
        return self.scaled.stage

    @property
    def is_squashed(self) -> bool:
        return isinstance(self.stage.activation, Squashing)

    @property
    def name(self) -> str:
        return f"stage{self.ring.number}"

    @property
    def error(self) -> float | None:
        return 0.0

    @property
    def profile(self) -> Profile:
        stage = self.stage
        steps, outputs = len(stage.starts), stage.shape.channels
        parts = [f"{steps} x {outputs} sums of {stage.patch}"]
        parts += [f"{stage.pooling} of {stage.pool}"] * (stage.pool > 1)
        if activation := stage.activation:
            name = activation.function if isinstance(activation, Squashing) else activation.kind
            parts.insert(1 if stage.averages else 2, name)
        cycles = self.product_cycles * stage.products + self.output_cycles * steps * outputs
        return Profile("; ".join(parts), cycles, self.error)

    def next_start(self, c: CFile) -> str:
        """A statement that finds the first step to read after this `step`."""
        starts = self.stage.starts
        strides = np.unique(np.diff(starts))
        if len(strides) <= 1:
            return f"{self.ring}.start += {strides.sum()};"
        table = c.table(f"{self.name}_starts", "int16_t", np.roll(starts, -1))
        return f"{self.ring}.start = octavo_read_i16({table} + step);"

    @property
    def first_tap(self) -> str:
        """The C for the first step that is read, after any padding."""
        least, dilation = int(self.stage.starts.min()), self.stage.dilation
        if least >= 0:
            return "start"
        ahead = -(least // dilation) * dilation
        return f"start < 0 ? (int16_t)((uint16_t)(start + {ahead}) % {dilation}u) : start"

    def first_row(self, c: CFile) -> str:
        """The C for the first row of weights that a `step` uses."""
        kernels, outputs = self.stage.kernels, self.stage.shape.channels
        if not kernels.any():
            return "0"
        if np.array_equal(kernels, np.arange(len(kernels))):
            return f"(uint16_t)(step * {outputs})"
        return (
            f"octavo_read_u16({c.table(f'{self.name}_rows', 'uint16_t', kernels * outputs)} + step)"
        )

    @property
    def dropped(self) -> np.ndarray:
        """The most that the 16-bit kernel leaves out of each sum."""
        return (self.scaled.weights % 256 > 0).sum(axis=2) * 255 / 256

    def weights(self, c: CFile) -> str:
        """Rows for octavo_dot. The bias centres the errors of the 16-bit pass."""
        scaled = self.scaled
        at_zero = scaled.weights @ scaled.zeros / 256
        bias = np.round(scaled.bias - at_zero + self.dropped / 2).astype("<i4")
        rows = np.concatenate([bias[..., None].view("<i2"), scaled.weights.astype(int)], axis=2)
        note = "For each output, a 32-bit bias and the weights."
        return c.rows(f"{self.name}_weights", "int16_t", rows.reshape(bias.size, -1), note)

    def residuals(self, c: CFile) -> str:
        scaled = self.scaled
        rows = np.c_[softfloats(scaled.bias / 256), scaled.fractions.reshape(scaled.bias.size, -1)]
        note = (
            f"For each output, a soft-float bias and {scaled.fraction} more bytes of each weight."
        )
        return c.rows(f"{self.name}_residuals", "uint8_t", rows, note)

    def emit(self, c: CFile) -> str:
        function = c.function(self, "stage", f"{self.name}_{self.suffix}")
        call = give_up_unless(f"{function}(t{', shift' * (self.suffix == '32')})")
        return c.text(self, "while_ready", call=call)


class IntegerStage(StageOp):
    store_error: ClassVar[float]
    fineness: ClassVar[int]  # how many of the pass's integers make a unit

    @property
    @abstractmethod
    def kernel_errors(self) -> np.ndarray:
        """[kernels, outputs]: the most that the arithmetic adds to a sum, whatever the row."""

    @abstractmethod
    def store(self, c: CFile, value: str, scale: Scale) -> str:
        """Statements that write a value to `to`, and advance that."""

    @abstractmethod
    def limit(self, c: CFile, name: str, units: float) -> str:
        """The C for what a value is clipped to."""

    @property
    def sum_errors(self) -> np.ndarray:
        """In real terms, like `output_errors`."""
        return self.kernel_errors / self.scaled.gain

    @property
    def output_errors(self) -> np.ndarray:
        match self.stage.activation:
            case Squashing():
                # A cut argument costs 4, and a cut result 1.
                error: float = (TANH_ERROR + 4) * self.fineness + 1
            case Rectifier(slope=slope) if slope:
                error = LEAKY_ERROR
            case Clipping():
                error = 1.5
            case _:
                error = 0
        if self.stage.averages:
            error *= 2**self.cancelled_shift
            error += 1 + self.stage.pool * (1 - 2.0**-self.early_shift) / 2**self.late_shift
        error += self.store_error * (not self.is_last)
        return error / self.fineness * self.scaled.output.step / 256

    @property
    def error(self) -> float | None:
        if self.is_last:
            return float(self.kernel_errors.sum(axis=0).max())
        total = self.sum_errors.sum(axis=0) if self.stage.pooling == "sum" else self.sum_errors
        return float(np.max((total + self.output_errors) / self.scaled.output.step))

    @property
    def cancelled_shift(self) -> int:
        """The part of a sum's left shift that is left out, as an average would at once undo it."""
        return 0

    @property
    def early_shift(self) -> int:
        """An average's right shift of each value."""
        return average_shift(self.stage) - self.late_shift - self.cancelled_shift

    @property
    def late_shift(self) -> int:
        """And that of their total."""
        return 0

    @property
    @abstractmethod
    def sum_shift(self) -> int:
        """The left shift that a sum gets before its activation."""

    def activated(self, c: CFile) -> str:
        """Statements that take `value` from a sum to units of the output."""
        scaled, activation = self.scaled, self.stage.activation
        if isinstance(activation, Squashing):
            return c.text(self, "squash", table=c.table("tanh_points", "int32_t", TANH_TABLE))
        limits = activation.limits if isinstance(activation, Clipping) else ()
        return c.text(
            self,
            "activate",
            slope=min(round(activation.slope * 2**32), 2**32 - 1)
            if isinstance(activation, Rectifier)
            else None,
            limits=[
                (side, self.limit(c, name, limit / scaled.unit[0]))
                for side, name, limit in zip("<>", ("low", "high"), limits, strict=False)
                if np.isfinite(limit)
            ],
        )


class Stage16(IntegerStage):
    suffix, ctype, store_error, fineness = "16", "uint16_t", 128, 1
    product_cycles, output_cycles = 34, 100

    @property
    def kernel_errors(self) -> np.ndarray:
        return self.dropped / 2 + 0.5

    @property
    def cancelled_shift(self) -> int:
        return 0 if self.is_squashed else min(self.scaled.left_shift, self.scaled.early_shift)

    @property
    def late_shift(self) -> int:
        return average_shift(self.stage) - self.scaled.early_shift

    @property
    def sum_shift(self) -> int:
        return 0 if self.is_squashed else self.scaled.left_shift - self.cancelled_shift

    @property
    def rounding(self) -> np.ndarray:
        """What each weight adds to the real error of its sum, for each step of its channel's peak.

        Where values are never negative, a channel's taps that were rounded up can only offset those
        that were rounded down, so the larger side alone counts.
        """
        scaled, shape = self.scaled, self.stage.weights.shape
        errors = (scaled.weights - scaled.ideal).reshape(shape)
        is_offset = (errors * errors.sum(axis=3, keepdims=True) < 0).reshape(scaled.ideal.shape)
        sizes = np.abs(errors).reshape(is_offset.shape) * ~(is_offset & (scaled.zeros == 0))
        return sizes / 256 / scaled.gain[:, None]

    @property
    def error(self) -> None:
        return None

    @property
    def is_sparse(self) -> bool:
        return self.scaled.sparsity >= MIN_SPARSITY

    @property
    def fits_layer(self) -> bool:
        """Whether one call of octavo_layer can work out a group."""
        stage = self.stage
        is_one_array = stage.bias.size * (4 + 2 * stage.patch) <= 16_383
        return (
            is_one_array
            and stage.patch <= MAX_LAYER_WIDTH
            and stage.shape.channels <= MAX_LAYER_ROWS
        )

    def store(self, c: CFile, value: str, scale: Scale, rounds: bool = True) -> str:
        peak = "" if self.clips else f", peak++, {int(scale.zero > 0)}"
        offset = 256 * scale.zero + 128 * rounds
        call = f"{c.function(self, 'store16')}(to++, {value} + {offset}L{peak})"
        return give_up_unless(call, self.clips)

    def limit(self, c: CFile, name: str, units: float) -> str:
        return f"{round(np.clip(units / 2**self.cancelled_shift, -SATURATED, SATURATED))}L"

    def emit(self, c: CFile) -> str:
        c.switches.add("OCTAVO_FULL_PRODUCT")
        return super().emit(c)


class Stage24(Stage16):
    """The 16-bit pass's first stage, with one more byte of each input and weight."""

    cells, product_cycles = 2, 58

    @staticmethod
    def suits(stage: NetworkStage) -> bool:
        """Whether one call of octavo_layer24 can work out a step."""
        is_one_array = stage.bias.size * (4 + 3 * stage.patch) <= 16_383
        fits = stage.patch <= MAX_LAYER24_WIDTH and stage.shape.channels <= MAX_LAYER_ROWS
        return is_one_array and fits and stage.groups == 1

    @property
    def long_weights(self) -> np.ndarray:
        return np.round(256 * self.scaled.ideal).astype("<i4")

    @property
    def rounding(self) -> np.ndarray:
        errors = np.abs(self.long_weights / 256 - self.scaled.ideal)
        return errors / 256 / self.scaled.gain[:, None]

    @property
    def dropped24(self) -> np.ndarray:
        """The most that octavo_layer24 leaves out of each sum, which it also rounds down."""
        lowest, middle = self.long_weights & 255, self.long_weights >> 8 & 255
        return (middle + lowest * 257 / 256).sum(axis=2) * 255 / 65536 + 1

    @property
    def kernel_errors(self) -> np.ndarray:
        return self.dropped24 / 2 + 0.5

    def weights24(self, c: CFile) -> str:
        scaled, weights = self.scaled, self.long_weights
        at_zero = weights @ scaled.zeros.astype(float) / 65536 + LAYER24_START / 256
        bias = np.round(scaled.bias - at_zero + self.dropped24 / 2).astype("<i4").reshape(-1, 1)
        triples = weights.reshape(len(bias), -1, 1).view(np.uint8)[..., :3]
        rows = np.c_[bias.view(np.uint8), triples.reshape(len(bias), -1)]
        note = "For each output, a 32-bit bias and the 24-bit weights."
        return c.rows(f"{self.name}_weights24", "uint8_t", rows, note)


class Stage32(IntegerStage):
    """Its sums saturate. It gives up on one that did, unless the activation hides that."""

    suffix, ctype, store_error, fineness = "32", "int32_t", 0, 2**FINE_BITS
    product_cycles, output_cycles = 110, 500

    @property
    def kernel_errors(self) -> np.ndarray:
        # The bias loses less than a product does, and the total is rounded down.
        products = np.count_nonzero(self.scaled.ideal, axis=2) + 1
        return products * 3 / 256 / self.fineness + 2.0**-self.sum_shift

    @property
    def sum_shift(self) -> int:
        left_shift = self.scaled.left_shift
        if self.is_squashed:
            return int(np.clip(left_shift + 2, FINE_BITS - 8, FINE_BITS + 16))
        return 0 if self.is_last else left_shift + FINE_BITS

    @property
    def total_shift(self) -> int:
        """For octavo_wide_total."""
        return self.sum_shift + 8 - FINE_BITS

    def biases(self, c: CFile) -> str:
        wide = np.round(np.ldexp(self.scaled.bias, FINE_BITS + 24)).astype("<i8").reshape(-1, 1)
        return c.rows(f"{self.name}_biases", "int32_t", wide.view("<i4"), "In 64 bits.")

    def limit(self, c: CFile, name: str, units: float) -> str:
        limits = np.ldexp(units, FINE_BITS - np.arange(MAX_SHIFT + 1)).clip(-SATURATED, SATURATED)
        table = c.table(f"{self.name}_{name}s", "int32_t", limits.round(), "For each shift.")
        return f"octavo_read_i32({table} + shift)"

    def check(self, c: CFile, value: str) -> str:
        return give_up_unless(f"{c.function(self, 'is_unsaturated')}({value})")

    def store(self, c: CFile, value: str, scale: Scale) -> str:
        return f"{self.check(c, value)}\n*to++ = {value};"


class SoftFloatStage(StageOp):
    """Its sums are in 256ths of the integer ones, and its outputs in their tensor's steps."""

    suffix, ctype = "softfloat", "octavo_short"
    product_cycles = output_cycles = SOFTFLOAT_CYCLES

    @property
    def factor(self) -> float:
        """Takes what the activation gives to steps of the output."""
        factor = TANH_STEPS / MIDDLE if self.is_squashed else 2.0**self.scaled.left_shift
        return factor / 2 ** average_shift(self.stage)

    def constant(self, c: CFile, name: str, value: float) -> str:
        return f"{softfloat_rows(c, f'{self.name}_{name}', [value])}(0)"

    def activated(self, c: CFile) -> str:
        activation = self.stage.activation
        if not isinstance(activation, Squashing):
            limits = activation.limits if isinstance(activation, Clipping) else ()
            sides = [
                (name, self.constant(c, name, limit * self.scaled.gain[0] / 256))
                for name, limit in zip(("low", "high"), limits, strict=False)
                if np.isfinite(limit)
            ]
            return c.text(self, "activate_softfloat", limits=sides)
        c.uses("softfloat_exp2", "softfloat_invert")
        softfloat_rows(c, "exp2_series", EXP2_SERIES)
        scale = 2 * LOG2_E * 2.0 ** (8 + self.scaled.left_shift - TANH_ARGUMENT_BITS)
        return c.text(
            self,
            "squash_softfloat",
            tanh=c.define_as("softfloat_tanh", tanh.SOFTFLOAT),
            scale=self.constant(c, "scale", scale),
        )
