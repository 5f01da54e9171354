"""Divides a board's clock for the sample rate and the baud rate, and sizes its buffers."""

import math
from dataclasses import dataclass, replace

from octavo.codegen.board.settings import Settings
from octavo.codegen.stream.trace import (
    check_hello_fits,
    decision_bytes,
    decision_bytes_per_s,
    samples_bytes,
)
from octavo.common.errors import OctavoError
from octavo.models.forms import Form
from octavo.models.forms.dense import DenseNet
from octavo.models.forms.linear import Linear
from octavo.models.forms.network import Network
from octavo.models.forms.quadratic import Quadratic
from octavo.models.forms.recurrent_layer import has_recurrent_layer
from octavo.models.forms.trees import TreeEnsemble
from octavo.pipeline.capture import frames
from octavo.pipeline.capture.encoder import HELLO_S, hello_slices, rows_per_frame
from octavo.pipeline.capture.frames import FRAMING_BYTES, Layout
from octavo.pipeline.decisions.quick_class import QuickClassify
from octavo.pipeline.description import Description, Lane
from octavo.pipeline.triggers.window import Window

BEAT_HZ = 200
MAX_TICKS = 0xFFFF
# Above this, taking a sample and framing it leaves the chips no time for anything else.
MAX_RATE_HZ = 10_000
MAX_RATE_ERROR = 0.001
MAX_BAUD_ERROR = 0.025
MAX_LINE_USE = 0.85
QUIET_LINE_USE = 0.1
MIN_BEAT_BYTES = 16
MAX_HELLO_SLICE = 200
SMALL_RAM = 2048
# A small model's time is estimated from its size. Others may take most of a second.
QUICK_RATE_HZ = 500
QUICK_QUEUE_MS = 15
FEATURE_MS = 1
# The soft-float fallback on the PIC, the slower chip, measures 0.3 to 0.65.
PARAMETER_MS = 0.7
# A network's 16-bit pass on the PIC, where storing a value costs as much as several products.
PRODUCT_MS, OUTPUT_PRODUCTS = 0.008, 14
SLOW_QUEUE_MS = 1000
MIN_QUEUE = 4


@dataclass(frozen=True)
class Schedule:
    layout: Layout
    baud_divisor: int
    tick_prescale: int
    tick_counts: int
    ticks_per_sample: int
    ticks_per_s: int
    beat_ticks: int
    hello_beats: int
    hello_slack: int  # further beats that a hello may wait for a samples frame to end
    frame_rows: int
    longest_frame: int  # on the wire
    ring_bytes: int
    beat_bytes: int
    sample_words: int
    queue_samples: int
    quiet: bool  # the line is mostly idle

    @property
    def sample_cycles(self) -> int:
        """Instruction cycles from one sample to the next."""
        return self.tick_prescale * self.tick_counts * self.ticks_per_sample


def firmware_layout(description: Description, settings: Settings) -> Layout:
    plain = Layout.of(description, settings.board)
    return replace(plain, **settings.source.layout_options(plain))


def plan_schedule(description: Description, settings: Settings) -> Schedule:
    """Raises OctavoError for a rate, a baud rate or a stream that the board cannot manage."""
    layout, clocked = firmware_layout(description, settings), settings.source.clocked
    baud_divisor = _baud_divisor(settings)
    rate_hz = description.rate_hz if clocked else BEAT_HZ
    prescale, counts, ticks = _ticks(settings, rate_hz)
    beat_ticks = max(1, int(rate_hz * ticks / BEAT_HZ))
    beat_hz = rate_hz * ticks / beat_ticks

    check_hello_fits(layout, MAX_HELLO_SLICE)
    slices = hello_slices(layout.to_bytes())
    rows = layout.feed[0] if layout.feed else rows_per_frame(layout)
    frame_bytes = samples_bytes(layout, rows)
    hello_bytes = FRAMING_BYTES + frames.HELLO.size + len(slices[0])
    hello_beats = min(200, max(2, int(HELLO_S * beat_hz / len(slices))))
    # Any other frame cuts a samples frame short, so it costs a second framing.
    bytes_per_s = (
        rate_hz / rows * frame_bytes * clocked
        + beat_hz / hello_beats * (hello_bytes + FRAMING_BYTES)
        + clocked * sum(decision_bytes_per_s(lane) for lane in description.lanes)
    )
    line_use = _line_use(settings, bytes_per_s)
    longest = max(frame_bytes, hello_bytes, *map(decision_bytes, description.lanes))
    beat_bytes = min(255, max(MIN_BEAT_BYTES, math.ceil(2 * bytes_per_s / beat_hz)))
    # Where RAM is plentiful, every lane can report at once without waiting for the line.
    burst = sum(map(decision_bytes, description.lanes)) * (settings.target.ram_bytes > SMALL_RAM)
    words = len(description.channels) + bool(description.lines)
    return Schedule(
        layout=layout,
        baud_divisor=baud_divisor,
        tick_prescale=prescale,
        tick_counts=counts,
        ticks_per_sample=ticks,
        ticks_per_s=round(rate_hz * ticks),
        beat_ticks=beat_ticks,
        hello_beats=hello_beats,
        hello_slack=hello_beats // 4,
        frame_rows=rows,
        longest_frame=longest,
        ring_bytes=128 if longest + max(burst, 2 * beat_bytes) < 128 else 256,
        beat_bytes=beat_bytes,
        sample_words=words,
        queue_samples=rows if layout.feed else _queue_samples(description, settings, 2 * words),
        quiet=clocked and line_use <= QUIET_LINE_USE,
    )


def _baud_divisor(settings: Settings) -> int:
    fastest, largest = settings.target.family.baud_step(settings.clock_hz)
    divisor = min(largest, max(1, round(fastest / settings.baud)))
    if abs(fastest / divisor / settings.baud - 1) > MAX_BAUD_ERROR:
        raise OctavoError(
            f"the {settings.board} cannot make {settings.baud} baud from its clock: "
            f"the nearest is {fastest / divisor:.0f}"
        )
    return divisor - 1


def _ticks(settings: Settings, rate_hz: float) -> tuple[int, int, int]:
    """The timer's prescaler, its counts in a tick, and the ticks in a sample."""
    ticks = math.ceil(BEAT_HZ / rate_hz)
    if ticks > MAX_TICKS or rate_hz > MAX_RATE_HZ:
        raise OctavoError(
            f"the firmware samples at {BEAT_HZ / MAX_TICKS:.4f} to {MAX_RATE_HZ} Hz, "
            f"not {rate_hz:g} Hz"
        )
    counts_per_s, prescale = settings.target.family.timer(settings.clock_hz, rate_hz * ticks)
    counts = round(counts_per_s / (rate_hz * ticks))
    if abs((reached := counts_per_s / counts / ticks) / rate_hz - 1) > MAX_RATE_ERROR:
        raise OctavoError(
            f"the {settings.board} cannot make {rate_hz:g} Hz from its clock: "
            f"the nearest is {reached:.6g} Hz"
        )
    return prescale, counts, ticks


def _line_use(settings: Settings, bytes_per_s: float) -> float:
    byte_s = settings.target.family.byte_s(settings.clock_hz, settings.baud)
    if bytes_per_s * byte_s > MAX_LINE_USE:
        raise OctavoError(
            f"the stream needs {bytes_per_s:,.0f} bytes a second, but {settings.baud} baud "
            f"safely carries {MAX_LINE_USE / byte_s:,.0f}; raise baud"
        )
    return bytes_per_s * byte_s


def _decision_ms(lane: Lane) -> float:
    """A generous estimate of the longest that a lane takes to decide."""
    model, features_ms = lane.task.trained_model, FEATURE_MS * len(lane.task.features)
    if lane.task.raw_window and isinstance(trigger := lane.task.trigger, Window):
        # The build refuses a network that takes longer than a hop.
        hop_ms = 1000 * (trigger.hop(lane.wiring) + 1) / lane.wiring.rate_hz
        is_quick = isinstance(lane.task.decision, QuickClassify)
        return min(hop_ms, _one_pass_ms(model.form) if is_quick else SLOW_QUEUE_MS, SLOW_QUEUE_MS)
    if any(leaf.kind == "period" for leaf in lane.task.leaves):
        return SLOW_QUEUE_MS
    match model.form:
        case Linear() | TreeEnsemble(trees=[_]):
            return features_ms
        case Quadratic() as form:
            parameters = form.n_scores * (form.n_inputs**2 + form.n_inputs + 1)
        case DenseNet() as form:
            parameters = sum(layer.weights.size + layer.bias.size for layer in form.layers)
        case _:
            return SLOW_QUEUE_MS
    if model.inputs is not None and model.inputs.projection is not None:
        parameters += model.inputs.projection.size
    return features_ms + PARAMETER_MS * parameters


def _one_pass_ms(form: Form) -> float:
    """The time of a network's 16-bit pass."""
    if not isinstance(form, Network) or has_recurrent_layer(form):
        return SLOW_QUEUE_MS
    stored = form.n_inputs + sum(shape.size for _, shape in form.convolutions())
    return PRODUCT_MS * (form.n_products + OUTPUT_PRODUCTS * stored)


def _queue_samples(description: Description, settings: Settings, sample_bytes: int) -> int:
    def lasting(milliseconds: float) -> int:
        return math.ceil(milliseconds / 1000 * description.rate_hz) + 1

    board = settings.target
    if settings.queue_ms is not None:
        samples = lasting(settings.queue_ms)
        if samples * sample_bytes >= board.ram_bytes:
            raise OctavoError(
                f"a queue of {settings.queue_ms:g} ms needs {samples * sample_bytes:,} bytes; "
                f"the {settings.board} has {board.ram_bytes:,}"
            )
        return samples
    estimate_ms = QUICK_QUEUE_MS + sum(map(_decision_ms, description.lanes))
    is_quick = description.rate_hz <= QUICK_RATE_HZ and estimate_ms < SLOW_QUEUE_MS
    wanted = max(MIN_QUEUE, lasting(estimate_ms if is_quick else SLOW_QUEUE_MS))
    return min(wanted, max(2, board.max_queue_bytes // sample_bytes))
