"""Refuses an image that would lose samples, by running it before anyone else does."""

import math
import warnings

import numpy as np

from octavo.codegen.board.schedule import QUICK_RATE_HZ, plan_schedule
from octavo.codegen.stream import generate_library
from octavo.codegen.stream.task_model import compile_task, model_and_rows
from octavo.host.built import Built
from octavo.host.measure import measure
from octavo.host.measure.library_costs import pipeline_costs
from octavo.host.measure.slow_rows import near_ties
from octavo.host.simulate.run import Stall, simulate
from octavo.host.toolchains import missing_for
from octavo.pipeline.decisions.classify import Classify
from octavo.pipeline.description import Description, Lane
from octavo.pipeline.primitives.raw_window import RawWindow
from octavo.pipeline.recording import Recording
from octavo.pipeline.triggers.window import Window
from octavo.targets.program import DoesNotFit

MAX_LOAD = 0.95
# Enough for the longest frame, several times over.
STEADY_SAMPLES = 2048
# The firmware counts itself as hung after this long without a beat.
WATCHDOG_S = 1.5
# For windows that are a little slower than any that were tried.
SAFETY_FACTOR = 1.15


def check_real_time(built: Built) -> None:
    """Runs an image that samples fast, or that has a network over a raw window."""
    description, board = built.description, built.board
    rate_hz = description.rate_hz
    is_fast = rate_hz > QUICK_RATE_HZ and description.tasks and built.settings.source.clocked
    has_network = any(task.raw_window for task in description.tasks)
    if not (is_fast or has_network):
        return
    if missing := missing_for(board.name):
        warnings.warn(
            f"without {missing[0].name}, nothing has checked that the image keeps up with "
            f"{rate_hz:g} Hz: {missing[0].remedy}",
            stacklevel=2,
        )
        return
    cycles = [_verdict_cycles(lane, board.name) for lane in description.lanes]
    if has_network:
        _check_networks(built, [each.max() / board.cycles_per_second for each in cycles])
    if is_fast:
        _check_fast_rate(built, sum(map(np.ptp, cycles)))


def _check_networks(built: Built, slowest_s: list[float]) -> None:
    """Samples queue up while the models run, and must be worked off before the next window."""
    description, rate_hz = built.description, built.description.rate_hz
    hops_s = [
        lane.task.trigger.hop(lane.wiring) / rate_hz
        for lane in description.lanes
        if isinstance(lane.task.trigger, Window)
    ]
    busy_s, is_clocked = SAFETY_FACTOR * sum(slowest_s), built.settings.source.clocked
    if is_clocked:
        undecided = min(lane.task.trigger.longest(lane.wiring) for lane in description.lanes)
        samples = max(1, min(undecided, int(rate_hz)))
        busy_s /= max(1 - simulate(built, _noise(description, samples)).mean_load, 1 - MAX_LOAD)
    queue_s = (plan_schedule(description, built.settings).queue_samples - 2) / rate_hz
    if busy_s > WATCHDOG_S:
        cause = f"the watchdog allows {WATCHDOG_S:g} s. Use"
    elif is_clocked and busy_s > min(hops_s):
        cause = f"a window ends every {min(hops_s):g} s. Lengthen hop_s, or use"
    elif is_clocked and busy_s > queue_s:
        enough = math.ceil(1000 * (busy_s + 1 / rate_hz))
        cause = f"the queue holds {queue_s:.2f} s of samples. Set queue_ms = {enough}, or use"
    else:
        return
    can_be_quicker = any(t.raw_window and t.decision.kind == "class" for t in description.tasks)
    raise DoesNotFit(
        f"the {built.board.chip} would lose samples: a window can take {busy_s:.2f} s to judge, "
        f"and {cause} a smaller network" + ' or a decision of kind "quick_class"' * can_be_quicker
    )


def _check_fast_rate(built: Built, extra_cycles: int) -> None:
    """Feeds the image loud noise until every lane has decided."""
    description, board, rate_hz = built.description, built.board, built.description.rate_hz
    refusal = f"the {board.chip} cannot keep up with {rate_hz:g} Hz"
    steady = _noise(description, STEADY_SAMPLES)
    run = simulate(built, steady)
    if run.samples_lost or run.mean_load > MAX_LOAD:
        step = pipeline_costs(generate_library(description, "model"), "model", steady, board.name)
        raise DoesNotFit(
            f"{refusal}: a sample lasts {board.cycles_per_second / rate_hz:,.0f} cycles, and the "
            f"model alone takes {step.mean:,.0f} on average and up to "
            f"{step.worst:,}; in simulation the load was {run.mean_load:.0%}, and "
            f"{run.samples_lost:,} of {run.samples:,} samples were lost"
        )

    decided = max(lane.task.trigger.longest(lane.wiring) for lane in description.lanes)
    queue = plan_schedule(description, built.settings).queue_samples
    extra_s = extra_cycles / board.cycles_per_second
    # Noise is unlikely to be the model's slowest input, so the loop is held for the difference.
    stalls = [Stall(decided / rate_hz, extra_s)] if extra_cycles else []
    if extra_s * rate_hz >= queue or (
        simulate(built, _noise(description, decided + 2 * queue), stalls).samples_lost
    ):
        near_ties = f", of which a near tie adds {1000 * extra_s:,.0f} ms" if extra_s > 0.01 else ""
        raise DoesNotFit(
            f"{refusal}: samples are lost during a decision{near_ties}; its queue holds "
            f"{1000 * queue / rate_hz:,.0f} ms. Raise queue_ms, use a smaller model, or make "
            'the task\'s decision of kind "quick_class"'
        )


def _noise(description: Description, samples: int) -> Recording:
    low, high = np.transpose([channel.valid_counts for channel in description.channels])
    counts = np.random.default_rng(0).integers(low, high, (samples, len(low)), dtype=np.int16)
    return Recording("noise", counts, np.zeros(samples, np.uint16) if description.lines else None)


def _verdict_cycles(lane: Lane, board: str) -> np.ndarray:
    """A model's times on a usual row, and on those that need its slower passes."""
    task = lane.task
    if not task.typical or not (task.raw_window or isinstance(task.decision, Classify)):
        return np.zeros(1, int)
    model, rows = model_and_rows(lane)
    if task.raw_window:
        far = _railed(lane, task.raw_window, rows[0])
    else:
        far = rows.max(axis=0) + 10 * np.ptp(rows, axis=0)
    forced = np.vstack([near_ties(model, rows, 1), rows[0], far])
    compiled = compile_task(lane)
    inputs = compiled.as_inputs(forced.round() if task.raw_window else forced)
    return measure(compiled.files, "model_predict", inputs, board, outputs=model.n_values).cycles


def _railed(lane: Lane, window: RawWindow, usual: np.ndarray) -> np.ndarray:
    """Windows that end at the signals' limits. A pass that overflows late wastes the most time."""
    signals, size = [lane.wiring.signals[name] for name in window.channels], len(usual)
    low, high = (
        window.per_value(ends, size) for ends in np.transpose([(s.low, s.high) for s in signals])
    )
    steps = window.steps(lane.wiring)
    step = np.arange(size) % steps if window.channels_first else np.arange(size) // len(signals)
    swinging = np.where(np.random.default_rng(0).random(size) < 0.5, low, high)
    return np.where(step >= steps - max(1, steps // 8), [low, high, swinging], usual)
