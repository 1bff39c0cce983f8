"""The record of a training run's losses and validation scores."""

import math
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Engine, Events

from monai_ext.errors import UserError
from monai_ext.ranks import rank
from monai_ext.reports.curves import draw_curves
from monai_ext.reports.tables import write_csv
from monai_ext.runs.storage import AFTER_NAN

REDRAW_SECONDS = 30


class History:
    """Keeps `state.history`, `history.csv` and `curves.png`, and stops a run whose loss is no longer finite.

    A row holds `step`, `time`, the `elapsed` seconds of work without the time between a stop and a continuation, and
    either the mean of each loss term since the row before or the validator's scores. Losses leave the device only once
    in `interval` steps. Attach it after the handler that runs the validator.
    """

    checkpointed = True

    def __init__(self, *, folder: str | Path, validator: Engine, interval: int = 25) -> None:
        self.folder = Path(folder)
        self.validator = validator
        self.interval = interval
        self.rows: list[dict[str, float]] = []
        self._terms: dict[str, list[torch.Tensor]] = defaultdict(list)
        self._step = 0
        self._drawn = -math.inf

    def attach(self, engine: Engine) -> None:
        engine.state.history = self.rows  # type: ignore[attr-defined]
        engine.add_event_handler(Events.STARTED, self._start_clock)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._gather)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._end_epoch)

    def state_dict(self) -> dict[str, Any]:
        self._add_losses()
        return {"rows": self.rows}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.rows[:] = state["rows"]

    def _start_clock(self) -> None:
        worked = self.rows[-1].get("elapsed", 0.0) if self.rows else 0.0
        self._began = time.monotonic() - worked

    def _gather(self, engine: Any) -> None:
        self._step = engine.state.iteration
        for name, term in engine.state.output[0].items():
            self._terms[name].append(term)
        if self._step % self.interval == 0 or self._step % engine.state.epoch_length == 0:
            self._add_losses()

    def _add_losses(self) -> None:
        means = {name: torch.stack(terms).mean().item() for name, terms in self._terms.items()}
        self._terms.clear()
        if broken := [name for name, mean in means.items() if not math.isfinite(mean)]:
            raise UserError(f"The loss turned NaN or infinite by step {self._step} ({', '.join(broken)}). {AFTER_NAN}")
        if means:
            self._add(means)

    def _add(self, values: dict[str, float]) -> None:
        clock = {"time": round(time.time(), 3), "elapsed": round(time.monotonic() - self._began, 3)}
        self.rows.append({"step": self._step, **clock, **values})

    def _end_epoch(self, engine: Engine) -> None:
        self._add(self.validator.state.metrics)
        if rank():
            return
        write_csv(self.folder / "history.csv", list(dict.fromkeys(key for row in self.rows for key in row)), self.rows)
        if engine.state.epoch == engine.state.max_epochs or time.monotonic() > self._drawn + REDRAW_SECONDS:
            draw_curves(self.rows, self.folder / "curves.png")
            self._drawn = time.monotonic()
