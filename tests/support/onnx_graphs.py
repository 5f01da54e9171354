"""Small ONNX graphs: written by hand, drawn at random, or mutated."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from octavo.models.links import sigmoid, to_probabilities


class Graph:
    """`Graph([1, 3, 16]).then("Conv", weights, pads=[1, 1]).then("Relu").model()`."""

    def __init__(self, shape, opset=19):
        self.input_shape, self.opset, self.nodes, self.weights, self.last = (
            shape,
            opset,
            [],
            [],
            "x",
        )

    def then(self, operator, *operands, **attributes):
        """Operands after the first: a value's name, or a constant."""
        inputs = [self.last, *map(self._named, operands)]
        self.last = name = f"{operator.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return self

    def at(self, value):
        self.last = self._named(value)
        return self

    def _named(self, operand):
        if isinstance(operand, str):
            return operand
        array, name = np.asarray(operand), f"constant{len(self.weights)}"
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.weights.append(numpy_helper.from_array(array, name))
        return name

    def model(self):
        given = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, self.input_shape)
        result = onnx.ValueInfoProto(name=self.last)
        graph = helper.make_graph(self.nodes, "test", [given], [result], self.weights)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def shape(self):
        output = onnx.shape_inference.infer_shapes(self.model()).graph.output[0]
        lengths = [axis.dim_value for axis in output.type.tensor_type.shape.dim]
        return lengths if self.nodes else list(self.input_shape)


def session(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return onnxruntime.InferenceSession(source, options)


def runtime_outputs(model, rows):
    """ONNX Runtime's own answers, from the user's file or ModelProto, a row at a time."""
    runtime = session(model)
    (given,) = runtime.get_inputs()
    runs = (runtime.run(None, {given.name: row[None].astype(np.float32)})[0] for row in rows)
    return np.array([output.ravel() for output in runs], float)


def imported_outputs(network, rows):
    """What the import makes of the graph's output."""
    scores = network.model.scores(network.signature.flattened(rows))
    if network.ending == "argmax":
        return scores.argmax(axis=1)[:, None]
    if network.ending == "log_softmax":
        return scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    if network.ending == "softmax":
        return to_probabilities("softmax", scores)
    return sigmoid(scores) if network.ending else scores


def random_graph(seed):
    """Layers and moves in any order, with no regard for what Octavo supports."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    def sliding(rank):
        before, after = pick(0, 0, 1, 2), pick(0, 0, 1, 2)
        pads = {"pads": [0] * (rank - 1) + [before] + [0] * (rank - 1) + [after]}
        pads = pick(pads, pads, pads, {"auto_pad": pick("VALID", "SAME_UPPER", "SAME_LOWER")})
        dilations = [1] * (rank - 1) + [pick(1, 1, 2) if "pads" in pads else 1]
        return {"strides": [1] * (rank - 1) + [pick(1, 1, 2, 3)], "dilations": dilations, **pads}

    def step(shape):
        rank, noise = len(shape), random.normal
        axis, kind = int(random.integers(1, rank)), random.integers(17)
        others = shape[:axis] + shape[axis + 1 :]
        kernel = [1] * (rank - 3) + [pick(1, 2, 3, 3)]
        if kind <= 2 and rank > 2:
            groups = pick(1, 1, shape[1])
            weights = noise(size=(pick(groups, 2 * groups, shape[1]), shape[1] // groups, *kernel))
            graph.then("Conv", weights, noise(size=len(weights)), group=groups, **sliding(rank - 2))
        elif kind == 3 and rank > 2:
            settings = {"kernel_shape": kernel, "ceil_mode": pick(0, 1), **sliding(rank - 2)}
            if pick(True, False):
                graph.then("MaxPool", **settings)
            else:
                graph.then("AveragePool", count_include_pad=pick(0, 1), **settings)
        elif kind == 4:
            graph.then(pick("Relu", "LeakyRelu", "Tanh", "Sigmoid", "HardSigmoid", "Neg"))
        elif kind == 5:
            lengths = [pick(1, length) for length in shape[1:]]
            graph.then(pick("Add", "Sub", "Mul"), noise(size=lengths))
        elif kind == 6:
            graph.then("Transpose", perm=[0, *(1 + random.permutation(rank - 1))])
        elif kind == 7:
            start, end = pick(0, 0, 1, 2, -1), pick(99, 99, -1, -2)
            graph.then("Slice", [start], [end], [axis], [pick(1, 1, 1, 2)])
        elif kind == 8:
            before = pick(0, 1, 2, -1)
            mode = pick("constant", "edge") if before >= 0 else "constant"
            graph.then("Pad", [before, pick(0, 1)], "", [axis], mode=mode)
        elif kind == 9:
            graph.then("MatMul", noise(size=(shape[-1], pick(1, 3, shape[-1]))))
        elif kind == 10:
            reduction = pick("ReduceMean", "ReduceMax", "ReduceSum")
            graph.then(reduction, [axis], keepdims=pick(1, int(rank == 2)))
        elif kind == 11:
            graph.then("Reshape", pick([0, -1], [0, -1, shape[1]], [0, shape[1], 1, -1]))
        elif kind == 12:
            graph.then("BatchNormalization", *noise(size=(3, shape[1])), [0.5] * shape[1])
        elif kind == 13:
            graph.then("Clip", pick("", -0.5, 0.0, 0.2), pick("", 0.7))
        elif kind == 14:
            graph.then("PRelu", noise(size=[pick(1, length) for length in shape[1:]]))
        elif kind == 15:
            alike = (name for name, own in seen if own[:axis] + own[axis + 1 :] == others)
            graph.then("Concat", pick(*alike), axis=axis)
        else:
            graph.then(pick("Add", "Sub"), pick(*(name for name, own in seen if own == shape)))

    graph = Graph([1, *pick((3, 12), (12, 3), (1, 10), (24,), (2, 1, 9))])
    seen = [("x", graph.shape())]
    for _ in range(random.integers(2, 12)):
        step(seen[-1][1])
        if len(shape := graph.shape()) < 2 or min(shape) < 1:
            graph.nodes.pop()
            graph.at(seen[-1][0])
        else:
            seen.append((graph.last, shape))
    return graph.then("Identity").model()


def mutated(model, seed):
    """A copy with a few of its numbers, names, operators or nodes changed."""
    random, copy = np.random.default_rng(seed), onnx.ModelProto()
    copy.CopyFrom(model)
    graph = copy.graph

    def pick(choices):
        return choices[random.integers(len(choices))]

    def number():
        return pick([0, 1, -1, 2, 3, -2, 5, 64, 4097, 10**6, 2**31, 2**62, -(2**63)])

    def change(tensor):
        array = numpy_helper.to_array(tensor).copy()
        if array.size and random.random() < 0.7:
            values = [0, -1, 1e30, np.inf, np.nan] if array.dtype.kind == "f" else [number()]
            array.flat[random.integers(array.size)] = np.array(pick(values)).astype(array.dtype)
        else:
            array = pick([array.T, array[None], array.ravel(), array.ravel()[:0], array != 0])
        tensor.CopyFrom(numpy_helper.from_array(array, tensor.name))

    for _ in range(pick([1, 1, 2, 3])):
        node, other, kind = pick(graph.node), pick(graph.node), random.integers(9)
        if kind <= 1 and node.attribute:
            attribute = pick(node.attribute)
            if attribute.ints:
                attribute.ints[random.integers(len(attribute.ints))] = number()
            elif attribute.HasField("t"):
                change(attribute.t)
            elif attribute.type == attribute.INT:
                attribute.i = number()
            else:
                node.attribute.remove(attribute)
        elif kind == 2 and graph.initializer:
            change(pick(graph.initializer))
        elif kind == 3:
            node.op_type = other.op_type
        elif kind == 4 and node.input:
            node.input[random.integers(len(node.input))] = pick([*other.output, *other.input, ""])
        elif kind == 5 and node.input:
            node.op_type = "Identity"
            del node.input[1:], node.attribute[:]
        elif kind == 6:
            graph.output[0].CopyFrom(onnx.ValueInfoProto(name=node.output[0]))
        elif kind == 7:
            pick(graph.input[0].type.tensor_type.shape.dim).dim_value = number()
        else:
            copy.opset_import[0].version = random.integers(6, 24)
    return copy
