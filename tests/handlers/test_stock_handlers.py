"""MONAI's own handlers, added by an overlay, work beside ours."""

import json

import pytest

from monai_ext.errors import UserError
from tests.resilience.events import record, stop_at, train

LOSS = "$monai.handlers.from_engine(['loss'], first=True)"


def overlay(folder, config):
    (folder / "overlay.json").write_text(json.dumps(config))
    return {"recipe": str(folder / "overlay.json")}


def test_they_log_and_save_across_a_stop(tiny_list, quick, tmp_path):
    lines = []
    logger = {"_target_": "StatsHandler", "name": "stock", "tag_name": "loss", "output_transform": LOSS}
    saver = {"_target_": "CheckpointSaver", "save_dir": str(tmp_path / "saved"), "save_dict": {"net": "@network"}}
    handlers = [logger, saver | {"save_interval": 1}, {"_target_": "MetricLogger", "loss_transform": LOSS}]
    settings = quick | overlay(tmp_path, {"+train::handlers": handlers})

    def listen(trainer):
        trainer.handlers[-3].logger.addFilter(lambda entry: lines.append(entry.getMessage()))

    stop_at(2, tiny_list, tmp_path / "run", settings)
    train(tiny_list, tmp_path / "run", settings, {3: listen})
    assert any(line.startswith("Epoch: 2/2, Iter: 3/3 -- loss: ") for line in lines)
    assert sorted(path.name for path in (tmp_path / "saved").iterdir()) == ["net_epoch=1.pt", "net_epoch=2.pt"]


def test_early_stopping_finishes_the_run(tiny_list, quick, tmp_path):
    stopper = {"_target_": "EarlyStopHandler", "patience": 1, "score_function": "$lambda engine: 0.0"}
    settings = quick | overlay(tmp_path, {"+train::handlers": [stopper]}) | {"epochs": 50, "select_start": 0.9}
    train(tiny_list, tmp_path / "run", settings, {1: lambda trainer: trainer.handlers[-1].set_trainer(trainer)})
    assert (record(tmp_path / "run")["status"], record(tmp_path / "run")["best_epoch"]) == ("finished", 2)


def test_a_run_that_is_ended_without_a_model_has_failed(tiny_list, quick, tmp_path):
    with pytest.raises(UserError, match="there is no model"):
        train(tiny_list, tmp_path, quick, {1: lambda trainer: trainer.terminate()})
    assert record(tmp_path)["status"] == "failed"
