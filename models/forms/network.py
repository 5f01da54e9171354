"""Feed-forward networks over a window of samples, as PyTorch and Keras users make them.

Every tensor is [steps, channels], and a plain vector has one step. Tensor 0 is the input, and
layer n writes tensor n + 1. The last tensor, read step by step, is the scores.
"""

from collections.abc import Callable
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import ArraySchema, Cube, Matrix, Vector, require, require_shape
from octavo.common.schema import Family
from octavo.models.forms import Form, in_blocks
from octavo.models.links import sigmoid

MAX_LAYERS = 128
MAX_TENSOR = 1 << 20
MAX_SPAN = 4096


class TensorShape(NamedTuple):
    steps: int
    channels: int

    @property
    def size(self) -> int:
        return self.steps * self.channels


class NetworkLayer(ArraySchema, Family):
    package: ClassVar[str] = "octavo.models.forms"

    source: int | None = Field(default=None, ge=0)  # the tensor it reads, if not the latest

    def reads(self, latest: int) -> tuple[int, ...]:
        return (latest if self.source is None else self.source,)

    def renumbered(self, change: int) -> Self:
        """For a network with so many more tensors before it."""
        return self.reading(lambda tensor: tensor + change)

    def reading(self, number_of: Callable[[int], int]) -> Self:
        """With a new number for each tensor that it names."""
        named = {name: getattr(self, name, None) for name in ("source", "other")}
        return self.replace(**{key: number_of(at) for key, at in named.items() if at is not None})

    def shape(self, *inputs: TensorShape) -> TensorShape:
        """That of its output. It also checks that the inputs suit the layer."""
        return inputs[0]

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        """From tensors of [rows, steps, channels] to another, in float64."""
        raise NotImplementedError


class SlidingLayer(NetworkLayer):
    """A layer whose every output step comes from a few input steps, its taps."""

    stride: int = Field(default=1, ge=1, le=MAX_SPAN)
    dilation: int = Field(default=1, ge=1, le=MAX_SPAN)
    padding: tuple[int, int] = (0, 0)  # steps before and after

    @property
    def n_taps(self) -> int:
        raise NotImplementedError

    @property
    def span(self) -> int:
        return (self.n_taps - 1) * self.dilation + 1

    def n_steps(self, steps: int) -> int:
        return (steps + sum(self.padding) - self.span) // self.stride + 1

    def taps(self, steps: int) -> np.ndarray:
        """[output steps, taps]: the input steps. Those outside 0 to `steps` are padding."""
        starts = np.arange(self.n_steps(steps)) * self.stride - self.padding[0]
        return starts[:, None] + np.arange(self.n_taps) * self.dilation

    def tapped(self, values: np.ndarray, padding: float) -> np.ndarray:
        """[rows, output steps, taps, channels]."""
        taps = self.taps(steps := values.shape[1])
        padded = np.pad(values, [(0, 0), (0, 1), (0, 0)], constant_values=padding)
        return padded[:, np.where((taps >= 0) & (taps < steps), taps, steps)]

    def shape(self, *inputs: TensorShape) -> TensorShape:
        steps, channels = inputs[0]
        require(all(0 <= each <= MAX_SPAN for each in self.padding), f"padding is 0 to {MAX_SPAN}")
        require(self.n_steps(steps) >= 1, f"a kernel of {self.span} steps exceeds the {steps} here")
        cells = self.n_steps(steps) * self.n_taps * channels
        require(cells <= 16 * MAX_TENSOR, f"its kernel would read {cells:,} values")
        return TensorShape(self.n_steps(steps), channels)


class Convolution(SlidingLayer):
    """Padded with zeros. With one tap it is a dense layer, applied at each step."""

    kind: Literal["convolution"] = "convolution"
    weights: Cube  # [outputs, inputs in a group, taps], as in PyTorch and ONNX
    bias: Vector
    groups: int = Field(default=1, ge=1)

    @classmethod
    def dense(cls, weights: np.ndarray, bias: np.ndarray, source: int | None = None) -> Self:
        """From weights of [outputs, inputs]."""
        return cls(weights=weights[:, :, None], bias=bias, source=source)

    @property
    def n_taps(self) -> int:
        return self.weights.shape[2]

    def products(self, output: TensorShape) -> int:
        return output.steps * self.weights.size

    def shape(self, *inputs: TensorShape) -> TensorShape:
        outputs, width, _ = self.weights.shape
        require(self.weights.size > 0, "a convolution needs weights")
        require_shape("bias", self.bias, outputs)
        require(outputs % self.groups == 0, "the groups must share the outputs equally")
        channels = inputs[0].channels
        require(width * self.groups == channels, f"the weights do not suit {channels} channels")
        return TensorShape(super().shape(*inputs).steps, outputs)

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        groups = zip(
            np.split(self.tapped(inputs[0], 0), self.groups, axis=3),
            np.split(self.weights, self.groups),
            strict=True,
        )
        sums = [np.tensordot(values, weights, ((2, 3), (2, 1))) for values, weights in groups]
        return np.concatenate(sums, axis=2) + self.bias


class Pooling(SlidingLayer):
    """Of each channel by itself. With a `size` of all the steps it is global pooling."""

    kind: Literal["pooling"] = "pooling"
    function: Literal["max", "average"]
    size: int = Field(ge=1, le=MAX_SPAN)
    ceil_mode: bool = False
    count_include_pad: bool = False

    @property
    def n_taps(self) -> int:
        return self.size

    def n_steps(self, steps: int) -> int:
        if not self.ceil_mode:
            return super().n_steps(steps)
        # As in PyTorch, no window starts in the padding at the end.
        starts = -(-(steps + self.padding[0]) // self.stride)
        return min(super().n_steps(steps + self.stride - 1), starts)

    def counts(self, steps: int) -> np.ndarray:
        """What each average is divided by."""
        before, after = self.padding if self.count_include_pad else (0, 0)
        taps = self.taps(steps)
        return ((taps >= -before) & (taps < steps + after)).sum(axis=1)

    def shape(self, *inputs: TensorShape) -> TensorShape:
        shape, steps = super().shape(*inputs), inputs[0].steps
        taps = self.taps(steps)
        require(((taps >= 0) & (taps < steps)).any(axis=1).all(), "a window holds only padding")
        return shape

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        (values,) = inputs
        if self.function == "max":
            return self.tapped(values, -np.inf).max(axis=2)
        return self.tapped(values, 0).sum(axis=2) / self.counts(values.shape[1])[:, None]


class ChannelAffine(NetworkLayer):
    """Each channel times its scale, plus its shift: batch normalisation, once trained."""

    kind: Literal["affine"] = "affine"
    scale: Vector
    shift: Vector

    def shape(self, *inputs: TensorShape) -> TensorShape:
        require_shape("scale", self.scale, inputs[0].channels)
        require_shape("shift", self.shift, inputs[0].channels)
        return inputs[0]

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] * self.scale + self.shift


class StepAffine(NetworkLayer):
    """A scale and a shift for each channel at each step, as from a scaler fitted on flat rows."""

    kind: Literal["step_affine"] = "step_affine"
    scale: Matrix
    shift: Matrix

    def shape(self, *inputs: TensorShape) -> TensorShape:
        require_shape("scale", self.scale, *inputs[0])
        require_shape("shift", self.shift, *inputs[0])
        return inputs[0]

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] * self.scale + self.shift


class StepGather(NetworkLayer):
    """Steps in any order, with repeats: for reflected padding, or to broadcast a mean.

    With `sizes`, each is the sum of so many steps from that one on, as in adaptive pooling.
    """

    kind: Literal["gather"] = "gather"
    steps: tuple[int, ...] = Field(min_length=1, max_length=MAX_SPAN)
    sizes: tuple[int, ...] = ()

    @property
    def counts(self) -> np.ndarray:
        return np.array(self.sizes or [1] * len(self.steps))

    def shape(self, *inputs: TensorShape) -> TensorShape:
        steps, channels = inputs[0]
        require(len(self.counts) == len(self.steps), "it needs a size for each step")
        require(min(self.steps) >= 0 and self.counts.min() >= 1, "a step or a size is too low")
        require((self.counts + self.steps).max() <= steps, f"there are only {steps} steps")
        return TensorShape(len(self.steps), channels)

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        runs = map(slice, self.steps, self.counts + self.steps)
        return np.stack([inputs[0][:, run].sum(axis=1) for run in runs], axis=1)


class Rectifier(NetworkLayer):
    """ReLU, or leaky ReLU with `slope` below zero."""

    kind: Literal["relu"] = "relu"
    slope: float = Field(default=0.0, ge=0, le=1)

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return np.where(inputs[0] < 0, self.slope * inputs[0] if self.slope else 0, inputs[0])


class Clipping(NetworkLayer):
    kind: Literal["clip"] = "clip"
    low: float | None = None
    high: float | None = None

    @property
    def limits(self) -> tuple[float, float]:
        return -np.inf if self.low is None else self.low, np.inf if self.high is None else self.high

    def shape(self, *inputs: TensorShape) -> TensorShape:
        require(self.limits[0] < self.limits[1], "low must be less than high")
        return inputs[0]

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0].clip(*self.limits)


class Squashing(NetworkLayer):
    kind: Literal["squashing"] = "squashing"
    function: Literal["tanh", "sigmoid"]

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return np.tanh(inputs[0]) if self.function == "tanh" else sigmoid(inputs[0])


class Addition(NetworkLayer):
    """Adds tensor `other`, as a residual connection does."""

    kind: Literal["add"] = "add"
    other: int = Field(ge=0)

    def reads(self, latest: int) -> tuple[int, ...]:
        return (*super().reads(latest), self.other)

    def shape(self, *inputs: TensorShape) -> TensorShape:
        require(inputs[0] == inputs[1], "the tensors to add differ in shape")
        return inputs[0]

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0] + inputs[1]


class Flatten(NetworkLayer):
    """To one step. With `channels_first`, all of channel 0 comes first, as in PyTorch."""

    kind: Literal["flatten"] = "flatten"
    channels_first: bool

    def shape(self, *inputs: TensorShape) -> TensorShape:
        return TensorShape(1, inputs[0].size)

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        values = inputs[0].swapaxes(1, 2) if self.channels_first else inputs[0]
        return values.reshape(len(values), 1, values.shape[1] * values.shape[2])


class Network(Form):
    """A row holds `steps` samples of each channel: channel by channel if `channels_first`."""

    kind: Literal["network"] = "network"
    steps: int = Field(ge=1)
    channels: int = Field(ge=1)
    channels_first: bool = False
    layers: tuple[NetworkLayer, ...] = Field(min_length=1, max_length=MAX_LAYERS)

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        self.shapes()
        return self

    def shapes(self) -> list[TensorShape]:
        """Of every tensor."""
        shapes = [TensorShape(self.steps, self.channels)]
        require(shapes[0].size <= MAX_TENSOR, f"the input holds {shapes[0].size:,} values")
        for number, layer in enumerate(self.layers):
            try:
                require(max(layer.reads(number)) <= number, "it reads a later tensor")
                shapes.append(layer.shape(*(shapes[each] for each in layer.reads(number))))
                require(shapes[-1].size <= MAX_TENSOR, f"it writes {shapes[-1].size:,} values")
            except ValueError as error:
                raise ValueError(f"layer {number} ({layer.kind}): {error}") from error
        return shapes

    @property
    def n_inputs(self) -> int:
        return self.steps * self.channels

    @property
    def n_scores(self) -> int:
        return self.shapes()[-1].size

    def convolutions(self) -> list[tuple[Convolution, TensorShape]]:
        """With the shape that each writes. Dense layers are among them."""
        layers = zip(self.layers, self.shapes()[1:], strict=True)
        return [(layer, shape) for layer, shape in layers if isinstance(layer, Convolution)]

    @property
    def n_products(self) -> int:
        """Of the convolutions, as they were written."""
        return sum(layer.products(shape) for layer, shape in self.convolutions())

    def as_tensor(self, rows: np.ndarray) -> np.ndarray:
        if self.channels_first:
            return rows.reshape(-1, self.channels, self.steps).swapaxes(1, 2)
        return rows.reshape(-1, self.steps, self.channels)

    def tensors(self, rows: np.ndarray) -> list[np.ndarray]:
        tensors = [self.as_tensor(rows)]
        for number, layer in enumerate(self.layers):
            tensors.append(layer.apply(*(tensors[each] for each in layer.reads(number))))
        return tensors

    def scores(self, rows: np.ndarray) -> np.ndarray:
        shapes = self.shapes()
        cells = 8 * sum(shape.size for shape in shapes)
        last = in_blocks(lambda block: self.tensors(block)[-1], rows, cells)
        return last.reshape(len(rows), shapes[-1].size)
