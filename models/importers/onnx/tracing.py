"""Follows one row through a graph, and collects the layers that it meets.

A value in the graph is either a constant or *traced*: an array of the value's own shape that holds
positions in one of the network's tensors. An operator that only moves values, such as Transpose or
Pad, is applied to that array and costs nothing. One that computes asks for its input as
[steps, channels], which is nearly always a tensor that exists already.
"""

import contextlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from octavo.common.arrays import require
from octavo.models.forms.network import (
    MAX_TENSOR,
    Addition,
    ChannelAffine,
    Convolution,
    Flatten,
    NetworkLayer,
    SlidingLayer,
    StepAffine,
    StepGather,
    TensorShape,
)
from octavo.models.forms.recurrent_layer import RecurrentLayer, StepSelection
from octavo.models.importers.onnx.file import MAX_VALUES

MAX_TRACED_VALUES = 1 << 25  # in all the graph's values together
MAX_PRODUCTS = 1 << 25
MAX_TRACED_LAYERS = 4096  # before any are folded or dropped
MIN_STEP_PRODUCTS = 1 << 10  # a recurrent step takes about as long to check as this many
# In place of a position: a zero that padding put there, and a value of another row in the batch.
ZERO, OTHER_ROW = -1, -2


@dataclass(frozen=True)
class Traced:
    tensor: int
    index: np.ndarray  # step * channels + channel
    # What has been applied since: "softmax", "log_softmax" or "argmax". It must end the graph.
    ending: str | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    @property
    def own(self) -> np.ndarray:
        return self.index != OTHER_ROW


@dataclass(frozen=True)
class Joined(Traced):
    """Parts of several tensors, with `tensor * MAX_TENSOR` added to their positions.

    They are put into one tensor only when an operator needs that. A dense layer does not, and nor
    does picking one part out again, as PyTorch does for the last of several LSTM layers.
    """

    @staticmethod
    def of(index: np.ndarray) -> Traced:
        tensors = index[index >= 0] // MAX_TENSOR
        require(len(tensors), "its result is empty, or only padding")
        joined = Joined(0, index)
        return joined.part(int(tensors[0])) if tensors.min() == tensors.max() else joined

    def part(self, tensor: int) -> Traced:
        """With zeros in the places of the other tensors' values."""
        index = self.index
        is_here = index // MAX_TENSOR == tensor
        return Traced(tensor, np.where(is_here, index % MAX_TENSOR, np.minimum(index, ZERO)))


Value = Traced | np.ndarray


class InputLayout(NamedTuple):
    steps: int
    channels: int
    channels_first: bool


class Runs(NamedTuple):
    """Sums of consecutive steps of a tensor."""

    tensor: int
    starts: np.ndarray
    sizes: np.ndarray


class LayoutFound(Exception):
    """The first layer over steps shows how the input is laid out, and tracing starts again."""

    def __init__(self, layout: InputLayout) -> None:
        self.layout = layout


class RowsMixed(ValueError):
    def __init__(self, problem: str = "it mixes the rows of a batch") -> None:
        super().__init__(problem)


class NotSteps(ValueError):
    def __init__(self) -> None:
        super().__init__("it works along other steps than the layers before it")


def own_rows(index: np.ndarray) -> np.ndarray:
    """Which entries along the first axis belong to the traced row. None may do so in part."""
    own = (index != OTHER_ROW).reshape(len(index), -1)
    is_own = (index >= 0).reshape(len(index), -1).any(axis=1) | own.all(axis=1)
    if not own[is_own].all():
        raise RowsMixed
    return is_own


def first_row(index: np.ndarray) -> np.ndarray:
    """From [batch, ...]."""
    is_own = own_rows(index)
    if not is_own[0]:
        raise RowsMixed
    if is_own[1:].any():
        raise RowsMixed("it takes several parts of one row as a batch")
    return index[0]


class Builder:
    """The layers so far. Tensor 0 is the input, and layer n writes tensor n + 1."""

    def __init__(self, row_shape: tuple[int, ...], layout: InputLayout | None) -> None:
        self._row_shape, self._layout_is_known = row_shape, layout is not None
        self.layout = layout or InputLayout(1, math.prod(row_shape), False)
        self.layers: list[NetworkLayer] = []
        self.shapes = [TensorShape(self.layout.steps, self.layout.channels)]
        self.products = 0
        self._values = 0
        self._finals: dict[int, int] = {}
        self._origins: dict[int, Runs] = {}  # of the tensors that only pick or add up steps

    def input_index(self) -> np.ndarray:
        positions = self.positions(0)
        return (positions.T if self.layout.channels_first else positions).reshape(self._row_shape)

    def reserve(self, shape: Iterable[int]) -> None:
        """Call this before making an array whose size the file decides."""
        size = math.prod(max(int(length), 1) for length in shape)
        require(size <= MAX_VALUES, f"it makes a tensor of more than {MAX_VALUES:,} values")
        self._values += size
        require(
            self._values <= MAX_TRACED_VALUES,
            f"the graph's tensors hold more than {MAX_TRACED_VALUES:,} values in all",
        )

    def add(self, layer: NetworkLayer, source: int) -> int:
        """Returns the tensor that it writes."""
        require(len(self.layers) < MAX_TRACED_LAYERS, f"it makes over {MAX_TRACED_LAYERS:,} layers")
        layer = layer.replace(source=source)
        shape = layer.shape(*(self.shapes[each] for each in layer.reads(source)))
        require(shape.size <= MAX_TENSOR, f"it writes more than {MAX_TENSOR:,} values")
        self.products += _products(layer, self.shapes[source], shape)
        require(self.products <= MAX_PRODUCTS, f"a row takes over {MAX_PRODUCTS:,} operations")
        self.layers.append(layer)
        self.shapes.append(shape)
        return len(self.layers)

    def positions(self, tensor: int) -> np.ndarray:
        """[steps, channels]."""
        return np.arange(self.shapes[tensor].size).reshape(self.shapes[tensor])

    def batch_index(self, tensor: int, batch: int) -> np.ndarray:
        """[batch, steps, channels], in which the traced row is the first."""
        self.reserve((batch, *self.shapes[tensor]))
        index = np.full((batch, *self.shapes[tensor]), OTHER_ROW)
        index[0] = self.positions(tensor)
        return index

    def arrange(self, tensor: int, wanted: np.ndarray) -> int:
        """A tensor whose [steps, channels] hold these positions of another."""
        tensor, padding = self.arrange_unpadded(tensor, wanted)
        return self._copy(tensor, np.ones(1), padding=padding) if any(padding) else tensor

    def arrange_unpadded(self, tensor: int, wanted: np.ndarray) -> tuple[int, tuple[int, int]]:
        """The same without the steps of zeros before and after, and how many those are."""
        filled = np.flatnonzero((wanted != ZERO).any(axis=1))
        require(len(filled), "its input is empty, or only padding")
        padding = int(filled[0]), len(wanted) - 1 - int(filled[-1])
        wanted = wanted[filled[0] : filled[-1] + 1]
        if len(wanted) == 1:
            tensor, columns = self._flattened(tensor, wanted[0])
            return self._select_channels(tensor, columns), padding
        if not self._layout_is_known and self.shapes[tensor] == self.shapes[0]:
            raise LayoutFound(self._layout_for(wanted))
        tensor, wanted = self._unflattened(tensor, wanted)
        width = self.shapes[tensor].channels
        steps, columns = wanted.max(axis=1) // width, wanted[0]
        columns = np.where(columns == ZERO, ZERO, columns % width)
        if (wanted != np.where(columns == ZERO, ZERO, steps[:, None] * width + columns)).any():
            raise NotSteps
        return self._select_channels(self._select_steps(tensor, steps), columns), padding

    def narrowed(self, value: Traced) -> Traced:
        """The same value, in a tensor without the steps that it leaves out."""
        width, kept = self.shapes[value.tensor].channels, value.index >= 0
        layer = self.layers[value.tensor - 1] if value.tensor else None
        if isinstance(layer, RecurrentLayer) and layer.sequences:
            ends = layer.final_steps(self.shapes[value.tensor].steps)
            if (value.index[kept] // width == ends[value.index[kept] % width]).all():
                index = np.where(kept, value.index % width, value.index)
                return Traced(self._final_values(value.tensor), index, value.ending)
        steps, ranks = np.unique(value.index[kept] // width, return_inverse=True)
        if not len(steps) or len(set(np.diff(steps))) > 1:
            return value
        index = value.index.copy()
        index[kept] = ranks * width + index[kept] % width
        tensor = self._select_steps(value.tensor, steps)
        self._origins[tensor] = self._runs(value.tensor, steps)
        return Traced(tensor, index, value.ending)

    def run_sums(self, first: Traced, second: Traced) -> Traced | None:
        """Their sum as one layer, if the second holds the steps that come after the first's.

        PyTorch writes uneven adaptive pooling as a long chain of such additions.
        """
        width, own = self.shapes[first.tensor].channels, first.own
        left, right = first.index[own], second.index[own]
        if left.min() < 0 or width != self.shapes[second.tensor].channels:
            return None
        runs = self._runs(first.tensor, left // width)
        later = self._runs(second.tensor, right // width)
        follows = (later.starts == runs.starts + runs.sizes) & (left % width == right % width)
        if runs.tensor != later.tensor or not follows[right != ZERO].all():
            return None
        sizes = runs.sizes + later.sizes * (right != ZERO)
        keys, steps = np.unique(runs.starts * (MAX_TENSOR + 1) + sizes, return_inverse=True)
        starts, sizes = np.divmod(keys, MAX_TENSOR + 1)
        tensor = self.add(StepGather(steps=starts.tolist(), sizes=sizes.tolist()), runs.tensor)
        self._origins[tensor] = Runs(runs.tensor, starts, sizes)
        index = first.index.copy()
        index[own] = steps * width + left % width
        return Traced(tensor, index)

    def flat(self, value: Traced) -> Traced:
        """The same value, in a tensor of one step that holds it in order."""
        tensor = self.arrange(value.tensor, value.index[value.own][None])
        index = np.full(value.shape, OTHER_ROW)
        index[value.own] = self.positions(tensor)[0]
        return Traced(tensor, index)

    def parts(self, value: Joined) -> list[Traced]:
        """They add up to it."""
        tensors = np.unique(value.index[value.index >= 0] // MAX_TENSOR).tolist()
        self.reserve((len(tensors), *value.shape))
        return [value.part(tensor) for tensor in tensors]

    def merged(self, value: Joined) -> Traced:
        """The same value, in one tensor that has the parts' channels side by side."""
        parts = [self.narrowed(part) for part in self.parts(value)]
        if len({self.shapes[part.tensor].steps for part in parts}) > 1:
            parts = [Traced(*self._flattened(part.tensor, part.index)) for part in parts]
        total = sum(self.shapes[part.tensor].channels for part in parts)
        index, tensor, start = value.index.copy(), None, 0
        for part in parts:
            width, filled = self.shapes[part.tensor].channels, part.index >= 0
            index[filled] = part.index[filled] // width * total + start + part.index[filled] % width
            placed = self._select_channels(part.tensor, np.arange(total) - start)
            tensor = placed if tensor is None else self.add(Addition(other=placed), tensor)
            start += width
        assert tensor is not None
        return Traced(tensor, index)

    def dense(self, value: Traced, weights: np.ndarray) -> Traced:
        """Along the value's last axis, with weights of [outputs, inputs]."""
        outputs, inputs = weights.shape
        require(value.shape[-1] == inputs, f"its weights do not suit {value.shape[-1]} inputs")
        self.reserve((*value.shape[:-1], outputs))
        rows = value.index.reshape(-1, inputs)
        is_own = own_rows(rows)
        wanted, tensor = rows[is_own], None
        if len(wanted) > 1:
            with contextlib.suppress(NotSteps):
                tensor = self.arrange(value.tensor, wanted)
        if tensor is None:
            # Whatever order the inputs are in, the weights can be put in that order.
            tensor, columns = self._flattened(value.tensor, wanted)
            self.reserve(shape := (len(wanted), self.shapes[tensor].size + 1, outputs))
            placed = np.zeros(shape)
            np.add.at(placed, (np.arange(len(wanted))[:, None], columns), weights.T)
            weights = placed[:, :ZERO].swapaxes(1, 2).reshape(len(wanted) * outputs, -1)
        tensor = self.add(Convolution.dense(weights, np.zeros(len(weights))), tensor)
        index = np.full((len(rows), outputs), OTHER_ROW)
        index[is_own] = self.positions(tensor).reshape(-1, outputs)
        return Traced(tensor, index.reshape(*value.shape[:-1], outputs))

    def likely_layouts(self) -> tuple[InputLayout, InputLayout]:
        """With the input's last axis as its steps, and as its channels."""
        size = self.shapes[0].size
        last = next((length for length in reversed(self._row_shape) if length > 1), 1)
        return InputLayout(last, size // last, last < size), InputLayout(size // last, last, False)

    def _runs(self, tensor: int, steps: np.ndarray) -> Runs:
        if origin := self._origins.get(tensor):
            return Runs(origin.tensor, origin.starts[steps], origin.sizes[steps])
        return Runs(tensor, steps, np.ones_like(steps))

    def _final_values(self, tensor: int) -> int:
        """Of a recurrent layer. Its two directions must find them in one tensor, to be joined."""
        if tensor not in self._finals:
            layer = self.layers[tensor - 1]
            self._finals[tensor] = self.add(layer.replace(sequences=False), layer.reads(0)[0])
        return self._finals[tensor]

    def _layout_for(self, wanted: np.ndarray) -> InputLayout:
        size, stride = self.shapes[0].size, np.median(np.abs(np.diff(wanted.max(axis=1))))
        if wanted.size == size:
            return InputLayout(len(wanted), wanted.shape[1], bool(stride < wanted.shape[1]))
        steps_last, channels_last = self.likely_layouts()
        return steps_last if stride < steps_last.steps else channels_last

    def _flattened(self, tensor: int, wanted: np.ndarray) -> tuple[int, np.ndarray]:
        """A tensor of one step, and where these positions are in it."""
        value = self.narrowed(Traced(tensor, wanted))
        tensor, wanted = value.tensor, value.index
        steps, width = self.shapes[tensor]
        if steps == 1:
            return tensor, wanted
        by_channel = np.where(wanted == ZERO, ZERO, wanted % width * steps + wanted // width)
        channels_first = np.array_equal(by_channel.ravel(), np.arange(steps * width))
        tensor = self.add(Flatten(channels_first=channels_first), tensor)
        return tensor, by_channel if channels_first else wanted

    def _unflattened(self, tensor: int, wanted: np.ndarray) -> tuple[int, np.ndarray]:
        """Undoes a flattening that only served to scale each value by itself."""
        source, scale, shift = tensor, np.ones(1), np.zeros(1)
        while source and isinstance(layer := self.layers[source - 1], ChannelAffine):
            scale, shift = scale * layer.scale, shift + scale * layer.shift
            source = layer.reads(0)[0]
        if source in (0, tensor) or not isinstance(layer := self.layers[source - 1], Flatten):
            return tensor, wanted
        positions = self.positions(source := layer.reads(0)[0])
        places = (positions.T if layer.channels_first else positions).ravel()
        order = np.argsort(places).reshape(positions.shape)
        tensor = self.add(StepAffine(scale=scale[order], shift=shift[order]), source)
        return tensor, np.where(wanted == ZERO, ZERO, places[wanted])

    def _select_channels(self, tensor: int, columns: np.ndarray) -> int:
        width = self.shapes[tensor].channels
        if np.array_equal(columns, np.arange(width)):
            return tensor
        self.reserve((len(columns), width))
        weights = columns[:, None] == np.arange(width)
        return self.add(Convolution.dense(weights, np.zeros(len(columns))), tensor)

    def _select_steps(self, tensor: int, steps: np.ndarray) -> int:
        total, first = self.shapes[tensor].steps, int(steps[0])
        if np.array_equal(steps, np.arange(total)):
            return tensor
        if len(steps) == 1:
            return self.add(StepSelection(step=first), tensor)
        stride = int(steps[1]) - first
        if stride < 1 or (np.diff(steps) != stride).any():
            return self.add(StepGather(steps=steps.tolist()), tensor)
        after = total - 1 - int(steps[-1])
        layer = self.layers[tensor - 1] if tensor else None
        if isinstance(layer, Convolution) and layer.source is not None:
            # A causal convolution is often written as padding at both ends, and then a cut.
            padding = np.subtract(layer.padding, (first * layer.stride, after * layer.stride))
            if padding.min() >= 0:
                shorter = layer.replace(padding=padding.tolist(), stride=layer.stride * stride)
                return self.add(shorter, layer.source)
        # A tap with no weight keeps the kernel that far from one end.
        if first:
            tensor = self._copy(tensor, np.array([0, 1]), dilation=first)
        if after >= stride:
            return self._copy(tensor, np.array([1, 0]), dilation=after, stride=stride)
        return self._copy(tensor, np.ones(1), stride=stride) if stride > 1 else tensor

    def _copy(self, tensor: int, taps: np.ndarray, **sliding: Any) -> int:
        width = self.shapes[tensor].channels
        weights = np.tile(taps, (width, 1, 1))
        layer = Convolution(weights=weights, bias=np.zeros(width), groups=width, **sliding)
        return self.add(layer, tensor)


def _products(layer: NetworkLayer, source: TensorShape, shape: TensorShape) -> int:
    if isinstance(layer, RecurrentLayer):
        weights = sum(each.weights.size + each.input_weights.size for each in layer.directions)
        return source.steps * max(weights, MIN_STEP_PRODUCTS)
    if isinstance(layer, StepGather):
        return shape.size * int(layer.counts.max())
    if isinstance(layer, Convolution):
        return layer.products(shape)
    return shape.size * (layer.n_taps if isinstance(layer, SlidingLayer) else 1)
