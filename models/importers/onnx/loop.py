"""Keras's GRU, which is exported as a Loop over the cell's arithmetic.

No pattern of nodes is expected. The weights are read off by running the body on unit vectors, and
the body must then give what a GRU with those weights gives.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from octavo.common.arrays import require
from octavo.models.forms.recurrent_layer import Direction
from octavo.models.importers.onnx.file import STANDARD_DOMAINS
from octavo.models.importers.onnx.graph import Node, as_array, lower_node, operator
from octavo.models.importers.onnx.recurrent import add_recurrent, require_zero_state
from octavo.models.importers.onnx.tracing import Builder, Traced, Value
from octavo.models.links import sigmoid

NOT_A_GRU = "a loop is supported only as a GRU with the usual activations, as Keras exports one"
CURVES: dict[str, Callable[[np.ndarray], np.ndarray]] = {"Sigmoid": sigmoid, "Tanh": np.tanh}
# None of these takes its output's size from the values that change at each turn.
ARITHMETIC = {"Add", "And", "Cast", "Constant", "Gather", "Identity", "Less", "MatMul", "Mul"}
ARITHMETIC |= {"Slice", "Split", "Squeeze", "Sub"}
MAX_BODY_NODES = 100
TRIAL_STEPS, TRIAL_ROWS = 4, 3


@dataclass(frozen=True)
class _Turn:
    carried: list[np.ndarray]
    scanned: list[np.ndarray]
    arguments: dict[str, list[np.ndarray]]  # of each kind of curve


@dataclass(frozen=True)
class _Body:
    node: Node
    net: Builder
    sequence: str  # the name under which it reads the network's values

    def run(
        self, turn: int, inputs: np.ndarray, carried: list[np.ndarray], gates: float | None = None
    ) -> _Turn:
        """On constant `inputs` of [steps, rows, channels]. `gates` stands in for every sigmoid."""
        graph, arguments = (
            self.node.attributes["body"],
            {name: list[np.ndarray]() for name in CURVES},
        )
        given = np.array(turn), np.array(True), *carried
        values = self.node.scope | {self.sequence: inputs}
        values |= {tensor.name: as_array(tensor) for tensor in graph.initializer}
        values |= {each.name: value for each, value in zip(graph.input, given, strict=True)}
        for node in graph.node:
            if node.op_type in CURVES:
                arguments[node.op_type].append(sums := np.asarray(values[node.input[0]], float))
                is_held = gates is not None and node.op_type == "Sigmoid"
                level = np.full(sums.shape, gates) if is_held else CURVES[node.op_type](sums)
                values[node.output[0]] = level
            else:
                lower_node(node, self.node.opset, values, self.net)
        outputs = [np.asarray(values[each.name]) for each in graph.output[1:]]
        require(
            [np.shape(each) for each in carried]
            == [each.shape for each in outputs[: len(carried)]],
            NOT_A_GRU,
        )
        return _Turn(outputs[: len(carried)], outputs[len(carried) :], arguments)


@operator("Loop")
def _loop(node: Node, net: Builder) -> tuple[Value | None, ...]:
    nodes = node.attributes["body"].node if hasattr(node.attributes.get("body"), "node") else []
    kinds = [each.op_type if each.domain in STANDARD_DOMAINS else "" for each in nodes]
    is_plain = set(kinds) <= ARITHMETIC | CURVES.keys() and len(kinds) <= MAX_BODY_NODES
    require(is_plain and [kinds.count(name) for name in CURVES] == [2, 1], NOT_A_GRU)
    read = {name: node.scope.get(name) for each in nodes for name in each.input}
    traced = {name: value for name, value in read.items() if isinstance(value, Traced)}
    require(len(traced) == 1, NOT_A_GRU)
    ((name, sequence),) = traced.items()
    require(len(sequence.shape) == 3 and not sequence.ending, NOT_A_GRU)
    steps, batch, channels = sequence.shape
    require(node.constant(0).tolist() == steps, "it must take one turn for each step")

    body, carried = _Body(node, net, name), [node.constant(n) for n in range(2, len(node.inputs))]
    random = np.random.default_rng(0)
    after = body.run(0, random.normal(size=(1, batch, channels)), carried).carried
    changed = [n for n, each in enumerate(after) if each.ndim and (each != carried[n]).any()]
    require(len(changed) == 1 and carried[changed[0]].ndim == 2, NOT_A_GRU)
    (state,) = changed
    require_zero_state(carried[state])
    direction = _matching_gru(body, carried, state, min(steps, TRIAL_STEPS), channels)
    every, final = add_recurrent(net, sequence, (direction,))
    finals = [
        Traced(final.tensor, final.index[0]) if n == state else None for n in range(len(carried))
    ]
    scans = len(node.outputs) - len(carried)
    return *finals, *[Traced(every.tensor, every.index[:, 0])] * scans


def _matching_gru(
    body: _Body, carried: list[np.ndarray], state: int, steps: int, channels: int
) -> Direction:
    def with_state(hidden: np.ndarray) -> list[np.ndarray]:
        return [hidden if n == state else each for n, each in enumerate(carried)]

    units = carried[state].shape[1]
    body.net.reserve([1 + channels + units] * 2)
    ones, hidden = np.hsplit(np.eye(1 + channels + units)[:, 1:], [channels])
    shut, opened = (body.run(0, ones[None], with_state(hidden), gates) for gates in (0, 1))
    candidates = list(_candidates(shut, opened, channels))
    # The inputs are scaled so that the gates neither saturate nor stand still.
    sizes = np.abs(candidates[0].input_weights).max(axis=(0, 1))
    inputs = np.random.default_rng(0).normal(size=(steps, TRIAL_ROWS, channels))
    inputs /= np.where(sizes, sizes, 1)
    now, history = with_state(np.zeros((TRIAL_ROWS, units))), []
    for turn in range(steps):
        result = body.run(turn, inputs, now)
        history.append((now := result.carried)[state])
        require(all(np.array_equal(each, now[state]) for each in result.scanned), NOT_A_GRU)
    for direction in candidates:
        if np.allclose(direction.run(inputs.swapaxes(0, 1)), np.stack(history, axis=1), atol=1e-9):
            return direction
    raise ValueError(NOT_A_GRU)


def _candidates(shut: _Turn, opened: _Turn, channels: int) -> Iterator[Direction]:
    """Either sigmoid may be the reset gate, and that may act before or after the weights."""
    (without_state,), (with_state,) = shut.arguments["Tanh"], opened.arguments["Tanh"]
    for gates in (shut.arguments["Sigmoid"], shut.arguments["Sigmoid"][::-1]):
        sums = np.array([*gates, with_state])
        weights = (sums[:, 1:] - sums[:, :1]).swapaxes(1, 2)
        for candidate_bias in (with_state[0] - without_state[0], None):
            yield Direction(
                input_weights=weights[:, :, :channels],
                weights=weights[:, :, channels:],
                bias=np.array([gates[0][0], gates[1][0], without_state[0]]),
                candidate_bias=candidate_bias,
            )
