"""Bringing the run folders of earlier releases to today's. They compute what they did."""

import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from monai_ext import __version__
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.locations import CONFIGS
from monai_ext.networks.unet import current_name
from monai_ext.runs.files import copy_shipped_files, write_json
from monai_ext.runs.model import FORMAT_VERSION, RECORD, WEIGHTS, Model, read_json, read_record
from monai_ext.runs.record import CHECKPOINT, Record, identity, is_reusable, learned_settings, locked
from monai_ext.runs.storage import load_tensors, save_tensors

TRAINING = "configs/train.json"
ORIGINALS = "configs/format_1"
WIRING = Path(__file__).with_name("format_1_wiring.json")
"""Those ids of format 1's `train.json` that only connect components. All others mean today what they meant then."""
AS_IN_FORMAT_1 = {
    "teacher_loss": "@supervised_loss",
    "from_starter": False,
    "simulated_batch_size": 0,
    "class_prob": 0.0,
    "patch": 1,
    "dilated": 0,
    "distinct_slices": False,
    "one_pass": False,
    "head_norm": "group",
}
"""The settings that came later, at the values that make them do nothing."""
FORMER_CODE = {"_target_": "monai.optimizers.WarmupCosineSchedule"}
"""What earlier releases' configs named and today's do not."""
_ABSENT = object()


def is_format_1(config: Mapping[str, Any]) -> bool:
    """Whether this is a whole training config of format 1."""
    return "$settings.check_settings('train.json')" in config.get("initialize", ())


def other_release(root: Path) -> str | None:
    """The release that began the run in `root`, unless it is this one. Its recipes were others under the same names."""
    version = read_record(root).get("version") if (root / TRAINING).is_file() else None
    return None if version == __version__ else version


def has_work_left(root: Path) -> bool:
    """Whether training in `root` would continue its run."""
    record = read_record(root)
    if record.get("status") == "finished":
        return (root / CHECKPOINT).exists()  # MLflow lacks its end
    return not is_reusable(root, record)


def as_it_trained(config: Mapping[str, Any]) -> dict[str, Any]:
    """A config, changed if it is an earlier release's whole `train.json`, so that it trains as it did then."""
    if is_format_1(config):
        return upgrade_config(config)
    network = config.get("network")
    is_of_0_2 = "run_folder" in config and "one_pass" not in config
    if is_of_0_2 and isinstance(network, dict) and network.get("_target_") == "monai_ext.networks.SegCLRNet":
        return {**config, "network": {"one_pass": False} | network}
    return dict(config)


def upgrade_config(config: Mapping[str, Any]) -> dict[str, Any]:
    """A training config of format 1, with today's wiring. It trains as it did, the user's changes included."""
    shipped, today = read_json(WIRING), read_json(CONFIGS / "train.json")
    today["run"] = today["training"]  # as MONAI expands that macro before a run stores its config
    rewired = {key: _merge(shipped[key], config[key], today[key]) for key in shipped if key in config}
    return today | AS_IN_FORMAT_1 | dict(config) | rewired


def upgrade(root: Path) -> None:
    """Rewrite a run's configs and record, and keep the earlier ones in `ORIGINALS`. It can be repeated."""
    if not read_record(root):
        raise UserError(f"{root}: is not a run folder. Give the output_dir of a training run.")
    with locked(root):
        if (record := read_record(root)).get("format_version") != 1:
            return
        for path in (root / RECORD, *root.glob("configs/*.json"), *root.glob("configs/*.conf")):
            if not (original := root / ORIGINALS / path.name).exists():
                write_text(original, path.read_text(encoding="utf-8"))
        config = upgrade_config(read_json(root / ORIGINALS / "train.json"))
        settings = learned_settings(config, _start_id(root, record), record["settings"]["processes"])
        earlier_ids = _rename_weights(root)
        copy_shipped_files(root)
        write_json(root / TRAINING, config | {"init_from": None})
        # The record comes last, so that an upgrade that was cut short is made again.
        upgraded = {"format_version": FORMAT_VERSION, "upgraded_from": 1, "identity": identity(record)}
        write_json(root / RECORD, record | upgraded | {"earlier_ids": earlier_ids, "settings": settings})
    print(
        f"Upgraded {root} to run folder format {FORMAT_VERSION}; its earlier configs are in {ORIGINALS}.",
        file=sys.stderr,
    )


def _rename_weights(root: Path) -> dict[str, str]:
    """Give the kept weights today's names, by which `monai.bundle.load` goes. Returns {new id: earlier id}."""

    def renamed(weights: Mapping[str, Any]) -> dict[str, Any]:
        return {current_name(name): tensor for name, tensor in weights.items()}

    if not (root / WEIGHTS).exists() or Model(root).description["network"]["_target_"] != "monai_ext.networks.UNet":
        return {}
    for path in root.glob("models/checkpoint*.pt"):
        with suppress(UserError):  # continuing deals with a damaged one
            snapshot = load_tensors(path, "")
            if best := snapshot.get("BestModel"):
                best["weights"] = renamed(best["weights"])
                save_tensors(snapshot, path)
    earlier_id = Model(root).id
    save_tensors(renamed(load_tensors(root / WEIGHTS, "Copy the run folder again, whole.")), root / WEIGHTS)
    return {Model(root).id: earlier_id}


def _start_id(root: Path, record: Record) -> str | None:
    """Format 1 named the run that it started from by its path."""
    if (start := record["settings"].get("init_from")) is None:
        return None
    try:
        return Model(start).id
    except UserError as error:
        if has_work_left(root):
            raise UserError(f"{root}: started from {start}, which is needed there once more. {error}") from error
        return "unknown"


def _merge(shipped: Any, stored: Any, today: Any) -> Any:
    """`today`, with the changes that the user made from `shipped` to `stored`."""
    versions = shipped, stored, today
    if stored == shipped:
        return today
    if all(isinstance(part, dict) for part in versions) and stored.get("_target_") == shipped.get("_target_"):
        merged = {key: _merge(*(part.get(key, _ABSENT) for part in versions)) for key in today | stored}
        return {key: value for key, value in merged.items() if value is not _ABSENT}
    if all(isinstance(part, list) for part in versions) and len(stored) >= len(shipped):
        if stored[: len(shipped)] == shipped:
            return today + stored[len(shipped) :]
        if len(today) == len(shipped):
            return [*map(_merge, *versions), *stored[len(shipped) :]]
    return stored
