"""`monai_ext.load`, as a notebook uses it."""

import ctypes
import io
import logging
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from PIL import Image

import monai_ext
from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.reports.summary import summary_of
from tests.reports.test_predictions import read_table


@pytest.fixture(scope="module")
def model(trained_run):
    return monai_ext.load(trained_run)


@pytest.fixture(scope="module")
def scan(tiny_list):
    """The path, the (A-scan, depth, B-scan) voxels and the spacing."""
    path = next(entry.image for entry in load_datalist(tiny_list).test if entry.domain == "source")
    image = nib.load(path)
    return path, np.asarray(image.dataobj), [float(step) for step in image.header.get_zooms()]


@pytest.fixture(scope="module")
def result(model, scan):
    return model.predict(scan[0], laterality="OD")


def test_it_gives_what_the_command_writes(result, scan, trained_run, tmp_path):
    launch.predict([scan[0]], trained_run, tmp_path, laterality="OD")
    [row] = read_table(tmp_path / "scans.csv")
    assert result.mask.any()
    np.testing.assert_array_equal(result.mask, nib.load(tmp_path / row["mask"]).dataobj)
    assert (result.status, "; ".join(result.reasons), str(result.cst_um or "")) == (
        row["status"],
        row["reasons"],
        row["cst_um"],
    )
    assert result.volumes_nl == {row["class"]: float(row["volume_nl"]) for row in read_table(tmp_path / "volumes.csv")}
    result.save_mask(tmp_path / "own.nii.gz")
    assert (tmp_path / "own.nii.gz").read_bytes() == (tmp_path / row["mask"]).read_bytes()


@pytest.mark.parametrize(
    "turn",
    [lambda array: array, np.transpose, lambda array: array[:, ::-1], lambda array: torch.tensor(array.T.copy())],
    ids=["as in the file", "B-scans first", "upside down", "tensor"],
)
def test_an_array_gets_its_mask_on_its_own_axes_without_a_file(model, scan, result, turn, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    voxels = scan[1].copy()
    found = model.predict(turn(voxels), spacing=scan[2])
    np.testing.assert_array_equal(torch.from_numpy(found.mask), turn(result.mask))
    np.testing.assert_array_equal(voxels, scan[1])
    assert found.volumes_nl == pytest.approx(result.volumes_nl, rel=1e-4)


@pytest.mark.parametrize("colours", [(), (3,)])
def test_one_bscan_has_areas_but_no_volume(model, scan, result, colours):
    bscan = result.mask.sum(axis=(0, 1)).argmax()
    picture = np.multiply.outer(scan[1][..., bscan].T, np.ones(colours, np.uint16))
    found = model.predict(picture, spacing=scan[2][:2])
    assert found.mask.shape == scan[1].shape[1::-1]
    assert np.mean(found.mask != result.mask[..., bscan].T) < 1e-3
    assert set(found.volumes_nl.values()) == {None}
    assert sum(areas[0] for areas in found.areas_mm2.values()) == pytest.approx(
        np.count_nonzero(found.mask) * np.prod(scan[2][:2]), rel=1e-4
    )
    assert "mm2" in repr(found)


def test_jupyter_gets_a_picture_with_the_classes(result):
    picture = np.asarray(Image.open(io.BytesIO(result._repr_png_())))
    assert np.ptp(picture, axis=2).any()
    assert f"IRF {result.volumes_nl['IRF']:.1f} nL" in result._repr_html_()


def test_errors_speak_of_arrays_and_arguments(model, scan, tmp_path):
    _, voxels, spacing = scan
    Image.fromarray(voxels[..., 0].T).save(tmp_path / "bscan.png")
    noise = np.random.default_rng(0).integers(0, 80, voxels.shape)
    for cause, call in {
        "array.*spacing=": lambda: model.predict(voxels),
        "array.*spacing": lambda: model.predict(voxels, spacing=(11, 4, 120)),
        "array.*shape": lambda: model.predict(voxels[None], spacing=spacing),
        "array.*retina": lambda: model.predict(noise, spacing=spacing),
        "bscan.png.*spacing=": lambda: model.predict(tmp_path / "bscan.png"),
        "laterality=.*OD": lambda: model.predict(voxels, spacing=spacing, laterality="both"),
        "not a run folder": lambda: monai_ext.load(tmp_path),
    }.items():
        with pytest.raises(monai_ext.UserError, match=cause) as raised:
            call()
        assert " --" not in f" {raised.value}"


def test_the_docs_examples_run_on_the_starter_model(scan, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text(encoding="utf-8")
    shutil.copy(scan[0], tmp_path / "scan.nii.gz")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    assert names["result"].model["name"] == "starter model"
    assert names["result"].labels == {"IRF": 1, "SRF": 2, "PED": 3, "SHRM": 4}
    assert names["result"].thickness_um.shape == scan[1].shape[::2]
    assert names["whole"].volumes_nl == pytest.approx(names["result"].volumes_nl)


def test_importing_the_package_imports_nothing_heavy():
    script = "import sys, monai_ext; sys.exit(bool({'numpy', 'torch', 'monai'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_loading_and_predicting_leave_the_process_as_it_is(trained_run, scan, result, monkeypatch):
    def state():
        loggers = [logging.root, *map(logging.getLogger, ("monai.bundle.workflows", "ignite.engine"))]
        return (
            [(logger.level, logger.disabled, list(logger.handlers)) for logger in loggers],
            (sys.excepthook, list(sys.path), dict(os.environ), list(warnings.filters)),
            (torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()),  # noqa: NPY002
            (torch.get_num_threads(), torch.is_grad_enabled(), torch.backends.cudnn.benchmark),
        )

    monkeypatch.setattr(sys, "excepthook", sys.__excepthook__)
    monkeypatch.setattr(ctypes, "CDLL", lambda *_: pytest.fail("The allocator must be left alone."))
    before = state()
    monai_ext.load(trained_run).predict(scan[0])
    assert state() == before


def test_the_answer_of_a_server_for_one_bscan_has_no_volumes(model, scan):
    _, voxels, spacing = scan
    result = model.predict(voxels[..., 0].T, spacing[:2])
    assert summary_of(result.prediction)["volumes_nl"] == dict.fromkeys(result.labels)


def test_a_path_may_start_at_home_and_other_objects_are_named(model, scan, monkeypatch):
    path, voxels, _ = scan
    monkeypatch.setenv("HOME", str(path.parent))
    assert model.predict(f"~/{path.name}").mask.shape == voxels.shape
    for other, name in (([str(path)], "list"), (nib.load(path), "Nifti1Image")):
        with pytest.raises(monai_ext.UserError, match=f"not this {name}"):
            model.predict(other)
