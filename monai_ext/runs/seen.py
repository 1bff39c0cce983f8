"""Whether a model has seen a scan in training. Its run folder holds only digests of them."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from monai_ext.classes import LESIONS
from monai_ext.data.cache import CachedScan
from monai_ext.data.cases import read_classes
from monai_ext.data.checks import summarise
from monai_ext.data.entries import DataList, Entry
from monai_ext.io import read_volume
from monai_ext.volume import Volume

DIGITS = 12


def voxel_digests(sections: Mapping[str, Sequence[CachedScan]], earlier: Mapping[str, Any]) -> dict[str, list[str]]:
    """A record's `voxels`: by section, the scans of a run and those in the record of the run that it starts from."""
    inherited = earlier.get("voxels", {})
    return {
        name: sorted({*(scan.summary.digest[:DIGITS] for scan in scans), *inherited.get(name, ())})
        for name, scans in sections.items()
    }


def section_that_held(
    record: Mapping[str, Any], volume: Volume, label: np.ndarray, domains: Collection[str]
) -> str | None:
    """The section of a run's data list that held this scan, under any name and in any format; None if none did.

    Args:
        record: the run's `run.json`.
        label: with `domains`, the guesses for a run of format 1, whose digests cover a scan's label and domain too.
    """
    recorded = record.get("voxels") or record.get("scans")
    if not recorded:
        return None
    voxels = summarise(volume, None, LESIONS).digest
    digests = {voxels[:DIGITS]}
    if "voxels" not in record:
        digests = {_fingerprint(voxels, volume, guess, domain) for guess in (None, label) for domain in domains}
    return next((section for section, held in recorded.items() if not digests.isdisjoint(held)), None)


def format_1_fingerprints(entry: Entry, datalist: DataList) -> set[str]:
    """What release 0.1 may have recorded of a scan: it changed no grey value, but turned the scan by another rule."""
    volume = read_volume(entry.image, entry.spacing)
    label = None if entry.label is None else read_classes(entry.label, volume, datalist)
    fingerprints = set()
    for rows in (np.s_[:, :], np.s_[:, ::-1]):
        voxels = summarise(replace(volume, voxels=volume.voxels[rows]), None, LESIONS).digest
        fingerprints.add(_fingerprint(voxels, volume, None if label is None else label[rows], entry.domain))
    return fingerprints


def _fingerprint(voxels: str, volume: Volume, label: np.ndarray | None, domain: str) -> str:
    labelled = None if label is None else hashlib.sha256(np.ascontiguousarray(label.T).data).hexdigest()
    return hashlib.sha256(json.dumps([voxels, volume.spacing, labelled, domain]).encode()).hexdigest()[:DIGITS]
