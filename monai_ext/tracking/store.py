"""Opening the MLflow store."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from monai_ext.errors import UserError

if TYPE_CHECKING:
    from mlflow import MlflowClient

# MLflow reads these as it goes. Its own retries would stall a run for minutes when a server goes away.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
}
DATABASE = "mlflow.db"
UNFINISHED = ".mlflow.unfinished"
# Without it, the UI opens its view for language models, which shows no training curves.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}


class Store:
    """Where `MLFLOW_TRACKING_URI` points, or else `mlflow.db` and `mlartifacts` in `folder`, which runs share."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = None if os.environ.get("MLFLOW_TRACKING_URI") else Path(folder).absolute()
        self.uri = _sqlite_uri(self.folder / DATABASE) if self.folder else os.environ["MLFLOW_TRACKING_URI"]

    def __str__(self) -> str:
        """The address without any password."""
        return self.uri if self.folder else re.sub(r"//.*@", "//", self.uri).partition("?")[0]

    @contextmanager
    def required(self) -> Iterator[None]:
        """Within this, a store that fails ends the work with a message."""
        try:
            yield
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"The MLflow store {self} cannot be used ({type(error).__name__}). "
                "Check MLFLOW_TRACKING_URI and that the store is up and writable, or add --mlflow False."
            ) from error

    def open(self, experiment: str) -> tuple["MlflowClient", str]:
        """A client, and the id of the experiment with this name, which is made if need be."""
        for name, value in ENVIRONMENT.items():
            os.environ.setdefault(name, value)
        from mlflow import MlflowClient, MlflowException

        if self.folder:
            _create_database(self.folder / DATABASE)
        client = MlflowClient(self.uri)
        if not (found := client.get_experiment_by_name(experiment)):
            artifacts = (self.folder / "mlartifacts").as_uri() if self.folder else None
            try:
                return client, client.create_experiment(experiment, artifacts, EXPERIMENT_TAGS)
            except MlflowException:
                # A run that started at the same moment may have been first.
                if not (found := client.get_experiment_by_name(experiment)):
                    raise
        if found.lifecycle_stage == "deleted":
            raise UserError(
                f"The MLflow experiment {experiment!r} in {self} was deleted. "
                "Restore it, or choose another mlflow_experiment."
            )
        return client, found.experiment_id


def _sqlite_uri(path: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(path)).render_as_string()


def _create_database(path: Path) -> None:
    """Make the tables, unless they are there.

    MLflow takes some seconds for it, and cannot open a store that was left half made, so a file marks that state.
    Making them under another name would not do: MLflow keeps the file open, and Windows renames no open file.
    """
    from mlflow import MlflowClient

    unfinished = path.with_name(UNFINISHED)
    if path.exists() and not unfinished.exists():
        return
    with FileLock(path.with_name(".mlflow.lock")):
        if path.exists() and not unfinished.exists():
            return
        unfinished.touch()
        for remainder in (path, path.with_name(f"{path.name}-journal")):
            remainder.unlink(missing_ok=True)
        MlflowClient(_sqlite_uri(path)).search_experiments()
        unfinished.unlink()
