import contextlib
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from octavo.cli import display
from octavo.cli.options import AsJson, Force
from octavo.common.errors import OctavoError

if TYPE_CHECKING:
    from octavo.host.replay.run import SpooledReplay
    from octavo.pipeline.decision_records import DecisionRecord
    from octavo.pipeline.description import Description
    from octavo.recordings.captures import BoardFault

MAX_PRINTED = 200
MAX_VALUES = 6


def command(
    model: Annotated[
        Path,
        typer.Argument(metavar="MODEL", help="A model.json; optional with -o, --plot or --pty."),
    ],
    source: Annotated[
        Path | None, typer.Argument(metavar="INPUT", help="A capture or a recording.")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="DIR", help="Export samples, features and decisions as CSV."
        ),
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="Draw the signals and decisions.")
    ] = None,
    pty: Annotated[
        bool, typer.Option("--pty", help="Play the capture into a pseudo-terminal instead.")
    ] = False,
    speed: Annotated[
        float, typer.Option(min=0, max=1e6, help="With --pty: times real time, or 0 for flat out.")
    ] = 1.0,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Show the Python reference's decisions on a capture or a recording."""
    if pty and (output or plot):
        raise OctavoError("--pty only plays the capture; leave it out to use -o or --plot")
    if pty:
        _play(source or model, speed, as_json)
        return
    if speed != 1:
        raise OctavoError("--speed needs --pty")
    if source is None and not (output or plot):
        raise OctavoError("give a MODEL and an INPUT: octavo replay model.json INPUT")
    from octavo.host.replay.exports import export, export_signals
    from octavo.host.replay.run import SpooledReplay
    from octavo.pipeline.description import load_description
    from octavo.recordings import describe_recording, read_source
    from octavo.recordings.captures import CaptureSegments
    from octavo.recordings.files import kind_of
    from octavo.recordings.folders import marked_simulated

    path = source or model
    description = load_description(model) if source else None
    is_capture = kind_of(path) == "capture"
    if plot:
        from octavo.host.replay.plots import check_plot_path, save_plot

        check_plot_path(plot, force)
    if output and description is None and not is_capture:
        written = export_signals(output, path, display.say, force)
        display.say(f"Wrote {', '.join(written)} in {output}")
        if not plot:
            if as_json:
                _print_json(None, marked_simulated(path), {}, [], [])
            return
        output = None
    description = description or describe_recording(path)
    read = (
        CaptureSegments(path, description, keep=bool(output or plot))
        if is_capture
        else read_source(path, description)
    )
    samples = read if isinstance(read, CaptureSegments) else read.segments
    decisions = SpooledReplay(description, samples)
    faults = read.faults if isinstance(read, CaptureSegments) else []
    _say_all(read.notes)
    if output:
        written = export(output, description, samples, decisions, force)
        display.say(f"Wrote {', '.join(written)} in {output}")
    if plot:
        title = path.name + (" (simulated data)" if read.simulated else "")
        save_plot(plot, description, samples, decisions, title, force)
        display.say(f"Wrote {plot}")
    if as_json:
        model_hash = f"{description.model_hash:08x}" if description.tasks else None
        _print_json(model_hash, read.simulated, decisions.labels, faults, decisions)
        return
    if description.tasks:
        _show(decisions, description)
    if faults:
        _show_faults(faults)


def _say_all(notes: list[str]) -> None:
    for note in notes:
        display.say(note)


def _print_json(
    model_hash: str | None,
    simulated: bool,
    counts: Mapping[str, int],
    faults: Sequence["BoardFault"],
    decisions: Sequence["DecisionRecord"],
) -> None:
    """One decision at a time, as all of them may not fit in memory."""
    import json

    summary = {
        "model_hash": model_hash,
        "simulated": simulated,
        "counts": counts,
        "board_faults": [each.plain() for each in faults],
    }
    print(json.dumps(summary).removesuffix("}"), end=', "decisions": [')
    for index, each in enumerate(decisions):
        print(", " * bool(index) + json.dumps(each.plain(), allow_nan=False), end="")
    print("]}")


def _has_no_values(decision: "DecisionRecord") -> bool:
    return all(map(math.isnan, decision.values.values()))


def _show(decisions: "SpooledReplay", description: "Description") -> None:
    are_cycles = [lane.task.trigger.kind == "cycle" for lane in description.lanes]

    def values(decision: "DecisionRecord") -> str:
        if are_cycles[decision.lane] and decision.alarm and _has_no_values(decision):
            return f"collapsed at {decision.decided_s:.3f} s, before any feature was known"
        cells = [f"{name}={value:.4g}" for name, value in decision.values.items()]
        return "  ".join(cells[:MAX_VALUES]) + (" ..." if len(cells) > MAX_VALUES else "")

    if decisions:
        display.print_table(
            ("Time (s)", "Channel", "Decision", "Values"),
            (
                (f"{each.time_s:.3f}", each.channel, each.text, values(each))
                for each in decisions[:MAX_PRINTED]
            ),
        )
    if len(decisions) > MAX_PRINTED:
        print(f"... and {len(decisions) - MAX_PRINTED:,} more: see -o or --json.")
    counts = decisions.verdicts.most_common()
    details = ", ".join(f"{count:,} {verdict}" for verdict, count in counts)
    print(f"Decisions: {len(decisions):,}" + (f" ({details})" if details else ""))


def _show_faults(faults: Sequence["BoardFault"]) -> None:
    from octavo.pipeline.capture.frames import trouble_notes

    display.print_table(
        ("From (s)", "To (s)", "Channel", "Fault"),
        (
            (
                f"{each.time_s:.3f}",
                "the end" if each.end_s is None else f"{each.end_s:.3f}",
                each.channel or "",
                each.fault,
            )
            for each in faults[:MAX_PRINTED]
        ),
        title=f"\nFaults that the board reported: {len(faults):,}",
    )
    if len(faults) > MAX_PRINTED:
        print(f"... and {len(faults) - MAX_PRINTED:,} more: see --json.")
    for note in trouble_notes(each.fault for each in faults):
        print(note)


def _play(capture: Path, speed: float, as_json: bool) -> None:
    import sys

    from octavo.host.link.playback import play

    def announce(port: str) -> None:
        display.say(f"{capture} plays once this port is opened. Ctrl-C stops it.")
        display.print_json({"port": port}) if as_json else print(port)
        sys.stdout.flush()

    with contextlib.suppress(KeyboardInterrupt):
        whole = play(capture, speed, announce)
        display.say("Played to the end." if whole else "The port was closed before the end.")
