"""The recurrent layers, as a function in front of the rest of the network.

The rest is compiled as a model of its own, whose inputs are the hidden values.
"""

from dataclasses import replace

import numpy as np

from octavo.codegen.c.cfile import lines
from octavo.codegen.model.emitter import Emitted, Job, emit
from octavo.codegen.model.front import define_refuses, refusals
from octavo.codegen.model.numeric.forms.cascade import check_size
from octavo.codegen.model.numeric.ops.sweep import RecurrentLayers
from octavo.codegen.model.numeric.plan import Plan
from octavo.codegen.model.numeric.printer import MAX_NEAR_BYTES, NON_FINITE, outline
from octavo.codegen.model.numeric.recurrent.layers import NetworkParts, lower_layers
from octavo.codegen.model.numeric.recurrent.measurement import (
    MeasuredError,
    measure,
    sentences,
    tolerance,
)
from octavo.codegen.model.numeric.recurrent.ranges import InputRanges
from octavo.common.errors import OctavoError
from octavo.models.forms.network import Network
from octavo.models.importers.answers import sample
from octavo.models.model import Model

MAX_CYCLES = 1e9  # about a minute on an ATmega2560
# Each measurement takes as many rows as this many of the chip's cycles allow.
MEASURED_CYCLES, MIN_ROWS, MAX_ROWS = 4e9, 100, 1000
# The sizes of made-up rows, by how far they move a gate's sum.
ORDINARY, LARGE = (0.3, 10.0), (3.0, 100.0)


def emit_recurrent(job: Job, form: Network) -> Emitted:
    """`form` holds the model's own scaling of its inputs."""
    model, parts = job.model, NetworkParts.of(form)
    if model.inputs and not np.array_equal(model.inputs.columns, np.arange(model.n_features)):
        raise OctavoError("a network with an LSTM or GRU must read the whole row, in order")
    ranges = InputRanges.of(parts.front, job.examples)
    layers = lower_layers(parts.front.layers, ranges.reader())
    _check_cost(job, layers, parts)
    rest_model = Model(
        n_features=parts.rest.n_inputs,
        form=parts.rest,
        classes=model.classes,
        link=model.link,
        threshold=model.threshold,
    )
    measurements = _measurements(job, layers, rest_model, ranges)
    rest = replace(
        job,
        model=rest_model,
        name=f"{job.name}_rest",
        inputs="int16",
        examples=np.vstack([each.hidden for each in measurements]),
        small=True,  # it takes a small share of the time, and would take half of the flash
        outer=job.outer or job.name,
    )
    emitted = emit(rest)
    c, before = emitted.c, emitted.c.table_bytes
    c.variables |= {"T": job.input_type}
    c.introduction = lines([outline(Plan([layers], [])), c.introduction])
    layers.emit(c)
    flags = refusals(job)
    context = {
        "job": job,
        "rest": rest,
        "refuses": flags.any() and define_refuses(c, job.name, flags),
    }
    c.function(layers, "hidden_row", width=rest_model.n_features)
    c.add(c.text(layers, "then_the_rest", kind="predict", **context))
    if model.has_probabilities:
        with c.only_if(job.switch("probabilities")):
            c.add(c.text(layers, "then_the_rest", kind="probabilities", **context))
    if (table_bytes := emitted.table_bytes + c.table_bytes - before) > MAX_NEAR_BYTES:
        c.switches.discard("OCTAVO_NEAR")
    promise = [
        *sentences(model, measurements),
        _range_sentence(ranges),
        f"From the hidden values on: {' '.join(emitted.promise)}",
    ]
    tested = replace(job, exact=False, examples=measurements[0].rows)
    return Emitted(c, promise, table_bytes, NON_FINITE, self_test=tested)


def _check_cost(job: Job, layers: RecurrentLayers, parts: NetworkParts) -> None:
    directions = [units.direction for sweep in layers.sweeps for units in sweep.top.stack]
    weights = sum(each.weights.size + each.input_weights.size for each in directions)
    sizes = [(4 if each.ctype == "int32_t" else 2) * (each.length or 1) for each in layers.buffers]
    check_size(job, 2 * weights, sum(sizes) + 2 * parts.rest.n_inputs)
    if layers.cycles > MAX_CYCLES:
        raise OctavoError(
            f"this network would take about {layers.cycles:,.0f} cycles for each row on an "
            f"ATmega2560; the most is {MAX_CYCLES:,.0f}"
        )


def _measurements(
    job: Job, layers: RecurrentLayers, rest: Model, ranges: InputRanges
) -> list[MeasuredError]:
    """The first is on the rows that are most like those to come."""
    count = int(np.clip(MEASURED_CYCLES / layers.cycles, MIN_ROWS, MAX_ROWS))
    sets = {"made-up rows": ranges.made_up(job, count, ORDINARY)}
    if job.examples is not None:
        sets = {"example rows": sample(job.examples, count), **sets}
    sets["large made-up rows"] = ranges.made_up(job, count, LARGE)
    measurements = [measure(job, layers, rest, rows, source) for source, rows in sets.items()]
    measurements[0].require_faithful()
    measured = tolerance(job.model, measurements)
    if job.model.n_values and job.tolerance < min(Job.tolerance, measured / measurements[0].scale):
        raise OctavoError(
            f"an LSTM or GRU cannot be held to a tolerance of {job.tolerance:g}: its error is "
            f"measured, and this one's is {measured:g}"
        )
    return measurements


def _range_sentence(ranges: InputRanges) -> str:
    limits = "; ".join(f"{low:.6g} to {high:.6g}" for low, high in ranges.limits())
    return (
        f"An input outside its channel's range ({limits}) is not clipped. It gives "
        "OCTAVO_ERROR_RANGE, as does one that overflows a convolution before the LSTM or GRU."
    )
