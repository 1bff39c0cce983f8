"""How `stored.tar.xz` was made. Run it in an empty folder, with release 0.2 (commit 0c3dad6) installed."""

import os
import shutil
import signal
import tarfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from monai_ext.cli import main
from monai_ext.handlers import Checkpoint
from monai_ext.simulation.phantom import write_phantom
from monai_ext.simulation.scans import DEVICES

QUICK = "--datalist phantom/datalist.json --pixel_mm 0.016,0.06 --view_size 48,64 --epochs 2 --epoch_length 3"
QUICK += " --batch_size 2 --target_batch_size 2 --channels 4,8,8 --mlflow False"
STOP_AT = 4
BULKY = ("**/checkpoint_previous.pt", "**/curves.png", "study/**/*.html", "study/results/**/*.json")


def stop_early(checkpoint, trainer, after_step=Checkpoint._after_step):
    if trainer.state.iteration == STOP_AT:
        os.kill(os.getpid(), signal.SIGTERM)
    after_step(checkpoint, trainer)


for name, device in DEVICES.items():
    DEVICES[name] = replace(device, shape=(96, 128, 4), dtype=DEVICES["target"].dtype)
write_phantom("phantom", training=2, validation=1, unlabeled=1, test=1, bscans=4)

assert main(f"study {QUICK} --recipes segclr --seeds 0 --output_dir study".split()) == 0
for recipe in ("default", "segclr"):
    command = f"train {QUICK} --recipe {recipe} --output_dir".split()
    with patch.object(Checkpoint, "_after_step", stop_early):
        assert main([*command, f"unfinished_{recipe}"]) == 1
    # What release 0.2 itself makes of the rest of the run.
    shutil.copytree(f"unfinished_{recipe}", "continued")
    assert main([*command, "continued"]) == 0
    shutil.copyfile("continued/history.csv", f"continued_{recipe}.csv")
    shutil.rmtree("continued")

for path in [path for pattern in BULKY for path in Path().glob(pattern)]:
    path.unlink()
files = sorted(path for path in Path().rglob("*") if path.is_file())
with tarfile.open("stored.tar.xz", "w:xz") as archive:
    for path in files:
        if path.suffix in (".json", ".csv"):
            path.write_bytes(path.read_bytes().replace(os.fsencode(Path.cwd()), b"/UNPACKED"))
        archive.add(path, filter=lambda entry: entry.replace(uid=0, gid=0, uname="", gname="", deep=False))
