"""SegCLR as a competent user would write it from MONAI's tutorials. Prints seconds a step.

It has our network and losses, and like us runs only the encoder for the contrastive views. The rest is stock:
`CacheDataset`, per-sample transforms in loader workers, the default layout, float32 on a CPU and autocast on a GPU.
"""

import json
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai import transforms as mt
from monai.data import CacheDataset, DataLoader, load_decathlon_datalist
from torch.utils.data import RandomSampler

from monai_ext.losses import LogDiceLoss, NTXentLoss
from monai_ext.networks import ChannelHead, UNet


class RandNeighbours(mt.RandomizableTransform):
    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        image = data["image"]
        anchor = self.R.randint(image.shape[3])
        other = int(np.clip(round(self.R.normal(anchor, 0.25 / image.pixdim[2])), 0, image.shape[3] - 1))
        return {key: volume[..., anchor] for key, volume in data.items()} | {"pair": image[..., other]}


def batches(datalist: Path, section: str, size: int, batch: int, steps: int, workers: int) -> Iterator[dict[str, Any]]:
    keys = ["image", "label"] if section == "training" else ["image"]
    modes = ["bilinear", "nearest"][: len(keys)]
    items = [{key: item[key] for key in keys} for item in load_decathlon_datalist(datalist, data_list_key=section)]
    chain = [
        mt.LoadImaged(keys, ensure_channel_first=True),
        mt.ScaleIntensityd("image"),
        mt.Resized(keys, (size, size, -1), mode=["trilinear", "nearest"][: len(keys)]),
        RandNeighbours(),
    ]
    for view, mode in ((keys, modes), (["pair"], "bilinear")):
        chain += [
            mt.RandFlipd(view, prob=0.5, spatial_axis=0),
            mt.RandAffined(
                view,
                spatial_size=(size, size),
                prob=1,
                translate_range=(size / 4, size / 4),
                scale_range=[(-1 / 3, 0)] * 2,
                mode=mode,
                padding_mode="zeros",
                cache_grid=True,
            ),
            mt.RandScaleIntensityd(view[0], factors=0.6, prob=1),
            mt.RandAdjustContrastd(view[0], gamma=(0.8, 1.2), prob=1),
        ]
    dataset = CacheDataset(items, mt.Compose(chain), copy_cache=False, progress=False)
    sampler = RandomSampler(dataset, replacement=True, num_samples=batch * steps)
    return iter(DataLoader(dataset, workers, batch_size=batch, sampler=sampler, pin_memory=torch.cuda.is_available()))


def main(datalist: Path, network: dict[str, Any], size: int, batch: int, warm_up: int, steps: int) -> None:
    cuda = torch.cuda.is_available()
    device = torch.device("cuda" if cuda else "cpu")
    torch.backends.cudnn.benchmark = True
    workers = min(6, (os.cpu_count() or 2) // 2) if cuda else 0
    loaders = [batches(datalist, part, size, batch, warm_up + steps, workers) for part in ("training", "unlabeled")]
    unet = UNet(out_channels=5, **network).to(device)
    head = ChannelHead(channels=256, size=unet.bottleneck_size((size, size))).to(device)
    optimizer = torch.optim.Adam([*unet.parameters(), *head.parameters()], 0.001)
    dice, contrast = LogDiceLoss(), NTXentLoss()
    for step, (source, target) in enumerate(zip(*loaders, strict=True)):
        if step == warm_up:
            start = time.perf_counter()
        image, label, *others = (
            tensor.as_tensor().to(device, non_blocking=True)
            for tensor in (source["image"], source["label"], source["pair"], target["image"], target["pair"])
        )
        with torch.autocast(device.type, torch.bfloat16, enabled=cuda):
            features = unet.encode(image)
            logits = unet.decode(features)
            views = head(torch.cat([features[-1], unet.encode(torch.cat(others))[-1]])).split(batch)
        loss = (contrast(*views[:2]) + contrast(*views[2:])) / 2 + 20 * dice(logits, label)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()
    print(json.dumps({"seconds": (time.perf_counter() - start) / steps}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), *map(int, sys.argv[3:]))
