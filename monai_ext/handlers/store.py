"""Opening the MLflow store."""

import logging
import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from filelock import FileLock

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these when it is imported. Its own retries would stall a run for minutes when a server goes away.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}


class Store:
    """Where `MLFLOW_TRACKING_URI` points, or else `mlflow.db` and `mlartifacts` in `folder`, which runs share."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = None if os.environ.get("MLFLOW_TRACKING_URI") else Path(folder).absolute()
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(self.folder))}/mlflow.db"

    def __str__(self) -> str:
        """The address without any password."""
        return re.sub(r"//[^/]*@", "//", self.uri) if self.folder is None else self.uri

    def open(self, experiment: str) -> tuple["MlflowClient", str]:
        """A client, and the id of the experiment with this name, which is made if need be."""
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient

        for logger in ("mlflow", "alembic"):
            logging.getLogger(logger).setLevel(logging.ERROR)
        if self.folder:
            self.folder.mkdir(parents=True, exist_ok=True)
        # Two runs that start together must not both create the tables.
        with FileLock(self.folder / ".mlflow.lock") if self.folder else nullcontext():
            client = MlflowClient(self.uri)
            if found := client.get_experiment_by_name(experiment):
                return client, found.experiment_id
            return client, client.create_experiment(experiment, self.folder and (self.folder / "mlartifacts").as_uri())
