"""However a run is stopped, the same command ends with the weights of an unbroken one."""

import os
import shutil
import signal
import sys
import time
from functools import partial
from pathlib import Path

import pytest
import torch

from monai_ext.engines import BandValidator
from monai_ext.errors import Interrupted
from tests.resilience.events import Child, assert_same_result, in_child, kill, record, stop_at, terminate, train


def test_kills_before_and_after_checkpoints(tiny_list, settings, unbroken, tmp_path, capsys):
    for step in (2, 5, 7):
        assert in_child(train, tiny_list, tmp_path, settings, {step: kill}) == -signal.SIGKILL
    train(tiny_list, tmp_path, settings)
    assert "from step 6" in capsys.readouterr().err
    assert_same_result(tmp_path, unbroken)


def copy_before_each_rename(datalist, run, settings):
    """Files change only by renaming and deleting, so these copies are what a kill at any moment can leave."""
    copies = []

    def copy(event, arguments):
        changed = event in ("os.rename", "os.remove") and Path(arguments[0])
        if changed and changed.is_relative_to(run) and changed.name.endswith((".pt", "run.json")) and changed.exists():
            copies.append(shutil.copytree(run, run.with_name(f"copy_{len(copies)}")))

    sys.addaudithook(copy)
    train(datalist, run, settings)
    return copies


def test_a_kill_between_any_two_writes(tiny_list, settings, tmp_path):
    settings = settings | {"epochs": 2, "epoch_length": 2}
    copies = in_child(copy_before_each_rename, tiny_list, tmp_path / "run", settings)
    assert len(copies) >= 10
    for copy in copies:
        train(tiny_list, copy, settings)
        assert_same_result(copy, tmp_path / "run")


def test_stops_within_and_at_the_end_of_epochs(tiny_list, settings, unbroken, tmp_path):
    for step in (1, 3, 4, 8):
        stop_at(step, tiny_list, tmp_path, settings)
        assert record(tmp_path)["status"] == "stopped"
    # In the last step there is nothing left to stop.
    train(tiny_list, tmp_path, settings, {9: terminate})
    assert_same_result(tmp_path, unbroken)


def test_stops_around_the_end_of_pretraining(tiny_list, settings, tmp_path):
    settings = settings | {"recipe": "simsiam", "epochs": 2, "epoch_length": 4, "pretrain_share": 0.375}
    train(tiny_list, tmp_path / "unbroken", settings)
    for step in (2, 3, 5):
        stop_at(step, tiny_list, tmp_path / "run", settings)
    train(tiny_list, tmp_path / "run", settings)
    assert_same_result(tmp_path / "run", tmp_path / "unbroken")


def signal_the_group(number, _trainer):
    os.killpg(0, number)
    time.sleep(0.3)  # a step long enough to outlast any worker that the signal kills


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_reaches_the_loader_workers_too(tiny_list, settings, unbroken, tmp_path, number):
    error = in_child(train, tiny_list, tmp_path, settings | {"workers": 2}, {5: partial(signal_the_group, number)})
    assert isinstance(error, Interrupted), error
    assert "step 5 of 9" in str(error)
    train(tiny_list, tmp_path, settings)
    assert_same_result(tmp_path, unbroken)


def test_workers_that_outlive_a_kill_do_not_hold_the_folder(tiny_list, settings, unbroken, tmp_path):
    with Child(train, tiny_list, tmp_path, settings | {"workers": 1}, {5: kill}) as child:
        assert child.result() == -signal.SIGKILL
        train(tiny_list, tmp_path, settings)
    assert_same_result(tmp_path, unbroken)


def test_a_second_ctrl_c_does_not_wait(tiny_list, settings, unbroken, tmp_path):
    def press_twice(_trainer):
        signal.raise_signal(signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    before = signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_list, tmp_path, settings, {5: press_twice})
    assert (signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM)) == before
    train(tiny_list, tmp_path, settings)
    assert_same_result(tmp_path, unbroken)


def test_worse_epochs_after_a_stop_do_not_replace_the_best_model(tiny_list, settings, tmp_path, monkeypatch):
    def score(validator):
        validator.state.metrics = {"val_dice": {1: 0.9, 2: 0.2, 3: 0.5}[validator.state.epoch]}

    monkeypatch.setattr(BandValidator, "_compute", score)
    settings = settings | {"select_start": 0.0}
    stop_at(4, tiny_list, tmp_path, settings)
    best = torch.load(tmp_path / "models/model.pt")
    (tmp_path / "models/model.pt").write_bytes(b"damaged")
    train(tiny_list, tmp_path, settings)
    torch.testing.assert_close(torch.load(tmp_path / "models/model.pt"), best, rtol=0, atol=0)
    assert (record(tmp_path)["best_epoch"], record(tmp_path)["best_val_dice"]) == (1, 0.9)


def test_the_run_the_data_and_the_cache_may_move(tiny_list, settings, stopped, unbroken, tmp_path):
    data = shutil.copytree(tiny_list.parent, tmp_path / "elsewhere")
    train(data / tiny_list.name, stopped, settings | {"cache_dir": tmp_path / "cache"})
    assert_same_result(stopped, unbroken)
