from collections.abc import Callable
from functools import partial, reduce
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from octavo.cli import display
from octavo.cli.options import AnalogPins, AsJson, Force, LinePins, pin_assignments
from octavo.common.errors import OctavoError

if TYPE_CHECKING:
    from octavo.host.built import Built
    from octavo.host.simulate.own_image import OwnSimulation
    from octavo.host.simulate.run import Simulation
    from octavo.host.simulate.wired import WiredBoard
    from octavo.pipeline.description import Description
    from octavo.pipeline.recording import Recording


def command(
    firmware: Annotated[
        Path,
        typer.Argument(
            metavar="DIR|FIRMWARE.elf", help="A folder from `octavo build`, or your own image."
        ),
    ],
    recording: Annotated[
        Path | None, typer.Argument(metavar="[RECORDING]", help="What the inputs see.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="CAPTURE", help="The UART's bytes.")
    ] = None,
    board: Annotated[
        str | None, typer.Option(help="With your own image: its board, such as uno.")
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="model.json",
            help="With your own image: gives the channels' scales. Without it, columns are counts.",
        ),
    ] = None,
    analog_pin: AnalogPins = None,
    line_pin: LinePins = None,
    pty: Annotated[
        bool, typer.Option("--pty", help="Serve the board as a serial port, until Ctrl-C.")
    ] = False,
    speed: Annotated[
        float, typer.Option(min=0, max=1e6, help="With --pty: times real time, or 0 for flat out.")
    ] = 1.0,
    link: Annotated[
        Path | None, typer.Option(metavar="PATH", help="With --pty: a fixed name for the port.")
    ] = None,
    bootloader: Annotated[
        bool, typer.Option("--bootloader", help="Start through the Arduino's stock bootloader.")
    ] = False,
    old_bootloader: Annotated[
        bool, typer.Option("--old-bootloader", help="Start through the Nano's old bootloader.")
    ] = False,
    blank: Annotated[
        bool, typer.Option("--blank", help="With --pty: only the bootloader, ready to be flashed.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run a firmware image in the chip simulator, with a recording at its inputs."""
    if pty and output:
        raise OctavoError("--pty writes no capture; run `octavo record` on the port that it serves")
    if not pty and not (recording and output):
        raise OctavoError("give a RECORDING and -o CAPTURE, or --pty")
    if not pty and (link or blank or speed != 1):
        raise OctavoError("--speed, --link and --blank need --pty")
    through: bool | str = "old" if old_bootloader else bootloader or blank
    serve = partial(_serve, speed=speed, link=link, as_json=as_json)

    if firmware.is_file():
        from octavo.host.simulate.own_image import OwnRig, describe_counts, simulate_image
        from octavo.pipeline.description import load_description

        if not board or not recording or blank:
            raise OctavoError("your own image needs --board and a RECORDING, and takes no --blank")
        pins = pin_assignments(analog_pin, line_pin)
        description = load_description(model) if model else describe_counts(recording, *pins)
        runs, image = _read(recording, description), (firmware, board, description)
        if output:
            play = partial(
                simulate_image, *image, analog_pins=pins[0], line_pins=pins[1], bootloader=through
            )
            own = _save(play, runs, output, force)
            if own.wrong_rate_hz is not None:
                display.say(
                    f"The firmware took about {own.wrong_rate_hz:.3g} samples a second, not "
                    f"{description.rate_hz:g}. Its decisions will be off, though `validate` may "
                    "pass. Pace it by micros() or a timer, and keep each pass within a period."
                )
            _show_own(own, board, output, as_json)
        else:
            serve(OwnRig(*image, _looped(runs), *pins, repeat=True, bootloader=through))
        return

    from octavo.host.build.builder import load_built
    from octavo.host.simulate.rig import Rig
    from octavo.host.simulate.run import simulate

    if not firmware.exists():
        raise OctavoError(f"there is no file or folder {firmware}")
    built = load_built(firmware)
    if model or analog_pin or line_pin or board not in (None, built.board.name):
        raise OctavoError(
            f"{firmware} holds its own board, model and pins; those options are for your own image"
        )
    runs = _read(recording, built.description) if recording else []
    if output:
        run = _save(partial(simulate, built, bootloader=through), runs, output, force)
        _show(run, built, output, as_json)
    else:
        samples = _looped(runs) if runs else None
        serve(Rig(built, samples, repeat=True, bootloader=through, blank=blank))


def _read(recording: Path, description: "Description") -> "list[Recording]":
    from octavo.recordings import read_recording

    return read_recording(recording, description, display.say)


def _looped(runs: "list[Recording]") -> "Recording":
    from octavo.pipeline.recording import joined

    if len(runs) > 1:
        display.say(f"The recording's {len(runs)} unbroken runs are repeated end to end.")
    return joined(runs)


def _serve(rig: "WiredBoard", speed: float, link: Path | None, as_json: bool) -> None:
    from octavo.host.simulate.terminal import serve_until_stopped

    def announce(port: str) -> None:
        display.say(f"Serving the simulated {rig.board.chip}. Ctrl-C stops it.")
        display.print_json({"port": port}) if as_json else print(port)

    serve_until_stopped(announce, rig, speed, link)


def _save(simulate: Callable[..., Any], runs: "list[Recording]", output: Path, force: bool) -> Any:
    """Joining the runs would have the chip judge steps in the signal that never happened."""
    from octavo.host.simulate.run import staged_capture

    def advance(before: int, done: int, _: int) -> None:
        report("Simulating", before + done, starts[-1])

    if len(runs) > 1:
        display.say(f"The board is restarted at each of the recording's {len(runs) - 1} gap(s).")
    starts = list(accumulate(map(len, runs), initial=0))
    with staged_capture(output, force, display.say) as staged, display.progress() as report:
        played = (
            simulate(each, report=partial(advance, start))
            for each, start in zip(runs, starts, strict=False)
        )
        run = reduce(lambda earlier, later: earlier.then(later), played)
        staged.write_bytes(run.capture)
    for time_s, cause in run.resets:
        display.say(f"The board reset at {time_s:.3f} s: {cause}.")
    return run


def _show(run: "Simulation", built: "Built", output: Path, as_json: bool) -> None:
    if as_json:
        display.print_json(built.summary() | run.summary() | {"capture": str(output)})
    else:
        rows = {
            "Samples": f"{run.samples:,}",
            "Samples lost": f"{run.samples_lost:,}",
            "Decisions": f"{run.decisions:,}",
            "Mean load": f"{run.mean_load:.2%}",
            "Worst sample period": "-" if built.serial_fed else f"{run.worst_load:.2%}",
            "Peak stack": f"{run.peak_stack:,} bytes",
            "RAM with peak stack": f"{built.ram + run.peak_stack:,} bytes",
            "Flash": f"{built.flash:,} bytes",
        }
        display.print_table((f"Simulated {built.board.chip}", ""), rows.items())
    if run.samples_lost or run.resets:
        display.say("The board did not keep up with this recording.")
        raise typer.Exit(display.CHECK_FAILED)


def _show_own(run: "OwnSimulation", board: str, output: Path, as_json: bool) -> None:
    if as_json:
        display.print_json({"board": board, **run.summary(), "capture": str(output)})
    else:
        rows = {
            "Samples played": f"{run.samples:,}",
            "Samples traced": f"{run.samples_traced:,}",
            "Decisions traced": f"{run.decisions:,}",
            "Sent": f"{len(run.capture):,} bytes",
            "Peak stack": f"{run.peak_stack:,} bytes",
            "RAM with peak stack": f"{run.ram + run.peak_stack:,} bytes",
            "Flash": f"{run.flash:,} bytes",
        }
        display.print_table((f"Simulated {board}", ""), rows.items())
        display.print_table(("Signal", "Pin"), run.pins.items())
    if run.resets:
        raise typer.Exit(display.CHECK_FAILED)
