"""LightGBM's estimators, boosters and files."""

import functools
import io
import json
import re
import zipfile

import lightgbm
import numpy as np
import pytest
import skops.io
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.host.build.generate import Request, generate_model
from octavo.models.files import load_estimator
from octavo.models.importers import import_estimator
from support.categories import assert_same_on, machine_log
from support.differential import BOARDS, as_read, threshold_rows
from support.estimators import data_set, fitted

SMALL = {"n_estimators": 5, "num_leaves": 6, "min_child_samples": 5, "verbose": -1, "n_jobs": 1}
ZERO = float(np.float32(1e-35))
ODD = [np.nan, 0.0, -0.0, ZERO, -ZERO, 2 * ZERO, -2 * ZERO, 1e-42, 3.4e38, np.inf, -np.inf]
SETTINGS = {
    "binary": (2, {"sigmoid": 2.5}),
    "softmax": (3, {}),
    "softmax of two": (2, {"objective": "multiclass", "num_class": 2}),
    "one against all": (3, {"objective": "multiclassova", "sigmoid": 0.7}),
    "cross entropy": (2, {"objective": "cross_entropy"}),
    "forest": (3, {"boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1}),
    "dart": (0, {"boosting_type": "dart", "drop_rate": 0.5, "skip_drop": 0}),
    "zero is missing": (0, {"zero_as_missing": True}),
    "nothing is missing": (0, {"use_missing": False}),
    "tweedie": (0, {"objective": "tweedie"}),
    "quantile": (0, {"objective": "quantile"}),
    "no splits": (0, {"min_child_samples": 1000}),
}


def trained(name, *steps):
    classes, settings = SETTINGS[name]
    X, y = data_set(classes)
    X = X.round(1)
    X[y > np.median(y), 1] *= np.arange(len(X))[y > np.median(y)] % 2  # zeros that matter
    X[::4, 0] = np.where(y[::4] > np.median(y), np.nan, X[::4, 0])
    final = (lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor)(**SMALL | settings)
    return fitted(make_pipeline(*steps, final) if steps else final, X, y), X


def hard_rows(model, X):
    odd = [np.where(np.eye(5), value, X[i : i + 5]) for i, value in enumerate(ODD)]
    near = np.vstack([X[1], threshold_rows(model, X[1:])]).astype(np.float32).astype(float)
    return np.vstack([*odd, as_read(near, X), X])


@pytest.mark.parametrize("name", SETTINGS)
def test_the_import_predicts_what_lightgbm_does(name):
    estimator, X = trained(name)
    model = import_estimator(estimator, X)
    rows = hard_rows(model, X)
    assert model.predict(rows) == pytest.approx(estimator.predict(rows), rel=1e-9)
    assert model.has_probabilities == (SETTINGS[name][0] > 0 and name != "one against all")
    if model.has_probabilities:
        assert model.probabilities(rows) == pytest.approx(estimator.predict_proba(rows), abs=1e-9)


@pytest.mark.parametrize(
    ("name", "board"),
    [("softmax", None), ("tweedie", None), *(("zero is missing", b) for b in [None, *BOARDS])],
)
def test_the_c_predicts_what_lightgbm_does(name, board):
    estimator, X = trained(name)
    compiled = compile_model(estimator, X)
    rows = hard_rows(compiled.model, X)
    assert not assert_same_on(compiled, estimator, rows[:80] if board else rows, board)


def test_zero_is_missing_after_a_scaler():
    estimator, X = trained("zero is missing", StandardScaler(with_mean=False))
    model = import_estimator(estimator, X)
    assert model.form.split_has_set.any()
    assert model.predict(X) == pytest.approx(estimator.predict(X), rel=1e-9)


def test_a_booster_stops_at_its_best_round():
    X, y = data_set(2)
    rows, held_out = lightgbm.Dataset(X[:75], y[:75]), lightgbm.Dataset(X[75:], y[75:])
    settings = {"objective": "binary", "learning_rate": 1, "verbose": -1, "early_stopping_round": 5}
    booster = lightgbm.train(settings, rows, valid_sets=[held_out], keep_training_booster=True)
    assert booster.best_iteration < booster.num_trees()
    got = compile_model(booster).predict_proba(X)[:, 1]
    assert got == pytest.approx(booster.predict(X), abs=1e-3)


def squared_error(truth, guess):
    return guess - truth, np.ones(len(truth))


@pytest.mark.parametrize(
    ("kind", "settings", "named"),
    [
        (lightgbm.LGBMRegressor, {"linear_tree": True}, "linear_tree"),
        (lightgbm.LGBMRegressor, {"reg_sqrt": True}, "reg_sqrt"),
        (lightgbm.LGBMRegressor, {"objective": "cross_entropy_lambda"}, "cross_entropy_lambda"),
        (lightgbm.LGBMClassifier, {"objective": squared_error}, "a function as objective"),
        (lightgbm.LGBMClassifier, {"pred_early_stop": True}, "pred_early_stop"),
    ],
)
def test_what_cannot_be_exact_is_refused_by_name(kind, settings, named):
    with pytest.raises(OctavoError, match=named):
        import_estimator(fitted(kind(**SMALL, **settings), *data_set(2)))


@pytest.fixture(scope="module")
def with_categories():
    frame, y = machine_log(3)
    frame = frame.astype({"gear": int}).astype({"mode": "category", "gear": "category"})
    estimator = lightgbm.LGBMClassifier(**SMALL | {"n_estimators": 2}, min_data_per_group=3)
    return estimator.fit(frame, y), frame


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_text_file_predicts_what_lightgbm_reads_from_it(with_categories, newline, tmp_path):
    estimator, frame = with_categories
    path = tmp_path / "model.txt"
    estimator.booster_.save_model(path)
    expected = lightgbm.Booster(model_file=path).predict(frame)
    path.write_text(path.read_text(), newline=newline)
    assert compile_model(path).predict_proba(frame) == pytest.approx(expected, abs=1e-3)


def test_a_skops_file_is_checked_on_a_table_of_text(with_categories, tmp_path):
    estimator, frame = with_categories
    skops.io.dump(estimator, tmp_path / "model.skops")
    frame.to_csv(tmp_path / "rows.csv", index=False)
    loaded = load_estimator(tmp_path / "model.skops")
    generate_model(loaded, Request(tmp_path / "out", "m", examples=tmp_path / "rows.csv"))
    header = (tmp_path / "out/m.h").read_text()
    assert '4 for "40"' in header
    assert header == compile_model(estimator, frame, "m").files["m.h"]


def test_ordered_categories_may_need_the_data_frame():
    frame, y = machine_log(0)
    frame = frame.assign(
        mode=frame["mode"].astype("category").cat.as_ordered(), gear=np.arange(240) % 6
    )
    estimator = lightgbm.LGBMRegressor(**SMALL).fit(frame, y)
    with pytest.raises(OctavoError, match="does not record in which columns"):
        compile_model(estimator)
    assert_same_on(compile_model(estimator, frame), estimator, frame)


DAMAGE = {
    "cut short": (r"(?s)\nTree=3.*", ""),
    "trees are missing": (r"(?s)Tree=3.*?(?=Tree=4)", ""),
    "do not form a tree": (r"left_child=\S+", "left_child=0"),
    "split_feature must lie in": (r"split_feature=\S+", "split_feature=99999"),
    "leaf_value has": (r"num_leaves=\d+", "num_leaves=2000000000"),
    "threshold must hold numbers": (r"\nthreshold=\S+", "\nthreshold=nan"),
    "cat_threshold has": (r"(cat_boundaries=.*) \d+", r"\1 999999"),
    "objective does not suit": ("num_class:3", "num_class:300"),
    "feature_names must have": (r"max_feature_idx=\d+", "max_feature_idx=2000000000"),
    "must hold lists": (r"pandas_categorical:.*", "pandas_categorical:7"),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_a_damaged_file_gives_one_line(with_categories, cause, tmp_path):
    text = re.sub(*DAMAGE[cause], with_categories[0].booster_.model_to_string(), count=1)
    (tmp_path / "model.txt").write_text(text)
    with pytest.raises(OctavoError, match=f"^[^\n]*model.txt[^\n]*{cause}[^\n]*$"):
        compile_model(tmp_path / "model.txt")


def test_damage_inside_a_skops_file_gives_one_line(with_categories, tmp_path):
    skops.io.dump(with_categories[0], tmp_path / "sound.skops")
    with (
        zipfile.ZipFile(tmp_path / "sound.skops") as sound,
        zipfile.ZipFile(tmp_path / "damaged.skops", "w") as damaged,
    ):
        for name in sound.namelist():
            damaged.writestr(name, re.sub(rb"left_child=\S+", b"left_child=0", sound.read(name)))
    with pytest.raises(OctavoError, match="do not form a tree"):
        compile_model(tmp_path / "damaged.skops")


@pytest.mark.parametrize(
    "disguise", [{"__loader__": "ConstructorFromReduceNode"}, {"__loader__": "TypeNode"}]
)
def test_a_skops_file_cannot_have_a_booster_open_another_file(disguise, with_categories, tmp_path):
    with_categories[0].booster_.save_model(tmp_path / "other.txt")
    with zipfile.ZipFile(
        io.BytesIO(skops.io.dumps((None, None, str(tmp_path / "other.txt"))))
    ) as z:
        arguments = json.loads(z.read("schema.json"))
    call = {"__module__": "lightgbm.basic", "__class__": "Booster", "content": arguments}
    with zipfile.ZipFile(tmp_path / "model.skops", "w") as archive:
        archive.writestr("schema.json", json.dumps(arguments | call | disguise | {"__id__": 1}))
    with pytest.raises(OctavoError, match=r"call through lightgbm\.basic\.Booster"):
        load_estimator(tmp_path / "model.skops")


def test_a_skops_file_may_hold_no_other_partial_than_boostings(tmp_path):
    scaler = StandardScaler()
    scaler.transform = functools.partial(np.exp)
    skops.io.dump(scaler, tmp_path / "model.skops")
    with pytest.raises(OctavoError, match=r"call through functools\.partial"):
        load_estimator(tmp_path / "model.skops")


def test_a_skops_file_is_measured_before_it_is_unpacked(tmp_path, monkeypatch):
    skops.io.dump(np.zeros(2**18), tmp_path / "model.skops", compression=zipfile.ZIP_DEFLATED)
    monkeypatch.setattr("octavo.models.files.MAX_SKOPS_BYTES", 2**20)
    with pytest.raises(OctavoError, match="holds over 1 MB"):
        load_estimator(tmp_path / "model.skops")


def test_the_bin_for_zero_needs_no_examples_behind_a_scaler():
    rows = np.random.default_rng(0).normal(20, 3, (200, 1)).round(1)
    steps = StandardScaler(), lightgbm.LGBMClassifier(**SMALL)
    estimator = make_pipeline(*steps).fit(rows, rows[:, 0] > rows.mean())
    booster = estimator[-1].booster_
    # A split may name either edge of that bin.
    text = re.sub(r"(?m)^threshold=\S+", f"threshold={ZERO!r}", booster.model_to_string())
    text = text.replace(f"threshold={ZERO!r}", f"threshold={-ZERO!r}", 1)
    booster.model_from_string(re.sub(r"tree_sizes=.*\n", "", text))
    assert (compile_model(estimator).predict(rows) == estimator.predict(rows)).all()


@pytest.mark.parametrize(("trees", "leaves"), [(10_001, 1), (2, 40_000)])
def test_too_many_leaves_are_refused_before_they_are_read(trees, leaves, tmp_path):
    tree = "\nTree=0\nleaf_value=" + " ".join(["unread"] * leaves)
    (tmp_path / "model.txt").write_text(f"tree\nversion=v4{tree * trees}\nend of trees")
    with pytest.raises(OctavoError, match=f"{trees:,} trees and {trees * leaves:,} leaves"):
        compile_model(tmp_path / "model.txt")


def test_a_dump_is_not_taken_for_a_model(with_categories, tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps(with_categories[0].booster_.dump_model()))
    with pytest.raises(OctavoError, match="use save_model"):
        compile_model(tmp_path / "dump.json")
