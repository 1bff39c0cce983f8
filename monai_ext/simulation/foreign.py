"""Random pictures that are no OCT: fundus images, lettering and stand-ins for photographs. All are float32, 0 to 1."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from monai_ext.transforms.thumbnail import resize

SIDE = 128
"""Pictures are drawn this many pixels square, and resized to where they go."""
_LETTERS = list(string.ascii_letters + 2 * string.digits + "   .:/[]")


def clouds(rng: np.random.Generator, size: tuple[int, int], cells: tuple[int, int]) -> np.ndarray:
    """Smooth noise of about unit variance, with `cells` independent values down and across."""
    return resize(rng.standard_normal(cells, np.float32), size)


def fundus(rng: np.random.Generator) -> np.ndarray:
    """A localizer or a fundus photograph: vessels that arch from the disc, often with the scan's lines drawn in."""
    tone = rng.uniform(0.12, 0.75)
    picture = Image.new("F", (SIDE, SIDE), tone)
    draw = ImageDraw.Draw(picture)
    disc_x, disc_y = SIDE * rng.uniform(-0.1, 0.5), SIDE * rng.uniform(0.35, 0.65)
    vessel = tone * rng.choice([rng.uniform(0.2, 0.85), 2], p=[0.8, 0.2])
    rough = rng.choice([0.1, 1], p=[0.25, 0.75])  # some are as smooth as a drawing
    for _ in range(rng.integers(4, 26)):
        along = np.linspace(0, rng.choice([1.2, -0.5], p=[0.8, 0.2]), 20)
        wiggle = rng.normal(0, rough * rng.uniform(0, 1.2), 20).cumsum()
        rows = disc_y + SIDE * rng.uniform(-0.6, 0.6) * np.abs(along) ** rng.uniform(0.4, 0.8) + wiggle
        draw.line(list(zip(disc_x + SIDE * along, rows, strict=True)), fill=vessel, width=int(rng.choice([1, 1, 2, 3])))
    if rng.random() < 0.7:
        draw.circle((disc_x, disc_y), SIDE * rng.uniform(0.05, 0.13), fill=rng.random(), outline=rng.random(), width=3)
    for _ in range(rng.choice([0, 0, 30])):  # drusen and exudates
        draw.circle(rng.normal(SIDE / 2, SIDE / 6, 2).tolist(), rng.uniform(0.5, 2), fill=1.6 * tone)
    if rng.random() < 0.4:
        inset, ink = SIDE * rng.uniform(0.05, 0.3), rng.uniform(0.5, 1)
        draw.rectangle((inset, inset, SIDE - inset, SIDE - inset), outline=ink)
        for row in np.linspace(inset, SIDE - inset, rng.choice([3, 7, 19])):
            draw.line((inset, row, SIDE - inset, row), fill=ink)

    radius = np.hypot(*np.meshgrid(*[np.linspace(-1, 1, SIDE)] * 2))
    light = (1 - rng.uniform(0, 0.45) * radius**2) * (1 - rng.uniform(-0.2, 0.6) * np.exp(-((radius / 0.25) ** 2)))
    for cells in (4, 16, 48, SIDE):
        light *= 1 + rough * rng.uniform(0, 0.22) * clouds(rng, (SIDE, SIDE), (cells, cells))
    if rng.random() < 0.3:
        light[radius > rng.uniform(0.85, 1.2)] = 0
    return np.flip(np.asarray(picture) * light, _some_axes(rng)).clip(0, 1).astype(np.float32)


def photograph(rng: np.random.Generator) -> np.ndarray:
    """Overlapping shapes, each with a texture of its own, which give the edges and the shading of a photograph."""
    picture = _texture(rng)
    for _ in range(rng.integers(0, 14)):
        shape = Image.new("1", (SIDE, SIDE))
        draw = ImageDraw.Draw(shape)
        corners = rng.uniform(-0.2, 1.2, 2) * SIDE + rng.normal(0, SIDE * rng.uniform(0.05, 0.6), (5, 2))
        box = [*corners.min(0), *corners.max(0)]
        kind = rng.choice(["ellipse", "rectangle", "polygon", "line"])
        if kind == "ellipse":
            draw.ellipse(box, fill=1)
        elif kind == "rectangle":
            draw.rectangle(box, fill=1)
        elif kind == "polygon":
            draw.polygon(corners.ravel().tolist(), fill=1)
        else:
            draw.line(corners.ravel().tolist(), fill=1, width=int(rng.integers(1, 12)))
        picture = np.where(np.asarray(shape), _texture(rng), picture)
    picture = ndimage.gaussian_filter(picture, rng.choice([0, 0, 1, 3]))
    return (picture.clip(0, 1) ** rng.uniform(0.7, 3)).astype(np.float32)


def lettering(rng: np.random.Generator) -> np.ndarray:
    """The ink of a line of text or of a scale bar, in a picture just large enough for it."""
    if rng.random() < 0.25:
        ink = np.zeros((24, 24), np.float32)
        ink[-rng.integers(1, 5) :] = ink[:, : rng.integers(1, 5)] = 1
        return ink
    text = "A" + "".join(rng.choice(_LETTERS, rng.integers(1, 24)))
    font = ImageFont.load_default(14)
    picture = Image.new("L", (int(font.getlength(text)) + 2, 14))
    ImageDraw.Draw(picture).text((1, -2), text, fill=255, font=font, stroke_width=rng.choice([0, 0.5]))
    return np.asarray(picture, np.float32) / 255


def page(rng: np.random.Generator) -> np.ndarray:
    """Lines of text, light on dark or dark on light."""
    ink = np.zeros((SIDE, SIDE), np.float32)
    height = int(rng.integers(2, 14))
    for top in range(rng.integers(0, 30), SIDE - rng.integers(height, 60), int(height * rng.uniform(1.1, 3))):
        left, right = int(rng.integers(0, 20)), int(rng.integers(40, SIDE))
        ink[top : top + height, left:right] = resize(lettering(rng), (height, right - left))
    return ink if rng.random() < 0.5 else 1 - ink


def _texture(rng: np.random.Generator) -> np.ndarray:
    picture = np.full((SIDE, SIDE), rng.random(), np.float32)
    for _ in range(3):
        rows, columns = (2 ** rng.uniform(1, 7, 2)).astype(int).tolist()
        picture += rng.uniform(0, 0.4) ** 2 * clouds(rng, (SIDE, SIDE), (rows, columns))
    return picture


def _some_axes(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(axis for axis in (0, 1) if rng.random() < 0.5)
