"""Operators that only move values. Each does the same to a constant and to a traced index."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from octavo.common.arrays import require
from octavo.models.forms.network import MAX_TENSOR
from octavo.models.importers.onnx.constants import fold, is_constant
from octavo.models.importers.onnx.graph import IN_TRAINING, NUMBER_TYPES, Node, operator
from octavo.models.importers.onnx.tracing import OTHER_ROW, ZERO, Builder, Joined, Traced, Value

Move = Callable[[Node, np.ndarray, Builder], np.ndarray]


def moves(*names: str, keeps_all: bool = True) -> Callable[[Move], Move]:
    """Registers a function of the first input's array. Without `keeps_all`, it picks or adds."""

    def register(move: Move) -> Move:
        @operator(*names, after_ending=keeps_all, takes_joined=True)
        def lower(node: Node, net: Builder) -> Value:
            value = node.value(0)
            if not isinstance(value, Traced):
                return move(node, value, net)
            index = np.asarray(move(node, value.index, net))
            moved = Joined.of(index) if isinstance(value, Joined) else replace(value, index=index)
            return moved if keeps_all or isinstance(moved, Joined) else net.narrowed(moved)

        return move

    return register


@moves("Identity", "Dropout")
def _identity(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    require(not node.constant(2, False).any(), IN_TRAINING)
    return array


@operator("Cast", "CastLike", after_ending=True)
def _cast(node: Node, net: Builder) -> Value:
    value = node.value(0)
    if node.operator == "Cast":
        require(node.attributes["to"] in NUMBER_TYPES, "its type is not an ordinary number")
        dtype = np.dtype(NUMBER_TYPES[node.attributes["to"]])
    else:
        dtype = getattr(node.value(1), "dtype", np.dtype(np.float32))
    if not isinstance(value, Traced):
        return value.astype(dtype)
    is_exact = dtype.itemsize >= 4 and (dtype.kind == "f" or value.ending == "argmax")
    require(is_exact, f"it rounds the network's values to {dtype}")
    return value


@moves("Reshape")
def _reshape(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    shape = node.constant(1).tolist()
    require(min(shape, default=0) >= -1, "its shape is negative")
    if not node.attributes.get("allowzero"):
        shape = [length or array.shape[axis] for axis, length in enumerate(shape)]
    return array.reshape(shape)


@moves("Flatten")
def _flatten(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    axis = node.attributes.get("axis", 1)
    return array.reshape(math.prod(array.shape[:axis]), math.prod(array.shape[axis:]))


@moves("Squeeze")
def _squeeze(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    return array.squeeze(tuple(np.ravel(node.setting("axes", 1, []))) or None)


@moves("Unsqueeze")
def _unsqueeze(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    return np.expand_dims(array, node.setting("axes", 1))


@moves("Transpose")
def _transpose(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    return array.transpose(node.attributes.get("perm"))


@moves("Expand", keeps_all=False)
def _expand(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    net.reserve(shape := np.broadcast_shapes(array.shape, tuple(node.constant(1).tolist())))
    return np.broadcast_to(array, shape)


@moves("Tile", keeps_all=False)
def _tile(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    net.reserve([*array.shape, *(repeats := node.constant(1).tolist())])
    return np.tile(array, repeats)


@moves("Gather", keeps_all=False)
def _gather(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    axis = normalize_axis_index(node.attributes.get("axis", 0), array.ndim)
    indices = node.constant(1)
    net.reserve((*array.shape[:axis], *indices.shape, *array.shape[axis + 1 :]))
    return array.take(indices, axis)


@moves("GatherND", keeps_all=False)
def _gather_nd(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    require(not node.attributes.get("batch_dims"), "it is supported only without batch_dims")
    indices = node.constant(1)
    net.reserve((*indices.shape[:-1], *array.shape[indices.shape[-1] :]))
    return array[tuple(np.moveaxis(indices, -1, 0))]


@operator("Where")
def _where(node: Node, net: Builder) -> Value:
    if is_constant(node):
        return fold(node, net)
    net.reserve(np.broadcast_shapes(*(node.value(position).shape for position in range(3))))
    choices = [_in_any_tensor(node.value(position)) for position in (1, 2)]
    others = np.minimum(*choices) == OTHER_ROW
    return Joined.of(np.where(others, OTHER_ROW, np.where(node.constant(0), *choices)))


@moves("Slice", keeps_all=False)
def _slice(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    starts, ends = node.setting("starts", 1), node.setting("ends", 2)
    axes = normalize_axis_tuple(node.setting("axes", 3, range(len(starts))), array.ndim)
    steps = node.setting("steps", 4, [1] * len(starts))
    slices = [slice(None)] * array.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        # Going backwards from before the first value, Python takes nothing and ONNX takes that.
        slices[axis] = slice(max(start, -array.shape[axis]), end, step)
    return array[tuple(slices)]


@operator("Split")
def _split(node: Node, net: Builder) -> tuple[Value, ...]:
    value, parts = node.value(0), len(node.outputs)
    array = value.index if isinstance(value, Traced) else value
    axis = normalize_axis_index(node.attributes.get("axis", 0), array.ndim)
    sizes = node.setting("split", 1) or [-(-array.shape[axis] // parts)] * parts
    require(len(sizes) == parts and min(sizes) >= 0, "its sizes do not suit its outputs")
    pieces = np.split(array, np.cumsum(sizes[:-1], dtype=int), axis)
    if isinstance(value, Traced):
        return tuple(net.narrowed(replace(value, index=piece)) for piece in pieces)
    return tuple(pieces)


@moves("Pad", keeps_all=False)
def _pad(node: Node, array: np.ndarray, net: Builder) -> np.ndarray:
    mode, fill = node.attributes.get("mode", "constant"), node.setting("value", 2, 0)
    require(mode in ("constant", "edge", "reflect", "wrap"), "its mode is unknown")
    if not is_constant(node):
        require(mode != "constant" or not np.any(fill), "only padding with zeros is supported")
        fill = ZERO
    pads = np.zeros((array.ndim, 2), int)
    axes = normalize_axis_tuple(node.setting("axes", 3, range(array.ndim)), array.ndim)
    pads[list(axes)] = np.reshape(node.setting("pads", 1), (2, len(axes))).T
    cuts, pads = (-pads).clip(0), pads.clip(0)
    net.reserve(map(sum, zip(array.shape, *pads.T.tolist(), strict=True)))
    require(mode == "constant" or not cuts.any(), "it cuts, which is supported only with zeros")
    array = np.pad(array, pads, mode, **({"constant_values": fill} if mode == "constant" else {}))
    require((cuts.sum(axis=1) <= array.shape).all(), "it cuts off more than there is")
    return array[tuple(map(slice, cuts[:, 0], array.shape - cuts[:, 1]))]


@operator("Concat")
def _concat(node: Node, net: Builder) -> Value:
    values = [node.value(position) for position in range(len(node.inputs))]
    net.reserve([sum(math.prod(value.shape) for value in values)])
    if is_constant(node):
        return np.concatenate(cast(list[np.ndarray], values), node.attributes["axis"])
    index = np.concatenate(list(map(_in_any_tensor, values)), node.attributes["axis"])
    return Joined.of(index)


def _in_any_tensor(value: Value) -> np.ndarray:
    if isinstance(value, Traced):
        return np.where(value.index >= 0, value.tensor * MAX_TENSOR + value.index, value.index)
    require(not value.any(), "only padding with zeros is supported")
    return np.full(value.shape, ZERO)
