"""Results go to standard output; messages and progress to standard error."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

CHECK_FAILED = 1


def say(message: str) -> None:
    print(message, file=sys.stderr)


def print_json(result: Mapping[str, Any]) -> None:
    """Prints strict JSON: a NaN or an infinity becomes null."""
    print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None)))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], title: str = "") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    # Markup is off because cells hold users' text.
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in header:
        table.add_column(name, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    if title:
        console.print(title)
    console.print(table)


def spinner(what: str) -> contextlib.AbstractContextManager[object]:
    """On a terminal, shows that work of unknown length is going on."""
    from rich.console import Console

    return Console(stderr=True).status(what)


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yields `report(what, done, total)`: bars on a terminal, a line per quarter elsewhere."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn

    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    tasks: dict[str, TaskID] = {}
    quarters: dict[str, int] = {}

    def report(what: str, done: int, total: int) -> None:
        quarter = 4 * done // max(total, 1)
        if console.is_terminal:
            if what not in tasks:
                tasks[what] = bars.add_task(what)
            bars.update(tasks[what], completed=done, total=total)
        elif quarters.get(what) != quarter:
            quarters[what] = quarter
            say(f"{what}: {done} of {total}")

    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bars:
        yield report
