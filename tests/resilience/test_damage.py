"""Full disks, damaged files and diverging weights leave the last good state intact."""

import resource
import shutil
from functools import partial

import pytest
import torch
from monai.engines import IterationEvents

from monai_ext.errors import UserError
from tests.resilience.events import assert_same_result, contents, in_child, poison, record, stop_at, train


def limit_files(size, _trainer=None):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def flip_a_weight(path):
    data = bytearray(path.read_bytes())
    data[data.index(torch.load(path)["SegCLRNet"]["unet.classify.bias"].numpy().tobytes())] ^= 1
    path.write_bytes(data)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:1000])


@pytest.mark.parametrize(("room", "file"), [(0.0, "history.csv"), (0.95, "checkpoint.pt")])
def test_a_full_disk(tiny_list, settings, stopped, unbroken, room, file):
    checkpoint = (stopped / "models/checkpoint.pt").read_bytes()
    error = in_child(train, tiny_list, stopped, settings, {6: partial(limit_files, int(room * len(checkpoint)))})
    assert isinstance(error, UserError)
    assert f"{file}: cannot be written (File too large). Free disk space" in str(error)
    assert (stopped / "models/checkpoint.pt").read_bytes() == checkpoint
    train(tiny_list, stopped, settings)
    assert_same_result(stopped, unbroken)


def train_on_a_full_disk(*arguments):
    limit_files(0)
    train(*arguments)


def test_a_full_disk_while_the_cache_is_built(tiny_list, settings, unbroken, tmp_path):
    arguments = tiny_list, tmp_path / "run", settings | {"cache_dir": tmp_path / "cache"}
    assert str(in_child(train_on_a_full_disk, *arguments)).count("cannot be written") == 1
    train(*arguments)
    assert_same_result(tmp_path / "run", unbroken)


@pytest.mark.parametrize("damage", [flip_a_weight, cut_short])
def test_the_checkpoint_before_stands_in_for_a_damaged_one(tiny_list, settings, stopped, unbroken, damage, capsys):
    damage(stopped / "models/checkpoint.pt")
    stop_at(4, tiny_list, stopped, settings)
    assert "going back to the checkpoint before" in capsys.readouterr().err
    assert torch.load(stopped / "models/checkpoint_previous.pt")["step"] == 3
    train(tiny_list, stopped, settings)
    assert_same_result(stopped, unbroken)


def test_without_a_usable_checkpoint_the_user_decides(tiny_list, settings, stopped, unbroken):
    checkpoints = list(stopped.glob("models/checkpoint*.pt"))
    for path in checkpoints:
        cut_short(path)
    before = contents(stopped)
    with pytest.raises(UserError, match=r"is damaged.*Delete .*checkpoint\*\.pt"):
        train(tiny_list, stopped, settings)
    assert contents(stopped) == before
    for path in checkpoints:
        path.unlink()
    train(tiny_list, stopped, settings)
    assert_same_result(stopped, unbroken)


def test_the_checkpoint_of_another_run_is_refused(tiny_list, settings, stopped, tmp_path):
    other = settings | {"seed": 1}
    stop_at(1, tiny_list, tmp_path / "other", other)
    shutil.copy(stopped / "models/checkpoint.pt", tmp_path / "other/models")
    with pytest.raises(UserError, match="is not a checkpoint of this run"):
        train(tiny_list, tmp_path / "other", other)


def test_a_cache_that_is_deleted_during_the_run(tiny_list, settings, unbroken, tmp_path):
    arguments = tiny_list, tmp_path / "run", settings | {"cache_dir": tmp_path / "cache"}
    with pytest.raises(UserError, match="the slice cache changed during the run"):
        train(*arguments, {5: lambda _: shutil.rmtree(tmp_path / "cache")})
    train(*arguments)
    assert_same_result(tmp_path / "run", unbroken)


def poison_after_the_update(trainer):
    def both():
        poison(trainer)
        poison(trainer.average)

    trainer.add_event_handler(IterationEvents.MODEL_COMPLETED, both)


@pytest.mark.parametrize(("action", "what"), [(poison, "loss"), (poison_after_the_update, "weights")])
def test_nan_replaces_neither_the_model_nor_the_checkpoint(tiny_list, settings, stopped, action, what):
    model, checkpoint = torch.load(stopped / "models/model.pt"), (stopped / "models/checkpoint.pt").read_bytes()
    with pytest.raises(UserError, match=f"The {what} turned NaN or infinite by step 6.*learning_rate"):
        train(tiny_list, stopped, settings, {6: action})
    assert record(stopped)["status"] == "failed"
    torch.testing.assert_close(torch.load(stopped / "models/model.pt"), model, rtol=0, atol=0)
    assert (stopped / "models/checkpoint.pt").read_bytes() == checkpoint
