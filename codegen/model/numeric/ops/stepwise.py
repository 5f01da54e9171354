"""What feeds a recurrent layer. To spare RAM, each step is worked out only when it is needed.

Values have 24 bits, so ranges can be wide enough to need no example rows.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile, give_up_unless
from octavo.models.forms.network import Convolution, Pooling, TensorShape

VALUE_LIMIT = 2**23
MAX_WEIGHT = 32_767
PRODUCT_CYCLES, ROW_CYCLES = 90, 200
HIDDEN_SCALE = 2.0**-15


@dataclass(frozen=True)
class ChannelScaling:
    """A channel's integer v stands for `scale * v + shift`."""

    scale: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, scale: np.ndarray | float, channels: int) -> "ChannelScaling":
        return cls(np.full(channels, scale), np.zeros(channels))

    def then(self, scale: np.ndarray, shift: np.ndarray) -> "ChannelScaling":
        return ChannelScaling(self.scale * scale, self.shift * scale + shift)

    def folded(self, weights: np.ndarray, bias: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the integers. The weights' last axis is the channels."""
        shifts = (weights @ self.shift).reshape(len(bias), -1).sum(axis=1)
        return (weights * self.scale).reshape(len(bias), -1), bias + shifts


def largest_gains(weights: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """For each row, the most integer steps that a unit of its sum can have, in `rows24`."""
    sizes = np.abs(weights) * 65536
    needs = sizes.max(axis=1) / MAX_WEIGHT, sizes.sum(axis=1) / 2**22, np.abs(bias) / 2**29
    return np.asarray(1 / np.max(needs, axis=0).clip(2.0**-60))


def rows24(c: CFile, name: str, weights: np.ndarray, bias: np.ndarray) -> str:
    """Defines `NAME(row, values)`, which gives `weights[row] @ values + bias[row]`."""
    whole, fractions = np.divmod((weights * 2**24).round().astype(int) + 128, 256)
    count = weights.shape[1]
    parts = (
        bias.round().astype("<i4")[:, None],
        whole.astype("<i2"),
        np.pad(fractions - 128, [(0, 0), (0, count % 2)]).astype("i1"),
    )
    table = np.hstack([np.ascontiguousarray(part).view("<i2") for part in parts])
    note = "Each row is a bias, the weights, and a further byte of each weight."
    row = c.rows(f"{name}_weights", "int16_t", table, note)
    return c.function(ChannelScaling.of(1, 1), "rows24", name, row=row, count=count)


@dataclass(frozen=True)
class StepSource(Op):
    """A C function that writes one step's channels, or returns 0 if one is out of range."""

    name: str

    @property
    @abstractmethod
    def shape(self) -> TensorShape: ...

    @property
    @abstractmethod
    def step_cycles(self) -> float:
        """With those of its own source, when the steps are taken in order."""

    @property
    def profile(self) -> Profile:
        return Profile(type(self).__name__, self.step_cycles)

    @property
    def summary(self) -> list[str]:
        return []

    def call(self, c: CFile, step: str, values: object) -> str:
        """Statements that write a step to `values`, or else return 0."""
        function = c.function(self, type(self).__name__, self.name)
        return give_up_unless(f"{function}(x, w, {step}, {values})")

    def start(self) -> list[str]:
        """Statements that come before its first use for a row."""
        return []


@dataclass(frozen=True)
class ReadStep(StepSource):
    """An input's value is `x * 2^-exponent - centre`."""

    steps: int
    channels_first: bool
    exponents: np.ndarray
    centres: np.ndarray

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.steps, len(self.centres))

    @property
    def step_cycles(self) -> float:
        return 150 * len(self.centres)

    @property
    def scaling(self) -> ChannelScaling:
        return ChannelScaling(2.0**self.exponents, self.centres * 2.0**self.exponents)


@dataclass(frozen=True)
class StoredStep(StepSource):
    """An earlier layer's hidden values."""

    stored: Buffer
    size: TensorShape
    factor: ClassVar[int] = 16  # which leaves room for a convolution to add many up

    @property
    def shape(self) -> TensorShape:
        return self.size

    @property
    def step_cycles(self) -> float:
        return 30 * self.size.channels

    @property
    def writes(self) -> list[Buffer]:
        return [self.stored]


@dataclass(frozen=True)
class DerivedStep(StepSource):
    source: StepSource

    @property
    def shape(self) -> TensorShape:
        return self.source.shape

    @property
    def writes(self) -> list[Buffer]:
        return list(self.source.writes)

    def start(self) -> list[str]:
        return self.source.start()


@dataclass(frozen=True)
class ClampStep(DerivedStep):
    """ReLU or clipping."""

    limits: np.ndarray  # [channels, 2]

    @property
    def step_cycles(self) -> float:
        return self.source.step_cycles + 50 * len(self.limits)

    @property
    def summary(self) -> list[str]:
        return [*self.source.summary, "clip"]

    def call(self, c: CFile, step: str, values: object) -> str:
        """It follows its source and does not call it, as the PIC18's stack is small."""
        first = self.source.call(c, step, values)
        return f"{first}\n{c.function(self, 'ClampStep', self.name)}({values});"


@dataclass(frozen=True)
class MaxPoolStep(DerivedStep):
    layer: Pooling
    negated: np.ndarray  # the channels whose least integer is their greatest value

    @property
    def shape(self) -> TensorShape:
        return self.layer.shape(self.source.shape)

    @property
    def step_cycles(self) -> float:
        return self.layer.size * (self.source.step_cycles + 50 * len(self.negated))

    @property
    def summary(self) -> list[str]:
        return [*self.source.summary, "max pooling"]

    @property
    def tap(self) -> Buffer:
        return Buffer(f"{self.name}_tap", "int32_t", len(self.negated))

    @property
    def writes(self) -> list[Buffer]:
        return [*self.source.writes, self.tap]


@dataclass(frozen=True)
class ConvolveStep(DerivedStep):
    """It keeps its taps, so the next step works out only the new ones."""

    layer: Convolution
    inputs: ChannelScaling

    @property
    def shape(self) -> TensorShape:
        return self.layer.shape(self.source.shape)

    @cached_property
    def folded(self) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs.folded(ungrouped(self.layer).swapaxes(1, 2), self.layer.bias)

    @cached_property
    def gains(self) -> np.ndarray:
        """A bias may take half of the range."""
        weights, bias = self.folded
        return largest_gains(weights, bias * 2**7)

    @property
    def padding(self) -> np.ndarray:
        """The integers that stand for zero."""
        with np.errstate(all="ignore"):
            zeros = -self.inputs.shift / self.inputs.scale
        return np.where(self.inputs.shift == 0, 0, zeros.round())

    @property
    def kept_taps(self) -> int:
        layer = self.layer
        return max(layer.n_taps - layer.stride, 0) if layer.dilation == 1 else 0

    @property
    def step_cycles(self) -> float:
        outputs, count = self.folded[0].shape
        own = outputs * (ROW_CYCLES + PRODUCT_CYCLES * count)
        return own + (self.layer.n_taps - self.kept_taps) * self.source.step_cycles

    @property
    def summary(self) -> list[str]:
        return [*self.source.summary, "convolution"]

    @property
    def taps(self) -> Buffer:
        return Buffer(f"{self.name}_taps", "int32_t", self.folded[0].shape[1])

    @property
    def following(self) -> Buffer:
        return Buffer(f"{self.name}_next", "uint16_t", note="the step that can reuse the taps")

    @property
    def writes(self) -> list[Buffer]:
        return [*self.source.writes, self.taps, *[self.following] * bool(self.kept_taps)]

    def start(self) -> list[str]:
        return [*self.source.start(), *[f"{self.following} = 0xFFFFu;"] * bool(self.kept_taps)]

    def sum(self, c: CFile) -> str:
        weights, bias = self.folded
        return rows24(c, f"{self.name}_sum", weights * self.gains[:, None], bias * self.gains)


def ungrouped(layer: Convolution) -> np.ndarray:
    """[outputs, all the input channels, taps]."""
    outputs, width, taps = layer.weights.shape
    weights = np.zeros((outputs, layer.groups, width, taps))
    weights[np.arange(outputs), np.arange(outputs) * layer.groups // outputs] = layer.weights
    return weights.reshape(outputs, -1, taps)
