"""Arithmetic on finished primitives, in float."""

from octavo.codegen.c.text import float_literal
from octavo.codegen.stream.lane import LaneCode, emit_primitive
from octavo.codegen.stream.primitives.statistics import picked_sample
from octavo.pipeline.primitives.arithmetic import Arithmetic, Constant

EXPRESSIONS = {
    "sum": "({} + {})",
    "difference": "({} - {})",
    "product": "({} * {})",
    "at_most": "({} <= {} ? 1.0f : 0.0f)",
    "choose": "({} != 0.0f ? {} : {})",
}
# These use an operand twice.
FUNCTIONS = {
    "ratio": "second != 0.0f ? first / second : 0.0f",
    "larger": "first > second ? first : second",
}


@emit_primitive.register(Constant)
def _constant(constant: Constant, lane: LaneCode) -> str:
    return f"({float_literal(constant.value)})"


@emit_primitive.register(Arithmetic)
def _arithmetic(arithmetic: Arithmetic, lane: LaneCode) -> str:
    signals = {signal for leaf in arithmetic.leaves() for signal in leaf.signals()}
    if arithmetic.kind == "difference" and len(signals) == 1:
        first, second = (picked_sample(operand, lane) for operand in arithmetic.of)
        if first and second:  # In integers it is exact, and saves three float operations.
            gain = float_literal(lane.wiring.signals[signals.pop()].gain)
            return f"((float)((int32_t){first} - {second}) * {gain})"

    operands = [lane.value(operand) for operand in arithmetic.of]
    if arithmetic.kind in EXPRESSIONS:
        return EXPRESSIONS[arithmetic.kind].format(*operands)

    def define(name: str) -> str:
        body = f"    return {FUNCTIONS[arithmetic.kind]};"
        return f"static float {name}(float first, float second) {{\n{body}\n}}\n"

    return f"{lane.source.once(arithmetic.kind, arithmetic.kind, define)}({', '.join(operands)})"
