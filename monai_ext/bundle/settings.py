"""Checking a merged config before any work is done."""

import inspect
import json
import re
from collections.abc import Iterator
from difflib import get_close_matches
from pydoc import locate
from typing import Any

from monai.bundle import ConfigParser, ConfigWorkflow

from monai_ext.bundle.workflow import merged_config, print_errors_briefly
from monai_ext.config_text import flatten
from monai_ext.errors import UserError, raise_all
from monai_ext.locations import CONFIGS
from monai_ext.setting_kinds import KINDS, SWITCH


def check(workflow: ConfigWorkflow | None, config_name: str) -> None:
    """Refuse settings that the bundle's config of this name does not know, and values that make no sense."""
    if workflow is None:
        return
    if workflow.init_id not in workflow.parser:
        raise UserError(
            f"{workflow.init_id} is not part of the config. Give several config files as one list: "
            """--config_file "['a.json','b.json']"."""
        )
    config = merged_config(workflow)
    shipped = json.loads((CONFIGS / config_name).read_text(encoding="utf-8"))
    problems = [*_unknown_settings(config, shipped), *_bad_values(config), *_bad_arguments(config)]
    raise_all(problems or [*_bad_references(config), *_idle_settings(config, shipped)])


def check_settings(config_name: str) -> None:
    """Every config of run folder format 1 begins with this call, so here its user learns how to go on."""
    print_errors_briefly()
    raise UserError(
        f"This {config_name} is from segclr-oct 0.1. Run `segclr-oct upgrade RUN` once on its run folder, and then "
        "this command again. The other segclr-oct commands open that folder as it is."
    )


def require(**settings: Any) -> None:
    """Refuse to start without these settings."""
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
    text = json.dumps(config, default=str)
    for key in ("inputs", "spacing", "orientation") if "scans" in shipped else ():
        if config.get(key) is not None and f"@{key}" not in text:
            yield f"{key} has no effect but in the recipe adapt. State it in the data list."
    # An earlier release's config, given as the recipe, knows nothing of these.
    for key in ("views_per_scan", "plain_view", "queue", "dilated") if "scans" in shipped else ():
        if config.get(key) and config[key] != shipped[key] and f"@{key}" not in text:
            yield f"{key} has no effect, since nothing in this config refers to it. Start from a recipe such as segclr."
    if config.get("queue") and config.get("contrastive_loss") == "@contrastive_losses::simsiam":
        yield "queue has no effect with SimSiam's loss, which has no negatives. Start from a recipe such as segclr."
    if "contrastive_loss" in shipped and config["contrastive_loss"] is None:
        for key in ("head", "predictor", "temperature", "queue", "slice_sigma_mm"):
            if config.get(key, shipped[key]) != shipped[key]:
                yield f"{key} has no effect without a contrastive loss. Start from a recipe such as segclr."


def _bad_values(config: dict[str, Any]) -> Iterator[str]:
    for key, value in flatten(config).items():
        kind = KINDS.get(key)
        if key.endswith("::_disabled_") and value not in ("true", "false"):
            kind = SWITCH
        is_code = isinstance(value, str) and value.startswith(("$", "@"))
        if kind and not is_code and not kind.fits(value):
            yield f"{key} is {value!r}, but must be {kind.wanted}."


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


def unknown_code(config: Any, trusted: Any) -> list[str]:
    """The expressions, macros and components in `config` that `trusted` does not hold as well."""
    return sorted(set(_code_in(config)) - set(_code_in(trusted)))


def _code_in(config: Any, key: str = "") -> Iterator[str]:
    if isinstance(config, str) and (config.startswith(("$", "%")) or key.endswith("_target_")):
        yield config
    elif isinstance(config, dict):
        for name, child in config.items():
            yield from _code_in(child, name)
    elif isinstance(config, list | tuple):
        for child in config:
            yield from _code_in(child)
