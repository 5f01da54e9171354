"""The model's class, by its integer path alone."""

from octavo.codegen.stream.lane import LaneCode, emit_decision
from octavo.pipeline.decisions.quick_class import QuickClassify


@emit_decision.register(QuickClassify)
def _quick_class(decision: QuickClassify, lane: LaneCode) -> list[str]:
    return [f"label = {lane.predictor(exact=False)}({lane.model_input});"]
