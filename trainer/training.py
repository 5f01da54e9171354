"""Trains a project, and scores each recipe on data that none of its learning has seen."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version

import numpy as np

from octavo.common.errors import OctavoError
from octavo.pipeline.description import Description, Provenance
from octavo.pipeline.outcome import Fault
from octavo.pipeline.task import Task
from octavo.pipeline.triggers.window import Window
from octavo.recordings import Dataset
from octavo.trainer.data.examples import Examples, measure_examples
from octavo.trainer.data.folds import (
    CrossValidation,
    Groups,
    Split,
    find_groups,
    outer_splits,
    rows_as_groups,
    split,
)
from octavo.trainer.learning.context import Contender, Context
from octavo.trainer.learning.limits import with_limits
from octavo.trainer.learning.limits.cycle_timing import with_whole_cycles
from octavo.trainer.metrics.costs import ChipCost, MeasureOnChip, cost_of_task
from octavo.trainer.metrics.predictions import Predictions, gather, predict
from octavo.trainer.metrics.scores import Scores
from octavo.trainer.metrics.scoring import scoring_for
from octavo.trainer.project import Project
from octavo.trainer.recipes import Fitted, Recipe, TaskResult

Progress = Callable[[str, int, int], None]


@dataclass(frozen=True)
class Training:
    description: Description
    tasks: list[TaskResult]


def train(
    project: Project,
    dataset: Dataset,
    seed: int = 0,
    progress: Progress = lambda what, done, total: None,
    measure: MeasureOnChip | None = None,
    time_budget_s: float = math.inf,
) -> Training:
    """After `time_budget_s`, the searches that can be cut short are."""
    deadline = time.monotonic() + time_budget_s
    description = project.to_measure()
    measured = [
        with_whole_cycles(measure_examples(description, task, dataset))
        for task in description.tasks
    ]
    for examples in measured:
        _check(examples, project.recipes[examples.task.name])
    results: list[TaskResult] = []
    for examples in measured:
        earlier = [result.final.task for result in results]
        recipe = project.recipes[examples.task.name]
        context = Context(seed, is_out_of_time=lambda: time.monotonic() > deadline)
        progress(f"Training {examples.task.name}", 0, 100)
        examples = recipe.frame(examples, context)
        context = replace(context, chip_cost=_cost(measure, earlier, examples) if measure else None)
        results.append(_train_task(recipe, examples, project.validation, context, progress))
    learnt_from = dataset.recordings if any(each.recipe.learns for each in results) else ()
    provenance = Provenance(
        tool_version=version("octavo"),
        simulated=dataset.simulated,
        data_hash=dataset.digest,
        recordings=tuple(sorted({each.digest for each in learnt_from})),
        seed=seed,
    )
    tasks = tuple(result.final.task for result in results)
    return Training(description.replace(tasks=tasks, provenance=provenance), results)


def _cost(
    measure: MeasureOnChip, earlier: list[Task], examples: Examples
) -> Callable[[Task], ChipCost]:
    """A candidate must fit the board with its guards."""
    cost = cost_of_task(measure, earlier, examples)
    return lambda task: cost(with_limits(task, examples))


def _fit(recipe: Recipe, examples: Examples, context: Context) -> Fitted:
    fitted = recipe.fit(examples, context)
    return replace(fitted, task=with_limits(fitted.task, examples))


def _predict(task: Task, examples: Examples) -> Predictions:
    """Where a fold chose another window, each row takes the decision that covers its middle."""
    if task.trigger == examples.task.trigger or not isinstance(task.trigger, Window):
        return predict(task, examples)
    framed = examples.framed(task.trigger)
    made = predict(task, framed) if len(framed) else Predictions(framed.labels, framed.faults(()))
    middles = (examples.places("start") + examples.places("end")) // 2
    rows = np.searchsorted(framed.places("end"), middles)
    rows[np.append(framed.places("start"), np.iinfo(np.int64).max)[rows] > middles] = len(framed)
    return Predictions(
        np.append(made.labels, "")[rows],
        np.append(made.faults, np.int8(Fault.CUT_OFF))[rows],
        {name: np.append(scores, np.nan)[rows] for name, scores in made.scores.items()},
    )


def _check(examples: Examples, recipe: Recipe) -> None:
    task = examples.task
    if len(examples) == 0:
        raise OctavoError(
            f"task {task.name!r} finds no {task.trigger.kind} in the data; "
            "check the recordings' length and units, and the trigger's settings"
        )
    if not examples.usable.any():
        labelled = int((examples.labels != "").sum())
        cause = f"all {labelled:,} labelled ones are faults" if labelled else "none has a label"
        raise OctavoError(f"task {task.name!r} finds {len(examples):,} examples, but {cause}")
    if recipe.learns:
        scoring_for(task).check(examples)


def _train_task(
    recipe: Recipe,
    examples: Examples,
    validation: CrossValidation,
    context: Context,
    progress: Progress,
) -> TaskResult:
    scoring = scoring_for(examples.task)
    truth = scoring.truth(examples)
    groups = find_groups(examples, validation.by)
    splits = outer_splits(truth, groups, validation, context.seed) if recipe.learns else [[]]
    if scoring.learns_classes:
        _check_folds(examples, splits, groups)
    random_splits = []
    if recipe.learns and validation.random_split and groups.by != "row":
        random_splits = split(truth, rows_as_groups(examples), validation.folds, context.seed)
        random_splits = random_splits[: recipe.random_folds]
    baselines = recipe.baselines()
    fits = (1 + len(baselines)) * sum(map(len, splits)) + len(random_splits) + 1
    contexts = _contexts(context, f"Training {examples.task.name}", fits, progress)
    folds: list[Fitted] = []

    def keeping_fits(training: Examples, test: Examples, context: Context) -> Predictions:
        folds.append(_fit(final.recipe or recipe, recipe.frame(training, context), context))
        return _predict(folds[-1].task, test)

    def score(contender: Contender) -> Scores:
        predictions = [_held_out(contender, examples, each, contexts) for each in splits]
        return Scores.of(examples, predictions, groups)

    final = _fit(recipe, examples, replace(next(contexts), is_final=True))
    cost = context.chip_cost(final.task) if context.chip_cost else None
    if cost and cost.problem:
        raise OctavoError(f"task {examples.task.name!r} cannot run on the board: {cost.problem}")
    if recipe.learns:
        held_out = score(keeping_fits)
    else:
        held_out = Scores.of(examples, [predict(final.task, examples)], groups)
    others = {name: score(contender) for name, contender in baselines.items()}
    constant = scoring.constant_answer(examples, examples.faults(examples.task.features))
    others[scoring.constant_name] = Scores.of(examples, [constant], groups)
    at_random = _at_random(recipe, examples, random_splits, contexts) if random_splits else None
    next(contexts)
    return TaskResult(
        recipe,
        examples,
        groups,
        context.seed,
        splits,
        folds,
        held_out,
        others,
        at_random,
        final,
        cost,
    )


def _at_random(
    recipe: Recipe, examples: Examples, splits: list[Split], contexts: Iterator[Context]
) -> Scores:
    def contender(training: Examples, test: Examples, context: Context) -> Predictions:
        return _predict(_fit(recipe, recipe.frame(training, context), context).task, test)

    predictions = _held_out(contender, examples, splits, contexts)
    tested = examples.take(np.sort(np.concatenate([test for _, test in splits])))
    return Scores.of(tested, [predictions], rows_as_groups(tested))


def _check_folds(examples: Examples, repeats: list[list[Split]], groups: Groups) -> None:
    truth, usable = scoring_for(examples.task).truth(examples), examples.usable
    found = set(np.unique(truth[usable]).tolist())
    needed = found if len(found) == 2 else found & set(examples.task.decision.alarms)
    for training, _ in itertools.chain(*repeats):
        left = set(np.unique(truth[training][usable[training]]).tolist())
        if lost := sorted(needed - left if len(left) > 1 else found - left):
            raise OctavoError(
                f"task {examples.task.name!r} has too little of {lost[0]!r} to be both learnt and "
                f"tested: it must occur in more than one {groups.by}"
            )


def _held_out(
    contender: Contender, examples: Examples, splits: list[Split], contexts: Iterator[Context]
) -> Predictions:
    parts = [
        contender(examples.take(training), examples.take(test), next(contexts))
        for training, test in splits
    ]
    return gather(parts, [test for _, test in splits])


def _contexts(context: Context, what: str, fits: int, progress: Progress) -> Iterator[Context]:
    """A context for each fit in turn, whose progress adds up to one bar, in percent."""
    for done in itertools.count():

        def advance(fraction: float, done: int = done) -> None:
            progress(what, int(100 * (done + fraction) / fits), 100)

        advance(0)
        yield replace(context, advance=advance)
