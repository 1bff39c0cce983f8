"""The package as pip would install it, away from the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from monai_ext.simulation.treatment import write_study

ROOT = Path(__file__).parents[2]


def test_the_wheel_holds_all_that_the_demo_needs(tiny_list, quick, tmp_path):
    [wheel] = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        [weights] = [entry for entry in archive.infolist() if entry.filename.endswith((".pt", ".nii.gz"))]
        assert weights.filename.endswith("segclr_oct/models/model.pt")
        assert weights.file_size < 5e6
        archive.extractall(tmp_path / "site")
    (tmp_path / "demo").mkdir()
    (tmp_path / "demo/phantom").symlink_to(tiny_list.parent)
    write_study(tmp_path / "demo/visits", subjects=1, shape=(96, 128, 3))
    code = "import sys, monai_ext.cli as cli, monai_ext.locations as at; print(at.BUNDLE); sys.exit(cli.main())"
    command = [sys.executable, "-c", code, "demo", *(f"--{key}={value}" for key, value in quick.items())]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(tmp_path / "site"))
    assert (tmp_path / "demo/predictions/report.html").exists()
