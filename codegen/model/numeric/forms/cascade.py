"""What the lowerings share: limits, the last operation of each pass, and the promise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from octavo.codegen.model.emitter import Job, check_fits
from octavo.codegen.model.numeric import constants
from octavo.codegen.model.numeric.decision import DecisionRule
from octavo.codegen.model.numeric.ops import decide, probabilities
from octavo.codegen.model.numeric.ops.dense24 import MAX_SHIFT
from octavo.codegen.model.numeric.passes import Pass16, SoftFloatPass
from octavo.codegen.model.numeric.plan import Buffer, Op, Pass, Plan, unfused
from octavo.codegen.model.numeric.samples import blended
from octavo.common.errors import OctavoError
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.neighbours import Neighbours

# For each kind of decision: with an error bound, without one, and in soft-float.
CLASSIFIERS = {
    "sign": (decide.Sign, decide.UnboundedSign, decide.SoftFloatSign),
    "top": (decide.ArgMax, decide.UnboundedArgMax, decide.SoftFloatArgMax),
    "votes": (decide.Vote, decide.UnboundedVote, decide.SoftFloatVote),
}
MAX_CLASSES = 255
# The small option leaves out the 16-bit pass of a model with no more products than this.
FEW_PRODUCTS = 200
PROBABILITY_ERROR = 1e-3


def check_size(job: Job, table_bytes: int, stack_bytes: int) -> None:
    """Refuses, before any long analysis, a model that no chip could run."""
    model = job.model
    check_fits(job, table_bytes, "this model")
    if model.n_classes > MAX_CLASSES:
        raise OctavoError(f"this model has {model.n_classes} classes; the most is {MAX_CLASSES}")
    if model.classes is None and model.link == "logistic":
        raise OctavoError("a regressor with a logistic link compiles only as trees")
    if model.link == "exp" and isinstance(model.form, KernelMachine | Neighbours):
        raise OctavoError("an exp link compiles only as trees, a linear model or a net")
    stack_bytes += constants.SOFTFLOAT_BYTES * model.form.n_scores + 2 * len(model.affine().columns)
    if stack_bytes > job.max_stack:
        raise OctavoError(
            f"this model needs {stack_bytes:,} bytes of RAM to run, but {job.chip_title} "
            f"can spare {job.max_stack:,}; train a smaller model"
        )


def wants_pass16(job: Job, products: int) -> bool:
    if job.model.classes is None and job.model.link:
        return False
    return not (job.exact and job.small and products <= FEW_PRODUCTS)


@dataclass(frozen=True)
class Cascade:
    """Finishes the passes of a model that decides by scores."""

    job: Job
    n_scores: int
    gain: float  # takes a score to its integer sum
    absolute: float = 0.0  # a regressor's absolute tolerance
    kind: str = ""  # of decision, if it is not the model's own

    @property
    def exponent(self) -> int:
        return -round(math.log2(self.gain))

    def decision(self, scores: decide.ScoreSource, exponent: str = "") -> decide.Decide:
        """The 16-bit pass's. `exponent` is C that takes a sum to a value, if that varies by row."""
        job = self.job
        if job.model.classes:
            bounded, unbounded, _ = self._classifiers
            return (bounded if job.exact else unbounded)(scores, job.model.n_classes, self.n_scores)
        allowance = math.floor(min(self.absolute * self.gain, 2**29))
        # The relative tolerance, as a shift; the result is also cut to 24 bits.
        bits = math.ceil(-math.log2(job.tolerance / (1 + job.tolerance) - 2**-22))
        value = decide.DecideValue if job.exact else decide.UnboundedValue
        return value(exponent or self.exponent, allowance, bits)

    def decision24(self, scores: decide.Sums) -> decide.Decide:
        usual = self.decision(scores)
        if isinstance(usual, decide.DecideValue):
            return replace(usual, suffix="24")
        assert isinstance(usual, decide.DecideClass)
        return replace(usual, bits=24)

    def fallback(self, ops: Sequence[Op], inline: bool = False) -> SoftFloatPass:
        model, last = self.job.model, None
        if model.classes:
            last = self._classifiers[2](model.n_classes, self.n_scores)
        value = (
            decide.SoftFloatExp(self.gain)
            if model.link
            else decide.SoftFloatValue(self.exponent + 8)
        )
        shares_code = self.job.small and model.has_probabilities
        return SoftFloatPass(ops, last or value, self.n_scores, inline, shares_code)

    def plan(
        self,
        pass16: Pass16 | None,
        fallback: SoftFloatPass,
        first: Sequence[Pass | None] = (),
        estimate: probabilities.Estimate | None = None,
        later: Sequence[Pass | None] = (),
    ) -> Plan:
        """`estimate` replaces the usual rule on when the integer sums do for probabilities."""
        job = self.job
        kept = fallback if job.exact or pass16 is None else None
        passes = [each for each in (*first, pass16, *later, kept) if each]
        if not job.model.has_probabilities:
            return Plan(passes, promise(job, self.absolute))
        link = probabilities.link_for(job.model, self.n_scores, self.gain, job.small)
        estimate = estimate or (self._estimate(pass16, link) if pass16 else None)
        return Plan(passes, promise(job), probabilities.FromScores(link, estimate, kept))

    @property
    def _classifiers(
        self,
    ) -> tuple[type[decide.DecideClass], type[decide.DecideClass], type[decide.SoftFloatClassify]]:
        return CLASSIFIERS[self.kind or DecisionRule(self.job).kind]

    def _estimate(
        self, pass16: Pass16, link: probabilities.LinkFunction
    ) -> probabilities.Estimate | None:
        job, refinement = self.job, pass16.refinement
        if not job.exact:
            return probabilities.Estimate(pass16)
        bound = refinement.bound if refinement and not refinement.shift else pass16.bound
        # A bound of zero is one that the pass has applied itself.
        if isinstance(bound, Buffer) or not bound:
            return None
        least, refined = _min_probability(job, link, bound), []
        if refinement and refinement.shift:
            for shift in range(MAX_SHIFT):
                if (needed := _min_probability(job, link, refinement.bound, shift)) is None:
                    break
                refined.append(needed)
        if least is None and not refined:
            return None
        if least and refined and not _pays(job, pass16, link, least):
            least = None
        return probabilities.Estimate(pass16, least, tuple(refined))


def _pays(job: Job, pass16: Pass16, link: probabilities.LinkFunction, least: int) -> bool:
    """Whether enough examples reach that probability for the 16-bit sums to be tried first."""
    if job.examples is None or pass16.refinement is None:
        return True
    first, second = (
        link.profile.cycles + sum(op.profile.cycles for op in unfused(ops))
        for ops in (pass16.ops, pass16.refinement.ops)
    )
    tops = job.model.probabilities(blended(job.examples)).max(axis=1)
    return bool(first < second * np.mean(65536 * tops >= least))


def _min_probability(
    job: Job, link: probabilities.LinkFunction, bound: int, shift: int = 0
) -> int | None:
    """The top probability, in 65536ths, from which integer sums will do; None if they never do."""
    lost, link_error = link.sums_errors
    error, allowed = (bound + lost) * 2**shift / link.gain, PROBABILITY_ERROR - link_error
    if job.model.link in ("huber", "identity"):
        return 0 if job.model.is_binary and error / 2 <= allowed else None
    # Scores that move by `error` move a probability p by at most p (1 - p) (e^error - 1). If the
    # top one is over a half, that is largest for it.
    room = allowed / np.expm1(min(error, 50))
    if room >= 0.25:
        return 0
    least = math.ceil(65536 * (0.5 + math.sqrt(0.25 - room) + link_error))
    return least if least < 65536 else None


def promise(job: Job, absolute: float = 0.0) -> list[str]:
    overflow = (
        [] if job.model.classes else ["A value too large for a float gives OCTAVO_ERROR_RANGE."]
    )
    if not job.exact:
        return [
            "It was compiled with exact=False, and works in 16-bit integers alone. The answer may "
            "differ near a class boundary, and inputs far outside the example rows are clipped.",
            *overflow,
        ]
    if job.model.classes is None:
        return [
            f"For every finite row, the value is within {job.tolerance:g} of its own size, plus "
            f"{absolute:g}, plus 2^-24 of the terms that are summed to make it.",
            *overflow,
        ]
    return [
        "For every finite row, the class is the same, unless the scores or distances that decide "
        "it are equal to about seven digits (2^-22) of the terms that make them up.",
        *["Probabilities are within 0.001."] * job.model.has_probabilities,
    ]
