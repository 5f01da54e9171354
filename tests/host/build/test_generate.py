import json
import pickle
import shutil
import subprocess
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from platformio.package.manifest.parser import ManifestParserFactory
from sklearn.base import clone
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, HalvingGridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.host.build.model_files import load_examples, load_model_file
from support.estimators import CLASSIFIERS, REGRESSORS, XGB, data_set, fitted
from support.pressures import with_features

ARDUINO = Path("/usr/share/arduino/hardware/arduino/avr")
X, Y = data_set(3)


def saved(folder, estimator, name="leak.skops"):
    skops.io.dump(estimator, folder / name)
    return folder / name


def texts(folder):
    return {path.name: path.read_text() for path in folder.glob("*.[ch]")}


@pytest.fixture
def tree_file(tmp_path):
    return saved(tmp_path, fitted(CLASSIFIERS["tree"], X, Y))


@pytest.mark.parametrize(
    "estimator",
    [
        *(
            CLASSIFIERS[name]
            for name in ("boosting", "histogram boosting", "xgboost", "neighbours")
        ),
        HalvingGridSearchCV(CLASSIFIERS["tree"], {"max_depth": [2, 3]}, cv=2),
        make_pipeline(
            SelectKBest(k=3), GridSearchCV(CLASSIFIERS["mlp"], {}, cv=2, scoring="f1_macro")
        ),
    ],
)
def test_a_skops_file_gives_the_estimators_c(octavo, tmp_path, estimator):
    estimator = fitted(estimator, X, Y)
    octavo("generate", saved(tmp_path, estimator), "-o", tmp_path / "my out")
    assert texts(tmp_path / "my out") == compile_model(estimator, name="leak").files


@pytest.mark.parametrize("suffix", ["json", "ubj"])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_an_xgboost_file_predicts_as_what_saved_it(octavo, tmp_path, suffix, classes):
    X, y = data_set(classes)
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    estimator = kind(**XGB | {"n_estimators": 50}, learning_rate=1, early_stopping_rounds=3)
    estimator = fitted(estimator, X[:100], y[:100], eval_set=[(X[100:], y[100:])], verbose=False)
    estimator.save_model(tmp_path / f"model.{suffix}")
    octavo("generate", tmp_path / f"model.{suffix}", "-o", tmp_path / "out")
    assert texts(tmp_path / "out") == compile_model(estimator).files

    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(X, y > 1), 4)
    booster.save_model(tmp_path / f"bare.{suffix}")
    compiled = compile_model(load_model_file(tmp_path / f"bare.{suffix}"))
    assert compiled.predict_proba(X)[:, 1] == pytest.approx(booster.inplace_predict(X), abs=2e-4)


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["model.pkl", "model.json", "model.skops"])
def test_a_pickle_is_not_opened_unasked(octavo, tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(Touches(tmp_path / "ran")))
    assert "--allow-pickle" in octavo("generate", tmp_path / name, "-o", tmp_path, status=2).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("compress", [0, 3, "lzma"])
def test_a_pickle_is_opened_when_asked(octavo, tmp_path, compress):
    joblib.dump(fitted(CLASSIFIERS["tree"], X, Y), tmp_path / "2 trees.joblib", compress)
    octavo("generate", tmp_path / "2 trees.joblib", "-o", tmp_path / "out", "--allow-pickle")
    assert (tmp_path / "out" / "model_2_trees.h").exists()


def test_a_skops_file_with_foreign_code_is_refused(octavo, tmp_path):
    pipeline = fitted(make_pipeline(FunctionTransformer(), CLASSIFIERS["tree"]), X, Y)
    pipeline[0].func = shutil.which
    failed = octavo("generate", saved(tmp_path, pipeline), "-o", tmp_path / "out", status=2)
    assert "shutil.which" in failed.stderr


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04", b'{"learner": {', b"{}", b"a,b\n1,2\n"])
def test_a_bad_file_gets_one_line_and_no_output(octavo, tmp_path, content):
    (tmp_path / "bad").write_bytes(content)
    failed = octavo("generate", tmp_path / "bad", "-o", tmp_path / "out", status=2)
    assert len(failed.stderr.splitlines()) == 1
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("board", ["mega2560", "pic18f4550"])
def test_costs_are_measured(octavo, tmp_path, tree_file, board):
    report = octavo("generate", tree_file, "-o", tmp_path / "out", "--board", board, "--json").json
    assert report["measured_on"] == "made-up rows"
    costs = report["costs"]
    assert 20 < costs["mean_cycles"] < costs["worst_cycles"] < 2000
    assert 200 < costs["flash"] < 8000


def test_example_rows_come_in_several_shapes(octavo, tmp_path):
    frame = pd.DataFrame(X, columns=["time", "class", "c", "d", "e"])
    model = saved(tmp_path, fitted(CLASSIFIERS["logistic"], frame, Y))
    np.save(tmp_path / "rows.npy", X)
    np.savetxt(tmp_path / "bare.csv", X, delimiter=",")
    frame.assign(y=Y).iloc[:, ::-1].to_csv(tmp_path / "named.csv", index=False)
    pd.DataFrame(X).to_csv(tmp_path / "indexed.csv")
    outputs = []
    for rows in ("rows.npy", "bare.csv", "named.csv", "indexed.csv"):
        arguments = "--examples", tmp_path / rows, "--inexact", "--json"
        report = octavo("generate", model, "-o", tmp_path / "out", *arguments).json
        assert report["agreement"] > 0.95
        outputs.append(texts(tmp_path / "out"))
    assert all(output == outputs[0] for output in outputs)
    np.save(tmp_path / "rows.npy", X[:, :4])
    arguments = "-o", tmp_path / "out", "--examples", tmp_path / "rows.npy"
    assert "5 features" in octavo("generate", model, *arguments, status=2).stderr


def test_example_rows_with_text_for_numbers_are_not_passed_over(tmp_path):
    rows = pd.DataFrame({"a": [1.0, 2, 4, 5], "b": [3.0, 1, 2, 7], "c": [0.5, 2, 1, 3]})
    estimator, path = LinearRegression().fit(rows, [1, 2, 3, 5]), tmp_path / "rows.csv"
    rows.assign(b=["3 cm", "1 cm", "2 cm", "7 cm"]).to_csv(path, index=False)
    with pytest.raises(OctavoError, match="line 2: b is '3 cm', which is not a number"):
        load_examples(path, estimator)
    rows.assign(b=[3, "#DIV/0!", 2, 7]).to_csv(path, index=False)
    with pytest.warns(UserWarning, match="line 3: b is '#DIV/0!'"):
        assert np.isnan(load_examples(path, estimator)).sum() == 1


def test_a_verbose_estimator_leaves_the_json_alone(octavo, tmp_path):
    forest = fitted(clone(CLASSIFIERS["forest"]).set_params(verbose=99), X, Y)
    assert octavo("generate", saved(tmp_path, forest), "-o", tmp_path, "--json").json["files"]


def test_an_xgboost_dump_is_told_from_a_model_that_an_editor_saved(octavo, tmp_path):
    estimator, path = fitted(CLASSIFIERS["xgboost"], X, Y), tmp_path / "model.json"
    estimator.get_booster().dump_model(path, dump_format="json")
    assert "save_model" in octavo("generate", path, "-o", tmp_path / "out", status=2).stderr
    estimator.save_model(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=2), "utf-8-sig")
    octavo("generate", path, "-o", tmp_path / "out")
    assert texts(tmp_path / "out") == compile_model(estimator).files


def test_a_name_that_the_measuring_program_uses_is_refused(octavo, tmp_path, tree_file):
    arguments = "-o", tmp_path, "--name", "simulator", "--board", "mega2560"
    assert "another name" in octavo("generate", tree_file, *arguments, status=2).stderr


def test_a_users_file_is_kept(octavo, tmp_path, tree_file):
    (tmp_path / "leak.h").write_text("mine")
    octavo("generate", tree_file, "-o", tmp_path, status=2)
    assert (tmp_path / "leak.h").read_text() == "mine"


@pytest.fixture(scope="module")
def pipeline_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipeline") / "model.json"
    with_features("a1", "a7", "b3").save(path)
    return path


def test_a_pipeline_is_generated_and_measured(octavo, tmp_path, pipeline_file):
    report = octavo("generate", pipeline_file, "-o", tmp_path, "--board", "mega2560", "--json").json
    assert "endoworm_step" in (tmp_path / "endoworm.h").read_text()
    assert report["measured_on"] == "a simulated recording"
    assert 100 < report["costs"]["mean_cycles"] < report["costs"]["worst_cycles"]
    failed = octavo("generate", pipeline_file, "-o", tmp_path, "--backend", "m2cgen", status=2)
    assert "--backend" in failed.stderr


def test_a_platformio_library_has_a_manifest(octavo, tmp_path, tree_file):
    octavo("generate", tree_file, "-o", tmp_path / "out", "--library", "platformio")
    manifest = ManifestParserFactory.new_from_dir(str(tmp_path / "out")).as_dict()
    assert manifest["name"] == "leak"
    assert manifest["examples"][0]["files"] == ["leak_example.ino"]
    assert json.loads((tmp_path / "out" / "library.json").read_text())["headers"] == "leak.h"


@pytest.fixture(scope="module")
def build_sketch(tmp_path_factory):
    core = tmp_path_factory.mktemp("core")
    flags = [
        "-mmcu=atmega2560",
        "-DF_CPU=16000000L",
        "-DARDUINO=10819",
        "-Os",
        "-ffunction-sections",
    ]
    flags += ["-I", ARDUINO / "cores/arduino", "-I", ARDUINO / "variants/mega"]
    cpp = ["-x", "c++", "-std=gnu++11", "-fno-exceptions"]

    def run(folder, *arguments):
        done = subprocess.run(["avr-gcc", *flags, *arguments], cwd=folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    for stem in ("wiring", "wiring_analog", "wiring_digital", "hooks"):
        run(core, "-c", ARDUINO / f"cores/arduino/{stem}.c")
    for stem in ("main", "Print", "HardwareSerial", "HardwareSerial0", "abi"):
        run(core, *cpp, "-c", ARDUINO / f"cores/arduino/{stem}.cpp")

    def build(library):
        strict = ["-Wall", "-Wextra", "-Werror", "-Isrc", "-c"]
        run(library, *strict, "-std=gnu11", *library.glob("src/*.c"))
        run(library, *strict, *cpp, "-include", "Arduino.h", *library.glob("examples/*/*.ino"))
        run(
            library,
            "-Wl,--gc-sections",
            *library.glob("*.o"),
            *core.glob("*.o"),
            "-lm",
            "-o",
            "a.elf",
        )
        return library / "a.elf"

    return build


@pytest.mark.parametrize("kind", ["classifier", "regressor", "pipeline"])
def test_the_example_sketch_builds_with_the_arduino_core(
    octavo, tmp_path, build_sketch, kind, request
):
    if kind == "pipeline":
        model = request.getfixturevalue("pipeline_file")
    else:
        estimator = CLASSIFIERS["forest"] if kind == "classifier" else REGRESSORS["ridge"]
        model = saved(tmp_path, fitted(estimator, X, Y))
    octavo("generate", model, "-o", tmp_path / "out", "--library", "arduino", "--name", "leak")
    assert "includes=leak.h" in (tmp_path / "out" / "library.properties").read_text()
    symbols = subprocess.check_output(["avr-nm", build_sketch(tmp_path / "out")], text=True)
    assert ("leak_step" if kind == "pipeline" else "leak_predict") in symbols
    assert "leak_probabilities" not in symbols
