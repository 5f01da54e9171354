"""Lets a long loop say how far it is, wherever it is called from."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from typing import TypeVar

# In CPU time, so that a short job stays silent on a busy computer too.
INTERVAL_S = 2.0

Item = TypeVar("Item")
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)


@contextlib.contextmanager
def reporting_to(listener: Callable[[str], None]) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def reporter(what: str) -> Callable[[str], None]:
    """Gives `report(done)`, which reaches the listener, if there is one, once in each interval."""
    last = time.process_time()

    def report(done: str) -> None:
        nonlocal last
        if (listener := _listener.get()) and time.process_time() - last >= INTERVAL_S:
            listener(f"{what}: {done}")
            last = time.process_time()

    return report


def tracked(what: str, items: Collection[Item]) -> Iterator[Item]:
    report = reporter(what)
    for done, item in enumerate(items):
        report(f"{done / len(items):.0%}")
        yield item
