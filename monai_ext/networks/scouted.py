"""The scout, a tiny UNet that looks at whole B-scans, and the starter's network, which carries it."""

from collections.abc import Mapping
from enum import IntEnum
from typing import Any

from monai_ext.networks.unet import UNet


class Sight(IntEnum):
    """What the scout sees in a pixel."""

    EMPTY = 0
    """Part of a B-scan, but no retina: vitreous, choroid, noise or a registration border."""
    RETINA = 1
    CLIPPED = 2
    """Retina in an A-scan that does not hold all of it, or holds it folded."""
    UPSIDE_DOWN = 3
    """Retina with its vitreous below."""
    FOREIGN = 4
    """No B-scan: a margin, lettering, a fundus image or another picture. One that is dark on white is none either."""


class ScoutedUNet(UNet):
    """A `UNet` whose weights also hold the scout's, under `scout.*`, so that the bundle has one file of weights.

    The scout takes no part in `forward`.

    Args:
        scout: the arguments of the scout's `UNet`.
        unet: the arguments of this `UNet`.
    """

    def __init__(self, *, scout: Mapping[str, Any], **unet: Any) -> None:
        super().__init__(**unet)
        self.scout = UNet(**scout)
