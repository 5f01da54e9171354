"""Recurrent nets: one for each stream of inputs, with their softmax outputs fused.

The weights lie on grids that a byte can hold, so the chip computes with the very same ones.
"""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import (
    ArraySchema,
    Cube,
    Indices,
    Matrix,
    Vector,
    require,
    require_indices,
    require_shape,
)
from octavo.models.cells import run_gru, run_lstm
from octavo.models.forms import Form

Cell = Literal["lstm", "gru"]

GATES = {"lstm": 4, "gru": 3}
"""LSTM: input, forget, candidate, output. GRU: reset, update, candidate."""

STEPS = {
    "input_weights": 1 / 8,
    "weights": 1 / 64,
    "bias": 1 / 32,
    "peepholes": 1 / 128,
    "readout": 1 / 16,
    "readout_bias": 1 / 8,
}
MAX_STEPS = 127
INPUT_LIMIT = 2
CELL_LIMIT = 4
MAX_UNITS = 64
MAX_INPUTS = 12
MAX_PHASES = 32
MAX_STREAMS = 4
BLOCK_ROWS = 1 << 10

State = list[tuple[np.ndarray, np.ndarray]]
"""Each stream's hidden values and cells."""


class Stream(ArraySchema):
    columns: Indices
    share: float = Field(ge=0, le=1)
    input_weights: Cube  # [gates, units, columns]
    weights: Cube  # [gates, units, units]
    bias: Matrix  # [gates, units]
    # From each cell to its own input, forget and output gates. A GRU has none.
    peepholes: Matrix | None = None
    readout: Matrix  # [phases, units]
    readout_bias: Vector

    @model_validator(mode="after")
    def _check_weights(self) -> Self:
        require(1 <= self.units <= MAX_UNITS, f"a stream has 1 to {MAX_UNITS} units")
        require(1 <= len(self.columns) <= MAX_INPUTS, f"a stream has 1 to {MAX_INPUTS} inputs")
        gates = GATES[self.cell]
        require_shape("input_weights", self.input_weights, gates, self.units, len(self.columns))
        require_shape("weights", self.weights, gates, self.units, self.units)
        require_shape("bias", self.bias, gates, self.units)
        require_shape("readout", self.readout, len(self.readout_bias), self.units)
        if self.peepholes is not None:
            require_shape("peepholes", self.peepholes, 3, self.units)
        for name, values in self.parameters.items():
            require(
                np.array_equal(values, on_grid(name, values)),
                f"{name} must be whole multiples of {STEPS[name]}, {MAX_STEPS} at most",
            )
        return self

    @property
    def cell(self) -> Cell:
        return "gru" if self.peepholes is None else "lstm"

    @property
    def units(self) -> int:
        return self.bias.shape[1]

    @property
    def parameters(self) -> dict[str, np.ndarray]:
        return {name: values for name in STEPS if (values := getattr(self, name)) is not None}

    def drives(self, rows: np.ndarray) -> np.ndarray:
        """[rows, gates, units]: the part of each gate's sum that does not depend on the state."""
        inputs = np.clip(rows[:, self.columns], -INPUT_LIMIT, INPUT_LIMIT)
        return np.asarray(np.tensordot(inputs, self.input_weights, (1, 2)) + self.bias)


def run_streams(streams: Sequence[Stream], rows: np.ndarray, state: State) -> State:
    """Each one's hidden values after every row, and its cells after the last.

    They have one kind of cell, and run as a single wide net, which takes hardly longer than one.
    """
    ends = np.cumsum([each.units for each in streams])
    weights = np.zeros((GATES[streams[0].cell], ends[-1], ends[-1]))
    for each, end in zip(streams, ends, strict=True):
        weights[:, end - each.units : end, end - each.units : end] = each.weights
    drives = np.dstack([each.drives(rows) for each in streams])
    hidden, cells = (np.concatenate(parts) for parts in zip(*state, strict=True))
    if peepholes := [each.peepholes for each in streams if each.peepholes is not None]:
        history, cells = run_lstm(drives, weights, np.hstack(peepholes), hidden, cells, CELL_LIMIT)
    else:
        history = run_gru(drives, weights, hidden)
    return list(zip(np.hsplit(history, ends[:-1]), np.split(cells, ends[:-1]), strict=True))


class Recurrent(Form):
    """Its rows are one sequence in time.

    The scores are the streams' logits, weighted by their shares. So the softmax of the scores is
    the weighted geometric mean of the streams' own softmaxes.
    """

    kind: Literal["recurrent"] = "recurrent"
    streams: tuple[Stream, ...] = Field(min_length=1, max_length=MAX_STREAMS)

    @model_validator(mode="after")
    def _check_streams(self) -> Self:
        require(2 <= self.n_scores <= MAX_PHASES, f"a net tells 2 to {MAX_PHASES} phases apart")
        require(abs(sum(each.share for each in self.streams) - 1) < 1e-9, "shares must sum to 1")
        for stream in self.streams:
            require_indices("columns", stream.columns, self.n_inputs)
            require_shape("readout_bias", stream.readout_bias, self.n_scores)
        return self

    @property
    def n_inputs(self) -> int:
        return 1 + max(int(stream.columns.max()) for stream in self.streams)

    @property
    def n_scores(self) -> int:
        return len(self.streams[0].readout_bias)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.resume(rows, self.reset())[0]

    def reset(self) -> State:
        return [(np.zeros(each.units), np.zeros(each.units)) for each in self.streams]

    def resume(self, rows: np.ndarray, state: State) -> tuple[np.ndarray, State]:
        """The scores of the rows that follow `state`, and the state after them."""
        scores, state = np.zeros((len(rows), self.n_scores)), list(state)
        # A joint matrix grows as the square of its width, so large streams run apart.
        together = MAX_UNITS // max(each.units for each in self.streams)
        groups: dict[tuple[Cell, int], dict[int, Stream]] = {}
        for at, stream in enumerate(self.streams):
            groups.setdefault((stream.cell, at // together), {})[at] = stream
        for alike in groups.values():
            for start in range(0, len(rows), BLOCK_ROWS):
                block = slice(start, start + BLOCK_ROWS)
                runs = run_streams([*alike.values()], rows[block], [state[at] for at in alike])
                for (at, stream), (history, cells) in zip(alike.items(), runs, strict=True):
                    state[at] = history[-1], cells
                    logits = history @ stream.readout.T + stream.readout_bias
                    scores[block] += stream.share * logits
        return scores, state


def on_grid(name: str, values: np.ndarray) -> np.ndarray:
    return (values / STEPS[name]).round().clip(-MAX_STEPS, MAX_STEPS) * STEPS[name]
