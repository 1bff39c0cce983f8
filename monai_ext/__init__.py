"""Retinal fluid segmentation across OCT devices: the components of the SegCLR-OCT bundle, and `load` to use a model."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from monai_ext.errors import UserError

if TYPE_CHECKING:
    from monai_ext.api.predictor import Predictor

__version__ = "0.3.0"
__all__ = ["UserError", "load"]


def load(
    run: str | PathLike[str] | None = None,
    *,
    device: str = "auto",
    precision: str = "auto",
    trust: str | Sequence[str] = (),
) -> "Predictor":
    """The model in a run folder, or else the starter model, ready to `predict`. See `Predictor` for the arguments.

    Example:
        >>> result = load().predict("scan.nii.gz")  # doctest: +SKIP
        >>> result.status, result.volumes_nl["IRF"], result.mask.shape  # doctest: +SKIP
    """
    # Not at the top, so that importing the package does not import PyTorch and MONAI.
    from monai_ext.api.predictor import Predictor, in_python_words

    try:
        return Predictor(run, device=device, precision=precision, trust=trust)
    except UserError as error:
        raise in_python_words(error) from None
