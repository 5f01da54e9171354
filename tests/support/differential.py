"""Generated C against the Python estimator, on this computer or on a simulated chip."""

import copy
import warnings

import numpy as np
from sklearn.base import is_outlier_detector
from sklearn.pipeline import Pipeline

from octavo.codegen import compile_model
from octavo.models.forms.composite import Composite
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers import import_estimator
from octavo.models.model import Model
from support.estimators import class_indices

# A class may differ only where Python's own scores are this close, as a share of their size.
ROUNDING = 2.0**-20
BOARDS = ["mega2560", "pic18f4550"]


def threshold_rows(model, X, integers=False, most=400):
    """Rows that reach a split, with its feature at the threshold and one step either side."""
    if not isinstance(model.form, TreeEnsemble) or model.inputs is not None:
        return X[:0]
    rows = []
    for tree in model.form.trees:
        reaching = {0: X[0]}
        for split, (feature, threshold) in enumerate(
            zip(tree.feature, tree.threshold, strict=True)
        ):
            if integers:
                values = np.clip(np.floor(threshold) + np.array([0, 1, -1]), -32768, 32767)
            else:
                at = np.float32(np.clip(threshold, -1e30, 1e30))
                values = [at, *np.nextafter(at, np.float32([np.inf, -np.inf]))]
            row = reaching[split]
            variants = [np.where(np.arange(len(row)) == feature, value, row) for value in values]
            rows += variants
            goes_left = row[feature] <= threshold
            reaching[tree.left[split]] = row if goes_left else variants[0]
            reaching[tree.right[split]] = variants[1] if goes_left else row
    return spread(np.array(rows).reshape(-1, X.shape[1]), most)


def boundary_rows(model, X, pairs=12):
    """Rows closing in, from both sides, on the boundary between two classes."""
    if model.classes is None:
        return X[:0]
    classes = model.predict(X)
    differing = np.flatnonzero(classes[1:] != classes[:-1])[:pairs]
    inside, outside, rows = X[differing], X[differing + 1], []
    for step in range(24):
        middle = (inside + outside) / 2
        same = (model.predict(middle) == classes[differing])[:, None]
        inside, outside = np.where(same, middle, inside), np.where(same, outside, middle)
        if step % 5 == 3:
            rows += [inside, outside]
    return np.vstack(rows)


def hard_rows(estimator, X, integers=False):
    """The examples, with rows at thresholds and boundaries, signed zeros, and rows far outside."""
    model = estimator if isinstance(estimator, Model) else import_estimator(estimator, X)
    X = X[np.isfinite(X).all(axis=1)]
    some, lone = spread(X, 10), np.eye(X.shape[1])[np.arange(10) % X.shape[1]][: len(X)]
    rows = np.vstack(
        [
            spread(X, 100),
            threshold_rows(model, X, integers),
            boundary_rows(model, X),
            *(some * factor for factor in (0.0, -0.0, -1, 1e-6, 7, -300, 1e5)),
            *(np.where(lone, value, some) for value in (-0.0, 1e-42, 32767, -32768)),
        ]
    )
    return (
        np.clip(rows.round(), -32768, 32767) if integers else rows.astype(np.float32).astype(float)
    )


def as_read(rows, X):
    """The float64 rows that these float32 values stand for: examples, or else short decimals."""
    read = np.array([[float(str(value)) for value in row] for row in np.float32(rows)])
    for column, values in enumerate(X.T):
        known = dict(zip(np.float32(values).tolist(), values, strict=True))
        read[:, column] = list(map(known.get, rows[:, column], read[:, column]))
        if np.array_equal(np.float32(values), values, equal_nan=True) and (values % 1).any():
            read[:, column] = rows[:, column]  # it was float32 all along
    return read.reshape(rows.shape)


def spread(rows, most):
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]


def with_optional(compiled, function):
    """Its files, as if compiled with the -D that SDCC needs for "probabilities" or "label"."""
    header, macro = f"{compiled.name}.h", f"{compiled.name}_use_{function}".upper()
    return compiled.files | {header: f"#define {macro} 1\n{compiled.files[header]}"}


def run(compiled, rows, board=None, probabilities=False):
    """What `CompiledModel.run` or `predict_proba` gives, optionally from a simulated chip."""
    if board is None:
        return compiled.predict_proba(rows) if probabilities else compiled.run(rows)
    from octavo.host.measure import measure

    model, name, rows = compiled.model, compiled.name, compiled.as_inputs(rows)
    if probabilities:
        files = with_optional(compiled, "probabilities")
        return measure(files, f"{name}_probabilities", rows, board, outputs=model.n_classes).values
    measured = measure(compiled.files, f"{name}_predict", rows, board, outputs=model.n_values)
    return model.from_c(measured.returned, measured.values)


def assert_agrees(
    estimator, X, rows=None, board=None, examples=True, probabilities=None, **options
):
    """Compiles an estimator or a Model, and holds its C to the promise. Returns the compiled model.

    `rows` default to `hard_rows`, fewer on a chip. Probabilities are checked by default only here.
    """
    compiled = compile_model(estimator, X if examples else None, **options)
    model = compiled.model
    if rows is None:
        rows = hard_rows(model, X, compiled.inputs == "int16")
        rows = spread(rows, {"mega2560": 120, "pic18f4550": 40}.get(board, len(rows)))
    rows = compiled.as_inputs(rows).astype(float)
    own = estimator is model
    if not own and isinstance(model.form, TreeEnsemble) and model.inputs is None:
        rows = as_read(rows, X)
    expected = model.predict(rows) if own else class_indices(estimator, rows)
    got = run(compiled, rows, board)

    if isinstance(model.form, Composite) and not own and (model.classes or model.output_classes):
        _assert_composite(estimator, compiled, rows, got, board, probabilities)
        return compiled
    if model.classes is None:
        tolerance = options.get("tolerance", 1e-3)
        overflows = np.abs(expected) > 1e37
        typical = np.std(model.predict(X[np.isfinite(X).all(axis=1)]), axis=0)
        close = np.abs(got - expected) <= tolerance * (np.abs(expected) + typical)
        right = (close | (overflows & np.isnan(got))).reshape(len(rows), -1).all(axis=1)
        _assert_rows(right, rows, got, expected)
        return compiled

    right = got == expected
    right[~right] = is_near_tie(estimator, X, rows[~right], got[~right])
    _assert_rows(right, rows, got, expected)
    if model.has_probabilities and (board is None if probabilities is None else probabilities):
        with warnings.catch_warnings(action="ignore"):
            expected = model.probabilities(rows) if own else estimator.predict_proba(rows)
        got = run(compiled, rows, board, probabilities=True)
        _assert_rows(np.abs(got - expected).max(axis=1) <= 1e-3, rows, got, expected)
    return compiled


def _assert_composite(estimator, compiled, rows, got, board, probabilities):
    """Votes and isotonic curves jump, so an answer may be the estimator's for a row beside it."""
    signs = np.random.default_rng(0).choice([-1, 1], (16, *rows.shape))
    beside = np.vstack([rows, *(rows + ROUNDING * sign * (np.abs(rows) + 1) for sign in signs)])
    answers = class_indices(estimator, beside).reshape(-1, *got.shape)
    right = (answers == got).any(axis=0).reshape(len(rows), -1).all(axis=1)
    if compiled.model.has_probabilities:
        with warnings.catch_warnings(action="ignore"):
            shares = estimator.predict_proba(beside).reshape(len(answers), len(rows), -1)
        right |= shares[0].max(axis=1) - shares[0][np.arange(len(rows)), got] <= ROUNDING
    _assert_rows(right & (got >= 0).reshape(len(rows), -1).all(axis=1), rows, got, answers[0])
    if compiled.model.has_probabilities and (board is None or probabilities):
        got = run(compiled, rows, board, probabilities=True)
        within = (got >= shares.min(axis=0) - 1e-3) & (got <= shares.max(axis=0) + 1e-3)
        underflows = ~shares[0].any(axis=1)  # as one against the rest does, far from every class
        _assert_rows(within.all(axis=1) | underflows, rows, got, shares[0])


def is_near_tie(estimator, X, rows, answers):
    """Whether each answer loses only by rounding, going by the estimator's own scores.

    The rows in `X` show how large those scores usually are.
    """
    final = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    form = getattr(final, "form", None)
    is_one_tree = hasattr(final, "tree_") or len(getattr(form, "trees", ())) == 1
    if is_one_tree or not len(rows):
        return np.zeros(len(rows), bool)
    usual = spread(X[np.isfinite(X).all(axis=1)], 100)
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        if final is not estimator:
            rows, usual = estimator[:-1].transform(rows), estimator[:-1].transform(usual)
        scores, pairwise = _own_scores(final, rows)
        size = np.abs(scores).max(axis=1) + np.median(np.abs(_own_scores(final, usual)[0]).max(1))
        allowed = ROUNDING * size
        if getattr(final, "kernel", None) == "poly":
            # On raw readings its terms can cancel down to the last digits of even a float64.
            kernels = (final._gamma * rows @ final.support_vectors_.T + final.coef0) ** final.degree
            allowed += 2.0**-44 * np.abs(kernels) @ np.abs(final.dual_coef_).sum(axis=0)
        if pairwise:
            near = list(map(_could_win_votes, scores, allowed, answers))
        else:
            near = scores.max(axis=1) - scores[np.arange(len(rows)), answers] <= allowed
        if hasattr(final, "kneighbors"):
            # Equal votes are no matter of rounding: they go to the first class.
            near = (near & (final.weights == "distance")) | _could_be_voted(final, rows, answers)
    return near & (answers >= 0)


def _own_scores(estimator, rows):
    """A score for each class, or else for each pair of classes; and whether it is the latter."""
    pairwise, threshold = False, 0
    if isinstance(estimator, Model):
        scores, pairwise = estimator.scores(rows), estimator.pairwise
        if estimator.is_binary:
            scores, threshold = estimator.margin(rows), estimator.threshold
    elif is_outlier_detector(estimator):
        scores = estimator.decision_function(rows)
    elif hasattr(estimator, "decision_function_shape"):
        estimator = copy.copy(estimator)
        estimator.decision_function_shape = "ovo"
        scores, pairwise = estimator.decision_function(rows), len(estimator.classes_) > 2
    elif hasattr(estimator, "get_booster"):
        scores = estimator.predict(rows, output_margin=True)
    elif hasattr(estimator, "decision_function") and not hasattr(estimator, "estimators_features_"):
        scores = estimator.decision_function(rows)
    elif hasattr(estimator, "predict_joint_log_proba"):
        scores = estimator.predict_joint_log_proba(rows)
    else:
        scores = estimator.predict_proba(rows)
    if scores.ndim == 1:
        scores = np.column_stack([np.full(len(rows), threshold), scores])
    return scores.astype(float), pairwise


def _could_win_votes(duels, allowed, answer):
    """With each duel that is too close to call going the answer's way."""
    classes = int(np.sqrt(2 * len(duels))) + 1
    first, second = np.triu_indices(classes, 1)
    close = np.abs(duels) <= allowed
    winners = np.where(duels > 0, first, second)[~close]
    votes = np.bincount(winners, minlength=classes)
    votes[answer] += np.sum(close & ((first == answer) | (second == answer)))
    return votes.argmax() == answer


def _could_be_voted(estimator, rows, answers):
    """Whether the last neighbour ties with one left out, and one of those decides the vote."""
    k, possible = estimator.n_neighbors, []
    everyone = estimator.kneighbors(rows, estimator.n_samples_fit_)
    for distances, points, answer in zip(*everyone, answers, strict=True):
        tied = np.abs(distances - distances[k - 1]) <= ROUNDING * distances[k - 1]
        labels = estimator._y[points]
        weights = 1 / distances if estimator.weights == "distance" else np.ones(len(points))
        sure = np.flatnonzero(~tied[:k])
        votes = np.bincount(labels[sure], weights[sure], len(estimator.classes_)).astype(float)
        seats = min(k - len(sure), np.sum(tied & (labels == answer)))
        votes[answer] += seats * weights[k - 1]
        possible.append(tied[k:].any() and votes[answer] >= votes.max())
    return np.array(possible)


def _assert_rows(right, rows, got, expected):
    wrong = np.flatnonzero(~right)
    assert not len(wrong), f"{len(wrong)} of {len(rows)} rows differ:\n" + "\n".join(
        f"{rows[i].tolist()}: C {got[i]}, Python {expected[i]}" for i in wrong[:5]
    )
