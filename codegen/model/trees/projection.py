"""A projection in front of trees: in float32, and again in soft-float when a threshold is near."""

from dataclasses import replace

import numpy as np

from octavo.codegen.c.templates import render
from octavo.codegen.model.emitter import Emitted, Emitter, Job, check_fits
from octavo.codegen.model.front import accepting_all, in_front_of, refusals
from octavo.models.c_types import without_denormals
from octavo.models.float_order import floor_float32
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.inputs import Inputs

# A term is at most twice the largest partial sum, and is rounded four times; its sum, once.
ROUNDINGS_PER_TERM = 9
PROJECTED = (
    "The trees read a projection of the row. It can fall on the other side of a threshold than in "
    "Python only when it is within float32 rounding of that threshold."
)


def emit_projected(job: Job, ensemble: TreeEnsemble, emit: Emitter) -> Emitted:
    """Only the components that the trees read are worked out."""
    inputs, affine = job.model.inputs, job.model.affine()
    assert inputs is not None
    features, thresholds = ensemble.comparisons()
    used = ensemble.inputs_read() if len(ensemble.split_features) else np.zeros(1, int)
    # An end mark spares each component's list from being empty.
    sorted_lists = [np.unique(np.append(thresholds[features == j], 3e38)) for j in used]
    tables = {
        "constants": _column_constants(inputs),
        "weights": np.hstack(_two_floats(affine.matrix[used].T)),
        "shifts": np.column_stack(_two_floats(affine.shift[used])),
        "thresholds": without_denormals(np.concatenate(sorted_lists))[:, None],
    }
    table_bytes = 4 * sum(table.size for table in tables.values())
    check_fits(job, table_bytes, "this model's projection")

    trees = [tree.replace(feature=np.searchsorted(used, tree.feature)) for tree in ensemble.trees]
    form = ensemble.replace(width=len(used), trees=trees)
    unchecked = {"feature_names": None, "accepts_nan": (), "accepts_infinity": ()}
    model = job.model.replace(n_features=len(used), inputs=None, form=form, **unchecked)
    core = replace(
        job,
        model=accepting_all(model),
        inputs="float32",
        examples=None if job.examples is None else inputs.apply(job.examples)[:, used],
    )
    count = len(inputs.columns)
    preparation = render(
        "model/trees/projection.c.j2",
        job=job,
        name=job.name,
        inputs=inputs,
        width=len(used),
        starts=np.cumsum([0, *map(len, sorted_lists)]),
        largest=1e37 / count / max(np.abs(affine.matrix).max(), 1),
        error_bound=(ROUNDINGS_PER_TERM * count + 2) * 2.0**-23,
        **tables,
    )
    emitted = in_front_of(core, emit, job, refusals(job), preparation)
    emitted.c.uses("softfloat_from_float", "softfloat_to_float")
    return replace(
        emitted,
        promise=[PROJECTED, *emitted.promise],
        table_bytes=emitted.table_bytes + table_bytes,
    )


def _column_constants(inputs: Inputs) -> np.ndarray:
    """Pairs of floats. A limit's first lies inside the range, so comparing with it is exact."""
    pairs = [*_two_floats(-inputs.centre)]
    if inputs.lower is not None and inputs.upper is not None:
        pairs += _two_floats(inputs.lower, -floor_float32(-inputs.lower))
        pairs += _two_floats(inputs.upper, floor_float32(inputs.upper))
    if inputs.fill is not None:
        pairs += _two_floats(inputs.fill)
    return np.column_stack(pairs)


def _two_floats(values: np.ndarray, first: np.ndarray | None = None) -> list[np.ndarray]:
    """Two float32 whose sum holds 48 bits of each value."""
    first = without_denormals(values.astype(np.float32) if first is None else first)
    return [first, without_denormals(values - first)]
