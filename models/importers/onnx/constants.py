"""Operators that are worked out here, once: constants, and exporters' sums about shapes."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from octavo.common.arrays import require
from octavo.models.importers.onnx.graph import Node, operator
from octavo.models.importers.onnx.tracing import Builder, Value


def _divide(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Whole numbers are rounded towards zero."""
    if first.dtype.kind == "f":
        return first / second
    require(second.all(), "it divides by zero")
    return (first - np.fmod(first, second)) // second


FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Ceil": np.ceil,
    "Div": _divide,
    "Equal": np.equal,
    "Exp": np.exp,
    "Floor": np.floor,
    "Greater": np.greater,
    "Less": np.less,
    "Log": np.log,
    "Max": lambda *values: reduce(np.maximum, values),
    "Min": lambda *values: reduce(np.minimum, values),
    "Mod": np.mod,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Pow": lambda base, power: np.power(base, power).astype(base.dtype),
    "Reciprocal": np.reciprocal,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Sum": lambda *values: reduce(np.add, values),
    "Where": np.where,
}
REDUCTIONS: dict[str, Callable[..., np.ndarray]] = {
    "ReduceL2": lambda values, **axes: np.sqrt(np.sum(values**2, **axes)),
    "ReduceMax": np.max,
    "ReduceMean": np.mean,
    "ReduceProd": np.prod,
    "ReduceSum": np.sum,
}


def is_constant(node: Node) -> bool:
    return all(isinstance(value, np.ndarray | None) for value in node.inputs)


def reduced_axes(node: Node) -> tuple[int, ...]:
    rank = len(node.value(0).shape)
    everything = () if node.attributes.get("noop_with_empty_axes") else range(rank)
    return normalize_axis_tuple(node.setting("axes", 1) or tuple(everything), rank)


@operator("And", "Ceil", "Equal", "Exp", "Floor", "Greater", "Less", "Not", "Pow")
@operator("Mod", "Reciprocal", "Sqrt", "ReduceL2", "ReduceProd")
def fold(node: Node, net: Builder) -> Value:
    require(is_constant(node), "it is supported only on constants")
    values = [node.constant(position) for position in range(len(node.inputs))]
    if node.operator in REDUCTIONS:
        keep = bool(node.attributes.get("keepdims", 1))
        reduced = REDUCTIONS[node.operator](values[0], axis=reduced_axes(node), keepdims=keep)
        return np.asarray(reduced, values[0].dtype)
    net.reserve((len(values), *np.broadcast_shapes(*(value.shape for value in values))))
    return (np.fmod if node.attributes.get("fmod") else FUNCTIONS[node.operator])(*values)


@operator("Constant")
def _constant(node: Node, net: Builder) -> Value:
    ((name, value),) = node.attributes.items()
    require(name.startswith(("value_float", "value_int")) or name == "value", f"it is a {name}")
    return np.asarray(value, np.float32 if "float" in name else np.int64 if "int" in name else None)


@operator("ConstantOfShape")
def _constant_of_shape(node: Node, net: Builder) -> Value:
    net.reserve(shape := node.constant(0).tolist())
    return np.full(shape, node.attributes.get("value", np.zeros(1, np.float32)).reshape(()))


@operator("Range")
def _range(node: Node, net: Builder) -> Value:
    start, limit, delta = (node.constant(position).item() for position in range(3))
    net.reserve([math.ceil((limit - start) / delta)])
    return np.arange(start, limit, delta).astype(node.constant(0).dtype)


@operator("Shape", after_ending=True, takes_joined=True)
def _shape(node: Node, net: Builder) -> Value:
    part = slice(node.attributes.get("start"), node.attributes.get("end"))
    return np.array(node.value(0).shape[part], np.int64)


@operator("Size", after_ending=True)
def _size(node: Node, net: Builder) -> Value:
    return np.array(math.prod(node.value(0).shape), np.int64)
