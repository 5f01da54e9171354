"""Files that PyTorch and Keras really exported, against ONNX Runtime on real rows."""

import warnings

import numpy as np
import onnx
import pytest

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.models.importers.onnx import import_onnx
from support.differential import BOARDS, run, spread
from support.exported import EXPORTED, rows_for
from support.onnx_graphs import imported_outputs, runtime_outputs

pytestmark = pytest.mark.filterwarnings("ignore:the network ends in")

BROKEN = "keras_tensorflow_ecg_mlp"
NAMES = sorted(
    path.stem
    for path in EXPORTED.glob("*.onnx")
    if path.stem != BROKEN and not path.stem.endswith(("lstm", "gru"))
)


def path(name):
    return EXPORTED / f"{name}.onnx"


@pytest.mark.parametrize("name", NAMES)
def test_the_import_gives_onnx_runtimes_outputs(name, shared_data):
    rows = spread(rows_for(name, shared_data)[0], 100)
    network = import_onnx(path(name))
    expected = runtime_outputs(path(name), rows)
    np.testing.assert_allclose(imported_outputs(network, rows), expected, 1e-4, 2e-5)
    assert network.check(rows) == 1
    classes = len(set(rows_for(name, shared_data)[1]))
    assert network.model.n_classes == (0 if "regressor" in name else classes)


@pytest.mark.parametrize("exporter", ["torch", "torchscript"])
def test_both_exporters_give_the_layers_as_they_were_written(exporter):
    network = import_onnx(path(f"{exporter}_wrist_conv")).model.form
    assert (network.steps, network.channels, network.channels_first) == (64, 3, True)
    kinds = ["affine", *["convolution", "relu", "pooling"] * 3, "convolution"]
    assert [layer.kind for layer in network.layers] == kinds


def test_keras_adds_no_layer_for_its_biases_padding_or_transposes():
    for backend in ("tensorflow", "torch"):
        network = import_onnx(path(f"keras_{backend}_ecg_dilated")).model.form
        kinds = [*["convolution", "relu"] * 2, "pooling", "convolution"]
        assert [layer.kind for layer in network.layers] == kinds
        assert (network.layers[2].padding, network.layers[2].dilation) == ((8, 0), 4)


@pytest.mark.parametrize(
    "name", ["torch_wrist_conv", "keras_tensorflow_wrist_conv", "keras_torch_ecg_dilated"]
)
def test_the_c_gives_onnx_runtimes_classes(name, shared_data):
    examples, rows = (rows_for(name, shared_data, train)[0] for train in (True, False))
    compiled = compile_model(path(name), spread(examples, 100))
    expected = runtime_outputs(path(name), rows := spread(rows, 200))
    if expected.shape[1] == 1:
        expected = np.hstack([1 - expected, expected])
    elif name.startswith("torch"):
        expected = np.exp(expected) / np.exp(expected).sum(axis=1, keepdims=True)
    assert (compiled.predict(rows) == expected.argmax(axis=1)).all()
    assert np.abs(compiled.predict_proba(rows[:20]) - expected[:20]).max() <= 1e-3


@pytest.mark.parametrize("board", BOARDS)
def test_a_chip_gives_onnx_runtimes_classes(board, shared_data):
    name = "keras_tensorflow_ecg_dilated"
    rows = rows_for(name, shared_data)[0]
    expected = runtime_outputs(path(name), rows)[:, 0] > 0.5
    some = [*np.flatnonzero(expected)[:2], *np.flatnonzero(~expected)[:2]]
    assert run(compile_model(path(name), rows), rows[some], board).tolist() == [1, 1, 0, 0]


def test_a_model_proto_needs_no_example_rows(shared_data):
    name = "torch_ecg_regressor"
    rows = rows_for(name, shared_data)[0]
    with warnings.catch_warnings(action="error"):
        compiled = compile_model(onnx.load(path(name)))
    expected = runtime_outputs(path(name), rows)[:, 0]
    np.testing.assert_allclose(compiled.predict(rows), expected, 1e-3, 1e-3)
    assert compiled.agreement(rows.reshape(len(rows), -1)) == 1


def test_keras_leaves_a_normalisation_out_and_the_message_says_what_to_do():
    with pytest.raises(OctavoError, match=r"left a Normalization layer's mean.*Rescaling"):
        import_onnx(path(BROKEN))
