"""Running the bundle's configs from Python, as `python -m monai.bundle run` does."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from monai_ext.errors import UserError, find_user_error
from monai_ext.locations import BUNDLE, CONFIGS, DEFAULT_RECIPE, recipe_files


def train(datalist: Path | None, output_dir: Path, recipe: str = DEFAULT_RECIPE, **settings: Any) -> None:
    """Train into a run folder, or continue the run in it. The recipes `starter` and `adapt` need no data list."""
    several = [CONFIGS / "multi_gpu_train.json"] if "RANK" in os.environ else []
    files = [CONFIGS / "train.json", *recipe_files(recipe), *several]
    run_configs(files, {"datalist": datalist and Path(datalist), "output_dir": Path(output_dir), **settings})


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
    for file in files:
        try:
            ConfigParser.load_config_file(file)
        except (OSError, ValueError) as error:
            raise UserError(f"{file}: cannot be read as a config ({error}).") from error
    try:
        with _without_remarks():
            workflow = ConfigWorkflow([str(file) for file in files], logging_file=False)
        for config_id, value in settings.items():
            workflow.parser[config_id] = value
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise UserError(f"A nested setting names something that the config does not have ({error}).") from error
    return workflow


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
