"""The kinds of pass, in the order in which they are tried."""

from collections.abc import Sequence
from dataclasses import dataclass

from octavo.codegen.c.cfile import CFile, lines
from octavo.codegen.model.numeric.ops.decide import Decide, DecideClass
from octavo.codegen.model.numeric.plan import Buffer, Op, Pass, buffers, statements


@dataclass(frozen=True)
class FpuPass(Pass):
    """Its operation gives up by returning -1, and declares the local `bound`."""

    name = "on_fpu"
    condition = "OCTAVO_FPU"

    op: Op
    output: Buffer
    decide: DecideClass | None  # a regressor has none
    absolute: float = 0.0  # a regressor's absolute tolerance

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"Float32 pass, error bound by row (only with an FPU)": [self.op]}

    def emit(self, c: CFile, otherwise: str) -> str:
        c.struct("work32", [self.output.declaration])
        if self.decide is None:
            attempt = c.function(self, "value32", body=self.op.emit(c))
            return f"return {attempt}(x, y) == 0 ? 0 : {otherwise};"
        attempt = c.function(self, "classify32", body=self.op.emit(c))
        return f"const int16_t winner = {attempt}(x);\nreturn winner >= 0 ? winner : {otherwise};"


@dataclass(frozen=True)
class Pass8(Pass):
    """Its operations give up by returning -1, and may add to the local `bound`."""

    name = "pass8"
    # The PIC18 has no registers to gain by.
    condition = "!defined(__SDCC)"

    ops: Sequence[Op]
    decide: Decide
    bound: int
    grows: bool  # whether they do add to it
    saves_registers: bool  # if it has a frame and saves most anyway, the next pass can share them

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        heading = f"8-bit pass, error bound {self.bound:,}{' or more' * self.grows}"
        return {f"{heading} (not under SDCC)": [*self.ops, self.decide]}

    def emit(self, c: CFile, otherwise: str) -> str:
        c.struct("work8", [field.declaration for field in buffers(self.ops)])
        attempt = c.function(self, "classify8", body=statements(c, self.ops))
        return f"const int16_t winner = {attempt}(x);\nreturn winner >= 0 ? winner : {otherwise};"


@dataclass(frozen=True)
class Refinement:
    """Operations that work on in a pass's buffers, to a smaller error bound."""

    ops: Sequence[Op]
    bound: int
    inline: bool = False
    # Given this, they start again from the row, so they can take one that was out of range. Their
    # sums are then over 2^shift.
    shift: Buffer | None = None
    bits: int = 24  # of their values, in that case


@dataclass(frozen=True)
class Pass16(Pass):
    name = "pass16"

    ops: Sequence[Op]
    decide: Decide
    bound: int | Buffer  # a buffer, if the chip works it out
    refinement: Refinement | None = None
    inline: bool = False
    inlines_ops: bool = True  # which pays unless they need many registers
    # Whether a row that the 8-bit pass leaves goes straight to the 24-bit pass, as that is as fast.
    is_skipped: bool = False

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        bound = "by row" if isinstance(self.bound, Buffer) else f"{self.bound:,}"
        heading = f"16-bit pass, error bound {bound}" if self.decide.is_bounded else "16-bit pass"
        heading += " (only under SDCC, and for probabilities)" * self.is_skipped
        steps: dict[str, Sequence[Op]] = {heading: [*self.ops, self.decide]}
        if refinement := self.refinement:
            title = f"{refinement.bits}-bit pass" if refinement.shift else "Its refinement"
            steps[f"{title}, error bound {refinement.bound:,}"] = refinement.ops
        return steps

    def emit(self, c: CFile, otherwise: str) -> str:
        fields = buffers([*self.ops, *(self.refinement.ops if self.refinement else ())])
        # An AVR reaches the start of a struct fastest.
        fields.sort(key=lambda field: field.name != "sums")
        c.struct("work", [field.declaration for field in fields])
        attempts = self.attempts(c)
        if self.is_skipped and self.refinement:
            answer = self.decide.answer(c, self.refinement.bound, None)
            direct = c.text(self, "attempts", compute=self.refine(c), answer=answer)
            attempts = lines([f"#if {Pass8.condition}", direct, "#else", attempts, "#endif"])
        return c.text(self, "Pass16", attempts=attempts, otherwise=otherwise)

    def attempts(self, c: CFile) -> str:
        compute = self.compute(c)
        if self.refinement and self.refinement.shift:
            return self.decide.answer_or_restart(
                c,
                (compute, self.bound),
                (self.refine(c), self.refinement.bound),
                self.refinement.shift,
            )
        refined = (self.refine(c), self.refinement.bound) if self.refinement else None
        answer = self.decide.answer(c, self.bound, refined)
        return c.text(self, "attempts", compute=compute, answer=answer)

    def compute(self, c: CFile) -> str:
        return c.function(self, "compute")

    def refine(self, c: CFile) -> str:
        return c.function(self, "refine")


@dataclass(frozen=True)
class Pass24(Pass):
    """For a form whose 24-bit operations share nothing with the 16-bit ones."""

    name = "pass24"

    ops: Sequence[Op]
    decide: Decide
    bound: Buffer
    least: int  # what that is for a row in range
    is_large: bool = False  # whether it would take the flash that a PIC18 needs for the model

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        heading = f"24-bit pass, error bound {self.least:,} or more"
        return {heading + " (not under SDCC)" * self.is_large: [*self.ops, self.decide]}

    def emit(self, c: CFile, otherwise: str) -> str:
        if not self.is_large:
            return self._attempt(c, otherwise)
        with c.only_if(Pass8.condition):
            attempt = self._attempt(c, otherwise)
        return lines([f"#if {Pass8.condition}", attempt, "#else", f"return {otherwise};", "#endif"])

    def _attempt(self, c: CFile, otherwise: str) -> str:
        c.struct("work24", [field.declaration for field in buffers(self.ops)])
        compute, answer = c.function(self, "compute24"), self.decide.answer(c, self.bound, None)
        return c.text(self, "Pass24", compute=compute, answer=answer, otherwise=otherwise)


@dataclass(frozen=True)
class FarPass(Pass):
    """One operation that answers for a row far from the model's stored points."""

    name = "if_far"

    op: Op

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"Rows far from every vector": [self.op]}

    def emit(self, c: CFile, otherwise: str) -> str:
        return f"{self.op.emit(c)}\nreturn {otherwise};"


@dataclass(frozen=True)
class SoftFloatPass(Pass):
    """Its operations write `scores`, and give up only on an input that is not finite."""

    name = "fallback"

    ops: Sequence[Op]
    decide: Op
    n_scores: int
    inline: bool = False
    shares_code: bool = False  # with the probabilities, which otherwise get a copy

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"Soft-float pass": [*self.ops, self.decide]}

    def emit(self, c: CFile, otherwise: str) -> str:
        return c.text(self, "SoftFloatPass", otherwise=otherwise)

    def evaluate(self, c: CFile) -> str:
        c.uses("softfloat")
        return c.function(self, "evaluate")


@dataclass(frozen=True)
class ExactPass(Pass):
    """One operation that always answers."""

    name = "exactly"

    op: Op

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"Exact pass": [self.op]}

    def emit(self, c: CFile, otherwise: str) -> str:
        return self.op.emit(c)


@dataclass(frozen=True)
class FloatPass(ExactPass):
    """One operation that always answers, in the compiler's floats."""

    name = "in_floats"

    @property
    def steps(self) -> dict[str, Sequence[Op]]:
        return {"Float32 pass": [self.op]}
