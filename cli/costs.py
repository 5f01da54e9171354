"""Gives the trainer a way to measure firmware, since it knows nothing of chips itself."""

import tempfile
from pathlib import Path

from octavo.codegen.stream.task_model import compile_task, model_and_rows
from octavo.host.build.builder import build
from octavo.host.measure import measure
from octavo.host.simulate.run import simulate
from octavo.pipeline.description import Description, Lane
from octavo.pipeline.recording import Recording
from octavo.targets import board_named
from octavo.targets.program import DoesNotFit
from octavo.trainer.metrics.costs import ChipCost, MeasureOnChip


def measurer(board: str) -> MeasureOnChip:
    cycles_per_second = board_named(board).cycles_per_second

    def measure_on_chip(description: Description, recording: Recording) -> ChipCost:
        with tempfile.TemporaryDirectory(prefix="octavo-") as scratch:
            try:
                built = build(description, board, Path(scratch) / "firmware")
            except DoesNotFit as error:
                return ChipCost(problem=str(error).splitlines()[0])
            run = simulate(built, recording)
            return ChipCost(
                flash=built.flash,
                ram=built.ram + built.stack,
                cycles_per_sample=run.mean_load * cycles_per_second / description.rate_hz,
                cycles_per_verdict=_verdict_cycles(description.lanes[-1], board),
                problem="it is too slow, and loses samples" if run.samples_lost else "",
            )

    return measure_on_chip


def _verdict_cycles(lane: Lane, board: str) -> float:
    if lane.task.decision.kind == "phases" or not lane.task.typical:
        return 0
    compiled = compile_task(lane, optimise="speed")
    rows, outputs = compiled.as_inputs(model_and_rows(lane)[1]), compiled.model.n_values
    return measure(compiled.files, "model_predict", rows, board, outputs=outputs).cycles.mean()
