"""Chooses the window, the kernels, the plain features and the model, on grouped inner folds."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor
from threadpoolctl import ThreadpoolController

from octavo.common.errors import OctavoError
from octavo.pipeline.decisions.classify import Classify
from octavo.pipeline.outcome import Floats, Indices
from octavo.pipeline.primitives.statistics import Deviation, Mean
from octavo.pipeline.triggers.window import Window
from octavo.trainer.data.examples import Examples
from octavo.trainer.data.folds import Split, find_groups, inner_splits
from octavo.trainer.learning.bank.budget import (
    FOREST_LEAVES,
    FOREST_TREES,
    Budget,
    CostModel,
    CostTable,
    Footprint,
)
from octavo.trainer.learning.bank.pool import (
    SEGMENTS,
    KernelCounts,
    count_kernels,
    exact_signals,
    kernel_pool,
    window_length,
)
from octavo.trainer.learning.bank.ridge import Design, RidgeSettings, eliminate, held_out
from octavo.trainer.learning.bank.targets import Targets
from octavo.trainer.learning.context import Context
from octavo.trainer.learning.fitting import TrainingTable, training_table
from octavo.trainer.learning.limits.runs import wiring_of

POOL_SIZE, QUICK_POOL_SIZE = 680, 96
# The search sees a sample of large data. The chosen model then learns from more.
MAX_ROWS, MAX_QUICK_ROWS, MAX_SAMPLES = 800, 500, 400_000
FEW_ROWS = 200
# With fewer, a small model too often matches a large one by luck.
MIN_ROWS_TO_COMPARE = 100
PENALTIES = 0.1, 0.03, 0.3
POSITION_WEIGHTS = 0.0, 0.3, 0.7
# Plain features get this weight if it lowers the loss by this share.
HEAVY_PLAIN_WEIGHT, MIN_PLAIN_GAIN = 12.0, 0.1
# Of what the budget can spare. Those over one are only reported.
SHARES = 4, 2, 1, 0.5, 0.25, 0.125
PLAIN_SHARES = 1, 0.125
# A cheaper model or a shorter window is taken if it is worse by no more than this.
LOSS_TOLERANCE, WINDOW_TOLERANCE = 0.01, 0.02


@dataclass(frozen=True)
class Contestant:
    """A size and kind of model, with the options that it keeps: kernels, then plain features."""

    options: Indices
    is_forest: bool
    share: float
    cost: Footprint
    # By row, from the inner folds. Empty if there were none.
    predicted: Floats
    losses: Floats
    errors: Floats


@dataclass(frozen=True)
class BankChoice:
    pool: KernelCounts
    # The names of the plain features, which are numbered after the pool's kernels.
    plain: list[str]
    settings: RidgeSettings
    # What the firmware takes with no model.
    fixed_cost: Footprint
    contestants: list[Contestant]
    chosen: Contestant
    was_hurried: bool
    # The rows of the contestants' predictions.
    searched: Examples


@dataclass(frozen=True)
class _Sample:
    table: TrainingTable
    targets: Targets
    pool: KernelCounts
    costs: CostModel
    splits: list[Split]

    def predict(self, gram: Floats, penalty: float) -> Floats:
        predicted = np.zeros_like(self.targets.values)
        for learnt, tested in self.splits:
            predicted[tested] = held_out(gram, self.targets.values, penalty, learnt, tested)
        return predicted


def one_thread() -> Any:
    """Sums then come in one order, so that the model does not depend on the number of cores."""
    return ThreadpoolController().limit(limits=1)


def choose_window(
    examples: Examples, windows_s: Sequence[float], budget: Budget, context: Context
) -> Examples:
    """The examples under the shortest window that a quick model finds about as good as any."""
    labels, scored = set(examples.labels[examples.usable]), []
    for length_s in sorted(windows_s):
        framed = examples.framed(Window(length_s=length_s))
        if not framed.usable.any() or context.is_out_of_time():
            continue
        with one_thread():
            sample = _sample(framed, budget, context.seed, QUICK_POOL_SIZE, MAX_QUICK_ROWS)
            if sample.splits and set(sample.targets.classes or labels) == labels:
                gram = Design.of(sample.pool.counts, sample.table.values, RidgeSettings()).gram()
                scored.append(
                    (sample.targets.errors(sample.predict(gram, RidgeSettings().penalty)), framed)
                )
    least = min((errors.mean() for errors, _ in scored), default=0)
    good = (framed for errors, framed in scored if errors.mean() <= least + WINDOW_TOLERANCE)
    return next(good, examples)


def search_bank(
    examples: Examples, budget: Budget, context: Context, needs_margin: bool = False
) -> BankChoice:
    """A forest's folds give only its answers, so it is left out if the model `needs_margin`."""
    is_hurried = context.is_out_of_time()
    with one_thread():
        sizes = (QUICK_POOL_SIZE, MAX_QUICK_ROWS) if is_hurried else (POOL_SIZE, MAX_ROWS)
        sample = _sample(examples, budget, context.seed, *sizes)
        sample = replace(sample, splits=[]) if is_hurried else sample
        context.advance(0.25)
        settings = _tune(sample)
        design = Design.of(sample.pool.counts, sample.table.values, settings)
    if not len(design.columns):
        raise OctavoError("no feature differs between the windows; check the channels' scales")
    context.advance(0.4)
    model = replace(sample.costs, segments=SEGMENTS if settings.position_weight else 1)
    costs = CostTable(model, [*sample.pool.kernels, *sample.table.features])
    run = partial(_run_fold, design, sample.table.values, sample.targets, costs, settings.penalty)
    everything = np.arange(len(sample.table.values)), np.arange(0)
    jobs = (delayed(run)(*each, context.seed) for each in [everything, *sample.splits])
    whole, *folds = Parallel()(jobs)
    context.advance(0.9)

    contestants = []
    for at, (options, is_forest, share, _) in enumerate(whole):
        predicted = np.zeros_like(sample.targets.values)
        for (_, tested), fold in zip(sample.splits, folds, strict=True):
            predicted[tested] = fold[at][-1]
        cost = costs.total(options, is_forest)
        losses, errors = sample.targets.losses(predicted), sample.targets.errors(predicted)
        scores = [each[: len(each) if folds else 0] for each in (predicted, losses, errors)]
        if len(options) and not (is_forest and needs_margin):
            contestants.append(Contestant(options, is_forest, share, cost, *scores))
    if not any(each.share <= 1 and not each.is_forest for each in contestants):
        raise OctavoError(
            f"no feature fits {budget.flash:,} bytes of flash, {budget.ram:,} of RAM and "
            f"{budget.cycles_per_sample:,} cycles a sample; use fewer channels, a lower rate or a "
            "larger board"
        )
    chosen = _choose(contestants, sample.table.examples)
    fixed = Footprint(*model.fixed)
    return BankChoice(
        sample.pool,
        sample.table.names,
        settings,
        fixed,
        contestants,
        chosen,
        is_hurried,
        sample.table.examples,
    )


def fit_forest(values: Floats, targets: Targets, rows: Indices, seed: int) -> Any:
    kind = ExtraTreesRegressor if targets.classes is None else ExtraTreesClassifier
    forest = kind(FOREST_TREES, max_leaf_nodes=FOREST_LEAVES, random_state=seed % 2**32, n_jobs=1)
    # Many classes with few rows each draw a warning that they might be a regression's targets.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return forest.fit(values[rows], targets.answers[rows])


def sample_rows(examples: Examples, count: int, seed: int) -> Examples:
    """At most about `count` of the usable rows, with every class among them."""
    examples = examples.take(examples.usable)
    rows = np.random.default_rng(seed).permutation(len(examples)) < count
    if isinstance(examples.task.decision, Classify):
        rows[np.unique(examples.labels, return_index=True)[1]] = True
    return examples.take(rows)


def _sample(examples: Examples, budget: Budget, seed: int, kernels: int, rows: int) -> _Sample:
    length, wiring = window_length(examples), wiring_of(examples)
    rows = min(rows, max(FEW_ROWS, MAX_SAMPLES // length))
    table = training_table(sample_rows(examples, rows, seed))
    table = _without_rounding_noise(table)
    examples, targets = table.examples, Targets.of(table.examples)
    channels, signals = len(examples.description.channels), list(exact_signals(wiring))
    costs = CostModel(budget, channels, wiring, length, targets.values.shape[1])
    pool = kernel_pool(signals, costs.dilations(len(signals)), kernels, seed)
    try:
        splits = inner_splits(examples, 5 if len(examples) <= FEW_ROWS else 3, seed)
    except OctavoError:
        # Too little data to split again is still enough to learn from.
        splits = []
    return _Sample(table, targets, count_kernels(examples, pool), costs, splits)


def _without_rounding_noise(table: TrainingTable) -> TrainingTable:
    """Drops levels that vary by less than a count, as the mean of a normalised series does."""
    signals, kept = wiring_of(table.examples).signals, []
    for at, feature in enumerate(table.features):
        value = feature.value
        step = signals[value.signal].gain if isinstance(value, Mean | Deviation) else 0
        if np.ptp(table.values[:, at]) > step / 2:
            kept.append(at)
    return table.select(kept)


def _tune(sample: _Sample) -> RidgeSettings:
    """The settings that suit the whole pool best."""
    usual = RidgeSettings()
    if not sample.splits:
        return usual
    counts, plain, examples = sample.pool.counts, sample.table.values, sample.table.examples
    # In a longer recording a window starts anywhere, so a position in it means nothing.
    lengths = [len(examples.dataset.recordings[at].recording) for at in examples.recording]
    is_aligned = np.median(lengths) < 2 * window_length(examples)
    whole = Design.of(counts, plain[:, :0], usual).gram()
    of_plain = Design.of(counts[:0], plain, RidgeSettings(plain_weight=1)).gram()
    by_position = 0 * whole
    if is_aligned:
        by_position = (
            Design.of(counts, plain[:, :0], RidgeSettings(position_weight=1)).gram() - whole
        )

    def loss(at: RidgeSettings) -> float:
        gram = whole + at.position_weight**2 * by_position + at.plain_weight**2 * of_plain
        return float(sample.targets.losses(sample.predict(gram, at.penalty)).mean())

    weights = POSITION_WEIGHTS if is_aligned else POSITION_WEIGHTS[:1]
    best = min((RidgeSettings(at, weight) for weight in weights for at in PENALTIES), key=loss)
    heavy = best._replace(plain_weight=HEAVY_PLAIN_WEIGHT)
    return heavy if loss(heavy) < (1 - MIN_PLAIN_GAIN) * loss(best) else best


def _run_fold(
    design: Design,
    plain: Floats,
    targets: Targets,
    costs: CostTable,
    penalty: float,
    learnt: Indices,
    tested: Indices,
    seed: int,
) -> list[tuple[Indices, bool, float, Floats]]:
    """Each contestant's options, whether it is a forest, its share, and its predictions."""
    first_plain = design.groups[-1] + 1 - plain.shape[1]
    plain_design = design.of_groups(np.arange(first_plain, design.groups[-1] + 1))
    results = []
    with one_thread():
        for own, shares in (design, SHARES), (plain_design, PLAIN_SHARES):
            choosers = [partial(costs.afford, share=share) for share in shares]
            kept = eliminate(own, learnt, targets.values, penalty, costs.prices, choosers)
            for share, options in zip(shares, kept, strict=True):
                gram = own.of_groups(options).gram()
                predicted = held_out(gram, targets.values, penalty, learnt, tested)
                results.append((options, False, share, predicted))
        chooser = partial(costs.afford, is_forest=True)
        [options] = eliminate(
            plain_design, learnt, targets.values, penalty, costs.prices, [chooser]
        )
    predicted = np.zeros_like(targets.values[tested])
    if len(options) and len(tested):
        values = plain[:, options - first_plain]
        answers = fit_forest(values, targets, learnt, seed).predict(values[tested])
        predicted = targets.encode(answers)
    return [*results, (options, True, 1, predicted)]


def _choose(contestants: list[Contestant], examples: Examples) -> Contestant:
    """The largest bank that fits, unless the folds show with confidence that another will do."""
    fitting = [each for each in contestants if each.share <= 1]
    largest = next(each for each in fitting if not each.is_forest)
    if len(largest.losses) < MIN_ROWS_TO_COMPARE:
        return largest
    groups = np.unique(find_groups(examples).of_row, return_inverse=True)[1]

    def upper_bound(differences: Floats) -> float:
        """Their mean and two standard errors, with each group as one observation."""
        sums = np.bincount(groups, differences - differences.mean())
        spread = np.sqrt((sums**2).sum() * len(sums) / max(1, len(sums) - 1))
        return float(differences.mean() + 2 * spread / len(differences))

    linear = [each for each in fitting if not each.is_forest]
    better = [each for each in linear if upper_bound(each.losses - largest.losses) < 0]
    best = min(better, key=lambda each: each.losses.mean(), default=largest)
    enough = [each for each in linear if upper_bound(each.losses - best.losses) <= LOSS_TOLERANCE]
    cheapest = min(enough, key=lambda each: each.cost.cycles_per_sample)
    forests = (at for at in fitting if at.is_forest and upper_bound(at.errors - best.errors) < 0)
    return next(forests, cheapest)
