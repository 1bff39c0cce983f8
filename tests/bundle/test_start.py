"""Training that starts from the starter model, or from a run."""

import json
from dataclasses import replace

import pytest
import torch

from monai_ext.bundle import launch
from monai_ext.classes import LESIONS, OUTSIDE, Classes
from monai_ext.components.start import Start, architecture_of
from monai_ext.data.datalist import load_datalist
from monai_ext.errors import UserError
from monai_ext.networks import UNet
from monai_ext.runs.model import Model

DICE_FLOOR = 0.45
BRIEF = {"epochs": 1, "epoch_length": 2, "batch_size": 1, "target_batch_size": 1, "simulated_batch_size": 1}
BRIEF |= {"view_size": [128, 64], "simulated_validation::count": 2, "mlflow": False}


@pytest.fixture(autouse=True)
def _no_curves(monkeypatch):
    monkeypatch.setattr("monai_ext.handlers.history.draw_curves", lambda *_: None)


def start_for(names, **arguments):
    classes = Classes(["background", *names], range(len(names) + 1))
    arguments = {"architecture": architecture_of(None), "from_starter": True} | arguments
    return Start(classes=classes, view=Model().view, **arguments)


def terms(run):
    return set((run / "history.csv").read_text().splitlines()[0].split(",")) & {"supervised", "teacher", "simulated"}


def test_classes_take_over_the_starters_outputs_by_name(capsys):
    start = start_for(["ped", "foci", "Cysts"])
    assert start.outputs == ["background", "ped", "foci", "Cysts", "SRF", "SHRM", *OUTSIDE]
    assert start.simulated_outputs == [0, 3, 4, 1, 5, 6, 7]
    network = start.initialise(UNet(out_channels=8, **architecture_of(None))).eval()
    assert "ped continues its PED, foci is new, Cysts continues its IRF" in capsys.readouterr().err

    images = torch.rand(1, 1, 32, 32, generator=torch.Generator().manual_seed(0))
    logits, starters = network(images), Model().load_into(Model().network()).eval()(images)
    torch.testing.assert_close(logits[:, start.simulated_outputs], starters)
    assert (logits[:, 2] < logits[:, 0]).all()


def test_another_architecture_starts_from_random_weights_and_says_so(capsys):
    architecture = architecture_of(None) | {"channels": [4, 8]}
    start = start_for(["IRF"], architecture=architecture)
    start.initialise(UNet(out_channels=2, **architecture))
    assert (start.model, start.outputs) == (None, ["background", "IRF"])
    assert "the starter model differs in channels" in capsys.readouterr().err
    with pytest.raises(UserError, match="Without labels"):
        start.require_anatomy()


def test_the_default_needs_no_unlabelled_scans_and_its_run_can_be_adapted(tiny_list, tmp_path, capsys):
    datalist = load_datalist(tiny_list)
    classes = Classes(["background", "cysts", "SRF", "bumps", "SHRM"], range(5))
    replace(datalist, classes=classes, unlabeled=()).save(tmp_path / "list.json")
    launch.train(tmp_path / "list.json", tmp_path / "run", **BRIEF)
    model = Model(tmp_path / "run")
    assert "bumps is new and starts like its PED" in capsys.readouterr().err
    assert model.record["blind_to"] == []
    assert terms(model.root) == {"supervised", "simulated"}
    assert model.outputs == (*classes.names, "PED", *OUTSIDE)
    assert model.card["trained_on"] == "2 labelled scans and simulated scans, starting from the starter model."

    launch.adapt([datalist.unlabeled[0].image], tmp_path / "adapted", **BRIEF, init_from=model.root)
    adapted = Model(tmp_path / "adapted")
    assert (adapted.classes, adapted.outputs) == (classes, model.outputs)
    assert adapted.record["settings"]["init_from"] == model.id
    assert [len(scans) for scans in adapted.record["voxels"].values()] == [2, 1, 1]


def test_a_run_without_anatomy_gives_its_architecture_and_gets_none(trained_run, tiny_list, quick, tmp_path):
    launch.train(tiny_list, tmp_path / "run", **BRIEF, pixel_mm=quick["pixel_mm"], init_from=trained_run)
    assert Model(tmp_path / "run").description["network"] == Model(trained_run).description["network"]
    assert terms(tmp_path / "run") == {"supervised", "teacher"}


def test_adapt_leaves_out_what_it_cannot_read_and_names_no_scan(tiny_list, tmp_path, capsys):
    (tmp_path / "broken.nii.gz").write_bytes(b"not a scan")
    scan = load_datalist(tiny_list).unlabeled[0].image
    launch.adapt([scan, tmp_path / "broken.nii.gz"], tmp_path / "run", **BRIEF)
    assert f"leaving out {tmp_path / 'broken.nii.gz'}" in capsys.readouterr().err
    model = Model(tmp_path / "run")
    assert (model.outputs, terms(model.root)) == (Model().outputs, {"teacher", "simulated"})
    assert model.card["trained_on"] == "1 unlabelled scan and simulated scans, starting from the starter model."
    assert not any(scan.name in path.read_text() for path in model.root.rglob("*.json"))
    with pytest.raises(UserError, match="None of the unlabelled scans can be used"):
        launch.adapt([tmp_path / "broken.nii.gz"], tmp_path / "other", **BRIEF)


def test_the_starter_recipe_needs_no_scans_and_describes_the_shipped_model(tmp_path):
    launch.train(None, tmp_path / "run", "starter", **BRIEF | {"workers": 0})
    model = Model(tmp_path / "run")
    assert (model.classes, model.outputs) == (Model().classes, Model().outputs)
    assert architecture_of(model.root) == architecture_of(None)
    assert (terms(model.root), model.card["trained_on"]) == ({"simulated"}, "Simulated scans alone.")


def test_a_run_that_ends_blind_is_no_success(tiny_list, quick, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("monai_ext.components.run_folder.TRIAL_STEPS", 0)
    with pytest.raises(UserError, match=r"does not find .*SHRM, even in the scans"):
        launch.train(tiny_list, tmp_path, **quick | {"allow_blind": False, "learning_rate": 1e-9})
    assert "Saved" not in capsys.readouterr().err
    assert "SHRM" in json.loads((tmp_path / "run.json").read_text())["blind_to"]
    assert "It did not learn to find" in Model(tmp_path).card["trained_on"]


def test_the_default_finds_every_class_on_the_unlabelled_device(tiny_list, tmp_path):
    launch.train(tiny_list, tmp_path / "run", epochs=1, epoch_length=12, mlflow=False)
    assert Model(tmp_path / "run").record["blind_to"] == []
    launch.evaluate(tiny_list, tmp_path / "run", tmp_path / "scores")
    scores = json.loads((tmp_path / "scores/summary.json").read_text())["domains"]["target"]["classes"]
    assert {name: score["dice"] > DICE_FLOOR for name, score in scores.items()} == dict.fromkeys(
        LESIONS.names[1:], True
    )


def test_adapt_moves_the_weights_and_keeps_batch_norms_statistics(tiny_list, tmp_path):
    launch.adapt([load_datalist(tiny_list).unlabeled[0].image], tmp_path / "run", **BRIEF)
    before, after = (torch.load(model.weights) for model in (Model(), Model(tmp_path / "run")))
    changed = {name.rpartition(".")[2] for name in after if not torch.equal(after[name], before[name])}
    assert changed == {"weight", "bias"}
