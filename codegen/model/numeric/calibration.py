"""Each input's range: the range that the 16-bit pass maps onto 16-bit quantised values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.quantised import MIDDLE, Quantised
from octavo.models.float_order import FLOAT32_MAX

# Ranges that hold zero are converted faster, and are used unless one must grow by more than this.
MAX_GROWTH = 8
# int16 inputs share one range, which is faster, if most need not grow by more than this.
SHARING = 4
OFTEN = 0.2


@dataclass(frozen=True)
class Fit:
    """How closely ranges follow the samples."""

    tails: float = 2.0  # one row outside costs as much as thirty inside
    # A range is widened or narrowed until its input matters this much, beside the foremost.
    min_influence: float = 1 / 16
    max_influence: float = 1.0
    rests_below_zero: bool = False  # there only a quantised value's high byte can be made zero


LOOSE = Fit()


@dataclass(frozen=True)
class Calibration:
    """The arguments, for each input, of the kernel `octavo_<method>`."""

    method: Literal["quantise", "quantise_wide", "quantise_int16"]
    columns: np.ndarray
    scales: np.ndarray
    offsets: np.ndarray
    quantised: Quantised

    @property
    def pairs(self) -> np.ndarray:
        return np.c_[self.scales, self.offsets]

    @property
    def is_plain(self) -> bool:
        """Whether `octavo_quantise_row` can convert all the inputs at once."""
        return self.method == "quantise" and len(self.columns) < 256 and not self.picks_columns

    @property
    def is_uniform(self) -> bool:
        """Whether int16 inputs, read in order, share one range that is not their whole range."""
        alike = self.method == "quantise_int16" and bool((self.pairs == self.pairs[0]).all())
        return alike and self.scales[0] > 1 and not self.picks_columns

    @property
    def picks_columns(self) -> bool:
        return not np.array_equal(self.columns, np.arange(len(self.columns)))

    def pairs_table(self, c: CFile, prefix: str) -> str:
        note = "For each input, the largest float exponent that fits, and its zero point."
        return c.table(f"{prefix}_ranges", "uint8_t", self.pairs, note, self._labels(c))

    def scales_table(self, c: CFile, prefix: str) -> str:
        return c.table(f"{prefix}_scales", "uint8_t", self.scales, labels=self._labels(c))

    def _labels(self, c: CFile) -> list[str]:
        job, quantised = c.variables["job"], self.quantised
        lows, highs = (quantised.middle + side * MIDDLE * quantised.scale for side in (-1, 1))
        return [
            job.with_feature_name(f"x[{column}] from {low:.6g} to {high:.6g}", column)
            for column, low, high in zip(self.columns, lows, highs, strict=True)
        ]

    def address(self, c: CFile) -> str:
        """The C for a pointer to input `j`."""
        if not self.picks_columns:
            return "x + j"
        return f"x + octavo_read_u16({c.table('columns', 'uint16_t', self.columns)} + j)"


def calibrate(
    job: Job,
    samples: np.ndarray,
    weights: np.ndarray | None = None,
    centred: bool = False,
    fit: Fit = LOOSE,
) -> Calibration:
    """`weights` are those that will multiply the inputs. `centred` puts the median mid-range."""
    largest = 32768 if job.inputs == "int16" else FLOAT32_MAX
    samples = np.clip(samples, -largest, largest)
    low, high = _ranges(samples, centred, fit)
    shared = high.max() - low.min() <= SHARING * np.quantile(high - low, 0.25)
    if job.inputs == "int16" and shared:
        low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
    elif weights is not None:
        low, high = _balanced(low, high, np.median(samples, axis=0), weights, fit)
    # Inputs that often rest at their least are quantised to zero there, which a layer can skip.
    least = samples.min(axis=0)
    rests = (np.mean(samples == least, axis=0) > OFTEN) & (not centred)
    rests &= least <= 0 if fit.rests_below_zero else least == 0
    rests &= rests.mean() > OFTEN
    low, high = np.where(rests, [least, np.maximum(high, least + (high - low) / 2)], [low, high])
    low, high = np.clip([low, high], -largest, largest)
    columns = job.model.affine().columns
    if job.inputs == "int16":
        return _from_int16(columns, samples, low, high)
    if (np.maximum(high, 0) - np.minimum(low, 0) > MAX_GROWTH * (high - low)).any():
        return _far_from_zero(columns, samples, low, high)
    return _about_zero(columns, samples, low, high, rests)


def calibrate_signed(job: Job, samples: np.ndarray, weights: np.ndarray, fit: Fit) -> Calibration:
    """Ranges of 65,536 quantised values on each side of zero, for `octavo_linear8_floats`."""
    size = np.abs(_ranges(samples.clip(-FLOAT32_MAX, FLOAT32_MAX), False, fit)).max(axis=0)
    _, size = _balanced(-size, size, 0 * size, weights, fit)
    top = np.clip(142 + _bits(size / 65000), 16, 254)
    quantised = Quantised.of(samples, np.exp2(top - 142.0), -0.5, 0.5)
    return Calibration("quantise", job.model.affine().columns, top, 0 * top, quantised)


def _ranges(samples: np.ndarray, centred: bool, fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    least, lower, median, upper, most = np.quantile(samples, [0, 0.01, 0.5, 0.99, 1], axis=0)
    wild = np.where(upper > lower, 16 * (upper - lower), np.inf)
    tails = np.minimum([median - least, most - median], wild)
    longer = np.where(tails.any(axis=0), tails.max(axis=0), np.maximum(np.abs(median) / 4, 0.5))
    stretch = fit.tails + 20 / len(samples)
    below, above = stretch * np.maximum(tails, longer if centred else longer / 4)
    return median - below, median + above


def _balanced(
    low: np.ndarray, high: np.ndarray, median: np.ndarray, weights: np.ndarray, fit: Fit
) -> tuple[np.ndarray, np.ndarray]:
    each = np.abs(weights) * (high - low)
    influence = (each / np.maximum(each.max(axis=1, keepdims=True), 1e-300)).max(axis=0).clip(1e-80)
    extra = (high - low) * (fit.min_influence / influence - 1).clip(0) / 2
    cut = (1 - fit.max_influence / influence).clip(0)
    return low - extra + cut * (median - low), high + extra - cut * (high - median)


def _bits(size: np.ndarray) -> np.ndarray:
    return np.ceil(np.log2(np.maximum(size, 1e-300))).astype(int)


def _about_zero(
    columns: np.ndarray, samples: np.ndarray, low: np.ndarray, high: np.ndarray, rests: np.ndarray
) -> Calibration:
    top = np.clip(142 + _bits((np.maximum(high, 0) - np.minimum(low, 0)) / 65000), 16, 254)
    unit = np.exp2(top - 142.0)
    zero = np.clip(np.round((MIDDLE - (low + high) / 2 / unit) / 256), 1, 255).astype(int)
    zero[rests] = (-low / unit // 256 + 1).clip(max=255)[rests]
    zero[low == 0] = 0
    # Rounding down leaves the quantised value half a step low, on average.
    return Calibration(
        "quantise", columns, top, zero, Quantised.of(samples, unit, 256 * zero - 0.5, 0.5)
    )


def _far_from_zero(
    columns: np.ndarray, samples: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Calibration:
    size = np.maximum((high - low) / 65536, np.maximum(-low, high) / 2**29)
    top = np.clip(156 + _bits(size), 30, 254)
    unit = np.exp2(top - 156.0)
    zero = np.clip(np.round(MIDDLE - (low + high) / 2 / unit), 1 - 2**30, 2**30 - 1).astype(int)
    return Calibration(
        "quantise_wide", columns, top, zero, Quantised.of(samples, unit, zero - 0.5, 0.5)
    )


def _from_int16(
    columns: np.ndarray, samples: np.ndarray, low: np.ndarray, high: np.ndarray
) -> Calibration:
    factor = 2 ** np.clip(16 - _bits(high - low), 0, 7)
    half = MIDDLE // factor
    lowest = np.clip(np.round((low + high) / 2) - half, -32768, 32768 - 2 * half).astype(int)
    lowest[low == 0] = np.minimum(0, 32768 - 2 * half)[low == 0]
    quantised = Quantised.of(samples, 1 / factor, -lowest * factor, 0.0)
    return Calibration("quantise_int16", columns, factor, lowest, quantised)
