"""The functions that a composite calls for its members' scores and answers."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from octavo.codegen.model.emitter import MIN_TOLERANCE, Job
from octavo.codegen.model.front import accepting_all
from octavo.models.forms.composite import Composite, Member
from octavo.models.forms.derived import final_form
from octavo.models.forms.neighbours import Neighbours
from octavo.models.forms.quadratic import Quadratic
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.made_up import made_up_rows
from octavo.models.merging import can_mix, mixed, padded, stacked, stacked_after_deriving, with_form
from octavo.models.model import Model
from octavo.models.score_steps import (
    BayesProbabilities,
    Gather,
    ScoreMargin,
    ToProbabilities,
    Winners,
)

# Linear members are worked out together, which converts the row once, up to this many scores.
MAX_STACKED = 16
MAX_STACKED_COLUMNS = 40  # of those that they derive, which take stack
# A model's scores share one integer step, so those whose spreads differ by more are rescaled.
MAX_IMBALANCE = 8
SAMPLES = 200


@dataclass(frozen=True)
class MemberFunction:
    job: Job
    function: Literal["predict", "probabilities"] = "predict"
    votes: int = 0  # if given, the probabilities are whole numbers of votes out of this many
    # The members that it serves, and where the values of each start among its own.
    members: list[tuple[int, Member]] = field(default_factory=list)

    @property
    def name(self) -> str:
        return f"{self.job.name}_{self.function}"

    @property
    def returns_index(self) -> bool:
        return self.function == "predict" and bool(self.job.model.classes)

    @property
    def count(self) -> int:
        """Of the values that it gives. With `job.scores`, their error bounds follow."""
        return 1 if self.returns_index else self.job.model.form.n_scores

    @property
    def gives_top(self) -> bool:
        """Whether the top score was taken from them all, and follows the error bounds."""
        form = final_form(self.job.model.form)
        return self.job.scores == "relative" and isinstance(form, Quadratic)

    @property
    def floats(self) -> int:
        """The room that it needs to write in."""
        return 2 * self.count + self.gives_top


def sources_of(job: Job, form: Composite) -> list[MemberFunction]:
    groups: list[tuple[Model, list[tuple[int, Member]]]] = []
    for member in (_balanced(job, member) for member in form.members):
        both = groups and member.gives == groups[-1][1][0][1].gives == "scores"
        joined = _joined([groups[-1][0], member.model]) if both else None
        if joined and joined.n_values <= MAX_STACKED:
            groups[-1] = joined, [*groups[-1][1], (groups[-1][0].form.n_scores, member)]
        else:
            groups.append((member.model, [(0, member)]))
    return [
        replace(
            member_function(as_member(job, f"m{number}", model), members[0][1]), members=members
        )
        for number, (model, members) in enumerate(groups)
    ]


def _joined(models: list[Model]) -> Model | None:
    return stacked(models) or stacked_after_deriving(models, MAX_STACKED_COLUMNS)


def as_member(job: Job, name: str, model: Model) -> Job:
    """The job of a model that runs on rows that were checked already."""
    return replace(
        job,
        model=accepting_all(model),
        name=f"{job.name}_{name}",
        outer=job.outer or job.name,
        is_member=True,
        scores=None,
    )


def member_function(job: Job, member: Member) -> MemberFunction:
    model, form, final = job.model, job.model.form, final_form(job.model.form)
    if member.gives == "answer" and model.classes:
        return MemberFunction(replace(job, model=model.replace(link=None, detector=None)))
    if member.gives == "answer":
        return MemberFunction(replace(job, tolerance=MIN_TOLERANCE))
    if not isinstance(final, TreeEnsemble | Neighbours):
        scores: Literal["relative", "absolute"] = "relative" if _is_relative(member) else "absolute"
        return MemberFunction(replace(job, model=with_form(model, form), scores=scores))
    if form.n_scores == 1 and not (isinstance(final, Neighbours) and final.n_classes):
        return MemberFunction(replace(job, model=with_form(model, form), tolerance=MIN_TOLERANCE))
    # With the identity for a link, probabilities are the scores themselves.
    form = padded(form) if isinstance(final, TreeEnsemble) else form
    model = with_form(model, form, classes=range(form.n_scores), link="identity")
    votes = final.k if isinstance(final, Neighbours) and final.weighting == "uniform" else 0
    return MemberFunction(replace(job, model=model), "probabilities", votes)


def _is_relative(member: Member) -> bool:
    """Whether only the differences between its scores matter."""
    match member.steps:
        case [ScoreMargin() | ToProbabilities(link="softmax") | BayesProbabilities(), *_]:
            return True
    return False


def typical_scores(job: Job, model: Model) -> np.ndarray:
    rows = made_up_rows(model) if job.examples is None else job.examples
    scores = model.scores(rows[:: 1 + len(rows) // SAMPLES])
    return np.nan_to_num(scores, posinf=0, neginf=0)


def _balanced(job: Job, member: Member) -> Member:
    """A regressor of several values, with those brought to one size and a step that undoes it."""
    model, form = member.model, member.model.form
    trees = len(form.trees) if isinstance(form, TreeEnsemble) else 0
    decides = any(isinstance(step, Winners) for step in member.steps)
    if member.gives == "answer" or model.n_values < 2 or not can_mix(form) or decides or trees == 1:
        return member
    scores = typical_scores(job, model)
    spreads, centres = (
        scores.std(axis=0),
        np.median(scores, axis=0).astype(np.float32) * bool(trees),
    )
    spreads[spreads == 0] = spreads.max() or 1
    if max(spreads.max(), np.abs(centres).max()) <= MAX_IMBALANCE * spreads.min():
        return member
    units = np.exp2(np.round(np.log2(spreads)))
    model = with_form(model, mixed(form, np.diag(1 / units), -centres / units))
    restore = Gather.of(range(len(units)), units, centres)
    return member.replace(model=model, steps=(restore, *member.steps))
