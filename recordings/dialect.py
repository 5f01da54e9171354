"""Works out a text table's separator, header and decimal mark from its first lines."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from octavo.recordings.source import Undeclared
from octavo.recordings.table import NO_VALUE
from octavo.recordings.timing import is_time_heading
from octavo.recordings.units import unit_named

SPACES = " "
SEPARATORS = ("\t", ";", "|", ",")
# How many of the first lines are looked at, and how many of those stand for the data.
HEAD_LINES = 400
TYPICAL_LINES = 24
# A header may follow this many rows from before the board's reset, or any number if it has a time.
MAX_STALE_ROWS = 20
# In a row of units, under a column that has none.
NO_UNIT = "-"

Row = list[str]
HeaderTest = Callable[[Row], bool]

_VALUE = re.compile(
    r"[-+\N{MINUS SIGN}]?(\d[\d.,]*(?<!,)|[.,]\d+)([eE][-+]?\d+)?"
    r"|0[xX][\dA-Fa-f]+"
    r"|([\d./-]{8,10},?[ T])?\d+:\d\d[\d:.,]*( ?[APap][Mm]|Z| ?[-+][\d:]+)?"
)
_HEXADECIMAL = re.compile(r"[\dA-Fa-f]{2,8}")
_STALE_START = re.compile(r"[-\d][-\d.,;|\s]*(?=[A-Za-z])")
_BANNER = re.compile(r"=~=~|```|//|sep=.$|.*[A-Za-z]: ?\d+,?$")
_COMMA_NUMBER = re.compile(r"[-+]?[\d.]*,\d+([eE][-+]?\d+)?")
_POINT_NUMBER = re.compile(r"[-+]?[\d,]*\.\d+([eE][-+]?\d+)?")
_PLAIN_NUMBER = re.compile(r"-?\d*\.?\d+")
_MAYBE_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Dialect:
    separator: str
    # The first lines as cells. `header`, `units` and `start`, where the data starts, index them.
    rows: list[Row]
    header: int | None
    units: int | None
    start: int
    # The usual number of cells in a row, and the columns that usually hold numbers or times.
    width: int
    numeric: list[int]
    hexadecimal: bool = False


def has_time(header: Row) -> bool:
    return any(map(is_time_heading, header))


def decimal_mark(path: Path, cells: Iterable[tuple[int, str]], declared: str | None) -> str | None:
    """That of most fractions among the cells, which come with their lines. None if none has one."""
    cells = [(line, cell) for line, cell in cells if "," in cell or "." in cell]
    commas = [(line, cell) for line, cell in cells if _COMMA_NUMBER.fullmatch(cell)]
    points = sum(bool(_POINT_NUMBER.fullmatch(cell)) for _, cell in cells)
    if len(commas) <= points:
        return "." if points else None
    if not all(_MAYBE_THOUSANDS.fullmatch(cell) for _, cell in commas):
        return ","
    if declared is None:
        line, cell = commas[0]
        raise Undeclared(
            f"{path}, line {line}: the comma in {cell!r} may mark decimals or thousands; "
            'remove it, or declare `decimal = ","`'
        )
    return declared


def split(line: str, separator: str) -> Row:
    if separator == SPACES:
        # A unit in brackets stays with its heading.
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+(?: [(\[]\S*[)\]])?', line)]
    if '"' not in line:
        return list(map(str.strip, line.split(separator)))
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
    return list(map(str.strip, cells))


def of_text(lines: list[str], is_header: HeaderTest) -> Dialect | None:
    """For a table of words, whose header is known by its names."""
    for header, line in enumerate(lines):
        for separator in SEPARATORS:
            if is_header(split(line, separator)):
                rows = [split(line, separator) for line in lines]
                units = header + 1 if _is_units_row(rows, header + 1) else None
                return Dialect(separator, rows, header, units, (units or header) + 1, 0, [])
    return None


def of_numbers(lines: list[str]) -> Dialect | None:
    """For a table of numbers, whose header is the fullest row of words above them."""
    typical_lines = [line for line in lines if any(map(str.isdigit, line))]
    # The later half, because titles and details come first.
    typical_lines = typical_lines[len(typical_lines) // 2 :][-TYPICAL_LINES:]
    if not typical_lines:
        return None
    separator = _separator(typical_lines)
    typical = [split(line, separator) for line in typical_lines]
    # The usual line is the one that holds most of the values.
    values: Counter[int] = Counter()
    for row in typical:
        values[len(row)] += 1 + sum(bool(_VALUE.fullmatch(cell)) for cell in row)
    width = values.most_common(1)[0][0]
    rows = [_without_stale_start(line, separator, width) for line in lines]
    typical = [row for row in typical if len(row) == width]
    hexadecimal = _is_hexadecimal(typical)
    is_value = (_HEXADECIMAL if hexadecimal else _VALUE).fullmatch
    numeric = [
        column
        for column in range(width)
        if 2 * sum(bool(is_value(row[column])) for row in typical)
        > sum(row[column].lower() not in NO_VALUE for row in typical)
    ]
    if not numeric:
        return None

    def is_data(row: Row) -> bool:
        cells = [row[column] for column in numeric if column < len(row) and row[column]]
        return 2 * len(cells) > len(numeric) and all(map(is_value, cells))

    def words(index: int) -> int:
        row = rows[index]
        count = sum(bool(cell) and not is_value(cell) for cell in row)
        is_title = count < min(width, 2) or (separator == SPACES and count != width)
        has_data = any(is_value(row[column]) for column in numeric if column < len(row))
        return 0 if is_title or has_data or _BANNER.match(lines[index]) else min(count, width)

    def follows_stale_rows(index: int) -> bool:
        row = rows[index]
        if not (len(row) == width > 1 and is_data(rows[index + 1]) and words(index) > numeric[-1]):
            return False
        # Two words may as well be a message, such as `Error, retrying`.
        may_be_message = separator == SPACES or (width == 2 and " " in lines[index].strip())
        reach = 2 if may_be_message else MAX_STALE_ROWS
        return has_time(row) or index - first <= min(reach, len(rows) // 4)

    first = next((index for index, row in enumerate(rows) if is_data(row)), len(rows))
    if separator == SPACES:
        rows[:first] = [split(line.lstrip("#"), separator) for line in lines[:first]]
    candidates = [index for index in range(first) if words(index)]
    candidates = [index for index in candidates if not _is_units_row(rows, index)] or candidates
    if not any(words(index) > numeric[-1] for index in candidates):
        candidates += itertools.islice(filter(follows_stale_rows, range(first, len(rows) - 1)), 1)
    if not candidates:
        if first == len(rows):
            return None
        first += _starts_in_mid_value(rows[first:], width)
        return Dialect(separator, rows, None, None, first, width, numeric, hexadecimal)
    # Of equally full rows the last is the header, unless it only says that values are missing.
    header = max(reversed(candidates), key=lambda at: (words(at), len(set(rows[at][:width]))))
    units = header + 1 if _is_units_row(rows, header + 1) else None
    start = (units or header) + 1
    return Dialect(separator, rows, header, units, start, width, numeric, hexadecimal)


def _without_stale_start(line: str, separator: str, width: int) -> Row:
    """A reset in mid-row leaves that row's start before the header: `910,12millis,a,b`."""
    if stale := _STALE_START.match(line):
        rest = split(line[stale.end() :], separator)
        if len(rest) == width > 1 and has_time(rest) and not any(map(_VALUE.fullmatch, rest)):
            return rest
    return split(line, separator)


def _starts_in_mid_value(rows: list[Row], width: int) -> bool:
    """Whether the first cell is shorter than those below it, and far from them."""
    if len(rows) > 5 and not rows[0][0]:
        return all(row[0] for row in rows[1:] if len(row) == width)
    cells = [row[0] for row in rows[:20] if len(row) == width and _PLAIN_NUMBER.fullmatch(row[0])]
    if len(cells) < 5 or cells[0] != rows[0][0] or len(cells[0]) >= min(map(len, cells[1:])):
        return False
    own, *others = (abs(float(a) - float(b)) for a, b in itertools.pairwise(cells))
    return own > 10 * max(others)


def _separator(lines: list[str]) -> str:
    def share_of_values(separator: str) -> float:
        rows = [[cell for cell in split(line, separator) if cell] for line in lines]
        if 2 * sum(len(row) > 1 for row in rows) < len(rows):
            return -1
        cells = [cell for row in rows for cell in row]
        return sum(bool(_VALUE.fullmatch(cell)) for cell in cells) / len(cells)

    shares = {each: share_of_values(each) for each in SEPARATORS if each in "".join(lines)}
    best = max(shares, key=shares.__getitem__, default=",")
    punctuated = sum(bool(re.search(r"[,;] |\t", line)) for line in lines)
    if shares.get(best, -1) < 1 and 2 * punctuated < len(lines):
        # Spaces also stand inside dates and words, so they must do better than anything else.
        spaces = share_of_values(SPACES)
        if spaces == 1 or (spaces > 0 and max(shares.values(), default=-1) < 0):
            return SPACES
    return best


def _is_hexadecimal(rows: list[Row]) -> bool:
    cells = [cell for row in rows for cell in row if cell]
    return all(map(_HEXADECIMAL.fullmatch, cells)) and not all(map(_VALUE.fullmatch, cells))


def _is_units_row(rows: list[Row], index: int) -> bool:
    cells = [cell for row in rows[index : index + 1] for cell in row if cell]
    units = sum(bool(unit_named(cell)) or (cell[0] in "([" and cell[-1] in ")]") for cell in cells)
    are_units = 2 * units >= len(cells) or units + cells.count(NO_UNIT) == len(cells)
    return bool(cells) and are_units and not any(map(_VALUE.fullmatch, cells))
