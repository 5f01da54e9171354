"""Models made of other models: votes, bags, calibrations, and one model for each output."""

from collections.abc import Iterator
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import require
from octavo.common.schema import Schema
from octavo.models.forms import Form
from octavo.models.forms.derived import Derived
from octavo.models.model import REFUSED, Model
from octavo.models.score_steps import ScoreStep


class Member(Schema):
    """A model's scores, or its answer (values, or a class's index), and then the `steps`."""

    model: Model
    gives: Literal["scores", "answer"] = "scores"
    steps: tuple[ScoreStep, ...] = ()
    weight: float = 1.0
    first_score: int = Field(default=0, ge=0)

    @property
    def widths(self) -> list[int]:
        """How many values the model gives, and then each step."""
        is_index = self.gives == "answer" and self.model.classes
        widths = [1 if is_index else self.model.form.n_scores]
        for step in self.steps:
            widths.append(step.n_outputs(widths[-1]))
        return widths

    @property
    def outputs(self) -> slice:
        return slice(self.first_score, self.first_score + self.widths[-1])

    def given(self, rows: np.ndarray) -> np.ndarray:
        """What the steps start from. NaN for a row that the model refuses."""
        scores = self.model.scores(rows)
        if self.gives == "scores":
            return scores
        answers = self.model.decide(scores).reshape(len(rows), self.widths[0])
        return np.where(answers == REFUSED, np.nan, answers) if self.model.classes else answers

    def values(self, rows: np.ndarray) -> np.ndarray:
        given = self.given(rows)
        return np.where(np.isnan(given).any(axis=1)[:, None], np.nan, through(self.steps, given))


class Composite(Form):
    """Scores are the weighted sum of the members' values, each from its `first_score` on.

    Every member takes the whole row, and has its own preprocessing.
    """

    kind: Literal["composite"] = "composite"
    members: tuple[Member, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        widths = {member.model.n_features for member in self.members}
        require(len(widths) == 1 and self.n_scores, "the members must take the same row")
        return self

    @property
    def n_inputs(self) -> int:
        return self.members[0].model.n_features

    @property
    def n_scores(self) -> int:
        return int(max(member.outputs.stop for member in self.members))

    def inputs_read(self) -> np.ndarray:
        return np.unique(np.concatenate([member.model.columns_read() for member in self.members]))

    def scores(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros((len(rows), self.n_scores))
        for member in self.members:
            total[:, member.outputs] += member.weight * member.values(rows)
        return total


def through(steps: tuple[ScoreStep, ...], values: np.ndarray) -> np.ndarray:
    with np.errstate(all="ignore"):
        for step in steps:
            values = step.apply(values)
    return values


def all_members(model: Model) -> Iterator[Member]:
    """Those of a composite, and theirs in turn."""
    for member in model.form.members if isinstance(model.form, Composite) else ():
        yield member
        yield from all_members(member.model)


def simple_models(model: Model) -> list[Model]:
    """The model itself, or else those in it that are not composites, past any derived columns."""
    models = [model, *(member.model for member in all_members(model))]
    simple = (each for each in models if not isinstance(each.form, Composite))
    return [each.after_deriving() if isinstance(each.form, Derived) else each for each in simple]
