"""Drops the layers that nothing reads, and folds scales and shifts into convolutions."""

from collections import Counter

import numpy as np

from octavo.models.forms.network import ChannelAffine, Convolution, NetworkLayer

Layers = dict[int, NetworkLayer]  # by the tensor that each writes; each names its source


def simplified(layers: list[NetworkLayer], output: int) -> tuple[NetworkLayer, ...]:
    """The layers that lead to tensor `output`, numbered afresh."""
    live = _live(dict(enumerate(layers, 1)), output)
    # Backwards first: that is always exact, and leaves fewer to fold forwards.
    for fold in (_into_earlier, _into_later):
        readers = Counter(tensor for layer in live.values() for tensor in layer.reads(0))
        for tensor in list(live):
            source = live[tensor].reads(0)[0]
            if source and readers[source] == 1:
                live[tensor] = fold(live[source], live[tensor]) or live[tensor]
        live = _live(live, output)

    numbers = {tensor: number for number, tensor in enumerate([0, *live])}
    renumbered = (layer.reading(numbers.__getitem__) for layer in live.values())
    return tuple(
        layer.replace(source=None) if layer.source == latest else layer
        for latest, layer in enumerate(renumbered)
    )


def _live(layers: Layers, output: int) -> Layers:
    needed = {output}
    for tensor in reversed(layers):
        if tensor in needed:
            needed.update(layers[tensor].reads(0))
    return {tensor: layer for tensor, layer in layers.items() if tensor in needed}


def _into_earlier(first: NetworkLayer, second: NetworkLayer) -> NetworkLayer | None:
    if not isinstance(second, ChannelAffine):
        return None
    scale, shift = second.scale, second.shift
    if isinstance(first, ChannelAffine):
        return first.replace(scale=first.scale * scale, shift=first.shift * scale + shift)
    if isinstance(first, Convolution):
        weights = first.weights * scale[:, None, None]
        return first.replace(weights=weights, bias=first.bias * scale + shift)
    return None


def _into_later(first: NetworkLayer, second: NetworkLayer) -> NetworkLayer | None:
    """The input's own normalisation stays, as it shows where the inputs lie."""
    if not (isinstance(first, ChannelAffine) and isinstance(second, Convolution) and first.source):
        return None
    if any(second.padding) and first.shift.any():
        return None  # the padding is not shifted

    def for_each_output(values: np.ndarray) -> np.ndarray:
        grouped = values.reshape(second.groups, -1, 1)
        return grouped.repeat(len(second.weights) // second.groups, axis=0)

    bias = second.bias + (second.weights * for_each_output(first.shift)).sum(axis=(1, 2))
    weights = second.weights * for_each_output(first.scale)
    return second.replace(weights=weights, bias=bias, source=first.source)
