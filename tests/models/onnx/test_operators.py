"""ONNX's own test cases, for every operator that is supported."""

import importlib
import pkgutil
import re
import warnings
from collections import defaultdict
from functools import cache

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case import node as node_cases

from octavo.common.errors import OctavoError
from octavo.models.importers.onnx import import_onnx
from octavo.models.importers.onnx.graph import OPERATORS, require_known_operators, trace
from octavo.models.importers.onnx.tracing import Builder, Traced
from support.onnx_graphs import Graph, imported_outputs

require_known_operators(onnx.GraphProto())  # which fills OPERATORS

# All that a case may be refused for. The docs list the same.
STATED_LIMITS = re.compile(
    "only one is supported|supported only|not one of the ordinary|not an ordinary number"
    "|training mode|only padding with zeros|must be over all of a row|must be one matrix"
    "|must be the same for all|gives a tie to the last|must be a constant"
    "|it rounds the network|must come from the network's input|does not depend on its input"
    "|over a single value|along other steps|more than 4,194,304 values"
)


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


@cache
def cases():
    """By operator. Collecting all of ONNX's takes many seconds, so only ours are loaded."""
    names = {name.lower() for name in OPERATORS} | {"rangeop"}
    with warnings.catch_warnings(action="ignore"):
        for module in pkgutil.iter_modules(node_cases.__path__):
            if module.name.replace("_", "") in names:
                importlib.import_module(f"{node_cases.__name__}.{module.name}")
    found = defaultdict(list)
    for case in node_cases._NodeTestCases:
        case.data_sets[0] = inputs, outputs = [
            list(map(as_array, part)) for part in case.data_sets[0]
        ]
        arrays = all(isinstance(each, np.ndarray | np.generic) for each in (*inputs, *outputs))
        is_filled = arrays and all(each.size for each in (*inputs[:1], *outputs))
        if is_filled and "expanded" not in case.name:
            found[case.model.graph.node[0].op_type].append(case)
    return found


def with_constants(case, first):
    """The case's model, with its inputs from `first` on as constants, and a new input."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    given = zip(model.graph.input, case.data_sets[0][0], strict=True)
    constants = [numpy_helper.from_array(np.asarray(array), info.name) for info, array in given]
    model.graph.initializer.extend(constants[first:])
    del model.graph.input[:], model.graph.output[1:]
    model.graph.input.add(name="row")
    return model


def folded(case):
    net = Builder((1,), None)
    return trace(with_constants(case, 0), Traced(0, net.input_index()), net)


def lowered(case):
    """The whole first input is one row."""
    model, given = with_constants(case, 1), case.data_sets[0][0][0]
    graph = model.graph
    graph.input[0].CopyFrom(helper.make_tensor_value_info("row", 1, [given.size]))
    graph.initializer.append(numpy_helper.from_array(np.array(given.shape, np.int64), "lengths"))
    first = case.model.graph.input[0].name
    graph.node.insert(0, helper.make_node("Reshape", ["row", "lengths"], [first]))
    with warnings.catch_warnings(action="ignore"):
        network = import_onnx(model)
    return imported_outputs(network, given.reshape(1, -1))


@pytest.mark.parametrize("operator", sorted(OPERATORS.keys() - {"GRU", "LSTM", "Loop"}))
def test_an_operator_passes_onnxs_own_cases(operator):
    passed = 0
    for case in cases()[operator]:
        inputs, (expected, *_) = case.data_sets[0]
        is_row = inputs and inputs[0].dtype == np.float32 and np.isfinite(inputs[0]).all()
        for way in [folded, lowered] if is_row else [folded]:
            try:
                result = way(case)
            except OctavoError as error:
                assert STATED_LIMITS.search(str(error)), f"{case.name}: {error}"
                continue
            result = result.reshape(expected.shape) if way is lowered else result
            assert result.shape == expected.shape, case.name
            np.testing.assert_allclose(result, expected, case.rtol, 1e-5, err_msg=case.name)
            passed += 1
    # No case of these is within the limits as it stands. test_graphs.py has them too.
    assert passed or operator in ("ArgMax", "Conv", "PRelu")


@pytest.mark.parametrize("operator", ["GRU", "LSTM"])
def test_a_recurrent_operator_passes_onnxs_own_cases_with_the_batch_as_rows(operator):
    usable = [case for case in cases()[operator] if not re.search("batchwise|peep", case.name)]
    assert len(usable) >= 2
    for case in usable:
        model, ((given, *_), (expected, *_)) = with_constants(case, 1), case.data_sets[0]
        shape, name = ("batch", len(given), given.shape[2]), case.model.graph.input[0].name
        model.graph.input[0].CopyFrom(helper.make_tensor_value_info("row", 1, shape))
        model.graph.node.insert(0, helper.make_node("Transpose", ["row"], [name], perm=[1, 0, 2]))
        final = next(name for name in model.graph.node[1].output if name)
        order = [2, 0, 1, 3] if expected.ndim == 4 else [1, 0, 2]
        model.graph.node.append(helper.make_node("Transpose", [final], ["rows"], perm=order))
        model.graph.output[0].CopyFrom(onnx.ValueInfoProto(name="rows"))
        got = imported_outputs(import_onnx(model, task="regressor"), given.swapaxes(0, 1))
        np.testing.assert_allclose(got, expected.transpose(order).reshape(len(got), -1), 1e-4, 1e-6)


def test_convolution_gives_each_line_of_onnxs_images():
    """A line of the output comes from a few lines of the image, which can be taken as channels."""
    plain = [case for case in cases()["Conv"] if case.data_sets[0][0][0].shape[:2] == (1, 1)]
    assert len(plain) >= 6
    for case in plain:
        (image, kernel), (expected,) = case.data_sets[0]
        given = {a.name: helper.get_attribute_value(a) for a in case.model.graph.node[0].attribute}
        down, across = given.get("strides", (1, 1))
        top, left, bottom, right = given.get("pads", (1, 1, 1, 1))
        padding = (
            {"auto_pad": given["auto_pad"]} if "auto_pad" in given else {"pads": [left, right]}
        )
        graph = Graph([1, 3, image.shape[3]]).then("Conv", kernel[0], strides=[across], **padding)
        lines = np.pad(image[0, 0], [(top, bottom), (0, 0)])
        rows = [lines[start : start + 3] for start in range(0, len(lines) - 2, down)]
        network = import_onnx(graph.model(), task="regressor")
        np.testing.assert_allclose(imported_outputs(network, rows), expected[0, 0])
