"""Suggests the scale at which a column's values become counts. It never looks at labels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from octavo.pipeline.channels import Channel
from octavo.pipeline.outcome import Floats

ADC_RANGE, WIDE_RANGE, FULL_RANGE = (0, 1023), (-30_000, 30_000), (-32_767, 32_767)
# The values seen fill under half of the range, as later ones may be larger.
HEADROOM = 2.1
WINDOW_SAMPLES = 50
# Rounding then adds 1% to a window's deviation.
MIN_DEVIATION_COUNTS = 2
MIN_QUARTILE_COUNTS = 20


@dataclass(frozen=True)
class RecordedColumn:
    heading: str
    name: str
    unit: str
    # Its values in each file.
    signals: list[Floats]


def max_gain(signals: Sequence[Floats], are_rows: bool) -> float:
    """The coarsest count that keeps a column's detail. `signals` are its values in each file."""
    if are_rows:
        low, high = np.nanquantile(np.concatenate(signals), [0.25, 0.75])
        return float(high - low) / MIN_QUARTILE_COUNTS or np.inf
    typical = []
    for values in signals:
        length = min(WINDOW_SAMPLES, len(values))
        deviations = values[: len(values) // length * length].reshape(-1, length).std(axis=1)
        # A window that is constant, but for float rounding, has no detail to lose.
        if (varies := deviations > 1e-12 * np.nan_to_num(np.abs(values)).max()).any():
            typical.append(np.median(deviations[varies]))
    # The quieter recordings may be a class of their own.
    return float(np.quantile(typical, 0.25)) / MIN_DEVIATION_COUNTS if typical else np.inf


def scaled(channel: Channel, values: Floats, counts: tuple[int, int], max_gain: float) -> Channel:
    """The channel with those `counts`. Its gain exceeds `max_gain` only if the values demand it."""
    bottom, top = counts
    channel, seen = channel.replace(min_count=bottom, max_count=top), values[np.isfinite(values)]
    if not channel.unit and bottom <= seen.min() <= seen.max() <= top and not (seen % 1).any():
        return channel
    low, high = seen.min(), seen.max()
    gain = HEADROOM * (high - low or abs(high) or 1) / (top - bottom)
    if gain > max_gain and counts == WIDE_RANGE:
        # Better that a few wild values saturate than that they flatten all the others.
        low, high = np.quantile(seen, [0.01, 0.99])
        gain = max(max_gain, 1.2 * (high - low) / (top - bottom))
    gain = float(f"{gain:.2g}")
    return channel.replace(gain=gain, zero=round((top + bottom) / 2 - (high + low) / 2 / gain))


def keeps_detail(channel: Channel, max_gain: float) -> bool:
    """Whole numbers that are taken as they stand lose nothing."""
    return channel.gain <= 1.1 * max_gain or (channel.gain, channel.zero) == (1, 0)
