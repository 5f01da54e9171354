"""A model file reads nothing outside its folder, and is refused past the stated limits."""

import shutil

import numpy as np
import onnx
import pytest

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.models.importers.onnx import import_onnx
from octavo.models.importers.onnx.file import MAX_BYTES, MAX_NODES, MAX_PARTS
from support.exported import EXPORTED
from support.onnx_graphs import Graph

NAME = "torch_ecg_regressor.onnx"


@pytest.fixture
def folder(tmp_path):
    """The real weights lie in it, and also one level up, where they must not be read."""
    (inside := tmp_path / "model").mkdir()
    shutil.copy(EXPORTED / f"{NAME}.data", tmp_path / "outside.data")
    shutil.copy(EXPORTED / f"{NAME}.data", inside / "inside.data")
    (inside / "link.data").symlink_to(tmp_path / "outside.data")
    (inside / "up").symlink_to(tmp_path)
    (inside / "loop").symlink_to(inside / "loop")
    return inside


def with_data(folder, in_node=False, **entries):
    model = onnx.load(EXPORTED / NAME, load_external_data=False)
    for tensor in list(model.graph.initializer):
        for entry in tensor.external_data:
            entry.value = entries.get(entry.key, entry.value)
        if in_node:
            model.graph.node.insert(
                0, onnx.helper.make_node("Constant", [], [tensor.name], value=tensor)
            )
            model.graph.initializer.remove(tensor)
    (folder / NAME).write_bytes(model.SerializeToString())
    return folder / NAME


@pytest.mark.parametrize("in_node", [False, True])
def test_weights_are_read_only_from_the_models_folder(folder, in_node):
    found = import_onnx(with_data(folder, in_node, location="inside.data"))
    assert found.model == import_onnx(EXPORTED / NAME).model
    outside = str(folder.parent / "outside.data")
    for location in ("../outside.data", outside, "link.data", "up/outside.data"):
        with pytest.raises(OctavoError, match="outside the model's folder"):
            import_onnx(with_data(folder, in_node, location=location))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "gone.data"}, "is missing; copy that file"),
        ({"location": "."}, "is missing"),
        ({"location": "loop"}, "is missing|cannot be read"),
        ({"location": "a\0b"}, "is missing|cannot be read"),
        ({"location": "inside.data", "length": "9" * 12}, "too short"),
        ({"location": "inside.data", "offset": "-4"}, "too short"),
        ({"location": "inside.data", "offset": "four"}, "cannot be read"),
    ],
)
def test_weights_that_cannot_be_found_are_named(folder, entries, message):
    with pytest.raises(OctavoError, match=message):
        import_onnx(with_data(folder, **entries))


def test_a_model_proto_opens_no_file(monkeypatch):
    monkeypatch.chdir(EXPORTED)
    with pytest.raises(OctavoError, match="give the model's path"):
        import_onnx(onnx.load(NAME, load_external_data=False))


def repeated(graph, count, *node, **attributes):
    for _ in range(count):
        graph.then(*node, **attributes)
    return graph


def plus(make):
    """The input, plus a constant that the graph works out."""
    return make(Graph([1, 4])).then("Add", "x")


def doubled(graph):
    for _ in range(40):
        graph.then("Concat", graph.last, axis=0)
    return graph


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: repeated(Graph([1, 4]), MAX_NODES + 1, "Identity"), "10,001 nodes"),
        (lambda: Graph([1, 4]).then("Sum", *["x"] * MAX_PARTS), "200,000 names"),
        (lambda: repeated(Graph([1, 4]), 129, "Tanh"), "129 layers"),
        (lambda: Graph([1, 4]).then("Sum", *["x"] * 5000), "over 4,096 layers"),
        (lambda: Graph([1, 2**21]).then("Relu"), "is too large"),
        (lambda: Graph([2**40, 2**21]).then("Relu"), "is too large"),
        (lambda: Graph([1, 4]).then("Expand", [10**9, 4]), "a tensor of more"),
        (lambda: Graph([1, 4]).then("Tile", [1, 10**9]), "a tensor of more"),
        (lambda: Graph([1, 4]).then("Pad", [0, 2**62, 0, 2**62]), "a tensor of more"),
        (lambda: plus(lambda g: g.at([10**6, 10**6]).then("ConstantOfShape")), "a tensor of more"),
        (lambda: plus(lambda g: g.at(0.0).then("Range", 1e12, 1.0)), "a tensor of more"),
        (
            lambda: plus(lambda g: g.at(np.ones((9999, 1))).then("Mul", np.ones(9999))),
            "a tensor of",
        ),
        (lambda: plus(lambda g: doubled(g.at([1.0]))), "a tensor of more"),
        (lambda: repeated(Graph([1, 2**20]), 40, "Identity"), "values in all"),
        (lambda: Graph([1, 1, 4096]).then("Conv", np.ones((64, 1, 999))), "operations"),
    ],
)
def test_a_graph_past_the_limits_is_refused(make, message):
    with pytest.raises(OctavoError, match=message):
        import_onnx(make().model())


def test_a_tensor_that_claims_a_huge_shape_is_refused():
    model = Graph([1, 4]).then("Add", np.ones((1, 4))).model()
    model.graph.initializer[0].dims[:] = [2**20, 2**20]
    with pytest.raises(OctavoError, match="more than 4,194,304 values"):
        import_onnx(model)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("big.onnx", b"\x08\x08" + bytes(MAX_BYTES), "the most is 8,388,608"),
        ("cut.onnx", (EXPORTED / NAME).read_bytes()[:700], "cut short or damaged"),
        ("empty.onnx", b"", "holds no graph"),
        ("pointer.onnx", b"version https://git-lfs.github.com/spec/v1\n", "not an ONNX model"),
        ("pickled.onnx", b"\x80\x04K\x01.", "looks like a pickle"),
        ("net.pt", b"PK\x03\x04", "Export the network as ONNX"),
        ("net.h5", b"\x89HDF\r\n", "Export the network as ONNX"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_onnx_model_says_what_it_is(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(OctavoError, match=message):
        compile_model(str(tmp_path / name))


def test_a_name_from_the_file_stays_on_one_short_line():
    model = Graph([1, 4]).then("Erf").model()
    model.graph.node[0].name = "x" * 999 + "\n\x1b[2J"
    with pytest.raises(OctavoError) as raised:
        import_onnx(model)
    assert str(raised.value).isprintable() and len(str(raised.value)) < 200
