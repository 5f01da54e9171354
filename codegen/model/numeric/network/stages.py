"""A network as stages of one kind: a convolution, with its activation and pooling fused in.

The other layers are folded into a neighbour, or become a convolution of each channel by itself.
Tensor 0 is the input less its centre, and stage n writes tensor n + 1.
"""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.forms.network import (
    Addition,
    ChannelAffine,
    Clipping,
    Convolution,
    Flatten,
    Network,
    NetworkLayer,
    Pooling,
    Rectifier,
    Squashing,
    StepAffine,
    StepGather,
    TensorShape,
)
from octavo.models.forms.recurrent_layer import StepSelection

# A dense layer over many steps takes about this many values at a time, so that few are stored.
PART_VALUES = 24
MAX_IDENTITY = 255
# To fold a shift into a padded convolution. Past this, a stage of its own takes less flash.
MAX_REPEATED_WEIGHTS = 1024
Nonlinearity = Rectifier | Clipping | Squashing


@dataclass(frozen=True, eq=False)
class NetworkStage:
    """At each step it weighs a patch: `taps` steps of each source, from that step's start."""

    sources: tuple[int, ...]
    starts: np.ndarray  # steps outside a source are zeros
    weights: np.ndarray  # [kernels, outputs, sources, taps, channels in a group]
    bias: np.ndarray  # [kernels, outputs]
    kernels: np.ndarray  # the one that each step uses
    dilation: int = 1
    groups: int = 1
    activation: Nonlinearity | None = None
    # Each run of `pool` steps gives one. The activation precedes an average, and follows the rest.
    pool: int = 1
    pooling: Literal["max", "average", "sum"] = "max"

    @classmethod
    def of(cls, source: int, starts: np.ndarray, weights: np.ndarray, bias: np.ndarray) -> Self:
        """From weights of [outputs, taps, channels in a group]."""
        return cls((source,), starts, weights[None, :, None], bias[None], 0 * starts)

    @classmethod
    def copy(cls, source: int, starts: np.ndarray, channels: int) -> Self:
        ones = np.ones((channels, 1, 1))
        return replace(cls.of(source, starts, ones, np.zeros(channels)), groups=channels)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(len(self.starts) // self.pool, self.weights.shape[1])

    @property
    def taps(self) -> int:
        return self.weights.shape[3]

    @property
    def width(self) -> int:
        return self.weights.shape[4]

    @property
    def patch(self) -> int:
        return self.weights[0, 0].size

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def products(self) -> int:
        return len(self.starts) * self.weights[0].size

    @property
    def averages(self) -> bool:
        return self.pooling == "average"

    @property
    def is_contiguous(self) -> bool:
        """Whether a patch is a run of its source's values, as they are stored."""
        is_run = self.taps == 1 or self.dilation == self.groups == 1
        return is_run and len(self.sources) == 1

    @property
    def is_dense(self) -> bool:
        plain = self.groups == len(self.starts) == len(self.sources) == 1
        return plain and self.activation is None

    def positions(self, steps: int) -> np.ndarray:
        """[steps, taps]: what it reads of a source of so many steps. Padding is at `steps`."""
        positions = self.starts[:, None] + self.dilation * np.arange(self.taps)
        return np.where((positions >= 0) & (positions < steps), positions, steps)

    def by_weight(self, values: list[np.ndarray]) -> np.ndarray:
        """A value for each channel of each source, shaped to go with the weights that read it."""
        grouped = np.reshape(values, (len(values), self.groups, 1, self.width)).swapaxes(0, 1)
        return grouped.repeat(self.shape.channels // self.groups, axis=0)

    def sums(self, inputs: list[np.ndarray]) -> np.ndarray:
        """From tensors of [rows, steps, channels], before the activation and the pooling."""
        rows, steps, _ = inputs[0].shape
        padded = np.pad(inputs, [(0, 0), (0, 0), (0, 1), (0, 0)])
        padded = padded.reshape(len(inputs), rows, steps + 1, self.groups, self.width)
        weights = self.weights.reshape(len(self.bias), self.groups, -1, *self.weights.shape[2:])
        sums = np.empty((rows, len(self.starts), self.shape.channels))
        for kernel, own in enumerate(weights):
            patches = padded[:, :, self.positions(steps)[self.kernels == kernel]]
            products = np.einsum("srtkgc,goskc->rtgo", patches, own, optimize=True)
            sums[:, self.kernels == kernel] = products.reshape(rows, -1, self.shape.channels)
        return sums + self.bias[self.kernels]

    def finish(self, sums: np.ndarray) -> np.ndarray:
        activate = self.activation.apply if self.activation else np.asarray
        runs = sums.reshape(len(sums), -1, self.pool, sums.shape[2])
        if self.averages:
            return activate(runs).mean(axis=2)
        return activate(runs.sum(axis=2) if self.pooling == "sum" else runs.max(axis=2))

    def after_affine(self, scale: np.ndarray, shift: np.ndarray, steps: int) -> Self:
        """The stage that gives the same from values not yet scaled and shifted.

        Padding is not shifted, so each way of overlapping it needs a kernel of its own.
        """
        is_shifted = (self.positions(steps) < steps) & shift.any()
        overlaps, kernels = np.unique(is_shifted, axis=0, return_inverse=True)
        by_tap = (self.weights[0] * self.by_weight([shift])).sum(axis=(1, 3))
        weights = (self.weights * self.by_weight([scale])).repeat(len(overlaps), axis=0)
        return replace(
            self, weights=weights, bias=self.bias + overlaps @ by_tap.T, kernels=kernels.ravel()
        )

    def in_parts(self) -> Self:
        """A stage of one step over a long window, as a sum of shorter ones."""
        taps = max(1, PART_VALUES // (self.groups * self.width))
        if len(self.starts) > 1 or self.taps <= taps:
            return self
        parts = np.arange(-(-self.taps // taps))
        padding = [(0, 0), (0, 0), (0, len(parts) * taps - self.taps), (0, 0)]
        return replace(
            self,
            starts=self.starts[0] + parts * taps * self.dilation,
            weights=np.array(np.split(np.pad(self.weights[0], padding), len(parts), axis=2)),
            bias=self.bias * (parts == 0)[:, None],
            kernels=parts,
            pool=len(parts),
            pooling="sum",
        )


@dataclass(frozen=True)
class _View:
    """A layer's output, as a stored tensor and what is yet to be done to it."""

    tensor: int
    is_shared: bool = False  # whether something else reads the tensor
    order: np.ndarray | None = None  # once flattened: where each value lies in the tensor
    affine: tuple[np.ndarray, np.ndarray] | None = None  # a scale and a shift, after flattening


class Stages:
    """The last stage is a dense layer that gives the scores."""

    def __init__(self, network: Network, middle: np.ndarray) -> None:
        """`middle` is each input channel's usual value."""
        self.input = TensorShape(network.steps, network.channels)
        self.centre, self._middle = np.zeros(network.channels), middle
        self.stages: list[NetworkStage] = []
        layers = _needed_layers(network)
        readers = Counter(each for number in layers for each in layers[number].reads(number))
        views = {0: _View(0, readers[0] > 1)}
        for number, layer in layers.items():
            view = self._add(layer, *(views[each] for each in layer.reads(number)))
            views[number + 1] = replace(view, is_shared=view.is_shared or readers[number + 1] > 1)
        last = views[len(network.layers)]
        if last.tensor == 0 or last.affine or not self.stages[-1].is_dense:
            self._stored(self._flattened(last, channels_first=False), force=True)

    def _shape(self, view: _View) -> TensorShape:
        return self.stages[view.tensor - 1].shape if view.tensor else self.input

    def _append(self, stage: NetworkStage) -> _View:
        self.stages.append(stage)
        return _View(len(self.stages))

    def _producer(self, view: _View) -> NetworkStage | None:
        """The stage that writes it, if that may still be changed."""
        is_free = view.tensor and not view.is_shared and not view.affine
        return self.stages[view.tensor - 1] if is_free else None

    def _change(self, view: _View, stage: NetworkStage) -> _View:
        self.stages[view.tensor - 1] = stage
        return view

    def _add(self, layer: NetworkLayer, view: _View, *others: _View) -> _View:
        match layer:
            case Convolution():
                return self._convolution(layer, view)
            case ChannelAffine():
                return self._affine(view, layer.scale, layer.shift)
            case Rectifier() | Clipping() | Squashing():
                return self._activation(layer, view)
            case Pooling() if view.tensor and view.affine and _commutes(layer, view.affine[0]):
                pooled = self._add(layer, replace(view, affine=None))
                return replace(pooled, affine=view.affine)
            case Pooling():
                return self._pooling(layer, self._stored(view))
            case StepAffine():
                return self._step_affine(layer, self._stored(view))
            case StepSelection():
                return self._gather(StepGather(steps=(layer.step,)), self._stored(view))
            case StepGather():
                return self._gather(layer, self._stored(view))
            case Flatten():
                return self._flattened(view, layer.channels_first)
            case Addition():
                return self._addition(view, *others)
        raise OctavoError(f"a network's layer of kind {layer.kind!r} cannot be compiled")

    def _copy(self, view: _View) -> NetworkStage:
        steps, channels = self._shape(view)
        return NetworkStage.copy(view.tensor, np.arange(steps), channels)

    def _stored(self, view: _View, force: bool = False) -> _View:
        """The same values, with nothing left to do."""
        if view.order is not None or force:
            size = self._shape(view).size
            if size > MAX_IDENTITY:
                raise OctavoError(
                    f"a dense layer must follow the flattening of over {MAX_IDENTITY} values"
                )
            return self._convolution(Convolution.dense(np.eye(size), np.zeros(size)), view)
        return self._linear(self._copy(view), view) if view.affine else view

    def _flattened(self, view: _View, channels_first: bool) -> _View:
        steps, channels = self._shape(view)
        if view.order is not None or steps == 1:
            return view
        places = np.arange(steps * channels).reshape(steps, channels)
        order = (places.T if channels_first else places).ravel()
        affine = view.affine and (
            view.affine[0][order % channels],
            view.affine[1][order % channels],
        )
        return replace(view, order=order, affine=affine)

    def _affine(self, view: _View, scale: np.ndarray, shift: np.ndarray) -> _View:
        stage = self._producer(view)
        commutes = stage and (stage.pool == 1 or stage.averages or (scale >= 0).all())
        if stage and commutes and not stage.activation and view.order is None:
            weights = stage.weights * scale[:, None, None, None]
            return self._change(
                view, replace(stage, weights=weights, bias=stage.bias * scale + shift)
            )
        before, moved = view.affine or (1, 0)
        return replace(view, affine=(scale * before, scale * moved + shift))

    def _step_affine(self, layer: StepAffine, view: _View) -> _View:
        stage, bias = self._copy(view), layer.shift
        if view.tensor == 0 and not view.is_shared:
            self.centre = self._middle
            bias = bias + layer.scale * self.centre
        weights = layer.scale[:, :, None, None, None]
        return self._append(replace(stage, weights=weights, bias=bias, kernels=stage.starts))

    def _gather(self, layer: StepGather, view: _View) -> _View:
        channels = self._shape(view).channels
        sizes, kernels = np.unique(layer.counts, return_inverse=True)
        taps = np.arange(sizes.max()) < sizes[:, None]
        weights = taps[:, None, None, :, None] * np.ones((channels, 1, 1, 1))
        stage = NetworkStage.copy(view.tensor, np.array(layer.steps), channels)
        bias = np.zeros((len(sizes), channels))
        return self._append(replace(stage, weights=weights, bias=bias, kernels=kernels))

    def _addition(self, *terms: _View) -> _View:
        """Each term's scale and shift become its weights and a share of the bias."""
        views = [each if each.order is None else self._stored(each) for each in terms]
        stage = self._copy(views[0])
        ones = np.ones(stage.shape.channels)
        scales, shifts = zip(*(each.affine or (ones, 0 * ones) for each in views), strict=True)
        return self._append(
            replace(
                stage,
                sources=tuple(each.tensor for each in views),
                weights=np.transpose(scales)[None, :, :, None, None],
                bias=np.sum(shifts, axis=0)[None],
            )
        )

    def _activation(self, layer: Nonlinearity, view: _View) -> _View:
        view = self._stored(view) if view.affine else view
        stage = self._producer(view)
        if stage and not stage.activation and not stage.averages:
            return self._change(view, replace(stage, activation=layer))
        return replace(self._append(replace(self._copy(view), activation=layer)), order=view.order)

    def _convolution(self, layer: Convolution, view: _View) -> _View:
        steps, channels = self._shape(view)
        if view.order is None:
            weights = layer.weights.swapaxes(1, 2)
            stage = NetworkStage.of(view.tensor, layer.taps(steps)[:, 0], weights, layer.bias)
            return self._linear(replace(stage, dilation=layer.dilation, groups=layer.groups), view)
        if layer.n_taps > 1 or layer.groups > 1 or any(layer.padding):
            return self._convolution(layer, self._stored(view))
        matrix, bias = layer.weights[:, :, 0], layer.bias
        if view.affine:
            matrix, bias = matrix * view.affine[0], bias + matrix @ view.affine[1]
        weights = matrix[:, np.argsort(view.order)].reshape(-1, steps, channels)
        stage = NetworkStage.of(view.tensor, np.zeros(1, int), weights, bias)
        return self._linear(stage, replace(view, order=None, affine=None))

    def _linear(self, stage: NetworkStage, view: _View) -> _View:
        """Appends a stage, with the view's scale and shift folded in where padding allows."""
        steps, channels = self._shape(view)
        scale, shift = view.affine or (np.ones(channels), np.zeros(channels))
        is_padded = (stage.positions(steps) == steps).any()
        if view.tensor == 0 and not view.is_shared and (scale.all() or not is_padded):
            self.centre = -shift / scale if is_padded else self._middle
            shift = 0 * shift if is_padded else shift + scale * self.centre
        if is_padded and shift.any():
            edges = (stage.positions(steps) == steps).any(axis=1).sum()
            if edges * stage.weights.size > MAX_REPEATED_WEIGHTS:
                return self._append(replace(stage, sources=(self._stored(view).tensor,)))
        return self._append(stage.after_affine(scale, shift, steps))

    def _pooling(self, layer: Pooling, view: _View) -> _View:
        steps, channels = self._shape(view)
        taps = layer.taps(steps)
        if taps.size <= steps and np.array_equal(taps.ravel(), np.arange(taps.size)):
            stage = self._producer(view)
            if stage is None or stage.pool > 1:
                view = self._linear(self._copy(view), view)
                stage = self.stages[-1]
            starts, kernels = stage.starts[: taps.size], stage.kernels[: taps.size]
            stage = replace(stage, starts=starts, kernels=kernels, pool=layer.size)
            return self._change(
                view, replace(stage, pooling=layer.function if layer.size > 1 else "max")
            )
        if layer.function == "max":
            # A tap in the padding repeats one that is not.
            is_inside = (taps >= 0) & (taps < steps)
            inside = np.take_along_axis(taps, is_inside.argmax(axis=1)[:, None], axis=1)
            stage = NetworkStage.copy(
                view.tensor, np.where(is_inside, taps, inside).ravel(), channels
            )
            return self._append(replace(stage, pool=layer.size))
        counts, kernels = np.unique(layer.counts(steps), return_inverse=True)
        weights = np.multiply.outer(1 / counts, np.ones((channels, 1, layer.size, 1)))
        bias = np.zeros((len(counts), channels))
        return self._append(
            NetworkStage(
                (view.tensor,), taps[:, 0], weights, bias, kernels, layer.dilation, channels
            )
        )


def _commutes(layer: Pooling, scale: np.ndarray) -> bool:
    """Whether a scale and a shift may as well follow the pooling."""
    if layer.function == "max":
        return bool((scale >= 0).all())
    return not (layer.count_include_pad and any(layer.padding))


def _needed_layers(network: Network) -> dict[int, NetworkLayer]:
    """Those that the scores depend on, by number."""
    tensors = {len(network.layers)}
    for number, layer in reversed(list(enumerate(network.layers))):
        if number + 1 in tensors:
            tensors.update(layer.reads(number))
    return {number: layer for number, layer in enumerate(network.layers) if number + 1 in tensors}
