"""Swelling of the retina, and the cysts in it (IRF)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from monai_ext.simulation.draws import Draw, Mound, Waves, ramp
from monai_ext.simulation.section import IRF, RETINA, Feature, Section, Stack

STRIP_MM = 0.36
"""Small cysts lie in strips of this width across the B-scans, so a B-scan has to draw only its own strip."""

OUTLINE_MM = 0.008
"""How far a cyst's outline lies outside the middle of its blurred edge."""

# From the top of one layer to the top of another.
GANGLION = ("ganglion cell", "inner nuclear")
INNER = ("inner nuclear", "outer plexiform")
OUTER = ("Henle", "external limiting")
BOTH = ("inner nuclear", "external limiting")
WHOLE = ("nerve fibre", "myoid")


class Cyst(NamedTuple):
    """A cavity in a band of layers. `level` (its middle) and `fill` (its height) are shares of that band."""

    band: tuple[str, str]
    x: float
    radius: float
    level: float
    fill: float
    tone: float
    taper: float


class Row:
    """How the cysts of one band of layers are packed."""

    def __init__(self, draw: Draw, band: tuple[str, str], least_swelling: float) -> None:
        self.band, self.least_swelling = band, least_swelling
        self.aspect, self.fill = draw.scale(0.5, 2.2), draw.between(0.6, 1.05)
        self.kept, self.gap = draw.between(0.35, 1.2), draw.scale(0.006, 0.08)
        self.seed, self.offset = draw.seed(), draw.between(0, STRIP_MM)


class Oedema(Feature):
    """The inner nuclear layer and Henle's layer swell by `swelling`, and hold rows of cysts.

    Args:
        rows: the bands that hold cysts. Without any, the retina is thick and dry.
        giants: the number of cysts in the middle that break through the layers.
        tone: the cysts' reflectivity; from about 0.2 they are as grey as the outer nuclear layer.
        diffuse: the outer retina is one grey cavity, crossed by faint columns.
    """

    def __init__(
        self,
        draw: Draw,
        swelling: Mound,
        *,
        rows: Sequence[tuple[str, str]],
        giants: int = 0,
        tone: float = 0.0,
        diffuse: bool = False,
    ) -> None:
        self.swelling, self.tone, self.diffuse = swelling, tone, diffuse
        self.uneven = Waves(draw, draw.scale(1.2, 4), draw.between(0, 0.22))
        self.inner_share = draw.rng.beta(1.3, 3.5) if OUTER in rows or not rows else draw.between(0.3, 0.8)
        if diffuse:
            self.inner_share /= 2
        # The outer retina swells a good deal before it holds cysts, and the inner nuclear layer hardly at all.
        self.rows = [
            Row(draw, band, swelling.height * draw.between(0.02, 0.2 if band == INNER else 0.55)) for band in rows
        ]
        self.harm, self.disorder = draw.between(0, 1.4), draw.between(0, 1)
        self.wall, self.squareness = draw.scale(0.004, 0.028), draw.between(2, 3.2)
        self.fan, self.wobble = draw.between(-0.1, 0.8), draw.between(0.1, 1)
        self.edge, self.darkening = draw.scale(0.006, 0.014 + 0.06 * tone), draw.between(-0.35, 0.1)
        self.giants = [self._giant(draw) for _ in range(giants)]

    def _giant(self, draw: Draw) -> tuple[float, Cyst]:
        """With the y of its middle."""
        x, y = draw.near(self.swelling.centre, min(0.22, self.swelling.radius / 5))
        fill = draw.between(0.5, 1) * min(1, 0.45 + self.swelling.height / 0.35)
        radius = fill * (0.14 + self.swelling.height) * draw.scale(0.4, 1.3)
        level = fill / 2 + (1 - fill) * draw.between(0, 0.8)
        tone = self.tone * draw.between(0.5, 1.4) if draw.chance(0.85) else draw.between(0.15, 0.4)
        y = (y + self.swelling.centre[1]) / 2
        return y, Cyst(WHOLE, x, radius, level, fill, tone, draw.between(-0.4, 0.25))

    def _swelling(self, x: np.ndarray, y: float, fluid: float) -> np.ndarray:
        return self.swelling(x, y) * np.exp(self.uneven(x, y)) * fluid

    def reshape(self, stack: Stack) -> None:
        swelling, layers = self._swelling(stack.x, stack.y, stack.fluid), stack.layers
        shares = {"inner nuclear": self.inner_share, "Henle": 1 - self.inner_share, "outer plexiform": 0.04}
        for name, share in {**shares, "ganglion cell": 0.05, "inner plexiform": 0.04}.items():
            layers[name].thickness = layers[name].thickness + share * swelling
        swollen = ramp(swelling, 0, 0.2)
        layers["Henle"].fade(layers["outer nuclear"].reflectivity * (1 - self.darkening), swollen)
        stack.harm_photoreceptors(self.harm * swollen)
        stack.disorder = stack.disorder + self.disorder * swollen

    def paint(self, section: Section) -> None:
        if not self.swelling(section.x, section.stack.y).any():
            return
        draw = section.draw
        lost = draw.between(0, 1.5) * section.stack.smooth(
            section.stack.thickness("Henle", "inner nuclear") - 0.06, 0.1
        )
        streaks = 1 + draw.between(0, 0.6) * draw.ripple(section.x, draw.scale(0.03, 0.15))
        deep = ramp(section.z - section.top["outer plexiform"], 0, 0.15)
        section.shade *= np.exp(-deep * np.maximum(lost * streaks, 0).astype(np.float32))

        cover, outline, tone = self._cavities(section)
        if self.diffuse:
            wide, wide_tone = self._diffuse(section)
            cover, tone = np.maximum(cover, wide), np.where(wide > cover, wide_tone, tone)
            outline = np.maximum(outline, 2 * wide)
        allowed = section.below(section.ilm + 0.01) - section.below(section.top["ellipsoid"])
        cover, outline = cover * allowed, outline * allowed
        tone *= 1 + draw.between(0, 0.25) * section.texture(draw.scale(0.03, 0.2), draw.scale(0.04, 0.2))
        section.image += cover * (np.minimum(tone, 0.78 * section.image) - section.image)
        section.label[(outline > 0.5) & (section.label == RETINA)] = IRF
        # Clear fluid absorbs less than tissue, so the layers behind a cyst are brighter.
        section.shade *= 1 + np.minimum(np.cumsum(cover, axis=0) * section.step[0], 0.2) * draw.between(0, 1.5)

    def _cysts(self, stack: Stack) -> Iterator[Cyst]:
        """Those that the line crosses, at their size there."""
        for y, cyst in self.giants:
            inside = 1 - ((stack.y - y) / (1.3 * cyst.radius * self.swelling.length)) ** 2
            if inside > 0 and stack.fluid > 0:
                size = np.sqrt(inside * min(stack.fluid, 1))
                yield cyst._replace(radius=cyst.radius * size, fill=cyst.fill * size)
        for row in self.rows:
            yield from self._row(row, stack)

    def _row(self, row: Row, stack: Stack) -> Iterator[Cyst]:
        width = STRIP_MM * self.swelling.length
        strip, across = divmod((stack.y + row.offset) / width, 1)
        size = np.sqrt(1 - (2 * across - 1) ** 6)
        draw = Draw([row.seed, int(strip) % 1000])
        places = self.swelling.centre[0] + np.linspace(-1, 1, 64) * self.swelling.radius
        untreated = self._swelling(places, (strip + 0.5) * width - row.offset, 1.0)
        share = {GANGLION: 0.1, INNER: self.inner_share, OUTER: 1 - self.inner_share, BOTH: 1.0}[row.band]
        x = places[0]
        while x < places[-1]:
            swelling = float(np.interp(x, places, untreated))
            radius = max(0.016, (0.035 + share * swelling) / 2 * row.aspect * draw.scale(0.55, 1.8))
            fill = row.fill * draw.between(0.55, 1.05) * min(1, (0.7 if row.band == INNER else 0.45) + swelling / 0.15)
            level = 0.5 + (1 - fill) * draw.between(-0.5, 0.3)
            # A narrow cyst shares its pixels with its walls.
            tone = self.tone * draw.between(0.6, 1.3) + draw.between(0, 0.003) / radius
            cyst = Cyst(row.band, x + radius, radius * size, level, fill * size, tone, draw.between(-0.3, 0.3))
            if draw.chance(row.kept) and swelling * stack.fluid > row.least_swelling and size > 0.3:
                yield cyst
            x += 2 * radius * draw.between(0.8, 1.05) + row.gap * draw.between(0, 2)

    def _cavities(self, section: Section) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The share of each pixel that is fluid, whether it lies in a cyst's outline, and the fluid's reflectivity.

        Cysts that meet keep a wall between them. An outline runs where the tissue begins, and takes in a thin wall.
        """
        draw = section.draw
        z = section.z + 0.009 * self.wobble * section.texture(draw.scale(0.03, 0.08), draw.scale(0.05, 0.15))
        x = section.x.astype(np.float32) + 0.018 * self.wobble * section.texture(draw.scale(0.03, 0.12), 0.12)
        nearest, second = np.ones((2, *z.shape), np.float32)
        tone = np.zeros_like(nearest)
        for cyst in self._cysts(section.stack):
            column = section.column(cyst.x)
            upper, lower = section.top[cyst.band[0]], section.top[cyst.band[1]]
            middle = upper + cyst.level * (lower - upper)
            half = max(0.009, float(cyst.fill * (lower[column] - upper[column]) / 2))
            box = section.box(middle[column], cyst.x, 1.2 * half + 0.04, 1.4 * cyst.radius + 0.4 * half + 0.04)
            down = z[box] - (middle[column] + middle[box[1]]) / 2
            # Cysts lean away from the middle of the swelling, as Henle's fibres do.
            lean = self.fan * float(np.clip(cyst.x - self.swelling.centre[0], -0.7, 0.7))
            radius = float(cyst.radius) * np.maximum(1 + cyst.taper * down / half, 0.3)
            sideways = (x[box] - float(cyst.x) - lean * down) / radius
            reach = (np.abs(sideways) ** self.squareness + np.abs(down / half) ** self.squareness) ** (
                1 / self.squareness
            )
            distance = (reach - 1) * min(float(cyst.radius), 2 * half)
            second[box] = np.minimum(second[box], np.maximum(nearest[box], distance))
            tone[box] = np.where(distance < nearest[box], cyst.tone, tone[box])
            nearest[box] = np.minimum(nearest[box], distance)
        walls = self.wall * (1 + 0.5 * section.texture(0.08, 0.2))
        cover = ramp(-nearest, -self.edge, self.edge) * ramp(second - nearest - walls, -0.012, 0.012)
        return cover, (nearest < OUTLINE_MM) & (second - nearest > walls - 2 * OUTLINE_MM), tone

    def _diffuse(self, section: Section) -> tuple[np.ndarray, np.ndarray]:
        draw = section.draw
        upper, lower = section.top["Henle"], section.top["external limiting"]
        half = (lower - upper) / 2 * ramp(lower - upper, 0.085, draw.between(0.11, 0.16)) * draw.between(0.7, 0.97)
        middle = upper + np.maximum(half, (lower - upper) * 0.35)
        wobble = 0.008 * section.texture(0.05, draw.scale(0.05, 0.2))
        cover = ramp(half + wobble * (half > 0.01) - np.abs(section.z - middle), 0, 0.016)
        columns = section.texture(draw.scale(0.1, 0.5), draw.scale(0.025, 0.06))
        cover *= 1 - ramp(columns, start := draw.between(0.6, 2.5), start + 0.9)
        return cover, np.maximum(draw.between(0.5, 1.1) * self.tone + draw.between(0.01, 0.05) * columns, 0)
