"""`NAME_self_test`: a few rows, stored with Python's answers, and a checksum of the tables."""

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.checksums import MULTIPLIER, table_checksums
from octavo.codegen.c.templates import render
from octavo.codegen.model.emitter import Job
from octavo.models.c_types import nearest_int16
from octavo.models.categories import on_categories
from octavo.models.importers.made_up import made_up_rows

SWITCH = "OCTAVO_SELF_TEST"
MAX_ROWS = 12
MAX_BYTES = 1024
CANDIDATES = 24
BLENDED = 4
# An answer is stored only if it survives a relative change of this size, in the row or the scores.
EXACT_CLEARANCE, INEXACT_CLEARANCE = 2e-5, 0.03
LINE_STEPS = 16
# Times its distance from the middle, by which a row is moved out of the calibration range.
FAR = 40
# Reading their tables would keep those in every program that calls the self-test.
OPTIONAL_FUNCTIONS = ("label", "probabilities", "decision_function")
WRONG_TABLE = 100
# The same for a row that the 24-bit or 32-bit pass leaves to soft-float.
FARTHER = 10_000


def define_self_test(c: CFile, job: Job) -> None:
    with np.errstate(all="ignore"):
        rows = _rows(job)
    answers = job.model.predict(rows) if len(rows) else np.zeros(0)
    # Twice what the header promises, which is in proportion to a value or to their spread.
    tolerance = 2 * (job.tolerance if job.exact else INEXACT_CLEARANCE)
    with c.only_if(SWITCH):
        if len(rows):
            stored = rows.astype(job.inputs)
            c.rows(f"{job.name}_test", job.input_type, stored, "Made-up rows for the self-test.")
            answer_type = "int16_t" if job.model.classes else "float"
            c.table(f"{job.name}_test_answers", answer_type, answers)
            if job.model.n_values:
                errors = tolerance * (np.abs(answers).max(axis=0) + _spreads(job))
                c.table(f"{job.name}_test_errors", "float", errors)
        optional = [SWITCH, *map(job.switch, OPTIONAL_FUNCTIONS)]
        conditions = {condition for condition, _ in c.definitions.values()}
        skipped = {each for each in conditions if any(macro in each for macro in optional)}
        checksums = table_checksums(c, skipped)
        tables = {"checksums": checksums, "multiplier": MULTIPLIER, "wrong_table": WRONG_TABLE}
        c.add(render("model/self_test.c.j2", job=job, rows=len(rows), **tables))


def _spreads(job: Job) -> np.ndarray:
    if job.examples is None:
        return np.zeros(job.model.n_values)
    values = job.model.predict(job.examples[:: 1 + len(job.examples) // 100])
    columns = values.reshape(len(values), -1).T
    return np.array([np.std(column[np.abs(column) < 1e30]) for column in columns])


def _rows(job: Job) -> np.ndarray:
    """Some of each answer, and some for the slower passes: near a class boundary, or far out."""
    candidates = _as_taken(job, _candidates(job))
    spread = np.median(np.abs(candidates - np.median(candidates, axis=0)), axis=0) * 1.5
    rows = candidates[_is_clear(job, candidates, spread)]
    most = min(
        MAX_ROWS, max(2, MAX_BYTES // (job.model.n_features * np.dtype(job.inputs).itemsize))
    )
    if not (job.model.classes and len(rows)):
        return rows[:most]
    _, firsts = np.unique(job.model.predict(rows), return_index=True)
    rows = np.vstack([rows[firsts], np.delete(rows, firsts, axis=0)])
    if job.exact and job.soft_float and len(firsts) > 1:
        middle = candidates.mean(axis=0)
        far = _as_taken(
            job, middle + np.vstack([times * (rows[:2] - middle) for times in (FAR, FARTHER)])
        )
        hard = np.vstack([_towards_boundary(job, rows[0], rows[1]), far])
        rows = np.vstack([rows[:3], hard[_is_clear(job, hard, spread)], rows[3:]])
    return rows[:most]


def _candidates(job: Job) -> np.ndarray:
    """Each blends several example rows, so that the C holds none of the user's own."""
    if job.examples is None or len(job.examples) < BLENDED:
        rows = made_up_rows(job.model, job.inputs == "int16")[:CANDIDATES]
        # The inputs' scale may be unknown, so some rows go further, to meet the other classes.
        if job.exact and job.model.classes:
            rows = rows * np.resize([1, 1, FAR, FAR**2], (len(rows), 1))
        return rows
    random = np.random.default_rng(0)
    drawn = job.examples[random.integers(len(job.examples), size=CANDIDATES * BLENDED)]
    # Rows with like answers go together, or every blend would lie in the middle.
    drawn = drawn[np.lexsort(job.model.predict(drawn).reshape(len(drawn), -1).T)]
    return random.permutation(drawn.reshape(CANDIDATES, BLENDED, -1).mean(axis=1))


def _towards_boundary(job: Job, near: np.ndarray, far: np.ndarray) -> np.ndarray:
    """Rows between two of different classes, ever closer to where the class changes."""
    rows = []
    for _ in range(3):
        line = _as_taken(job, np.linspace(near, far, LINE_STEPS + 1))
        answers = job.model.predict(line)
        change = int(np.argmax(answers != answers[0]))
        near, far = line[change], line[change - 1]
        rows.append(near)
    return np.array(rows)


def _as_taken(job: Job, rows: np.ndarray) -> np.ndarray:
    rows = on_categories(job.model.categories, rows)
    if job.inputs == "int16":
        return nearest_int16(rows)
    return rows.astype(np.float32).astype(float)


def _is_clear(job: Job, rows: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Whether a row's answer is beyond any rounding that the header allows."""
    model, clearance = job.model, EXACT_CLEARANCE if job.exact else INEXACT_CLEARANCE
    scores = model.scores(rows)
    answers = model.decide(scores)
    random = np.random.default_rng(0)
    step = clearance * spread + EXACT_CLEARANCE / 20 * np.abs(rows)
    step[:, [own.column for own in model.categories]] = 0
    nudges = [step * random.choice([-1, 1], rows.shape) for _ in range(2)]
    others = [model.predict(rows + sign * nudge) for nudge in nudges for sign in (-1, 1)]
    if not model.classes:
        allowed = (job.tolerance if job.exact else clearance) * np.abs(answers)
        clear = (np.abs(answers) < 1e30) & (np.abs(others - answers) <= allowed).all(axis=0)
        return clear.reshape(len(rows), -1).all(axis=1)
    size = clearance * np.median(np.abs(scores).max(axis=1)) + 1e-6 * np.abs(scores)
    # With votes any score may tip the balance. Otherwise only the winner can lose.
    winning = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
    towards_tie = np.where(scores > 0, 1, -1) if model.pairwise else winning
    others += [model.decide(scores + sign * size * towards_tie) for sign in (-1, 1)]
    return (answers >= 0) & np.equal(others, answers).all(axis=0)
