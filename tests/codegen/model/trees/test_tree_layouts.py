"""Made-up ensembles, in every layout that the compiler could choose for them."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from octavo.codegen import compile_model
from octavo.codegen.c import tables
from octavo.codegen.model.trees import ensemble, layout, single
from octavo.codegen.model.trees.nodes import splits_of
from octavo.codegen.model.trees.ranks import Ranked
from octavo.codegen.model.trees.splits import Direct
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms.trees import SplitSet, Tree, TreeEnsemble
from octavo.models.model import Model
from support.differential import run, spread

WIDTH = 4
AWKWARD = [0.0, -0.0, 1e-45, -1e-45, 1.0, -1.0, 1.9999999, -2.5, 32767, -32768, 2e38, FLOAT32_MAX]
NUMBERS = st.one_of(
    st.sampled_from([*AWKWARD, -FLOAT32_MAX]),
    st.floats(width=32, allow_nan=False, allow_infinity=False),
    st.floats(-300, 300, width=32),
)
KINDS = {  # combine, classes, link, whether each tree adds to one score
    "forest of 2": ("mean", 2, "identity", False),
    "forest of 3": ("mean", 3, "identity", False),
    "forest of 6": ("mean", 6, "identity", False),
    "forest of 5, pure": ("mean", 5, "identity", False),
    "forest of 4, in 64ths": ("mean", 4, "identity", False),
    "boosted 2": ("sum", 2, "logistic", True),
    "boosted 3": ("sum", 3, "softmax", True),
    "weighted votes": ("sum", 3, "softmax", False),
    "regression": ("sum", 0, None, True),
    "median": ("median", 0, None, True),
}
LAYOUTS = ["tables", "direct", "partly direct", "ranked"]
FPU_LAYOUTS = ["FPU", "FPU, ranked"]


def random_set(random, split, thresholds):
    """Its ranges may be single numbers, touch each other, reach either end, or be none at all."""
    ends = np.unique([*thresholds, -FLOAT32_MAX, FLOAT32_MAX])
    ends = np.split(ends, np.flatnonzero(random.random(len(ends)) < 0.7))
    ranges = [part for part in ends if len(part) and random.random() < 0.6]
    return SplitSet(split=split, first=[r[0] for r in ranges], last=[r[-1] for r in ranges])


def random_tree(random, thresholds, leaf, first_score):
    splits = random.integers(7)
    children = np.zeros((splits, 2), int)
    free = [(0, 0), (0, 1)] if splits else []
    for split in range(1, splits):
        children[free.pop(random.integers(len(free)))] = split
        free += [(split, 0), (split, 1)]
    for index, place in enumerate(free):
        children[place] = ~index
    return Tree(
        feature=random.integers(WIDTH, size=splits),
        threshold=random.choice(thresholds, splits),
        missing_left=random.random(splits) < 0.5,
        left=children[:, 0],
        right=children[:, 1],
        leaves=[leaf() for _ in range(splits + 1)],
        first_score=first_score,
        sets=[random_set(random, i, thresholds) for i in range(splits) if random.random() < 0.2],
    )


@st.composite
def cases(draw, kind):
    combine, classes, link, one_each = KINDS[kind]
    thresholds = np.float32(draw(st.lists(NUMBERS, min_size=1, max_size=8)))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    count = 1 if one_each and classes < 3 else classes

    def leaf():
        if combine != "mean":
            return random.normal(size=1 if one_each else count) * random.choice([0.1, 1])
        if "64ths" in kind:
            return random.multinomial(64, random.dirichlet(np.ones(count))) / 64
        pure = "pure" in kind or random.random() < 0.7
        return np.eye(count)[random.integers(count)] if pure else random.dirichlet(np.ones(count))

    n_trees = draw(st.sampled_from([9, 1, 2, 64]))
    trees = [random_tree(random, thresholds, leaf, i % count * one_each) for i in range(n_trees)]
    form = TreeEnsemble(
        width=WIDTH,
        trees=trees,
        base=random.normal(size=count) * (combine == "sum"),
        combine=combine,
        median_weights=random.random(n_trees) if combine == "median" else None,
    )
    model = Model(
        n_features=WIDTH,
        classes=tuple(range(classes)) or None,
        form=form,
        link=link,
        accepts_nan=sorted(draw(st.sets(st.integers(0, WIDTH - 1)))),
        accepts_infinity=range(WIDTH) if n_trees == 1 or draw(st.booleans()) else (),
    )
    inputs = draw(st.sampled_from(["float32", "int16"]))
    if inputs == "int16":
        values = np.clip(np.floor(thresholds)[:, None] + [-1, 0, 1], -32768, 32767).ravel()
    else:
        with np.errstate(over="ignore"):
            beside = [np.nextafter(thresholds, np.float32(side)) for side in (-np.inf, np.inf)]
        values = np.concatenate(
            [*beside, thresholds] * 4 + [[np.nan, -np.nan, -np.inf, np.inf, -0.0]]
        )
    return model, inputs, random.choice(values, (300, WIDTH))


def compiled_as(wanted, model, inputs, examples):
    def choose(job, roots, *sizes, **more):
        chosen, splits = layout.choose_layout(job, roots, *sizes, **more), set(splits_of(*roots))
        if wanted.startswith("ranked") and len(roots) > 1:
            return replace(
                chosen, tests=Ranked(job, list(splits), inputs == "float32"), branches=splits
            )
        branches = {split for split in splits if wanted == "direct" or split.depth < 2}
        return replace(chosen, tests=Direct(job), branches=branches)

    with (
        mock.patch.object(ensemble, "choose_layout", choose),
        mock.patch.object(single, "choose_layout", choose),
        mock.patch.object(layout, "RANK_SAVING", 1e9 if "ranked" in wanted else 0),
    ):
        optimise = "size" if wanted == "tables" else "speed"
        compiled = compile_model(model, examples, inputs=inputs, optimise=optimise)
    if wanted in FPU_LAYOUTS:
        source = f"#define OCTAVO_FPU 1\n{compiled.files['model.c']}"
        return replace(compiled, files=compiled.files | {"model.c": source})
    return compiled


def check(case, wanted, board):
    model, inputs, rows = case
    rows = spread(rows, 60) if board else rows
    # Examples only tune the code, and those of one sign tune it differently.
    examples = np.abs(rows).clip(1, 100)[:9] if len(model.form.trees[0].feature) % 2 else None
    compiled = compiled_as(wanted, model, inputs, examples)
    expected = pytest.approx(model.predict(rows), abs=1e-4, nan_ok=True)
    assert run(compiled, rows, board) == expected
    if model.has_probabilities and not board:
        rows = rows[~model.refuses(rows)]
        assert compiled.predict_proba(rows) == pytest.approx(model.probabilities(rows), abs=3e-4)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=10)
@given(data=st.data())
def test_any_layout_gives_the_models_answers(kind, data):
    check(data.draw(cases(kind)), data.draw(st.sampled_from(LAYOUTS + FPU_LAYOUTS)), None)


@pytest.mark.parametrize("wanted", LAYOUTS)
@settings(max_examples=4)
@given(case=st.sampled_from(list(KINDS)).flatmap(cases))
def test_any_layout_gives_the_models_answers_on_the_avr(wanted, case):
    check(case, wanted, "mega2560")


@pytest.mark.parametrize("wanted", LAYOUTS)
@settings(max_examples=2)
@given(
    case=st.sampled_from(list(KINDS))
    .flatmap(cases)
    .filter(lambda case: len(case[0].form.trees) < 10)
)
def test_any_layout_gives_the_models_answers_on_the_pic(wanted, case):
    check(case, wanted, "pic18f4550")


@pytest.mark.parametrize("wanted", FPU_LAYOUTS)
@settings(max_examples=4)
@given(case=st.sampled_from(list(KINDS)).flatmap(cases))
def test_any_layout_gives_the_models_answers_on_a_cortex_m4f(wanted, case):
    check(case, wanted, "cortex-m4f")


@pytest.mark.parametrize("wanted", LAYOUTS + FPU_LAYOUTS)
def test_negative_zero_between_the_thresholds_beside_it(wanted):
    random, thresholds = np.random.default_rng(0), np.float32([-1e-45, 0])
    trees = [random_tree(random, thresholds, lambda: random.normal(size=1), 0) for _ in range(9)]
    form = TreeEnsemble(width=WIDTH, trees=trees, base=np.zeros(1), combine="sum")
    rows = random.choice(np.float32([-1e-45, -0.0, 0.0, 1e-45]), (100, WIDTH))
    check((Model(n_features=WIDTH, form=form), "float32", rows), wanted, None)


@pytest.mark.parametrize("wanted", ["ranked", "partly direct"])
@pytest.mark.parametrize("n_trees", [9, 70])
def test_mixed_leaves_whose_remainders_fill_several_arrays(wanted, n_trees):
    random, thresholds = np.random.default_rng(0), np.float32([-1, 0.3, 2])
    trees = [
        random_tree(random, thresholds, lambda: random.dirichlet(np.full(5, 50)), 0)
        for _ in range(n_trees)
    ]
    form = TreeEnsemble(width=WIDTH, trees=trees, base=np.zeros(5), combine="mean")
    model = Model(n_features=WIDTH, classes=range(5), form=form, link="identity")
    with mock.patch.object(tables, "MAX_ARRAY_BYTES", 256):
        check((model, "float32", np.float32(random.normal(0, 2, (200, WIDTH)))), wanted, None)


@pytest.mark.parametrize("wanted", ["direct", "FPU"])
@pytest.mark.parametrize("threshold", [-2.5, 0.0, 2.5, FLOAT32_MAX])
@pytest.mark.parametrize("example", [-1.0, 1.0])
def test_a_single_tree_finds_an_infinity_on_either_side(wanted, threshold, example):
    tree = Tree(
        feature=[0],
        threshold=[threshold],
        missing_left=[example < 0],
        left=[~0],
        right=[~1],
        leaves=np.eye(2),
    )
    form = TreeEnsemble(width=1, trees=[tree], base=np.zeros(2))
    model = Model(n_features=1, classes=(0, 1), form=form, accepts_nan=[0])
    sizes = np.float32([0, 1e-45, 2.5, 2.5000002, FLOAT32_MAX, np.inf, np.nan])
    rows = np.concatenate([sizes, -sizes])[:, None]
    compiled = compiled_as(wanted, model, "float32", np.array([[example]]))
    assert compiled.run(rows).tolist() == model.predict(rows).tolist()
