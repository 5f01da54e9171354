"""The lengths of window that suit a data set."""

from collections import Counter

import numpy as np

from octavo.common.errors import OctavoError
from octavo.recordings import Dataset, LabelledRecording
from octavo.recordings.matching import are_measurements

MIN_SAMPLES, MAX_SAMPLES = 24, 1024
MAX_TRIED = 5
# Many short recordings with a label each are cases, such as gestures or heartbeats.
MIN_SERIES, MAX_SERIES_SAMPLES, MAX_SERIES_SPREAD = 15, 1500, 1.5
# A longer one is more often an activity that goes on, and the board should not wait for all of it.
MAX_SERIES_S = 10


def window_lengths(dataset: Dataset, rate_hz: float, window_s: float | None) -> list[float]:
    """In seconds. There is one if the user gave it, or if each recording is one case."""
    lengths = [len(each.recording) for each in dataset.recordings]
    if window_s is not None:
        if not 1 <= np.round(window_s * rate_hz) <= max(lengths):
            raise OctavoError(
                f"a window must last from one sample, {1 / rate_hz:g} s, to the longest "
                f"recording, {max(lengths) / rate_hz:g} s, and {window_s:g} s does not"
            )
        return [window_s]
    by_recording = [_stretches(each) for each in dataset.recordings]
    stretches = np.sort(np.concatenate(by_recording))
    if not len(stretches):
        raise OctavoError("no label falls on any sample; check the labels' times")
    labelled = [
        (each, length) for each, length in zip(by_recording, lengths, strict=True) if len(each)
    ]
    shortest = min(length for _, length in labelled)
    are_series = all(
        len(each) == 1 and each[0] >= 0.9 * length and length <= MAX_SERIES_SPREAD * shortest
        for each, length in labelled
    )
    is_short = shortest <= min(MAX_SERIES_SAMPLES, MAX_SERIES_S * rate_hz)
    if are_series and len(labelled) >= MIN_SERIES and is_short:
        return [shortest / rate_hz]
    usual = int(np.quantile(stretches, 0.25))
    doubling = [2.0**power for power in range(-12, 21)]
    # Wherever windows happen to start, a stretch of twice their length holds a whole one.
    longest = min(usual / 2, MAX_SAMPLES)
    found = [at for at in doubling if MIN_SAMPLES <= at * rate_hz <= longest]
    whole = [shortest / rate_hz] if are_series and shortest <= 4 * MAX_SAMPLES else []
    return sorted({*found[-MAX_TRIED:], *whole}) or [min(usual, MAX_SAMPLES) / rate_hz]


def _stretches(labelled: LabelledRecording) -> np.ndarray:
    """How many samples each run of one label lasts."""
    samples = np.arange(len(labelled.recording))
    channel = next((each.channel for each in labelled.intervals), None)
    labels = labelled.label_at(channel, samples)
    is_changing = (labels[1:] != labels[:-1]).sum() * MIN_SAMPLES > len(labels)
    if is_changing and are_measurements(Counter(labels.tolist())):
        # A target that is logged beside the signal moves all the time, and ends no stretch.
        labels = np.where(labels == "", "", "target")
    starts = np.append(0, np.flatnonzero(labels[1:] != labels[:-1]) + 1)
    return np.diff(starts, append=len(labels))[labels[starts] != ""]
