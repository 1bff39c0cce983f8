"""How a device turns an eye's reflectivity into a picture."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from monai_ext.simulation.draws import Draw


@dataclass(frozen=True)
class Device:
    """Reflectivity r is blurred, lit unevenly, and shown as floor + gain (r - lost)^gamma plus noise.

    Attributes:
        blur: standard deviation of the (axial, lateral) point spread in mm.
        lost: the reflectivity that sinks into the noise, which is large at low signal.
        noise, speckle: standard deviations in the dark and in tissue, as shares of the gain. Averaging lowers both.
        grain: from 0 to 1, how much of its noise a pixel shares with the next one in (depth, lateral).
        clumping: the strength of a coarser noise beside it, which looks like specks of fluid.
        skew: above 0, the noise has more dark outliers than bright ones, as the logarithm of speckle does.
        unevenness: standard deviation of the logarithm of the illumination.
    """

    blur: tuple[float, float]
    floor: float
    gain: float
    gamma: float
    noise: float
    speckle: float
    lost: float = 0.0
    grain: tuple[float, float] = (0.0, 0.0)
    clumping: float = 0.0
    skew: float = 0.0
    unevenness: float = 0.0

    def record(self, reflectivity: np.ndarray, step: tuple[float, float], draw: Draw) -> np.ndarray:
        """Image one (depth, A-scan) B-scan with pixels of `step` mm, as float32 from 0 to 1."""
        signal = ndimage.gaussian_filter(reflectivity, np.divide(self.blur, step), truncate=2.5)
        z, x = (np.arange(size) * length for size, length in zip(signal.shape, step, strict=True))
        across = self.unevenness * (draw.ripple(x, 1.5) + 0.15 * draw.ripple(x, 0.04))
        signal *= np.exp(across) * np.exp(self.unevenness * draw.ripple(z, 0.5))[:, None]
        signal = np.maximum(signal - self.lost, 1e-6) ** self.gamma
        noise = draw.rng.standard_normal(signal.shape, np.float32)
        noise[1:] += self.grain[0] * noise[:-1]
        noise[:, 1:] += self.grain[1] * noise[:, :-1]
        noise /= float(np.hypot(1, self.grain[0]) * np.hypot(1, self.grain[1]))
        noise += self.clumping * draw.texture(z[:, None], x, (0.03, 0.06))
        noise -= self.skew * (noise * noise - 1)
        signal += noise * (self.noise + (self.speckle - self.noise) * np.minimum(1.7 * signal, 1))
        return np.clip(self.floor + self.gain * signal, 0, 1)


def random_device(draw: Draw) -> Device:
    """Any device as the working grid sees it: from sharp and averaged to grainy, with any grey curve."""
    speckle = draw.scale(0.018, 0.085)
    # Some devices show their noise in full, where it is as coarse in the dark layers as in the vitreous.
    full_noise = draw.chance(0.45)
    return Device(
        blur=(draw.scale(0.002, 0.008), draw.scale(0.005, 0.02)),
        floor=draw.between(0.02, 0.16),
        gain=draw.between(0.5, 0.85),
        gamma=draw.around(1.05, 0.2),
        noise=min(speckle * draw.scale(1, 3), 0.125) if full_noise else speckle * draw.scale(0.35, 1),
        speckle=speckle,
        lost=draw.between(0, 0.06) if draw.chance(0.6) else draw.between(0.06, 0.24),
        grain=(draw.between(0.1, 1), draw.between(0, 0.8)),
        clumping=draw.between(0, 0.3),
        skew=draw.between(-0.08, 0.2),
        unevenness=draw.scale(0.02, 0.16),
    )
