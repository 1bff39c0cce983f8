"""The network as it is trained: a UNet with a contrastive branch."""

import torch
from torch import nn

from monai_ext.networks.unet import UNet


class SegCLRNet(nn.Module):
    """A UNet F whose encoder E also feeds a projection head C and, for SimSiam, a predictor Q.

    Args:
        one_pass: all views pass the encoder together. Otherwise those that are only embedded have a pass of their
            own, and batch norm treats the two views of a pair differently.
    """

    def __init__(
        self, *, unet: UNet, head: nn.Module | None = None, predictor: nn.Module | None = None, one_pass: bool = True
    ) -> None:
        super().__init__()
        self.unet = unet
        self.head = head
        self.predictor = predictor
        self.one_pass = one_pass

    def forward(
        self,
        segmented: torch.Tensor | None,
        embedded: torch.Tensor | None = None,
        project: bool = True,
        features: bool = False,
    ) -> dict[str, torch.Tensor]:
        """Run the whole UNet on `segmented`, and only its encoder on `embedded`. Both are (N, 1, H, W).

        Returns:
            `logits` for `segmented`, and if asked the decoder's `features`; if `project`, `projections` z = C(E(x))
            for both in that order, and `predictions` Q(z) if there is a predictor.
        """
        views = [images for images in (segmented, embedded) if images is not None]
        passes = [self.unet.encode(images) for images in ([torch.cat(views)] if self.one_pass else views)]
        outputs = {}
        if segmented is not None:
            levels = [_first(level, len(segmented)) for level in passes[0]]
            if features:
                outputs["features"] = self.unet.decoder(levels)
                logits = self.unet.to_logits(outputs["features"])
            else:
                logits = self.unet.decode(levels)
            outputs["logits"] = logits[:, :, : segmented.shape[2], : segmented.shape[3]]
        if project and self.head is not None:
            outputs["projections"] = self.head(torch.cat([levels[-1] for levels in passes]))
            if self.predictor is not None:
                outputs["predictions"] = self.predictor(outputs["projections"])
        return outputs


def _first(features: torch.Tensor, count: int) -> torch.Tensor:
    """`features[:count]`, whose gradient keeps the channels last. In another layout it slows every layer before."""
    return features if len(features) == count else features.movedim(1, -1)[:count].movedim(-1, 1)
