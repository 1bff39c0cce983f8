"""Saving a run so that it can continue, and stopping it cleanly."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events

from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError
from monai_ext.handlers.storage import load_tensors, save_tensors
from monai_ext.ranks import rank, sum_over_ranks, world_size

POLL_STEPS = 10  # how often several ranks ask each other about signals, which makes them wait


class Checkpoint:
    """Saves the trainer after each epoch, and on Ctrl-C or SIGTERM, which then raise `Interrupted`.

    Attach it after every handler whose state it saves.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._signalled = False

    def attach(self, trainer: SemiSupervisedTrainer) -> None:
        """Also restore the trainer, if there is a checkpoint."""
        if self.path.exists():
            trainer.restore(load_tensors(self.path, "Delete it, and the same command trains from the start."))
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._after_epoch)

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Let Ctrl-C and SIGTERM wait for the end of a step."""
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, self._note_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _note_signal(self, *_: Any) -> None:
        self._signalled = True

    def _after_step(self, trainer: SemiSupervisedTrainer) -> None:
        step = trainer.state.iteration
        # An epoch's last step waits for its validation, which a continued run would skip.
        if step % trainer.state.epoch_length and (world_size() == 1 or step % POLL_STEPS == 0):
            self._stop_if_asked(trainer)

    def _after_epoch(self, trainer: SemiSupervisedTrainer) -> None:
        if trainer.state.iteration < trainer.total_steps:
            self._stop_if_asked(trainer)
        self._save(trainer)

    def _stop_if_asked(self, trainer: SemiSupervisedTrainer) -> None:
        asked = self._signalled
        if world_size() > 1:
            asked = bool(sum_over_ranks(torch.tensor(float(asked), device=trainer.state.device)))
        if asked:
            self._save(trainer)
            step, total = trainer.state.iteration, trainer.total_steps
            raise Interrupted(f"Stopped and saved at step {step} of {total}. Run the same command to continue.")

    def _save(self, trainer: SemiSupervisedTrainer) -> None:
        snapshot = trainer.snapshot()
        if not all(weight.isfinite().all() for weight in trainer.network.parameters()):
            step = trainer.state.iteration
            raise UserError(f"The weights turned NaN at step {step}. Train again with a lower learning_rate.")
        if not rank():
            save_tensors(snapshot, self.path)
