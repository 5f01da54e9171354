"""A recurrent net's step: int8 weights, and int16 values in 16,384ths."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile, lines
from octavo.codegen.model.numeric.plan import Op, Pass, Profile, statements
from octavo.common.errors import OctavoError
from octavo.models.forms.recurrent import GATES, STEPS, Recurrent, Stream

VALUE_BITS = 14
SHARE_BITS = 15
MAX_FACTOR = 32_767
MAX_SHIFT = 30
PRODUCT_CYCLES, GATE_CYCLES = 24, 250


@dataclass(frozen=True)
class InputScaling:
    """A net's input is `(count * factor + offset) >> shift`, saturated."""

    count: str  # a C expression
    factor: int
    offset: int
    shift: int

    @classmethod
    def of(cls, count: str, per_count: float, at_zero: float) -> "InputScaling":
        per_count, at_zero = per_count * 2**VALUE_BITS, at_zero * 2**VALUE_BITS
        for shift in range(MAX_SHIFT, -1, -1):
            factor = round(per_count * 2**shift)
            offset = math.floor((at_zero + 0.5) * 2**shift)
            if abs(factor) <= MAX_FACTOR and abs(offset) < 2**30:
                return cls(count, factor, offset, shift)
        raise OctavoError(
            "an input of the recurrent net varies too little for its channel's counts"
        )


@dataclass(frozen=True)
class ScaleInputs(Op):
    """Writes the start of the local `vector`."""

    readings: Sequence[InputScaling]

    @property
    def profile(self) -> Profile:
        return Profile(f"scale {len(self.readings)} inputs", 170 * len(self.readings), 0.5)

    def emit(self, c: CFile) -> str:
        c.uses("mul16")
        function = c.function(self, "shift_and_saturate")
        return lines(
            f"vector[{at}] = {function}(octavo_mul16({each.count}, {each.factor}) "
            f"{'-' if each.offset < 0 else '+'} {abs(each.offset)}L, {each.shift});"
            for at, each in enumerate(self.readings)
        )


@dataclass(frozen=True)
class Cell(Op):
    """An LSTM or a GRU. Its errors feed back, so they have no useful bound."""

    stream: Stream
    hidden: str
    cells: str  # an LSTM's

    @property
    def profile(self) -> Profile:
        stream, gates = self.stream, GATES[self.stream.cell] * self.stream.units
        cycles = gates * (PRODUCT_CYCLES * (len(stream.columns) + 1 + stream.units) + GATE_CYCLES)
        return Profile(f"{stream.cell.upper()} of {stream.units} units", cycles, math.inf)

    def row(self, c: CFile) -> str:
        """The table is named after its contents, so that lanes with the same net share it."""
        weights = np.r_[gate_table(self.stream), readout_table(self.stream)].astype(np.int8)
        note = "The gates' weights, then the readout's."
        return c.rows(f"weights_{zlib.crc32(weights.tobytes()):08x}", "int8_t", weights[None], note)


@dataclass(frozen=True)
class OutputLayer(Op):
    """Adds a cell's share of each logit to the local `scores`."""

    cell: Cell

    @property
    def profile(self) -> Profile:
        classes, units = self.cell.stream.readout.shape
        cycles = classes * (PRODUCT_CYCLES * (units + 1) + GATE_CYCLES)
        return Profile(f"dense, {units} to {classes}", cycles, 3)

    def emit(self, c: CFile) -> str:
        c.uses("dot8", "mul16")
        stream, classes = self.cell.stream, len(self.cell.stream.readout)
        function = c.function(self, "add_logits", f"add_{classes}_logits", classes=classes)
        row = f"{self.cell.row(c)}(0) + {len(gate_table(stream))}u"
        share = min(round(stream.share * 2**SHARE_BITS), MAX_FACTOR)
        return f"{function}({row}, next, {stream.units + 1}, {share}, scores);"


@dataclass(frozen=True)
class TopTwo(Op):
    """Leaves the best class in the local `winner`, and its margin over the next in `lead`."""

    classes: int

    @property
    def profile(self) -> Profile:
        return Profile("argmax", 25 * self.classes)


@dataclass(frozen=True)
class RecurrentStep(Pass):
    """It always answers, in locals, and the caller keeps the state."""

    name = "step"

    form: Recurrent
    ops: Sequence[Op]

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"16-bit step, within the tolerances in model.json": self.ops}

    def emit(self, c: CFile, otherwise: str) -> str:
        streams = self.form.streams
        units = max(stream.units for stream in streams)
        return c.text(
            self,
            "RecurrentStep",
            units=units,
            width=1 + max(len(stream.columns) for stream in streams) + units,
            has_gru=any(stream.cell == "gru" for stream in streams),
            body=statements(c, self.ops),
        )


def gate_table(stream: Stream) -> np.ndarray:
    """The weights in the order in which `octavo_lstm` or `octavo_gru` reads them."""
    steps = _in_steps(stream)
    # The bias input is negative.
    rows = np.dstack([steps["input_weights"], -steps["bias"], steps["weights"]])
    if stream.cell == "gru":
        return np.concatenate([rows[0].ravel(), np.hstack([rows[1], rows[2]]).ravel()])
    early = np.vstack([steps["peepholes"][:2], np.zeros((2, stream.units), int)])
    columns = np.dstack([rows, early]).transpose(1, 2, 0).reshape(stream.units, -1)
    return np.column_stack([columns, steps["peepholes"][2]]).ravel()


def readout_table(stream: Stream) -> np.ndarray:
    """For each phase, its bias and then its weights. A sum has 18 fraction bits."""
    steps = _in_steps(stream)
    return np.column_stack([-steps["readout_bias"], steps["readout"]]).ravel()


def _in_steps(stream: Stream) -> dict[str, np.ndarray]:
    return {name: (values / STEPS[name]).astype(int) for name, values in stream.parameters.items()}
