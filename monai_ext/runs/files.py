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
    description = {"classes": asdict(classes), "outputs": outputs, "view": view.describe(), "network": network}
    write_json(root / DESCRIPTION, description | {"trained_on": trained_on})
    write_json(root / "configs/metadata.json", describe_bundle(classes, outputs, trained_on))


def describe_bundle(classes: Classes, outputs: Sequence[str], trained_on: str) -> dict[str, Any]:
    """The shipped `metadata.json`, with all that it says of the starter model said of this one instead."""
    metadata = read_json(CONFIGS / "metadata.json")
    labels = (f"{value} {name}" for value, name in zip(classes.values, classes.names, strict=True))
    metadata["data_source"] = literal(trained_on)
    metadata["label_classes"] = ", ".join(labels)
    metadata["pred_classes"] = (
        f"One channel of logits for each of: {', '.join(outputs)}. "
        "Those that are not among the label classes count as background in a mask"
    )
    names = {str(index): literal(name) for index, name in enumerate(outputs)}
    metadata["network_data_format"]["outputs"]["pred"] |= {"num_channels": len(outputs), "channel_def": names}
    return metadata
