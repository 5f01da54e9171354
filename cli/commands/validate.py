from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from octavo.cli import display
from octavo.cli.options import AsJson, Force, ModelFile
from octavo.common.errors import OctavoError

if TYPE_CHECKING:
    from octavo.host.validation import Validation

MAX_PRINTED = 20


def command(
    model: ModelFile,
    capture: Annotated[
        Path | None, typer.Argument(metavar="[CAPTURE]", help="A board's stream.")
    ] = None,
    port: Annotated[str | None, typer.Option(help="Validate this port's board, live.")] = None,
    baud: Annotated[int, typer.Option(min=1, help="As the firmware was built.")] = 250_000,
    seconds: Annotated[
        float | None, typer.Option(min=0, max=1e9, help="With --port: stop after this long.")
    ] = None,
    feed: Annotated[
        Path | None,
        typer.Option(metavar="RECORDING", help="Send this to a serial-fed board as its samples."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="CAPTURE", help="With --port: save the stream."),
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a self-contained report.")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Compare a board's decisions with the Python reference, from a capture or live."""
    from octavo.host.validation import validate_capture
    from octavo.pipeline.description import load_description

    if report:
        from octavo.host.validation.report import SIGNATURE, withdraw_report, write_report

        withdraw_report(report)
    if capture and (port or feed or output or seconds is not None):
        raise OctavoError("--port, --seconds, --feed and -o are for a board, not a CAPTURE")
    if not (capture or port or feed):
        raise OctavoError("give a CAPTURE, or --port for a live board")
    description = load_description(model)
    if report:
        from octavo.common.output import check_replaceable

        if report.resolve() in {path.resolve() for path in (model, capture, feed, output) if path}:
            raise OctavoError(f"{report} is named twice; give the report a name of its own")
        check_replaceable(report, SIGNATURE, force)
    if capture:
        result = validate_capture(description, capture)
    else:
        from octavo.host.link.ports import find_port
        from octavo.host.link.stopping import stop_requests
        from octavo.host.validation.live import validate_port
        from octavo.pipeline.recording import joined
        from octavo.recordings import read_recording

        samples = joined(read_recording(feed, description, display.say)) if feed else None
        port = find_port(port)
        with stop_requests() as stop:
            result = validate_port(
                description,
                port,
                baud,
                display.say,
                stop,
                seconds=seconds,
                feed=samples,
                capture=output,
                force=force,
            )
    display.print_json(result.plain()) if as_json else _show(result)
    if report:
        write_report(result, report, force)
        display.say(f"Wrote {report}")
    if not result.passed:
        for failure in result.failures if as_json else ():
            display.say(f"FAILED: {failure}.")
        raise typer.Exit(display.CHECK_FAILED)


def _show(result: "Validation") -> None:
    if result.errors:
        display.print_table(
            ("Task", "Value", "Largest error", "Tolerance", "Unit"),
            (
                (each.task, each.name, f"{each.largest:.2g}", f"{each.tolerance:.2g}", each.unit)
                for each in result.errors
            ),
        )
        print()
    for each in result.differences[:MAX_PRINTED]:
        margin = each.plain()["margin"]
        ending = "" if margin is None else f" (margin {margin:.3g})"
        print(f"{each.subject.time_s:.3f} s, {each.subject.channel}: {each.words}{ending}")
    if result.difference_count > MAX_PRINTED:
        print(f"... and {result.difference_count - MAX_PRINTED:,} more: see --report or --json.")
    print("\n".join(result.summary()))
