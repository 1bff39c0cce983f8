"""Where the bundle's own files lie. Nothing heavy is imported here, so that a usage error is quick."""

from pathlib import Path

from monai_ext.errors import UserError

_INSTALLED = Path(__file__).parent / "bundle" / "segclr_oct"
BUNDLE = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[1] / "bundles" / "segclr_oct"
CONFIGS = BUNDLE / "configs"
DEFAULT_RECIPE = "default"


def recipe_names() -> list[str]:
    return [DEFAULT_RECIPE, *sorted(path.stem for path in (CONFIGS / "recipes").glob("*.json"))]


def recipe_files(recipe: str) -> list[Path]:
    """The overlays of a recipe such as `segclr+c_pool`, in order. A part ending in `.json` is the user's own."""
    files = []
    for part in [recipe] if Path(recipe).is_file() else recipe.split("+"):
        if part.lower().endswith(".json"):
            if not Path(part).is_file():
                raise UserError(f"{part}: there is no such recipe file.")
            files.append(Path(part).absolute())
        elif part.lower() not in recipe_names():
            raise UserError(f"There is no recipe {part!r}. Join any of these with +: {', '.join(recipe_names())}.")
        elif part.lower() != DEFAULT_RECIPE:
            files.append(CONFIGS / "recipes" / f"{part.lower()}.json")
    return files
