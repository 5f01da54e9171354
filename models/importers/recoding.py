"""What encoders and imputers do to a column: they replace certain values with others."""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import Any

from octavo.models.categories import Category, as_label, codes_of


class Others(Enum):
    KEPT = "kept"
    REFUSED = "refused"


@dataclass(frozen=True, eq=False)
class Recoding:
    table: dict[Category, Any]  # NaN is `math.nan`
    other: Any = Others.KEPT  # what any other value becomes

    def __call__(self, label: Any) -> Any:
        if label is Others.REFUSED:
            return label
        label = as_label(label)
        return self.table.get(label, label if self.other is Others.KEPT else self.other)

    def then(self, later: "Recoding") -> "Recoding":
        keeps = self.other is Others.KEPT
        labels = [*self.table, *later.table] if keeps else self.table
        other = later.other if keeps else later(self.other)
        return Recoding({label: later(self(label)) for label in labels}, other)


class Vocabulary:
    """The values that any step looks for in one input, even if its result is then dropped."""

    def __init__(self) -> None:
        self.known: dict[Category, None] = {}  # to an encoder, in its order
        self.markers: dict[Category, None] = {}  # of a missing value
        self.strict: list[Recoding] = []  # those that refuse some values

    def allows(self, label: Category) -> bool:
        return all(recoding(label) is not Others.REFUSED for recoding in self.strict)

    @property
    def labels(self) -> list[Category]:
        return [label for label in self.known | self.markers if label is not math.nan]

    @cached_property
    def codes(self) -> dict[Category, float]:
        return dict(zip(self.labels, codes_of(self.labels), strict=True))
