"""The batches of a training run. Each is a function of the seed, the rank and the step, so a run can resume exactly."""

import signal
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, cycle, islice, pairwise
from typing import Any, Protocol

import numpy as np
import torch
from monai.transforms import Compose
from torch.utils.data import DataLoader, Dataset

from monai_ext.data.cache import CachedScan
from monai_ext.ranks import rank

WORKER_GRACE_SECONDS = 60


class Simulator(Protocol):
    """A source of labelled views that need no further augmentation, such as `simulation.SimulatedBands`."""

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Any, Any]:
        """(count, 1, H, W) uint8 images and their labels, which follow from `rng` alone."""


def step_seeds(seed: int, step: int, of_rank: int | None = None) -> list[int]:
    """Four independent seeds for one step of a rank: for the batch, its crops, its augmentation and dropout."""
    return np.random.SeedSequence([seed, rank() if of_rank is None else of_rank, step]).generate_state(4).tolist()


class StepDataset(Dataset):
    """Item i is the batch of step i: labelled, unlabelled and simulated B-scans, of those that there are.

    Each part is from a single domain, and domains take turns. Within one, a scan is drawn uniformly and then one of its
    graded B-scans, so that a dense scan counts no more than a sparse one. A batch holds (N, 1, H, W) uint8 tensors:
    `image`, `label` and `image_pair`; `target` and `target_pair`; `simulated` and `simulated_label`. Unless every label
    grades every output, it also holds `graded`: (N, class), whether a label marks that class.

    Args:
        transform: turns a scan's `image`, `label`, `bscan` and `bscan_spacing` into `image`, `label` and `image_pair`.
        class_prob: the probability that a class is drawn first, uniformly, and then a scan and a B-scan that hold it.
            The transform gets it as `focus`. A rare class is then seen in most steps.
        outputs: how many the network has, if more than there are classes.
        views_per_scan: how many views of a part come from each scan, at most. With more than one, a contrastive loss
            has negatives from the same eye, and cannot be met by telling the eyes apart. Each view has a `stretch` of
            B-scans to itself, so that no B-scan is both a positive and a negative.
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
        simulator: Simulator | None = None,
        simulated_batch_size: int = 0,
        class_prob: float = 0.0,
        outputs: int = 0,
        views_per_scan: int = 1,
    ) -> None:
        self.labelled = _by_domain([scan for scan in labelled if scan.graded_bscans])
        self.unlabelled = _by_domain(unlabelled)
        self.transform = transform
        self.batch_size = batch_size
        self.target_batch_size = target_batch_size
        self.seed = seed
        self.simulator = simulator
        self.simulated_batch_size = simulated_batch_size
        self.class_prob = class_prob
        self.views_per_scan = views_per_scan
        self.partly_graded = any(len(scan.graded) < outputs or not all(scan.graded[1:]) for scan in labelled)
        self.rank = rank()  # a worker that is not forked knows no process group

    def __getitem__(self, step: int) -> dict[str, torch.Tensor]:
        batch_seed, crop_seed, *_ = step_seeds(self.seed, step, self.rank)
        random = np.random.default_rng(batch_seed)
        self.transform.set_random_state(crop_seed)
        turn, source = divmod(step, len(self.labelled) or 1)
        batch: dict[str, torch.Tensor] = {}
        if self.labelled:
            samples = self._draw(self.labelled[source], self.batch_size, random)
            batch |= {key: _stack(samples, key) for key in ("image", "label", "image_pair")}
            if self.partly_graded:
                batch["graded"] = _stack(samples, "graded")
        if self.unlabelled:
            samples = self._draw(self.unlabelled[turn % len(self.unlabelled)], self.target_batch_size, random)
            batch |= {"target": _stack(samples, "image"), "target_pair": _stack(samples, "image_pair")}
        if self.simulator is not None and self.simulated_batch_size:
            images, labels = self.simulator.draw(self.simulated_batch_size, random)
            batch |= {"simulated": torch.as_tensor(images), "simulated_label": torch.as_tensor(labels)}
        return batch

    def _draw(self, scans: list[CachedScan], size: int, random: np.random.Generator) -> list[dict[str, Any]]:
        chosen = [scans[index] for index in random.choice(len(scans), min(size, len(scans)), replace=False)]
        places = [(scan, stretch) for scan in chosen for stretch in _stretches(scan, self.views_per_scan)]
        samples = []
        for scan, stretch in islice(cycle(places), size):
            sample: dict[str, Any] = {"stretch": stretch}
            if scan.labels is not None:
                scan, sample = self._choose_labelled(scan, stretch, scans, random)
            samples.append(self.transform(sample | {"image": scan.images, "bscan_spacing": scan.summary.spacing.bscan}))
        return samples

    def _choose_labelled(
        self, scan: CachedScan, stretch: range, scans: list[CachedScan], random: np.random.Generator
    ) -> tuple[CachedScan, dict[str, Any]]:
        """A B-scan in this stretch of `scan`, or by `class_prob` one of any of `scans` that holds a random class."""
        focus, bscans = None, [bscan for bscan in scan.graded_bscans if bscan in stretch]
        if self.class_prob and random.random() < self.class_prob:
            classes = sorted({index for other in scans for index in other.bscans_by_class})
            if classes:
                focus = int(random.choice(classes))
                holders = [other for other in scans if focus in other.bscans_by_class]
                scan = holders[random.integers(len(holders))]
                bscans, stretch = list(scan.bscans_by_class[focus]), range(scan.images.shape[3])
        sample = {"label": scan.labels, "bscan": random.choice(bscans), "stretch": stretch, "focus": focus}
        return scan, sample | {"graded": np.array(scan.graded)}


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


def _stretches(scan: CachedScan, most: int) -> list[range]:
    """The scan's B-scans in equal stretches, each long enough for a pair. Those without a needed label are left out."""
    bscans = scan.images.shape[3]
    parts = max(min(most, bscans // 2), 1)
    stretches = [range(*ends) for ends in pairwise(bscans * part // parts for part in range(parts + 1))]
    if scan.labels is None:
        return stretches
    return [stretch for stretch in stretches if any(bscan in stretch for bscan in scan.graded_bscans)]


def _stack(samples: list[dict[str, Any]], key: str) -> torch.Tensor:
    return torch.from_numpy(np.stack([sample[key] for sample in samples]))
