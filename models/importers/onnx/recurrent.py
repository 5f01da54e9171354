"""The LSTM and GRU operators."""

import numpy as np

from octavo.common.arrays import require, require_shape
from octavo.models.forms.recurrent_layer import Direction, RecurrentLayer
from octavo.models.importers.onnx.graph import Node, operator
from octavo.models.importers.onnx.tracing import Builder, Traced, Value, first_row

ACTIVATIONS = {"LSTM": ["sigmoid", "tanh", "tanh"], "GRU": ["sigmoid", "tanh"]}
GATES = {"LSTM": 4, "GRU": 3}
REVERSED = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}
BIAS, LENGTHS, INITIAL_HIDDEN, INITIAL_CELLS, PEEPHOLES = range(3, 8)


def require_zero_state(state: Value) -> None:
    require(not isinstance(state, Traced) and not state.any(), "its state must start from zeros")


def add_recurrent(
    net: Builder, value: Traced, directions: tuple[Direction, ...]
) -> tuple[Traced, Traced]:
    """From [steps, batch, channels], to [steps, directions, batch, units] and its final values."""
    tensor = net.arrange(value.tensor, first_row(value.index.swapaxes(0, 1)))
    tensor = net.add(RecurrentLayer(directions=directions), tensor)
    index = net.batch_index(tensor, value.shape[1])
    index = np.moveaxis(index.reshape(*index.shape[:2], len(directions), -1), 0, 2)
    final = [index[0 if each.reverse else -1, at] for at, each in enumerate(directions)]
    return Traced(tensor, index), net.narrowed(Traced(tensor, np.array(final)))


@operator("LSTM", "GRU")
def _recurrent(node: Node, net: Builder) -> tuple[Value, ...]:
    value = node.traced()
    require(not node.attributes.get("layout"), "ONNX Runtime does not run it with the batch first")
    require(len(value.shape) == 3, "its input must have three axes")
    steps = value.shape[0]
    require((node.constant(LENGTHS, steps) == steps).all(), "every sequence must fill the window")
    for position in filter(node.has, (INITIAL_HIDDEN, INITIAL_CELLS)):
        require_zero_state(node.value(position))
    return add_recurrent(net, value, _directions(node))


def _directions(node: Node) -> tuple[Direction, ...]:
    given, gates = node.attributes, GATES[node.operator]
    require(given.get("direction", "forward") in REVERSED, "its direction is unknown")
    reverses = REVERSED[given.get("direction", "forward")]
    usual = ACTIVATIONS[node.operator] * len(reverses)
    activations = [name.lower() for name in given.get("activations", usual)]
    require(activations == usual, "its activations must be the usual sigmoid and tanh")
    require("clip" not in given, "it clips its gates' sums")
    require(not given.get("input_forget"), "it couples its input and forget gates")
    require(not node.constant(PEEPHOLES, 0).any(), "it has peepholes")
    inputs, weights = node.constant(1).astype(float), node.constant(2).astype(float)
    units = weights.shape[-1]
    require(given.get("hidden_size", units) == units, "its weights do not suit its hidden_size")
    require_shape("W", inputs, len(reverses), gates * units, inputs.shape[-1])
    require_shape("R", weights, len(reverses), gates * units, units)
    biases = node.constant(BIAS, np.zeros((len(reverses), 2 * gates * units))).astype(float)
    require_shape("B", biases, len(reverses), 2 * gates * units)
    directions = []
    for at, reverse in enumerate(reverses):
        bias, recurrent_bias = biases[at].reshape(2, gates, units)
        candidate_bias = None
        if given.get("linear_before_reset"):
            candidate_bias, recurrent_bias = recurrent_bias[2], recurrent_bias * [[1], [1], [0]]
        directions.append(
            Direction(
                input_weights=inputs[at].reshape(gates, units, -1),
                weights=weights[at].reshape(gates, units, units),
                bias=bias + recurrent_bias,
                candidate_bias=candidate_bias,
                reverse=reverse,
            )
        )
    return tuple(directions)
