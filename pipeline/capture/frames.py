"""The serial protocol's vocabulary: frame formats, and the events that frames carry.

docs/protocol.md gives the bytes; codegen/stream/frame_writer.c.j2 writes them.
"""

import enum
import functools
import math
import struct
import zlib
from binascii import crc_hqx
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from cobs import cobs
from numpy.typing import NDArray

if TYPE_CHECKING:
    from octavo.pipeline.description import Description

VERSION = 1
DEFAULT_BAUD = 250_000
# The board that NAME_trace.h names in its hello.
TRACE_BOARD = "own firmware"

HEADER = struct.Struct("<BHI")  # kind, sequence, index
HELLO = struct.Struct("<BBBBIHBB")  # version, cause, status, channel, origin, layout, part, parts
DECISION = struct.Struct("<BbI")  # lane, label, age
STATUS = struct.Struct("<BB")  # status, channel
STATE = struct.Struct("<BH")  # lane, offset
DROPPED = struct.Struct("<H")  # frames
CRC_BYTES = 2
CRC_START = 0xFFFF
CRC_RESIDUE = 0x1D0F
# What a frame adds to its payload on the wire: header, CRC, a COBS code and two delimiters.
FRAMING_BYTES = HEADER.size + CRC_BYTES + 3
MAX_WIRE_BYTES = 2048
MAX_LAYOUT_BYTES = 1 << 16
HELLO_SLICE = 24  # a longer one would make its sample period the Mega's busiest by far
MAX_PARTS = 255
SEQUENCES = 1 << 16
INDEXES = 1 << 32
ALARM = 0x80
NO_CHANNEL = 0xFF
# What a firmware may print between its frames, in ASCII or UTF-8, with a terminal's colours.
TEXT = b"\t\n\r\x1b" + bytes(range(0x20, 0x100))


class FrameKind(enum.IntEnum):
    HELLO = 1
    SAMPLES = 2
    DECISION = 3
    FAULT = 4
    RESTART = 5
    PHASE = 6
    STATE = 7
    DROPPED = 8


class ResetCause(enum.IntEnum):
    UNKNOWN = 0
    POWER = 1
    EXTERNAL = 2
    BROWNOUT = 3
    WATCHDOG = 4
    HOST = 5

    @classmethod
    def _missing_(cls, value: object) -> "ResetCause":
        return cls.UNKNOWN


class Trouble(enum.IntFlag):
    OVERRUN = 0x01
    WATCHDOG_RESET = 0x02
    SENSOR_STUCK = 0x04
    SENSOR_DISCONNECTED = 0x08
    SENSOR_MISSING = 0x10
    BUS_HUNG = 0x20
    NOT_JUDGED = 0x40

    @property
    def words(self) -> list[str]:
        return [str(flag.name).lower().replace("_", " ") for flag in self]


def trouble_notes(reported: Iterable[str]) -> list[str]:
    """A sound board reports one trouble too, as it starts."""
    [words] = Trouble.NOT_JUDGED.words
    note = f"A channel is '{words}' from a reset, a loss or a fault until its next label."
    return [note] * (words in reported)


class ChannelScale(NamedTuple):
    name: str
    unit: str
    gain: float
    zero: float

    def to_values(self, counts: NDArray[np.int16]) -> NDArray[np.float64]:
        from octavo.pipeline.channels import MISSING

        return np.where(counts == MISSING, np.nan, (counts - float(self.zero)) * self.gain)


class LineWidth(NamedTuple):
    name: str
    bits: int


class LaneLabels(NamedTuple):
    name: str
    labels: tuple[str, ...]


@dataclass(frozen=True)
class Layout:
    """What a board says about itself: enough to read its stream with no model."""

    board: str
    model_hash: int | None
    rate_hz: float
    channels: tuple[ChannelScale, ...]
    lines: tuple[LineWidth, ...] = ()
    lanes: tuple[LaneLabels, ...] = ()
    simulated: bool = False
    packed: bool = False  # ten bits a count, rather than sixteen
    feed: tuple[int, int] | None = None  # serial-fed: rows in a frame, and frames in flight

    def __post_init__(self) -> None:
        if not (self.channels and 1e-6 < self.rate_hz < 1e9 and 0 <= self.line_bits <= 16):
            raise ValueError("a layout needs a channel, a rate and at most 16 line bits")
        if self.feed and not (1 <= self.feed[0] <= 255 and self.feed[1] >= 1):
            raise ValueError("a serial-fed board must accept at least one row")

    @classmethod
    def of(cls, description: "Description", board: str = "native") -> "Layout":
        return cls(
            board=board,
            model_hash=description.model_hash if description.tasks else None,
            rate_hz=description.rate_hz,
            channels=tuple(
                ChannelScale(channel.name, channel.unit, channel.gain, channel.zero)
                for channel in description.channels
            ),
            lines=tuple(LineWidth(line.name, line.bits) for line in description.lines),
            lanes=tuple(LaneLabels(lane.channel, lane.task.labels) for lane in description.lanes),
            simulated=bool(description.provenance and description.provenance.simulated),
        )

    @classmethod
    def from_bytes(cls, compressed: bytes) -> "Layout":
        """Raises ValueError if the bytes are not a layout."""
        inflater = zlib.decompressobj()
        try:
            text = inflater.decompress(compressed, MAX_LAYOUT_BYTES)
        except zlib.error as error:
            raise ValueError(str(error)) from error
        if not inflater.eof:
            raise ValueError("the layout is cut short or too long")
        return _layout_adapter().validate_json(text)

    def to_json(self) -> bytes:
        return _layout_adapter().dump_json(self, exclude_defaults=True)

    def to_bytes(self) -> bytes:
        return zlib.compress(self.to_json(), 9)

    @property
    def serial_fed(self) -> bool:
        return self.feed is not None

    @property
    def line_bits(self) -> int:
        return sum(line.bits for line in self.lines)

    @property
    def line_bytes(self) -> int:
        return math.ceil(self.line_bits / 8)

    @property
    def row_bytes(self) -> int:
        channels = len(self.channels)
        return channels + (math.ceil(channels / 4) if self.packed else channels) + self.line_bytes

    def channel_name(self, column: int | None) -> str | None:
        return next((each.name for at, each in enumerate(self.channels) if at == column), None)

    def fault_text(self, status: "Status") -> str:
        channel = self.channel_name(status.channel)
        return ", ".join(status.faults.words) + (f" ({channel})" if channel else "")

    def line_levels(self, lines: NDArray[np.uint16] | None) -> dict[str, NDArray[np.uint16]]:
        """Each digital line's levels, from the words in which they are packed."""
        levels: dict[str, NDArray[Any]] = {}
        shift = 0
        if lines is not None:
            for line in self.lines:
                levels[line.name] = lines >> shift & (1 << line.bits) - 1
                shift += line.bits
        return levels

    def pack_rows(self, counts: NDArray[Any], lines: NDArray[Any] | None) -> NDArray[np.uint8]:
        words = np.ascontiguousarray(counts, "<i2").view(np.uint8)
        if self.packed:
            packed = np.zeros((len(words), self.row_bytes - self.line_bytes), np.uint8)
            for channel, (low, top, shift) in enumerate(self._packing()):
                packed[:, low] = words[:, 2 * channel]
                packed[:, top] |= (words[:, 2 * channel + 1] & 3) << shift
            words = packed
        levels = np.zeros(len(counts), "<u2") if lines is None else lines.astype("<u2")
        return np.hstack([words, levels.view(np.uint8).reshape(-1, 2)[:, : self.line_bytes]])

    def unpack_rows(self, data: bytes) -> tuple[NDArray[np.int16], NDArray[np.uint16] | None]:
        rows = np.frombuffer(data, np.uint8).reshape(-1, self.row_bytes)
        channels = len(self.channels)
        if self.packed:
            counts = np.empty((len(rows), channels), np.int16)
            for channel, (low, top, shift) in enumerate(self._packing()):
                tops = (rows[:, top] >> shift & 3).astype(np.int16)
                counts[:, channel] = tops << 8 | rows[:, low]
        else:
            counts = rows[:, : 2 * channels].copy().view("<i2")
        if not self.lines:
            return counts, None
        lines = rows[:, -self.line_bytes].astype(np.uint16)
        if self.line_bytes == 2:
            lines |= rows[:, -1].astype(np.uint16) << 8
        return counts, lines

    def _packing(self) -> Iterator[tuple[int, int, int]]:
        """Each channel's low byte in a packed row, and the byte and shift of its top bits."""
        for channel in range(len(self.channels)):
            group, member = divmod(channel, 4)
            members = min(4, len(self.channels) - 4 * group)
            yield 5 * group + member, 5 * group + members, 2 * (members - 1 - member)


@functools.cache
def _layout_adapter() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Layout)


def layout_id(compressed: bytes) -> int:
    return crc_hqx(compressed, CRC_START)


# In every event, `index` counts samples from the capture's first frame, through losses and resets.


@dataclass(frozen=True, slots=True)
class Hello:
    index: int
    layout: Layout
    reset_cause: ResetCause
    # As it was on the wire: the first frame that this layout explains.
    first_frame: bytes = field(default=b"", compare=False, repr=False)


@dataclass(frozen=True, slots=True, eq=False)
class Run:
    """Samples with none missing between them."""

    index: int
    counts: NDArray[np.int16]
    lines: NDArray[np.uint16] | None
    origin: int | None  # samples that the library was fed between its last reset and these
    continues: bool  # these directly follow the previous run's


@dataclass(frozen=True, slots=True)
class DecisionFrame:
    index: int  # the sample that the library had just been fed
    lane: int
    label: int
    age: int
    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Phase:
    """What a recurrent net makes of one sample, laid out as a decision is."""

    index: int
    lane: int
    label: int
    age: int
    values: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class StateFrame:
    """Some bytes of a recurrent lane's state, as it was just before sample `index`."""

    index: int
    lane: int
    offset: int
    data: bytes


@dataclass(frozen=True, slots=True)
class Status:
    index: int
    faults: Trouble
    channel: int | None
    alarm: bool


@dataclass(frozen=True, slots=True)
class Loss:
    """Samples from `index` on are missing. With no frames lost, the board itself dropped them."""

    index: int
    frames: int
    samples: int


@dataclass(frozen=True, slots=True)
class Reset:
    index: int


Event = Hello | Run | DecisionFrame | Phase | StateFrame | Status | Loss | Reset


def wrap(kind: FrameKind, sequence: int, index: int, payload: bytes = b"") -> bytes:
    """One frame as it goes on the wire."""
    body = HEADER.pack(kind, sequence % SEQUENCES, index % INDEXES) + payload
    check = crc_hqx(body, CRC_START) ^ 0xFFFF
    return delimited(body + check.to_bytes(CRC_BYTES, "big"))


def delimited(frame: bytes) -> bytes:
    return b"\0" + cobs.encode(frame) + b"\0"


def _sound_frame(wire: bytes) -> bytes | None:
    try:
        frame = cobs.decode(wire)
    except cobs.DecodeError:
        return None
    fits = HEADER.size + CRC_BYTES <= len(frame) < MAX_WIRE_BYTES
    return frame if fits and crc_hqx(frame, CRC_START) == CRC_RESIDUE else None


class Unwrapper:
    """Cuts a byte stream into frames whose CRC holds, and passes over text between them."""

    def __init__(self) -> None:
        self.bad = 0
        self.text = 0  # bytes
        self.trailing = 0  # bytes since the last whole frame
        self._unfinished = b""

    def feed(self, data: bytes) -> list[bytes]:
        stream = self._unfinished + data
        *encoded, unfinished = stream.split(b"\0")
        if len(unfinished) > MAX_WIRE_BYTES:
            rest = unfinished.lstrip(TEXT)
            self.text += len(unfinished) - len(rest)
            unfinished = rest[: MAX_WIRE_BYTES + 1]
        self._unfinished = unfinished
        frames = []
        last = b""
        for wire in filter(None, encoded):
            if (frame := _sound_frame(wire)) is None:
                # Text may also follow the zero that opens a frame.
                rest = wire.lstrip(TEXT)
                if rest and (rest == wire or (frame := _sound_frame(rest)) is None):
                    self.bad += 1
                else:
                    self.text += len(wire) - len(rest)
            if frame is not None:
                frames.append(frame)
                last = wire
        if last:
            self.trailing = len(stream) - stream.rindex(last + b"\0") - len(last) - 1
        else:
            self.trailing += len(data)
        return frames

    @property
    def is_all_text(self) -> bool:
        """Whether all that held no frame was lines of text."""
        rest = self._unfinished
        return not self.bad and b"\n" in rest and not rest.lstrip(TEXT)
