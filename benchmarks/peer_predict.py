"""Prediction as a competent user would write it from MONAI's tutorials: a five-level UNet at 512 x 512.

Its weights are random, which costs the same; a bias keeps its masks empty, so that they are quick to compress.
"""

import csv
import sys
from pathlib import Path

import torch
from monai import transforms as mt
from monai.inferers import SliceInferer
from monai.networks.nets import BasicUNet


def main(folder: Path, output_dir: Path) -> None:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = BasicUNet(2, 1, 5, features=(16, 32, 64, 128, 256, 16), norm=("group", {"num_groups": 4}), act="relu")
    network.final_conv.bias.data[0] = 100
    network.to(device).eval()
    inferer = SliceInferer(spatial_dim=2, roi_size=(512, 512), sw_batch_size=4)
    load = mt.LoadImage(ensure_channel_first=True)
    prepare = mt.Compose([mt.ToDevice(device), mt.ScaleIntensity(), mt.Resize((512, 512, -1), mode="trilinear")])
    save = mt.SaveImage(output_dir, "seg", output_dtype="uint8", resample=False, separate_folder=False, print_log=False)
    output_dir.mkdir(parents=True)
    with (output_dir / "volumes.csv").open("w") as table, torch.no_grad():
        for path in sorted(folder.glob("*.nii.gz")):
            scan = load(path)
            with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
                classes = inferer(prepare(scan)[None], network)[0].argmax(0, keepdim=True)
            mask = mt.Resize(scan.shape[1:], mode="nearest")(classes).to(torch.uint8).cpu()
            save(mask)
            volumes = torch.bincount(mask.as_tensor().flatten(), minlength=5) * scan.pixdim.prod() * 1000
            csv.writer(table).writerows((path.name, index, float(nl)) for index, nl in enumerate(volumes))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
