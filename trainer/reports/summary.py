"""A training or an evaluation in words, tables and JSON."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from octavo.common.wording import some
from octavo.pipeline.decisions.anomaly import NORMAL, Anomaly
from octavo.pipeline.signals import INPUT
from octavo.pipeline.task import Task
from octavo.trainer.data.examples import Examples
from octavo.trainer.data.health import FAULT_WORDS, healthy_labels
from octavo.trainer.evaluation import Evaluation
from octavo.trainer.learning.limits.runs import wiring_of
from octavo.trainer.metrics.costs import COST_HEADER
from octavo.trainer.metrics.scores import Scores
from octavo.trainer.metrics.scoring import MISSES, scoring_for
from octavo.trainer.recipes import TaskResult
from octavo.trainer.reports.breakdown import Breakdown
from octavo.trainer.reports.sections import ReportTable, count, percent, percent_range
from octavo.trainer.training import Training

SIMULATED = "The data is simulated: these scores say nothing of a real device."
# For the terminal. The report and the JSON have the rest.
MAX_ROWS = 10
MAX_MATRIX_LABELS = 8
FEW_GROUPS = 3
_RATES = ("accuracy", "recall", "precision", "f1", "_rate")
_HEADINGS = {"f1": "F1", "auc": "AUC", "rmse": "RMSE", "r2": "R2", "s": "(s)"}
# The figures that are about the positive labels, which take the place of {}.
_NAMED_HEADINGS = {
    "recall": "recall of {}",
    "precision": "precision of {}",
    "f1": "F1 of {}",
    "missed": "missed {}",
    "false_alarms": "false alarms of {}",
    "false_alarms_per_hour": "false alarms of {} per hour",
    "events_found": "found {} events",
    "events_missed": "missed {} events",
    "false_events": "false {} events",
    "false_alarms_per_day": "false {} events per day",
    "event_recall": "recall of {} events",
    "event_precision": "precision of {} events",
    "event_f1": "F1 of {} events",
}


@dataclass(frozen=True)
class Summary:
    tables: list[ReportTable]
    notes: list[str]
    plain: dict[str, Any]
    # The user's requirements that the model does not meet.
    failures: list[str] = field(default_factory=list)


def summarise(result: Training | Evaluation) -> Summary:
    return _of_training(result) if isinstance(result, Training) else _of_evaluation(result)


def _of_training(training: Training) -> Summary:
    tables, notes, tasks = [], [], {}
    for result in training.tasks:
        task, own = result.final.task, own_tables(result)
        breakdown = Breakdown(result.examples, result.held_out, task)
        tables.append(held_out_table(result))
        tables += _of_task(task, [*_brief_tables(breakdown), *own])
        notes += task_notes(result)
        tasks[task.name] = {
            "recipe": result.recipe.kind,
            "model": result.final.title or result.recipe.title,
            "features": [feature.name for feature in task.features],
            "split_by": result.groups.by,
            "folds": len(result.splits[0]),
            "repeats": len(result.splits),
            **result.held_out.plain(),
            **breakdown.plain(),
            "too_short": result.examples.too_short,
            "random_split": result.random_split and result.random_split.plain(),
            "baselines": {name: scores.plain() for name, scores in result.baselines.items()},
            "on_board": result.cost and asdict(result.cost),
            "tables": {
                table.title: [dict(zip(table.header, row, strict=True)) for row in table.rows]
                for table in own
            },
        }
    simulated = training.tasks[0].examples.dataset.simulated
    failures = [failure for result in training.tasks for failure in task_failures(result)]
    plain = {
        "accuracy": _overall((result.final.task, result.held_out) for result in training.tasks),
        **_headlines(tasks),
        "simulated": simulated,
        "model_hash": f"{training.description.model_hash:08x}",
        "failures": failures,
        "tasks": tasks,
    }
    return Summary(tables, notes + [SIMULATED] * simulated, plain, failures)


def _of_evaluation(evaluation: Evaluation) -> Summary:
    tables, notes, tasks = [], [], {}
    for each in evaluation.tasks:
        task = each.examples.task
        breakdown = Breakdown(each.examples, each.scores, task)
        scores = scores_table("scores", {"model": each.scores})
        tables += _of_task(task, [scores, *_brief_tables(breakdown)])
        notes += count_notes(task.name, each.scores)
        tasks[task.name] = each.scores.plain() | breakdown.plain()
        tasks[task.name]["too_short"] = each.examples.too_short
    simulated = evaluation.dataset.simulated
    plain = {
        "accuracy": _overall((each.examples.task, each.scores) for each in evaluation.tasks),
        **_headlines(tasks),
        "simulated": simulated,
        "trained_on": evaluation.seen,
        "tasks": tasks,
    }
    return Summary(tables, notes + evaluation_notes(evaluation) + [SIMULATED] * simulated, plain)


def evaluation_notes(evaluation: Evaluation) -> list[str]:
    scored = {each.examples.task.name for each in evaluation.tasks}
    notes = [
        f"{task.name}: nothing labelled to score."
        for task in evaluation.description.tasks
        if task.name not in scored
    ]
    notes += [
        f"{each.examples.task.name}: the model has no label {some(each.unknown_labels)}; "
        "those examples count as wrong."
        for each in evaluation.tasks
        if each.unknown_labels
    ]
    notes += [note for each in evaluation.tasks for note in _short_notes(each.examples)]
    notes += [note for each in evaluation.tasks for note in _fault_notes(each.examples)]
    if evaluation.seen:
        total = len({each.recording.name for each in evaluation.dataset.recordings})
        notes.append(
            f"The model was trained on {len(evaluation.seen)} of these {total} recordings "
            f"({some(evaluation.seen)}), so the scores flatter it."
        )
    provenance = evaluation.description.provenance
    if provenance and provenance.simulated and not evaluation.dataset.simulated:
        notes.append("The model learnt from simulated data.")
    return notes


def _fault_notes(examples: Examples) -> list[str]:
    """A user's own word for healthy, if the detector never met it, is scored as a fault."""
    if not isinstance(decision := examples.task.decision, Anomaly):
        return []
    healthy = healthy_labels(decision, examples.dataset)
    own = (label for label in examples.dataset.labels if label.casefold() not in FAULT_WORDS)
    faults = [repr(label) for label in own if label not in healthy]
    if not faults:
        return []
    return [
        f"{examples.task.name}: scored as anomalies: {some(faults)}. Label healthy data {NORMAL!r}."
    ]


def _short_notes(examples: Examples) -> list[str]:
    if not (names := examples.too_short):
        return []
    total = len({each.recording.name for each in examples.dataset.recordings})
    return [
        f"{examples.task.name}: {len(names):,} of the {total:,} recordings are shorter than a "
        f"window, so they get no decision and are not in the scores: {some(names)}."
    ]


def _of_task(task: Task, tables: list[ReportTable]) -> list[ReportTable]:
    return [replace(table, title=f"{task.name}: {table.title}") for table in tables]


def _brief_tables(breakdown: Breakdown) -> list[ReportTable]:
    if not scoring_for(breakdown.examples.task).gives_classes:
        return []
    tables = [breakdown.class_table()]
    if len(breakdown.scores.labels) <= MAX_MATRIX_LABELS:
        tables.append(breakdown.confusion_table())
    misses = [table for kind, table in breakdown.error_tables().items() if kind in MISSES]
    for table in (breakdown.recording_table(), *misses, breakdown.between_cycles_table()):
        if len(table.rows) > MAX_ROWS:
            title = f"{table.title}, {MAX_ROWS} of {len(table.rows):,} (--json has them all)"
            tables.append(ReportTable(title, table.header, table.rows[:MAX_ROWS]))
        elif table.rows:
            tables.append(table)
    return tables


def held_out_table(result: TaskResult) -> ReportTable:
    task, repeats = result.final.task, len(result.splits)
    method = f"{len(result.splits[0])} folds by {result.groups.by}"
    method = method if result.recipe.learns else "all of the data"
    methods = {method + (f", {repeats} times" if repeats > 1 else ""): result.held_out}
    if result.random_split:
        whole = result.random_split.count > result.held_out.count // 2
        methods["split at random" if whole else "one split at random"] = result.random_split
    return scores_table(
        f"{task.name}: {result.recipe.heading(result.final)}", methods | result.baselines
    )


def own_tables(result: TaskResult) -> list[ReportTable]:
    title = "on the board, with the tasks before it"
    costs = [ReportTable(title, COST_HEADER, [result.cost.cells])] if result.cost else []
    return [*result.recipe.tables(result), *costs]


def scores_table(title: str, methods: dict[str, Scores]) -> ReportTable:
    """A column per method. The first is the one reported, and has its intervals beside it."""
    reported, *others = methods
    rows = []
    for name in methods[reported].metrics:
        figures = [_figure(name, each.metrics.get(name, math.nan)) for each in methods.values()]
        interval = percent_range(methods[reported].intervals.get(name))
        heading = " ".join(_HEADINGS.get(word, word) for word in name.split("_"))
        if name in _NAMED_HEADINGS:
            heading = _NAMED_HEADINGS[name].format(_positive(methods[reported]))
        rows.append([heading, figures[0], interval, *figures[1:]])
    rows += _fault_rows(list(methods.values()))
    return ReportTable(title, ["", reported, "95% interval", *others], rows)


def _fault_rows(methods: list[Scores]) -> list[list[str]]:
    """The rates leave faults out, so a model that avoids deciding would otherwise look better."""
    if not any(each.faults_by_label for each in methods):
        return []
    counts = [count(sum(each.faults_by_label.values())) for each in methods]
    rows = {"given a fault instead": counts}
    if "recall" in methods[0].metrics:
        heading = f"recall of {_positive(methods[0])}, with faults as misses"
        rows[heading] = [percent(each.recall_with_faults) for each in methods]
    return [[heading, first, "", *others] for heading, (first, *others) in rows.items()]


def task_notes(result: TaskResult) -> list[str]:
    name, scores, by = result.final.task.name, result.held_out, result.groups.by
    notes = count_notes(name, scores) + _short_notes(result.examples)
    notes += [f"{name}: {note}" for note in result.recipe.notes(result)]
    notes += _cycle_notes(result.final.task, result.examples)
    if not result.recipe.learns:
        return notes
    if by == "block of time":
        notes.append(f"{name}: with one recording, the scores cannot show how it does on another.")
    if not scoring_for(result.final.task).learns_classes:
        return notes
    spread = _groups_by_label(result)
    if lone := [repr(label) for label, groups in spread.items() if groups == 1]:
        notes.append(
            f"{name}: only one {by} has {some(lone)}, which no fold can both learn and test."
        )
    if rare := [repr(label) for label, groups in spread.items() if 1 < groups <= FEW_GROUPS]:
        notes.append(
            f"{name}: the intervals are wide because at most {FEW_GROUPS} {plural(by)} have "
            f"{some(rare)}. More {plural(by)} would narrow them; longer ones would not."
        )
    chance = 1 / max(int(scores.counts.any(axis=1).sum()), 1)
    if scores.intervals.get("balanced_accuracy", (1, 1))[0] <= chance:
        notes.append(
            f"{name}: it may be no better than chance, which lies within the interval of its "
            "balanced accuracy."
        )
    if not scores.positive:
        notes.append(f"{name}: no label raises the alarm; to name one, pass --alarm LABEL.")
    return notes


def task_failures(result: TaskResult) -> list[str]:
    required, point = getattr(result.recipe, "min_recall", None), result.final.operating_point
    if required is None or point is None:
        return []
    recalls = {"held-out recall": result.held_out.metrics["recall"]}
    # An early alarm's requirement is for collapses, which are only some of the alarms.
    if result.recipe.kind == "early_alarm":
        recalls.clear()
    recalls["recall within the training data"] = point.recall
    return [
        f"{result.final.task.name}: for {point.label!r}, the {name}, {percent(recall)}, "
        f"misses the required {percent(required)}."
        for name, recall in recalls.items()
        if not recall >= required
    ][:1]


def _cycle_notes(task: Task, examples: Examples) -> list[str]:
    """No score can show that the data lacks a speed or a level that the device uses."""
    if not (task.limits and (limits := task.limits.cycle)):
        return []
    _, channel = wiring_of(examples).inputs[INPUT]
    level = f"{limits.max_held:.4g} {channel.unit}".rstrip()
    collapse = repr(task.decision.alarms[0]) if task.decision.alarms else "a fault"
    return [
        f"{task.name}: a hold under {limits.min_deflation_s:.2f} s will be {collapse}, and one "
        f"over {limits.max_deflation_s:.2f} s or {level} a fault. If a sound device does either, "
        "add recordings of that."
    ]


def plural(group: str) -> str:
    noun, *rest = group.split()
    return " ".join([f"{noun}s", *rest])


def _groups_by_label(result: TaskResult) -> dict[str, int]:
    examples = result.examples
    truth = scoring_for(examples.task).truth(examples)[examples.usable]
    groups = result.groups.of_row[examples.usable]
    return {at: len(np.unique(groups[truth == at])) for at in np.unique(truth).tolist()}


def count_notes(name: str, scores: Scores) -> list[str]:
    causes = ", ".join(
        f"{count(number)} {cause.replace('_', ' ')}" for cause, number in scores.faults.items()
    )
    notes = [
        f"{name}: {scores.count:,} scored; left out: {scores.unlabelled:,} unlabelled, "
        f"{count(sum(scores.faults.values()))} faults{f' ({causes})' if causes else ''}."
    ]
    scored = dict(zip(scores.labels, scores.counts.sum(axis=1).tolist(), strict=True))
    shares = [
        f"{count(faults)} {label!r} ({percent(faults / (faults + scored[label]))})"
        for label, faults in scores.faults_by_label.items()
    ]
    if shares:
        notes.append(f"{name}: given a fault, and so not scored: {some(shares)}.")
    return notes


def _positive(scores: Scores) -> str:
    return " or ".join(map(repr, scores.positive))


def _overall(tasks: Iterable[tuple[Task, Scores]]) -> float:
    """Accuracy over all tasks, except a second opinion on the same channels."""
    first: dict[object, Scores] = {}
    for task, scores in tasks:
        first.setdefault(task.channels or task.name, scores)
    counted = [scores for scores in first.values() if scores.count and "accuracy" in scores.metrics]
    right = sum(scores.metrics["accuracy"] * scores.count for scores in counted)
    return right / sum(scores.count for scores in counted) if counted else math.nan


def _headlines(tasks: dict[str, dict[str, Any]]) -> dict[str, float]:
    """The means over the regressors and over the anomaly detectors, if there are any."""
    detectors = [task for task in tasks.values() if "false_alarm_rate" in task]
    owners = {"r2": list(tasks.values()), "f1": detectors, "false_alarm_rate": detectors}
    found = {name: [at[name] for at in own if name in at] for name, own in owners.items()}
    return {name: float(np.mean(figures)) for name, figures in found.items() if figures}


def _figure(name: str, value: float) -> str:
    if name.endswith(_RATES):
        return percent(value)
    if math.isnan(value):
        return "-"
    if name in _NAMED_HEADINGS and "_per_" not in name:
        return count(value)
    if name in ("auc", "r2"):
        return f"{value:.3f}"
    return f"{value:,.0f}" if isinstance(value, int) or abs(value) >= 1000 else f"{value:.3g}"
