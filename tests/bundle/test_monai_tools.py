"""The bundle under MONAI's own command and checks."""

import csv
import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
from monai.bundle import ConfigWorkflow, run, verify_net_in_out

from monai_ext.data.datalist import load_datalist
from monai_ext.errors import find_user_error
from monai_ext.locations import BUNDLE, CONFIGS

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")


def bundle_run(*arguments):
    command = [sys.executable, "-m", "monai.bundle", "run", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(params=["shipped", "run"])
def root(request, trained_run):
    return BUNDLE if request.param == "shipped" else trained_run


@pytest.mark.parametrize(("name", "kind"), [("train", "train"), ("inference", "infer"), ("evaluate", "infer")])
def test_monais_checks_pass(root, name, kind, tiny_list, trained_run, tmp_path):
    config = str(root / "configs" / f"{name}.json")
    scans = {"inputs": load_datalist(tiny_list).test[0].image} if name == "inference" else {"datalist": tiny_list}
    model = {} if name == "train" else {"model": trained_run}
    workflow = ConfigWorkflow(config, workflow_type=kind, output_dir=tmp_path, **scans, **model)
    workflow.initialize()
    assert workflow.check_properties() == []
    verify_net_in_out("network_def", str(root / "configs/metadata.json"), config, n=2, bundle_root=str(root))


def test_the_three_configs_run_alone(tiny_list, quick, tmp_path):
    settings = [word for key, value in quick.items() for word in (f"--{key}", value)]
    paths = ["--datalist", tiny_list, "--output_dir", tmp_path / "run"]
    done = bundle_run("training", "--config_file", CONFIGS / "train.json", *paths, *settings)
    assert done.returncode == 0, done.stderr
    moved = (tmp_path / "run").rename(tmp_path / "moved")

    run("evaluation", config_file=str(moved / "configs/evaluate.json"), datalist=tiny_list, output_dir=tmp_path / "e")
    assert json.loads((tmp_path / "e/summary.json").read_text())["domains"].keys() == {"source", "target"}

    scan = load_datalist(tiny_list).test[0].image
    run("inference", config_file=str(moved / "configs/inference.json"), inputs=str(scan), output_dir=tmp_path / "p")
    [mask] = map(nibabel.load, (tmp_path / "p").glob("*_seg.nii.gz"))
    assert mask.shape == nibabel.load(scan).shape
    assert np.allclose(mask.affine, nibabel.load(scan).affine)
    with (tmp_path / "p/volumes.csv").open() as table:
        assert [row["class"] for row in csv.DictReader(table)] == ["IRF", "SRF", "PED", "SHRM"]


def test_an_error_is_one_line_without_a_traceback(tiny_list, tmp_path):
    done = bundle_run("--config_file", CONFIGS / "train.json", "--datalist", tiny_list, "--ouput_dir", tmp_path)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1] == "error: There is no setting 'ouput_dir'. Did you mean 'output_dir'?"
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"init_id": "recipes/segclr.json", "output_dir": "unused"}, "Give several config files as one list"),
        ({"output_dir": 202401}, "does not read as a number"),
        ({"output_dir": "run#1"}, "a path without #"),
        ({}, "--output_dir is missing"),
    ],
)
def test_the_traps_of_monais_command_line_are_named(tiny_list, arguments, message):
    with pytest.raises(RuntimeError) as raised:
        run("training", config_file=str(CONFIGS / "train.json"), datalist=tiny_list, **arguments)
    assert message in str(find_user_error(raised.value))
