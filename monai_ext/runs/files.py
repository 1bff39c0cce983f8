"""The files that make a run folder a bundle of its own."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from monai_ext.classes import Classes
from monai_ext.config_text import literal
from monai_ext.files import write_text
from monai_ext.locations import BUNDLE, CONFIGS
from monai_ext.runs.model import DESCRIPTION, read_json
from monai_ext.setting_kinds import LOCAL
from monai_ext.transforms import RetinaView

COPIED = ("LICENSE", "docs/README.md", "configs/inference.json", "configs/evaluate.json", "configs/logging.conf")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, default=lambda value: literal(str(value))) + "\n")


def copy_shipped_files(root: Path) -> None:
    """Write the files that are the same in every run folder."""
    for name in COPIED:
        write_text(root / name, (BUNDLE / name).read_text(encoding="utf-8"))


def write_bundle(
    root: Path,
    *,
    config: dict[str, Any],
    network: dict[str, Any],
    view: RetinaView,
    classes: Classes,
    outputs: Sequence[str],
    trained_on: str,
) -> None:
    """Write all but the weights.

    Args:
        config: the merged training config. Its `LOCAL` settings go back to their defaults, so it runs anywhere.
        network: the network's config, with plain values.
        outputs: the names of the network's outputs, which begin with the classes.
    """
    copy_shipped_files(root)
    defaults = read_json(CONFIGS / "train.json")
    write_json(root / "configs/train.json", config | {key: defaults[key] for key in LOCAL})
    grid = {"pixel_mm": view.pixel_mm, "height": view.height}
    description = {"classes": asdict(classes), "outputs": outputs, "view": grid, "network": network}
    write_json(root / DESCRIPTION, description | {"trained_on": trained_on})

    metadata = read_json(CONFIGS / "metadata.json")
    names = {str(index): literal(name) for index, name in enumerate(outputs)}
    metadata["network_data_format"]["outputs"]["pred"] |= {"num_channels": len(outputs), "channel_def": names}
    write_json(root / "configs/metadata.json", metadata)
