from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from octavo.cli import display
from octavo.cli.options import AsJson, Force, optional
from octavo.common.errors import OctavoError

if TYPE_CHECKING:
    from octavo.host.build.generate import Generated


def command(
    model: Annotated[
        Path,
        typer.Argument(
            metavar="MODEL", help="A model.json, or an ONNX, skops, XGBoost or LightGBM file."
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The library.")],
    name: Annotated[
        str | None, optional("The prefix of every C name; by default the file's or system's name.")
    ] = None,
    examples: Annotated[
        Path | None,
        optional("Typical rows (a table or .npy), or a recording, to tune and measure on.", "FILE"),
    ] = None,
    board: Annotated[
        str | None,
        optional("Measure and check the C on a simulated uno, cortex-m0 or other chip.", "BOARD"),
    ] = None,
    library: Annotated[
        Literal["flat", "arduino", "platformio"], typer.Option(help="How to lay out the folder.")
    ] = "flat",
    inputs: Annotated[
        Literal["float32", "int16"] | None, optional("The features' type; by default float32.")
    ] = None,
    optimise: Annotated[
        Literal["speed", "size"] | None, optional("What to favour; by default speed.")
    ] = None,
    inexact: Annotated[
        bool, typer.Option("--inexact", help="Integers only: may differ near class boundaries.")
    ] = False,
    tolerance: Annotated[float | None, optional("A regressor's error; by default 0.001.")] = None,
    backend: Annotated[
        Literal["octavo", "m2cgen"] | None, optional("m2cgen gives its own plain float C.")
    ] = None,
    task: Annotated[
        Literal["classifier", "regressor"] | None,
        optional("What an ONNX network is; by default its last layer decides."),
    ] = None,
    allow_pickle: Annotated[
        bool, typer.Option("--allow-pickle", help="Open a pickle, which runs any code in it.")
    ] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Write a model, or a whole pipeline, as a C library."""
    from octavo.host.build.generate import Request, default_name, generate_model, generate_pipeline
    from octavo.host.build.model_files import load_model_file
    from octavo.pipeline.description import Description
    from octavo.targets import target_named

    if board:
        target_named(board)
    given = {
        "inputs": inputs,
        "optimise": optimise,
        "tolerance": tolerance,
        "backend": backend,
        "task": task,
    }
    options = {option: value for option, value in given.items() if value is not None}
    loaded = load_model_file(model, allow_pickle)
    title = loaded.system if isinstance(loaded, Description) else model.stem
    request = Request(output, name or default_name(title), library, examples, board, force)
    if not isinstance(loaded, Description):
        with display.spinner("Generating"):
            generated = generate_model(loaded, request, exact=not inexact, **options)
    elif options or inexact:
        option = next(iter(options), "inexact")
        raise OctavoError(f"--{option} is for a single model, and {model} is a whole pipeline")
    else:
        with display.spinner("Generating"):
            generated = generate_pipeline(loaded, request, _simulator(loaded.system), display.say)
        if loaded.provenance and loaded.provenance.simulated:
            display.say("This model was trained on simulated data.")
    if as_json:
        display.print_json(generated.plain())
    else:
        _print(generated, output)
    if generated.check and generated.check.failures:
        display.say(f"FAILED on the simulated {board}: {'; '.join(generated.check.failures)}.")
        raise typer.Exit(display.CHECK_FAILED)


def _simulator(system: str) -> Callable[[], Any] | None:
    from octavo.systems import system_named, system_names

    if system not in system_names():
        return None
    return lambda: next(iter(system_named(system).simulate(0, recordings=1)[0]))


def _print(generated: "Generated", output: Path) -> None:
    print(f"Wrote {len(generated.files)} files to {output}; include {generated.name}.h")
    if generated.agreement is not None:
        print(f"Agrees with Python on {generated.agreement:.1%} of {generated.measured_on}")
    if costs := generated.costs:
        print(f"Simulated {costs.board}, {costs.calls:,} calls on {generated.measured_on}:")
        print(f"{costs.unit.title()}: {costs.mean:,.0f} on average, {costs.worst:,} at worst")
        if costs.slowest is not None:
            print(f"Slowest path: {costs.slowest:,}, forced by near ties and far inputs")
        print(f"Flash:  {costs.flash:,} bytes")
        print(f"RAM:    {costs.ram:,} bytes static, {costs.stack:,} of stack")
    if (check := generated.check) and check.compared:
        print(f"Answers: {check.agreeing:,} of {check.compared:,} on the chip agree with Python")
    elif check:
        print("Answers: the recording led to no decision that could be compared")
