"""The range of each input channel, which follows from the weights, and rows that span it."""

from dataclasses import dataclass

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.ops.stepwise import VALUE_LIMIT, ReadStep, ungrouped
from octavo.models.c_types import nearest_int16
from octavo.models.forms.network import ChannelAffine, Convolution, Network
from octavo.models.forms.recurrent_layer import RecurrentLayer

# An input may go at least so far that it alone adds this much to some gate's sum. A gate is flat
# from about 10. A wider range would cost precision.
REACH = 64
# The range also holds this multiple of nearly all the example rows.
HEADROOM, USUAL_SHARE = 4, 0.99
MAX_CENTRE = 2**29


@dataclass(frozen=True)
class InputRanges:
    network: Network
    centre: np.ndarray
    unit: np.ndarray  # the change in each channel that adds 1 to the gate that it moves most
    radius: np.ndarray

    @classmethod
    def of(cls, network: Network, examples: np.ndarray | None) -> "InputRanges":
        with np.errstate(divide="ignore"):
            unit = (1 / _influence(network)).clip(1e-30, 1e30)
        centre, radius = _normalised_centre(network), REACH * unit
        if examples is not None:
            windows = network.as_tensor(examples)
            centre = np.median(windows, axis=(0, 1))
            peaks = np.abs(windows - centre).max(axis=1)
            usual = np.quantile(peaks, USUAL_SHARE, axis=0, method="lower")
            radius = np.maximum(radius, HEADROOM * usual)
        return cls(network, centre, unit, radius)

    def reader(self) -> ReadStep:
        steps = np.maximum(self.radius / VALUE_LIMIT, np.abs(self.centre) / MAX_CENTRE)
        exponents = np.ceil(np.log2(steps)).clip(-126, 120).astype(int)
        centres = (self.centre / 2.0**exponents).round().clip(-MAX_CENTRE, MAX_CENTRE)
        form = self.network
        return ReadStep("read_inputs", form.steps, form.channels_first, exponents, centres)

    def limits(self) -> np.ndarray:
        """[channels, 2]: what the C accepts."""
        scaling = self.reader().scaling
        return scaling.shift[:, None] + np.outer(scaling.scale, [-VALUE_LIMIT, VALUE_LIMIT])

    def made_up(self, job: Job, count: int, sizes: tuple[float, float]) -> np.ndarray:
        """Rows of offsets, waves, jumps and noise, from the first size in `unit`s to the second."""
        random, form = np.random.default_rng(0), self.network
        each_row, shape = (count, 1, form.channels), (count, form.steps, form.channels)
        time = np.arange(form.steps)[:, None] / form.steps
        parts = (
            np.ones(shape),
            np.sin(2 * np.pi * (8 ** random.random(each_row) * time + random.random(each_row))),
            np.sign(time - random.random(each_row)),
            random.normal(size=shape),
        )
        signal = sum(
            part * random.normal(size=each_row) * random.random((count, 1, 1)) ** 2
            for part in parts
        )
        scale = np.geomspace(*sizes, count)[:, None, None] * np.minimum(self.unit, 1e20)
        low, high = (self.centre[:, None] + 0.99 * (self.limits() - self.centre[:, None])).T
        windows = (self.centre + signal * scale).clip(low, high)
        rows = (windows.swapaxes(1, 2) if form.channels_first else windows).reshape(count, -1)
        if job.inputs == "int16":
            rows = nearest_int16(rows)
        return np.asarray(rows.astype(job.inputs), float)


def _influence(network: Network) -> np.ndarray:
    """For each channel, the largest product of weights along one path to a gate."""
    first = next(at for at, each in enumerate(network.layers) if isinstance(each, RecurrentLayer))
    influence = np.ones(1)
    for layer in network.layers[first::-1]:
        match layer:
            case RecurrentLayer(directions=directions):
                sizes = [np.abs(each.input_weights).max(axis=(0, 1)) for each in directions]
                influence = np.max(sizes, axis=0)
            case ChannelAffine():
                influence = influence * np.abs(layer.scale)
            case Convolution():
                influence = (np.abs(ungrouped(layer)) * influence[:, None, None]).max(axis=(0, 2))
    return influence


def _normalised_centre(network: Network) -> np.ndarray:
    """The inputs that the first layers take to zero, if those only scale and shift."""
    scale, shift = np.ones(network.channels), np.zeros(network.channels)
    for layer in network.layers:
        if not isinstance(layer, ChannelAffine):
            break
        scale, shift = scale * layer.scale, shift * layer.scale + layer.shift
    return -shift / np.where(scale, scale, np.inf)
