"""A kernel bank, the task's own features and a model, all chosen to fit a board."""

from typing import Annotated, Literal

from pydantic import Field

from octavo.common.errors import OctavoError
from octavo.models.model import Model
from octavo.pipeline.task import Task
from octavo.pipeline.triggers.window import Window
from octavo.trainer.data.examples import Examples
from octavo.trainer.learning.bank.budget import Budget, Footprint
from octavo.trainer.learning.bank.model import fit_choice
from octavo.trainer.learning.bank.pool import window_length
from octavo.trainer.learning.bank.search import BankChoice, choose_window, search_bank
from octavo.trainer.learning.context import Context
from octavo.trainer.learning.fitting import TrainingTable
from octavo.trainer.learning.limits import with_limits
from octavo.trainer.learning.operating_point import OperatingPoint, label_to_catch, moved_threshold
from octavo.trainer.metrics.costs import ChipCost
from octavo.trainer.recipes import Fitted, Recipe, TaskResult
from octavo.trainer.recipes.estimator import operating_tables
from octavo.trainer.reports.bank import BankFindings, choice_tables, cost_section
from octavo.trainer.reports.sections import ReportTable, Section

MAX_WINDOW_SAMPLES = 50_000
# With fewer windows than this, those that overlap them are learnt from too.
ENOUGH_WINDOWS, OVERLAPS = 2000, 3
MAX_TRIALS_ON_BOARD = 6
SHRINK_MARGIN, SHRINK_ON_FAILURE = 0.95, 0.75


class Auto(Recipe):
    kind: Literal["auto"] = "auto"
    # Lengths of window to choose from, in place of the trigger's. These windows do not overlap.
    windows_s: tuple[Annotated[float, Field(gt=0)], ...] = Field(default=(), max_length=12)
    budget: Budget = Budget()
    min_recall: float | None = Field(default=None, gt=0, le=1)

    random_folds = 1

    def heading(self, fitted: Fitted) -> str:
        return f"{fitted.title}, on windows of {fitted.details.window_s:g} s"

    def frame(self, examples: Examples, context: Context) -> Examples:
        task, rate_hz = examples.task, examples.description.rate_hz
        if not isinstance(task.trigger, Window):
            raise OctavoError(f"the auto recipe needs a window trigger, which {task.name!r} lacks")
        if max([task.trigger.length_s, *self.windows_s]) * rate_hz > MAX_WINDOW_SAMPLES:
            raise OctavoError(f"the auto recipe takes windows of {MAX_WINDOW_SAMPLES:,} samples")
        if self.min_recall:
            # Refuses now, and not after the search.
            label_to_catch(examples)
        return choose_window(examples, self.windows_s, self.budget, context)

    def with_window_fixed(self) -> Recipe:
        return self.replace(windows_s=())

    def fit(self, examples: Examples, context: Context) -> Fitted:
        dense, budget = _overlapping(examples), self.budget
        for _ in range(MAX_TRIALS_ON_BOARD):
            choice = search_bank(dense, budget, context, needs_margin=bool(self.min_recall))
            table, model = fit_choice(dense, choice, context.seed)
            point = self._operating_point(choice, table, model)
            task = table.trained_task(point.model if point else model)
            task = _guarded(task.replace(trigger=examples.task.trigger), examples)
            found = BankFindings.of(choice, examples)
            fitted = Fitted(task, found, found.title, point, self.replace(budget=budget))
            if not (context.is_final and context.chip_cost):
                break
            smaller = self._smaller(budget, choice, context.chip_cost(task))
            if smaller is None:
                break
            budget = smaller
        return fitted

    def _operating_point(
        self, choice: BankChoice, table: TrainingTable, model: Model
    ) -> OperatingPoint | None:
        if self.min_recall is None:
            return None
        tested, margins = choice.searched, choice.chosen.predicted[:, 0]
        if not len(margins):
            tested, margins = table.examples, model.margin(table.values)
        return moved_threshold(model, table, tested, margins, self.min_recall)

    def _smaller(self, tried: Budget, choice: BankChoice, cost: ChipCost) -> Budget | None:
        """What to aim at next, if the board shows that the estimate was too low."""
        aims = {}
        for name, fixed, estimate in zip(
            Footprint._fields, choice.fixed_cost, choice.chosen.cost, strict=True
        ):
            limit, measured = getattr(self.budget, name), getattr(cost, name)
            # A firmware that could not be built has no figures, and one that has was too slow.
            is_cause = cost.problem and (name == "cycles_per_sample") == bool(cost.flash)
            if is_cause or measured > limit:
                share = (limit - fixed) / max(measured - fixed, 1)
                share = min(share, SHRINK_ON_FAILURE) if is_cause else SHRINK_MARGIN * share
                aims[name] = int(fixed + share * (estimate - fixed))
        return tried.replace(**aims) if aims else None

    def tables(self, result: TaskResult) -> list[ReportTable]:
        return [
            *choice_tables(result.final.details, [fold.details for fold in result.folds]),
            *operating_tables(self.min_recall, result.final.operating_point),
        ]

    def sections(self, result: TaskResult) -> list[Section]:
        return cost_section(result.final.details)


def _overlapping(examples: Examples) -> Examples:
    length, trigger = window_length(examples), examples.task.trigger
    longest = max(len(each.recording) for each in examples.dataset.recordings)
    hop = -(-length // OVERLAPS)
    if len(examples) >= ENOUGH_WINDOWS or longest < length + hop or not isinstance(trigger, Window):
        return examples
    if trigger.hop_s and trigger.hop_s < trigger.length_s:
        return examples
    dense = examples.framed(trigger.replace(hop_s=hop / examples.description.rate_hz))
    return dense if dense.usable.sum() > examples.usable.sum() else examples


def _guarded(task: Task, examples: Examples) -> Task:
    """A flat stretch is a shape like any other, so only a whole flat window is a stuck sensor."""
    limits = with_limits(task, examples).limits
    if task.limits is not None or limits is None:
        return task
    channels = examples.description.lanes[examples.lane[0]].wiring.inputs
    window_s = (window_length(examples) - 1) / examples.description.rate_hz
    sensors = {
        name: sensor.replace(stuck_s=max(sensor.stuck_s, window_s))
        if sensor.stuck_s and not channels[name][1].stuck_s
        else sensor
        for name, sensor in limits.sensors.items()
    }
    return task.replace(limits=limits.replace(sensors=sensors))
