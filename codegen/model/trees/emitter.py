"""The registered emitter of tree ensembles."""

from dataclasses import replace

from octavo.codegen.model.emitter import Emitted, Job, check_count, check_fits, emitter
from octavo.codegen.model.front import REFUSES_INFINITY, accepting_all, in_front_of, refusals
from octavo.codegen.model.trees.ensemble import emit_ensemble
from octavo.codegen.model.trees.projection import emit_projected
from octavo.codegen.model.trees.single import emit_single
from octavo.codegen.model.trees.walker import SPLIT_BYTES
from octavo.common.errors import OctavoError
from octavo.models.forms.trees import TreeEnsemble

MAX_FEATURES = 8_000  # a row of floats must stay within one 32 KB object


@emitter(TreeEnsemble)
def emit(job: Job) -> Emitted:
    ensemble = job.model.form
    assert isinstance(ensemble, TreeEnsemble)
    if ensemble.width > MAX_FEATURES:
        raise OctavoError(f"trees take at most {MAX_FEATURES:,} features, not {ensemble.width:,}")
    splits = len(ensemble.split_features)
    check_fits(
        job,
        splits * SPLIT_BYTES[job.inputs],
        f"this model ({len(ensemble.trees):,} trees, {splits:,} splits), before its leaves,",
    )
    check_count(splits + len(ensemble.trees), "leaves")
    if job.model.inputs is not None:
        return emit_projected(job, ensemble, emit)
    flags = refusals(job)
    if len(ensemble.trees) == 1 and flags.any() and (flags != REFUSES_INFINITY).any():
        return in_front_of(replace(job, model=accepting_all(job.model)), emit, job, flags)
    return (emit_single if len(ensemble.trees) == 1 else emit_ensemble)(job, ensemble)
