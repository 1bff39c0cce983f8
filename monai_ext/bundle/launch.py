"""Running the bundle's configs from Python, as `python -m monai.bundle run` does."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from monai_ext.bundle.settings import unknown_code
from monai_ext.errors import UserError, find_user_error
from monai_ext.locations import BUNDLE, CONFIGS, DEFAULT_RECIPE, recipe_files
from monai_ext.runs import migration
from monai_ext.runs.files import write_json
from monai_ext.setting_kinds import LOCAL


def train(datalist: Path | None, output_dir: Path, recipe: str = DEFAULT_RECIPE, **settings: Any) -> None:
    """Train into a run folder, or continue the run in it. The recipes `starter` and `adapt` need no data list."""
    paths = {"datalist": datalist and Path(datalist), "output_dir": Path(output_dir)}
    train_with(recipe_files(recipe), paths | settings)


def train_with(overlays: Sequence[Path], settings: Mapping[str, Any]) -> None:
    """`train`, given the files of the recipe. The settings hold `output_dir`."""
    run = settings["output_dir"]
    overlays = [*overlays, *([CONFIGS / "multi_gpu_train.json"] if "RANK" in os.environ else [])]
    files = [CONFIGS / "train.json", *overlays]
    if (release := migration.other_release(run)) and migration.has_work_left(run):
        files, settings = stored_recipe(run, overlays, settings)
        if os.environ.get("RANK", "0") == "0":
            migration.upgrade(run)
            print(f"{run} was begun by release {release}, so its stored settings are the recipe.", file=sys.stderr)
        if release.startswith("0.1."):
            settings = {"allow_blind": True, **settings}  # such a run could not fail for that when it began
    run_configs(files, settings)


def adapt(inputs: Sequence[Path], output_dir: Path, **settings: Any) -> None:
    """Fit the starter model, or the run `init_from`, to unlabelled scans."""
    train(None, output_dir, "adapt", inputs=tuple(map(Path, inputs)), **settings)


def evaluate(datalist: Path, model: Path | None, output_dir: Path, **settings: Any) -> None:
    """Score a run, or the starter model, on a data list."""
    paths = {"datalist": Path(datalist), "model": Path(model or BUNDLE), "output_dir": Path(output_dir)}
    run_configs([CONFIGS / "evaluate.json"], paths | settings)


def predict(inputs: Sequence[Path], model: Path | None, output_dir: Path, **settings: Any) -> None:
    """Segment and measure scans, with a run or the starter model."""
    paths = {"inputs": tuple(map(Path, inputs)), "model": Path(model or BUNDLE), "output_dir": Path(output_dir)}
    run_configs([CONFIGS / "inference.json"], paths | settings)


def open_workflow(files: Sequence[Path], settings: Mapping[str, Any]) -> ConfigWorkflow:
    """The merged configs, not yet initialised.

    A string among the settings is config code. Pass a user's path as a `Path`, and other text through `literal`.
    """
    try:
        with ExitStack() as scratch, _without_remarks():
            paths = [str(_in_todays_format(file, scratch)) for file in files]
            workflow = ConfigWorkflow(paths, meta_file=str(CONFIGS / "metadata.json"), logging_file=False)
        for config_id, value in settings.items():
            workflow.parser[config_id] = value
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UserError(f"A nested setting names something that the config does not have ({error}).") from error
    return workflow


def _read_config(file: Path) -> dict[str, Any]:
    try:
        return ConfigParser.load_config_file(file)
    except (OSError, ValueError) as error:
        raise UserError(f"{file}: cannot be read as a config ({error}).") from error


def _in_todays_format(file: Path, scratch: ExitStack) -> Path:
    """`file` or, for a training config of an earlier release, an upgraded copy that lasts until `scratch` closes."""
    config = _read_config(file)
    if not isinstance(config, dict) or (upgraded := migration.as_it_trained(config)) == config:
        return file
    copy = Path(scratch.enter_context(tempfile.TemporaryDirectory()), file.name)
    write_json(copy, upgraded)
    return copy


def stored_recipe(
    run: Path, overlays: Sequence[Path], settings: Mapping[str, Any]
) -> tuple[list[Path], dict[str, Any]]:
    """The files and settings that train as another release's run did. Recipes change under their names, so its whole
    config stands for `overlays`. They give only what a run does not store: `init_from` and the local settings.

    The folder may be somebody else's, so its config may hold no code but ours and what this command names.
    """
    stored = run / migration.TRAINING
    config = _read_config(stored)
    ours = [CONFIGS / "train.json", *CONFIGS.glob("recipes/*.json"), CONFIGS / "multi_gpu_train.json"]
    trusted = [settings, migration.FORMER_CODE, *map(_read_config, [*ours, *overlays])]
    if code := unknown_code(migration.as_it_trained(config), trusted):
        raise UserError(f"{stored}: would run {code[0]!r}. If you trust that, add --recipe {stored}.")
    given = (item for overlay in overlays for item in _read_config(overlay).items())
    unstored = {key: value for key, value in given if key in (*LOCAL, "init_from")}
    return [stored], unstored | {"bundle_root": BUNDLE, **settings}


@contextmanager
def _without_remarks() -> Iterator[None]:
    """MONAI would remark that recipes lie in a folder of their own, and that it leaves the caller's logging alone."""

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno >= logging.ERROR

    logger = logging.getLogger("monai.bundle.workflows")
    logger.addFilter(is_error)
    try:
        yield
    finally:
        logger.removeFilter(is_error)


def run_configs(files: Sequence[Path], settings: Mapping[str, Any]) -> None:
    """Initialise and run, raising a `UserError` as itself rather than inside MONAI's wrappers."""
    workflow = open_workflow(files, settings)
    try:
        workflow.initialize()
        workflow.run()
        workflow.finalize()
    except RuntimeError as error:
        if cause := find_user_error(error):
            raise cause from cause.__cause__
        raise
