"""ONNX graphs as Models. To add an operator, add an `@operator` function to a file here."""

from octavo.models.importers.onnx.file import is_onnx
from octavo.models.importers.onnx.network import OnnxNetwork, Task, import_onnx

__all__ = ["OnnxNetwork", "Task", "import_onnx", "is_onnx"]
