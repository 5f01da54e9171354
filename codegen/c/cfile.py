"""A C file under construction, which holds only the tables, functions and kernels that it uses."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from octavo.codegen.c.kernels import use_macro
from octavo.codegen.c.tables import dtype_of, far_table, table
from octavo.codegen.c.templates import render_block


class CFile:
    """Each part is defined when it is first asked for, and so ahead of the code that asked."""

    def __init__(self, **variables: Any) -> None:
        self.variables = variables  # for every template
        self.definitions: dict[str, tuple[str, str]] = {}  # by name: an #if condition, and the C
        self.kernels: dict[str, set[str]] = {}  # by header: the conditions under which it is needed
        self.switches: set[str] = set()  # macros that configure the kernels
        self.table_bytes = 0
        self.introduction = ""
        self._tables: dict[str, Any] = {}
        self._condition = ""

    @contextmanager
    def only_if(self, condition: str) -> Iterator[None]:
        """What is first needed inside is compiled only under a preprocessor condition."""
        outer, self._condition = self._condition, condition or self._condition
        yield
        self._condition = outer

    def uses(self, *kernels: str) -> str:
        """Takes kernels by short name: "dot" is `octavo_dot.h`. In a template it prints nothing."""
        for kernel in kernels:
            self.kernels.setdefault(f"octavo_{kernel}.h", set()).add(self._condition)
        return ""

    def define(self, name: str, write: Callable[[], str]) -> str:
        if name not in self.definitions:
            self.definitions[name] = self._condition, write().strip()
        assert self.definitions[name][0] in ("", self._condition), f"{name} may be compiled out"
        return name

    def define_as(self, name: str, text: str) -> str:
        """The same for C that is cheap to write, where a clash of names can be caught."""
        self.define(name, lambda: text)
        assert self.definitions[name][1] == text.strip(), f"two different things are named {name}"
        return name

    def add(self, text: str) -> None:
        """Appends C that nothing will ask for by name."""
        self.define_as(text, text)

    def include(self, key: str, condition: str, text: str, is_table: bool) -> None:
        """Appends a definition from another file."""
        self.definitions[key] = condition, text
        if is_table:
            self._tables[key] = None

    def is_table(self, key: str) -> bool:
        return key in self._tables

    def struct(self, name: str, fields: Iterable[str]) -> str:
        body = "".join(f"    {field}\n" for field in fields)
        return self.define_as(name, f"typedef struct {{\n{body}}} {name};")

    def table(
        self, name: str, ctype: str, values: Any, note: str = "", labels: Sequence[str] = ()
    ) -> str:
        """Defines an array for `octavo_read_*`. Notes and labels must be safe in a comment."""
        return self._table(name, partial(table, name, ctype, values, labels), ctype, values, note)

    def rows(
        self, name: str, ctype: str, rows: Any, note: str = "", labels: Sequence[str] = ()
    ) -> str:
        """Defines rows for `octavo_far_*`, and returns the function that finds one."""
        write = partial(far_table, name, ctype, rows, labels)
        return self._table(f"{name}_row", write, ctype, rows, note)

    def text(self, op: object, block: str, /, **context: Any) -> str:
        """Fills a block of the template beside the module of `op`'s class, or of a base class."""
        helpers = {
            "define": partial(self.function, op),
            "text": partial(self.text, op),
            "uses": self.uses,
            "each": each,
            "index_type": index_type,
        }
        modules = [owner.__module__ for owner in type(op).__mro__]
        return render_block(
            modules, block, self.variables | helpers | context | {"c": self, "op": op}
        )

    def function(self, op: object, block: str, name: str = "", /, **context: Any) -> str:
        """Defines the function that a block holds. It has the block's name, unless given one."""
        name = name or block
        return self.define_as(name, self.text(op, block, function=name, **context))

    def body(self) -> str:
        """The tables come first, so that the code reads on unbroken."""
        names = sorted(self.definitions, key=lambda name: name not in self._tables)
        parts = [("", self.introduction), *(self.definitions[name] for name in names)]
        return _guarded(parts, "\n\n").strip()

    def preamble(self) -> str:
        """The macros that go ahead of the runtime."""
        macros = [("", macro) for macro in self.switches]
        for header, conditions in self.kernels.items():
            macros += [(each, use_macro(header)) for each in conditions & {""} or conditions]
        return _guarded([(when, f"#define {macro}") for when, macro in sorted(macros)], "\n")

    def _table(
        self, name: str, write: Callable[[], str], ctype: str, values: Any, note: str
    ) -> str:
        if name not in self._tables:
            self._tables[name] = values
            self.table_bytes += np.size(values) * dtype_of(ctype).itemsize
        known = self._tables[name]
        assert known is values or np.array_equal(known, values), f"two tables are named {name}"
        return self.define(name, lambda: lines([note and f"/* {note} */", write()]))


def _guarded(parts: Iterable[tuple[str, str]], separator: str) -> str:
    texts = []
    for condition, group in itertools.groupby(parts, key=lambda part: part[0]):
        text = separator.join(text for _, text in group)
        texts.append(separator.join([f"#if {condition}", text, "#endif"]) if condition else text)
    return separator.join(texts)


def lines(statements: Iterable[str]) -> str:
    return "\n".join(filter(None, statements))


def index_type(count: int) -> str:
    return "uint8_t" if count < 256 else "uint16_t"


def each(variable: str, count: int, *steps: str) -> str:
    """The head of a loop."""
    advance = ", ".join([f"{variable}++", *steps])
    return f"for ({index_type(count)} {variable} = 0; {variable} < {count}; {advance})"
