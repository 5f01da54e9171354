"""Each tensor's quantisation, and each stage's weights in the steps that follow from it.

A value is worked out in 256ths of its tensor's step, which are called units here. The 16-bit pass
stores it in whole steps, and the 32-bit pass in sixteenths of a unit, over a power of two.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octavo.codegen.model.numeric.network.stages import NetworkStage
from octavo.codegen.model.numeric.quantised import MIDDLE
from octavo.models.forms.network import Clipping, Rectifier, Squashing

MAX_WEIGHT = 32766
MAX_UNITS = 2**29  # which leaves room to subtract two scores, or to add a zero point
MAX_LEFT_SHIFT = 8
FINE_BITS = 4  # that the 32-bit pass has after a unit's point
TANH_STEPS = 32767  # in an output of 1
TANH_ARGUMENT_BITS = 21  # after the point
TINY = 1e-100
# An output's gain may be lowered by this share, to where its weights lie nearest whole numbers.
GAIN_SLACK, MAX_GAINS_TRIED, SEARCH_CELLS = 0.08, 2048, 1 << 22
# A weight has this many bytes after its point, or more where an input's weights are all small.
MIN_FRACTION, MAX_FRACTION, WEIGHT_BITS = 3, 8, 26


@dataclass(frozen=True)
class Scale:
    """A stored value is `real / step + zero`."""

    step: np.ndarray  # of each channel
    zero: int

    @classmethod
    def covering(cls, values: np.ndarray, headroom: float, is_signed: bool) -> "Scale":
        """`values` is [rows, steps, channels]. A few wild rows are left outside."""
        peaks = np.abs(values).max(axis=1)
        usual = np.quantile(peaks, 0.9, axis=0)
        peak = np.minimum(peaks.max(axis=0), np.where(usual > 0, 4 * usual, np.inf))
        return cls(headroom * peak / (MIDDLE if is_signed else 2 * MIDDLE), MIDDLE * is_signed)


@dataclass(frozen=True, eq=False)
class ScaledStage:
    stage: NetworkStage
    inputs: list[Scale]
    gain: np.ndarray  # takes each output's real sum to the kernel's
    left_shift: int  # takes that to the activation's argument
    output: Scale
    sparsity: float = 0.0  # the share of zeros in what it reads, in the example rows

    @cached_property
    def ideal(self) -> np.ndarray:
        """[kernels, outputs, patch]: the weights before rounding."""
        return _per_step(self.stage, self.inputs) * 256 * self.gain[:, None]

    @property
    def weights(self) -> np.ndarray:
        return np.floor(self.ideal + 0.5)

    @property
    def bias(self) -> np.ndarray:
        return self.stage.bias * self.gain

    @property
    def unit(self) -> np.ndarray:
        """The real size of one in the activation's argument."""
        return 1 / (self.gain * 2.0**self.left_shift)

    @cached_property
    def fraction(self) -> int:
        stage = self.stage
        sizes = (
            np.abs(self.ideal).reshape(len(self.ideal), stage.groups, -1, stage.patch).max(axis=2)
        )
        bits = WEIGHT_BITS - np.log2(sizes[sizes > 0].min(initial=MAX_WEIGHT))
        return int(np.clip(np.ceil(bits / 8), MIN_FRACTION, MAX_FRACTION))

    @property
    def fractions(self) -> np.ndarray:
        """[kernels, outputs, patch, bytes]: what follows each weight's point, lowest byte first."""
        rest = np.floor(np.ldexp(self.ideal - self.weights, 8 * self.fraction)).astype("<i8")
        return rest[..., None].view(np.uint8)[..., : self.fraction]

    @property
    def early_shift(self) -> int:
        """The part of an average's shift that must precede the sum, lest that overflow."""
        if isinstance(self.stage.activation, Squashing):
            reach = 2.0**24
        else:
            _, safe = largest_gain(self.stage, self.inputs)
            reach = MAX_UNITS * float((self.gain / safe).max()) * 2**self.left_shift
            if isinstance(self.stage.activation, Clipping):
                reach = MAX_UNITS
        needed = np.ceil(np.log2(max(reach * self.stage.pool / MAX_UNITS, 1)))
        return min(int(needed), average_shift(self.stage))

    @property
    def zeros(self) -> np.ndarray:
        """[patch]: the zero point of each value."""
        return np.repeat([each.zero for each in self.inputs], self.stage.patch // len(self.inputs))


def average_shift(stage: NetworkStage) -> int:
    """An average is a sum of values shifted right by this, and the step makes up the rest."""
    return (stage.pool - 1).bit_length() if stage.averages else 0


def largest_gain(stage: NetworkStage, inputs: list[Scale]) -> tuple[np.ndarray, np.ndarray]:
    """For each output: at which its weights fit 16 bits, and at which no sum can overflow."""
    sizes = np.abs(_per_step(stage, inputs))
    reach = 2 * MIDDLE * sizes.sum(axis=2) + np.abs(stage.bias)
    reach = reach.sum(axis=0) if stage.pooling == "sum" else reach.max(axis=0)
    return MAX_WEIGHT / 256 / sizes.max(axis=(0, 2)).clip(TINY), MAX_UNITS / reach.clip(TINY)


def scale_hidden(
    stage: NetworkStage, inputs: list[Scale], sums: np.ndarray, headroom: float
) -> ScaledStage:
    """`sums` are those of the example rows."""
    fitting, safe = largest_gain(stage, inputs)
    activation, widening = stage.activation, 2 ** average_shift(stage) / stage.pool
    widening = widening if stage.averages else 1
    if isinstance(activation, Squashing):
        # The argument saturates, so its shift has no limit. A sigmoid is a tanh of half as much.
        is_tanh = activation.function == "tanh"
        bits = int(np.log2(min(fitting.min(), safe.min(), 2.0**40)) // 1)
        step = np.full(len(safe), widening / TANH_STEPS / (2 - is_tanh))
        left_shift = TANH_ARGUMENT_BITS - (not is_tanh) - bits
        return ScaledStage(
            stage, inputs, 0 * step + 2.0**bits, left_shift, Scale(step, MIDDLE * is_tanh)
        )

    wanted = Scale.covering(stage.finish(sums), headroom, _is_signed(stage))
    # A channel that the examples leave at rest may yet wake.
    least = sums.std(axis=(0, 1)) / (2 * MIDDLE)
    step = wanted.step if isinstance(activation, Clipping) else np.maximum(wanted.step, least)
    gain = np.minimum(256 * widening / step.clip(TINY), safe)
    if isinstance(activation, Clipping):  # whose limits the channels share
        gain, fitting = np.full_like(gain, gain.min()), np.full_like(gain, fitting.min())
    left_shift = int(np.clip(np.ceil(np.median(np.log2(gain / fitting))), 0, MAX_LEFT_SHIFT))
    gain = np.minimum(gain / 2**left_shift, fitting)
    if not isinstance(activation, Clipping):
        gain = _best_rounding(256 * _per_step(stage, inputs), gain)
    step = 256 * widening / (gain * 2**left_shift)
    return ScaledStage(stage, inputs, gain, left_shift, Scale(step, wanted.zero))


def _best_rounding(weights: np.ndarray, gain: np.ndarray) -> np.ndarray:
    tries = int(np.clip(SEARCH_CELLS // weights.size, 1, MAX_GAINS_TRIED))
    gains = np.outer(1 - GAIN_SLACK * np.arange(tries) / tries, gain)
    ideal = weights * gains[:, None, :, None]
    errors = np.abs(ideal - np.round(ideal)).sum(axis=(1, 3)) / gains
    return gains[errors.argmin(axis=0), np.arange(len(gain))]


def _is_signed(stage: NetworkStage) -> bool:
    match stage.activation:
        case Rectifier(slope=0):
            return False
        case Clipping(limits=(low, _)) if low >= 0:
            return False
    return True


def _per_step(stage: NetworkStage, inputs: list[Scale]) -> np.ndarray:
    """[kernels, outputs, patch]: what one step of each input adds to the real sum."""
    weights = stage.weights * stage.by_weight([each.step for each in inputs])
    return weights.reshape(*stage.bias.shape, -1)
