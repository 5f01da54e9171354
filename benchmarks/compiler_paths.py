"""Times the paths beside a class's mean: the worst row, probabilities, values, and an FPU.

With no selection, it rewrites its tables in docs/benchmarks.md.
"""

import argparse
import re
import statistics
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from compiler import AVR, PAGE, PIC
from compiler_cases import Case
from compiler_peers import AVR_PEERS, Files, m2cgen_for_sdcc
from compiler_runs import measured
from sklearn import datasets
from sklearn.base import clone, is_regressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR
from xgboost import XGBClassifier, XGBRegressor

from octavo.codegen import compile_model

START, END = "<!-- paths: start -->", "<!-- paths: end -->"
FPU = "cortex-m4f"
NET = {"hidden_layer_sizes": (24, 12), "max_iter": 600, "random_state": 0}
CLASSIFIERS = {
    "Logistic": LogisticRegression(max_iter=1000),
    "Forest": RandomForestClassifier(20, max_depth=7, random_state=0),
    "XGBoost": XGBClassifier(n_estimators=15, max_depth=3, n_jobs=1),
    "MLP": MLPClassifier(**NET),
    "SVC RBF": SVC(),
}
REGRESSORS = {
    "Ridge": Ridge(),
    "Forest": RandomForestRegressor(20, max_depth=5, random_state=0),
    "XGBoost": XGBRegressor(n_estimators=15, max_depth=3, n_jobs=1),
    "MLP": MLPRegressor(**NET),
    "SVR": SVR(C=100),
}
DATA_SETS = {
    "diabetes, 2 classes": CLASSIFIERS,
    "small digits": CLASSIFIERS,
    "diabetes": REGRESSORS,
}
TRAINING_ROWS, KERNEL_ROWS = 240, 120
MAX_ROWS, PEER_ROWS, FAR_ROWS, PROBABILITY_ROWS = 1000, 20, 30, 200
DEVIATIONS = (5, 10, 20)
MAX_SOURCE_BYTES = 150_000  # past this, avr-gcc takes minutes over m2cgen's C


@dataclass(frozen=True)
class Run:
    cycles: np.ndarray
    flash: int
    is_right: bool


def data_set(name: str) -> tuple[np.ndarray, np.ndarray]:
    if name == "small digits":  # pooled to 4 by 4 pixels
        X, y = datasets.load_digits(return_X_y=True)
        return X.reshape(-1, 4, 2, 4, 2).sum(axis=(2, 4)).reshape(-1, 16), y
    X, y = datasets.load_diabetes(return_X_y=True)
    return X, y if name == "diabetes" else (y > np.median(y)).astype(int)


def fit_case(model: str, name: str, estimator: Any, X: np.ndarray, y: np.ndarray) -> Case:
    order = np.random.default_rng(0).permutation(len(X))
    train, test = order[:TRAINING_ROWS], order[TRAINING_ROWS:][:MAX_ROWS]
    if model.startswith("SV"):
        train, test = train[:KERNEL_ROWS], test[:PROBABILITY_ROWS]
    X = StandardScaler().fit(X[train]).transform(X).astype(np.float32)
    with warnings.catch_warnings(action="ignore"):
        estimator = clone(estimator).fit(X[train].astype(float), y[train])
    expected = estimator.predict(X[test].astype(float))
    return Case(model, name, estimator, X[train].astype(float), X[test], expected)


def far_rows(case: Case) -> np.ndarray:
    rows, turns = case.test[:FAR_ROWS].copy(), np.arange(FAR_ROWS)
    rows[turns, turns * rows.shape[1] // FAR_ROWS] = np.resize(DEVIATIONS, FAR_ROWS) * (-1) ** turns
    return rows


def run(
    case: Case, files: Files, function: str, rows: np.ndarray, board: str, level: str = "-Os"
) -> Run | None:
    estimator, outputs = case.estimator, int(is_regressor(case.estimator))
    expected, tolerance = estimator.predict(rows.astype(float)), 0.0
    if function.endswith("probabilities"):
        expected, tolerance = estimator.predict_proba(rows.astype(float)), 1e-3
        outputs = expected.shape[1]
    elif outputs:
        tolerance = 1e-3 * (np.abs(expected) + case.expected.std())
    if isinstance(outcome := measured(files, function, rows, board, level, outputs), str):
        return None
    answers = (outcome.values if outputs else outcome.returned).reshape(expected.shape)
    return Run(outcome.times, outcome.flash, bool((abs(answers - expected) <= tolerance).all()))


def _peer_sources(case: Case) -> Iterator[Files]:
    for convert in AVR_PEERS.values():
        try:
            files = convert(case)
        except Exception:  # each tool refuses a model in its own way
            continue
        if len(files.get("model.c", "")) <= MAX_SOURCE_BYTES:
            yield files


def _in_floats(files: Files) -> Files:
    """On an Arm, `double` is 64 bits and in software, which would not be a fair match."""

    def edit(text: str) -> str:
        text = re.sub(r"\b(exp|pow)\(", r"\1f(", re.sub(r"\bdouble\b", "float", text))
        return re.sub(r"(?<![\w.])(\d+\.\d+(e[-+]?\d+)?|\d+e[-+]?\d+)(?![\w.])", r"\1f", text)

    return {name: edit(text) for name, text in files.items()}


def peers(case: Case, board: str) -> list[Run]:
    """Those that are right on the first test rows or, if none is, all that run."""
    found = []
    for files in [m2cgen_for_sdcc(case)] if board == PIC else _peer_sources(case):
        for level in {AVR: ["-Os", "-O2"], PIC: ["-Os"], FPU: ["-O2"]}[board]:
            source = _in_floats(files) if board == FPU else files
            result = run(case, source, "peer_predict", case.test[:PEER_ROWS], board, level)
            if not result:
                break
            found.append(result)
    return [each for each in found if each.is_right] or found


def _ours(case: Case, files: Files, function: str, rows: np.ndarray, *where: str) -> Run:
    result = run(case, files, f"model_{function}", rows, *where)
    if not result or not result.is_right:
        sys.exit(f"Octavo failed on {case.model}, {case.data_set}: {function}, {where}")
    return result


def figures(case: Case) -> dict[str, tuple[float, float | None]]:
    """By heading: Octavo's figure, and the best peer's."""
    compiled = compile_model(case.estimator, case.train)
    small = compile_model(case.estimator, case.train, optimise="size").files
    files, others = compiled.files, peers(case, AVR)
    mean = min((float(each.cycles.mean()) for each in others), default=None)
    worst = min((float(each.cycles.max()) for each in others), default=None)
    cycles = _ours(case, files, "predict", np.vstack([far_rows(case), case.test]), AVR).cycles
    found = {
        "Class" if compiled.model.classes else "Value": (cycles[FAR_ROWS:].mean(), mean),
        "Worst row": (cycles[FAR_ROWS:].max(), worst),
        "Far row": (cycles[:FAR_ROWS].max(), worst),
    }
    if compiled.model.has_probabilities:
        cycles = _ours(case, files, "probabilities", case.test[:PROBABILITY_ROWS], AVR).cycles
        found |= {"Probabilities": (cycles.mean(), mean), "Their worst": (cycles.max(), worst)}
    found["Cortex-M4F"] = (
        _ours(case, files, "predict", case.test[:PEER_ROWS], FPU, "-O2").cycles.mean(),
        min((float(each.cycles.mean()) for each in peers(case, FPU)), default=None),
    )
    linear = case.model in ("Logistic", "Ridge")
    for heading, board in [("Flash", AVR), *[("PIC flash", PIC)] * linear]:
        found[heading] = (
            _ours(case, small, "predict", case.test[:2], board).flash,
            min((each.flash for each in peers(case, board)), default=None),
        )
    return found


def report(results: dict[tuple[str, str], dict[str, tuple[float, float | None]]]) -> str:
    headings = ["Class", "Value", "Worst row", "Far row", "Probabilities", "Their worst"]
    headings += ["Cortex-M4F", "Flash", "PIC flash"]
    ratios: dict[str, list[float]] = {heading: [] for heading in headings}
    rows = [["Model", "Data", *headings], ["---", "---", *["--:"] * len(headings)]]
    for names, found in results.items():
        rows.append(list(names))
        for heading in headings:
            ours, theirs = found.get(heading, (0, None))
            rows[-1].append(f"{ours:,.0f}" if ours else "")
            if theirs:
                ratios[heading].append(theirs / ours)
                rows[-1][-1] += f" ({theirs / ours:.2f})"
    for title, summary in (("Geometric mean", statistics.geometric_mean), ("Lowest", min)):
        cells = (f"**{summary(each):.2f}**" if each else "" for each in ratios.values())
        rows.append([f"**{title}**", "", *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=CLASSIFIERS | REGRESSORS)
    chosen = parser.parse_args().model
    results = {}
    for name, models in DATA_SETS.items():
        for model, estimator in models.items():
            if chosen is None or model in chosen:
                results[model, name] = figures(fit_case(model, name, estimator, *data_set(name)))
                print(
                    report({(model, name): results[model, name]}).splitlines()[2], file=sys.stderr
                )
    print(table := report(results))
    if chosen is None:
        page = PAGE.read_text()
        PAGE.write_text(f"{page.split(START)[0]}{START}\n{table}\n{END}{page.split(END)[1]}")


if __name__ == "__main__":
    main()
