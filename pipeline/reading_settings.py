"""What a user declares about their files, where the files do not say it themselves."""

from typing import Literal

from pydantic import Field

from octavo.common.schema import Schema
from octavo.pipeline.channels import Name


class Reading(Schema):
    # By channel or line: its column's heading, and the unit where the heading has none.
    columns: dict[Name, str] = Field(default_factory=dict)
    units: dict[Name, str] = Field(default_factory=dict)
    # The headings of files that have none, or the wrong number of them.
    header: tuple[str, ...] = ()
    time: str | None = None
    time_unit: Literal["min", "s", "ms", "us", "ns"] | None = None
    # The rate of files that have no time column.
    rate_hz: float | None = Field(default=None, gt=0)
    # The longest pause between two rows that resampling may bridge.
    longest_gap_s: float | None = Field(default=None, gt=0)
    # The headings of the label or target, and of what groups the splits.
    label: str | None = None
    subject: str | None = None
    # What labels a data folder's recordings where nothing else does: their folders' or own names.
    labels_from: Literal["folders", "files", "nothing"] | None = None
    # If given, the only labels allowed, as they are to be spelled.
    labels: tuple[str, ...] = ()
    # The numeric targets that stand for a regressor's scores of 0 and 1.
    target_range: tuple[float, float] | None = None
    decimal: Literal[".", ","] | None = None
    base: Literal[10, 16] = 10
