"""scikit-learn's encoders of categories, each read off its own `transform`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from octavo.common.arrays import dense, is_sparse
from octavo.models.categories import as_label, unseen_label
from octavo.models.importers.answers import quietly
from octavo.models.importers.recoding import Others, Recoding
from octavo.models.importers.registry import refuse
from octavo.models.importers.transformers import MAX_DERIVED, Columns, transformer


@transformer("OneHotEncoder", "OrdinalEncoder", "TargetEncoder")
def _encoder(encoder: Any, columns: Columns) -> Columns:
    name, known = type(encoder).__name__, encoder.categories_
    if (count := sum(map(len, known))) > MAX_DERIVED:
        refuse(encoder, f"{count:,} categories, more than {MAX_DERIVED:,},")
    takes_others = getattr(encoder, "handle_unknown", None) != "error"
    with quietly():
        output = encoder.transform(_every_category(encoder, takes_others))
    table = dense(output)
    widths = getattr(encoder, "_n_features_outs", [table.shape[1] // len(known)] * len(known))
    dtype, sparse = np.dtype(getattr(encoder, "dtype", float)), is_sparse(output)
    result = []
    blocks = np.split(table, np.cumsum(widths)[:-1], axis=1)
    for column, categories, block in zip(columns, known, blocks, strict=True):
        labels = [as_label(label) for label in categories]
        # Even if no output is used, the labels are noted, and any other may be refused.
        whole = Recoding(dict.fromkeys(labels, 0.0), 0.0 if takes_others else Others.REFUSED)
        column.recoded(whole, name)
        for values in block.T:
            other = (
                values[-1] if takes_others else 0.0 if name == "OneHotEncoder" else Others.REFUSED
            )
            pairs = zip(labels, values.tolist(), strict=False)
            recoding = Recoding({label: v for label, v in pairs if v != other}, other)
            result.append(replace(column.recoded(recoding, name), dtype=dtype, is_sparse=sparse))
    return result


def _every_category(encoder: Any, takes_others: bool) -> Any:
    """Rows that go through each column's categories in order. An unseen one follows, if it may."""
    import pandas as pd

    length = 1 + max(map(len, encoder.categories_))
    series = []
    for categories in encoder.categories_:
        labels = [label for label in map(as_label, categories) if label is not math.nan]
        padding = unseen_label(labels) if takes_others else categories[0]
        cells = [*categories, *[padding] * (length - len(categories))]
        series.append(pd.Series(cells, dtype=float if categories.dtype.kind in "biuf" else object))
    frame = pd.concat(series, axis=1)
    return frame.set_axis(getattr(encoder, "feature_names_in_", frame.columns), axis=1)
