"""What a generated library costs on a simulated chip, and whether its answers there are right."""

from dataclasses import dataclass, replace
from string import Template
from typing import Any

import numpy as np

from octavo.codegen.c.native import find_compiler
from octavo.codegen.model.compiler import CompiledModel
from octavo.host.measure import GUEST, ProgramRun, Timed, measure, run_program
from octavo.host.measure.slow_rows import slow_rows
from octavo.models.forms.recurrent_layer import has_recurrent_layer
from octavo.models.importers.check import same_answers
from octavo.pipeline.description import Description
from octavo.pipeline.recording import Recording

MAX_ROWS = 200
# An LSTM or GRU takes millions of cycles for a row, and about as many for every row.
MAX_RECURRENT_ROWS = 5
MAX_SAMPLES = 20_000


@dataclass(frozen=True)
class LibraryCosts:
    board: str
    calls: int
    unit: str  # of `mean` and `worst`: cycles, or instructions
    mean: float
    worst: int
    flash: int
    ram: int
    stack: int
    slowest: int | None = None  # of a model, on rows that force its slowest paths

    def plain(self) -> dict[str, Any]:
        times = {f"mean_{self.unit}": self.mean, f"worst_{self.unit}": self.worst}
        times |= {f"slowest_{self.unit}": self.slowest} if self.slowest is not None else {}
        sizes = {"flash": self.flash, "ram": self.ram, "stack": self.stack}
        return {"board": self.board, "calls": self.calls, **times, **sizes}


@dataclass(frozen=True)
class AnswerCheck:
    """The chip's answers against Python's."""

    compared: int
    agreeing: int
    failures: list[str]


def measure_model(
    compiled: CompiledModel, rows: np.ndarray, board: str, exact: bool
) -> tuple[LibraryCosts, AnswerCheck]:
    """NAME_predict on the rows, net of an empty function. `exact` C promises Python's answers."""
    model = compiled.model
    most = MAX_RECURRENT_ROWS if has_recurrent_layer(model.form) else MAX_ROWS
    rows = rows[np.linspace(0, len(rows) - 1, min(len(rows), most)).astype(int)]
    inputs = compiled.as_inputs(rows)
    forced = compiled.as_inputs(slow_rows(model, inputs.astype(float), compiled.inputs == "int16"))
    both = measure(
        compiled.files,
        f"{compiled.name}_predict",
        np.vstack([inputs, forced]),
        board,
        outputs=model.n_values,
    )
    given = slice(len(rows))
    run = replace(
        both, returned=both.returned[given], values=both.values[given], times=both.times[given]
    )
    answers = model.from_c(run.returned, run.values)
    agrees = same_answers(model, answers, model.predict(inputs.astype(float)))
    # Ties, a wide tolerance and inexact code differ from Python on any processor.
    excused = np.full(len(rows), not exact)
    if not agrees.all() and find_compiler():
        excused = same_answers(model, answers, compiled.run(rows))
    wrong = int((~agrees & ~excused).sum())
    failures = [f"{wrong} of its answers are wrong"] if wrong else []
    costs = replace(_costs(board, run), slowest=int(both.times.max()))
    return costs, AnswerCheck(len(rows), int(agrees.sum()), failures)


def pipeline_costs(
    files: dict[str, str], name: str, recording: Recording, board: str
) -> LibraryCosts:
    """NAME_step on a recording. The sizes include its state, and a small program around it."""
    return _costs(board, _run("step_samples.c.in", files, name, recording, board))


def check_pipeline(
    description: Description, files: dict[str, str], name: str, recording: Recording, board: str
) -> AnswerCheck:
    """Runs the library with its trace, and validates that as `octavo validate` would."""
    from octavo.host.validation import validate_capture
    from octavo.host.validation.result import MIN_SHARE

    capture = _run("trace_samples.c.in", files, name, recording, board).output
    result = validate_capture(description, capture)
    # A recording that leads to no decision is no fault of the chip's.
    is_wrong = result.difference_count or result.share < MIN_SHARE
    compared = result.compared + result.findings.phases_compared
    agreeing = result.agreeing + result.findings.phases_agreeing
    return AnswerCheck(compared, agreeing, result.failures if is_wrong else [])


def _run(
    main: str, files: dict[str, str], name: str, recording: Recording, board: str
) -> ProgramRun:
    lines = np.zeros(len(recording.counts)) if recording.lines is None else recording.lines
    samples = np.column_stack([recording.counts, lines.astype(np.int16)])[:MAX_SAMPLES]
    text = Template((GUEST / main).read_text()).substitute(name=name, NAME=name.upper())
    return run_program(files | {"octavo_main.c": text}, samples.astype("<i2").tobytes(), board)


def _costs(board: str, run: Timed) -> LibraryCosts:
    times = float(run.times.mean()), int(run.times.max())
    return LibraryCosts(board, len(run.times), run.unit, *times, run.flash, run.ram, run.stack)
