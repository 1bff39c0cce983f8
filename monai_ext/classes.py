"""The classes of a model, and how they are numbered in files and in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

IGNORE = 255
"""The class index of what nobody graded. It takes no part in any loss or metric."""


@dataclass(frozen=True)
class Classes:
    """Masks in memory hold uint8 class indices, 0 being background; files hold the user's own label values.

    Attributes:
        names: by class index, background first.
        values: the label value in files, by class index.
    """

    names: Sequence[str]
    values: Sequence[int]

    def __post_init__(self) -> None:
        object.__setattr__(self, "names", tuple(self.names))
        object.__setattr__(self, "values", tuple(self.values))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def foreground(self) -> dict[int, str]:
        """The names of all classes but the background, by class index."""
        return dict(enumerate(self.names[1:], start=1))

    def to_values(self, mask: np.ndarray) -> np.ndarray:
        """Turn a mask of class indices into label values."""
        if self.values == tuple(range(len(self))):
            return mask
        return np.array(self.values, dtype=np.min_scalar_type(max(self.values)))[mask]


LESIONS = Classes(names=("background", "IRF", "SRF", "PED", "SHRM"), values=range(5))
"""The classes of the starter model and of the simulator."""

OUTSIDE = ("vitreous", "choroid")
"""The last two outputs of a network that knows anatomy: all above the inner limiting membrane, and all below Bruch's
membrane. Its first outputs are its classes, with healthy retina as the background; lesions that its user does not grade
lie in between."""
