"""Exact rewrites that turn a composite's members into fewer models, or one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from octavo.models.forms import Form
from octavo.models.forms.composite import Composite, Member
from octavo.models.forms.dense import DenseNet
from octavo.models.forms.derived import Derived, Term, final_form
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import Tree, TreeEnsemble
from octavo.models.inputs import Inputs
from octavo.models.model import Model
from octavo.models.score_steps import Gather, ScoreMargin, ToProbabilities

AFFINE_FIELDS = {"columns", "centre", "scale", "projection", "shift"}


def with_form(model: Model, form: Form, **answer: Any) -> Model:
    """Another form behind the same inputs. Without an `answer`, its scores are its values."""
    plain = dict.fromkeys(["classes", "link", "output_classes", "detector"])
    return model.replace(**plain | {"form": form, "pairwise": False, "threshold": 0.0} | answer)


def composite_of(members: Sequence[Member], **answer: Any) -> Model:
    """`answer` holds the Model's fields that say what the scores mean, such as `link`."""
    model, form = members[0].model, Composite(members=tuple(members))
    return with_form(model, form, inputs=None, **answer)


def can_mix(form: Form) -> bool:
    is_median = isinstance(form, TreeEnsemble) and form.combine == "median"
    return isinstance(form, Linear | DenseNet | KernelMachine | TreeEnsemble) and not is_median


def mixed(form: Form, matrix: np.ndarray, shift: Any = 0.0) -> Form:
    """The form whose scores are `scores @ matrix.T + shift`."""
    if isinstance(form, Derived):
        return form.replace(form=mixed(form.form, matrix, shift))
    if isinstance(form, DenseNet):
        return form.replace(layers=(*form.layers[:-1], mixed(form.layers[-1], matrix, shift)))
    if isinstance(form, Linear | KernelMachine):
        return form.replace(weights=matrix @ form.weights, bias=matrix @ form.bias + shift)
    assert isinstance(form, TreeEnsemble)
    trees = [tree for tree in form.trees if matrix[:, tree.outputs].any() or form.combine != "sum"]
    trees = [_mixed_tree(tree, matrix) for tree in trees or form.trees[:1]]
    return form.replace(trees=trees, base=matrix @ form.base + shift)


def _mixed_tree(tree: Tree, matrix: np.ndarray) -> Tree:
    own = matrix[:, tree.outputs]
    fed = np.flatnonzero(own.any(axis=1))
    if own.shape[1] == 1 and len(fed) == 1:
        return tree.replace(leaves=tree.leaves * own[fed[0]], first_score=fed[0])
    return tree.replace(leaves=tree.leaves @ own.T, first_score=0)


def padded(form: Form) -> Form:
    """With a third score of zero if it has two, which a classifier's C would reduce to one."""
    return mixed(form, np.eye(3, 2)) if form.n_scores == 2 else form


def as_composite(model: Model) -> Model:
    """A regressor of several values. With a link, each value is a model of its own."""
    members = [Member(model=with_form(model, model.form))]
    if model.link:
        members = [
            Member(
                model=with_form(model, mixed(model.form, row[None]), link=model.link),
                gives="answer",
                first_score=place,
            )
            for place, row in enumerate(np.eye(model.n_values))
        ]
    return composite_of(members)


def stacked(models: Sequence[Model]) -> Model | None:
    """One linear model with the scores of them all, if they are linear and can share inputs."""
    forms = [model.form for model in models if isinstance(model.form, Linear)]
    if len(forms) < len(models):
        return None
    first = models[0]
    if all(model.inputs == first.inputs for model in models):
        weights, bias = np.vstack([f.weights for f in forms]), np.hstack([f.bias for f in forms])
        return with_form(first, Linear(weights=weights, bias=bias))
    stages = [model.inputs or Inputs.unchanged(first.n_features) for model in models]
    if not all(stage == _affine_part(stage) for stage in stages):
        return None
    # Any member's scaling of a column tells its range.
    centre, scale = np.zeros(first.n_features), np.ones(first.n_features)
    for stage in stages:
        centre[stage.columns], scale[stage.columns] = stage.centre, stage.scale + (stage.scale == 0)
    rows, biases = [], []
    for model, form in zip(models, forms, strict=True):
        columns, own_centre, matrix, shift = model.affine()
        folded = form.weights @ matrix
        rows.append(folded @ (columns[:, None] == np.arange(first.n_features)) / scale)
        biases.append(form.bias + form.weights @ shift + folded @ (centre[columns] - own_centre))
    read = np.unique(np.concatenate([stage.columns for stage in stages]))
    inputs = Inputs(columns=read, centre=centre[read], scale=scale[read])
    form = Linear(weights=np.vstack(rows)[:, read], bias=np.hstack(biases))
    return with_form(first, form, inputs=inputs)


def stacked_after_deriving(models: Sequence[Model], most_columns: int) -> Model | None:
    """The same for models that first derive columns, of which equal ones are derived once."""
    forms = [model.form for model in models if isinstance(model.form, Derived)]
    if len(forms) < len(models) or any(model.inputs for model in models):
        return None
    terms: list[Term] = []
    products: list[tuple[int, ...]] = []
    stages = []
    for form in forms:
        own = [tuple(_place(form.terms[i], terms) for i in product) for product in form.products]
        places = np.array([_place(product, products) for product in own])
        stage = form.inputs or Inputs.unchanged(len(own))
        stages.append(stage.replace(columns=places[stage.columns]))
    if len(products) > max(most_columns, *(len(form.products) for form in forms)):
        return None
    if not all(isinstance(form.form, Linear) for form in forms):
        return None
    pairs = zip(stages, forms, strict=True)
    inner = stacked([Model(n_features=len(products), inputs=s, form=f.form) for s, f in pairs])
    if inner is None:
        return None
    merged = forms[0].replace(terms=terms, products=products, inputs=inner.inputs, form=inner.form)
    return with_form(models[0], merged)


def _place(item: Any, items: list[Any]) -> int:
    if item not in items:
        items.append(item)
    return items.index(item)


def _affine_part(inputs: Inputs) -> Inputs:
    return Inputs(**{name: getattr(inputs, name) for name in AFFINE_FIELDS})


def simplest(members: Sequence[Member], **answer: Any) -> Model:
    """The composite of the members, or a plainer model with the same answers if there is one."""
    members = [_folded(member) for member in members]
    composite, first = composite_of(members, **answer), members[0]
    if any(member.gives == "answer" for member in members):
        return composite
    if len(members) == 1 and first.weight == 1 and answer.get("link") == "identity":
        match first.steps:
            case [ToProbabilities(link=link)] if _suits(first.model.form, link):
                return with_form(first.model, first.model.form, **answer | {"link": link})
    if any(member.steps for member in members):
        return composite
    places = np.eye(composite.form.n_scores)
    matrices = [member.weight * places[:, member.outputs] for member in members]
    if linear := stacked([member.model for member in members]):
        return with_form(linear, mixed(linear.form, np.hstack(matrices)), **answer)
    forest = _one_forest(members, matrices)
    if forest and _suits(forest, answer.get("link")):
        return with_form(first.model, forest, **answer)
    return composite


def _suits(form: Form, link: str | None) -> bool:
    """Whether the form's own C has that link."""
    if isinstance(form, TreeEnsemble):
        return link != "huber" and (link != "logistic" or form.n_scores == 1)
    return can_mix(form)


def _folded(member: Member) -> Member:
    """With any leading linear steps moved into its model."""
    model, steps = member.model, member.steps
    if member.gives == "answer" and not (model.classes or model.link):
        member = member.replace(gives="scores")
    mixes = can_mix(model.form) or isinstance(final_form(model.form), Linear)
    while member.gives == "scores" and mixes and steps:
        if not isinstance(steps[0], Gather | ScoreMargin):
            break
        count = model.form.n_scores
        shift = steps[0].apply(np.zeros((1, count)))[0]
        linear = steps[0].replace(shift=0 * shift) if isinstance(steps[0], Gather) else steps[0]
        model = with_form(model, mixed(model.form, linear.apply(np.eye(count)).T, shift))
        steps = steps[1:]
    return member.replace(model=model, steps=steps)


def _one_forest(members: Sequence[Member], matrices: list[np.ndarray]) -> TreeEnsemble | None:
    """The mean of all their trees, if each member is a mean of trees and adds to every score."""
    forests = [each.model.form for each in members if isinstance(each.model.form, TreeEnsemble)]
    if (
        len(forests) < len(members)
        or any(member.model.inputs is not None for member in members)
        or any(forest.combine != "mean" or forest.n_scores < len(matrices[0]) for forest in forests)
    ):
        return None
    count, trees = sum(len(forest.trees) for forest in forests), []
    for member, forest in zip(members, forests, strict=True):
        # Rounded, so that equal weights leave class shares exactly as they are.
        factor = float(f"{member.weight * count / len(forest.trees):.14g}")
        trees += [tree.replace(leaves=factor * tree.leaves) for tree in forest.trees]
    base = sum(member.weight * forest.base for member, forest in zip(members, forests, strict=True))
    return forests[0].replace(trees=trees, base=base)
