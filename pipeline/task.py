"""One question asked of the signals: when to look, what to measure, and how to decide."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.schema import Schema
from octavo.models.model import Model
from octavo.pipeline.channels import Name
from octavo.pipeline.decisions import Decision
from octavo.pipeline.decisions.classify import Classify
from octavo.pipeline.decisions.regress import Regress
from octavo.pipeline.filters import Filter
from octavo.pipeline.limits import Limits
from octavo.pipeline.outcome import Floats
from octavo.pipeline.primitives import Primitive
from octavo.pipeline.primitives.raw_window import RawWindow
from octavo.pipeline.spans import Instant
from octavo.pipeline.triggers import Trigger

RELATIVE_TOLERANCE = 1e-4


class Feature(Schema):
    name: Name
    value: Primitive
    unit: str = ""
    # The chip's value may be off by `tolerance + relative_tolerance * abs(value)`.
    tolerance: float = Field(default=1e-3, ge=0)
    relative_tolerance: float = Field(default=RELATIVE_TOLERANCE, ge=0)


class Task(Schema):
    name: Name
    # The task runs on each of these by itself, as the signal "input". With none, it runs once.
    channels: tuple[Name, ...] = ()
    filters: dict[Name, Filter] = Field(default_factory=dict)
    trigger: Trigger
    features: tuple[Feature, ...] = Field(min_length=1, max_length=250)
    decision: Decision = Classify()
    # None until it is trained.
    model: Model | None = None
    # Training learns them, unless the project gives them. Older models have None.
    limits: Limits | None = None
    # Rows of typical feature values, which tune the speed of the model's C.
    typical: tuple[tuple[float, ...], ...] = ()

    @model_validator(mode="after")
    def _model_fits(self) -> Self:
        count = len(self.features)
        if len({feature.name for feature in self.features}) < count:
            raise ValueError(f"task {self.name!r} has two features of one name")
        if any(isinstance(leaf, RawWindow) for leaf in self.leaves):
            self._check_raw_window()
            # The description checks this, since the window's size depends on the rate.
            count = self.model.n_features if self.model else count
        if any(len(row) != count for row in self.typical):
            raise ValueError(f"each typical row of task {self.name!r} needs {count} values")
        if self.model is not None:
            if self.model.n_features != count:
                raise ValueError(
                    f"task {self.name!r} has {count} features, "
                    f"but its model takes {self.model.n_features}"
                )
            if self.raw_window and not self.raw_window.is_fitted:
                raise ValueError(f"the raw window of task {self.name!r} needs channels_first")
            if not all(leaf.is_fitted for leaf in self.leaves):
                raise ValueError(f"task {self.name!r} has a feature without its templates")
            self.decision.check(self.model)
        self.decision.check_inputs(self.trigger, [feature.value for feature in self.features])
        return self

    def _check_raw_window(self) -> None:
        if len(self.features) > 1 or self.raw_window is None:
            raise ValueError(f"a raw window must be the only feature of task {self.name!r}")
        if not isinstance(self.decision, Classify | Regress):
            raise ValueError('a raw window needs a "class", "quick_class" or "value" decision')

    @property
    def raw_window(self) -> RawWindow | None:
        value = self.features[0].value
        return value if isinstance(value, RawWindow) else None

    @property
    def trained_model(self) -> Model:
        if self.model is None:
            raise ValueError(f"task {self.name!r} has no trained model")
        return self.model

    @property
    def labels(self) -> tuple[str, ...]:
        return self.decision.labels(self.trained_model)

    @property
    def leaves(self) -> list[Primitive]:
        """The distinct primitives that read the signals."""
        return list(dict.fromkeys(leaf for each in self.features for leaf in each.value.leaves()))

    def spans(self, rate_hz: float) -> list[tuple[Instant, Instant]]:
        """The distinct spans that the features cover."""
        return list(dict.fromkeys(span for leaf in self.leaves for span in leaf.spans(rate_hz)))

    @property
    def signals(self) -> set[str]:
        """Every signal that is needed, and no other."""
        needed = self.trigger.signals.union(*(leaf.signals() for leaf in self.leaves))
        for name, stage in reversed(self.filters.items()):
            if name in needed:
                needed.update(stage.sources)
        return needed

    @property
    def carried_features(self) -> tuple[Feature, ...]:
        return self.features if self.decision.carries_features and not self.raw_window else ()

    @property
    def value_names(self) -> list[str]:
        """What a decision carries: the features, then any scores."""
        return [*(each.name for each in self.carried_features), *self.decision.score_tolerances()]

    def tolerances(self, values: Floats) -> Floats:
        """How far the chip may be from each of the reference's `values`."""
        errors = [(each.tolerance, each.relative_tolerance) for each in self.carried_features]
        errors += self.decision.score_errors(self.trained_model, self.typical)
        absolute, relative = np.reshape(errors, (-1, 2)).T
        return absolute + relative * np.abs(values)
