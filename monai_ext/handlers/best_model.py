"""Choosing the model that a run keeps."""

from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events

from monai_ext.engines import BandValidator
from monai_ext.ranks import rank
from monai_ext.runs.storage import require_finite, save_tensors


class BestModel:
    """Keeps the validator's network at its best `val_dice` as a bare state dict, and sets `state.best_metric`.

    Args:
        start: the share of the epochs that must have passed. Until then, the latest weights are kept: the validation
            scans are from the source, and do not show what later steps gain on the target.
    """

    checkpointed = True

    def __init__(self, *, path: str | Path, validator: BandValidator, start: float = 0.0) -> None:
        self.path = Path(path)
        self.validator = validator
        self.start = start
        self.best: dict[str, Any] = {}

    def attach(self, engine: Engine) -> None:
        self.engine: Any = engine
        # A killed process may have written a model that its last checkpoint does not know.
        engine.add_event_handler(Events.STARTED, self._write)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._compare)

    def state_dict(self) -> dict[str, Any]:
        return self.best

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.best = state
        if state:
            self.engine.state.best_metric, self.engine.state.best_metric_epoch = state["score"], state["epoch"]

    def _compare(self) -> None:
        state, score = self.engine.state, self.validator.state.metrics["val_dice"]
        if not self.best or self.best["epoch"] <= self.start * state.max_epochs or score >= self.best["score"]:
            weights = self.validator.network.state_dict()
            copies = {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in weights.items()}
            require_finite(copies, state.iteration)
            self.load_state_dict({"epoch": state.epoch, "score": score, "weights": copies})
            self._write()

    def _write(self) -> None:
        if self.best and not rank():
            save_tensors(self.best["weights"], self.path)
