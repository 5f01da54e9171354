"""Many trees."""

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.tables import dtype_of
from octavo.codegen.c.templates import render
from octavo.codegen.model.emitter import Emitted, Job, check_fits
from octavo.codegen.model.front import CHECKED, refusals
from octavo.codegen.model.trees.byte_shares import ByteShares, suits_byte_shares
from octavo.codegen.model.trees.layout import (
    FPU,
    SDCC,
    TreeLayout,
    choose_fpu_layout,
    choose_layout,
)
from octavo.codegen.model.trees.nodes import Node, link
from octavo.codegen.model.trees.scores import LeafScores, plan_scores, regression_error
from octavo.codegen.model.trees.softmax import tree_softmax
from octavo.codegen.model.trees.tables import TreeTables
from octavo.codegen.model.trees.tallies import Binary, Contenders, Median, Tally, Vectors
from octavo.codegen.model.trees.walker import SPLIT_BYTES, Walker
from octavo.common.errors import OctavoError
from octavo.models.forms.trees import TreeEnsemble

PATHS = "It takes Python's path through every tree, at thresholds too."


def emit_ensemble(job: Job, ensemble: TreeEnsemble) -> Emitted:
    model, name, trees = job.model, job.name, ensemble.trees
    median = ensemble.median_weights is not None
    if model.classes and (median or model.pairwise or model.link == "huber"):
        raise OctavoError("these trees decide between classes in a way that cannot be compiled")
    scores = plan_scores(job, ensemble)
    n_splits = len(ensemble.split_features)
    leaf_bytes = scores.leaves.size * dtype_of(scores.ctype).itemsize
    roots = [link(tree, indices, job) for tree, indices in zip(trees, scores.indices, strict=True)]
    split_bytes = sum(root.size for root in roots) * SPLIT_BYTES[job.inputs]
    table_bytes = split_bytes + leaf_bytes + 4 * len(trees)
    check_fits(job, table_bytes, f"this model ({len(trees):,} trees, {n_splits:,} splits)")

    c = CFile()
    tables = TreeTables(c, job, scores, roots, Walker(c, job, f"{name}_walk", roots))
    cut = scores.cut(model.threshold) if model.is_binary else None
    most = sum(map(scores.largest, range(len(trees))))
    undecided = cut is None or 0 <= cut < most
    context = {
        "job": job,
        "name": name,
        "model": model,
        "scores": scores,
        "tables": tables,
        "roots": roots,
        "weights": _median_weights(ensemble),
        "refuses": refusals(job).any(),
        "cut": cut,
        "most": most,
    }

    def version(tally: Tally | None = None, layout: TreeLayout | None = None) -> str:
        code = tally and layout and tally.write(layout)
        return render("model/trees/version.c.j2", tally=tally, layout=layout, code=code, **context)

    versions, usual = {}, None
    if undecided and not job.small:
        tally = _choose_tally(job, scores, roots, median)(job, scores, roots, tables)
        layout = choose_layout(
            job, roots, tally.leaf_flash, leaf_bytes, tally.evaluated, tally.walked_cycles
        )
        if layout.branches and not layout.suits_sdcc:
            versions[SDCC] = version()
        if fpu_layout := choose_fpu_layout(job, roots, tally.evaluated):
            in_full = Vectors if isinstance(tally, ByteShares) else type(tally)
            versions[FPU] = version(in_full(job, scores, roots, tables, for_fpu=True), fpu_layout)
        usual = version(tally, layout) if layout.branches else None
    versions[" && ".join(f"!{condition}" for condition in versions)] = usual or version()
    c.add(render("model/trees/ensemble.c.j2", **context))
    for condition, source in versions.items():
        with c.only_if(condition):
            c.add(source)
    if model.has_probabilities:
        with c.only_if(job.switch("probabilities")):
            softmax = tree_softmax(c, job, scores)
            c.add(render("model/trees/probabilities.c.j2", c=c, softmax=softmax, **context))
    promise = [PATHS, *_tolerances(job, scores, median)]
    return Emitted(c, promise, table_bytes, CHECKED)


def _choose_tally(job: Job, scores: LeafScores, roots: list[Node], median: bool) -> type[Tally]:
    if job.model.classes is None:
        return Median if median else Tally
    if job.model.is_binary:
        return Binary
    if scores.leaves.shape[1] == 1:
        return Contenders
    return ByteShares if suits_byte_shares(scores, roots) else Vectors


def _median_weights(ensemble: TreeEnsemble) -> np.ndarray | None:
    weights = ensemble.median_weights
    if weights is None:
        return None
    return np.rint(weights / (weights.sum() or 1) * 2**31).astype(np.int64)


def _tolerances(job: Job, scores: LeafScores, median: bool) -> list[str]:
    trees = len(scores.indices)
    if median:
        return [
            "The value is Python's weighted median, rounded to float32, unless the weights on "
            f"either side of it balance to within {trees * 2.0**-31:.1e} of their total."
        ]
    if scores.ctype == "float":
        return [f"The value is within {trees * 2.0**-23:.1e} of Python's, relative to its leaves."]
    if job.model.classes is None:
        what = {"exp": "value's logarithm", "logistic": "value's logit"}.get(
            job.model.link or "", "value"
        )
        return [
            f"The {what} is within {regression_error(scores):.1e} of the exact sum of the leaves, "
            "plus 1e-6 of its size."
        ]
    gap = (2 * scores.error + scores.tie_allowance) / scores.scale
    exception = f", unless the top two scores are within {gap:.1e}, or within Python's own rounding"
    return [
        f"The class is Python's{exception if gap else ', ties included'}.",
        *["Probabilities are within 0.001."] * job.model.has_probabilities,
    ]
