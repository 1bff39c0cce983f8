"""What lifts the retina or wears it away: PED, drusen, SHRM, scars, SRF and atrophy."""

from collections.abc import Sequence

import numpy as np

from monai_ext.simulation.draws import Draw, Mound, Waves, ramp
from monai_ext.simulation.retina import LIFTING, PHOTORECEPTORS
from monai_ext.simulation.section import PED, RETINA, SHRM, SRF, Feature, Section, Stack

LEAST_PED_MM = 0.006
"""From this height, the lifted pigment epithelium counts as a detachment, together with what lies under it."""


class Lift(Feature):
    """A lesion whose height is that of some mounds, made uneven."""

    def __init__(self, draw: Draw, mounds: Sequence[Mound], roughness: float) -> None:
        self.mounds = mounds
        self.coarse = Waves(draw, draw.scale(0.8, 2.5), roughness)
        self.fine = Waves(draw, draw.scale(0.25, 0.7), roughness * draw.between(0, 0.6))

    def height(self, stack: Stack) -> np.ndarray:
        x, y = stack.x, stack.y
        crossed = [mound(x, y) for mound in self.mounds if abs(y - mound.centre[1]) < mound.radius * mound.length]
        return np.max([np.zeros(len(x)), *crossed], axis=0) * np.exp(self.coarse(x, y) + self.fine(x, y))


class PigmentDetachment(Lift):
    """The pigment epithelium lifted off Bruch's membrane: serous and dark, or filled by drusen or new vessels."""

    def __init__(self, draw: Draw, mounds: Sequence[Mound], *, light: float, roughness: float) -> None:
        super().__init__(draw, mounds, roughness)
        self.light, self.harm, self.dimming = light, draw.between(0, 1.1), draw.between(0, 0.3)
        self.absorption, self.mottle = draw.scale(0.5, 7), draw.between(0.03, 0.12) + roughness * draw.between(0, 0.7)
        self.transmission, self.hidden = draw.between(0.85, 1.35), draw.between(0, 0.4)

    def reshape(self, stack: Stack) -> None:
        height, content = self.height(stack), stack.layers["PED"]
        content.reflectivity = np.where(height > content.thickness, self.light, content.reflectivity)
        content.thickness = np.maximum(content.thickness, height)
        for name in ("apical", "pigment epithelium", "PED"):
            stack.layers[name].label = np.where(content.thickness > LEAST_PED_MM, PED, RETINA)
        lifted = ramp(height, 0.005, 0.05)
        stack.layers["pigment epithelium"].fade(self.light, self.dimming * lifted)
        stack.harm_photoreceptors(self.harm * ramp(height, 0.015, 0.08))
        for name in ("outer segments", "interdigitation", "apical"):
            stack.layers[name].thickness = stack.layers[name].thickness * (1 - 0.6 * lifted)
        stack.transmission = stack.transmission * (1 + (self.transmission - 1) * lifted)
        stack.membrane = stack.membrane * (1 - self.hidden * lifted)

    def paint(self, section: Section) -> None:
        own = self.height(section.stack) >= np.maximum(section.stack.layers["PED"].thickness, 1e-4)
        _fill(section, section.between("PED", "choroid") * own, "PED", self.mottle, self.absorption)


class HyperreflectiveMaterial(Lift):
    """SHRM between the photoreceptors and the pigment epithelium. A scar is brighter, and swallows that epithelium."""

    def __init__(self, draw: Draw, mounds: Sequence[Mound], *, scar: bool) -> None:
        super().__init__(draw, mounds, draw.between(0.03, 0.25))
        self.scar = scar
        self.light = draw.between(0.72, 1.2) if scar else draw.between(0.55, 0.95)
        self.absorption, self.mottle = draw.scale(0.3, 7), draw.between(0.04, 0.18)
        self.thinning, self.transmission = draw.between(0, 0.8), draw.between(0.7, 1.6 if scar else 1.1)
        self.swallowed = draw.between(0.6, 1) if scar else draw.between(0, 0.5)

    def reshape(self, stack: Stack) -> None:
        height, layers = self.height(stack), stack.layers
        covered = ramp(height, 0.003, 0.04)
        layers["SHRM"].thickness, layers["SHRM"].reflectivity, layers["SHRM"].label = height, self.light, SHRM
        layers["apical"].label = np.where(height > 0, RETINA, layers["apical"].label)
        stack.harm_photoreceptors(stack.smooth(covered, 0.15) * 1.5)
        for name in PHOTORECEPTORS:
            layers[name].thickness = layers[name].thickness * (1 - 0.8 * covered)
        layers["outer nuclear"].thickness = layers["outer nuclear"].thickness * (1 - self.thinning * covered)
        epithelium = layers["pigment epithelium"]
        epithelium.fade(self.light, covered * self.swallowed)
        if self.scar:
            for layer in (epithelium, layers["PED"]):
                layer.label = np.where(covered > 0.5, SHRM, layer.label)
            layers["PED"].fade(self.light * 0.85, covered * 0.7)
        stack.disorder = stack.disorder + covered * self.thinning
        stack.transmission = stack.transmission * (1 + (self.transmission - 1) * covered)

    def paint(self, section: Section) -> None:
        _fill(section, section.between("SHRM", "pigment epithelium"), "SHRM", self.mottle, self.absorption)


class SubretinalFluid(Lift):
    """SRF under the photoreceptors, whose outer segments grow shaggy. It fills the angles beside other lesions."""

    def __init__(self, draw: Draw, mounds: Sequence[Mound], *, tented: bool = False) -> None:
        super().__init__(draw, mounds, draw.between(0, 0.1))
        self.light = draw.between(0, 0.13) if draw.chance(0.7) else draw.between(0.13, 0.3)
        self.tent = draw.between(0.12, 0.4) if tented else 0.0
        self.displaced, self.harm = draw.between(0.3, 1), min(draw.between(0, 1.5), 1)
        self.growth, self.shag = draw.scale(0.003, 0.04), Waves(draw, draw.scale(0.1, 0.4), draw.between(0.1, 0.5))
        self.roof, self.dimming = draw.between(0.45, 0.85), draw.between(0, 0.7)
        # Under a long-standing detachment no bright band is left, and the roof is as grey as the layers above it.
        self.worn = draw.chance(0.35)
        if self.worn:
            self.roof, self.harm = draw.between(0.25, 0.45), 1.0

    def reshape(self, stack: Stack) -> None:
        layers, solid = stack.layers, stack.thickness("PED", "SHRM")
        height = np.maximum(self.height(stack) - self.displaced * solid, 0)
        if self.tent:
            height = np.maximum(height, stack.smooth(solid, self.tent) * 1.25 - solid - 0.008)
        height = height * stack.fluid
        detached = ramp(height, 0.002, 0.025)
        layers["SRF"].reflectivity, layers["SRF"].label = min(self.light, 0.65 * self.roof), SRF
        layers["apical"].label = np.where(height > 0, RETINA, layers["apical"].label)
        # The outer segments hang into the fluid, and so do not lift the retina further.
        growth = np.minimum(self.growth * np.exp(self.shag(stack.x, stack.y)), 0.4 * height)
        layers["outer segments"].thickness = layers["outer segments"].thickness + growth
        layers["SRF"].thickness = height - growth
        for name in PHOTORECEPTORS if self.worn else ("outer segments", "interdigitation", "apical"):
            layers[name].fade(self.roof, detached)
        for name in ("interdigitation", "apical"):
            layers[name].thickness = layers[name].thickness * (1 - 0.8 * detached)
        layers["ellipsoid"].fade(self.roof, detached * self.harm)
        layers["pigment epithelium"].fade(0.3, self.dimming * ramp(height, 0.05, 0.3))
        stack.transmission = stack.transmission * (1 - self.dimming * ramp(height, 0.05, 0.3))


class Atrophy(Feature):
    """The loss of the pigment epithelium and the photoreceptors, which lets the choroid shine."""

    def __init__(self, draw: Draw, patches: Sequence[Mound]) -> None:
        self.patches, self.transmission = patches, draw.between(1.3, 2.2)
        self.nuclear_loss, self.disorder = draw.between(0.4, 0.95), draw.between(0, 0.6)

    def reshape(self, stack: Stack) -> None:
        lost = ramp(np.max([patch(stack.x, stack.y) for patch in self.patches], axis=0), 0, 0.3)
        stack.harm_photoreceptors(stack.smooth(lost, 0.15) * 2)
        for name in (*PHOTORECEPTORS, "pigment epithelium"):
            stack.layers[name].thickness = stack.layers[name].thickness * (1 - 0.85 * lost)
        for name in ("Henle", "outer nuclear"):
            sunk = self.nuclear_loss * stack.smooth(lost, 0.08)
            stack.layers[name].thickness = stack.layers[name].thickness * (1 - sunk)
        stack.disorder = stack.disorder + self.disorder * lost
        stack.transmission = stack.transmission * (1 + (self.transmission - 1) * lost)


class Draping(Feature):
    """The retina is stiff: its outer layers thin over a peak and fill a valley, so the inner ones stay smooth."""

    def __init__(self, draw: Draw) -> None:
        self.length, self.sinking = draw.between(0.12, 0.35), draw.between(-0.05, 0.25)
        self.filling, self.glint = draw.between(0, 1), draw.rng.normal(0, 1)

    def reshape(self, stack: Stack) -> None:
        lift = stack.thickness(*LIFTING)
        slack = stack.smooth(lift, self.length) - lift
        for name, share in (("outer nuclear", 0.5), ("Henle", 0.25), ("inner nuclear", 0.1)):
            layer = stack.layers[name]
            layer.thickness = np.clip(layer.thickness + share * slack, 0.15 * layer.thickness, layer.thickness + 0.03)
        # Henle's fibres go dark on one slope of a lesion, and bright on the other.
        slope = np.gradient(stack.smooth(lift, 0.06), stack.x) if len(lift) > 1 else 0
        henle = stack.layers["Henle"]
        henle.reflectivity = henle.reflectivity * (1 + np.clip(self.glint * slope, -0.5, 0.6))
        tips = stack.layers["outer segments"]
        tips.thickness = tips.thickness + np.clip(self.filling * (stack.smooth(lift, 0.08) - lift), 0, 0.025)
        # A large lesion also presses the back of the eye outwards.
        stack.bruch = stack.bruch + self.sinking * stack.smooth(lift, 0.7)


def _fill(section: Section, inside: np.ndarray, layer: str, mottle: float, absorption: float) -> None:
    """Give a lesion lamellae and streaks, and let it absorb `absorption` of the light a mm."""
    draw = section.draw
    along = section.top[layer] * draw.between(0, 1) + section.bruch * draw.between(0, 0.5)
    lamellae = section.texture(draw.scale(0.012, 0.05), draw.scale(0.05, 0.4), along)
    section.image *= 1 + inside * mottle * lamellae
    streaks = np.exp(draw.between(0, 0.6) * draw.ripple(section.x, draw.scale(0.04, 0.3)))
    section.shade *= np.exp(np.cumsum(inside, axis=0, dtype=np.float32) * (-absorption * section.step[0] * streaks))
