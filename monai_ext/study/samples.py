"""The B-scans that every run embeds and segments. Their choice depends on the data alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
import torch

from monai_ext.api.predictor import Predictor
from monai_ext.classes import IGNORE
from monai_ext.data.cases import read_case
from monai_ext.metrics import graded_bscans
from monai_ext.reports.pictures import data_uri, overlay
from monai_ext.study.data import StudyData
from monai_ext.volume import Volume

SCANS, BSCANS, PICTURES = 8, 6, 3  # scans of a domain, B-scans of a scan, and pictures of a domain
WIDTH = 380

Item = TypeVar("Item")


@dataclass(frozen=True)
class Sample:
    """A few B-scans of one scan. The first is the one to picture: it has the index `bscan`, and the truth `label`."""

    domain: str
    volume: Volume
    bscan: int
    label: np.ndarray | None
    pictured: bool


def choose_samples(data: StudyData) -> Iterator[Sample]:
    """Scans and B-scans at even steps. Pictured is the B-scan of median lesion area, or else the middle one."""
    for domain, entries in data.shown.items():
        scans = _spread(entries, SCANS)
        for entry in scans:
            volume, label = read_case(entry, data.listed)
            every = range(volume.voxels.shape[2])
            candidates = list(every)
            if label is not None:
                areas = {int(b): np.count_nonzero(label[..., b] % IGNORE) for b in graded_bscans(label)}
                candidates = sorted(filter(areas.get, areas), key=areas.__getitem__) or list(areas) or candidates
            bscan = candidates[len(candidates) // 2]
            others = _spread([index for index in every if index != bscan], BSCANS - 1)
            few = _only(volume, [bscan, *others])
            truth = None if label is None else label[..., bscan].copy()
            yield Sample(domain, few, bscan, truth, entry in _spread(scans, PICTURES))


@torch.no_grad()
def apply_model(predictor: Predictor, samples: Sequence[Sample]) -> dict[str, Any]:
    """`embeddings`, the bottleneck's mean over each B-scan by domain, and `pictures` with data URIs."""
    network: Any = predictor.network
    embeddings: dict[str, list[list[float]]] = {}
    pictures = []
    for sample in samples:
        volume = sample.volume
        # A user's own network need not expose its encoder.
        if hasattr(network, "encode"):
            for band in predictor.inferer.bands(volume).own_images():
                bottleneck = network.encode(band[None, None] / 255)[-1]
                embeddings.setdefault(sample.domain, []).append(bottleneck.mean((0, 2, 3)).tolist())
        if sample.pictured:
            picture = {"domain": sample.domain, "scan": volume.path.name, "bscan": sample.bscan}
            picture["labelled"] = sample.label is not None
            for kind, mask in (("truth", sample.label), ("prediction", predictor.run(volume, [0]).mask[..., 0])):
                picture[kind] = data_uri(overlay(volume.voxels[..., 0], mask, volume.spacing, width=WIDTH))
            pictures.append(picture)
    return {"embeddings": embeddings, "pictures": pictures}


def _only(volume: Volume, bscans: list[int]) -> Volume:
    """These B-scans of a volume, which no longer form a raster."""
    measured = None if volume.measured is None else volume.measured[:, bscans]
    return replace(volume, voxels=volume.voxels[..., bscans], measured=measured, pattern="line", positions=None)


def _spread(items: Sequence[Item], count: int) -> list[Item]:
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]
