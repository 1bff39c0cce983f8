"""Recording a training run in MLflow."""

import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ignite.engine import Engine, Events
from PIL import Image
from tqdm import tqdm

from monai_ext import __version__
from monai_ext.data.cache import SliceCache
from monai_ext.engines import BandValidator
from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.reports.pictures import overlay
from monai_ext.tracking.store import Store

RUN_ID_FILE = "mlflow_run_id.txt"
# By name, since a user may keep scans or predictions in the run folder.
MODEL_FILES = ("configs/*", "models/model.pt", "docs/README.md", "LICENSE", "run.json")
PICTURED_SCANS = 3
BATCH = 100  # MLflow's limit on the parameters of one request


class Tracker:
    """One MLflow run for one run folder, also across interruptions.

    It holds the settings, the rows of `state.history`, overlays, the merged config and the model. If the store goes
    away, training carries on, and what is missing is sent once it is back.

    Args:
        store: the folder of the embedded store; by default the one that holds the run folder.
        parent: the id of an MLflow run to nest this one in.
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
    ) -> None:
        self.folder = Path(folder).resolve()
        self.validator, self.cache = validator, cache
        self.experiment, self.parent = experiment, parent
        self.store = Store(store or self.folder.parent)
        self.run_id = ""
        self._sent = 0
        self._pictured = 0
        self._reachable = True

    def start(self, trainer: Engine, settings: Mapping[str, Any]) -> None:
        """Open the folder's MLflow run, or a new one, and follow the trainer."""
        self.trainer: Any = trainer
        try:
            self._open_run(settings)
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"The MLflow store {self.store} cannot be used ({type(error).__name__}). "
                "Check MLFLOW_TRACKING_URI and that the store is up and writable, or train with --mlflow False."
            ) from error
        trainer.add_event_handler(Events.EPOCH_COMPLETED, lambda: self._try(self._send_history, self._send_overlays))

    def finish(self) -> bool:
        """Store the model and end the run. Returns whether MLflow now has everything."""
        return self._try(
            self._send_history, self._send_overlays, self._send_model, lambda: self.client.set_terminated(self.run_id)
        )

    def abort(self, status: str) -> None:
        """End the run as "FAILED" or "KILLED"."""
        if self.run_id:
            self._try(lambda: self.client.set_terminated(self.run_id, status), self._send_history)

    def _open_run(self, settings: Mapping[str, Any]) -> None:
        self.client, experiment_id = self.store.open(self.experiment)
        from mlflow.entities import Param

        id_file = self.folder / RUN_ID_FILE
        earlier = id_file.read_text(encoding="utf-8", errors="replace").strip() if id_file.exists() else ""
        if earlier.isalnum() and self.client.search_runs([experiment_id], f"run_id = '{earlier}'"):
            self.run_id = earlier
            self.client.update_run(self.run_id, "RUNNING")
        else:
            tags = {"segclr_oct.version": __version__} | ({"mlflow.parentRunId": self.parent} if self.parent else {})
            self.run_id = self.client.create_run(experiment_id, tags=tags, run_name=self.folder.name).info.run_id
            write_text(id_file, self.run_id + "\n")
        logged = self.client.get_run(self.run_id).data
        # A continued run repeats the steps since its checkpoint.
        self._known = {
            (name, point.step) for name in logged.metrics for point in self.client.get_metric_history(self.run_id, name)
        }
        named = {name.replace("::", "."): str(value) for name, value in settings.items()}
        params = [Param(name, value) for name, value in named.items() if name not in logged.params]
        for start in range(0, len(params), BATCH):
            self.client.log_batch(self.run_id, params=params[start : start + BATCH])
        self.client.log_artifact(self.run_id, str(self.folder / "configs" / "train.json"))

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

        while rows := self.trainer.state.history[self._sent :][:20]:
            metrics = [
                Metric(name, value, round(1000 * row["time"]), row["step"])
                for row in rows
                for name, value in row.items()
                if name not in ("step", "time") and (name, row["step"]) not in self._known
            ]
            self.client.log_batch(self.run_id, metrics)
            self._sent += len(rows)

    def _send_overlays(self) -> None:
        """A row a scan: validation with its label, and unlabelled scans plain; on the right, the prediction."""
        if self._pictured == self.trainer.state.epoch:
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
        self.client.log_image(self.run_id, sheet, f"overlays/epoch_{self.trainer.state.epoch:04}.jpg")
        self._pictured = self.trainer.state.epoch

    def _send_model(self) -> None:
        from mlflow import pyfunc

        self.client.log_metric(self.run_id, "best_val_dice", self.trainer.state.best_metric)
        if (self.folder / "curves.png").exists():
            self.client.log_artifact(self.run_id, str(self.folder / "curves.png"))
        with tempfile.TemporaryDirectory() as scratch:
            bundle, model = Path(scratch, "bundle"), Path(scratch, "model")
            for file in (file for pattern in MODEL_FILES for file in self.folder.glob(pattern) if file.is_file()):
                copy = bundle / file.relative_to(self.folder)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, copy)
            pyfunc.save_model(
                model,
                loader_module="monai_ext.bundle.pyfunc",
                data_path=str(bundle),
                pip_requirements=[f"segclr-oct>={__version__}"],
            )
            self.client.log_artifacts(self.run_id, str(model), "model")
