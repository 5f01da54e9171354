"""Rows that remember their lines, whatever format they came from."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from octavo.common.errors import OctavoError
from octavo.recordings.source import Floats, Texts
from octavo.recordings.spreadsheet import from_text_cell
from octavo.recordings.units import NOT_TEXT, key

Mask = NDArray[np.bool_]

NO_VALUE = ("", "nan", "na", "n/a", "#n/a", "null", "none", "?", "-")
_STATES = {"true": 1, "on": 1, "false": 0, "off": 0}
_MAX_LINES_NAMED = 5
# Beyond any reading, and as far as sums of squares stay finite.
_MAX_NUMBER = 1e100


@dataclass(kw_only=True)
class Lines:
    """Where some rows of a file came from. A file's blocks share `notes` and `skipped`."""

    path: Path
    # The line of each row, counting from 1.
    lines: NDArray[np.int32]
    notes: list[str] = field(default_factory=list)
    # By reason: how many lines, and the first few.
    skipped: dict[str, tuple[int, list[int]]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def place(self, row: int) -> str:
        return f"{self.path}, line {self.lines[row]}"

    def error(self, row: int, cause: str) -> OctavoError:
        return OctavoError(f"{self.place(row)}: {cause}")

    def skip(self, lines: ArrayLike, why: str) -> None:
        if len(new := np.asarray(lines)):
            count, first = self.skipped.get(why, (0, []))
            first = sorted(first + new[:_MAX_LINES_NAMED].tolist())[:_MAX_LINES_NAMED]
            self.skipped[why] = count + len(new), first

    def report(self) -> list[str]:
        """All that the user should know of how the file was read."""
        report = []
        for why, (count, first) in self.skipped.items():
            more = f" and {count - len(first):,} more" if count > len(first) else ""
            shown = ", ".join(map(str, first))
            report.append(f"{self.path}: skipped line{'s' * (count > 1)} {shown}{more}: {why}")
        return report + self.notes

    def leave_out(self, rows: Mask, why: str | None = None) -> None:
        """Only empty rows may go without a reason."""
        if rows.any():
            if why:
                self.skip(self.lines[rows], why)
            self.lines = self.lines[~rows]
            self._keep(~rows)

    def _keep(self, rows: Mask) -> None:
        raise NotImplementedError


@dataclass(kw_only=True)
class Table(Lines):
    """A file's cells, or a block of them."""

    headings: list[str]
    # Columns are numbered from 0. A cell is a number, a string, or NaN if it is blank.
    cells: pd.DataFrame
    header_line: int | None = None
    # By column, from a row of units below the headings.
    units: dict[int, str] = field(default_factory=dict)
    separator: str = ","
    decimal: str = "."
    encoding: str = "utf-8"

    def _keep(self, rows: Mask) -> None:
        self.cells = self.cells[rows].reset_index(drop=True)

    def heading_place(self) -> str:
        return f"{self.path}, line {self.header_line or self.lines[0]}"

    def heading_error(self, cause: str) -> OctavoError:
        return OctavoError(f"{self.heading_place()}: {cause}")

    def find(self, names: Iterable[str | None]) -> int | None:
        """The column with the first of these names that any has."""
        keys = [key(heading) for heading in self.headings]
        for name in filter(None, names):
            if keys.count(key(name)) > 1:
                raise self.heading_error(f"two columns are named {name!r}; rename one")
            if key(name) in keys:
                return keys.index(key(name))
        return None

    def parsed(self, column: int) -> tuple[Floats, Mask]:
        """The numbers, with NaN elsewhere, and which cells hold something that is not one."""
        cells = self.cells[column]
        if pd.api.types.is_numeric_dtype(cells):
            numbers = cells.to_numpy(float)
        else:
            positions, distinct = pd.factorize(cells, use_na_sentinel=False)
            each = [_number(cell, self.decimal) for cell in distinct.tolist()]
            numbers = np.array(each, dtype=float)[positions]
        bad = np.abs(numbers) > _MAX_NUMBER
        return np.where(bad, np.nan, numbers), bad

    def numbers(self, column: int, may_be_blank: bool = False) -> Floats:
        values, bad = self.parsed(column)
        wrong = bad if may_be_blank else np.isnan(values)
        if wrong.any():
            row = int(wrong.argmax())
            raise self.error(row, self.complaint(row, column, "a number"))
        return values

    def complaint(self, row: int, column: int, wanted: str) -> str:
        cell, heading = self.cells[column].iloc[row], self.headings[column]
        if pd.isna(cell):
            return f"{heading} is blank, but needs {wanted}"
        return f"{heading} is {str(cell)[:40]!r}, which is not {wanted}"

    def texts(self, column: int) -> Texts:
        positions, distinct = pd.factorize(self.cells[column], use_na_sentinel=False)
        texts = [_text(cell) for cell in distinct.tolist()]
        for index, text in enumerate(texts):
            if NOT_TEXT in text:
                row = int((positions == index).argmax())
                raise self.error(row, f"{text!r} is not UTF-8 text; save the file as CSV UTF-8")
        return np.array(texts, dtype=object)[positions]


@dataclass(kw_only=True)
class Rows(Lines):
    """What was kept of a whole file: arrays with an item for each row."""

    arrays: dict[str, NDArray[Any]]

    def _keep(self, rows: Mask) -> None:
        for name in self.arrays:
            self.arrays[name] = self.arrays[name][rows]


def gather(blocks: Iterable[tuple[Table, Mapping[str, NDArray[Any]]]]) -> Rows:
    """Joins the arrays made of each block. Numbers grow in place, so memory holds them once."""
    numbers: dict[str, bytearray] = defaultdict(bytearray)
    texts: dict[str, list[Texts]] = defaultdict(list)
    for table, own in blocks:
        last = {**own, "line": table.lines}
        for name, array in last.items():
            if array.dtype == object:
                texts[name].append(array)
            else:
                numbers[name] += array.tobytes()
    arrays: dict[str, NDArray[Any]] = {name: np.concatenate(parts) for name, parts in texts.items()}
    for name, content in numbers.items():
        arrays[name] = np.frombuffer(content, last[name].dtype).reshape(-1, *last[name].shape[1:])
    lines = arrays.pop("line")
    return Rows(
        path=table.path, lines=lines, notes=table.notes, skipped=table.skipped, arrays=arrays
    )


def _number(cell: object, decimal: str) -> float:
    """Infinity stands for a cell that is neither a number nor blank."""
    if isinstance(cell, int | float):
        return cell
    text = str(cell).strip().lower()
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    if text in NO_VALUE:
        return np.nan
    if text in _STATES:
        return _STATES[text]
    if "_" in text or (decimal == "," and "." in text):
        return np.inf
    try:
        return float.fromhex(text) if text.startswith("0x") else float(text.replace(decimal, "."))
    except (ValueError, OverflowError):
        return np.inf


def _text(cell: object) -> str:
    if isinstance(cell, float):
        # One blank makes a column of whole numbers into floats.
        return "" if np.isnan(cell) else str(cell).removesuffix(".0")
    return from_text_cell(unicodedata.normalize("NFC", str(cell)).strip())
