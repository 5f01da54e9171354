"""Reads a data folder, or one labelled file, into labelled recordings for the trainer."""

import functools
import hashlib
import itertools
import math
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from octavo.common.errors import OctavoError
from octavo.common.progress import tracked
from octavo.common.wording import some
from octavo.pipeline.description import Description
from octavo.pipeline.recording import Recording
from octavo.recordings.files import read_source
from octavo.recordings.folders import LABELS, recording_name, required_files
from octavo.recordings.labels import Interval
from octavo.recordings.matching import (
    MAX_CODES,
    are_measurements,
    from_start,
    intervals_by_file,
    spellings,
)
from octavo.recordings.named_labels import named_label
from octavo.recordings.source import NotARecording, Source, Texts
from octavo.recordings.units import key

# Times are written with a few decimals, so a bound this near a sample is on it.
_SLACK_SAMPLES = 0.01
_MIN_COPIED_SAMPLES = 50
_MAX_FILES_NAMED = 5


@dataclass(frozen=True)
class LabelledRecording:
    recording: Recording
    rate_hz: float
    subject: str | None = None
    intervals: tuple[Interval, ...] = ()
    # From the recording's own label column. Intervals take precedence.
    sample_labels: Texts | None = None

    @property
    def group(self) -> str:
        """What must stay on one side of a split."""
        return self.subject or self.recording.name

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.recording.counts.astype("<i2").tobytes()).hexdigest()[:16]

    def label_at(self, channel: str | None, sample_indices: ArrayLike) -> NDArray[np.str_]:
        """The label of each sample, or "" where it has none."""
        indices, positions = np.unique(np.asarray(sample_indices, np.int64), return_inverse=True)
        labels = np.full(len(indices), "", dtype=object)
        if self.sample_labels is not None:
            inside = (indices >= 0) & (indices < len(self.recording))
            labels[inside] = self.sample_labels[indices[inside]]
        for interval in self.intervals:
            if interval.channel in (None, channel):
                samples = self.samples_of(interval)
                start, stop = np.searchsorted(indices, [samples.start, samples.stop])
                labels[start:stop] = interval.label
        return labels.astype(str)[positions]

    def samples_of(self, interval: Interval) -> slice:
        def first_from(time_s: float) -> int:
            index = math.ceil((time_s - self.recording.start_s) * self.rate_hz - _SLACK_SAMPLES)
            return min(max(index, 0), len(self.recording))

        return slice(
            0 if interval.start_s is None else first_from(interval.start_s),
            len(self.recording) if interval.end_s is None else first_from(interval.end_s),
        )


@dataclass(frozen=True)
class Dataset:
    recordings: list[LabelledRecording]
    # False means only that nothing marks the data as simulated.
    simulated: bool
    notes: list[str]

    @functools.cached_property
    def label_counts(self) -> Counter[str]:
        """How many intervals and labelled samples have each label."""
        # Each segment of a file has all of that file's intervals.
        intervals = {each for recording in self.recordings for each in recording.intervals}
        counts = Counter(each.label for each in intervals)
        for each in self.recordings:
            counts.update(() if each.sample_labels is None else each.sample_labels.tolist())
        del counts[""]
        return counts

    @property
    def labels(self) -> list[str]:
        return sorted(self.label_counts)

    @functools.cached_property
    def digest(self) -> str:
        """A hash of the samples, labels and groups, whatever files they came in."""
        digest = hashlib.sha256()
        for each in self.recordings:
            spans = sorted(
                (each.samples_of(at).indices(len(each.recording)), at.channel or "", at.label)
                for at in each.intervals
            )
            digest.update(repr((each.digest, each.group, spans)).encode())
            if each.recording.lines is not None:
                digest.update(each.recording.lines.astype("<u2").tobytes())
            if each.sample_labels is not None:
                digest.update("\n".join(each.sample_labels).encode())
        return digest.hexdigest()[:16]


def read_data(
    path: Path | str,
    description: Description,
    simulated: bool = False,
    *,
    require_labels: bool = True,
) -> Dataset:
    """`simulated` marks data that does not say so itself."""
    path = Path(path)
    folder = path if path.is_dir() else path.parent
    files, strays = required_files(path)
    names = _names(files, folder)
    notes = [f"{path}: not recordings, so left out: {_paths(strays, folder)}"] if strays else []
    intervals = intervals_by_file(path, files, description, notes)

    sources: dict[Path, Source] = {}
    for file in tracked(f"Reading {path}", files):
        try:
            sources[file] = read_source(file, description)
        except NotARecording as error:
            if intervals[file] or (file == files[-1] and not sources):
                raise
            notes.append(f"left out {error}")
    notes += _file_notes(sources)

    has_labels = any(each.labels is not None for each in sources.values()) or any(
        each.label for own in intervals.values() for each in own
    )
    for file in sources if path.is_dir() and not has_labels else ():
        if label := named_label(file, description.reading.labels_from):
            intervals[file].append(Interval(file.name, label, place=str(file)))

    recordings: list[LabelledRecording] = []
    unlabelled = []
    top = Path(os.path.commonpath([file.parent for file in sources]))
    for file, source in sources.items():
        subfolder = _subject_folder(file, top, source, intervals[file])
        parts = list(_labelled(source, names[file], subfolder, intervals[file], description))
        notes += _outside(parts, file)
        recordings += parts
        if source.labels is None and not parts[0].intervals:
            unlabelled.append(file)
    kinds = {task.decision.kind for task in description.tasks}
    if require_labels and kinds != {"anomaly"} and len(unlabelled) == len(sources):
        raise OctavoError(
            f"{path} has no labels: add a {LABELS} with the columns recording and label, or a "
            "label column (`label` under [reading] in the project file names another); "
            "for a folder of each class, pass --reading labels_from=folders"
        )
    if 0 < len(unlabelled) < len(sources):
        notes.append(f"{path}: no labels for {_paths(unlabelled, folder)}")
    notes += _split_risks(recordings, description, path)
    simulated = simulated or any(source.simulated for source in sources.values())
    dataset = Dataset(_respelled(recordings, description, path), simulated, notes)
    _check_classes(dataset, description, path)
    return dataset


def _file_notes(sources: dict[Path, Source]) -> list[str]:
    """One logger leaves the same banner in every file, and that is said once."""
    alike: dict[str, list[str]] = defaultdict(list)
    for file, source in sources.items():
        for note in source.notes:
            alike[note.removeprefix(str(file))].append(note)
    return [
        first + f" (likewise in {len(others):,} more file{'s' * (len(others) > 1)})" * bool(others)
        for first, *others in alike.values()
    ]


def _check_classes(dataset: Dataset, description: Description, path: Path) -> None:
    """Refuses to let a classifier that is yet to be trained make a class of each numeric target."""
    kinds = {task.decision.kind for task in description.tasks if task.model is None}
    if kinds != {"class"} or description.reading.labels:
        return
    labels = dataset.label_counts
    if len(labels) > MAX_CODES and are_measurements(labels):
        raise OctavoError(
            f"{path}: the labels are {len(labels):,} different numbers, and each would become a "
            "class. For a regressor, start the project with `octavo init --from`; "
            "if they are classes, list them as `labels` under [reading]"
        )


def _subject_folder(file: Path, top: Path, source: Source, intervals: list[Interval]) -> str | None:
    if file.parent == top:
        return None
    name = file.relative_to(top).parts[0]
    labels = {each.label for each in intervals}.union(
        () if source.labels is None else source.labels
    )
    return None if key(name) in map(key, labels) else name


def _split_risks(
    recordings: list[LabelledRecording], description: Description, path: Path
) -> list[str]:
    """Notes on what could put the same subject, or the same samples, on both sides of a split."""
    notes = []
    unnamed = [each.recording.name for each in recordings if not each.subject]
    if unnamed and (description.reading.subject or len(unnamed) < len(recordings)):
        heading = description.reading.subject or "subject"
        notes.append(
            f"{path}: no {heading} is given for {len(unnamed):,} recording(s), such as {unnamed[0]}"
        )
    names: dict[str, str] = {}
    # Stretches between two gaps may be so short as to be alike by chance.
    parts = Counter(each.recording.name for each in recordings)
    for each in recordings:
        name = each.recording.name
        if parts[name] > 1 and len(each.recording) < _MIN_COPIED_SAMPLES:
            continue
        if (first := names.setdefault(each.digest, name)) != name:
            notes.append(f"{path}: {first} and {name} hold the same samples")
    return list(dict.fromkeys(notes))


def _names(files: list[Path], folder: Path) -> dict[Path, str]:
    """Each file's stem, with its subfolder where two stems are alike."""
    stems = {file: recording_name(file) for file in files}
    if len(set(stems.values())) == len(files):
        return stems
    owners: dict[str, Path] = {}
    for file, stem in stems.items():
        name = file.with_name(stem).relative_to(folder).as_posix()
        if owners.setdefault(name, file) != file:
            raise OctavoError(
                f"{owners[name]} and {file} are both the recording {name!r}; keep one"
            )
    return {file: name for name, file in owners.items()}


def _labelled(
    source: Source,
    name: str,
    subfolder: str | None,
    intervals: list[Interval],
    description: Description,
) -> Iterator[LabelledRecording]:
    subject = next((each.subject for each in intervals if each.subject), None)
    labelled = tuple(from_start(each, source.started) for each in intervals if each.label)
    rate_hz = source.rate_hz or description.rate_hz
    ends = itertools.accumulate(map(len, source.segments))
    for segment, end in zip(source.segments, ends, strict=True):
        rows = slice(end - len(segment), end)
        subjects = None if source.subjects is None else source.subjects[rows]
        for part, own_subject in _by_subject(len(segment), subjects):
            recording = Recording(
                name,
                segment.counts[part],
                None if segment.lines is None else segment.lines[part],
                segment.start_s + part.start / rate_hz,
                segment.origin + part.start,
            )
            labels = None if source.labels is None else source.labels[rows][part]
            yield LabelledRecording(
                recording,
                rate_hz,
                subject or own_subject or subfolder,
                labelled,
                labels,
            )


def _by_subject(length: int, subjects: Texts | None) -> list[tuple[slice, str | None]]:
    if subjects is None:
        return [(slice(0, length), None)]
    edges = [0, *(np.flatnonzero(subjects[1:] != subjects[:-1]) + 1).tolist(), length]
    return [(slice(start, end), subjects[start]) for start, end in itertools.pairwise(edges)]


def _outside(parts: list[LabelledRecording], file: Path) -> list[str]:
    first, last = parts[0], parts[-1]
    start_s = first.recording.start_s
    end_s = last.recording.start_s + len(last.recording) / last.rate_hz
    return [
        f"{each.place}: the interval lies outside {file.name}, which runs from "
        f"{start_s:g} to {end_s:g} s"
        for each in first.intervals
        if (each.start_s is not None and each.start_s > end_s)
        or (each.end_s is not None and each.end_s < start_s)
    ]


def _respelled(
    recordings: list[LabelledRecording], description: Description, path: Path
) -> list[LabelledRecording]:
    """Makes one label, or subject, of those that differ only in case and spacing."""
    places: dict[str, str] = {}
    for each in recordings:
        for interval in each.intervals:
            places.setdefault(interval.label, interval.place)
        for label in dict.fromkeys(() if each.sample_labels is None else each.sample_labels):
            places.setdefault(label, f"{path}, recording {each.recording.name}")
    labels = spellings(places, description)
    respell = np.vectorize(labels.get, otypes=[object])
    subjects: dict[str, str] = {}
    return [
        replace(
            each,
            subject=each.subject and subjects.setdefault(each.subject.casefold(), each.subject),
            intervals=tuple(replace(at, label=labels[at.label]) for at in each.intervals),
            sample_labels=None if each.sample_labels is None else respell(each.sample_labels),
        )
        for each in recordings
    ]


def _paths(files: list[Path], folder: Path) -> str:
    return some([file.relative_to(folder).as_posix() for file in files], _MAX_FILES_NAMED)
