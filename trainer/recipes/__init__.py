"""Recipes say how a task gets its model. Each module here adds a kind."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from octavo.common.schema import Family
from octavo.common.wording import some
from octavo.pipeline.task import Task
from octavo.trainer.data.examples import Examples
from octavo.trainer.data.folds import Groups, Split
from octavo.trainer.learning.context import Contender, Context
from octavo.trainer.learning.operating_point import OperatingPoint
from octavo.trainer.metrics.costs import ChipCost
from octavo.trainer.metrics.predictions import Predictions, predict
from octavo.trainer.metrics.scores import Scores
from octavo.trainer.reports.sections import ReportTable, Section


@dataclass(frozen=True)
class Fitted:
    task: Task
    # Whatever the recipe wants back in `tables` and `sections`.
    details: Any = None
    # What kind of model it is, where the recipe's title does not say.
    title: str = ""
    # Given where a recall is required.
    operating_point: OperatingPoint | None = None
    # What the folds should repeat, if measuring on the board made the recipe change its settings.
    recipe: "Recipe | None" = None


class Recipe(Family):
    package = __name__
    # The task's features that may be used. With none named, all of them.
    features: tuple[str, ...] = ()
    # How many folds of the random split are scored, if not all. One is the usual 80/20 split.
    random_folds: ClassVar[int | None] = None
    # If not, there are no folds: its model is scored once, on all of the data.
    learns: ClassVar[bool] = True

    @property
    def title(self) -> str:
        return self.kind.replace("_", " ")

    def heading(self, fitted: Fitted) -> str:
        """What the model is, and what it looks at."""
        names = some([feature.name for feature in fitted.task.features])
        return f"{fitted.title or self.title} on {names}"

    def beside(self, folder: Path) -> "Recipe":
        """With any file that it names found from the project's folder."""
        return self

    def frame(self, examples: Examples, context: Context) -> Examples:
        """May choose another window for the examples. It runs before each `fit`."""
        return examples

    def with_window_fixed(self) -> "Recipe":
        return self

    def fit(self, examples: Examples, context: Context) -> Fitted:
        """Does all the learning. It runs in each outer fold, and then on all of the data."""
        raise NotImplementedError

    def fit_and_predict(self, training: Examples, test: Examples, context: Context) -> Predictions:
        return predict(self.fit(training, context).task, test)

    def baselines(self) -> dict[str, Contender]:
        """Other methods to score on the same folds. The majority class is always among them."""
        return {}

    def notes(self, result: "TaskResult") -> list[str]:
        """Sentences that follow the task's name, wherever its scores are shown."""
        return []

    def tables(self, result: "TaskResult") -> list[ReportTable]:
        """For the terminal, the JSON output and the report."""
        return []

    def sections(self, result: "TaskResult") -> list[Section]:
        """For the report alone."""
        return []


@dataclass(frozen=True)
class TaskResult:
    recipe: Recipe
    examples: Examples
    groups: Groups
    seed: int
    # The folds of each repeat, and what was fitted in each fold, in the same order.
    splits: list[list[Split]]
    folds: list[Fitted]
    held_out: Scores
    baselines: dict[str, Scores]
    random_split: Scores | None
    # Fitted on all the data.
    final: Fitted
    cost: ChipCost | None
