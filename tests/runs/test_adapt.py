"""What `adapt` says of its inputs, and to whom."""

import shutil

from mlflow import MlflowClient

from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.tracking.store import Store
from tests.bundle.test_start import BRIEF


def test_the_user_learns_what_is_left_out_and_mlflow_learns_no_path(tiny_list, tmp_path, caplog):
    scans = tmp_path / "Jane Doe"
    scans.mkdir()
    shutil.copy(load_datalist(tiny_list).unlabeled[0].image, scans)
    (scans / "second.mat").touch()
    launch.adapt([scans], tmp_path / "runs/adapted", **BRIEF | {"mlflow": True})

    assert f"{scans / 'second.mat'} is left out. It is a MATLAB file" in caplog.text
    run_id = (tmp_path / "runs/adapted/mlflow_run_id.txt").read_text().strip()
    assert MlflowClient(Store(tmp_path / "runs").uri).get_run(run_id).data.params["epochs"] == "1"
    assert [file for file in tmp_path.glob("runs/**/*") if file.is_file() and b"Jane Doe" in file.read_bytes()] == []
