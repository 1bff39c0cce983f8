"""The network as it is trained: a UNet with a contrastive branch."""

import torch
from torch import nn

from monai_ext.networks.unet import UNet


class SegCLRNet(nn.Module):
    """A UNet F whose encoder E also feeds a projection head C and, for SimSiam, a predictor Q."""

    def __init__(self, *, unet: UNet, head: nn.Module | None = None, predictor: nn.Module | None = None) -> None:
        super().__init__()
        self.unet = unet
        self.head = head
        self.predictor = predictor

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
        outputs, bottlenecks = {}, []
        if segmented is not None:
            levels = self.unet.encode(segmented)
            if features:
                outputs["features"] = self.unet.decoder(levels)
                logits = self.unet.to_logits(outputs["features"])
            else:
                logits = self.unet.decode(levels)
            outputs["logits"] = logits[:, :, : segmented.shape[2], : segmented.shape[3]]
            bottlenecks.append(levels[-1])
        # A pass of its own: slicing one joint pass would send full-size zero gradients through every skip connection.
        if embedded is not None:
            bottlenecks.append(self.unet.encode(embedded)[-1])
        if project and self.head is not None:
            outputs["projections"] = self.head(torch.cat(bottlenecks))
            if self.predictor is not None:
                outputs["predictions"] = self.predictor(outputs["projections"])
        return outputs
