"""A pipeline's steps, as what they do to each column."""

import functools
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from octavo.models.categories import as_label
from octavo.models.importers.columns import Action, Column
from octavo.models.importers.recoding import Recoding
from octavo.models.importers.registry import Registry, identity, refuse

PIPELINES = {("sklearn", "Pipeline"), ("imblearn", "Pipeline")}
Columns = list[Column]
MAX_DERIVED = 4_096  # columns from one step; in float32, that is twice the ATmega2560's RAM
transformer: Registry[Callable[[Any, Columns], Columns]] = Registry("a pipeline step")


def flat_steps(*steps: Any) -> list[Any]:
    """The steps that do something, out of the pipelines and freezers that hold them."""
    flat = []
    for step in steps:
        if identity(step) in PIPELINES:
            flat += flat_steps(*(inner for _, inner in step.steps))
        elif identity(step) == ("sklearn", "FrozenEstimator"):
            flat += flat_steps(step.estimator)
        # A sampler acts only while fitting.
        elif step not in (None, "passthrough") and not hasattr(step, "fit_resample"):
            flat.append(step)
    return flat


def apply_step(step: Any, columns: Columns) -> Columns:
    for inner in flat_steps(step):
        name, shared = type(inner).__name__, np.result_type(*{c.dtype for c in columns} or [float])
        # Any other step makes one array of a data frame's columns.
        apart = name in ("ColumnTransformer", "FunctionTransformer")
        entering = [column.through(name, column.dtype if apart else shared) for column in columns]
        columns = transformer.find(inner)(inner, entering)
    return columns


def _each(columns: Columns, action: Action, values: Any, narrowed: bool = False) -> Columns:
    pairs = zip(columns, np.broadcast_to(values, len(columns)), strict=True)
    return [column.then(action, value, narrowed) for column, value in pairs]


def _clipped(columns: Columns, lower: float, upper: float) -> Columns:
    return _each(_each(columns, "maximum", lower, True), "minimum", upper, True)


def _divided(columns: Columns, scales: np.ndarray, narrowed: bool = False) -> Columns:
    if all(column.is_sparse for column in columns):
        return _each(columns, "multiply", 1 / scales)
    return _each(columns, "divide", scales, narrowed)


@functools.cache
def _standard_scaler_narrows() -> bool:
    """Whether it rounds its constants to float32 for float32 rows, as newer releases do."""
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler(with_std=False).fit([[0.1]])
    return not np.asarray(scaler.transform(np.array([[0.1]], np.float32))).any()


@transformer("StandardScaler")
def _standard(scaler: Any, columns: Columns) -> Columns:
    narrowed = _standard_scaler_narrows()
    if scaler.with_mean:
        columns = _each(columns, "subtract", scaler.mean_, narrowed)
    return _divided(columns, scaler.scale_, narrowed) if scaler.with_std else columns


@transformer("RobustScaler")
def _robust(scaler: Any, columns: Columns) -> Columns:
    if scaler.with_centering:
        columns = _each(columns, "subtract", scaler.center_)
    return _divided(columns, scaler.scale_) if scaler.with_scaling else columns


@transformer("MinMaxScaler")
def _min_max(scaler: Any, columns: Columns) -> Columns:
    columns = _each(_each(columns, "multiply", scaler.scale_), "subtract", -scaler.min_)
    return _clipped(columns, *scaler.feature_range) if scaler.clip else columns


@transformer("MaxAbsScaler")
def _max_abs(scaler: Any, columns: Columns) -> Columns:
    columns = _divided(columns, scaler.scale_)
    return _clipped(columns, -1, 1) if getattr(scaler, "clip", False) else columns


@transformer("SimpleImputer")
def _imputer(imputer: Any, columns: Columns) -> Columns:
    marker = as_label(imputer.missing_values)
    # A column that had no value in training is dropped.
    kept = [
        index
        for index, fill in enumerate(imputer.statistics_)
        if imputer.keep_empty_features or as_label(fill) is not math.nan
    ]
    fills = imputer.statistics_[kept].astype(getattr(imputer, "_fill_dtype", object))
    filled = [_filled(columns[i], marker, as_label(f)) for i, f in zip(kept, fills, strict=True)]
    flagged = imputer.indicator_.features_ if imputer.add_indicator else ()
    return filled + [_indicator(columns[index], marker) for index in flagged]


def _filled(column: Column, marker: Any, fill: Any) -> Column:
    if marker is math.nan and not isinstance(fill, str | None):
        return column.then("fill", fill)
    return column.recoded(Recoding({marker: fill}), "SimpleImputer")


def _indicator(column: Column, marker: Any) -> Column:
    if marker is math.nan and column.is_plain and not column.is_filled:
        column = replace(column, operations=())  # scalers leave NaN as it is
    return column.recoded(Recoding({marker: 1.0}, 0.0), "SimpleImputer")


@transformer(
    *("SelectKBest", "SelectPercentile", "SelectFpr", "SelectFdr", "SelectFwe", "SelectFromModel"),
    *("GenericUnivariateSelect", "VarianceThreshold", "RFE", "RFECV", "SequentialFeatureSelector"),
)
def _selector(selector: Any, columns: Columns) -> Columns:
    return [columns[index] for index in selector.get_support(indices=True)]


@transformer("PCA", "IncrementalPCA")
def _pca(pca: Any, columns: Columns) -> Columns:
    components = _mixed(_each(columns, "subtract", pca.mean_), pca.components_)
    if pca.components_.dtype == np.float32:
        # It projects the mean on its own, and in float32 whatever the rows' type.
        exact = pca.components_.astype(float) @ pca.mean_.astype(float)
        components = _each(components, "subtract", (pca.mean_[None] @ pca.components_.T)[0] - exact)
    if not pca.whiten:
        return components
    spreads = np.sqrt(pca.explained_variance_)
    return _each(components, "divide", np.maximum(spreads, np.finfo(spreads.dtype).eps))


def _mixed(columns: Columns, matrix: np.ndarray) -> Columns:
    return [Column(mix=tuple(zip(columns, row.tolist(), strict=True))) for row in matrix]


@transformer("PolynomialFeatures")
def _polynomial(step: Any, columns: Columns) -> Columns:
    if not all(column.is_plain for column in columns):
        refuse(step, "a projection or another product before it")
    if step.n_output_features_ > MAX_DERIVED:
        refuse(step, f"{step.n_output_features_:,} outputs, more than {MAX_DERIVED:,},")
    like: dict[str, Any] = {"dtype": columns[0].dtype, "is_sparse": columns[0].is_sparse}
    products = ([columns[i] for i in np.repeat(range(len(row)), row)] for row in step.powers_)
    return [p[0] if len(p) == 1 else Column(factors=tuple(p), **like) for p in products]


@transformer("FunctionTransformer")
def _function(step: Any, columns: Columns) -> Columns:
    if step.func is not None:
        refuse(step, "a function")
    return columns


@transformer("ColumnTransformer")
def _column_transformer(splitter: Any, columns: Columns) -> Columns:
    result = []
    for name, step, _ in splitter.transformers_:
        picked = [columns[index] for index in splitter._transformer_to_input_indices[name]]
        if step == "drop" or not picked:
            continue
        if name in (splitter.transformer_weights or {}):
            refuse(splitter, "transformer_weights")
        result += apply_step(step, picked)
    return [replace(column, is_sparse=splitter.sparse_output_) for column in result]
