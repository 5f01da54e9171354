"""An ONNX model as a Model, held to what ONNX Runtime gives for it."""

import contextlib
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np

from octavo.common.errors import OctavoError, import_extra
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms.network import (
    MAX_LAYERS,
    ChannelAffine,
    Clipping,
    Flatten,
    Network,
    NetworkLayer,
    Rectifier,
    Squashing,
)
from octavo.models.importers.made_up import denormalised
from octavo.models.importers.onnx.file import quoted, read_model
from octavo.models.importers.onnx.graph import MALFORMED, one_line, require_known_operators, trace
from octavo.models.importers.onnx.signature import Shape, Signature, signatures
from octavo.models.importers.onnx.simplify import simplified
from octavo.models.importers.onnx.tracing import (
    MAX_PRODUCTS,
    OTHER_ROW,
    Builder,
    InputLayout,
    Joined,
    LayoutFound,
    NotSteps,
    RowsMixed,
    Traced,
    first_row,
)
from octavo.models.links import Link, sigmoid, to_probabilities
from octavo.models.model import Model

Task = Literal["classifier", "regressor"]
TOLERANCE = 1e-3  # of a probability, and of a value beside its size plus the values' spread
MADE_UP_ROWS, MAX_CHECKED_ROWS = 64, 500


@dataclass(frozen=True, repr=False)
class OnnxNetwork:
    """`model` is the import. The other answers are ONNX Runtime's, from the graph itself."""

    model: Model
    proto: Any
    signature: Signature
    # The graph's last step, which `model` has as its link: that of a Traced, or "sigmoid".
    ending: str | None
    products: int

    @property
    def row_shape(self) -> Shape:
        return self.signature.row_shape

    def outputs(self, rows: Any) -> np.ndarray:
        """The graph's own output for each row, flattened."""
        signature, table = self.signature, self.signature.flattened(rows)
        session, name, results = self._session, self.proto.graph.input[0].name, []
        for start in range(0, len(table), signature.batch):
            block = table[start : start + signature.batch].astype(signature.dtype)
            batch = np.resize(block, (signature.batch, *signature.row_shape))
            try:
                (output,) = session.run(None, {name: signature.as_input(batch).copy()})
                results.append(output.reshape(signature.batch, -1)[: len(block)])
            except Exception as error:  # its errors share no narrower class
                raise _cannot_run(error) from error
        return np.concatenate(results).astype(float)

    def predict(self, rows: Any) -> np.ndarray:
        outputs = self.outputs(rows)
        if self.model.classes is None:
            return outputs
        if self.ending == "argmax":
            return outputs[:, 0].astype(int)
        if outputs.shape[1] == 1:
            return (outputs[:, 0] > (0.5 if self.ending else 0)).astype(int)
        return outputs.argmax(axis=1)

    def check(self, rows: Any = None) -> float:
        """Raises unless the import gives ONNX Runtime's outputs. Returns the share that agree.

        Rows that are made up are used too, as real ones may leave a layer's branches untried.
        """
        random, network = np.random.default_rng(0), self.model.form
        assert isinstance(network, Network)
        widest = max(shape.size for shape in network.shapes())
        most = min(MAX_CHECKED_ROWS, 1 + MAX_PRODUCTS // max(self.products, 16 * widest))
        noise = random.normal(size=(min(most, MADE_UP_ROWS), network.n_inputs))
        table = denormalised(network, noise)
        if rows is not None:
            given = self.signature.flattened(rows)
            given = given[(np.abs(given) <= FLOAT32_MAX).all(axis=1)]
            table = np.vstack([given[random.permutation(len(given))[:most]], table])
        table = table.astype(np.float32).astype(float)
        scores, theirs = self.model.scores(table), self.outputs(table)
        # ONNX Runtime works in float32. This shows how far such rounding can move the scores.
        nudged = self.model.scores(table * (1 + 2.0**-23 * random.normal(size=table.shape)))
        rounding = 8 * np.abs(nudged - scores).max(axis=0) + 2.0**-18 * np.abs(scores)
        with np.errstate(all="ignore"):
            right = self._agrees(scores, theirs, rounding)
        if not right.all():
            overflows = not np.isfinite(theirs[~right]).all()
            raise OctavoError(
                f"Octavo's import of this network differs from ONNX Runtime on {(~right).sum():,} "
                f"of {len(table):,} rows"
                + (", where ONNX Runtime's own output is not finite" if overflows else "")
            )
        if self.model.classes is None:
            return 1.0
        return float(np.mean(self.model.decide(scores) == self.predict(table)))

    def _agrees(self, scores: np.ndarray, theirs: np.ndarray, rounding: np.ndarray) -> np.ndarray:
        if theirs.shape[1] != (1 if self.ending == "argmax" else scores.shape[1]):
            return np.zeros(len(scores), bool)
        worst = rounding.max(axis=1, keepdims=True)
        if self.ending == "argmax":
            chosen = np.take_along_axis(scores, theirs.astype(int), axis=1)
            return (scores.max(axis=1, keepdims=True) - chosen <= 2 * worst + TOLERANCE)[:, 0]
        if self.ending is None:
            allowed = TOLERANCE * (np.abs(scores) + scores.std(axis=0)) + rounding + 1e-6
            return (np.abs(scores - theirs) <= allowed).all(axis=1)
        ours = sigmoid(scores) if self.ending == "sigmoid" else to_probabilities("softmax", scores)
        theirs = np.exp(theirs) if self.ending == "log_softmax" else theirs
        return (np.abs(ours - theirs) <= TOLERANCE + worst).all(axis=1)

    @cached_property
    def _session(self) -> Any:
        runtime = import_extra("onnxruntime", "onnx", "checking an ONNX model")
        options = runtime.SessionOptions()
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads, options.log_severity_level = 1, 4
        try:
            return runtime.InferenceSession(
                self.proto.SerializeToString(), options, ["CPUExecutionProvider"], enable_fallback=0
            )
        except Exception as error:
            raise _cannot_run(error) from error


def import_onnx(
    source: Any, row_shape: Shape | None = None, task: Task | None = None
) -> OnnxNetwork:
    """From a ModelProto or a path. Call `check` on the result before relying on its model.

    `row_shape` is that of an example row, and settles the axes that the file leaves open.
    """
    if task not in (None, *get_args(Task)):
        raise OctavoError(f"task is {task!r}, but must be one of {', '.join(get_args(Task))}")
    proto = read_model(source)
    require_known_operators(proto.graph)
    if len(outputs := proto.graph.output) != 1:
        names = ", ".join(quoted(each.name) for each in outputs[:4])
        raise OctavoError(f"the network has {len(outputs)} outputs ({names}); export it with one")
    first_error = None
    for signature in signatures(proto.graph, row_shape):
        try:
            return _import(proto, signature, task)
        except OctavoError as error:
            if not isinstance(error.__cause__, RowsMixed):
                raise
            first_error = first_error or error
    assert first_error is not None
    raise first_error


def _cannot_run(error: Exception) -> OctavoError:
    return OctavoError(f"ONNX Runtime, the reference, cannot run this network: {one_line(error)}")


def _traced(proto: Any, signature: Signature, layout: InputLayout | None) -> tuple[Builder, Traced]:
    net = Builder(signature.row_shape, layout)
    batch = np.full((signature.batch, *signature.row_shape), OTHER_ROW)
    batch[0] = net.input_index()
    try:
        output = trace(proto, Traced(0, signature.as_input(batch)), net)
    except LayoutFound as found:
        return _traced(proto, signature, found.layout)
    except OctavoError as error:
        if layout is None and isinstance(error.__cause__, NotSteps):
            # Parts of the input were combined before any layer over steps saw it whole.
            for guess in net.likely_layouts():
                with contextlib.suppress(OctavoError):
                    return _traced(proto, signature, guess)
        raise
    if not isinstance(output, Traced):
        raise OctavoError("the network's output does not depend on its input's values")
    return net, output


def _import(proto: Any, signature: Signature, task: Task | None) -> OnnxNetwork:
    net, output = _traced(proto, signature, None)
    try:
        output = net.merged(output) if isinstance(output, Joined) else output
        if output.index.size % signature.batch:
            raise RowsMixed
        wanted = first_row(output.index.reshape(signature.batch, -1))
        tensor, ending = output.tensor, output.ending
        last = net.layers[tensor - 1] if tensor else None
        is_sigmoid = isinstance(last, Squashing) and last.function == "sigmoid"
        decides = task == "classifier" or (task is None and len(wanted) == 1)
        if last and is_sigmoid and decides and not ending and wanted.min() >= 0:
            tensor, ending = last.reads(0)[0], "sigmoid"
        if ending != "argmax" and not np.array_equal(wanted, net.positions(tensor).ravel()):
            tensor = net.arrange(tensor, wanted[None])
        layers = simplified(net.layers, tensor) or _unchanged(net)
        if len(layers) > MAX_LAYERS:
            raise ValueError(f"it has {len(layers):,} layers, and the most is {MAX_LAYERS}")
        network = Network(**net.layout._asdict(), layers=layers)
    except MALFORMED as error:
        raise OctavoError(f"the network cannot be imported: {one_line(error)}") from error

    if task is None:
        is_vector = network.n_scores in output.shape
        task = _likely_task(ending, network.n_scores, is_vector and not _is_activated(network))
    model = Model(n_features=network.n_inputs, form=network, **_head(ending, network, task))
    return OnnxNetwork(model, proto, signature, ending, net.products)


def _unchanged(net: Builder) -> tuple[NetworkLayer, ...]:
    channels = net.layout.channels
    return (ChannelAffine(scale=np.ones(channels), shift=np.zeros(channels)),)


def _is_activated(network: Network) -> bool:
    """Whether its outputs have been through an activation function, as logits have not."""
    layers = (
        each for each in network.layers[::-1] if not isinstance(each, ChannelAffine | Flatten)
    )
    return isinstance(next(layers, None), Rectifier | Clipping | Squashing)


def _likely_task(ending: str | None, n_scores: int, could_be_logits: bool) -> Task:
    """It warns wherever a regressor could end in the same way, as its values would be lost."""
    if ending == "sigmoid":
        guess = "one sigmoid, which is taken for the probability of class 1"
    elif ending:
        return "classifier"
    elif n_scores > 1 and could_be_logits:
        guess = f"{n_scores} plain values, which are taken for the logits of {n_scores} classes"
    else:
        return "regressor"
    warnings.warn(
        f"the network ends in {guess}. Set task to regressor to get what it outputs, "
        "or to classifier to confirm this",
        stacklevel=5,
    )
    return "classifier"


def _head(ending: str | None, network: Network, task: Task) -> dict[str, Any]:
    if task == "regressor":
        if ending:
            raise OctavoError(f"the network ends in a {ending}, so it is not a regressor")
        return {}
    if network.n_scores == 1:
        return {"classes": (0, 1), "link": "logistic"}
    # Separate sigmoids do not add up to one, so they are not the classes' probabilities.
    link: Link | None = None if ending == "sigmoid" else "softmax"
    return {"classes": tuple(range(network.n_scores)), "link": link}
