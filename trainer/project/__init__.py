"""What to train: an untrained description with a recipe for each task, and its `project.toml`."""

import re
import tomllib
from pathlib import Path
from typing import Any, Self

import tomli_w
from pydantic import ValidationError, model_validator

from octavo.common.errors import OctavoError
from octavo.common.schema import Schema, first_problem
from octavo.pipeline.description import Description
from octavo.pipeline.sensors import check_sources
from octavo.trainer.data.folds import CrossValidation
from octavo.trainer.recipes import Recipe

VERSION = 1
HEADING = """\
# An Octavo project. docs/project.md describes every key, and docs/auto.md the auto recipe.
#   octavo train project.toml DATA -o model.json --report report.html
"""
MAX_BYTES = 1 << 20


class Project(Schema):
    description: Description
    # By task name.
    recipes: dict[str, Recipe]
    validation: CrossValidation = CrossValidation()

    @model_validator(mode="after")
    def _has_a_recipe_per_task(self) -> Self:
        tasks = self.description.tasks
        if not tasks or self.recipes.keys() != {task.name for task in tasks}:
            raise ValueError("a project needs at least one task, and a recipe for each")
        for task in tasks:
            if bool(task.raw_window) != (self.recipes[task.name].kind == "onnx"):
                raise ValueError(
                    f'task {task.name!r}: a "raw_window" and the "onnx" recipe need each other'
                )
            names = [feature.name for feature in task.features]
            if unknown := [name for name in self.recipes[task.name].features if name not in names]:
                raise ValueError(
                    f"task {task.name!r} has no feature {unknown[0]!r}; it has {', '.join(names)}"
                )
        return self

    def to_measure(self) -> Description:
        """The description with only the features that the recipes may use."""
        tasks = []
        for task in self.description.tasks:
            wanted = self.recipes[task.name].features
            features = tuple(each for each in task.features if not wanted or each.name in wanted)
            tasks.append(task.replace(features=features))
        return self.description.replace(tasks=tuple(tasks))

    def with_triggers_of(self, trained: Description) -> "Project":
        """With the windows that training chose, and no others left to choose from."""
        tasks = [
            task.replace(trigger=other.trigger)
            for task, other in zip(self.description.tasks, trained.tasks, strict=True)
        ]
        recipes = {name: recipe.with_window_fixed() for name, recipe in self.recipes.items()}
        return self.replace(description=self.description.replace(tasks=tasks), recipes=recipes)

    def to_tables(self) -> dict[str, Any]:
        """As a project file holds it."""
        tables = self.description.plain(exclude={"format", "provenance"})
        for task in tables["tasks"]:
            task["recipe"] = self.recipes[task["name"]].plain()
        return tables | {"version": VERSION, "validation": self.validation.plain()}

    def to_toml(self) -> str:
        """Settings at their defaults are left out."""
        tables = _brief(self.description.replace(provenance=None))
        for task in tables["tasks"]:
            recipe = self.recipes[task["name"]]
            task["recipe"] = recipe.plain(exclude_none=True)
        tables = {"version": VERSION} | tables | {"validation": self.validation.plain()}
        return HEADING + tomli_w.dumps(tables)


def _brief(value: Any) -> Any:
    if isinstance(value, Schema):
        return {
            name: _brief(getattr(value, name))
            for name, field in type(value).model_fields.items()
            if name == "kind"
            or getattr(value, name) != field.get_default(call_default_factory=True)
        }
    if isinstance(value, dict):
        return {key: _brief(each) for key, each in value.items()}
    return list(map(_brief, value)) if isinstance(value, tuple | list) else value


def project_from_tables(tables: dict[str, Any]) -> Project:
    """Raises OctavoError, naming the key at fault."""
    tables = dict(tables)
    version = tables.pop("version", VERSION)
    if str(version) != str(VERSION):
        raise OctavoError(f"its version is {version!r}; this Octavo opens version {VERSION}")
    validation = tables.pop("validation", {})
    tasks = tables.get("tasks")
    if not (isinstance(tasks, list) and tasks and all(isinstance(each, dict) for each in tasks)):
        raise OctavoError("it needs at least one [[tasks]] table")
    tables["tasks"] = tasks = [dict(task) for task in tasks]
    recipes = [task.pop("recipe", {}) for task in tasks]
    for owner, key in [(tables, "channels"), *((task, "features") for task in tasks)]:
        if isinstance(owner.get(key), list):
            owner[key] = [each for entry in owner[key] for each in _repeated(entry)]
    description = validated(Description, tables, "")
    check_sources(description)
    by_task = {
        task.name: validated(Recipe, _with_kind(recipe), f"the recipe of task {task.name!r}: ")
        for task, recipe in zip(description.tasks, recipes, strict=True)
    }
    fields = {"description": description, "recipes": by_task, "validation": validation}
    return validated(Project, fields, "")


def load_project(path: Path) -> Project:
    if path.stat().st_size > MAX_BYTES:
        raise OctavoError(f"{path} is too large for a project: the limit is {MAX_BYTES >> 20} MB")
    try:
        project = project_from_tables(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except UnicodeDecodeError:
        raise OctavoError(f"{path} is not UTF-8 text; save it in that encoding") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise OctavoError(f"{path} is not valid TOML: {error}") from None
    except OctavoError as error:
        raise OctavoError(f"{path}: {error}") from None
    recipes = {name: recipe.beside(path.parent) for name, recipe in project.recipes.items()}
    return project.replace(recipes=recipes)


def _with_kind(recipe: Any) -> Any:
    return {"kind": "estimator"} | recipe if isinstance(recipe, dict) else recipe


def _repeated(entry: Any) -> list[Any]:
    """An entry with `each = [...]` stands for one per item, which takes the place of `{}`."""
    if not isinstance(entry, dict) or not isinstance(entry.get("each"), list):
        return [entry]
    template = {key: value for key, value in entry.items() if key != "each"}
    return [_filled(template, str(item)) for item in entry["each"]]


def _filled(template: Any, item: str) -> Any:
    if isinstance(template, dict):
        return {key: _filled(value, item) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, item) for value in template]
    return template.replace("{}", item) if isinstance(template, str) else template


def validated(kind: type[Schema], value: Any, place: str) -> Any:
    try:
        return kind.model_validate(value)
    except ValidationError as error:
        problem = first_problem(error).replace("Extra inputs are not permitted", "no such key")
        raise OctavoError(place + _with_names(problem, value)) from None


def _with_names(problem: str, tables: Any) -> str:
    """Turns "tasks.0.features.7.unit" into "tasks.leak.features.peak.unit"."""
    place = re.match(r"[\w.]+(?=: )", problem)
    if place is None:
        return problem
    steps = place[0].split(".")
    for position, step in enumerate(steps):
        if isinstance(tables, list) and step.isdigit() and int(step) < len(tables):
            tables = tables[int(step)]
            steps[position] = str(tables.get("name", step)) if isinstance(tables, dict) else step
        else:
            tables = tables.get(step) if isinstance(tables, dict) else None
    return ".".join(steps) + problem[place.end() :]
