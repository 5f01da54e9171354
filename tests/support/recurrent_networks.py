"""Made-up networks with LSTM and GRU layers."""

import numpy as np

from octavo.models.forms.network import (
    ChannelAffine,
    Clipping,
    Convolution,
    Flatten,
    Network,
    Pooling,
    Rectifier,
)
from octavo.models.forms.recurrent_layer import Direction, RecurrentLayer, StepSelection
from octavo.models.model import Model

CELLS = "lstm", "gru", "gru, reset after"


def direction(random, cell, channels, units, reverse=False):
    gates = 4 if cell == "lstm" else 3
    return Direction(
        input_weights=random.normal(0, 1 / np.sqrt(channels), (gates, units, channels)),
        weights=random.normal(0, 1 / np.sqrt(units), (gates, units, units)),
        bias=random.normal(size=(gates, units)),
        candidate_bias=random.normal(size=units) if cell == CELLS[2] else None,
        reverse=reverse,
    )


def dense(random, outputs, inputs):
    return Convolution.dense(random.normal(size=(outputs, inputs)), random.normal(size=outputs))


def classifier(network):
    classes = tuple(range(network.n_scores))
    return Model(n_features=network.n_inputs, form=network, classes=classes, link="softmax")


def random_network(seed):
    """Any layers that may lead to a recurrent one, then one to three of those, then a head."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def affine(channels):
        scale = random.choice([-1, 1], channels) * random.uniform(0.5, 2, channels)
        return ChannelAffine(scale=scale, shift=random.normal(size=channels))

    def leading(steps, channels):
        sliding = {"stride": pick(1, 1, 2), "dilation": pick(1, 1, 2)}
        taps, groups = pick(1, 2, 3) if steps > 5 else 1, pick(1, 1, channels)
        weights = random.normal(0, 0.5, (groups * pick(1, 2), channels // groups, taps))
        bias, padding = random.normal(size=len(weights)), (pick(0, 1, 2), pick(0, 1))
        convolution = Convolution(
            weights=weights, bias=bias, groups=groups, padding=padding, **sliding
        )
        return pick(
            convolution,
            convolution,
            affine(channels),
            pick(Rectifier(), Clipping(low=-1, high=2)),
            Pooling(function="max", size=taps, padding=(taps // 3, 0), **sliding),
            Pooling(function="average", size=taps, **sliding),
        )

    def recurrent(steps, channels):
        cell, units = pick(*CELLS), pick(1, 3, 5)
        ways = pick([False], [False], [False], [True], [False, True])
        return RecurrentLayer(
            directions=[direction(random, cell, channels, units, way) for way in ways]
        )

    start = {"steps": pick(12, 17), "channels": pick(1, 3), "channels_first": pick(True, False)}
    layers = [affine(start["channels"])]

    def add(make):
        layers.append(make(*Network(**start, layers=layers).shapes()[-1]))

    for count in (pick(0, 2, 4), *[pick(0, 0, 1) for _ in range(pick(0, 1, 2))]):
        for _ in range(count):
            add(leading)
        add(recurrent)
    if (ending := pick("final", "mean", "step", "all")) == "final":
        layers[-1] = layers[-1].replace(sequences=False)
    elif ending == "mean":
        add(lambda steps, _: Pooling(function="average", size=steps))
    elif ending == "step":
        add(lambda steps, _: StepSelection(step=pick(0, steps // 2, steps - 1)))
    else:
        add(
            lambda steps, _: pick(Flatten(channels_first=True), Pooling(function="max", size=steps))
        )
    add(lambda _, channels: dense(random, 3, channels))
    return Network(**start, layers=layers)
