"""NumPy arrays as schema fields: read-only in memory, nested lists in files."""

from typing import Annotated, Any

import numpy as np
from pydantic import GetPydanticSchema, model_serializer
from pydantic_core import core_schema

from octavo.common.schema import Schema


def _array_field(dtype: type, dimensions: int) -> GetPydanticSchema:
    def validate(value: Any) -> np.ndarray:
        given = np.asarray(value)
        if given.dtype.kind not in "biuf" or given.ndim != dimensions:
            raise ValueError(f"must be a {dimensions}-dimensional array of numbers")
        if not np.isfinite(given).all():
            raise ValueError("must be finite")
        with np.errstate(invalid="ignore"):
            array: np.ndarray = given.astype(dtype, order="C")
        if dtype is not float and (array != given).any():
            raise ValueError(f"must hold values of type {dtype.__name__}")
        array.flags.writeable = False
        return array

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(validate))


Vector = Annotated[np.ndarray, _array_field(float, 1)]
Matrix = Annotated[np.ndarray, _array_field(float, 2)]
Cube = Annotated[np.ndarray, _array_field(float, 3)]
Indices = Annotated[np.ndarray, _array_field(int, 1)]
Flags = Annotated[np.ndarray, _array_field(bool, 1)]


class ArraySchema(Schema):
    """A schema with array fields, which pydantic cannot compare, hash or dump unaided."""

    @model_serializer
    def _as_plain_data(self) -> dict[str, Any]:
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in self}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.plain() == other.plain()

    def __hash__(self) -> int:
        return hash(repr(self.plain()))


def is_sparse(rows: Any) -> bool:
    return hasattr(rows, "tocsr")


def dense(matrix: Any) -> np.ndarray:
    if hasattr(matrix, "iloc") and matrix.ndim == 2:  # pandas' own missing value is no float
        columns = [column.to_numpy(float, na_value=np.nan) for _, column in matrix.items()]
        return np.array(columns).T
    return np.asarray(matrix.toarray() if is_sparse(matrix) else matrix, dtype=float)


def require(condition: Any, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_shape(name: str, array: np.ndarray, *shape: int) -> None:
    require(array.shape == shape, f"{name} has shape {array.shape}, but must have {shape}")


def require_indices(name: str, indices: Any, count: int) -> None:
    indices = np.asarray(indices)
    require(((indices >= 0) & (indices < count)).all(), f"{name} must lie in 0..{count - 1}")
