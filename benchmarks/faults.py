"""What exports and poor acquisitions do to a scan. Each takes and returns (B-scan, depth, A-scan) grey values to 255.

They share no code with the simulated exports that the scout learns from, but for the fundus image.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from monai_ext.simulation import foreign
from monai_ext.transforms.thumbnail import resize

Random = np.random.Generator
Fault = Callable[[np.ndarray, Random], np.ndarray]


def margins(scan: np.ndarray, rng: Random) -> np.ndarray:
    sides = rng.integers(10, 150, (2, 2)) * [[rng.integers(2)], [1]]
    return np.pad(scan, [(0, 0), *sides], constant_values=rng.choice([0, 128, 255]))


def lettering(scan: np.ndarray, rng: Random) -> np.ndarray:
    depth, ascans = scan.shape[1:]
    ink = Image.new("L", (ascans, depth))
    draw, font = ImageDraw.Draw(ink), ImageFont.load_default(int(rng.integers(12, 26)))
    draw.text((rng.integers(5, ascans // 2), 6), "OD 30 ART(9) Q: 28 [HS]", fill=255, font=font)
    draw.line([(12, depth - 65), (12, depth - 12), (50, depth - 12)], fill=255, width=4)
    draw.text((58, depth - 36), "200 um", fill=255, font=font)
    return np.maximum(scan, np.asarray(ink))


def fundus_panel(scan: np.ndarray, rng: Random) -> np.ndarray:
    side = scan.shape[1]
    panel = _bytes(255 * resize(foreign.fundus(rng), (side, side)) + rng.normal(0, 6, (side, side)))
    parts = [np.broadcast_to(panel, (len(scan), side, side)), scan]
    return np.concatenate(parts if rng.random() < 0.5 else parts[::-1], axis=2)


def screenshot(scan: np.ndarray, rng: Random) -> np.ndarray:
    """A fundus panel, a bar of text below and a margin around all, saved as JPEG."""
    framed = np.pad(fundus_panel(scan, rng), [(0, 0), (0, 100), (0, 0)])
    framed[:, -100:] = lettering(framed[:, -100:], rng)
    return np.stack([_through_jpeg(picture) for picture in margins(framed, rng)])


def dark_on_white(scan: np.ndarray, rng: Random) -> np.ndarray:
    return 255 - scan


def upside_down(scan: np.ndarray, rng: Random) -> np.ndarray:
    return scan[:, ::-1]


def linear(scan: np.ndarray, rng: Random) -> np.ndarray:
    return (scan.astype(np.float32) / 255) ** 4


def dark_curve(scan: np.ndarray, rng: Random) -> np.ndarray:
    return _bytes(255 * (scan / 255) ** rng.uniform(1.5, 4))


def hard_contrast(scan: np.ndarray, rng: Random) -> np.ndarray:
    return _bytes((scan - rng.uniform(40, 90)) * 255 / rng.uniform(80, 150))


def low_signal(scan: np.ndarray, rng: Random) -> np.ndarray:
    return _bytes(20 + rng.uniform(0.1, 0.4) * scan + rng.normal(0, rng.uniform(8, 18), scan.shape))


def blur(scan: np.ndarray, rng: Random) -> np.ndarray:
    return ndimage.gaussian_filter(scan, (0, *[rng.uniform(2, 6)] * 2))


def shadow(scan: np.ndarray, rng: Random) -> np.ndarray:
    across = (np.linspace(0, 1, scan.shape[2]) - rng.uniform(0.35, 0.65)) / rng.uniform(0.05, 0.2)
    lost = rng.uniform(0.6, 0.95) * np.exp(-(across**4))
    return _bytes(scan * (1 - lost) + lost * rng.normal(0, 8, scan.shape))


def blink(scan: np.ndarray, rng: Random) -> np.ndarray:
    """The middle third of the B-scans is noise; of a single B-scan, a stretch from one end."""
    lost = np.s_[len(scan) // 3 : -(len(scan) // 3)] if len(scan) > 2 else np.s_[..., : scan.shape[2] // 2]
    scan = scan.copy()
    scan[lost] = _bytes(rng.normal(20, 8, scan[lost].shape))
    return scan


def clipped(scan: np.ndarray, rng: Random) -> np.ndarray:
    cut = _within_retina(scan, rng)
    return scan[:, cut:] if rng.random() < 0.7 else scan[:, : cut + 20]


def folded(scan: np.ndarray, rng: Random) -> np.ndarray:
    cut = _within_retina(scan, rng)
    below, above = scan[:, cut:].copy(), scan[:, :cut][:, ::-1]
    rows = min(below.shape[1], above.shape[1], 120)
    below[:, :rows] = np.maximum(below[:, :rows], np.where(above[:, :rows] < 250, above[:, :rows], 0))
    return below


EXPORTS: tuple[Fault, ...] = (margins, lettering, fundus_panel, screenshot, dark_on_white, upside_down, linear)
"""These lose nothing, and can be put right."""
LOSSES: tuple[Fault, ...] = (dark_curve, hard_contrast, low_signal, blur, shadow, blink, clipped, folded)


def _within_retina(scan: np.ndarray, rng: Random) -> int:
    """A depth a little above the brightest layer in the middle of the scan."""
    middle = scan[len(scan) // 2, :, 2 * scan.shape[2] // 5 : 3 * scan.shape[2] // 5]
    profile = ndimage.uniform_filter1d(np.where(middle < 245, middle, 0).mean(1), 9)
    return max(16, int(profile.argmax() - rng.integers(10, 40)))


def _bytes(values: np.ndarray) -> np.ndarray:
    return values.clip(0, 255).astype(np.uint8)


def _through_jpeg(picture: np.ndarray) -> np.ndarray:
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))
