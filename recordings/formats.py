"""Opens a file that holds a table, in whichever format."""

import contextlib
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO, cast

import charset_normalizer
import numpy as np
import pandas as pd

from octavo.common.errors import OctavoError
from octavo.common.progress import reporter
from octavo.pipeline.reading_settings import Reading
from octavo.recordings.delimited import read_numbers, read_words
from octavo.recordings.dialect import HeaderTest
from octavo.recordings.source import NotARecording
from octavo.recordings.spreadsheet import csv_cell
from octavo.recordings.suffixes import WORKBOOKS, advice_on, file_type
from octavo.recordings.table import Table

MAX_BYTES = 1 << 30
BLOCK_CHARACTERS = 1 << 20
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|\x00")
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0e-\x1a\N{REPLACEMENT CHARACTER}]")


def table_blocks(path: Path, reading: Reading) -> Iterator[Table]:
    """A table of numbers, a block of rows at a time."""
    if file_type(path) == ".xml":
        from octavo.recordings.phone_xml import read_xml

        with _opened(path) as file:
            yield read_xml(path, file.read(MAX_BYTES))
        return
    notes: list[str] = []
    for table in read_numbers(path, _texts(path, notes), reading):
        table.notes += notes
        notes.clear()
        yield table


def read_table(path: Path, reading: Reading, is_header: HeaderTest | None = None) -> Table:
    """The whole table. With `is_header` it is one of words, and every cell stays a string."""
    if is_header:
        notes: list[str] = []
        table = read_words(path, "".join(_texts(path, notes)), reading, is_header)
        return replace(table, notes=notes, encoding=encoding_of(path))
    blocks = list(table_blocks(path, reading))
    cells = pd.concat([each.cells for each in blocks], ignore_index=True)
    return replace(blocks[0], cells=cells, lines=np.concatenate([each.lines for each in blocks]))


def encoding_of(path: Path) -> str:
    with _opened(path) as file:
        start = file.read(BLOCK_CHARACTERS)
        # Not in the middle of a UTF-8 character.
        start = start.rstrip(bytes(range(128, 256))) if file.read(1) else start
    # Any that decodes it, in order: Windows-1252 decodes nearly all, and may even look likelier.
    found = charset_normalizer.from_bytes(start, cp_isolation=_ENCODINGS, threshold=1e9)
    return min((each.encoding for each in found), key=_ENCODINGS.index, default="utf_8")


def _texts(path: Path, notes: list[str]) -> Iterator[str]:
    """The file's text in blocks of whole lines, which end in "\\n" but for the file's last."""
    if file_type(path) in WORKBOOKS:
        yield _sheet_as_text(path, notes)
        return
    report = reporter(f"Reading {path}")
    with _opened(path) as file:
        stream, size = io.TextIOWrapper(file, encoding_of(path), "replace", newline=""), 0
        while text := stream.read(BLOCK_CHARACTERS) + stream.readline(BLOCK_CHARACTERS):
            if not size:
                text = _checked_start(path, text)
            if (size := size + len(text)) > MAX_BYTES:
                raise _too_large(path)
            report(f"{size / 1e6:,.0f} MB")
            if "\r" in text:
                text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
            yield _TERMINAL_CODES.sub("", text) if "\x1b" in text or "\0" in text else text
    if not size:
        raise NotARecording(f"{path} is empty")


def _checked_start(path: Path, text: str) -> str:
    start = text[:4096]
    if text.isspace():
        raise NotARecording(f"{path} is empty")
    # Serial logs often start with a few bytes of noise, so only a large share means binary.
    noise, advice = len(_CONTROL_CODES.findall(start)), advice_on({file_type(path)})
    if noise > (len(start) / 50 if advice else len(start) / 15 + 10):
        raise NotARecording(
            f"{path} is not a text table, a workbook, a sound file or a capture{advice}"
        )
    return text.removeprefix("\N{BYTE ORDER MARK}")


@contextlib.contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    if path.stat().st_size > MAX_BYTES:
        raise _too_large(path)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield cast(IO[bytes], file)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise OctavoError(f"{path} is damaged, or is not gzipped: {error}") from None


def _too_large(path: Path) -> OctavoError:
    return OctavoError(f"{path} is over {MAX_BYTES >> 20} MB, the limit for a table; split it")


def _sheet_as_text(path: Path, notes: list[str]) -> str:
    """The sheet with the most rows, as a line of CSV for each."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with _opened(path) as file:
            workbook = CalamineWorkbook.from_filelike(io.BytesIO(file.read(MAX_BYTES)))
        merged = file_type(path) != ".ods"
        sheets = [
            workbook.get_sheet_by_name(name, load_merged_cells=merged)
            for name in workbook.sheet_names
        ]
    except CalamineError as error:
        raise OctavoError(f"{path} is damaged, or is not a workbook: {error}") from None
    sheet = max(sheets, key=lambda each: each.height)
    if others := [each.name for each in sheets if each.height and each is not sheet]:
        notes.append(f"{path}: read the sheet {sheet.name!r}, and not {', '.join(others)}")

    def cell(value: object) -> str:
        if isinstance(value, float):
            return repr(value).removesuffix(".0")
        return csv_cell(" ".join(str(value).splitlines()))

    rows = sheet.to_python(skip_empty_area=False)
    # Cells merged down a column, such as one label beside many rows, hold for each of them.
    for (top, column), (bottom, _) in (merged and sheet.merged_cell_ranges) or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return "".join(",".join(map(cell, row)) + "\n" for row in rows)
