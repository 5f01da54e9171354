"""How predictions are scored. It follows from the decision, so a saved model is enough."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from octavo.common.errors import OctavoError
from octavo.common.schema import import_modules
from octavo.pipeline.outcome import Fault, Indices
from octavo.pipeline.task import Task
from octavo.pipeline.triggers.window import Row
from octavo.trainer.data.examples import Examples, Mask, Texts
from octavo.trainer.metrics.confusion import Confusion, Fraction
from octavo.trainer.metrics.predictions import EVIDENCE, Predictions, evidence_label

MAX_CLASSES = 127


class ErrorKind(enum.StrEnum):
    MISSED_ALARM = "missed alarm"
    MISSED_EVENT = "missed event"
    FALSE_ALARM = "false alarm"
    FALSE_EVENT = "false event"
    FAULT = "fault"
    WRONG_LABEL = "wrong label"
    WRONG_PHASE = "wrong phase"


MISSES = ErrorKind.MISSED_ALARM, ErrorKind.MISSED_EVENT


@dataclass(frozen=True)
class Error:
    kind: ErrorKind
    # Of the examples.
    row: int
    # None where there was no event.
    labelled: str | None
    decided: str | None
    # How many rows an event or a phase lasts.
    length: int | None = None


class Scoring:
    """Scores classes. A subclass, in any module here, takes over one kind of decision."""

    decision_kind: ClassVar[str] = "class"
    # Whether its labels are worth tallying, and whether training needs examples of each.
    gives_classes: ClassVar[bool] = True
    learns_classes: ClassVar[bool] = True
    constant_name: ClassVar[str] = "majority class"

    def truth(self, examples: Examples) -> Texts:
        """The label that each row should be given, or ""."""
        return examples.labels

    def check(self, examples: Examples) -> None:
        """Refuses data that cannot be trained on."""
        task = examples.task
        found = np.unique(self.truth(examples)[examples.usable]).tolist()
        if len(found) == 1:
            raise OctavoError(
                f"task {task.name!r} has one class only: every example is labelled {found[0]!r}"
            )
        if len(found) > MAX_CLASSES:
            raise OctavoError(
                f"task {task.name!r} has {len(found):,} different labels; "
                f"a classifier can have {MAX_CLASSES}"
            )
        if missing := [label for label in task.decision.alarms if label not in found]:
            raise OctavoError(
                f"task {task.name!r} raises its alarm on {missing[0]!r}, "
                f"but the labels are {', '.join(map(repr, found))}"
            )

    def constant_answer(self, examples: Examples, faults: np.ndarray) -> Predictions:
        """The best one for all the data. Each fold's own would do worse, and flatter the model."""
        labels, counts = np.unique(self.truth(examples)[examples.usable], return_counts=True)
        return Predictions(np.where(faults == 0, labels[counts.argmax()], ""), faults)

    def undefined(self, truth: Texts) -> tuple[str, ...]:
        """The figures that mean nothing for rows with these labels."""
        return ()

    def scored(self, examples: Examples, predictions: Predictions) -> Mask:
        return (self.truth(examples) != "") & (predictions.labels != "")

    def faulted(self, examples: Examples, predictions: Predictions) -> Mask:
        """The labelled rows that got a fault. One that a recording's end cuts off is no fault."""
        faults = predictions.faults
        return (self.truth(examples) != "") & (faults < 0) & (faults != Fault.CUT_OFF)

    def positive(self, examples: Examples) -> tuple[str, ...]:
        """What recall, precision and misses are about. Only the user can say, by naming alarms."""
        return examples.task.decision.alarms

    def confusion(
        self, examples: Examples, predictions: Predictions, labels: Sequence[str] = ()
    ) -> Confusion:
        scored = self.scored(examples, predictions)
        truth, given = self.truth(examples)[scored], predictions.labels[scored]
        return Confusion.of(truth, given, self._positive_classes(examples), labels)

    def _positive_classes(self, examples: Examples) -> tuple[str, ...]:
        return self.positive(examples)

    def fractions(
        self, examples: Examples, predictions: Predictions, groups: Indices
    ) -> dict[str, Fraction]:
        """By group, for the intervals of any rates that do not follow from the confusion."""
        return {}

    def errors(self, examples: Examples, predictions: Predictions) -> list[Error]:
        truth, alarms, errors = self.truth(examples), self.positive(examples), []
        wrong = self.scored(examples, predictions) & (truth != predictions.labels)
        for row in np.flatnonzero(wrong).tolist():
            labelled, decided = str(truth[row]), str(predictions.labels[row])
            kind = ErrorKind.MISSED_ALARM if labelled in alarms else ErrorKind.FALSE_ALARM
            if (labelled in alarms) == (decided in alarms):
                kind = ErrorKind.WRONG_LABEL
            errors.append(Error(kind, row, labelled, decided))
        for row in np.flatnonzero(self.faulted(examples, predictions)).tolist():
            cause = Fault(predictions.faults[row]).name.lower().replace("_", " ")
            errors.append(Error(ErrorKind.FAULT, row, str(truth[row]), cause))
        return errors

    def metrics(self, examples: Examples, predictions: Predictions) -> dict[str, float]:
        """A figure that is undefined on this data is NaN."""
        confusion = self.confusion(examples, predictions)
        metrics = confusion.metrics()
        scored = self.scored(examples, predictions)
        if examples.task.decision.alarms and not isinstance(examples.task.trigger, Row):
            hours = examples.seconds[scored].sum() / 3600
            metrics["false_alarms_per_hour"] = metrics["false_alarms"] / hours if hours else np.nan
        if EVIDENCE in predictions.scores and len(np.unique(self.truth(examples)[scored])) == 2:
            from sklearn.metrics import roc_auc_score

            positive = evidence_label(examples.task, confusion.labels)
            evidence = np.nan_to_num(predictions.scores[EVIDENCE][scored], posinf=1e30)
            metrics["auc"] = roc_auc_score(self.truth(examples)[scored] == positive, evidence)
        return metrics


def scoring_for(task: Task) -> Scoring:
    import_modules(__name__)
    kinds = {kind.decision_kind: kind for kind in Scoring.__subclasses__()}
    return kinds.get(task.decision.kind, Scoring)()
