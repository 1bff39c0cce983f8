"""The kind of each setting of the three configs: what it may hold, and how a command line's text is read for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from typing import Any

ORIENTATIONS = ("upright", "upside_down")
"""How a file stores the retina: with the vitreous at its first depth, or at its last."""


@dataclass(frozen=True)
class Kind:
    """What one setting may hold.

    Attributes:
        wanted: completes "it must be ..." in a message.
        is_text: what a user types for it is plain text, never a number or config code.
    """

    wanted: str
    fits: Callable[[Any], bool]
    is_text: bool = False


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_path(value: Any) -> bool:
    # `monai.bundle run` reads 2024_01 as a number, and rewrites # to ::.
    return value is None or isinstance(value, PathLike) or (isinstance(value, str) and "::" not in value)


def _list_of(kind: Kind, least: int, most: int) -> Kind:
    count = str(least) if least == most else f"{least} to {most}"
    return Kind(
        f"a list of {count} values, each {kind.wanted}",
        lambda value: isinstance(value, list | tuple) and least <= len(value) <= most and all(map(kind.fits, value)),
    )


COUNT = Kind("a whole number from 1", lambda value: type(value) is int and value >= 1)
INDEX = Kind("a whole number from 0", lambda value: type(value) is int and value >= 0)
POSITIVE = Kind("a number above 0", lambda value: _is_number(value) and value > 0)
WEIGHT = Kind("a number from 0", lambda value: _is_number(value) and value >= 0)
SHARE = Kind("a number from 0 to 1", lambda value: _is_number(value) and 0 <= value <= 1)
PROPER_SHARE = Kind("a number from 0 to below 1", lambda value: _is_number(value) and 0 <= value < 1)
PIXEL = Kind("a size in mm from 0.001 to 0.1", lambda value: _is_number(value) and 0.001 <= value <= 0.1)
SWITCH = Kind("True or False, with a capital letter", lambda value: type(value) is bool)
COMPONENT = Kind("null, a component or a reference such as @heads::c_pool", lambda value: value is None)
PATH = Kind("a path without # that does not read as a number; put ./ in front, or use the segclr-oct command", _is_path)
ANY = Kind("anything", lambda value: True)
TEXT = Kind("text", lambda value: True, is_text=True)
PRECISION = Kind("auto, float32 or bfloat16", lambda value: value in ("auto", "float32", "bfloat16"), is_text=True)

LOCAL = {
    **dict.fromkeys(["datalist", "dataset_dir", "output_dir", "bundle_root", "cache_dir", "mlflow_dir"], PATH),
    **dict.fromkeys(["device", "mlflow_experiment", "mlflow_parent"], TEXT),
    **dict.fromkeys(["allow_blind", "compile", "mlflow", "mlflow_remote_pictures"], SWITCH),
    **dict.fromkeys(["inputs", "spacing"], ANY),
    "workers": INDEX,
}
"""The settings that say where a run happens, not what it learns. They may change when it continues."""

KINDS = {
    **LOCAL,
    **dict.fromkeys(["model", "init_from", "visits"], PATH),
    "orientation": Kind(" or ".join(ORIENTATIONS), lambda value: value in (None, *ORIENTATIONS), is_text=True),
    **dict.fromkeys(["section", "trust", "also", "fovea", "laterality"], TEXT),
    **dict.fromkeys(["epochs", "epoch_length", "batch_size", "target_batch_size", "patch", "views_per_scan"], COUNT),
    **dict.fromkeys(["learning_rate", "supervised_weight", "temperature", "wet_nl", "wet_mm2"], POSITIVE),
    **dict.fromkeys(["weight_decay", "teacher_weight", "slice_sigma_mm"], WEIGHT),
    **dict.fromkeys(["label_share", "teacher_start", "select_start", "fluid_prob", "class_prob"], SHARE),
    **dict.fromkeys(["pretrain_share", "average_decay", "dropout"], PROPER_SHARE),
    **dict.fromkeys(["from_starter", "frozen_norm", "use_target_labels", "seen_apart"], SWITCH),
    **dict.fromkeys(["plain_view", "distinct_slices", "one_pass"], SWITCH),
    **dict.fromkeys(["head", "predictor", "contrastive_loss"], COMPONENT),
    **dict.fromkeys(["seed", "simulated_batch_size", "dilated", "queue"], INDEX),
    "use_unlabeled": Kind(f"auto, {SWITCH.wanted}", lambda value: value == "auto" or SWITCH.fits(value)),
    "head_norm": Kind("batch or group", lambda value: value in ("batch", "group"), is_text=True),
    "view_size": _list_of(COUNT, 2, 2),
    "pixel_mm": _list_of(PIXEL, 2, 2),
    "channels": _list_of(COUNT, 2, 8),
    "precision": PRECISION,
}
