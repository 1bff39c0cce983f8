"""A data list from a folder of scans, a folder of their masks, and folders of unlabelled scans."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from monai_ext.data.document import Document, parse_document
from monai_ext.data.entries import DataList
from monai_ext.data.labels import labels_from_names
from monai_ext.errors import UserError, raise_all
from monai_ext.io import find_scans, scan_files, scan_stem

PICTURES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff")
MASK_SUFFIXES = (".nii", ".nii.gz", ".mha", ".mhd", ".nrrd", ".nhdr", *PICTURES)

_SCAN_WORDS = "images?|img|oct|scan"
_MASK_WORDS = "masks?|labels?|seg|segmentation|gt"
_AFFIX = re.compile(rf"^({_SCAN_WORDS}|{_MASK_WORDS})([-_. ]|$)|[-_. ]({_SCAN_WORDS}|{_MASK_WORDS}|0000)$")
_MASK_AFFIX = re.compile(rf"^({_MASK_WORDS})([-_. ]|$)|[-_. ]({_MASK_WORDS})$")


def datalist_from_folders(
    images: Path,
    masks: Path,
    unlabeled: Sequence[Path] = (),
    *,
    classes: Sequence[str] | None = None,
    spacing: Sequence[float] | None = None,
    unlabeled_spacing: Sequence[float] | None = None,
) -> DataList:
    """Pair scans and masks by name. Each scan is its own subject, and one without a mask is listed as unlabeled.

    Args:
        unlabeled: a folder for each target domain.
        classes: names for the label values 1, 2, ..., or `VALUE=NAME`. Without them, the masks are read.
        spacing: (lateral, axial, B-scan) in mm, for the files in `images` that state none.
        unlabeled_spacing: the same for the files in `unlabeled`.
    """
    folders = [Path(folder).resolve() for folder in (images, masks, *unlabeled)]
    raise_all([f"{folder}: is not a folder. Check the path." for folder in folders if not folder.is_dir()])
    images, masks, *targets = folders

    mask_paths = _masks_in(masks)
    if masks == images:
        mask_paths = [mask for mask in mask_paths if any(map(_MASK_AFFIX.search, _name_parts(mask, masks)))]
    pairs, problems = _pair(_scans_in(images, folders, mask_paths), images, mask_paths, masks)

    document: Document = {"training": [], "unlabeled": []}
    if classes:
        document["labels"] = labels_from_names(classes)
    for image, mask in pairs.items():
        entry = {"image": str(image), "label": mask and str(mask), "domain": "source", "spacing": spacing}
        document["training" if mask else "unlabeled"].append(entry)
    for number, folder in enumerate(targets, start=1):
        domain = "target" if len(targets) == 1 else f"target_{number}"
        for image in _scans_in(folder, folders, mask_paths):
            document["unlabeled"].append({"image": str(image), "domain": domain, "spacing": unlabeled_spacing})
    datalist, more = parse_document(document, images, images)
    raise_all(problems + more)
    return datalist


def _scans_in(folder: Path, given: Sequence[Path], masks: Sequence[Path]) -> list[Path]:
    """The scans in `folder` that are no mask and lie in no other given folder within it."""
    scans = find_scans([folder])
    if folder in scans and all(file.suffix.lower() in PICTURES for file in scan_files(folder)):
        # Only a subfolder of pictures is a volume: those in the folder itself are separate B-scans.
        scans = sorted({*scans, *scan_files(folder)} - {folder})
    foreign = {other for other in given if folder in other.parents}.union(masks)
    scans = [scan for scan in scans if foreign.isdisjoint((scan, *scan.parents))]
    if not scans:
        raise UserError(f"{folder}: holds no scans. Check the path.")
    return scans


def _masks_in(folder: Path) -> list[Path]:
    """Every mask file below `folder`, and every subfolder that holds pictures."""
    masks = []
    for root, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = [Path(root, name) for name in sorted(names) if name.lower().endswith(MASK_SUFFIXES) and name[0] != "."]
        if Path(root) != folder and any(file.suffix.lower() in PICTURES for file in files):
            masks.append(Path(root))
        masks += files
    return masks


def _pair(
    scans: Sequence[Path], images: Path, mask_paths: Sequence[Path], masks: Path
) -> tuple[dict[Path, Path | None], list[str]]:
    """Each scan's mask, if it has one, and the problems. A mask without a scan is one: its name is probably wrong."""
    candidates = defaultdict(list)
    for mask in mask_paths:
        candidates[_key(mask, masks)].append(mask)
    found = {scan: candidates.get(_key(scan, images), []) for scan in scans}
    problems = [
        f"{scan}: both {matches[0]} and {matches[1]} could be its mask. Move one away."
        for scan, matches in found.items()
        if len(matches) > 1
    ]
    used = {mask for matches in found.values() for mask in matches}
    if not used:
        raise UserError(f"{masks}: no mask is named like a scan in {images}, such as {scans[0].name}. Name them alike.")
    left = [mask for mask in mask_paths if mask.is_file() and mask not in used and mask.parent not in used]
    # The pictures of one subfolder are one mask.
    for mask in dict.fromkeys(m.parent if m.suffix.lower() in PICTURES and m.parent != masks else m for m in left):
        problems.append(f"{mask}: no scan in {images} has this name. Rename the mask, or move it away.")
    return {scan: next(iter(matches), None) for scan, matches in found.items()}, problems


def _key(path: Path, root: Path) -> tuple[str, ...]:
    """What a scan and its mask have in common: `p1/Eye_img.mha` and `p1/eye_mask.nii.gz` both give (p1, eye)."""
    return tuple(_AFFIX.sub("", part) for part in _name_parts(path, root))


def _name_parts(path: Path, root: Path) -> list[str]:
    return [part.casefold() for part in (*path.relative_to(root).parent.parts, scan_stem(path))]
