"""The commands. Each imports what it needs when it runs; its docstring is its help."""

import sys
from pathlib import Path
from typing import Any

from monai_ext.cli.start_up import EXTRAS, start_up
from monai_ext.errors import UserError


def demo(output_dir: Path, **settings: Any) -> None:
    """Train, evaluate and predict on a synthetic two-device phantom."""
    start_up()
    from monai_ext.cli.demo import run_demo

    run_demo(output_dir, **settings)


def datalist(output: Path, **folders: Any) -> None:
    """Write a data list from folders of scans and masks."""
    from monai_ext.data.folders import datalist_from_folders
    from monai_ext.data.subjects import describe_subjects

    if output.exists():
        raise UserError(f"{output}: exists already. Delete it or choose another --output.")
    listed = datalist_from_folders(**folders)
    listed.save(output)
    print(describe_subjects(listed.training, folders["images"].resolve()), file=sys.stderr)
    print(
        f"Wrote {output}: {len(listed.training)} labelled and {len(listed.unlabeled)} unlabelled scans.",
        file=sys.stderr,
    )


def check(datalist: Path, output_dir: Path | None) -> int:
    """List every problem of a data list, and describe its domains."""
    start_up(without=EXTRAS)
    from monai_ext.reports.check import run_check

    return run_check(datalist, output_dir)


def train(**arguments: Any) -> None:
    """Train a model, or continue an interrupted run."""
    start_up()
    from monai_ext.bundle import launch

    launch.train(**arguments)


def adapt(**arguments: Any) -> None:
    """Fit the starter model to your own scans, without labels."""
    start_up()
    from monai_ext.bundle import launch

    launch.adapt(**arguments)


def evaluate(**arguments: Any) -> None:
    """Score a model by Dice and UVD on labelled scans."""
    start_up(without=EXTRAS)
    from monai_ext.bundle import launch

    launch.evaluate(**arguments)


def study(**arguments: Any) -> None:
    """Train and score several recipes over seeds, and say which to use."""
    start_up()
    from monai_ext.study.runner import run_study

    run_study(**arguments)


def predict(**arguments: Any) -> None:
    """Turn scans into masks, fluid volumes in nL and a report."""
    start_up(without=EXTRAS)
    from monai_ext.bundle import launch

    launch.predict(**arguments)


def export(**arguments: Any) -> None:
    """Write a model's network as ONNX and TorchScript, checked against PyTorch."""
    start_up()
    from monai_ext.runs.export import export

    export(**arguments)


def upgrade(runs: list[Path]) -> None:
    """Rewrite the configs in run folders of release 0.1, so that MONAI's own commands run them."""
    start_up(without=EXTRAS)
    from monai_ext.runs.migration import upgrade

    for run in runs:
        upgrade(run)


def serve(**arguments: Any) -> None:
    """Serve a model to 3D Slicer through MONAI Label, and train it on the corrections."""
    start_up()
    from monai_ext.engines import keep_freed_memory
    from monai_ext.label_app.server import serve

    keep_freed_memory()
    serve(**arguments)
