"""The `octavo` command."""

import atexit
import errno
import gc
import importlib
import itertools
import os
import pkgutil
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from octavo.cli import commands, display
from octavo.common.errors import OctavoError
from octavo.common.progress import reporting_to

BAD_INPUT = 2
_OUTPUT_OPTIONS = ("-o", "--output", "--report", "--plot")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"octavo {version('octavo')}")
        raise typer.Exit


def _octavo(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """From labelled sensor recordings to a flashed 8-bit microcontroller."""


def _application(arguments: list[str]) -> typer.Typer:
    # Plain help: Rich's takes longer to import than everything else here.
    application = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    application.callback()(_octavo)
    names = [module.name for module in pkgutil.iter_modules(commands.__path__)]
    for name in arguments[:1] if arguments and arguments[0] in names else names:
        application.command(name)(importlib.import_module(f"{commands.__name__}.{name}").command)
    return application


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    # Searching the imports for garbage, as they load and at exit, is a fifth of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    warnings.formatwarning = lambda message, *_, **__: f"octavo: warning: {message}\n"
    try:
        try:
            with reporting_to(display.say):
                _application(arguments)(arguments, prog_name="octavo")
        finally:
            _flush_results()
    except (OctavoError, OSError, MemoryError) as error:
        print(f"octavo: {_cause(error, arguments)}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _flush_results() -> None:
    """Here, and not as Python exits, where a failure gives a traceback and another status."""
    try:
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if error.errno != errno.EPIPE:
            raise OctavoError(f"cannot write standard output: {error.strerror}") from None


def _cause(error: Exception, arguments: list[str]) -> str:
    """Running out can strike anywhere, so the files are named from the command line."""
    words = [part for word in arguments for part in word.split("=", word.startswith("--"))]
    outputs = [name for option, name in itertools.pairwise(words) if option in _OUTPUT_OPTIONS]
    code = error.errno if isinstance(error, OSError) else None
    if isinstance(error, MemoryError) or code == errno.ENOMEM:
        inputs = [word for word in words[1:] if word not in outputs and Path(word).exists()]
        return f"out of memory on {', '.join(inputs) or 'this job'}; free some, or split the input"
    if isinstance(error, OSError) and code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        # The error's own name, if it has one, is that of a scratch file.
        name = " or ".join(outputs) or error.filename or "standard output or a temporary file"
        return f"cannot write {name}: {error.strerror}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
