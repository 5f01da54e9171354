"""Base classes for the plain data in `model.json` and project files."""

import functools
import importlib
import pkgutil
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def plain(self, **options: Any) -> dict[str, Any]:
        """The fields as JSON types, those of each stage's own kind included."""
        return self.model_dump(mode="json", serialize_as_any=True, **options)

    def replace(self, **changes: Any) -> Any:
        """A copy with some fields changed, validated again."""
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**{**fields, **changes})


@functools.cache
def _modules_of(package: str) -> list[str]:
    return [each.name for each in pkgutil.iter_modules(importlib.import_module(package).__path__)]


@functools.cache
def import_modules(package: str) -> None:
    """Imports every module of a package, so that adding a file is enough to register a kind."""
    for module in _modules_of(package):
        importlib.import_module(f"{package}.{module}")


class Family(Schema):
    """A stage that comes in kinds, told apart in files by `kind`.

    A direct subclass names the family and sets `package`. Each kind subclasses that, in any module
    of the package, with a field such as `kind: Literal["mean"] = "mean"`.
    """

    package: ClassVar[str]
    kind: str

    @classmethod
    def kinds(cls) -> dict[str, type[Any]]:
        import_modules(cls.package)
        return cls._imported_kinds()

    @classmethod
    def kind_named(cls, kind: str) -> type[Any] | None:
        """The module of that name is tried first, as the others may import heavy libraries."""
        if kind in _modules_of(cls.package):
            importlib.import_module(f"{cls.package}.{kind}")
        return cls._imported_kinds().get(kind) or cls.kinds().get(kind)

    @classmethod
    def _imported_kinds(cls) -> dict[str, type[Any]]:
        found: dict[str, type[Any]] = {}
        pending = cls.__subclasses__()
        for subclass in pending:
            pending += subclass.__subclasses__()
            if isinstance(kind := subclass.model_fields["kind"].default, str):
                found.setdefault(kind, subclass)
        return found

    @model_validator(mode="wrap")
    @classmethod
    def _as_own_kind(cls, value: Any, handler: Any) -> Any:
        if Family not in cls.__bases__ or not isinstance(value, dict):
            return handler(value)
        kind = value.get("kind")
        if not isinstance(kind, str) or not (own := cls.kind_named(kind)):
            known = ", ".join(sorted(cls.kinds()))
            raise ValueError(f"kind is {kind!r}, but must be one of {known}")
        return own.model_validate(value)


def first_problem(error: ValidationError) -> str:
    """One line that names the offending field."""
    problem = error.errors()[0]
    place = ".".join(str(part) for part in problem["loc"])
    cause = problem["msg"].removeprefix("Value error, ")
    return f"{place}: {cause}" if place else cause
