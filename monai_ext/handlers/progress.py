"""The progress bar of a training run."""

import sys
from typing import Any

from ignite.engine import Engine, Events
from tqdm import tqdm

from monai_ext.ranks import rank


class Progress:
    """One bar over all steps, with the time left and the latest figures of `state.history`."""

    def attach(self, engine: Engine) -> None:
        if not rank():
            engine.add_event_handler(Events.STARTED, self._open)
            engine.add_event_handler(Events.ITERATION_COMPLETED, self._advance)
            engine.add_event_handler(Events.COMPLETED, self._close)

    def _open(self, engine: Any) -> None:
        total = engine.state.max_epochs * engine.state.epoch_length
        seconds = 0.2 if sys.stderr.isatty() else 20  # a log file needs few updates
        self.bar = tqdm(
            desc="Training", total=total, initial=engine.state.iteration, unit="step", mininterval=seconds, smoothing=0
        )
        self.shown: dict[str, str] = {}
        engine.add_event_handler(Events.EXCEPTION_RAISED, self._abort)

    def _advance(self, engine: Any, steps: int = 1) -> None:
        for row in engine.state.history[-2:]:
            self.shown |= {name: f"{row[name]:.3f}" for name in ("loss", "val_dice") if name in row}
        self.bar.set_postfix(self.shown, refresh=False)
        self.bar.update(steps)

    def _close(self, engine: Engine) -> None:
        self._advance(engine, 0)
        self.bar.close()

    def _abort(self, error: BaseException) -> None:
        self.bar.close()
        raise error
