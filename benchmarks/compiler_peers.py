"""The other tools' C for a case, behind a `peer_predict` with the signature of Octavo's."""

import contextlib
import copy
import re
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import emlearn
import m2cgen
import micromlgen
import numpy as np
from compiler_cases import Case
from m2cgen.assemblers import get_assembler_cls
from sklearn.base import is_regressor

from octavo.codegen.c.templates import render
from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import INPUT_TYPES, Job
from octavo.codegen.model.m2cgen_backend import as_m2cgen_expects, emit_with_m2cgen
from octavo.models.importers import import_estimator

Files = dict[str, str]
np.seterr(all="warn", under="ignore")  # importing emlearn makes NumPy raise
sys.setrecursionlimit(20_000)  # m2cgen recurses once for each term of a sum


def _function(case: Case, name: str, body: str) -> str:
    output = ", float *y" * is_regressor(case.estimator)
    signature = f"int16_t {name}(const {INPUT_TYPES[case.inputs]} *x{output})"
    return f"#include <stdint.h>\n{signature} {{ {body} }}\n"


def _m2cgen(case: Case, for_sdcc: bool) -> Files:
    """Its text unedited, but for SDCC, which needs the backend's rewriting of compound literals."""
    scaler, estimator = case.estimator if "Scaler" in case.model else (None, case.estimator)
    job = Job(import_estimator(estimator), "scaled" if scaler else "peer", case.inputs)
    if for_sdcc:
        source = emit_with_m2cgen(estimator, job).c.body()
    else:
        estimator = as_m2cgen_expects(estimator, job.model)
        code = m2cgen.export_to_c(estimator, function_name=f"{job.name}_score")
        outputs = get_assembler_cls(estimator)(estimator).assemble().output_size
        source = render("model/m2cgen.c.j2", job=job, code=code, outputs=outputs)
    files = {"model.c": f"#include <stdint.h>\n{source}\n"}
    if scaler:
        steps = "".join(
            f"z[{i}] = (x[{i}] - {float_literal(mean)}) * {float_literal(1 / scale)};\n"
            for i, (mean, scale) in enumerate(zip(scaler.mean_, scaler.scale_, strict=True))
        )
        body = f"float z[{len(scaler.mean_)}];\n{steps}return scaled_predict(z);"
        declaration = "#include <stdint.h>\nint16_t scaled_predict(const float *x);\n"
        files["scaler.c"] = declaration + _function(case, "peer_predict", body)
    return files


def _emlearn(case: Case) -> Files:
    width, body = case.test.shape[1], "return model_predict(x, {width});"
    inline = {"method": "inline", "dtype": INPUT_TYPES[case.inputs]}
    options = inline if case.model.startswith(("Tree", "Forest")) else {}
    # emlearn builds the model for this computer too, under the current folder.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        code = emlearn.convert(case.estimator, **options).save(name="model")
    if is_regressor(case.estimator) and options:
        body = "*y = model_predict(x, {width}); return 0;"
    elif is_regressor(case.estimator):
        body = "*y = eml_net_regress1(&model, x, {width}); return 0;"
    elif case.model.startswith("MLP"):
        body = "return eml_net_predict(&model, x, {width});"
    elif case.model.startswith("KNN"):
        body = (
            "static EmlNeighborsDistanceItem distances[{points}]; int16_t found = -1; "
            "eml_neighbors_predict(&model, x, {width}, distances, {points}, &found); return found;"
        )
    body = body.format(width=width, points=len(case.train))
    headers = {path.name: path.read_text() for path in Path(emlearn.includedir).glob("*.h")}
    return headers | {"model.c": code + "\n" + _function(case, "peer_predict", body)}


def _micromlgen(case: Case) -> Files:
    if case.inputs != "float32":
        raise NotImplementedError("it takes only floats")
    estimator = copy.deepcopy(case.estimator)
    if case.model == "GaussianNB":
        estimator.sigma_ = estimator.var_  # the name that it knows
    elif case.model.startswith("SVC"):
        estimator.gamma = estimator._gamma  # it needs a number
    code = re.sub("#pragma once", "", micromlgen.port(estimator, classname="Model"))
    body = "return Eloquent::ML::Port::Model().predict((float *)x);"
    if is_regressor(estimator):
        body = f"*y = {body.removeprefix('return ')} return 0;"
    function = _function(case, "peer_predict", body).replace("\nint16_t", '\nextern "C" int16_t')
    shim = "#include <math.h>\n#include <stdarg.h>\n#include <stdint.h>\n"
    return {"cstdarg": shim, "model.cpp": f"{code}\n{function}"}


AVR_PEERS: dict[str, Callable[[Case], Files]] = {
    "m2cgen": lambda case: _m2cgen(case, for_sdcc=False),
    "emlearn": _emlearn,
    "micromlgen": _micromlgen,
}


def m2cgen_for_sdcc(case: Case) -> Files:
    return _m2cgen(case, for_sdcc=True)
