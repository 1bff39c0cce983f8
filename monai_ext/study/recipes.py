"""The recipes of a study and their names. Nothing heavy is imported here, so that a usage error is quick."""

import re
from collections.abc import Iterable
from pathlib import Path

from monai_ext.errors import UserError
from monai_ext.locations import DEFAULT_RECIPE, recipe_files

REFERENCE = "baseline"
RECIPES = (REFERENCE, "segclr", DEFAULT_RECIPE)
SEEDS = (0, 1, 2)
PAPER = (
    *("baseline", "baseline+upper_bound", "simclr", "simsiam"),
    *(f"segclr{pairing}{head}" for head in ("", "+c_pool") for pairing in ("", "+p_augm", "+p_slice")),
    *("segsiam", "segclr+source_only"),
)
"""The rows of Gomariz et al. (2022), and their journal version's training without target data."""


def recipe_name(recipe: str) -> str:
    """What a recipe is called in tables and folder names. A user's file goes by its name, wherever it lies."""
    parts = [recipe] if Path(recipe).is_file() else recipe.split("+")
    return re.sub(r"[^\w+.-]", "_", "+".join(Path(part).name for part in parts).lower())


def named_recipes(recipes: Iterable[str]) -> dict[str, list[Path]]:
    """The overlays of each recipe by its name. The word `paper` stands for all of `PAPER`."""
    named: dict[str, list[Path]] = {}
    for word in recipes:
        for recipe in PAPER if word.lower() == "paper" else [word]:
            name, files = recipe_name(recipe), recipe_files(recipe)
            if named.setdefault(name, files) != files:
                raise UserError(f"Two recipes would both be called {name}. Rename one of the files.")
    return named
