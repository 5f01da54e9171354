"""The 24-bit pass's operations. Its sums are the 16-bit pass's, over 2^shift.

The shift grows whenever a vector would not fit 24 bits. An affine map and ReLU both commute with
that scaling, and it only shrinks the errors that came before, so one bound holds for every shift.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.activations import Activation
from octavo.codegen.model.numeric.bound import Errors
from octavo.codegen.model.numeric.calibration import Calibration
from octavo.codegen.model.numeric.constants import SOFTFLOAT_BYTES
from octavo.codegen.model.numeric.layer import Layer, LayerTables
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile, give_up_unless
from octavo.codegen.model.numeric.quantised import MIDDLE

INPUT_CYCLES, PRODUCT_CYCLES, ROW_CYCLES = 130, 83, 200
SHIFT = Buffer("shift", "uint8_t", note="the 24-bit values are over 2^shift")
MAX_SHIFT = 24
# An activation that does not commute with the shift must undo it, which enlarges the errors.
MAX_UNDONE_SHIFT = 5
MAX_CENTRE_BITS = 28
# In 24-bit steps. Rounding and shifting lose under one. An input with a left shift is rounded only
# when it is so far from its centre that the row's shift is three more, which adds an eighth.
VALUE_ERROR = 1.125
PRODUCT_ERROR = 0.01  # of `octavo_dot24`


@dataclass(frozen=True)
class Values24(Buffer):
    @property
    def wide(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Overlaid(Values24):
    """16-bit quantised values, whose memory the 24-bit pass takes over."""

    def __str__(self) -> str:
        return f"w->{self.name}.narrow"

    @property
    def wide(self) -> str:
        return f"w->{self.name}.wide"

    @property
    def declaration(self) -> str:
        members = f"{self.ctype} narrow[{self.length}]; int32_t wide[{self.length}];"
        return f"union {{ {members} }} {self.name};"


@dataclass(frozen=True)
class Quantise24(Op):
    """Each input from the middle of its calibration range, in 256ths of its 16-bit step."""

    calibration: Calibration
    output: Values24
    work: str = "work"  # the type of its pass's buffers

    @property
    def writes(self) -> list[Buffer]:
        return [self.output, SHIFT]

    @property
    def profile(self) -> Profile:
        count = len(self.calibration.columns)
        return Profile(f"quantise {count} inputs to 24 bits", INPUT_CYCLES * count, VALUE_ERROR)

    @property
    def is_int16(self) -> bool:
        return self.calibration.method == "quantise_int16"

    @cached_property
    def left_shifts(self) -> np.ndarray:
        """An input far from zero is centred in coarser steps, which still hold all its bits."""
        quantised = self.calibration.quantised
        size = np.maximum(256 * np.abs(quantised.middle) / quantised.scale, 1)
        return (np.ceil(np.log2(size)) - MAX_CENTRE_BITS).clip(0).astype(int)

    @property
    def steps(self) -> np.ndarray:
        """Those in which each input is centred."""
        scale = self.calibration.quantised.scale
        return np.ones(len(scale)) if self.is_int16 else scale / 256 * 2.0**self.left_shifts

    @property
    def centres(self) -> np.ndarray:
        return np.round(self.calibration.quantised.middle / self.steps).astype(int)

    @property
    def origin(self) -> np.ndarray:
        """The inputs that zeros stand for."""
        return self.centres * self.steps

    @property
    def scales(self) -> np.ndarray:
        """For `octavo_to_fixed`, or else the factors of int16 inputs."""
        if self.is_int16:
            return self.calibration.scales
        return np.round(126 + np.log2(self.steps)).astype(int)

    @property
    def is_possible(self) -> bool:
        """It is not where subnormal floats would count."""
        return bool(self.scales.min() >= 0)

    def emit(self, c: CFile) -> str:
        c.uses("block24", *["to_fixed"] * (not self.is_int16))
        return f"if (!{c.function(self, 'quantise24')}(x, w)) {{\n    return 0;\n}}"


@dataclass(frozen=True)
class Dense24(Op):
    """Writes 32-bit sums or, given an activation, 24-bit values."""

    layer: Layer
    tables: LayerTables
    input: Values24
    output: Buffer
    origin: np.ndarray  # the inputs that 24-bit zeros stand for
    input_error: float | np.ndarray  # in 16-bit steps
    activation: Activation | None = None
    is_shifted: bool = True  # whether the shift may be other than zero

    @property
    def profile(self) -> Profile:
        rows, width = len(self.tables.rows), self.tables.width
        summary = f"dense, {width} to {rows}" + (
            f"; {self.activation.name}" if self.activation else ""
        )
        return Profile(summary, rows * (PRODUCT_CYCLES * width + ROW_CYCLES), self.errors(0).worst)

    @property
    def undoes_shift(self) -> bool:
        return (
            self.is_shifted and self.activation is not None and not self.activation.is_homogeneous
        )

    @property
    def offset(self) -> int:
        """What the 16-bit pass has in its biases. Here it is added once the shift is undone."""
        return round(float(self.layer.offset))

    def errors(self, slope: float) -> Errors:
        errors = errors24(self.layer, self.input_error, slope)
        if self.activation and not self.activation.is_homogeneous:
            errors = replace(errors, sums=errors.sums + abs(self.offset - self.layer.offset))
        if not self.undoes_shift:
            return errors
        most = 2**MAX_UNDONE_SHIFT
        return replace(
            errors,
            rounding=most * errors.rounding,
            inputs=most * errors.inputs,
            sums=most * errors.sums,
        )

    def emit(self, c: CFile) -> str:
        if self.activation is None:
            return c.text(self, "sums24")
        if self.activation.is_homogeneous:
            return c.text(self, "relu24", shift=SHIFT, most=MAX_SHIFT)
        return c.text(self, "activation24", shift=SHIFT, most=MAX_UNDONE_SHIFT)

    def activate(self, c: CFile) -> str:
        """The C that takes the local `sum` to the local `q`."""
        assert self.activation is not None
        call = self.activation.integer(c, "sum", "(OCTAVO_RAM uint16_t *)&q")
        return give_up_unless(call) if self.activation.can_overflow else f"{call};"

    def total(self, c: CFile) -> str:
        """The C for the sum of the local `row`."""
        c.uses("dot24")
        tables = self.tables
        bias = c.rows(f"{tables.name}_biases24", "int32_t", biases24(self.layer, self.origin))
        weights = f"{tables.row(c)}(row), {fractions_at(c, tables, 'row')}, {tables.fraction}"
        return (
            f"octavo_dot24({weights}, {self.input.wide}, {tables.width}) +\n"
            f"    octavo_scaled_bias({bias}(row), {SHIFT})"
        )


def errors24(layer: Layer, input_error: float | np.ndarray, slope: float = 0.0) -> Errors:
    """Of a layer whose sums are `octavo_dot24`'s, plus a bias."""
    used = np.floor(layer.stored * 256) / 256
    # The sum is rounded; the bias is rounded, and then shifted.
    sums = PRODUCT_ERROR * np.count_nonzero(used, axis=1) + 1.5
    return Errors(layer.ideal / 256, (used - layer.ideal) / 256, MIDDLE, input_error, sums, slope)


def biases24(layer: Layer, origin: np.ndarray) -> np.ndarray:
    """The sums where the inputs are `origin`, as a table's rows."""
    return np.round(layer.gain * (layer.weights @ origin + layer.bias))[:, None]


def fractions_at(c: CFile, tables: LayerTables, row: object) -> str:
    """The address of the first byte after the point of a row's first weight."""
    if not tables.fraction:
        return f"{c.rows('no_fraction', 'uint8_t', [[0]])}(0)"
    return f"{tables.residual_row(c)}({row}) + {SOFTFLOAT_BYTES - 1 + tables.fraction}"
