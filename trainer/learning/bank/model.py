"""Turns the search's choice into a model, and the table of its features."""

import functools
import re

import numpy as np

from octavo.models.forms.linear import Linear
from octavo.models.importers import import_estimator
from octavo.models.model import Model
from octavo.pipeline.outcome import Floats, Indices
from octavo.pipeline.primitives import Primitive
from octavo.pipeline.primitives.arithmetic import Sum
from octavo.pipeline.primitives.dilated import MAX_BIASES, MAX_WEIGHT, Kernel, KernelBank
from octavo.pipeline.task import Feature
from octavo.trainer.data.examples import Examples
from octavo.trainer.learning.bank.budget import MAX_TOTALS
from octavo.trainer.learning.bank.pool import (
    SEGMENTS,
    KernelCounts,
    count_kernels,
    segment_length,
    window_length,
)
from octavo.trainer.learning.bank.ridge import Columns, Design
from octavo.trainer.learning.bank.search import BankChoice, fit_forest, one_thread, sample_rows
from octavo.trainer.learning.bank.targets import Targets
from octavo.trainer.learning.fitting import TrainingTable, training_table

MAX_ROWS, MAX_SAMPLES = 8000, 10_000_000
# Up to here, a float holds every whole number.
MAX_EXACT = 1 << 24


def fit_choice(examples: Examples, choice: BankChoice, seed: int) -> tuple[TrainingTable, Model]:
    length, pool, options = window_length(examples), choice.pool, choice.chosen.options
    table = training_table(sample_rows(examples, min(MAX_ROWS, MAX_SAMPLES // length + 1), seed))
    kernels = options[options < len(pool.kernels)]
    plain = [
        table.names.index(choice.plain[at]) for at in options[len(kernels) :] - len(pool.kernels)
    ]
    table, targets = table.select(plain), Targets.of(table.examples)
    if choice.chosen.is_forest:
        rows = np.arange(len(table.values))
        return table, import_estimator(fit_forest(table.values, targets, rows, seed))

    chosen = [pool.kernels[at] for at in kernels]
    counted = count_kernels(table.examples, chosen, pool.biases[kernels])
    with one_thread():
        design = Design.of(counted.counts, table.values, choice.settings)
        scaled = design.fit(targets.values, choice.settings.penalty).T
        split = [scaled.shape[1] - len(plain)]
        mixing = _mixing(scaled[:, : split[0]], design.columns[: split[0]])
    of_counts, form = np.split(scaled * design.factors, split, axis=1)
    if chosen:
        by_total = (mixing.T @ of_counts).reshape(mixing.shape[1], len(chosen), -1, MAX_BIASES)
        tables, steps = _weight_tables(by_total)
        banks = _bank_features(table.examples, counted, tables, targets)
        values = np.hstack([_totals(counted, tables, length), table.values])
        table = TrainingTable(table.examples, (*banks, *table.features), values)
        form = np.hstack([mixing * steps, form])
    form = _rounded(form)
    bias = _rounded(targets.values.mean(axis=0) - form @ table.values.mean(axis=0), digits=9)
    linear = Linear(weights=form, bias=bias)
    return table, Model(n_features=form.shape[1], classes=targets.classes, form=linear)


def _mixing(weights: Floats, columns: Columns) -> Floats:
    """How much of each total each score takes: its own, or the scores' principal components."""
    if len(weights) <= MAX_TOTALS:
        return np.eye(len(weights))
    scores = weights.astype(np.float32) @ columns
    return np.linalg.eigh((scores @ scores.T).astype(float))[1][:, : -MAX_TOTALS - 1 : -1]


def _rounded(values: Floats, digits: int = 6) -> Floats:
    return np.vectorize(lambda value: float(f"{value:.{digits}g}"))(values)


def _weight_tables(weights: Floats) -> tuple[Indices, Floats]:
    """From the counters' weights, by score, kernel, pooling and bias, to a bank's whole numbers.

    An output that exceeds some biases adds the weights of all their counters. Returns also what
    one step is worth in each score.
    """
    by_segment = weights[:, :, 1:] + weights[:, :, :1] if weights.shape[2] > 1 else weights
    sums = np.cumsum(np.insert(by_segment, 0, 0, axis=-1), axis=-1)
    # Each window has the same number of outputs, so a constant only moves the model's bias.
    sums -= (sums.max(axis=-1, keepdims=True) + sums.min(axis=-1, keepdims=True)) / 2
    steps = np.abs(sums).max(axis=(1, 2, 3)) / MAX_WEIGHT
    steps[steps == 0] = 1
    return np.rint(sums / steps[:, None, None, None]).astype(int), steps


def _totals(counted: KernelCounts, tables: Indices, length: int) -> Floats:
    """The banks' values by window and score, without another pass over the samples."""
    tables = np.broadcast_to(tables, (*tables.shape[:2], SEGMENTS, tables.shape[3]))
    totals = np.zeros((len(tables), counted.counts.shape[-1]))
    for at, (_, dilation, _) in enumerate(counted.kernels):
        count = (length - dilation.reach) // dilation.stride + 1
        starts = dilation.segment_starts(segment_length(length), SEGMENTS)
        outputs = np.diff(np.minimum([*starts, count], count))
        totals += (tables[:, at, :, 0] @ outputs)[:, None]
        totals += np.tensordot(np.diff(tables[:, at]), counted.counts[at].astype(float))
    return totals.T


def _bank_features(
    examples: Examples, counted: KernelCounts, tables: Indices, targets: Targets
) -> list[Feature]:
    """One for each total: the sum of a bank on each signal."""
    length = window_length(examples)
    segment_s = segment_length(length) / examples.description.rate_hz
    is_exact = MAX_WEIGHT * len(counted.kernels) * length <= MAX_EXACT
    # Beyond that, the sum of two banks may round.
    tolerance = 0 if is_exact else MAX_WEIGHT * len(counted.kernels) * length / MAX_EXACT
    features = []
    for name, weights in zip(_names(targets, len(tables)), tables, strict=True):
        by_signal: dict[str, list[Kernel]] = {}
        for (signal, dilation, taps), biases, own in zip(
            counted.kernels, counted.biases, weights, strict=True
        ):
            kernel = Kernel(
                dilation=dilation.samples,
                stride=dilation.stride,
                taps=taps,
                biases=biases.tolist(),
                weights=own.tolist(),
            )
            by_signal.setdefault(signal, []).append(kernel)
        banks: list[Primitive] = [
            KernelBank(
                signal=signal, kernels=own, segment_s=segment_s if len(weights[0]) > 1 else None
            )
            for signal, own in by_signal.items()
        ]
        value = functools.reduce(lambda first, second: Sum(of=(first, second)), banks)
        features.append(Feature(name=name, value=value, tolerance=tolerance, relative_tolerance=0))
    return features


def _names(targets: Targets, count: int) -> list[str]:
    if targets.classes is None or count == 1:
        return ["kernels"]
    names = ["kernels_" + re.sub(r"\W+", "_", label)[:40] for label in targets.classes]
    is_own = len(set(names)) == len(names) == count
    return names if is_own else [f"kernels_{at}" for at in range(count)]
