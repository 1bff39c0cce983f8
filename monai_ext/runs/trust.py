"""Building the network that a run folder names. The folder may come from anyone, so it must not choose what runs."""

import inspect
import re
from collections.abc import Collection, Mapping
from pathlib import Path
from pydoc import locate
from typing import Any

import torch
from torch import nn

from monai_ext.errors import UserError

_KNOWN_PACKAGES = ("monai_ext.networks.", "monai.networks.nets.")
_LOADS_A_FILE = re.compile(r"pretrain|weights|path|url|file|download")
"""Arguments by which some of MONAI's networks fetch or unpickle weights."""


def build_network(config: Mapping[str, Any], trusted: Collection[str], source: Path) -> nn.Module:
    """The network of a `_target_` with its arguments, which stay plain data: nothing in them is built or evaluated.

    Args:
        trusted: the targets that may be called although they are no network class of this package or of MONAI.
        source: the file that holds `config`, for messages.
    """
    target = config.get("_target_")
    arguments = {key: value for key, value in config.items() if key not in ("_target_", "_desc_", "_requires_")}
    if not isinstance(target, str) or any(key.startswith("_") for key in arguments):
        raise UserError(f"{source}: its network must be a _target_ with plain arguments. Copy the run folder again.")

    # MONAI's own networks may be named without their package.
    path = target if "." in target else f"monai.networks.nets.{target}"
    if target in trusted:
        builder: Any = locate(path)
    else:
        builder = _known_network(path)
        if builder is None or any(value and _LOADS_A_FILE.search(key) for key, value in arguments.items()):
            raise UserError(
                f"{source}: building its network {target!r} would run code or load files that are not segclr-oct's. "
                "If you trust this folder and that code, give the network's name as --trust."
            )
        if "pretrained" in inspect.signature(builder).parameters:
            arguments["pretrained"] = False
    if not callable(builder):
        raise UserError(f"{source}: its network {target!r} is not installed. Install its package.")

    try:
        # The random weights are replaced anyway, so the caller's random numbers need not pay for them.
        with torch.random.fork_rng(devices=[]):
            network = builder(**arguments)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{source}: its arguments do not suit {target} ({error}). Copy the run folder again."
        ) from error
    if not isinstance(network, nn.Module):
        raise UserError(f"{source}: {target} is no network.")
    return network


def _known_network(path: str) -> type[nn.Module] | None:
    """The class must be defined in a known package too, since a path can lead on through whatever that imports."""
    found = locate(path) if path.startswith(_KNOWN_PACKAGES) else None
    if isinstance(found, type) and issubclass(found, nn.Module) and found.__module__.startswith(_KNOWN_PACKAGES):
        return found
    return None
