"""Label values from pictures, as annotation tools save them: grey, palette, colour, transparent or JPEG."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from monai_ext.io.bad_files import BadFile
from monai_ext.io.formats.page import Page
from monai_ext.io.legend import Colour, Legend, format_colour

BLACK, WHITE = (0, 0, 0), 255
# JPEG moves a value by less than this, except along edges, which are narrower than a patch.
_JPEG_ERROR, _PATCH = 40, 5
# An alpha channel with nothing more opaque than this holds label values, not transparency.
_HIGHEST_LABEL = 31


@dataclass(frozen=True)
class MaskDecoder:
    """Turns a page into (row, column) of label values.

    Attributes:
        named: the name of each colour, where a file beside the masks gives them.
    """

    legend: Legend
    named: Mapping[Colour, str]

    def __call__(self, page: Page) -> np.ndarray:
        pixels = _without_alpha(page.pixels)
        if page.palette is not None:
            colours = page.palette.take(pixels[..., 0], axis=0, mode="clip")
            # Where nothing names the colours, a palette only decorates its indices.
            return self._exact(colours) if self._names_all(colours) else pixels[..., 0]
        if page.lossy:
            return self._nearest(pixels)
        if pixels.shape[-1] == 1:
            return pixels[..., 0]
        is_grey = not (pixels != pixels[..., :1]).any()
        return pixels[..., 0] if is_grey and not self._names_all(pixels) else self._exact(pixels)

    def _names_all(self, pixels: np.ndarray) -> bool:
        known = {*self.legend.colours, *self.named}
        return bool(known) and set(_distinct(pixels)[0]) <= {*known, BLACK}

    def _exact(self, pixels: np.ndarray) -> np.ndarray:
        colours, indices = _distinct(pixels)
        unknown = [colour for colour in colours if colour not in (*self.legend.colours, *self.named, BLACK)]
        is_binary = len(set(colours) - {BLACK}) == 1 and not self.legend.colours and not self.named
        if unknown and is_binary and self.legend.only_class is not None:
            values = [self.legend.background if colour == BLACK else self.legend.only_class for colour in colours]
        elif unknown:
            raise _unknown_colours(unknown)
        else:
            values = [self._value(colour) for colour in colours]
        return _smallest_type(values)[indices]

    def _nearest(self, pixels: np.ndarray) -> np.ndarray:
        """Each pixel of a JPEG takes the nearest of the colours that the mask can have had."""
        rgb = np.broadcast_to(pixels, (*pixels.shape[:2], 3)).astype(np.int16)
        levels = self._levels(rgb)
        errors = np.stack([np.abs(rgb - colour).max(axis=-1) for colour in levels])
        nearest = errors.argmin(axis=0)
        unexplained = errors.min(axis=0) > _JPEG_ERROR
        too_faint = rgb.any() and rgb.max() <= _JPEG_ERROR
        if too_faint or sliding_window_view(np.pad(unexplained, _PATCH), (_PATCH, _PATCH)).all(axis=(2, 3)).any():
            raise BadFile(
                "is a JPEG, which blurs label values, and not just black and white. Save it as PNG, or name its "
                "colours or grey levels among the classes, as in #fa3253=IRF or 128=SRF."
            )
        values = [self._value(colour) if value is None else value for colour, value in levels.items()]
        return _smallest_type(values)[nearest]

    def _levels(self, rgb: np.ndarray) -> dict[Colour, int | None]:
        """The colours that a JPEG mask may hold, each with its label value unless `_value` gives that."""
        if known := [*self.legend.colours, *self.named]:
            return dict.fromkeys([BLACK, *known])
        if self.legend.only_class is not None and np.ptp(rgb, axis=-1).max() > _JPEG_ERROR:
            red, green, blue = np.median(rgb[rgb.max(axis=-1) > rgb.max() / 2], axis=0).astype(int).tolist()
            return {BLACK: None, (red, green, blue): self.legend.only_class}
        greys = {0, WHITE, *(value for value in self.legend.values if 2 * _JPEG_ERROR <= value < WHITE)}
        return {(grey, grey, grey): grey for grey in greys}

    def _value(self, colour: Colour) -> int:
        if colour in self.legend.colours:
            return self.legend.colours[colour]
        name = self.named.get(colour, "background")
        if (value := self.legend.value_of(name)) is not None:
            return value
        if self.legend.names:
            raise self.legend.unknown(name)
        return list(self.named.values()).index(name) + 1


def _without_alpha(pixels: np.ndarray) -> np.ndarray:
    """What is transparent is background. Where all else is one grey, the alpha channel itself is the mask."""
    if pixels.shape[-1] not in (2, 4):
        return pixels
    paint, alpha = pixels[..., :-1], pixels[..., -1:]
    is_blank = paint.min() == paint.max()
    if alpha.min() == alpha.max():
        return np.zeros_like(alpha) if is_blank and not alpha.any() else paint
    if is_blank and alpha.max() <= _HIGHEST_LABEL:
        return alpha
    opaque = alpha > alpha.max() / 2
    painted = np.where(opaque, paint, 0)
    return painted if painted.any() and not is_blank else np.where(opaque, np.uint8(WHITE), np.uint8(0))


def _distinct(pixels: np.ndarray) -> tuple[list[Colour], np.ndarray]:
    """The colours of (row, column, RGB), and each pixel's index among them."""
    packed = pixels.astype(np.int64) @ [1 << 32, 1 << 16, 1]
    codes = np.unique(packed)
    return [(code >> 32, code >> 16 & 0xFFFF, code & 0xFFFF) for code in codes.tolist()], np.searchsorted(codes, packed)


def _smallest_type(values: list[int]) -> np.ndarray:
    return np.array(values, np.uint8 if 0 <= min(values) <= max(values) <= WHITE else np.int32)


def _unknown_colours(colours: list[Colour]) -> BadFile:
    shown = [format_colour(colour) for colour in colours[:6] if max(colour) <= WHITE] or ["#fa3253"]
    more = f" and {len(colours) - len(shown)} more" if len(colours) > len(shown) else ""
    return BadFile(
        f"is a colour mask, and nothing names its colours {', '.join(shown)}{more}. Name each among the classes, as in "
        f"{shown[0]}=IRF, or keep CVAT's labelmap.txt with the masks. Save masks without smoothed edges."
    )
