"""Voting, bagging, one class against the rest, and one estimator for each output."""

from typing import Any

from octavo.models.forms.composite import Member
from octavo.models.importers.members import (
    among,
    averaged,
    decisions_of,
    probabilities_of,
    side_by_side,
    then,
    vote_of,
)
from octavo.models.importers.registry import Composition, identity, importer, labels_of, refuse
from octavo.models.importers.wrappers import unwrap
from octavo.models.merging import composite_of, simplest
from octavo.models.model import Model
from octavo.models.score_steps import Gather, Isotonic, Knots, ScoreMargin, ToShares, Winners

LOGIT_OF_ZERO, LOGIT_OF_ONE, LOGIT_OF_ONE_IN_FLOAT32 = -745.0, 36.7, 16.6
LOGIT_OF_ONE_IN_BAYES = 32.0  # it subtracts log-likelihoods, typically of about 100


@importer("VotingClassifier")
def _voting(voter: Any) -> Composition:
    def combine(models: list[Model]) -> Model:
        weights = voter._weights_not_none or [1] * len(models)
        if voter.voting == "hard":
            pairs = zip(models, weights, strict=True)
            votes = [vote_of(model).replace(weight=weight) for model, weight in pairs]
            return composite_of(votes, classes=labels_of(voter))
        shares = [
            probabilities_of(voter, *own) for own in zip(voter.estimators_, models, strict=True)
        ]
        return simplest(averaged(shares, weights), classes=labels_of(voter), link="identity")

    return Composition(voter.estimators_, combine)


@importer("VotingRegressor", "BaggingRegressor")
def _mean(owner: Any) -> Composition:
    def combine(models: list[Model]) -> Model:
        members = [Member(model=model, gives="answer") for model in models]
        return simplest(averaged(members, getattr(owner, "_weights_not_none", None)))

    return Composition(owner.estimators_, combine, getattr(owner, "estimators_features_", None))


@importer("BaggingClassifier")
def _bagging(bag: Any) -> Composition:
    def member(estimator: Any, model: Model) -> Member:
        votes = not hasattr(estimator, "predict_proba")
        own = vote_of(model) if votes else probabilities_of(bag, estimator, model)
        return among(own, estimator.classes_, bag.n_classes_)

    def combine(models: list[Model]) -> Model:
        members = averaged(list(map(member, bag.estimators_, models)))
        return simplest(members, classes=labels_of(bag), link="identity")

    return Composition(bag.estimators_, combine, bag.estimators_features_)


@importer("MultiOutputRegressor", "MultiOutputClassifier")
def _each_output(owner: Any) -> Composition:
    return Composition(owner.estimators_, one_for_each_output)


def one_for_each_output(models: list[Model]) -> Model:
    if len(models) == 1:
        return models[0]
    members = side_by_side([Member(model=model, gives="answer") for model in models])
    return simplest(members, output_classes=models[0].classes and [m.classes for m in models])


@importer("OneVsRestClassifier")
def _one_against_rest(owner: Any) -> Composition:
    def combine(models: list[Model]) -> Model:
        if not all(model.is_binary for model in models):
            refuse(owner, "a regressor as its estimator")
        if len(models) == 1:
            return models[0].replace(classes=labels_of(owner))
        members = [_score_of(owner, *pair) for pair in zip(owner.estimators_, models, strict=True)]
        link = models[0].link
        if not owner.multilabel_ and link != "identity":
            link = "logistic" if link == "softmax" else link
            if link == "logistic" and not hasattr(owner.estimators_[0], "decision_function"):
                members = [then(member, _saturation(owner.estimators_[0])) for member in members]
            return simplest(side_by_side(members), classes=labels_of(owner), link=link)
        scores = simplest(side_by_side(members))
        if not owner.multilabel_:
            shares = Member(model=scores, steps=(ToShares(zeros=True),))
            return composite_of([shares], classes=labels_of(owner), link="identity")
        count = len(models)
        halfway = [Gather.of(range(count), 1, -0.5)] * (link == "identity")
        labels = Member(model=scores, steps=(*halfway, Winners(sizes=(1,) * count)))
        return simplest([labels], output_classes=[(0, 1)] * count)

    return Composition(owner.estimators_, combine)


def _saturation(estimator: Any) -> Isotonic:
    """Clips a logit where the estimator's probability rounds to 0 or 1, since classes then tie."""
    final = unwrap(estimator)[1]
    top = LOGIT_OF_ONE_IN_FLOAT32 if identity(final)[0] == "xgboost" else LOGIT_OF_ONE
    top = LOGIT_OF_ONE_IN_BAYES if hasattr(final, "predict_joint_log_proba") else top
    knots = [LOGIT_OF_ZERO, -top, 0, top]  # those between keep a small logit's digits
    return Isotonic(curves=(Knots(x=knots, y=knots),))


def _score_of(owner: Any, estimator: Any, model: Model) -> Member:
    """What rises with a class's probability: that itself, or else what the link takes."""
    member = Member(model=model)
    if model.link is None:
        return decisions_of(owner, estimator, model)
    if model.link == "identity":
        return then(member, Gather.of([1]))
    return then(member, ScoreMargin()) if model.form.n_scores == 2 else member
