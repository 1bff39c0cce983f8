"""What release 0.1 stored, in run folder format 1. `make.py` says how; never make it again with a later release."""

import csv
import os
import tarfile
from pathlib import Path

ARCHIVE = Path(__file__).with_name("stored.tar.xz")
QUICK = "--pixel_mm 0.016,0.06 --view_size 48,64 --epochs 2 --epoch_length 3 --batch_size 2 --target_batch_size 2"
QUICK += " --channels 4,8,8 --mlflow False"
"""The settings that the unfinished runs and the study were begun with."""


def unpack(folder, path=ARCHIVE):
    """Fill `folder` as if release 0.1 had worked in it, on synthetic scans of (96, 128, 4) voxels.

    phantom/             the scans, their labels and `datalist.json`
    finished/            a run that finds IRF, SRF and SHRM, and `mlflow_model/`, its model in MLflow
    predictions/         of that run, for eye04, eye05 and eye06
    unfinished_default/  stopped at step 4 of 6; `continued_default.csv` is its history once 0.1 had continued it
    unfinished_segclr/   likewise, with that recipe
    study/               of the recipes baseline and default, with seed 0
    """
    with tarfile.open(path) as archive:
        archive.extractall(folder, filter="data")
    for file in folder.rglob("*"):
        if file.suffix in (".json", ".csv", ".html"):
            file.write_bytes(file.read_bytes().replace(b"/UNPACKED", os.fsencode(folder.resolve())))
    return folder


def history(path):
    """The rows of a `history.csv`, without the clock and without what earlier releases did not record."""
    with path.open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    left_out = ("time", "elapsed", "pair_accuracy")
    return [{key: float(cell) for key, cell in row.items() if cell and not key.startswith(left_out)} for row in rows]
