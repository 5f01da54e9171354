"""A training or an evaluation as one HTML page that needs no other file."""

import base64
import io
import itertools
from collections.abc import Iterator, Mapping

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from octavo.common.pages import templates_beside
from octavo.pipeline.decisions.regress import VALUE
from octavo.pipeline.triggers.window import Row
from octavo.trainer.data.examples import Examples
from octavo.trainer.evaluation import Evaluation, TaskEvaluation
from octavo.trainer.learning.fitting import training_table
from octavo.trainer.learning.search.filters import fisher_scores
from octavo.trainer.metrics.predictions import EVIDENCE, evidence_label
from octavo.trainer.metrics.scores import Scores
from octavo.trainer.metrics.scoring import MISSES, Error, scoring_for
from octavo.trainer.metrics.scoring.regression import targets
from octavo.trainer.recipes import TaskResult
from octavo.trainer.reports import figures, summary
from octavo.trainer.reports.breakdown import Breakdown
from octavo.trainer.reports.sections import ReportTable, Section, count
from octavo.trainer.training import Training

SIGNATURE = b'<meta name="generator" content="Octavo training report">'
EVALUATION_SIGNATURE = b'<meta name="generator" content="Octavo evaluation report">'
MAX_BOXES = 20
MAX_CLASSES_DRAWN = 20
MAX_SCATTERED = 3
MAX_SIGNALS = 12
# Of each kind of error but the misses, which are all listed.
MAX_LISTED = 500


def report_page(result: Training | Evaluation) -> str:
    dataset = result.tasks[0].examples.dataset
    warnings = [summary.SIMULATED] * dataset.simulated
    with matplotlib.rc_context(figures.STYLE):  # type: ignore[arg-type]
        if isinstance(result, Training):
            kind, signature = "training", SIGNATURE
            failures = [text for each in result.tasks for text in summary.task_failures(each)]
            sections = [list(_of_training(each)) for each in result.tasks]
        else:
            kind, signature, failures = "evaluation", EVALUATION_SIGNATURE, []
            warnings += summary.evaluation_notes(result)
            sections = [list(_of_evaluation(each)) for each in result.tasks]
        names = [each.examples.task.name for each in result.tasks]
        return (
            templates_beside(__file__)
            .get_template("report.html.j2")
            .render(
                signature=signature.decode(),
                title=f"{result.description.system}: {kind} report",
                description=result.description,
                failures=failures,
                warnings=warnings,
                dataset=dataset,
                tasks=dict(zip(names, sections, strict=True)),
                picture=_picture,
            )
        )


def _picture(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=180, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def _of_training(result: TaskResult) -> Iterator[Section]:
    table = summary.held_out_table(result)
    breakdown = Breakdown(result.examples, result.held_out, result.final.task)
    method = (
        f"{table.title}. Everything that learns was repeated in each fold, and scored on the "
        f"{summary.plural(result.groups.by)} that the fold left out. The saved model then learnt "
        "from all of the data."
    )
    method = method if result.recipe.learns else f"{table.title}."
    yield Section("Scores", _text(result.examples, [method, *summary.task_notes(result)]), table)
    yield from _errors(breakdown)
    title = result.final.title or result.recipe.title
    yield from _roc(result.examples, {title: result.held_out, **result.baselines})
    yield from map(_section, summary.own_tables(result))
    yield from result.recipe.sections(result)
    learns_classes = result.recipe.learns and scoring_for(result.final.task).learns_classes
    if learns_classes and len(result.held_out.labels) <= MAX_CLASSES_DRAWN:
        yield from _features(result)


def _of_evaluation(result: TaskEvaluation) -> Iterator[Section]:
    examples, methods = result.examples, {"model": result.scores}
    notes = summary.count_notes(examples.task.name, result.scores)
    yield Section("Scores", _text(examples, notes), summary.scores_table("", methods))
    yield from _errors(Breakdown(examples, result.scores, examples.task))
    yield from _roc(examples, methods)


def _text(examples: Examples, notes: list[str]) -> str:
    """Under its task's heading, a note need not begin with the task's name."""
    return " ".join(_capital(note.removeprefix(f"{examples.task.name}: ")) for note in notes)


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def _section(table: ReportTable, text: str = "") -> Section:
    return Section(_capital(table.title), text, table)


def _errors(breakdown: Breakdown) -> Iterator[Section]:
    if not scoring_for(breakdown.examples.task).gives_classes:
        wanted, given = targets(breakdown.examples), breakdown.scores.predictions[0].scores[VALUE]
        yield Section("Values against targets", figures=[figures.against_targets(wanted, given)])
        return
    yield _section(breakdown.class_table())
    yield _section(breakdown.confusion_table())
    if breakdown.between_cycles:
        text = "These belong to no cycle, so the scores do not count them."
        yield _section(breakdown.between_cycles_table(), text)
    if not breakdown.errors:
        yield Section("Misjudged", "None was misjudged.")
        return
    if (by_recording := breakdown.recording_table()).rows:
        yield _section(by_recording, "A recording's label is left out if it had no error or fault.")
    for kind, table in breakdown.error_tables().items():
        text = f"{len(table.rows):,} in all."
        if (repeats := len(breakdown.scores.predictions)) > 1:
            made = sum(times for error, times in breakdown.errors.items() if error.kind == kind)
            text = (
                f"{count(made / repeats)} in a repeat on average, among these {len(table.rows):,}."
            )
        if kind not in MISSES and len(table.rows) > MAX_LISTED:
            text += f" The first {MAX_LISTED} are shown, and --json gives every one."
            table = ReportTable(table.title, table.header, table.rows[:MAX_LISTED])
        yield _section(table, text)
    if not isinstance(breakdown.examples.task.trigger, Row):
        drawn = _worth_drawing(list(breakdown.errors))
        yield Section(
            "Misjudged signals",
            f"{len(drawn)} of the {len(breakdown.errors):,} above. What was misjudged is shaded.",
            figures=[figures.signals(breakdown.examples, error) for error in drawn],
        )


def _worth_drawing(errors: list[Error]) -> list[Error]:
    """Some of each kind: the longest, where they have a length, and otherwise a random few."""
    shuffled = [errors[at] for at in np.random.default_rng(0).permutation(len(errors))]
    shuffled.sort(key=lambda error: -(error.length or 0))
    kinds = dict.fromkeys(error.kind for error in errors)
    turns = itertools.zip_longest(*([at for at in shuffled if at.kind == kind] for kind in kinds))
    chosen = set(itertools.islice(filter(None, itertools.chain(*turns)), MAX_SIGNALS))
    return [error for error in errors if error in chosen]


def _roc(examples: Examples, methods: Mapping[str, Scores]) -> Iterator[Section]:
    scoring, curves, label = scoring_for(examples.task), {}, ""
    for name, scores in methods.items():
        if "auc" not in scores.metrics:
            continue
        label, has_label, evidence = evidence_label(examples.task, scores.labels), [], []
        for each in scores.predictions:
            rows = scoring.scored(examples, each)
            has_label.append(scoring.truth(examples)[rows] == label)
            evidence.append(each.scores[EVIDENCE][rows])
        curve = np.concatenate(has_label), np.concatenate(evidence)
        curves[f"{name}, AUC {scores.metrics['auc']:.3f}"] = curve
    if curves:
        text = "What each other threshold would give."
        yield Section("ROC", text, figures=[figures.roc(label, curves)])


def _features(result: TaskResult) -> Iterator[Section]:
    examples = result.examples
    table = training_table(examples)
    truth = scoring_for(examples.task).truth(examples)[examples.usable]
    given = result.held_out.predictions[0].labels[examples.usable]
    best_first = np.argsort(-fisher_scores(np.nan_to_num(table.values), truth), kind="stable")
    boxed = table.select(sorted(best_first[:MAX_BOXES]))
    text = f"The {MAX_BOXES} with the best Fisher score." if len(best_first) > MAX_BOXES else ""
    yield Section("Features by class", text, figures=figures.box_plots(boxed, truth))

    in_use = {feature.name for feature in result.final.task.features}
    if columns := [each for each in best_first if table.names[each] in in_use][:MAX_SCATTERED]:
        wrong = (given != truth) & (given != "")
        text = "Features of the saved model. A cross was misjudged when it was held out"
        text += "." if len(result.splits) == 1 else " in the first repeat."
        panels = figures.scatter_plots(table.select(sorted(columns)), truth, wrong)
        yield Section("Scatter", text, figures=panels)
