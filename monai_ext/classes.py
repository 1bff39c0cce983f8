"""The classes of a model, and how they are numbered in files and in memory."""

import re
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

_USUAL_NAMES = {
    "IRF": r"(?!.*sub).*((?<![a-z])(ir[fc]s?|cm[eo])(?![a-z])|cyst|intra[\W_]?retinal(?!.*(foci|hrf))).*",
    "SRF": r".*((?<![a-z])(srf|srd|nsd)(?![a-z])|sub[\W_]?retinal[\W_]*fluid|(neurosensory|serous.retinal).*detach).*",
    "PED": r".*((?<![a-z])r?peds?(?![a-z])|(pigment[\W_]*epitheli|rpe).*detach).*",
    "SHRM": r".*((?<![a-z])(shrm|srhm|srhrm)(?![a-z])|sub[\W_]?retinal[\W_]*hyper[\W_]?reflective[\W_]*material).*",
}


def usual_name(name: str) -> str:
    """The lesion that a class name stands for, such as IRF for "Cysts". Any other name is only put in lower case.

    A name that mentions several lesions, such as "IRF+SRF", stands for none of them.
    """
    text = name.casefold()
    lesions = [lesion for lesion, pattern in _USUAL_NAMES.items() if re.fullmatch(pattern, text)]
    return lesions[0] if len(lesions) == 1 else text


def match_names(names: Sequence[str], known: Sequence[str]) -> list[int | None]:
    """For each of `names`, the index in `known` of the same class, or None. No index is given twice."""
    matches: list[int | None] = [None] * len(names)
    for spelling in (str.casefold, usual_name):
        for position, name in enumerate(names):
            same = [index for index, other in enumerate(known) if spelling(other) == spelling(name)]
            if matches[position] is None:
                matches[position] = next((index for index in same if index not in matches), None)
    return matches
