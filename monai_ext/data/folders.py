"""A data list from a folder of scans, a folder of their masks, and folders of unlabelled scans."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from monai_ext.data.document import Document, parse_document
from monai_ext.data.entries import DataList
from monai_ext.data.labels import labels_from_names
from monai_ext.data.subjects import subjects_of
from monai_ext.errors import UserError, raise_all
from monai_ext.given_spacing import GivenSpacing
from monai_ext.io import discover, scan_files, scan_stem
from monai_ext.io.formats import meta_nrrd, nifti, pictures, series
from monai_ext.io.legend import CVAT_FILE

logger = logging.getLogger(__name__)

MASK_SUFFIXES = (*nifti.SUFFIXES, *meta_nrrd.SUFFIXES, *pictures.SUFFIXES)

_SCAN_WORDS = "images?|img|oct|scan"
_MASK_WORDS = "masks?|labels?|seg|segmentation|gt"
_AFFIX = re.compile(rf"^({_SCAN_WORDS}|{_MASK_WORDS})([-_. ]|$)|([-_. ]({_SCAN_WORDS}|{_MASK_WORDS}|0000))+$")
_MASK_AFFIX = re.compile(rf"^({_MASK_WORDS})([-_. ]|$)|[-_. ]({_MASK_WORDS})$")
_CVAT_MASKS = "SegmentationClass"

Key = tuple[str, ...]


def datalist_from_folders(
    images: Path,
    masks: Path,
    unlabeled: Sequence[Path] = (),
    *,
    classes: Sequence[str] | None = None,
    spacing: GivenSpacing | None = None,
    unlabeled_spacing: GivenSpacing | None = None,
    subject_pattern: str | None = None,
) -> DataList:
    """Pair scans and masks by name. A scan without a mask is listed as unlabeled.

    Args:
        unlabeled: a folder for each target domain.
        classes: names for the label values 1, 2, ..., `VALUE=NAME` or `#COLOUR=NAME`. By default, the masks say.
        spacing: (lateral, axial, B-scan) in mm, for the files in `images` that state none.
        unlabeled_spacing: the same for the files in `unlabeled`.
        subject_pattern: finds the patient in the path of each scan in `images`; see `subjects_of`.
    """
    folders = [Path(folder).resolve() for folder in (images, masks, *unlabeled)]
    raise_all([f"{folder}: is not a folder. Check the path." for folder in folders if not folder.is_dir()])
    images, masks, *targets = folders
    if (masks / CVAT_FILE).is_file() and (masks / _CVAT_MASKS).is_dir():
        masks = masks / _CVAT_MASKS

    mask_paths = _masks_in(masks)
    if masks == images:
        mask_paths = [mask for mask in mask_paths if any(map(_MASK_AFFIX.search, _name_parts(mask, masks)))]
    pairs, problems = _pair(_scans_in(images, folders, mask_paths), images, mask_paths, masks)

    document: Document = {"training": [], "unlabeled": []}
    if classes:
        document["labels"] = labels_from_names(classes)
    subjects = subjects_of(list(pairs), images, subject_pattern)
    for image, mask in pairs.items():
        entry = {"image": str(image), "label": mask and str(mask), "subject": subjects.get(image)}
        document["training" if mask else "unlabeled"].append(entry | {"domain": "source", "spacing": spacing})
    for number, folder in enumerate(targets, start=1):
        domain = "target" if len(targets) == 1 else f"target_{number}"
        scans = _scans_in(folder, folders, mask_paths)
        subjects = _target_subjects(scans, folder, subject_pattern)
        for image in scans:
            entry = {"image": str(image), "subject": subjects.get(image)}
            document["unlabeled"].append(entry | {"domain": domain, "spacing": unlabeled_spacing})
    datalist, more = parse_document(document, images, images)
    raise_all(problems + more)
    return datalist


def _target_subjects(scans: Sequence[Path], folder: Path, pattern: str | None) -> dict[Path, str]:
    """Another device may name its files otherwise, so here the pattern counts only where it fits."""
    subjects = subjects_of(scans, folder)
    if pattern is None:
        return subjects
    fitting = [scan for scan in scans if re.search(pattern, scan.relative_to(folder).as_posix())]
    return subjects | subjects_of(fitting, folder, pattern)


def _scans_in(folder: Path, given: Sequence[Path], masks: Sequence[Path]) -> list[Path]:
    """The scans that `predict` finds in `folder`, but for masks and what lies in another given folder within it."""
    found = discover([folder])
    foreign = {other for other in given if folder in other.parents}.union(masks)
    for file in found.left_out:
        if foreign.isdisjoint((file.path, *file.path.parents)):
            logger.warning("%s", file)
    scans = [scan for scan in found.scans if foreign.isdisjoint((scan, *scan.parents))]
    if not scans:
        raise UserError(f"{folder}: holds no scans. Check the path.")
    return scans


def _masks_in(folder: Path) -> list[Path]:
    """Every mask file below `folder`, and every folder that holds pictures."""
    masks = []
    for root, subfolders, names in os.walk(folder, followlinks=True):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = [Path(root, name) for name in sorted(names) if name.lower().endswith(MASK_SUFFIXES) and name[0] != "."]
        if any(map(_is_picture, files)):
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
    found = {scan: candidates.get(_key(scan, images)) or _by_bscan(scan, images, candidates) for scan in scans}
    problems = [
        f"{scan}: both {matches[0]} and {matches[1]} could be its mask. Move one away."
        for scan, matches in found.items()
        if len(matches) > 1
    ]
    used = {file for matches in found.values() for mask in matches for file in scan_files(mask)}
    if not used:
        raise UserError(f"{masks}: no mask is named like a scan in {images}, such as {scans[0].name}. Name them alike.")
    left = [mask for mask in mask_paths if mask.is_file() and mask not in used]
    # The pictures of one subfolder are one mask.
    for mask in dict.fromkeys(m.parent if _is_picture(m) and m.parent != masks else m for m in left):
        problems.append(f"{mask}: no scan in {images} has this name. Rename the mask, or move it away.")
    return {scan: next(iter(matches), None) for scan, matches in found.items()}, problems


def _by_bscan(scan: Path, images: Path, candidates: Mapping[Key, Sequence[Path]]) -> list[Path]:
    """The masks of a series of pictures that share their folder with other files, as a pattern such as `OD_#.png`."""
    files = [file for file in scan_files(scan) if _is_picture(file) and not _MASK_AFFIX.search(file.stem.casefold())]
    varying = series.varying_numbers([file.stem for file in files])
    named = [mask for file in files for mask in candidates.get(_key(file, images), []) if _is_picture(mask)]
    if len(varying) != 1:
        return []
    return sorted({mask.with_name(series.with_number_sign(mask.name, *varying)) for mask in named})


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in pictures.SUFFIXES


def _key(path: Path, root: Path) -> Key:
    """What a scan and its mask have in common: `p1/Eye_img.mha` and `p1/eye_mask.nii.gz` both give (p1, eye)."""
    return tuple(_AFFIX.sub("", part) for part in _name_parts(path, root))


def _name_parts(path: Path, root: Path) -> list[str]:
    if path == root:
        return []
    # The series of an .e2e or a DICOM file is named as if that file were a folder.
    folder = path.parent.parent if path.parent.is_file() else path.parent
    return [part.casefold() for part in (*folder.relative_to(root).parts, scan_stem(path))]
