"""Walks a graph's nodes, handing each to the function that lowers its operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from pydantic import ValidationError

from octavo.common.arrays import require
from octavo.common.errors import OctavoError
from octavo.common.schema import first_problem, import_modules
from octavo.models.importers.onnx.file import IR_VERSION, STANDARD_DOMAINS, quoted
from octavo.models.importers.onnx.tracing import Builder, Joined, Traced, Value

# What NumPy and ONNX raise when a node's inputs do not suit it.
MALFORMED = (ArithmeticError, LookupError, TypeError, ValueError)
IN_TRAINING = "it was exported in training mode; call the network's eval() first"
# By their codes in TensorProto.DataType.
NUMBER_TYPES = {1: "f4", 2: "u1", 3: "i1", 5: "i2", 6: "i4", 7: "i8", 9: "?", 10: "f2", 11: "f8"}


@dataclass(frozen=True)
class Node:
    operator: str
    opset: int
    inputs: list[Value | None]
    outputs: Sequence[str]  # an empty name for one that is not wanted
    attributes: dict[str, Any]  # text is decoded, and a tensor is an array
    scope: dict[str, Value]  # every value so far, which a subgraph may read

    def value(self, position: int) -> Value:
        value = self.inputs[position]
        require(value is not None, f"it lacks input {position}")
        assert value is not None
        return value

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def traced(self, position: int = 0) -> Traced:
        value = self.value(position)
        if not isinstance(value, Traced):
            raise ValueError(f"its input {position} must come from the network's input")
        return value

    def constant(self, position: int, default: Any = None) -> np.ndarray:
        if default is not None and not self.has(position):
            return np.asarray(default)
        value = self.value(position)
        if isinstance(value, Traced):
            raise ValueError(f"its input {position} must be a constant")
        return value

    def setting(self, name: str, position: int, default: Any = None) -> Any:
        """As plain numbers: what early opsets give as an attribute, and later ones as an input."""
        if self.has(position):
            return self.constant(position).tolist()
        return self.attributes.get(name, default)


Lowering = Callable[[Node, Builder], Value | tuple[Value | None, ...]]
Function = TypeVar("Function", bound=Lowering)
OPERATORS: dict[str, Lowering] = {}
_AFTER_ENDING: set[str] = set()
_TAKES_JOINED: set[str] = set()


def operator(
    *names: str, after_ending: bool = False, takes_joined: bool = False
) -> Callable[[Function], Function]:
    """With `after_ending`, it keeps a value's `ending`, so it may follow a softmax.

    With `takes_joined`, its first input may be a Joined.
    """

    def register(lowering: Function) -> Function:
        OPERATORS.update(dict.fromkeys(names, lowering))
        _AFTER_ENDING.update(names if after_ending else ())
        _TAKES_JOINED.update(names if takes_joined else ())
        return lowering

    return register


def require_known_operators(graph: Any) -> None:
    import_modules("octavo.models.importers.onnx")
    for node in graph.node:
        if node.domain not in STANDARD_DOMAINS or node.op_type not in OPERATORS:
            raise OctavoError(f"{_title(node)} is not supported")


def trace(model: Any, given: Traced, net: Builder) -> Value:
    """The graph's output, from its input."""
    graph = model.graph
    values: dict[str, Value] = {graph.input[0].name: given}
    for tensor in graph.initializer:
        try:
            require(tensor.name not in values, "another has the same name")
            values[tensor.name] = as_array(tensor)
        except MALFORMED as error:
            raise OctavoError(f"tensor {quoted(tensor.name)}: {one_line(error)}") from error
    for node in graph.node:
        try:
            with np.errstate(all="ignore"):
                lower_node(node, model.opset_import[0].version, values, net)
        except MALFORMED as error:
            raise OctavoError(f"{_title(node)} cannot be imported: {one_line(error)}") from error
    if graph.output[0].name not in values:
        raise OctavoError(f"nothing gives the graph's output {quoted(graph.output[0].name)}")
    return values[graph.output[0].name]


def as_array(tensor: Any) -> np.ndarray:
    from onnx import numpy_helper

    require(tensor.data_type in NUMBER_TYPES, "its type is not one of the ordinary numbers")
    return numpy_helper.to_array(tensor)


def one_line(error: Exception) -> str:
    text = first_problem(error) if isinstance(error, ValidationError) else str(error)
    printable = "".join(each if each.isprintable() else " " for each in text[:300])
    return " ".join(printable.split())


def _title(node: Any) -> str:
    name = node.name or next(iter(node.output), "")
    kind = quoted(node.op_type).strip("'")
    domain = "" if node.domain in STANDARD_DOMAINS else f" of {quoted(node.domain)}"
    return f"node {quoted(name)} (operator {kind}{domain})"


def lower_node(proto: Any, opset: int, values: dict[str, Value], net: Builder) -> None:
    _check_against_schema(proto, opset)
    for position, name in enumerate(proto.input):
        require(not name or name in values, f"no earlier node gives its input {quoted(name)}")
        stays_joined = position == 0 and proto.op_type in _TAKES_JOINED
        if isinstance(given := values.get(name), Joined) and not stays_joined:
            values[name] = net.merged(given)
    inputs = [values[name] if name else None for name in proto.input]
    for value in inputs:
        net.reserve(() if value is None else value.shape)
        if isinstance(value, Traced) and value.ending and proto.op_type not in _AFTER_ENDING:
            raise ValueError(f"it follows a {value.ending}, which must end the network")
    attributes = {each.name: _attribute(each) for each in proto.attribute}
    node = Node(proto.op_type, opset, inputs, proto.output, attributes, values)
    results = OPERATORS[node.operator](node, net)
    for name, result in zip(
        proto.output, results if isinstance(results, tuple) else (results,), strict=False
    ):
        if name and result is not None:
            require(name not in values, f"its output {quoted(name)} is given twice")
            values[name] = result if isinstance(result, Traced) else np.asarray(result)


def _check_against_schema(proto: Any, opset: int) -> None:
    from onnx import checker

    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = IR_VERSION, dict.fromkeys(STANDARD_DOMAINS, opset)
    # The checker cannot see the names that a subgraph takes from around it.
    if not any(each.HasField("g") for each in proto.attribute):
        try:
            checker.check_node(proto, context)
        except UnicodeDecodeError as error:
            raise ValueError("its text is damaged") from error
        except (checker.ValidationError, RuntimeError) as error:
            raise ValueError(str(error).partition("\n")[0]) from error


def _attribute(attribute: Any) -> Any:
    from onnx import helper

    value = helper.get_attribute_value(attribute)
    if attribute.type == attribute.STRINGS:
        return [each.decode() for each in value]
    if attribute.type == attribute.TENSOR:
        return as_array(value)
    return value.decode() if isinstance(value, bytes) else value
