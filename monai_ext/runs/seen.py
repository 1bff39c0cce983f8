"""Whether a model has seen a scan in training. Its run folder holds only digests of them."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from monai_ext.classes import LESIONS
from monai_ext.data.cache import CachedScan
from monai_ext.data.checks import summarise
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
        labels = None, hashlib.sha256(np.ascontiguousarray(label.T).data).hexdigest()
        guesses = ([voxels, volume.spacing, guess, domain] for guess in labels for domain in domains)
        digests = {hashlib.sha256(json.dumps(guess).encode()).hexdigest()[:DIGITS] for guess in guesses}
    return next((section for section, held in recorded.items() if not digests.isdisjoint(held)), None)
