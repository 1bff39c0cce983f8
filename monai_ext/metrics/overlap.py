"""Counts of agreement between two masks, and the Dice and UVD that follow from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from monai_ext.classes import IGNORE

_CHUNK = 2**16


@dataclass(frozen=True)
class Overlap:
    """True positives, false positives and false negatives: arrays of one shape, in voxels unless scaled."""

    tp: np.ndarray
    fp: np.ndarray
    fn: np.ndarray

    def __getitem__(self, index: Any) -> "Overlap":
        return Overlap(self.tp[index], self.fp[index], self.fn[index])

    def sum(self, axis: int | None = None) -> "Overlap":
        """Pool the counts along `axis`, or all of them."""
        return Overlap(self.tp.sum(axis), self.fp.sum(axis), self.fn.sum(axis))

    def scaled(self, size: np.ndarray | float) -> "Overlap":
        """Turn counts into areas or volumes, given the size of a voxel."""
        return Overlap(self.tp * size, self.fp * size, self.fn * size)

    @property
    def truth(self) -> np.ndarray:
        """TP + FN."""
        return self.tp + self.fn

    @property
    def predicted(self) -> np.ndarray:
        """TP + FP."""
        return self.tp + self.fp

    @property
    def uvd(self) -> np.ndarray:
        """Unnormalised volume dissimilarity: FP + FN, in the unit of the counts."""
        return self.fp + self.fn

    @property
    def dice(self) -> np.ndarray:
        """2 TP / (2 TP + FP + FN): 0 for a false positive on an empty truth, and NaN where both masks are empty."""
        with np.errstate(invalid="ignore"):
            return np.divide(2 * self.tp, 2 * self.tp + self.uvd)


def graded_bscans(label: np.ndarray) -> np.ndarray:
    """The indices of the B-scans of an (A-scan, depth, B-scan) label that hold anything but `IGNORE`."""
    return np.flatnonzero(label.min(axis=(0, 1)) != IGNORE)


def count_overlap(prediction: np.ndarray, label: np.ndarray, num_classes: int) -> Overlap:
    """Count the voxels of each foreground class, leaving out those where `label` is `IGNORE`.

    Args:
        prediction, label: class indices of one shape, with the B-scans along the last axis.
        num_classes: with the background.

    Returns:
        Counts of shape (B-scan, num_classes - 1): class index c is in column c - 1.
    """
    if prediction.shape != label.shape:
        raise ValueError(f"the prediction has shape {prediction.shape}, but the label has {label.shape}")
    shape = (label.shape[-1], num_classes)
    tp, truth, predicted = counts = np.zeros((3, shape[0] * num_classes), np.int64)
    offsets = np.arange(shape[0], dtype=np.int32) * num_classes
    # Chunks in memory order: fast for any layout, with no temporary as large as the volume.
    chunks = np.nditer([prediction, label, offsets], ["external_loop", "buffered", "zerosize_ok"], buffersize=_CHUNK)
    for guess, answer, offset in chunks:
        marked = np.flatnonzero(((guess | answer) != 0) & (answer != IGNORE))
        if not len(marked):
            continue
        guess, answer, offset = guess[marked], answer[marked], offset[marked]
        if (highest := max(guess.max(), answer.max())) >= num_classes:
            raise ValueError(f"a mask holds the class index {highest}, but there are only {num_classes} classes")
        truth += np.bincount(offset + answer, minlength=len(tp))
        predicted += np.bincount(offset + guess, minlength=len(tp))
        tp += np.bincount((offset + answer)[guess == answer], minlength=len(tp))
    tp, truth, predicted = counts.reshape(3, *shape)[..., 1:]
    return Overlap(tp, predicted - tp, truth - tp)
