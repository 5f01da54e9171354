from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from octavo.cli.display import CHECK_FAILED, progress, say
from octavo.cli.options import AsJson, Force, Seed, Sensor
from octavo.cli.results import Report, Simulated, show

AUTO = "auto"


def command(
    system: Annotated[str, typer.Argument(help="auto, a project.toml, or a built-in system.")],
    data: Annotated[Path, typer.Argument(help="A data folder, or one labelled file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model to write.")] = Path(
        "model.json"
    ),
    report: Report = None,
    window: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="For auto: how much signal each decision sees."),
    ] = None,
    sensor: Sensor = None,
    save_project: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the project, as a project.toml to edit."),
    ] = None,
    time_budget: Annotated[
        float, typer.Option(metavar="SECONDS", min=0, help="When auto cuts its search short.")
    ] = 600,
    reading: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=VALUE", help="What the files do not say, as in rate_hz=50."),
    ] = None,
    features: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Features to use, as in a4,a6,b1; or 'all'."),
    ] = None,
    search: Annotated[
        bool, typer.Option("--search", help="Choose the features and the algorithm.")
    ] = False,
    exhaustive: Annotated[
        bool, typer.Option("--exhaustive", help="Search every subset with every algorithm.")
    ] = False,
    alarms: Annotated[
        list[str] | None,
        typer.Option("--alarm", metavar="LABEL", help="The label to catch. It raises the alarm."),
    ] = None,
    min_recall: Annotated[
        float | None,
        typer.Option(help="Catch this share of the alarm label, from 0 to 1, or exit with 1."),
    ] = None,
    early_alarm: Annotated[
        bool, typer.Option("--early-alarm", help="Endoworm: also flag bursts within 1.5 s.")
    ] = False,
    board: Annotated[
        str | None,
        typer.Option(help="Measure on this board, such as uno, and drop what does not fit."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting of the project."),
    ] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use; by default, all.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Search on this Dask cluster.")
    ] = None,
    seed: Seed = 0,
    simulated: Simulated = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Train a model, and score it on data that it has not seen."""
    from octavo.cli.default_board import fitted_to_default_board
    from octavo.common.errors import OctavoError
    from octavo.common.output import check_replaceable, staged_file
    from octavo.recordings import read_data
    from octavo.systems import find_project
    from octavo.trainer.auto import Capacity, auto_project
    from octavo.trainer.learning.search.workers import workers
    from octavo.trainer.project.replacing import check_model_replaceable
    from octavo.trainer.project.settings import parse_settings, with_features
    from octavo.trainer.reports.summary import summarise
    from octavo.trainer.training import train

    if report is not None:
        from octavo.trainer.reports import report as reports

        check_replaceable(report, reports.SIGNATURE, force)
    if save_project is not None:
        check_replaceable(save_project, force=force)
    paths = [path.resolve() for path in (output, report, save_project) if path is not None]
    if len(set(paths)) < len(paths):
        raise OctavoError("the model, the report and the project need different names")
    if window is not None and system != AUTO:
        raise OctavoError("--window is for auto; here, use --set trigger.length_s=SECONDS")
    if sensor is not None and system != AUTO:
        raise OctavoError("--sensor is for auto; a project names its sensor as a board's `source`")
    if system == AUTO and (search or exhaustive):
        raise OctavoError("auto has a search of its own; leave out --search and --exhaustive")
    measure, capacity = None, Capacity()
    if board is not None:
        from octavo.cli.costs import measurer
        from octavo.targets import board_named

        measure, chip = measurer(board), board_named(board)
        capacity_of = Capacity.of_arduino if chip.bootloaders else Capacity
        capacity = capacity_of(chip.flash_bytes, chip.ram_bytes, chip.cycles_per_second)
    flags = {"exhaustive": exhaustive, "min_recall": min_recall, "early_alarm": early_alarm}
    chosen = parse_settings([*(f"reading.{each}" for each in reading or ()), *(settings or ())])
    chosen |= {
        key: value for key, value in flags.items() if value is not None and value is not False
    }
    if alarms:
        chosen["decision.alarms"] = alarms
    if system == AUTO:
        project, dataset = auto_project(data, window, capacity, chosen, simulated, sensor)
    else:
        project, dataset = find_project(system, chosen, search or exhaustive), None
    project = with_features(project, features or ())
    check_model_replaceable(output, project.description, force)
    dataset = dataset or read_data(data, project.description, simulated)
    for note in dataset.notes:
        say(note)
    with workers(jobs, scheduler), progress() as advance:
        run = partial(train, project, dataset, seed, advance, time_budget_s=time_budget)
        training = run(measure=measure)
        if board is None:
            training = fitted_to_default_board(training, run, say)
    summary, replaced = summarise(training), output.exists()
    with ExitStack() as together:
        if report is not None:
            page = together.enter_context(staged_file(report, reports.SIGNATURE, force))
            page.write_bytes(reports.report_page(training).encode())
        if save_project is not None:
            text = project.with_triggers_of(training.description).to_toml()
            together.enter_context(staged_file(save_project, force=force)).write_bytes(
                text.encode()
            )
        training.description.save(output, force)
    show(summary, as_json)
    written = f"{output} in place of an earlier model" if replaced else output
    say(" and ".join([f"Wrote {written}", *(str(at) for at in (report, save_project) if at)]))
    for failure in summary.failures:
        say(f"FAILED: {failure}")
    if summary.failures:
        raise typer.Exit(CHECK_FAILED)
