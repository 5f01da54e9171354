from pathlib import Path
from typing import Annotated

import typer

from octavo.cli.display import print_json, say
from octavo.cli.options import AsJson, Force, Sensor


def command(
    place: Annotated[
        Path, typer.Argument(help="A folder to hold project.toml, or a name ending in .toml.")
    ] = Path(),
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The same as PLACE.")
    ] = None,
    data: Annotated[
        Path | None,
        typer.Option("--from", help="Take the channels and rate from this file or data folder."),
    ] = None,
    trigger: Annotated[
        str | None, typer.Option(help="When to decide: window (the default), cycle or row.")
    ] = None,
    reading: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="What the files do not say, as in label=diagnosis."),
    ] = None,
    sensor: Sensor = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a commented project.toml for your own device."""
    from octavo.common.output import write_file
    from octavo.trainer.project.settings import parse_settings
    from octavo.trainer.project.starter import starter_project

    place = output or place
    path = place if place.suffix == ".toml" else place / "project.toml"
    starter = starter_project(trigger, data, parse_settings(reading or ()), sensor)
    write_file(path, starter.text, force=force)
    for note in starter.notes:
        say(note)
    say(f"Wrote {path}. Check its channels and features, then run `octavo train` on it.")
    if as_json:
        print_json({"project": str(path)})
