"""The regressor's value follows the features."""

from octavo.codegen.stream.lane import LaneCode, emit_decision
from octavo.pipeline.decisions.regress import Regress


@emit_decision.register(Regress)
def _regress(decision: Regress, lane: LaneCode) -> list[str]:
    predict = lane.predictor(optimise="size")
    return [f"label = {predict}({lane.model_input}, &values[{len(lane.task.carried_features)}]);"]
