"""LSTM and GRU networks from ONNX files, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest
from scipy.special import softmax

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.models.importers.onnx import import_onnx
from support.differential import run, spread
from support.exported import EXPORTED, rows_for
from support.onnx_graphs import Graph, imported_outputs, runtime_outputs

pytestmark = pytest.mark.filterwarnings("ignore:the network ends in")

NAMES = sorted(path.stem for path in EXPORTED.glob("*.onnx") if path.stem.endswith(("lstm", "gru")))


def path(name):
    return EXPORTED / f"{name}.onnx"


def runtime_probabilities(name, rows):
    outputs = runtime_outputs(path(name), rows)
    return outputs if name.startswith("keras") else softmax(outputs, axis=1)


def stated_tolerance(compiled):
    header = " ".join(compiled.files["model.h"].replace("*", "").split())
    return float(re.search(r"moves no \w+ by more than (\S+)\. ", header)[1])


@pytest.mark.parametrize("name", NAMES)
def test_the_import_gives_onnx_runtimes_outputs(name, shared_data):
    rows = spread(rows_for(name, shared_data)[0], 20)
    got = imported_outputs(import_onnx(path(name)), rows)
    np.testing.assert_allclose(got, runtime_outputs(path(name), rows), 1e-4, 1e-4)


@pytest.mark.parametrize(
    ("name", "has_examples", "board"),
    [
        ("torchscript_wrist_stacked_lstm", False, "mega2560"),
        ("torch_wrist_conv_gru", True, "pic18f4550"),
        ("keras_tensorflow_wrist_stacked_gru", True, "uno"),
    ],
)
def test_other_peoples_rows_are_within_the_stated_tolerance(name, has_examples, board, shared_data):
    examples, rows = (rows_for(name, shared_data, train)[0] for train in (True, False))
    compiled = compile_model(path(name), spread(examples, 100) if has_examples else None)
    rows = spread(rows, 100)
    expected, got = runtime_probabilities(name, rows), compiled.predict_proba(rows)
    assert np.abs(got - expected).max() < stated_tolerance(compiled) < 0.05
    assert (compiled.predict(rows) == expected.argmax(axis=1)).all()
    assert np.array_equal(run(compiled, rows[:1], board, probabilities=True), got[:1])


def test_the_command_checks_it_on_a_chip(octavo, tmp_path, shared_data):
    name = "keras_tensorflow_wrist_gru"
    np.save(examples := tmp_path / "rows.npy", rows_for(name, shared_data)[0][:2])
    octavo(
        "generate",
        path(name),
        "-o",
        tmp_path / "out",
        "--examples",
        examples,
        "--board",
        "uno",
        "--name",
        "net",
    )
    assert "tolerance is measured" in (tmp_path / "out" / "net.h").read_text()


def cell(operator, *more, units=4, **attributes):
    random, gates = np.random.default_rng(0), (4 if operator == "LSTM" else 3) * units
    ways = 1 + (attributes.get("direction") == "bidirectional")
    weights = (
        random.normal(0, 0.5, (ways, *shape))
        for shape in ((gates, 2), (gates, units), (2 * gates,))
    )
    graph = Graph([1, 9, 2]).then("Transpose", perm=[1, 0, 2])
    graph.then(operator, *weights, *more, hidden_size=units, **attributes)
    return graph.then("Transpose", perm=[2, 0, 1, 3])


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("operator", "attributes"), [("LSTM", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1})]
)
def test_each_variant_gives_onnx_runtimes_outputs(operator, attributes, direction):
    rows = np.random.default_rng(1).normal(size=(5, 9, 2))
    for steps in (range(9), [0], [4], [8]):
        graph = cell(operator, direction=direction, **attributes)
        model = graph.then("Gather", list(steps), axis=1).model()
        got = imported_outputs(import_onnx(model, task="regressor"), rows)
        np.testing.assert_allclose(got, runtime_outputs(model, rows), atol=1e-5)


def test_the_mean_and_the_maximum_of_the_steps_may_be_joined():
    graph = cell("GRU")
    steps, mean = graph.last, graph.then("ReduceMean", [1]).last
    model = graph.at(steps).then("ReduceMax", [1]).then("Concat", mean, axis=3).model()
    rows = np.random.default_rng(1).normal(size=(5, 9, 2))
    got = compile_model(model, rows, task="regressor").predict(rows)
    np.testing.assert_allclose(got, runtime_outputs(model, rows), atol=1e-3)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        (cell("GRU", np.int32([5])), "must fill the window"),
        (cell("GRU", "", np.ones((1, 1, 4))), "start from zeros"),
        (cell("LSTM", "", "", "", np.ones((1, 12))), "peepholes"),
        (cell("LSTM", clip=3.0), "clips"),
        (cell("LSTM", input_forget=1), "couples"),
        (cell("LSTM", activations=["Sigmoid", "Relu", "Relu"]), "usual sigmoid and tanh"),
    ],
)
def test_another_variant_is_refused_by_name(graph, cause):
    with pytest.raises(OctavoError, match=rf"node '(gru|lstm)1'.*{cause}"):
        import_onnx(graph.model())


@pytest.mark.parametrize(("old", "new"), [("Sub", "Add"), ("Tanh", "Relu"), ("Gather", "Expand")])
def test_a_loop_that_is_no_gru_is_refused(old, new):
    model = onnx.load(path("keras_tensorflow_wrist_gru"))
    loop = next(node for node in model.graph.node if node.op_type == "Loop")
    next(node for node in loop.attribute[0].g.node if node.op_type == old).op_type = new
    with pytest.raises(OctavoError, match="supported only as a GRU"):
        import_onnx(model)
