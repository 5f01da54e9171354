"""Graphs written by hand and at random, against ONNX Runtime."""

import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.models.importers.made_up import made_up_rows
from octavo.models.importers.onnx import import_onnx
from support.exported import EXPORTED
from support.onnx_graphs import Graph, imported_outputs, mutated, random_graph, runtime_outputs


def noise(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def convolved(shape=(1, 3, 16), **attributes):
    return Graph(shape).then("Conv", noise(4, 3, 3), noise(4), **attributes)


def scores(count):
    return Graph(["batch", 6]).then("MatMul", noise(6, count))


def assert_right(model, task="regressor"):
    network = import_onnx(model, task=task)
    rows = 2 * noise(5, *network.row_shape)
    expected = runtime_outputs(model, rows)
    rounding = 1e-5 * (1 + np.abs(expected).max())
    np.testing.assert_allclose(imported_outputs(network, rows), expected, 1e-4, rounding)
    return network


def kinds(network):
    return [layer.kind for layer in network.model.form.layers]


def test_random_graphs_are_right_or_refused():
    refused = 0
    for seed in range(250):
        model = random_graph(seed)
        try:
            import_onnx(model, task="regressor").check()
        except OctavoError as error:
            assert "differs from ONNX" not in str(error), seed
            refused += 1
        else:
            assert_right(model)
    assert refused < 90


def test_mutated_graphs_are_right_or_refused_in_one_line():
    exported = [onnx.load(path) for path in sorted(EXPORTED.glob("*_ecg_*.onnx"))]
    imported = 0
    for seed in range(300):
        model = mutated(
            exported[seed // 2 % len(exported)] if seed % 2 else random_graph(seed), seed
        )
        try:
            with warnings.catch_warnings(action="error"):
                import_onnx(model, task="classifier").check()
            imported += 1
        except OctavoError as error:
            assert str(error).isprintable() and len(str(error)) < 600, seed
    assert 40 < imported < 200


def test_batch_normalisation_is_folded_into_the_layer_before_or_after():
    constants = (*noise(3, 4), [0.5, 1, 2, 3.0])
    before = convolved().then("BatchNormalization", *constants).then("Relu")
    assert kinds(assert_right(before.model())) == ["convolution", "relu", "flatten"]
    after = before.then("BatchNormalization", *constants).then("Conv", noise(2, 2, 14), group=2)
    assert kinds(assert_right(after.model())) == ["convolution", "relu", "convolution"]


def test_a_cut_after_padding_becomes_a_causal_convolution():
    graph = (
        convolved(pads=[2, 2]).then("Slice", [0], [-2], [2]).then("Relu").then("Gather", -1, axis=2)
    )
    network = assert_right(graph.model())
    assert kinds(network) == ["convolution", "relu", "step"]
    assert network.model.form.layers[0].padding == (2, 0)


def test_a_difference_of_the_input_may_come_before_the_first_convolution():
    graph = Graph([1, 3, 16]).then("Slice", [1], [16], [2])
    later = graph.last
    graph.at("x").then("Slice", [0], [15], [2]).then("Sub", later).then("Conv", noise(4, 3, 3))
    assert_right(graph.model())


def test_one_part_of_joined_layers_is_picked_out_at_no_cost():
    graph = scores(3)
    first = graph.last
    graph.then("Tanh").then("Concat", first, axis=0)
    assert_right(graph.model())
    assert kinds(assert_right(graph.then("Gather", [1]).model())) == ["convolution"]


def branches(taps):
    graph = convolved().then("Relu")
    return graph.last, graph.at("x").then("Conv", noise(2, 3, taps))


def side_by_side():
    first, graph = branches(3)
    return graph.then("Concat", first, axis=1).then("Tanh").then("Conv", noise(2, 6, 14))


def flattened_heads(then):
    first, graph = branches(9)
    second = graph.then("Flatten").last
    return graph.at(first).then("Flatten").then("Concat", second, axis=1).then(then)


def without_its_mean():
    graph = Graph([1, 3, 16]).then("ReduceMean", [2])
    mean = graph.last
    return graph.at("x").then("Sub", mean).then("Conv", noise(2, 3, 16))


def adaptive_pooling():
    """As PyTorch writes 14 steps to 4: runs of unequal sizes, added up a step at a time."""
    starts, sizes = np.array([0, 3, 6, 10]), np.array([4, 3, 4, 4])
    graph = convolved().then("Relu").then("Transpose", perm=[2, 0, 1])
    taps = graph.then("GatherND", (starts[:, None] + np.arange(4))[..., None]).last
    graph.at((np.arange(4) >= sizes[:, None])[..., None, None]).then("Where", 0.0, taps)
    taps = graph.last
    graph.then("Gather", 0, axis=1)
    for tap in range(1, 4):
        total, term = graph.last, graph.at(taps).then("Gather", tap, axis=1).last
        graph.at(total).then("Add", term)
    return graph.then("Transpose", perm=[1, 2, 0]).then("Div", sizes.astype(float))


def test_uneven_adaptive_pooling_takes_one_layer():
    assert kinds(assert_right(adaptive_pooling().model()))[:3] == ["convolution", "relu", "gather"]


def padded(mode):
    graph = Graph([1, 16, 3]).then("Pad", [2, 3], "", [1], mode=mode)
    return graph.then("Transpose", perm=[0, 2, 1]).then("Conv", noise(2, 3, 5), strides=[4])


def standardised(*shape):
    graph = Graph([1, *shape]).then("Sub", 5 * noise(*shape)).then("Div", np.exp(noise(*shape)))
    return graph.then("Reshape", [1, 3, 16]).then("Conv", noise(2, 3, 5), strides=[4], pads=[2, 2])


@pytest.mark.parametrize(
    "graph",
    [
        side_by_side(),
        flattened_heads("Identity").then("Gemm", noise(72, 2), noise(2)),
        flattened_heads("Tanh").then("MatMul", noise(72, 2)),
        convolved().then("PRelu", [[0.25], [-0.1], [0], [1.5]]).then("GlobalAveragePool"),
        convolved().then("Abs").then("GlobalMaxPool"),
        without_its_mean(),
        adaptive_pooling(),
        *map(padded, ["edge", "reflect", "wrap"]),
        standardised(3, 16),
        standardised(48),
    ],
)
def test_layers_that_are_built_from_others_reach_c(graph):
    model = graph.model()
    rows = noise(12, *assert_right(model).row_shape)
    expected = runtime_outputs(model, rows)
    values = compile_model(model, rows, task="regressor").predict(rows)
    np.testing.assert_allclose(values, expected, 1e-3, 1e-3 * expected.std())


def test_one_slope_may_be_a_weight():
    assert_right(scores(3).then("PRelu", [0.25]).model())


@pytest.mark.parametrize(
    ("shape", "first", "row_shape"),
    [
        ([8, 3, 16], ("Identity",), (3, 16)),  # exported with a whole batch as the example
        ([3, 16], ("Unsqueeze", [0]), (3, 16)),
        ([48], ("Reshape", [1, 3, 16]), (48,)),
        (["batch", 48], ("Reshape", [-1, 3, 16]), (48,)),
    ],
)
def test_the_batch_axis_may_be_fixed_or_absent(shape, first, row_shape):
    def tail(graph):
        return graph.then("Conv", noise(4, 3, 3)).then("ReduceMax", [2], keepdims=0).model()

    network = import_onnx(tail(Graph(shape).then(*first)), task="regressor")
    assert network.row_shape == row_shape
    rows = noise(11, 3, 16)
    expected = runtime_outputs(tail(Graph([1, 3, 16])), rows)
    np.testing.assert_allclose(network.outputs(rows.reshape(11, -1)), expected, 1e-5)
    np.testing.assert_allclose(imported_outputs(network, rows.reshape(11, -1)), expected, 1e-5)


@pytest.mark.parametrize("shape", [[16, "n", 3], [16, 1, 3], ["time", "n", 3], ["time", 1, 3]])
def test_the_time_axis_may_come_before_the_batch(shape):
    def model(shape, perm):
        return Graph(shape).then("Transpose", perm=perm).then("Conv", noise(4, 3, 3)).model()

    network, rows = import_onnx(model(shape, [1, 2, 0]), (16, 3)), noise(5, 16, 3)
    expected = runtime_outputs(model([1, 16, 3], [0, 2, 1]), rows)
    np.testing.assert_allclose(imported_outputs(network, rows), expected, 1e-4, 1e-5)
    assert network.check(rows) == 1


def test_example_rows_settle_an_open_time_axis():
    model = (
        convolved(["batch", 3, "time"]).then("GlobalAveragePool").then("Softmax", axis=1).model()
    )
    with pytest.raises(OctavoError, match=r"shape \(3, \?\).*example rows"):
        compile_model(model)
    rows = noise(30, 3, 20)
    compiled = compile_model(model, rows)
    assert (compiled.predict(rows) == runtime_outputs(model, rows).argmax(axis=1)).all()
    header = " ".join(compiled.files["model.h"].replace("\n *", " ").split())
    assert "of shape (3, 20), flattened: [i, j] is x[20 * i + j]" in header


def test_rows_with_their_axes_swapped_are_refused():
    model = convolved().then("GlobalMaxPool").then("Softmax", axis=1).model()
    with pytest.raises(OctavoError, match=r"shape \(3, 16\).*\(9, 16, 3\); swap their axes"):
        compile_model(model, noise(9, 16, 3))


@pytest.mark.parametrize(
    ("graph", "task", "classes", "link"),
    [
        (scores(3).then("Softmax"), None, 3, "softmax"),
        (scores(3).then("LogSoftmax"), None, 3, "softmax"),
        (scores(3).then("Softmax").then("Log"), None, 3, "softmax"),
        (scores(3).then("ArgMax", axis=1, keepdims=0), None, 3, "softmax"),
        (scores(1).then("Sigmoid"), "classifier", 2, "logistic"),
        (scores(1).then("Sigmoid"), "regressor", 0, None),
        (scores(3).then("Sigmoid"), None, 0, None),
        (scores(3).then("Sigmoid"), "classifier", 3, None),
        (scores(3).then("Tanh").then("Mul", 5.0), None, 0, None),
        (convolved(), None, 0, None),
        (scores(1), None, 0, None),
        (scores(1), "classifier", 2, "logistic"),
        (scores(3), "classifier", 3, "softmax"),
        (scores(3), "regressor", 0, None),
    ],
)
def test_the_last_layer_or_the_option_says_what_a_network_is(graph, task, classes, link):
    with warnings.catch_warnings(action="error"):
        network = assert_right(graph.model(), task)
    assert (network.model.n_classes, network.model.link) == (classes, link)
    assert network.check() == 1


def test_it_warns_when_it_takes_what_could_be_a_regressor_for_a_classifier():
    with pytest.warns(UserWarning, match="logits of 3 classes.*regressor"):
        assert import_onnx(scores(3).model()).model.classes == (0, 1, 2)
    with pytest.warns(UserWarning, match="one sigmoid.*regressor"):
        assert import_onnx(scores(1).then("Sigmoid").model()).model.classes == (0, 1)


def test_what_pytorchs_exporter_returns_is_taken_for_its_model():
    model = scores(3).then("Softmax").model()
    assert compile_model(SimpleNamespace(model_proto=model)).files == compile_model(model).files


def test_several_sigmoids_reach_c_as_values():
    model, rows = scores(3).then("Sigmoid").model(), noise(20, 6)
    values = compile_model(model, rows).predict(rows)
    np.testing.assert_allclose(values, runtime_outputs(model, rows), 1e-3, 1e-3)


@pytest.mark.parametrize(
    ("graph", "options", "message"),
    [
        (scores(3).then("Erf"), {}, r"^node 'erf1' \(operator Erf\) is not supported$"),
        (scores(3).then("Relu", domain="custom"), {}, r"'relu1' \(operator Relu of 'custom'\)"),
        (scores(6).then("Mul", "x"), {}, r"'mul1' \(operator Mul\).*KERAS_BACKEND=tensorflow"),
        (Graph([1, 1, 5, 5]).then("Conv", noise(2, 1, 3, 3)), {}, r"'conv0'.*along 2 axes"),
        (scores(3).then("Softmax").then("Mul", 2.0), {}, "follows a softmax"),
        (scores(3).then("Softmax", axis=0), {}, "over a single value"),
        (convolved().then("Softmax", axis=1), {}, "all of a row's values"),
        (scores(3).then("Cast", to=onnx.TensorProto.INT32), {}, "rounds the network's values"),
        (scores(3).then("Dropout", 0.5, True), {}, "training mode.*eval"),
        (scores(3).then("Softmax"), {"task": "regressor"}, "not a regressor"),
        (scores(3), {"task": "both"}, "must be one of classifier, regressor"),
        (scores(1), {"backend": "m2cgen"}, "m2cgen does not take"),
    ],
)
def test_anything_else_is_refused_by_name(graph, options, message):
    with pytest.raises(OctavoError, match=message):
        compile_model(graph.model(), **options)


@pytest.mark.parametrize(
    "ending", [("Identity", {}), ("Sigmoid", {}), ("LogSoftmax", {}), ("ArgMax", {"axis": 1})]
)
def test_the_check_rejects_an_import_that_is_a_little_wrong(ending):
    network = import_onnx(scores(3).then(ending[0], **ending[1]).model(), task="classifier")
    (layer,) = network.model.form.layers
    form = network.model.form.replace(layers=[layer.replace(bias=[0.05, 0, 0])])
    with pytest.raises(OctavoError, match="differs from ONNX Runtime"):
        replace(network, model=network.model.replace(form=form)).check(noise(400, 6))


def test_made_up_rows_lie_where_the_networks_normalisation_expects_them():
    graph = Graph([1, 2, 8]).then("Sub", [[1000.0], [-5.0]]).then("Div", [[20.0], [0.1]])
    model = import_onnx(graph.then("GlobalMaxPool").model(), task="classifier").model
    rows = made_up_rows(model).reshape(-1, 2, 8)
    np.testing.assert_allclose(rows.mean(axis=(0, 2)), [1000, -5], 0.01)
    np.testing.assert_allclose(rows.std(axis=(0, 2)), [20, 0.1], 0.1)


def test_a_pytorch_module_is_told_to_be_exported():
    module = type("Module", (), {"__module__": "torch.nn.modules.module"})
    with pytest.raises(OctavoError, match=r"Net is from PyTorch or Keras\. Export"):
        compile_model(type("Net", (module,), {})())
