"""How examples are split so that near-copies never sit on both sides."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from octavo.common.errors import OctavoError
from octavo.common.schema import Schema
from octavo.pipeline.outcome import Indices
from octavo.pipeline.triggers.window import Row
from octavo.trainer.data.examples import Examples, Texts
from octavo.trainer.metrics.scoring import scoring_for

TIME_BLOCKS = 10
MAX_LEFT_OUT = 1000
MAX_STRATA = 127
MAX_GROUP_SHARE = 0.75

Split = tuple[Indices, Indices]


class CrossValidation(Schema):
    """How the reported scores are obtained."""

    folds: int = Field(default=5, ge=2, le=100)
    repeats: int = Field(default=1, ge=1, le=100)
    # One fold for each subject, recording or row.
    leave_one_out: bool = False
    by: Literal["auto", "subject", "recording"] = "auto"
    # Also scores a split of rows at random, to show how much that flatters.
    random_split: bool = False


@dataclass(frozen=True)
class Groups:
    # "subject", "recording", "row" or "block of time".
    by: str
    of_row: Indices
    # Each row's first and last sample, where rows of different groups can share samples.
    spans: tuple[Indices, Indices] | None = None

    @property
    def count(self) -> int:
        return len(np.unique(self.of_row))


def find_groups(examples: Examples, by: str = "auto") -> Groups:
    """The coarsest grouping that has at least two labelled groups."""
    recordings, labelled = examples.dataset.recordings, examples.labels != ""
    # By the content of a file's first segment, so that its segments and its copies stay together.
    digests = {each.recording.name: each.digest for each in reversed(recordings)}
    names = {"recording": [digests[each.recording.name] for each in recordings]}
    if any(each.subject for each in recordings):
        names["subject"] = [each.subject or digests[each.recording.name] for each in recordings]
    is_detector = examples.task.decision.kind == "anomaly"
    for level in ("subject", "recording") if by == "auto" else (by,):
        if level in names:
            of_row = np.unique(names[level], return_inverse=True)[1][examples.recording]
            sizes = np.unique(of_row[labelled], return_counts=True)[1]
            # A threshold cannot be learnt from a scrap, and then tested on all the rest.
            is_lopsided = is_detector and sizes.max(initial=0) > MAX_GROUP_SHARE * sizes.sum()
            if len(sizes) > 1 and not (is_lopsided and by == "auto"):
                return Groups(level, of_row)
    if by != "auto":
        raise OctavoError(f"a split by {by} needs labelled data from at least two {by}s")
    if isinstance(examples.task.trigger, Row) and examples.task.decision.kind != "phases":
        return rows_as_groups(examples)
    starts = np.array([each.recording.start_s for each in recordings])
    before = np.rint(starts * examples.description.rate_hz).astype(int)[examples.recording]
    first, last = (before + examples.occurrences.anchors[name] for name in ("start", "end"))
    edges = np.quantile(first[labelled], np.arange(1, TIME_BLOCKS) / TIME_BLOCKS)
    return Groups("block of time", np.searchsorted(edges, first), (first, last))


def rows_as_groups(examples: Examples) -> Groups:
    return Groups("row", np.arange(len(examples)))


def split(labels: Texts, groups: Groups, folds: int, seed: int) -> list[Split]:
    """(training, test) rows. Groups stay whole, and the labels are balanced where they can be."""
    of_row = np.unique(groups.of_row, return_inverse=True)[1]
    labelled = np.flatnonzero(labels != "")
    labelled_groups = np.unique(of_row[labelled])
    if len(labelled_groups) < 2:
        raise OctavoError(f"too little labelled data to split by {groups.by}")
    # A group with no label has nothing to teach or score, so any fold will do.
    fold_of_group = np.zeros(of_row.max() + 1, dtype=int)
    if folds >= len(labelled_groups):
        fold_of_group[labelled_groups] = np.arange(len(labelled_groups))
    else:
        for fold, test in enumerate(_test_rows(labels[labelled], of_row[labelled], folds, seed)):
            fold_of_group[of_row[labelled[test]]] = fold
    fold_of_row = fold_of_group[of_row]
    return [
        _apart(np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold), groups)
        for fold in np.unique(fold_of_row)
    ]


def _apart(training: Indices, test: Indices, groups: Groups) -> Split:
    """Without the training windows that overlap a tested one."""
    if groups.spans is None:
        return training, test
    first, last = groups.spans
    begun = np.searchsorted(np.sort(first[test]), last[training], side="right")
    ended = np.searchsorted(np.sort(last[test]), first[training])
    if (begun > ended).all():
        raise OctavoError("the recording is too short to both learn from and test on")
    return training[begun == ended], test


def _test_rows(labels: Texts, groups: Indices, folds: int, seed: int) -> list[Indices]:
    from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, StratifiedKFold

    counts = np.unique(labels, return_counts=True)[1]
    if len(counts) > MAX_STRATA or counts.max() < folds:
        kind = GroupKFold
    else:
        kind = StratifiedKFold if len(np.unique(groups)) == len(groups) else StratifiedGroupKFold
    splitter = kind(folds, shuffle=True, random_state=seed % 2**32)
    # A class rarer than the folds is warned about, but is split as well as it can be.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return [test for _, test in splitter.split(labels, labels, groups)]


def outer_splits(
    labels: Texts, groups: Groups, validation: CrossValidation, seed: int
) -> list[list[Split]]:
    """The folds of each repeat."""
    if not validation.leave_one_out:
        return [
            split(labels, groups, validation.folds, seed + repeat)
            for repeat in range(validation.repeats)
        ]
    if groups.count > MAX_LEFT_OUT:
        raise OctavoError(
            f"leave_one_out allows {MAX_LEFT_OUT:,} folds, and there are {groups.count:,} "
            f"of {groups.by}; set a number of folds instead"
        )
    return [split(labels, groups, groups.count, seed)]


def inner_splits(examples: Examples, folds: int, seed: int) -> list[Split]:
    """Grouped folds for a recipe's own tuning, as indices into `examples`."""
    return split(scoring_for(examples.task).truth(examples), find_groups(examples), folds, seed)
