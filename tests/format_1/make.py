"""How `stored.tar.xz` was made. Run it in an empty folder, with release 0.1 (commit 11cd378) installed."""

import os
import shutil
import signal
import tarfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from monai_ext.data.phantom import DEVICES, write_phantom

from monai_ext.cli import main
from monai_ext.handlers import Checkpoint

GRID = "--datalist phantom/datalist.json --pixel_mm 0.016,0.06 --view_size 48,64"
LEARNS = f"{GRID} --epochs 2 --epoch_length 120 --batch_size 4 --channels 8,16,16 --learning_rate 0.02"
QUICK = f"{GRID} --epochs 2 --epoch_length 3 --batch_size 2 --target_batch_size 2 --channels 4,8,8 --mlflow False"
STOP_AT = 4
BULKY = ("*/models/checkpoint_previous.pt", "unfinished*/curves.png", "study/*/*/curves.png", "study/*/*/*/*.html")


def run(command, status=0):
    assert main(command.split()) == status


def stop_early(checkpoint, trainer, after_step=Checkpoint._after_step):
    if trainer.state.iteration == STOP_AT:
        os.kill(os.getpid(), signal.SIGTERM)
    after_step(checkpoint, trainer)


def without_owner(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


for name, device in DEVICES.items():
    DEVICES[name] = replace(device, shape=(96, 128, 4), dtype=DEVICES["target"].dtype)
write_phantom("phantom", training=2, validation=1, unlabeled=1, test=1, bscans=4)
for scan in Path("phantom").rglob("*.nii.gz"):
    os.utime(scan, (0, 1e9))  # whole seconds, which an archive keeps

run(f"train {LEARNS} --use_unlabeled False --appearance [] --output_dir finished --mlflow_dir store")
shutil.copytree(next(Path("store/mlartifacts").glob("*/artifacts/model")), "mlflow_model")
shutil.rmtree("store")
run("predict phantom/source/images/eye05.nii.gz phantom/target/images --model finished --output_dir predictions")
run(f"study {QUICK} --recipes baseline,default --seeds 0 --output_dir study")

for recipe in ("default", "segclr"):
    command = f"train {QUICK} --recipe {recipe} --output_dir"
    with patch.object(Checkpoint, "_after_step", stop_early):
        run(f"{command} unfinished_{recipe}", status=1)
    # What release 0.1 itself makes of the rest of the run.
    shutil.copytree(f"unfinished_{recipe}", "continued")
    run(f"{command} continued")
    shutil.copyfile("continued/history.csv", f"continued_{recipe}.csv")
    shutil.rmtree("continued")

for path in [path for pattern in BULKY for path in Path().glob(pattern)]:
    path.unlink()
files = sorted(path for path in Path().rglob("*") if path.is_file())
with tarfile.open("stored.tar.xz", "w:xz") as archive:
    for path in files:
        if path.suffix in (".json", ".csv", ".html"):
            path.write_bytes(path.read_bytes().replace(os.fsencode(Path.cwd()), b"/UNPACKED"))
        archive.add(path, filter=without_owner)
