"""The C of networks with LSTM and GRU layers, against the float64 network."""

import subprocess

import numpy as np
import pytest

from octavo.codegen import compile_model
from octavo.codegen.model.numeric.recurrent import emitter
from octavo.common.errors import OctavoError
from octavo.models.forms.network import Addition, ChannelAffine, Network, Squashing
from octavo.models.forms.recurrent_layer import MAX_STEPS, RecurrentLayer
from octavo.models.inputs import Inputs
from octavo.models.model import Model
from support.recurrent_networks import classifier, dense, direction, random_network

ERROR_INPUT, ERROR_RANGE = -1, -2


@pytest.fixture(autouse=True)
def few_measured_rows(monkeypatch):
    monkeypatch.setattr(emitter, "MAX_ROWS", emitter.MIN_ROWS)


def network(*leading, steps=20, units=4, outputs=3, **changes):
    random = np.random.default_rng(0)
    cell = direction(random, "lstm", 2, units)
    cell = cell.replace(**{name: change(getattr(cell, name)) for name, change in changes.items()})
    layers = RecurrentLayer(directions=[cell], sequences=False), dense(random, outputs, units)
    return Network(steps=steps, channels=2, layers=(*leading, *layers))


def noise(model, count=40):
    return np.random.default_rng(1).normal(size=(count, model.n_features)).astype(np.float32)


def largest_error(compiled, rows):
    return np.abs(compiled.predict_proba(rows) - compiled.model.probabilities(rows)).max()


@pytest.mark.parametrize("seed", range(8))
def test_any_chain_of_layers_follows_python_and_builds_cleanly(seed, tmp_path):
    model = classifier(random_network(seed))
    rows, inputs = (2 * noise(model)).round(), "float32" if seed % 3 else "int16"
    compiled = compile_model(model, rows[:20] if seed % 2 else None, inputs=inputs)
    assert largest_error(compiled, rows) < 2e-3
    assert compiled._library.model_self_test() == 0
    compiled.save(tmp_path)
    strict = "-Wall", "-Wextra", "-Wconversion", "-Wshadow", "-pedantic", "-Werror"
    language = ("-x", "c++") if seed % 2 else ("-std=c99",)
    subprocess.run(["cc", *language, *strict, "-fsyntax-only", tmp_path / "model.c"], check=True)


@pytest.mark.parametrize("has_examples", [True, False])
def test_a_far_input_gives_the_right_answer_or_an_error(has_examples):
    normalise = ChannelAffine(scale=np.array([1 / 50, 1e4]), shift=np.array([-2000, 0]))
    model = classifier(network(normalise))
    standard = noise(model).reshape(40, 20, 2)

    def as_rows(windows):
        return np.float32((windows - normalise.shift) / normalise.scale).reshape(40, -1)

    # The examples come from a sensor at rest, and one of them is wild.
    examples = as_rows(np.r_[standard[1:] / 100, standard[:1] * 1e9])
    compiled = compile_model(model, examples if has_examples else None)
    assert largest_error(compiled, as_rows(8 * standard)) < 2e-3
    standard[:, -1, 0] = np.geomspace(1, 1e30, 40) * np.resize([1, -1], 40)
    rows = as_rows(standard)
    answered = compiled.run(rows) != ERROR_RANGE
    assert answered.tolist() == sorted(answered, reverse=True) and 2 < answered.sum() < 10
    assert largest_error(compiled, rows[answered]) < 2e-3
    rows[:3, 0] = np.nan, np.inf, -np.inf
    assert (compiled.run(rows[:3]) == ERROR_INPUT).all()


def test_counts_are_scaled_as_the_model_says():
    inputs = Inputs(columns=np.arange(40), centre=np.tile([512, -9], 20), scale=np.full(40, 0.01))
    model = classifier(network()).replace(inputs=inputs)
    counts = (100 * noise(model) + inputs.centre).round()
    assert largest_error(compile_model(model, inputs="int16"), counts) < 2e-3


def test_a_cell_that_grows_at_every_step_does_not_overflow():
    model = classifier(
        network(steps=MAX_STEPS, units=2, bias=lambda bias: bias + np.c_[[40, 0, 40, 40]])
    )
    assert largest_error(compile_model(model), noise(model, 3)) < 2e-3


def test_large_weights_and_wide_layers_keep_their_precision():
    def one_large(weights):
        return np.where(np.arange(90) == 85, 9, weights / 4)

    model = classifier(network(steps=3, units=90, weights=one_large))
    assert largest_error(compile_model(model), noise(model)) < 5e-3


def test_a_regressor_gives_several_values_and_refuses_a_tighter_tolerance():
    model = Model(n_features=40, form=network())
    rows = noise(model)
    np.testing.assert_allclose(compile_model(model).predict(rows), model.predict(rows), 2e-3, 2e-3)
    with pytest.raises(OctavoError, match="cannot be held to a tolerance of 1e-06"):
        compile_model(model, tolerance=1e-6)


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        (network(steps=60, units=24, weights=lambda weights: 20 * weights), "magnifies rounding"),
        (network(weights=lambda weights: 1000 * weights), "must stay under 256"),
        (network(Squashing(function="tanh")), "'tanh' cannot precede"),
        (network(Addition(other=0)), "only a plain chain"),
    ],
)
def test_what_cannot_be_computed_faithfully_is_refused(form, cause):
    with pytest.raises(OctavoError, match=cause):
        compile_model(classifier(form))
