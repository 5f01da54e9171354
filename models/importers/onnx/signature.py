"""A graph's input: which axis is the batch, and what shape a row has."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from octavo.common.arrays import dense
from octavo.common.errors import OctavoError
from octavo.models.forms.network import MAX_TENSOR
from octavo.models.importers.onnx.file import MAX_VALUES, quoted
from octavo.models.importers.onnx.graph import NUMBER_TYPES

MAX_AXES = 8
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Signature:
    row_shape: Shape
    batch: int
    batch_axis: int | None
    dtype: np.dtype

    def as_input(self, batch: np.ndarray) -> np.ndarray:
        """From [batch, *row_shape], as the graph takes it."""
        return batch[0] if self.batch_axis is None else np.moveaxis(batch, 0, self.batch_axis)

    @property
    def order(self) -> str:
        """For the header."""
        lengths = _long_axes(self.row_shape)
        strides = [math.prod(lengths[axis + 1 :]) for axis in range(len(lengths))]
        terms = [
            f"{stride} * {letter}" for stride, letter in zip(strides, "ijklmnop", strict=False)
        ]
        place = " + ".join(terms).replace("+ 1 * ", "+ ")
        return f"x holds the network's input, of shape {self.row_shape}, flattened" + (
            f": [{', '.join('ijklmnop'[: len(lengths)])}] is x[{place}]." if lengths[1:] else "."
        )

    def flattened(self, rows: Any) -> np.ndarray:
        """A table, from rows that are flat already or have the network's own shape."""
        table, size = as_numbers(rows), math.prod(self.row_shape)
        if table.ndim < 2 or _long_axes(table.shape[1:]) not in (
            _long_axes(self.row_shape),
            _long_axes((size,)),
        ):
            advice = ""
            if table.shape == self.row_shape:
                advice = "; put the one row in a list"
            elif _long_axes(table.shape[:0:-1]) == _long_axes(self.row_shape):
                advice = "; swap their axes"
            raise OctavoError(
                f"the network takes rows of shape {self.row_shape}, or flattened to {size} values, "
                f"but these are an array of shape {table.shape}{advice}"
            )
        return table.reshape(len(table), size)


def as_numbers(rows: Any) -> np.ndarray:
    try:
        return dense(rows.detach().cpu().double().numpy() if hasattr(rows, "detach") else rows)
    except (TypeError, ValueError) as error:
        raise OctavoError(f"the rows must be an array of numbers: {error}") from error


def signatures(graph: Any, row_shape: Shape | None) -> list[Signature]:
    """The ways to read the input, likeliest first. `row_shape` settles the axes left open."""
    if len(graph.input) != 1:
        raise OctavoError(_not_one_input([each.name for each in graph.input]))
    name, declared = quoted(graph.input[0].name), graph.input[0].type.tensor_type
    dtype = np.dtype(NUMBER_TYPES.get(declared.elem_type, "O"))
    if dtype not in (np.float32, np.float64):
        raise OctavoError(f"the network's input {name} must be a tensor of float32 or float64")
    lengths = [axis.dim_value if axis.dim_value > 0 else None for axis in declared.shape.dim]
    if not 1 <= len(lengths) <= MAX_AXES:
        raise OctavoError(f"the network's input {name} must state a shape of 1 to {MAX_AXES} axes")

    found = []
    for axis in _batch_axes(lengths, row_shape):
        row = _settled([n for place, n in enumerate(lengths) if place != axis], row_shape, name)
        batch = 1 if axis is None else lengths[axis] or 1
        if math.prod(row) <= MAX_TENSOR and batch * math.prod(row) <= MAX_VALUES:
            found.append(Signature(row, batch, axis, dtype))
    if not found:
        raise OctavoError(
            f"the network's input {name} is too large: a row may hold {MAX_TENSOR:,} values, "
            f"and a batch {MAX_VALUES:,}"
        )
    return found


def _batch_axes(lengths: list[int | None], example: Shape | None) -> list[int | None]:
    """It may be the second of three, as PyTorch's recurrent layers have it by default."""
    match lengths:
        case [_]:
            return [None]
        case [None, 1 | None, int(channels)] if example and example[1:] == (channels,):
            return [1] if lengths[1] and example[0] > 1 else [0, 1]
        case [1 | None, *_]:
            return [0]
        case [_, None, _]:
            return [1]
    return [0, 1, None] if len(lengths) == 3 else [0, None]


def _long_axes(shape: Shape) -> Shape:
    return tuple(length for length in shape if length != 1)


def _settled(lengths: list[int | None], example: Shape | None, name: str) -> Shape:
    known = math.prod(filter(None, lengths))
    if None not in lengths:
        return tuple(filter(None, lengths))
    if example and all(example) and lengths.count(None) == 1 and not math.prod(example) % known:
        return tuple(length or math.prod(example) // known for length in lengths)
    if example and all(example) and len(example) == len(lengths):
        return tuple(length or given for length, given in zip(lengths, example, strict=True))
    shape = ", ".join(str(length or "?") for length in lengths)
    raise OctavoError(
        f"the network's input {name} has rows of shape ({shape}), and the C needs a fixed size. "
        "Give example rows of that shape, or export it with only the batch axis dynamic"
    )


def _not_one_input(names: list[str]) -> str:
    if not names:
        return "the network's output depends on no input"
    problem = f"the network has {len(names)} inputs ({', '.join(map(quoted, names[:4]))})"
    if any("normalization" in str(name) for name in names[1:]):
        return (
            f"{problem}: the exporter left a Normalization layer's mean and variance out of the "
            "file. Use a Rescaling layer in its place, or export with KERAS_BACKEND=torch"
        )
    return f"{problem}, and only one is supported"
