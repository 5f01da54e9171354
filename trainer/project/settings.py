"""Changes to a project for one run, as in `--set validation.folds=10`."""

import tomllib
from collections.abc import Iterable, Mapping
from typing import Any

from octavo.common.errors import OctavoError
from octavo.pipeline.decisions.classify import Classify
from octavo.trainer.project import Project, project_from_tables
from octavo.trainer.recipes import Recipe
from octavo.trainer.recipes.early_alarm import EarlyAlarm

ALL = "all"


def parse_settings(texts: Iterable[str]) -> dict[str, Any]:
    """Each text is KEY=VALUE, with the value as in TOML, or a bare word."""
    settings = {}
    for text in texts:
        key, equals, value = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise OctavoError(f"a setting is written KEY=VALUE, and {text!r} is not")
        try:
            settings[key] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key] = value
    return settings


def with_settings(project: Project, settings: Mapping[str, Any], search: bool = False) -> Project:
    """A key is a dotted path in the project file, where names pick from lists.

    It may also start inside a task or its recipe: after the task's name, or else in every task
    that has such a key.
    """
    project = _with_search(project) if search else project
    if not settings:
        return project
    tables = project.to_tables()
    for key, value in settings.items():
        for table, path in _starts(tables, key):
            _assign(table, path, value, key)
    return project_from_tables(tables)


def _starts(tables: dict[str, Any], key: str) -> list[tuple[dict[str, Any], list[str]]]:
    path, tasks = key.split("."), tables["tasks"]
    if len(path) > 1 and (named := [task for task in tasks if task["name"] == path[0]]):
        tasks, path = named, path[1:]
    elif key == "tasks":
        raise OctavoError("set a key of one task, as in tasks.NAME.KEY=VALUE")
    elif path[0] in tables:
        return [(tables, path)]
    starts = []
    for task in tasks:
        if path == ["recipe", "kind"]:
            task["recipe"] = {"features": task["recipe"].get("features", [])}
        in_recipe = path[0] in _recipe_keys(task["recipe"]) and path[0] != "kind"
        if in_recipe and (path[0] != "features" or len(path) == 1):
            starts.append((task["recipe"], path))
        elif path[0] in task:
            starts.append((task, path))
    if not starts and key == "min_recall":
        raise OctavoError(
            f"the recipe {tasks[0]['recipe'].get('kind')!r} cannot require a recall; "
            "for two classes, the recipes auto, estimator and search can"
        )
    if not starts:
        known = dict.fromkeys(name for task in tasks for name in _recipe_keys(task["recipe"]))
        raise OctavoError(
            f"there is no setting {key!r}; the recipe's are "
            f"{', '.join(name for name in known if name != 'kind')}"
        )
    return starts


def _recipe_keys(recipe: dict[str, Any]) -> list[str]:
    return list((Recipe.kind_named(str(recipe.get("kind"))) or Recipe).model_fields)


def _assign(table: Any, path: list[str], value: Any, key: str) -> None:
    for step in path[:-1]:
        if isinstance(table, list):
            named = (each for each in table if isinstance(each, dict) and each.get("name") == step)
            table = next(named, None)
        elif isinstance(table, dict):
            table = table.setdefault(step, {})
    if not isinstance(table, dict):
        raise OctavoError(f"there is no setting {key!r}")
    if isinstance(table.get(path[-1]), dict) and not isinstance(value, dict):
        raise OctavoError(f"{key} is a table; set one of its keys, as in {key}.KEY=VALUE")
    table[path[-1]] = value


def with_features(project: Project, lists: Iterable[str]) -> Project:
    """Each list is names with commas between. A task with none of them keeps its own choice."""
    wanted = [name.strip() for text in lists for name in text.split(",") if name.strip()]
    tasks = project.description.tasks
    known = dict.fromkeys(feature.name for task in tasks for feature in task.features)
    if unknown := [name for name in wanted if name not in known and name != ALL]:
        raise OctavoError(f"there is no feature {unknown[0]!r}; choose from {', '.join(known)}")
    recipes = dict(project.recipes)
    for task in tasks:
        if own := tuple(each.name for each in task.features if {each.name, ALL} & set(wanted)):
            recipes[task.name] = recipes[task.name].replace(features=own)
    return project.replace(recipes=recipes)


def _with_search(project: Project) -> Project:
    """Each task searches among all of its features, unless it has a search or an early alarm."""
    from octavo.trainer.recipes.search import Search

    searches = {
        name: Search(min_recall=getattr(recipe, "min_recall", None))
        for name, recipe in project.recipes.items()
        if not isinstance(recipe, Search | EarlyAlarm)
    }
    for task in project.description.tasks:
        if task.raw_window:
            raise OctavoError(f"task {task.name!r} has a network, so there is nothing to search")
        if task.name in searches and not isinstance(task.decision, Classify):
            raise OctavoError(f"the search is for classes, and task {task.name!r} is not")
    return project.replace(recipes=project.recipes | searches)
