"""The history and the best model, on a plain Ignite engine."""

import csv
from types import SimpleNamespace

import pytest
import torch
from ignite.engine import Engine, Events

from monai_ext.handlers import BestModel, History


def run_epochs(make_handler, scores, steps=1):
    """The loss is the step's number, and the validated network's bias is the epoch's."""
    engine = Engine(lambda engine, _: [{"loss": torch.tensor(float(engine.state.iteration))}])
    validator = SimpleNamespace(network=torch.nn.Linear(1, 1), state=SimpleNamespace())

    @engine.on(Events.EPOCH_COMPLETED)
    def validate():
        validator.network.bias.data.fill_(engine.state.epoch)
        validator.state.metrics = {"val_dice": scores[engine.state.epoch - 1]}

    make_handler(validator).attach(engine)
    return engine.run(range(steps), max_epochs=len(scores))


@pytest.mark.parametrize(("start", "epoch"), [(0.0, 1), (0.25, 3), (0.5, 3), (0.75, 4), (1.0, 4)])
def test_the_best_epoch_after_the_start_is_kept(tmp_path, start, epoch):
    scores, path = [0.9, 0.1, 0.6, 0.5], tmp_path / "model.pt"
    state = run_epochs(lambda validator: BestModel(path=path, validator=validator, start=start), scores)
    assert (state.best_metric_epoch, state.best_metric) == (epoch, scores[epoch - 1])
    assert torch.load(path)["bias"] == epoch


def test_a_row_of_the_history_is_the_mean_since_the_row_before(tmp_path):
    run_epochs(lambda validator: History(folder=tmp_path, validator=validator, interval=2), [0.25, 0.5], steps=3)
    with (tmp_path / "history.csv").open() as table:
        rows = [(row["step"], row["loss"], row["val_dice"]) for row in csv.DictReader(table)]
    first = [("2", "1.5", ""), ("3", "3.0", ""), ("3", "", "0.25")]
    assert rows == [*first, ("4", "4.0", ""), ("6", "5.5", ""), ("6", "", "0.5")]


def test_the_elapsed_time_goes_on_from_a_checkpoint_without_the_pause(tmp_path, monkeypatch):
    def continued(validator):
        history = History(folder=tmp_path, validator=validator)
        history.load_state_dict({"rows": [{"step": 0, "time": 0.0, "elapsed": 40.0}]})
        return history

    monkeypatch.setattr("monai_ext.handlers.history.time", SimpleNamespace(time=lambda: 9e9, monotonic=lambda: 500.0))
    assert [row["elapsed"] for row in run_epochs(continued, [0.5]).history] == [40, 40, 40]
