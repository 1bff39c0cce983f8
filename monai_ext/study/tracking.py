"""The MLflow run in which a study's trainings nest."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import time

from monai_ext.errors import UserError
from monai_ext.files import write_text
from monai_ext.handlers.tracking import BATCH, RUN_ID_FILE
from monai_ext.study.comparison import METRICS, run_rows
from monai_ext.study.folder import StudyFolder
from monai_ext.study.plan import Recipe
from monai_ext.study.report import StudyReport
from monai_ext.tracking.store import Store


class StudyTracker:
    """One MLflow run for one study folder, across calls. Scores go to each training's own run, the report to this one.

    Attributes:
        settings: what a training needs in order to nest here.
    """

    def __init__(self, folder: StudyFolder, recipe: Recipe) -> None:
        self.folder = folder
        place = Path(recipe.value("mlflow_dir") or folder.root)
        self.store = Store(place)
        try:
            self.client, self.experiment_id = self.store.open(recipe.value("mlflow_experiment"))
            with folder.lock:
                self.run_id = self._known_run(folder.root) or self._create_run(recipe.value("mlflow_parent"))
            self.client.update_run(self.run_id, "RUNNING")
        except UserError:
            raise
        except Exception as error:
            raise UserError(
                f"The MLflow store {self.store} cannot be used ({type(error).__name__}). "
                "Check MLFLOW_TRACKING_URI and that the store is up and writable, or add --mlflow False."
            ) from error
        experiment = recipe.config["mlflow_experiment"]
        self.settings = {"mlflow_dir": place, "mlflow_experiment": experiment, "mlflow_parent": self.run_id}
        self._sent: set[str] = set()

    def send(self, report: StudyReport, files: Sequence[Path]) -> None:
        """Log the scores that MLflow lacks, as `<section>/<domain>/<class>/<metric>`, and the report's files."""
        from mlflow.entities import Metric

        with self._tolerating_failure():
            for result in report.results:
                if result.run.name in self._sent or not (run_id := self._known_run(self.folder.run_path(result.run))):
                    continue
                scores = {"training_minutes": result.minutes}
                for row in run_rows(result, report.roles):
                    parts = [
                        re.sub(r"[^\w-]", "_", part) for part in (report.data.section, row["domain"], row["class"])
                    ]
                    scores |= {"/".join([*parts, metric]): row[metric] for metric in METRICS}
                logged, now = self.client.get_run(run_id).data.metrics, round(1000 * time())
                new = [Metric(k, v, now, 0) for k, v in scores.items() if v is not None and logged.get(k) != v]
                for start in range(0, len(new), BATCH):
                    self.client.log_batch(run_id, new[start : start + BATCH])
                self._sent.add(result.run.name)
            for file in files:
                self.client.log_artifact(self.run_id, str(file))

    def end(self, status: str) -> None:
        with self._tolerating_failure():
            self.client.set_terminated(self.run_id, status)

    def _known_run(self, folder: Path) -> str | None:
        """The id that `folder` names, if this store has such a run."""
        file = folder / RUN_ID_FILE
        run_id = file.read_text(encoding="utf-8").strip() if file.exists() else ""
        found = run_id.isalnum() and self.client.search_runs([self.experiment_id], f"run_id = '{run_id}'")
        return run_id if found else None

    def _create_run(self, parent: str | None) -> str:
        tags = {"mlflow.parentRunId": parent} if parent else {}
        run_id: str = self.client.create_run(self.experiment_id, tags=tags, run_name=self.folder.root.name).info.run_id
        write_text(self.folder.root / RUN_ID_FILE, run_id + "\n")
        return run_id

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = type(error).__name__
            print(
                f"Warning: the MLflow store {self.store} failed ({cause}). The next call catches up.", file=sys.stderr
            )
