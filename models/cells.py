"""A peephole LSTM and a GRU over one long sequence, in float64.

A trained net may remember for hours, so its steps must be taken in order, and their time goes on
NumPy's calls. These loops therefore make few, and work in place on views that are made once.
The logistic curve is (1 + tanh(x / 2)) / 2, so that one call serves gates and candidates alike.
"""

import numpy as np
from numpy import add, maximum, minimum, multiply, subtract, tanh


def run_lstm(
    drives: np.ndarray,
    weights: np.ndarray,
    peepholes: np.ndarray,
    hidden: np.ndarray,
    cells: np.ndarray,
    limit: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The hidden values after each step, and the last cells, which saturate at `limit`.

    `drives` is [steps, gates, units]: the inputs' and the bias's part of each gate's sum.
    """
    units, halving = len(hidden), np.array([0.5, 0.5, 1, 0.5])[:, None]
    seen = [np.diag(each) for each in (*peepholes[:2], *np.zeros((2, units)))]
    matrix = (np.dstack([seen, weights / 2]) * halving[:, None]).reshape(4 * units, -1)
    weigh, output_peepholes = np.asfortranarray(matrix).dot, peepholes[2] / 2
    # The input gate, the forget gate, the candidate, the cell, and twice the hidden value.
    space = np.vstack([np.zeros((3, units)), cells, 2 * hidden])
    levels, gates, gated = space[:3].ravel(), space[:2].ravel(), space[2:4].ravel()
    terms, state, cells, doubled = space[:4], space[3:].ravel(), space[3], space[4]
    sums, halve_total = np.empty(4 * units), np.full(4, 0.5).dot
    early_sums, output_sums = sums[: 3 * units], sums[3 * units :]
    gate, level, ones, upper, lower = np.outer([0, 0, 1.0, limit, -limit], np.ones(units))
    history = np.empty((len(drives), units))
    for at, drive in enumerate((drives * halving).reshape(len(drives), -1)):
        add(weigh(state, sums), drive, sums)
        tanh(early_sums, levels)
        multiply(gates, gated, gates)
        maximum(minimum(halve_total(terms, level), upper), lower, out=cells)
        tanh(add(multiply(output_peepholes, cells, gate), output_sums, gate), gate)
        history[at] = multiply(add(gate, ones, gate), tanh(cells, level), doubled)
    return history / 2, cells


def run_gru(drives: np.ndarray, weights: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """The hidden values after each step."""
    units = len(hidden)
    weigh_gates, weigh_candidate = np.vstack(weights[:2] / 2).dot, (weights[2] / 2).dot
    gates, ones, halves = np.empty(2 * units), np.ones(2 * units), np.full(units, 0.5)
    reset, update = gates.reshape(2, units)  # each is twice the gate
    candidate, change = np.empty((2, units))
    history = np.empty((len(drives), units))
    gate_drives = (drives[:, :2] / 2).reshape(len(drives), -1)
    for gate_drive, drive, following in zip(gate_drives, drives[:, 2], history, strict=True):
        add(tanh(add(weigh_gates(hidden, gates), gate_drive, gates), gates), ones, gates)
        weigh_candidate(multiply(reset, hidden, change), candidate)
        tanh(add(candidate, drive, candidate), candidate)
        multiply(subtract(hidden, candidate, change), update, change)
        hidden = add(multiply(change, halves, change), candidate, following)
    return history
