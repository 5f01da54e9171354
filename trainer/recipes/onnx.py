"""A network that was trained elsewhere, over a raw window. Nothing is fitted."""

import math
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field
from scipy.optimize import linear_sum_assignment

from octavo.common.errors import OctavoError
from octavo.common.wording import some
from octavo.models.model import Model
from octavo.pipeline.channels import Name
from octavo.pipeline.decisions.regress import Regress
from octavo.pipeline.outcome import Floats
from octavo.pipeline.primitives.raw_window import RawWindow
from octavo.trainer.data.examples import Examples
from octavo.trainer.learning.context import Context
from octavo.trainer.learning.fitting import TYPICAL_ROWS
from octavo.trainer.metrics.scores import Scores
from octavo.trainer.recipes import Fitted, Recipe, TaskResult

# Another order of the classes is suggested if it would put right this share of all the windows.
ORDER_GAIN = 0.1
ClassName = Annotated[Name, BeforeValidator(lambda name: str(name) if type(name) is int else name)]
Positive = Annotated[float, Field(gt=0)]


class Onnx(Recipe):
    kind: Literal["onnx"] = "onnx"
    file: str = Field(min_length=1)
    # In the order of the network's outputs. One output has two: its low class, then its high one.
    classes: tuple[ClassName, ...] = ()
    # The network is given `(value - mean) / deviation`: one number, or one for each channel.
    mean: float | tuple[float, ...] = 0.0
    deviation: Positive | tuple[Positive, ...] = 1.0

    learns = False

    @property
    def title(self) -> str:
        return Path(self.file).name

    def beside(self, folder: Path) -> Recipe:
        return self.replace(file=str((folder / self.file).absolute()))

    def fit(self, examples: Examples, context: Context) -> Fitted:
        try:
            return self._imported(examples.take(examples.usable))
        except OctavoError as error:
            raise OctavoError(f"task {examples.task.name!r}, {self.title}: {error}") from None

    def _imported(self, examples: Examples) -> Fitted:
        from octavo.models.importers.onnx import import_onnx

        task, window = examples.task, examples.task.raw_window
        assert window is not None
        if not Path(self.file).is_file():
            raise OctavoError(f"there is no file {self.file}")
        steps = window.steps(examples.description.lanes[examples.lane[0]].wiring)
        shape = len(window.channels), steps
        is_regressor = isinstance(task.decision, Regress)
        network = import_onnx(
            Path(self.file),
            shape[::-1] if window.channels_first is False else shape,
            "regressor" if is_regressor else "classifier",
        )
        window = _laid_out(window, steps, network.row_shape, examples.description.rate_hz)
        features = (task.features[0].replace(value=window),)
        rows, size = examples.values(features), network.model.n_features
        mean, deviation = (self._per_channel(key, window) for key in ("mean", "deviation"))
        given = (rows - window.per_value(mean, size)) / window.per_value(deviation, size)
        network.check(given)

        model = self._named(network.model, is_regressor, examples)
        if mean.any() or (deviation != 1).any():
            model = window.rescaling(model, mean, 1 / deviation)
        typical = [[float(f"{value:.7g}") for value in row] for row in rows[_typical(given)]]
        return Fitted(task.replace(features=features, model=model, typical=typical))

    def _per_channel(self, key: str, window: RawWindow) -> Floats:
        numbers, count = np.array(getattr(self, key)), len(window.channels)
        if numbers.ndim and len(numbers) != count:
            raise OctavoError(f"{key} has {len(numbers)} numbers, for {count} channels")
        return np.broadcast_to(numbers, count)

    def _named(self, model: Model, is_regressor: bool, examples: Examples) -> Model:
        if is_regressor:
            if self.classes:
                raise OctavoError('a "value" decision has no classes')
            if model.n_values != 1:
                raise OctavoError(f'a "value" decision needs one output, not {model.n_values}')
            return model
        labels = np.unique(examples.labels).tolist()
        found = f"the data's labels are {some(list(map(repr, labels)))}"
        if len(self.classes) != model.n_classes:
            raise OctavoError(
                f"the network has {model.n_classes} classes, and the recipe's classes names "
                f"{len(self.classes)}. List them in the order of its outputs; {found}"
            )
        if repeated := [name for name in self.classes if self.classes.count(name) > 1]:
            raise OctavoError(f"classes names {repeated[0]!r} twice")
        if not set(labels) & set(self.classes):
            raise OctavoError(f"none of its classes is in the data; {found}")
        if unknown := set(examples.task.decision.alarms) - set(self.classes):
            raise OctavoError(f"the alarm label {min(unknown)!r} is not one of its classes")
        if model.n_classes > np.iinfo(np.int8).max:
            raise OctavoError(f"it has {model.n_classes} classes, and a task can have 127")
        return model.replace(classes=self.classes)

    def notes(self, result: TaskResult) -> list[str]:
        notes = ["nothing was fitted. If the network learnt from this data, the scores flatter it."]
        scores, labels = result.held_out, set(result.examples.labels[result.examples.usable])
        if not self.classes:
            is_poor = not scores.metrics["r2"] > 0
        else:
            if unknown := sorted(map(str, labels - set(self.classes))):
                notes.append(f"the network has no class {some(unknown)}, which counts as wrong.")
            if absent := [name for name in self.classes if name not in labels]:
                notes.append(
                    f"the data has no {some(absent)}, so the sensor limits were set without it."
                )
            if order := self._better_order(scores):
                return [*notes, order]
            is_poor = scores.metrics["balanced_accuracy"] < (1 + 2 / len(self.classes)) / 3
        if is_poor:
            notes.append(
                "it scores poorly. Check that the channels' order and units, rate_hz, mean and "
                "deviation are those that the network was trained with."
            )
        return notes

    def _better_order(self, scores: Scores) -> str | None:
        counts = np.zeros((len(self.classes),) * 2)
        known = [at for at, label in enumerate(scores.labels) if label in self.classes]
        places = [self.classes.index(scores.labels[at]) for at in known]
        counts[np.ix_(places, places)] = scores.counts[np.ix_(known, known)]
        outputs, meanings = linear_sum_assignment(counts.T, maximize=True)
        right = counts[meanings, outputs].sum()
        # With few classes in the data, a network that is simply wrong would also match some order.
        if right - counts.trace() <= ORDER_GAIN * scores.count or not counts.any(axis=1).all():
            return None
        order = ", ".join(f'"{self.classes[at]}"' for at in meanings)
        return (
            f"with classes = [{order}], it would be right on {right / scores.count:.0%}. "
            "Check that classes is in the order of the network's outputs, and then the channels' "
            "order and units."
        )


def _laid_out(window: RawWindow, steps: int, shape: tuple[int, ...], rate_hz: float) -> RawWindow:
    """With the order of values that the network's input has."""
    channels, size = len(window.channels), math.prod(shape)
    axes = tuple(length for length in shape if length != 1)
    if size != channels * steps:
        fits = channels in axes or (len(axes) == 1 and size % channels == 0)
        raise OctavoError(
            f"the network takes {' x '.join(map(str, shape))} values, but the window has "
            f"{channels} channels of {steps} samples"
            + f"; at {rate_hz:g} Hz, set length_s = {size / channels / rate_hz:g}"
            * fits
        )
    if channels == 1 or steps == 1:
        orders = [True, False] if len(axes) <= 1 else []
    else:
        orders = [True] * (axes in [(channels, steps), (size,)])
        orders += [False] * (axes in [(steps, channels), (size,)])
    if not orders:
        raise OctavoError(
            f"the network takes {' x '.join(map(str, shape))} values, which is neither "
            f"{channels} channels by {steps} samples, nor the reverse"
        )
    if window.channels_first is None:
        if len(orders) > 1 and min(channels, steps) > 1:
            raise OctavoError(
                "its input's shape does not show the order of the values. In the raw window, set "
                "channels_first = true if all of the first channel comes first, or else false"
            )
        return window.replace(channels_first=orders[0])
    if window.channels_first not in orders:
        raise OctavoError(f"its input's shape, {shape}, contradicts channels_first")
    return window


def _typical(rows: Floats) -> np.ndarray:
    """A spread of rows, and the most extreme: past their range the chip takes a slower path."""
    spread = np.linspace(0, len(rows) - 1, TYPICAL_ROWS * 3 // 4).astype(int)
    sizes = rows.max(axis=1), -rows.min(axis=1), rows.std(axis=1), np.abs(rows).mean(axis=1)
    extreme = [np.argsort(size, kind="stable")[-(TYPICAL_ROWS // 16) :] for size in sizes]
    return np.unique(np.concatenate([spread, *extreme]))
