"""One picture as its file stores it, before it is taken for grey values or for labels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from monai_ext.io.bad_files import EXPORT_AGAIN, BadFile, decoding
from monai_ext.io.formats.grey import to_grey

# By EXIF orientation: the axes of the stored picture that a viewer reverses, before it may transpose it.
_REVERSED = {2: (1,), 3: (0, 1), 4: (0,), 6: (0,), 7: (0, 1), 8: (1,)}
_TRANSPOSED = (5, 6, 7, 8)


@dataclass(frozen=True)
class Page:
    """A decoded picture.

    Attributes:
        pixels: (row, column, channel): grey or palette index, grey and alpha, RGB or RGBA.
        palette: (index, RGB), if the pixels are indices.
        lossy: whether compression has changed the values.
        white_is_zero: whether grey values run from white to black.
        orientation: the EXIF code that tells viewers how to turn it.
    """

    pixels: np.ndarray
    palette: np.ndarray | None = None
    lossy: bool = False
    white_is_zero: bool = False
    orientation: int = 1

    def grey(self) -> np.ndarray:
        if self.palette is not None:
            return to_grey(self.palette.take(self.pixels[..., 0], axis=0, mode="clip"))
        return ~to_grey(self.pixels) if self.white_is_zero else to_grey(self.pixels)

    @property
    def is_transposed(self) -> bool:
        return self.orientation in _TRANSPOSED

    def as_shown(self, array: np.ndarray) -> np.ndarray:
        """Turn (row, column) as viewers and annotation tools turn this page."""
        array = np.flip(array, _REVERSED.get(self.orientation, ()))
        return array.T if self.is_transposed else array


def read_page(path: Path, index: int = 0) -> Page:
    """Decode with Pillow."""
    with decoding():
        try:
            with Image.open(path) as image:
                image.seek(index)
                # Pillow turns a TIFF as it loads it, and then reports it as upright.
                image.load()
                pixels = np.atleast_3d(np.array(image.convert("RGB") if image.mode in ("CMYK", "YCbCr") else image))
                palette = image.getpalette() if image.mode == "P" else None
                orientation = int(image.getexif().get(ExifTags.Base.Orientation, 1))
        except Image.DecompressionBombError:
            limit = 2 * (Image.MAX_IMAGE_PIXELS or 0)
            raise BadFile(f"claims more pixels than the limit of {limit:,} for one B-scan. {EXPORT_AGAIN}") from None
    return Page(
        pixels.astype(np.uint8) if pixels.dtype == bool else pixels,
        palette=np.array(palette, np.uint8).reshape(-1, 3) if palette else None,
        lossy=image.format in ("JPEG", "MPO") or image.info.get("compression") == "jpeg",
        orientation=orientation,
    )
