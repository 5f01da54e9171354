"""An imported model as a member of a composite, standing for one of its estimator's methods."""

from typing import Any

import numpy as np

from octavo.models.forms.composite import Member
from octavo.models.importers.registry import identity, refuse
from octavo.models.importers.wrappers import unwrap
from octavo.models.model import Model
from octavo.models.score_steps import (
    Gather,
    OneHot,
    PairwiseVotes,
    ScoreMargin,
    ScoreStep,
    ToProbabilities,
)


def then(member: Member, *steps: ScoreStep) -> Member:
    return member.replace(steps=(*member.steps, *steps))


def vote_of(model: Model) -> Member:
    return Member(model=model, gives="answer", steps=(OneHot(n_classes=model.n_classes),))


def probabilities_of(owner: Any, estimator: Any, model: Model) -> Member:
    """`predict_proba`."""
    if model.link is None or model.link == "exp":
        name = type(unwrap(estimator)[1]).__name__
        refuse(owner, f"the probabilities of a {name}, unless from CalibratedClassifierCV,")
    steps = () if model.link == "identity" else (ToProbabilities(link=model.link),)
    return Member(model=model, steps=steps)


def decisions_of(owner: Any, estimator: Any, model: Model) -> Member:
    """`decision_function`, which is the form's scores but for the cases here."""
    final, count = unwrap(estimator)[1], model.n_classes
    name, member = identity(final)[1], Member(model=model)
    if name == "BaggingClassifier":
        refuse(owner, f"the decision_function of a {name}")
    if model.pairwise:
        if final.decision_function_shape != "ovr":
            refuse(owner, f"decision_function_shape={final.decision_function_shape!r}")
        return then(member, PairwiseVotes(n_classes=count))
    if name == "AdaBoostClassifier" and count > 2:
        return then(member, Gather.of(range(count), count - 1, -1 / (count - 1)))
    is_doubled = getattr(final, "multi_class", None) == "multinomial" and model.is_binary
    if is_doubled or getattr(final, "loss", None) == "exponential":
        return then(member, Gather.of([0], 0.5))
    return then(member, ScoreMargin()) if model.is_binary and model.form.n_scores == 2 else member


def among(member: Member, places: np.ndarray, count: int) -> Member:
    """With its values at those places among `count`, and zeros for classes that it never saw."""
    if np.array_equal(places, np.arange(count)):
        return member
    matches = np.arange(count)[:, None] == places
    return then(member, Gather.of(matches.argmax(axis=1), matches.any(axis=1)))


def averaged(members: list[Member], weights: Any = None) -> list[Member]:
    weights = np.ones(len(members)) if weights is None else np.asarray(weights, float)
    pairs = zip(members, weights / weights.sum(), strict=True)
    return [member.replace(weight=share) for member, share in pairs if share]


def side_by_side(members: list[Member]) -> list[Member]:
    """Each gives one value."""
    return [member.replace(first_score=place) for place, member in enumerate(members)]
