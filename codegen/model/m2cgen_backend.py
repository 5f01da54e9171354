"""m2cgen's translation of an estimator, as float C behind Octavo's interface."""

import copy
import re
from typing import Any

from m2cgen.assemblers import get_assembler_cls
from m2cgen.interpreters import CInterpreter
from m2cgen.interpreters.c.code_generator import CCodeGenerator

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.templates import render
from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Emitted, Job
from octavo.common.errors import OctavoError
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.links import sigmoid
from octavo.models.model import Model

NO_PROMISE = (
    "Nothing: this is m2cgen's plain float code. It agreed with Python on the example rows, but "
    "may differ at thresholds, near class boundaries, and on NaN or infinity."
)
HELPERS = "add_vectors|mul_vector_number|sigmoid|softmax"


class _Generator(CCodeGenerator):
    def vector_init(self, values: list[str]) -> str:
        """A named array, since SDCC and C++ have no compound literals."""
        name = self.add_var_declaration(len(values))
        for index, value in enumerate(values):
            self.add_code_line(f"{name}[{index}] = {value};")
        return name


def as_m2cgen_expects(estimator: Any, model: Model) -> Any:
    """m2cgen reads two settings that XGBoost now leaves unset."""
    if not (hasattr(estimator, "get_booster") and isinstance(model.form, TreeEnsemble)):
        return estimator
    base = model.form.base[0]
    estimator = copy.copy(estimator)
    estimator.num_parallel_tree = estimator.num_parallel_tree or 1
    estimator.base_score = float(sigmoid(base) if model.is_binary else base)
    return estimator


def _source(estimator: Any, name: str) -> tuple[str, int]:
    """A static `NAME_score` in float, and how many scores it gives."""
    interpreter = CInterpreter(function_name=f"{name}_score")
    interpreter._cg = _Generator(indent=4)
    try:
        expression = get_assembler_cls(estimator)(estimator).assemble()
        code = interpreter.interpret(expression)
    except Exception as error:  # m2cgen fails in many ways on what it does not know
        raise OctavoError(f"m2cgen cannot convert {type(estimator).__name__}: {error}") from error
    code = re.sub(r"(?m)^(?=double |void )", "static ", code)
    code = re.sub(rf"\b({HELPERS})\(", rf"{name}_\1(", code)
    code = re.sub(r"\b(exp|pow|tanh|sqrt|log|fabs)\(", r"\1f(", code)
    code = re.sub(r"\b\d+(\.\d*|(?=e))(e[-+]?\d+)?", lambda at: float_literal(float(at[0])), code)
    code = re.sub(r"\bdouble\b", "float", code.replace("double * input", "const float *input"))
    return code, expression.output_size


def emit_with_m2cgen(estimator: Any, job: Job) -> Emitted:
    if job.model.n_values > 1:
        raise OctavoError("the m2cgen backend gives one output; the default backend gives several")
    code, outputs = _source(as_m2cgen_expects(estimator, job.model), job.name)
    c = CFile()
    c.add(render("model/m2cgen.c.j2", job=job, code=code, outputs=outputs))
    return Emitted(c, [NO_PROMISE])
