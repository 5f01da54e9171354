from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from octavo.cli import display
from octavo.cli.options import AnalogPins, AsJson, Force, LinePins, optional, pin_assignments
from octavo.common.errors import OctavoError

if TYPE_CHECKING:
    from octavo.pipeline.description import Description

NO_ALARM = "no label of this model raises the alarm; train it again with --alarm LABEL"


def command(
    model: Annotated[
        str,
        typer.Argument(
            metavar="MODEL", help="A model.json; with --sniffer, also a system or a project.toml."
        ),
    ],
    board: Annotated[
        str, typer.Option(help="The board, such as uno, nano, mega2560 or pic18f4550.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The project.")],
    sniffer: Annotated[
        bool, typer.Option("--sniffer", help="Only stream the samples, which needs no model.")
    ] = False,
    serial_fed: Annotated[
        bool, typer.Option("--serial-fed", help="Take samples from the host, not the sensors.")
    ] = False,
    baud: Annotated[int | None, optional("The serial line's rate.")] = None,
    crystal_hz: Annotated[int | None, optional("The crystal's frequency.")] = None,
    analog_pin: AnalogPins = None,
    line_pin: LinePins = None,
    alarm_pin: Annotated[str | None, optional("High while the alarm is latched.", "PIN")] = None,
    fault_pin: Annotated[
        str | None, optional("High while every channel is being judged.", "PIN")
    ] = None,
    clear_pin: Annotated[str | None, optional("Pulled low, it clears the latch.", "PIN")] = None,
    alarm_count: Annotated[int | None, optional("Latch at K alarms ...", "K")] = None,
    alarm_of: Annotated[int | None, optional("... in a channel's last N decisions.", "N")] = None,
    queue_ms: Annotated[float | None, optional("How long samples may wait for a step.")] = None,
    bootloader_offset: Annotated[
        str | None, optional("Where a PIC's bootloader expects the program.", "ADDRESS")
    ] = None,
    compiler: Annotated[
        str | None, optional("The PIC's compiler; by default SDCC, if found.", "sdcc|xc8")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a PlatformIO project for a board, and build its firmware image."""
    from octavo.host.build.builder import build
    from octavo.pipeline.description import load_description
    from octavo.targets import board_named

    board_named(board)
    if sniffer and not model.lower().endswith(".json"):
        from octavo.systems import find_project

        description = find_project(model, {}).description
    elif not Path(model).exists() and not model.lower().endswith(".json"):
        raise OctavoError(
            f"there is no file {model}; give a model.json from `octavo train`, "
            "or --sniffer to build for a system with no model"
        )
    else:
        description = load_description(model)
    if (sniffer or not description.has_alarm) and (alarm_pin or alarm_count or alarm_of):
        cause = "a sniffer decides nothing" if sniffer else _why_no_alarm(description)
        raise OctavoError(f"the alarm's options have nothing to act on: {cause}")
    analog_pins, line_pins = pin_assignments(analog_pin, line_pin)
    settings = {
        "baud": baud,
        "crystal_hz": crystal_hz,
        "analog_pins": analog_pins,
        "line_pins": line_pins,
        "alarm_pin": alarm_pin,
        "fault_pin": fault_pin,
        "clear_pin": clear_pin,
        "alarm_count": alarm_count,
        "alarm_of": alarm_of,
        "queue_ms": queue_ms,
        "bootloader_offset": _address(bootloader_offset),
    }
    with display.spinner("Building"):
        built = build(
            description,
            board,
            output,
            settings,
            sniffer=sniffer,
            serial_fed=serial_fed,
            compiler=compiler,
            force=force,
        )
    if built.simulated:
        display.say("This model was trained on simulated data.")
    if not sniffer and not description.has_alarm:
        display.say(f"There is no alarm pin: {_why_no_alarm(description)}.")
    if unguarded := built.description.unguarded_tasks:
        display.say(
            f"This model has no guards on {', '.join(unguarded)}, so it can vouch for a signal "
            "unlike any that it was trained on. Retraining with `octavo train` adds the guards."
        )
    if as_json:
        display.print_json(built.summary())
        return
    flash, ram = built.board.flash_bytes - built.settings.bootloader_offset, built.board.ram_bytes
    print(f"Built {built.image} for the {built.board.chip}")
    print(f"Flash: {built.flash:,} of {flash:,} bytes")
    print(
        f"RAM:   {built.ram + built.stack:,} of {ram:,} bytes "
        f"({built.ram:,} static, and at most {built.stack:,} of stack)"
    )
    display.print_table(("Signal", "Pin"), built.pins().items())


def _address(text: str | None) -> int | None:
    try:
        return None if text is None else int(text, 0)
    except ValueError:
        raise typer.BadParameter(
            f"{text!r} is not an address such as 0x1000", param_hint="--bootloader-offset"
        ) from None


def _why_no_alarm(description: "Description") -> str:
    gives_values = all(task.decision.kind == "value" for task in description.tasks)
    return "a regressor's value raises no alarm" if gives_values else NO_ALARM
