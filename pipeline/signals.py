"""The channels and filter outputs that one task can read."""

import functools
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from octavo.pipeline.channels import MISSING, Channel
from octavo.pipeline.filters import Filter, SignalInfo
from octavo.pipeline.outcome import Floats
from octavo.pipeline.recording import Recording

INPUT = "input"
"""The signal name for the channel that a task is being run on."""


@dataclass(frozen=True)
class Wiring:
    """How a task's signals derive from the channels. Both executions start from this."""

    rate_hz: float
    # By signal name: the column in a recording, and its channel.
    inputs: Mapping[str, tuple[int, Channel]]
    filters: Mapping[str, Filter]
    valve_bit: int | None
    # The most samples by which a feature's span reaches back from an event.
    look_back: int
    # In seconds, if the trigger is a window.
    window_s: float = 0.0

    def samples(self, seconds: float) -> int:
        return round(seconds * self.rate_hz)

    @functools.cached_property
    def signals(self) -> dict[str, SignalInfo]:
        known = {
            name: SignalInfo(channel.gain, channel.zero, channel.min_count, channel.max_count)
            for name, (_, channel) in self.inputs.items()
        }
        for name, stage in self.filters.items():
            if unknown := [source for source in stage.sources if source not in known]:
                raise ValueError(f"filter {name!r} reads {unknown[0]!r}, which is not defined")
            known[name] = stage.describe(known, self.rate_hz)
            if max(-known[name].low, known[name].high) > np.iinfo(np.int16).max:
                raise ValueError(f"the output of filter {name!r} would overflow 16 bits")
        return known

    @property
    def blankable(self) -> set[str]:
        return {name for name, (_, channel) in self.inputs.items() if channel.may_be_blank}

    @property
    def delay(self) -> int:
        return max((info.delay for info in self.signals.values()), default=0)

    @property
    def history(self) -> int:
        return max((info.history for info in self.signals.values()), default=0)

    @property
    def settling(self) -> int:
        return max((info.settling for info in self.signals.values()), default=0)


class Signals:
    """A wiring applied to a recording. Each filter runs once, when first asked for."""

    def __init__(
        self, wiring: Wiring, recording: Recording, shared: dict[Hashable, Any] | None = None
    ) -> None:
        self.wiring = wiring
        self.recording = recording
        self._steps: dict[str, Floats] = {}
        self._shared = {} if shared is None else shared

    def shared(self, key: Hashable, compute: Callable[[], Any]) -> Any:
        """Work that several stages need, such as a spectrum, done once."""
        if key not in self._shared:
            self._shared[key] = compute()
        return self._shared[key]

    def steps(self, name: str) -> Floats:
        """A signal in counts, or in a filter's own steps, where sums of counts stay exact."""
        if name not in self._steps:
            if name in self.wiring.inputs:
                counts = self.recording.counts[:, self.wiring.inputs[name][0]]
                self._steps[name] = np.where(counts == MISSING, np.nan, counts.astype(float))
            else:
                stage = self.wiring.filters[name]
                sources = {source: self.steps(source) for source in stage.sources}
                self._steps[name] = stage.compute(sources, self.wiring.signals, self.wiring.rate_hz)
        return self._steps[name]

    def invalid(self) -> NDArray[np.bool_]:
        """The samples at which some input is outside its valid range."""
        invalid = np.zeros(len(self.recording), dtype=bool)
        for column, channel in self.wiring.inputs.values():
            counts = self.recording.counts[:, column]
            low, high = channel.valid_counts
            outside = (counts < low) | (counts > high)
            invalid |= outside & (counts != MISSING) if channel.may_be_blank else outside
        return invalid
