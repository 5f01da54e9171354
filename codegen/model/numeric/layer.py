"""An affine map in fixed point: its tables, and how far its sums can be from the truth."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.tables import MAX_ARRAY_BYTES, rows_per_array
from octavo.codegen.model.numeric.bound import Errors
from octavo.codegen.model.numeric.constants import softfloats
from octavo.codegen.model.numeric.quantised import MIDDLE, Quantised
from octavo.common.errors import OctavoError

Affine = tuple[np.ndarray, np.ndarray]  # weights and bias

MAX_WEIGHT = 32_700
MAX_SUM = 1e9  # under 2^30, so that the difference of two sums fits too
MIN_SPARSE = 0.2
MAX_DOT = 80  # OCTAVO_DOT_MAX
MAX_FRACTION = 8
MAX_LEFT_SHIFT = 24
FLOAT_BITS = 24


@dataclass(frozen=True)
class LayerTables:
    """`rows` hold the biases and rounded weights; `residuals`, what the fallback adds."""

    name: str
    rows: np.ndarray
    residuals: np.ndarray
    fraction: int
    labels: Sequence[str] = ()  # for a comment on each row
    full_product: bool = False
    error: float = 0.0  # the most that a 32-bit sum can be off
    is_sparse: bool = False  # whether enough inputs are zero to pay for testing them

    @property
    def width(self) -> int:
        return self.rows.shape[1] - 2

    @property
    def is_simple(self) -> bool:
        """Whether `octavo_layer` can take it: few and short rows, which lie in one array."""
        return self.width <= MAX_DOT and _is_one_array(self.rows)

    def row(self, c: CFile) -> str:
        note = "Each row: a 32-bit bias, then weights."
        return c.rows(self.name, "int16_t", self.rows, note, self.labels)

    def residual_row(self, c: CFile) -> str:
        note = f"Each row: a soft-float bias, then {self.fraction} more bytes of each weight."
        return c.rows(f"{self.name}_residual", "uint8_t", self.residuals, note)

    def use_kernel(self, c: CFile, kernel: str) -> None:
        c.uses(kernel)
        if self.full_product:
            c.switches.add("OCTAVO_FULL_PRODUCT")

    def dot(self, c: CFile, row: str, inputs: object, count: object = 0, longest: int = 0) -> str:
        """The C for a sum over `count` inputs, which is at most `longest`; by default, over all."""
        kernel = "long_dot" if (longest or self.width) > MAX_DOT else "dot"
        self.use_kernel(c, kernel)
        return f"octavo_{kernel}({row}, {inputs}, {count or self.width})"

    def long_dot(self, c: CFile, row: str, inputs: object, count: object = 0) -> str:
        """The same by the kernel for any length, which is small as it is never inlined."""
        return self.dot(c, row, inputs, count, longest=MAX_DOT + 1)


def _is_one_array(rows: np.ndarray) -> bool:
    return len(rows) <= min(rows_per_array(rows[0].nbytes), 255)


@dataclass(frozen=True)
class Layer:
    """Sums that stand for `gain * (weights @ values + bias) + offset`, as `octavo_dot` forms them.

    The fallback forms the same without the offset, over 256.
    """

    inputs: Quantised
    weights: np.ndarray
    bias: np.ndarray
    gain: np.ndarray
    offset: float | np.ndarray = 0.0
    full_product: bool = False  # whether the kernel keeps the low bytes' product
    fraction: int = 4  # bytes of each weight that the fallback has after the point
    anchored: bool = True  # whether its bias makes up for their rounding at a typical input

    def with_fraction(self, decisive: Any, least: int, bits: int = FLOAT_BITS) -> "Layer":
        return replace(self, fraction=fraction_for(decisive, least, bits))

    @cached_property
    def ideal(self) -> np.ndarray:
        return 256 * self.gain[:, None] * self.weights * self.inputs.scale

    @cached_property
    def stored(self) -> np.ndarray:
        return np.round(self.ideal * 256.0**self.fraction) / 256.0**self.fraction

    @cached_property
    def rounded(self) -> np.ndarray:
        return nearest(self.stored)

    @cached_property
    def _dropped(self) -> np.ndarray:
        """The most that the kernel leaves out of each sum."""
        low = self.rounded % 256
        return (np.minimum(low, 1) if self.full_product else low).sum(axis=1)

    @property
    def base_error(self) -> np.ndarray:
        """A sum's error when every input is in the middle of its range."""
        return np.abs(self.ideal) @ self.inputs.error / 256 + self._dropped / 2 + 1

    @property
    def error(self) -> np.ndarray:
        """The most by which a sum can differ from what it stands for, for any inputs."""
        return self.base_error + np.abs(self.ideal - self.rounded).sum(axis=1) * MIDDLE / 256

    def errors(self, slope: float) -> Errors:
        """For a net's bound."""
        rounding, sums = (self.rounded - self.ideal) / 256, self._dropped / 2 + 1
        return Errors(self.ideal / 256, rounding, MIDDLE, self.inputs.error, sums, slope)

    @property
    def values(self) -> np.ndarray:
        return self.inputs.samples @ self.weights.T + self.bias

    @property
    def integer_bias(self) -> np.ndarray:
        middle = self.gain * (self.weights @ self.inputs.middle + self.bias) + self.offset
        return np.round(middle - self.rounded.sum(axis=1) * MIDDLE / 256 + self._dropped / 2)

    @property
    def softfloat_bias(self) -> np.ndarray:
        typical = np.median(self.inputs.samples, axis=0) / self.inputs.scale if self.anchored else 0
        bias = self.gain * self.bias / 256
        shift = ((self.ideal - self.stored) * typical).sum(axis=1) / 65536
        # Where every input is zero the bias is all that there is, and must keep its precision.
        return bias + np.where(np.abs(shift) <= np.abs(bias) * 2.0**-FLOAT_BITS, shift, 0)

    def tables(
        self, name: str, spans: Sequence[slice] = (slice(None),), labels: Sequence[str] = ()
    ) -> LayerTables:
        """A table row holds as many rows as there are `spans`, each cut to its span."""
        cut = [row[spans[at % len(spans)]] for at, row in enumerate(self.stored)]
        tables = pack(name, cut, self.integer_bias, self.softfloat_bias, self.fraction, len(spans))
        return replace(
            tables,
            labels=labels,
            full_product=self.full_product,
            error=float(self.error.max()),
            is_sparse=bool(np.mean(self.inputs.places < 0.5) > MIN_SPARSE),
        )


def nearest(values: np.ndarray) -> np.ndarray:
    """Rounds halves up, as `octavo_multiply_add` expects."""
    return np.floor(values) + (values - np.floor(values) >= 0.5)


def shortest_fraction(stored: np.ndarray, most: int) -> int:
    return next(n for n in range(most + 1) if n == most or not (stored * 256.0**n % 1).any())


def fraction_bytes(stored: np.ndarray, length: int) -> np.ndarray:
    """The digits after the point in two's complement, lowest first."""
    whole = (int(value) % 256**length for value in np.ravel(stored * 256.0**length).tolist())
    return np.frombuffer(b"".join(value.to_bytes(length, "little") for value in whole), np.uint8)


def pack(
    name: str,
    weights: Sequence[np.ndarray],
    integer_bias: np.ndarray,
    softfloat_bias: np.ndarray,
    fraction: int,
    together: int = 1,
) -> LayerTables:
    fraction = shortest_fraction(np.concatenate(weights), fraction)
    words = (integer_bias % 2**32).astype("<u4").view("<i2").reshape(-1, 2)
    rows = [np.r_[bias, nearest(row)] for bias, row in zip(words, weights, strict=True)]
    residuals = [
        np.r_[bias, fraction_bytes(row, fraction)]
        for bias, row in zip(softfloats(softfloat_bias), weights, strict=True)
    ]
    count = len(rows) // together
    tables = LayerTables(
        name,
        np.concatenate(rows).astype(np.int16).reshape(count, -1),
        np.concatenate(residuals).reshape(count, -1),
        fraction,
    )
    if (size := max(tables.rows[0].nbytes, tables.residuals[0].nbytes)) > MAX_ARRAY_BYTES:
        raise OctavoError(
            f"this model has too many inputs: one of its tables needs {size:,} bytes in one piece, "
            f"but an array on the ATmega2560 holds {MAX_ARRAY_BYTES:,}; select fewer features"
        )
    return tables


def largest_gain(inputs: Quantised, weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For each row, the gain at which its weights fill 16 bits, if no sum can then overflow."""
    steps = np.abs(weights * inputs.scale)
    peak = np.abs(weights @ inputs.middle + bias) + steps @ (MIDDLE + inputs.error)
    inverse = np.maximum(256 * steps.max(axis=1) / MAX_WEIGHT, peak / MAX_SUM)
    return 1 / np.maximum(inverse, 1e-100)


def fraction_for(decisive: Any, least: int, bits: int = FLOAT_BITS) -> int:
    """Bytes after the point that round each of these scaled weights by 2^-(bits + 1) at most."""
    sizes = np.abs(decisive)
    smallest = sizes[sizes > 0].min(initial=MAX_WEIGHT)
    return min(max(math.ceil((bits - math.log2(smallest)) / 8), least), MAX_FRACTION)


def requantised(
    inputs: Quantised, affine: Affine, scale: float, zero_point: int, full_product: bool
) -> tuple[Layer, int]:
    """A layer that `octavo_requantise` turns into steps of `scale`, and the left shift for that."""
    shift = max(0, math.ceil(math.log2(256 / scale / largest_gain(inputs, *affine).min())))
    gain = np.full(len(affine[1]), 256 / scale / 2.0**shift)
    return Layer(inputs, *affine, gain, 256 * (zero_point + 0.5) / 2.0**shift, full_product), shift
