"""`labels.csv`: which stretch of which recording has which label."""

import math
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from octavo.common.errors import OctavoError
from octavo.pipeline.reading_settings import Reading
from octavo.recordings.spreadsheet import as_text_cell, csv_cell
from octavo.recordings.units import COUNTS, key, split_heading, unit_named

if TYPE_CHECKING:
    from octavo.recordings.table import Table

LABEL_HEADINGS = ("label", "target", "class")
SUBJECT_HEADINGS = tuple(
    noun + suffix
    for noun in ("subject", "patient", "participant", "person", "volunteer", "wearer", "user")
    for suffix in ("", "_id", "_no", "_number", "_code", "_name")
)
_RECORDING_HEADINGS = ("recording", "file", "filename", "recording_id", "recording_name")
_CHANNEL_HEADINGS = tuple(
    noun + suffix
    for noun in ("cavity", "channel", "balloon", "chamber", "sensor")
    for suffix in ("", "_id", "_name")
)
# A time's heading is one of these words, with any of `_TIME_WORDS` and a unit.
_BOUND_WORDS = {
    "start_s": {"start", "begin", "from", "onset", "started", "starts", "t0", "tmin"},
    "end_s": {"end", "stop", "to", "offset", "until", "finish", "ended", "ends", "t1", "tmax"},
    "duration_s": {"duration", "length"},
}
_START_OR_END = _BOUND_WORDS["start_s"] | _BOUND_WORDS["end_s"]
_TIME_WORDS = {"t", "time", "timestamp", "at", "when", "unix", "in"}
# Of the other columns: words for what may be a subject, and for what is no time or subject.
_GROUP_WORDS = {
    *("subject", "subj", "patient", "participant", "person", "individual", "who", "pid", "animal"),
    *("mouse", "rat", "donor", "specimen", "rig", "device", "machine", "session", "group"),
}
_REMARK_WORDS = {
    *("annotator", "annotated", "labeller", "labeler", "labelled", "labeled", "rater", "reviewer"),
    *("author", "operator", "by", "created", "updated", "modified", "confidence", "score"),
    *("quality", "severity", "label", "class", "category", "type", "fold", "split", "version"),
    *("firmware", "age", "sex", "gender", "weight", "height", "size", "rate", "n", "count"),
    *("mm", "reason", "note", "notes", "comment", "comments", "remark", "remarks"),
}
_FREE_TEXT = ("note", "comment", "remark", "description")
_MAX_STRAY_BYTES = 1 << 22
_DATE = re.compile(r"\d{1,4}([-./])\d\d?\1\d{1,4}")
# `column1` stands for a blank heading.
_INDEX = re.compile(r"(column|unnamed|row)\d*|index|idx|id|i|no|nr|number")
_CODE = re.compile(r"[^\W\d_]+[ _-]?\d+")


@dataclass(frozen=True)
class Interval:
    """From `start_s` up to, but not including, `end_s`. None stands for all."""

    recording: str
    label: str
    channel: str | None = None
    start_s: float | None = None
    end_s: float | None = None
    subject: str | None = None
    # Where it was read: in words, and as a row of `labels_table(file)`.
    place: str = field(default="", compare=False)
    file: Path | None = field(default=None, compare=False)
    row: int = field(default=0, compare=False)


def format_labels(intervals: Iterable[Interval], channel_heading: str = "channel") -> str:
    intervals = list(intervals)
    fields = ["recording", "channel", "start_s", "end_s", "label"]
    if any(each.subject for each in intervals):
        fields.append("subject")
    rows = [[channel_heading if name == "channel" else name for name in fields]]
    rows += [[label_cell(getattr(each, name)) for name in fields] for each in intervals]
    return "".join(",".join(map(csv_cell, row)) + "\n" for row in rows)


def label_cell(value: str | float | None) -> str:
    if value is None or isinstance(value, str):
        return as_text_cell(value or "")
    return str(round(float(value), 6))


def read_labels(
    path: Path,
    reading: Reading | None = None,
    notes: list[str] | None = None,
    channels: Collection[str] = (),
) -> list[Interval]:
    """`channels` are the names by which a column of channels is known, whatever its heading."""
    reading = reading or Reading()
    table = labels_table(path, reading)
    columns = label_columns(table, reading, channels)
    intervals = intervals_of(table, columns)
    _check_other_columns(table, columns, channels)
    if notes is not None:
        if "subject" in columns and columns["subject"] != _headed_subject(table, reading):
            heading = table.headings[columns["subject"]]
            table.notes.append(
                f"{table.path}: took the column {heading!r} for subjects, so that each stays on "
                f"one side of every split. If it is something else, head it 'note {heading}'"
            )
        notes += table.report()
        # A row may be there only to give its recording a subject.
        blank = [at for at in intervals if not (at.label or (at.subject and at.start_s is None))]
        if "label" in columns and blank:
            notes.append(
                f"{blank[0].place}: the label is blank, as in {len(blank):,} row(s) in all"
            )
        if half := [at for at in intervals if (at.start_s is None) != (at.end_s is None)]:
            notes.append(
                f"{half[0].place}: one time is blank, as in {len(half):,} row(s) in all, "
                "so the label reaches that end of the recording"
            )
    return intervals


def labels_table(path: Path, reading: Reading) -> "Table":
    from octavo.recordings.formats import read_table

    def is_header(cells: list[str]) -> bool:
        return len(cells) > 1 and not set(map(key, cells)).isdisjoint(_RECORDING_HEADINGS)

    table = read_table(path, Reading(), is_header)
    table.decimal = decimal_of_times(table, reading) or "."
    return table


def decimal_of_times(table: "Table", reading: Reading) -> str | None:
    """A label or a name may look like a number too, and tells nothing of the decimal mark."""
    from octavo.recordings.dialect import decimal_mark

    columns = (table.texts(column) for column in _time_columns(table).values())
    cells = (pair for texts in columns for pair in zip(table.lines.tolist(), texts, strict=True))
    return decimal_mark(table.path, cells, reading.decimal)


def is_labels_table(path: Path) -> bool:
    """Whether it has a labels file's headings. A large file is a recording, whatever it has."""
    from octavo.recordings.timing import is_time_heading

    try:
        return path.stat().st_size <= _MAX_STRAY_BYTES and not any(
            map(is_time_heading, labels_table(path, Reading(decimal=".")).headings)
        )
    except OctavoError:
        return False


def label_columns(
    table: "Table", reading: Reading, channels: Collection[str] = ()
) -> dict[str, int]:
    """The column of each of `Interval`'s fields that has one."""
    found = {
        "recording": table.find(_RECORDING_HEADINGS),
        "label": table.find([reading.label, *LABEL_HEADINGS]),
        "channel": table.find(_CHANNEL_HEADINGS),
        "subject": _headed_subject(table, reading),
    }
    if found["label"] is None and found["subject"] is None:
        raise table.heading_error(f"the column {reading.label or 'label'} is missing")
    if found["channel"] is not None and _names_parts(table, found["channel"], channels):
        found["channel"] = None
    if (user := found["subject"]) is not None and key(table.headings[user]).startswith("user"):
        # Two users in one recording are those who labelled it.
        pairs = _pairs(table, found["recording"] or 0, user)
        found["subject"] = user if len(pairs) == len(dict(pairs)) else None
    times = _time_columns(table)
    if len(times) == 1:
        raise table.heading_error(
            f"the column {'end_s' if 'start_s' in times else 'start_s'} is missing from "
            f"{', '.join(table.headings)}; give both times or neither"
        )
    columns = {name: column for name, column in found.items() if column is not None} | times
    if "subject" not in columns:
        # Grouping by too much only makes scores cautious, while too little flatters them.
        for column in _other_columns(table, columns):
            is_free = not (_is_remark(table, column) or _names_channels(table, column, channels))
            if is_free and _may_be_subject(table, column, columns):
                return columns | {"subject": column}
    return columns


def _headed_subject(table: "Table", reading: Reading) -> int | None:
    return table.find([reading.subject, *SUBJECT_HEADINGS, "sitting"])


def _time_columns(table: "Table") -> dict[str, int]:
    """Of two columns that could be one time, that with our own heading, or else the first."""
    found: dict[str, int] = {}
    for column, heading in enumerate(table.headings):
        own = _words(heading) - _TIME_WORDS
        for name, words in _BOUND_WORDS.items():
            if own and own <= words and (name not in found or key(heading) == key(name)):
                found[name] = column
    if "start_s" not in found or "end_s" in found:
        found.pop("duration_s", None)
    return found


def _names_parts(table: "Table", column: int, channels: Collection[str]) -> bool:
    """Whether a `sensor` column says which part was fitted, as in MPX5700, and not a channel."""
    cells = set(map(key, table.texts(column))) - {""}
    is_sensor = key(table.headings[column]).startswith("sensor")
    are_others = bool(channels and cells) and cells.isdisjoint(map(key, channels))
    return is_sensor and are_others and not any(map(str.isdecimal, cells))


def _names_channels(table: "Table", column: int, channels: Collection[str]) -> bool:
    cells = set(map(key, table.texts(column))) - {""}
    return bool(cells) and cells <= set(map(key, channels))


def _words(heading: str) -> set[str]:
    """The words of `t_start (s)`, `startTime` or `tstart`, without the unit."""
    name = split_heading(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading))[0].casefold()
    name = re.sub(r"time(stamp)?|^t(?=start|begin|end|stop)", r" \g<0> ", name)
    return set(re.findall(r"[^\W_]+", name))


def _other_columns(table: "Table", columns: dict[str, int]) -> list[int]:
    return [
        column
        for column, heading in enumerate(table.headings)
        if column not in columns.values()
        and not heading.casefold().startswith(_FREE_TEXT)
        and table.texts(column).any()
    ]


def _check_other_columns(
    table: "Table", columns: dict[str, int], channels: Collection[str]
) -> None:
    """Ignoring a time or a channel would widen the labels."""
    ignored = _other_columns(table, columns)
    others = [column for column in ignored if not _is_remark(table, column)]
    for column in ignored:
        if "channel" not in columns and _names_channels(table, column, channels):
            what, headings = "channels", "it channel"
        elif column in others and "start_s" not in columns and _may_be_time(table, column, others):
            what, headings = "times", "the times start_s and end_s"
        else:
            continue
        heading = table.headings[column]
        raise table.heading_error(
            f"the column {heading!r} may hold {what}. If it does, head {headings}; "
            f"if not, head it 'note {heading}'"
        )
    if ignored:
        headings = ", ".join(table.headings[column] for column in ignored)
        table.notes.append(f"{table.path}: ignored the column(s) {headings}")


def _is_remark(table: "Table", column: int) -> bool:
    """Whether it is plainly about something else, such as who gave the label, or the day."""
    heading, texts = table.headings[column], table.texts(column).tolist()
    words, unit = _words(heading), unit_named(split_heading(heading)[1])
    if unit and unit.name != COUNTS:
        return unit.quantity != "time"
    if words & _REMARK_WORDS and words.isdisjoint(_START_OR_END | _GROUP_WORDS):
        return True
    is_index = any(texts == [str(at + first) for at in range(len(texts))] for first in (0, 1))
    are_dates = all(_DATE.fullmatch(text) for text in texts if text)
    return are_dates or (is_index and bool(_INDEX.fullmatch(key(heading))))


def _may_be_time(table: "Table", column: int, others: list[int]) -> bool:
    heading, texts = table.headings[column], set(table.texts(column))
    words, unit = _words(heading), unit_named(split_heading(heading)[1] or heading)
    is_named = words & _START_OR_END or (words and words <= _TIME_WORDS)
    has_unit = unit and unit.quantity == "time" and words.isdisjoint(_BOUND_WORDS["duration_s"])
    # A flag's name may only look like a time's, as with `to_check`, or a diagnosis of MS.
    if (is_named or has_unit) and re.search(r"\d", "".join(texts - {"0", "1"})):
        return True
    if column + 1 not in others:
        return False
    # In any language, a start stands before its end.
    rows = zip(*(map(as_number, table.texts(at)) for at in (column, column + 1)), strict=True)
    spans = [end - start for start, end in rows if start is not None and end is not None]
    return min(spans, default=0) > 0


def _may_be_subject(table: "Table", column: int, columns: dict[str, int]) -> bool:
    """Whether it puts the recordings into groups, under a name or with codes such as `p07`."""
    pairs = _pairs(table, columns["recording"], column)
    groups, words = {group for _, group in pairs}, _words(table.headings[column])
    is_grouping = 1 < len(groups) < len(pairs) == len(dict(pairs))
    if "label" in columns:
        # A `group` of patients and one of controls only restates the labels.
        labelled = _pairs(table, column, columns["label"])
        is_grouping &= not (len(labelled) == len(groups) == len(set(dict(labelled).values())))
    is_named = bool(words & _GROUP_WORDS) or words in ({"id"}, {"name"})
    return is_grouping and (is_named or all(map(_CODE.fullmatch, groups)))


def _pairs(table: "Table", first: int, second: int) -> set[tuple[str, str]]:
    """The distinct pairs of cells in two columns, where the second is not blank."""
    return {pair for pair in zip(table.texts(first), table.texts(second), strict=True) if pair[1]}


def as_number(text: str) -> float | None:
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return None


def seconds_in_unit(table: "Table", column: int) -> float:
    written = split_heading(table.headings[column])[1] or table.units.get(column) or "s"
    if not (unit := unit_named(written)) or unit.quantity != "time":
        raise table.heading_error(f"{table.headings[column]} is in {written!r}; use seconds")
    return unit.factor


def intervals_of(table: "Table", columns: dict[str, int]) -> list[Interval]:
    """One for each row."""

    def texts(name: str) -> list[str]:
        return table.texts(columns[name]).tolist() if name in columns else [""] * len(table)

    def times(name: str) -> list[float | None]:
        if name not in columns:
            return [None] * len(table)
        seconds = table.numbers(columns[name], True) * seconds_in_unit(table, columns[name])
        return [None if math.isnan(time) else time for time in seconds.tolist()]

    recordings, labels, channels, subjects = map(
        texts, ("recording", "label", "channel", "subject")
    )
    last = "duration_s" if "duration_s" in columns else "end_s"
    intervals = []
    for row, (start, end) in enumerate(zip(times("start_s"), times(last), strict=True)):
        if last == "duration_s" and end is not None:
            end += start or 0
        if not recordings[row]:
            raise table.error(row, "the recording is blank")
        if (start is None) != (end is None):
            # A blank bound is the recording's own, but "n/a" says that it is not known.
            column = columns["start_s" if start is None else last]
            if isinstance(table.cells[column].iloc[row], str):
                raise table.error(row, table.complaint(row, column, "a number"))
        if start is not None and end is not None and end < start:
            raise table.error(row, f"the interval ends at {end:g} s, before its start, {start:g} s")
        channel, subject = channels[row] or None, subjects[row] or None
        place = table.place(row), table.path, row
        intervals.append(
            Interval(recordings[row], labels[row], channel, start, end, subject, *place)
        )
    return intervals
