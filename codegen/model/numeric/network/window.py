"""The row as a network's first tensor: where its values lie, and how they are quantised."""

from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.constants import softfloat_rows
from octavo.codegen.model.numeric.network.scaling import MAX_UNITS, TINY, Scale
from octavo.codegen.model.numeric.quantised import MIDDLE
from octavo.codegen.model.numeric.samples import has_examples, is_diagonal
from octavo.common.errors import OctavoError
from octavo.models.forms.network import ChannelAffine, Convolution, Network, StepAffine, TensorShape

GUESSED_ROWS, MAX_GUESS = 64, 1e9
MAX_USUAL_BIAS = 3  # a first layer's larger ones are taken to cancel an offset in its inputs
FLOAT_STEP = 2.0**-24  # as a share of its size. A finer step than that gains nothing.
MAX_INT16_EXPONENT, MAX_FLOAT_EXPONENT = 14, 110
# New rows are taken to be this much larger than the examples, in choosing a range.
PEAK_GROWTH = 1.1


def _by_channel(c: CFile, name: str, ctype: str, values: np.ndarray) -> str:
    """The C for a `channel`'s entry."""
    if (values == values[0]).all():
        return f"{int(values[0])}{'L' * (ctype == 'int32_t')}"
    return f"octavo_read_i{ctype[3:-2]}({c.table(name, ctype, values)} + channel)"


@dataclass(frozen=True)
class FixedPoint:
    """Each value is multiplied by 2^exponent, loses its centre, and is then doubled so many times.

    A float is doubled only where its centre is near 2^29, so that the floats in range are whole.
    """

    name: str
    exponents: np.ndarray
    centres: np.ndarray
    doublings: np.ndarray
    errors: np.ndarray  # of the results

    def entry(self, c: CFile, field: str) -> str:
        ctype = "int32_t" if field == "centres" else "int8_t"
        return _by_channel(c, f"{self.name}_{field}", ctype, getattr(self, field))


@dataclass(frozen=True)
class InputTensor:
    """Each value, less its channel's centre, times two to that channel's exponent, is in units."""

    shape: TensorShape
    channels_first: bool
    is_int16: bool
    columns: np.ndarray | None  # where the values lie in the row, unless they are all of it
    centre: np.ndarray
    exponents: np.ndarray

    @property
    def scale(self) -> Scale:
        return Scale(256 / np.exp2(self.exponents), MIDDLE)

    def address(self, c: CFile) -> str:
        """The C for a pointer to a `channel` at a `step`."""
        steps, channels = self.shape
        index = (
            f"channel * {steps}u + step" if self.channels_first else f"step * {channels}u + channel"
        )
        if self.columns is not None:
            index = f"octavo_read_u16({c.table('columns', 'uint16_t', self.columns)} + ({index}))"
        return f"x + ({index})"

    def fixed(self, bits: int) -> FixedPoint:
        """To units, with so many more bits."""
        wanted = self.exponents + bits
        exponents = np.minimum(wanted, _fitting_exponents(self.centre))
        exponents = exponents.clip(max=MAX_INT16_EXPONENT) if self.is_int16 else exponents
        centres, doublings = self.centre * np.exp2(exponents), wanted - exponents
        errors = np.abs(centres - centres.round()) * np.exp2(doublings) + 1
        name = "fine_input" if bits else "input"
        return FixedPoint(name, exponents, centres.round(), doublings, errors)

    def softfloat_exponent(self, c: CFile) -> str:
        return _by_channel(c, "unit_exponents", "int8_t", self.exponents)

    def softfloat_centres(self, c: CFile) -> str:
        return softfloat_rows(c, "negated_centres", -self.centre / self.scale.step)


def with_scaler(job: Job, form: Network) -> Network:
    """The network, with the model's own scaling of its inputs as a first layer."""
    if job.model.inputs is None:
        return form
    _, centre, matrix, shift = job.model.affine()
    if is_diagonal(matrix):
        maps = form.as_tensor(np.array([np.diag(matrix), shift - np.diag(matrix) * centre]))
        if (maps == maps[:, :1]).all():
            first = ChannelAffine(scale=maps[0, 0], shift=maps[1, 0])
            return form.replace(layers=[first, *(each.renumbered(1) for each in form.layers)])
    raise OctavoError("the inputs of a network over a window must be scaled alike at every step")


def typical_windows(job: Job, form: Network) -> np.ndarray:
    """The examples as tensors, or else made-up ones."""
    inputs = job.model.inputs
    if job.examples is not None and has_examples(job):
        return form.as_tensor(job.examples if inputs is None else job.examples[:, inputs.columns])
    windows = _made_up_windows(form)
    return windows.clip(-MIDDLE, MIDDLE - 1) if job.inputs == "int16" else windows


def _made_up_windows(form: Network) -> np.ndarray:
    """Levels, tones and noise, which the first layers bring to about a standard size.

    Exporters fold normalisation into the first convolution, so its weights show the inputs' units.
    """
    random, size = np.random.default_rng(0), (GUESSED_ROWS, 1, form.channels)
    angles = np.pi * random.random(size) ** 2 * np.arange(form.steps)[:, None]
    windows = random.normal(size=size) + 1.4 * np.sin(angles + random.uniform(0, 2 * np.pi, size))
    windows = (windows + random.normal(size=windows.shape)) / 3**0.5
    scale, shift = np.ones(1), np.zeros(1)
    for layer in form.layers:
        if isinstance(layer, Convolution):
            windows = _suited(windows, layer)
        if not isinstance(layer, ChannelAffine | StepAffine) or not layer.scale.all():
            break
        scale, shift = layer.scale * scale, layer.apply(shift)
    return (windows - shift) / scale


def _suited(windows: np.ndarray, layer: Convolution) -> np.ndarray:
    """Standard windows, scaled and moved until the layer's sums are about standard too."""
    groups = np.split(layer.weights, layer.groups)
    norms = np.sqrt(np.hstack([(each**2).sum(axis=2).mean(axis=0) for each in groups]))
    norms *= layer.weights.shape[1] ** 0.5
    windows = windows / np.where(norms > 0, norms, 1).clip(1 / MAX_GUESS, MAX_GUESS)
    if np.abs(layer.bias).mean() < MAX_USUAL_BIAS:
        return windows
    return windows - np.hstack(
        [
            np.linalg.lstsq(each.sum(axis=2), bias)[0]
            for each, bias in zip(groups, np.split(layer.bias, layer.groups), strict=True)
        ]
    ).clip(-MAX_GUESS, MAX_GUESS)


def _fitting_exponents(centre: np.ndarray) -> np.ndarray:
    return np.floor(np.log2(MAX_UNITS / np.abs(centre).clip(TINY)))


def window_for(job: Job, form: Network, centre: np.ndarray, steps: np.ndarray) -> InputTensor:
    """With the nearest larger steps that are powers of two, and suit the inputs' type."""
    steps = np.maximum(steps, np.abs(centre) * FLOAT_STEP)
    exponents = np.floor(np.log2(256 / np.where(steps > 0, steps, 1 / MIDDLE)))
    if job.inputs == "int16":
        exponents = exponents.clip(0, MAX_INT16_EXPONENT)
    exponents = exponents.clip(-MAX_FLOAT_EXPONENT, MAX_FLOAT_EXPONENT)
    least = 0 if job.inputs == "int16" else -MAX_FLOAT_EXPONENT
    if (_fitting_exponents(centre) < least).any():
        raise OctavoError("this network centres its inputs far outside what their type can hold")
    inputs = job.model.inputs
    is_whole = inputs is None or np.array_equal(inputs.columns, np.arange(form.n_inputs))
    columns = None if inputs is None or is_whole else inputs.columns
    shape = TensorShape(form.steps, form.channels)
    return InputTensor(
        shape, form.channels_first, job.inputs == "int16", columns, centre, exponents
    )


def narrowed(steps: np.ndarray, samples: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Halves steps for as long as that decides more rows than it puts out of range.

    Every layer magnifies the inputs' rounding, so it is most of the error bound. `costs` is the
    share of rows left undecided for each channel's step of 1.
    """
    peaks = PEAK_GROWTH * np.abs(samples).max(axis=1)

    def passed_on(steps: np.ndarray) -> float:
        return float((peaks >= MIDDLE * steps).any(axis=1).mean() + costs @ steps)

    for _ in range(3):
        for channel in np.argsort(-costs * steps)[:16]:
            halved = np.where(np.arange(len(steps)) == channel, steps / 2, steps)
            steps = halved if passed_on(halved) < passed_on(steps) else steps
    return steps
