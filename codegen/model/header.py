"""A compiled model's files: its header, its source and the shared runtime."""

from collections.abc import Sequence
from importlib.metadata import version

import numpy as np

from octavo.codegen.c.kernels import RUNTIME, runtime, runtime_version
from octavo.codegen.c.templates import render
from octavo.codegen.model.composite.detector import with_decision_function
from octavo.codegen.model.emitter import Emitted, Job
from octavo.codegen.model.self_test import define_self_test
from octavo.common.errors import OctavoError
from octavo.models.forms.composite import simple_models
from octavo.models.forms.neighbours import Neighbours
from octavo.models.forms.trees import TreeEnsemble

AT_A_THRESHOLD = (
    "A float32 keeps about seven digits of a reading. At a threshold it goes the way of the "
    "reading that it stands for, judged by the example rows, or else of its shortest decimal. "
    "Another reading that rounds to the same float32 may go the other way in Python."
)
ROUNDED = (
    "A float32 keeps about seven digits of a reading. If Python is given more digits, or works in "
    "float32 itself, its answer can differ further by that rounding."
)
EQUAL_DISTANCES = (
    "Of two points at the same distance, the earlier training row counts as nearer. scikit-learn "
    "may take the other."
)


def model_files(job: Job, emitted: Emitted, notes: Sequence[str] = ()) -> dict[str, str]:
    """`notes` end the comment at the top of the header."""
    if f"{job.name}.h".lower() == RUNTIME:
        raise OctavoError(f"the name {job.name!r} is taken by a header of Octavo's; choose another")
    if job.model.detector:
        emitted = with_decision_function(job, emitted)
    c = emitted.c
    if job.model.classes:
        with c.only_if(job.switch("label")):
            c.add(_label_function(job))
    define_self_test(c, emitted.self_test or job)
    source = render(
        "model/model.c.j2",
        job=job,
        preamble=c.preamble(),
        body=c.body(),
        runtime=RUNTIME,
        version=runtime_version(),
    )
    header = _header(job, emitted, notes)
    return {f"{job.name}.h": header, f"{job.name}.c": source, RUNTIME: runtime()}


def _header(job: Job, emitted: Emitted, notes: Sequence[str]) -> str:
    form, floats = job.model.form, job.inputs == "float32"
    has_neighbours = any(isinstance(each.form, Neighbours) for each in simple_models(job.model))
    promise = emitted.promise + [EQUAL_DISTANCES] * has_neighbours
    promise += [emitted.non_finite] * bool(floats and emitted.non_finite)
    compares_inputs = isinstance(form, TreeEnsemble) and job.model.inputs is None
    rounding = [AT_A_THRESHOLD if compares_inputs else ROUNDED] * floats
    return render(
        "model/model.h.j2",
        job=job,
        name=job.name,
        model=job.model,
        promise=[f"- {sentence}" for sentence in promise] + rounding + list(notes),
        label_size=1 + max(map(len, _encoded_labels(job)), default=0),
        version=version("octavo"),
    )


def _label_function(job: Job) -> str:
    labels = _encoded_labels(job)
    return render(
        "model/label.c.j2",
        name=job.name,
        text=np.frombuffer(b"\0".join(labels) + b"\0", np.uint8),
        starts=np.cumsum([0, *(len(label) + 1 for label in labels[:-1])]),
    )


def _encoded_labels(job: Job) -> list[bytes]:
    return [str(label).encode(errors="replace") for label in job.model.classes or ()]
