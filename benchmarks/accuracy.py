"""Scores a model on the real scans that docs/results.md describes, and prints one line of JSON for each part."""

import argparse
import json
import tempfile
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import monai_ext
from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.data.entries import DataList
from monai_ext.errors import UserError

WET_MM2 = 0.005
FLUID = ("IRF", "SRF")


def dice(datalist: DataList, model: Path | None) -> dict[str, float]:
    """The mean Dice on the test section, by domain and class."""
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(StringIO()):
        datalist.save(Path(scratch, "list.json"))
        launch.evaluate(Path(scratch, "list.json"), model, Path(scratch, "out"))
        domains = json.loads(Path(scratch, "out/summary.json").read_text())["domains"]
    return {
        f"{name} {kind}": row["dice"] for name, domain in domains.items() for kind, row in domain["classes"].items()
    }


def devices(data: Path, model: Path | None) -> dict[str, Any]:
    return dice(load_datalist(data / "spectralis_to_cirrus.json"), model)


def outlines_test(data: Path, model: Path | None) -> dict[str, Any]:
    return dice(load_datalist(data / "outlines.json"), model)


def outlines_all(data: Path, model: Path | None) -> dict[str, Any]:
    """Only for a model that was not trained on them."""
    listed = load_datalist(data / "outlines.json")
    return dice(
        replace(listed, training=(), validation=(), test=listed.training + listed.validation + listed.test), model
    )


def screening(data: Path, model: Path | None) -> dict[str, Any]:
    """How many B-scans hold fluid, of those with a figure: in the half used for selection, and in the test half."""
    predictor, counts = monai_ext.load(model), {}
    for diagnosis in ("normal", "dme"):
        scans = sorted((data / "screening" / diagnosis).iterdir())
        for half, paths in (("selection", scans[::2]), ("test", scans[1::2])):
            areas = [_fluid_area(predictor, path) for path in paths]
            known = [area for area in areas if area is not None]
            wet = sum(area > WET_MM2 for area in known)
            counts[f"{diagnosis} {half}"] = f"{wet} of {len(known)}; {len(areas) - len(known)} withheld"
    return counts


def healthy_volumes(data: Path, model: Path | None) -> dict[str, Any]:
    predictor = monai_ext.load(model)
    results = {path.name: predictor.predict(path) for path in sorted((data / "volumes").glob("healthy*"))}
    return {name: {"fluid_nl": result.figures["fluid_nl"], "cst_um": result.cst_um} for name, result in results.items()}


def _fluid_area(predictor: Any, path: Path) -> float | None:
    try:
        areas = [areas[0] for name, areas in predictor.predict(path).areas_mm2.items() if name in FLUID]
    except UserError:
        return None
    return None if None in areas else sum(areas)


PARTS = {part.__name__: part for part in (devices, outlines_test, outlines_all, screening, healthy_volumes)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the real scans")
    parser.add_argument("--model", type=Path, help="a run; by default the starter model")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    for name in arguments.only:
        print(name, json.dumps(PARTS[name](arguments.data, arguments.model)), flush=True)


if __name__ == "__main__":
    main()
