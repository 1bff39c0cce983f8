"""The MLflow run in which a study's trainings nest."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from time import time

from monai_ext.study.comparison import METRICS, run_rows
from monai_ext.study.folder import StudyFolder
from monai_ext.study.plan import Recipe
from monai_ext.study.report import StudyReport
from monai_ext.tracking.run import TrackedRun
from monai_ext.tracking.store import Store


class StudyTracker:
    """One MLflow run for one study folder, across calls. Scores go to each training's own run, the report to this one.

    Attributes:
        settings: what a training needs in order to nest here.
    """

    def __init__(self, folder: StudyFolder, recipe: Recipe) -> None:
        self.folder = folder
        place = Path(recipe.value("mlflow_dir") or folder.root)
        self.store, self.experiment = Store(place), recipe.value("mlflow_experiment")
        with self.store.required(), folder.lock:
            self.run = TrackedRun.open(self.store, self.experiment, folder.root, recipe.value("mlflow_parent"))
            self._sends_pictures = not self.run.is_remote() or recipe.value("mlflow_remote_pictures")
        experiment = recipe.config["mlflow_experiment"]
        self.settings = {"mlflow_dir": place, "mlflow_experiment": experiment, "mlflow_parent": self.run.id}
        self._sent: set[str] = set()

    def send(self, report: StudyReport, files: Sequence[Path]) -> None:
        """Log the scores that MLflow lacks, as `<section>/<domain>/<class>/<metric>`, and the report's files."""
        from mlflow.entities import Metric

        with self._tolerating_failure():
            for result in report.results:
                if result.run.name in self._sent:
                    continue
                if not (run := TrackedRun.find(self.store, self.experiment, self.folder.run_path(result.run))):
                    continue
                scores = {"training_minutes": result.minutes}
                for row in run_rows(result, report.roles):
                    parts = [
                        re.sub(r"[^\w-]", "_", part) for part in (report.data.section, row["domain"], row["class"])
                    ]
                    scores |= {"/".join([*parts, metric]): row[metric] for metric in METRICS}
                logged, now = run.client.get_run(run.id).data.metrics, round(1000 * time())
                new = {name: score for name, score in scores.items() if score not in (None, logged.get(name))}
                run.log_metrics([Metric(name, score, now, 0) for name, score in new.items()])
                self._sent.add(result.run.name)
            for file in files:
                if file.suffix == ".csv" or self._sends_pictures:  # the page shows B-scans
                    self.run.log_file(file)

    def end(self, status: str) -> None:
        with self._tolerating_failure():
            self.run.end(status)

    @contextmanager
    def _tolerating_failure(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = type(error).__name__
            print(
                f"Warning: the MLflow store {self.store} failed ({cause}). The next call catches up.", file=sys.stderr
            )
