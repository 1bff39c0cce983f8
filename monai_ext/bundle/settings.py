"""Checking a merged config before any work is done."""

import inspect
import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from os import PathLike
from pydoc import locate
from typing import Any

from monai.bundle import ConfigParser

from monai_ext.bundle.workflow import running_workflow
from monai_ext.config_text import flatten
from monai_ext.errors import UserError, find_user_error, raise_all
from monai_ext.locations import CONFIGS

Rule = tuple[str, Callable[[Any], bool]]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _list_of(rule: Rule, least: int, most: int) -> Rule:
    count = str(least) if least == most else f"{least} to {most}"
    return (
        f"a list of {count} values, each {rule[0]}",
        lambda value: isinstance(value, list | tuple) and least <= len(value) <= most and all(map(rule[1], value)),
    )


COUNT: Rule = "a whole number from 1", lambda value: type(value) is int and value >= 1
INDEX: Rule = "a whole number from 0", lambda value: type(value) is int and value >= 0
POSITIVE: Rule = "a number above 0", lambda value: _is_number(value) and value > 0
WEIGHT: Rule = "a number from 0", lambda value: _is_number(value) and value >= 0
SHARE: Rule = "a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1
PROPER_SHARE: Rule = "a number from 0 to below 1", lambda value: _is_number(value) and 0 <= value < 1
PIXEL: Rule = "a size in mm from 0.001 to 0.1", lambda value: _is_number(value) and 0.001 <= value <= 0.1
SWITCH: Rule = "True or False, with a capital letter", lambda value: type(value) is bool
PRECISION: Rule = "auto, float32 or bfloat16", lambda value: value in ("auto", "float32", "bfloat16")
COMPONENT: Rule = "null, a component or a reference such as @heads::c_pool", lambda value: value is None
# `monai.bundle run` reads 2024_01 as a number, and rewrites # to ::.
PATH: Rule = (
    "a path without # that does not read as a number; put ./ in front, or use the segclr-oct command",
    lambda value: value is None or isinstance(value, PathLike) or (isinstance(value, str) and "::" not in value),
)

RULES = {
    **dict.fromkeys(["epochs", "epoch_length", "batch_size", "target_batch_size"], COUNT),
    **dict.fromkeys(["seed", "workers"], INDEX),
    **dict.fromkeys(["learning_rate", "supervised_weight", "temperature"], POSITIVE),
    **dict.fromkeys(["weight_decay", "teacher_weight", "slice_sigma_mm"], WEIGHT),
    **dict.fromkeys(["label_share", "teacher_start", "select_start", "fluid_prob"], SHARE),
    **dict.fromkeys(["pretrain_share", "average_decay", "dropout"], PROPER_SHARE),
    **dict.fromkeys(["mlflow", "compile", "use_unlabeled", "use_target_labels"], SWITCH),
    **dict.fromkeys(["datalist", "dataset_dir", "output_dir", "model", "init_from", "cache_dir", "mlflow_dir"], PATH),
    "view_size": _list_of(COUNT, 2, 2),
    "pixel_mm": _list_of(PIXEL, 2, 2),
    "channels": _list_of(COUNT, 2, 8),
    "precision": PRECISION,
    **dict.fromkeys(["head", "predictor", "contrastive_loss"], COMPONENT),
}


def check_settings(config_name: str) -> None:
    """Refuse settings that the bundle's config of this name does not know, and values that make no sense.

    From here on, a `UserError` that ends the process is printed without a traceback.
    """
    _print_user_errors_briefly()
    if (workflow := running_workflow()) is None:
        return
    config = {key: value for key, value in workflow.parser.get().items() if key != "_meta_"}
    shipped = json.loads((CONFIGS / config_name).read_text(encoding="utf-8"))
    problems = [*_unknown_settings(config, shipped), *_bad_values(config), *_bad_arguments(config)]
    raise_all(problems or [*_bad_references(config), *_idle_settings(config, shipped)])


def require(**settings: Any) -> None:
    """Refuse to start without these settings, or without `initialize`."""
    _print_user_errors_briefly()
    workflow = running_workflow()
    if workflow and workflow.init_id not in workflow.parser:
        raise UserError(
            f"{workflow.init_id} is not part of the config. Give several config files as one list: "
            """--config_file "['a.json','b.json']"."""
        )
    raise_all([f"--{name} is missing." for name, value in settings.items() if not value])


def _ids(config: dict[str, Any]) -> list[str]:
    """The top-level ids, and those in a plain group such as `train`."""
    groups = {name: group for name, group in config.items() if isinstance(group, dict) and "_target_" not in group}
    return [*config, *(f"{name}::{key}" for name, group in groups.items() for key in group)]


def _unknown_settings(config: dict[str, Any], shipped: dict[str, Any]) -> Iterator[str]:
    # An id of the user's own is fine as soon as something refers to it.
    used = re.findall(r"@(\w+(?:::\w+)?)", json.dumps(config, default=str))
    known = [*_ids(shipped), "finalize", "save_execute_config"]
    for key in _ids(config):
        group = key.partition("::")[0]
        own = key in used or any(reference.startswith(f"{key}::") for reference in used)
        if key not in known and not own and (group == key or group in shipped):
            close = get_close_matches(key.rpartition("::")[2], known, 1)
            yield f"There is no setting {key!r}. " + (f"Did you mean {close[0]!r}?" if close else "See docs/train.md.")


def _bad_references(config: dict[str, Any]) -> Iterator[str]:
    parser = ConfigParser(config)
    for key, value in flatten(config).items():
        if isinstance(value, str) and re.fullmatch(r"@\w[\w:]*", value) and value[1:] not in parser:
            yield f"{key} refers to {value}, which the config does not have."


def _idle_settings(config: dict[str, Any], shipped: dict[str, Any]) -> Iterator[str]:
    if "contrastive_loss" in shipped and config["contrastive_loss"] is None:
        for key in ("head", "predictor", "temperature", "slice_sigma_mm"):
            if config[key] != shipped[key]:
                yield f"{key} has no effect without a contrastive loss. Start from a recipe such as segclr."


def _bad_values(config: dict[str, Any]) -> Iterator[str]:
    for key, value in flatten(config).items():
        wanted, fits = (
            SWITCH if key.endswith("::_disabled_") and value not in ("true", "false") else RULES.get(key, ("", None))
        )
        if fits and not (isinstance(value, str) and value.startswith(("$", "@"))) and not fits(value):
            yield f"{key} is {value!r}, but must be {wanted}."


def _bad_arguments(config: Any, config_id: str = "") -> Iterator[str]:
    """Arguments that a component does not take. MONAI would find them only when it builds that component."""
    if isinstance(config, dict) and isinstance(target := config.get("_target_"), str) and "." in target:
        if not callable(component := locate(target)):
            yield f"{config_id}: there is no component {target!r}."
        elif config.get("_disabled_") is not True:
            try:
                inspect.signature(component).bind_partial(**{k: v for k, v in config.items() if not k.startswith("_")})
            except TypeError as error:
                yield f"{config_id}: {target.rpartition('.')[2]} {error}."
    children = config.items() if isinstance(config, dict) else enumerate(config) if isinstance(config, list) else ()
    for key, child in children:
        yield from _bad_arguments(child, f"{config_id}::{key}" if config_id else str(key))


def _print_user_errors_briefly() -> None:
    if getattr(sys.excepthook, "brief", False):
        return
    previous = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        if cause := find_user_error(error):
            print(f"error: {cause}", file=sys.stderr)
        else:
            previous(kind, error, traceback)

    hook.brief = True  # type: ignore[attr-defined]
    sys.excepthook = hook
