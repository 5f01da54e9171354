"""Products with a constant matrix."""

from dataclasses import replace
from functools import partial, reduce

import numpy as np

from octavo.common.arrays import require
from octavo.models.importers.onnx.elementwise import add, affine
from octavo.models.importers.onnx.graph import Node, operator
from octavo.models.importers.onnx.tracing import Builder, Joined, Traced, Value


def _transposed(value: Value) -> Value:
    if isinstance(value, Traced):
        return replace(value, index=value.index.swapaxes(-1, -2))
    return value.swapaxes(-1, -2)


def _product(net: Builder, first: Value, second: Value) -> Value:
    if isinstance(second, Traced):
        require(not isinstance(first, Traced), "one of its two inputs must be a constant")
        if len(second.shape) == 1:
            return _product(net, second, _transposed(first) if len(first.shape) > 1 else first)
        if len(first.shape) == 1:
            return _product(net, _transposed(second), first)
        return _transposed(_product(net, _transposed(second), _transposed(first)))
    require(second.ndim in (1, 2), "its constant must be one matrix")
    if not isinstance(first, Traced):
        net.reserve((*first.shape, *second.shape[1:]))
        return first @ second
    if isinstance(first, Joined):
        products = [_product(net, part, second) for part in net.parts(first)]
        return reduce(partial(add, net), products)
    product = net.dense(first, np.atleast_2d(second.T).astype(float))
    return product if second.ndim == 2 else replace(product, index=product.index[..., 0])


@operator("MatMul", takes_joined=True)
def _matmul(node: Node, net: Builder) -> Value:
    return _product(net, node.value(0), node.value(1))


@operator("Gemm", takes_joined=True)
def _gemm(node: Node, net: Builder) -> Value:
    def scaled(value: Value, name: str) -> Value:
        factor = node.attributes.get(name, 1.0)
        return affine(net, value, factor) if isinstance(value, Traced) else value * factor

    first, second = node.value(0), node.value(1)
    require(len(second.shape) == 2, "its second input must be a matrix")
    first = _transposed(first) if node.attributes.get("transA") else first
    second = _transposed(second) if node.attributes.get("transB") else second
    product = scaled(_product(net, first, second), "alpha")
    return add(net, product, scaled(node.value(2), "beta")) if node.has(2) else product
