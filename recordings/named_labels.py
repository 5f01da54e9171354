"""Labels that are only written in names: a folder for each class, or files such as wave_3.csv."""

import re
from collections import Counter
from pathlib import Path
from typing import Literal

from octavo.recordings.folders import recording_name

_WORDS_BEFORE_NUMBER = re.compile(r"[^\d.(]*")
# These divide a data set, and say nothing of what was recorded.
_PARTS = {"train", "training", "test", "testing", "val", "valid", "validation"}


def named_label(file: Path, source: str | None) -> str:
    if source == "folders":
        return file.absolute().parent.name
    return _words(recording_name(file)) if source == "files" else ""


def likely_source(files: list[Path]) -> Literal["folders", "files"] | None:
    """Names that differ only from their first digit on, as s01 and s02 do, are no classes."""
    folders = {_words(named_label(file, "folders")).casefold() for file in files}
    if len(folders) > 1 and not folders & {"", *_PARTS}:
        return "folders"
    names = Counter(named_label(file, "files").casefold() for file in files)
    is_repeated = len(names) > 1 and min(names.values()) > 1
    return "files" if is_repeated and names.keys().isdisjoint({"", *_PARTS}) else None


def _words(name: str) -> str:
    return _WORDS_BEFORE_NUMBER.findall(name)[0].strip(" _-")
