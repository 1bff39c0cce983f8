"""Checks across the files of a data list. They work on small summaries, so that no scan is decoded twice."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from monai_ext.classes import IGNORE, Classes
from monai_ext.data.entries import DataList, Entry
from monai_ext.data.splits import leaks
from monai_ext.metrics import graded_bscans
from monai_ext.volume import NL_PER_MM3, Spacing, Volume


@dataclass(frozen=True)
class ScanSummary:
    """What the checks need of a scan. `ScanSummary(**fields)` restores it from the JSON of `dataclasses.asdict`.

    Attributes:
        shape: (A-scan, depth, B-scan).
        spacing: in mm.
        digest: of the voxels' values, whatever the file's format or number type.
        graded_bscans: the indices of the B-scans that are at least partly graded.
        voxels: the graded voxels by class index, background first; empty without a label.
        nanolitres: their volume by class index; empty without a label or a raster.
    """

    shape: tuple[int, ...]
    spacing: Spacing
    digest: str
    graded_bscans: tuple[int, ...] = ()
    voxels: tuple[int, ...] = ()
    nanolitres: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "spacing", Spacing(*self.spacing))
        for name in ("shape", "graded_bscans", "voxels", "nanolitres"):
            object.__setattr__(self, name, tuple(getattr(self, name)))


def summarise(volume: Volume, label: np.ndarray | None, classes: Classes) -> ScanSummary:
    """Summarise a scan and its class indices, as `read_case` gives them."""
    shape = volume.voxels.shape
    digest = hashlib.sha256(repr(shape).encode())
    for bscan in _bscans(volume.voxels):
        digest.update(np.ascontiguousarray(bscan, np.float32).data)
    if label is None:
        return ScanSummary(shape, volume.spacing, digest.hexdigest())

    counts = class_counts(label, classes)
    widths = volume.bscan_widths
    pixel_mm2 = volume.spacing.lateral * volume.spacing.axial
    return ScanSummary(
        shape,
        volume.spacing,
        digest.hexdigest(),
        graded_bscans=tuple(graded_bscans(label).tolist()),
        voxels=counts.sum(axis=0).tolist(),
        nanolitres=() if widths is None else (widths @ counts * pixel_mm2 * NL_PER_MM3).tolist(),
    )


def class_counts(label: np.ndarray, classes: Classes) -> np.ndarray:
    """Graded pixels as (B-scan, class index)."""
    counts = np.zeros((label.shape[2], len(classes)), np.int64)
    for row, bscan in zip(counts, _bscans(label), strict=True):
        # Fluid is rare, and counting only its pixels is several times faster than a histogram of all.
        row[:] = np.bincount(bscan[(bscan != 0) & (bscan != IGNORE)], minlength=len(classes))
        row[0] = bscan.size - np.count_nonzero(bscan)
    return counts


def cross_check(datalist: DataList, summaries: Mapping[Path, ScanSummary]) -> list[str]:
    """The problems that forbid training. `summaries` are by image; what a missing one leaves open is not reported."""
    problems = []
    digests = {image: summary.digest for image, summary in summaries.items()}
    for _, sections in leaks(datalist, lambda entry: digests.get(entry.image)):
        # One file in two sections is a structural problem, reported on loading.
        if len({entry.image.resolve() for entry in sections.values()}) > 1:
            places = " and ".join(f"{entry.image} ({section})" for section, entry in sections.items())
            problems.append(f"{places} hold the same scan. Keep one of them.")
    for section, fix in (
        ("training", "Check the masks, and that the list's labels do not ignore their value."),
        ("validation", "No model can be chosen on it: list a scan with fluid under validation."),
    ):
        voxels = _class_voxels(getattr(datalist, section), summaries)
        if voxels is not None and not voxels[1:].any():
            problems.append(f"{datalist.path}: the {section} masks hold no graded foreground. {fix}")
    return problems


def cautions(datalist: DataList, summaries: Mapping[Path, ScanSummary]) -> list[str]:
    """What is allowed but seldom meant."""
    notes = []
    voxels = _class_voxels(datalist.training, summaries)
    if voxels is not None and voxels[1:].any():
        absent = (name for index, name in datalist.classes.foreground.items() if not voxels[index])
        notes += [f"No training mask holds the class {name!r}, so the model cannot learn it." for name in absent]
        held_out = _class_voxels(datalist.validation, summaries)
        if held_out is not None:
            unseen = (
                name for index, name in datalist.classes.foreground.items() if voxels[index] and not held_out[index]
            )
            notes += [
                f"No validation mask holds the class {name!r}, so it has no say in the model's choice."
                for name in unseen
            ]
    if unscored := sum(entry.label is None for entry in datalist.test):
        notes.append(f"{unscored} of {len(datalist.test)} test scans have no label and cannot be evaluated.")
    copies = defaultdict(set)
    for section, entry in datalist.entries():
        if summary := summaries.get(entry.image):
            copies[section, summary.digest].add(entry.image.resolve())
            if entry.label and summary.voxels and not summary.graded_bscans:
                notes.append(f"{entry.label}: nothing in it is graded.")
    for (section, _), images in copies.items():
        if len(images) > 1:
            notes.append(f"{' and '.join(map(str, sorted(images)))} hold the same scan, which {section} counts again.")
    return notes


def _bscans(array: np.ndarray) -> np.ndarray:
    """(B-scan, depth, A-scan), with each B-scan in one stretch of memory. It is a view where that is so already."""
    if np.argmax(np.abs(array.strides)) == 2:
        return array.T
    # Depth by depth, the transposition stays in the processor's cache.
    bscans = np.empty(array.shape[::-1], array.dtype)
    for depth in range(array.shape[1]):
        bscans[:, depth] = array[:, depth].copy().T
    return bscans


def _class_voxels(entries: Iterable[Entry], summaries: Mapping[Path, ScanSummary]) -> np.ndarray | None:
    """The voxels by class index over all entries, or None unless they are known for each."""
    rows = [summaries[entry.image].voxels if entry.image in summaries else () for entry in entries]
    return np.sum(rows, axis=0) if rows and all(rows) else None
