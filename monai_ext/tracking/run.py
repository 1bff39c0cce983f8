"""The MLflow run that belongs to a folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from monai_ext import __version__
from monai_ext.files import write_text
from monai_ext.setting_kinds import KINDS, PATH
from monai_ext.tracking.store import Store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Metric

RUN_ID_FILE = "mlflow_run_id.txt"
BATCH = 100  # MLflow's limit on the parameters of one request
ON_THIS_MACHINE = ("", "file", "sqlite")


class TrackedRun:
    """One MLflow run for one run or study folder, which names it in `RUN_ID_FILE`."""

    def __init__(self, client: "MlflowClient", run_id: str) -> None:
        self.client, self.id = client, run_id

    @classmethod
    def find(cls, store: Store, experiment: str, folder: Path) -> "TrackedRun | None":
        """The run that `folder` names, if the experiment has it."""
        client, experiment_id = store.open(experiment)
        file = folder / RUN_ID_FILE
        run_id = file.read_text(encoding="utf-8", errors="replace").strip() if file.exists() else ""
        if run_id.isalnum() and client.search_runs([experiment_id], f"run_id = '{run_id}'"):
            return cls(client, run_id)
        return None

    @classmethod
    def open(cls, store: Store, experiment: str, folder: Path, parent: str | None = None) -> "TrackedRun":
        """The folder's run, running again, or else a new one that nests in the run `parent`."""
        if run := cls.find(store, experiment, folder):
            run.client.update_run(run.id, "RUNNING")
            return run
        client, experiment_id = store.open(experiment)
        tags = {"segclr_oct.version": __version__} | ({"mlflow.parentRunId": parent} if parent else {})
        run = cls(client, client.create_run(experiment_id, tags=tags, run_name=folder.name).info.run_id)
        write_text(folder / RUN_ID_FILE, run.id + "\n")
        return run

    def is_remote(self) -> bool:
        """Whether what is logged goes to a server. One on loopback counts, as it may be the end of a tunnel."""
        places = self.client.tracking_uri, self.client.get_run(self.id).info.artifact_uri
        return any(urlsplit(place).scheme not in ON_THIS_MACHINE for place in places)

    def log_settings(self, settings: Mapping[str, Any]) -> None:
        """Log those that the run lacks, by their config ids. Paths stay out: they can name a user or a patient."""
        from mlflow.entities import Param

        logged = self.client.get_run(self.id).data.params
        named = {key.replace("::", "."): value for key, value in settings.items() if KINDS.get(key) is not PATH}
        params = [Param(name, str(value)) for name, value in named.items() if name not in logged]
        for start in range(0, len(params), BATCH):
            self.client.log_batch(self.id, params=params[start : start + BATCH])

    def log_metrics(self, metrics: Sequence["Metric"]) -> None:
        for start in range(0, len(metrics), BATCH):
            self.client.log_batch(self.id, metrics[start : start + BATCH])

    def log_file(self, path: Path) -> None:
        self.client.log_artifact(self.id, str(path))

    def end(self, status: str) -> None:
        """`status` is FINISHED, FAILED or KILLED."""
        self.client.set_terminated(self.id, status)
