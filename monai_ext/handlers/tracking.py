"""Recording a training run in MLflow."""

import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ignite.engine import Engine, Events
from PIL import Image
from tqdm import tqdm

from monai_ext.data.cache import SliceCache
from monai_ext.engines import BandValidator
from monai_ext.reports.pictures import overlay
from monai_ext.runs.model import Model
from monai_ext.tracking.model import save_model
from monai_ext.tracking.run import TrackedRun
from monai_ext.tracking.store import Store

PICTURED_SCANS = 3
ROWS_A_REQUEST = 10


class Tracker:
    """One MLflow run for one run folder, also across interruptions.

    It holds the settings, the rows of `state.history`, overlays, the merged config and the model. If the store goes
    away, training carries on, and what is missing is sent once it is back.

    Args:
        store: the folder of the embedded store; by default the one that holds the run folder.
        parent: the id of an MLflow run to nest this one in.
        remote_pictures: send the overlays, which show scans, also to a store that is not on this machine.
    """

    def __init__(
        self,
        *,
        folder: str | Path,
        validator: BandValidator,
        cache: SliceCache,
        experiment: str = "segclr-oct",
        store: str | Path | None = None,
        parent: str | None = None,
        remote_pictures: bool = False,
    ) -> None:
        self.folder = Path(folder).resolve()
        self.validator, self.cache = validator, cache
        self.experiment, self.parent = experiment, parent
        self.store = Store(store or self.folder.parent)
        self.remote_pictures = remote_pictures
        self.run: TrackedRun
        self._opened = False
        self._sent = 0
        self._pictured = 0
        self._reachable = True

    def start(self, trainer: Engine, settings: Mapping[str, Any]) -> None:
        """Open the folder's MLflow run, or a new one, and follow the trainer."""
        self.trainer: Any = trainer
        with self.store.required():
            self._open_run(settings)
        trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: self._try(self._send_history, self._send_overlays))

    def finish(self) -> bool:
        """Store the model and end the run. Returns whether MLflow now has everything."""
        return self._try(self._send_history, self._send_overlays, self._send_model, lambda: self.run.end("FINISHED"))

    def abort(self, status: str) -> None:
        """End the run as "FAILED" or "KILLED"."""
        if self._opened:
            self._try(lambda: self.run.end(status), self._send_history)

    def _open_run(self, settings: Mapping[str, Any]) -> None:
        self.run = run = TrackedRun.open(self.store, self.experiment, self.folder, self.parent)
        self._opened = True
        has_scans = bool(self.cache.validation or self.cache.unlabeled)
        self._sends_pictures = has_scans and (self.remote_pictures or not run.is_remote())
        # A continued run repeats the steps since its checkpoint.
        names = run.client.get_run(run.id).data.metrics
        self._known = {(name, point.step) for name in names for point in run.client.get_metric_history(run.id, name)}
        run.log_settings(settings)
        run.log_file(self.folder / "configs" / "train.json")

    def _try(self, *steps: Callable[[], Any]) -> bool:
        try:
            for step in steps:
                step()
        except Exception as error:
            if self._reachable:
                cause = type(error).__name__
                tqdm.write(f"Warning: the MLflow store {self.store} failed ({cause}); trying again later.", sys.stderr)
            self._reachable = False
        else:
            self._reachable = True
        return self._reachable

    def _send_history(self) -> None:
        from mlflow.entities import Metric

        while rows := self.trainer.state.history[self._sent :][:ROWS_A_REQUEST]:
            metrics = [
                Metric(name, value, round(1000 * row["time"]), row["step"])
                for row in rows
                for name, value in row.items()
                if name not in ("step", "time", "elapsed") and (name, row["step"]) not in self._known
            ]
            self.run.log_metrics(metrics)
            self._sent += len(rows)

    def _send_overlays(self) -> None:
        """A row a scan: validation with its label, and unlabelled scans plain; on the right, the prediction."""
        if not self._sends_pictures or self._pictured == self.trainer.state.epoch:
            return
        spacing = self.cache.view.pixel_mm[::-1]
        rows: list[np.ndarray] = []
        for scan in self.cache.validation[:PICTURED_SCANS] + self.cache.unlabeled[:PICTURED_SCANS]:
            bscans = scan.summary.graded_bscans or range(scan.summary.shape[2])
            [(band, truth, prediction)] = self.validator.segment(scan, [bscans[len(bscans) // 2]])
            masks = (truth.T if scan.labels else None, prediction.T)
            rows.append(np.hstack([np.asarray(overlay(band.T, mask, spacing, width=640)) for mask in masks]))
        sheet = Image.new("RGB", (max(row.shape[1] for row in rows), sum(len(row) for row in rows)))
        for index, row in enumerate(rows):
            sheet.paste(Image.fromarray(row), (0, sum(len(above) for above in rows[:index])))
        self.run.client.log_image(self.run.id, sheet, f"overlays/epoch_{self.trainer.state.epoch:04}.jpg")
        self._pictured = self.trainer.state.epoch

    def _send_model(self) -> None:
        self.run.client.log_metric(self.run.id, "best_val_dice", self.trainer.state.best_metric)
        if (self.folder / "curves.png").exists():
            self.run.log_file(self.folder / "curves.png")
        with tempfile.TemporaryDirectory() as scratch:
            save_model(self.folder, Path(scratch, "model"), Model(self.folder).classes.values)
            self.run.client.log_artifacts(self.run.id, str(Path(scratch, "model")), "model")
