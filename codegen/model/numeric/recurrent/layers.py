"""A network's layers, up to its last recurrent one, as sweeps over the window."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from octavo.codegen.model.numeric.ops import stepwise
from octavo.codegen.model.numeric.ops.stepwise import (
    HIDDEN_SCALE,
    VALUE_LIMIT,
    ChannelScaling,
    StepSource,
)
from octavo.codegen.model.numeric.ops.sweep import RecurrentLayers, Sweep, Units, mean_shift
from octavo.codegen.model.numeric.plan import Buffer
from octavo.common.errors import OctavoError
from octavo.models.forms.network import (
    ChannelAffine,
    Clipping,
    Convolution,
    Network,
    NetworkLayer,
    Pooling,
    Rectifier,
    TensorShape,
)
from octavo.models.forms.recurrent_layer import RecurrentLayer, StepSelection

ALLOWED = (
    "only convolutions, dense layers, normalisation, ReLU, clipping, max pooling and unpadded "
    "average pooling can, in a plain chain"
)


@dataclass(frozen=True)
class NetworkParts:
    front: Network  # which ends with the last recurrent layer, or with one step or the mean of that
    rest: Network  # which takes that one's hidden values, as the integers that the C has

    @classmethod
    def of(cls, network: Network) -> "NetworkParts":
        layers = network.layers
        end = 1 + max(at for at, each in enumerate(layers) if isinstance(each, RecurrentLayer))
        scale, steps = HIDDEN_SCALE, network.shapes()[end].steps
        readers = [at for at, each in enumerate(layers) if end in each.reads(at)]
        if readers == [end] and _is_mean(layers[end], steps):
            scale, end = scale * 2 ** mean_shift(steps) / steps, end + 1
        elif readers == [end] and isinstance(layers[end], StepSelection):
            end += 1
        for number, layer in enumerate(layers):
            reads = layer.reads(number)
            if reads != (number,) if number < end else min(reads) < end:
                raise OctavoError(
                    f"layer {number} ({layer.kind}) belongs to a branch that starts before the "
                    "last LSTM or GRU, and only a plain chain can lead to one"
                )
        steps, channels = network.shapes()[end]
        unscale = ChannelAffine(scale=np.full(channels, scale), shift=np.zeros(channels))
        rest = [unscale, *(layer.renumbered(1 - end) for layer in layers[end:])]
        front = network.replace(layers=layers[:end])
        return cls(front, Network(steps=steps, channels=channels, layers=tuple(rest)))


def _is_mean(layer: NetworkLayer, steps: int) -> bool:
    if not isinstance(layer, Pooling) or layer.function != "average":
        return False
    return steps > 1 and np.array_equal(layer.taps(steps), [np.arange(steps)])


def lower_layers(layers: Sequence[NetworkLayer], inputs: stepwise.ReadStep) -> RecurrentLayers:
    """Layers that run the same way go in one sweep, so that nothing between them is stored."""
    sweeps: list[Sweep] = []
    tops: list[Units] = []  # of the latest recurrent layer, if it has not been stored yet
    source: StepSource = inputs
    only_steps: list[int | None] = [None]  # for each of those, the one step that is kept
    scaling = inputs.scaling
    for number, layer in enumerate(layers):
        name = f"layer{number}"
        if isinstance(layer, ChannelAffine):
            scaling = scaling.then(layer.scale, layer.shift)
            continue
        if isinstance(layer, StepSelection) and tops and number + 1 == len(layers):
            only_steps = [layer.step if only is None else only for only in only_steps]
            continue
        if isinstance(layer, Pooling) and number + 1 == len(layers):
            means = [replace(each, averages=True) for each in _sweeps(tops, None, only_steps)]
            return RecurrentLayers([*sweeps, *means])
        if tops and not _stacks(layer, tops, only_steps):
            width = len(scaling.scale)
            shape = TensorShape(source.shape.steps if only_steps[0] is None else 1, width)
            stored = Buffer(f"{name}_inputs", "int16_t", shape.size)
            sweeps += _sweeps(tops, stored, only_steps)
            source, tops = stepwise.StoredStep(f"read_{name}", stored, shape), []
            scaling = replace(scaling, scale=scaling.scale / stepwise.StoredStep.factor)
        if isinstance(layer, RecurrentLayer):
            tops = [
                Units(f"{name}{'ab'[at]}", each, tops[0] if tops else source, scaling)
                for at, each in enumerate(layer.directions)
            ]
            ends = [0 if each.reverse else source.shape.steps - 1 for each in layer.directions]
            only_steps = [None if layer.sequences else end for end in ends]
            scaling = ChannelScaling.of(HIDDEN_SCALE, sum(each.units for each in layer.directions))
        else:
            source, scaling = _derived(name, layer, source, scaling)
    return RecurrentLayers([*sweeps, *_sweeps(tops, None, only_steps)])


def _stacks(layer: NetworkLayer, tops: list[Units], only_steps: Sequence[int | None]) -> bool:
    if not isinstance(layer, RecurrentLayer) or only_steps != [None]:
        return False
    return [each.reverse for each in layer.directions] == [tops[0].direction.reverse]


def _sweeps(
    tops: list[Units], stored: Buffer | None, only_steps: Sequence[int | None]
) -> list[Sweep]:
    *starts, width = np.cumsum([0, *(each.direction.units for each in tops)]).tolist()
    return [
        Sweep(top, stored, width, start, only)
        for top, start, only in zip(tops, starts, only_steps, strict=True)
    ]


def _derived(
    name: str, layer: NetworkLayer, source: StepSource, scaling: ChannelScaling
) -> tuple[StepSource, ChannelScaling]:
    channels = source.shape.channels
    match layer:
        case Rectifier(slope=0) | Clipping() if scaling.scale.all():
            ends = layer.limits if isinstance(layer, Clipping) else (0, np.inf)
            limits = np.sort((np.array(ends) - scaling.shift[:, None]) / scaling.scale[:, None])
            if (limits[:, 0] < VALUE_LIMIT).all() and (limits[:, 1] >= -VALUE_LIMIT).all():
                limits = limits.clip(-VALUE_LIMIT, VALUE_LIMIT - 1).round()
                return stepwise.ClampStep(name, source, limits), scaling
        case Pooling(function="max"):
            return stepwise.MaxPoolStep(name, source, layer, scaling.scale < 0), scaling
        case Pooling() if (layer.taps(steps := source.shape.steps) // steps == 0).all():
            weights, bias = np.full((channels, 1, layer.size), 1 / layer.size), np.zeros(channels)
            sliding = {"stride": layer.stride, "dilation": layer.dilation, "groups": channels}
            return _derived(
                name, Convolution(weights=weights, bias=bias, **sliding), source, scaling
            )
        case Convolution():
            step = stepwise.ConvolveStep(name, source, layer, scaling)
            if not any(layer.padding) or (np.abs(step.padding) < VALUE_LIMIT).all():
                return step, ChannelScaling.of(1 / step.gains, len(step.gains))
            raise OctavoError("a convolution pads with zeros, far outside the range of its inputs")
    raise OctavoError(f"a layer of kind {_kind(layer)} cannot precede an LSTM or GRU; {ALLOWED}")


def _kind(layer: NetworkLayer) -> str:
    return repr(
        "leaky relu" if getattr(layer, "slope", 0) else getattr(layer, "function", layer.kind)
    )
