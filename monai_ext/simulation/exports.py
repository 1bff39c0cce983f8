"""Simulated B-scans as clinics record and export them, labelled with what the scout should see in them.

Each step takes and returns a float32 picture from 0 to 1 and its uint8 `Sight` labels, as (depth, A-scan).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from monai_ext.classes import IGNORE
from monai_ext.networks.scouted import Sight
from monai_ext.simulation import foreign
from monai_ext.simulation.bscans import simulate_bscan
from monai_ext.simulation.section import CHOROID, VITREOUS
from monai_ext.transforms.thumbnail import THUMBNAIL, resize, stretch

Labelled = tuple[np.ndarray, np.ndarray]

CANVAS = (128, 128)
KEPT_ROWS = 240
"""Enough for a tight crop to show the layers."""
ASCANS = (200, 300, 300, 450)
"""Of the simulator's 20 um, for fields of 4 to 9 mm."""
FOREIGN_PICTURES = 700
"""Of each kind. Drawing one takes longer than a training step spends on it, so they are used again."""
LOST_IN_SHADOW = 0.2
"""The share of its signal under which a retina no longer counts as seen."""
CLIPPED_SHARE = 0.1
"""A retina is clipped once this share of its thickness is missing. A tight crop only grazes it."""


@dataclass(frozen=True)
class Recording:
    """A small copy of a simulated B-scan, with the rows of its surfaces and the level and spread of its noise."""

    image: np.ndarray
    ilm: np.ndarray
    bruch: np.ndarray
    floor: float
    noise: float

    @classmethod
    def of(cls, image: np.ndarray, label: np.ndarray) -> "Recording":
        """From what `simulate_bscan` returns."""
        size = (KEPT_ROWS, CANVAS[1])
        small, vitreous = resize(image, size), resize(label == VITREOUS, size)
        ilm, bruch = vitreous.sum(0), KEPT_ROWS - resize(label == CHOROID, size).sum(0)
        # Where a surface lies beyond the edge, the retina is clipped wherever that edge is moved.
        ilm[ilm == 0] = -KEPT_ROWS / 10
        bruch[bruch == KEPT_ROWS] = 1.1 * KEPT_ROWS
        noise = np.median(np.abs(np.diff(small)))
        return cls(small.astype(np.float16), ilm, bruch, float(np.quantile(small, 0.25)), float(noise))


class SimulatedExports:
    """The scout's training batches, from a pool of simulated B-scans. Each is drawn when first used.

    Args:
        eyes: the size of the pool.
        seed: chooses the eyes.

    Example:
        >>> images, labels = SimulatedExports(eyes=10).draw(4, np.random.default_rng(0))
        >>> images.shape
        (4, 1, 128, 64)
    """

    def __init__(self, *, eyes: int, seed: int = 0) -> None:
        self.eyes, self.seed = eyes, seed
        self._pool: dict[int, Recording] = {}

    def draw(self, count: int, rng: np.random.Generator) -> Labelled:
        """uint8 (count, 1, rows, columns) thumbnails, and their labels."""
        exports = [simulate_export(rng, self._recording(index)) for index in rng.integers(self.eyes, size=count)]
        images, labels = (np.stack(part)[:, None] for part in zip(*exports, strict=True))
        return (255 * images).round().astype(np.uint8), labels

    def _recording(self, index: int) -> Recording:
        if index not in self._pool:
            rng = np.random.default_rng([self.seed, index])
            image, label, _ = simulate_bscan(rng, (KEPT_ROWS, int(rng.choice(ASCANS))))
            self._pool[index] = Recording.of(image, label)
        return self._pool[index]


def simulate_export(rng: np.random.Generator, recording: Recording) -> Labelled:
    """A thumbnail of a random export of `recording`, or now and then of a picture that holds no retina."""
    if rng.random() < 0.13:
        picture, sights = _no_retina(rng)
    else:
        picture, sights = place(rng, recording)
        picture = change_greys(rng, picture)
        if rng.random() < 0.3:
            picture, sights = picture[::-1], sights[::-1]
            sights[sights != Sight.EMPTY] = Sight.UPSIDE_DOWN
        if rng.random() < 0.06:
            picture, sights = 1 - picture, np.full_like(sights, Sight.FOREIGN)
    for step, chance in ((add_lettering, 0.3), (add_margins, 0.06), (add_fundus, 0.17), (add_margins, 0.1)):
        if rng.random() < chance:
            picture, sights = step(rng, picture, sights)
    if rng.random() < 0.5:
        picture, sights = picture[:, ::-1], sights[:, ::-1]
    return stretch(resize(picture, THUMBNAIL)), _resize_labels(sights, THUMBNAIL)


def place(rng: np.random.Generator, recording: Recording) -> Labelled:
    """Tilt and bend the retina, shade it, and choose the depths that are kept: all, few, or too few."""
    across = np.linspace(-1, 1, CANVAS[1])
    bend = rng.choice([0, 8, 30], p=[0.3, 0.5, 0.2]) * (rng.normal() * across + rng.normal(0, 0.6) * across**2)
    ilm, bruch = recording.ilm + bend, recording.bruch + bend
    framing = rng.choice(["whole", "tight", "high", "low", "folded"], p=[0.47, 0.24, 0.14, 0.07, 0.08])
    top, bottom = _kept_depths(rng, framing, ilm, bruch)
    depths = np.linspace(top, bottom, CANVAS[0])[:, None]

    light = _light(rng)
    signal = _signal_at(recording, depths - bend, rng)
    if framing == "folded":
        signal = np.maximum(signal, _signal_at(recording, 2 * top - depths - bend, rng))
    noise = recording.noise * (1 - light) + rng.choice([0.005, 0.02, 0.06], p=[0.6, 0.3, 0.1]) * rng.random()
    picture = recording.floor + signal * light + noise * rng.standard_normal(CANVAS, np.float32)
    if rng.random() < 0.15:  # haze in the vitreous
        picture += rng.uniform(0, 0.08) * foreign.clouds(rng, CANVAS, (6, 6)).clip(0) * (depths < ilm)
    if rng.random() < 0.3:  # some exports darken the noise along with the signal
        picture -= recording.floor * (1 - light)

    first, last = np.full(CANVAS[1], top), np.full(CANVAS[1], bottom)
    if rng.random() < 0.3:  # registration leaves a slanted border above, below or both
        slant = (bottom - top) * rng.normal(0, 0.06) * across
        first = np.maximum(top, top + (bottom - top) * rng.normal(0, 0.1) + slant)
        last = np.minimum(bottom, bottom + (bottom - top) * rng.normal(0, 0.1) + slant)
    recorded = (depths >= first) & (depths <= last)
    if rng.random() < 0.08:  # and a turn leaves one at the side
        edge = rng.uniform(-0.95, -0.8) + rng.normal(0, 0.1) * np.linspace(-1, 1, CANVAS[0])[:, None]
        recorded &= across > edge
    picture *= rng.uniform(0.55, 1.1)
    picture[~recorded] = rng.choice([0, 1], p=[0.3, 0.7])

    leeway = CLIPPED_SHARE * (bruch - ilm)
    clipped = (ilm + leeway < first) | (bruch - leeway / 2 > last)
    retina = (depths >= ilm) & (depths < bruch) & recorded & (light > LOST_IN_SHADOW)
    sights = np.where(retina, np.where(clipped, Sight.CLIPPED, Sight.RETINA), Sight.EMPTY)
    return picture.clip(0, 1).astype(np.float32), sights.astype(np.uint8)


def change_greys(rng: np.random.Generator, picture: np.ndarray) -> np.ndarray:
    """Another display curve, one as dark as amplitudes are, or a contrast so hard that it cuts off both ends."""
    kind = rng.choice(["display", "linear", "hard"], p=[0.84, 0.08, 0.08])
    if kind == "display":
        return picture ** np.float32(np.exp(rng.normal(0, 0.25)))
    if kind == "linear":
        return picture ** np.float32(rng.uniform(1.6, 3))
    black, white = np.quantile(picture[::4, ::4], [rng.uniform(0.3, 0.85), rng.uniform(0.92, 1)]).tolist()
    return ((picture - black) / max(white - black, 0.05)).clip(0, 1)


def add_lettering(rng: np.random.Generator, picture: np.ndarray, sights: np.ndarray) -> Labelled:
    """Burn in text and scale bars, mostly near the upper and lower edges."""
    picture, sights = picture.copy(), sights.copy()
    for _ in range(rng.integers(1, 5)):
        ink = _reused(foreign.lettering, int(rng.integers(FOREIGN_PICTURES)))
        height = int(rng.integers(2, 9 if ink.shape[0] < ink.shape[1] else 18))
        width = int(np.clip(height * ink.shape[1] / ink.shape[0] * rng.uniform(0.4, 1.1), 2, picture.shape[1]))
        top = int(rng.beta(0.4, 0.4) * (picture.shape[0] - height))
        left = int(rng.beta(0.5, 0.5) * (picture.shape[1] - width))
        box = np.s_[top : top + height, left : left + width]
        ink = resize(ink, (height, width))
        if rng.random() < 0.2:
            picture[box] = 0
        picture[box] += ink * (rng.uniform(0.6, 1) - picture[box])
        sights[box][sights[box] == Sight.EMPTY] = Sight.FOREIGN
    return picture, sights


def add_margins(rng: np.random.Generator, picture: np.ndarray, sights: np.ndarray) -> Labelled:
    """Surround the picture, on some sides or all, with black, white or grey that may hold text."""
    widths = (rng.random((2, 2)) < 0.7) * rng.uniform(0.1, 1, (2, 2)) * rng.choice([10, 30, 70])
    (top, bottom), (left, right) = widths.astype(int).tolist()
    # A plain margin may as well be a border of the B-scan, and is cut off without the scout's help.
    plain = rng.random() < 0.3
    sights = np.pad(sights, ((top, bottom), (left, right)), constant_values=IGNORE if plain else Sight.FOREIGN)
    rows, columns = sights.shape
    tone = rng.choice([0, 1, rng.random()])
    framed = np.full(sights.shape, tone, np.float32)
    if not plain:
        text = resize(_reused(foreign.page, int(rng.integers(FOREIGN_PICTURES))), (rows, columns))
        framed += np.abs(text - text[-1, 0].round()) * (float(tone < 0.5) - tone)
    framed[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
    return framed, sights


def add_fundus(rng: np.random.Generator, picture: np.ndarray, sights: np.ndarray) -> Labelled:
    """Put a fundus image to the left, in a panel as tall as the picture."""
    rows, width = picture.shape[0], int(picture.shape[1] * rng.uniform(0.25, 1.2))
    height = rows if rng.random() < 0.7 else int(rows * rng.uniform(0.4, 1))
    gap = rng.choice([0, int(rng.integers(1, 6))])
    panel = np.full((rows, width + gap), rng.choice([0, 1], p=[0.7, 0.3]), np.float32)
    top = rng.integers(rows - height + 1)
    panel[top : top + height, :width] = resize(_foreign(rng, fundus=0.85) * rng.uniform(0.6, 1), (height, width))
    return np.hstack([panel, picture]), np.hstack([np.full(panel.shape, Sight.FOREIGN, np.uint8), sights])


def _kept_depths(rng: np.random.Generator, framing: str, ilm: np.ndarray, bruch: np.ndarray) -> tuple[float, float]:
    thickness = max(float(np.median(bruch - ilm)), KEPT_ROWS / 20)
    if framing == "tight":
        return ilm.min() - thickness * rng.uniform(-0.05, 0.4), bruch.max() + thickness * rng.uniform(0.05, 0.6)
    depth = KEPT_ROWS * rng.uniform(0.55, 1.2)
    if framing == "whole":
        depth = max(depth, 1.1 * (bruch.max() - ilm.min()))
        top = ilm.min() - rng.beta(2, 2.5) * (depth - bruch.max() + ilm.min())
    elif framing == "low":
        top = rng.choice(bruch) - thickness * rng.uniform(0, 0.7) - depth
    else:
        top = rng.choice([ilm.min(), rng.choice(ilm)]) + thickness * rng.uniform(0, 0.8)
    return top, top + depth


def _signal_at(recording: Recording, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The brightness above the noise floor at (row, column) depths; noise alone beyond the recording."""
    inside = rows.clip(0, KEPT_ROWS - 1).astype(int)
    signal = np.take_along_axis(recording.image, inside, 0).astype(np.float32) - recording.floor
    beyond = np.maximum(-rows, rows - KEPT_ROWS).clip(0)
    fading = np.exp(-beyond / 8, dtype=np.float32)
    return signal * fading + (1 - fading) * recording.noise * rng.standard_normal(rows.shape, np.float32)


def _light(rng: np.random.Generator) -> np.ndarray:
    """The share of the signal that reaches each A-scan, past floaters, the iris or the eyelid."""
    across = np.linspace(0, 1, CANVAS[1])
    light = np.full(CANVAS[1], 1.0 if rng.random() < 0.85 else rng.uniform(0.25, 0.7))
    for _ in range(rng.choice(3, p=[0.72, 0.22, 0.06])):
        distance = np.abs(across - rng.random()) / rng.uniform(0.02, 0.3)
        light *= 1 - min(1, rng.uniform(0.3, 1.4)) * np.exp(-(distance ** rng.choice([2, 4, 30])))
    return light


def _no_retina(rng: np.random.Generator) -> Labelled:
    if rng.random() < 0.25:  # a blink
        picture = rng.standard_normal(CANVAS, np.float32) + rng.uniform(0, 2) * foreign.clouds(rng, CANVAS, (3, 2))
        return (0.15 + 0.03 * picture).clip(0, 1), np.full(CANVAS, Sight.EMPTY, np.uint8)
    return _foreign(rng, fundus=0.3), np.full(CANVAS, Sight.FOREIGN, np.uint8)


def _foreign(rng: np.random.Generator, *, fundus: float) -> np.ndarray:
    """A fundus image with the chance `fundus`, else a photograph or a page; in any direction and either polarity."""
    kind = rng.choice(3, p=[fundus, 0.8 * (1 - fundus), 0.2 * (1 - fundus)])
    picture = _reused((foreign.fundus, foreign.photograph, foreign.page)[kind], int(rng.integers(FOREIGN_PICTURES)))
    picture = np.rot90(picture, rng.choice(4, p=[0.4, 0.1, 0.4, 0.1])) ** np.float32(rng.uniform(0.7, 1.6))
    return 1 - picture if rng.random() < 0.3 else picture


@cache
def _reused(draw: Callable[[np.random.Generator], np.ndarray], seed: int) -> np.ndarray:
    return draw(np.random.default_rng(seed))


def _resize_labels(sights: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.asarray(Image.fromarray(sights).resize(size[::-1], Image.Resampling.NEAREST))
