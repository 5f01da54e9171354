"""LSTM and GRU layers of a network. Each runs over one window, from a state of zeros."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import ArraySchema, Cube, Matrix, Vector, require, require_shape
from octavo.models.forms import Form
from octavo.models.forms.network import Network, NetworkLayer, TensorShape
from octavo.models.forms.recurrent import GATES, Cell
from octavo.models.links import sigmoid

MAX_STEPS = 1024  # an LSTM's cell grows by up to 1 at each, and holds 1,024 on a chip


class Direction(ArraySchema):
    """The gates are in ONNX's order.

    An LSTM's are input, output, forget and candidate. A GRU's are update, reset and candidate.
    """

    input_weights: Cube  # [gates, units, channels]
    weights: Cube  # [gates, units, units]
    bias: Matrix  # [gates, units]
    # With this, a GRU's reset gate scales the candidate's recurrent sum, which has this bias, as in
    # PyTorch. Without it, the gate scales the hidden values before they are weighed.
    candidate_bias: Vector | None = None
    reverse: bool = False

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        gates, units, channels = self.input_weights.shape
        require(gates in GATES.values() and units and channels, "the weights suit no LSTM or GRU")
        require_shape("weights", self.weights, gates, units, units)
        require_shape("bias", self.bias, gates, units)
        if self.candidate_bias is not None:
            require(self.cell == "gru", "only a GRU has a candidate_bias")
            require_shape("candidate_bias", self.candidate_bias, units)
        return self

    @property
    def cell(self) -> Cell:
        return "lstm" if len(self.bias) == GATES["lstm"] else "gru"

    @property
    def units(self) -> int:
        return self.bias.shape[1]

    def run(self, values: np.ndarray) -> np.ndarray:
        """The hidden values at each step: [rows, steps, units]."""
        rows, steps, _ = values.shape
        history = np.empty((rows, steps, self.units))
        hidden = cells = np.zeros((rows, self.units))
        inputs, weights = self.input_weights.swapaxes(1, 2), self.weights.swapaxes(1, 2)
        for step in reversed(range(steps)) if self.reverse else range(steps):
            drive, sums = values[:, step] @ inputs + self.bias[:, None], hidden @ weights
            if self.cell == "lstm":
                input_gate, output_gate, forget_gate = sigmoid(drive[:3] + sums[:3])
                cells = forget_gate * cells + input_gate * np.tanh(drive[3] + sums[3])
                hidden = output_gate * np.tanh(cells)
            else:
                update_gate, reset_gate = sigmoid(drive[:2] + sums[:2])
                if self.candidate_bias is None:
                    candidate = np.tanh(drive[2] + (reset_gate * hidden) @ weights[2])
                else:
                    candidate = np.tanh(drive[2] + reset_gate * (sums[2] + self.candidate_bias))
                hidden = candidate + update_gate * (hidden - candidate)
            history[:, step] = hidden
        return history


class RecurrentLayer(NetworkLayer):
    """Its channels are each direction's hidden values: at every step, or only the final ones."""

    kind: Literal["recurrent"] = "recurrent"
    directions: tuple[Direction, ...] = Field(min_length=1, max_length=2)
    sequences: bool = True

    def shape(self, *inputs: TensorShape) -> TensorShape:
        steps, channels = inputs[0]
        require(steps <= MAX_STEPS, f"it would run {steps:,} steps; the most is {MAX_STEPS:,}")
        for each in self.directions:
            suits = each.input_weights.shape[2] == channels
            require(suits, f"the weights do not suit {channels} channels")
        units = sum(each.units for each in self.directions)
        return TensorShape(steps if self.sequences else 1, units)

    def final_steps(self, steps: int) -> np.ndarray:
        """For each channel, the step at which its direction ends."""
        ends = [0 if each.reverse else steps - 1 for each in self.directions]
        return np.repeat(ends, [each.units for each in self.directions])

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        kept = [
            each.run(inputs[0])[:, slice(None) if self.sequences else [0 if each.reverse else -1]]
            for each in self.directions
        ]
        return np.concatenate(kept, axis=2)


class StepSelection(NetworkLayer):
    kind: Literal["step"] = "step"
    step: int = Field(ge=0)

    def shape(self, *inputs: TensorShape) -> TensorShape:
        require(self.step < inputs[0].steps, f"there is no step {self.step}")
        return TensorShape(1, inputs[0].channels)

    def apply(self, *inputs: np.ndarray) -> np.ndarray:
        return inputs[0][:, [self.step]]


def has_recurrent_layer(form: Form) -> bool:
    layers = form.layers if isinstance(form, Network) else ()
    return any(isinstance(layer, RecurrentLayer) for layer in layers)
