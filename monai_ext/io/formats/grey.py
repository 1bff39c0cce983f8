"""Grey values from files that store colour channels."""

import numpy as np

from monai_ext.io.bad_files import BadFile

# Exports burn in coloured marks, and JPEG tints their surroundings.
_TINT = 16
_COLOURED_SHARE = 0.1


def to_grey(pixels: np.ndarray) -> np.ndarray:
    """Drop the last axis of grey, grey and alpha, RGB or RGBA pixels. Real colour is refused."""
    channels = pixels.shape[-1]
    if channels > 4:
        raise BadFile(f"has {channels} channels. Save the OCT intensity alone.")
    if channels < 3:
        return pixels[..., 0]
    red, green, blue = np.moveaxis(pixels[..., :3], -1, 0)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    if np.mean(spread > _TINT * float(red.max()) / 255) > _COLOURED_SHARE:
        raise BadFile("is a colour picture, such as a fundus photograph. Give OCT B-scans in grey.")
    return green.copy(order="K")
