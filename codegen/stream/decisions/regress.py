"""The regressor's value follows the features."""

from octavo.codegen.stream.lane import LaneCode, emit_decision
from octavo.pipeline.decisions.regress import VALUE_TOLERANCE, Regress


@emit_decision.register(Regress)
def _regress(decision: Regress, lane: LaneCode) -> list[str]:
    # Well inside what is validated, which also has to cover the features' rounding.
    predict = lane.predictor(tolerance=VALUE_TOLERANCE / 4, optimise="size")
    return [f"label = {predict}({lane.model_input}, &values[{len(lane.task.carried_features)}]);"]
