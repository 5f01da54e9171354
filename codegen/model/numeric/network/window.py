"""The row as a network's first tensor: where its values lie, and how they are quantised."""

from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.constants import softfloat_rows
from octavo.codegen.model.numeric.network.scaling import MAX_UNITS, Scale
from octavo.codegen.model.numeric.quantised import MIDDLE
from octavo.codegen.model.numeric.samples import has_examples, is_diagonal
from octavo.common.errors import OctavoError
from octavo.models.forms.network import ChannelAffine, Network, StepAffine, TensorShape

GUESSED_ROWS = 32
MAX_INT16_EXPONENT, MAX_FLOAT_EXPONENT = 14, 120
# New rows are taken to be this much larger than the examples, in choosing a range.
PEAK_GROWTH = 1.1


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

    def exponents_table(self, c: CFile) -> str:
        note = "Each input channel is multiplied by two to this power."
        return c.table("input_exponents", "int8_t", self.exponents, note)

    def centres(self, c: CFile) -> str:
        return c.table("input_centres", "int32_t", np.round(self.centre * np.exp2(self.exponents)))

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
            layers = [ChannelAffine(scale=maps[0, 0], shift=maps[1, 0]), *form.layers]
            for number, layer in enumerate(layers):
                named = {name: getattr(layer, name, None) for name in ("source", "other")}
                moved = {name: at + 1 for name, at in named.items() if at is not None}
                layers[number] = layer.replace(**moved) if moved else layer
            return form.replace(layers=layers)
    raise OctavoError("the inputs of a network over a window must be scaled alike at every step")


def typical_windows(job: Job, form: Network) -> np.ndarray:
    """The examples as tensors, or ones that are standard after layers that normalise them."""
    inputs = job.model.inputs
    if job.examples is not None and has_examples(job):
        return form.as_tensor(job.examples if inputs is None else job.examples[:, inputs.columns])
    noise = np.random.default_rng(0).normal(size=(GUESSED_ROWS, form.steps, form.channels))
    scale, shift = np.ones(1), np.zeros(1)
    for layer in form.layers:
        if not isinstance(layer, ChannelAffine | StepAffine) or not layer.scale.all():
            break
        scale, shift = layer.scale * scale, layer.apply(shift)
    return (noise - shift) / scale


def window_for(job: Job, form: Network, centre: np.ndarray, steps: np.ndarray) -> InputTensor:
    """With the nearest larger steps at which the centres, and every int16, fit a sum."""
    steps = np.maximum(steps, np.abs(centre) * 256 / MAX_UNITS)
    exponents = np.floor(np.log2(256 / np.where(steps > 0, steps, 1 / MIDDLE)))
    if job.inputs == "int16":
        exponents = exponents.clip(0, MAX_INT16_EXPONENT)
    exponents = exponents.clip(-MAX_FLOAT_EXPONENT, MAX_FLOAT_EXPONENT)
    if (np.abs(centre) * np.exp2(exponents) > MAX_UNITS).any():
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
