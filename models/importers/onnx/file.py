"""Reads an untrusted ONNX model into a graph that stands alone and holds only what it needs."""

import itertools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from octavo.common.errors import OctavoError, import_extra

MAX_BYTES = 8 << 20  # of the file, and again of the weights beside it
MAX_NODES, MAX_PARTS = 10_000, 200_000
MAX_VALUES = 1 << 22  # in one tensor
MIN_OPSET = 7  # earlier ones broadcast by other rules
STANDARD_DOMAINS = ("", "ai.onnx")
# Later versions of the container only add types and fields that are refused or dropped here.
IR_VERSION = 8


def quoted(name: Any) -> str:
    """A name from the file, made fit for a one-line message."""
    return repr(name if len(name) <= 80 else name[-80:])


def is_onnx(source: Any) -> bool:
    """Whether it is a ModelProto. That can be told without importing ONNX."""
    return getattr(getattr(source, "DESCRIPTOR", None), "full_name", None) == "onnx.ModelProto"


def read_model(source: Any) -> Any:
    """A ModelProto, from one or from a path, with its weights inside and no unused node."""
    onnx = import_extra("onnx", "onnx", "reading an ONNX model")
    folder = None
    if isinstance(source, onnx.ModelProto):
        _require_small(source.ByteSize(), "this ONNX model")
    else:
        folder, source = Path(source).parent, _parse(Path(source))
    opsets = {each.version for each in source.opset_import if each.domain in STANDARD_DOMAINS}
    graph, newest = source.graph, onnx.defs.onnx_opset_version()
    if len(opsets) != 1 or not MIN_OPSET <= min(opsets) <= newest:
        stated = ", ".join(map(str, sorted(opsets)[:3])) or "missing"
        raise OctavoError(f"the model's ONNX opset is {stated}; {MIN_OPSET} to {newest} are read")
    _require_few_parts(graph)

    needed, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output) - {""}:
            nodes.append(node)
            needed.update(name for part in _parts(node, onnx.NodeProto) for name in part.input)
    weights = [tensor for tensor in graph.initializer if tensor.name in needed]
    needed -= {tensor.name for tensor in weights}
    model = onnx.ModelProto(ir_version=IR_VERSION, opset_import=[{"version": min(opsets)}])
    model.graph.name = "network"
    model.graph.node.extend(reversed(nodes))
    model.graph.initializer.extend(weights)
    model.graph.input.extend(each for each in graph.input if each.name in needed)
    model.graph.output.extend(graph.output)

    external_bytes = 0
    for tensor in _parts(model.graph, onnx.TensorProto):
        if len(tensor.dims) > 32 or not all(0 <= n <= MAX_VALUES for n in tensor.dims):
            raise OctavoError(f"tensor {quoted(tensor.name)} has an impossible shape")
        if math.prod(tensor.dims) > MAX_VALUES:
            raise OctavoError(f"tensor {quoted(tensor.name)} has more than {MAX_VALUES:,} values")
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.raw_data = _external_data(tensor, folder, external_bytes)
            external_bytes += len(tensor.raw_data)
        tensor.ClearField("data_location")
        tensor.ClearField("external_data")
    return model


def _require_small(size: int, what: str) -> None:
    if size > MAX_BYTES:
        raise OctavoError(f"{what} takes {size:,} bytes; the most is {MAX_BYTES:,}")


def _require_few_parts(graph: Any) -> None:
    if len(graph.node) > MAX_NODES:
        raise OctavoError(f"the graph has {len(graph.node):,} nodes; the most is {MAX_NODES:,}")
    names = sum(len(node.input) + len(node.output) for node in graph.node)
    if names + len(list(itertools.islice(_parts(graph, object), MAX_PARTS + 1))) > MAX_PARTS:
        raise OctavoError(f"the graph has more than {MAX_PARTS:,} names, attributes and tensors")


def _parse(path: Path) -> Any:
    import onnx
    from google.protobuf.message import DecodeError

    if not path.is_file():
        raise OctavoError(f"{path} is not a file")
    _require_small(path.stat().st_size, str(path))
    try:
        model = onnx.ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise OctavoError(f"{path} is not an ONNX model, or is cut short or damaged") from error
    if not model.HasField("graph"):
        raise OctavoError(f"{path} is not an ONNX model: it holds no graph")
    return model


def _parts(message: Any, kind: type) -> Iterator[Any]:
    """Every message of a kind within this one, at any depth."""
    if isinstance(message, kind):
        yield message
    for field, value in message.ListFields():
        if field.message_type:
            for each in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(each, kind)


def _external_data(tensor: Any, folder: Path | None, already_read: int) -> bytes:
    """PyTorch keeps the weights in a second file. Only one in the model's folder is opened."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    where = f"tensor {quoted(tensor.name)} is kept in {quoted(location)}"
    if folder is None:
        raise OctavoError(f"{where}; give the model's path, so that this can be found")
    try:
        path = (folder / location).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise OctavoError(f"{where}, which lies outside the model's folder")
        if not path.is_file():
            raise OctavoError(f"{where}, which is missing; copy that file along with the model")
        size, offset = path.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size:
            raise OctavoError(f"{where}, which is too short to hold it")
        _require_small(already_read + length, "the data beside the model")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read(length)
    except OctavoError:
        raise
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        raise OctavoError(f"{where}, which cannot be read ({type(error).__name__})") from error
