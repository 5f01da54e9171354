"""Joins C files whose static names may clash. What two of them both define is kept once."""

import re
from collections import Counter

from octavo.codegen.c.cfile import CFile

COMMENT = r"/\*.*?\*/"
DEFINED = re.compile(
    r"^(?:static|OCTAVO_INLINE|OCTAVO_OUTLINE)\b[\w *]*?(\w+)[(\[]"
    r"|^(?:\}|typedef [\w *]+) (\w+);|^#define (?!OCTAVO_)(\w+)",
    re.MULTILINE,
)
# A name, unless it is a field's, or in a comment, a string or an #include.
NAME = re.compile(rf'{COMMENT}|"[^"\n]*"|#include[^\n]*|(?:->|\.)?\w+', re.DOTALL)


class Linker:
    def __init__(self, c: CFile) -> None:
        self.c = c
        # The names that a definition was given, by its condition and its text without them.
        self._known: dict[tuple[str, str], list[str]] = {}
        for condition, text in c.definitions.values():
            self._known[condition, _pattern(text, {})] = _defined(text)

    def add(self, other: CFile, entry: str, prefix: str, condition: str = "") -> None:
        """Adds what the function `entry` needs. Its other names get the prefix, if they lack it."""
        definitions = _needed(other, entry)
        counts = Counter(name for _, text in definitions.values() for name in _defined(text))
        names = {name: _prefixed(name, prefix) for name in counts}
        for key, (own_condition, text) in definitions.items():
            when, own = _both(condition, own_condition), _defined(text)
            pattern = _pattern(text, names)
            twin = self._known.get(("", pattern)) or self._known.get((when, pattern))
            if twin and entry not in own and all(counts[name] == 1 for name in own):
                names.update(zip(own, twin, strict=True))
                continue
            self._known[when, pattern] = [names[name] for name in own]
            self.c.include(f"{prefix} {key}", when, _renamed(text, names), other.is_table(key))
        for header, conditions in other.kernels.items():
            self.c.kernels.setdefault(header, set()).update(_both(condition, c) for c in conditions)
        self.c.switches |= other.switches


def _defined(text: str) -> list[str]:
    return list(dict.fromkeys("".join(groups) for groups in DEFINED.findall(text)))


def _needed(c: CFile, entry: str) -> dict[str, tuple[str, str]]:
    """SDCC would keep the rest."""
    wanted, kept = {entry}, set()
    for key, (_, text) in reversed(c.definitions.items()):  # each comes after what it uses
        if not (own := _defined(text)) or wanted.intersection(own):
            wanted.update(NAME.findall(text))
            kept.add(key)
    return {key: definition for key, definition in c.definitions.items() if key in kept}


def _prefixed(name: str, prefix: str) -> str:
    return name if name.lower().startswith(f"{prefix.lower()}_") else f"{prefix}_{name}"


def _renamed(text: str, names: dict[str, str]) -> str:
    if "typedef struct" in text and text.rstrip().endswith(";"):  # whose fields keep their names
        return re.sub(r"(?m)(?<=^\} )\w+", lambda match: names.get(match[0], match[0]), text)
    return NAME.sub(lambda match: names.get(match[0], match[0]), text)


def _pattern(text: str, names: dict[str, str]) -> str:
    places = {name: f"${place}" for place, name in enumerate(_defined(text))}
    return _renamed(re.sub(COMMENT, "", text, flags=re.DOTALL), names | places)


def _both(first: str, second: str) -> str:
    second = "" if second == "1" else second
    return f"({first}) && ({second})" if first and second else first or second
