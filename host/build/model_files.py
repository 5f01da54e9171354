"""Opens the model and the example rows that `octavo generate` is given."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.categories import Categories
from octavo.models.files import is_description, load_estimator
from octavo.models.headings import places_by_name
from octavo.models.importers.onnx import OnnxNetwork
from octavo.models.model import Model
from octavo.pipeline.description import load_description

if TYPE_CHECKING:
    from octavo.recordings.table import Table


def load_model_file(path: Path, allow_pickle: bool = False) -> Any:
    """A Description from a model.json, or else what `compile_model` takes."""
    return load_description(path) if is_description(path) else load_estimator(path, allow_pickle)


def example_shape(path: Path | None) -> tuple[int, ...] | None:
    """That of one row, if the file records it."""
    return _array(path).shape[1:] if path and path.suffix.lower() == ".npy" else None


def _array(path: Path) -> np.ndarray:
    try:
        return np.load(path)
    except (ValueError, EOFError) as error:
        raise OctavoError(f"{path} is not an array of numbers: {error}") from error


def load_examples(path: Path, estimator: Any) -> np.ndarray:
    """Rows from a .npy file or a table. Named features are found by their headings."""
    from octavo.models.importers.estimator import import_estimator, in_fitted_type

    is_network = isinstance(estimator, OnnxNetwork)
    model = estimator.model if is_network else import_estimator(estimator)
    keeps_type = path.suffix.lower() == ".npy"
    rows = _array(path) if keeps_type else _table_rows(path, model)
    if is_network:
        rows = estimator.signature.flattened(rows)
    if rows.ndim != 2 or rows.shape[1] != model.n_features or not len(rows):
        raise OctavoError(
            f"{path} holds a table of shape {rows.shape}, "
            f"but the model takes rows of {model.n_features} features"
        )
    return rows if keeps_type or is_network else in_fitted_type(estimator, rows)


def _table_rows(path: Path, model: Model) -> np.ndarray:
    from octavo.pipeline.reading_settings import Reading
    from octavo.recordings import read_signals
    from octavo.recordings.formats import read_table

    if names := [name.strip() for name in model.feature_names or ()]:
        table = read_table(path, Reading())
        places = places_by_name(table.headings)
        if set(names) <= set(places):
            known = {own.column: own for own in model.categories}
            read = set(model.columns_read().tolist())
            columns = [
                _numbers(table, places[name], known.get(at), at in read)
                for at, name in enumerate(names)
            ]
            _warn(table.report())
            return np.column_stack(columns)
    signals = read_signals(path)
    _warn(signals.notes)
    rows, width = signals.values, model.n_features
    # pandas saves an array with numbers for headings and, by default, an index.
    if np.array_equal(rows[0, -width:], np.arange(width)):
        rows = rows[1:]
    indexed = rows.shape[1] > width and np.array_equal(rows[:, 0], np.arange(len(rows)))
    return rows[:, 1:] if indexed else rows


def _warn(notes: list[str]) -> None:
    for note in notes:
        warnings.warn(note, stacklevel=2)


def _numbers(
    table: "Table", place: int, categories: Categories | None, is_read: bool
) -> np.ndarray:
    values, is_text = table.parsed(place)
    if categories is None or categories.labels == categories.codes:
        if is_read and is_text.any():
            row = int(is_text.argmax())
            error = table.error(row, table.complaint(row, place, "a number"))
            if is_text.all():
                raise error
            table.notes.append(f"{error}; {is_text.sum():,} such left blank")
        return np.where(is_text.all(), 0, values)  # text, in a column that the pipeline drops
    texts = table.texts(place)
    labels = (str(label).strip().removesuffix(".0") for label in categories.labels)
    codes = {"": np.nan} | dict(zip(labels, categories.codes, strict=True))
    if not is_text.any() and not set(texts) <= set(codes):
        return values  # they are codes already
    return np.array([codes.get(text, categories.unseen) for text in texts])
