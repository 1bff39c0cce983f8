"""The whole product on a synthetic phantom."""

import sys
from pathlib import Path
from typing import Any

from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.runs.record import is_finished
from monai_ext.simulation.phantom import write_phantom
from monai_ext.simulation.treatment import write_study

EPOCHS = 5


def run_demo(output_dir: Path, **settings: Any) -> None:
    """Generate, train, evaluate, predict, and run a study of visits.

    A second call continues the first. `settings` go to training.
    """
    datalist, run = output_dir / "phantom" / "datalist.json", output_dir / "run"
    if not datalist.exists():
        _announce("Generating synthetic scans of two devices")
        write_phantom(datalist.parent)
    if not is_finished(run):
        _announce("Training on the labels of one device and the unlabelled scans of the other")
        launch.train(datalist, run, **{"epochs": EPOCHS, **settings})
    _announce("Scoring both devices")
    launch.evaluate(datalist, run, output_dir / "evaluation")
    _announce("Measuring fluid")
    launch.predict([entry.image for entry in load_datalist(datalist).test], run, output_dir / "predictions")

    _announce("Following simulated eyes over their visits, with the starter model")
    study = output_dir / "visits"
    if not (study / "visits.csv").exists():
        write_study(study)
    launch.predict([study / "scans"], None, study / "results", visits=study / "visits.csv")


def _announce(step: str) -> None:
    print(f"\n== {step}", file=sys.stderr)
