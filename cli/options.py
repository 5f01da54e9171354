"""Options and arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object on standard output.")]
Force = Annotated[bool, typer.Option("--force", help="Replace files that Octavo did not write.")]
Sensor = Annotated[
    str | None, typer.Option(metavar="NAME", help="The I2C sensor to read, such as mpu6050.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Seed of every random choice.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json.")]
AnalogPins = Annotated[
    list[str] | None,
    typer.Option("--analog-pin", metavar="CHANNEL=PIN", help="A channel's input; may be repeated."),
]
LinePins = Annotated[
    list[str] | None,
    typer.Option(
        "--line-pin",
        metavar="LINE=PIN[,PIN]",
        help="A line's inputs, lowest bit first; may be repeated.",
    ),
]


def optional(help: str, metavar: str | None = None) -> Any:
    """An option whose default, None, stands for a value that is chosen later."""
    return typer.Option(help=help, metavar=metavar, show_default=False)


def pin_assignments(
    analog: AnalogPins, lines: LinePins
) -> tuple[dict[str, str], dict[str, list[str]]]:
    line_pins = {name: pins.split(",") for name, pins in _pairs("--line-pin", lines).items()}
    return _pairs("--analog-pin", analog), line_pins


def _pairs(option: str, assignments: list[str] | None) -> dict[str, str]:
    for assignment in assignments or []:
        if "=" not in assignment:
            raise typer.BadParameter(f"{assignment!r} is not NAME=PIN", param_hint=option)
    return dict(assignment.rsplit("=", 1) for assignment in assignments or [])
