"""Whole runs of the bundle's configs on two ranks."""

import os
import signal
import subprocess
import sys
from unittest.mock import patch

import numpy as np
import pytest
import torch

from monai_ext.bundle import launch
from monai_ext.data.datalist import load_datalist
from monai_ext.engines import RetinaInferer
from monai_ext.errors import Interrupted, UserError
from monai_ext.locations import CONFIGS
from monai_ext.ranks import rank
from monai_ext.tracking.store import Store
from tests.distributed.group import LOOPBACK, on_ranks
from tests.resilience.events import EVERYTHING, assert_same_result, free_port, kill, record, terminate, train


@pytest.fixture(scope="module")
def settings(quick):
    return quick | EVERYTHING


def train_and_look(datalist, run, settings):
    seen = {}

    def look(trainer):
        seen.update(trainer=trainer, batch=trainer.state.batch["image"].numpy(), dropout=torch.initial_seed())

    train(datalist, run, settings, {2: look})
    validated = {name: tensor.numpy() for name, tensor in seen.pop("trainer").average.network.state_dict().items()}
    return seen | {"validated": validated}


@pytest.fixture(scope="module")
def unbroken(tiny_list, settings, tmp_path_factory):
    """The run folder, and what each rank saw."""
    run = tmp_path_factory.mktemp("ranks") / "run"
    return run, on_ranks(train_and_look, tiny_list, run, settings)


def test_ranks_are_seeded_apart(unbroken):
    _, (first, second) = unbroken
    assert not np.array_equal(first["batch"], second["batch"])
    assert first["dropout"] != second["dropout"]


def test_with_batch_norm_all_ranks_validate_one_model(unbroken):
    _, (first, second) = unbroken
    assert any(name.endswith("running_var") for name in first["validated"])
    torch.testing.assert_close(first["validated"], second["validated"], rtol=0, atol=0)


def train_apart(datalist, run, settings, second_ranks_actions):
    """As on two machines without a common disk."""
    own = run.with_name("unseen") if rank() else run
    train(datalist, own, settings, second_ranks_actions if rank() else {})


def fail(_trainer):
    raise UserError("the second rank's own trouble")


def test_trouble_on_one_rank_ends_all_and_the_run_continues_exactly(tiny_list, settings, unbroken, tmp_path):
    arguments = train_apart, tiny_list, tmp_path / "run", settings
    assert [type(outcome) for outcome in on_ranks(*arguments, {2: terminate})] == [Interrupted, Interrupted]

    first, second = on_ranks(*arguments, {5: fail})
    assert (type(first), str(second)) == (RuntimeError, "the second rank's own trouble")
    assert record(tmp_path / "run")["status"] == "failed"

    first, second = on_ranks(*arguments, {8: kill})
    assert (type(first), second) == (RuntimeError, -signal.SIGKILL)

    with pytest.raises(UserError, match="processes was 2 and is now 1"):
        train(tiny_list, tmp_path / "run", settings)
    assert on_ranks(*arguments, {}) == [None, None]
    assert_same_result(tmp_path / "run", unbroken[0])
    assert not (tmp_path / "unseen").exists()


def test_every_rank_gets_the_first_ranks_refusal(tiny_list, settings, unbroken):
    assert all("holds a finished run" in str(e) for e in on_ranks(train_apart, tiny_list, unbroken[0], settings, {}))


def train_with_own_seed(datalist, run, settings):
    train(datalist, run, settings | {"seed": rank()})


def test_ranks_with_different_settings_are_refused(tiny_list, settings, tmp_path):
    _, second = on_ranks(train_with_own_seed, tiny_list, tmp_path, settings)
    assert "Rank 1 differs from the first: seed was 0 and is now 1" in str(second)


def test_torchrun_without_the_overlay_is_refused(tiny_list, settings, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHELASTIC_RUN_ID", "none")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UserError, match=r"add multi_gpu_train\.json"):
        train(tiny_list, tmp_path, settings)


def test_torchrun_trains_into_one_mlflow_run(tiny_list, settings, unbroken, tmp_path):
    torchrun = f"-m torch.distributed.run --nproc_per_node 2 --master_addr 127.0.0.1 --master_port {free_port()}"
    given = settings | {"mlflow": True, "datalist": tiny_list, "output_dir": tmp_path / "run"}
    given["config_file"] = [str(CONFIGS / "train.json"), str(CONFIGS / "multi_gpu_train.json")]
    options = [f"--{name}={value}" for name, value in given.items()]
    command = [sys.executable, *torchrun.split(), "-m", "monai.bundle", "run", "training", *options]
    subprocess.run(command, env=os.environ | LOOPBACK, check=True, timeout=600)

    assert_same_result(tmp_path / "run", unbroken[0])
    client, experiment = Store(tmp_path).open("segclr-oct")
    [run] = client.search_runs([experiment])
    assert (run.info.status, run.data.params["processes"]) == ("FINISHED", "2")


def predict(scans, model, folder):
    """The number of scans that this rank has segmented."""
    with patch.object(RetinaInferer, "__call__", autospec=True, side_effect=RetinaInferer.__call__) as segmenting:
        launch.predict(scans, model, folder, device="cpu")
    return segmenting.call_count


def test_prediction_splits_its_scans(tiny_list, trained_run, tmp_path):
    scans = [entry.image for _, entry in load_datalist(tiny_list).entries()][:3]
    assert predict(scans, trained_run, tmp_path / "one") == 3
    assert on_ranks(predict, scans[:1], trained_run, tmp_path / "two") == [1, 0]
    assert on_ranks(predict, scans, trained_run, tmp_path / "two") == [1, 1]
    results = [*tmp_path.glob("one/*_seg.nii.gz"), tmp_path / "one/volumes.csv"]
    assert len(results) == 4
    for path in results:
        assert (tmp_path / "two" / path.name).read_bytes() == path.read_bytes()
