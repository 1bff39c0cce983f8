"""The view that the network gets, in training and in use: a flattened band around the retina."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from monai.transforms import Transform
from torch.nn import functional

from monai_ext.classes import IGNORE
from monai_ext.transforms.retina import find_borders, find_retina
from monai_ext.volume import Spacing

FLOOR, PEAK = 0.1, 0.65
"""The grey levels, from 0 to 1, of the noise and of the brightest layer in a band."""
HEIGHT_STEP = 16
CHUNK = 16
"""B-scans to view at a time: enough to be quick, few enough to need little memory."""


@dataclass(frozen=True)
class Bands:
    """B-scans as the network sees them, with the way back to their own grid.

    Attributes:
        images: (B-scan, row, column) uint8, as tall as the tallest band; each band is centred in it.
        heights: (B-scan,), the rows of each B-scan's own band.
        found: (B-scan,), whether it shows a retina. The band of a blink is blank.
        centres: (B-scan, column), the row of the resampled B-scan that lies in the middle of the band.
        depth: the rows of a resampled B-scan.
        native: (depth, A-scan), the size of the input.
    """

    images: torch.Tensor
    heights: list[int]
    found: list[bool]
    centres: torch.Tensor
    depth: int
    native: tuple[int, int]

    def own_images(self) -> list[torch.Tensor]:
        """Each B-scan's (row, column) band, at its own height."""
        total = self.images.shape[1]
        return [image[middle_rows(total, height)] for image, height in zip(self.images, self.heights, strict=True)]

    def place_labels(self, labels: np.ndarray) -> torch.Tensor:
        """Bring (B-scan, depth, A-scan) class indices into the bands. What lies outside the B-scan is ungraded."""
        rows = _nearest(self.native[0], self.depth)
        columns = _nearest(self.native[1], self.images.shape[2])
        resampled = torch.from_numpy(labels[:, rows][:, :, columns]).to(self.images.device)
        return _shift_columns(resampled, self.centres - self.images.shape[1] // 2, self.images.shape[1], IGNORE)

    def restore(self, index: int, probabilities: torch.Tensor, out: np.ndarray) -> None:
        """Write the classes of one band's (class, row, column) probabilities into a zeroed (depth, A-scan) mask."""
        if not self.found[index]:
            return
        leads = probabilities[1:] - probabilities[:1]
        best = np.zeros(out.shape, np.float32)
        # Interpolation cannot make a class lead where no pixel has it, so only the box around each is resampled.
        for class_index, lead in enumerate(leads, start=1):
            if restored := self._restore_box(index, lead):
                box, values = restored
                out[box][values > best[box]] = class_index
                np.maximum(best[box], values, out=best[box])

    def _restore_box(self, index: int, lead: torch.Tensor) -> tuple[tuple[slice, slice], np.ndarray] | None:
        """The (depth, A-scan) box in which a band's (row, column) values can be positive, and those values there."""
        if lead.max() <= 0:
            return None
        rows, columns = (lead > 0).nonzero(as_tuple=True)
        tops = self.centres[index] - len(lead) // 2
        rows = rows + tops[columns]
        top, bottom, left, right = torch.stack([rows.min(), rows.max(), columns.min(), columns.max()]).tolist()
        top, bottom = max(top - 1, 0), min(bottom + 2, self.depth)
        left, right = max(left - 1, 0), min(right + 2, lead.shape[1])
        if top >= bottom:
            return None
        [box] = _shift_columns(lead[None, :, left:right], top - tops[None, left:right], bottom - top, -1)
        down, native_rows = _interpolation(self.depth, self.native[0], top, bottom, box.device)
        across, native_columns = _interpolation(lead.shape[1], self.native[1], left, right, box.device)
        return (native_rows, native_columns), (down @ (box @ across.T)).cpu().numpy()

    def restore_maps(self, index: int, maps: torch.Tensor) -> np.ndarray:
        """Bring one band's (map, row, column) values to (map, depth, A-scan). They are 0 beyond the band."""
        tops = self.centres[index] - maps.shape[1] // 2
        whole = _shift_columns(maps, -tops.expand(len(maps), -1), self.depth, 0)
        return functional.interpolate(whole[None], self.native, mode="bilinear")[0].cpu().numpy()

    def restore_rows(self, index: int, rows: torch.Tensor) -> np.ndarray:
        """Bring (line, column) rows of one band to (line, A-scan) depths. Both count from the upper edge of row 0."""
        resampled = (rows + self.centres[index] - self.heights[index] // 2).clamp(0, self.depth)
        across = functional.interpolate(resampled[None], self.native[1], mode="linear")[0]
        return across.cpu().numpy() * (self.native[0] / self.depth)


class RetinaView(Transform):
    """Resample B-scans in-plane, flatten the retina, cut a band around it and normalise its grey levels.

    Each B-scan is treated by itself. The band grows with the retina, so nothing of it is cut off, and neither the
    band nor its grey levels depend on the empty depth around it.

    Args:
        pixel_mm: the working grid, (axial, lateral).
        height: the rows of a band around a retina that fits in.
        plain: only resample. The band is then the whole B-scan, with its grey range stretched from 0 to 1.
    """

    def __init__(self, *, pixel_mm: Sequence[float], height: int, plain: bool = False) -> None:
        self.pixel_mm = (float(pixel_mm[0]), float(pixel_mm[1]))
        self.height = height
        self.plain = plain

    def describe(self) -> dict[str, Any]:
        """The arguments that build it again."""
        return {"pixel_mm": self.pixel_mm, "height": self.height} | ({"plain": True} if self.plain else {})

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((self.pixel_mm, self.height, self.plain))

    def __call__(self, bscans: np.ndarray, spacing: Spacing, device: torch.device | str = "cpu") -> Bands:  # type: ignore[override]
        """Turn (B-scan, depth, A-scan) grey values into bands."""
        native = (bscans.shape[1], bscans.shape[2])
        depth = max(1, round(native[0] * spacing.axial / self.pixel_mm[0]))
        width = max(1, round(native[1] * spacing.lateral / self.pixel_mm[1]))
        images = torch.from_numpy(bscans.astype(np.float32, order="C")).to(device)
        images = functional.interpolate(images[:, None], (depth, width), mode="bilinear", antialias=True)[:, 0]

        borders, white = find_borders(images)
        retina = find_retina(images, borders, white, self.pixel_mm)
        found = (retina.peak > retina.floor).tolist()
        if self.plain:
            return self._whole(images, found, native)
        heights = (torch.ceil(retina.extent / HEIGHT_STEP) * HEIGHT_STEP).clamp(min=self.height).long().tolist()
        centres = retina.centre.round().long()

        floor, contrast = retina.floor[:, None, None], (retina.peak - retina.floor)[:, None, None]
        images = images.sub_(floor).masked_fill_(borders, 0)
        bands = _shift_columns(images, centres - max(heights) // 2, max(heights), 0)
        bands = FLOOR + (PEAK - FLOOR) * bands / contrast.where(contrast > 0, torch.inf)
        return Bands(_as_bytes(bands), heights, found, centres, depth, native)

    def _whole(self, images: torch.Tensor, found: list[bool], native: tuple[int, int]) -> Bands:
        count, depth, width = images.shape
        images = images - images.amin((1, 2), keepdim=True)
        brightest = images.amax((1, 2), keepdim=True)
        images /= brightest.where(brightest > 0, 1)
        height, centres = max(depth, self.height), torch.full((count, width), depth // 2, device=images.device)
        bands = _shift_columns(images, centres - height // 2, height, 0)
        return Bands(_as_bytes(bands), [height] * count, found, centres, depth, native)


def middle_rows(total: int, height: int) -> slice:
    """The rows of a band of `height` that is centred in `total` rows."""
    top = total // 2 - height // 2
    return slice(top, top + height)


def _as_bytes(bands: torch.Tensor) -> torch.Tensor:
    return bands.clamp_(0, 1).mul_(255).round_().to(torch.uint8)


def _shift_columns(images: torch.Tensor, tops: torch.Tensor, height: int, fill: float) -> torch.Tensor:
    """Take `height` rows from each column of (image, row, column), starting at `tops` (image, column)."""
    rows = tops[:, None] + torch.arange(height, device=images.device)[:, None]
    inside = rows.clamp(0, images.shape[1] - 1)
    return images.gather(1, inside).masked_fill_(rows != inside, fill)


def _nearest(size: int, new_size: int) -> np.ndarray:
    return ((np.arange(new_size) + 0.5) * size / new_size).astype(int)


@lru_cache(maxsize=4)
def _linear_weights(size: int, new_size: int, device: torch.device) -> torch.Tensor:
    return functional.interpolate(torch.eye(size, device=device)[None], new_size, mode="linear")[0].T


def _interpolation(size: int, new_size: int, start: int, stop: int, device: torch.device) -> tuple[torch.Tensor, slice]:
    """The part of the matrix of linear resampling that pixels `start` to `stop` reach, and the pixels it yields."""
    reached = slice(start * new_size // size, -(-stop * new_size // size))
    return _linear_weights(size, new_size, device)[reached, start:stop], reached
