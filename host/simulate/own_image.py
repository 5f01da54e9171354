"""Runs firmware that Octavo did not build, with a recording at the pins that its author chose."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from octavo.codegen.board.configure import declared_settings
from octavo.codegen.board.hardware import pin_name
from octavo.codegen.board.pins import PinClaims, assign_inputs
from octavo.codegen.stream.trace import RING_BYTES
from octavo.common.errors import OctavoError
from octavo.host.simulate.bootloader import with_bootloader
from octavo.host.simulate.run import DRAIN_S, Playback
from octavo.host.simulate.wired import ADC_FULL_SCALE, WiredBoard
from octavo.pipeline.channels import Channel, Line
from octavo.pipeline.description import Description
from octavo.pipeline.reading_settings import Reading
from octavo.pipeline.recording import Recording
from octavo.pipeline.sensors import sensor_of
from octavo.pipeline.sensors.readout import Readout, plan_readout
from octavo.recordings import describe_recording, read_signals
from octavo.recordings.files import kind_of
from octavo.recordings.undescribed import describe_signals
from octavo.targets import Board, board_named
from octavo.targets.program import Image

# Arduino's Serial holds 64 bytes, of ten bits each.
SERIAL_BUFFER_BITS = 640
# A ceramic resonator, as on an Uno, is off by up to half of this.
RATE_TOLERANCE = 0.01


@dataclass(frozen=True)
class OwnSimulation:
    capture: bytes
    samples: int
    samples_traced: int  # those that the firmware reported in Octavo's frames, if it sends any
    decisions: int
    flash: int
    ram: int
    peak_stack: int
    resets: list[tuple[float, str]]
    pins: dict[str, str]
    wrong_rate_hz: float | None  # that of the traced samples, if it is not the recording's

    def then(self, later: "OwnSimulation") -> "OwnSimulation":
        """With a run from a new power-up after it."""
        return replace(
            self,
            capture=self.capture + later.capture,
            samples=self.samples + later.samples,
            samples_traced=self.samples_traced + later.samples_traced,
            decisions=self.decisions + later.decisions,
            peak_stack=max(self.peak_stack, later.peak_stack),
            resets=self.resets + later.resets,
            wrong_rate_hz=self.wrong_rate_hz or later.wrong_rate_hz,
        )

    def summary(self) -> dict[str, object]:
        return {
            "samples": self.samples,
            "samples_traced": self.samples_traced,
            "decisions": self.decisions,
            "bytes_sent": len(self.capture),
            "flash_bytes": self.flash,
            "static_ram_bytes": self.ram,
            "peak_stack_bytes": self.peak_stack,
            "pins": self.pins,
            "wrong_rate_hz": self.wrong_rate_hz,
        }


class OwnRig(WiredBoard):
    def __init__(
        self,
        path: Path,
        board_name: str,
        description: Description,
        recording: Recording,
        analog_pins: Mapping[str, str] | None = None,
        line_pins: Mapping[str, Sequence[str]] | None = None,
        *,
        repeat: bool = False,
        bootloader: bool | str = False,
    ) -> None:
        board = board_named(board_name)
        if len(recording) == 0:
            raise OctavoError(f"{recording.name} has no samples")
        declared = declared_settings(description, board)
        # Pins that are named show that the firmware does not read the model's I2C sensor.
        readout = None if analog_pins else _sensor_readout(description, board, declared)
        analog: dict[str, str] = {}
        lines: dict[str, Sequence[str]] = {}
        if not readout:
            _check_adc_range(description, recording)
            analog, lines = _pins(description, board, declared, analog_pins or {}, line_pins or {})
        self.pin_names = analog | {name: ", ".join(pins) for name, pins in lines.items()}
        if readout:
            self.pin_names = dict(zip(("SDA", "SCL"), board.i2c_pins, strict=True))
        image = self.image = _read_image(path, board)
        super().__init__(
            board,
            with_bootloader(board, image, bootloader, blank=False) if bootloader else image,
            round(board.cycles_per_second / description.rate_hz),
            [board.analog.index(pin) for pin in analog.values()],
            [board.pins[pin] for pins in lines.values() for pin in pins],
        )
        # A loop that waits on a clock is late by varying amounts, its first time round included.
        self.tell("lead", self.period // 4)
        if readout:
            self.attach_sensor(readout, recording, repeat)
        else:
            self.play(recording.counts, recording.lines, repeat)


def simulate_image(
    path: Path,
    board: str,
    description: Description,
    recording: Recording,
    analog_pins: Mapping[str, str] | None = None,
    line_pins: Mapping[str, Sequence[str]] | None = None,
    *,
    bootloader: bool | str = False,
    report: Callable[[int, int], None] = lambda done, total: None,
) -> OwnSimulation:
    """The recording starts at the firmware's first reading, and then advances with time."""
    with OwnRig(
        Path(path), board, description, recording, analog_pins, line_pins, bootloader=bootloader
    ) as rig:
        run = Playback(rig, len(recording), report)
        run.play([])
        wrong_rate_hz = None if rig.resets else _wrong_rate_hz(run, description.rate_hz)
        if run.received:
            run.drain(DRAIN_S)
        else:
            emptied = rig.progress.cycle + SERIAL_BUFFER_BITS * rig.progress.cycles_per_bit
            run.capture += rig.run(emptied)
    return OwnSimulation(
        capture=bytes(run.capture),
        samples=len(recording),
        samples_traced=run.received,
        decisions=run.decoder.tally.decisions,
        flash=rig.image.flash_used,
        ram=rig.image.ram_used,
        peak_stack=rig.progress.peak_stack,
        resets=[(run.seconds(cycle), cause) for cycle, cause in rig.resets],
        pins=rig.pin_names,
        wrong_rate_hz=wrong_rate_hz,
    )


def _wrong_rate_hz(run: Playback, rate_hz: float) -> float | None:
    """`validate` cannot see this, since frames count samples and carry no time."""
    tally, layout = run.decoder.tally, run.decoder.layout
    if layout is None or tally.dropped_frames:
        return None
    traced = tally.samples + tally.lost_samples
    unsent = (RING_BYTES + SERIAL_BUFFER_BITS // 10) // layout.row_bytes + 1
    slack = 1 + RATE_TOLERANCE * run.samples
    is_right = -slack - unsent <= traced - run.samples <= slack
    return None if is_right else rate_hz * traced / run.samples


def describe_counts(
    path: Path, analog_pins: Mapping[str, str], line_pins: Mapping[str, Sequence[str]]
) -> Description:
    """For a recording with no model: its columns, or those given pins, are the ADC's counts."""
    if kind_of(path) == "capture":
        return describe_recording(path)
    signals = read_signals(path)
    whole = describe_signals(signals, path)
    if signals.rate_hz is None:
        raise OctavoError(f"{path} has no times; add a time_s column, or pass --model")
    columns = dict(zip((each.name for each in whole.channels), signals.values.T, strict=True))
    for name in (*analog_pins, *line_pins):
        if name not in columns:
            raise OctavoError(f"{path} has no column {name!r}; it has {', '.join(columns)}")
    names = list(analog_pins) or [name for name in columns if name not in line_pins]
    if not names:
        raise OctavoError(f"{path} has no column left for an analogue pin")
    for name in names:
        if not np.isin(columns[name], np.arange(ADC_FULL_SCALE + 1)).all():
            raise OctavoError(
                f"column {name!r} of {path} is not the ADC's counts, which are whole numbers from "
                f"0 to {ADC_FULL_SCALE}; pass --model, which says how to convert it"
            )
    headings = {name: whole.reading.columns[name] for name in (*names, *line_pins)}
    units = {each.name: each.unit for each in whole.channels}
    return Description(
        system=whole.system,
        rate_hz=signals.rate_hz,
        reading=Reading(columns=headings),
        channels=tuple(Channel(name=name, unit=units[name]) for name in names),
        lines=tuple(Line(name=name, bits=len(pins)) for name, pins in line_pins.items()),
    )


def _read_image(path: Path, board: Board) -> Image:
    if path.suffix.lower() != board.family.linked_suffix:
        raise OctavoError(
            f"{path} is not the linker's {board.family.linked_suffix} file, which is needed "
            f"to simulate the {board.name}"
        )
    image = board.family.read_image(board, path)
    if image.flash_used > board.flash_bytes:
        raise OctavoError(
            f"{path} has {image.flash_used:,} bytes; the {board.name} holds {board.flash_bytes:,}"
        )
    return image


def _sensor_readout(
    description: Description, board: Board, declared: Mapping[str, Any]
) -> Readout | None:
    try:
        sensor = sensor_of(declared.get("source", "adc"))
    except ValueError as error:
        raise OctavoError(f"the {board.name}'s source: {error}") from None
    return plan_readout(sensor, description) if sensor and board.i2c_pins else None


def _pins(
    description: Description,
    board: Board,
    declared: Mapping[str, Any],
    analog_pins: Mapping[str, str],
    line_pins: Mapping[str, Sequence[str]],
) -> tuple[dict[str, str], dict[str, Sequence[str]]]:
    analog = {**declared.get("analog_pins", {}), **analog_pins}
    lines = {**declared.get("line_pins", {}), **line_pins}
    return assign_inputs(
        description,
        PinClaims(board),
        {name: pin_name(pin) for name, pin in analog.items()},
        {name: [*map(pin_name, np.atleast_1d(pins))] for name, pins in lines.items()},
    )


def _check_adc_range(description: Description, recording: Recording) -> None:
    for channel, counts in zip(description.channels, recording.counts.T, strict=True):
        if counts.min() < 0 or counts.max() > ADC_FULL_SCALE:
            raise OctavoError(
                f"channel {channel.name!r} has counts from {counts.min()} to {counts.max()}, "
                f"but an analogue pin gives 0 to {ADC_FULL_SCALE}"
            )
