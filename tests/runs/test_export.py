"""A run outside this package: as ONNX, TorchScript, a MONAI Bundle and an MLflow model."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import mlflow.pyfunc
import monai.bundle
import nibabel
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import requests
import torch

from monai_ext.bundle import launch
from monai_ext.cli import main
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from monai_ext.locations import BUNDLE
from monai_ext.networks import UNet
from monai_ext.runs import export
from monai_ext.runs.model import Model
from monai_ext.tracking.store import Store
from tests.resilience.events import free_port

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:parsing config_file")


def weights(run):
    return torch.load(run / "models/model.pt", weights_only=True)


def network_of(run):
    return Model(run).load_into(Model(run).network()).eval().requires_grad_(False)


def predicted(scan, run, folder):
    launch.predict([scan], run, folder)
    [path] = folder.glob("*_seg.nii.gz")
    return np.asarray(nibabel.load(path).dataobj)


@pytest.fixture(scope="module")
def scan(tiny_list):
    return load_datalist(tiny_list).training[0].image


@pytest.fixture(scope="module")
def exported(trained_run, tmp_path_factory):
    """A run folder with group norm after `segclr-oct export`. The manual's test exports one with batch norm."""
    run = shutil.copytree(trained_run, tmp_path_factory.mktemp("exported") / "run")
    description = Model(run).description
    description["network"] |= {"norm": ["group", {"num_groups": 4}], "channels": [8, 8]}
    (run / "configs/model.json").write_text(json.dumps(description))
    torch.manual_seed(0)
    torch.save(Model(run).network().state_dict(), run / "models/model.pt")
    assert main(["export", "--model", str(run)]) == 0
    return run


@pytest.mark.parametrize("shape", [(1, 1, 48, 64), (7, 1, 61, 97), (2, 1, 160, 17)])
def test_both_formats_match_pytorch_at_any_size(exported, shape):
    bands = torch.rand(shape, generator=torch.Generator().manual_seed(1))
    expected = network_of(exported)(bands)
    [from_onnx] = onnxruntime.InferenceSession(exported / "models/model.onnx").run(None, {"image": bands.numpy()})
    torch.testing.assert_close(torch.from_numpy(from_onnx), expected, atol=1e-3, rtol=1e-3)
    torch.testing.assert_close(torch.jit.load(exported / "models/model.ts")(bands), expected, atol=1e-4, rtol=1e-4)


def test_an_export_names_its_classes_and_grid(exported):
    assert json.loads((exported / "models/model.json").read_text()) == Model(exported).description


def test_an_export_holds_no_path_of_the_machine(exported):
    with zipfile.ZipFile(exported / "models/model.ts") as archive:
        contents = [(exported / "models/model.onnx").read_bytes(), *map(archive.read, archive.namelist())]
    for place in (BUNDLE.parents[1], Path(torch.__file__).parent, exported.parent):
        assert not any(bytes(place) in content for content in contents)


def test_monais_own_export_scripts_the_network(trained_run, tmp_path):
    config, weights_file = trained_run / "configs/inference.json", trained_run / "models/model.pt"
    monai.bundle.ckpt_export(
        "network_def",
        str(tmp_path / "model.ts"),
        str(weights_file),
        str(trained_run / "configs/metadata.json"),
        str(config),
        bundle_root=str(trained_run),
    )
    bands = torch.rand((2, 1, 61, 97), generator=torch.Generator().manual_seed(1))
    torch.testing.assert_close(torch.jit.load(tmp_path / "model.ts")(bands), network_of(trained_run)(bands))


def test_an_export_that_differs_is_not_kept(trained_run, tmp_path, monkeypatch):
    _, write = export.WRITERS["torchscript"]
    other = UNet(out_channels=5, channels=[4, 4]).eval()
    monkeypatch.setitem(export.WRITERS, "torchscript", ("model.ts", lambda _, path: write(other, path)))
    with pytest.raises(UserError, match="differ from PyTorch's"):
        export.export(trained_run, tmp_path, ["torchscript"])
    assert not list(tmp_path.iterdir())


def test_monai_bundle_load_gives_the_trained_weights(trained_run):
    network = monai.bundle.load(trained_run.name, bundle_dir=trained_run.parent, device="cpu")
    assert isinstance(network, UNet)
    torch.testing.assert_close(dict(network.state_dict()), dict(weights(trained_run)), atol=0, rtol=0)


@pytest.fixture(scope="module")
def tracked_run(trained_run, tiny_list, tmp_path_factory):
    """A tracked run that starts from `trained_run` and barely moves."""
    run = tmp_path_factory.mktemp("tracked") / "run"
    recipe = str(trained_run / "configs/train.json")
    launch.train(tiny_list, run, recipe, init_from=trained_run, epochs=1, epoch_length=1, learning_rate=1e-6)
    return run


def test_a_run_starts_from_the_weights_of_another(tracked_run, trained_run):
    start, end = (dict(network_of(run).named_parameters()) for run in (trained_run, tracked_run))
    torch.testing.assert_close(end, start, atol=1e-5, rtol=0)


def test_a_moved_run_works_and_holds_no_scan_data(tracked_run, tiny_list, scan, tmp_path):
    before = predicted(scan, tracked_run, tmp_path / "before")
    moved = tracked_run.rename(tmp_path / "moved")
    try:
        files = [path for path in moved.rglob("*") if path.is_file()]
        assert np.array_equal(predicted(scan, moved, tmp_path / "after"), before)
        binary = {path.name for path in files if path.suffix not in ("", ".json", ".md", ".conf", ".csv", ".txt")}
        assert binary == {"model.pt", "curves.png"}
        assert not any(b"eye0" in path.read_bytes() or bytes(tiny_list.parent) in path.read_bytes() for path in files)
    finally:
        moved.rename(tracked_run)


@pytest.fixture(scope="module")
def model_uri(tracked_run):
    client, _ = Store(tracked_run.parent).open("segclr-oct")
    return client.get_run((tracked_run / "mlflow_run_id.txt").read_text().strip()).info.artifact_uri + "/model"


def test_the_mlflow_model_segments_a_volume_as_predict_does(tracked_run, model_uri, scan, tmp_path):
    model = mlflow.pyfunc.load_model(model_uri)
    expected, image = predicted(scan, tracked_run, tmp_path), nibabel.load(scan)
    assert expected.any()
    assert np.array_equal(model.predict(str(scan)), expected)
    array = {"image": np.asarray(image.dataobj), "spacing": image.header.get_zooms()}
    assert np.array_equal(model.predict(array), expected)
    assert np.array_equal(model.predict(pd.DataFrame({"image": [str(scan)]})), [expected])
    with pytest.raises(UserError, match="spacing"):
        model.predict(array["image"])
    for spacing in ([0, 0, 0], [0.01, np.nan, 0.1]):
        with pytest.raises(UserError, match="spacing"):
            model.predict(array | {"spacing": spacing})

    [output] = model.metadata.signature.outputs
    assert (output.type, len(output.shape)) == (expected.dtype, expected.ndim)
    for name in ("requirements.txt", "conda.yaml", "python_env.yaml"):
        assert "segclr" not in Path(mlflow.artifacts.download_artifacts(f"{model_uri}/{name}")).read_text()


def test_mlflows_server_answers_with_the_mask_and_the_status_of_predict(tracked_run, model_uri, scan, tmp_path):
    expected, port = predicted(scan, tracked_run, tmp_path), free_port()
    with (tmp_path / "scans.csv").open(encoding="utf-8-sig") as table:
        [row] = csv.DictReader(table)
    options = ["--model-uri", model_uri, "--env-manager", "local", "--host", "127.0.0.1", "--port", str(port)]
    # MLflow starts uvicorn by its name.
    environment = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    command = [sys.executable, "-m", "mlflow", "models", "serve", *options]
    process = subprocess.Popen(command, cwd=tmp_path, env=environment, start_new_session=True)
    try:
        with requests.Session() as session:
            session.trust_env = False
            while process.poll() is None:
                with suppress(requests.ConnectionError):
                    session.get(f"http://127.0.0.1:{port}/ping")
                    break
                time.sleep(0.2)
            records = {"dataframe_records": [{"image": str(scan)}], "params": {"details": True}}
            [result] = session.post(f"http://127.0.0.1:{port}/invocations", json=records).json()["predictions"]
            plain = session.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": {"image": str(scan)}}).json()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    assert np.array_equal(result["mask"], expected)
    assert (result["status"], "; ".join(result["reasons"])) == (row["status"], row["reasons"])
    assert np.array_equal(plain["predictions"], expected)


def test_without_a_model_the_starter_is_exported_into_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["export", "--formats", "torchscript"]) == 0
    outputs = json.loads((tmp_path / "starter_model/model.json").read_text())["outputs"]
    assert torch.jit.load("starter_model/model.ts")(torch.zeros(1, 1, 32, 48)).shape == (1, len(outputs), 32, 48)
