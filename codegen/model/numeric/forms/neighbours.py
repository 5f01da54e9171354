"""Nearest neighbours: filtered at 8 bits, ranked at 16, and in soft-float if that is undecided."""

import math

import numpy as np

from octavo.codegen.model.emitter import Job, check_count
from octavo.codegen.model.numeric.constants import SOFTFLOAT_BYTES
from octavo.codegen.model.numeric.forms.cascade import check_size, promise
from octavo.codegen.model.numeric.grid import HALF_COARSE, check_resolution, extent, lay_grid
from octavo.codegen.model.numeric.ops.distance import Distance, ProjectToGrid, SoftFloatProject
from octavo.codegen.model.numeric.ops.neighbours import (
    Majority,
    NeighbourMean,
    NeighbourSearch,
    Prefilter,
    Radius,
    Rank16,
    SoftFloatRank,
    VoteShares,
)
from octavo.codegen.model.numeric.plan import Plan
from octavo.codegen.model.numeric.printer import lowering
from octavo.common.errors import OctavoError
from octavo.models.forms.neighbours import NORM_ORDERS, Neighbours

MAX_NEIGHBOURS = 254
FARTHEST_NEIGHBOUR = 40_000  # in steps of the grid; distances saturate past 65,535
# Tables with more coordinates than this keep 32 bits of each, and not 48.
MAX_LONG_COORDINATES = 20_000
# Points this close, beside their size, are one reading but for float64 rounding.
REPEAT_SHARE = 2.0**-40
SCIPY_METRICS = {"euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev"}


@lowering(Neighbours)
def lower_neighbours(job: Job, form: Neighbours) -> Plan:
    model = job.model
    if form.k > MAX_NEIGHBOURS:
        raise OctavoError(f"k is {form.k}, but the most that can be compiled is {MAX_NEIGHBOURS}")
    check_size(job, 2 * form.points.size, (SOFTFLOAT_BYTES + 6) * (form.n_inputs + form.k))
    check_count(len(form.points), "stored rows")
    centre, width = extent(job, form.points)
    typical = _typical_distance(form)
    if typical > REPEAT_SHARE * np.median(np.abs(form.points).max(axis=1)):
        check_resolution(job, width, typical, "a typical neighbour's distance")
    unit = 2.0 ** math.ceil(math.log2(max(width / 65536, typical / FARTHEST_NEIGHBOUR)))
    least = 2 if form.points.size > MAX_LONG_COORDINATES else 4
    grid = lay_grid(job, form.points, centre, unit, least)

    def norm(offsets: np.ndarray) -> float:
        return float(np.linalg.norm(offsets, NORM_ORDERS[form.metric], axis=-1).max())

    fine_error = norm(grid.error) + norm(grid.points - grid.fine_points)
    coarse_error = norm(grid.error + HALF_COARSE) + norm(grid.points - grid.coarse_points)
    is_weighted, points = form.weighting == "distance", (form, Distance(grid, form.metric))
    has_softfloat = job.exact or is_weighted or not form.n_classes
    majority = form.k if is_weighted or model.threshold else form.k // 2 + 1
    search = NeighbourSearch(
        ProjectToGrid(grid, clips=not has_softfloat, keeps_high_bytes=True),
        Prefilter(
            *points,
            _radius(form, coarse_error / 256, typical / unit / 256, 65535),
            majority if form.n_classes and abs(model.threshold) < 1 else 0,
        ),
        None if is_weighted else Rank16(*points, _radius(form, fine_error, typical / unit, 2**31)),
        SoftFloatRank(*points, SoftFloatProject(grid, True)) if has_softfloat else None,
        (Majority if form.n_classes else NeighbourMean)(*points, model.threshold),
    )
    return Plan([search], promise(job), VoteShares(search) if model.has_probabilities else None)


def _typical_distance(form: Neighbours) -> float:
    """From a point to its k-th neighbour, on the far side of usual."""
    from scipy.spatial.distance import cdist

    some = form.points[:: math.ceil(len(form.points) / 100)]
    distances = np.sort(cdist(some, form.points, SCIPY_METRICS[form.metric]), axis=1)
    return float(np.quantile(distances[:, min(form.k, len(form.points) - 1)], 0.9))


def _radius(form: Neighbours, error: float, typical: float, most: int) -> Radius:
    gap = 2 * error
    if form.metric != "euclidean":
        return Radius(None, math.ceil(min(gap + 1, most)), error)
    # (sqrt(d) + gap)^2 is at most d (1 + 1 / t) + gap^2 (1 + t), for any t.
    shift = min(max(round(math.log2(max(typical / gap, 1))), 1), 14)  # SDCC miscompiles 15
    return Radius(shift, math.ceil(min(gap**2 * (1 + 2**shift) + 2, most)), error)
