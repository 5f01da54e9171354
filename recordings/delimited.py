"""Reads text a block at a time, by one rule: keep the usual lines, and report the rest."""

import io
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from octavo.common.errors import OctavoError
from octavo.pipeline.reading_settings import Reading
from octavo.recordings import dialect as dialects
from octavo.recordings.dialect import HEAD_LINES, NO_UNIT, SPACES, Dialect, HeaderTest, split
from octavo.recordings.logs import Log, log_of, stamp_of, take_stamps
from octavo.recordings.source import NotARecording, Undeclared
from octavo.recordings.spreadsheet import from_text_cell
from octavo.recordings.table import Mask, Table
from octavo.recordings.timing import LOGGED
from octavo.recordings.units import key

MAX_COLUMNS = 4096
_SUMMARIES = ("total", "totals", "sum", "mean", "average")
_STARTS_AS_NUMBER = re.compile(r"\s*[-+.]?\d")
# Under such a heading, a word among the numbers is one more name.
_NAMES_ROWS = re.compile(
    r"(.*[\s_-])?(id|code|name|no\.?)|label|class|target|subject|patient|sample|specimen|case",
    re.IGNORECASE,
)
_WORD = re.compile(r"\[?[^\W\d]")
_RECENT_LINES = 50
_ABOVE = "text above the table"


def read_words(path: Path, text: str, reading: Reading, is_header: HeaderTest) -> Table:
    """A table whose cells all stay strings, and none of whose rows may be skipped."""
    lines = text.removesuffix("\n").split("\n")
    dialect = dialects.of_text(lines[:HEAD_LINES], is_header)
    if dialect is None:
        raise NotARecording(
            f"{path} has no header with the columns recording and label "
            f"in its first {HEAD_LINES} lines"
        )
    table = _empty_table(path, dialect, reading)
    records, table.lines = _records(lines[dialect.start :], dialect.start + 1, dialect.separator)
    for row, record in enumerate(records):
        if _opens_quote(record, dialect.separator):
            raise table.error(row, "a quotation mark is never closed")
    table.cells = _parse(records, table, as_text=True)
    named = len(table.headings)
    if (spare := table.cells[named].notna().to_numpy()).any():
        cause = f"{named + 1} or more cells stand under {named} headings"
        raise table.error(int(spare.argmax()), cause)
    table.leave_out(table.cells.isna().all(axis=1).to_numpy())
    return table


def read_numbers(path: Path, texts: Iterator[str], reading: Reading) -> Iterator[Table]:
    """`texts` are whole lines, but for the file's last. No block that is yielded is empty."""
    start = next(texts)
    reader = _Reader(path, start.split("\n"), reading)
    for text, following in itertools.pairwise(itertools.chain([start], texts, [None])):
        table = reader.block(text or "", is_last=following is None)
        if len(table):
            yield table
    if not reader.kept:
        raise NotARecording(f"{path} has no rows of numbers")
    if reader.misfits > reader.kept / 2 + 2:
        raise OctavoError(
            f"{reader.first_misfit}, and {reader.misfits:,} rows in all are unlike the usual one"
        )


class _Reader:
    def __init__(self, path: Path, lines: list[str], reading: Reading) -> None:
        self._stamp = stamp_of(lines[:HEAD_LINES])
        if self._stamp:
            take_stamps(self._stamp, lines)
        self._log = log_of(lines[:HEAD_LINES], reading.decimal)
        if self._log:
            dialect = _log_dialect(path, self._log, lines[:HEAD_LINES], reading)
        else:
            dialect = _table_dialect(path, lines[:HEAD_LINES], reading)
        self._dialect, self._empty = dialect, _empty_table(path, dialect, reading)
        if self._log:
            self._empty.headings = [
                own or other
                for own, other in zip(self._log.headings, self._empty.headings, strict=True)
            ]
            self._empty.decimal = reading.decimal or "."
        else:
            self._empty.decimal = _decimal_mark(path, dialect, lines, reading)
        self._unusual = f"not a whole row of {', '.join(self._empty.headings)[:100]}"
        self._next_line = 1
        self._recent: list[str] = []
        # Rows, and lines that start like one but have other cells.
        self.kept, self.misfits, self.first_misfit = 0, 0, ""

    def block(self, text: str, is_last: bool) -> Table:
        table, dialect = replace(self._empty), self._dialect
        lines, first = text.removesuffix("\n").split("\n"), self._next_line
        self._next_line += len(lines)
        stamps = take_stamps(self._stamp, lines) if self._stamp else None
        above = dialect.start if first == 1 else 0
        lines = lines[above:]
        if self._log:
            lines, unused = self._log.rewrite(lines, first + above)
            table.skip(unused + (self._log.abandon() if is_last else []), self._unusual)
        records, table.lines = _records(lines, first + above, dialect.separator)
        earlier = (self._recent + records[-_RECENT_LINES:])[-_RECENT_LINES:]
        self._recent = earlier
        if is_last and records and records[-1] and _is_cut(text, earlier, dialect):
            why = "the file ends in mid-line, so its last value may be cut short"
            table.skip(table.lines[-1:], why)
            records[-1] = ""
        table.cells = _parse(records, table, as_text=dialect.hexadecimal)
        if dialect.hexadecimal:
            table.cells = table.cells.map(_from_hexadecimal, na_action="ignore")
        self._keep_usual(table, records)
        if is_last and len(table) and key(str(table.cells[0].iloc[-1])) in _SUMMARIES:
            table.leave_out(table.lines == table.lines[-1], "a summary of the rows above")
        if stamps is not None:
            own = np.array(stamps, dtype=object)[table.lines - first]
            table.cells[len(table.headings)] = pd.Series(own, dtype=object)
            table.headings = [*table.headings, LOGGED]
        self.kept += len(table)
        return table

    def _keep_usual(self, table: Table, records: list[str]) -> None:
        numeric, separator = self._dialect.numeric, self._dialect.separator
        blank = table.cells.isna().to_numpy()
        is_empty = blank.all(axis=1)
        misfit = ~blank[:, len(table.headings)]
        for row in np.flatnonzero(blank[:, numeric[-1]] & ~is_empty).tolist():
            misfit[row] |= len(split(records[row], separator)) <= numeric[-1]
        for row in np.flatnonzero(misfit).tolist():
            if _STARTS_AS_NUMBER.match(records[row]):
                self.misfits += 1
                self.first_misfit = self.first_misfit or (
                    f"{table.place(row)}: {len(split(records[row], separator))} cells stand "
                    f"under {len(table.headings)} headings"
                )
        # A board's messages and repeated headers start with a word, or are mostly words.
        words = np.column_stack([_are_words(table, column) for column in numeric])
        is_text = 2 * words.sum(axis=1) > len(numeric)
        if numeric[0] == 0 and not _NAMES_ROWS.fullmatch(table.headings[0]):
            starts = table.cells[0][words[:, 0]].tolist()
            is_text[words[:, 0]] |= np.array([bool(_WORD.match(str(at))) for at in starts], bool)
        table.skip(table.lines[misfit | is_text], self._unusual)
        table.leave_out(misfit | is_text | is_empty)


def _table_dialect(path: Path, head: list[str], reading: Reading) -> Dialect:
    dialect = dialects.of_numbers(head)
    if dialect is None:
        raise NotARecording(f"{path} has no rows of numbers in its first {HEAD_LINES} lines")
    if dialect.hexadecimal and reading.base != 16:
        cause = "the numbers look hexadecimal; if they are, declare `base = 16`"
        raise Undeclared(f"{path}, line {dialect.start + 1}: {cause}")
    return dialect


def _log_dialect(path: Path, log: Log, head: list[str], reading: Reading) -> Dialect:
    """That of the rows which the log's lines become."""
    if log.may_have_decimal_commas and reading.decimal is None:
        raise Undeclared(
            f"{path}: the comma after each name's first number may mark decimals or part two "
            'values; declare `decimal = ","` or `decimal = "."`'
        )
    width, numeric = len(log.words), [at for at, word in enumerate(log.words) if not word]
    rows = [[line.strip()] for line in head]
    for header, line in enumerate([] if any(log.headings) else head[:-1]):
        names = [cell.strip("'\"") for cell in split(line.strip("()[]{}<> "), ",")]
        is_placed = header <= min(dialects.MAX_STALE_ROWS, len(head) // 4) or dialects.has_time(
            names
        )
        if is_placed and len(names) == width > 1 and all(at[:1].isalpha() for at in names):
            return Dialect("\t", [*rows[:header], names], header, None, header + 1, width, numeric)
    return Dialect("\t", [], None, None, 0, width, numeric)


def _empty_table(path: Path, dialect: Dialect, reading: Reading) -> Table:
    table = Table(
        path=path,
        lines=np.empty(0, np.int32),
        headings=_headings(path, dialect, reading),
        cells=pd.DataFrame(),
        header_line=None if dialect.header is None else dialect.header + 1,
        separator=dialect.separator,
    )
    if dialect.units is not None:
        units = (cell.strip("()[] ") for cell in dialect.rows[dialect.units])
        table.units = {column: unit for column, unit in enumerate(units) if unit != NO_UNIT}
    above = dialect.rows[: dialect.start if dialect.header is None else dialect.header]
    table.skip([index + 1 for index, row in enumerate(above) if any(row)], _ABOVE)
    return table


def _headings(path: Path, dialect: Dialect, reading: Reading) -> list[str]:
    own = [] if dialect.header is None else dialect.rows[dialect.header]
    own = [from_text_cell(heading.lstrip("# ")) for heading in own]
    needed = max(dialect.numeric, default=-1) + 1
    if max(len(own), dialect.width) > MAX_COLUMNS:
        raise OctavoError(f"{path} has more than {MAX_COLUMNS:,} columns, which is the limit")
    if needed <= len(own) > 0:
        names = own
    elif reading.header and needed <= len(reading.header) <= dialect.width:
        names = list(reading.header)
    elif not own and not (reading.header and dialect.rows):
        names = []
    else:
        raise Undeclared(
            f"{path}, line {dialect.start + 1}: {dialect.width} columns stand under "
            f"{len(reading.header or own)} headings; give each column a heading in the file, "
            "or declare `header`"
        )
    names = names + [""] * (dialect.width - len(names))
    return [name or f"column{index + 1}" for index, name in enumerate(names)]


def _decimal_mark(path: Path, dialect: Dialect, lines: list[str], reading: Reading) -> str:
    # The first rows may all be whole numbers, so these are the first that can hold a fraction.
    marks = {".", '"' if dialect.separator == "," else ","}
    numbered = enumerate(lines[dialect.start :], dialect.start + 1)
    marked = ((number, line) for number, line in numbered if not marks.isdisjoint(line))
    cells = (
        (number, cell)
        for number, line in itertools.islice(marked, HEAD_LINES)
        for cell in split(line, dialect.separator)
    )
    return dialects.decimal_mark(path, cells, reading.decimal) or "."


def _opens_quote(text: str, separator: str) -> bool:
    """Whether a cell starts with a quotation mark that is not closed."""
    if '"' not in text:
        return False
    cell_start = r"(?:^|(?<=\s))" if separator == SPACES else rf"(?:^|(?<=[{separator}])) *"
    return any(not closing for closing in re.findall(rf'{cell_start}"(?:[^"]++|"")*+("?)', text))


def _records(lines: list[str], first: int, separator: str) -> tuple[list[str], NDArray[np.int32]]:
    """Joins the lines of a quoted cell. Returns the records, and the line where each starts."""
    records, starts = list(lines), np.ones(len(lines), dtype=bool)
    for index in [index for index, line in enumerate(lines) if '"' in line]:
        if starts[index] and _opens_quote(lines[index], separator):
            for end in range(index + 1, min(index + _RECENT_LINES, len(lines))):
                if '"' in lines[end]:
                    joined = "\n".join(lines[index : end + 1])
                    if not _opens_quote(joined, separator):
                        # Two stray marks in a log close each other, but hardly at a cell's end.
                        if re.search(rf'"\s*([{separator}]|$)', lines[end]):
                            records[index], starts[index + 1 : end + 1] = joined, False
                        break
    numbers = np.flatnonzero(starts).astype(np.int32) + first
    return list(itertools.compress(records, starts.tolist())), numbers


def _parse(records: list[str], table: Table, as_text: bool) -> pd.DataFrame:
    """A row for each record. A spare column after the headed ones shows a cell too many."""
    separator, columns = table.separator, range(len(table.headings) + 1)
    # A quotation mark that is never closed would swallow the lines after it.
    closed = (
        at.replace('"', "'") if '"' in at and _opens_quote(at, separator) else at for at in records
    )
    text = "\n".join([separator.join(map(str, columns)), *closed, ""])
    try:
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=r"\s+" if separator == SPACES else separator,
            usecols=list(columns),
            index_col=False,
            decimal=table.decimal,
            dtype=object if as_text else None,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
        )
    except pd.errors.ParserError as error:
        raise OctavoError(f"{table.path} cannot be read as a table: {error}") from None
    cells.columns = pd.RangeIndex(len(columns))
    return cells


def _from_hexadecimal(cell: str) -> int | str:
    """Eight digits are two's complement, as `Serial.print(n, HEX)` writes a negative number."""
    try:
        return int.from_bytes(int(cell, 16).to_bytes(4), signed=True)
    except (ValueError, OverflowError):
        return cell


def _are_words(table: Table, column: int) -> Mask:
    """The cells that are no number, blank or time."""
    words = table.parsed(column)[1]
    if words.any():
        cells = table.cells[column][words].tolist()
        words[words] = [not _STARTS_AS_NUMBER.match(str(cell)) for cell in cells]
    return words


def _is_cut(text: str, records: list[str], dialect: Dialect) -> bool:
    """Whether the last record may lack its end, judging by those before it.

    Many whole files end without a line break, so that alone does not tell.
    """
    if text.endswith("\n"):
        return False
    *rows, last = (split(record, dialect.separator) for record in records if record)
    rows = [row for row in rows if len(row) > dialect.numeric[-1]]
    if not rows or not last or len(last) < min(map(len, rows)):
        return bool(rows)
    others = {row[len(last) - 1] for row in rows if len(row) >= len(last)}
    if not others or last[-1] in others or not text.endswith(last[-1]):
        return False
    if all(re.fullmatch(r"-?[1-9]\d*|0", cell) for cell in (last[-1], *others)):
        # With one more digit, it would have to be about as large as those above it.
        size, largest = abs(int(last[-1])), max(abs(int(cell)) for cell in others)
        return len(str(size)) < len(str(largest)) and 0 < 10 * size <= 2 * largest
    own, *shapes = (re.sub(r"\d", "0", cell) for cell in (last[-1], *others))
    if any(shape.startswith(own) and shape != own for shape in shapes):
        return True
    decimals = [len(re.findall(r"[.,]0*$|$", shape)[0]) for shape in (own, *shapes)]
    return bool(_STARTS_AS_NUMBER.match(own)) and decimals[0] < max(decimals)
