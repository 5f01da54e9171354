"""How a form becomes C: each has one registered emitter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.text import comment_text
from octavo.common.errors import OctavoError
from octavo.common.schema import import_modules
from octavo.models.forms import Form
from octavo.models.merging import as_composite, can_mix
from octavo.models.model import Model
from octavo.targets import Target, target_named

InputKind = Literal["float32", "int16"]
INPUT_TYPES = {"float32": "float", "int16": "int16_t"}
COMPOSITE_PACKAGE = "octavo.codegen.model.composite"
EMITTER_PACKAGES = {"composite": COMPOSITE_PACKAGE, "trees": "octavo.codegen.model.trees"}
NUMERIC_PACKAGE = "octavo.codegen.model.numeric.forms"
MIN_TOLERANCE = 1e-6
CODE_RESERVE, RAM_RESERVE = 6_000, 692
# On every chip, the C counts leaves, stored rows and working bytes in 16 bits.
MAX_INDEXED = 32_767
LARGEST_8_BIT = target_named("mega2560")


@dataclass(frozen=True)
class Job:
    model: Model
    name: str
    inputs: InputKind = "float32"
    examples: np.ndarray | None = None  # finite rows of x; they may tune speed, never the answer
    exact: bool = True
    tolerance: float = 1e-3
    small: bool = False  # favour flash over speed
    outer: str = ""  # the model whose checks stand in front of this one, in the same file
    is_member: bool = False  # of a composite, which calls it whatever the switches say
    # Given this, `NAME_predict` writes the scores and then a bound on the error of each. On entry,
    # the first byte of `y` says how hard to try, from 0. Relative scores may all be shifted alike,
    # and a quadratic form then writes that shift last.
    scores: Literal["absolute", "relative"] | None = None
    soft_float: bool = True  # without it, a cheaper pass settles near ties where there is one
    chip: Target = LARGEST_8_BIT  # the largest that the C is for

    @property
    def max_stack(self) -> int:
        return min(self.chip.ram_bytes - RAM_RESERVE, MAX_INDEXED)

    @property
    def chip_title(self) -> str:
        is_default = self.chip is LARGEST_8_BIT
        return (
            f"the largest 8-bit chip, the {self.chip.chip},"
            if is_default
            else f"the {self.chip.chip}"
        )

    @property
    def input_type(self) -> str:
        return INPUT_TYPES[self.inputs]

    def signature(self, function: str) -> str:
        """Of "predict" or "probabilities"."""
        storage = "OCTAVO_OUTLINE " if self.is_member else "static " if self.outer else ""
        return f"{storage}int16_t {self.name}_{function}({self.parameters(function)})"

    def parameters(self, function: str) -> str:
        return f"const {self.input_type} *" + self.arguments(function).replace(", ", ", float *")

    def arguments(self, function: str, row: str = "x") -> str:
        if function == "probabilities":
            return f"{row}, p"
        return row if self.model.classes else f"{row}, y"

    def class_name(self, index: int) -> str:
        """For a comment."""
        assert self.model.classes is not None
        return f'"{comment_text(self.model.classes[index])}"'

    def with_feature_name(self, text: str, column: int) -> str:
        """For a comment."""
        names = self.model.feature_names
        return f'{text}, "{comment_text(names[column])}"' if names else text

    def switch(self, function: str) -> str:
        """The macro that says whether an optional function, such as "label", is compiled."""
        return "1" if self.is_member else f"{self.outer or self.name}_use_{function}".upper()


@dataclass(frozen=True)
class Emitted:
    c: CFile  # NAME_predict, and NAME_probabilities if the model has them
    promise: list[str]  # sentences for the header
    table_bytes: int = 0
    non_finite: str = ""  # the header's sentence on NaN and infinity, for float inputs
    self_test: Job | None = None  # whose examples and promise the self-test takes, if not the job's


Emitter = Callable[[Job], Emitted]
_emitters: dict[type[Form], Emitter] = {}
_score_emitters: dict[type[Form], Emitter] = {}


def emitter(form: type[Form]) -> Callable[[Emitter], Emitter]:
    def register(function: Emitter) -> Emitter:
        _emitters[form] = function
        return function

    return register


def score_emitter(*forms: type[Form]) -> Callable[[Emitter], Emitter]:
    """Registers what compiles these forms for a job that asks for `scores`."""

    def register(function: Emitter) -> Emitter:
        _score_emitters.update(dict.fromkeys(forms, function))
        return function

    return register


def emit(job: Job) -> Emitted:
    if job.scores:
        import_modules(COMPOSITE_PACKAGE)
        return _score_emitters[type(job.model.form)](job)
    if job.model.n_values > 1 and can_mix(job.model.form):
        job = replace(job, model=as_composite(job.model))
    form = job.model.form
    import_modules(EMITTER_PACKAGES.get(form.kind, NUMERIC_PACKAGE))
    if type(form) not in _emitters:
        raise OctavoError(f"a model of form {form.kind!r} cannot be compiled on its own")
    emitted = _emitters[type(form)](job)
    check_fits(job, emitted.table_bytes, "this model")
    return emitted


def check_count(count: int, what: str) -> None:
    if count > MAX_INDEXED:
        raise OctavoError(f"this model has {count:,} {what}; the most is {MAX_INDEXED:,}")


def check_fits(job: Job, table_bytes: int, what: str) -> None:
    if table_bytes > job.chip.flash_bytes - CODE_RESERVE:
        raise OctavoError(
            f"{what} needs {table_bytes:,} bytes of tables, but {job.chip_title} "
            f"has {job.chip.flash_bytes:,} bytes of flash, of which {CODE_RESERVE:,} are kept for "
            "code; train a smaller model"
        )
