"""The healthy eye: its layers, the fovea, the choroid and the optic disc."""

import numpy as np

from monai_ext.simulation.draws import Draw, Waves, ramp
from monai_ext.simulation.section import Feature, Layer, Section, Stack

INNER = ("ganglion cell", "inner plexiform", "inner nuclear", "outer plexiform", "Henle", "outer nuclear")
PHOTORECEPTORS = ("external limiting", "myoid", "ellipsoid", "outer segments", "interdigitation", "apical")
BRUCH_MM = 0.007
"""The thickness of Bruch's membrane as it shows. The retina ends at its upper side."""
LIFTING = ("SRF", "SHRM", "PED")

# Thickness in mm a little away from the fovea, and reflectivity.
LAYERS = {
    "inner limiting": (0.004, 0.72),
    "nerve fibre": (0.02, 0.8),
    "ganglion cell": (0.036, 0.47),
    "inner plexiform": (0.034, 0.57),
    "inner nuclear": (0.032, 0.37),
    "outer plexiform": (0.022, 0.55),
    "Henle": (0.022, 0.31),
    "outer nuclear": (0.042, 0.29),
    "external limiting": (0.007, 0.53),
    "myoid": (0.016, 0.36),
    "ellipsoid": (0.014, 1.0),
    "outer segments": (0.011, 0.58),
    "interdigitation": (0.011, 0.9),
    "apical": (0.005, 0.72),
    "SRF": (0.0, 0.0),
    "SHRM": (0.0, 0.7),
    "pigment epithelium": (0.02, 1.05),
    "PED": (0.0, 0.5),
}


class Retina(Feature):
    """The layers of one eye, thinning towards the periphery and parted by the foveal pit.

    Args:
        nasal: 1 if the optic disc lies towards larger x, and -1 if not.
    """

    def __init__(self, draw: Draw, fovea: tuple[float, float], nasal: int) -> None:
        self.fovea, self.nasal = fovea, nasal
        size, inner_light, contrast = draw.around(1, 0.09), draw.around(1, 0.13), draw.between(0.55, 1.45)
        self.layers = {}
        for name, (thickness, light) in LAYERS.items():
            if name in INNER:
                light = (0.45 + (light - 0.45) * contrast) * inner_light
            spread = 0.22 if name in PHOTORECEPTORS else 0.14
            self.layers[name] = draw.around(size * thickness, spread), draw.around(light, 0.09)
        self.pit_width, self.pit_power = draw.between(0.36, 0.72), draw.between(1.5, 2.6)
        self.pit_depth = draw.between(0.9, 1) if draw.chance(0.75) else draw.between(0.3, 0.9)
        self.curvature, self.tilt = draw.rng.normal(0.007, 0.008), draw.rng.normal(0, 0.035, 2)
        self.undulation = Waves(draw, draw.scale(3, 9), draw.scale(0.002, 0.025))
        self.unevenness = {name: Waves(draw, draw.scale(0.5, 3), draw.between(0, 0.11)) for name in LAYERS}
        self.foveal_darkness = draw.between(0, 0.45)
        self.henle_light = Waves(draw, 4, draw.between(0, 0.5))
        self.band_light = Waves(draw, draw.scale(0.2, 3), draw.between(0.1, 0.6))

    def stack(self, x: np.ndarray, y: float, depth: float) -> Stack:
        """The layers along the line at `y`, with Bruch's membrane at about `depth`."""
        along, across = x - self.fovea[0], y - self.fovea[1]
        radius = np.hypot(along, across)
        pit = np.exp(-((radius / self.pit_width) ** self.pit_power))
        cones, rim = np.exp(-((radius / 0.55) ** 2)), np.exp(-(((radius - 0.9) / 1.2) ** 2))
        inner = 1 - self.pit_depth * pit
        fibres = 0.55 + 0.16 * radius + 0.2 * self.nasal * np.clip(along, -2.2, 5) + 0.22 * across**2
        factors = {
            "nerve fibre": inner * np.clip(fibres, 0.15, 5),
            "ganglion cell": inner * (0.55 + 0.95 * rim),
            "inner plexiform": inner * (0.8 + 0.45 * rim),
            "inner nuclear": inner * (0.85 + 0.45 * rim),
            "outer plexiform": inner * (1 + 0.25 * rim),
            "Henle": 0.6 + 0.7 * rim + 0.5 * cones,
            "outer nuclear": 1 + 0.7 * cones,
            "outer segments": 1 + 1.3 * cones**2,
        }
        layers = {}
        for name, (thickness, light) in self.layers.items():
            uneven = np.exp(self.unevenness[name](x, y)) if thickness > 0.012 else 1.0
            layers[name] = Layer(thickness * factors.get(name, 1.0) * uneven, light)
        layers["outer nuclear"].fade(0.1, self.foveal_darkness * cones)
        layers["Henle"].fade(0.1, self.foveal_darkness * cones)
        # Henle's fibres and the tips of the cones shine or fade with the angle of the light.
        layers["Henle"].fade(layers["outer plexiform"].reflectivity, np.clip(self.henle_light(x, y), -0.2, 0.9))
        layers["interdigitation"].fade(layers["outer segments"].reflectivity, np.clip(self.band_light(x, y), 0, 1))
        shape = self.tilt[0] * x + self.tilt[1] * y - self.curvature * (x**2 + y**2) + self.undulation(x, y)
        return Stack(x, y, layers, depth + shape)

    def paint(self, section: Section) -> None:
        draw = section.draw
        inner, outer = section.between("ganglion cell", "external limiting"), section.between("myoid", "choroid")
        disorder = np.clip(section.stack.disorder, 0, 0.92).astype(np.float32)
        even = np.float32(self.layers["inner plexiform"][1] * draw.between(0.75, 1.05))
        section.image += inner * disorder * (even - section.image)
        mottle = section.texture(draw.scale(0.01, 0.03), draw.scale(0.02, 0.07))
        section.image *= 1 + mottle * (draw.between(0.02, 0.07) + disorder * draw.between(0, 0.14))
        blotches = section.texture(draw.scale(0.03, 0.1), draw.scale(0.08, 0.4))
        section.image *= 1 + inner * blotches * (draw.between(0, 0.05) + disorder * draw.between(0, 0.12))
        section.image *= 1 + outer * section.texture(0.012, draw.scale(0.03, 0.15)) * draw.between(0, 0.11)


class Choroid(Feature):
    """Dark vessels in a stroma that fades with depth, above the sclera."""

    def __init__(self, draw: Draw) -> None:
        self.thickness, self.light = draw.scale(0.08, 0.45), draw.around(0.6, 0.17)
        self.reach, self.lumen = draw.scale(0.14, 0.42), draw.between(0.15, 0.75)
        self.sclera, self.waves = draw.between(0.7, 1.35), Waves(draw, 2, 0.15)
        self.membrane, self.capillaries = draw.between(0.6, 1.05), draw.between(0.5, 1.35)
        self.grain = draw.scale(0.04, 0.3)

    def paint(self, section: Section) -> None:
        draw, stack = section.draw, section.stack
        depth = np.maximum(section.z - section.bruch, 0)
        thickness = (self.thickness * np.exp(self.waves(stack.x, stack.y))).astype(np.float32)
        sclera = ramp(depth / thickness, 0.9, 1.1)
        large = section.texture(draw.scale(0.03, 0.08), draw.scale(0.07, 0.2), along=section.bruch)
        small = section.texture(draw.scale(0.012, 0.03), draw.scale(0.03, 0.07))
        vessels = ramp(large + 0.4 * small, -0.5, 0.7) * ramp(depth, 0.015, 0.07) * self.lumen
        stroma = (
            (1 - vessels)
            * (1 + self.grain * small)
            * (self.capillaries + (1 - self.capillaries) * ramp(depth, 0.01, 0.04))
        )
        # Where the pigment epithelium is lost, the light comes through in streaks and goes deeper.
        gain = np.asarray(stack.transmission, np.float32)
        gain = gain + np.abs(gain - 1) * draw.between(0, 0.4) * draw.ripple(stack.x, draw.scale(0.03, 0.12))
        light = (
            self.light * np.maximum(gain, 0) ** 0.6 * np.exp(-((depth / (self.reach * np.maximum(gain, 0.5))) ** 1.4))
        )
        beneath = section.below(section.bruch + BRUCH_MM)
        section.image += (section.below(section.bruch) - beneath) * (self.membrane * stack.membrane)
        section.image += beneath * light * (stroma + sclera * (self.sclera - stroma))


class OpticDisc(Feature):
    """Where the nerve fibres leave the eye: they pile up, all other layers end, and dark tissue lies around a cup."""

    def __init__(self, draw: Draw, centre: tuple[float, float]) -> None:
        self.centre, self.radius = centre, draw.between(0.7, 1.0)
        self.rim, self.crescent = draw.between(0, 0.2), draw.between(0, 0.45)
        self.cup_radius, self.cup_depth = self.radius * draw.between(0.3, 0.8), draw.between(0, 0.45)
        self.darkness = draw.between(0.5, 1)

    def reshape(self, stack: Stack) -> None:
        distance = self._distance(stack)
        outside = ramp(distance, self.radius - 0.12, self.radius + 0.22)
        crescent = 1 - ramp(distance, self.radius + self.crescent, self.radius + self.crescent + 0.08)
        before = stack.thickness()
        for name, layer in list(stack.layers.items())[2:]:
            layer.thickness = layer.thickness * outside
            if name in (*PHOTORECEPTORS, "pigment epithelium"):
                layer.thickness = layer.thickness * (1 - 0.85 * crescent)
        cup = np.exp(-((distance / self.cup_radius) ** 3))
        fibres = stack.layers["nerve fibre"]
        piled = 0.75 * (before - stack.thickness()) + self.rim * np.exp(-((distance / (1.3 * self.radius)) ** 3))
        fibres.thickness = (fibres.thickness + piled) * (1 - 0.7 * cup)
        stack.bruch = stack.bruch + self.cup_depth * cup
        stack.transmission = stack.transmission * (1 + 0.6 * crescent * outside)

    def paint(self, section: Section) -> None:
        inside = 1 - ramp(self._distance(section.stack), self.radius - 0.1, self.radius + 0.1).astype(np.float32)
        if inside.any():
            draw = section.draw
            start = draw.between(0.02, 0.12)
            deep = ramp(section.z - section.ilm, start, start + draw.between(0.08, 0.3))
            patches = ramp(section.texture(draw.scale(0.1, 0.5), draw.scale(0.1, 0.3)), -1.5, 0.5)
            section.shade *= 1 - inside * deep * patches * self.darkness

    def _distance(self, stack: Stack) -> np.ndarray:
        return np.hypot(stack.x - self.centre[0], stack.y - self.centre[1])
