"""Prints the machine's convolution peak, and the arithmetic rate of a trained model's network in inference."""

import json
import sys
import time

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from monai_ext.engines.hardware import autocast, keep_freed_memory, set_up_device
from monai_ext.runs.model import Model
from monai_ext.transforms.view import CHUNK


@torch.no_grad()
def flop_a_second(network: nn.Module, images: torch.Tensor) -> float:
    """The best of several runs, in the precision and layout that we use on this device."""
    times = []
    with autocast(images.device):
        with FlopCounterMode(display=False) as counter:
            network(images)
        for _ in range(8):
            start = time.perf_counter()
            network(images)[0, 0, 0, 0].item()
            times.append(time.perf_counter() - start)
    return counter.get_total_flops() / min(times)


def main(run: str) -> None:
    keep_freed_memory()
    device, model = set_up_device(), Model(run)
    cuda = device.type == "cuda"
    wide = nn.Conv2d(256, 256, 3, padding=1).to(device, memory_format=torch.channels_last)
    features = torch.rand(256 if cuda else 4, 256, 64, 64, device=device).to(memory_format=torch.channels_last)
    bands = torch.rand(CHUNK, 1, model.view.height, 304, device=device)
    figures = {
        "name": torch.cuda.get_device_name() if cuda else torch.cpu.get_capabilities()["cpu_name"],
        "cuda": cuda,
        "threads": torch.get_num_threads(),
        "peak": flop_a_second(wide, features.bfloat16() if cuda else features),
        "inference": flop_a_second(model.for_inference(model.network(), device), bands),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1])
