"""The folder layouts of RETOUCH, the Medical Segmentation Decathlon and nnU-Net, as Decathlon documents."""

import re
from pathlib import Path
from typing import Any

from monai_ext.data.document import Document
from monai_ext.errors import UserError
from monai_ext.io import scan_exists

RETOUCH_LABELS = {"0": "background", "1": "IRF", "2": "SRF", "3": "PED"}
RETOUCH_LEVELS = 5
FIRST_CHANNEL = "_0000"


def read_retouch(folder: Path) -> Document:
    """Every `oct.mhd` below `folder`: training if a `reference.mhd` lies beside it, and unlabeled if not."""
    document: Document = {"labels": RETOUCH_LABELS}
    # Level by level: rglob would not enter linked folders, and would take long over a wrong one such as `/`.
    for image in sorted(image for level in range(RETOUCH_LEVELS) for image in folder.glob("*/" * level + "oct.mhd")):
        entry = {"image": str(image)}
        if devices := re.findall("cirrus|spectralis|topcon", str(image).lower()):
            entry["domain"] = devices[-1]
        if (label := image.with_name("reference.mhd")).exists():
            entry["label"] = str(label)
        document.setdefault("training" if "label" in entry else "unlabeled", []).append(entry)
    if len(document) == 1:
        raise UserError(
            f"{folder}: holds neither a dataset.json nor RETOUCH's oct.mhd files. "
            "Make a list with: segclr-oct datalist --images DIR --masks DIR --unlabeled DIR --output LIST.json"
        )
    return document


def complete_dataset(document: Document, path: Path) -> Document:
    """Add what a `dataset.json` leaves to its folders. Any other document is returned as it is.

    nnU-Net 2 lists no scans, nnU-Net 1 lists them without the channel's number, and test labels are never listed.
    """
    folder = path.parent
    if "file_ending" in document:
        if isinstance(channels := document.get("channel_names"), dict) and len(channels) > 1:
            raise UserError(f"{path}: has {len(channels)} channels. Only one, the OCT scan, can be used.")
        ending = f"{FIRST_CHANNEL}{document['file_ending']}"
        training, test = (
            [image for image in sorted((folder / name).glob("[!.]*")) if image.name.endswith(ending)]
            for name in ("imagesTr", "imagesTs")
        )
        listed: Document = {
            "training": [{"image": str(image), "label": str(_label_of(image, "labelsTr"))} for image in training],
            "test": list(map(str, test)),
        }
        document = listed | {key: value for key, value in document.items() if key != "channel_names"}
    if not (folder / "imagesTr").is_dir():
        return document
    return document | {
        section: [_complete_entry(item, folder) for item in document[section]]
        for section in ("training", "test")
        if isinstance(document.get(section), list)
    }


def _complete_entry(item: Any, folder: Path) -> Any:
    item = {"image": item} if isinstance(item, str) else item
    if not (isinstance(item, dict) and isinstance(item.get("image"), str)):
        return item
    numbered = re.sub(r"\.nii\.gz$", rf"{FIRST_CHANNEL}.nii.gz", item["image"])
    if not scan_exists(folder / item["image"]) and scan_exists(folder / numbered):
        item = item | {"image": numbered}
    image = folder / item["image"]
    if image.parent.name == "imagesTs" and scan_exists(label := _label_of(image, "labelsTs")):
        item = {"label": str(label)} | item
    return item


def _label_of(image: Path, labels: str) -> Path:
    return image.parent.with_name(labels) / re.sub(rf"{FIRST_CHANNEL}(?=(\.[a-z]+)+$)", "", image.name)
