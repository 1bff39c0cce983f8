"""What is no lesion of ours, but may look like one or hide one: vessels, exudates, holes, membranes and floaters."""

import numpy as np

from monai_ext.simulation.draws import Draw, Mound, Waves, ramp
from monai_ext.simulation.section import VITREOUS, Feature, Section, Stack


def paint_spot(section: Section, z: float, x: float, size: tuple[float, float], light: float, shadow: float) -> None:
    """A bright spot of (depth, lateral) radii, and its shadow."""
    rows, columns = section.box(z, x, 2.5 * size[0], 2.5 * size[1])
    sideways = ((section.x[columns] - x) / size[1]) ** 2
    spot = np.exp(-((sideways + ((section.z[rows] - z) / size[0]) ** 2) ** 1.5))
    section.image[rows, columns] += spot * (light - section.image[rows, columns])
    behind = ramp(section.z - z, size[0], size[0] + section.draw.scale(0.02, 0.2))
    section.shade[:, columns] *= 1 - shadow * np.exp(-(sideways**2)) * behind


class Vessels(Feature):
    """Retinal vessels, which cast shadows. They spare the fovea, and the large ones lie far from it."""

    def __init__(self, draw: Draw, fovea: tuple[float, float]) -> None:
        count = draw.count(4, 26)
        self.fovea = fovea
        self.vessels = draw.rng.uniform((-6, -0.6, 0.4, 0.15), (6, 0.6, 1.3, 0.7), (count, 4))

    def paint(self, section: Section) -> None:
        y = section.stack.y
        for start, slope, size, shadow in self.vessels:
            x = start + slope * y
            distance = np.hypot(x - self.fovea[0], y - self.fovea[1])
            if distance > 0.5 and section.x[0] < x < section.x[-1]:
                radius = size * (0.012 + 0.016 * distance)
                z = section.top["ganglion cell"][section.column(x)] + 0.4 * radius
                paint_spot(section, z, x, (0.6 * radius, radius), 0.55 + shadow / 2, shadow * min(1, radius / 0.03))


class Exudates(Feature):
    """Bright deposits and foci around a place, from specks to plaques."""

    def __init__(self, draw: Draw, centre: tuple[float, float], spread: float) -> None:
        self.centre, self.spread = centre, spread
        self.count, self.largest = draw.scale(3, 70), draw.scale(0.02, 0.11)

    def paint(self, section: Section) -> None:
        draw = section.draw
        nearness = np.exp(-(((section.stack.y - self.centre[1]) / (2 * self.spread)) ** 2))
        clusters = [(draw.rng.normal(self.centre[0], self.spread), draw.between(0.3, 0.8)) for _ in range(4)]
        scatter = draw.between(0.06, 0.25)
        for _ in range(draw.rng.poisson(self.count * nearness)):
            x, level = draw.near(clusters[draw.count(0, 3)], scatter)
            column, radius = section.column(x), draw.scale(0.01, self.largest) * draw.between(0.6, 1)
            upper, lower = section.top["inner plexiform"][column], section.top["myoid"][column]
            z = upper + np.clip(level, 0, 1) * (lower - upper)
            shadow = draw.between(0, 0.85) * min(1, radius / 0.04)
            paint_spot(section, z, x, (radius * draw.between(0.4, 0.9), radius), draw.between(0.75, 1.35), shadow)


class Hole(Feature):
    """A macular hole, through the whole retina or lamellar. It is open to the vitreous, and counts as that."""

    def __init__(self, draw: Draw, centre: tuple[float, float]) -> None:
        self.centre, self.radius = centre, draw.scale(0.07, 0.35)
        self.floor = "SRF" if draw.chance(0.6) else "outer nuclear"
        self.waist, self.flare = draw.between(0.25, 0.65), draw.between(0.5, 5)

    def paint(self, section: Section) -> None:
        floor = section.top[self.floor]
        level = np.clip((section.z - section.ilm) / (floor - section.ilm + 1e-3), 0, 1)
        radius = self.radius * (1 + self.flare * (level - self.waist) ** 2) + 0.012 * section.texture(0.04, 0.1)
        distance = np.hypot(section.x - self.centre[0], section.stack.y - self.centre[1])
        if distance.min() < self.radius:
            hole = ramp(radius - distance, -0.01, 0.01) * (1 - section.below(floor))
            section.image *= 1 - hole
            section.label[hole > 0.5] = VITREOUS
            section.ilm = np.where(distance < self.radius, floor, section.ilm)


class Membrane(Feature):
    """The detached hyaloid, or an epiretinal membrane that wrinkles the surface. The space under it is no fluid."""

    def __init__(self, draw: Draw, *, epiretinal: bool) -> None:
        self.epiretinal = epiretinal
        self.gap = draw.scale(0.004, 0.03) if epiretinal else draw.scale(0.02, 0.6)
        self.light = draw.between(0.5, 1.1) if epiretinal else draw.scale(0.08, 0.75)
        self.course, self.attached = Waves(draw, draw.scale(3, 12), 0.7), draw.between(-0.3, 2)
        self.wrinkles = Waves(draw, draw.scale(0.15, 0.5), draw.between(0, 0.012))
        self.pull = Mound(draw.near((0, 0), 0.4), draw.between(0.8, 3.5), draw.between(0, 0.22), 2)
        self.haze = draw.between(0, 0.12) if draw.chance(0.4) else 0.0

    def reshape(self, stack: Stack) -> None:
        if self.epiretinal:
            pull, layers = self.pull(stack.x, stack.y), stack.layers
            for name in ("ganglion cell", "inner plexiform", "inner nuclear", "Henle", "outer nuclear"):
                layers[name].thickness = layers[name].thickness + pull / 5
            layers["nerve fibre"].thickness = layers["nerve fibre"].thickness + np.abs(self.wrinkles(stack.x, stack.y))

    def paint(self, section: Section) -> None:
        draw, stack = section.draw, section.stack
        gap = np.maximum(self.gap * (self.course(stack.x, stack.y) + self.attached), 0)
        line = np.minimum(stack.smooth(section.ilm, draw.between(0.1, 0.5)) - gap, section.ilm).astype(np.float32)
        light = self.light * np.exp(draw.between(0, 0.4) * draw.ripple(stack.x, draw.scale(0.05, 0.5)))
        sheet = np.exp(-np.minimum(((section.z - line) / draw.scale(0.004, 0.016)) ** 2, 20)) * light
        section.image = np.maximum(section.image, sheet + self.haze * (1 - section.below(line)))


class Opacity(Feature):
    """A thick, bright inner retina, as in ischaemia, bleeding or fibrosis. What lies under it is dark, but dry."""

    def __init__(self, draw: Draw, centre: tuple[float, float]) -> None:
        self.patch = Mound(draw.near(centre, 0.9), draw.scale(0.15, 2.5), 1, draw.between(0.7, 2))
        self.thickness, self.light, self.shadow = (
            draw.between(0.02, 0.16),
            draw.between(0.7, 1.1),
            draw.between(0.3, 0.8),
        )

    def reshape(self, stack: Stack) -> None:
        patch = self.patch(stack.x, stack.y)
        for name in ("nerve fibre", "ganglion cell", "inner plexiform"):
            stack.layers[name].thickness = stack.layers[name].thickness + patch * self.thickness / 3
            stack.layers[name].fade(self.light, patch)

    def paint(self, section: Section) -> None:
        behind = ramp(section.z - section.top["inner plexiform"], 0, section.draw.between(0.05, 0.25))
        section.shade *= 1 - behind * (self.shadow * self.patch(section.x, section.stack.y)).astype(np.float32)


class Floaters(Feature):
    """Opacities in the vitreous, and the broad shadows that they cast."""

    def paint(self, section: Section) -> None:
        draw = section.draw
        clouds = section.texture(draw.scale(0.012, 0.1), draw.scale(0.03, 0.4)) - draw.between(0, 2.4)
        if draw.chance(0.5):
            clouds *= ramp(section.texture(0.5, 1.5), 0, 1)
        section.image += (section.label == VITREOUS) * np.clip(clouds, 0, 1) * draw.scale(0.04, 0.6)
        if draw.chance(0.4):
            shadow = np.exp(-(((section.x - draw.between(-3, 3)) / draw.scale(0.08, 0.7)) ** 2))
            section.shade *= (1 - draw.between(0.2, 0.7) * shadow).astype(np.float32)
