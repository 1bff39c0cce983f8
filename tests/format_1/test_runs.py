"""The runs of release 0.1 open whole, and continue as they began."""

import csv
import json
import shutil
from dataclasses import replace

import mlflow.pyfunc
import monai.bundle
import nibabel
import numpy as np
import pytest
import torch

import monai_ext
from monai_ext.anatomy.survey import survey
from monai_ext.bundle import launch
from monai_ext.cli import main
from monai_ext.errors import UserError, find_user_error
from monai_ext.locations import CONFIGS
from monai_ext.runs.migration import upgrade, upgrade_config
from monai_ext.runs.model import FORMAT_VERSION, Model, read_json
from tests.format_1.stored import QUICK, history

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file", "ignore:.*torch.jit")
SCAN, LIST = "phantom/source/images/eye05.nii.gz", "phantom/datalist.json"


@pytest.fixture(autouse=True)
def _in_the_folder(format_1, monkeypatch):
    monkeypatch.chdir(format_1)


def voxels(path):
    return np.asarray(nibabel.load(path).dataobj)


def assert_finds_what_it_found(mask):
    """All but what lies outside the retina, which no longer counts."""
    before = voxels("predictions/eye05_seg.nii.gz")
    assert np.mean(mask[mask > 0] == before[mask > 0]) > 0.99
    assert np.count_nonzero(mask) > 0.8 * np.count_nonzero(before)


def test_our_commands_open_a_run_without_changing_it(format_1):
    before = {path: path.read_bytes() for path in (format_1 / "finished").rglob("*") if path.is_file()}
    assert main(f"predict {SCAN} --model finished --output_dir again".split()) == 0
    assert_finds_what_it_found(voxels("again/eye05_seg.nii.gz"))
    assert main(f"evaluate --datalist {LIST} --model finished --output_dir scores".split()) == 0
    assert main(["export", "--model", "finished", "--output_dir", "exported", "--formats", "torchscript"]) == 0
    assert Model("finished").id == "6862133d32a2"
    assert {path: path.read_bytes() for path in (format_1 / "finished").rglob("*") if path.is_file()} == before


def test_its_mlflow_model_loads():
    mask = mlflow.pyfunc.load_model("mlflow_model", suppress_warnings=True).predict(SCAN)
    assert np.array_equal(mask, monai_ext.load("finished").predict(SCAN).mask)


def test_a_new_run_starts_from_its_weights_and_its_config():
    settings = {"epochs": 1, "epoch_length": 1, "learning_rate": 1e-6, "mlflow": False}
    launch.train(LIST, "new", "finished/configs/train.json", init_from="finished", **settings)
    start, end = (Model(run).load_into(Model(run).network()) for run in ("finished", "new"))
    torch.testing.assert_close(list(end.parameters()), list(start.parameters()), atol=1e-5, rtol=0)


def test_its_own_configs_name_the_upgrade_and_run_after_it(format_1):
    def run(name, **settings):
        monai.bundle.run(config_file=f"finished/configs/{name}.json", output_dir=name, **settings)

    for name in ("train", "evaluate", "inference"):
        with pytest.raises(RuntimeError) as raised:
            run(name)
        assert "segclr-oct upgrade RUN" in str(find_user_error(raised.value))
    original = (format_1 / "finished/configs/train.json").read_bytes()
    assert main(["upgrade", "finished", "finished"]) == 0
    assert (format_1 / "finished/configs/format_1/train.json").read_bytes() == original
    assert (Model("finished").record["format_version"], Model("finished").id) == (FORMAT_VERSION, "6862133d32a2")

    run("inference", inputs=SCAN)
    assert_finds_what_it_found(voxels("inference/eye05_seg.nii.gz"))
    run("evaluate", datalist=LIST)
    assert read_json(format_1 / "evaluate/summary.json")["domains"].keys() == {"source", "target"}
    run("train", datalist=LIST, epochs=1, epoch_length=1, mlflow=False)
    assert Model("train").description["network"]["channels"] == [8, 16, 16]
    loaded = monai.bundle.load("finished", bundle_dir=".", device="cpu")
    torch.testing.assert_close(
        loaded.state_dict(), Model("finished").load_into(Model("finished").network()).state_dict()
    )


@pytest.mark.parametrize("recipe", ["default", "segclr"])
def test_an_unfinished_run_continues_under_its_command_as_it_would_have(format_1, recipe, capsys):
    command = f"train --datalist {LIST} --output_dir unfinished_{recipe} --recipe {recipe} {QUICK}".split()
    assert main([*command, "--epochs", "3"]) == 1
    assert "but epochs was 2 and is now 3. Undo" in capsys.readouterr().err
    assert main(command) == 0
    assert "from step 4" in capsys.readouterr().err
    found, wanted = (
        history(format_1 / name) for name in (f"unfinished_{recipe}/history.csv", f"continued_{recipe}.csv")
    )
    assert found == [pytest.approx(row, rel=0.01) for row in wanted]


def test_it_continues_on_scans_that_are_now_put_right_but_not_on_changed_ones(format_1, monkeypatch):
    def painted(volume, orientation):
        surveyed = survey(volume, orientation)
        return replace(surveyed, voxels=surveyed.voxels | 1)

    monkeypatch.setattr("monai_ext.anatomy.survey.survey", painted)
    scan = nibabel.load(path := format_1 / "phantom/source/images/eye01.nii.gz")
    original = path.read_bytes()
    nibabel.save(nibabel.Nifti1Image(voxels(path)[::-1], scan.affine, scan.header), path)
    with pytest.raises(UserError, match=r"but \S*eye01.nii.gz in training is new, or .* changed. Undo"):
        launch.train(LIST, "unfinished_default", mlflow=False)
    path.write_bytes(original)
    launch.train(LIST, "unfinished_default", mlflow=False)
    assert Model("unfinished_default").record["status"] == "finished"


def test_a_study_takes_further_seeds_of_its_recipes_as_they_were(format_1):
    before = Model("study/runs/default-seed0").id
    command = f"study --datalist {LIST} --output_dir study {QUICK} --recipes default --seeds 0,1".split()
    assert main(command) == main(command) == 0
    old, new = (Model(f"study/runs/default-seed{seed}") for seed in (0, 1))
    assert (old.id, new.record["settings"]["learning_rate"]) == (before, old.record["settings"]["learning_rate"])
    with (format_1 / "study/results.csv").open(encoding="utf-8-sig") as table:
        assert {(row["recipe"], row["seeds"]) for row in csv.DictReader(table)} == {("baseline", "1"), ("default", "2")}


def test_monais_command_continues_it_with_its_own_config(format_1):
    paths = {"datalist": LIST, "output_dir": "unfinished_default", "mlflow": False}
    with pytest.raises(RuntimeError) as raised:
        monai.bundle.run(config_file=str(CONFIGS / "train.json"), **paths)
    assert "Continue it with `segclr-oct train" in str(find_user_error(raised.value))
    upgrade(format_1 / "unfinished_default")
    monai.bundle.run(config_file="unfinished_default/configs/train.json", **paths)
    assert [row["step"] for row in history(format_1 / "unfinished_default/history.csv")] == [3, 3, 4, 6, 6]


def test_continuing_runs_no_code_that_only_the_folder_names(format_1):
    path = format_1 / "unfinished_default/configs/train.json"
    path.write_text(json.dumps(read_json(path) | {"seed": "$len(open('ran', 'w').name)"}))
    with pytest.raises(UserError, match=r"would run .*open.*If you trust that"):
        launch.train(LIST, "unfinished_default", mlflow=False)
    assert not (format_1 / "ran").exists()


def test_an_upgrade_keeps_the_users_changes_to_the_wiring(format_1):
    config, handler = read_json(format_1 / "finished/configs/train.json"), {"_target_": "StatsHandler"}
    plain = upgrade_config(config)
    config["train"]["handlers"][1]["interval"] = 5
    config["train"]["handlers"].append(handler)
    config["initialize"].append("$print(1)")
    config["network_def"] = {"_target_": "BasicUNet", "spatial_dims": 2}

    plain["train"]["handlers"][1]["interval"] = 5
    plain["train"]["handlers"].append(handler)
    plain["initialize"].append("$print(1)")
    assert upgrade_config(config) == plain | {"network_def": config["network_def"]}


def test_an_upgrade_that_was_cut_short_is_made_again(format_1):
    run = format_1 / "unfinished_default"
    upgrade(run)
    whole = Model(run).record["settings"], read_json(run / "configs/train.json")
    shutil.copyfile(run / "configs/format_1/run.json", run / "run.json")
    upgrade(run)
    assert (Model(run).record["settings"], read_json(run / "configs/train.json")) == whole
