"""Made-up networks that between them hold every kind of layer, and rows for them."""

import numpy as np

from octavo.models.forms.network import (
    Addition,
    ChannelAffine,
    Clipping,
    Convolution,
    Flatten,
    Network,
    Pooling,
    Rectifier,
    Squashing,
    StepAffine,
    StepGather,
)
from octavo.models.model import Model


class Builder:
    """Appends seeded layers that suit the tensor before them."""

    def __init__(self, steps, channels, channels_first=True, seed=0):
        self.random = np.random.default_rng(seed)
        self.input = {"steps": steps, "channels": channels, "channels_first": channels_first}
        self.layers = []

    @property
    def network(self):
        return Network(**self.input, layers=self.layers or [Rectifier()])

    @property
    def shape(self):
        return self.network.shapes()[-1]

    def then(self, *layers):
        self.layers += layers
        return self

    def convolution(self, outputs, taps=1, groups=1, **options):
        width = self.shape.channels // groups
        weights = self.random.normal(size=(outputs, width, taps)) * (2 / width / taps) ** 0.5
        bias = self.random.normal(size=outputs) / 4
        return self.then(Convolution(weights=weights, bias=bias, groups=groups, **options))

    def affine(self):
        scale, shift = self.random.normal(size=(2, self.shape.channels))
        return self.then(ChannelAffine(scale=scale + np.sign(scale) / 2, shift=shift))

    def pooling(self, function, size=None, **options):
        size = size or self.shape.steps
        return self.then(Pooling(function=function, size=size, **{"stride": size} | options))

    def any_layer(self):
        pick, (steps, channels) = self.random.choice, self.shape
        sliding = {
            "stride": int(pick([1, 1, 2, 3])),
            "dilation": int(pick([1, 1, 2])),
            "padding": tuple(pick([0, 0, 1, 2, 3], 2).tolist()),
        }
        function, size = str(pick(["max", "average"])), int(pick([1, 2, 3]))
        alike = [at for at, shape in enumerate(self.network.shapes()) if shape == self.shape]
        flags = {"ceil_mode": bool(pick(2)), "count_include_pad": bool(pick(2))}
        choices = [
            lambda: self.convolution(int(pick([2, 4])), size, **sliding),
            lambda: self.convolution(channels, 3, padding=(1, 1)),
            lambda: self.convolution(
                2 * channels, size, int(pick([channels, 2 - channels % 2])), **sliding
            ),
            lambda: self.pooling(function, size, **sliding, **flags),
            lambda: self.pooling(function, int(pick([2, 3, steps]))),
            self.affine,
            lambda: self.then(Rectifier(slope=pick([0, 0, 0.1, 1]))),
            lambda: self.then(Clipping(low=pick([None, -1.0, 0.0]), high=pick([None, 0.7, 6.0]))),
            lambda: self.then(Squashing(function=str(pick(["tanh", "sigmoid"])))),
            lambda: self.then(Addition(other=int(pick(alike[:-1] or alike[:1] or [0])))),
            lambda: self.then(Flatten(channels_first=bool(pick(2)))),
        ]
        before = list(self.layers)
        try:
            choices[pick(len(choices))]()
            assert self.shape.size <= 100
        except (ValueError, AssertionError):
            self.layers = before
        return self

    def rows(self, count=60):
        size = self.network.n_inputs
        sizes = self.random.uniform(0.3, 2, (count, 1))
        return np.float32(sizes * self.random.normal(size=(count, size))).astype(float)

    def model(self, classes, rows):
        """With a last dense layer that shares the rows among the classes. None is a regressor."""
        self.then(Flatten(channels_first=self.input["channels_first"])).convolution(classes or 1)
        last = self.layers.pop()
        scores = self.then(last).network.scores(rows)
        spread = scores.std(axis=0).mean() / 3 + 1e-3
        self.layers[-1] = last.replace(
            weights=last.weights / spread, bias=(last.bias - scores.mean(axis=0)) / spread
        )
        return Model(
            n_features=rows.shape[1],
            form=self.network,
            classes=tuple(range(classes)) if classes else None,
            link="softmax" if classes else None,
        )


def plain(steps=16):
    net = Builder(steps, 3).affine().convolution(4, 5, padding=(2, 2)).then(Rectifier())
    net.pooling("max", 2).convolution(5, 3).then(Rectifier())
    return net.pooling("average")


def residual():
    net = Builder(10, 2, channels_first=False).convolution(4, 3, stride=2, padding=(1, 1))
    net.then(Rectifier(slope=0.1)).convolution(4, 2, groups=2, dilation=2, padding=(2, 0))
    return net.then(Addition(other=2), Clipping(low=-1, high=2))


def squashed():
    net = Builder(16, 1).convolution(4, 2).then(Squashing(function="tanh"))
    net.pooling("max", 3, stride=2, padding=(1, 1))
    return net.then(Squashing(function="sigmoid"))


def rearranged():
    """Scaled at each step, less its mean, and reflected at both ends."""
    net = Builder(8, 2)
    scale, shift = net.random.normal(size=(2, 8, 2))
    net.then(StepAffine(scale=scale, shift=shift)).pooling("average").affine()
    net.then(StepGather(steps=[0] * 8), Addition(other=1), StepGather(steps=[2, 1, *range(8), 6]))
    return net.convolution(3, 3).then(Rectifier())


def made_up(seed):
    net = Builder(12, 1 + seed % 3, bool(seed % 2), seed)
    for _ in range(2 + seed % 7):
        net.any_layer()
    return net
