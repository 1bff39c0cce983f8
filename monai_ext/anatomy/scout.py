"""Asking the bundle's scout what whole B-scans show."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
import torch

from monai_ext.locations import BUNDLE, CONFIGS
from monai_ext.networks.folding import fold_batch_norm
from monai_ext.networks.scouted import Sight
from monai_ext.networks.unet import UNet
from monai_ext.transforms.thumbnail import stretch, thumbnail

BATCH = 16
SURE, LEAST_WIDTH = 0.95, 0.25
"""A retina is this probable in at least this share of a B-scan's width."""
PREFIX = "scout."
ANY_RETINA = [Sight.RETINA, Sight.CLIPPED, Sight.UPSIDE_DOWN]


@cache
def shipped_scout() -> torch.nn.Module:
    """The scout in the bundle's weights. Every model uses this one."""
    arguments = json.loads((CONFIGS / "model.json").read_text(encoding="utf-8"))["network"]["scout"]
    weights = torch.load(BUNDLE / "models" / "model.pt", map_location="cpu", weights_only=True)
    # Random first weights would move the generator of whoever happens to read the first scan.
    with torch.device("meta"):
        scout = UNet(**arguments)
    own = {name.removeprefix(PREFIX): tensor for name, tensor in weights.items() if name.startswith(PREFIX)}
    scout.load_state_dict(own, assign=True)
    return fold_batch_norm(scout).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


@cache
def scout_id() -> str:
    """A digest of the scout's weights, for whatever stores what it has seen."""
    return hashlib.sha256(
        b"".join(weights.numpy().tobytes() for weights in shipped_scout().state_dict().values())
    ).hexdigest()


@dataclass(frozen=True)
class Look:
    """What the scout sees in some B-scans.

    Attributes:
        thumbnails: (B-scan, row, column), in the B-scans' own grey values.
        sights: (`Sight`, B-scan, row, column) probabilities.
    """

    thumbnails: np.ndarray
    sights: np.ndarray

    @classmethod
    @torch.no_grad()
    def at(cls, bscans: Iterable[np.ndarray]) -> "Look":
        """Look at (depth, A-scan) pictures."""
        thumbnails = np.stack([thumbnail(bscan) for bscan in bscans])
        batches = torch.from_numpy(stretch(thumbnails))[:, None].split(BATCH)
        sights = torch.cat([shipped_scout()(batch).softmax(1) for batch in batches])
        return cls(thumbnails, sights.transpose(0, 1).numpy())

    @cached_property
    def retina(self) -> np.ndarray:
        """(B-scan, row, column), the probability of a retina, whole or not and whichever way up."""
        return self.sights[ANY_RETINA].sum(0)

    @cached_property
    def floors(self) -> np.ndarray:
        """The grey level of the noise in each B-scan."""
        return np.quantile(self.thumbnails[:, ::2, ::4], 0.15, axis=(1, 2))

    def shows_retina(self) -> bool:
        """Whether the scout is sure of a retina in some B-scan. In other pictures, it sees only faint patches."""
        sure = np.maximum(self.retina - self.sights[Sight.UPSIDE_DOWN], self.sights[Sight.UPSIDE_DOWN]) > SURE
        return bool(sure.any(1).mean(1).max() >= LEAST_WIDTH)

    def area(self, sight: Sight) -> float:
        """The share of all pixels that show `sight`."""
        return float(self.sights[sight].mean())
