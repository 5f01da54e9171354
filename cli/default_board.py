"""Sees that a model which a search chose, with no board named, fits a small one."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from octavo.common.errors import OctavoError
from octavo.trainer.learning.bank.budget import Budget
from octavo.trainer.recipes.auto import Auto
from octavo.trainer.recipes.search import Search
from octavo.trainer.training import Training

BOARD = "uno"


def fitted_to_default_board(
    training: Training, train: Callable[..., Training], say: Callable[[str], None]
) -> Training:
    """One build costs far less than measuring every candidate, and most models pass it."""
    recipes = [each.recipe for each in training.tasks if isinstance(each.recipe, Auto | Search)]
    budgets = [each.budget for each in recipes if isinstance(each, Auto)]
    if not recipes or any(at.flash > Budget().flash or at.ram > Budget().ram for at in budgets):
        return training

    from octavo.cli.costs import measurer
    from octavo.host.build.builder import build
    from octavo.targets.program import DoesNotFit

    try:
        try:
            with tempfile.TemporaryDirectory(prefix="octavo-") as scratch:
                build(training.description, BOARD, Path(scratch) / "firmware")
        except DoesNotFit:
            say("That model does not fit an Uno, so it is chosen again. --board names another.")
            return train(measure=measurer(BOARD))
    except OctavoError as error:
        say(f"The model is not known to fit a board; name yours with --board. On an Uno: {error}")
    return training
