"""The batches of a training run. Each is a function of the seed, the rank and the step, so a run can resume exactly."""

import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose
from torch.utils.data import DataLoader, Dataset

from monai_ext.data.cache import CachedScan
from monai_ext.ranks import rank

WORKER_GRACE_SECONDS = 60


def step_seeds(seed: int, step: int) -> list[int]:
    """Four independent seeds for one step of this rank: for the batch, its crops, its augmentation and dropout."""
    return np.random.SeedSequence([seed, rank(), step]).generate_state(4).tolist()


class StepDataset(Dataset):
    """Item i is the batch of step i: labelled B-scans and unlabelled ones, each part from a single domain.

    Domains take turns. Within one, a scan is drawn uniformly and then one of its graded B-scans, so that a dense scan
    counts no more than a sparse one. A batch holds (N, 1, H, W) uint8 tensors: `image`, `label` and `image_pair`, and
    with unlabelled scans `target` and `target_pair`.

    Args:
        transform: turns a scan's `image`, `label`, `bscan` and `bscan_spacing` into `image`, `label` and `image_pair`.
    """

    def __init__(
        self,
        *,
        labelled: Sequence[CachedScan],
        unlabelled: Sequence[CachedScan],
        transform: Compose,
        batch_size: int,
        target_batch_size: int,
        seed: int,
    ) -> None:
        self.labelled = _by_domain([scan for scan in labelled if scan.summary.graded_bscans])
        self.unlabelled = _by_domain(unlabelled)
        self.transform = transform
        self.batch_size = batch_size
        self.target_batch_size = target_batch_size
        self.seed = seed

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        batch_seed, crop_seed, *_ = step_seeds(self.seed, step)
        random = np.random.default_rng(batch_seed)
        self.transform.set_random_state(crop_seed)
        turn, source = divmod(step, len(self.labelled))
        samples = self._draw(self.labelled[source], self.batch_size, random)
        batch = {key: _stack(samples, key) for key in ("image", "label", "image_pair")}
        if self.unlabelled:
            samples = self._draw(self.unlabelled[turn % len(self.unlabelled)], self.target_batch_size, random)
            batch |= {"target": _stack(samples, "image"), "target_pair": _stack(samples, "image_pair")}
        return batch

    def _draw(self, scans: list[CachedScan], size: int, random: np.random.Generator) -> list[dict[str, Any]]:
        samples = []
        # Without repeats while scans last: two B-scans of one eye make a poor negative pair.
        for index in np.resize(random.choice(len(scans), min(size, len(scans)), replace=False), size):
            scan = scans[index]
            sample: dict[str, Any] = {"image": scan.images, "bscan_spacing": scan.summary.spacing.bscan}
            if scan.labels is not None:
                sample |= {"label": scan.labels, "bscan": random.choice(scan.summary.graded_bscans)}
            samples.append(self.transform(sample))
        return samples


class StepLoader:
    """An endless stream of a `StepDataset`'s batches, from the step that `seek` has set."""

    def __init__(self, *, dataset: StepDataset, workers: int = 0, pin_memory: bool = False) -> None:
        self.dataset = dataset
        self.workers = workers
        self.pin_memory = pin_memory
        self.start = 0

    def seek(self, step: int) -> None:
        self.start = step

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        loader = DataLoader(
            self.dataset,
            batch_size=None,
            sampler=count(self.start),
            num_workers=self.workers,
            pin_memory=self.pin_memory,
            worker_init_fn=_outlast_signals,
        )
        return iter(loader)


def _outlast_signals(_worker: int) -> None:
    """A terminal or a scheduler signals the workers too, and their death would abort the trainer before it saves."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: signal.alarm(WORKER_GRACE_SECONDS))


def _by_domain(scans: Sequence[CachedScan]) -> list[list[CachedScan]]:
    domains = defaultdict(list)
    for scan in scans:
        domains[scan.entry.domain].append(scan)
    return list(domains.values())


def _stack(samples: list[dict[str, Any]], key: str) -> torch.Tensor:
    return torch.from_numpy(np.stack([sample[key] for sample in samples]))
