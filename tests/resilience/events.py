"""Causing trouble in a training run, in this process or in a real child."""

import io
import json
import multiprocessing
import os
import signal
import socket
import sys
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from unittest.mock import patch

import pytest
import torch

from monai_ext.bundle import launch
from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError

# Children are forked from a server that has imported everything once, and has a hash seed of its own.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    ["monai_ext.bundle.launch", "monai_ext.components.run_folder", "matplotlib.figure", "torch._dynamo", "pytest"]
)
PATIENCE_SECONDS = 300

EVERYTHING = {
    "epochs": 3,
    "device": "cpu",
    "norm": "batch",
    "dropout": 0.2,
    "average_decay": 0.9,
    "teacher_weight": 1.0,
    "teacher_start": 0.2,
}
"""On top of `quick`: nine steps, with every kind of state that a checkpoint must hold."""


class Child:
    """Calls `function` in a process that leads a group of its own. Leaving the `with` block kills that group."""

    def __init__(self, function, *arguments, **keywords):
        self.pipe, other_end = PROCESSES.Pipe(duplex=False)
        work = partial(function, *arguments, **keywords)
        self.process = PROCESSES.Process(target=_serve, args=(work, dict(os.environ), other_end))
        self.process.start()
        other_end.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)

    def result(self):
        """What the function returned or raised, or the exit code if the process died."""
        multiprocessing.connection.wait([self.pipe, self.process.sentinel], PATIENCE_SECONDS)
        with suppress(EOFError):
            if self.pipe.poll():
                return self.pipe.recv()
        self.process.join(5)
        assert self.process.exitcode is not None, "the process hangs"
        return self.process.exitcode


def _serve(work, environment, pipe):
    os.setpgrp()
    os.environ.clear()
    os.environ.update(environment)
    multiprocessing.set_start_method("fork", force=True)
    sys.stderr = io.StringIO()
    try:
        outcome = work()
    except Exception as error:
        outcome = error if isinstance(error, UserError) else RuntimeError(repr(error))
    pipe.send(outcome)


def in_child(function, *arguments, **keywords):
    with Child(function, *arguments, **keywords) as child:
        return child.result()


@contextmanager
def during_steps(actions):
    """Call `actions[step]` with the trainer, in the middle of that step."""
    iteration = SemiSupervisedTrainer._iteration

    def troubled(trainer, *arguments):
        if action := actions.get(trainer.state.iteration):
            action(trainer)
        return iteration(trainer, *arguments)

    with patch.object(SemiSupervisedTrainer, "_iteration", troubled):
        yield


def train(datalist, run, settings, actions=None):
    # Drawing the curves takes longer than these runs do, and only MLflow reads them.
    drawing = nullcontext() if settings["mlflow"] else patch("monai_ext.handlers.history.draw_curves")
    with drawing, during_steps(actions or {}):
        launch.train(datalist, run, **settings)


def stop_at(step, datalist, run, settings):
    with pytest.raises(Interrupted, match=f"Stopped and saved at step {step} of"):
        train(datalist, run, settings, {step: terminate})


def terminate(_trainer):
    signal.raise_signal(signal.SIGTERM)


def kill(_trainer):
    signal.raise_signal(signal.SIGKILL)


def poison(owner):
    next(owner.network.parameters()).data.fill_(torch.nan)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def record(run):
    return json.loads((run / "run.json").read_text())


def contents(run):
    return {path.relative_to(run): path.read_bytes() for path in run.rglob("*") if path.is_file()}


def assert_same_result(run, reference):
    ours, theirs = (torch.load(folder / "models/model.pt") for folder in (run, reference))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)
    assert record(run) == record(reference)
    assert record(run)["status"] == "finished"
    assert [path.name for path in (run / "models").iterdir()] == ["model.pt"]
    assert not list(run.rglob(".partial-*"))
