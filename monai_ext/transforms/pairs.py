"""The pair generators P_slice, P_augm and P_comb. The second view of `key` is stored under `key + "_pair"`."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
from monai.config import KeysCollection
from monai.transforms import Compose, MapTransform, Randomizable
from monai.utils import MAX_SEED
from scipy.special import ndtr

from monai_ext.transforms.colour import RandColourJitterd
from monai_ext.transforms.warp import RandWarpd

REACH_SIGMAS = 4
"""A B-scan that is further away is no neighbour."""


def pair_key(key: Hashable) -> str:
    return f"{key}_pair"


class RandSlicePaird(Randomizable, MapTransform):
    """P_slice: from a (C, H, W, B-scan) volume, B-scan b and B-scan round(Normal(b, sigma)), held within the volume.

    b is `data["bscan"]`, or drawn uniformly. The gap between B-scans in mm is `data["bscan_spacing"]`, or the
    `MetaTensor`'s own; where it is None, the B-scans are not neighbours and b pairs with itself. The label, if
    there is one, is that of b alone: the second view is never supervised. With a range as `data["stretch"]`, both
    B-scans lie in it.

    Args:
        distinct: draw among the other B-scans alone, by that same distribution, if one lies within `REACH_SIGMAS`.
            In a sparse raster, rounding would otherwise return b most of the time.
    """

    def __init__(
        self, key: str = "image", *, label_key: str = "label", sigma_mm: float = 0.25, distinct: bool = False
    ) -> None:
        MapTransform.__init__(self, key)
        self.key, self.label_key, self.sigma_mm, self.distinct = key, label_key, sigma_mm, distinct

    def draw(self, anchor: int, count: int, gap_mm: float | None) -> int:
        """The index of the second B-scan."""
        sigma = self.sigma_mm / gap_mm if gap_mm else 0.0
        if self.distinct and count > 1 and REACH_SIGMAS * sigma >= 1:
            chances = np.diff(ndtr((np.arange(count + 1) - 0.5 - anchor) / sigma))
            chances[anchor] = 0
            return int(self.R.choice(count, p=chances / chances.sum()))
        return int(np.clip(round(self.R.normal(anchor, sigma)), 0, count - 1))

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        volume = data[self.key]
        stretch = data.get("stretch", range(volume.shape[-1]))
        anchor = data["bscan"] if "bscan" in data else stretch[self.R.randint(len(stretch))]
        gap_mm = data["bscan_spacing"] if "bscan_spacing" in data else float(volume.pixdim[2])
        result = {**data, self.key: volume[..., anchor]}
        result[pair_key(self.key)] = volume[..., stretch[self.draw(anchor - stretch.start, len(stretch), gap_mm)]]
        if self.label_key in data:
            result[self.label_key] = data[self.label_key][..., anchor]
        return result


class RandAugmentPaird(Randomizable, MapTransform):
    """P_augm: two independent augmentations of (1, H, W) images or (N, 1, H, W) batches with values from 0 to 1.

    The second view starts from `key + "_pair"` where that exists, and otherwise from the image itself.

    Args:
        labels: the key of the class indices that move with a first view, by that view's key.
        transforms: dictionary transforms of all the views' keys, in place of the paper's `RandWarpd` and
            `RandColourJitterd`.
    """

    def __init__(
        self,
        keys: KeysCollection = "image",
        *,
        labels: Mapping[str, str] | None = None,
        transforms: Sequence[Callable[..., Any]] | None = None,
        allow_missing_keys: bool = False,
    ) -> None:
        MapTransform.__init__(self, keys, allow_missing_keys)
        views = [*self.keys, *map(pair_key, self.keys)]
        if transforms is None:
            transforms = [
                RandWarpd(views, labels=labels or {"image": "label"}, mirror=True, allow_missing_keys=True),
                RandColourJitterd(views, allow_missing_keys=True),
            ]
        self.augment = Compose(transforms)

    def set_random_state(
        self, seed: int | None = None, state: np.random.RandomState | None = None
    ) -> "RandAugmentPaird":
        super().set_random_state(seed, state)
        self.augment.set_random_state(seed=int(self.R.randint(MAX_SEED, dtype=np.uint32)))
        return self

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        result = dict(data)
        for key in self.key_iterator(data):
            result.setdefault(pair_key(key), data[key])
        return self.augment(result)


class RandCombinedPaird(Compose):
    """P_comb: `RandSlicePaird`, then `RandAugmentPaird` on both B-scans."""

    def __init__(
        self, key: str = "image", *, label_key: str = "label", sigma_mm: float = 0.25, distinct: bool = False
    ) -> None:
        slices = RandSlicePaird(key, label_key=label_key, sigma_mm=sigma_mm, distinct=distinct)
        super().__init__([slices, RandAugmentPaird(key, labels={key: label_key})])
