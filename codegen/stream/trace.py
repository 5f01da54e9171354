"""The C that writes frames: `NAME_trace.h` for anyone's firmware, and `frames.c` for ours."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from octavo.codegen.c.templates import render
from octavo.codegen.stream.source import counter_type
from octavo.common.errors import OctavoError
from octavo.pipeline.capture import frames
from octavo.pipeline.capture.encoder import HELLO_S, hello_slices, rows_per_frame
from octavo.pipeline.capture.frames import FRAMING_BYTES, Layout
from octavo.pipeline.capture.recurrent_state import state_bytes
from octavo.pipeline.description import Description, Lane
from octavo.pipeline.triggers.window import Windowed

# With the trace's other fields, this stays within 200 bytes on an AVR.
RING_BYTES = 166
# A samples frame takes enough rows to keep its framing under this.
MAX_FRAMING_BYTES_PER_S = 4000
MAX_COBS_BLOCK = 254
STATE_FRAMING_BYTES = FRAMING_BYTES + frames.STATE.size
# The firmware's ring may be as small as 128 bytes.
FIRMWARE_STATE_BYTES = 96
MIN_STATE_BYTES = 48


class StatePart(NamedTuple):
    lane: int
    offset: int
    size: int


@dataclass(frozen=True)
class FrameWriter:
    """What frame_writer.c.j2 is to send, and the C names through which it works."""

    library: str
    layout: Layout
    frame_rows: int
    state_parts: list[StatePart]
    # Holds the length of any one write.
    count_type: str
    prefix: str
    fields: str
    ring_fields: str
    parameter: str
    argument: str
    storage: str
    inline: str
    sample_parameters: str
    ram: str
    flash: str
    read_layout: str
    reset_cause: str
    status: str
    status_channel: str

    version = frames.VERSION

    @property
    def compressed(self) -> bytes:
        return self.layout.to_bytes()

    @property
    def layout_text(self) -> str:
        return self.layout.to_json().decode().replace(",", ", ")

    @property
    def layout_id(self) -> int:
        return frames.layout_id(self.compressed)

    @property
    def hello_parts(self) -> int:
        return len(hello_slices(self.compressed))

    @property
    def hello_bytes(self) -> int:
        return len(hello_slices(self.compressed)[0])


def trace_header(description: Description, name: str) -> str:
    layout = Layout.of(description, frames.TRACE_BOARD)
    check_hello_fits(layout)
    rows, ring_bytes = _rows_and_ring(description, layout)
    # A part of a state that is still being sent leaves room for the next step's frames.
    phases = sum(decision_bytes(lane) for lane in description.lanes if state_bytes(lane))
    step = samples_bytes(layout, rows) + phases
    room = ring_bytes - step - sum(map(decision_bytes, description.lanes)) - STATE_FRAMING_BYTES
    state_parts = _state_parts(description, min(max(room, MIN_STATE_BYTES), FIRMWARE_STATE_BYTES))
    parameter = f"{name}_trace OCTAVO_RAM *trace"
    writer = FrameWriter(
        library=name,
        layout=layout,
        frame_rows=rows,
        state_parts=state_parts,
        count_type=_count_type(description),
        prefix=f"{name}_trace_",
        fields="trace->",
        ring_fields="trace->",
        parameter=parameter,
        argument="trace",
        storage="OCTAVO_OUTLINE ",
        inline="OCTAVO_INLINE ",
        sample_parameters=f"{parameter}, const int16_t *counts, uint16_t lines",
        ram="OCTAVO_RAM",
        flash="OCTAVO_FLASH",
        read_layout=f"octavo_read_u8(&{name}_trace_layout[at])",
        reset_cause=f"{frames.ResetCause.UNKNOWN}u",
        status="trace->status",
        status_channel=f"{frames.NO_CHANNEL}u",
    )
    samples_per_part = layout.rate_hz * HELLO_S / writer.hello_parts
    return render(
        "stream/trace.h.j2",
        name=name,
        writer=writer,
        ring_bytes=ring_bytes,
        long_frames=ring_bytes >= MAX_COBS_BLOCK,
        hello_samples=max(1, int(samples_per_part)),
        hellos_at_once=min(writer.hello_parts, math.ceil(1 / samples_per_part)),
        bytes_per_s=f"{trace_bytes_per_s(description):,}",
        bytes_to_resume=step + sum(STATE_FRAMING_BYTES + part.size for part in state_parts),
        counter_type=counter_type,
    )


def firmware_frames(
    description: Description, library: str, layout: Layout, rows: int, longest_frame: int
) -> str:
    writer = FrameWriter(
        library=library,
        layout=layout,
        frame_rows=rows,
        state_parts=_state_parts(description, FIRMWARE_STATE_BYTES),
        count_type=_count_type(description),
        prefix="frames_",
        fields="frames_",
        ring_fields="link_",
        parameter="",
        argument="",
        storage="",
        inline="",
        sample_parameters="void",
        ram="PORT_RAM",
        flash="PORT_FLASH",
        read_layout="PORT_FLASH_BYTE(frames_layout, at)",
        reset_cause="reset_cause",
        status="status_bits",
        status_channel="status_channel",
    )
    return render("stream/frames.c.j2", writer=writer, long_frames=longest_frame >= MAX_COBS_BLOCK)


def trace_bytes_per_s(description: Description) -> int:
    """A little over what the trace sends on average."""
    layout = Layout.of(description, frames.TRACE_BOARD)
    rows, _ = _rows_and_ring(description, layout)
    slices = hello_slices(layout.to_bytes())
    # Any other frame cuts a samples frame short, so it costs a second framing.
    repeated = len(slices) * (2 * FRAMING_BYTES + frames.HELLO.size + len(slices[0]))
    repeated += sum(state_bytes(lane) for lane in description.lanes) * 2
    total = layout.rate_hz / rows * samples_bytes(layout, rows) + repeated / HELLO_S
    return math.ceil(total + sum(map(decision_bytes_per_s, description.lanes)))


def check_hello_fits(layout: Layout, max_slice: float = math.inf) -> None:
    first_slice = hello_slices(layout.to_bytes())[0]
    if len(first_slice) > max_slice or len(layout.to_json()) >= frames.MAX_LAYOUT_BYTES:
        raise OctavoError("the names of the channels and labels are too long for the hello")


def decision_bytes(lane: Lane) -> int:
    return FRAMING_BYTES + frames.DECISION.size + 4 * len(lane.task.value_names)


def decision_bytes_per_s(lane: Lane) -> float:
    trigger, wiring = lane.task.trigger, lane.wiring
    # Cycles may come sooner than their longest, but each is long and its frame short.
    apart = trigger.hop(wiring) if isinstance(trigger, Windowed) else trigger.longest(wiring) / 4
    return wiring.rate_hz / max(apart, 1) * (decision_bytes(lane) + FRAMING_BYTES)


def _count_type(description: Description) -> str:
    row_bytes = 2 * len(description.channels) + 2
    return counter_type(max([row_bytes, *map(decision_bytes, description.lanes)]))


def samples_bytes(layout: Layout, rows: int) -> int:
    return FRAMING_BYTES + rows * layout.row_bytes + 1


def _rows_and_ring(description: Description, layout: Layout) -> tuple[int, int]:
    """The ring holds all that one step can write, so a trace that is emptied loses nothing."""
    recurrent = [lane for lane in description.lanes if state_bytes(lane)]
    fault = FRAMING_BYTES + frames.STATUS.size
    reports = sum(map(decision_bytes, [*description.lanes, *recurrent])) + fault
    hello = FRAMING_BYTES + frames.HELLO.size + len(hello_slices(layout.to_bytes())[0])
    # A ring keeps one place free. After a drop comes a frame of the size of a fault, and a hello.
    others = max(reports, fault + hello) + 1
    # A phase follows each sample of a recurrent net.
    most = 1 if recurrent else rows_per_frame(layout)
    needed = math.ceil(layout.rate_hz * (FRAMING_BYTES + 1) / MAX_FRAMING_BYTES_PER_S)
    fitting = (RING_BYTES - others - samples_bytes(layout, 0)) // layout.row_bytes
    rows = min(most, max(needed, fitting))
    written = others + samples_bytes(layout, rows)
    # A long frame needs more COBS codes.
    return rows, max(RING_BYTES, written + written // MAX_COBS_BLOCK)


def _state_parts(description: Description, most: int) -> list[StatePart]:
    """Each lane's state, in equal parts of up to `most` bytes."""
    parts = []
    for number, lane in enumerate(description.lanes):
        if whole := state_bytes(lane):
            size = math.ceil(whole / math.ceil(whole / most))
            parts += [StatePart(number, at, min(size, whole - at)) for at in range(0, whole, size)]
    return parts
