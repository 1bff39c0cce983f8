"""Whether a scan is wet."""

import re
from dataclasses import dataclass
from typing import Literal

from monai_ext.classes import usual_name

WET_NL = 5.0
WET_MM2 = 0.01

_FLUID = re.compile(r"(?<![a-z])(irf|srf|dme|foreground)(?![a-z])|fluid|edema", re.IGNORECASE)
_UNDER_THE_EPITHELIUM = re.compile(r"(?<![a-z])ped(?![a-z])|sub.?rpe", re.IGNORECASE)


def is_fluid(class_name: str) -> bool:
    """Whether a class is fluid in or under the retina. Detachments of the pigment epithelium and deposits are not."""
    name = usual_name(class_name)
    return bool(_FLUID.search(name)) and not _UNDER_THE_EPITHELIUM.search(name)


@dataclass(frozen=True)
class WetThreshold:
    """The least fluid that makes a scan wet.

    Attributes:
        nl: in a raster.
        mm2: in any one B-scan of a scan that has no volume.
    """

    nl: float = WET_NL
    mm2: float = WET_MM2


def verdict(seen: float, threshold: float, is_complete: bool) -> Literal["yes", "no"] | None:
    """Fluid that was seen makes a scan wet whatever else is hidden, but only a complete figure makes it dry."""
    if seen >= threshold:
        return "yes"
    return "no" if is_complete else None
