"""The model's class is the label."""

from octavo.codegen.stream.lane import LaneCode, emit_decision
from octavo.pipeline.decisions.classify import Classify


@emit_decision.register(Classify)
def _classify(decision: Classify, lane: LaneCode) -> list[str]:
    return [f"label = {lane.predictor()}({lane.model_input});"]
