"""Saving a run so that it can continue, and stopping it cleanly."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events

from monai_ext.engines import SemiSupervisedTrainer
from monai_ext.errors import Interrupted, UserError
from monai_ext.files import SCRATCH_PREFIX
from monai_ext.ranks import from_first_rank, rank, sum_over_ranks, world_size
from monai_ext.runs.storage import load_tensors, require_finite, save_tensors

GPU_POLL_STEPS = 10  # how often ranks on GPUs ask each other about signals, which stalls the device


class Checkpoint:
    """Saves the trainer after each epoch, and on Ctrl-C or SIGTERM, which then raise `Interrupted`.

    The checkpoint before the latest is kept too, and stands in for one that is damaged. Only the first rank touches
    the files. Attach it after every handler whose state it saves.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.previous = path.with_stem(f"{path.stem}_previous")
        self._latest_is_good = False
        self._signalled = False

    def exists(self) -> bool:
        return self.path.exists() or self.previous.exists()

    def attach(self, trainer: SemiSupervisedTrainer, run: str) -> None:
        """Also restore the trainer, if there is a checkpoint. `run` tells this run's checkpoints from any other's."""
        self._run = run
        if snapshot := from_first_rank(self._load):
            trainer.restore(snapshot)
        trainer.add_event_handler(Events.ITERATION_COMPLETED, self._after_step)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, self._after_epoch)

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """Let Ctrl-C and SIGTERM wait for the end of a step. A second Ctrl-C does not wait."""
        numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        previous = {number: signal.signal(number, self._note_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    def _note_signal(self, number: int, _frame: Any) -> None:
        # SIGTERM often comes twice, from a scheduler and from torchrun, so only Ctrl-C can insist.
        if self._signalled and number == signal.SIGINT:
            raise KeyboardInterrupt
        self._signalled = True

    def _after_step(self, trainer: SemiSupervisedTrainer) -> None:
        step = trainer.state.iteration
        seldom = world_size() > 1 and trainer.state.device.type == "cuda"
        # An epoch's last step waits for its validation, which a continued run would skip.
        if step % trainer.state.epoch_length and not (seldom and step % GPU_POLL_STEPS):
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
        snapshot = trainer.snapshot() | {"run": self._run}
        require_finite(trainer.network.state_dict(), trainer.state.iteration)
        if rank():
            return
        # Nothing is renamed until the new one is on the disk, which may be full.
        incoming = self.path.with_name(SCRATCH_PREFIX + self.path.name)
        save_tensors(snapshot, incoming)
        if self._latest_is_good and self.path.exists():
            self.path.replace(self.previous)
        incoming.replace(self.path)
        self._latest_is_good = True

    def _load(self) -> dict[str, Any] | None:
        if self.path.exists():
            try:
                snapshot = self._read(self.path)
            except UserError:
                if not self.previous.exists():
                    raise
                print(f"Warning: {self.path} cannot be used; going back to the checkpoint before.", file=sys.stderr)
            else:
                self._latest_is_good = True
                return snapshot
        return self._read(self.previous) if self.previous.exists() else None

    def _read(self, path: Path) -> dict[str, Any]:
        fix = f"Delete {self.path.with_stem(self.path.stem + '*')}, and the same command trains from the start."
        snapshot = load_tensors(path, fix)
        if snapshot.get("run") != self._run:
            raise UserError(f"{path}: is not a checkpoint of this run. {fix}")
        return snapshot
