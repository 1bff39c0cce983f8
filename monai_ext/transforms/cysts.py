"""Varying the place, size and contrast of intraretinal cysts, of which a few labelled eyes show only a narrow range."""

import logging
from collections.abc import Hashable, Mapping
from typing import Any

import torch
from monai.transforms import MapTransform, Randomizable
from torch.nn import functional

from monai_ext.classes import IGNORE, Classes, match_names
from monai_ext.transforms.base import as_batch, on_device_of
from monai_ext.transforms.texture import blur
from monai_ext.transforms.view import FLOOR, PEAK
from monai_ext.transforms.warp import affine_grid

TISSUE = FLOOR + 0.3 * (PEAK - FLOOR)
# No cyst is pasted this close to the inner surface or to the pigment epithelium, where other lesions lie.
INNER_MM, OUTER_MM = 0.032, 0.096


def cyst_class(classes: Classes) -> int | None:
    """The index of the class whose name says intraretinal fluid, such as IRF, IRC or cysts."""
    [index] = match_names(["IRF"], classes.names)
    if index is None:
        note = "Note: no class is named IRF, so cysts are not varied. If one is intraretinal fluid, name it so."
        logging.getLogger(__name__).warning(note)
    return index


def retina_bounds(images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Per column of (N, 1, H, W) bands, the rows of the inner surface and of the deepest bright layer."""
    smooth = images
    for _ in range(2):
        smooth = blur(smooth, images.new_full((1, 2, 1, 1), 1 / 3))
    height = images.shape[2]
    rank = torch.arange(height, device=images.device, dtype=images.dtype)[:, None]
    top = height - ((smooth > TISSUE) * (height - rank)).amax(2, keepdim=True)
    bright = smooth > FLOOR + 0.75 * (smooth.amax(2, keepdim=True) - FLOOR)
    return top, (bright * rank).amax(2, keepdim=True)


class RandCystsd(Randomizable, MapTransform):
    """Change the contrast of labelled cysts, and paste the cysts of other B-scans of the batch into the retina.

    A pasted cyst has another image's outline, shrunk by U(0.4, 1.1), and darkens this image's own tissue by a share
    from U(*darken) of its signal. It replaces graded background only.

    Args:
        labels: the key of the (N, 1, H, W) class indices, by the key of their images. The first gives the outlines;
            without it, nothing is changed.
        index: the class of cysts; with None, nothing is changed.
        axial_mm: the height of a pixel.
        contrast_prob: the probability that an image's own cysts lose a share from U(*contrast) of their signal;
            a negative share makes them turbid.
        paste_prob: the probability that an image gets further cysts.
    """

    def __init__(
        self,
        labels: Mapping[str, str],
        *,
        index: int | None = None,
        axial_mm: float,
        contrast: tuple[float, float] = (-0.6, 1.0),
        contrast_prob: float = 0.5,
        darken: tuple[float, float] = (0.45, 0.95),
        paste_prob: float = 0.5,
    ) -> None:
        MapTransform.__init__(self, list(labels), allow_missing_keys=True)
        self.labels: Mapping[Any, str] = labels
        self.index, self.axial_mm = index, axial_mm
        self.contrast, self.contrast_prob = contrast, contrast_prob
        self.darken, self.paste_prob = darken, paste_prob

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        if self.index is None or self.labels[self.keys[0]] not in data:
            return result
        outlines = (as_batch(data[self.labels[self.keys[0]]]) == self.index).float()
        for key in self.key_iterator(data):
            if (label_key := self.labels[key]) not in data:
                continue
            images, labels = as_batch(data[key]), as_batch(data[label_key])
            dimmed = (labels == self.index) * self._draw(images, *self.contrast, self.contrast_prob)
            pasted = self._place(outlines, images) * ((labels == 0) | (labels == IGNORE))
            depth = self._draw(images, *self.darken, self.paste_prob)
            loss = blur(dimmed + pasted * depth, images.new_full((1, 2, 1, 1), 0.15))
            result[key] = (images - (images - FLOOR) * loss).clamp_(0, 1).reshape(data[key].shape)
            marked = (pasted > 0.5) & (depth > 0) & (labels == 0)
            result[label_key] = labels.masked_fill(marked, self.index).reshape(data[label_key].shape)
        return result

    def _draw(self, images: torch.Tensor, low: float, high: float, prob: float = 1.0) -> torch.Tensor:
        """Per image a draw from U(low, high) with probability `prob`, and otherwise 0."""
        shape = (len(images), 1, 1, 1)
        return on_device_of(images, self.R.uniform(low, high, shape) * (self.R.random(shape) < prob))

    def _place(self, outlines: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        """For each image a random outline, centred on a random point of its retina and cut to the retina."""
        count, _, height, width = images.shape
        top, bottom = retina_bounds(images)
        top, bottom = top + INNER_MM / self.axial_mm, bottom - OUTER_MM / self.axial_mm
        column = self._draw(images, 0, width - 1).long()
        row = torch.lerp(top.gather(3, column), bottom.gather(3, column), self._draw(images, 0, 1))

        outlines = outlines[on_device_of(images, self.R.randint(len(outlines), size=count)).long()]
        rows, columns = (torch.arange(size, device=images.device) for size in (height, width))
        weights = outlines / outlines.sum((2, 3), keepdim=True).clamp(min=1)
        size = on_device_of(
            images, self.R.uniform(0.4, 1.1, (count, 1)) * self.R.uniform((1, 0.8), (1, 1.3), (count, 2))
        )
        half = torch.stack([columns[-1], rows[-1]]) / 2
        source = torch.cat([(weights * columns).sum((2, 3)), (weights * rows[:, None]).sum((2, 3))], 1) / half - 1
        goal = torch.cat([column, row], 1).view(count, 2) / half - 1
        maps = torch.cat([torch.diag_embed(1 / size), (source - goal / size)[..., None]], 2)
        moved = functional.grid_sample(outlines, affine_grid(maps, height, width), align_corners=False)
        return moved * ((rows[:, None] > top) & (rows[:, None] < bottom))
